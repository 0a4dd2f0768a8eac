//! How often one training run executed each of its instructions.

use crate::Result;

/// In the log, this starts a function's counts: `COUNT JOINS OPCODE;` for each of its instructions.
pub const COUNTS: &str = "instructions=";

pub struct Run {
    pub name: String,
    /// How many instructions it executed.
    pub total: u64,
    /// Instructions that ran and follow each other, so that any neighbours could share a handler. Each has its count. An
    /// opcode is the text that the VM printed, which means nothing here.
    pub stretches: Vec<Vec<(String, u64)>>,
}

impl Run {
    pub fn parse(name: &str, log: &str) -> Result<Self> {
        let (mut stretches, mut stretch, mut total) = (Vec::new(), Vec::new(), 0);
        let functions = log.lines().filter_map(|line| Some(line.split_once(COUNTS)?.1));
        for instruction in functions.flat_map(|function| function.split_terminator(';')) {
            let [count, joins, opcode] = instruction.splitn(3, ' ').collect::<Vec<_>>()[..] else {
                return Err(format!("`{instruction}` is not a counted instruction").into());
            };
            let count: u64 = count.parse()?;
            total += count;
            if count > 0 && joins != "Never" {
                stretch.push((opcode.into(), count));
            }
            if (count == 0 || joins != "Anywhere") && !stretch.is_empty() {
                stretches.push(std::mem::take(&mut stretch));
            }
        }
        if total == 0 {
            return Err("no instruction was counted".into());
        }
        Ok(Self { name: name.into(), total, stretches })
    }

    /// How often these opcodes ran in a row, at most: at each place, as often as the one that ran least.
    pub fn count(&self, opcodes: &[String]) -> u64 {
        let places = self.stretches.iter().flat_map(|stretch| stretch.windows(opcodes.len()));
        let matches = places.filter(|place| place.iter().map(|(opcode, _)| opcode).eq(opcodes));
        matches.filter_map(|place| place.iter().map(|&(_, count)| count).min()).sum()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_sequence_counts_as_its_rarest_part_and_does_not_cross_a_jump() {
        let log = "TRACE instructions=9 Anywhere A(1, 2);4 Last B;7 Anywhere A(1, 2);7 Never C;3 Last B;";
        let run = Run::parse("", log).unwrap();
        let count = |opcodes: &[&str]| run.count(&opcodes.iter().map(|&opcode| opcode.into()).collect::<Vec<_>>());
        assert_eq!(
            [run.total, count(&["A(1, 2)"]), count(&["A(1, 2)", "B"]), count(&["B", "A(1, 2)"])],
            [30, 16, 4, 0]
        );
        assert!(Run::parse("", "nothing").is_err());
    }
}

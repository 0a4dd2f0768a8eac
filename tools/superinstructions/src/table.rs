//! The text of the table.

use std::fmt::Write;

use crate::Result;
use crate::run::Run;

const HEAD: &str = "\
// The superinstructions, and the hot handlers that have copies. Written by tools/superinstructions.
//
//   COPIES RUNS SHARE: OPCODE...;
//
// RUNS is the number of training runs that executed the sequence, and SHARE how often per million instructions, as the
// mean over all runs. An input is in a slot (S), an accumulator (A) or the code (I). The runs, with their instructions:
//
";

/// A line of the table, without its counts.
#[derive(Debug, PartialEq)]
pub struct Entry {
    pub copies: u8,
    pub opcodes: Vec<String>,
}

pub fn write(entries: &[Entry], runs: &[Run], is_recount: bool) -> String {
    let mut text = String::from(HEAD);
    for run in runs {
        let _ = writeln!(text, "//   {:12} {:>10}", run.name, run.total);
    }
    if is_recount {
        text += "//\n// The sequences were kept from an earlier choice, and only counted in these runs. So a few may have no count.\n";
    }
    for Entry { copies, opcodes } in entries {
        let shares: Vec<f64> = runs.iter().map(|run| run.count(opcodes) as f64 / run.total as f64).collect();
        let users = shares.iter().filter(|&&share| share > 0.0).count();
        let per_million = 1e6 * shares.iter().sum::<f64>() / runs.len() as f64;
        let _ = writeln!(text, "{copies} {users} {per_million:.0}: {};", opcodes.join(SEPARATOR));
    }
    text
}

/// Two spaces, which no opcode has within it.
const SEPARATOR: &str = "  ";

pub fn read(text: &str) -> Result<Vec<Entry>> {
    let entry = |line: &str| {
        let (numbers, opcodes) = line.strip_suffix(';')?.split_once(": ")?;
        let copies = numbers.split(' ').next()?.parse().ok()?;
        Some(Entry { copies, opcodes: opcodes.split(SEPARATOR).map(String::from).collect() })
    };
    let lines = text.lines().filter(|line| !line.starts_with("//"));
    lines.map(|line| entry(line).ok_or_else(|| format!("`{line}` is not a line of the table").into())).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_table_has_its_counts_and_reads_back() {
        let logs = ["instructions=1 Anywhere A(S, I);1 Last B;2 Never C;", "instructions=5 Last B;"];
        let entries = [Entry { copies: 4, opcodes: vec!["A(S, I)".into(), "B".into()] }];
        let text = write(&entries, &logs.map(|log| Run::parse("job", log).unwrap()), false);
        assert!(text.ends_with("\n4 1 125000: A(S, I)  B;\n"), "{text}");
        assert_eq!(read(&text).unwrap(), entries);
    }
}

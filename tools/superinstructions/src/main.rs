//! Chooses the interpreter's superinstructions from measured runs, and prints the table.
//!
//! ```sh
//! VM_LOG=patchpoint::executed=trace vm run --max-tier 1 --tier-up-after 100 PROGRAM 2> program.log
//! cargo run --release -p superinstructions -- *.log > vm/src/interpreter/sequences/table.rs
//! ```
//!
//! Each step joins the two neighbours that run together most, wherever they stand. A pair's worth is the sum over the
//! programs of the square root of its share, leaving out the program that uses it most. So what many programs use comes
//! first, and nothing is chosen for the sake of one.

use std::collections::BTreeMap;
use std::process::ExitCode;

/// How many sequences are made, and the most instructions in one.
const JOINS: usize = 760;
const LONGEST: usize = 4;

/// How many handlers, from the hottest on, get how many copies.
const COPIES: [(usize, u8); 3] = [(32, 8), (96, 4), (192, 2)];

/// The starts of the opcodes that the table can spell: those after which the next may run, and the others.
const GOING_ON: [&str; 16] = [
    "Copy(",
    "CopyNarrow",
    "Unary(",
    "Binary(",
    "Select(",
    "Load(",
    "Store(",
    "Vector(",
    "VectorLoad(",
    "VectorStore(",
    "Read(I",
    "Read(Ref",
    "TrapIf(Binary",
    "GlobalGet { imported: false",
    "GlobalSet { imported: false",
    "Branch {",
];
/// These have handlers that depend on the processor.
const ALONE: [&str; 2] = ["Vector(I8x16Shuffle)", "Vector(I8x16Swizzle)"];
const ENDING: [&str; 5] = ["Jump", "Switch {", "Call(Own, Fixed", "Return;", "ReturnOne("];

/// Instructions that follow each other, each as a sequence and its share of all that its program ran.
type Stretch = Vec<(usize, f64)>;

#[derive(Default)]
struct Corpus {
    /// The opcodes of each sequence.
    sequences: Vec<Vec<String>>,
    programs: Vec<Vec<Stretch>>,
}

fn main() -> ExitCode {
    let mut corpus = Corpus::default();
    for path in std::env::args().skip(1) {
        let added = std::fs::read_to_string(&path).map_err(|error| error.to_string()).and_then(|log| corpus.add(&log));
        if let Err(error) = added {
            eprintln!("{path}: {error}");
            return ExitCode::FAILURE;
        }
    }
    if corpus.programs.is_empty() {
        eprintln!("usage: superinstructions LOG..., each written under VM_LOG=patchpoint::executed=trace");
        return ExitCode::from(2);
    }
    let before = corpus.dispatches();
    (0..JOINS).take_while(|_| corpus.join_best()).count();
    for ((path, before), after) in std::env::args().skip(1).zip(before).zip(corpus.dispatches()) {
        eprintln!("{path}: {:.0}% fewer dispatches, by estimate", 100.0 * (before - after));
    }
    print!("{}", corpus.table());
    ExitCode::SUCCESS
}

impl Corpus {
    /// Adds a program. Its log has a line for each function, with `COUNT OPCODE;` for each instruction.
    fn add(&mut self, log: &str) -> Result<(), String> {
        let (mut stretches, mut total) = (vec![Stretch::new()], 0.0);
        for function in log.lines().filter_map(|line| Some(line.split_once("instructions=")?.1)) {
            for instruction in function.split_inclusive(';') {
                let (count, opcode) = instruction.trim().split_once(' ').ok_or("an instruction has no count")?;
                let count: f64 = count.parse().map_err(|_| format!("`{count}` is not a count"))?;
                let is = |starts: &[&str]| starts.iter().any(|start| opcode.starts_with(start)) && count > 0.0;
                let is = |starts: &[&str]| is(starts) && !is(&ALONE);
                total += count;
                if is(&GOING_ON) || is(&ENDING) {
                    let sequence = self.sequence(vec![opcode.trim_end_matches(';').into()]);
                    stretches.last_mut().expect("there is always one").push((sequence, count));
                }
                if !is(&GOING_ON) {
                    stretches.push(Stretch::new());
                }
            }
        }
        if total == 0.0 {
            return Err("no instruction was counted in it".into());
        }
        // What hardly runs changes nothing, and is most of the code.
        stretches.retain(|stretch| stretch.iter().any(|&(_, count)| count > total / 1e6));
        stretches.iter_mut().flatten().for_each(|(_, count)| *count /= total);
        self.programs.push(stretches);
        Ok(())
    }

    fn sequence(&mut self, opcodes: Vec<String>) -> usize {
        self.sequences.iter().position(|known| *known == opcodes).unwrap_or_else(|| {
            self.sequences.push(opcodes);
            self.sequences.len() - 1
        })
    }

    fn dispatches(&self) -> Vec<f64> {
        self.programs.iter().map(|program| program.iter().flatten().map(|(_, share)| share).sum()).collect()
    }

    /// The worth of each key of which `shares` finds some in a stretch.
    fn worth<'c, K: Ord, I: Iterator<Item = (K, f64)>>(
        &'c self,
        shares: impl Fn(&'c Stretch) -> I,
    ) -> BTreeMap<K, f64> {
        let mut worth = BTreeMap::new();
        for program in &self.programs {
            let mut own = BTreeMap::new();
            program.iter().flat_map(&shares).for_each(|(key, share)| *own.entry(key).or_insert(0.0) += share);
            for (key, share) in own {
                let (sum, greatest) = worth.entry(key).or_insert((0.0, 0.0));
                (*sum, *greatest) = (*sum + f64::min(share, *greatest).sqrt(), f64::max(share, *greatest));
            }
        }
        worth.into_iter().map(|(key, (sum, _))| (key, sum)).collect()
    }

    /// Joins the pair that is worth most, if there is one.
    fn join_best(&mut self) -> bool {
        let pairs = self.worth(|stretch| stretch.array_windows().map(|[a, b]| ([a.0, b.0], a.1.min(b.1))));
        let fits = |pair: &[usize; 2]| pair.iter().map(|&part| self.sequences[part].len()).sum::<usize>() <= LONGEST;
        let best =
            pairs.into_iter().filter(|(pair, worth)| *worth > 0.0 && fits(pair)).max_by(|a, b| a.1.total_cmp(&b.1));
        let Some(([first, second], _)) = best else { return false };
        let joined = self.sequence([first, second].map(|part| self.sequences[part].clone()).concat());
        for stretch in self.programs.iter_mut().flatten() {
            stretch.dedup_by(|later, earlier| {
                let is_pair = (earlier.0, later.0) == (first, second);
                // Where more arrive at the second by a jump, those are still dispatched.
                *earlier = if is_pair { (joined, earlier.1.max(later.1)) } else { *earlier };
                is_pair
            });
        }
        true
    }

    fn table(&self) -> String {
        let worth = self.worth(|stretch| stretch.iter().copied());
        let mut ranked: Vec<usize> = (0..self.sequences.len()).collect();
        ranked.sort_by(|a, b| worth.get(b).unwrap_or(&0.0).total_cmp(worth.get(a).unwrap_or(&0.0)));
        let copies = COPIES.into_iter().flat_map(|(count, copies)| std::iter::repeat_n(copies, count));
        let mut text =
            "//! Written by `tools/superinstructions`: how many copies each handler has, and what it does.\n\n"
                .to_owned();
        text += "super::spelling::sequences! {\n";
        for (index, copies) in ranked.into_iter().zip(copies.chain(std::iter::repeat(1))) {
            if copies > 1 || self.sequences[index].len() > 1 {
                text += &format!("    {copies}: [{}];\n", self.sequences[index].join("] ["));
            }
        }
        text + "}\n"
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_what_programs_share_is_joined_and_nothing_follows_a_jump() {
        let mut corpus = Corpus::default();
        for own in ["Copy(Slot)", "Copy(Immediate)"] {
            let log = format!("instructions=9 {own}; 9 Jump; 5 CopyNarrow; 5 Return; 9 Builtin; 9 Return;");
            corpus.add(&log).unwrap();
        }
        assert!(corpus.join_best() && !corpus.join_best());
        assert_eq!(corpus.sequences.last().unwrap(), &["CopyNarrow", "Return"]);
        assert!(corpus.table().contains("    8: [CopyNarrow] [Return];\n"));
        assert!(corpus.add("nothing").is_err());
    }
}

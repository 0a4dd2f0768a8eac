//! Chooses the sequences.
//!
//! Each step joins the two neighbours that run together most, wherever they stand. A pair's worth is the sum over the
//! runs of the square root of its share, leaving out the run that uses it most. So what many programs use comes first, and
//! nothing is chosen for the sake of one.

use std::collections::BTreeMap;

use crate::run::Run;
use crate::table::Entry;

/// How many sequences are made. Each costs two handlers, in the binary's size and in the time to build it, and each saves
/// less than the one before.
const JOINS: usize = 760;

/// The most instructions in a sequence. Longer ones are seldom shared by two programs.
const LONGEST: usize = 4;

/// How many handlers, from the hottest on, get how many copies. A copy has a jump of its own for the CPU to predict, which
/// gains most where a handler has many successors, and costs room in the instruction cache.
const COPIES: [(usize, u8); 3] = [(32, 8), (96, 4), (192, 2)];

/// A stretch in which no instruction has this share of its run changes nothing, and such stretches are most of the code.
const NEGLIGIBLE: f64 = 1e-6;

/// Instructions that follow each other, each as a sequence and its share of all that its run executed.
type Stretch = Vec<(usize, f64)>;

#[derive(Default)]
struct Corpus {
    /// The opcodes of each sequence.
    sequences: Vec<Vec<String>>,
    runs: Vec<Vec<Stretch>>,
}

/// The lines of the table, the most valuable first.
pub fn choose(runs: &[Run]) -> Vec<Entry> {
    let mut corpus = Corpus::default();
    runs.iter().for_each(|run| corpus.add(run));
    (0..JOINS).take_while(|_| corpus.join_best()).count();

    let worth = corpus.worth(|stretch| stretch.iter().copied());
    let mut ranked: Vec<usize> = (0..corpus.sequences.len()).collect();
    ranked.sort_by(|a, b| worth.get(b).unwrap_or(&0.0).total_cmp(worth.get(a).unwrap_or(&0.0)));
    let copies = COPIES.into_iter().flat_map(|(count, copies)| std::iter::repeat_n(copies, count));
    let entries = ranked.into_iter().zip(copies.chain(std::iter::repeat(1)));
    let entries = entries.map(|(index, copies)| Entry { copies, opcodes: corpus.sequences[index].clone() });
    entries.filter(|entry| entry.copies > 1 || entry.opcodes.len() > 1).collect()
}

impl Corpus {
    fn add(&mut self, run: &Run) {
        let share = |count: u64| count as f64 / run.total as f64;
        let hot = run.stretches.iter().filter(|stretch| stretch.iter().any(|&(_, count)| share(count) > NEGLIGIBLE));
        let mut numbered = |(opcode, count): &(String, u64)| (self.sequence(vec![opcode.clone()]), share(*count));
        let stretches = hot.map(|stretch| stretch.iter().map(&mut numbered).collect()).collect();
        self.runs.push(stretches);
    }

    fn sequence(&mut self, opcodes: Vec<String>) -> usize {
        self.sequences.iter().position(|known| *known == opcodes).unwrap_or_else(|| {
            self.sequences.push(opcodes);
            self.sequences.len() - 1
        })
    }

    /// The worth of each key of which `shares` finds some in a stretch.
    fn worth<'c, K: Ord, I: Iterator<Item = (K, f64)>>(
        &'c self,
        shares: impl Fn(&'c Stretch) -> I,
    ) -> BTreeMap<K, f64> {
        let mut worth = BTreeMap::new();
        for run in &self.runs {
            let mut own = BTreeMap::new();
            run.iter().flat_map(&shares).for_each(|(key, share)| *own.entry(key).or_insert(0.0) += share);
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
        for stretch in self.runs.iter_mut().flatten() {
            stretch.dedup_by(|later, earlier| {
                let is_pair = (earlier.0, later.0) == (first, second);
                // Where more arrive at the second by a jump, those are still dispatched.
                *earlier = if is_pair { (joined, earlier.1.max(later.1)) } else { *earlier };
                is_pair
            });
        }
        true
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_what_programs_share_is_joined_and_nothing_follows_a_jump() {
        let runs = ["Copy(S)", "Copy(I)"].map(|own| {
            let log = format!("instructions=9 Anywhere {own};9 Last Jump;5 Anywhere CopyNarrow;5 Last Return;");
            Run::parse(own, &log).unwrap()
        });
        let joined: Vec<Entry> = choose(&runs).into_iter().filter(|entry| entry.opcodes.len() > 1).collect();
        assert_eq!(joined, [Entry { copies: 8, opcodes: vec!["CopyNarrow".into(), "Return".into()] }]);
    }
}

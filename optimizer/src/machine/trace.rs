//! What an instrument wants to know of native code: where each instruction came from, and how often it runs.
//!
//! Code that counts has a counter at the start of each *stretch*: at its entry, at each label, and after each branch and call. Apart from
//! the counters and the padding it has the same instructions as code that does not, so the counts hold for that too.

use crate::ir::Position;

/// It leaves out the padding and the counters.
#[derive(Clone, Debug, Default)]
pub struct Trace {
    /// An offset within each instruction, and its source. One that the compiler added has that of the one before.
    pub origins: Vec<(u32, Position)>,
    /// The first instruction of each stretch, by its place in `origins`.
    pub stretches: Vec<u32>,
    /// The offset of each address of a word that the counters use, and the number of the word. Word 0 is their scratch.
    pub addresses: Vec<(u32, u32)>,
}

impl Trace {
    /// How many words the counters need, all zero at first.
    pub fn words(&self) -> usize {
        if self.stretches.is_empty() { 0 } else { 1 + self.stretches.len() }
    }

    /// Tells the code where those are.
    pub fn count_at(&self, first: u64, code: &mut [u8]) {
        for &(at, word) in &self.addresses {
            let address = first + u64::from(word) * u64::from(crate::layout::WORD);
            code[at as usize..][..size_of::<u64>()].copy_from_slice(&address.to_le_bytes());
        }
    }

    /// How often each instruction has run, given each word.
    pub fn counts(&self, word: impl Fn(usize) -> u64) -> Vec<u64> {
        let stretch = |index: u32| self.stretches.partition_point(|&first| first <= index);
        (0..self.origins.len() as u32).map(|index| word(stretch(index))).collect()
    }
}

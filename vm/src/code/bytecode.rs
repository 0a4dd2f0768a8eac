//! A function in tier 1, with the counts that it keeps among its operands.

use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use patchpoint_optimizer::bytecode::{
    Bytecode, COUNTED_TARGETS, Cells, Counted, Counters, HANDLER_WORDS, Location, Opcode,
};
use patchpoint_optimizer::{Profile, StackMaps};

use super::{EntryPoint, SourceMap};

pub(crate) struct LinkedBytecode {
    /// Atomic, since the counts among them change while other threads run the code.
    words: Box<[AtomicU32]>,
    pub map: SourceMap,
    pub stack_maps: StackMaps,
    pub counters: Vec<Counters>,
    pub patchpoints: Vec<Vec<(u32, Location)>>,
    cells: Vec<Cells>,
    /// In code that counts its instructions, where each count is.
    tallies: Vec<(usize, Opcode)>,
}

impl Drop for LinkedBytecode {
    fn drop(&mut self) {
        let counts = self.tallies.iter().map(|&(at, opcode)| format!("{} {opcode:?};", self.words[at].load(Relaxed)));
        tracing::trace!(target: "patchpoint::executed", instructions = %counts.collect::<String>());
    }
}

impl LinkedBytecode {
    /// # Safety
    /// The back end must have made `code` from a valid body, and each instruction must have its handler.
    pub unsafe fn new(code: Bytecode) -> Self {
        let Bytecode { words, instructions, landings, counters, patchpoints, cells, stack_maps, inlined } = code;
        let tallies = instructions.array_windows().filter(|[(_, opcode, _), _]| *opcode == Opcode::Tally);
        let tallies = tallies.map(|[(at, ..), (_, opcode, _)]| (*at as usize + HANDLER_WORDS, *opcode)).collect();
        let words: Box<[AtomicU32]> = words.into_iter().map(AtomicU32::new).collect();
        let bytes = |word: u32| word * size_of::<u32>() as u32;
        let map = SourceMap {
            start: words.as_ptr().addr(),
            length: size_of_val(&*words),
            sites: instructions.iter().map(|&(at, _, position)| (bytes(at), position)).collect(),
            landings: landings.iter().map(|&(call, landing)| (bytes(call), bytes(landing))).collect(),
            inlined,
        };
        Self { words, map, stack_maps, counters, patchpoints, cells, tallies }
    }

    /// Code that neither counts its instructions nor allocates as it leaves, from its parts.
    ///
    /// # Safety
    /// They must be those of such code for this function, with this process's handlers.
    pub unsafe fn from_parts(
        words: Vec<u32>,
        map: SourceMap,
        stack_maps: StackMaps,
        counters: Vec<Counters>,
        patchpoints: Vec<Vec<(u32, Location)>>,
    ) -> Self {
        let words: Box<[AtomicU32]> = words.into_iter().map(AtomicU32::new).collect();
        let map = SourceMap { start: words.as_ptr().addr(), length: size_of_val(&*words), ..map };
        let cells = vec![Cells { removed: Vec::new(), fields: Vec::new() }; patchpoints.len()];
        Self { words, map, stack_maps, counters, patchpoints, cells, tallies: Vec::new() }
    }

    /// Its words, if it could be made [from its parts](LinkedBytecode::from_parts).
    pub fn plain_words(&self) -> Option<Vec<u32>> {
        let is_plain = self.tallies.is_empty() && self.cells.iter().all(|cells| cells.removed.is_empty());
        is_plain.then(|| self.words.iter().map(|word| word.load(Relaxed)).collect())
    }

    /// Whether the log wants to know how often each instruction ran, which code tells as it is dropped.
    pub fn is_watched() -> bool {
        tracing::enabled!(target: "patchpoint::executed", tracing::Level::TRACE)
    }

    pub fn entry(&self) -> EntryPoint {
        // SAFETY: the back end made these words, and a function keeps every version of its code as long as it lives.
        unsafe { EntryPoint::new(self.words.as_ptr().cast()) }
    }

    /// The state at one of its patchpoints.
    pub fn state(&self, patchpoint: u32) -> (&[(u32, Location)], &Cells) {
        (&self.patchpoints[patchpoint as usize], &self.cells[patchpoint as usize])
    }

    /// Adds what it has counted for the instructions at these offsets.
    pub fn add_counts(&self, offsets: std::ops::Range<u32>, profile: &mut Profile) {
        let first = self.counters.partition_point(|counters| counters.offset < offsets.start);
        for &Counters { offset, at, kind } in self.counters[first..].iter().take_while(|c| c.offset < offsets.end) {
            let words = &self.words[at as usize..][..kind.words()];
            let counts = words.iter().map(|word| word.load(Relaxed));
            match kind {
                Counted::Branch { jumps_when: false } => profile.add_outcomes(offset, counts.rev()),
                Counted::Branch { .. } | Counted::Switch(_) => profile.add_outcomes(offset, counts),
                Counted::Targets => {
                    let pairs = words.chunks_exact(2).map(|pair| (pair[0].load(Relaxed), pair[1].load(Relaxed)));
                    let others = (Profile::OTHER, words[2 * COUNTED_TARGETS].load(Relaxed));
                    for (function, count) in pairs.chain([others]).filter(|&(_, count)| count > 0) {
                        profile.add_target(offset, function, count);
                    }
                }
            }
        }
    }
}

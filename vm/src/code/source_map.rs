//! From an address in any tier's code to the Wasm that it came from.

use patchpoint_optimizer::ir::{InlinedCall, Position};

/// Where a frame was: an address inside the instruction that it was running, or just past it.
#[derive(Clone, Copy)]
pub(crate) struct Place {
    pub function: u32,
    pub pc: usize,
}

/// Describes one version of a function. Offsets are in bytes from `start`.
#[derive(Default)]
pub(crate) struct SourceMap {
    pub start: usize,
    pub length: usize,
    /// In order, a byte of each instruction that can trap or call, and its source.
    pub sites: Vec<(u32, Position)>,
    /// In order, where each call in a `try` returns to, and where an exception from it lands.
    pub landings: Vec<(u32, u32)>,
    pub inlined: Vec<InlinedCall>,
}

impl SourceMap {
    pub fn contains(&self, pc: usize) -> bool {
        self.start < pc && pc <= self.start + self.length
    }

    /// The address where an exception lands that comes from the call which returns to `pc`.
    pub fn landing(&self, pc: usize) -> Option<usize> {
        let index = self.landings.binary_search_by_key(&(pc - self.start), |&(call, _)| call as usize).ok()?;
        Some(self.start + self.landings[index].1 as usize)
    }

    /// The function and the offset of each call that is running at a place, the innermost first. There is none before a
    /// function's first instruction, where it checks that its frame fits.
    pub fn calls_at(&self, place: Place) -> Vec<(u32, u32)> {
        let passed = &self.sites[..self.sites.partition_point(|&(at, _)| self.start + (at as usize) < place.pc)];
        let mut calls = Vec::new();
        let mut next = passed.last().map(|&(_, position)| position).filter(|position| *position != Position::default());
        while let Some(Position { offset, inlined }) = next {
            let inlined = inlined.checked_sub(1).map(|index| self.inlined[index as usize]);
            calls.push((inlined.map_or(place.function, |call| call.function), offset));
            next = inlined.map(|inlined| inlined.call);
        }
        calls
    }
}

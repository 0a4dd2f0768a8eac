//! A function in tier 1, with the counts that it keeps among its operands.

use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use patchpoint_optimizer::bytecode::{Boxes, Bytecode, Counters, HANDLER_UNITS, Location, Opcode};
use patchpoint_optimizer::{Profile, StackMaps};

use super::{EntryPoint, SourceMap};

pub(crate) struct LinkedBytecode {
    /// Atomic, since the counts among them change while other threads run the code.
    units: Box<[AtomicU32]>,
    pub map: SourceMap,
    pub stack_maps: StackMaps,
    pub counters: Vec<Counters>,
    pub patchpoints: Vec<Vec<(u32, Location)>>,
    boxes: Vec<Boxes>,
    /// In code that counts its instructions, where each count is.
    tallies: Vec<(usize, Opcode)>,
}

impl Drop for LinkedBytecode {
    fn drop(&mut self) {
        let counts =
            self.tallies.iter().map(|&(at, opcode)| format!("{} {:?} {opcode:?};", self.tally(at), opcode.joins()));
        tracing::trace!(target: "patchpoint::executed", instructions = %counts.collect::<String>());
    }
}

impl LinkedBytecode {
    /// # Safety
    /// The back end must have made `code` from a valid body, and each instruction must have its handler.
    pub unsafe fn new(code: Bytecode) -> Self {
        let Bytecode { units, instructions, landings, counters, patchpoints, boxes, stack_maps, inlined } = code;
        let tallies = instructions.array_windows().filter(|[(_, opcode, _), _]| matches!(opcode, Opcode::Tally()));
        let tallies = tallies.map(|[(at, ..), (_, opcode, _)]| (*at as usize + HANDLER_UNITS, *opcode)).collect();
        let units: Box<[AtomicU32]> = units.into_iter().map(AtomicU32::new).collect();
        let bytes = |unit: u32| unit * size_of::<u32>() as u32;
        let map = SourceMap {
            start: units.as_ptr().addr(),
            length: size_of_val(&*units),
            sites: instructions.iter().map(|&(at, _, position)| (bytes(at), position)).collect(),
            landings: landings.iter().map(|&(call, landing)| (bytes(call), bytes(landing))).collect(),
            inlined,
        };
        Self { units, map, stack_maps, counters, patchpoints, boxes, tallies }
    }

    /// Code that neither counts its instructions nor allocates as it leaves, from its parts.
    ///
    /// # Safety
    /// They must be those of such code for this function, with this process's handlers.
    pub unsafe fn from_parts(
        units: Vec<u32>,
        map: SourceMap,
        stack_maps: StackMaps,
        counters: Vec<Counters>,
        patchpoints: Vec<Vec<(u32, Location)>>,
    ) -> Self {
        let units: Box<[AtomicU32]> = units.into_iter().map(AtomicU32::new).collect();
        let map = SourceMap { start: units.as_ptr().addr(), length: size_of_val(&*units), ..map };
        let boxes = vec![Boxes { removed: Vec::new(), fields: Vec::new() }; patchpoints.len()];
        Self { units, map, stack_maps, counters, patchpoints, boxes, tallies: Vec::new() }
    }

    /// Its units, if it could be made [from its parts](LinkedBytecode::from_parts).
    pub fn plain_units(&self) -> Option<Vec<u32>> {
        let is_plain = self.tallies.is_empty() && self.boxes.iter().all(|boxes| boxes.removed.is_empty());
        is_plain.then(|| self.units.iter().map(|unit| unit.load(Relaxed)).collect())
    }

    fn tally(&self, at: usize) -> u64 {
        u64::from(self.units[at + 1].load(Relaxed)) << u32::BITS | u64::from(self.units[at].load(Relaxed))
    }

    /// Where each instruction starts and where it came from, tallies aside.
    #[cfg(feature = "inspect")]
    pub fn origins(&self) -> Vec<(u32, patchpoint_optimizer::ir::Position)> {
        self.map.sites.iter().copied().step_by(if self.tallies.is_empty() { 1 } else { 2 }).collect()
    }

    /// How often each has run, if it counts that.
    #[cfg(feature = "inspect")]
    pub fn counts(&self) -> Vec<u64> {
        self.tallies.iter().map(|&(at, _)| self.tally(at)).collect()
    }

    /// Whether the log wants to know how often each instruction ran, which code tells as it is dropped.
    pub fn is_watched() -> bool {
        tracing::enabled!(target: "patchpoint::executed", tracing::Level::TRACE)
    }

    pub fn entry(&self) -> EntryPoint {
        // SAFETY: the back end made these units, and a function keeps every version of its code as long as it lives.
        unsafe { EntryPoint::new(self.units.as_ptr().cast()) }
    }

    /// The state at one of its patchpoints.
    pub fn state(&self, patchpoint: u32) -> (&[(u32, Location)], &Boxes) {
        (&self.patchpoints[patchpoint as usize], &self.boxes[patchpoint as usize])
    }

    /// Adds what it has counted for the instructions at these offsets.
    pub fn add_counts(&self, offsets: std::ops::Range<u32>, profile: &mut Profile) {
        super::counts::add_counts(&self.units, &self.counters, offsets, profile);
    }
}

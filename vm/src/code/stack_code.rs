//! A function in tier 0, with the counts of its branches.

use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use patchpoint_optimizer::Profile;
use patchpoint_optimizer::bytecode::{Counted, Counters, HANDLER_UNITS};

use super::{EntryPoint, SourceMap};
use crate::sys::Once;

pub(crate) struct StackCode {
    /// Atomic, since the counts among them change while other threads run the code.
    units: Box<[AtomicU32]>,
    /// Those of each `if`, `br_if`, `br_table` and landing, in order.
    counters: Box<[Counters]>,
    /// Its sites are left out.
    pub map: SourceMap,
    /// Few functions are ever in a backtrace or around an exit, so their sites are found by translating them again.
    pub full_map: Once<SourceMap>,
}

impl StackCode {
    /// # Safety
    /// The translator must have made the code units and their counters, from a valid body.
    pub unsafe fn new(units: &[u32], counters: &[Counters], map: SourceMap) -> Self {
        let units: Box<[_]> = units.iter().map(|&unit| AtomicU32::new(unit)).collect();
        let map = SourceMap { start: units.as_ptr().addr(), length: size_of_val(&*units), ..map };
        Self { units, counters: counters.into(), map, full_map: Once::new() }
    }

    pub fn entry(&self) -> EntryPoint {
        // SAFETY: the translator made these units, and a function keeps them as long as it lives.
        unsafe { EntryPoint::new(self.units.as_ptr().cast()) }
    }

    /// How many slots its frame has.
    pub fn slots(&self) -> u32 {
        self.units[0].load(Relaxed) / patchpoint_optimizer::layout::WORD
    }

    /// How many branches it has taken. It reads every count.
    pub fn branches(&self) -> u64 {
        super::counts::branches(&self.units, &self.counters)
    }

    /// The instruction that counts for `offset`. There must be one.
    pub fn branch_at(&self, offset: u32) -> *const u32 {
        let index = self.counters.binary_search_by_key(&offset, |counters| counters.offset);
        let Counters { at, kind, .. } = self.counters[index.expect("each branch counts")];
        // Before its counts a branch has its target, and a switch its last arm and its targets.
        let operands = if let Counted::Switch(arms) = kind { 1 + arms as usize } else { 1 };
        self.units[at as usize - operands - HANDLER_UNITS..].as_ptr().cast()
    }

    /// Where the call that ends at this byte returns to, and the slot at which it starts its callee's frame.
    pub fn return_at(&self, end: u32) -> (*const u32, u32) {
        let end = end as usize / size_of::<u32>();
        // Its last operands are that slot, the first argument and their number, and the slot for the results.
        (self.units.as_ptr().wrapping_add(end).cast(), self.units[end - 4].load(Relaxed))
    }

    pub fn add_counts(&self, profile: &mut Profile) {
        super::counts::add_counts(&self.units, &self.counters, 0..u32::MAX, profile);
    }
}

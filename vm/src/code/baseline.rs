//! A function in baseline code, with the counts that it takes.

use std::io;
use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use patchpoint_optimizer::bytecode::Counters;
use patchpoint_optimizer::machine::BaselineCode;
use patchpoint_optimizer::{EnteredAt, Profile};

use super::{Code, NativeFunction};

pub(crate) struct Baseline {
    pub native: Arc<NativeFunction>,
    /// Threads that share the code may lose each other's counts.
    units: Box<[AtomicU32]>,
    counters: Box<[Counters]>,
    loops: Box<[(u32, u32)]>,
    references: Box<[u32]>,
}

impl Baseline {
    /// Makes the code runnable.
    ///
    /// # Safety
    /// The back end must have made it for this function. The result must live as long as the code is used.
    pub unsafe fn new(owner: &Code, index: u32, mut code: BaselineCode) -> io::Result<Self> {
        let units: Box<[_]> = (0..code.units).map(|_| AtomicU32::new(0)).collect();
        code.count_at(units.as_ptr().expose_provenance() as u64);
        // SAFETY: the caller's.
        let native = unsafe { owner.add_native(index, EnteredAt::Call, code.native)? };
        Ok(Self {
            native,
            units,
            counters: code.counters.into(),
            loops: code.loops.into(),
            references: code.references.into(),
        })
    }

    /// The address at which it takes over a call at the loop with this offset, if it can. `slot` reads the call's locals.
    pub fn loop_entry(&self, offset: u32, slot: impl Fn(usize) -> u64) -> Option<usize> {
        let index = self.loops.binary_search_by_key(&offset, |&(own, _)| own).ok()?;
        let has_no_reference = self.references.iter().all(|&local| slot(local as usize) == 0);
        has_no_reference.then(|| self.native.address() + self.loops[index].1 as usize)
    }

    pub fn set_countdown(&self, count: u32) {
        self.units[BaselineCode::COUNTDOWN as usize].store(count.min(i32::MAX as u32), Relaxed);
    }

    pub fn calls(&self) -> u32 {
        self.units[BaselineCode::CALLS as usize].load(Relaxed)
    }

    /// As [`super::StackCode::branches`].
    #[cfg_attr(not(baseline), allow(dead_code))]
    pub fn branches(&self) -> u64 {
        super::counts::branches(&self.units, &self.counters)
    }

    pub fn add_counts(&self, profile: &mut Profile) {
        super::counts::add_counts(&self.units, &self.counters, 0..u32::MAX, profile);
    }
}

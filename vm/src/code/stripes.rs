//! Which copy of its counts baseline code uses, in a module with a shared memory.
//!
//! That code counts every branch, and two threads that wrote to one cache line would each run several times slower. So its counts come
//! in *stripes*, and each instance takes the one that the fewest others have. A profile is their sum.

use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

/// Each costs as much memory as a function's counts.
const MOST: usize = 16;

/// How many instances have each.
pub(crate) struct Stripes(Box<[AtomicU32]>);

impl Stripes {
    /// One for each core, and one for a first thread that only waits.
    pub(super) fn new() -> Self {
        Self((0..MOST.min(crate::engine::cores() + 1)).map(|_| AtomicU32::new(0)).collect())
    }

    pub fn count(&self) -> usize {
        self.0.len()
    }

    pub fn enter(&self) -> usize {
        let stripe = (0..self.count()).min_by_key(|&stripe| self.0[stripe].load(Relaxed)).unwrap_or(0);
        self.0[stripe].fetch_add(1, Relaxed);
        stripe
    }

    pub fn leave(&self, stripe: usize) {
        self.0[stripe].fetch_sub(1, Relaxed);
    }
}

//! The place through which arguments and results are passed.

use crate::types::MOST_VALUES;

/// The most cells that a function's parameters or its results take.
pub(super) const MOST_CELLS: usize = 2 * MOST_VALUES;

/// The arguments of a call, which its results replace. There is room for [`MOST_CELLS`] of either.
#[derive(Clone, Copy)]
pub struct Cells(*mut u64);

impl Cells {
    /// # Safety
    /// `first` must be a cell of a [task's](super::Task) stack that is no further than a frame's header past its limit, or else be
    /// followed by all the cells that will be touched.
    #[inline(always)]
    pub(crate) unsafe fn new(first: *mut u64) -> Self {
        Self(first)
    }

    #[inline(always)]
    pub(crate) fn pointer(self) -> *mut u64 {
        self.0
    }

    #[inline(always)]
    pub(crate) fn get(self, index: usize) -> u64 {
        assert!(index < MOST_CELLS);
        // SAFETY: the stack's slack covers this many cells, and all were zeroed at first.
        unsafe { self.0.add(index).read() }
    }

    #[inline(always)]
    pub(crate) fn set(self, index: usize, bits: u64) {
        assert!(index < MOST_CELLS);
        // SAFETY: the stack's slack covers this many cells.
        unsafe { self.0.add(index).write(bits) }
    }

    /// The cells after the first `count`.
    #[inline(always)]
    pub(crate) fn skip(self, count: usize) -> Self {
        assert!(count <= MOST_CELLS);
        Self(self.0.wrapping_add(count))
    }
}

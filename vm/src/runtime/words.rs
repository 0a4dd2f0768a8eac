//! The place through which arguments and results are passed.

use crate::types::MOST_VALUES;

/// The most words that a function's parameters or its results take.
pub(super) const MOST_WORDS: usize = 2 * MOST_VALUES;

/// The arguments of a call, which its results replace. There is room for [`MOST_WORDS`] of either.
#[derive(Clone, Copy)]
pub struct Words(*mut u64);

impl Words {
    /// # Safety
    /// `first` must be a word of a [task's](super::Task) stack that is no further than a frame's header past its limit, or else be
    /// followed by all the words that will be touched.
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
        assert!(index < MOST_WORDS);
        // SAFETY: the stack's slack covers this many words, and all were zeroed at first.
        unsafe { self.0.add(index).read() }
    }

    #[inline(always)]
    pub(crate) fn set(self, index: usize, bits: u64) {
        assert!(index < MOST_WORDS);
        // SAFETY: the stack's slack covers this many words.
        unsafe { self.0.add(index).write(bits) }
    }

    /// The words after the first `count`.
    #[inline(always)]
    pub(crate) fn skip(self, count: usize) -> Self {
        assert!(count <= MOST_WORDS);
        Self(self.0.wrapping_add(count))
    }
}

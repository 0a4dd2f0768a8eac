//! Stacks for machine code that are not the thread's own.

use std::io;
use std::ops::Range;

use corosensei::stack::{DefaultStack, Stack};
pub(crate) use corosensei::{CoroutineResult, Yielder};

use super::os;

/// A mapped stack with a guard page below it. It takes memory only as deep as it has been used.
pub(crate) struct NativeStack(DefaultStack);

impl NativeStack {
    pub fn new(bytes: usize) -> io::Result<Self> {
        let stack = Self(DefaultStack::new(bytes)?);
        os::avoid_huge_pages(stack.addresses());
        Ok(stack)
    }

    /// It is used from the end down.
    #[inline]
    pub fn addresses(&self) -> Range<usize> {
        self.0.limit().get()..self.0.base().get()
    }

    /// Runs `work` on it. A panic goes on in the caller.
    #[inline]
    pub fn run<R>(&mut self, work: impl FnOnce() -> R) -> R {
        corosensei::on_stack(&mut self.0, work)
    }

    /// Gives the system back the memory of all but the `kept` bytes that are used first.
    pub fn trim(&mut self, kept: usize) {
        let Range { start, end } = self.addresses();
        // SAFETY: the range is this stack's, and nothing runs on it while it is borrowed here.
        unsafe { os::discard(start..end.saturating_sub(kept).max(start)) };
    }
}

/// Work on a [`NativeStack`] that can stop in the middle and give an `Out`, and go on later with an `In`.
pub(crate) type Coroutine<'a, In, Out, R> = corosensei::Coroutine<In, Out, R, &'a mut DefaultStack>;

impl NativeStack {
    /// # Safety
    /// The stack, and all that `work` borrows, must last until the coroutine has ended or will never be resumed. Nothing else may
    /// run on the stack meanwhile.
    pub unsafe fn coroutine<'a, In, Out, R>(
        &mut self,
        work: impl FnOnce(&Yielder<In, Out>, In) -> R,
    ) -> Coroutine<'a, In, Out, R> {
        // SAFETY: the caller's.
        unsafe { Coroutine::with_stack_unchecked(&mut *std::ptr::from_mut(&mut self.0), work) }
    }
}

/// An address in the caller's frame.
#[inline(always)]
pub(crate) fn stack_pointer() -> usize {
    let marker = 0u8;
    std::ptr::from_ref(&marker).addr()
}

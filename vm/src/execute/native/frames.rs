//! The one walker of native frames, for the unwinder and the collector.
//!
//! Every native function, and every stub that calls anything, begins by pushing its caller's frame pointer, just below
//! its return address. So the frames form a list, which ends where a return address is that of the stub that entered
//! native code. The instance is in a register, and changes only where a return address is that of the stub that switches it.

use super::stubs;
use crate::code::NativeFunction;
use crate::runtime::Context;

/// A place in native code, with what is needed to go on there.
#[derive(Clone, Copy)]
#[repr(C)]
pub(super) struct Frame<'s> {
    pub pc: usize,
    /// Its frame pointer, which points to its caller's, with the return address above.
    pub pointer: *const usize,
    pub context: &'s Context,
}

/// Gives each function's frame, from the innermost out.
pub(super) struct Walk<'s> {
    /// The frame that comes next; at the end, that of the stub that entered native code.
    pub next: Frame<'s>,
    /// Where the frame before that one ended.
    lowest: *const usize,
}

impl<'s> Walk<'s> {
    /// # Safety
    /// `frame` must be one of native code that is running, and stay so. `lowest` is its lowest word, if that matters.
    pub unsafe fn new(frame: Frame<'s>, lowest: *const usize) -> Self {
        Self { next: frame, lowest }
    }

    fn step_out(&mut self) {
        let pointer = self.next.pointer;
        // SAFETY: the frame is running, and began as the module's head says.
        (self.next.pointer, self.next.pc) = unsafe { (pointer.cast::<*const usize>().read(), pointer.add(1).read()) };
        self.lowest = pointer.wrapping_add(2);
    }
}

impl<'s> Iterator for Walk<'s> {
    /// A frame, its lowest word and its function.
    type Item = (Frame<'s>, *const usize, &'s NativeFunction);

    fn next(&mut self) -> Option<Self::Item> {
        while self.next.pc == super::address(stubs::switched) {
            // SAFETY: that stub saved its caller's context there.
            self.next.context = unsafe { self.next.pointer.sub(1).cast::<&Context>().read() };
            self.step_out();
        }
        let (frame, lowest) = (self.next, self.lowest);
        (frame.pc != super::address(stubs::entered)).then(|| {
            self.step_out();
            (frame, lowest, frame.context.code.native.find(frame.pc).expect("only native code lies between the stubs"))
        })
    }
}

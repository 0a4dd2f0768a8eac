//! A call on its way from the host or the interpreters into native code.

use crate::code::Function;
use crate::runtime::{Context, Words};

/// A call that native code is about to take.
pub(crate) struct Entrance<'s> {
    pub context: &'s Context,
    pub function: &'s Function,
    /// Its arguments, or its tier-0 slots.
    pub words: Words,
    /// The code that takes over at a patchpoint; `None` for the function's own entry.
    pub patchpoint: Option<usize>,
}

/// How a call in place ended.
pub(crate) enum Called {
    Returned,
    Unwound,
    /// It did not start, since native code has filled its part of the stack.
    NoRoom,
}

impl Entrance<'_> {
    /// Enough for the Rust and the stub between a test for room and the first native frame, in any build.
    pub const STACK_BYTES: usize = 4096;
}

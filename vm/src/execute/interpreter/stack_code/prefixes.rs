//! Half of all instructions only push a local or a small constant. One or two of those share a handler with the
//! instruction that follows them. As in [`sequences`](crate::execute::interpreter::sequences), the code itself stays as it is.

use patchpoint_optimizer::bytecode::HANDLER_UNITS;

use super::emitter::Emitter;
use crate::execute::interpreter::instructions as i;
use crate::execute::interpreter::machine::{Handler, Step, handler, handler_units};
use crate::execute::interpreter::operands::{Narrow, Slot};
use crate::execute::interpreter::sequences::Joined;

type Local = i::Push<Slot>;
type Number = i::Push<Narrow>;

#[derive(Clone, Copy, Default)]
pub(super) enum Pushes {
    #[default]
    Local,
    Number,
    TwoLocals,
    LocalAndNumber,
}

/// The pushes that were written last, and the code units that they take.
#[derive(Clone, Copy, Default)]
pub(super) struct Prefix {
    pushes: Pushes,
    start: usize,
    end: usize,
}

/// An instruction's own handler, and what gives the one that it shares with a prefix, if it has such.
pub(super) type Handlers = (Handler, Option<fn(Pushes) -> Handler>);

pub(super) fn joinable<S: Step>() -> Handlers {
    let joined = |pushes| match pushes {
        Pushes::Local => handler::<Joined<Local, S>>(),
        Pushes::Number => handler::<Joined<Number, S>>(),
        Pushes::TwoLocals => handler::<Joined<Local, Joined<Local, S>>>(),
        Pushes::LocalAndNumber => handler::<Joined<Local, Joined<Number, S>>>(),
    };
    (handler::<S>(), Some(joined))
}

impl Emitter<'_> {
    #[inline(always)]
    pub fn push_local(&mut self, slot: u32) {
        self.extend_prefix::<Local>(slot, Pushes::Local, Pushes::TwoLocals);
    }

    #[inline(always)]
    pub fn push_number(&mut self, number: u32) {
        self.extend_prefix::<Number>(number, Pushes::Number, Pushes::LocalAndNumber);
    }

    #[inline(always)]
    fn extend_prefix<S: Step>(&mut self, operand: u32, alone: Pushes, after_local: Pushes) {
        let (mut pushes, mut start) = (alone, self.units.len());
        if self.prefix.end == start && matches!(self.prefix.pushes, Pushes::Local) {
            (pushes, start) = (after_local, self.prefix.start);
            self.set_handler(start, handler::<Joined<Local, S>>());
        }
        self.push::<S, _>([operand]);
        self.prefix = Prefix { pushes, start, end: self.units.len() };
    }

    /// Adds an instruction that may take in the prefix before it.
    #[inline(always)]
    pub fn emit_joined<const COUNT: usize>(&mut self, (own, joined): Handlers, operands: [u32; COUNT]) {
        if let Some(joined) = joined.filter(|_| self.prefix.end == self.units.len()) {
            self.set_handler(self.prefix.start, joined(self.prefix.pushes));
        }
        self.emit_handler(own, operands);
    }

    #[inline(always)]
    fn set_handler(&mut self, at: usize, handler: Handler) {
        self.units[at..at + HANDLER_UNITS].copy_from_slice(&handler_units(handler));
    }
}

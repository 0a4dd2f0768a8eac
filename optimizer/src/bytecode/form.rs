//! The forms that an operand can have, each under the name of its kind.
//!
//! The `Debug` text of a form is how the interpreter's table of superinstructions spells it.

use std::fmt;

pub use crate::wasm::{BinaryOp, LoadOp, Storage, StoreOp, UnaryOp, VectorOp};

/// Where a value comes from.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Input {
    /// A slot.
    Slot,
    /// The accumulator for its type, which takes no code unit.
    Accumulator,
    /// The code: one unit for a type of 32 bits, else two, the low first.
    Immediate,
}

/// An input that is never an immediate.
pub type Variable = Input;

/// A left and a right input. In the code the right one is first, as a stack has them.
pub type Pair = (Input, Input);

/// Where a result goes.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Output {
    /// To a slot, and to the accumulator for its type.
    Slot,
    /// Only to the accumulator, which takes no code unit.
    Accumulator,
}

/// An address in the near memory. A unit with its offset follows.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Address {
    /// One input.
    Plain(Input),
    /// The sum of a [`Pair`], which wraps.
    Sum(Input, Input),
}

/// A place in an object, or at a bare address. A unit with its offset follows.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Pointer {
    /// From a base.
    Offset(Input),
    /// From a base and the index of an element. In the code the index is first.
    Indexed(Input, Input),
}

/// Who holds a global, whose index takes one unit.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Global {
    /// The running instance.
    Defined,
    /// Another instance, or the host.
    Imported,
}

/// The condition of a branch or a check.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Test {
    /// That an `i32` is not zero.
    NotZero(Input),
    /// That a comparison or an `I32And` of a [`Pair`] does not give zero.
    Compare(BinaryOp, Input, Input),
}

/// The outcome of its test on which a branch jumps.
pub type When = bool;

/// Whether a switch's selector may be beyond its last arm.
pub type Clamps = bool;

/// Whether an instruction takes a profile, in units of its own.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Counts {
    /// It does not.
    Off,
    /// It does.
    On,
}

/// The arms of a switch.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Arms {
    /// The index of the last, a target for each, and then perhaps a count for each.
    Targets(Counts),
}

/// What a call calls.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Callee {
    /// A function of this module, by its index.
    Own,
    /// An imported function, by its index.
    Import,
    /// An entry of a table: its index as an argument, the table, the type, and perhaps the counts of its targets.
    Indirect(Counts),
    /// A reference as an argument, and perhaps the counts of its targets.
    Reference(Counts),
}

/// A list of arguments.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Arguments {
    /// This many, at most [`Arguments::MOST_FIXED`].
    Fixed(u8),
    /// Their number, then that many.
    Many,
}

impl Arguments {
    /// The most arguments for which a call has a handler of its own, without a loop. Few functions take more, and each
    /// further number costs a handler for each form of callee.
    pub const MOST_FIXED: u8 = 5;
}

impl fmt::Debug for Input {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Slot => "S",
            Self::Accumulator => "A",
            Self::Immediate => "I",
        })
    }
}

impl fmt::Debug for Output {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Slot => "ToS",
            Self::Accumulator => "ToA",
        })
    }
}

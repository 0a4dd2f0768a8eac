//! What follows from the declarations in `instructions.rs`: the opcodes, and each instruction's encoding and text.

use super::form::{self, Arguments, Callee, Counts, Input, Output, Test};
use super::listing::Reader;
use super::operands::{self, Kind, Show};
use super::selection::Operand;
use crate::wasm::{BinaryOp, VectorOp};

/// An instruction with its operands, as selection makes it.
pub(super) trait Encode {
    /// Appends its operands in the order of their code units.
    fn encode(self, out: &mut Vec<Operand>) -> Opcode;
}

/// Its first argument. The second is only there so that the whole repeats as often as that does.
macro_rules! first {
    ({ $($kept:tt)* } $dropped:tt) => { $($kept)* };
}

macro_rules! if_output {
    (Output $field:ident) => {
        Some($field)
    };
    ($other:ident $field:ident) => {
        None
    };
}

macro_rules! declare {
    ($(
        $(#[$doc:meta])*
        $name:ident $(<$($fixed:ident: $fixed_kind:ident as $fixed_param:ident),*>)?
        { $($field:ident: $kind:ident $([$hint:expr])? $(as $param:ident)?),* } $text:literal;
    )*) => {
        /// An instruction, and the form of each operand that has several. Each opcode has a handler of its own.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        pub enum Opcode {
            $($(#[$doc])* $name($($(form::$fixed_kind,)*)? $($(first!({ form::$kind } $param),)?)*),)*
        }

        /// Each instruction with its operands.
        pub(super) mod instruction {
            use super::*;
            $(
                pub struct $name {
                    $($(pub $fixed: form::$fixed_kind,)*)?
                    $(pub $field: operands::$kind,)*
                }

                impl Encode for $name {
                    #[inline]
                    #[allow(unused_variables, clippy::let_unit_value)]
                    fn encode(self, out: &mut Vec<Operand>) -> Opcode {
                        $(let $field = self.$field.encode(out);)*
                        Opcode::$name($($(self.$fixed,)*)? $($(first!({ $field } $param),)?)*)
                    }
                }
            )*
        }

        #[allow(unused_variables, irrefutable_let_patterns)]
        impl Opcode {
            /// Its line in a listing, with the operands that `reader` has.
            pub(super) fn show(self, reader: &mut Reader) -> String {
                match self {
                    $(Self::$name(..) => {
                        $(let $field = ();)*
                        let Self::$name($($($fixed,)*)? $($(first!({ $field } $param),)?)*) = self else { unreachable!() };
                        $($(let $fixed = operands::$fixed_kind::show($fixed);)*)?
                        $(let $field = operands::$kind::show($field, reader);)*
                        format!($text)
                    })*
                }
            }

            /// The form of its result, if that has several.
            pub(super) fn output_mut(&mut self) -> Option<&mut Output> {
                match self {
                    $(Self::$name($($($fixed,)*)? $($(first!({ $field } $param),)?)*) => {
                        None$($(.or(first!({ if_output!($kind $field) } $param)))?)*
                    })*
                }
            }
        }
    };
}

crate::for_each_bytecode_instruction!(declare);

/// Where an instruction can stand in a superinstruction.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Joins {
    /// Before or after any other.
    Anywhere,
    /// Only at the end, since it never goes straight on to the next.
    Last,
    /// Nowhere.
    Never,
}

impl Opcode {
    /// Whether selection ever makes this combination of forms. The interpreter has no handlers for the others.
    pub const fn is_selected(self) -> bool {
        use Input::*;
        match self {
            Self::Binary(_, (Slot | Accumulator, Slot | Immediate), _) => true,
            // Where the operands can be exchanged, a constant goes to the right and the accumulator to the left.
            Self::Binary(op, (Immediate, Slot | Accumulator) | (Slot, Accumulator), _) => op.swapped().is_none(),
            Self::Binary(..) => false,
            Self::Branch(when, Test::Compare(op, ..), _) if op.negated().is_some() => when,
            Self::Branch(_, Test::Compare(op, ..), _) => op.is_test() || matches!(op, BinaryOp::I32And),
            Self::TrapIf(Test::Compare(op, ..)) => op.negated().is_some(),
            Self::Builtin(list) | Self::TailCall(_, list) | Self::ReturnMany(list) | Self::Exit(list) => {
                matches!(list, Arguments::Many)
            }
            Self::CountChoice(_, counts) => matches!(counts, Counts::On),
            _ => true,
        }
    }

    /// Where it can stand in a superinstruction.
    pub fn joins(self) -> Joins {
        match self {
            // Their handlers depend on the processor.
            Self::Vector(VectorOp::I8x16Shuffle | VectorOp::I8x16Swizzle) => Joins::Never,
            // They do so much that a dispatch does not matter.
            Self::Builtin(_)
            | Self::Atomic()
            | Self::Fence()
            | Self::MemoryCopy()
            | Self::MemoryFill()
            | Self::Allocate() => Joins::Never,
            Self::Call(Callee::Own, Arguments::Fixed(_)) => Joins::Last,
            Self::Call(..)
            | Self::TailCall(..)
            | Self::ReturnMany(_)
            | Self::Exit(_)
            | Self::Throw()
            | Self::Trap() => Joins::Never,
            // Code that takes a profile does not run for long.
            Self::CountCall() | Self::Patchpoint() | Self::CountChoice(..) | Self::Tally() => Joins::Never,
            Self::Jump() | Self::Switch(..) | Self::Return() | Self::ReturnOne(_) => Joins::Last,
            _ => Joins::Anywhere,
        }
    }
}

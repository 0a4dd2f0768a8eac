//! Makes handlers of the lines of `table.txt`.
//!
//! A line has each opcode as it prints, and that is also its type, with angle brackets for the parentheses:
//! `Load(I32Load, Plain(S), ToA)` is `Load<I32Load, Plain<S>, ToA>`. The type in turn knows its opcode.

use patchpoint_optimizer::bytecode::Opcode;
use patchpoint_optimizer::wasm::op::*;

use super::{Joined, Sequence, copy};
use crate::execute::interpreter::instructions;
use crate::execute::interpreter::operands::{
    Accumulator as A, Immediate as I, Slot as S, ToAccumulator as ToA, ToSlot as ToS, *,
};

/// The type of a form. `$counts` stands in for `Off`, so that a line also gives the handler that takes a profile.
macro_rules! form {
    ($counts:ident Off) => { $counts };
    ($counts:ident Fixed($count:literal)) => { Fixed<$count> };
    ($counts:ident $flag:literal) => { Bool<$flag> };
    ($counts:ident ($left:ident, $right:ident)) => { ($left, $right) };
    ($counts:ident $name:ident $(($($part:tt),*))?) => { $name<$($(form!($counts $part)),*)?> };
}

/// The type of an instruction, or the step for several.
macro_rules! step {
    ($counts:ident $name:ident $(($($form:tt $(($($parts:tt)*))?),*))?) => {
        instructions::$name<$($(form!($counts $form $(($($parts)*))?)),*)?>
    };
    ($counts:ident $name:ident $(($($forms:tt)*))?, $($rest:tt)+) => {
        Joined<step!($counts $name $(($($forms)*))?), step!($counts $($rest)+)>
    };
}

macro_rules! table {
    ($($copies:literal $programs:literal $runs:literal: $($name:ident $(($($forms:tt)*))?)+;)*) => {
        &[$((
            &[$(<step!(Off $name $(($($forms)*))?) as Form<Opcode>>::FORM),+],
            copy::<step!(Off $($name $(($($forms)*))?),+), step!(On $($name $(($($forms)*))?),+), $copies>,
        )),*]
    };
}

/// The build script puts the lines into a call of `table!`.
pub(super) static SEQUENCES: &[Sequence] = include!(concat!(env!("OUT_DIR"), "/superinstructions.rs"));

//! A type for each instruction, made from its declaration: bytecode's are in the optimizer, and tier 0 adds a few.
//!
//! The type has a parameter for each operand that comes in several forms, and a field for each decoded operand. So
//! `Binary<I32Add, (Stack, Stack), ToStack>` is tier 0's `i32.add`, and `Binary<I32Add, (Accumulator, Immediate), ToSlot>`
//! is one of tier 1's. What an instruction does with its fields is its *meaning*, which is written once for all its forms.

use std::marker::PhantomData;

use patchpoint_optimizer::bytecode::{Opcode, UNTYPED, form};
use patchpoint_optimizer::wasm::{Storage, Type};

use super::machine::{Continuation, Flow, Machine, Step, Stop};
use super::operands::{self, Decode, Form};

/// The meaning of an instruction. Implement it with [`meanings`].
///
/// # Safety
/// `execute` must do what the translators take the instruction to do, since the code that follows relies on that. It
/// must write each result, with a value of the declared type. It must go on to the next instruction only if one can follow.
/// It must call [`Machine::reload_memory`] after whatever may grow a memory.
pub(super) unsafe trait Execute: Decode {
    /// # Safety
    /// The instruction must just have been decoded from this machine.
    unsafe fn execute(self, m: &mut Machine) -> Result<Flow, Stop>;
}

// SAFETY: it follows the outcome of `execute`, of which `Execute` asks the same.
unsafe impl<Instruction: Execute> Step for Instruction {
    #[inline(always)]
    unsafe fn run<Then: Continuation>(m: &mut Machine) -> Then::Output {
        // SAFETY: the machine is at this step's operands, and `execute` leaves it fit to go on.
        unsafe {
            let outcome = Self::decode(m, ()).execute(m);
            Then::follow(m, outcome)
        }
    }
}

/// Gives instructions their meanings. Each names its type parameters, the machine, and the fields that it uses.
macro_rules! meanings {
    (unsafe impl Execute {$(
        $name:ident$(<$($param:ident: $kind:ident),*>)?($m:pat $(, $field:ident)*) $body:block
    )*}) => {$(
        // SAFETY: whoever uses the macro writes `unsafe impl`, and says why.
        unsafe impl<$($($param: operands::$kind),*)?> instructions::Execute for instructions::$name<$($($param),*)?> {
            #[inline(always)]
            unsafe fn execute(self, $m: &mut Machine) -> Result<Flow, Stop> {
                let Self { $($field,)* .. } = self;
                $body
            }
        }
    )*};
}
pub(super) use meanings;

macro_rules! field_type {
    ($kind:ident) => {
        operands::$kind
    };
    ($kind:ident $param:ident) => {
        $param
    };
}

/// Makes the type and the decoder of each instruction.
macro_rules! instructions {
    ($(
        $(#[$doc:meta])*
        $name:ident $(<$($fixed:ident: $fixed_kind:ident as $fixed_param:ident),*>)?
        { $($field:ident: $kind:ident $([$hint:expr])? $(as $param:ident)?),* } $($text:literal)?;
    )*) => {$(
        #[allow(dead_code, reason = "some operands are there for a return or for the runtime to find")]
        pub(super) struct $name<$($($fixed_param,)*)? $($($param,)?)*> {
            $(pub $field: field_type!($kind $($param)?),)*
            forms: PhantomData<($($($fixed_param,)*)?)>,
        }

        impl<$($($fixed_param: operands::$fixed_kind,)*)? $($($param: operands::$kind,)?)*> Decode
            for $name<$($($fixed_param,)*)? $($($param,)?)*>
        {
            #[inline(always)]
            #[allow(unused_variables, unused_parens, clippy::unused_unit, clippy::double_parens)]
            unsafe fn decode(m: &mut Machine, (): ()) -> Self {
                // SAFETY: the machine is at the instruction's operands, which are these, in this order.
                Self { $($field: unsafe { Decode::decode(m, const { ($($hint)?) }) },)* forms: PhantomData }
            }
        }
    )*};
}

/// Makes each type of a bytecode instruction know its opcode.
macro_rules! opcodes {
    ($(
        $(#[$doc:meta])*
        $name:ident $(<$($fixed:ident: $fixed_kind:ident as $fixed_param:ident),*>)?
        { $($field:ident: $kind:ident $([$hint:expr])? $(as $param:ident)?),* } $text:literal;
    )*) => {$(
        impl<$($($fixed_param: Form<form::$fixed_kind>,)*)? $($($param: Form<form::$kind>,)?)*> Form<Opcode>
            for $name<$($($fixed_param,)*)? $($($param,)?)*>
        {
            const FORM: Opcode = Opcode::$name($($($fixed_param::FORM,)*)? $($($param::FORM,)?)*);
        }
    )*};
}

patchpoint_optimizer::for_each_bytecode_instruction!(instructions);
patchpoint_optimizer::for_each_bytecode_instruction!(opcodes);

// Only tier 0 has these.
instructions! {
    /// Pushes a word.
    Push { input: Input[UNTYPED] as From, dest: ToStack[UNTYPED] };
    /// Makes a slot the next free operand.
    SetTop { slot: Number };
    /// Zeroes the locals that are no parameters. The operands start after them.
    ZeroLocals { first: Number, count: Number };
    /// Moves some operands down, and drops all that were above their new place.
    Carry { from: Number, to: Number, count: Number };
    /// An operation of wide arithmetic, by its number, on the stack.
    Int128 { op: Number };
    /// Counts a call towards the next tier.
    CountStackCall {};
    /// Counts a turn of the `loop` at this offset.
    CountStackTurn { offset: ModuleOffset };
}

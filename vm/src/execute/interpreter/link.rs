//! Makes bytecode runnable, by giving each instruction its handler.
//!
//! An opcode is a value, and a handler is made from a type. So linking turns each form in the opcode into the type that
//! stands for it, one `match` after another:
//!
//! ```text
//! Opcode::Binary(I32Add, (Input::Slot, Input::Immediate), Output::Accumulator)
//!     handler::<Binary<I32Add, (Slot, Immediate), ToAccumulator>>()
//! ```
//!
//! The macros here write those matches from the declaration of each instruction, with the cases of each kind of operand.
//! The compiler then makes a handler for every combination of forms that [is selected](Opcode::is_selected). The result is
//! right because the encoder and each handler's decoder follow the same declaration, and each handler's type gives back
//! the opcode that it was chosen for, which debug builds check.

use patchpoint_optimizer::bytecode::form::{
    Address, Arguments, Arms, Callee, Counts, Global, Input, Output, Pointer, Storage, Test,
};
use patchpoint_optimizer::bytecode::{Bytecode, HANDLER_UNITS, Opcode};
use patchpoint_optimizer::wasm;

use super::machine::{Handler, handler, handler_units};
use super::operands::{
    self, Accumulator, Bool, Compare, Fixed, Form, Immediate, Indexed, NotZero, Off, Offset, On, Plain, Slot, Sum,
};
use super::{instructions, sequences, vectors};
use crate::code::LinkedBytecode;

/// # Safety
/// The back end must have made `code`, from a valid body.
pub(crate) unsafe fn link(mut code: Bytecode, joins_sequences: bool) -> LinkedBytecode {
    let Bytecode { units, instructions, .. } = &mut code;
    let opcodes: Vec<Opcode> = instructions.iter().map(|&(_, opcode, _)| opcode).collect();
    let mut joined = sequences::choose(if joins_sequences { &opcodes } else { &[] });
    for &(at, opcode, _) in &*instructions {
        let handler = joined.next().flatten().unwrap_or_else(|| handler_of(opcode));
        units[at as usize..][..HANDLER_UNITS].copy_from_slice(&handler_units(handler));
    }
    // SAFETY: the back end made the code, and each instruction has its handler now.
    unsafe { LinkedBytecode::new(code) }
}

/// The handler of one instruction.
pub(super) fn handler_of(opcode: Opcode) -> Handler {
    match opcode {
        Opcode::Vector(op) => vectors::faster_handler(op).unwrap_or_else(|| portable_handler(opcode)),
        _ => portable_handler(opcode),
    }
}

/// Chooses the types for an instruction's forms. Its *state* is the instruction's name, the variables that hold all its
/// forms, the types that were chosen so far, and each variable that is still to be looked at with its kind. A type after
/// the state is the next that is chosen.
macro_rules! choose {
    (($name:ident $all:tt [$($chosen:ty,)*] [$form:ident $kind:ident $($rest:tt)*]) $($next:ty)?) => {
        by_kind!($kind $form ($name $all [$($chosen,)* $($next,)?] [$($rest)*]))
    };
    (($name:ident [$($all:ident)*] [$($chosen:ty,)*] []) $($last:ty)?) => {
        if const { <instructions::$name<$($chosen,)* $($last)?>>::FORM.is_selected() } {
            debug_assert!(const { <instructions::$name<$($chosen,)* $($last)?>>::FORM } == Opcode::$name($($all),*));
            handler::<instructions::$name<$($chosen,)* $($last)?>>()
        } else {
            not_selected()
        }
    };
}

/// Matches a form, and goes on with the type for each case.
macro_rules! cases {
    ($form:ident $state:tt { $($case:pat => $ty:ty,)* }) => {
        match $form {
            $($case => choose!($state $ty),)*
            #[allow(unreachable_patterns)]
            _ => not_selected(),
        }
    };
}

/// Evaluates `$body` with `O` as the type of an operation. That takes a generic function, so the forms are passed to it.
macro_rules! visit {
    ($op:ident: $visitor:ident $bound:ident, ($name:ident [$($all:ident)*] $($rest:tt)*), $body:expr) => {{
        struct Visitor(Opcode);

        impl wasm::$visitor for Visitor {
            type Output = Handler;

            fn visit<O: wasm::$bound>(self) -> Handler {
                let Opcode::$name($($all),*) = self.0 else { not_selected() };
                $body
            }
        }

        $op.visit(Visitor(Opcode::$name($($all),*)))
    }};
}

/// The forms of each kind of operand, and their types.
#[rustfmt::skip]
macro_rules! by_kind {
    (UnaryOp $op:ident $state:tt) => { visit!($op: UnaryVisitor Unary, $state, choose!($state O)) };
    (BinaryOp $op:ident $state:tt) => { visit!($op: BinaryVisitor Binary, $state, choose!($state O)) };
    (LoadOp $op:ident $state:tt) => { visit!($op: LoadVisitor Load, $state, choose!($state O)) };
    (StoreOp $op:ident $state:tt) => { visit!($op: StoreVisitor Store, $state, choose!($state O)) };
    (VectorOp $op:ident $state:tt) => { visit!($op: VectorVisitor Vector, $state, choose!($state O)) };
    (When $form:ident $state:tt) => { cases!($form $state { true => Bool<true>, false => Bool<false>, }) };
    (Clamps $form:ident $state:tt) => { by_kind!(When $form $state) };
    (Counts $form:ident $state:tt) => { cases!($form $state { Counts::Off => Off, Counts::On => On, }) };
    (Storage $form:ident $state:tt) => { cases!($form $state {
        Storage::I8 => operands::I8,
        Storage::I16 => operands::I16,
        Storage::I32 => operands::I32,
        Storage::I64 => operands::I64,
        Storage::F32 => operands::F32,
        Storage::F64 => operands::F64,
        Storage::Ref => operands::Ref,
        Storage::Half => operands::Half,
    }) };
    (Input $form:ident $state:tt) => { cases!($form $state {
        Input::Slot => Slot,
        Input::Accumulator => Accumulator,
        Input::Immediate => Immediate,
    }) };
    (Variable $form:ident $state:tt) => { cases!($form $state {
        Input::Slot => Slot,
        Input::Accumulator => Accumulator,
    }) };
    (Pair $form:ident $state:tt) => { cases!($form $state {
        (Input::Slot, Input::Slot) => (Slot, Slot),
        (Input::Slot, Input::Accumulator) => (Slot, Accumulator),
        (Input::Slot, Input::Immediate) => (Slot, Immediate),
        (Input::Accumulator, Input::Slot) => (Accumulator, Slot),
        (Input::Accumulator, Input::Accumulator) => (Accumulator, Accumulator),
        (Input::Accumulator, Input::Immediate) => (Accumulator, Immediate),
        (Input::Immediate, Input::Slot) => (Immediate, Slot),
        (Input::Immediate, Input::Accumulator) => (Immediate, Accumulator),
        (Input::Immediate, Input::Immediate) => (Immediate, Immediate),
    }) };
    (Output $form:ident $state:tt) => { cases!($form $state {
        Output::Slot => operands::ToSlot,
        Output::Accumulator => operands::ToAccumulator,
    }) };
    (Address $form:ident $state:tt) => { cases!($form $state {
        Address::Plain(Input::Slot) => Plain<Slot>,
        Address::Plain(Input::Accumulator) => Plain<Accumulator>,
        Address::Plain(Input::Immediate) => Plain<Immediate>,
        Address::Sum(Input::Slot, Input::Slot) => Sum<Slot, Slot>,
        Address::Sum(Input::Slot, Input::Immediate) => Sum<Slot, Immediate>,
        Address::Sum(Input::Accumulator, Input::Slot) => Sum<Accumulator, Slot>,
        Address::Sum(Input::Accumulator, Input::Immediate) => Sum<Accumulator, Immediate>,
    }) };
    (Pointer $form:ident $state:tt) => { cases!($form $state {
        Pointer::Offset(Input::Slot) => Offset<Slot>,
        Pointer::Offset(Input::Accumulator) => Offset<Accumulator>,
        Pointer::Indexed(Input::Slot, Input::Slot) => Indexed<Slot, Slot>,
        Pointer::Indexed(Input::Slot, Input::Accumulator) => Indexed<Slot, Accumulator>,
        Pointer::Indexed(Input::Accumulator, Input::Slot) => Indexed<Accumulator, Slot>,
    }) };
    (Global $form:ident $state:tt) => { cases!($form $state {
        Global::Defined => operands::Defined,
        Global::Imported => operands::Imported,
    }) };
    (Test $form:ident $state:tt) => {
        match $form {
            Test::NotZero(_) => cases!($form $state {
                Test::NotZero(Input::Slot) => NotZero<Slot>,
                Test::NotZero(Input::Accumulator) => NotZero<Accumulator>,
            }),
            Test::Compare(op, ..) => visit!(op: BinaryVisitor Binary, $state, cases!($form $state {
                Test::Compare(_, Input::Slot, Input::Slot) => Compare<O, Slot, Slot>,
                Test::Compare(_, Input::Slot, Input::Immediate) => Compare<O, Slot, Immediate>,
                Test::Compare(_, Input::Accumulator, Input::Slot) => Compare<O, Accumulator, Slot>,
                Test::Compare(_, Input::Accumulator, Input::Immediate) => Compare<O, Accumulator, Immediate>,
            })),
        }
    };
    (Arms $form:ident $state:tt) => { cases!($form $state {
        Arms::Targets(Counts::Off) => operands::Targets<Off>,
        Arms::Targets(Counts::On) => operands::Targets<On>,
    }) };
    (Callee $form:ident $state:tt) => { cases!($form $state {
        Callee::Own => operands::Own,
        Callee::Import => operands::Import,
        Callee::Indirect(Counts::Off) => operands::Indirect<Off>,
        Callee::Indirect(Counts::On) => operands::Indirect<On>,
        Callee::Reference(Counts::Off) => operands::Reference<Off>,
        Callee::Reference(Counts::On) => operands::Reference<On>,
    }) };
    (Arguments $form:ident $state:tt) => { cases!($form $state {
        Arguments::Fixed(0) => Fixed<0>,
        Arguments::Fixed(1) => Fixed<1>,
        Arguments::Fixed(2) => Fixed<2>,
        Arguments::Fixed(3) => Fixed<3>,
        Arguments::Fixed(4) => Fixed<4>,
        Arguments::Fixed(Arguments::MOST_FIXED) => Fixed<{ Arguments::MOST_FIXED }>,
        Arguments::Many => operands::Many,
    }) };
}

/// The handler of an opcode that is known to be of this instruction. Each form has a variable, named as its parameter is.
macro_rules! link_one {
    ($opcode:ident $name:ident $($form:ident $kind:ident)*) => {{
        let Opcode::$name($($form),*) = $opcode else { not_selected() };
        choose!(($name [$($form)*] [] [$($form $kind)*]))
    }};
}

macro_rules! linker {
    ($(
        $(#[$doc:meta])*
        $name:ident $(<$($fixed:ident: $fixed_kind:ident as $fixed_param:ident),*>)?
        { $($field:ident: $kind:ident $([$hint:expr])? $(as $param:ident)?),* } $text:literal;
    )*) => {
        #[allow(non_snake_case)]
        fn portable_handler(opcode: Opcode) -> Handler {
            match opcode {
                $(Opcode::$name(..) => link_one!(opcode $name $($($fixed $fixed_kind)*)? $($($param $kind)?)*),)*
            }
        }
    };
}

patchpoint_optimizer::for_each_bytecode_instruction!(linker);

#[cold]
fn not_selected() -> ! {
    unreachable!("the back end selects no such instruction")
}

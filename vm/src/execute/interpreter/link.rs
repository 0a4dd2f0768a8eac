//! Makes bytecode runnable, by giving each instruction its handler.

use patchpoint_optimizer::bytecode::{
    Address, Arguments, Bytecode, Callee, HANDLER_WORDS, Opcode, Pointer, Sink, Source, Test,
};
use patchpoint_optimizer::wasm::{self, BinaryOp};

use super::machine::{Handler, handler, handler_words};
use super::operands::{Accumulator, Immediate, Narrow, OnlySlot, Slot, Sum};
use super::{calls, compute, control, objects, sequences, vectors};
use crate::code::LinkedBytecode;

/// # Safety
/// The back end must have made `code`, from a valid body.
pub(crate) unsafe fn link(mut code: Bytecode, joins_sequences: bool) -> LinkedBytecode {
    let Bytecode { words, instructions, .. } = &mut code;
    let opcodes: Vec<Opcode> = instructions.iter().map(|&(_, opcode, _)| opcode).collect();
    let mut joined = sequences::choose(if joins_sequences { &opcodes } else { &[] });
    for &(at, opcode, _) in &*instructions {
        let handler = joined.next().flatten().unwrap_or_else(|| handler_of(opcode));
        words[at as usize..][..HANDLER_WORDS].copy_from_slice(&handler_words(handler));
    }
    // SAFETY: the back end made the code, and each instruction has its handler now.
    unsafe { LinkedBytecode::new(code) }
}

/// Turns values into types, one after another, so that a handler is made for each choice of them.
/// `choose!([a => A: Source(Slot Immediate), b => B: flag] ...)` evaluates `...` with `A` and `B` named for `a` and `b`.
macro_rules! choose {
    ([] $result:expr) => { $result };
    ([$value:expr => $name:ident: flag $(, $($rest:tt)*)?] $result:expr) => {
        if $value {
            const $name: bool = true;
            choose!([$($($rest)*)?] $result)
        } else {
            const $name: bool = false;
            choose!([$($($rest)*)?] $result)
        }
    };
    ([$value:expr => $name:ident: $kind:ident($($place:ident)*) $(, $($rest:tt)*)?] $result:expr) => {
        choose!(@cases $value, $name, { $($kind::$place => $place),* } [$($($rest)*)?] $result)
    };
    ([$value:expr => $name:ident: $cases:tt $(, $($rest:tt)*)?] $result:expr) => {
        choose!(@cases $value, $name, $cases [$($($rest)*)?] $result)
    };
    (@cases $value:expr, $name:ident, { $($case:pat => $ty:ty),* $(,)? } $rest:tt $result:expr) => {
        match $value {
            $($case => {
                type $name = $ty;
                choose!($rest $result)
            })*
            #[allow(unreachable_patterns)]
            _ => unreachable!("the back end selects no such operand"),
        }
    };
}

/// Chooses the type for an address.
macro_rules! choose_address {
    ($address:expr => $name:ident, $($rest:tt)*) => {
        choose!(@cases $address, $name, {
            Address::Plain(Source::Slot) => Slot,
            Address::Plain(Source::Accumulator) => Accumulator,
            Address::Plain(Source::Immediate) => Immediate,
            Address::Sum(Source::Slot, Source::Slot) => Sum<Slot, Slot>,
            Address::Sum(Source::Slot, Source::Immediate) => Sum<Slot, Immediate>,
            Address::Sum(Source::Accumulator, Source::Slot) => Sum<Accumulator, Slot>,
            Address::Sum(Source::Accumulator, Source::Immediate) => Sum<Accumulator, Immediate>,
        } $($rest)*)
    };
}

/// Chooses the type for the place of a read or a write.
macro_rules! choose_pointer {
    ($pointer:expr => $name:ident, $($rest:tt)*) => {
        choose!(@cases $pointer, $name, {
            Pointer::Field(Source::Slot) => objects::Offset<Slot>,
            Pointer::Field(Source::Accumulator) => objects::Offset<Accumulator>,
            Pointer::Element(Source::Slot, Source::Slot) => objects::Indexed<Slot, Slot>,
            Pointer::Element(Source::Slot, Source::Accumulator) => objects::Indexed<Slot, Accumulator>,
            Pointer::Element(Source::Accumulator, Source::Slot) => objects::Indexed<Accumulator, Slot>,
        } $($rest)*)
    };
}

/// Chooses the type for a callee.
macro_rules! choose_callee {
    ($callee:expr => $name:ident, $($rest:tt)*) => {
        choose!(@cases $callee, $name, {
            Callee::Own => calls::Own,
            Callee::Import => calls::Import,
            Callee::Indirect { counted: false } => calls::Indirect<false>,
            Callee::Indirect { counted: true } => calls::Indirect<true>,
            Callee::Reference { counted: false } => calls::Reference<false>,
            Callee::Reference { counted: true } => calls::Reference<true>,
        } $($rest)*)
    };
}

fn handler_of(opcode: Opcode) -> Handler {
    match opcode {
        Opcode::Copy(source) => {
            choose!([source => S: Source(Slot Accumulator Immediate)] handler::<compute::Copy<S, OnlySlot>>())
        }
        Opcode::CopyNarrow => handler::<compute::Copy<Narrow, OnlySlot>>(),
        Opcode::Unary(op, source, sink) => op.visit(Form((source, sink))),
        Opcode::Binary(op, left, right, sink) => op.visit(Form((left, right, sink))),
        Opcode::Select(then, otherwise, condition, sink) => choose!([
            then => T: Source(Slot Accumulator Immediate),
            otherwise => O: Source(Slot Accumulator Immediate),
            condition => C: Source(Slot Accumulator),
            sink => D: Sink(Slot Accumulator)
        ] handler::<compute::Select<T, O, C, D>>()),
        Opcode::CountChoice(source) => {
            choose!([source => S: Source(Slot Accumulator)] handler::<control::CountChoice<S>>())
        }
        Opcode::Load(op, address, sink) => op.visit(Form((address, sink))),
        Opcode::Store(op, address, source) => op.visit(Form((address, source))),
        Opcode::Atomic => handler::<objects::Atomic>(),
        Opcode::CopyVector => handler::<vectors::Copy>(),
        Opcode::VectorConstant => handler::<vectors::Constant>(),
        Opcode::Vector(op) => vectors::handler_of(op),
        Opcode::VectorLoad(address) => choose_address!(address => A, [] handler::<vectors::Load<A>>()),
        Opcode::VectorStore(address) => choose_address!(address => A, [] handler::<vectors::Store<A>>()),
        Opcode::Locate(sink) => choose!([sink => D: Sink(Slot Accumulator)] handler::<objects::Locate<D>>()),
        Opcode::Allocate => handler::<objects::Allocate>(),
        Opcode::Read(storage, pointer, sink) => {
            choose_pointer!(pointer => P, [sink => D: Sink(Slot Accumulator)] objects::reader::<P, D>(storage))
        }
        Opcode::Write(storage, pointer, source) => choose_pointer!(pointer => P, [
            source => S: Source(Slot Accumulator Immediate)
        ] objects::writer::<P, S>(storage)),
        Opcode::Header(sink) => choose!([sink => D: Sink(Slot Accumulator)] handler::<objects::Header<D>>()),
        Opcode::Descriptor(sink) => choose!([sink => D: Sink(Slot Accumulator)] handler::<objects::Descriptor<D>>()),
        Opcode::TrapIf(Test::Value(source)) => {
            choose!([source => S: Source(Slot Accumulator)] handler::<control::TrapIf<control::NotZero<S>>>())
        }
        Opcode::TrapIf(Test::Binary(op, left, right)) => op.visit(Form((left, right))),
        Opcode::GlobalGet { imported, sink } => {
            choose!([imported => I: flag, sink => D: Sink(Slot Accumulator)] handler::<compute::GlobalGet<D, I>>())
        }
        Opcode::GlobalSet { imported, source } => choose!([
            imported => I: flag, source => S: Source(Slot Accumulator Immediate)
        ] handler::<compute::GlobalSet<S, I>>()),
        Opcode::GlobalPoll => handler::<compute::GlobalPoll>(),
        Opcode::MemoryCopy => handler::<compute::MemoryCopy>(),
        Opcode::MemoryFill => handler::<compute::MemoryFill>(),
        Opcode::Builtin => handler::<compute::Builtin>(),

        Opcode::Jump => handler::<control::Jump>(),
        Opcode::Branch { test: Test::Value(source), when, counted } => choose!([
            source => S: Source(Slot Accumulator), when => W: flag, counted => C: flag
        ] handler::<control::Branch<control::NotZero<S>, W, C>>()),
        Opcode::Branch { test: Test::Binary(op, left, right), when, counted } => {
            op.visit(Form((left, right, when, counted)))
        }
        Opcode::Switch { source, clamps, counted } => choose!([
            source => S: Source(Slot Accumulator), clamps => L: flag, counted => C: flag
        ] handler::<control::Switch<S, L, C>>()),
        Opcode::Call(callee, arguments) => choose_callee!(callee => C, [arguments => A: {
            Arguments::Fixed(0) => calls::Fixed<0>,
            Arguments::Fixed(1) => calls::Fixed<1>,
            Arguments::Fixed(2) => calls::Fixed<2>,
            Arguments::Fixed(3) => calls::Fixed<3>,
            Arguments::Fixed(4) => calls::Fixed<4>,
            Arguments::Fixed(5) => calls::Fixed<5>,
            Arguments::Many => calls::Many,
        }] handler::<calls::Call<C, A>>()),
        Opcode::TailCall(callee) => choose_callee!(callee => C, [] handler::<calls::TailCall<C, calls::Many>>()),
        Opcode::Return => handler::<calls::Return>(),
        Opcode::ReturnOne(source) => {
            choose!([source => S: Source(Slot Accumulator Immediate)] handler::<calls::ReturnOne<S>>())
        }
        Opcode::ReturnMany => handler::<calls::ReturnMany<calls::Many>>(),
        Opcode::Throw => handler::<control::Throw>(),
        Opcode::Trap => handler::<control::Raise>(),

        Opcode::Tally => handler::<control::Tally>(),
        Opcode::CountCall => handler::<control::CountCall<true>>(),
        Opcode::Patchpoint => handler::<control::Patchpoint<true>>(),
    }
}

/// The places of an operation's operands. It visits the operation to find its handler.
struct Form<Places>(Places);

impl wasm::UnaryVisitor for Form<(Source, Sink)> {
    type Output = Handler;
    fn visit<O: wasm::Unary>(self) -> Handler {
        let (source, sink) = self.0;
        choose!([
            source => S: Source(Slot Accumulator), sink => D: Sink(Slot Accumulator)
        ] handler::<compute::Unary<O, S, D>>())
    }
}

impl wasm::BinaryVisitor for Form<(Source, Source, Sink)> {
    type Output = Handler;
    fn visit<O: wasm::Binary>(self) -> Handler {
        let (left, right, sink) = self.0;
        if const { O::OP.swapped().is_none() } {
            if left == Source::Immediate {
                return choose!([
                    right => R: Source(Slot Accumulator), sink => D: Sink(Slot Accumulator)
                ] handler::<compute::Binary<O, Immediate, R, D>>());
            }
            if right == Source::Accumulator {
                return choose!([
                    left => L: Source(Slot), sink => D: Sink(Slot Accumulator)
                ] handler::<compute::Binary<O, L, Accumulator, D>>());
            }
        }
        choose!([
            left => L: Source(Slot Accumulator), right => R: Source(Slot Immediate), sink => D: Sink(Slot Accumulator)
        ] handler::<compute::Binary<O, L, R, D>>())
    }
}

impl wasm::BinaryVisitor for Form<(Source, Source, bool, bool)> {
    type Output = Handler;
    fn visit<O: wasm::Binary>(self) -> Handler {
        let (left, right, when, counted) = self.0;
        if const { O::OP.negated().is_some() } {
            assert!(when, "the back end negates the tests that it can");
            choose!([
                left => L: Source(Slot Accumulator), right => R: Source(Slot Immediate), counted => C: flag
            ] handler::<control::Branch<control::Compare<O, L, R>, true, C>>())
        } else if const { O::OP.is_test() || matches!(O::OP, BinaryOp::I32And) } {
            choose!([
                left => L: Source(Slot Accumulator), right => R: Source(Slot Immediate), when => W: flag, counted => C: flag
            ] handler::<control::Branch<control::Compare<O, L, R>, W, C>>())
        } else {
            unreachable!("the back end fuses no other operation into a branch")
        }
    }
}

impl wasm::BinaryVisitor for Form<(Source, Source)> {
    type Output = Handler;
    fn visit<O: wasm::Binary>(self) -> Handler {
        let (left, right) = self.0;
        if const { O::OP.negated().is_some() } {
            choose!([
                left => L: Source(Slot Accumulator), right => R: Source(Slot Immediate)
            ] handler::<control::TrapIf<control::Compare<O, L, R>>>())
        } else {
            unreachable!("the back end fuses no other operation into a check")
        }
    }
}

impl wasm::LoadVisitor for Form<(Address, Sink)> {
    type Output = Handler;
    fn visit<O: wasm::Load>(self) -> Handler {
        let (address, sink) = self.0;
        choose_address!(address => A, [sink => D: Sink(Slot Accumulator)] handler::<compute::Load<O, A, D>>())
    }
}

impl wasm::StoreVisitor for Form<(Address, Source)> {
    type Output = Handler;
    fn visit<O: wasm::Store>(self) -> Handler {
        let (address, source) = self.0;
        choose_address!(address => A, [source => S: Source(Slot Accumulator Immediate)] handler::<compute::Store<O, A, S>>())
    }
}

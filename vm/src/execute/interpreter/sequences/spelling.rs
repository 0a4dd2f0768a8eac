//! Reads the table, which has each opcode as it prints, once as a value and once as its step.

/// Declares the table: for each sequence, its number of copies and its opcodes.
macro_rules! sequences {
    ($($copies:literal: $([$($opcode:tt)*])+;)*) => {
        use patchpoint_optimizer::{bytecode as code, wasm};
        use crate::execute::interpreter::{calls, compute, control, objects, operands, vectors};
        use super::spelling::{address, either, instruction, joined};

        pub(super) static SEQUENCES: &[super::Sequence] =
            &[$((&[$(instruction!(false opcode $($opcode)*)),+], super::copy::<joined!(false $([$($opcode)*])+), joined!(true $([$($opcode)*])+), $copies>)),*];
    };
}

macro_rules! joined {
    ($counted:tt [$($only:tt)*]) => { instruction!($counted step $($only)*) };
    ($counted:tt [$($first:tt)*] $($rest:tt)+) => { super::Then<instruction!($counted step $($first)*), joined!($counted $($rest)+)> };
}

macro_rules! either {
    (opcode: $step:ty, $opcode:expr) => {{
        #[allow(unused_imports)]
        use code::{Opcode::*, Sink, Source, Test};
        $opcode
    }};
    (step: $step:ty, $opcode:expr) => {
        $step
    };
}

macro_rules! address {
    ($as:ident Plain($from:ident)) => {
        either!($as: operands::$from, code::Address::Plain(Source::$from))
    };
    ($as:ident Sum($left:ident, $right:ident)) => {
        either!($as: operands::Sum<operands::$left, operands::$right>, code::Address::Sum(Source::$left, Source::$right))
    };
}

/// The opcodes that can be in a sequence. The tool has the same list. The first word says whether steps count outcomes.
#[rustfmt::skip]
macro_rules! instruction {
    ($counted:tt $as:ident Copy($from:ident)) => {
        either!($as: compute::Copy<operands::$from, operands::OnlySlot>, Copy(Source::$from))
    };
    ($counted:tt $as:ident CopyNarrow) => { either!($as: compute::Copy<operands::Narrow, operands::OnlySlot>, CopyNarrow) };
    ($counted:tt $as:ident Unary($op:ident, $from:ident, $to:ident)) => {
        either!($as: compute::Unary<wasm::op::$op, operands::$from, operands::$to>,
            Unary(wasm::UnaryOp::$op, Source::$from, Sink::$to))
    };
    ($counted:tt $as:ident Binary($op:ident, $left:ident, $right:ident, $to:ident)) => {
        either!($as: compute::Binary<wasm::op::$op, operands::$left, operands::$right, operands::$to>,
            Binary(wasm::BinaryOp::$op, Source::$left, Source::$right, Sink::$to))
    };
    ($counted:tt $as:ident Select($then:ident, $otherwise:ident, $condition:ident, $to:ident)) => {
        either!($as: compute::Select<operands::$then, operands::$otherwise, operands::$condition, operands::$to>,
            Select(Source::$then, Source::$otherwise, Source::$condition, Sink::$to))
    };
    ($counted:tt $as:ident Load($op:ident, $kind:ident $at:tt, $to:ident)) => {
        either!($as: compute::Load<wasm::op::$op, address!(step $kind $at), operands::$to>,
            Load(wasm::LoadOp::$op, address!(opcode $kind $at), Sink::$to))
    };
    ($counted:tt $as:ident Store($op:ident, $kind:ident $at:tt, $from:ident)) => {
        either!($as: compute::Store<wasm::op::$op, address!(step $kind $at), operands::$from>,
            Store(wasm::StoreOp::$op, address!(opcode $kind $at), Source::$from))
    };
    ($counted:tt $as:ident Vector($op:ident)) => { either!($as: vectors::Operation<wasm::op::$op>, Vector(wasm::VectorOp::$op)) };
    ($counted:tt $as:ident VectorLoad($kind:ident $at:tt)) => {
        either!($as: vectors::Load<address!(step $kind $at)>, VectorLoad(address!(opcode $kind $at)))
    };
    ($counted:tt $as:ident VectorStore($kind:ident $at:tt)) => {
        either!($as: vectors::Store<address!(step $kind $at)>, VectorStore(address!(opcode $kind $at)))
    };
    ($counted:tt $as:ident Read($storage:ident, Field($base:ident), $to:ident)) => {
        either!($as: objects::Read<objects::Offset<operands::$base>, operands::$to, { wasm::Storage::$storage as usize }>,
            Read(wasm::Storage::$storage, code::Pointer::Field(Source::$base), Sink::$to))
    };
    ($counted:tt $as:ident Read($storage:ident, Element($base:ident, $index:ident), $to:ident)) => {
        either!($as: objects::Read<
                objects::Indexed<operands::$base, operands::$index>, operands::$to, { wasm::Storage::$storage as usize }
            >,
            Read(wasm::Storage::$storage, code::Pointer::Element(Source::$base, Source::$index), Sink::$to))
    };
    ($counted:tt $as:ident TrapIf(Binary($op:ident, $left:ident, $right:ident))) => {
        either!($as: control::TrapIf<control::Compare<wasm::op::$op, operands::$left, operands::$right>>,
            TrapIf(Test::Binary(wasm::BinaryOp::$op, Source::$left, Source::$right)))
    };
    ($counted:tt $as:ident GlobalGet { imported: false, sink: $to:ident }) => {
        either!($as: compute::GlobalGet<operands::$to, false>, GlobalGet { imported: false, sink: Sink::$to })
    };
    ($counted:tt $as:ident GlobalSet { imported: false, source: $from:ident }) => {
        either!($as: compute::GlobalSet<operands::$from, false>, GlobalSet { imported: false, source: Source::$from })
    };
    ($counted:tt $as:ident Jump) => { either!($as: control::Jump, Jump) };
    ($counted:tt $as:ident Branch { test: Value($from:ident), when: $when:literal, counted: false }) => {
        either!($as: control::Branch<control::NotZero<operands::$from>, $when, $counted>,
            Branch { test: Test::Value(Source::$from), when: $when, counted: false })
    };
    ($counted:tt $as:ident Branch { test: Binary($op:ident, $left:ident, $right:ident), when: $when:literal, counted: false }) => {
        either!($as: control::Branch<control::Compare<wasm::op::$op, operands::$left, operands::$right>, $when, $counted>,
            Branch { test: Test::Binary(wasm::BinaryOp::$op, Source::$left, Source::$right), when: $when, counted: false })
    };
    ($counted:tt $as:ident Switch { source: $from:ident, clamps: $clamps:literal, counted: false }) => {
        either!($as: control::Switch<operands::$from, $clamps, $counted>,
            Switch { source: Source::$from, clamps: $clamps, counted: false })
    };
    ($counted:tt $as:ident Call(Own, Fixed($count:literal))) => {
        either!($as: calls::Call<calls::Own, calls::Fixed<$count>>, Call(code::Callee::Own, code::Arguments::Fixed($count)))
    };
    ($counted:tt $as:ident Return) => { either!($as: calls::Return, Return) };
    ($counted:tt $as:ident ReturnOne($from:ident)) => { either!($as: calls::ReturnOne<operands::$from>, ReturnOne(Source::$from)) };
}

pub(super) use {address, either, instruction, joined, sequences};

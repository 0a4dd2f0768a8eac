//! The steps that go on to the next instruction. Each reads its operands from the last to the first, as a stack has them.

use std::marker::PhantomData;

use patchpoint_optimizer::wasm::{self, Int128Op, Type};

use super::calls::{Many, Values};
use super::machine::{Flow, Machine, Step, Stop};
use super::operands::{Argument, OnlySlot, Sink, Source, UNTYPED};
use crate::Trap;
use crate::runtime::{Cells, Context, Handle, RunningFrame, run_builtin};

/// Declares steps: a type for each, with its parameters, and what it does to the machine.
macro_rules! steps {
    ($(
        $(#[$doc:meta])*
        $name:ident$(<$($param:ident: $bound:path),*>)?$([$($flag:ident: $kind:ty),*])?($m:ident) $body:block
    )*) => {$(
        $(#[$doc])*
        pub(super) struct $name<$($($param,)*)? $($(const $flag: $kind,)*)?>(PhantomData<($($($param,)*)?)>);

        impl<$($($param: $bound,)*)? $($(const $flag: $kind,)*)?> Step for $name<$($($param,)*)? $($($flag,)*)?> {
            #[inline(always)]
            fn run($m: &mut Machine) -> Result<Flow, Stop> $body
        }
    )*};
}
pub(super) use steps;

steps! {
    Copy<From: Source, To: Sink>(m) {
        let bits = From::read(m, UNTYPED);
        To::write(m, UNTYPED, bits);
        Ok(Flow::Next)
    }

    Unary<Op: wasm::Unary, From: Source, To: Sink>(m) {
        let result = Op::evaluate(From::read(m, const { Op::OP.operand() })).map_err(Trap::from_code)?;
        To::write(m, const { Op::OP.result() }, result);
        Ok(Flow::Next)
    }

    Binary<Op: wasm::Binary, Left: Source, Right: Source, To: Sink>(m) {
        let result = evaluate::<Op, Left, Right>(m)?;
        To::write(m, const { Op::OP.result() }, result);
        Ok(Flow::Next)
    }

    Select<Then: Source, Otherwise: Source, Condition: Source, To: Sink>(m) {
        let condition = Condition::read(m, Type::I32) as u32;
        let otherwise = Otherwise::read(m, UNTYPED);
        let bits = std::hint::select_unpredictable(condition != 0, Then::read(m, UNTYPED), otherwise);
        To::write(m, UNTYPED, bits);
        Ok(Flow::Next)
    }

    Load<Op: wasm::Load, Address: Source, To: Sink>(m) {
        let (address, offset) = (Address::read(m, Type::I32) as u32, m.word());
        let bits = Op::value(m.load(address, offset)?);
        To::write(m, const { Op::OP.ty() }, bits);
        Ok(Flow::Next)
    }

    Store<Op: wasm::Store, Address: Source, From: Source>(m) {
        let bytes = Op::bytes(From::read(m, const { Op::OP.ty() }));
        let (address, offset) = (Address::read(m, Type::I32) as u32, m.word());
        m.store(address, offset, bytes)?;
        Ok(Flow::Next)
    }

    GlobalGet<To: Sink>[IMPORTED: bool](m) {
        let bits = global::<IMPORTED>(m).get();
        To::write(m, UNTYPED, bits);
        Ok(Flow::Next)
    }

    GlobalSet<From: Source>[IMPORTED: bool](m) {
        let bits = From::read(m, UNTYPED);
        global::<IMPORTED>(m).set(bits);
        Ok(Flow::Next)
    }

    GlobalPoll(m) {
        let bits = m.context().poll(m.word());
        OnlySlot::write(m, UNTYPED, bits);
        Ok(Flow::Next)
    }

    MemoryCopy(m) {
        let (to, from, length) = three_arguments(m);
        m.context().copy_memory(to as u32, from as u32, length as u32)?;
        Ok(Flow::Next)
    }

    MemoryFill(m) {
        let (to, byte, length) = three_arguments(m);
        m.context().fill_memory(to as u32, byte as u8, length as u32)?;
        Ok(Flow::Next)
    }

    Builtin(m) {
        let top = m.word();
        Many::gather(m, top);
        let (kind, immediates) = (m.word(), m.double_word());
        let (result, trap) = builtin(m.context(), kind, immediates, m.cells_at(top), m.slots(), m.ip().wrapping_add(1));
        trap.map_or(Ok(()), Err)?;
        OnlySlot::write(m, UNTYPED, result);
        m.reload_memory();
        Ok(Flow::Next)
    }

    /// Tier 0: the number of an [`Int128Op`].
    Int128(m) {
        let op = Int128Op::ALL[m.word() as usize];
        let right = pop_halves(m, op.halves());
        let result = op.evaluate(pop_halves(m, op.halves()), right);
        m.push(result as u64);
        m.push((result >> 64) as u64);
        Ok(Flow::Next)
    }

    /// Tier 0: the first local that is no parameter, and their number. It zeroes them, and the operands start after.
    ZeroLocals(m) {
        let first = m.word();
        m.set_top(first);
        for _ in 0..m.word() {
            m.push(0);
        }
        Ok(Flow::Next)
    }

    /// Tier 0: the slot of the next free operand.
    SetTop(m) {
        let slot = m.word();
        m.set_top(slot);
        Ok(Flow::Next)
    }

    /// Tier 0: two slots and a count. It moves that many operands down from the first to the second, and drops the rest.
    Carry(m) {
        let (from, to, count) = (m.word(), m.word(), m.word());
        m.copy_slots(from, to, count);
        m.set_top(to + count * size_of::<u64>() as u32);
        Ok(Flow::Next)
    }
}

#[inline(always)]
pub(super) fn evaluate<Op: wasm::Binary, Left: Source, Right: Source>(m: &mut Machine) -> Result<u64, Trap> {
    let right = Right::read(m, const { Op::OP.operand() });
    Op::evaluate(Left::read(m, const { Op::OP.operand() }), right).map_err(Trap::from_code)
}

#[inline(always)]
fn pop_halves(m: &mut Machine, halves: u32) -> u128 {
    let high = if halves == 2 { m.pop() } else { 0 };
    u128::from(high) << 64 | u128::from(m.pop())
}

#[inline(always)]
fn global<const IMPORTED: bool>(m: &mut Machine) -> Handle<std::cell::Cell<u64>> {
    let index = m.word();
    if IMPORTED { m.context().imported_global(index) } else { m.context().own_global(index) }
}

#[inline(always)]
pub(super) fn three_arguments(m: &mut Machine) -> (u64, u64, u64) {
    (Argument::read(m, UNTYPED), Argument::read(m, UNTYPED), Argument::read(m, UNTYPED))
}

/// All of its arguments and results fit in registers. A handler that lent the address of a local could not end in a jump.
#[inline(never)]
fn builtin(
    context: Handle<Context>,
    number: u32,
    immediates: u64,
    operands: Cells,
    slots: *const u64,
    ip: *const u32,
) -> (u64, Option<Trap>) {
    let builtin = wasm::Builtin::decode(number, immediates);
    // SAFETY: the operands are those of a validated instruction.
    let run = || unsafe { run_builtin(context, builtin, std::array::from_fn(|index| operands.get(index))) };
    match context.runtime.task.within(RunningFrame { context, slots, top: operands.pointer(), ip }, run) {
        Ok(result) => (result, None),
        Err(trap) => (0, Some(trap)),
    }
}

//! The meanings of the instructions on numbers, memories, globals and tier 0's stack.

use std::sync::atomic;

use patchpoint_optimizer::layout::WORD;
use patchpoint_optimizer::wasm::{self, Access, AtomicOp, Int128Op};

use super::instructions::{self, meanings};
use super::machine::{Flow, Machine, Stop};
use super::operands::{self, Input, Output};
use crate::Trap;
use crate::runtime::{Context, RunningFrame, Words, run_builtin};

meanings! {
    // SAFETY: each writes its result, which the operation's own definition gives or which it only moves, and goes on. Only
    // a builtin can grow a memory.
    unsafe impl Execute {
        Copy<From: Input>(m, input, dest) {
            dest.write(m, input.bits());
            Ok(Flow::Next)
        }

        CopyNarrow(m, bits, dest) {
            dest.write(m, bits.bits());
            Ok(Flow::Next)
        }

        Unary<Op: UnaryOp, From: Variable, To: Output>(m, input, dest) {
            dest.write(m, Op::evaluate(input.bits()).map_err(Trap::from_code)?);
            Ok(Flow::Next)
        }

        Binary<Op: BinaryOp, From: Pair, To: Output>(m, inputs, dest) {
            let (left, right) = inputs.bits();
            dest.write(m, Op::evaluate(left, right).map_err(Trap::from_code)?);
            Ok(Flow::Next)
        }

        Select<Condition: Variable, From: Pair, To: Output>(m, condition, choices, dest) {
            let (then, otherwise) = choices.bits();
            dest.write(m, std::hint::select_unpredictable(condition.bits() as u32 != 0, then, otherwise));
            Ok(Flow::Next)
        }

        Load<Op: LoadOp, At: Address, To: Output>(m, address, dest) {
            let bits = address.load::<Op>(m)?;
            dest.write(m, bits);
            Ok(Flow::Next)
        }

        Store<Op: StoreOp, From: Input, At: Address>(m, value, address) {
            address.store::<Op>(m, value.bits())?;
            Ok(Flow::Next)
        }

        Atomic(m, op, memory, offset, address, operand, replacement, dest) {
            let (named, offset) = (u64::from(memory.get()) << 32 | op.get() as u64, offset.get());
            let (result, trap) = run_atomic(m.context(), named, offset, address.bits(), operand.bits(), replacement.bits());
            trap.map_or(Ok(()), Err)?;
            dest.write(m, result);
            Ok(Flow::Next)
        }

        Fence(_) {
            atomic::fence(atomic::Ordering::SeqCst);
            Ok(Flow::Next)
        }

        MemoryCopy(m, to, from, length) {
            m.context().copy_memory(to.bits() as u32, from.bits() as u32, length.bits() as u32)?;
            Ok(Flow::Next)
        }

        MemoryFill(m, to, byte, length) {
            m.context().fill_memory(to.bits() as u32, byte.bits() as u8, length.bits() as u32)?;
            Ok(Flow::Next)
        }

        Locate<To: Output>(m, address, memory, reach, dest) {
            dest.write(m, memory.locate(address.bits(), reach.get())?);
            Ok(Flow::Next)
        }

        GlobalGet<At: Global, To: Output>(m, global, dest) {
            dest.write(m, global.word().get());
            Ok(Flow::Next)
        }

        GlobalSet<From: Input, At: Global>(_, value, global) {
            global.word().set(value.bits());
            Ok(Flow::Next)
        }

        Builtin<List: Arguments>(m, top, arguments, builtin, dest) {
            let top = top.get();
            // SAFETY: both translators leave room at `top` for any builtin's operands, and give it those of a validated
            // instruction.
            let (result, trap) = unsafe {
                arguments.gather(m, top);
                call_builtin(m.context(), builtin.number.get(), builtin.immediates.get(), m.slot(0), m.slot(top), m.ip())
            };
            trap.map_or(Ok(()), Err)?;
            dest.write(m, result);
            m.reload_memory();
            Ok(Flow::Next)
        }

        Push<From: Input>(m, input, dest) {
            dest.write(m, input.bits());
            Ok(Flow::Next)
        }

        SetTop(m, slot) {
            m.set_top(slot.get());
            Ok(Flow::Next)
        }

        ZeroLocals(m, first, count) {
            m.set_top(first.get());
            for _ in 0..count.get() {
                // SAFETY: the locals are in the frame, and zero is the first value of every type that has one.
                unsafe { m.push().write(0) };
            }
            Ok(Flow::Next)
        }

        Carry(m, from, to, count) {
            let (to, count) = (to.get(), count.get());
            // SAFETY: these are places on the operand stack, and the code that follows expects the values at `to`.
            unsafe { m.copy_slots(from.get(), to, count) };
            m.set_top(to + count * WORD);
            Ok(Flow::Next)
        }

        Int128(m, op) {
            let op = Int128Op::ALL[op.get() as usize];
            // SAFETY: validation found the halves of both operands on the stack, and they are at least as many as the
            // result's.
            unsafe {
                let right = pop_halves(m, op.halves());
                let result = op.evaluate(pop_halves(m, op.halves()), right);
                m.push().write(result as u64);
                m.push().write((result >> 64) as u64);
            }
            Ok(Flow::Next)
        }
    }
}

/// # Safety
/// The operand stack must have that many operands, one or two.
#[inline(always)]
unsafe fn pop_halves(m: &mut Machine, halves: u32) -> u128 {
    // SAFETY: the caller's.
    unsafe { u128::from(if halves == 2 { m.pop().read() } else { 0 }) << 64 | u128::from(m.pop().read()) }
}

/// As for [`call_builtin`], its arguments fit in registers. So `named` has the memory above the operation.
#[inline(never)]
fn run_atomic(
    context: &Context,
    named: u64,
    offset: u64,
    address: u64,
    first: u64,
    second: u64,
) -> (u64, Option<Trap>) {
    let (op, memory) = (AtomicOp::ALL[named as u32 as usize], (named >> 32) as u32);
    match context.run_atomic(op, Access { memory, offset }, [address, first, second]) {
        Ok(result) => (result, None),
        Err(trap) => (0, Some(trap)),
    }
}

/// All of its arguments and results fit in registers. A handler that lent the address of a local could not end in a jump.
///
/// # Safety
/// The last three must describe the running frame, with the operands that the builtin takes at `top`.
#[inline(never)]
unsafe fn call_builtin(
    context: &Context,
    number: u32,
    immediates: u64,
    slots: *const u64,
    top: *mut u64,
    ip: *const u32,
) -> (u64, Option<Trap>) {
    // SAFETY: the caller's.
    let run = || unsafe {
        let operands = Words::new(top);
        run_builtin(
            context,
            wasm::Builtin::decode(number, immediates),
            std::array::from_fn(|index| operands.get(index)),
        )
    };
    match context.runtime.task.within(RunningFrame { context, slots, top, ip }, run) {
        Ok(result) => (result, None),
        Err(trap) => (0, Some(trap)),
    }
}

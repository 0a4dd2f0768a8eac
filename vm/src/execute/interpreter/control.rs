//! The steps that branch, and those that count towards the next tier.

use std::marker::PhantomData;

use patchpoint_optimizer::wasm::{self, TrapCode, Type};

use super::compute::{evaluate, steps};
use super::machine::{Flow, Machine, Step, Stop};
use super::operands::{Argument, Source, UNTYPED};
use crate::Trap;

/// The condition of a branch.
pub(super) trait Test: 'static {
    fn holds(m: &mut Machine) -> Result<bool, Trap>;
}

pub(super) struct NotZero<From>(PhantomData<From>);

impl<From: Source> Test for NotZero<From> {
    #[inline(always)]
    fn holds(m: &mut Machine) -> Result<bool, Trap> {
        Ok(From::read(m, Type::I32) as u32 != 0)
    }
}

pub(super) struct Compare<Op, Left, Right>(PhantomData<(Op, Left, Right)>);

impl<Op: wasm::Binary, Left: Source, Right: Source> Test for Compare<Op, Left, Right> {
    #[inline(always)]
    fn holds(m: &mut Machine) -> Result<bool, Trap> {
        Ok(evaluate::<Op, Left, Right>(m)? != 0)
    }
}

steps! {
    Jump(m) {
        Ok(m.jump())
    }

    Branch<Condition: Test>[WHEN: bool, COUNTED: bool](m) {
        if Condition::holds(m)? == WHEN {
            if COUNTED {
                m.count(1);
            }
            return Ok(m.jump());
        }
        if COUNTED {
            m.count(2);
        }
        m.skip(if COUNTED { 3 } else { 1 });
        Ok(Flow::Next)
    }

    Switch<From: Source>[CLAMPS: bool, COUNTED: bool](m) {
        let (selector, last) = (From::read(m, Type::I32) as u32, m.word());
        debug_assert!(CLAMPS || selector <= last);
        m.skip(if CLAMPS { selector.min(last) } else { selector } as usize);
        if COUNTED {
            m.count(last as usize + 1);
        }
        Ok(m.jump())
    }

    CountChoice<From: Source>(m) {
        let is_false = From::read(m, Type::I32) as u32 == 0;
        m.count(is_false.into());
        m.skip(2);
        Ok(Flow::Next)
    }

    Throw(m) {
        let exception = Argument::read(m, UNTYPED);
        m.accumulate(Type::Ref, exception);
        Err(Stop::Throw)
    }

    Raise(m) {
        Err(Trap::from_code(TrapCode::ALL[m.word() as usize]).into())
    }

    TrapIf<Condition: Test>(m) {
        if Condition::holds(m)? {
            return Raise::run(m);
        }
        m.skip(1);
        Ok(Flow::Next)
    }

    /// Tier 0: the units of fuel that the next stretch of code costs.
    Charge(m) {
        let runtime = m.context().runtime;
        runtime.fuel.set(runtime.fuel.get().wrapping_sub(m.word().into()));
        if runtime.fuel.get().cast_signed() < 0 { Err(Trap::OutOfFuel.into()) } else { Ok(Flow::Next) }
    }

    /// Tier 0: the global that has the epoch.
    CheckDeadline(m) {
        let context = m.context();
        if context.poll(m.word()) >= context.runtime.deadline.get() { Err(Trap::Interrupt.into()) } else { Ok(Flow::Next) }
    }

    Tally(m) {
        m.function().tally();
        m.count(0);
        m.skip(1);
        Ok(Flow::Next)
    }

    CountCall[IN_BYTECODE: bool](m) {
        m.function().count_call();
        match m.function().count_down() {
            true => Ok(Flow::Next),
            false => Err(if IN_BYTECODE { Stop::BytecodeCall } else { Stop::StackCall }),
        }
    }

    /// The offset of its `loop`, then in bytecode the index of its state.
    Patchpoint[IN_BYTECODE: bool](m) {
        m.skip(if IN_BYTECODE { 2 } else { 1 });
        match m.function().count_down() {
            true => Ok(Flow::Next),
            false => Err(if IN_BYTECODE { Stop::BytecodeTurn } else { Stop::StackTurn }),
        }
    }
}

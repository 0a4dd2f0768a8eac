//! The meanings of the instructions that branch or trap, and of those that count towards the next tier.

use std::sync::atomic::Ordering::Relaxed;

use patchpoint_optimizer::wasm::Type;

use super::instructions::{self, meanings};
use super::machine::{Flow, Machine, Stop};
use super::operands;

meanings! {
    // SAFETY: none has a result. Each stops, goes to one of its targets, or is followed by another instruction.
    unsafe impl Execute {
        Jump(m, target) {
            Ok(target.jump(m))
        }

        Branch<Outcome: When, Condition: Test, Profile: Counts>(m, test, target, counts) {
            if test.holds()? == Outcome::IS_SET {
                counts.add(0);
                return Ok(target.jump(m));
            }
            counts.add(1);
            Ok(Flow::Next)
        }

        Switch<Clamping: Clamps, From: Variable, Table: Arms>(m, selector, arms) {
            let selector = selector.bits() as u32;
            let arm = if Clamping::IS_SET { selector.min(arms.last()) } else { selector };
            // SAFETY: a switch goes without clamping only if the optimizer has proved that its selector is in range.
            Ok(unsafe { arms.jump(m, arm) })
        }

        Throw(m, exception) {
            m.accumulate(Type::Ref, exception.bits());
            Err(Stop::Throw)
        }

        Trap(_, code) {
            Err(code.trap().into())
        }

        TrapIf<Condition: Test>(_, test, code) {
            if test.holds()? { Err(code.trap().into()) } else { Ok(Flow::Next) }
        }

        Charge(m, fuel) {
            let runtime = &*m.context().runtime;
            let left = &runtime.fuel;
            left.set(left.get().wrapping_sub(fuel.get().into()));
            if left.get().cast_signed() < 0 {
                runtime.refuel()?;
            }
            Ok(Flow::Next)
        }

        CheckDeadline(m) {
            let runtime = &*m.context().runtime;
            if runtime.engine.current_epoch() >= m.context().native.deadline.load(Relaxed) {
                runtime.pass_deadline()?;
            }
            Ok(Flow::Next)
        }

        CountChoice<From: Variable, Profile: Counts>(_, condition, counts) {
            counts.add(usize::from(condition.bits() as u32 == 0));
            Ok(Flow::Next)
        }

        Tally(_, count) {
            count.add_one();
            Ok(Flow::Next)
        }

        CountCall(m) {
            // SAFETY: as above.
            unsafe { count_call(m, Stop::BytecodeCall) }
        }

        CountStackCall(m) {
            // SAFETY: as above.
            unsafe { count_call(m, Stop::StackCall) }
        }

        Patchpoint(m) {
            // SAFETY: as above.
            if m.context().counting.count_down(unsafe { m.function() }) { Ok(Flow::Next) } else { Err(Stop::BytecodeTurn) }
        }

        CountStackTurn(m) {
            // SAFETY: as above.
            if m.context().counting.count_down(unsafe { m.function() }) { Ok(Flow::Next) } else { Err(Stop::StackTurn) }
        }
    }
}

/// # Safety
/// A function must have been entered in the machine's frame.
#[inline(always)]
unsafe fn count_call(m: &Machine, when_due: Stop) -> Result<Flow, Stop> {
    // SAFETY: the caller's.
    let function = unsafe { m.function() };
    m.context().counting.add(function.call_count());
    if m.context().counting.count_down(function) { Ok(Flow::Next) } else { Err(when_due) }
}

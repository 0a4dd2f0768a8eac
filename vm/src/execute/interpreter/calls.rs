//! The meanings of the instructions that call and return.

use patchpoint_optimizer::layout::WORD;
use patchpoint_optimizer::wasm::Type;

use super::instructions::{self, meanings};
use super::machine::{Flow, Machine, Stop};
use super::operands::{self, Found};
use crate::runtime::address_of;

meanings! {
    // SAFETY: a call goes to its callee's entry with the arguments in place, and stops unless the frame has room. A return
    // goes to the instruction after the call, with the results where that expects them.
    unsafe impl Execute {
        Call<To: Callee, List: Arguments>(m, callee, frame, arguments) {
            let (callee, frame) = (callee.found()?, frame.get());
            // SAFETY: both translators leave room for a header below `frame`, and for the arguments from there on.
            unsafe { arguments.gather(m, frame) };
            // SAFETY: as above, and the machine is just past the call.
            begin(m, callee, |m| unsafe { m.push_frame(frame) })
        }

        TailCall<To: Callee, List: Arguments>(m, callee, scratch, arguments) {
            let (callee, scratch) = (callee.found()?, scratch.get());
            // SAFETY: both translators leave room for the arguments at `scratch`.
            let count = unsafe { arguments.gather(m, scratch) };
            // SAFETY: the frame's first slots are below those, and nothing in them is needed again.
            begin(m, callee, |m| unsafe { m.copy_slots(scratch, 0, count) })
        }

        Return(m) {
            m.pop_frame();
            Ok(Flow::Jumped)
        }

        ReturnOne<From: Input>(m, value) {
            // SAFETY: validation found that this is the function's one result.
            unsafe { m.return_word(value.bits()) };
            Ok(Flow::Jumped)
        }

        Exit<List: Arguments>(m, scratch, values, frames) {
            let scratch = scratch.get();
            // SAFETY: there is room for them at `scratch`.
            let count = unsafe { values.gather(m, scratch) };
            m.set_top(scratch + count * WORD);
            m.accumulate(Type::I64, u64::from(frames.units) << u32::BITS | u64::from(count));
            Err(Stop::Exit)
        }

        ReturnMany<List: Arguments>(m, scratch, values) {
            let scratch = scratch.get();
            // SAFETY: validation found that these are the function's results, and there is room for them at `scratch`.
            unsafe {
                let count = values.gather(m, scratch);
                m.return_slots(scratch, count);
            }
            Ok(Flow::Jumped)
        }
    }
}

/// Starts `callee` in the frame that `prepare` makes the running one.
#[inline(always)]
fn begin(m: &mut Machine, callee: Found, prepare: impl FnOnce(&mut Machine)) -> Result<Flow, Stop> {
    match callee {
        Found::Own(function) => {
            let entry = function.entry();
            prepare(m);
            let flow = m.enter(function, entry);
            if m.has_room(entry, m.context().runtime.task.limit.get()) { Ok(flow) } else { Err(Stop::NoRoom) }
        }
        Found::Foreign(reference) => {
            prepare(m);
            m.accumulate(Type::Ref, address_of(reference));
            Err(Stop::Foreign)
        }
    }
}

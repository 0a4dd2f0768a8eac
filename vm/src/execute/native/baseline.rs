//! Serves the [requests](BaselineRequest) of baseline code.

use std::ptr;

use patchpoint_optimizer::machine::BaselineRequest;
use patchpoint_optimizer::wasm::{BinaryOp, UnaryOp};

use super::adapters::{Registers, Verdict};
use crate::code::{Function, Version};
use crate::execute::Entrance;
use crate::execute::interpreter::{self, Resumption};
use crate::runtime::{Context, Words};
use crate::{Result, Trap};

/// # Safety
/// Only the stub may call it, for baseline code that is running and with the arguments of that request.
pub(super) unsafe extern "C" fn serve(registers: &mut Registers, context: &Context, request: usize) -> Verdict {
    use BaselineRequest::*;
    // SAFETY: they are the stub's.
    unsafe { registers.leave(context) };
    let [first, second, third, fourth, ..] = registers.integers;
    let function = || &context.code.functions[first as usize];
    let trapped = |code| Trap::from_code(code).into();
    let result: Result<u64> = match BaselineRequest::ALL[request] {
        Unary => UnaryOp::ALL[third as usize].evaluate(first).map_err(trapped),
        Binary => BinaryOp::ALL[third as usize].evaluate(first, second).map_err(trapped),
        SampleCall => sample(context, function(), None).map(|_| 0),
        SampleTurn => sample(context, function(), Some(second as u32)).map(|better| {
            // SAFETY: these are the address and the number of its slots.
            let Some((code, slots)) =
                better.and_then(|code| Some((code, unsafe { keep(context, third, fourth) }.ok()?)))
            else {
                return 0;
            };
            registers.floats[0] = code as u64;
            slots.pointer().expose_provenance() as u64
        }),
        // SAFETY: as above.
        KeepSlots => unsafe { keep(context, first, second) }.map(|_| 0).map_err(Into::into),
        request @ (Resume | Land) => {
            let offset = second as u32;
            let at = if request == Land {
                Resumption::Thrown { offset }
            } else {
                Resumption::At { offset, slots: third as u32 }
            };
            // SAFETY: the code has just had its slots kept, and then dropped its frame.
            let outcome = unsafe { interpreter::resume_from_baseline(context, function(), at) };
            return registers.conclude(context, function(), outcome);
        }
    };
    result.map(|bits| registers.integers[0] = bits).map_err(|error| context.runtime.fail(error)).into()
}

/// Gives the address of the code that can take over at the patchpoint, if there is any and it has room.
fn sample(context: &Context, function: &Function, patchpoint: Option<u32>) -> Result<Option<usize>> {
    let runtime = &*context.runtime;
    let Some(Version::Native(native)) =
        context.tiering.sample_baseline(function, context.native.stripe(), patchpoint, &|| runtime.has_time())?
    else {
        return Ok(None);
    };
    if !runtime.task.has_native_room(Entrance::STACK_BYTES + native.frame_bytes as usize) {
        return Ok(None);
    }
    interpreter::note_tier_up(context, function, crate::Tier::Native, patchpoint.unwrap_or_default());
    Ok(Some(native.address()))
}

/// Copies slots to where the next activation will have its first frame.
///
/// # Safety
/// There must be `count` words at `address`.
unsafe fn keep(context: &Context, address: u64, count: u64) -> Result<Words, Trap> {
    let words = interpreter::first_frame(&context.runtime)?;
    if words.pointer().wrapping_add(count as usize) > context.runtime.task.end.get() {
        return Err(Trap::StackOverflow);
    }
    // SAFETY: the caller's, and the words from there to the end are free.
    unsafe { words.pointer().copy_from_nonoverlapping(ptr::with_exposed_provenance(address as usize), count as usize) };
    Ok(words)
}

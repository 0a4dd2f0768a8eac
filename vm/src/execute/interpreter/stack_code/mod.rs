//! Tier 0: unoptimized stack code, made in the one pass that validates a function.
//!
//! # How it works
//!
//! Each operator goes to the validator and then to the emitter, which writes about one instruction for it. The emitter
//! drops `block` and `end`, decodes immediates, resolves branches, and joins [`prefixes`]. It tracks only the height of the
//! operand stack, in words, of which a vector takes two. Locals are the first slots of the frame, and the operand at depth
//! `d` is in the slot `d` after them. So where a branch drops operands, it knows what to move:
//!
//! ```text
//! block (result i32)
//!   local.get 0          Push s0
//!   i32.const 7          Push 7
//!   br 0                 Carry from s2 to s1, 1 word
//! end                    Jump to here
//! ```
//!
//! Each `if`, `br_if` and `br_table` counts its outcomes, which tell the optimizer what has run.
//!
//! A forward branch waits in a chain through the code until its label's `end`, which fills in the distances.
//!
//! # Why it is right
//!
//! The code is [well formed](super::machine), since an operator is emitted only after the validator has accepted it. Its
//! operands then have their types, its indices are in range, and the stack has the same height on every path to it. The
//! frame's size is the greatest height that any instruction reaches. Nothing is emitted for code that cannot be reached,
//! where the validator's stack has no definite height.

mod control;
mod emitter;
mod exceptions;
mod prefixes;
mod references;
mod vectors;
mod visitor;

use patchpoint_optimizer::Body;

use crate::Result;
use crate::code::{Code, Function, Place, SourceMap, State};
use crate::module::past_limit;

/// A function's state, for which its body is validated and translated the first time.
pub(crate) fn validated<'f>(code: &Code, function: &'f Function) -> Result<&'f State> {
    if let Some(state) = function.try_state() {
        return Ok(state);
    }
    let index = code.index(function);
    let (bytes, offset) = code.module.checked_body(index)?;
    let body = Body { bytes, offset };
    let stack_code = visitor::translate(&code.module, index, body, false)
        .map_err(|error| code.module.explain_body(index, error))?
        .map_err(|limit| past_limit(index, limit))?;
    Ok(function.init_state(body, stack_code, code.first_progress(index)))
}

/// The function and the offset of each call that is running at a place in any tier, the innermost first.
pub(crate) fn calls_at(code: &Code, place: Place) -> Vec<(u32, u32)> {
    let function = &code.functions[place.function as usize];
    // Native code from an image runs without its function's state.
    if let Some(native) = code.native.find(place.pc) {
        return native.calls_at(place);
    }
    if let Some(bytecode) = function.bytecode_at(place.pc) {
        return bytecode.map.calls_at(place);
    }
    full_map(code, function).calls_at(place)
}

/// Where the call at `offset` returns to in tier 0, and the slot at which it starts its callee's frame.
pub(super) fn return_from(code: &Code, function: &Function, offset: u32) -> (*const u32, u32) {
    let sites = &full_map(code, function).sites;
    let (next, _) = sites[sites.partition_point(|(_, position)| position.offset <= offset)];
    function.stack_code().return_at(next)
}

/// Where the instruction at `offset` starts in tier 0.
pub(super) fn start_of(code: &Code, function: &Function, offset: u32) -> *const u32 {
    let sites = &full_map(code, function).sites;
    let (start, _) = sites[sites.partition_point(|(_, position)| position.offset < offset)];
    function.stack_code().entry().pointer().wrapping_byte_add(start as usize)
}

fn full_map<'f>(code: &Code, function: &'f Function) -> &'f SourceMap {
    function.stack_code().full_map.get_or_init(|| {
        let translation = visitor::translate(&code.module, code.index(function), function.body(), true);
        let map = translation.ok().and_then(Result::ok).expect("it was translated before").map;
        SourceMap { start: function.stack_code().map.start, ..map }
    })
}

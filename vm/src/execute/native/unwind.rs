//! Unwinds native frames, for exceptions and for traps.
//!
//! It [walks](super::frames) outward, and asks each function's table whether its return address has a landing block. If
//! so, and the cause is an exception, it resumes there: that code tests the clauses, and throws again if none fits.
//! Otherwise it notes the frame for the backtrace. Past the last frame it resumes the stub that entered native code, and
//! the Rust that called this goes on unwinding interpreted frames.
//!
//! No register is restored. That is right because a function with a landing block saves every callee-save and keeps
//! nothing in one across a call that lands, and the entering stub saves them all too. So if `main` calls `f` in a `try`, `f`
//! calls `g`, and `g` throws, it notes `g` and `f`, and jumps to `main`'s landing block with only its frame and instance.

use std::ptr;

use patchpoint_optimizer::wasm::TrapCode;

use super::frames::{Frame, Walk};
use super::stubs;
use crate::Trap;
use crate::code::{Function, Place};
use crate::runtime::Context;

/// Unwinds from a call that returns to `pc`, and says where to go on.
///
/// # Safety
/// The first three must describe the innermost frame of native code, and `resume` be room for one.
pub(super) unsafe extern "C" fn from_call<'s>(
    pc: usize,
    pointer: *const usize,
    context: &'s Context,
    resume: *mut Frame<'s>,
) {
    // SAFETY: the caller's.
    unsafe { resume.write(unwind(Walk::new(Frame { pc, pointer, context }, ptr::null()))) };
}

/// Finds why the instruction at `pc` faulted. If a call found no room for its frame, nothing has happened yet, and this
/// gives the function, to be run in tier 0. Otherwise it gives null, and unwinding starts.
pub(super) extern "C" fn diagnose_fault(pc: usize, context: &Context) -> *const Function {
    let function = context.code.native.find(pc + 1);
    match function.and_then(|function| Some((function.trap_at(pc)?, function))) {
        Some((TrapCode::StackOverflow, function)) if function.is_for_calls => {
            return &context.code.functions[function.index as usize];
        }
        Some((code, _)) => context.runtime.fail(Trap::from_code(code)),
        None => {
            eprintln!(
                "patchpoint: native code faulted at {pc:#x}, where it cannot trap; this is a bug in the compiler"
            );
            std::process::abort()
        }
    };
    ptr::null()
}

fn unwind(mut walk: Walk) -> Frame {
    let is_catchable = walk.next.context.runtime.is_catchable();
    for (frame, _, function) in &mut walk {
        if let Some(landing) = function.map.landing(frame.pc).filter(|_| is_catchable) {
            return Frame { pc: landing, ..frame };
        }
        frame.context.trace(Place { function: function.index, pc: frame.pc });
    }
    Frame { pc: super::address(stubs::unwound), ..walk.next }
}

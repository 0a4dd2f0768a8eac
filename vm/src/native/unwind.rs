//! Walks native frames, for exceptions and for backtraces, back to where native code was entered.

use super::stubs;
use crate::Trap;
use crate::runtime::{Context, Handle};
use crate::tiering::Place;

/// A place in native code, with what is needed to go on there.
#[repr(C)]
pub(super) struct Frame {
    pub pc: usize,
    /// Its `rbp`, which points to its caller's, with the return address above.
    pub pointer: *const usize,
    pub context: Handle<Context>,
}

/// Unwinds from a call that returns to `pc`, and says where to go on.
pub(super) extern "sysv64" fn from_call(
    pc: usize,
    pointer: *const usize,
    context: Handle<Context>,
    resume: *mut Frame,
) {
    // SAFETY: the stub gives room for a frame.
    unsafe { resume.write(walk(Frame { pc, pointer, context })) };
}

/// Unwinds from the instruction at `pc`, which faulted, and says where to go on.
pub(super) extern "sysv64" fn from_fault(
    pc: usize,
    pointer: *const usize,
    context: Handle<Context>,
    resume: *mut Frame,
) {
    let Some(code) = context.code.native.find(pc + 1).and_then(|function| function.trap_at(pc)) else {
        eprintln!("patchpoint: native code faulted at {pc:#x}, where it cannot trap; this is a bug in the compiler");
        std::process::abort()
    };
    context.runtime.fail(Trap::from_code(code));
    from_call(pc + 1, pointer, context, resume);
}

fn walk(mut frame: Frame) -> Frame {
    let runtime = frame.context.runtime;
    let is_catchable = runtime.is_catchable();
    let address = |label: stubs::Stub| label as usize;
    while frame.pc != address(stubs::entered) {
        if frame.pc == address(stubs::switched) {
            // SAFETY: that stub saved its caller's context there.
            frame.context = unsafe { frame.pointer.sub(1).cast::<Handle<Context>>().read() };
        } else {
            let function = frame.context.code.native.find(frame.pc).expect("only native code lies between the stubs");
            if let Some(landing) = function.map.landing(frame.pc).filter(|_| is_catchable) {
                return Frame { pc: landing, ..frame };
            }
            runtime.trace(frame.context, Place { function: function.index, pc: frame.pc });
        }
        // SAFETY: every native function and stub begins by pushing its caller's frame pointer.
        (frame.pointer, frame.pc) =
            unsafe { (frame.pointer.cast::<*const usize>().read(), frame.pointer.add(1).read()) };
    }
    Frame { pc: address(stubs::unwound), ..frame }
}

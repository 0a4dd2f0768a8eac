//! Runs code: the interpreters, the way into and out of native code, and the walks over their frames.
//!
//! It decides nothing about tiers. It counts, and tells the instance's [hook](crate::code::TieringHook).

mod backtrace;
mod entrance;
mod interpreter;
#[cfg_attr(not(native), path = "native/none.rs")]
mod native;
#[cfg(feature = "inspect")]
mod sampling;

use std::sync::Arc;

use patchpoint_optimizer::wasm::Type;

pub use backtrace::{FrameInfo, WasmBacktrace};
pub(crate) use interpreter::{call_from_host, link, native_entry, unresolved_entry, validated};
#[cfg(feature = "inspect")]
pub(crate) use {
    interpreter::calls_at,
    sampling::{Sighting, walk_interrupted},
};

use self::entrance::{Called, Entrance};
use crate::code::{Code, CodeSpace};
use crate::module::Decoded;
use crate::runtime::{Body, Executor, HostFunction, Task};
use crate::{Config, FuncType};

/// The code of a module that has not run yet.
pub(crate) fn new_code(module: &Arc<Decoded>, config: &Config) -> Code {
    let space = CodeSpace::new(native::linkage(), config.profiler);
    Code::new(module, unresolved_entry(), space)
}

/// What each store's runtime is given.
pub(crate) fn executor() -> Executor {
    Executor { scan_stacks, stubs: native::stub_addresses() }
}

/// # Safety
/// The task must not have started, or be in the runtime or in a host function.
unsafe fn scan_stacks(task: &Task, visit: &mut dyn FnMut(u64)) {
    // SAFETY: code tells the task where it is before it calls either.
    unsafe {
        interpreter::scan_frames(task, visit);
        native::scan_frames(task, visit);
    }
}

/// A function's type, where it is known to Rust.
pub(crate) trait TypedSignature {
    const PARAMS: &[Type];
    const RESULTS: &[Type];
}

pub(crate) fn host_function(ty: FuncType, body: impl Body) -> HostFunction {
    // SAFETY: that entry serves any function.
    unsafe { HostFunction::new(ty, body, native::untyped_host_entry()) }
}

/// A host function that native code calls faster.
///
/// # Safety
/// `ty` must be `S`, and the body must touch no words but those of its arguments and results.
pub(crate) unsafe fn typed_host_function<S: TypedSignature, B: Body>(ty: FuncType, body: B) -> HostFunction {
    // SAFETY: the entry is made for this type of body.
    unsafe { HostFunction::new(ty, body, native::typed_host_entry::<B, S>()) }
}

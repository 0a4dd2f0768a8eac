//! What stands in for `native` in a build without native code. No function gets any, so none is entered.

use super::{Called, Entrance};
use crate::code::{Function, NativeLinkage, THUNK};
use crate::runtime::{Context, StubAddresses, Task, Unwind, Words};
use crate::sys::TrapRoute;

pub(super) fn linkage() -> NativeLinkage {
    NativeLinkage { interpreter_stub: 0, thunk: |_| [0; THUNK], traps: TrapRoute::default() }
}

pub(super) fn stub_addresses() -> StubAddresses {
    StubAddresses::default()
}

pub(super) fn untyped_host_entry() -> usize {
    0
}

#[allow(clippy::extra_unused_type_parameters)]
pub(super) fn typed_host_entry<B, S>() -> usize {
    0
}

pub(super) unsafe fn scan_frames(_: &Task, _: &mut dyn FnMut(u64)) {}

#[cfg(feature = "inspect")]
pub(super) fn is_native(_: usize) -> bool {
    false
}

#[cfg(feature = "inspect")]
pub(super) fn walk_interrupted<Frames, Thread, Stack>(
    _: Frames,
    _: Thread,
    _: Stack,
    _: &mut dyn FnMut(usize) -> Option<()>,
) -> Option<()> {
    Some(())
}

impl Entrance<'_> {
    pub fn fits_in_place(_: &patchpoint_optimizer::wasm::Signature) -> bool {
        false
    }

    pub unsafe fn call(&self) -> Result<(), Unwind> {
        unreachable!("this build compiles no native code")
    }

    pub unsafe fn call_in_place(_: &Context, _: &Function, _: Words) -> Called {
        unreachable!("this build compiles no native code")
    }
}

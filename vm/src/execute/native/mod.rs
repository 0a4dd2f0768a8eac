//! The ways into and out of tier 2's code, on x86-64.
//!
//! The calling convention is in [`patchpoint_optimizer::isa`].

mod adapters;
mod baseline;
mod exits;
mod frames;
mod host;
mod roots;
#[cfg(feature = "inspect")]
mod sampling;
mod stubs;
mod unwind;

use std::mem::offset_of;

pub(super) use host::{typed_host_entry, untyped_host_entry};
pub(super) use roots::scan_frames;
#[cfg(feature = "inspect")]
pub(super) use sampling::{is_native, walk_interrupted};

use crate::code::{Function, NativeLinkage, THUNK};
use crate::runtime::{Context, StubAddresses};
use crate::sys::TrapRoute;

pub(super) fn linkage() -> NativeLinkage {
    let traps = TrapRoute {
        memory_base: offset_of!(Context, memory_base),
        memory_length: offset_of!(Context, memory_length),
        shared_length: offset_of!(Context, shared_length),
        stub: address(stubs::trapped),
    };
    NativeLinkage { interpreter_stub: address(stubs::to_interpreter), thunk, traps }
}

pub(super) fn stub_addresses() -> StubAddresses {
    StubAddresses {
        refill: address(stubs::refill),
        call_reference: address(stubs::call_reference),
        call_checked: address(stubs::call_checked),
        check_reference: address(stubs::check_reference),
        builtin: address(stubs::builtin),
        memory_copy: address(stubs::memory_copy),
        memory_fill: address(stubs::memory_fill),
        throw: address(stubs::throw),
        report_unseen_edges: address(stubs::report_unseen_edges),
        report_calls: address(stubs::report_calls),
        out_of_fuel: address(stubs::out_of_fuel),
        past_deadline: address(stubs::past_deadline),
        exit: address(stubs::exit),
        call_counted: address(stubs::call_counted),
        baseline: address(stubs::baseline),
    }
}

#[inline]
fn address(label: stubs::Stub) -> usize {
    label as usize
}

fn thunk(index: u32) -> [u8; THUNK] {
    let functions = offset_of!(Context, functions) as u32;
    let function = index * size_of::<Function>() as u32;
    let parts: [&[u8]; 6] = [
        &[0xe9, 0, 0, 0, 0], // jmp to the next instruction, until it is patched
        &[0x49, 0x8b, 0x87], // mov rax, [r15 + functions]
        &functions.to_le_bytes(),
        &[0x48, 0x05], // add rax, function
        &function.to_le_bytes(),
        &[0xff, 0x20], // jmp [rax]
    ];
    let (mut thunk, code) = ([0; THUNK], parts.concat());
    thunk[..code.len()].copy_from_slice(&code);
    thunk
}

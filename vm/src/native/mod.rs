//! What tier 2's code needs at run time: memory to live in, ways in and out, and a handler for its faults.
//!
//! The calling convention is in [`patchpoint_optimizer::isa::x64`].

mod adapters;
mod code_space;
mod frames;
pub(crate) mod host;
pub(crate) mod roots;
mod stubs;
mod unwind;

use std::cell::Cell;
use std::mem::offset_of;

use patchpoint_optimizer::layout::{Layout, Stubs};

pub(crate) use adapters::{Called, Entrance};
pub(crate) use code_space::{CodeSpace, NativeFunction};

use crate::decode::Decoded;
use crate::runtime::{Context, FunctionReference, LinearMemory, Offsets, Run, Runtime, TableData};
use crate::tiering::Function;
use crate::types::{Header, NOTHING};

/// The native entry of a function that has no native code.
pub(crate) fn interpreter_stub() -> usize {
    stubs::to_interpreter as *const () as usize
}

/// What an instance's context holds for native code.
#[repr(C)]
pub(crate) struct ContextPart {
    /// These two are the store's. They are set on the way in, and handed from one instance to the next.
    pub stack_limit: Cell<usize>,
    buffer: Cell<*mut u64>,
    /// Stands in for a function, whose native entry is its first field, when a stub jumps to other code.
    jump_target: Cell<usize>,
    /// Counts down the edges that native code takes against its profile.
    patience: Cell<u32>,
    /// The store's free runs, and the size for which code wants another.
    runs: *const Run,
    wanted: Cell<u32>,
    no_descriptor: Header,
    refill: stubs::Stub,
    call_reference: stubs::Stub,
    call_checked: stubs::Stub,
    check_reference: stubs::Stub,
    builtin: stubs::Stub,
    memory_copy: stubs::Stub,
    memory_fill: stubs::Stub,
    throw: stubs::Stub,
    surprise: stubs::Stub,
}

const _: () = assert!(offset_of!(Function, native) == 0);

impl ContextPart {
    pub fn new(runtime: &Runtime) -> Self {
        Self {
            stack_limit: Cell::new(usize::MAX),
            buffer: Cell::new(std::ptr::null_mut()),
            jump_target: Cell::new(0),
            patience: Cell::new(0),
            runs: runtime.heap.runs.as_ptr(),
            wanted: Cell::new(0),
            no_descriptor: NOTHING.header(),
            refill: stubs::refill,
            call_reference: stubs::call_reference,
            call_checked: stubs::call_checked,
            check_reference: stubs::check_reference,
            builtin: stubs::builtin,
            memory_copy: stubs::memory_copy,
            memory_fill: stubs::memory_fill,
            throw: stubs::throw,
            surprise: stubs::surprise,
        }
    }
}

/// Where the code of a module finds things.
pub(crate) fn layout(module: &Decoded) -> Layout {
    macro_rules! at {
        ($($path:tt)*) => {
            offset_of!($($path)*) as u32
        };
    }
    let Offsets { globals, tables, memories, imports, .. } = Offsets::of(module);
    Layout {
        stack_limit: at!(Context, native.stack_limit),
        memory_length: at!(Context, memory_length),
        unseen_edge_countdown: at!(Context, native.patience),
        buffer: at!(Context, native.buffer),
        globals,
        tables,
        imports,
        memories,
        far_base: at!(LinearMemory, base),
        far_length: at!(LinearMemory, length),
        descriptors: at!(Context, descriptors),
        no_descriptor: at!(Context, native.no_descriptor),
        runs: at!(Context, native.runs),
        run_size: size_of::<Run>() as u32,
        run_end: at!(Run, end),
        wanted: at!(Context, native.wanted),
        table_entries: at!(TableData, entries),
        table_length: at!(TableData, length),
        reference_context: at!(FunctionReference, context),
        reference_function: at!(FunctionReference, function),
        reference_type: at!(FunctionReference, ty),
        reference_index: at!(FunctionReference, index),
        function_native: at!(Function, native),
        stubs: Stubs {
            call_reference: at!(Context, native.call_reference),
            call_checked: at!(Context, native.call_checked),
            check_reference: at!(Context, native.check_reference),
            builtin: at!(Context, native.builtin),
            refill: at!(Context, native.refill),
            memory_copy: at!(Context, native.memory_copy),
            memory_fill: at!(Context, native.memory_fill),
            throw: at!(Context, native.throw),
            report_unseen_edges: at!(Context, native.surprise),
        },
    }
}

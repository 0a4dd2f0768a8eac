//! What an instance holds for native code, and where that code finds things.
//!
//! The calling convention is in [`patchpoint_optimizer::isa`].

use std::cell::Cell;
use std::mem::offset_of;
use std::sync::atomic::AtomicU64;

use patchpoint_optimizer::layout::{Layout, Stubs};

use super::context::Offsets;
use super::flat_table::FlatTable;
use super::heap::{Cards, Run};
use super::{Context, FunctionReference, LinearMemory, Runtime, TableData};
use crate::code::{Code, Function, Stripes};
use crate::module::Decoded;
use crate::types::{Header, NOTHING};

#[repr(C)]
pub(crate) struct NativeFields {
    /// These two are the task's. They are set on the way in, and handed from one instance to the next.
    pub stack_limit: Cell<usize>,
    pub buffer: Cell<*mut u64>,
    /// The store's fuel, which the stubs exchange with its register; null if none is counted.
    pub fuel: *const Cell<u64>,
    /// The engine's epoch, and a copy of the store's deadline, which its [group](super::group) may lower.
    epoch: *const AtomicU64,
    pub deadline: AtomicU64,
    /// Stands in for a function, whose native entry is its first field, when a stub jumps to other code.
    pub jump_target: Cell<usize>,
    /// Counts down the edges that native code takes against its profile.
    pub unseen_edge_countdown: Cell<u32>,
    /// The store's free runs, and the size for which code wants another.
    runs: *const Run,
    pub wanted: Cell<u32>,
    /// A copy of the store's, for the write barrier of every tier.
    pub cards: Cell<Cards>,
    no_descriptor: Header,
    stubs: StubAddresses,
    /// Its [stripe](crate::code::Stripes), in bytes of a list of addresses.
    stripe: usize,
}

/// Where the code is that [`Stubs`] describes.
#[derive(Clone, Copy, Default)]
#[repr(C)]
pub(crate) struct StubAddresses {
    pub refill: usize,
    pub call_reference: usize,
    pub call_checked: usize,
    pub check_reference: usize,
    pub builtin: usize,
    pub memory_copy: usize,
    pub memory_fill: usize,
    pub throw: usize,
    pub report_unseen_edges: usize,
    pub report_calls: usize,
    pub exit: usize,
    pub call_counted: usize,
    pub baseline: usize,
    pub out_of_fuel: usize,
    pub past_deadline: usize,
}

const _: () = assert!(offset_of!(Function, native) == 0);
const _: () = assert!(offset_of!(FunctionReference, index) == offset_of!(FunctionReference, ty) + size_of::<u32>());

impl NativeFields {
    pub(super) fn new(runtime: &Runtime, code: &Code) -> Self {
        Self {
            stack_limit: Cell::new(usize::MAX),
            buffer: Cell::new(std::ptr::null_mut()),
            fuel: if runtime.engine.config().consume_fuel { &runtime.fuel } else { std::ptr::null() },
            epoch: runtime.engine.epoch(),
            deadline: AtomicU64::new(0),
            jump_target: Cell::new(0),
            unseen_edge_countdown: Cell::new(0),
            runs: runtime.heap.runs.as_ptr(),
            wanted: Cell::new(0),
            cards: Cell::new(runtime.heap.cards()),
            no_descriptor: NOTHING.header(),
            stubs: runtime.executor.stubs,
            stripe: code.stripes.as_ref().map_or(0, Stripes::enter) * size_of::<usize>(),
        }
    }

    pub fn stripe(&self) -> usize {
        self.stripe / size_of::<usize>()
    }
}

/// Where the code of a module finds things.
pub(crate) fn native_layout(module: &Decoded) -> Layout {
    macro_rules! at {
        ($($path:tt)*) => {
            offset_of!($($path)*) as u32
        };
    }
    let offsets @ Offsets { globals, tables, memories, imports, flat, .. } = Offsets::of(module);
    Layout {
        stack_limit: at!(Context, native.stack_limit),
        epoch: at!(Context, native.epoch),
        deadline: at!(Context, native.deadline),
        memory_length: at!(Context, memory_length),
        shared_length: at!(Context, shared_length),
        stripe: at!(Context, native.stripe),
        unseen_edge_countdown: at!(Context, native.unseen_edge_countdown),
        buffer: at!(Context, native.buffer),
        globals,
        tables,
        imports,
        memories,
        far_base: at!(LinearMemory, base),
        far_length: at!(LinearMemory, length),
        far_shared_length: at!(LinearMemory, shared_length),
        data_spans: at!(Context, segments.first_span),
        module_bytes: at!(Context, segments.module_bytes),
        memory_base: at!(Context, memory_base),
        descriptors: at!(Context, descriptors),
        no_descriptor: at!(Context, native.no_descriptor),
        runs: at!(Context, native.runs),
        run_size: size_of::<Run>() as u32,
        run_end: at!(Run, end),
        wanted: at!(Context, native.wanted),
        cards: at!(Context, native.cards),
        table_entries: at!(TableData, entries),
        table_length: at!(TableData, length),
        flat_keys: flat,
        flat_length: offsets.flat_length(),
        table_flat_keys: at!(TableData, flat) + at!(FlatTable, keys),
        table_flat_length: at!(TableData, flat) + at!(FlatTable, length),
        table_flat_owner: at!(TableData, flat) + at!(FlatTable, owner),
        reference_context: at!(FunctionReference, context),
        reference_function: at!(FunctionReference, function),
        reference_type: at!(FunctionReference, ty),
        reference_index: at!(FunctionReference, index),
        function_native: at!(Function, native),
        stubs: Stubs {
            call_reference: at!(Context, native.stubs.call_reference),
            call_checked: at!(Context, native.stubs.call_checked),
            check_reference: at!(Context, native.stubs.check_reference),
            builtin: at!(Context, native.stubs.builtin),
            refill: at!(Context, native.stubs.refill),
            memory_copy: at!(Context, native.stubs.memory_copy),
            memory_fill: at!(Context, native.stubs.memory_fill),
            throw: at!(Context, native.stubs.throw),
            report_unseen_edges: at!(Context, native.stubs.report_unseen_edges),
            report_calls: at!(Context, native.stubs.report_calls),
            out_of_fuel: at!(Context, native.stubs.out_of_fuel),
            past_deadline: at!(Context, native.stubs.past_deadline),
            exit: at!(Context, native.stubs.exit),
            call_counted: at!(Context, native.stubs.call_counted),
            baseline: at!(Context, native.stubs.baseline),
        },
    }
}

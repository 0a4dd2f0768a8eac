//! The machine that runs tiers 0 and 1: its registers, and its raw access to code and to slots.
//!
//! # How it works
//!
//! Code is a list of 32-bit *code units*. An instruction is the address of its *handler*, and then its operands:
//!
//! ```text
//! s2 = i32.add s0, 7        | handler of Binary<I32Add, (Slot, Immediate), ToSlot> | 7 | 0 | 16 |
//! ```
//!
//! The handler decodes the operands (here the constant, and the byte offsets of two slots), does its work, and goes to the
//! handler of the next instruction: see [`dispatch`]. A call pushes a frame on a stack of the task's own ([`frames`]), so
//! interpreted calls take no native stack. For whatever is slow or rare a handler *stops*, and the activation that runs the
//! machine does the work and runs it again.
//!
//! # Why it is right
//!
//! Nothing is checked as operands are decoded. That rests on the code being *well formed*:
//!
//! - each instruction has the operands that its handler decodes, with the types that validation found;
//! - its slots, and tier 0's operand stack, lie within the frame whose size the code declares;
//! - its indices name things that the instance has, and its targets are instructions of the same code.
//!
//! The tier-0 translator and the bytecode back end make such code from a valid body, and an
//! [`EntryPoint`](crate::code::EntryPoint) can be made of no other. A frame's size is checked against the stack's limit
//! before its first instruction runs. Every function that relies on any of this is `unsafe`.

mod dispatch;
mod frames;
mod stubs;

use patchpoint_optimizer::wasm::Type;

pub(super) use dispatch::{Continuation, Flow, Handler, Step, Stop, handler, handler_units};
#[cfg(feature = "inspect")]
pub(in crate::execute) use frames::peek_header;
pub(super) use frames::{caller_of, function_in, mark_first_frame};
pub(super) use stubs::is_native_in_place;
pub(crate) use stubs::{native_entry, unresolved_entry};

use crate::Trap;
use crate::runtime::Context;

/// The registers. Across handlers they stay in those of the CPU.
///
/// A handler's type has no lifetime to give them, so its references to the store's parts say `'static`. [`Machine::start`] is
/// `unsafe` for that, and none of them leaves the activation.
pub(super) struct Machine {
    /// The next code unit.
    ip: *const u32,
    /// The frame's first slot. There is always a header below it, with the way back to its caller.
    fp: *mut u64,
    /// The base of the near memory, as it was at the last [`Machine::reload_memory`].
    memory: *mut u8,
    context: &'static Context,
    integer: u64,
    /// Tier 0's next free operand.
    sp: *mut u64,
    single: f32,
    double: f64,
}

/// The place in the code. Only [`Machine::run`] and the decoders read there, so moving it is safe by itself.
impl Machine {
    /// Where a profiler can read that place, and the frame.
    pub(super) fn state_addresses(&self) -> [usize; 2] {
        [(&raw const self.ip).expose_provenance(), (&raw const self.fp).expose_provenance()]
    }

    /// Just past the instruction that is running, or that ran last.
    #[inline(always)]
    pub fn ip(&self) -> *const u32 {
        self.ip
    }

    /// Moves past some code units, and gives the address of the first.
    #[inline(always)]
    pub fn skip(&mut self, units: usize) -> *const u32 {
        let first = self.ip;
        self.ip = first.wrapping_add(units);
        first
    }

    #[inline(always)]
    pub fn jump(&mut self, instruction: *const u32) -> Flow {
        self.ip = instruction;
        Flow::Jumped
    }
}

/// Slots, each named by its byte offset in the frame.
impl Machine {
    #[inline(always)]
    pub fn slot(&self, slot: u32) -> *mut u64 {
        self.fp.wrapping_byte_add(slot as usize)
    }

    /// # Safety
    /// The slot must be in the frame.
    #[inline(always)]
    pub unsafe fn get(&self, slot: u32) -> u64 {
        // SAFETY: the caller's.
        unsafe { self.fp.byte_add(slot as usize).read() }
    }

    /// # Safety
    /// The slot must be in the frame, and the bits must have the type that the code will read it as.
    #[inline(always)]
    pub unsafe fn set(&mut self, slot: u32, bits: u64) {
        // SAFETY: the caller's.
        unsafe { self.fp.byte_add(slot as usize).write(bits) }
    }

    /// Copies `count` slots, the lowest first.
    ///
    /// # Safety
    /// As for [`Machine::get`] and [`Machine::set`], with each.
    #[inline(always)]
    pub unsafe fn copy_slots(&mut self, from: u32, to: u32, count: u32) {
        // SAFETY: the caller's.
        unsafe { copy_words(self.slot(from), self.slot(to), count) }
    }
}

/// Tier 0's operand stack. These only move its top.
impl Machine {
    /// Gives the place of the new operand.
    #[inline(always)]
    pub fn push(&mut self) -> *mut u64 {
        let place = self.sp;
        self.sp = place.wrapping_add(1);
        place
    }

    /// Gives the place of the operand that was on top.
    #[inline(always)]
    pub fn pop(&mut self) -> *mut u64 {
        self.sp = self.sp.wrapping_sub(1);
        self.sp
    }

    /// Makes `slot` the next free operand.
    #[inline(always)]
    pub fn set_top(&mut self, slot: u32) {
        self.sp = self.slot(slot);
    }
}

/// The accumulators and the instance.
impl Machine {
    #[inline(always)]
    pub fn accumulator(&self, ty: Type) -> u64 {
        match ty {
            Type::F32 => self.single.to_bits().into(),
            Type::F64 => self.double.to_bits(),
            _ => self.integer,
        }
    }

    #[inline(always)]
    pub fn accumulate(&mut self, ty: Type, bits: u64) {
        match ty {
            Type::F32 => self.single = f32::from_bits(bits as u32),
            Type::F64 => self.double = f64::from_bits(bits),
            _ => self.integer = bits,
        }
    }

    #[inline(always)]
    pub fn context(&self) -> &'static Context {
        self.context
    }

    /// Memory may have moved after anything that can grow it.
    #[inline(always)]
    pub fn reload_memory(&mut self) {
        self.memory = self.context.memory_base.get();
    }

    /// The base of the near memory and the sum of an address and an offset, if `width` bytes are there.
    #[inline(always)]
    pub fn locate(&self, (address, offset): (u32, u32), width: u32) -> Result<(*mut u8, usize), Trap> {
        let start = u64::from(address) + u64::from(offset);
        if !self.context.memory_reaches(start + u64::from(width)) {
            return Err(Trap::MemoryOutOfBounds);
        }
        Ok((self.memory, start as usize))
    }
}

/// Copies words, the lowest first. They are few, so a call of `memmove` or a vector loop would cost more, and volatile
/// accesses keep the compiler from making either.
///
/// # Safety
/// There must be `count` words at each address.
#[inline(always)]
unsafe fn copy_words(from: *const u64, to: *mut u64, count: u32) {
    for index in 0..count as usize {
        // SAFETY: the caller's.
        unsafe { to.add(index).write_volatile(from.add(index).read_volatile()) };
    }
}

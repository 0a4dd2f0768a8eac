//! Frames, which lie one above another on the task's stack.
//!
//! ```text
//! | header | locals or slots … | operands or outgoing area | callee's header | callee's slots …
//!          ^ fp
//! ```
//!
//! The last operand of a call is the slot for its results. So a return finds it in the unit before the return address.

use std::ptr;

use patchpoint_optimizer::bytecode::HEADER_SLOTS;

use super::{Flow, Machine, copy_words, stubs};
use crate::code::{EntryPoint, Function};
use crate::runtime::{Context, RunningFrame, Words};

/// The way back from a frame.
#[derive(Clone, Copy)]
#[repr(C)]
struct Header {
    return_ip: *const u32,
    caller_fp: *mut u64,
    caller_context: &'static Context,
    /// Unset until a function is entered, and in a frame for the host.
    function: *const Function,
}

const _: () = assert!(size_of::<Header>() <= HEADER_SLOTS as usize * size_of::<u64>());

impl Machine {
    /// A machine in a new activation's first frame, whose slots are `words` and which returns its results to them.
    ///
    /// # Safety
    /// They must be the free part of the task's stack, with room for a header below them. Neither the machine nor anything that
    /// it gives may be used once the instance's store is no longer borrowed.
    #[inline]
    pub unsafe fn start(context: &Context, words: Words) -> Self {
        // SAFETY: the caller's.
        let context = unsafe { &*ptr::from_ref(context) };
        let (ip, fp) = (stubs::finish(), words.pointer());
        let mut m = Self { ip, fp, memory: ptr::null_mut(), context, integer: 0, sp: fp, single: 0.0, double: 0.0 };
        // SAFETY: the caller's, and the unit before the stub's instruction is the slot 0. This frame is its own caller, so
        // it can be popped any number of times.
        unsafe { m.push_frame(0) };
        m
    }

    /// Makes a frame whose first slot is this one's `slot`, and which returns to the next instruction.
    ///
    /// # Safety
    /// The machine must be just past a call, and `slot` be within this frame or at its end, with a header's room free below.
    #[inline(always)]
    pub unsafe fn push_frame(&mut self, slot: u32) {
        let caller_fp = self.fp;
        self.fp = self.slot(slot);
        let header = header_of(self.fp);
        // SAFETY: the caller's.
        unsafe {
            ((*header).return_ip, (*header).caller_fp, (*header).caller_context) = (self.ip, caller_fp, self.context)
        };
    }

    /// Whether this frame has room for the code at `entry`, if it must end by `limit`.
    #[inline(always)]
    pub fn has_room(&self, entry: EntryPoint, limit: *mut u64) -> bool {
        // SAFETY: an entry point is at the size of its frame.
        self.fp.addr() as u64 + u64::from(unsafe { entry.pointer().read() }) <= limit.addr() as u64
    }

    /// Gives this frame to `function`, and goes to `entry`. The machine can run there if [`Machine::has_room`] holds.
    #[inline(always)]
    pub fn enter(&mut self, function: &Function, entry: EntryPoint) -> Flow {
        // SAFETY: there is always a header below the frame.
        unsafe { (*header_of(self.fp)).function = function };
        self.jump(entry.pointer().wrapping_add(1))
    }

    /// Gives this frame to another instance.
    pub fn switch_to(&mut self, context: &'static Context) {
        self.context = context;
    }

    /// The function that was last entered in this frame.
    ///
    /// # Safety
    /// One must have been.
    #[inline(always)]
    pub unsafe fn function(&self) -> &'static Function {
        // SAFETY: the caller's.
        unsafe { function_in(self.fp) }
    }

    /// The frame's slots, as the arguments of a call that leaves the interpreter.
    #[inline(always)]
    pub fn words(&self) -> Words {
        // SAFETY: `start` and `push_frame` put a frame only within the part of the stack that may be used.
        unsafe { Words::new(self.fp) }
    }

    /// Goes back to the caller, with no results. The top of its operand stack is where those would go.
    #[inline(always)]
    pub fn pop_frame(&mut self) {
        let header = header_of(self.fp);
        // SAFETY: `push_frame` wrote the header, and its return address is just past a call or is the stub's.
        let results = unsafe {
            (self.ip, self.fp, self.context) = ((*header).return_ip, (*header).caller_fp, (*header).caller_context);
            self.ip.sub(1).read()
        };
        self.reload_memory();
        self.set_top(results);
    }

    /// Goes back to the caller with one result.
    ///
    /// # Safety
    /// The call must be of a function that has just one, of this type.
    #[inline(always)]
    pub unsafe fn return_word(&mut self, bits: u64) {
        self.pop_frame();
        // SAFETY: a caller has room for its callee's results.
        unsafe { self.push().write(bits) };
        self.integer = bits;
    }

    /// Goes back to the caller with the `count` results that start at `slot`.
    ///
    /// # Safety
    /// They must be the results of the function that was called. The first slot must be on the stack even if there are none.
    #[inline(always)]
    pub unsafe fn return_slots(&mut self, slot: u32, count: u32) {
        let results = self.slot(slot);
        // SAFETY: the caller's, and a caller has room for its callee's results.
        unsafe {
            self.integer = self.get(slot);
            self.pop_frame();
            copy_words(results, self.sp, count);
        }
        self.sp = self.sp.wrapping_add(count as usize);
    }

    /// Whether the activation's first frame has been popped.
    pub fn is_finished(&self) -> bool {
        self.ip == stubs::finish()
    }

    /// Whether this is the activation's first frame.
    #[inline(always)]
    pub fn is_first_frame(&self) -> bool {
        // SAFETY: there is always a header below the frame.
        unsafe { (*header_of(self.fp)).return_ip == stubs::finish() }
    }
}

/// The function that was last entered in the frame that has these slots.
///
/// # Safety
/// The frame must be running as long as the result is used, and be one in which a function was entered.
#[inline(always)]
pub unsafe fn function_in(slots: *const u64) -> &'static Function {
    // SAFETY: `enter` put it in the header, and its module lives as long as the store.
    unsafe { &*(*header_of(slots)).function }
}

/// The frame that called the one with these slots, and where its results go; `None` for an activation's first.
///
/// # Safety
/// The frame must be running.
pub unsafe fn caller_of(slots: *const u64) -> Option<(RunningFrame, *const u64)> {
    let header = header_of(slots);
    // SAFETY: a first frame has a return address, and any other has a whole way back.
    unsafe {
        let ip = Some((*header).return_ip).filter(|&ip| ip != stubs::finish())?;
        let (context, slots) = ((*header).caller_context, (*header).caller_fp.cast_const());
        Some((RunningFrame { context, slots, top: header.cast(), ip }, slots.byte_add(ip.sub(1).read() as usize)))
    }
}

/// Makes `words` a frame that has no interpreted caller.
///
/// # Safety
/// There must be room for a header below them.
#[inline(always)]
pub unsafe fn mark_first_frame(words: Words) {
    // SAFETY: the caller's.
    unsafe { (*header_of(words.pointer())).return_ip = stubs::finish() };
}

#[inline(always)]
fn header_of(slots: *const u64) -> *mut Header {
    slots.wrapping_sub(HEADER_SLOTS as usize).cast_mut().cast()
}

/// What the header below some slots says, which may be anything: its function, and where it returns to in which frame, unless it is an
/// activation's first.
///
/// # Safety
/// The header must be within a task's stack.
#[cfg(feature = "inspect")]
pub unsafe fn peek_header(slots: usize) -> (usize, Option<(usize, usize)>) {
    let header = header_of(ptr::with_exposed_provenance(slots));
    // SAFETY: the caller's. These fields are addresses, which any bits are.
    let (function, ip, caller) = unsafe {
        (
            (&raw const (*header).function).read_volatile(),
            (&raw const (*header).return_ip).read_volatile(),
            (&raw const (*header).caller_fp).read_volatile(),
        )
    };
    (function.addr(), (ip != stubs::finish()).then_some((ip.addr(), caller.addr())))
}

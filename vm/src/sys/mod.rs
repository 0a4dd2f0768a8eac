//! All that the virtual machine knows of the operating system and of the processor's modes.
//!
//! Three parts have a twin that does without them: `linux` has `portable`, `jit` has `no_jit`, and `sampler` has `no_sampler`.

mod allocation;
#[cfg(all(unix, any(native, feature = "inspect")))]
mod clock;
mod file;
mod float_mode;
pub(crate) mod fork;
pub(crate) mod racy;
mod stack;
mod sync;

#[cfg(target_os = "linux")]
mod linux;
#[cfg(not(target_os = "linux"))]
mod portable;
#[cfg(target_os = "linux")]
use linux as os;
#[cfg(not(target_os = "linux"))]
use portable as os;

#[cfg_attr(not(native), path = "no_jit.rs")]
mod jit;
pub(crate) use jit::*;

#[cfg(feature = "inspect")]
#[cfg_attr(not(all(target_os = "linux", any(target_arch = "x86_64", target_arch = "aarch64"))), path = "no_sampler.rs")]
mod sampler;

#[cfg(feature = "inspect")]
pub(crate) use sampler::{Sampler, thread_time};

/// The general registers of a thread that a sampler has stopped.
#[cfg(feature = "inspect")]
#[derive(Clone, Copy)]
pub(crate) struct Interrupted {
    pub pc: usize,
    pub stack_pointer: usize,
    pub frame_pointer: usize,
    /// The register in which a call leaves its return address.
    #[cfg(all(native, target_arch = "aarch64"))]
    pub link: usize,
    /// Where a handler of the interpreter is likely to have its instruction pointer, the likeliest first. That is its first argument, but
    /// may be in a scratch register for a moment.
    pub instruction_pointers: [usize; 8],
    /// The same for its frame, which is its second argument, and which it keeps in a callee-save across a call.
    pub frames: [usize; 7],
}

pub(crate) use allocation::{allocate, allocate_zeroed, can_spare};
pub(crate) use file::{FileContents, read_range};
pub(crate) use float_mode::{FloatMode, in_standard_float_mode};
pub(crate) use os::{ZeroedWords, discard, prefer_huge_pages};
pub(crate) use stack::{Coroutine, CoroutineResult, NativeStack, Yielder, stack_pointer};
pub(crate) use sync::{Apart, Guard, Once, lock};

/// Tells the compiler that the caller's path is rare. `std::hint` has it only from Rust 1.95.
#[cold]
#[inline(always)]
pub(crate) fn cold_path() {}

/// How the handler of faults finds an instance's memory, and where it sends a thread that has trapped.
#[derive(Clone, Copy, Default)]
pub(crate) struct TrapRoute {
    /// The offset of the memory's address in the structure that native code keeps in its register for the context.
    pub memory_base: usize,
    /// That of its length.
    pub memory_length: usize,
    /// That of the address of a shared memory's length, which counts if it is greater.
    pub shared_length: usize,
    /// The code that goes on, with the address of the faulting instruction in `r10` or `x17`, and all other registers as they were.
    pub stub: usize,
}

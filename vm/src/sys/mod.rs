//! All that the virtual machine knows of the operating system and of the processor's modes.
//!
//! Two parts have a twin that does without them: `linux`, whose twin is `portable`, and `jit`, whose twin is `no_jit`.

mod allocation;
mod file;
mod float_mode;
pub(crate) mod fork;
mod stack;
mod sync;

cfg_select! {
    target_os = "linux" => {
        mod linux;
        use linux as os;
    }
    _ => {
        mod portable;
        use portable as os;
    }
}

cfg_select! {
    native => {
        mod jit;
        pub(crate) use jit::*;
    }
    _ => {
        mod no_jit;
        pub(crate) use no_jit::*;
    }
}

cfg_select! {
    all(feature = "inspect", target_os = "linux", target_arch = "x86_64") => {
        mod sampler;
        pub(crate) use sampler::sample;
    }
    feature = "inspect" => {
        pub(crate) fn sample<Ranges, E>(
            _: Ranges,
            _: std::time::Duration,
            run: impl FnOnce() -> Result<(), E>,
        ) -> Result<Option<Vec<std::time::Duration>>, E> {
            run().map(|()| None)
        }
    }
    _ => {}
}

pub(crate) use allocation::{allocate, allocate_zeroed, can_spare};
pub(crate) use file::{FileContents, read_range};
pub(crate) use float_mode::{FloatMode, in_standard_float_mode};
pub(crate) use os::{ZeroedWords, discard, prefer_huge_pages};
pub(crate) use stack::{NativeStack, stack_pointer};
pub(crate) use sync::{Guard, Once, lock};

/// How the handler of faults finds an instance's memory, and where it sends a thread that has trapped.
#[derive(Clone, Copy, Default)]
pub(crate) struct TrapRoute {
    /// The offset of the memory's address in the structure that native code keeps in `r15`.
    pub memory_base: usize,
    /// That of its length.
    pub memory_length: usize,
    /// The code that goes on, with the address of the faulting instruction in `r10` and all other registers as they were.
    pub stub: usize,
}

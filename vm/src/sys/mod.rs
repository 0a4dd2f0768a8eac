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

pub(crate) use allocation::{allocate, allocate_zeroed, can_spare};
pub(crate) use file::FileContents;
pub(crate) use float_mode::{FloatMode, in_standard_float_mode};
pub(crate) use os::{ZeroedWords, prefer_huge_pages};
pub(crate) use stack::{NativeStack, stack_pointer};
pub(crate) use sync::{Guard, Once, lock};

//! Preview 1's binary interface: numbered descriptors with rights, structures in the program's memory, error numbers.
//!
//! Each call is a function of the context, the program's memory and its own arguments. It is named as in the WASI text,
//! and has a line in the table in `calls.rs`, the only file that knows of stores and linkers. A call decodes its
//! arguments, has the [`host`](super::host) do the work, and encodes the result.

mod calls;
mod clocks;
mod context;
mod descriptors;
mod failure;
mod files;
mod filestat;
mod guest_memory;
mod journal;
mod listing;
mod paths;
mod poll;
mod process;
mod rights;
mod sockets;
mod transfer;
mod unstable;

pub use calls::{add_to_linker, add_unstable_to_linker};
pub use context::WasiP1Ctx;
pub use failure::I32Exit;

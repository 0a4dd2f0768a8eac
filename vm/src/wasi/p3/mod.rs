//! WASI 0.3, for components with async functions: a third face of the same host, with the same grants.
//!
//! It uses the context and the [`Command`] of [0.2](super::p2). Most programs import from both versions, so link both.

mod cli;
mod clocks;
mod filesystem;
#[cfg(feature = "http")]
pub mod http;
#[cfg(feature = "sockets")]
mod sockets;
mod streams;

pub use super::common::command::{Command, Run};
use super::common::interface::{Interfaces, Version};
use super::{WasiView, common};
use crate::Result;
use crate::component::Linker;

/// Defines the interfaces of `wasi:cli/imports`, for any version 0.3.x, for synchronous calls and async ones with any executor. Other
/// tasks run while one waits for a clock, a socket or standard input. Files and standard output block the thread.
pub fn add_to_linker<T: WasiView + 'static>(linker: &mut Linker<T>) -> Result<()> {
    let all = &mut Interfaces { linker, version: Version::P3, is_async: true };
    #[cfg(feature = "sockets")]
    sockets::add(all)?;
    [common::add, clocks::add, cli::add, filesystem::add].into_iter().try_for_each(|add| add(all))
}

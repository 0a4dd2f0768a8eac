//! WASI 0.2, for components: a second face of the host that preview 1 uses, with the same grants.
//!
//! ```no_run
//! use patchpoint::component::{Component, Linker, ResourceTable};
//! use patchpoint::wasi::p2::{self, Command};
//! use patchpoint::wasi::{WasiCtx, WasiCtxBuilder, WasiCtxView, WasiView};
//! use patchpoint::{Engine, Store};
//!
//! struct State(WasiCtx, ResourceTable);
//!
//! impl WasiView for State {
//!     fn ctx(&mut self) -> WasiCtxView<'_> {
//!         WasiCtxView { ctx: &mut self.0, table: &mut self.1 }
//!     }
//! }
//!
//! let engine = Engine::default();
//! let mut linker = Linker::new(&engine);
//! p2::add_to_linker_sync(&mut linker)?;
//! let mut store = Store::new(&engine, State(WasiCtxBuilder::new().inherit_stdio().build(), ResourceTable::new()));
//! let command = Command::instantiate(&mut store, &Component::from_file(&engine, "program.wasm")?, &linker)?;
//! let has_succeeded = command.wasi_cli_run().call_run(&mut store)?.is_ok();
//! # Ok::<(), patchpoint::Error>(())
//! ```

mod cli;
mod clocks;
mod filesystem;
#[cfg(feature = "http")]
pub mod http;
mod poll;
#[cfg(feature = "sockets")]
mod sockets;
mod streams;

use super::common;
pub use super::common::command::{Command, Run};
pub use super::common::context::{WasiCtx, WasiCtxView, WasiView};
use super::common::interface::{Interfaces, Version};
pub use super::common::recording::Recording;
use crate::Result;
use crate::component::Linker;

/// Defines the interfaces of `wasi:cli/imports`, for any version 0.2.x. A call that waits blocks the thread, until the store's
/// [deadline](crate::Store::set_epoch_deadline) at most.
pub fn add_to_linker_sync<T: WasiView + 'static>(linker: &mut Linker<T>) -> Result<()> {
    add(&mut Interfaces { linker, version: Version::P2, is_async: false })
}

/// The same for async calls, with any executor. A wait for a clock, a socket or standard input suspends the call. Files and standard
/// output still block the thread.
pub fn add_to_linker_async<T: WasiView + 'static>(linker: &mut Linker<T>) -> Result<()> {
    add(&mut Interfaces { linker, version: Version::P2, is_async: true })
}

fn add<T: WasiView + 'static>(all: &mut Interfaces<T>) -> Result<()> {
    #[cfg(feature = "sockets")]
    sockets::add(all)?;
    [common::add, poll::add, streams::add, clocks::add, cli::add, filesystem::add]
        .into_iter()
        .try_for_each(|add| add(all))
}

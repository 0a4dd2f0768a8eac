//! WASI, the system interface that C, C++, Rust, Go and Zig programs are compiled against: preview 1 for modules, and in `p2` and
//! `p3` versions 0.2 and 0.3 for components.
//!
//! A program sees only the arguments, variables, streams and directories that its [`WasiCtxBuilder`] was given.
//!
//! ```
//! use patchpoint::wasi::{self, I32Exit, WasiCtxBuilder};
//! use patchpoint::{Engine, Linker, Module, Store};
//!
//! # fn main() -> patchpoint::Result<()> {
//! # #[cfg(feature = "wat")] {
//! let engine = Engine::default();
//! let module = Module::new(
//!     &engine,
//!     r#"(module
//!         (import "wasi_snapshot_preview1" "proc_exit" (func $exit (param i32)))
//!         (func (export "_start") (call $exit (i32.const 3))))"#,
//! )?;
//!
//! let mut linker = Linker::new(&engine);
//! wasi::add_to_linker(&mut linker, |context| context)?;
//! let mut store = Store::new(&engine, WasiCtxBuilder::new().arg("program").inherit_stdio().build_p1());
//! let instance = linker.instantiate(&mut store, &module)?;
//!
//! let error = instance.get_typed_func::<(), ()>(&mut store, "_start")?.call(&mut store, ()).unwrap_err();
//! assert_eq!(error.downcast_ref::<I32Exit>(), Some(&I32Exit(3)));
//! # }
//! # Ok(())
//! # }
//! ```

#[cfg(feature = "wasi-p2")]
#[macro_use]
mod common;

mod builder;
mod host;
#[cfg(feature = "wasi-p2")]
pub mod p2;
#[cfg(feature = "wasi-p2")]
pub mod p3;
mod pipes;
mod preview1;
mod spool;
mod threads;

pub use builder::WasiCtxBuilder;
pub use host::{FsPerms, HostMonotonicClock, HostWallClock};
pub use pipes::{MemoryInputPipe, MemoryOutputPipe};
pub use preview1::{I32Exit, WasiP1Ctx, add_to_linker, add_unstable_to_linker};
pub use threads::WasiThreads;
#[cfg(feature = "wasi-p2")]
pub use {
    common::context::{WasiCtx, WasiCtxView, WasiView},
    host::Endpoint,
};

//! WASI 0.2.
//!
//! ```
//! use patchpoint::component::{Component, Linker};
//! use patchpoint::{Engine, Store};
//! use patchpoint_wasi::p2::{self, bindings::sync::Command};
//! use patchpoint_wasi::{ResourceTable, WasiCtx, WasiCtxView, WasiView};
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
//! let store = Store::new(&engine, State(WasiCtx::builder().inherit_stdio().build(), ResourceTable::new()));
//! let empty = Component::new(&engine, b"\0asm\x0d\0\x01\0")?;
//! assert!(Command::instantiate(store, &empty, &linker).unwrap_err().to_string().contains("wasi:cli/run"));
//! # Ok::<(), patchpoint::Error>(())
//! ```

pub use patchpoint::wasi::p2::{add_to_linker_async, add_to_linker_sync};

/// Streams in memory.
pub mod pipe {
    pub use patchpoint::wasi::{MemoryInputPipe, MemoryOutputPipe};
}

/// The world `wasi:cli/command`, with async calls.
pub mod bindings {
    use patchpoint::component::{Component, Linker};
    use patchpoint::{AsContextMut, Result};

    /// The same with calls that block.
    pub mod sync {
        pub use patchpoint::wasi::p2::Command;
    }

    /// An instance that exports `wasi:cli/run`.
    #[derive(Clone, Copy, Debug)]
    pub struct Command(Run);

    /// That interface.
    #[derive(Clone, Copy, Debug)]
    pub struct Run(patchpoint::wasi::p2::Run);

    impl Command {
        /// As [`sync::Command::instantiate_async`].
        pub async fn instantiate_async<T: 'static>(
            store: impl AsContextMut<Data = T>,
            component: &Component,
            linker: &Linker<T>,
        ) -> Result<Self> {
            Ok(Self(Run(*sync::Command::instantiate_async(store, component, linker).await?.wasi_cli_run())))
        }

        /// The interface.
        pub fn wasi_cli_run(&self) -> &Run {
            &self.0
        }
    }

    impl Run {
        /// Runs the program, which says whether it succeeded.
        pub async fn call_run(&self, store: impl AsContextMut) -> Result<Result<(), ()>> {
            self.0.call_run_async(store).await
        }
    }
}

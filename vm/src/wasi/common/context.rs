//! The state of one program.

use std::ffi::OsString;
use std::fmt;
use std::sync::Arc;

use crate::component::ResourceTable;
use crate::wasi::WasiCtxBuilder;
use crate::wasi::host::{Descriptor, Network, Sources};

/// What a component may see through WASI 0.2 and 0.3. Made by [`WasiCtxBuilder::build`].
pub struct WasiCtx {
    pub(in crate::wasi) arguments: Vec<OsString>,
    pub(in crate::wasi) environment: Vec<(OsString, OsString)>,
    pub(in crate::wasi) initial_directory: Option<String>,
    pub(in crate::wasi) streams: [Arc<Descriptor>; 3],
    pub(in crate::wasi) directories: Vec<(Arc<Descriptor>, OsString)>,
    pub(in crate::wasi) sources: Sources,
    /// It has one, from when it first asks.
    pub(in crate::wasi) seed: Option<(u64, u64)>,
    #[cfg_attr(not(any(feature = "sockets", feature = "http")), expect(dead_code))]
    pub(in crate::wasi) network: Arc<Network>,
}

impl WasiCtx {
    /// A builder that gives the program nothing.
    pub fn builder() -> WasiCtxBuilder {
        WasiCtxBuilder::new()
    }
}

impl Default for WasiCtx {
    fn default() -> Self {
        Self::builder().build()
    }
}

impl fmt::Debug for WasiCtx {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("WasiCtx").finish_non_exhaustive()
    }
}

/// The parts of a store's data that WASI 0.2 and 0.3 use.
pub struct WasiCtxView<'a> {
    /// What the program was given.
    pub ctx: &'a mut WasiCtx,
    /// What it has opened.
    pub table: &'a mut ResourceTable,
}

/// A store's data that has those parts.
pub trait WasiView: Send {
    /// Borrows them.
    fn ctx(&mut self) -> WasiCtxView<'_>;
}

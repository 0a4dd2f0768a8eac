//! [`patchpoint::wasi`] under the names of the `wasmtime-wasi` crate, so that a host need only rename its dependency.
//!
//! ```
//! use patchpoint::{Engine, Linker, Store};
//! use patchpoint_wasi::{FsPerms, WasiCtx, p1};
//!
//! let engine = Engine::default();
//! let mut linker = Linker::new(&engine);
//! p1::add_to_linker_sync(&mut linker, |context| context)?;
//! let context = WasiCtx::builder().inherit_env().preopened_dir(".", "/", FsPerms::ReadOnly)?.build_p1();
//! assert!(linker.get(Store::new(&engine, context), "wasi_snapshot_preview1", "path_open").is_ok());
//! # Ok::<(), patchpoint::Error>(())
//! ```

use std::ffi::OsStr;
use std::io::{Read, Write};
use std::ops::{Deref, DerefMut};
use std::path::Path;

pub use patchpoint::component::ResourceTable;
use patchpoint::{Result, wasi};
pub use wasi::{Endpoint, FsPerms, HostMonotonicClock, HostWallClock, I32Exit, WasiCtxView, WasiView};

pub mod p2;
pub mod p3;

/// WASI preview 1. Its calls block the thread, in an async call too.
pub mod p1 {
    pub use patchpoint::wasi::{WasiP1Ctx, add_to_linker as add_to_linker_async, add_to_linker as add_to_linker_sync};
}

/// The version before it.
pub mod p0 {
    pub use patchpoint::wasi::{
        add_unstable_to_linker as add_to_linker_async, add_unstable_to_linker as add_to_linker_sync,
    };
}

/// A [`wasi::WasiCtx`] that leads to this crate's builder. It goes into a [`WasiCtxView`] as it is.
#[derive(Debug, Default)]
pub struct WasiCtx(wasi::WasiCtx);

impl Deref for WasiCtx {
    type Target = wasi::WasiCtx;

    fn deref(&self) -> &Self::Target {
        &self.0
    }
}

impl DerefMut for WasiCtx {
    fn deref_mut(&mut self) -> &mut Self::Target {
        &mut self.0
    }
}

impl WasiCtx {
    /// A builder that gives the program nothing.
    pub fn builder() -> WasiCtxBuilder {
        WasiCtxBuilder::new()
    }
}

/// A [`wasi::WasiCtxBuilder`] whose `preopened_dir` takes permissions.
#[derive(Debug, Default)]
pub struct WasiCtxBuilder(wasi::WasiCtxBuilder);

macro_rules! forward {
    ($($method:ident($($argument:ident: $ty:ty),*);)*) => {$(
        #[doc = concat!("As [`wasi::WasiCtxBuilder::", stringify!($method), "`].")]
        pub fn $method(&mut self, $($argument: $ty),*) -> &mut Self {
            self.0.$method($($argument),*);
            self
        }
    )*};
}

impl WasiCtxBuilder {
    /// A builder that gives the program nothing.
    pub fn new() -> Self {
        Self::default()
    }

    forward! {
        arg(argument: impl AsRef<OsStr>);
        args(arguments: &[impl AsRef<OsStr>]);
        env(name: impl AsRef<OsStr>, value: impl AsRef<OsStr>);
        envs(variables: &[(impl AsRef<OsStr>, impl AsRef<OsStr>)]);
        stdin(input: impl Read + Send + 'static);
        stdout(output: impl Write + Send + 'static);
        stderr(output: impl Write + Send + 'static);
        wall_clock(clock: impl HostWallClock + 'static);
        monotonic_clock(clock: impl HostMonotonicClock + 'static);
        secure_random(random: impl rand_core::Rng + Send + 'static);
        inherit_args();
        inherit_env();
        inherit_stdin();
        inherit_stdout();
        inherit_stderr();
        inherit_stdio();
        initial_cwd(path: impl AsRef<str>);
        inherit_network();
        allow_connect(endpoint: Endpoint);
        allow_listen(endpoint: Endpoint);
        allow_tcp(allow: bool);
        allow_udp(allow: bool);
        allow_ip_name_lookup(allow: bool);
    }

    /// Accepted, and changes nothing: every call on a file blocks.
    pub fn allow_blocking_current_thread(&mut self, _: bool) -> &mut Self {
        self
    }

    /// As [`wasi::WasiCtxBuilder::preopened_dir_with_perms`].
    pub fn preopened_dir(
        &mut self,
        host: impl AsRef<Path>,
        guest: impl AsRef<OsStr>,
        perms: FsPerms,
    ) -> Result<&mut Self> {
        self.0.preopened_dir_with_perms(host, guest, perms)?;
        Ok(self)
    }

    /// Makes the context for components, and leaves the builder as new.
    pub fn build(&mut self) -> WasiCtx {
        WasiCtx(self.0.build())
    }

    /// The same for modules.
    pub fn build_p1(&mut self) -> p1::WasiP1Ctx {
        self.0.build_p1()
    }
}

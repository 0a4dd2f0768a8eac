//! A module that imports `wasi::thread-spawn`.

use patchpoint::wasi::WasiThreads;
use patchpoint::{Linker, Module, Result, Store};

use crate::host::{Context, Host};
use crate::settings::Settings;

/// Whether a module is to be [linked](link) for threads.
pub fn are_needed(module: &Module, settings: &Settings) -> bool {
    let spawns = module.imports().any(|import| (import.module(), import.name()) == ("wasi", "thread-spawn"));
    spawns && !settings.no_threads && !settings.no_wasi
}

/// Each thread gets a store with these settings.
pub fn link(
    linker: &Linker<Host>,
    store: &mut Store<Host>,
    module: &Module,
    settings: Settings,
) -> Result<WasiThreads<Host>> {
    let (engine, most) = (module.engine().clone(), settings.max_threads);
    let new_store =
        move |parent: &mut Host| Host::store(&engine, Context::Preview1(parent.preview1().share()), &settings);
    let mut threads = WasiThreads::new(linker, store, module, new_store)?;
    threads.max_threads(most.unwrap_or(WasiThreads::<Host>::DEFAULT_MAX_THREADS));
    Ok(threads)
}

//! The library's public API.

mod backtraces;
mod externals;
mod heap;
mod host_functions;
mod instances;
mod limits;
mod linking;
mod modules;
mod profiles;

use patchpoint::{Engine, Extern, Instance, Module, Store};

/// Instantiates the module `text`, which must succeed.
fn instantiate<T: 'static>(store: &mut Store<T>, text: &str, imports: &[Extern]) -> Instance {
    let module = Module::new(store.engine(), text).unwrap();
    Instance::new(store, &module, imports).unwrap()
}

/// Runs `test` with an engine for each mode. The test's output, shown if it fails, ends with the mode at fault.
fn in_every_mode(test: impl Fn(&Engine)) {
    for mode in patchpoint_tests::Mode::all() {
        println!("{mode}");
        test(&mode.engine());
    }
}

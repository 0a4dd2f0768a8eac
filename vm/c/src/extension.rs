//! What the standard lacks: WASI, fuel, deadlines, the cache, the text format and the causes of failures.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;

use patchpoint::wasi::{self, FsPerms, I32Exit, WasiCtxBuilder};
use patchpoint::{Instance, Linker, ensure};

use crate::declare::{Borrowed, Out, Text};
use crate::modules::{Module, TrapOut, instantiate};
use crate::references::{Externs, Reference, kinds};
use crate::store::{Config, Engine, Store};
use crate::traps::{Trap, message};
use crate::vectors::Bytes;

pub struct Wasi(WasiCtxBuilder);

spellings! { Wasi = "patchpoint_wasi_t"; }

fn os(text: Text<'_>) -> &OsStr {
    OsStr::from_bytes(text.bytes())
}

functions! {
    /// Whether code uses fuel, which a store starts without.
    fn ["patchpoint_config_consume_fuel"](config: &mut Config, enable: bool) {
        config.0.consume_fuel(enable);
    }

    /// Whether code checks its store's deadline, which has passed until it is set.
    fn ["patchpoint_config_epoch_interruption"](config: &mut Config, enable: bool) {
        config.0.epoch_interruption(enable);
    }

    /// Whether arithmetic makes only the canonical NaN, so that every run gives the same bits.
    fn ["patchpoint_config_nan_canonicalization"](config: &mut Config, enable: bool) {
        config.0.cranelift_nan_canonicalization(enable);
    }

    /// The most bytes that a store may take in all.
    fn ["patchpoint_config_max_store_size"](config: &mut Config, bytes: u64) {
        config.0.max_store_size(bytes);
    }

    /// The folder from which modules take compiled code, and to which `patchpoint_module_save_to_cache` writes it.
    fn ["patchpoint_config_cache_directory"](config: &mut Config, directory: Text) {
        config.0.cache_directory(Some(os(directory).into()));
    }

    /// Brings the deadlines of all the engine's stores one tick closer. Any thread may call it.
    fn ["patchpoint_engine_increment_epoch"](engine: &Engine) {
        engine.0.increment_epoch();
    }

    /// Makes the store's code trap after so many more ticks.
    fn ["patchpoint_store_set_epoch_deadline"](store: Borrowed<Store>, ticks: u64) {
        store.with(|mut context| context.set_epoch_deadline(ticks));
    }

    /// These two fail unless the engine consumes fuel.
    fn ["patchpoint_store_set_fuel"](store: Borrowed<Store>, fuel: u64) -> bool {
        store.attempt(|mut context| context.set_fuel(fuel)).is_some()
    }

    fn ["patchpoint_store_get_fuel"](store: Borrowed<Store>, out: Out<u64>) -> bool {
        store.attempt(|context| context.get_fuel()).map(|fuel| out.write(fuel)).is_some()
    }

    /// Why the last function that gave null or false for this store did so. The text ends in a zero.
    fn ["patchpoint_store_last_error"](store: &Store, out: Out<Bytes>) {
        out.write(message(store.last_error.borrow()));
    }

    /// Loads a module in the text format.
    fn ["patchpoint_module_new_from_text"](store: Borrowed<Store>, text: Text) -> Option<Box<Module>> {
        Module::load(&store, |engine| patchpoint::Module::new(engine, text.bytes()))
    }

    /// Says whether it wrote anything, which it does only if enough has been compiled.
    fn ["patchpoint_module_save_to_cache"](module: &Module) -> bool {
        module.store.attempt(|_| module.get().save_to_cache()).unwrap_or(false)
    }

    /// What a WASI program may see. At first that is nothing.
    fn ["patchpoint_wasi_new"]() -> Box<Wasi> {
        Box::new(Wasi(WasiCtxBuilder::new()))
    }

    fn ["patchpoint_wasi_delete"](wasi: Option<Box<Wasi>>) {
        drop(wasi);
    }

    /// Appends an argument. The first is the program's name.
    fn ["patchpoint_wasi_arg"](wasi: &mut Wasi, argument: Text) {
        wasi.0.arg(os(argument));
    }

    fn ["patchpoint_wasi_env"](wasi: &mut Wasi, name: Text, value: Text) {
        wasi.0.env(os(name), os(value));
    }

    fn ["patchpoint_wasi_inherit_stdio"](wasi: &mut Wasi) {
        wasi.0.inherit_stdio();
    }

    /// Grants the directory `host`, which the program knows as `guest`. Fails if that cannot be opened.
    fn ["patchpoint_wasi_preopen"](wasi: &mut Wasi, host: Text, guest: Text, is_writable: bool) -> bool {
        let perms = if is_writable { FsPerms::ReadWrite } else { FsPerms::ReadOnly };
        wasi.0.preopened_dir_with_perms(os(host), os(guest), perms).is_ok()
    }

    /// Gives all that to the store's programs, in place of what they had.
    fn ["patchpoint_store_set_wasi"](store: Borrowed<Store>, wasi: Box<Wasi>) {
        let Wasi(mut builder) = *wasi;
        store.with(|mut context| *context.data_mut() = builder.build_p1());
    }

    /// As `wasm_instance_new`, but it supplies the imports of WASI preview 1 itself. `imports` has the others, in order.
    fn ["patchpoint_instance_new_with_wasi"](
        store: Borrowed<Store>, module: &Module, imports: Option<&Externs>, trap: TrapOut,
    ) -> Option<Box<Reference<kinds::Instance>>> {
        instantiate(&store, imports, trap, |mut context, given| {
            let (mut linker, mut given, mut all) = (Linker::new(context.engine()), given.into_iter(), Vec::new());
            wasi::add_to_linker(&mut linker, |context| context)?;
            for import in module.get().imports() {
                match import.module() {
                    from @ "wasi_snapshot_preview1" => all.push(linker.get(&mut context, from, import.name())?),
                    _ => all.extend(given.next()),
                }
            }
            ensure!(given.len() == 0, "the module has fewer imports than it was given");
            Instance::new(context, module.get(), &all)
        })
    }

    /// Whether a trap is a WASI program's own end, whose status it then gives.
    fn ["patchpoint_trap_exit_status"](trap: &Trap, out: Out<i32>) -> bool {
        trap.error().downcast_ref().map(|&I32Exit(status)| out.write(status)).is_some()
    }
}

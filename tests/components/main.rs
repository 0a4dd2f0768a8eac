//! Components: their values, resources and tasks, WASI 0.2 and 0.3, and the commands that take them.

mod bindings;
mod builtins;
mod commands;
mod files;
mod linking;
mod network;
mod relay;
mod requests;
mod resources;
mod server;
mod services;
mod serving;
mod tasks;
mod values;
mod version3;
mod wit;

use patchpoint::component::{CanonicalTrap, Component, Instance, Linker};
use patchpoint::{Error, Store};

/// Fields of a core module: a memory, and a `realloc` that never frees.
const ALLOCATOR: &str = r#"(memory (export "memory") 1) (global $free (mut i32) (i32.const 4096))
    (func (export "cabi_realloc") (param $old i32) (param $old_size i32) (param $align i32) (param $size i32) (result i32) (local $new i32)
      (local.set $new (i32.and (i32.add (global.get $free) (i32.sub (local.get $align) (i32.const 1))) (i32.sub (i32.const 0) (local.get $align))))
      (global.set $free (i32.add (local.get $new) (local.get $size)))
      (drop (memory.grow (i32.sub (i32.add (i32.shr_u (global.get $free) (i32.const 16)) (i32.const 1)) (memory.size))))
      (local.get $new))"#;

fn instantiate<T: 'static>(store: &mut Store<T>, linker: &Linker<T>, text: &str) -> Instance {
    let component = Component::new(store.engine(), text).unwrap_or_else(|error| panic!("{error}\n{text}"));
    linker.instantiate(store, &component).unwrap()
}

fn trap<T: std::fmt::Debug>(result: Result<T, Error>) -> CanonicalTrap {
    let error = result.unwrap_err();
    *error.downcast_ref().unwrap_or_else(|| panic!("{error}"))
}

//! The module `spectest`, which scripts may import from.

use patchpoint::{Linker, Module, Result, Store};

const VALUES: &str = r#"(module
    (global (export "global_i32") i32 (i32.const 666))
    (global (export "global_i64") i64 (i64.const 666))
    (global (export "global_f32") f32 (f32.const 666.6))
    (global (export "global_f64") f64 (f64.const 666.6))
    (table (export "table") 10 20 funcref)
    (table (export "table64") i64 10 20 funcref)
    (memory (export "memory") 1 2)
    (memory (export "shared_memory") 1 2 shared))"#;

pub fn define(linker: &mut Linker<()>, store: &mut Store<()>) -> Result<()> {
    let module = Module::new(store.engine(), VALUES)?;
    let instance = linker.instantiate(&mut *store, &module)?;
    linker.instance(store, "spectest", instance)?;

    // These are host functions, so that scripts exercise calls out of WebAssembly. They print nothing: no script can
    // observe it, and it would bury the failures.
    linker.func_wrap("spectest", "print", || {})?;
    linker.func_wrap("spectest", "print_i32", |_: i32| {})?;
    linker.func_wrap("spectest", "print_i64", |_: i64| {})?;
    linker.func_wrap("spectest", "print_f32", |_: f32| {})?;
    linker.func_wrap("spectest", "print_f64", |_: f64| {})?;
    linker.func_wrap("spectest", "print_i32_f32", |_: i32, _: f32| {})?;
    linker.func_wrap("spectest", "print_f64_f64", |_: f64, _: f64| {})?;
    Ok(())
}

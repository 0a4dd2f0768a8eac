//! Linkers and instantiation.

use patchpoint::{Caller, Engine, Func, Instance, Linker, Module, Store, Trap, UnknownImportError};

const IMPORTER: &str = r#"(module
    (import "env" "next" (func $next (result i32)))
    (func (export "twice") (result i32) (i32.add (call $next) (call $next))))"#;

fn twice<T: 'static>(linker: &Linker<T>, store: &mut Store<T>) -> patchpoint::Result<i32> {
    let module = Module::new(store.engine(), IMPORTER)?;
    linker.instantiate(&mut *store, &module)?.get_typed_func::<(), i32>(&mut *store, "twice")?.call(store, ())
}

#[test]
fn one_linker_serves_many_stores() {
    let engine = Engine::default();
    let mut linker = Linker::new(&engine);
    let next = |mut caller: Caller<'_, i32>| {
        *caller.data_mut() += 1;
        *caller.data()
    };
    linker.func_wrap("env", "next", next).unwrap();
    assert_eq!(twice(&linker, &mut Store::new(&engine, 0)).unwrap(), 3);
    assert_eq!(twice(&linker, &mut Store::new(&engine, 100)).unwrap(), 203);
}

#[test]
fn a_name_is_defined_once_unless_shadowing_is_allowed() {
    let engine = Engine::default();
    let mut store = Store::new(&engine, ());
    let mut linker = Linker::new(&engine);
    linker.func_wrap("env", "next", || 1).unwrap();
    assert!(linker.func_wrap("env", "next", || 2).is_err());
    assert_eq!(twice(&linker, &mut store).unwrap(), 2);

    let three = Func::wrap(&mut store, || 3);
    linker.allow_shadowing(true).define(&store, "env", "next", three).unwrap();
    assert_eq!(twice(&linker, &mut store).unwrap(), 6);
}

#[test]
fn a_missing_or_mismatched_import_is_named() {
    let engine = Engine::default();
    let mut store = Store::new(&engine, ());
    let mut linker = Linker::new(&engine);
    let error = twice(&linker, &mut store).unwrap_err();
    let import = error.downcast_ref::<UnknownImportError>().unwrap();
    assert_eq!((import.module(), import.name()), ("env", "next"));

    linker.func_wrap("env", "next", || 1.0f32).unwrap();
    let message = twice(&linker, &mut store).unwrap_err().to_string();
    assert!(["next", "i32", "f32"].iter().all(|part| message.contains(part)), "{message}");
    assert!(Instance::new(&mut store, &Module::new(&engine, IMPORTER).unwrap(), &[]).is_err());
}

#[test]
fn unknown_imports_can_fail_when_called_instead() {
    let engine = Engine::default();
    let mut store = Store::new(&engine, ());
    let mut linker = Linker::new(&engine);
    let module = Module::new(&engine, IMPORTER).unwrap();
    linker.define_unknown_imports_as_traps(&module).unwrap();
    linker.instantiate(&mut store, &module).unwrap();
    assert!(twice(&linker, &mut store).unwrap_err().to_string().contains("next"));
}

#[test]
fn a_start_function_runs_and_may_trap() {
    let engine = Engine::default();
    let mut store = Store::new(&engine, false);
    let mark = Func::wrap(&mut store, |mut caller: Caller<'_, bool>| *caller.data_mut() = true);
    let module = Module::new(&engine, r#"(module (import "" "" (func)) (func call 0 unreachable) (start 1))"#).unwrap();
    let error = Instance::new(&mut store, &module, &[mark.into()]).unwrap_err();
    assert_eq!((error.downcast_ref(), *store.data()), (Some(&Trap::UnreachableCodeReached), true));
}

/// Counts its calls, from 10 if it has been initialized.
fn counter(entry: &str) -> String {
    format!(
        r#"(module (global $count (mut i32) (i32.const 0)) (memory (export "memory") 1)
            (func (export "{entry}") (global.set $count (i32.const 10)))
            (func (export "next") (result i32) (global.set $count (i32.add (global.get $count) (i32.const 1))) (global.get $count)))"#
    )
}

#[test]
fn a_reactor_is_initialized_once_and_a_command_starts_afresh_at_each_call() {
    let mut store = Store::<()>::default();
    let mut linker = Linker::new(store.engine());
    for (entry, expected) in [("_initialize", [11, 12]), ("_start", [1, 1])] {
        let module = Module::new(store.engine(), counter(entry)).unwrap();
        linker.module(&mut store, entry, &module).unwrap();
        let next =
            linker.get(&mut store, entry, "next").unwrap().into_func().unwrap().typed::<(), i32>(&store).unwrap();
        assert_eq!([(); 2].map(|()| next.call(&mut store, ()).unwrap()), expected);
        linker.get_default(&mut store, entry).unwrap().call(&mut store, &[], &mut []).unwrap();
    }
    let odd =
        Module::new(store.engine(), r#"(func (export "_start")) (global (export "g") i32 (i32.const 0))"#).unwrap();
    assert!(linker.module(&mut store, "odd", &odd).unwrap_err().to_string().contains("`g` is not a function"));
    linker.allow_unknown_exports(true).module(&mut store, "odd", &odd).unwrap();
}

#[test]
fn imports_are_found_once_for_many_stores() {
    let engine = Engine::default();
    let module =
        Module::new(&engine, r#"(import "host" "note" (func (param i32))) (func (call 0 (i32.const 4))) (start 1)"#)
            .unwrap();
    let mut linker = Linker::new(&engine);
    assert!(linker.instantiate_pre(&module).err().unwrap().is::<UnknownImportError>());
    linker.allow_shadowing(true).func_wrap("host", "note", || {}).unwrap();
    assert!(linker.instantiate_pre(&module).err().unwrap().to_string().contains("incompatible import type"));
    linker.func_wrap("host", "note", |mut caller: Caller<'_, i32>, n: i32| *caller.data_mut() += n).unwrap();
    let pre = linker.instantiate_pre(&module).unwrap();
    for first in [1, 2] {
        let mut store = Store::new(&engine, first);
        pre.instantiate(&mut store).unwrap();
        assert_eq!(*store.data(), first + 4);
    }
    assert!(pre.instantiate(Store::<i32>::default()).is_err());
}

#[test]
fn unknown_imports_may_be_zeros() {
    let text = r#"(import "a" "f" (func (result i64 externref))) (import "a" "g" (global i64)) (import "a" "m" (memory 2))
        (func (export "sum") (result i64) (call 0) drop (global.get 0) i64.add (i64.extend_i32_u (memory.size)) i64.add)"#;
    let mut store = Store::<()>::default();
    let (module, mut linker) = (Module::new(store.engine(), text).unwrap(), Linker::new(store.engine()));
    linker.define_unknown_imports_as_default_values(&mut store, &module).unwrap();
    let sum = linker.instantiate(&mut store, &module).unwrap().get_typed_func::<(), i64>(&store, "sum").unwrap();
    assert_eq!(sum.call(&mut store, ()).unwrap(), 2);

    let no_default = Module::new(store.engine(), r#"(import "b" "f" (func (result (ref func))))"#).unwrap();
    assert!(linker.define_unknown_imports_as_default_values(&mut store, &no_default).is_err());
}

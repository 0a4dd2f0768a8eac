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

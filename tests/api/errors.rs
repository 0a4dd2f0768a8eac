//! Errors keep their causes through Wasm code, contexts and `anyhow`.

use std::io;

use patchpoint::error::Context;
use patchpoint::{
    Engine, Error, Func, Module, Result, Store, ToWasmtimeResult, Trap, WasmBacktrace, bail, ensure, format_err,
};

use crate::instantiate;

fn through_wasm(fail: fn() -> Result<()>) -> Error {
    let mut store = Store::<()>::default();
    let host = Func::wrap(&mut store, fail);
    let instance = instantiate(
        &mut store,
        r#"(import "" "" (func)) (func $outer (export "f") (call 0) unreachable)"#,
        &[host.into()],
    );
    instance.get_typed_func::<(), ()>(&store, "f").unwrap().call(&mut store, ()).unwrap_err()
}

#[test]
fn an_error_converts_to_anyhow_and_back() {
    let load = || -> anyhow::Result<Module> { Ok(Module::new(&Engine::default(), "(modul)")?) };
    assert!(load().is_err());

    let trap = anyhow::Error::from(through_wasm(|| Ok(())));
    assert_eq!(trap.downcast_ref(), Some(&Trap::UnreachableCodeReached));
    assert_eq!(trap.downcast_ref::<WasmBacktrace>().unwrap().frames()[0].func_name(), Some("outer"));
    assert!(Error::from_anyhow(trap).is::<WasmBacktrace>());

    let error =
        through_wasm(|| Err(anyhow::Error::new(io::Error::other("disk")).context("saving")).to_wasmtime_result());
    assert_eq!(format!("{error:#}"), "saving: disk");
    assert_eq!(error.downcast::<io::Error>().unwrap().kind(), io::ErrorKind::Other);
}

#[test]
fn contexts_and_sources_are_kept() {
    let error = through_wasm(|| "x".parse::<u8>().map(drop).context("reading the size")).context("starting");
    let chain: Vec<_> = error.chain().map(ToString::to_string).collect();
    assert_eq!(chain, ["starting", "reading the size", "invalid digit found in string"]);
    assert_eq!(error.source().unwrap().to_string(), chain[1]);
    assert!(error.root_cause().is::<std::num::ParseIntError>() && format!("{error:?}").contains("outer"));

    let error = error.downcast::<Trap>().unwrap_err();
    assert_eq!(error.into_boxed_dyn_error().source().unwrap().to_string(), chain[1]);
    assert_eq!(None::<u8>.context("nothing").unwrap_err().to_string(), "nothing");
}

#[test]
fn the_macros_take_formats_and_errors() {
    let check = |n: i32| -> Result<()> {
        ensure!(n != 1);
        ensure!(n != 2, "{n} is {}", "even");
        bail!(Trap::IntegerOverflow)
    };
    assert_eq!(check(1).unwrap_err().to_string(), "Condition failed: `n != 1`");
    assert_eq!(check(2).unwrap_err().to_string(), "2 is even");
    assert_eq!(format_err!(check(3).unwrap_err()).downcast_ref(), Some(&Trap::IntegerOverflow));
}

//! WASI and BX use only the public API. Here they are compiled outside the library, where nothing else is visible.

#![cfg(all(feature = "bx", feature = "wasi", unix))]

// Their `crate::` paths lead here.
use patchpoint::*;

#[path = "../src/bx/mod.rs"]
pub mod bx;
#[path = "../src/wasi/mod.rs"]
pub mod wasi;

#[test]
fn a_script_runs_with_both_built_outside_the_library() -> Result<()> {
    let engine = Engine::default();
    let module = Module::new(&engine, bx::compile("answer.bx", b"def main() { print(6 * 7); }")?)?;
    let mut linker = Linker::new(&engine);
    wasi::add_to_linker(&mut linker, |context| context)?;
    let output = wasi::MemoryOutputPipe::new(100);
    let mut store = Store::new(&engine, wasi::WasiCtxBuilder::new().stdout(output.clone()).build_p1());
    linker.instantiate(&mut store, &module)?.get_typed_func::<(), ()>(&store, "_start")?.call(&mut store, ())?;
    assert_eq!(output.contents(), b"42\n");
    Ok(())
}

//! Loading modules, and sharing them.

use std::io::Write;

use patchpoint::{Config, Engine, Instance, InvalidModule, Module, Store, Tier, Trap, Unsupported};
use patchpoint_tests::Mode;

use crate::{in_every_mode, instantiate};

/// Exports `get`, which returns 7.
const BINARY: &[u8] =
    b"\0asm\x01\0\0\0\x01\x05\x01\x60\0\x01\x7f\x03\x02\x01\0\x07\x07\x01\x03get\0\0\x0a\x06\x01\x04\0\x41\x07\x0b";

const SUM: &str = r#"(module
    (global $sum (mut i64) (i64.const 0))
    (func $add (param i32) (global.set $sum (i64.add (global.get $sum) (i64.extend_i32_u (local.get 0)))))
    (func $sum (export "sum") (param $turns i32) (result i64)
      (loop $again
        (call $add (local.get $turns))
        (br_if $again (local.tee $turns (i32.sub (local.get $turns) (i32.const 1)))))
      (global.get $sum)))"#;

fn get(engine: &Engine, module: &Module) -> patchpoint::Result<i32> {
    let mut store = Store::new(engine, ());
    Instance::new(&mut store, module, &[])?.get_typed_func::<(), i32>(&mut store, "get")?.call(&mut store, ())
}

fn sum(engine: &Engine, module: &Module, turns: i32) -> i64 {
    let mut store = Store::new(engine, ());
    let instance = Instance::new(&mut store, module, &[]).unwrap();
    instance.get_typed_func::<i32, i64>(&mut store, "sum").unwrap().call(&mut store, turns).unwrap()
}

#[test]
fn a_module_comes_from_bytes_text_or_a_file() {
    let engine = Engine::default();
    let text = r#"(module (func (export "get") (result i32) (i32.const 7)))"#;
    let mut file = tempfile::NamedTempFile::new().unwrap();
    file.write_all(BINARY).unwrap();
    let modules = [
        Module::new(&engine, BINARY),
        Module::new(&engine, text),
        Module::from_binary(&engine, BINARY),
        Module::from_file(&engine, &file),
    ];
    for module in modules {
        assert_eq!(get(&engine, &module.unwrap()).unwrap(), 7);
    }
    assert!(Module::from_binary(&engine, text.as_bytes()).unwrap_err().is::<InvalidModule>());
}

#[test]
fn a_legacy_try_may_be_folded_wherever_an_instruction_may() {
    let text = r#"(tag $e (param i32)) (func (export "get") (result i32)
        (if (result i32) (try $outer (result i32)
              (do (i32.add (i32.const 1) (try (result i32) (do (throw $e (i32.const 0))) (delegate $outer))))
              (catch $e) (catch_all (i32.const 1)))
          (then (i32.const 5)) (else (try (result i32) (do (i32.const 7)) (catch_all (; (do) ;) (local.get $gone))))))"#;
    in_every_mode(|engine| {
        let module = Module::new(engine, text.replace("local.get $gone", "i32.const 6")).unwrap();
        assert_eq!(get(engine, &module).unwrap(), 7);
    });
    let column = text.lines().last().unwrap().find("$gone").unwrap() + 1;
    let error = Module::new(&Engine::default(), text).unwrap_err().to_string();
    assert!(error.ends_with(&format!("(at line 5, column {column})")), "{error}");
}

/// Data at a constant address are read where they lie, and all else from a copy.
#[test]
fn a_large_file_is_mapped_and_loads_like_any_other() {
    let engine = Engine::new(Config::new().lazy_validation(true)).unwrap();
    for address in ["(i32.const 8)", "(global.get $eight)", "(offset (i32.add (i32.const 3) (i32.const 5)))"] {
        let text = format!(
            r#"(memory 2) (global $eight i32 (i32.const 8)) (data "passive") (data {address} "{}\07")
               (func (export "get") (result i32) (i32.load (i32.const 70008)))"#,
            "x".repeat(70_000)
        );
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, patchpoint::text::assemble(text.as_bytes()).unwrap()).unwrap();
        assert_eq!(get(&engine, &Module::from_file(&engine, &file).unwrap()).unwrap(), 7, "{address}");
    }
}

#[test]
fn validation_comes_first_unless_it_is_lazy() {
    let mut invalid = BINARY.to_vec();
    // `i32.const` becomes `i64.const`.
    invalid[BINARY.len() - 3] = 0x42;

    let engine = Engine::default();
    Module::validate(&engine, BINARY).unwrap();
    assert!(Module::new(&engine, &invalid).unwrap_err().is::<InvalidModule>());

    let lazy = Engine::new(Config::new().lazy_validation(true)).unwrap();
    assert!(Module::validate(&lazy, &invalid).unwrap_err().is::<InvalidModule>());
    let module = Module::new(&lazy, &invalid).unwrap();
    for _ in 0..2 {
        assert!(get(&lazy, &module).unwrap_err().is::<InvalidModule>());
    }
}

#[test]
fn no_change_of_one_byte_makes_loading_panic() {
    let engine = Engine::default();
    let mut refused = 0;
    for (at, byte) in (0..BINARY.len()).flat_map(|at| (0..=u8::MAX).map(move |byte| (at, byte))) {
        let mut bytes = BINARY.to_vec();
        bytes[at] = byte;
        if let Err(error) = Module::from_binary(&engine, &bytes) {
            assert!(error.is::<InvalidModule>() || error.is::<Unsupported>(), "{byte:#x} at {at}: {error}");
            refused += 1;
        }
    }
    assert!(refused > BINARY.len() * 200);
}

#[test]
fn imports_and_exports_are_listed_in_order() {
    let text = r#"(module (import "b" "f" (func)) (import "a" "m" (memory 1))
        (export "second" (memory 0)) (export "first" (func 0)))"#;
    let module = Module::new(&Engine::default(), text).unwrap();
    assert_eq!(
        module.imports().map(|import| (import.module(), import.name())).collect::<Vec<_>>(),
        [("b", "f"), ("a", "m")]
    );
    assert_eq!(module.exports().map(|export| export.name()).collect::<Vec<_>>(), ["second", "first"]);
}

#[test]
fn stats_belong_to_the_module_and_outlast_its_stores() {
    let engine = Mode::tier_up_after(100).engine();
    let module = Module::new(&engine, SUM).unwrap();
    assert!(module.stats().is_empty());
    assert_eq!(sum(&engine, &module, 1000), 500_500);
    let stats = module.stats().into_iter().find(|function| function.name.as_deref() == Some("sum")).unwrap();
    assert!(stats.tier == Mode::top_tier() && stats.patchpoint_entries > 0, "{stats:?}");
    assert_eq!(sum(&engine, &module, 10), 55);
}

#[test]
fn threads_share_a_module_while_it_changes_tier() {
    in_every_mode(|engine| {
        let module = Module::new(engine, SUM).unwrap();
        std::thread::scope(|scope| {
            for _ in 0..4 {
                scope.spawn(|| (0..5).for_each(|_| assert_eq!(sum(engine, &module, 20_000), 200_010_000)));
            }
        });
    });
}

#[test]
fn by_default_a_hot_loop_reaches_the_highest_tier() {
    let engine = Engine::default();
    let module = Module::new(&engine, SUM).unwrap();
    // Compilation in the background is never waited for, so how many calls this takes depends on the machine.
    let reached = (0..20_000).any(|_| {
        assert_eq!(sum(&engine, &module, 100_000), 5_000_050_000);
        module.stats().last().unwrap().tier == Mode::top_tier()
    });
    assert!(reached, "{:?}", module.stats());
}

#[test]
fn an_instance_outlives_its_module_and_engine_and_may_change_thread() {
    let mut store = Store::new(&Mode::tier_up_after(10).engine(), ());
    let sum = instantiate(&mut store, SUM, &[]).get_typed_func::<i32, i64>(&mut store, "sum").unwrap();
    assert_eq!(sum.call(&mut store, 4).unwrap(), 10);
    assert_eq!(std::thread::spawn(move || sum.call(&mut store, 100).unwrap()).join().unwrap(), 5060);
}

#[test]
fn endless_recursion_traps_on_a_small_thread() {
    const TEXT: &str = r#"(module (func $again (export "again") (call $again)))"#;
    for tier in [Tier::Stack, Tier::Bytecode, Tier::Native] {
        let overflow = move || {
            let engine = Engine::new(Config::new().max_tier(tier).eager(true).max_wasm_stack(64 << 20)).unwrap();
            let mut store = Store::new(&engine, ());
            let again = instantiate(&mut store, TEXT, &[]).get_typed_func::<(), ()>(&mut store, "again").unwrap();
            again.call(&mut store, ()).unwrap_err().downcast_ref::<Trap>().copied()
        };
        let thread = std::thread::Builder::new().stack_size(512 << 10).spawn(overflow).unwrap();
        assert_eq!(thread.join().unwrap(), Some(Trap::StackOverflow));
    }
}

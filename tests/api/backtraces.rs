//! A backtrace does not depend on the tiers of its frames.

use patchpoint::{Caller, Engine, Extern, Func, Store, Tier, WasmBacktrace};
use patchpoint_tests::Mode;

use crate::{in_every_mode, instantiate};

const LIBRARY: &str = r#"(module
    (memory 1)
    (table 1 funcref)
    (func $fail (export "fail") (param $how i32) (result i32)
      (if (i32.eq (local.get $how) (i32.const 1)) (then (unreachable)))
      (if (i32.eq (local.get $how) (i32.const 2)) (then (call_indirect (i32.const 0))))
      (memory.fill (i32.const 1) (i32.const 0) (i32.shl (i32.eq (local.get $how) (i32.const 3)) (i32.const 16)))
      (i32.add
        (i32.div_u (i32.load (i32.shl (i32.eq (local.get $how) (i32.const 4)) (i32.const 16)))
          (i32.sub (local.get $how) (i32.const 5)))
        (i32.add
          (i32.load offset=4 (i32.shl (i32.eq (local.get $how) (i32.const 6)) (i32.const 16)))
          (i32.div_u (i32.const 1) (i32.sub (local.get $how) (i32.const 7)))))))"#;

const PROGRAM: &str = r#"(module
    (import "" "" (func $fail (param i32) (result i32)))
    (import "" "" (func $host (param i32) (result i32)))
    (table funcref (elem $replaced))
    (func $replaced (param i32) (result i32) (return_call $small (local.get 0)))
    (func $small (param i32) (result i32) (i32.add (call $fail (local.get 0)) (i32.const 1)))
    (func $called_back (export "called_back") (param i32) (result i32)
      (call_indirect (param i32) (result i32) (local.get 0) (i32.const 0)))
    (func $looping (export "looping") (param $how i32) (local $turn i32)
      (loop $again
        (drop (call $host (select (local.get $how) (i32.const 0) (i32.eq (local.get $turn) (i32.const 250)))))
        (local.set $turn (i32.add (local.get $turn) (i32.const 1)))
        (br $again))))"#;

/// The cause and the backtrace of each way in which `$fail` fails.
fn reports(engine: &Engine) -> Vec<String> {
    let report = |how| {
        let mut store = Store::new(engine, ());
        let fail = instantiate(&mut store, LIBRARY, &[]).get_func(&mut store, "fail").unwrap();
        let host = Func::wrap(&mut store, |mut caller: Caller<'_, ()>, how: i32| {
            let Some(Extern::Func(function)) = caller.get_export("called_back") else { panic!("not exported") };
            function.typed::<i32, i32>(&caller)?.call(&mut caller, how)
        });
        let program = instantiate(&mut store, PROGRAM, &[fail.into(), host.into()]);
        let error =
            program.get_typed_func::<i32, ()>(&mut store, "looping").unwrap().call(&mut store, how).unwrap_err();
        let backtrace = error.downcast_ref::<WasmBacktrace>().unwrap();
        let names: Vec<_> = backtrace.frames().iter().map(|frame| frame.func_name().unwrap()).collect();
        assert_eq!(names, ["fail", "small", "called_back", "looping"]);
        format!("{error}\n{backtrace}")
    };
    (1..=7).map(report).collect()
}

#[test]
fn every_mode_gives_the_same_frames_and_offsets() {
    let expected = reports(&Mode::only(Tier::Stack).engine());
    let distinct: std::collections::HashSet<_> = expected.iter().collect();
    assert_eq!(distinct.len(), expected.len(), "two places look alike: {expected:#?}");
    in_every_mode(|engine| assert_eq!(reports(engine), expected));
}

#[test]
fn names_are_demangled_and_dwarf_gives_lines() {
    // One unit of DWARF 4, whose line table says that the code from offset 3 on is line 12, column 5 of `main.cc`.
    const MODULE: &str = r#"(module
        (func $_ZN5shape4areaEi unreachable)
        (func $_ZN4core9panicking5panic17h0123456789abcdefE (call 0))
        (func $f (export "f") (call 1))
        (@custom ".debug_abbrev" "\01\11\00" "\10\17\11\01\12\06\00\00" "\00")
        (@custom ".debug_info" "\14\00\00\00\04\00\00\00\00\00\04" "\01\00\00\00\00\03\00\00\00\02\00\00\00")
        (@custom ".debug_line" "\36\00\00\00\04\00\1f\00\00\00" "\01\01\01\fb\0e\0d" "\00\01\01\01\01\00\00\00\01\00\00\01"
            "\00" "main.cc\00\00\00\00" "\00"
            "\00\05\02\03\00\00\00" "\03\0b\05\05\01" "\02\02\00\01\01"))"#;
    in_every_mode(|engine| {
        let mut store = Store::new(engine, ());
        let function = instantiate(&mut store, MODULE, &[]).get_typed_func::<(), ()>(&mut store, "f").unwrap();
        let error = function.call(&mut store, ()).unwrap_err();
        let backtrace = error.downcast_ref::<WasmBacktrace>().unwrap();
        let text = backtrace.to_string();
        let lines: Vec<_> = text.lines().skip(1).map(|line| line.rsplit(" - ").next().unwrap().trim()).collect();
        assert_eq!(lines, ["shape::area(int)", "at main.cc:12:5", "core::panicking::panic", "f"]);
        assert_eq!(backtrace.frames()[0].func_name(), Some("_ZN5shape4areaEi"));
    });
}

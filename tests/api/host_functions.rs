//! Calls out to the host and back in, and what passes through them.

use std::panic::{AssertUnwindSafe, catch_unwind};

use patchpoint::{Caller, Engine, Error, Extern, Func, FuncType, Result, Store, ThrownException, Trap, Val, ValType};

use crate::{in_every_mode, instantiate};

#[derive(Debug, PartialEq)]
struct Refusal(i32);

impl std::fmt::Display for Refusal {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(formatter, "refused {}", self.0)
    }
}

impl std::error::Error for Refusal {}

/// Calls the caller's export `name`.
fn call_back<T: 'static>(caller: &mut Caller<'_, T>, name: &str, argument: i32) -> Result<i32> {
    let Some(Extern::Func(function)) = caller.get_export(name) else { panic!("{name} is not exported") };
    function.typed::<i32, i32>(&*caller)?.call(caller, argument)
}

#[test]
fn twelve_arguments_arrive_in_order() {
    const TEXT: &str = r#"(module
        (import "" "" (func $host (param i32 f64 i64 f32 i32 i64 i32 f64 i64 i32 f32 i64) (result f64)))
        (func (export "run") (param $turns i32) (result f64) (local $sum f64)
          (loop $again
            (call $host (i32.const -1) (f64.const 2) (i64.const -3) (f32.const 4) (i32.const -5) (i64.const -6)
              (i32.const 7) (f64.const 8) (i64.const 9) (i32.const 10) (f32.const 11) (i64.const 12))
            (local.set $sum (f64.add (local.get $sum)))
            (br_if $again (local.tee $turns (i32.sub (local.get $turns) (i32.const 1)))))
          (local.get $sum)))"#;
    in_every_mode(|engine| {
        let mut store = Store::new(engine, ());
        let host = |a: i32, b: f64, c: i64, d: f32, e: u32, f: u64, g: i32, h: f64, i: i64, j: i32, k: f32, l: i64| {
            assert_eq!((a, b, c, d, e, f), (-1, 2.0, -3, 4.0, u32::MAX - 4, u64::MAX - 5));
            assert_eq!((g, h, i, j, k, l), (7, 8.0, 9, 10, 11.0, 12));
            0.5f64
        };
        let host = Func::wrap(&mut store, host);
        let run = instantiate(&mut store, TEXT, &[host.into()]).get_typed_func::<i32, f64>(&mut store, "run").unwrap();
        assert_eq!(run.call(&mut store, 300).unwrap(), 150.0);
    });
}

#[test]
fn a_dynamic_function_has_any_number_of_results() {
    const COUNT: usize = 30;
    let types = "i64 ".repeat(COUNT);
    let operands: String = (0..COUNT).map(|index| format!("(local.get {index})")).collect();
    let text = format!(
        r#"(module (type $wide (func (param {types}) (result {types}))) (import "" "" (func $host (type $wide)))
            (func (export "thrice") (type $wide) {operands} (call $host) (call $host) (return_call $host)))"#
    );
    in_every_mode(|engine| {
        let mut store = Store::new(engine, ());
        let signature = FuncType::new(engine, vec![ValType::I64; COUNT], vec![ValType::I64; COUNT]);
        let rotate = Func::new(&mut store, signature, |_, arguments, results| {
            results.clone_from_slice(arguments);
            results.rotate_left(1);
            Ok(())
        });
        let thrice = instantiate(&mut store, &text, &[rotate.into()]).get_func(&mut store, "thrice").unwrap();
        let arguments: Vec<_> = (0..COUNT as i64).map(Val::I64).collect();
        for _ in 0..20 {
            let mut results = vec![Val::I32(0); COUNT];
            thrice.call(&mut store, &arguments, &mut results).unwrap();
            results.rotate_right(3);
            assert_eq!(format!("{results:?}"), format!("{arguments:?}"));
        }
    });
}

#[test]
fn values_of_the_wrong_type_are_errors() {
    let engine = Engine::default();
    let mut store = Store::new(&engine, ());
    let liar = Func::new(&mut store, FuncType::new(&engine, [], [ValType::I32]), |_, _, results| {
        results[0] = Val::F64(0);
        Ok(())
    });
    let text = r#"(module (import "" "" (func $liar (result i32)))
        (func (export "add") (param i32) (result i32) (i32.add (local.get 0) (call $liar))))"#;
    let add = instantiate(&mut store, text, &[liar.into()]).get_func(&mut store, "add").unwrap();

    assert!(add.call(&mut store, &[Val::I32(1)], &mut [Val::I32(0)]).is_err());
    assert!(add.call(&mut store, &[Val::I64(1)], &mut [Val::I32(0)]).is_err());
    assert!(add.call(&mut store, &[], &mut [Val::I32(0)]).is_err());
    assert!(add.call(&mut store, &[Val::I32(1)], &mut []).is_err());
    assert!(add.typed::<i64, i32>(&store).is_err());
    assert!(add.typed::<i32, ()>(&store).is_err());
}

/// `descend` recurses through the host until its argument is 0, 1000000 or 2000000; then it returns, traps or throws.
const RECURSION: &str = r#"(module
    (import "" "" (func $host (param i32) (result i32)))
    (tag $tag (param i32))
    (func $descend (export "descend") (param $depth i32) (result i32)
      (if (i32.eqz (local.get $depth)) (then (return (i32.const 0))))
      (if (i32.eq (local.get $depth) (i32.const 1000000)) (then (unreachable)))
      (if (i32.eq (local.get $depth) (i32.const 2000000)) (then (throw $tag (i32.const 77))))
      (i32.add (call $middle (i32.sub (local.get $depth) (i32.const 1))) (local.get $depth)))
    (func $middle (param i32) (result i32) (call $host (local.get 0)))
    (func (export "catch") (param i32) (result i32)
      (block $other (try_table (catch $tag 1) (catch_all $other) (return (call $descend (local.get 0)))))
      (i32.const -1)))"#;

#[test]
fn traps_exceptions_and_overflow_pass_through_host_frames() {
    in_every_mode(|engine| {
        let mut store = Store::new(engine, ());
        let host =
            Func::wrap(&mut store, |mut caller: Caller<'_, ()>, depth: i32| call_back(&mut caller, "descend", depth));
        let instance = instantiate(&mut store, RECURSION, &[host.into()]);
        let mut call = |name, depth| instance.get_typed_func::<i32, i32>(&mut store, name)?.call(&mut store, depth);

        assert_eq!(call("descend", 20).unwrap(), 210);
        assert_eq!(call("catch", 1_000_020).unwrap_err().downcast_ref(), Some(&Trap::UnreachableCodeReached));
        assert!(call("descend", 2_000_020).unwrap_err().is::<ThrownException>());
        assert_eq!(call("catch", 2_000_020).unwrap(), 77);
        assert_eq!(call("catch", -1).unwrap_err().downcast_ref(), Some(&Trap::StackOverflow));
        assert_eq!(call("descend", 20).unwrap(), 210);
    });
}

#[test]
fn a_host_error_comes_back_intact_and_cannot_be_caught() {
    in_every_mode(|engine| {
        let mut store = Store::new(engine, ());
        let host = Func::wrap(&mut store, |depth: i32| -> Result<i32> { Err(Error::new(Refusal(depth))) });
        let catch = instantiate(&mut store, RECURSION, &[host.into()]).get_typed_func::<i32, i32>(&mut store, "catch");
        let catch = catch.unwrap();
        for depth in 1..20 {
            let error = catch.call(&mut store, depth).unwrap_err();
            assert_eq!(error.downcast_ref(), Some(&Refusal(depth - 1)));
            assert_eq!(error.to_string(), format!("refused {}", depth - 1));
        }
    });
}

#[test]
fn the_host_may_recover_from_a_trap_and_let_its_caller_go_on() {
    in_every_mode(|engine| {
        let mut store = Store::new(engine, 0);
        let host = Func::wrap(&mut store, |mut caller: Caller<'_, i32>, depth: i32| {
            *caller.data_mut() += i32::from(call_back(&mut caller, "descend", 1_000_000).is_err());
            call_back(&mut caller, "descend", depth)
        });
        let descend =
            instantiate(&mut store, RECURSION, &[host.into()]).get_typed_func::<i32, i32>(&mut store, "descend");
        assert_eq!(descend.unwrap().call(&mut store, 20).unwrap(), 210);
        assert_eq!(*store.data(), 20);
    });
}

#[test]
fn a_panic_in_the_host_reaches_the_embedder() {
    in_every_mode(|engine| {
        let mut store = Store::new(engine, ());
        let host = Func::wrap(&mut store, |mut caller: Caller<'_, ()>, depth: i32| match depth {
            10 => std::panic::resume_unwind(Box::new(Refusal(depth))),
            _ => call_back(&mut caller, "descend", depth),
        });
        let catch = instantiate(&mut store, RECURSION, &[host.into()]).get_typed_func::<i32, i32>(&mut store, "catch");
        let catch = catch.unwrap();
        let panic = catch_unwind(AssertUnwindSafe(|| catch.call(&mut store, 30))).unwrap_err();
        assert_eq!(panic.downcast_ref(), Some(&Refusal(10)));
        assert_eq!(catch.call(&mut store, 5).unwrap(), 15);
    });
}

#[test]
fn memory_that_the_host_grows_is_there_when_it_returns() {
    const TEXT: &str = r#"(module
        (import "" "" (func $grow (result i32)))
        (memory (export "memory") 1)
        (func (export "run") (param $turns i32) (result i32) (local $sum i32)
          (loop $again
            (local.set $sum (i32.add (i32.load8_u (call $grow)) (local.get $sum)))
            (br_if $again (local.tee $turns (i32.sub (local.get $turns) (i32.const 1)))))
          (local.get $sum)))"#;
    in_every_mode(|engine| {
        let mut store = Store::new(engine, ());
        let grow = Func::wrap(&mut store, |mut caller: Caller<'_, ()>| -> Result<u32> {
            let Some(Extern::Memory(memory)) = caller.get_export("memory") else { panic!("no memory") };
            let new_page = memory.grow(&mut caller, 1)? as usize * 65536;
            memory.data_mut(&mut caller)[new_page] = 3;
            Ok(new_page as u32)
        });
        let run = instantiate(&mut store, TEXT, &[grow.into()]).get_typed_func::<i32, i32>(&mut store, "run").unwrap();
        assert_eq!(run.call(&mut store, 250).unwrap(), 750);
    });
}

#[test]
fn a_host_function_may_run_another_store() {
    in_every_mode(|engine| {
        let mut inner = Store::new(engine, ());
        let text = r#"(module (memory 1) (func (export "load") (param i32) (result i32) (i32.load (local.get 0))))"#;
        let load = instantiate(&mut inner, text, &[]).get_typed_func::<i32, i32>(&mut inner, "load").unwrap();

        let mut outer = Store::new(engine, inner);
        let host = Func::wrap(&mut outer, move |mut caller: Caller<'_, Store<()>>, address: i32| {
            load.call(caller.data_mut(), address).unwrap_or(1000)
        });
        let descend =
            instantiate(&mut outer, RECURSION, &[host.into()]).get_typed_func::<i32, i32>(&mut outer, "descend");
        let descend = descend.unwrap();
        for _ in 0..10 {
            assert_eq!(descend.call(&mut outer, 5).unwrap(), 5);
            assert_eq!(descend.call(&mut outer, 70_000).unwrap(), 71_000);
        }
    });
}

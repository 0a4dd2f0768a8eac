//! A call runs on stacks of its own, and goes as deep in any mix of tiers as in tier 0.

use corosensei::on_stack;
use corosensei::stack::DefaultStack;
use patchpoint::{Caller, Engine, Extern, Func, Instance, Result, Store, Tier, Trap};
use patchpoint_tests::Mode;

use crate::{in_every_mode, instantiate};

const STACK: usize = 256 << 10;

/// `down(n)` gives `n`, by calls that alternate between two functions.
const ALTERNATING: &str = r#"(module
    (func $even (export "down") (param i32) (result i32)
      (if (result i32) (local.get 0)
        (then (i32.add (call $odd (i32.sub (local.get 0) (i32.const 1)) (f64.const 1)) (i32.const 1)))
        (else (i32.const 0))))
    (func $odd (param i32 f64) (result i32)
      (if (result i32) (local.get 0)
        (then (i32.add (call $even (i32.sub (local.get 0) (i32.const 1))) (i32.trunc_f64_s (local.get 1))))
        (else (i32.const 0)))))"#;

/// The same, by a function whose optimized frame is far larger than its stack code's: it computes the same products before
/// and after its call, and the optimizer keeps them. It has a loop, for a patchpoint.
fn with_large_optimized_frame() -> String {
    let products: String = (3..150)
        .map(|n| format!("(i32.xor (i32.div_u (i32.const -{n}) (i32.or (local.get 0) (i32.const 1))))"))
        .collect();
    format!(
        r#"(module (global $seen (mut i32) (i32.const 0))
          (func $down (export "down") (param i32) (result i32) (local i32)
            (loop (br_if 0 (i32.lt_u (local.tee 1 (i32.add (local.get 1) (i32.const 1))) (i32.const 8))))
            (if (i32.eqz (local.get 0)) (then (return (i32.const 0))))
            (global.get $seen) {products} (global.set $seen)
            (i32.add (call $down (i32.sub (local.get 0) (i32.const 1))) (i32.const 1))
            (global.get $seen) {products} (global.set $seen)))"#
    )
}

fn down(store: &mut Store<()>, instance: Instance, depth: i32) -> Result<i32> {
    instance.get_typed_func::<i32, i32>(&*store, "down")?.call(store, depth)
}

fn overflows(outcome: Result<i32>) -> bool {
    outcome.is_err_and(|error| error.downcast_ref() == Some(&Trap::StackOverflow))
}

/// Runs `down` in every mode to the greatest depth that it reaches in tier 0, and without end.
fn check_depth(least: i32, make: impl Fn(&mut Store<()>) -> Instance) {
    let start = |mode: Mode| {
        let mut store = Store::new(&Engine::new(mode.config().max_wasm_stack(STACK)).unwrap(), ());
        (make(&mut store), store)
    };
    let (instance, mut store) = start(Mode::only(Tier::Stack));
    let depths: Vec<i32> = (0..STACK as i32).collect();
    let deepest = depths.partition_point(|&depth| !overflows(down(&mut store, instance, depth))) as i32 - 1;
    assert!((least..STACK as i32 / 32).contains(&deepest), "{deepest}");
    for mode in Mode::all() {
        let (instance, mut store) = start(mode.clone());
        for _ in 0..2 {
            assert_eq!(down(&mut store, instance, deepest).ok(), Some(deepest), "{mode}");
            assert!(overflows(down(&mut store, instance, i32::MAX)), "{mode}");
        }
    }
}

/// `down(n)` gives `n`. Each call goes through the host, which makes the next by way of `through`.
fn through_the_host(store: &mut Store<()>, through: fn(&mut dyn FnMut() -> Result<i32>) -> Result<i32>) -> Instance {
    let again = Func::wrap(&mut *store, move |mut caller: Caller<'_, ()>, depth: i32| {
        let down = caller.get_export("down").and_then(Extern::into_func).unwrap().typed::<i32, i32>(&caller)?;
        through(&mut || down.call(&mut caller, depth))
    });
    let text = r#"(module (import "" "" (func $again (param i32) (result i32)))
        (func $one (param i32) (result i32)
          (if (result i32) (local.get 0) (then (call $one (i32.sub (local.get 0) (i32.const 1)))) (else (i32.const 1))))
        (func (export "down") (param i32) (result i32)
          (if (result i32) (local.get 0)
            (then (i32.add (call $again (i32.sub (local.get 0) (i32.const 1))) (call $one (i32.const 3))))
            (else (i32.const 0)))))"#;
    instantiate(store, text, &[again.into()])
}

#[test]
fn alternating_tiers_go_as_deep_as_tier_0() {
    check_depth(4000, |store| instantiate(store, ALTERNATING, &[]));
}

#[test]
fn large_optimized_frames_go_as_deep_as_tier_0() {
    check_depth(4000, |store| instantiate(store, &with_large_optimized_frame(), &[]));
}

#[test]
fn calls_through_the_host_go_as_deep_as_tier_0() {
    check_depth(50, |store| through_the_host(store, |call| call()));
}

#[test]
fn a_host_function_may_call_back_on_another_stack() {
    in_every_mode(|engine| {
        let mut store = Store::new(engine, ());
        let instance = through_the_host(&mut store, |call| on_stack(DefaultStack::new(64 << 10).unwrap(), call));
        assert_eq!(down(&mut store, instance, 40).unwrap(), 40);
    });
    let mut store = Store::new(&Mode::only(Tier::Native).engine(), ());
    let instance = through_the_host(&mut store, |call| on_stack(DefaultStack::new(64 << 10).unwrap(), call));
    assert!(overflows(down(&mut store, instance, i32::MAX)));
}

#[test]
fn native_code_keeps_its_limit_after_a_call_on_another_stack() {
    for mode in Mode::tiers() {
        let mut store = Store::new(&Engine::new(mode.config().max_wasm_stack(STACK)).unwrap(), ());
        let detour = Func::wrap(&mut store, |mut caller: Caller<'_, ()>| {
            let deep = caller.get_export("deep").and_then(Extern::into_func).unwrap().typed::<i32, i32>(&caller)?;
            on_stack(DefaultStack::new(64 << 10).unwrap(), || deep.call(&mut caller, 10)).map(drop)
        });
        let text = r#"(module (import "" "" (func $detour))
            (func $deep (export "deep") (param i32) (result i32)
              (if (result i32) (local.get 0)
                (then (i32.add (call $deep (i32.sub (local.get 0) (i32.const 1))) (i32.const 1)))
                (else (i32.const 0))))
            (func (export "down") (param i32) (result i32) (call $detour) (call $deep (local.get 0))))"#;
        let instance = instantiate(&mut store, text, &[detour.into()]);
        for _ in 0..10 {
            assert_eq!(down(&mut store, instance, 1000).unwrap(), 1000, "{mode}");
            assert!(overflows(down(&mut store, instance, i32::MAX)), "{mode}");
        }
    }
}

#[test]
fn the_callers_stack_does_not_matter() {
    for mode in Mode::tiers() {
        let mut store = Store::new(&mode.engine(), ());
        let instance = instantiate(&mut store, ALTERNATING, &[]);
        let mut check = || {
            assert_eq!(down(&mut store, instance, 100_000).unwrap(), 100_000, "{mode}");
            assert!(overflows(down(&mut store, instance, i32::MAX)), "{mode}");
        };
        on_stack(DefaultStack::new(32 << 10).unwrap(), &mut check);
        std::thread::scope(|scope| {
            drop(std::thread::Builder::new().stack_size(32 << 10).spawn_scoped(scope, check).unwrap())
        });
    }
}

#[test]
fn stacks_that_cannot_be_had_are_named_as_the_cause() {
    let mut store = Store::new(&Engine::new(Mode::default().config().max_wasm_stack(1 << 60)).unwrap(), ());
    let instance = instantiate(&mut store, ALTERNATING, &[]);
    let error = down(&mut store, instance, 1).unwrap_err();
    assert!(!error.is::<Trap>() && error.to_string().contains("address space"), "{error}");
}

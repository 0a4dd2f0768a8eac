//! An entry of the cache grows from run to run. `cli/cache.rs` has what keeps it safe.

use std::time::{Duration, Instant};

use patchpoint::{Config, Engine, FunctionStats, Instance, Module, Store, Tier};
use patchpoint_tests::Mode;

const FUNCTIONS: i32 = 40;

/// `hot` calls `$choose`, whose sides are too large to inline. `half` and `rest` each call half of many other functions.
fn program() -> String {
    let add = |times| {
        "(local.set 0 (i32.add (local.get 0) (i32.load8_u (i32.and (local.get 0) (i32.const 1)))))".repeat(times)
    };
    let calls = |first| (first..first + FUNCTIONS / 2).map(|index| format!("(call {index})")).collect::<String>();
    let (half, rest) = (calls(0), calls(FUNCTIONS / 2));
    format!(
        r#"(memory 1) (data (i32.const 0) "\01\01") {}
        (func $choose (param i32 i32) (result i32) (if (local.get 1) (then {}) (else {})) (local.get 0))
        (func (export "hot") (param $side i32) (result i32) (local $turn i32) (local $sum i32)
          (loop (local.set $sum (call $choose (local.get $sum) (local.get $side)))
            (br_if 0 (i32.ne (local.tee $turn (i32.add (local.get $turn) (i32.const 1))) (i32.const 100))))
          (local.get $sum))
        (func (export "half") (param i32) (result i32) (local.get 0) {half})
        (func (export "rest") (param i32) (result i32) (local.get 0) {rest})"#,
        format!("(func (param i32) (result i32) {} (local.get 0))", add(200)).repeat(FUNCTIONS as usize),
        add(60),
        add(70)
    )
}

fn call(module: &Module, name: &str, argument: i32) -> i32 {
    let mut store = Store::new(module.engine(), ());
    let function = Instance::new(&mut store, module, &[]).unwrap().get_typed_func::<i32, i32>(&store, name).unwrap();
    function.call(&mut store, argument).unwrap()
}

/// How soon the compiler is done depends on the machine. The limit only keeps a failure from hanging.
fn repeat_until(mut is_done: impl FnMut() -> bool) {
    let start = Instant::now();
    while !is_done() {
        assert!(start.elapsed() < Duration::from_secs(300));
    }
}

fn is_cached_native(function: &FunctionStats) -> bool {
    function.cached && function.tier == Tier::Native && function.compile_time.is_zero()
}

#[test]
fn later_runs_compile_what_ran_once_and_what_was_compiled_for_another_profile() {
    if Mode::top_tier() != Tier::Native || std::thread::available_parallelism().unwrap().get() == 1 {
        return;
    }
    let folder = tempfile::tempdir().unwrap();
    let engine = Engine::new(Config::new().cache_directory(Some(folder.path().join("cache")))).unwrap();
    let binary = patchpoint::text::assemble(program().as_bytes()).unwrap();
    let load = || Module::new(&engine, &binary).unwrap();
    let stats = |module: &Module, index: i32| module.stats().into_iter().find(|own| own.index == index as u32).unwrap();

    // Half of the functions get hot, which makes an entry worth writing.
    let first = load();
    assert_eq!(call(&first, "rest", 0), 100 * FUNCTIONS);
    repeat_until(|| {
        assert_eq!((call(&first, "hot", 1), call(&first, "half", 0)), (6000, 100 * FUNCTIONS));
        (FUNCTIONS..FUNCTIONS + 2).all(|index| stats(&first, index).native_bytes > 0) && first.save_to_cache().unwrap()
    });

    let second = load();
    call(&second, "hot", 1);
    assert!(is_cached_native(&stats(&second, FUNCTIONS)));
    repeat_until(|| {
        second.save_to_cache().unwrap();
        let third = load();
        assert_eq!(call(&third, "rest", 0), 100 * FUNCTIONS);
        (FUNCTIONS / 2..FUNCTIONS).any(|index| is_cached_native(&stats(&third, index)))
    });

    // The linked `hot` must reach each new version of `$choose`, or that would never get a new profile.
    repeat_until(|| {
        assert_eq!(call(&second, "hot", 0), 7000);
        !stats(&second, FUNCTIONS).compile_time.is_zero()
    });
    assert_eq!([0, 1].map(|side| call(&second, "hot", side)), [7000, 6000]);
}

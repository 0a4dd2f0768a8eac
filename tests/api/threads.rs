//! Several compile threads at once.

use std::time::Duration;

use patchpoint::{Config, Engine, Instance, Module, Store, Tier, TypedFunc};
use patchpoint_tests::Mode;

const FUNCTIONS: u32 = 48;

/// Each function has a loop, calls others directly and through a table, and has a branch that only `$phase` 1 takes.
fn web_of_calls() -> String {
    let function = |n: u32| {
        let (direct, indirect) = ((n + 1) % FUNCTIONS, (7 * n + 3) % FUNCTIONS);
        format!(
            r#"(func $f{n} (export "{n}") (type $step) (local $turns i32)
                 (loop
                   (local.set 0 (i32.add (i32.rotl (local.get 0) (i32.const {n})) (i32.const 0x9e3779b9)))
                   (if (global.get $phase) (then (local.set 0 (i32.mul (local.get 0) (i32.const 33)))))
                   (br_if 0 (i32.lt_u (local.tee $turns (i32.add (local.get $turns) (i32.const 1))) (i32.const 20))))
                 (if (i32.eqz (local.get 1)) (then (return (local.get 0))))
                 (local.set 1 (i32.sub (local.get 1) (i32.const 1)))
                 (call_indirect (type $step) (call $f{direct} (local.get 0) (local.get 1)) (local.get 1) (i32.const {indirect})))"#
        )
    };
    let functions: String = (0..FUNCTIONS).map(function).collect();
    let names: String = (0..FUNCTIONS).map(|n| format!(" $f{n}")).collect();
    format!(
        r#"(module (type $step (func (param i32 i32) (result i32))) (table funcref (elem {names}))
             (global $phase (export "phase") (mut i32) (i32.const 0)) {functions})"#
    )
}

/// What each function of a new instance gives in a phase.
fn results(module: &Module, phase: i32) -> Vec<i32> {
    let mut store = Store::new(module.engine(), ());
    let instance = Instance::new(&mut store, module, &[]).unwrap();
    instance.get_global(&mut store, "phase").unwrap().set(&mut store, phase.into()).unwrap();
    let call = |n: u32| {
        let function: TypedFunc<(i32, i32), i32> = instance.get_typed_func(&store, &n.to_string()).unwrap();
        function.call(&mut store, (n as i32, 5)).unwrap()
    };
    (0..FUNCTIONS).map(call).collect()
}

#[test]
fn many_threads_compile_and_revise_what_several_others_run() {
    let text = web_of_calls();
    let reference = Module::new(&Mode::only(Tier::Stack).engine(), &text).unwrap();
    let module = Module::new(&Mode::many_threads().engine(), &text).unwrap();
    let all_at_the_top = || module.stats().iter().all(|function| function.tier == Mode::top_tier());
    let some_revised = || Mode::top_tier() != Tier::Native || module.stats().iter().any(|f| f.recompilations > 0);
    let is_settled = |phase| all_at_the_top() && (phase == 0 || some_revised());
    for phase in [0, 1] {
        let expected = results(&reference, phase);
        let run = || {
            let round = || (0..10).for_each(|_| assert_eq!(results(&module, phase), expected));
            assert!((0..10_000).map(|_| round()).any(|()| is_settled(phase)));
            round();
        };
        std::thread::scope(|scope| (0..3).for_each(|_| _ = scope.spawn(run)));
    }
    assert!(module.stats().iter().all(|function| function.held_back.is_none()));
}

#[test]
fn there_must_be_a_compile_thread() {
    let error = Engine::new(Config::new().compile_threads(0)).unwrap_err();
    assert_eq!(error.to_string(), "there must be at least 1 compile thread");
}

#[cfg(target_os = "linux")]
#[test]
fn the_pool_grows_to_its_size_and_ends_with_its_engine() {
    crate::in_own_process(|| {
        let threads = || std::fs::read_dir("/proc/self/task").unwrap().count();
        let (before, engine) = (threads(), Engine::new(Config::new().compile_threads(5)).unwrap());
        let fill_the_queue = || {
            let module = Module::new(&engine, web_of_calls()).unwrap();
            (0..3).for_each(|_| _ = results(&module, 0));
        };
        assert!((0..1000).map(|_| fill_the_queue()).any(|()| threads() >= before + 5));
        fill_the_queue();
        assert_eq!(threads(), before + 5);
        drop(engine);
        assert!((0..6000).map(|_| std::thread::sleep(Duration::from_millis(10))).any(|()| threads() == before));
    });
}

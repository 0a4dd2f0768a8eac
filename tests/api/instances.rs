//! Many instances of one module: what they share, what they do not, and the limits on them.

use std::sync::Barrier;

use patchpoint::{Engine, Error, Instance, Module, ResourceLimiter, Result, Store, StoreLimitsBuilder, Tier, Trap};
use patchpoint_tests::Mode;

fn call<T>(store: &mut Store<T>, instance: Instance, name: &str, argument: i32) -> Result<i32> {
    instance.get_typed_func::<i32, i32>(&*store, name)?.call(store, argument)
}

#[test]
fn a_thousand_run_on_eight_threads_while_their_module_changes_tier() {
    const COUNTER: &str = r#"(module
      (type $step (func (param i32) (result i32)))
      (memory 1) (table funcref (elem $step)) (global $calls (mut i32) (i32.const 0))
      (func $step (type $step) (global.set $calls (i32.add (global.get $calls) (i32.const 1))) (local.get 0))
      (func (export "add") (param $n i32) (result i32) (local $turn i32)
        (loop $again
          (i32.store (i32.const 8) (i32.add (i32.load (i32.const 8)) (call_indirect (type $step) (local.get $n) (i32.const 0))))
          (br_if $again (i32.lt_u (local.tee $turn (i32.add (local.get $turn) (i32.const 1))) (i32.const 100))))
        (i32.add (i32.load (i32.const 8)) (global.get $calls))))"#;
    for mode in [Mode::default(), Mode::tier_up_after(20_000)] {
        let engine = mode.engine();
        let (module, all_made) = (Module::new(&engine, COUNTER).unwrap(), Barrier::new(8));
        let work = |thread: i32| {
            let make = |number| {
                let mut store = Store::new(&engine, 125 * thread + number);
                (Instance::new(&mut store, &module, &[]).unwrap(), store)
            };
            let mut instances: Vec<_> = (0..125).map(make).collect();
            all_made.wait();
            for round in 1..=20 {
                for (instance, store) in &mut instances {
                    let own = *store.data();
                    assert_eq!(call(store, *instance, "add", own).unwrap(), 100 * round * (own + 1), "{mode}");
                }
            }
            instances
        };
        std::thread::scope(|scope| (0..8).for_each(|thread| _ = scope.spawn(move || work(thread))));
        if mode.to_string() != "default" {
            assert_eq!(module.stats()[1].tier, Mode::top_tier());
        }
    }
}

#[test]
fn a_new_instance_starts_in_the_tier_that_others_earned() {
    let engine = Mode::tier_up_after(10).engine();
    let module =
        Module::new(&engine, r#"(module (func (export "same") (param i32) (result i32) (local.get 0)))"#).unwrap();
    for number in 0..30 {
        let mut store = Store::new(&engine, ());
        let instance = Instance::new(&mut store, &module, &[]).unwrap();
        assert_eq!(call(&mut store, instance, "same", number).unwrap(), number);
    }
    assert!(module.stats()[0].tier == Mode::top_tier() && Mode::top_tier() > Tier::Stack);
}

/// A small memory is used again, and large data are mapped.
#[test]
fn each_starts_from_the_modules_data_alone() {
    for (pages, length) in [(1, 100), (8, 400_000)] {
        let text = format!(
            r#"(module (memory {pages}) (data (i32.const 5000) "{}") (data (i32.const 5001) "b")
                (func (export "take") (param i32) (result i32)
                  (i32.load8_u (local.get 0)) (i32.store8 (local.get 0) (i32.const 1))))"#,
            "a".repeat(length as usize)
        );
        let engine = Engine::default();
        let module = Module::new(&engine, text).unwrap();
        for _ in 0..4 {
            let mut store = Store::new(&engine, ());
            let instance = Instance::new(&mut store, &module, &[]).unwrap();
            let addresses = [0, 4999, 5000, 5001, 4999 + length, 5000 + length, (pages << 16) - 1];
            let bytes = addresses.map(|address| call(&mut store, instance, "take", address).unwrap() as u8);
            assert_eq!(&bytes, b"\0\0aba\0\0");
            assert!(call(&mut store, instance, "take", pages << 16).is_err());
        }
    }
}

const GROWING: &str = r#"(module (memory 1) (table 1 funcref) (type $bytes (array i8))
  (func (export "memory") (param i32) (result i32) (memory.grow (local.get 0)))
  (func (export "table") (param i32) (result i32) (table.grow (ref.null func) (local.get 0)))
  (func (export "heap") (param i32) (result i32) (array.len (array.new_default $bytes (local.get 0)))))"#;

#[test]
fn a_store_keeps_within_its_limits() {
    for mode in Mode::main() {
        let engine = mode.engine();
        let module = Module::new(&engine, GROWING).unwrap();
        let limits = StoreLimitsBuilder::new().memory_size(3 << 16).table_elements(5).instances(1).build();
        let mut store = Store::new(&engine, limits);
        store.limiter(|limits| limits);
        let instance = Instance::new(&mut store, &module, &[]).unwrap();
        let requests = [("memory", 3), ("memory", 2), ("memory", 1), ("table", 5), ("table", 4), ("heap", 150_000)];
        assert_eq!(requests.map(|(name, n)| call(&mut store, instance, name, n).unwrap()), [-1, 1, -1, -1, 1, 150_000]);
        let error = call(&mut store, instance, "heap", 200_000).unwrap_err();
        assert_eq!(error.downcast_ref(), Some(&Trap::AllocationTooLarge));
        assert!(Instance::new(&mut store, &module, &[]).unwrap_err().to_string().contains("limit of 1 instances"));
    }
}

#[test]
fn a_limiters_error_or_panic_reaches_the_host() {
    struct Stern;
    impl ResourceLimiter for Stern {
        fn memory_growing(&mut self, _: usize, desired: usize, _: Option<usize>) -> Result<bool> {
            if desired > 1 << 16 { Err(Error::new(std::fmt::Error)) } else { Ok(true) }
        }
        fn table_growing(&mut self, current: usize, _: usize, _: Option<usize>) -> Result<bool> {
            if current > 0 { std::panic::resume_unwind(Box::new("no")) } else { Ok(true) }
        }
    }
    for mode in Mode::main() {
        let engine = mode.engine();
        let mut store = Store::new(&engine, Stern);
        store.limiter(|stern| stern);
        let instance = Instance::new(&mut store, &Module::new(&engine, GROWING).unwrap(), &[]).unwrap();
        for (name, amount) in [("memory", 1), ("heap", 100_000)] {
            assert!(call(&mut store, instance, name, amount).unwrap_err().is::<std::fmt::Error>(), "{mode}");
        }
        let grow = std::panic::AssertUnwindSafe(|| call(&mut store, instance, "table", 1));
        assert_eq!(std::panic::catch_unwind(grow).unwrap_err().downcast_ref(), Some(&"no"));
        assert_eq!(call(&mut store, instance, "memory", 0).unwrap(), 1);
    }
}

/// A memory with much data is used again by later instances, on any thread.
#[test]
fn nothing_of_an_instances_memory_reaches_a_later_one() {
    const PAGE: usize = 65_536;
    let text = format!(
        r#"(module (memory (export "memory") 80) (data (i32.const 70000) "{}")
            (func (export "load") (param i32) (result i32) (i32.load8_u (local.get 0))))"#,
        "data".repeat(100_000)
    );
    let module = Module::new(&Mode::only(Tier::Native).engine(), text).unwrap();
    let mut first = vec![0; 90 * PAGE];
    first[70_000..470_000].copy_from_slice("data".repeat(100_000).as_bytes());
    let round = |seed| {
        let (mut store, mut random) = (Store::new(module.engine(), ()), fastrand::Rng::with_seed(seed));
        let instance = Instance::new(&mut store, &module, &[]).unwrap();
        let (memory, load) = (
            instance.get_memory(&store, "memory").unwrap(),
            instance.get_typed_func::<u32, u32>(&store, "load").unwrap(),
        );
        assert!(load.call(&mut store, 80 * PAGE as u32).is_err());
        memory.grow(&mut store, random.u64(..=10)).unwrap();
        let bytes = memory.data_mut(&mut store);
        assert!(*bytes == first[..bytes.len()], "seed {seed}");
        for end in [500_000, bytes.len()].repeat(20) {
            bytes[random.usize(..end)] = random.u8(1..);
        }
        *bytes.last_mut().unwrap() = 1;
    };
    std::thread::scope(|scope| [0..15, 15..30].map(|seeds| drop(scope.spawn(|| seeds.for_each(round)))));
}

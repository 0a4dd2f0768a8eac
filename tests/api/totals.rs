//! The limits on all that a store takes.

use patchpoint::{Config, Engine, Instance, Module, Store, StoreLimitsBuilder, Trap};
use patchpoint_tests::Mode;

use crate::instantiate;

/// Each export takes so many MiB, and tells whether it could.
const TAKER: &str = r#"(module (memory $first 0) (memory $second 0) (table $one 0 funcref) (table $other 0 externref)
    (type $bytes (array i8)) (global $kept (mut anyref) (ref.null any))
    (func (export "first") (param i32) (result i32) (i32.ne (memory.grow $first (i32.shl (local.get 0) (i32.const 4))) (i32.const -1)))
    (func (export "second") (param i32) (result i32) (i32.ne (memory.grow $second (i32.shl (local.get 0) (i32.const 4))) (i32.const -1)))
    (func (export "one") (param i32) (result i32)
      (i32.ne (table.grow $one (ref.null func) (i32.shl (local.get 0) (i32.const 17))) (i32.const -1)))
    (func (export "other") (param i32) (result i32)
      (i32.ne (table.grow $other (ref.null extern) (i32.shl (local.get 0) (i32.const 17))) (i32.const -1)))
    (func (export "heap") (param i32) (result i32)
      (global.set $kept (ref.null any))
      (global.set $kept (array.new_default $bytes (i32.shl (local.get 0) (i32.const 20)))) (i32.const 1)))"#;

fn take<T>(store: &mut Store<T>, instance: Instance, what: &str, mib: i32) -> patchpoint::Result<bool> {
    Ok(instance.get_typed_func::<i32, i32>(&*store, what)?.call(store, mib)? == 1)
}

fn refusal(config: &Config, text: &str) -> String {
    let engine = Engine::new(config).unwrap();
    Instance::new(Store::new(&engine, ()), &Module::new(&engine, text).unwrap(), &[]).unwrap_err().to_string()
}

#[test]
fn all_tables_together_have_a_limit_by_default() {
    let text = format!("(module {})", "(table 10000000 funcref)".repeat(20));
    assert!(refusal(&Config::new(), &text).contains("16777216 (max-total-table-elements)"));
}

#[test]
fn growing_counts_towards_that_limit() {
    for mode in Mode::tiers() {
        let mut store = Store::new(&Engine::new(mode.config().max_total_table_elements(3 << 17)).unwrap(), ());
        let [first, second] = [(); 2].map(|()| instantiate(&mut store, TAKER, &[]));
        let steps = [(first, "one", 1), (first, "other", 1), (second, "one", 2), (second, "one", 1), (first, "one", 1)];
        let grown = steps.map(|(instance, what, mib)| take(&mut store, instance, what, mib).unwrap());
        assert_eq!(grown, [true, true, false, true, false], "{mode}");
    }
}

#[test]
fn one_limit_bounds_memories_tables_and_the_heap_together() {
    for mode in Mode::tiers() {
        // The stacks count for 2 or 4 MiB.
        let mut store = Store::new(&Engine::new(mode.config().max_store_size(32 << 20)).unwrap(), ());
        let instance = instantiate(&mut store, TAKER, &[]);
        let mut take =
            |what, mib| take(&mut store, instance, what, mib).map_err(|error| *error.downcast_ref::<Trap>().unwrap());
        assert_eq!([take("first", 6), take("second", 6), take("one", 6), take("heap", 6)], [Ok(true); 4], "{mode}");
        assert_eq!([take("first", 7), take("second", 7), take("other", 7)], [Ok(false); 3], "{mode}");
        assert_eq!([take("heap", 13), take("heap", 9)], [Err(Trap::AllocationTooLarge), Ok(true)], "{mode}");
    }
}

#[test]
fn that_limit_bounds_what_instances_start_with() {
    let mut config = Config::new();
    config.max_store_size(1 << 20);
    let functions = format!("(module {})", "(func)".repeat(40_000));
    for text in ["(module (memory 8) (memory 8))", "(module (table 200000 funcref))", &functions] {
        assert!(refusal(&config, text).contains("1048576 (max-store-size)"));
    }
}

#[test]
fn a_growth_that_the_engine_refuses_traps_if_the_host_asked_for_that() {
    type Limit = fn(&mut Config) -> &mut Config;
    let limits: [(&str, Limit, i32); 5] = [
        ("first", |config| config.max_memory_size(1 << 20), 2),
        ("first", |config| config.max_store_size(1 << 20), 2),
        ("first", |config| config, 4097),
        ("one", |config| config.max_total_table_elements(10), 1),
        ("one", |config| config, 80),
    ];
    for (mode, (what, limit, mib)) in Mode::tiers().into_iter().flat_map(|mode| limits.map(|it| (mode.clone(), it))) {
        for traps in [false, true] {
            let limits = StoreLimitsBuilder::new().trap_on_grow_failure(traps).build();
            let mut store = Store::new(&Engine::new(limit(&mut mode.config())).unwrap(), limits);
            store.limiter(|limits| limits);
            let instance = instantiate(&mut store, TAKER, &[]);
            assert_eq!(take(&mut store, instance, what, mib).ok(), (!traps).then_some(false), "{mode}, {what}");
        }
    }
}

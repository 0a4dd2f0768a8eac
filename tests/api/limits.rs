//! Fuel, deadlines and the size of memory.

use patchpoint::{AsContextMut, Caller, Config, Engine, Func, Memory, MemoryType, Store, Tier, Trap};
use patchpoint_tests::Mode;

use crate::instantiate;

/// A turn of `count` is 5 instructions, and `loop` and two `end`s are 3 more.
const COUNT: &str = r#"(module (func (export "count") (param i32)
    (loop (br_if 0 (local.tee 0 (i32.sub (local.get 0) (i32.const 1)))))))"#;

#[test]
fn fuel_is_one_unit_for_each_instruction_in_every_mode() {
    for mode in Mode::all() {
        let mut store = Store::new(&Engine::new(mode.config().consume_fuel(true)).unwrap(), ());
        let count = instantiate(&mut store, COUNT, &[]).get_typed_func::<i32, ()>(&mut store, "count").unwrap();
        for (fuel, left) in
            [(20_000, Some(4997)), (15_003, Some(0)), (15_002, None), (u64::MAX, Some(i64::MAX as u64 - 15_003))]
        {
            store.set_fuel(fuel).unwrap();
            let trap = count.call(&mut store, 3000).err().map(|error| *error.downcast_ref::<Trap>().unwrap());
            let expected = (left.is_none().then_some(Trap::OutOfFuel), left.unwrap_or(0));
            assert_eq!((trap, store.get_fuel().unwrap()), expected, "{mode}");
        }
    }
}

/// Each export makes 300 turns that call the host, and then leaves its code in another way.
const WAYS_OUT: &str = r#"(module (import "" "" (func $host)) (type $other (func (param i32))) (type $box (struct (field i64)))
    (memory 1) (table funcref (elem $turns)) (tag $tag) (global $zero (mut i32) (i32.const 0)) (global $kept (mut anyref) (ref.null any))
    (func $turns (local $i i32)
      (loop (call $host) (global.set $kept (struct.new_default $box))
            (br_if 0 (i32.ne (local.tee $i (i32.add (local.get $i) (i32.const 1))) (i32.const 300)))))
    (func $throws (call $turns) (throw $tag))
    (func (export "returns") (call $turns) (drop (memory.grow (global.get $zero))))
    (func (export "catches") (block (try_table (catch $tag 0) (call $throws))) (call $turns))
    (func (export "throws") (call $throws))
    (func (export "faults") (call $turns) (drop (i32.load offset=65536 (global.get $zero))))
    (func (export "divides") (call $turns) (drop (i32.div_u (i32.const 1) (global.get $zero))))
    (func (export "mistakes") (call $turns) (call_indirect (type $other) (i32.const 0) (global.get $zero))))"#;

#[test]
fn the_host_sees_and_sets_the_fuel_wherever_code_leaves() {
    let fuel_seen = |mode: &Mode| {
        let mut store = Store::new(&Engine::new(mode.config().consume_fuel(true)).unwrap(), Vec::new());
        let host = Func::wrap(&mut store, |mut caller: Caller<'_, Vec<u64>>| {
            let left = caller.get_fuel().unwrap();
            caller.data_mut().push(left);
            caller.set_fuel(left + 1000).unwrap();
        });
        let instance = instantiate(&mut store, WAYS_OUT, &[host.into()]);
        for name in ["returns", "catches", "throws", "faults", "divides", "mistakes"].repeat(2) {
            store.set_fuel(5000).unwrap();
            let outcome = instance.get_typed_func::<(), ()>(&mut store, name).unwrap().call(&mut store, ());
            assert_eq!(outcome.is_ok(), matches!(name, "returns" | "catches"), "{mode}: {name}");
            let left = store.get_fuel().unwrap();
            store.data_mut().push(left);
        }
        store.into_data()
    };
    let expected = fuel_seen(&Mode::only(Tier::Stack));
    // `returns` has 5 instructions, `loop` is one, and a turn has 10.
    assert_eq!(expected[..2], [5000 - 16, 6000 - 26]);
    Mode::all().iter().for_each(|mode| assert!(fuel_seen(mode) == expected, "{mode}"));
}

#[test]
fn a_deadline_that_a_host_function_moves_holds_for_its_callers() {
    const CALLS: &str = r#"(module (import "" "" (func $host)) (func (export "loop") (loop (call $host) (br 0))))"#;
    for mode in Mode::main() {
        let mut store = Store::new(&Engine::new(mode.config().epoch_interruption(true)).unwrap(), 0);
        let host = Func::wrap(&mut store, |mut caller: Caller<'_, u32>| {
            *caller.data_mut() += 1;
            caller.engine().increment_epoch();
            let ticks = u64::from(*caller.data() < 5000);
            caller.as_context_mut().set_epoch_deadline(ticks);
        });
        store.set_epoch_deadline(1);
        let instance = instantiate(&mut store, CALLS, &[host.into()]);
        let error = instance.get_typed_func::<(), ()>(&mut store, "loop").unwrap().call(&mut store, ()).unwrap_err();
        assert_eq!((error.downcast_ref(), *store.data()), (Some(&Trap::Interrupt), 5000), "{mode}");
    }
}

#[test]
fn fuel_needs_an_engine_that_consumes_it() {
    assert!(Store::<()>::default().set_fuel(1).unwrap_err().to_string().contains("consume_fuel"));
}

#[test]
fn a_deadline_ends_a_loop_and_a_chain_of_tail_calls() {
    const ENDLESS: &str = r#"(module (import "" "" (func $started))
        (func (export "loop") (call $started) (loop (br 0)))
        (func $again (return_call $again))
        (func (export "tail") (call $started) (call $again)))"#;
    for mode in Mode::main() {
        let engine = Engine::new(mode.config().epoch_interruption(true)).unwrap();
        let mut store = Store::new(&engine, ());
        let started = Func::wrap(&mut store, move || {
            let engine = engine.clone();
            std::thread::spawn(move || {
                std::thread::sleep(std::time::Duration::from_millis(20));
                engine.increment_epoch();
            });
        });
        let instance = instantiate(&mut store, ENDLESS, &[started.into()]);
        for name in ["loop", "tail"] {
            store.set_epoch_deadline(1);
            let error = instance.get_typed_func::<(), ()>(&mut store, name).unwrap().call(&mut store, ()).unwrap_err();
            assert_eq!(error.downcast_ref(), Some(&Trap::Interrupt), "{mode}");
        }
    }
}

#[test]
fn a_memory_stays_within_its_limit() {
    let mut store = Store::new(&Engine::new(Config::new().max_memory_size(3 << 16)).unwrap(), ());
    assert!(Memory::new(&mut store, MemoryType::new(4, None)).unwrap_err().to_string().contains("limit"));
    let memory = Memory::new(&mut store, MemoryType::new(1, Some(10))).unwrap();
    assert_eq!([3, 2, 1].map(|pages| memory.grow(&mut store, pages).ok()), [None, Some(1), None]);
}

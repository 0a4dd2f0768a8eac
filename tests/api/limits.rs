//! Fuel, deadlines and the size of memory.

use patchpoint::{Config, Engine, Func, Memory, MemoryType, Store, Trap};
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

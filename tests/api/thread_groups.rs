//! Stores that end together and share their limits.

use std::sync::mpsc;

use patchpoint::{Engine, Func, Instance, MemoryType, Module, SharedMemory, Store, ThreadGroup, Trap};
use patchpoint_tests::Mode;

use crate::{in_every_mode, instantiate};

fn member(group: &ThreadGroup, engine: &Engine) -> Store<()> {
    let mut store = Store::new(engine, ());
    group.add(&mut store).unwrap();
    store
}

#[test]
fn its_end_stops_code_that_loops_recurses_or_waits() {
    const TEXT: &str = r#"(module (import "" "" (func $started)) (memory 1 1 shared)
        (func (export "loop") (call $started) (loop (br 0)))
        (func $again (return_call $again)) (func (export "recurse") (call $started) (call $again))
        (func (export "wait") (call $started) (drop (memory.atomic.wait32 (i32.const 0) (i32.const 0) (i64.const -1)))))"#;
    in_every_mode(|engine| {
        let (group, module, (started, starts)) =
            (ThreadGroup::new(engine), Module::new(engine, TEXT).unwrap(), mpsc::channel());
        let run = |name: &str| {
            let (mut store, started) = (member(&group, engine), started.clone());
            let imports = [Func::wrap(&mut store, move || started.send(()).unwrap()).into()];
            let function =
                Instance::new(&mut store, &module, &imports).unwrap().get_typed_func::<(), ()>(&store, name).unwrap();
            let first = function.call(&mut store, ());
            // A new deadline does not bring it back.
            store.set_epoch_deadline(100);
            [first, function.call(&mut store, ())].map(|outcome| *outcome.unwrap_err().downcast_ref::<Trap>().unwrap())
        };
        std::thread::scope(|scope| {
            let threads = ["loop", "recurse", "wait"].map(|name| scope.spawn(move || run(name)));
            assert_eq!((starts.iter().take(3).count(), group.has_ended()), (3, false));
            group.end();
            assert_eq!(threads.map(|thread| thread.join().unwrap()), [[Trap::Interrupt; 2]; 3]);
        });
        assert_eq!(run("loop"), [Trap::Interrupt; 2]);
    });
}

#[test]
fn its_stores_use_one_supply_of_fuel() {
    const TEXT: &str = r#"(module (func (export "run") (param i32) (loop (br_if 0 (local.tee 0 (i32.sub (local.get 0) (i32.const 1)))))))"#;
    const FUEL: u64 = 1_000_000;
    for mode in Mode::tiers() {
        let engine = Engine::new(mode.config().consume_fuel(true)).unwrap();
        let run = |store: &mut Store<()>, turns: u32| {
            instantiate(store, TEXT, &[]).get_typed_func::<u32, ()>(&*store, "run").unwrap().call(store, turns)
        };
        let (group, mut alone, mut first) =
            (ThreadGroup::new(&engine), Store::new(&engine, ()), Store::new(&engine, ()));
        [&mut alone, &mut first].into_iter().for_each(|store| store.set_fuel(FUEL).unwrap());
        run(&mut alone, 10_000).unwrap();
        let cost = FUEL - alone.get_fuel().unwrap();

        group.add(&mut first).unwrap();
        std::thread::scope(|scope| {
            (0..3).for_each(|_| _ = scope.spawn(|| run(&mut member(&group, &engine), 10_000).unwrap()))
        });
        assert_eq!(first.get_fuel().unwrap(), FUEL - 3 * cost, "{mode}");
        let error = run(&mut member(&group, &engine), u32::MAX).unwrap_err();
        assert_eq!((error.downcast_ref(), first.get_fuel().unwrap()), (Some(&Trap::OutOfFuel), 0), "{mode}");
        first.set_fuel(cost).unwrap();
        run(&mut member(&group, &engine), 10_000).unwrap();
    }
}

#[test]
fn one_limit_on_size_covers_all_its_stores_and_counts_their_memory_once() {
    const TEXT: &str = r#"(module (import "" "" (memory 1 1000 shared)) (type $bytes (array i8)) (global $kept (mut anyref) (ref.null any))
        (func (export "grow") (param i32) (result i32) (memory.grow (local.get 0)))
        (func (export "keep") (param i32) (result i32)
          (global.set $kept (array.new_default $bytes (i32.shl (local.get 0) (i32.const 16)))) (i32.const 0)))"#;
    // That is 256 pages, of which the stacks of each store take 4.
    let engine = Engine::new(Mode::default().config().max_store_size(16 << 20).max_wasm_stack(64 << 10)).unwrap();
    let (group, memory) =
        (ThreadGroup::new(&engine), SharedMemory::new(&engine, MemoryType::shared(100, 1000)).unwrap());
    let call = |store: &mut Store<()>, name: &str, pages: i32| {
        let instance = instantiate(store, TEXT, &[memory.clone().into()]);
        instance.get_typed_func::<i32, i32>(&*store, name).unwrap().call(store, pages).ok()
    };
    let [mut first, mut second, mut third] = [(); 3].map(|()| member(&group, &engine));
    assert_eq!(call(&mut first, "grow", 50), Some(100));
    assert_eq!(call(&mut second, "keep", 60), Some(0));
    assert_eq!([call(&mut third, "keep", 60), call(&mut third, "grow", 60)], [None, Some(-1)]);
    // The heap goes with its store, and the pages of the memory stay.
    drop((first, second));
    assert_eq!([call(&mut third, "grow", 60), call(&mut third, "grow", 60)], [Some(150), Some(-1)]);

    let joined = |_| Some(Store::new(&engine, ())).and_then(|mut store| group.add(&mut store).ok().map(|()| store));
    let others: Vec<_> = (0..20).map_while(joined).collect();
    assert!((8..=10).contains(&others.len()), "{}", others.len());
}

#[test]
fn a_store_joins_one_group_of_its_engine_before_it_has_an_instance() {
    let (engine, mut foreign) = (Engine::default(), Store::<()>::default());
    let (group, mut used) = (ThreadGroup::new(&engine), Store::new(&engine, ()));
    instantiate(&mut used, "(module)", &[]);
    let refusals =
        [(&mut foreign, "different engines"), (&mut used, "before it has"), (&mut member(&group, &engine), "only one")];
    for (store, reason) in refusals {
        assert!(group.add(store).unwrap_err().to_string().contains(reason), "{reason}");
    }
}

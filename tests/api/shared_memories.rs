//! `SharedMemory`, and waiting on one.

use std::time::Duration;

use patchpoint::{
    Engine, Extern, Instance, Linker, Memory, MemoryType, Module, SharedMemory, Store, Trap, UpdateDeadline, WaitResult,
};
use patchpoint_tests::Mode;

use crate::{in_every_mode, instantiate};

const WAITER: &str = r#"(module (import "" "" (memory 1 4 shared))
    (func (export "wait") (param i32) (result i32) (memory.atomic.wait32 (local.get 0) (i32.const 0) (i64.const -1)))
    (func (export "notify") (param i32) (result i32) (memory.atomic.notify offset=8 (i32.const 0) (local.get 0))))"#;

fn new_memory(engine: &Engine) -> SharedMemory {
    SharedMemory::new(engine, MemoryType::shared(1, 4)).unwrap()
}

/// Calls `notify` until it has woken so many, none of which it may count twice.
fn wake(count: u32, mut notify: impl FnMut(u32) -> u32) {
    let mut left = count;
    while left > 0 {
        std::thread::yield_now();
        left = left.checked_sub(notify(left)).unwrap();
    }
}

#[test]
fn it_is_made_only_where_it_is_allowed_and_by_its_own_type() {
    let (mut store, ty) = (Store::<()>::default(), MemoryType::shared(1, 4));
    let module = Module::new(store.engine(), "(module (memory 1 1 shared))").unwrap();
    for error in [
        SharedMemory::new(store.engine(), ty.clone()).unwrap_err(),
        Instance::new(&mut store, &module, &[]).unwrap_err(),
    ] {
        assert!(error.to_string().contains("Config::shared_memory"), "{error}");
    }
    let engine = Mode::default().engine();
    assert!(
        SharedMemory::new(&engine, MemoryType::new(1, Some(4))).unwrap_err().to_string().contains("must be shared")
    );
    assert!(SharedMemory::new(&engine, MemoryType::shared(2, 1)).unwrap_err().to_string().contains("maximum"));
    assert!(Memory::new(Store::new(&engine, ()), ty).unwrap_err().to_string().contains("SharedMemory::new"));
    let error = Linker::new(store.engine()).define(&store, "", "", new_memory(&engine)).unwrap_err();
    assert!(error.to_string().contains("different engines"), "{error}");

    let unshared = Module::new(&engine, r#"(module (import "" "" (memory 1 4)))"#).unwrap();
    let error = Instance::new(Store::new(&engine, ()), &unshared, &[new_memory(&engine).into()]).unwrap_err();
    assert!(error.to_string().contains("expected (memory 1 4), found (memory 1 4 shared)"), "{error}");
}

#[test]
fn an_export_outlives_its_store_and_never_moves() {
    let mut store = Store::new(&Mode::default().engine(), ());
    let instance =
        instantiate(&mut store, r#"(module (memory (export "m") 1 300 shared) (data (i32.const 5) "hi"))"#, &[]);
    assert!(instance.get_memory(&store, "m").is_none());
    let memory = instance.get_shared_memory(&store, "m").unwrap();
    assert_eq!(instance.get_export(&store, "m"), Some(Extern::SharedMemory(memory.clone())));
    drop(store);

    let (start, mut bytes) = (memory.data().as_ptr(), [0; 2]);
    assert_eq!((memory.grow(299).unwrap(), memory.grow(0).unwrap(), memory.grow(1).ok()), (1, 300, None));
    assert_eq!((memory.size(), memory.data_size(), memory.ty()), (300, 300 << 16, MemoryType::shared(300, 300)));
    assert_eq!((memory.data().as_ptr(), memory.data().len()), (start, 300 << 16));
    memory.read(5, &mut bytes).unwrap();
    assert_eq!(&bytes, b"hi");
    assert!(memory.write((300 << 16) - 2, &bytes).is_ok() && memory.write((300 << 16) - 1, &bytes).is_err());
    assert!(memory.read(usize::MAX, &mut bytes).is_err());
}

/// Each way to the new page comes first once, since any of them tells the instance of the growth.
#[test]
fn code_sees_a_growth_that_its_store_did_not_make() {
    let uses = [
        "(i32.load8_u $m (local.get $at))",
        "(v128.store $m (local.get $at) (v128.const i64x2 0 0)) (i32.const 0)",
        "(i32.atomic.rmw.add $m (local.get $at) (i32.const 0))",
        "(memory.fill $m (local.get $at) (i32.const 0) (local.get $length)) (i32.const 0)",
        "(memory.copy $m $m (i32.const 0) (local.get $at) (local.get $length)) (i32.const 0)",
        "(memory.copy $m $m (local.get $at) (i32.const 0) (i32.const 12)) (i32.const 0)",
        "(memory.init $m $zeros (local.get $at) (i32.const 0) (i32.const 2)) (i32.const 0)",
        "(i32.div_u (i32.const 0) (i32.gt_u (memory.size $m) (i32.shr_u (local.get $at) (i32.const 16))))",
    ];
    let function =
        |(index, body)| format!(r#"(func (export "{index}") (param $at i32) (param $length i32) (result i32) {body})"#);
    let functions: String = uses.iter().enumerate().map(function).collect();
    for (first, mode) in ["", r#"(import "" "first" (memory 1))"#]
        .iter()
        .flat_map(|it| Mode::main().into_iter().map(move |mode| (it, mode)))
    {
        let mut store = Store::new(&mode.engine(), ());
        let memory = SharedMemory::new(store.engine(), MemoryType::shared(1, 20)).unwrap();
        let imports = [Memory::new(&mut store, MemoryType::new(1, None)).unwrap().into(), memory.clone().into()];
        let text = format!(r#"{first} (import "" "" (memory $m 1 20 shared)) (data $zeros "\00\00") {functions}"#);
        let instance = instantiate(&mut store, &text, &imports[usize::from(first.is_empty())..]);
        for (index, body) in uses.iter().enumerate() {
            let run = instance.get_typed_func::<(u32, u32), u32>(&store, &index.to_string()).unwrap();
            let arguments = (memory.data_size() as u32, 1000);
            assert!((0..4).all(|_| run.call(&mut store, arguments).unwrap_err().is::<Trap>()), "{body}, {mode}");
            memory.grow(1).unwrap();
            assert_eq!(run.call(&mut store, arguments).unwrap(), 0, "{body}, {mode}");
        }
    }
}

#[test]
fn the_host_waits_and_notifies() {
    let memory = new_memory(&Mode::default().engine());
    memory.write(12, &[1]).unwrap();
    assert_eq!(memory.atomic_wait32(8, 0, Some(Duration::from_micros(10))), Ok(WaitResult::TimedOut));
    assert_eq!(memory.atomic_wait64(8, 0, None), Ok(WaitResult::Mismatch));
    assert_eq!(memory.atomic_wait64(4, 0, None), Err(Trap::HeapMisaligned));
    assert_eq!(memory.atomic_wait32(1 << 16, 0, None), Err(Trap::MemoryOutOfBounds));
    assert_eq!(
        [8, 9, u64::MAX - 3].map(|at| memory.atomic_notify(at, 1)),
        [Ok(0), Err(Trap::HeapMisaligned), Err(Trap::MemoryOutOfBounds)]
    );
    std::thread::scope(|scope| {
        let waiter = scope.spawn(|| memory.atomic_wait64(8, 1 << 32, Some(Duration::MAX)));
        wake(1, |count| memory.atomic_notify(8, count).unwrap());
        assert_eq!(waiter.join().unwrap(), Ok(WaitResult::Ok));
    });
}

#[test]
fn a_notify_wakes_as_many_as_it_is_told_and_only_at_its_address() {
    in_every_mode(|engine| {
        let (memory, module) = (new_memory(engine), Module::new(engine, WAITER).unwrap());
        let call = |name: &str, argument: u32| {
            let mut store = Store::new(engine, ());
            let instance = Instance::new(&mut store, &module, &[memory.clone().into()]).unwrap();
            instance.get_typed_func::<u32, u32>(&store, name).unwrap().call(&mut store, argument).unwrap()
        };
        std::thread::scope(|scope| {
            let waiters = [8, 8, 8, 12].map(|address| scope.spawn(move || call("wait", address)));
            assert_eq!(call("notify", 0), 0);
            wake(1, |count| call("notify", count));
            wake(2, |_| call("notify", u32::MAX));
            wake(1, |count| memory.atomic_notify(12, count).unwrap());
            assert_eq!(waiters.map(|waiter| waiter.join().unwrap()), [0; 4]);
        });
    });
}

#[test]
fn a_wait_ends_at_the_deadline_unless_a_callback_gives_more_time() {
    for mode in Mode::tiers() {
        let engine = Engine::new(mode.config().epoch_interruption(true)).unwrap();
        let (memory, mut store) = (new_memory(&engine), Store::new(&engine, ()));
        let text = WAITER.replace("(memory.atomic.wait32", "(call $tick) (memory.atomic.wait32");
        let text = text.replace("(module", r#"(module (import "" "tick" (func $tick))"#);
        let tick =
            patchpoint::Func::wrap(&mut store, |caller: patchpoint::Caller<'_, ()>| caller.engine().increment_epoch());
        let instance = instantiate(&mut store, &text, &[tick.into(), memory.clone().into()]);
        let wait = instance.get_typed_func::<u32, u32>(&store, "wait").unwrap();
        store.set_epoch_deadline(1);
        assert_eq!(wait.call(&mut store, 8).unwrap_err().downcast_ref(), Some(&Trap::Interrupt), "{mode}");
        assert_eq!(memory.atomic_notify(8, 1), Ok(0), "{mode}");

        store.set_epoch_deadline(1);
        store.epoch_deadline_callback(move |_| {
            assert_eq!(memory.atomic_notify(8, 1), Ok(1));
            Ok(UpdateDeadline::Continue(1))
        });
        assert_eq!(wait.call(&mut store, 8).unwrap(), 0, "{mode}");
    }
}

//! Async calls and host functions.

use std::pin::{Pin, pin};
use std::sync::Arc;
use std::task::{Context, Poll, Waker};

use patchpoint::{
    Caller, Engine, Func, FuncType, Instance, Linker, Module, Store, Trap, TypedFunc, Val, ValType, bail,
};
use patchpoint_tests::Mode;

use crate::in_every_mode;

/// `sum` keeps a number, a float and an object alive over each wait, at the bottom of a recursion.
const PROGRAM: &str = r#"(module
  (import "host" "wait" (func $wait (param i32) (result i32)))
  (type $box (struct (field i32)))
  (func $sum (export "sum") (param $n i32) (param $depth i32) (result i32) (local $sum i32) (local $half f64) (local $box (ref $box))
    (if (local.get $depth) (then
      (local.set $box (struct.new $box (i32.const 1000)))
      (return (i32.add (call $sum (local.get $n) (i32.sub (local.get $depth) (i32.const 1))) (struct.get $box 0 (local.get $box))))))
    (loop $again
      (local.set $box (struct.new $box (local.get $sum)))
      (local.set $half (f64.add (local.get $half) (f64.const 0.5)))
      (local.set $sum (i32.add (call $wait (local.get $n)) (struct.get $box 0 (local.get $box))))
      (br_if $again (local.tee $n (i32.sub (local.get $n) (i32.const 1)))))
    (i32.add (local.get $sum) (i32.trunc_f64_s (local.get $half))))
  (func (export "catching") (result i32)
    (block (try_table (catch_all 0) (return (call $wait (i32.const 1)))))
    (i32.const -1)))"#;

/// What `sum` gives if `wait` doubles its argument.
fn expected(n: i32, depth: i32) -> i32 {
    n * (n + 1) + n / 2 + 1000 * depth
}

/// Is pending once.
pub async fn yield_now() {
    let mut has_yielded = false;
    std::future::poll_fn(|_| if std::mem::replace(&mut has_yielded, true) { Poll::Ready(()) } else { Poll::Pending })
        .await
}

pub fn poll<F: Future + ?Sized>(future: Pin<&mut F>) -> Poll<F::Output> {
    future.poll(&mut Context::from_waker(Waker::noop()))
}

/// Its output, and how often it was pending.
pub fn finish<F: Future>(future: F) -> (F::Output, usize) {
    let mut future = pin!(future);
    (0..)
        .find_map(|count| if let Poll::Ready(output) = poll(future.as_mut()) { Some((output, count)) } else { None })
        .unwrap()
}

fn start<T: 'static>(store: &mut Store<T>, wait: Func) -> (Instance, TypedFunc<(i32, i32), i32>) {
    let instance = crate::instantiate(store, PROGRAM, &[wait.into()]);
    (instance, instance.get_typed_func(store, "sum").unwrap())
}

/// Collects and waits, and then doubles.
fn doubling(store: &mut Store<()>) -> Func {
    Func::wrap_async(store, |mut caller, (n,): (i32,)| {
        Box::new(async move {
            caller.gc(None)?;
            yield_now().await;
            Ok(2 * n)
        })
    })
}

#[test]
fn a_call_waits_for_its_host_function_in_every_mode() {
    in_every_mode(|engine| {
        let mut store = Store::new(engine, ());
        let wait = doubling(&mut store);
        let sum = start(&mut store, wait).1;
        for depth in [0, 20] {
            let (result, waits) = finish(sum.call_async(&mut store, (30, depth)));
            assert_eq!((result.unwrap(), waits), (expected(30, depth), 30));
        }
    });
}

#[test]
fn a_call_may_go_on_on_another_thread_at_each_poll() {
    for mode in Mode::tiers() {
        let mut store = Store::new(&mode.engine(), ());
        let wait = doubling(&mut store);
        let sum = start(&mut store, wait).1;
        let mut call = pin!(sum.call_async(&mut store, (10, 3)));
        let result = loop {
            let step = std::thread::scope(|scope| scope.spawn(|| poll(call.as_mut())).join().unwrap());
            if let Poll::Ready(result) = step {
                break result;
            }
        };
        assert_eq!(result.unwrap(), expected(10, 3), "{mode}");
    }
}

#[test]
fn a_host_function_may_make_an_async_call_of_its_own() {
    in_every_mode(|engine| {
        let mut store = Store::new(engine, ());
        let wait = doubling(&mut store);
        let inner = start(&mut store, wait).1;
        let nested = Func::wrap_async(&mut store, move |mut caller, (n,): (i32,)| {
            Box::new(async move { Ok(inner.call_async(&mut caller, (4, 2)).await? - expected(4, 2) + 2 * n) })
        });
        let outer = start(&mut store, nested).1;
        let (result, waits) = finish(outer.call_async(&mut store, (5, 3)));
        assert_eq!((result.unwrap(), waits), (expected(5, 3), 20));
    });
}

#[test]
fn dropping_a_suspended_call_drops_the_hosts_future_and_runs_no_handler() {
    in_every_mode(|engine| {
        let mut store = Store::new(engine, Arc::new(()));
        let wait = Func::wrap_async(&mut store, |caller, (n,): (i32,)| {
            let held = caller.data().clone();
            Box::new(async move {
                yield_now().await;
                drop(held);
                2 * n
            })
        });
        let (instance, sum) = start(&mut store, wait);
        let (token, catching) = (store.data().clone(), instance.get_typed_func::<(), i32>(&store, "catching").unwrap());
        for _ in 0..5 {
            let mut call = Box::pin(catching.call_async(&mut store, ()));
            assert!(poll(call.as_mut()).is_pending());
            assert_eq!(Arc::strong_count(&token), 3);
            drop(call);
            assert_eq!(Arc::strong_count(&token), 2);
            drop(sum.call_async(&mut store, (1, 1)));
        }
        assert_eq!(finish(sum.call_async(&mut store, (6, 2))).0.unwrap(), expected(6, 2));
    });
}

#[test]
fn errors_panics_and_overflows_come_out_of_an_async_call() {
    for mode in Mode::tiers() {
        let mut store = Store::new(&mode.engine(), ());
        let wait = Func::wrap_async(&mut store, |_, (n,): (i32,)| {
            Box::new(async move {
                yield_now().await;
                match n {
                    7 => bail!("no sevens"),
                    8 => std::panic::resume_unwind(Box::new(8)),
                    _ => Ok(2 * n),
                }
            })
        });
        let sum = start(&mut store, wait).1;
        let mut call = |arguments| finish(sum.call_async(&mut store, arguments)).0;
        assert_eq!(call((7, 2)).unwrap_err().to_string(), "no sevens");
        let panic = std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| call((8, 2)))).unwrap_err();
        assert_eq!(panic.downcast_ref(), Some(&8));
        assert_eq!(call((1, i32::MAX)).unwrap_err().downcast_ref(), Some(&Trap::StackOverflow));
        assert_eq!(call((6, 2)).unwrap(), expected(6, 2));
        assert!(sum.call(&mut store, (1, 0)).unwrap_err().to_string().contains("use `call_async`"));
    }
}

#[test]
fn a_start_function_and_untyped_functions_wait_too() {
    let engine = Engine::default();
    let text = r#"(module (import "host" "get" (func $get (result i64))) (global $it (mut i64) (i64.const 0))
        (func $start (global.set $it (call $get))) (start $start)
        (func (export "both") (result i64 i64) (global.get $it) (call $get)))"#;
    let (module, mut linker) = (Module::new(&engine, text).unwrap(), Linker::<i64>::new(&engine));
    let ty = FuncType::new(&engine, [], [ValType::I64]);
    let definition = linker.func_new_async("host", "get", ty, |mut caller: Caller<'_, i64>, _, results| {
        Box::new(async move {
            yield_now().await;
            *caller.data_mut() += 1;
            results[0] = Val::I64(*caller.data());
            Ok(())
        })
    });
    definition.unwrap();
    let (mut store, mut results) = (Store::new(&engine, 40), [Val::I32(0); 2]);
    let instance = finish(linker.instantiate_async(&mut store, &module)).0.unwrap();
    finish(instance.get_func(&store, "both").unwrap().call_async(&mut store, &[], &mut results)).0.unwrap();
    assert_eq!(results.map(|value| value.unwrap_i64()), [41, 42]);
}

#[cfg(target_os = "linux")]
#[test]
fn ten_thousand_suspended_calls_take_little_memory() {
    const CALLS: usize = 10_000;
    let resident = || {
        let status = std::fs::read_to_string("/proc/self/status").unwrap();
        status.split_once("VmRSS:").unwrap().1.split_whitespace().next().unwrap().parse::<usize>().unwrap()
    };
    crate::in_own_process(|| {
        let engine = Engine::default();
        let (module, before) = (Module::new(&engine, PROGRAM).unwrap(), resident());
        let call = async || {
            let mut store = Store::new(&engine, ());
            let wait = doubling(&mut store);
            let sum =
                Instance::new(&mut store, &module, &[wait.into()])?.get_typed_func::<(i32, i32), i32>(&store, "sum")?;
            sum.call_async(&mut store, (3, 5)).await
        };
        let mut calls: Vec<_> = (0..CALLS).map(|_| Box::pin(call())).collect();
        for _ in 0..3 {
            assert!(calls.iter_mut().all(|call| poll(call.as_mut()).is_pending()));
            let each = (resident() - before) / CALLS;
            println!("{each} KiB for each call, with its store");
            assert!(each < 64);
        }
        assert!(calls.into_iter().all(|call| finish(call).0.unwrap() == expected(3, 5)));
    });
}

//! What a host pays: for a call into Wasm, for a call out of it, for an instance in a new store, for that
//! with its first call, and for an async call.
//!
//! With `--features rivals`, the same code runs on Wasmi and on Wasmtime too.

use std::hint::black_box;
use std::task::{Context, Poll, Waker};

use criterion::{Criterion, Throughput};
use patchpoint_benches::binary;

const MODULE: &str = r#"(module
  (import "host" "add" (func $host (param i32 i32) (result i32)))
  (memory (export "memory") 1)
  (data (i32.const 1024) "a few bytes of data")
  (table funcref (elem $add $calls))
  (global (mut i32) (i32.const 65536))
  (func $add (export "add") (param i32 i32) (result i32) (i32.add (local.get 0) (local.get 1)))
  (func $calls (export "calls") (param $n i32) (result i32) (local $sum i32)
    (loop $again
      (local.set $sum (call $host (local.get $sum) (i32.const 3)))
      (br_if $again (local.tee $n (i32.sub (local.get $n) (i32.const 1)))))
    (local.get $sum)))"#;

const CALLS: i32 = 1000;

macro_rules! measure {
    ($criterion:ident, $library:ident, $instantiate:ident) => {{
        use $library::{Caller, Engine, Linker, Module, Store};
        let (name, engine) = (stringify!($library), Engine::default());
        let (module, mut linker) = (Module::new(&engine, binary(MODULE)).unwrap(), Linker::new(&engine));
        let add = |mut caller: Caller<'_, u64>, a: i32, b: i32| {
            *caller.data_mut() += 1;
            a + b
        };
        linker.func_wrap("host", "add", add).unwrap();
        let mut store = Store::new(&engine, 0);
        let instance = linker.$instantiate(&mut store, &module).unwrap();

        let add = instance.get_typed_func::<(i32, i32), i32>(&mut store, "add").unwrap();
        $criterion.benchmark_group("call from the host").bench_function(name, |bencher| {
            bencher.iter(|| assert_eq!(add.call(&mut store, black_box((2, 3))).unwrap(), 5))
        });
        let calls = instance.get_typed_func::<i32, i32>(&mut store, "calls").unwrap();
        $criterion
            .benchmark_group("calls to the host")
            .throughput(Throughput::Elements(CALLS as u64))
            .bench_function(name, |bencher| {
                bencher.iter(|| assert_eq!(calls.call(&mut store, CALLS).unwrap(), 3 * CALLS))
            });
        $criterion.benchmark_group("instance").bench_function(name, |bencher| {
            bencher.iter(|| linker.$instantiate(&mut Store::new(&engine, 0), &module).unwrap())
        });
        $criterion.benchmark_group("instance and call").bench_function(name, |bencher| {
            bencher.iter(|| {
                let mut store = Store::new(&engine, 0);
                let instance = linker.$instantiate(&mut store, &module).unwrap();
                let add = instance.get_typed_func::<(i32, i32), i32>(&mut store, "add").unwrap();
                assert_eq!(add.call(&mut store, black_box((2, 3))).unwrap(), 5)
            })
        });
    }};
}

/// An async call whose host function is pending once. Wasmi has none.
macro_rules! measure_async {
    ($criterion:ident, $library:ident) => {{
        use $library::{Engine, Func, Instance, Module, Store};
        let mut store = Store::new(&Engine::default(), ());
        let module = Module::new(store.engine(), binary(MODULE)).unwrap();
        let add = Func::wrap_async(&mut store, |_, (a, b): (i32, i32)| {
            let mut steps = [Poll::Pending, Poll::Ready(a + b)].into_iter();
            Box::new(std::future::poll_fn(move |_| steps.next().unwrap()))
        });
        let instance = finish(Instance::new_async(&mut store, &module, &[add.into()])).unwrap();
        let calls = instance.get_typed_func::<i32, i32>(&mut store, "calls").unwrap();
        $criterion.benchmark_group("async call").bench_function(stringify!($library), |bencher| {
            bencher.iter(|| assert_eq!(finish(calls.call_async(&mut store, black_box(1))).unwrap(), 3))
        });
    }};
}

fn finish<F: Future>(future: F) -> F::Output {
    let mut future = std::pin::pin!(future);
    loop {
        if let Poll::Ready(output) = future.as_mut().poll(&mut Context::from_waker(Waker::noop())) {
            return output;
        }
    }
}

fn main() {
    let mut criterion = Criterion::default().configure_from_args();
    measure!(criterion, patchpoint, instantiate);
    measure_async!(criterion, patchpoint);
    assert_eq!(ported::run(), ported::EXPECTED);
    #[cfg(feature = "rivals")]
    {
        assert_eq!(original::run(), original::EXPECTED);
        measure!(criterion, wasmi, instantiate_and_start);
        measure!(criterion, wasmtime, instantiate);
        measure_async!(criterion, wasmtime);
    }
    criterion.final_summary();
}

/// A host that was written for Wasmi runs with only its imports changed, and these two calls.
mod ported {
    use patchpoint::{Caller, Config, Engine, Extern, Linker, Module, Store, StoreLimits, StoreLimitsBuilder, Val};
    include!("src/wasmi_host.rs");

    fn engine(config: &Config) -> Engine {
        Engine::new(config).unwrap()
    }

    fn instantiate(linker: &Linker<State>, store: &mut Store<State>, module: &Module) -> patchpoint::Instance {
        linker.instantiate(store, module).unwrap()
    }
}

#[cfg(feature = "rivals")]
mod original {
    use wasmi::{Caller, Config, Engine, Extern, Linker, Module, Store, StoreLimits, StoreLimitsBuilder, Val};
    include!("src/wasmi_host.rs");

    fn engine(config: &Config) -> Engine {
        Engine::new(config)
    }

    fn instantiate(linker: &Linker<State>, store: &mut Store<State>, module: &Module) -> wasmi::Instance {
        linker.instantiate_and_start(store, module).unwrap()
    }
}

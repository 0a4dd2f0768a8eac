//! Loading a module, running it hot and dropping it leaves nothing behind. `SEEDS=0..10000` makes that many rounds.

use std::time::Duration;

use patchpoint::wasi::WasiThreads;
use patchpoint::{Config, Engine, Instance, Linker, Module, Store, Tier};
use patchpoint_tests::{Mode, seeds};

use crate::in_own_process;

/// No two rounds have the same type, since types are shared by the whole process.
fn program(round: u64) -> String {
    let fields: String = (0..16).map(|bit| if round >> bit & 1 == 0 { " i32" } else { " i64" }).collect();
    format!(
        r#"(module (type $own (struct (field{fields}))) (memory 5) (table funcref (elem $step)) (tag $tag)
            (global $last (mut anyref) (ref.null any))
            (func $step (param i32) (result i32) (i32.add (local.get 0) (i32.load (i32.const 0))))
            (func (export "run") (param $turns i32) (result i32) (local $sum i32)
              (i32.store (i32.const 0) (i32.const 3))
              (global.set $last (struct.new_default $own))
              (block (try_table (catch_all 0) (throw $tag)))
              (loop $again
                (local.set $sum (call_indirect (param i32) (result i32) (local.get $sum) (i32.const 0)))
                (br_if $again (local.tee $turns (i32.sub (local.get $turns) (i32.const 1)))))
              (local.get $sum)))"#
    )
}

fn round(engine: &Engine, number: u64) {
    let module = Module::new(engine, program(number)).unwrap();
    let mut store = Store::new(engine, ());
    let run = Instance::new(&mut store, &module, &[]).unwrap().get_typed_func::<i32, i32>(&store, "run").unwrap();
    let is_hot = (0..100_000).any(|_| {
        assert_eq!(run.call(&mut store, 2000).unwrap(), 6000);
        std::thread::sleep(Duration::from_micros(100));
        module.stats().last().unwrap().tier == Mode::top_tier()
    });
    assert!(is_hot);
}

#[derive(Debug)]
struct Usage {
    allocated_bytes: usize,
    resident_kib: usize,
    mappings: usize,
    threads: usize,
    descriptors: usize,
}

impl Usage {
    fn now() -> Self {
        let status = std::fs::read_to_string("/proc/self/status").unwrap();
        let field = |name| status.split_once(name).unwrap().1.split_whitespace().next().unwrap().parse().unwrap();
        // SAFETY: it has no preconditions.
        let heap = unsafe { libc::mallinfo2() };
        Self {
            allocated_bytes: heap.uordblks + heap.hblkhd,
            resident_kib: field("VmRSS:"),
            mappings: std::fs::read_to_string("/proc/self/maps").unwrap().lines().count(),
            threads: field("Threads:"),
            descriptors: std::fs::read_dir("/proc/self/fd").unwrap().count(),
        }
    }

    /// The C library keeps arenas and stacks for threads that may come.
    fn is_level_with(&self, earlier: &Self) -> bool {
        self.allocated_bytes <= earlier.allocated_bytes + (32 << 10)
            && self.resident_kib <= earlier.resident_kib + (4 << 10)
            && self.mappings <= earlier.mappings + 24
            && self.threads <= earlier.threads
            && self.descriptors <= earlier.descriptors
    }
}

#[test]
fn memory_mappings_and_threads_stay_flat() {
    in_own_process(stay_flat);
}

fn stay_flat() {
    // Both compile in the background: one engine that lasts, and one with a thread of its own for each round.
    let lasting = Engine::default();
    let both = |number| [&lasting, &Engine::default()].into_iter().for_each(|engine| round(engine, number));
    (60_000..60_030).for_each(both);
    // A thread may still be finishing a compilation, for a module that is gone.
    let pause = || std::thread::sleep(Duration::from_millis(50));
    pause();
    let before = Usage::now();
    seeds(0..200).for_each(both);
    let is_flat = (0..200).any(|_| {
        pause();
        Usage::now().is_level_with(&before)
    });
    println!("before: {before:?}\nafter:  {:?}", Usage::now());
    assert!(is_flat);
}

#[test]
fn a_thousand_short_threads_leave_nothing_behind() {
    const TEXT: &str = r#"(module (import "wasi" "thread-spawn" (func $spawn (param i32) (result i32)))
        (import "env" "memory" (memory 1 1 shared)) (table 100 funcref) (export "spawn" (func $spawn))
        (func (export "wasi_thread_start") (param i32 i32) (drop (i32.atomic.rmw.add (i32.const 0) (local.get 1))))
        (func (export "sum") (result i32) (i32.atomic.load (i32.const 0))))"#;
    in_own_process(|| {
        let engine = Mode::only(Mode::top_tier()).engine();
        let (module, linker, mut store) =
            (Module::new(&engine, TEXT).unwrap(), Linker::new(&engine), Store::new(&engine, ()));
        let threads = WasiThreads::new(&linker, &mut store, &module, move |()| Ok(Store::new(&engine, ()))).unwrap();
        let instance = threads.instantiate(&mut store).unwrap();
        let spawn = instance.get_typed_func::<i32, i32>(&store, "spawn").unwrap();
        let mut run = |batches| {
            for _ in 0..batches {
                assert!((0..4).all(|_| spawn.call(&mut store, 1).unwrap() > 0));
                threads.join();
            }
        };
        run(25);
        let before = Usage::now();
        run(250);
        let is_flat = (0..200).any(|_| {
            std::thread::sleep(Duration::from_millis(20));
            Usage::now().is_level_with(&before)
        });
        println!("before: {before:?}\nafter:  {:?}", Usage::now());
        assert!(is_flat);
        assert_eq!(instance.get_typed_func::<(), i32>(&store, "sum").unwrap().call(&mut store, ()).unwrap(), 1100);
    });
}

/// An allocator may write every zero of a large block, once it has been given one back.
#[test]
fn a_store_keeps_only_the_stack_that_it_used() {
    in_own_process(keep_only_the_used_stack);
}

fn keep_only_the_used_stack() {
    const STORES: usize = 100;
    let text = r#"(module (func $down (export "down") (param i32)
        (if (local.get 0) (then (call $down (i32.sub (local.get 0) (i32.const 1)))))))"#;
    let engine = Engine::new(Config::new().max_tier(Tier::Stack)).unwrap();
    let module = Module::new(&engine, text).unwrap();
    let store_after = |depth: i32| {
        let mut store = Store::new(&engine, ());
        let down = Instance::new(&mut store, &module, &[]).unwrap().get_typed_func::<i32, ()>(&store, "down").unwrap();
        down.call(&mut store, depth).unwrap();
        store
    };
    drop(store_after(10));
    let before = Usage::now().resident_kib;
    drop([100_000; 8].map(store_after));
    let _shallow = [10; STORES].map(store_after);
    let grown = Usage::now().resident_kib.saturating_sub(before);
    assert!(grown < STORES * 100, "{STORES} stores take {grown} KiB");
}

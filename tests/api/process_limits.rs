//! A process that runs into one of the system's limits gets an error with the real cause, and lives.

use patchpoint::{Engine, Instance, Module, Store, Tier, Trap};
use patchpoint_tests::Mode;

use crate::{in_own_process, instantiate};

fn limit(resource: libc::__rlimit_resource_t, most: u64) {
    let limits = libc::rlimit { rlim_cur: most, rlim_max: libc::RLIM_INFINITY };
    // SAFETY: it only reads the limits.
    assert_eq!(unsafe { libc::setrlimit(resource, &limits) }, 0);
}

#[test]
fn a_heap_that_fills_the_address_space_traps() {
    // Arrays of ever more small objects; a list of small objects; a list of large ones.
    let text = r#"(module (type $list (array (mut anyref)))
        (func (export "arrays") (param $n i32) (local $all (ref null $list)) (local $i i32)
          (loop
            (local.set $all (array.new_default $list (local.tee $i (local.get $n))))
            (loop
              (array.set $list (local.get $all) (local.tee $i (i32.sub (local.get $i) (i32.const 1)))
                (array.new_default $list (i32.const 0)))
              (br_if 0 (local.get $i)))
            (local.set $n (i32.mul (array.len (local.get $all)) (i32.const 2)))
            (br 0)))
        (func (export "list") (param $n i32) (local $last anyref)
          (loop (local.set $last (array.new $list (local.get $last) (local.get $n))) (br 0))))"#;
    in_own_process(|| {
        let pages: u64 =
            std::fs::read_to_string("/proc/self/statm").unwrap().split(' ').next().unwrap().parse().unwrap();
        limit(libc::RLIMIT_AS, pages * 4096 + (150 << 20));
        for (name, size) in [("arrays", 1_000_000), ("list", 3), ("list", 1000)] {
            let mut store = Store::new(&Mode::only(Tier::Bytecode).engine(), ());
            let fill = instantiate(&mut store, text, &[]).get_typed_func::<i32, ()>(&store, name).unwrap();
            assert_eq!(fill.call(&mut store, size).unwrap_err().downcast_ref(), Some(&Trap::AllocationTooLarge));
            assert!(Vec::<u8>::new().try_reserve(4 << 20).is_ok(), "{name} left no room");
        }
    });
}

#[test]
fn a_limit_on_files_does_not_reach_instances() {
    in_own_process(|| {
        limit(libc::RLIMIT_FSIZE, 1000);
        let engine = Mode::only(Tier::Native).engine();
        let text = format!(
            r#"(module (memory 16) (data (i32.const 0) "{}") (func (export "get") (result i32) (i32.load8_u (i32.const 999999))))"#,
            "a".repeat(1_000_000)
        );
        let (module, mut store) = (Module::new(&engine, text).unwrap(), Store::new(&engine, ()));
        for _ in 0..3 {
            let get = Instance::new(&mut store, &module, &[]).unwrap().get_typed_func::<(), i32>(&store, "get");
            assert_eq!(get.unwrap().call(&mut store, ()).unwrap(), 97);
        }
    });
}

/// Their memories would reserve more address space than a process has.
#[test]
fn twenty_thousand_live_stores_all_work() {
    in_own_process(|| {
        let engine = Engine::default();
        let module =
            Module::new(&engine, r#"(module (memory 1) (func (export "get") (result i32) (memory.size)))"#).unwrap();
        let mut stores = Vec::new();
        for _ in 0..20_000 {
            let mut store = Store::new(&engine, ());
            let get = Instance::new(&mut store, &module, &[]).unwrap().get_typed_func::<(), i32>(&store, "get");
            assert_eq!(get.unwrap().call(&mut store, ()).unwrap(), 1);
            stores.push(store);
        }
    });
}

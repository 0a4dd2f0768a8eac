//! The collector, and the host's references to what it collects.

use patchpoint::{AnyRef, Caller, Config, Engine, Func, HeapType, I31, Instance, Module, RootScope, Store, Trap, Val};
use patchpoint_tests::Mode;

const PROGRAM: &str = r#"(module
  (import "host" "see" (func $see (param anyref)))
  (type $bytes (array (mut i8)))
  (type $node (struct (field $next (mut (ref null $node))) (field $bytes (ref $bytes))))
  (tag $tag (param (ref $node)))
  (func $node (export "node") (param $length i32) (result (ref $node))
    (struct.new $node (ref.null $node) (array.new_default $bytes (local.get $length))))
  (func (export "length") (param (ref $node)) (result i32) (array.len (struct.get $node $bytes (local.get 0))))
  (func (export "show") (call $see (call $node (i32.const 5))))
  (func (export "garbage") (param $n i32) (param $length i32) (local $it (ref $node))
    (loop $again
      (local.set $it (call $node (local.get $length)))
      (struct.set $node $next (local.get $it) (local.get $it))
      (drop (block (result exnref) (try_table (catch_all_ref 0) (throw $tag (local.get $it))) (unreachable)))
      (br_if $again (local.tee $n (i32.sub (local.get $n) (i32.const 1))))))
  (func (export "hoard") (local $list (ref null $node))
    (loop $again
      (local.set $list (struct.new $node (local.get $list) (array.new_fixed $bytes 0)))
      (br $again))))"#;

/// Its data is what `see` was last given.
fn start(mut config: Config) -> (Store<Option<AnyRef>>, Instance) {
    let engine = Engine::new(config.max_heap_size(1 << 20)).unwrap();
    let mut store = Store::new(&engine, None);
    let see = Func::wrap(&mut store, |mut caller: Caller<'_, _>, it: Option<AnyRef>| *caller.data_mut() = it);
    let instance = Instance::new(&mut store, &Module::new(&engine, PROGRAM).unwrap(), &[see.into()]).unwrap();
    (store, instance)
}

fn call(mut store: impl patchpoint::AsContextMut, instance: Instance, name: &str, arg: Val) -> patchpoint::Result<Val> {
    let mut result = [Val::I32(0)];
    instance.get_func(&mut store, name).unwrap().call(store, &[arg], &mut result).map(|()| result[0])
}

#[test]
fn cycles_and_exceptions_are_freed() {
    for mode in Mode::main() {
        let (mut store, instance) = start(mode.config());
        let garbage = instance.get_typed_func::<(i32, i32), ()>(&mut store, "garbage").unwrap();
        for (count, length) in [(50_000, 1), (5000, 1000), (100, 100_000)] {
            garbage.call(&mut store, (count, length)).unwrap_or_else(|error| panic!("{mode}: {error}"));
        }
    }
}

#[test]
fn many_short_calls_do_not_fill_the_heap() {
    for mode in Mode::main() {
        let (mut store, instance) = start(mode.config());
        let garbage = instance.get_typed_func::<(i32, i32), ()>(&mut store, "garbage").unwrap();
        (0..5000).for_each(|_| garbage.call(&mut store, (1, 1000)).unwrap_or_else(|error| panic!("{mode}: {error}")));
    }
}

#[test]
fn a_full_heap_traps_and_the_store_goes_on() {
    for mode in Mode::main() {
        let (mut store, instance) = start(mode.config());
        let error = instance.get_typed_func::<(), ()>(&mut store, "hoard").unwrap().call(&mut store, ()).unwrap_err();
        assert_eq!(error.downcast_ref(), Some(&Trap::AllocationTooLarge), "{mode}");
        assert!(call(&mut store, instance, "node", Val::I32(1 << 20)).is_err(), "{mode}");
        assert!(call(&mut store, instance, "node", Val::I32(1 << 19)).is_ok(), "{mode}");
    }
}

#[test]
fn the_host_keeps_an_object_until_its_scope_ends() {
    let (mut store, instance) = start(Config::new());
    let kept = call(&mut store, instance, "node", Val::I32(7)).unwrap();
    let mut last = kept;
    for _ in 0..5000 {
        let mut scope = RootScope::new(&mut store);
        last = call(&mut scope, instance, "node", Val::I32(1000)).unwrap();
        assert_eq!(call(&mut scope, instance, "length", last).unwrap().i32(), Some(1000));
    }
    store.gc(None).unwrap();
    assert_eq!(call(&mut store, instance, "length", kept).unwrap().i32(), Some(7));
    call(&mut store, instance, "node", Val::I32(9)).unwrap();
    assert!(call(&mut store, instance, "length", last).unwrap_err().to_string().contains("RootScope"));

    instance.get_typed_func::<(), ()>(&mut store, "show").unwrap().call(&mut store, ()).unwrap();
    assert!(store.data().unwrap().matches_ty(&store, &HeapType::Struct).is_err());
}

#[test]
fn a_reference_of_the_wrong_type_is_refused() {
    let (mut store, instance) = start(Config::new());
    let number = AnyRef::from_i31(&mut store, I31::wrapping_i32(-3));
    assert_eq!(number.as_i31(&store).unwrap(), I31::new_i32(-3));
    for wrong in [Val::AnyRef(Some(number)), Val::AnyRef(None), Val::ExternRef(None), Val::I64(8)] {
        let error = call(&mut store, instance, "length", wrong).unwrap_err();
        assert!(error.to_string().starts_with("type mismatch: expected (ref (struct"), "{error}");
    }
}

#[test]
fn a_long_chain_of_types_is_dropped_without_recursion() {
    let types: String = (0..30_000).map(|index| format!("(type (struct (field (ref {index}))))")).collect();
    let module = Module::new(&Engine::default(), format!("(module (type (struct)) {types} (func (export \"f\")))"));
    assert_eq!(module.as_ref().unwrap().exports().len(), 1);
    std::thread::Builder::new().stack_size(256 << 10).spawn(|| drop(module)).unwrap().join().unwrap();
}

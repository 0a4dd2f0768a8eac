//! What nothing can reach any more is collected: dead slots and registers keep no object, and nor does a host that is done with it.

use std::sync::Arc;

use patchpoint::{AsContextMut, Caller, Engine, ExternRef, Func, RootScope, Store, Val};
use patchpoint_tests::Mode;

use crate::{in_every_mode, instantiate};

/// `$extend` appends 300,000 nodes to a list and keeps only the last. Whatever holds the first holds 5 MB.
const LISTS: &str = r#"
    (type $node (struct (field (mut (ref null $node)))))
    (table funcref (elem $extend $fresh))
    (tag $oops)
    (global $turns (mut i32) (i32.const 300000))
    (func $fresh (result (ref null $node)) (struct.new_default $node))
    (func $hidden (result (ref null $node)) (call_indirect (result (ref null $node)) (i32.const 1)))
    (func $extend (param $last (ref null $node)) (local $turn i32) (local $added (ref null $node))
      (loop
        (struct.set $node 0 (local.get $last) (local.tee $added (struct.new_default $node)))
        (local.set $last (local.get $added))
        (br_if 0 (i32.lt_u (local.tee $turn (i32.add (local.get $turn) (i32.const 1))) (global.get $turns)))))
    (global $head (mut (ref null $node)) (ref.null $node))
    (func $extend_head (global.get $head) (global.set $head (ref.null $node)) (call $extend))
    (func $pass (param (ref null $node)) (call_indirect (param (ref null $node)) (local.get 0) (i32.const 0)) (nop))
    (func $litter (param (ref null $node)) (local i64 i64 i64 i64 i64 i64 anyref anyref anyref anyref)
      (local.set 7 (local.tee 8 (local.tee 9 (local.tee 10 (local.get 0))))))"#;

#[test]
fn dead_slots_and_registers_keep_nothing() {
    let bodies = [
        // An argument that the caller has passed on.
        "(call $extend (call $fresh))",
        "(call $pass (call $hidden))",
        // A local that lived across a call, and is not read again.
        "(local.set $a (call $hidden)) (drop (call $hidden)) (call $pass (local.get $a)) (drop (call $hidden))",
        // One that is written before it is read again, in a loop.
        "(loop (local.set $a (call $hidden)) (drop (call $hidden)) (call $pass (local.get $a))
           (br_if 0 (local.tee $n (i32.eqz (local.get $n)))))",
        // One that only another path reads.
        "(local.set $a (call $hidden)) (drop (call $hidden))
         (if (global.get $turns) (then (call $pass (local.get $a))) (else (drop (call $hidden)) (call $pass (local.get $a))))",
        // What an earlier call left where later frames lie.
        "(global.set $head (call $hidden)) (call $litter (global.get $head)) (call $extend_head)",
        "(block (try_table (catch_all 0) (local.set $a (call $hidden)) (drop (call $hidden)) (call $pass (local.get $a))))",
    ];
    let modes = Mode::main().into_iter().chain([1000, 100_000].map(Mode::tier_up_after));
    for (mode, body) in modes.flat_map(|mode| bodies.map(|body| (mode.clone(), body))) {
        let mut store = Store::new(&Engine::new(mode.config().max_heap_size(1 << 20)).unwrap(), ());
        let text =
            format!(r#"(module {LISTS} (func (export "run") (local $a (ref null $node)) (local $n i32) {body}))"#);
        let run = instantiate(&mut store, &text, &[]).get_typed_func::<(), ()>(&store, "run").unwrap();
        run.call(&mut store, ()).unwrap_or_else(|error| panic!("{mode}: {body}: {error}"));
    }
}

/// In the stressed modes, an object that is wrongly freed is overwritten at once.
#[test]
fn a_local_is_kept_for_any_path_that_reads_it() {
    let bodies = [
        "(call $churn) #",
        "(block (try_table (catch_all 0) (call $churn) (call $throw) (local.set $a (ref.null $box)))) #",
        "(block (try_table (catch $oops 0) (block (try_table (catch $other 0) (call $churn) (call $throw))) (unreachable))) #",
        "try (result i32) (call $churn) (call $throw) (i32.const 0) catch $other (i32.const 0) catch $oops # end",
        "try (result i32) try (call $churn) (call $throw) delegate 0 (i32.const 0) catch_all # end",
        "(loop (if (local.get $n) (then (return #))) (local.set $n (i32.const 1)) (block (call $churn)) (br 0)) (i32.const 0)",
        "(call $churn) (if (local.get $n) (then (local.set $a (ref.null $box)))) #",
        "(call $churn) (if (result i32) (local.get $n) (then (i32.const 0)) (else #))",
        "(block (block (call $churn) (br_table 1 0 (local.get $n))) (return (i32.const 0))) #",
        "(block (call $churn) (br_on_null 0 (global.get $null)) (return (i32.const 0))) #",
        "(block (try_table (catch_all 0) (throw $oops))) #",
    ];
    for (mode, body) in Mode::stressed().into_iter().flat_map(|mode| bodies.map(|body| (mode.clone(), body))) {
        let text = format!(
            r#"(module (type $box (struct (field (mut i32)))) (tag $oops) (tag $other)
              (global $null (mut anyref) (ref.null any))
              (func $churn (global.set $null (struct.new $box (i32.const 0))) (global.set $null (ref.null any)))
              (func $throw (throw $oops))
              (func (export "run") (result i32) (local v128 {}) (local $a (ref null $box)) (local $n i32)
                (global.set $null (local.tee $a (struct.new $box (i32.const 42)))) (global.set $null (ref.null any))
                {}))"#,
            "anyref ".repeat(70),
            body.replace('#', "(struct.get $box 0 (local.get $a))")
        );
        let mut store = Store::new(&mode.engine(), ());
        let run = instantiate(&mut store, &text, &[]).get_typed_func::<(), i32>(&store, "run").unwrap();
        (0..8).for_each(|_| assert_eq!(run.call(&mut store, ()).unwrap(), 42, "{mode}: {body}"));
    }
}

#[test]
fn the_hosts_values_are_dropped_once_nothing_holds_them() {
    for mode in Mode::main() {
        let (mut store, token) = (Store::new(&mode.engine(), ()), Arc::new(()));
        let shared = Arc::downgrade(&token);
        let make = Func::wrap(&mut store, move |caller: Caller<'_, ()>| {
            assert!(shared.strong_count() < 5000);
            ExternRef::new(caller, shared.upgrade().unwrap()).map(Some)
        });
        let text = r#"(module (import "" "" (func $make (result externref)))
            (global $kept (mut externref) (ref.null extern))
            (func (export "run") (result externref) (local $first externref) (local $turn i32)
              (local.set $first (call $make))
              (loop (global.set $kept (call $make))
                (br_if 0 (i32.lt_u (local.tee $turn (i32.add (local.get $turn) (i32.const 1))) (i32.const 20000))))
              (local.get $first)))"#;
        let run = instantiate(&mut store, text, &[make.into()]).get_typed_func::<(), Option<ExternRef>>(&store, "run");
        let mut scope = RootScope::new(&mut store);
        let first = run.unwrap().call(&mut scope, ()).unwrap().unwrap();
        assert!(first.data(&scope).unwrap().unwrap().is::<Arc<()>>());
        drop(scope);
        assert!(first.data(&store).is_err());
        store.gc(None).unwrap();
        assert_eq!(Arc::strong_count(&token), 2, "{mode}");
        drop(store);
        assert_eq!(Arc::strong_count(&token), 1);
    }
}

#[test]
fn exceptions_that_the_host_has_seen_are_collected() {
    in_every_mode(|engine| {
        let (mut store, token) = (Store::new(engine, ()), Arc::new(()));
        let text = r#"(module (tag $oops (param externref))
            (func $throw (export "throw") (param externref) (throw $oops (local.get 0)))
            (func (export "catch") (param externref) (result exnref)
              (try_table (catch_all_ref 0) (call $throw (local.get 0))) (unreachable)))"#;
        let instance = instantiate(&mut store, text, &[]);
        let [throw, catch] = ["throw", "catch"].map(|name| instance.get_func(&store, name).unwrap());
        let mut scope = RootScope::new(&mut store);
        let value = [Val::ExternRef(Some(ExternRef::new(&mut scope, token.clone()).unwrap()))];
        catch.call(&mut scope, &value, &mut [Val::I32(0)]).unwrap();
        throw.call(&mut scope, &value, &mut []).unwrap_err();
        assert!(scope.as_context_mut().take_pending_exception().is_some());
        drop(scope);
        store.gc(None).unwrap();
        assert_eq!(Arc::strong_count(&token), 1);
    });
}

/// Each node of the list has many children that come before the next node, so the marker's stack overflows.
#[test]
fn all_is_kept_when_the_markers_stack_is_full() {
    let text = r#"(module (type $node (array (mut anyref))) (type $box (struct (field i32)))
        (func (export "run") (result i32) (local $list (ref null $node)) (local $node (ref null $node)) (local $n i32)
          (loop
            (local.set $node (array.new $node (struct.new $box (i32.const 1)) (i32.const 100)))
            (array.set $node (local.get $node) (i32.const 0) (struct.new $box (i32.const 3)))
            (array.set $node (local.get $node) (i32.const 99) (local.get $list))
            (local.set $list (local.get $node))
            (br_if 0 (i32.lt_u (local.tee $n (i32.add (local.get $n) (i32.const 1))) (i32.const 30000))))
          (local.set $n (i32.const 0))
          (loop
            (local.set $n (i32.add (local.get $n)
              (struct.get $box 0 (ref.cast (ref $box) (array.get $node (local.get $list) (i32.const 0))))))
            (br_if 0 (i32.eqz (ref.is_null
              (local.tee $list (ref.cast (ref null $node) (array.get $node (local.get $list) (i32.const 99))))))))
          (local.get $n)))"#;
    let mut store = Store::new(&Engine::default(), ());
    let run = instantiate(&mut store, text, &[]).get_typed_func::<(), i32>(&store, "run").unwrap();
    assert_eq!(run.call(&mut store, ()).unwrap(), 90_000);
}

/// Without reuse across sizes, the survivors would hold 45 MB of blocks.
#[test]
fn a_few_survivors_do_not_tie_a_block_to_their_size() {
    let text = r#"(module (type $row (array (mut i64))) (type $rows (array (mut (ref null $row))))
        (func (export "run") (result i64) (local $kept (ref $rows)) (local $batch (ref $rows)) (local $row (ref $row))
          (local $size i32) (local $i i32) (local $count i32) (local $sum i64)
          (local.set $kept (array.new_default $rows (i32.const 3000)))
          (loop
            (local.set $batch (array.new_default $rows (local.tee $i (i32.const 10000))))
            (local.set $size (i32.add (local.get $size) (i32.const 1)))
            (loop
              (local.set $row (array.new $row (i64.extend_i32_u (local.get $size)) (local.get $size)))
              (array.set $rows (local.get $batch) (local.tee $i (i32.sub (local.get $i) (i32.const 1))) (local.get $row))
              (if (i32.eqz (i32.rem_u (local.get $i) (i32.const 100))) (then
                (array.set $rows (local.get $kept) (local.get $count) (local.get $row))
                (local.set $count (i32.add (local.get $count) (i32.const 1)))))
              (br_if 0 (local.get $i)))
            (br_if 0 (i32.lt_u (local.get $size) (i32.const 30))))
          (loop
            (local.set $row (ref.as_non_null
              (array.get $rows (local.get $kept) (local.tee $count (i32.sub (local.get $count) (i32.const 1))))))
            (local.set $sum (i64.add (local.get $sum)
              (array.get $row (local.get $row) (i32.sub (array.len (local.get $row)) (i32.const 1)))))
            (br_if 0 (local.get $count)))
          (local.get $sum)))"#;
    for mode in Mode::tiers() {
        let mut store = Store::new(&Engine::new(mode.config().max_heap_size(12 << 20)).unwrap(), ());
        let run = instantiate(&mut store, text, &[]).get_typed_func::<(), i64>(&store, "run").unwrap();
        assert_eq!(run.call(&mut store, ()).unwrap(), 100 * (1..=30).sum::<i64>(), "{mode}");
    }
}

//! The stack maps of bytecode list the references that are read later, and nothing else.

use patchpoint_optimizer::Root;
use patchpoint_optimizer::{EnteredAt, PassOptions, Target, bytecode};

use crate::program::Module;

/// The slots in each map of a function with this body. Its parameters stay in the slots 0 to 3.
fn maps(body: &str) -> Vec<Vec<u32>> {
    let module = Module::from_text(&format!(
        r#"(module (import "" "" (func $use (param anyref))) (import "" "" (func $make (result anyref)))
            (func (param $a anyref) (param $b anyref) (param $number i64) (param $flag i32) {body}))"#
    ));
    let options = PassOptions::default();
    let job = module.job(2, EnteredAt::Call, Target::Bytecode { profiling: false }, &options);
    let (code, _) = bytecode::compile(&job, false).unwrap();
    let slot = |root| if let Root::Frame(bytes) = root { bytes / 8 } else { panic!("bytecode has no registers") };
    let map = |&(offset, _): &(u32, u32)| {
        let mut slots: Vec<u32> = code.stack_maps.at(offset).unwrap().map(slot).collect();
        slots.sort();
        slots
    };
    code.stack_maps.safepoints.iter().map(map).collect()
}

#[test]
fn an_argument_that_dies_at_a_call_is_not_in_its_map() {
    let body = "(drop (call $make)) (call $use (local.get $a)) (call $use (local.get $b))";
    assert_eq!(maps(body), [vec![0, 1], vec![1], vec![]]);
}

#[test]
fn a_reference_is_dead_on_the_path_that_does_not_read_it() {
    let body =
        "(if (local.get $flag) (then (drop (call $make)) (return))) (drop (call $make)) (call $use (local.get $b))";
    let mut maps = maps(body);
    maps.sort();
    assert_eq!(maps, [vec![], vec![], vec![1]]);
}

#[test]
fn a_reference_is_live_around_a_loop() {
    assert_eq!(maps("(loop (call $use (local.get $b)) (br 0))"), [[1]]);
}

#[test]
fn what_only_a_handler_reads_is_live_in_the_call_that_would_overwrite_it() {
    let body = "(block (try_table (catch_all 0) (local.set $a (call $make))) (return)) (call $use (local.get $a))";
    assert_eq!(maps(body)[0].len(), 1);
}

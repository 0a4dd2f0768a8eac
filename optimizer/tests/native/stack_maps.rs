//! A map lists no more than it has to. That it lists no less is proved by the allocation checker.

use patchpoint_optimizer::Root;

use crate::program::Module;
use crate::{checked, compile};

/// `rbx`, `r11`, `r12` and `r13`.
const CALLEE_SAVES: [Root; 4] = [Root::Register(3), Root::Register(11), Root::Register(12), Root::Register(13)];

/// For each call of a function with this body, in order: where the callee-saves are, and its own roots.
fn maps(body: &str) -> Vec<(Vec<Root>, Vec<Root>)> {
    let module = Module::from_text(&format!(
        r#"(module (type $pair (struct (field anyref) (field anyref))) (import "" "" (func $use (param anyref)))
             (func (param $a anyref) (param $b anyref) (param $number i64) (result i64) {body} (local.get $number)))"#
    ));
    let code = compile(&module, &checked());
    let map = |return_pc| {
        let mut saved: Vec<Root> = code.stack_maps.at(return_pc).expect("each call has a map").collect();
        assert!(saved.iter().all(|root| !matches!(*root, Root::Frame(depth) if depth > code.frame_bytes)));
        let own = saved.split_off(CALLEE_SAVES.len());
        (saved, own)
    };
    code.calls.iter().map(|call| map(call.return_pc)).collect()
}

fn counts(body: &str) -> Vec<usize> {
    maps(body).iter().map(|(_, own)| own.len()).collect()
}

#[test]
fn a_reference_is_listed_until_its_last_use() {
    assert_eq!(counts("(call $use (local.get $a)) (call $use (local.get $b)) (call $use (local.get $a))"), [2, 1, 0]);
}

#[test]
fn an_allocation_lists_the_registers_of_the_fields_to_be() {
    let maps = maps("(call $use (struct.new $pair (local.get $a) (local.get $b)))");
    let (saved, own) = maps.last().expect("the call that finds more room is out of line");
    assert!(matches!(own[..], [Root::Register(_), Root::Register(_)]), "{own:?}");
    assert_eq!(saved[..], CALLEE_SAVES);
}

#[test]
fn what_a_handler_needs_is_listed_by_its_slot() {
    let maps = maps(
        "(block $caught (try_table (catch_all $caught) (call $use (ref.null any)) (return (i64.const 0))))
         (call $use (local.get $a))",
    );
    let (saved, own) = &maps[0];
    assert!(own.len() == 1 && saved.iter().chain(own).all(|root| matches!(root, Root::Frame(_))), "{maps:?}");
}

#[test]
fn a_variable_in_the_frame_is_listed_only_while_it_is_live() {
    let body = "(block $caught (try_table (catch_all $caught)
                  (call $use (ref.null any)) (local.set $a (local.get $b)) (call $use (ref.null any))))
                (call $use (local.get $a)) (call $use (ref.null any))";
    assert_eq!(counts(body)[..4], [2, 1, 0, 0]);
}

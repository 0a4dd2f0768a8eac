//! No instruction leaks native stack.
//!
//! In a release build the interpreters' handlers call one another, and rely on the compiler to make each such call a
//! jump. Where it does not, a long loop overflows the call's stack and the process dies. With `--nocapture`, the last
//! line names the instruction.

use patchpoint::{Engine, Linker, Module, Store, Tier};
use patchpoint_optimizer::wasm::{Type, VectorOp, spelling};
use patchpoint_tests::Mode;

use crate::catalog::{Operator, operators};

/// The native stack of a call is little more than the part that is reserved for the host, since its engine's is tiny.
const STACK_BYTES: usize = 5 << 19;
/// A call that is not a jump costs at least 16 bytes. Other builds dispatch by a loop, and need only try each instruction.
const TURNS: i32 = if cfg!(debug_assertions) { 1000 } else { (STACK_BYTES / 16) as i32 };

fn engine(mode: Mode) -> Engine {
    Engine::new(mode.config().max_wasm_stack(32 << 10)).unwrap()
}

#[test]
fn in_tier_0() {
    run_all(Tier::Stack);
}

#[test]
fn in_tier_1() {
    run_all(Tier::Bytecode);
}

/// Here the interpreters count and record profiles as well.
#[test]
fn while_waiting_for_a_higher_tier() {
    for (name, body) in other_bodies() {
        run(&engine(Mode::tier_up_after(TURNS as u32)), &name, &body, 3 * TURNS);
    }
}

fn run_all(tier: Tier) {
    let engine = engine(Mode::only(tier));
    for (name, body) in
        operators().iter().map(numeric_body).chain(memory_bodies()).chain(vector_bodies()).chain(other_bodies())
    {
        run(&engine, &name, &body, TURNS);
    }
}

fn run(engine: &Engine, name: &str, body: &str, turns: i32) {
    let other = r#"(module (memory 1) (func (export "other") (param i32) (result i32) (local.get 0)))"#;
    let other = Module::new(engine, other).unwrap();
    let module = Module::new(engine, module_around(body)).unwrap_or_else(|error| panic!("{name}: {error}"));
    let mut store = Store::new(engine, ());
    let mut linker = Linker::new(engine);
    linker.func_wrap("imports", "host", |value: i32| value).unwrap();
    let other = linker.instantiate(&mut store, &other).unwrap();
    linker.instance(&mut store, "imports", other).unwrap();
    let run = linker.instantiate(&mut store, &module).unwrap().get_typed_func::<i32, i32>(&mut store, "run").unwrap();
    println!("{name}");
    assert_eq!(run.call(&mut store, turns).unwrap(), turns, "{name}");
}

/// For each type T, the local `$T` changes from turn to turn between 1 and 8, and the global `$T` takes results. That
/// way the optimizer can neither fold, hoist nor remove `body`.
fn module_around(body: &str) -> String {
    format!(
        r#"(module
  (type $unary (func (param i32) (result i32)))
  (import "imports" "host" (func $host (type $unary)))
  (import "imports" "other" (func $other (type $unary)))
  (type $record (sub (struct (field (mut i8)) (field (mut i16)) (field (mut i32)) (field (mut i64)) (field (mut f32))
    (field (mut f64)) (field (mut v128)))))
  (type $longs (array (mut i64)))
  (type $vectors (array (mut v128)))
  (memory 1)
  (memory $far i64 1)
  (global $any (mut anyref) (struct.new_default $record))
  (global $record (mut (ref null $record)) (struct.new_default $record))
  (global $longs (mut (ref null $longs)) (array.new_default $longs (i32.const 16)))
  (global $vectors (mut (ref null $vectors)) (array.new_default $vectors (i32.const 16)))
  (data $bytes "0123456789")
  (data $dropped_bytes "")
  (table $table 16 funcref)
  (elem (i32.const 0) $own $host $other)
  (elem $functions func $own $own)
  (elem $dropped_functions func $own)
  (tag $tag (param i32))
  (global $i32 (mut i32) (i32.const 0)) (global $i64 (mut i64) (i64.const 0))
  (global $f32 (mut f32) (f32.const 0)) (global $f64 (mut f64) (f64.const 0))
  (global $v128 (mut v128) (v128.const i64x2 0 0))
  (global $function (mut funcref) (ref.null func))
  (func $own (type $unary) (local.get 0))
  (func $nothing)
  (func $several (param i32 i64) (result i64 i32 i32) (local f64 f64) (local.get 1) (local.get 0) (local.get 0))
  (func $tail (type $unary) (return_call $own (local.get 0)))
  (func $tail_to_host (type $unary) (return_call $host (local.get 0)))
  (func $tail_to_other (type $unary) (return_call $other (local.get 0)))
  (func $tail_indirect (type $unary) (return_call_indirect (type $unary) (local.get 0) (local.get 0)))
  (func $throw (param i32) (throw $tag (local.get 0)))
  (func (export "run") (param $turns i32) (result i32)
    (local $turn i32) (local $i32 i32) (local $i64 i64) (local $f32 f32) (local $f64 f64) (local $v128 v128)
    (local $kept_i32 i32) (local $kept_i64 i64) (local $kept_f32 f32) (local $kept_f64 f64)
    (loop $again
      (local.set $i32 (i32.add (i32.and (local.get $turn) (i32.const 7)) (i32.const 1)))
      (local.set $i64 (i64.extend_i32_u (local.get $i32)))
      (local.set $f32 (f32.convert_i32_s (local.get $i32)))
      (local.set $f64 (f64.convert_i32_s (local.get $i32)))
      (local.set $v128 (i32x4.splat (local.get $i32)))
      {body}
      (br_if $again (i32.lt_u (local.tee $turn (i32.add (local.get $turn) (i32.const 1))) (local.get $turns))))
    (global.set $i32 (local.get $kept_i32)) (global.set $i64 (local.get $kept_i64))
    (global.set $f32 (local.get $kept_f32)) (global.set $f64 (local.get $kept_f64))
    (local.get $turn)))"#
    )
}

/// A local, a constant, and a result that was computed just before.
fn operands(ty: &str) -> [String; 3] {
    [format!("(local.get ${ty})"), format!("({ty}.const 3)"), format!("({ty}.add (local.get ${ty}) ({ty}.const 1))")]
}

/// Uses `value` as an operand, as the new value of a local, and if it can be, as a condition.
fn uses(ty: &str, value: &str) -> String {
    let mut uses = format!("(global.set ${ty} {value})");
    uses += &format!("(if (i32.and (local.get $turn) (i32.const 8)) (then (local.set $kept_{ty} {value})))");
    uses += &format!("(local.set $kept_{ty} ({ty}.add (local.get $kept_{ty}) {value}))");
    if ty == "i32" {
        uses += &format!("(block (br_if 0 {value}) (call $nothing)) (if {value} (then (call $nothing)))");
    }
    uses
}

fn numeric_body(operator: &Operator) -> (String, String) {
    let lefts = operands(operator.operand);
    let rights = if operator.is_binary { lefts.to_vec() } else { vec![String::new()] };
    let pairs = lefts.iter().flat_map(|left| rights.iter().map(move |right| (left, right)));
    let body = pairs.map(|(left, right)| uses(operator.result, &format!("({} {left} {right})", operator.name)));
    (operator.name.clone(), body.collect())
}

fn memory_bodies() -> Vec<(String, String)> {
    let mut addresses = operands("i32").to_vec();
    addresses.push("(i32.add (local.get $i32) (i32.shl (local.get $i32) (i32.const 2)))".into());
    let mut bodies = Vec::new();
    for (ty, widths) in [("i32", &["8", "16"][..]), ("i64", &["8", "16", "32"]), ("f32", &[]), ("f64", &[])] {
        let narrow = widths.iter().flat_map(|width| [format!("{width}_s"), format!("{width}_u")]);
        for load in narrow.chain([String::new()]).map(|suffix| format!("{ty}.load{suffix}")) {
            let body =
                addresses.iter().map(|address| uses(ty, &format!("({load} offset=4 {address})")) + "(call $nothing)");
            bodies.push((load.clone(), body.collect()));
        }
        for store in widths.iter().chain(&[""]).map(|width| format!("{ty}.store{width}")) {
            let pairs = addresses.iter().flat_map(|address| operands(ty).map(|value| format!("{address} {value}")));
            bodies.push((store.clone(), pairs.map(|pair| format!("({store} {pair}) (call $nothing)")).collect()));
        }
        let condition = "(i32.gt_u (local.get $i32) (i32.const 4))";
        let selects = operands(ty).map(|value| uses(ty, &format!("(select {value} (global.get ${ty}) {condition})")));
        bodies.push((format!("select of {ty}"), selects.concat()));
    }
    bodies
}

fn vector_bodies() -> impl Iterator<Item = (String, String)> {
    use VectorOp::*;
    // Those that the decoder makes are reached through the bodies below.
    let is_wasms = |op: &&VectorOp| !matches!(op, V128Join | V128From32 | V128From64 | V128Select | I8x16Shuffle);
    VectorOp::ALL.iter().filter(is_wasms).filter(|op| op.result() != Type::Half).map(|op| {
        let (name, lane) = (spelling(op.name()), if op.has_lane() { "1" } else { "" });
        let operands: String = op.params().iter().map(|ty| format!("(local.get ${ty})")).collect();
        (name.clone(), format!("(global.set ${} ({name} {lane} {operands}))", op.result()))
    })
}

fn other_bodies() -> impl Iterator<Item = (String, String)> {
    // `#` is a number from 1 to 8, and `%` one from 0 to 2.
    const BODIES: &[&str] = &[
        "(nop) (drop (local.tee $kept_i32 #))",
        "(global.set $i32 (i32.atomic.rmw8.cmpxchg_u # # #)) (i32.atomic.store8 # #) (atomic.fence)",
        "(global.set $i64 (i64.xor (i64.mul_wide_u (local.get $i64) (global.get $i64))))",
        "(global.set $i64 (i64.const 0x1234_5678_9abc_def0)) (global.set $f64 (f64.const 0.1))",
        "(global.set $i32 (if (result i32) % (then #) (else (global.get $i32))))",
        "(global.set $i32 (block (result i32) # (br_if 0 (global.get $i32) %) (drop) (br 0 #)))",
        "(block (block (block (br_table 0 1 2 %)) (call $nothing)) (call $nothing))",
        "(block (result i32 i32) (block (result i32 i32) # # % (br_table 0 1 %)) (i32.add) #) (i32.store)",
        "(v128.store # (select (v128.load32_zero #) (v128.load64_zero (i32.add # %)) %))",
        "(v128.store (i32.add # %) (i8x16.shuffle 0 1 2 3 4 5 6 7 8 9 10 11 12 13 14 31 (v128.load #) (global.get $v128)))",
        "(global.set $i32 (call $own #))",
        "(global.set $i32 (call $host #))",
        "(global.set $i32 (call $other #))",
        "(call $several # (local.get $i64)) (i32.store) (global.set $i64)",
        "(global.set $i32 (call_indirect (type $unary) # %))",
        "(global.set $i32 (call $tail #))",
        "(global.set $i32 (call $tail_to_host #))",
        "(global.set $i32 (call $tail_to_other #))",
        "(global.set $i32 (call $tail_indirect %))",
        "(global.set $i32 (call_ref $unary # (ref.cast (ref $unary) (table.get %))))",
        "(global.set $record (struct.new $record # # # (local.get $i64) (local.get $f32) (local.get $f64) (local.get $v128)))",
        "(global.set $i32 (i32.add (struct.get_s $record 0 (global.get $record)) (struct.get_u $record 1 (global.get $record))))",
        "(struct.set $record 4 (global.get $record) (f32.demote_f64 (struct.get $record 5 (global.get $record))))",
        "(array.set $longs (global.get $longs) # (array.get $longs (global.get $longs) %))",
        "(array.set $vectors (global.get $vectors) # (array.get $vectors (global.get $vectors) %))",
        "(array.copy $longs $longs (global.get $longs) # (array.new $longs (local.get $i64) #) (i32.const 0) #)",
        "(global.set $i32 (ref.test (ref $record) (global.get $any))) (global.set $any (ref.i31 #))",
        "(i64.store16 $far (local.get $i64) (i64.load8_s $far (local.get $i64)))",
        "(v128.store $far (local.get $i64) (v128.load $far offset=1 (local.get $i64)))",
        "(global.set $i32 (memory.size))",
        "(global.set $i32 (memory.grow (i32.const 0)))",
        "(memory.fill # # #) (memory.fill # # (i32.const 8))",
        "(memory.copy # % #) (memory.copy # % (i32.const 8))",
        "(memory.init $bytes # % #) (data.drop $dropped_bytes)",
        "(global.set $function (table.get #)) (table.set # (ref.func $own))",
        "(global.set $i32 (ref.is_null (table.get #))) (global.set $function (ref.null func))",
        "(global.set $function (select (result funcref) (table.get #) (ref.null func) %))",
        "(global.set $i32 (table.size)) (global.set $i32 (table.grow (ref.null func) (i32.const 0)))",
        "(table.fill # (ref.func $own) #) (table.copy # % #)",
        "(table.init $functions # (i32.const 0) %) (elem.drop $dropped_functions)",
        "(global.set $i32 (block (result i32) (try_table (catch $tag 0) (throw $tag #)) (unreachable)))",
        "(block (try_table (catch_all 0) (call $throw #)))",
        "(block $outer (try_table (catch_all $outer)
           (throw_ref (block (result exnref) (try_table (catch_all_ref 0) (call $throw #)) (unreachable)))))",
    ];
    BODIES.iter().map(|&body| {
        let remainder = "(i32.rem_u (local.get $turn) (i32.const 3))";
        (body.into(), body.replace('#', "(local.get $i32)").replace('%', remainder))
    })
}

//! Code that had never run is left out, and a call that comes to it goes on in tier 0.
//!
//! Only the engine's own judgement goes by what has run, so most tests call until the background compiler has done its part.

use patchpoint::{Config, Engine, FunctionStats, Instance, Module, Store, Tier, TypedFunc, WasmBacktrace};
use patchpoint_tests::Mode;

/// Enough code for an exit to be worth having in its place. It adds 1 to `$x`.
const LONG: &str =
    "(local.set $x (i32.add (i32.xor (i32.xor (i32.rotl (i32.rotr (local.get $x) (i32.const 3)) (i32.const 3))
    (i32.const 0x12345678)) (i32.const 0x12345678)) (i32.const 1)))";

/// A module whose first function is `run`, beside the same in tier 0.
struct Subject {
    module: Module,
    runs: [(Store<()>, TypedFunc<i32, i32>); 2],
}

impl Subject {
    fn new(text: &str, config: &Config) -> Self {
        let load = |mut config: Config| {
            let engine = Engine::new(config.consume_fuel(true)).unwrap();
            let (module, mut store) =
                (Module::new(&engine, text.replace("LONG", LONG)).unwrap(), Store::new(&engine, ()));
            let run = Instance::new(&mut store, &module, &[]).unwrap().get_typed_func(&mut store, "run").unwrap();
            (module, (store, run))
        };
        let [(module, own), (_, reference)] = [config.clone(), Mode::only(Tier::Stack).config()].map(load);
        Self { module, runs: [own, reference] }
    }

    /// It has called `run` with 0 until that ran in `tier`, or in the highest that there is.
    fn warm(text: &str, tier: Tier) -> Self {
        let mut subject = Self::new(text, Mode::default().config().max_tier(tier));
        while subject.module.stats().first().is_none_or(|run| run.tier < tier.min(Mode::top_tier())) {
            (0..100).for_each(|_| subject.call(0));
        }
        subject
    }

    /// Checks the result, the backtrace and the fuel of a call.
    fn call(&mut self, argument: i32) {
        let [found, expected] = self.runs.each_mut().map(|(store, run)| {
            store.set_fuel(u32::MAX.into()).unwrap();
            let outcome = run.call(&mut *store, argument);
            let describe =
                |error: patchpoint::Error| format!("{error} {}", error.downcast_ref::<WasmBacktrace>().unwrap());
            (outcome.map_err(describe), store.get_fuel().unwrap())
        });
        assert_eq!(found, expected);
    }

    /// Makes a call, and tells how many exits `run` took in it.
    fn exits_in(&mut self, argument: i32) -> u64 {
        let before = self.stats().exits;
        self.call(argument);
        self.stats().exits - before
    }

    fn stats(&self) -> FunctionStats {
        self.module.stats().swap_remove(0)
    }
}

const TIERS: [Tier; 2] = [Tier::Bytecode, Tier::Native];

fn function(body: &str, rest: &str) -> String {
    format!(r#"(module (func $run (export "run") (param $x i32) (result i32) {body}) {rest})"#)
}

#[test]
fn each_kind_of_branch_leaves_with_its_locals_and_operands() {
    let branches = [
        "(if (local.get $x) (then LONG))",
        "(if (i32.eqz (local.get $x)) (then) (else LONG))",
        "(block (br_if 0 (i32.eqz (local.get $x))) LONG)",
        "(block (block (br_if 0 (local.get $x)) (br 1)) LONG)",
        "(block (block (block (br_table 2 0 1 (local.get $x))) LONG) LONG)",
    ];
    for (branch, tier) in branches.into_iter().flat_map(|branch| TIERS.map(|tier| (branch, tier))) {
        let body = format!(
            "(local $f f32) (local $v v128) (local $wide i64)
             (local.set $f (f32.convert_i32_s (local.get $x))) (local.set $v (i32x4.splat (local.get $x)))
             (local.set $wide (i64.const 0x123456789a))
             (i32.mul (local.get $x) (i32.const 7)) (i32x4.add (local.get $v) (local.get $v))
             {branch}
             (i32x4.extract_lane 3 (i32x4.add (local.get $v))) (i32.add) (i32.add (local.get $x))
             (i32.add (i32.trunc_f32_s (local.get $f))) (i32.add (i32.wrap_i64 (i64.shr_u (local.get $wide) (i64.const 20))))"
        );
        let mut subject = Subject::warm(&function(&body, ""), tier);
        assert_eq!([0, 1, 2, 0].map(|argument| subject.exits_in(argument)), [0, 1, 1, 0], "{branch}");
    }
}

#[test]
fn a_few_instructions_and_a_live_reference_get_no_exit() {
    let bodies = [
        "(if (local.get $x) (then (local.set $x (i32.const 5)))) (local.get $x)",
        "(local $box (ref $box)) (local.set $box (struct.new $box (local.get $x)))
         (if (local.get $x) (then LONG)) (i32.add (local.get $x) (struct.get $box 0 (local.get $box)))",
    ];
    for (body, tier) in bodies.into_iter().flat_map(|body| TIERS.map(|tier| (body, tier))) {
        assert_eq!(Subject::warm(&function(body, "(type $box (struct (field i32)))"), tier).exits_in(1), 0, "{body}");
    }
}

#[test]
fn an_exit_in_an_inlined_call_makes_a_frame_for_each() {
    let callees = "(tag $tag (param i32))
      (func $middle (param $x i32) (result i32) (i32.sub (i32.mul (local.get $x) (i32.const 9)) (call $inner (local.get $x))))
      (func $inner (param $x i32) (result i32)
        (if (local.get $x) (then LONG
          (if (i32.eq (local.get $x) (i32.const 3)) (then (unreachable)))
          (if (i32.eq (local.get $x) (i32.const 4)) (then (throw $tag (i32.const 77))))))
        (local.get $x))";
    let body = "(i32.add (i32.shl (local.get $x) (i32.const 8))
      (block $caught (result i32) (try_table (result i32) (catch $tag $caught) (call $middle (local.get $x)))))";
    let mut from_inlined = 0;
    for seed in 0..40 {
        let mut subject = Subject::new(&function(body, callees), Mode::tier_up_after(50).config().random_exits(seed));
        (0..400).for_each(|turn| subject.call(turn % 4));
        // `run` has no branch, so an exit in a call that catches nothing is in what it inlined.
        from_inlined += subject.exits_in(1);
    }
    assert!(from_inlined > 0);
}

#[test]
fn a_handler_in_which_nothing_has_landed_is_left_out() {
    let thrower = "(tag $tag (param i32)) (func $throw (param i32) (return_call $now (local.get 0)))
        (func $now (param i32) (if (local.get 0) (then (throw $tag (local.get 0)))))";
    let handlers = [
        "(block $done (block $caught (result i32) (try_table (catch $tag $caught) (call $throw (local.get $x))) (br $done))
           (local.set $x) LONG)",
        "try (call $throw (local.get $x)) catch $tag (local.set $x) LONG end",
    ];
    for (handler, tier) in handlers.into_iter().flat_map(|handler| TIERS.map(|tier| (handler, tier))) {
        let body = format!("(i32.mul (local.get $x) (i32.const 100)) {handler} (i32.add (local.get $x))");
        let mut subject = Subject::warm(&function(&body, thrower), tier);
        assert_eq!([0, 5].map(|argument| subject.exits_in(argument)), [0, 1], "{handler}");
    }
}

#[test]
fn code_that_keeps_leaving_is_replaced_and_the_last_is_whole() {
    const ARMS: i32 = 12;
    let labels: Vec<String> = (0..ARMS).map(|arm| arm.to_string()).collect();
    let body = format!(
        "{}(br_table {} (local.get $x)){}(local.get $x)",
        "(block ".repeat(ARMS as usize),
        labels.join(" "),
        ") LONG (return (local.get $x))".repeat(ARMS as usize)
    );
    for tier in TIERS {
        let mut subject = Subject::warm(&function(&body, ""), tier);
        let mut replacements = 0;
        for arm in 1..ARMS {
            replacements += subject.exits_in(arm);
            while subject.exits_in(arm) > 0 {}
        }
        assert!((1..=2).contains(&replacements), "{replacements}");
    }
}

#[test]
fn a_loop_that_leaves_and_comes_back_takes_no_stack() {
    let body = "(local $turn i32)
      (loop $again
        (if (i32.and (local.get $x) (local.get $turn)) (then LONG (local.set $x (i32.or (local.get $x) (i32.const 1)))))
        (br_if $again (i32.lt_u (local.tee $turn (i32.add (local.get $turn) (i32.const 1))) (i32.const 30000))))
      (local.get $x)";
    let mut most = 0;
    for seed in 0..8 {
        let mut config = Mode::tier_up_after(1).config();
        let mut subject = Subject::new(&function(body, ""), config.max_wasm_stack(64 << 10).random_exits(seed));
        subject.call(1);
        most = most.max(subject.stats().exits);
    }
    // With a full stack, the call would have stayed in tier 0.
    assert!(most > 10_000, "{most}");
}

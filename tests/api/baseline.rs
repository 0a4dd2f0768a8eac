//! Which functions get baseline code, and how calls enter and leave it. That it computes the same is tested in every mode.

use patchpoint::{BaselineUse, Config, Engine, FunctionStats, Instance, Module, Store, Tier};
use patchpoint_tests::Mode;

const SUM: &str = "(local $sum i32)
    (loop $again
      (local.set $sum (i32.add (local.get $sum) (local.get $n)))
      (br_if $again (local.tee $n (i32.sub (local.get $n) (i32.const 1)))))
    (local.get $sum)";

/// Calls a function with this body once for each argument, and gives its last result and its statistics.
fn run(config: &Config, body: &str, arguments: &[i32]) -> (i32, FunctionStats) {
    let text = format!(
        r#"(module (func (export "run") (param $n i32) (result i32) {body})
          (type $box (struct (field i32))) (tag $tag (param i32)) (memory 1) (memory $far 1)
          (func $throw (param i32) (if (local.get 0) (then (throw $tag (local.get 0))))))"#
    );
    let engine = Engine::new(config).unwrap();
    let (module, mut store) = (Module::new(&engine, text).unwrap(), Store::new(&engine, ()));
    let run = Instance::new(&mut store, &module, &[]).unwrap().get_typed_func(&mut store, "run").unwrap();
    let results: Vec<i32> = arguments.iter().map(|&argument| run.call(&mut store, argument).unwrap()).collect();
    (*results.last().unwrap(), module.stats().swap_remove(0))
}

fn has_native_code() -> bool {
    Mode::top_tier() == Tier::Native
}

#[test]
fn a_warm_function_gets_it_in_place_of_bytecode() {
    let (_, cold) = run(&Config::new(), SUM, &[3]);
    assert_eq!(cold.baseline_bytes, 0);
    let (sum, warm) = run(&Config::new(), SUM, &[1500]);
    assert_eq!(sum, 1500 * 1501 / 2);
    if has_native_code() {
        // Another thread may still be making it, but nothing else is asked for meanwhile.
        assert_eq!((warm.tier, warm.bytecode_bytes), (Tier::Stack, 0));
    }
}

#[test]
fn a_running_loop_enters_it_and_goes_on_to_tier_2() {
    let config = Mode::baseline_after(100).config();
    for (turns, tier) in [(150, Tier::Stack), (250, Tier::Native)].into_iter().filter(|_| has_native_code()) {
        let (sum, stats) = run(&config, SUM, &[turns]);
        assert_eq!((sum, stats.tier, stats.bytecode_bytes), (turns * (turns + 1) / 2, tier, 0));
        assert_ne!(stats.baseline_bytes, 0);
    }
}

#[test]
fn the_settings_can_rule_it_out() {
    let always = || Mode::baseline().config();
    assert_eq!(run(&always(), SUM, &[1]).1.baseline_bytes != 0, has_native_code());
    let configs = [
        always().baseline(BaselineUse::Never).clone(),
        always().max_tier(Tier::Stack).clone(),
        always().max_tier(Tier::Bytecode).clone(),
        always().only_functions(1..2).clone(),
        always().eager(true).clone(),
        Mode::tier_up_after(10).config(),
    ];
    configs.iter().for_each(|config| assert_eq!(run(config, SUM, &[5000]).1.baseline_bytes, 0, "{config:?}"));
}

#[test]
fn a_function_that_cannot_have_it_goes_through_tier_1() {
    let bodies = [
        "(struct.get $box 0 (struct.new $box (local.get $n)))",
        "(i32x4.extract_lane 0 (i32x4.splat (local.get $n)))",
        "(i32.add (local.get $n) (i32.load $far (i32.const 0)))",
    ];
    for body in bodies {
        let (result, stats) = run(&Mode::baseline_after(3).config(), body, &[7; 8]);
        assert_eq!((result, stats.baseline_bytes), (7, 0), "{body}");
        assert_ne!(stats.bytecode_bytes, 0, "{body}");
    }
}

#[test]
fn a_loop_that_keeps_catching_takes_no_stack() {
    let body = "(local $sum i32)
      (loop $again
        (block $caught (result i32) (try_table (catch $tag $caught) (call $throw (local.get $n))) (i32.const 0))
        (local.set $sum (i32.add (local.get $sum)))
        (br_if $again (local.tee $n (i32.sub (local.get $n) (i32.const 1)))))
      (local.get $sum)";
    let (sum, stats) = run(Mode::baseline().config().max_wasm_stack(32 << 10), body, &[30_000]);
    assert_eq!((sum, stats.baseline_bytes != 0), (30_000 * 30_001 / 2, has_native_code()));
}

#[test]
fn it_takes_over_no_call_that_holds_a_reference() {
    // Only the handler touches `$kept`, so the function has baseline code. The collector would not see it there.
    let body = "(local $kept exnref) (local $turn i32)
      (loop $again
        (block $next
          (block $caught (result exnref)
            (try_table (catch_all_ref $caught)
              (call $throw (i32.mul (local.get $n) (i32.eqz (i32.rem_u (local.get $turn) (i32.const 500))))))
            (br $next))
          (if (param exnref) (local.get $turn)
            (then (drop)
              (return (block $first (result i32) (try_table (catch $tag $first) (throw_ref (local.get $kept))) (unreachable))))
            (else (local.set $kept) (local.set $n (i32.add (local.get $n) (i32.const 1))))))
        (local.set $turn (i32.add (local.get $turn) (i32.const 1)))
        (br $again))
      (unreachable)";
    let (first, stats) = run(Mode::baseline().config().gc_stress(true), body, &[41]);
    assert_eq!((first, stats.baseline_bytes != 0), (41, has_native_code()));
}

//! `superopt prove`, `harvest` and `learn`. That the shipped rules hold is a step of its own in `.ci/run`.

use patchpoint_optimizer::passes::rules::WRITTEN;

use crate::{skips, superopt};

#[test]
fn a_planted_rule_fails_with_its_counterexample() {
    if skips("proofs of rules") {
        return;
    }
    let by_reciprocal = WRITTEN.text.lines().find(|line| line.starts_with("native (i32.div_u x C)")).unwrap();
    let (_, result) = by_reciprocal.split_once(" => ").unwrap();
    for (wrong, expected) in [
        ("(int.div_s x 2) => (int.shr_s x 1)", "with x: i32 = 0x"),
        ("(int.div_s x -1) => (int.sub 0 x)", "x: i32 = 0x80000000, the pattern traps on an overflow"),
        ("(int.shl (int.shl x C) D) => (int.shl x (int.add C D))", "D: i32 = 0x"),
        ("(int.and x 0xffffffff) => x", "x: i64 = 0x"),
        (
            "(i32.eq (i32.xor x 0x1234567) 0x7654321) => 0",
            "x: i32 = 0x6460646, the pattern gives 0x1 and the result gives 0x0",
        ),
        ("(i32.and x (i32.sub (i32.shl 1 y) 1)) => (x64.bzhi x y)", "y: i32 = 0x"),
        (&format!("(i32.div_u x C) if (i32.eq C 7) => {result}"), "C: i32 = 0x7"),
    ] {
        let run = superopt("prove planted", &[("planted", &format!("(int.add x 0) => x\n{wrong}\n"))]);
        assert!(run.status == 1 && run.stdout.starts_with("planted:2: "), "{run:?}");
        assert!(run.stdout.contains(expected) && run.stdout.contains("1 proved,"), "{run:?}");
    }
    let run =
        superopt("prove right", &[("right", &format!("(int.and x (int.add x -1)) => (x64.blsr x)\n{by_reciprocal}"))]);
    assert!(run.status == 0 && run.stdout.contains("1 proved, 1 by their side condition"), "{run:?}");
    let run = superopt("prove faulty", &[("faulty", "(i32.plus x 0) => x")]);
    assert!(run.status == 2 && run.stderr.contains("faulty:1: there is no operation"), "{run:?}");
}

#[test]
fn a_rule_that_the_solver_leaves_open_fails() {
    if !skips("the solver's time limit") {
        let rule = "(i64.div_u (i64.div_u x 7) 9) => (i64.div_u x 63)";
        let run = superopt("prove --seconds 0.2 hard", &[("hard", rule)]);
        assert!(run.status == 1 && run.stdout.contains("NOT PROVED"), "{run:?}");
    }
}

/// Its loop has `(x | 12) - 12`, and a sum of two constants for a shipped rule.
const PROGRAM: &str = r#"(module (memory (export "memory") 1)
  (func (export "_start") (local $i i32)
    (loop $again
      (i32.store (i32.const 0) (i32.sub (i32.or (i32.load (i32.const 8)) (i32.const 12)) (i32.const 12)))
      (i32.store (i32.const 8) (i32.add (i32.add (i32.mul (local.get $i) (local.get $i)) (i32.const 3)) (i32.const 4)))
      (br_if $again (i32.ne (local.tee $i (i32.add (local.get $i) (i32.const 1))) (i32.const 100000))))))"#;

#[test]
fn a_harvested_expression_becomes_a_general_rule() {
    let run = superopt("harvest program.wat", &[("program.wat", PROGRAM)]);
    assert!(run.status == 0 && run.stdout.contains("\t(i32.add (i32.or x 12) -12)\n"), "{run:?}");
    assert!(run.stdout.contains(" (int.add (int.add x C) D) => "), "{run:?}");
    if skips("learning") {
        return;
    }
    let learnt = superopt("learn --for simplification --seconds 1000 harvest", &[("harvest", &run.stdout)]);
    let rule = learnt.stdout.trim_end().rsplit('\t').next().unwrap();
    assert!(rule.starts_with("(int.add (int.or x C) D) if ") && rule.contains("=> (int.and x "), "{learnt:?}");
    assert_eq!(superopt("prove learnt", &[("learnt", rule)]).status, 0);
}

#[test]
fn what_cannot_be_harvested_or_learnt_from_is_named() {
    let run = superopt("harvest missing.wasm", &[]);
    assert!(run.status == 2 && run.stderr.contains("missing.wasm"), "{run:?}");
    let run = superopt("learn notes", &[("notes", "# a heading\nsomething else")]);
    assert!(run.status == 2 && run.stderr.contains("notes: line 2"), "{run:?}");
}

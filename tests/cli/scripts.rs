//! `vm wast` must itself notice what is wrong, or the suites that rest on it prove nothing.

use patchpoint_tests::{Mode, ScriptReport, Vm};

const MODULE: &str = r#"(module (tag $tag) (global (export "global") i32 (i32.const 1))
  (func (export "one") (result i32) (i32.const 1))
  (func (export "same") (param f32) (result f32) (local.get 0))
  (func (export "reference") (param externref) (result externref) (local.get 0))
  (func (export "trap") (unreachable))
  (func (export "throw") (throw $tag)))
"#;

#[test]
fn it_ends_with_a_summary_of_all_files() {
    let script =
        format!(r#"{MODULE} (assert_return (invoke "one") (i32.const 1)) (assert_exception (invoke "throw"))"#);
    Vm::new(["wast", "-"]).input(script.clone()).run().assert_prints("3 passed, 0 failed, 0 skipped\n");

    let run = Vm::new(["wast", "absent.wast", "-"]).input(script).run();
    assert_eq!((run.status, run.stdout.as_str()), (1, "3 passed, 1 failed, 0 skipped\n"));
    assert!(run.stderr.starts_with("absent.wast: "), "{}", run.stderr);
}

#[test]
fn every_wrong_assertion_fails_at_its_line() {
    let wrong = [
        r#"(assert_return (invoke "one") (i32.const 2))"#,
        r#"(assert_return (invoke "one") (i64.const 1))"#,
        r#"(assert_return (invoke "one"))"#,
        r#"(assert_return (invoke "one" (i32.const 1)) (i32.const 1))"#,
        r#"(assert_return (invoke "absent"))"#,
        r#"(assert_return (invoke $absent "one") (i32.const 1))"#,
        r#"(assert_return (invoke "trap"))"#,
        r#"(assert_return (get "global") (i32.const 2))"#,
        r#"(assert_return (invoke "same" (f32.const 0)) (f32.const -0))"#,
        r#"(assert_return (invoke "same" (f32.const nan:0x400001)) (f32.const nan:canonical))"#,
        r#"(assert_return (invoke "same" (f32.const nan:0x1)) (f32.const nan:arithmetic))"#,
        r#"(assert_return (invoke "reference" (ref.extern 1)) (ref.extern 2))"#,
        r#"(assert_return (invoke "reference" (ref.null extern)) (ref.null func))"#,
        r#"(assert_trap (invoke "one") "unreachable")"#,
        r#"(assert_trap (invoke "trap") "integer overflow")"#,
        r#"(assert_trap (invoke "throw") "unreachable")"#,
        r#"(assert_exhaustion (invoke "trap") "call stack exhausted")"#,
        r#"(assert_exception (invoke "trap"))"#,
        r#"(assert_invalid (module) "type mismatch")"#,
        r#"(assert_malformed (module quote "(func)") "unexpected token")"#,
        r#"(assert_unlinkable (module) "unknown import")"#,
        r#"(assert_unlinkable (module (import "spectest" "print" (memory 1))) "unknown import")"#,
        r#"(assert_unlinkable (module (import "spectest" "absent" (func))) "incompatible import type")"#,
        r#"(invoke "trap")"#,
        r#"(module (func i32.add))"#,
        // This must not reach the earlier module.
        r#"(assert_return (invoke "one") (i32.const 1))"#,
    ];
    let report = ScriptReport::of(&format!("{MODULE}{}", wrong.join("\n")), &Mode::default());
    let first = MODULE.lines().count() + 1;
    assert_eq!(report.failed_lines, (first..first + wrong.len()).collect::<Vec<_>>(), "{}", report.reasons);
    assert_eq!((report.passed, report.skipped), (1, 0));
}

#[test]
fn what_depends_on_an_unsupported_module_is_skipped() {
    let script = r#"
        (module $threads (global (shared i32) (i32.const 0)) (func (export "nothing")))
        (assert_return (invoke "nothing"))
        (register "threads" $threads)
        (module (import "threads" "nothing" (func)))
        (assert_unlinkable (module (import "threads" "absent" (func))) "unknown import")
        (assert_invalid (module (global (shared i32) (i32.const 0))) "anything")
        (module $changed (memory (export "memory") 1) (func (export "load") (result i32) (i32.load (i32.const 0))))
        (register "changed")
        (module (import "changed" "memory" (memory 1)) (global (shared i32) (i32.const 0)) (data (i32.const 0) "\07"))
        (assert_return (invoke $changed "load") (i32.const 7))"#;
    let report = ScriptReport::of(script, &Mode::default());
    assert_eq!((report.passed, report.failed_lines.len(), report.skipped), (3, 0, 7), "{}", report.reasons);
    assert!(report.reasons.contains("threads"), "{}", report.reasons);
}

#[test]
fn a_script_that_does_not_parse_fails_at_the_mistake() {
    assert_eq!(ScriptReport::of("(module)\n(assert_nothing)", &Mode::default()).failed_lines, [2]);
}

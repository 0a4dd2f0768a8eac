//! `vm explain`.

use patchpoint::Tier;
use patchpoint_tests::{Finished, Mode, Vm};

use crate::program;

fn explain(options: &[&str], turns: &str) -> Finished {
    Vm::new(["explain"]).args(options).args(["--invoke", "kinds", &program("kinds"), turns]).run()
}

#[track_caller]
fn assert_in_order(text: &str, parts: &[&str]) {
    parts.iter().fold(text, |rest, part| rest.split_once(part).unwrap_or_else(|| panic!("no `{part}` in:\n{text}")).1);
}

#[test]
fn shows_every_stage_and_each_variables_kind() {
    let run = explain(&["--function", "kinds", "--max-tier", "1", "--tier-up-after", "100"], "1000");
    assert_eq!((run.status, run.stderr.as_str()), (0, "500502\n"));
    let stages = ["# kinds (function 1)", "reached tier 1", "stack code", "local.tee 0", "Tier 1, from a call"];
    assert_in_order(
        &run.stdout,
        &[&stages[..], &["After decode", "After ssa", "phi", "### Bytecode", "or land at"]].concat(),
    );
    for kind in ["free: assigned once", "fixed: has a phi in b", "no-SSA: a handler reads it"] {
        assert_in_order(&run.stdout, &[kind, "from the patchpoint at 0x57", "fixed: live at the patchpoint at 0x57"]);
    }
    assert!(run.stdout.contains("did not reach tier 2: the settings allow no higher tier"));
    assert!(!run.stdout.contains("Disassembly"));
}

#[test]
fn says_why_a_function_stayed_where_it_was() {
    let cases: [(&[&str], &str); 4] = [
        (&["--function", "kinds"], "did not reach tier 1: 0 calls and loop turns were sampled"),
        (&["--function", "1", "--tier-up-after", "50"], "fewer than 50 calls and loop turns"),
        (&["--function", "$kinds", "--only-functions", "0..1"], "not among the functions that may be optimized"),
        (&["--function", "2"], "It was never called."),
    ];
    for (options, reason) in cases {
        assert_in_order(&explain(options, "4").stdout, &[reason, "### Bytecode"]);
    }
}

/// Each pair of calls in its loop takes four bytes, and would be a thousand instructions of the IR.
#[test]
fn a_function_past_its_budget_runs_on_in_its_tier() {
    let (types, zeros, calls) =
        ("i32 ".repeat(1000), "i32.const 0 ".repeat(1000), "call $many call $sink ".repeat(200));
    let text = format!(
        r#"(module (func $many (result {types}) {zeros}) (func $sink (param {types}))
          (func (export "f") (result i32) (local i32)
            (loop {calls} (br_if 0 (i32.ne (local.tee 0 (i32.add (local.get 0) (i32.const 1))) (i32.const 7))))
            (local.get 0)))"#
    );
    for setting in ["--eager", "--tier-up-after=2"] {
        let run = Vm::new(["explain", "--function=f", "--invoke=f", "--verify", setting, "-"]).input(&*text).run();
        assert_eq!((run.status, run.stderr.as_str()), (0, "7\n"));
        let reason = "compiling it would exceed its work budget";
        assert_in_order(
            &run.stdout,
            &["It reached tier 0", "It did not reach tier 1", reason, "Tier 1, from a call", reason],
        );
    }
}

#[test]
fn without_ssa_no_variable_is_renamed() {
    let run = explain(&["--function", "kinds", "--max-tier", "1", "--no-ssa"], "4");
    assert!(run.stdout.contains("no-SSA: SSA is off") && !run.stdout.contains("phi"), "{}", run.stdout);
}

#[test]
fn asm_prints_only_assembly() {
    let run = explain(&["--function", "kinds", "--asm"], "4");
    if Mode::top_tier() < Tier::Native {
        return assert!(run.status == 1 && run.stderr.contains("no native code"), "{run:?}");
    }
    assert!(run.stdout.starts_with(".intel_syntax noprefix\nfunction_1:\n    push rbp\n"), "{}", run.stdout);
    for line in run.stdout.lines().skip(1) {
        assert!(line.starts_with("    ") || line.ends_with(':'), "{line}");
        let target =
            line.split_whitespace().find(|word| word.starts_with(".L")).map(|label| label.trim_end_matches(':'));
        assert!(target.is_none_or(|label| run.stdout.contains(&format!("\n{label}:\n"))), "{line}");
    }
    explain(&["--function", "kinds", "--asm", "--max-tier", "1"], "4").assert_fails(2, &["--max-tier 2"]);
}

#[test]
fn a_wrong_name_suggests_close_ones_and_runs_nothing() {
    explain(&["--function", "knids"], "4").assert_fails(2, &["did you mean `kinds`?"]);
    explain(&["--function", "99"], "4").assert_fails(2, &["an index from 0 to 2"]);
}

#[test]
fn the_page_has_the_graph_and_names_stay_text() {
    let page = |function| {
        let file = tempfile::NamedTempFile::new().unwrap();
        assert_eq!(explain(&["--function", function, &format!("--html={}", file.path().display())], "4").status, 0);
        std::fs::read_to_string(file.path()).unwrap()
    };
    assert_in_order(&page("kinds"), &["After ssa", "<svg class=\"graph\"", "<path class=\"back\"", "Bytecode"]);
    assert!(!page("2").contains("<script>") && page("2").contains("&#60;script&#62;"));
}

/// The bytecode of a function whose `br_table` has a masked selector, and whose locals are live one after the other.
fn bytecode(options: &[&str]) -> String {
    const TEXT: &str = r#"(module (memory 1) (func (export "f") (param i32) (local i32 i32)
        (local.set 1 (i32.load (i32.add (local.get 0) (i32.const -4))))
        (i32.store (local.get 1) (local.get 1))
        (local.set 2 (i32.load (i32.const 8)))
        (block (block (br_table 0 1 0 1 (i32.and (local.get 2) (i32.const 3)))) (i32.store (local.get 2) (local.get 2)))))"#;
    let run = Vm::new(["explain", "--function=f", "--max-tier=1"]).args(options).args(["-"]).input(TEXT).run();
    run.stdout.split_once("### Bytecode").unwrap().1.into()
}

#[test]
fn each_choice_of_the_bytecode_back_end_can_be_switched_off() {
    let choices = [
        ("slots", "frame: 1 slots"),
        ("fusion", "i32.load [(s0 + -4)]"),
        ("fusion", "acc"),
        ("ranges", "switch.bounded"),
    ];
    for (pass, sign) in choices {
        assert_in_order(&bytecode(&[]), &[sign]);
        assert!(!bytecode(&["--disable-pass", pass]).contains(sign), "{pass}");
    }
}

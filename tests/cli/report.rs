//! `vm report`.

use patchpoint::Tier;
use patchpoint_tests::{Finished, Mode, Vm};
use serde_json::{Value, json};

use crate::{example, program};

/// A constant that only SSA carries into the loop, where it decides a branch.
const NEEDS_SSA: &str = r#"(module
  (func $work (export "work") (param $turns i32) (result i32) (local $mode i32) (local $sum i32)
    (local.set $mode (i32.const 0))
    (loop $again
      (if (local.get $mode) (then (local.set $sum (i32.mul (local.get $sum) (local.get $turns)))))
      (local.set $sum (i32.add (local.get $sum) (local.get $turns)))
      (br_if $again (local.tee $turns (i32.sub (local.get $turns) (i32.const 1)))))
    (local.get $sum)))"#;

/// Runs a report with `--json`, and gives that too.
fn report(arguments: &[&str], input: &str) -> (Finished, Value) {
    let file = tempfile::NamedTempFile::new().unwrap();
    let json = format!("--json={}", file.path().display());
    let run = Vm::new(["report", "--runs", "2", &json]).args(arguments).input(input).run();
    let json = serde_json::from_reader(file).unwrap_or_else(|_| panic!("no JSON from {run:?}"));
    (run, json)
}

fn both(entry: &Value, key: &str) -> [u64; 2] {
    ["with", "without"].map(|side| entry[side][key].as_u64().unwrap())
}

#[test]
fn shows_what_ssa_saves() {
    let (run, json) = report(&["--max-tier", "1", "--invoke", "work", "-", "5000"], NEEDS_SSA);
    assert_eq!((run.status, run.stderr.as_str()), (0, ""));
    assert!(run.stdout.starts_with("12502500\n") && run.stdout.contains("total of 1"), "{}", run.stdout);

    let work = &json["functions"][0];
    assert_eq!((work["index"].as_u64(), work["name"].as_str()), (Some(0), Some("work")));
    // Three instructions a turn with SSA, and the test of `$mode` besides without.
    assert_eq!(both(work, "executed").map(|count| count / 5000), [3, 4]);
    for key in ["code_bytes", "instructions"] {
        assert!(both(work, key)[0] < both(work, key)[1]);
        assert_eq!(both(&json["total"], key), both(work, key));
    }
    assert!(work["with"]["compile_seconds"].as_f64().unwrap() > 0.0);
    assert!(work["with"]["self_seconds"].is_f64());
}

#[test]
fn the_count_is_exact_in_the_highest_tier_too() {
    // With SSA the sum would also be vectorized, which takes more code than the branch did.
    let measure = |turns| report(&["--disable-pass", "vectorization", "--invoke", "work", "-", turns], NEEDS_SSA);
    let (run, json) = measure("5000");
    assert_eq!(run.stdout.contains("native code with SSA and without"), Mode::top_tier() == Tier::Native);
    let [counts, again, more] =
        [json, measure("5000").1, measure("6000").1].map(|json| both(&json["total"], "executed"));
    assert!(counts == again && counts[0] < counts[1], "{counts:?} {again:?}");
    assert!((0..2).all(|side| more[side] > counts[side] && (more[side] - counts[side]) % 1000 == 0), "{more:?}");
}

#[test]
fn inlined_work_stays_with_its_function() {
    let text = r#"(module (memory 1)
        (func $step (param i32) (i32.store (i32.const 8) (i32.xor (i32.load (i32.const 8)) (local.get 0))))
        (func $work (export "work") (param i32)
          (loop (call $step (local.get 0)) (br_if 0 (local.tee 0 (i32.sub (local.get 0) (i32.const 1)))))))"#;
    for tier in [Tier::Bytecode, Mode::top_tier()] {
        let tier = format!("--max-tier={}", tier as u8);
        let (run, json) = report(&[&tier, "--against=--disable-pass inlining", "--invoke=work", "-", "5000"], text);
        let step = json["functions"].as_array().unwrap().iter().find(|function| function["name"] == "step").unwrap();
        assert!(both(step, "executed").iter().all(|&count| count >= 5000), "{step}");
        assert_eq!([&step["with"]["inlined_into"], &step["without"]["inlined_into"]], [&json!([1]), &json!([])]);
        assert!(run.stdout.contains("step*") && run.stdout.contains("step into work (given only)"), "{}", run.stdout);
    }
}

#[test]
fn it_leads_with_the_finding_and_names_the_passes() {
    let (run, json) = report(&["--max-tier=1", "--by-pass", "--invoke=work", "-", "5000"], NEEDS_SSA);
    let finding = json["finding"].as_str().unwrap();
    for part in ["With SSA", "25.0% fewer instructions", "largest in work", "owes most to constant-propagation"] {
        assert!(finding.contains(part), "{finding}");
    }
    assert!(run.stdout.starts_with("12502500\n\nWith SSA") && !finding.contains("optimized already"), "{}", run.stdout);
    assert_eq!(json["passes"][0]["name"], "constant-propagation");
    assert!(run.stdout.lines().any(|line| line.starts_with("constant-propagation") && line.contains("100%")));
}

#[test]
fn a_time_with_too_few_samples_has_no_percentage() {
    let page = tempfile::NamedTempFile::new().unwrap();
    let html = format!("--html={}", page.path().display());
    let (run, json) = report(&["--eager", &html, "--invoke=work", "-", "1"], NEEDS_SSA);
    assert!(json["total"]["delta"]["self_seconds"].is_null() && json["total"]["delta"]["executed"].is_object());
    assert!(run.stdout.contains("too few") && run.stdout.contains("a larger input"), "{}", run.stdout);
    assert_eq!(std::fs::read_to_string(page.path()).unwrap().matches("<small>too few samples").count(), 2);
}

#[test]
fn the_table_fits_and_long_names_stay_distinct() {
    let name = |middle| format!("${}_{middle}_{}", "a".repeat(60), "z".repeat(60));
    let [one, two] = [name(1), name(2)];
    let text = format!(r#"(module (func {one}) (func {two}) (func (export "_start") (call {one}) (call {two})))"#);
    for width in [70, 100, 200] {
        let command = Vm::new(["report", "--runs=2", "--eager", "-"]).env("COLUMNS", &width.to_string());
        let table = command.input(&*text).run().stdout;
        assert!(table.lines().all(|line| line.chars().count() <= width), "{table}");
        assert!(table.contains("zz #0") && table.contains("zz #1"), "{table}");
    }
}

#[test]
fn a_baseline_fails_a_report_that_is_too_far_above_it() {
    let folder = tempfile::tempdir().unwrap();
    let run = |options: &[&str], turns| {
        let command = Vm::new(["report", "--runs=2", "--max-tier=1", "--invoke=work"]).args(options).args(["-", turns]);
        command.current_dir(&folder).input(NEEDS_SSA).run()
    };
    assert_eq!(run(&["--json=old.json"], "5000").status, 0);
    let same = run(&["--baseline=old.json", "--fail-above=0", "--fail-above=size=0%"], "5000");
    assert!(same.status == 0 && same.stdout.contains("Against the baseline, old.json"), "{same:?}");
    assert_eq!(run(&["--baseline=old.json", "--fail-above=25"], "6000").status, 0);
    let more = run(&["--baseline=old.json", "--fail-above=15"], "6000");
    assert!(more.status == 1 && more.stderr.contains("executed is +20.0%"), "{more:?}");

    run(&["--baseline=old.json", "--json=old.json"], "1").assert_fails(2, &["old.json"]);
    for wrong in ["", "{}", r#"{"functions": [{"index": -1}], "total": {}}"#] {
        std::fs::write(folder.path().join("wrong.json"), wrong).unwrap();
        run(&["--baseline=wrong.json"], "1").assert_fails(1, &["wrong.json", "vm report --json"]);
    }
    // As the first release wrote it, and as an editor saved it.
    let side =
        json!({"code_bytes": 1, "instructions": 1, "executed": 15000, "self_seconds": null, "compile_seconds": 0.1});
    let old = json!({"functions": [{"index": 0, "name": "work", "with": side}], "total": {"with": side}});
    std::fs::write(folder.path().join("first.json"), format!("\u{feff}{old}")).unwrap();
    assert_eq!(
        [10, 30].map(|most| run(&["--baseline=first.json", &format!("--fail-above={most}")], "6000").status),
        [1, 0]
    );
}

#[test]
fn it_measures_until_its_time_is_up() {
    let run = Vm::new(["report", "--time=0", &example("queens")]).run();
    assert!(
        run.status == 0 && run.stdout.contains("Times are means") && run.stdout.contains("longer --time"),
        "{run:?}"
    );
}

#[test]
fn effects_happen_once_and_both_sides_do_the_same_work() {
    let (run, json) = report(&["--max-tier", "1", "--sort", "size", &program("unsteady")], "2dx");
    assert_eq!((run.status, run.stdout.matches("done\n").count(), run.stderr.as_str()), (3, 1, ""));
    let executed = |name: &str| {
        both(
            json["functions"].as_array().unwrap().iter().find(|function| function["name"] == name).unwrap(),
            "executed",
        )
    };
    assert_eq!(executed("by_input"), [2 * u64::from(b'2') * u64::from(b'd') + 1; 2]);
    assert_eq!(executed("by_chance")[0], executed("by_chance")[1]);
}

#[test]
fn against_compares_with_other_options() {
    let arguments = |against| ["--max-tier", "1", "--against", against, "--invoke", "work", "-", "5000"];
    let executed = |against| both(&report(&arguments(against), NEEDS_SSA).1["total"], "executed");
    let [same, also] = executed("--disable-pass inlining");
    assert_eq!(same, also);
    assert!(executed("-O0")[1] > executed("--no-ssa")[1]);

    for (against, message) in
        [("--fast", "--fast"), ("--disable-pass nothing", "dead-code"), ("--max-tier 0", "tier 0")]
    {
        Vm::new(["report"]).args(arguments(against)).input(NEEDS_SSA).run().assert_fails(2, &[message]);
    }
}

#[test]
fn sort_and_top_choose_the_rows_but_not_the_total() {
    let first = |sort| {
        let arguments = ["--max-tier=1", "--eager", "--top=1", "--sort", sort, &program("unsteady")];
        let (run, json) = report(&arguments, "\x01\x01");
        assert!(run.stdout.contains("total of 3"), "{}", run.stdout);
        let [only] = &json["functions"].as_array().unwrap()[..] else { panic!("{json}") };
        for key in ["code_bytes", "executed", "self_seconds", "compile_seconds"] {
            let [total, shown, others] =
                [&json["total"], only, &json["others"]].map(|row| row["with"][key].as_f64().unwrap());
            assert!((total - shown - others).abs() < 1e-9, "{key} in {json}");
        }
        assert!(run.stdout.contains("2 others") && both(&json["others"], "code_bytes")[0] > 0);
        only["name"].clone()
    };
    assert_eq!([first("size"), first("executed")], ["_start", "by_chance"]);
}

#[test]
fn a_trap_ends_the_report_with_its_status() {
    let (run, json) = report(&["--invoke", "spin", &program("hot"), "1"], "");
    assert_eq!((run.status, run.stderr.matches("out of bounds").count()), (134, 1));
    assert!(both(&json["total"], "code_bytes")[0] > 0);
}

#[test]
fn a_program_with_nothing_hot_says_so() {
    let (run, json) = report(&["--invoke", "work", "-", "3"], NEEDS_SSA);
    assert!(run.status == 0 && run.stdout.contains("--eager"), "{run:?}");
    assert_eq!(json["functions"], json!([]));
}

#[test]
fn the_page_is_whole_and_names_stay_text() {
    let file = tempfile::NamedTempFile::new().unwrap();
    let html = format!("--html={}", file.path().display());
    let (run, _) = report(&["--eager", "--max-tier=1", &html, "--invoke", "odd_name", &program("kinds")], "");
    assert!(run.stdout.contains(r"<script>\u{1b}[31m") && !run.stdout.contains('\x1b'), "{}", run.stdout);

    let page = std::fs::read_to_string(file.path()).unwrap();
    assert!(page.contains("&#60;script&#62;") && !page.contains("<script>\\") && !page.contains('\x1b'));
    assert!(!page.contains("http") && !page.contains("src="));
}

/// It reads 128 MiB, which is more than its process may allocate in all.
#[test]
#[cfg(target_os = "linux")]
fn the_recording_of_a_run_is_not_held_in_memory_and_has_a_limit() {
    let text = r#"(import "wasi_snapshot_preview1" "fd_read" (func $read (param i32 i32 i32 i32) (result i32)))
        (memory (export "memory") 2) (data (i32.const 0) "\00\00\01\00\00\00\01\00")
        (func (export "_start") (local $turn i32)
          (loop (drop (call $read (i32.const 0) (i32.const 0) (i32.const 1) (i32.const 8)))
            (br_if 0 (i32.lt_u (local.tee $turn (i32.add (local.get $turn) (i32.const 1))) (i32.const 2048)))))"#;
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("read.wat"), text).unwrap();
    let under = |limit: &str| {
        let line = format!("ulimit {limit} && exec $0 report --runs=2 --max-tier=1 read.wat < /dev/zero");
        Vm::from(std::process::Command::new("sh")).args(["-c", &line]).args([Vm::path()]).current_dir(&folder).run()
    };
    let run = under("-d 100000");
    assert!(run.status == 0 && run.stdout.contains("total of 1"), "{run:?}");
    under("-f 1000").assert_fails(1, &["cannot be recorded", "limit"]);
}

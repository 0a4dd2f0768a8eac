//! The engine's options, and what `--stats` and backtraces show of the tiers.

use patchpoint::Tier;
use patchpoint_tests::{Finished, Mode, Vm};
use serde_json::{Value, json};

use crate::{program, run_text};

fn spin(options: &[impl AsRef<std::ffi::OsStr>], ending: &str) -> Vm {
    Vm::new(["run"]).args(options).args(["--invoke", "spin", &program("hot"), ending])
}

/// Gives `run` an option that asks for statistics, and returns their entries.
fn stats_of(run: impl FnOnce(&str) -> Finished) -> (Finished, Vec<Value>) {
    let file = tempfile::NamedTempFile::new().unwrap();
    let finished = run(&format!("--stats={}", file.path().display()));
    let stats: Value = serde_json::from_reader(file).unwrap();
    (finished, stats["functions"].as_array().unwrap().clone())
}

/// The entries after a run that returns. The first is that of `$spin`.
fn spin_stats(options: &[&str]) -> Vec<Value> {
    let (run, functions) = stats_of(|stats| spin(&[options, &[stats]].concat(), "0").run());
    run.assert_prints("49995000\n");
    functions
}

fn column(functions: &[Value], key: &str) -> Value {
    functions.iter().map(|function| function[key].clone()).collect()
}

#[test]
fn stats_have_an_entry_for_each_function_that_ran() {
    let functions = spin_stats(&["--max-tier", "0"]);
    assert_eq!(column(&functions, "name"), json!(["spin", "step", "middle", "innermost"]));
    let vars = json!({"free": 0, "fixed": 0, "no_ssa": 0, "indirect": 0, "phis": 0, "dead_phis": 0});
    let step = json!({
        "index": 2, "name": "step", "wasm_bytes": 7, "tier": 0, "patchpoint_entries": 0, "bytecode_bytes": 0,
        "native_bytes": 0, "compile_seconds": 0.0, "vars": vars, "ssa_rounds": 0, "spills": 0, "vectorized_loops": 0,
        "recompilations": 0, "exits": 0, "baseline_bytes": 0, "cached": false, "held_back": null,
    });
    assert_eq!(functions[1], step);
}

#[test]
fn a_running_loop_enters_each_tier_at_a_patchpoint() {
    let spin = &spin_stats(&["--tier-up-after", "1000"])[0];
    assert_eq!([&spin["tier"], &spin["patchpoint_entries"]], [Mode::top_tier() as u8; 2], "{spin}");
    assert!(spin["bytecode_bytes"] != 0 && spin["compile_seconds"] != 0.0, "{spin}");
    assert_eq!(spin["native_bytes"] != 0, Mode::top_tier() == Tier::Native, "{spin}");

    let spin = &spin_stats(&["--tier-up-after", "1000", "--max-tier", "1"])[0];
    assert_eq!([&spin["tier"], &spin["patchpoint_entries"], &spin["native_bytes"]], [1, 1, 0], "{spin}");
    assert!(spin["vars"]["fixed"] != 0 && spin["vars"]["phis"] != 0, "{spin}");
}

#[test]
fn eager_code_starts_in_the_highest_tier() {
    let spin = &spin_stats(&["--eager"])[0];
    assert_eq!([&spin["tier"], &spin["patchpoint_entries"]], [Mode::top_tier() as u8, 0], "{spin}");
}

#[test]
fn only_the_chosen_functions_are_optimized() {
    let functions = spin_stats(&["--eager", "--only-functions", "2..3"]);
    assert_eq!(column(&functions, "tier"), json!([0, Mode::top_tier() as u8, 0, 0]));
}

#[test]
fn ssa_is_built_unless_it_is_switched_off() {
    let rounds = |option| spin_stats(&["--eager", "--max-tier=1", option])[0]["ssa_rounds"].as_u64().unwrap();
    assert_ne!(rounds("-O2"), 0);
    assert_eq!([rounds("-O1"), rounds("--no-ssa")], [0, 0]);
}

#[test]
fn stats_are_written_however_the_run_ends() {
    for (ending, status) in [("1", 134), ("2", 7)] {
        let (run, functions) = stats_of(|stats| spin(&[stats], ending).run());
        assert_eq!((run.status, &functions[0]["name"]), (status, &json!("spin")));
    }
    let (run, functions) = stats_of(|stats| run_text(&[stats], "(modul)"));
    assert_eq!((run.status, functions.len()), (1, 0));
    spin(&["--stats", "no such directory/stats.json"], "0").run().assert_fails(1, &["no such directory/stats.json"]);
}

#[test]
fn stats_keep_any_name_intact() {
    let text = r#"(module (func (@name "\"a\\b\0a\1b") (export "_start")))"#;
    assert_eq!(stats_of(|stats| run_text(&[stats], text)).1[0]["name"], "\"a\\b\n\x1b");
}

#[test]
fn a_backtrace_is_the_same_in_every_tier() {
    let expected = spin(&["--max-tier", "0"], "1").run();
    expected.assert_fails(134, &["out of bounds memory access"]);
    let positions = ["innermost", "middle", "spin"].map(|name| expected.stderr.find(name).unwrap());
    assert!(positions.is_sorted(), "{}", expected.stderr);
    for mode in Mode::all() {
        assert_eq!(spin(&mode.flags(), "1").run().stderr, expected.stderr, "{mode}");
    }
}

#[test]
fn a_function_that_would_swell_is_refused_by_name() {
    let types = "i32 ".repeat(1000);
    let (operands, throws) =
        ("call $many ".repeat(17_000), "(if (i32.const 0) (then call $many throw $tag))".repeat(20_000));
    for (command, body, limit) in
        [("run", &operands, "operands"), ("validate", &operands, "operands"), ("run", &throws, "stack code")]
    {
        let text = format!(
            r#"(module (tag $tag (param {types})) (func $many (result {types}) unreachable)
              (func (export "_start") {body} unreachable))"#
        );
        Vm::new([command, "-"]).input(text).run().assert_fails(1, &["function 1 exceeds the limit on", limit]);
    }
}

#[test]
fn each_listed_pass_can_be_disabled() {
    let listing = Vm::new(["passes"]).run();
    let names: Vec<_> = listing.stdout.lines().map(|line| line.split(' ').next().unwrap()).collect();
    assert!(!names.is_empty() && listing.stdout.lines().all(|line| line.contains(" -O")), "{listing:?}");
    for name in &names {
        spin(&["--verify", "--tier-up-after=100", "--disable-pass", name], "0").run().assert_prints("49995000\n");
    }
    spin(&["--disable-pass", "polishing"], "0").run().assert_fails(2, &[&["polishing"], &names[..]].concat());
}

#[test]
fn the_log_tells_of_tier_changes() {
    let log = |filter| spin(&["--tier-up-after=100"], "0").env("VM_LOG", filter).run();
    let run = log("debug");
    assert!(run.stdout == "49995000\n" && run.stderr.contains("tier"), "{run:?}");
    log("another_crate=trace").assert_prints("49995000\n");
    log("patchpoint=loud").assert_fails(2, &["VM_LOG"]);
}

#[test]
fn a_perf_map_names_native_code() {
    let mut child = spin(&["--profile", "perfmap", "--eager"], "0").spawn();
    assert!(child.wait().unwrap().success());
    let path = format!("/tmp/perf-{}.map", child.id());
    let map = std::fs::read_to_string(&path).unwrap_or_default();
    let _ = std::fs::remove_file(path);
    assert_eq!(map.contains("spin"), Mode::top_tier() == Tier::Native, "{map}");
}

//! The superoptimizer's tests. Those that need `z3` say so and pass if there is none.

mod check;
mod cpu;
mod fuzzing;
mod rules;
mod searches;
mod semantics;
mod toy;

use std::io::Write;
use std::process::Command;

use superopt::solver::Solver;

/// Whether there is no `z3`, in which case it says what is not tested.
fn skips(what: &str) -> bool {
    Solver::require().map_err(|error| say_skipped(what, &error.to_string())).is_err()
}

fn say_skipped(what: &str, reason: &str) {
    // The harness would keep what `eprintln!` prints to itself.
    let _ = std::io::stderr().write_all(format!("skipped {what}: {reason}\n").as_bytes());
}

#[derive(Debug)]
struct Run {
    status: i32,
    stdout: String,
    stderr: String,
}

/// Runs `superopt` in a directory that has these files.
fn superopt(arguments: &str, files: &[(&str, &str)]) -> Run {
    run_with(arguments, files, |_| ())
}

fn run_with(arguments: &str, files: &[(&str, &str)], adjust: impl FnOnce(&mut Command)) -> Run {
    let directory = tempfile::tempdir().unwrap();
    files.iter().for_each(|(name, text)| std::fs::write(directory.path().join(name), text).unwrap());
    let mut command = Command::new(env!("CARGO_BIN_EXE_superopt"));
    adjust(command.args(arguments.split(' ')).current_dir(directory.path()));
    let output = command.output().unwrap();
    let [stdout, stderr] = [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
    Run { status: output.status.code().unwrap(), stdout, stderr }
}

/// Runs `superopt check` on two programs that have `;` between their instructions.
fn check(isa: &str, live_out: &str, a: &str, b: &str) -> Run {
    let [a, b] = [a, b].map(|program| program.replace(';', "\n"));
    superopt(&format!("check --isa {isa} --live-out {live_out} a b"), &[("a", &a), ("b", &b)])
}

#[test]
fn the_manual_shows_the_toy_that_is_built() {
    let page = include_str!("../../../../docs/instruction-sets.md");
    let blocks: Vec<_> = page.split("```").filter_map(|block| block.strip_prefix("rust\n")).collect();
    assert_eq!(blocks.join("\n"), include_str!("toy.rs"));
}

#[test]
fn without_z3_it_says_how_to_install_it() {
    for arguments in ["prove", "check --isa x64 --live-out eax a a", "optimize --isa x64 --live-out eax a"] {
        let run = run_with(arguments, &[("a", "inc eax")], |command| _ = command.env("PATH", ""));
        assert!(run.status == 2 && run.stderr.contains("apt-get install z3"), "{run:?}");
    }
}

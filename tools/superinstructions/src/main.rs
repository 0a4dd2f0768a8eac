//! Writes the interpreter's table of superinstructions from training runs.
//!
//! ```sh
//! cargo run --release -p superinstructions -- target/release/vm ~/.cache/vm-race/work
//! ```
//!
//! It runs each job of `jobs.txt` with that `vm`, which counts every bytecode instruction; chooses sequences; and replaces
//! the table. The race must have installed its programs in that folder. With `--recount` first, the table keeps its
//! sequences and only its counts are measured again.

mod choice;
mod run;
mod table;

use std::path::{Path, absolute};
use std::process::{Command, ExitCode, Stdio};

use crate::run::Run;

const ROOT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../..");
const TABLE: &str = "vm/src/execute/interpreter/sequences/table.txt";

/// A function moves up after this many calls and turns: soon, but with a profile to lay out its branches by.
const RUN: &str = r#"run() { "$VM" run --max-tier 1 --tier-up-after 100 --no-cache --dir . "$@"; }"#;

type Result<T> = std::result::Result<T, Box<dyn std::error::Error>>;

fn main() -> ExitCode {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let outcome = match &arguments[..] {
        [vm, work] => write_table(vm, work, false),
        [option, vm, work] if option == "--recount" => write_table(vm, work, true),
        _ => Err("usage: superinstructions [--recount] VM WORK, where WORK has the race's programs".into()),
    };
    outcome.inspect_err(|error| eprintln!("{error}")).map_or(ExitCode::FAILURE, |()| ExitCode::SUCCESS)
}

fn write_table(vm: &str, work: &str, keeps_sequences: bool) -> Result<()> {
    let jobs = include_str!("../jobs.txt").lines().filter(|line| !line.starts_with('#'));
    let runs = jobs.map(|job| train(job, vm, work).map_err(|error| format!("{job}\n{error}").into()));
    let (runs, path) = (runs.collect::<Result<Vec<_>>>()?, Path::new(ROOT).join(TABLE));
    let entries = if keeps_sequences { table::read(&std::fs::read_to_string(&path)?)? } else { choice::choose(&runs) };
    Ok(std::fs::write(path, table::write(&entries, &runs, keeps_sequences))?)
}

fn train(job: &str, vm: &str, work: &str) -> Result<Run> {
    let (name, command) = job.split_once(": ").ok_or("the job has no name")?;
    let output = Command::new("sh")
        .args(["-c", &format!("{RUN}; {command}")])
        .current_dir(Path::new(ROOT).join("benches/race/inputs"))
        .envs([("VM", absolute(vm)?), ("WORK", absolute(work)?)])
        .env("VM_LOG", "patchpoint::executed=trace")
        .stdout(Stdio::null())
        .output()?;
    let log = String::from_utf8_lossy(&output.stderr);
    if !output.status.success() {
        let messages: Vec<_> = log.lines().filter(|line| !line.contains(run::COUNTS)).collect();
        return Err(format!("{}: {}", output.status, messages.join("\n")).into());
    }
    let run = Run::parse(name, &log)?;
    eprintln!("{name}: {} instructions", run.total);
    Ok(run)
}

//! BX scripts.

mod errors;
mod faults;
mod files;
mod generator;
mod optimized;
mod results;

use std::path::PathBuf;

use patchpoint_tests::{Finished, Vm};

/// Runs `script` from standard input.
fn run(options: &[impl AsRef<std::ffi::OsStr>], script: impl Into<Vec<u8>>) -> Finished {
    Vm::new(options).args(["-"]).input(script).run()
}

fn run_plainly(script: impl Into<Vec<u8>>) -> Finished {
    run(&["run"], script)
}

/// The scripts in a folder next to this file.
fn scripts_in(folder: &str) -> Vec<PathBuf> {
    let paths = std::fs::read_dir(format!("bx/{folder}")).unwrap().map(|entry| entry.unwrap().path());
    let scripts: Vec<_> = paths.filter(|path| path.extension().is_some_and(|extension| extension == "bx")).collect();
    assert!(!scripts.is_empty());
    scripts
}

/// Each word on a line of its own.
fn lines(words: &str) -> String {
    words.split_whitespace().flat_map(|word| [word, "\n"]).collect()
}

//! BX scripts.

mod errors;
mod examples;
mod faults;
mod files;
mod floats;
mod generator;
mod imports;
mod optimized;
mod results;
mod strings;
mod system;

use std::path::PathBuf;

use patchpoint_tests::{Finished, Vm};

/// Runs `script` from standard input.
fn run(options: &[impl AsRef<std::ffi::OsStr>], script: impl Into<Vec<u8>>) -> Finished {
    Vm::new(options).args(["-"]).input(script).run()
}

fn run_plainly(script: impl Into<Vec<u8>>) -> Finished {
    run(&["run"], script)
}

/// A folder with these files, and any folders on the way to them.
fn folder_with(files: &[(&str, &str)]) -> tempfile::TempDir {
    let folder = tempfile::tempdir().unwrap();
    for (name, text) in files {
        let path = folder.path().join(name);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(path, text).unwrap();
    }
    folder
}

/// Runs `script` from a file named `a.bx`, so that it can have standard input.
fn run_with_input(options: &[impl AsRef<std::ffi::OsStr>], script: &str, input: impl Into<Vec<u8>>) -> Finished {
    let folder = folder_with(&[("a.bx", script)]);
    Vm::new(options).args(["a.bx"]).current_dir(&folder).input(input).run()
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

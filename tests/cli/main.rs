//! The command line.

mod bad_files;
mod build_script;
mod cache;
#[cfg(target_os = "linux")]
mod confined;
mod entry_points;
mod explain;
mod images;
mod manual;
mod outputs;
mod pages;
mod plugins;
#[cfg(all(target_os = "linux", any(target_arch = "x86_64", target_arch = "aarch64")))]
mod profiles;
mod report;
mod running;
mod scripts;
mod threads;
mod tiers;
mod timeouts;
mod wasmtime_lines;

/// The path of one of the modules in `programs/`.
fn program(name: &str) -> String {
    format!("{}/cli/programs/{name}.wat", env!("CARGO_MANIFEST_DIR"))
}

/// Runs the module `text` from standard input.
fn run_text(options: &[&str], text: impl Into<Vec<u8>>) -> patchpoint_tests::Finished {
    patchpoint_tests::Vm::new(["run"]).args(options).args(["-"]).input(text).run()
}

/// The path of one of the example scripts.
fn example(name: &str) -> String {
    format!("{}/../vm/examples/{name}.bx", env!("CARGO_MANIFEST_DIR"))
}

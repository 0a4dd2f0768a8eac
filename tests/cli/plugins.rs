//! `--plugin`, with the examples in `vm/examples/plugins`.

use std::path::{Path, PathBuf};
use std::process::Command;

use patchpoint_tests::{Mode, Vm};
use tempfile::TempDir;

fn example(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../vm/examples/plugins").join(name)
}

/// Builds `libhost.so` in a new folder, from the C example after one replacement.
fn in_c(old: &str, new: &str) -> TempDir {
    let (folder, source) = (TempDir::new().unwrap(), std::fs::read_to_string(example("host.c")).unwrap());
    assert!(source.contains(old));
    std::fs::write(folder.path().join("host.c"), source.replace(old, new)).unwrap();
    let mut cc = Command::new("cc");
    cc.args(["-Wall", "-Wextra", "-Werror", "-shared", "-fPIC", "-olibhost.so", "host.c", "-I"])
        .arg(example("../../include"));
    assert!(cc.current_dir(&folder).status().unwrap().success());
    folder
}

fn in_rust() -> TempDir {
    let (folder, mut rustc) = (TempDir::new().unwrap(), Command::new("rustc"));
    rustc.args(["--edition=2024", "--crate-type=cdylib", "-Dwarnings", "--out-dir"]).arg(folder.path());
    assert!(rustc.arg(example("host.rs")).status().unwrap().success());
    folder
}

fn run(folder: &TempDir, mode: &Mode, invoke: &[&str]) -> patchpoint_tests::Finished {
    let (name, arguments) = invoke.split_first().unwrap_or((&"_start", &[]));
    let vm = Vm::new(["run", "--plugin", "libhost.so", "--invoke", name]).args(mode.flags());
    vm.args([example("greeting.wat")]).args(arguments).current_dir(folder).run()
}

#[test]
fn the_examples_work_in_every_tier() {
    for folder in [in_c("", ""), in_rust()] {
        for mode in Mode::main() {
            run(&folder, &mode, &[]).assert_prints("HELLO, PLUG-IN\n");
            run(&folder, &mode, &["mean", "-4", "0.5"]).assert_prints("-1.75\n");
            run(&folder, &mode, &["shout", "65530", "6"]).assert_prints("");
            run(&folder, &mode, &["shout", "65530", "7"]).assert_fails(134, &["out of bounds memory access"]);
            run(&folder, &mode, &["shout", "0", "300"]).assert_fails(134, &["the text is too long to shout"]);
        }
    }
}

#[test]
fn a_plugins_own_fault_is_no_trap() {
    use std::os::unix::process::ExitStatusExt;
    let folder = in_c("(void)call;", "call->read(call, 0, (void *)(uintptr_t)arguments[0].i64, 1);");
    for mode in Mode::tiers() {
        let vm = Vm::new(["run", "--plugin", "libhost.so", "--invoke", "mean"]).args(mode.flags());
        let child = vm.args([example("greeting.wat")]).args(["8", "0"]).current_dir(&folder).spawn();
        assert_eq!(child.wait_with_output().unwrap().status.signal(), Some(libc::SIGSEGV), "{mode}");
    }
}

#[test]
fn a_timeout_ends_a_plugin_that_never_returns() {
    let folder = in_c("(void)call;", "for (volatile int yes = 1; call && yes;) {}");
    let vm = Vm::new(["run", "--plugin", "libhost.so", "-Wtimeout=10ms", "--invoke", "mean"]);
    vm.args([example("greeting.wat")]).args(["8", "0"]).current_dir(&folder).run().assert_fails(134, &["timeout"]);
}

#[test]
fn a_wrong_plugin_is_named_with_its_fault() {
    for (old, new, message) in [
        ("{PATCHPOINT_PLUGIN_VERSION,", "{7,", "version 7 of the plug-in interface"),
        ("*patchpoint_describe(", "*other(", "does not export `patchpoint_describe`"),
        ("return &plugin;", "return plugin.version ? NULL : &plugin;", "gave NULL"),
        ("i32 i32 ->", "int int", "host.shout has the signature `int int`"),
        ("i32 i32 ->", "i32 ->", "incompatible import type for host.shout"),
        ("\"shout\"", "\"whisper\"", "unknown import host.shout"),
    ] {
        run(&in_c(old, new), &Mode::default(), &[]).assert_fails(1, &[message]);
    }
    let folder = TempDir::new().unwrap();
    run(&folder, &Mode::default(), &[]).assert_fails(1, &["libhost.so", "No such file"]);
    std::fs::write(folder.path().join("libhost.so"), "text").unwrap();
    run(&folder, &Mode::default(), &[]).assert_fails(1, &["not a shared library"]);
}

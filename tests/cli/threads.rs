//! Programs with threads.

use patchpoint_tests::{Mode, Vm};

use crate::{program, run_text};

// The functions that `beside` runs.
const WAIT: &str = "1";
const SPIN: &str = "2";
const READ: &str = "3";
const EXIT: &str = "4";
const CRASH: &str = "5";

/// The status and the errors of a run whose input stays open.
fn beside(options: &[&str], other: &str, own: &str) -> (i32, String) {
    let mut child = Vm::new(["run", "--invoke=beside"]).args(options).args([&program("threads"), other, own]).spawn();
    let _input = child.stdin.take();
    let output = child.wait_with_output().unwrap();
    (output.status.code().unwrap(), String::from_utf8_lossy(&output.stderr).into_owned())
}

#[test]
fn they_are_linked_without_a_flag_and_share_the_output() {
    for mode in Mode::tiers() {
        Vm::new(["run"]).args(mode.flags()).args([program("threads")]).run().assert_prints(&"hello\n".repeat(3));
    }
    let text = r#"(import "env" "memory" (memory 3 4 shared)) (func (export "size") (result i32) (memory.size))"#;
    run_text(&["--invoke=size"], text).assert_prints("3\n");
}

#[test]
fn whichever_thread_ends_the_program_gives_its_status() {
    for blocked in [WAIT, SPIN, READ] {
        assert_eq!(
            [beside(&[], EXIT, blocked), beside(&[], blocked, EXIT)],
            [(42, String::new()), (42, String::new())]
        );
        let (status, errors) = beside(&[], CRASH, blocked);
        assert!(status == 134 && errors.contains("unreachable") && errors.contains("crash"), "{errors}");
    }
}

#[test]
fn the_limits_cover_every_thread() {
    for (option, other, own, reason) in
        [("-Wtimeout=50ms", SPIN, WAIT, "timeout"), ("-Wfuel=1000000", SPIN, READ, "fuel")]
    {
        let (status, errors) = beside(&[option], other, own);
        assert!(status == 134 && errors.contains(reason), "{errors}");
    }
    let most = |option| Vm::new(["run", option, "--invoke=most", &program("threads")]).run();
    most("-Smax-threads=5").assert_prints("5\n");
    // The stacks of each take a MiB.
    most("-Wmax-store-size=10000000,max-wasm-stack=262144").assert_prints("8\n");
}

#[test]
fn what_is_switched_off_or_missing_is_named() {
    let run = |option: &str| Vm::new(["run", option, &program("threads")]).run();
    run("-Sthreads=n").assert_fails(1, &["thread-spawn", "-S has switched threads off"]);
    run("-Wshared-memory=n").assert_fails(1, &["-W shared-memory"]);
    run("-Wthreads=n").assert_fails(1, &["switched off"]);
    run(&format!("--preload=other={}", program("waits"))).assert_fails(2, &["--preload", "threads"]);
    let spawning = r#"(import "wasi" "thread-spawn" (func $spawn (param i32) (result i32)))
        (func (export "_start") (drop (call $spawn (i32.const 0))))"#;
    run_text(&[], spawning).assert_fails(134, &["exports no function `wasi_thread_start`"]);
    run_text(&[], format!(r#"{spawning} (func (export "wasi_thread_start"))"#))
        .assert_fails(134, &["wasi_thread_start"]);
}

//! Programs still run where the system gives less than usual.

use std::os::unix::process::CommandExt;
use std::process::Command;

use patchpoint::Tier;
use patchpoint_tests::{Mode, Vm};

use crate::program;

const TWO_GIB: &str = "-v 2097152";

fn under_ulimit(limit: &str) -> Vm {
    let mut shell = Command::new("sh");
    shell.arg("-c").arg(format!(r#"ulimit {limit} && exec "$@""#)).arg("sh").arg(Vm::path());
    shell.into()
}

/// The process may not make memory executable, as under systemd's `MemoryDenyWriteExecute`.
fn without_executable_memory() -> Vm {
    use libc::{BPF_ABS, BPF_JEQ, BPF_JMP, BPF_JSET, BPF_LD, BPF_RET, BPF_W, seccomp_data};
    let step =
        |code: u32, k: u32, skipped_if_not: u8| libc::sock_filter { code: code as u16, jt: 0, jf: skipped_if_not, k };
    let mut filter = [
        step(BPF_LD | BPF_W | BPF_ABS, std::mem::offset_of!(seccomp_data, nr) as u32, 0),
        step(BPF_JMP | BPF_JEQ, libc::SYS_mprotect as u32, 3),
        step(BPF_LD | BPF_W | BPF_ABS, std::mem::offset_of!(seccomp_data, args) as u32 + 2 * 8, 0),
        step(BPF_JMP | BPF_JSET, libc::PROT_EXEC as u32, 1),
        step(BPF_RET, libc::SECCOMP_RET_ERRNO | libc::EPERM as u32, 0),
        step(BPF_RET, libc::SECCOMP_RET_ALLOW, 0),
    ];
    let mut command = Command::new(Vm::path());
    // SAFETY: the child makes only two system calls, which read the filter while it lives.
    unsafe {
        command.pre_exec(move || {
            let program = libc::sock_fprog { len: filter.len() as u16, filter: filter.as_mut_ptr() };
            let is_set = libc::prctl(libc::PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0
                && libc::prctl(libc::PR_SET_SECCOMP, libc::SECCOMP_MODE_FILTER, &raw const program) == 0;
            if is_set { Ok(()) } else { Err(std::io::Error::last_os_error()) }
        });
    }
    command.into()
}

/// A module, a script that makes garbage, and the collector's own tests give their answers, in tier 1 where they can.
fn assert_programs_run(vm: impl Fn() -> Vm) {
    let stats = tempfile::NamedTempFile::new().unwrap();
    for mode in Mode::tiers().into_iter().chain([Mode::default()]) {
        let spin = |ending| {
            vm().args(mode.flags()).args([
                "--stats",
                stats.path().to_str().unwrap(),
                "--invoke=spin",
                &program("hot"),
                ending,
            ])
        };
        spin("1").run().assert_fails(134, &["out of bounds memory access"]);
        spin("0").run().assert_prints("49995000\n");
        let stats: serde_json::Value = serde_json::from_slice(&std::fs::read(&stats).unwrap()).unwrap();
        let tier = stats["functions"][0]["tier"].as_u64().unwrap();
        assert!(tier <= Tier::Bytecode as u64 && (tier > 0 || mode.eager_tier().is_none()), "{mode}: {stats}");

        vm().args(mode.flags()).args(["bx/scripts/garbage.bx"]).run().assert_prints("1990000\n");
        let run = vm().args(["wast"]).args(mode.flags()).args(["behaviour/scripts/collection.wast"]).run();
        assert!(run.status == 0 && run.stdout.ends_with(" 0 failed, 0 skipped\n"), "{mode}: {run:?}");
    }
}

#[test]
fn in_2_gib_of_address_space() {
    assert_programs_run(|| under_ulimit(TWO_GIB));
}

#[test]
fn where_executable_memory_is_denied() {
    assert_programs_run(without_executable_memory);
}

#[test]
fn what_does_not_fit_in_the_address_space_fails_cleanly() {
    let run = |text: &str| under_ulimit(TWO_GIB).args(["-"]).input(text).run();
    run("(memory 40000)").assert_fails(1, &["cannot allocate a memory"]);
    let tables = under_ulimit(TWO_GIB).args(["-W", "max-total-table-elements=300000000", "-"]);
    tables.input("(table 10000000 funcref)".repeat(30)).run().assert_fails(1, &["cannot allocate a table"]);
    run("def main() { var all = alloc int[400000000] : int*; print(all[1]); }").assert_fails(134, &["out of memory"]);
}

#[test]
fn a_script_that_fills_the_address_space_keeps_its_output() {
    let script = "def main() { var n = 1000000 : int; print(7); while (true) {
        var all = alloc int*[n] : int**; var i = 0 : int;
        while (i < n) { all[i] = alloc int[1]; i = i + 1; }
        n = n * 2; } }";
    let finished = under_ulimit("-v 300000").args(["-"]).input(script).run();
    assert_eq!((finished.status, &*finished.stdout), (134, "7\n"), "{}", finished.stderr);
    assert!(finished.stderr.contains("out of memory"), "{}", finished.stderr);
}

/// The memory grows to more than half of what there is, so that a second copy of it would not fit.
#[test]
fn a_memory_may_take_most_of_the_address_space() {
    let text = r#"(memory 17000) (func (export "grow") (result i32 i32 i32 i32)
        (i32.store (i32.const 8) (i32.const 7))
        (memory.grow (i32.const 100)) (memory.grow (i32.const 20000))
        (i32.load (i32.const 8)) (i32.load (i32.const 1120665596)))"#;
    under_ulimit(TWO_GIB).args(["--invoke=grow", "-"]).input(text).run().assert_prints("17000\n-1\n7\n0\n");
}

/// The system opens the first few megabytes before it finds that the rest are too many.
#[test]
fn a_memory_that_fails_to_grow_ends_where_it_did() {
    let text = r#"(memory 1) (func (export "_start")
        (if (i32.lt_s (memory.grow (i32.const 20000)) (i32.const 0)) (then (i32.store (i32.const 65536) (i32.const 1)))))"#;
    for mode in Mode::tiers() {
        under_ulimit("-d 500000")
            .args(mode.flags())
            .args(["-"])
            .input(text)
            .run()
            .assert_fails(134, &["out of bounds"]);
    }
}

#[test]
fn on_a_small_stack() {
    let depth =
        |depth| under_ulimit("-s 512").args(["--tier-up-after=100", "--invoke=depth", &program("reactor"), depth]);
    depth("500").run().assert_prints("500\n");
    depth("-1").run().assert_fails(134, &["call stack exhausted"]);
}

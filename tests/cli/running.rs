//! What a program is given, and how it ends.

use patchpoint_tests::{Mode, Vm};

use crate::{program, run_text};

const EXIT: &str = r#"(import "wasi_snapshot_preview1" "proc_exit" (func $exit (param i32)))"#;

#[track_caller]
fn assert_given(vm: Vm, expected: &[&str]) {
    vm.run().assert_prints(&expected.iter().map(|string| format!("{string}\0")).collect::<String>());
}

fn invoke(name: &str, arguments: &[&str]) -> Vm {
    Vm::new(["run", "--invoke", name, &program("reactor")]).args(arguments)
}

#[test]
fn the_example_runs() {
    let example = concat!(env!("CARGO_MANIFEST_DIR"), "/../vm/examples/primes.wat");
    Vm::new([example]).run().assert_prints("664579 primes below ten million\n");
}

#[test]
fn all_that_follows_the_file_belongs_to_the_program() {
    let arguments = ["--", "--help", "-O9", "run", "", "--env", "A=b"];
    for command in [&["run"][..], &[], &["--max-tier", "0"], &["run", "--"]] {
        for first in 0..arguments.len() {
            let vm = Vm::new(command).args([program("given")]).args(&arguments[first..]);
            assert_given(vm, &[&["given.wat"], &arguments[first..]].concat());
        }
    }
}

#[test]
fn a_program_sees_only_what_it_was_given() {
    let vm = |options: &[&str]| Vm::new(options).args([program("given")]).env("KEPT", "1").env("HIDDEN", "2");
    assert_given(vm(&[]), &["given.wat"]);
    assert_given(
        vm(&["--argv0", "name", "--env", "A=b=c", "--env=KEPT", "--env", "UNSET_HERE", "--env", "EMPTY="]),
        &["name", "A=b=c", "KEPT=1", "EMPTY="],
    );
    assert_given(vm(&["--dir", ".", "--dir=cli::/data", "--dir=.::/::ro"]), &["given.wat", ".", "/data", "/"]);
    vm(&["--dir", "no such directory"]).run().assert_fails(1, &["no such directory"]);
    vm(&["--dir", "Cargo.toml"]).run().assert_fails(1, &["Cargo.toml", "Not a directory"]);
}

#[test]
fn the_command_line_of_go_test_works() {
    let options = ["run", "--dir=.::/", "--env", "PWD=/", "--env", "PATH=/bin", "-W", "max-wasm-stack=8388608"];
    let vm = Vm::new(options).args([&program("given"), "-test.v"]);
    assert_given(vm, &["given.wat", "-test.v", "PWD=/", "PATH=/bin", "/"]);
}

#[test]
fn the_exit_status_is_the_programs_own() {
    for status in [0, 1, 42, 200] {
        let exit = format!("(call $exit (i32.const {status})) (unreachable)");
        run_text(&[], format!(r#"(module {EXIT} (func (export "_start") {exit}))"#)).assert_exits(status, "");
        run_text(&[], format!("(module {EXIT} (func $start {exit}) (start $start))")).assert_exits(status, "");
        let caught = format!("(block (try_table (catch_all 0) {exit}))");
        run_text(&[], format!(r#"(module {EXIT} (func (export "_start") {caught} unreachable))"#))
            .assert_exits(status, "");
    }
}

#[test]
fn a_start_function_may_exit_in_any_tier() {
    let text = format!(
        "(module {EXIT} (start $start) (func $start (local $turn i32)
           (loop (br_if 0 (i32.lt_u (local.tee $turn (i32.add (local.get $turn) (i32.const 1))) (i32.const 42))))
           (call $exit (local.get $turn))))"
    );
    for mode in Mode::tiers() {
        Vm::new(mode.flags()).args(["-"]).input(&*text).run().assert_exits(42, "");
    }
}

#[test]
fn a_trap_or_an_uncaught_exception_is_status_134() {
    let cases: [(&str, &[&str]); 6] = [
        (
            r#"(func $inner unreachable) (func $outer (export "_start") call $inner)"#,
            &["unreachable", "inner", "outer"],
        ),
        (r#"(tag $tag) (func $thrower (export "_start") throw $tag)"#, &["exception"]),
        (r#"(func $again (export "_start") call $again)"#, &["call stack exhausted", "again"]),
        ("(func $start unreachable) (start $start)", &["unreachable"]),
        (r#"(memory 0) (data (i32.const 1) "x")"#, &["out of bounds memory access"]),
        (
            r#"(import "wasi_snapshot_preview1" "random_get" (func $random (param i32 i32) (result i32)))
               (func (export "_start") (drop (call $random (i32.const 0) (i32.const 8))))"#,
            &["random_get", "`memory`"],
        ),
    ];
    for (fields, parts) in cases {
        let run = run_text(&[], format!("(module {fields})"));
        run.assert_fails(134, parts);
        assert!(run.stderr.lines().count() < 200, "a backtrace should fit in a terminal's history");
    }
}

#[test]
fn a_wrong_command_line_is_status_2() {
    let cases: [(&[&str], &str); 15] = [
        (&["--no-such-option"], "--no-such-option"),
        (&["--max-tier", "3"], "0, 1 and 2"),
        (&["-O7"], "0..=6"),
        (&["--tier-up-after", "0"], "--tier-up-after"),
        (&["--only-functions", "5..2"], "10..20"),
        (&["--stats", "program.wasm"], "the file to write"),
        (&["--profile", "vtune"], "perfmap"),
        (&["--profile", "guest,out.json,1ns"], "100us or more"),
        (&["--preload", "library"], "NAME=FILE"),
        (&["--env", "=value"], "--env"),
        (&["-W", "timeout=soon"], "300ms"),
        (&["-W", "exceptions,fuel=-1"], "number of instructions"),
        (&["--wasm", "max-wasm-stack=lots"], "number of bytes"),
        (&["-W", "tail-call=perhaps"], "tail-call"),
        (&["-W", "colour"], "unknown-imports-trap"),
    ];
    for (options, part) in cases {
        run_text(options, "(module)").assert_fails(2, &[part]);
    }
    for command in ["run", "validate", "wast"] {
        Vm::new([command]).run().assert_fails(2, &["FILE"]);
    }
    let bare = Vm::new([""; 0]).run();
    assert!(bare.status == 2 && bare.stderr.contains("Usage"), "{bare:?}");
}

#[test]
fn options_that_change_nothing_are_accepted() {
    run_text(&["--no-cache", "-W", "exceptions=y,tail-call", "-Wgc=y", "-O1", "-O2"], r#"(func (export "_start"))"#)
        .assert_prints("");
}

#[test]
fn invoke_takes_and_prints_numbers() {
    invoke("successor", &["41"]).run().assert_prints("42\n");
    invoke("_initialize", &[]).run().assert_prints("");
    invoke("echo", &["-5", "-9223372036854775808", "0.1", "-inf"])
        .run()
        .assert_prints("-5\n-9223372036854775808\n0.1\n-inf\n");
    invoke("echo", &["4294967295", "0xff", "nan", "1e3"]).run().assert_prints("-1\n255\nNaN\n1000\n");

    invoke("successor", &[]).run().assert_fails(2, &["successor", "i32"]);
    for word in ["4294967296", "-2147483649", "1.5", "one", ""] {
        invoke("successor", &[word]).run().assert_fails(2, &["i32", word]);
    }
    invoke("predecessor", &["1"]).run().assert_fails(1, &["predecessor", "successor"]);
}

#[test]
fn a_preloaded_module_is_initialized_and_linked() {
    let text = r#"(module
        (import "library" "successor" (func $successor (param i32) (result i32)))
        (func (export "two") (result i32) (call $successor (i32.const 1))))"#;
    run_text(&["--preload", &format!("library={}", program("reactor")), "--invoke", "two"], text).assert_prints("2\n");
    run_text(&["--preload", "library=absent.wasm"], text).assert_fails(1, &["absent.wasm"]);
}

#[test]
fn an_unknown_import_is_refused_or_made_to_trap() {
    let text = r#"(module (import "env" "log" (func $log)) (func (export "_start")) (func (export "log") call $log))"#;
    run_text(&[], text).assert_fails(1, &["unknown import", "env", "log", "--preload"]);
    run_text(&["-W", "unknown-imports-trap"], text).assert_prints("");
    run_text(&["-W", "unknown-imports-trap", "--invoke", "log"], text).assert_fails(134, &["env", "log"]);
}

#[test]
fn max_wasm_stack_bounds_recursion_in_every_tier() {
    for tier in ["0", "1", "2"] {
        let depth = |stack: &str, depth: &str| {
            let options = ["run", "--eager", "--max-tier", tier, "-W", &format!("max-wasm-stack={stack}")];
            Vm::new(options).args(["--invoke", "depth", &program("reactor"), depth]).run()
        };
        depth("65536", "100").assert_prints("100\n");
        depth("65536", "20000").assert_fails(134, &["call stack exhausted", "max-wasm-stack"]);
        depth("268435456", "1000000").assert_prints("1000000\n");
    }
}

#[test]
fn text_from_a_module_cannot_steer_the_terminal() {
    let cases = [
        r#"(module (func (@name "a\1b[2Jb\0d\u{9b}") (export "_start") unreachable))"#,
        r#"(module (import "a\1b[2Jb\0d" "\u{9b}\u{202e}" (func)))"#,
        r#"(module (func (export "a\1b[2Jb\0d")) (func (export "a\1b[2Jb\0d")))"#,
        r#"(module (func (call $"a\1b[2Jb\0d")))"#,
    ];
    let assert_plain = |text: &str| {
        assert!(text.contains("[2Jb"), "{text:?}");
        assert!(text.chars().all(|character| character == '\n' || (' '..='~').contains(&character)), "{text:?}");
    };
    cases.iter().for_each(|&text| assert_plain(&run_text(&[], text).stderr));

    let called = r#"(module (import "a\1b[2Jb\0d" "c" (func $f)) (func (export "_start") call $f))"#;
    assert_plain(&run_text(&["-Wunknown-imports-trap"], called).stderr);
    assert_plain(&run_text(&["--invoke", "other"], r#"(func (export "a\1b[2Jb\0d"))"#).stderr);
    assert_plain(&Vm::new(["run", "a\x1b[2Jb\r.wasm"]).run().stderr);
    assert_plain(&Vm::new(["wast", "-"]).input(r#"(module) (invoke "a\1b[2Jb\0d")"#).run().stderr);

    // Nor can a name start a line that seems to be ours.
    let forged = run_text(&[], r#"(func (@name "a\0aerror: forged") (export "_start") unreachable)"#).stderr;
    assert!(forged.contains("forged") && !forged.contains("\nerror"), "{forged:?}");
}

#[test]
fn fuel_and_the_size_of_memory_are_limited() {
    const GROW: &str = r#"(memory 2) (func (export "grow") (result i32) (memory.grow (i32.const 1)))"#;
    run_text(&["-W", "fuel=4", "--invoke", "grow"], GROW).assert_prints("2\n");
    run_text(&["-W", "fuel=3", "--invoke", "grow"], GROW).assert_fails(134, &["all fuel consumed", "grow"]);
    run_text(&["-W", "max-memory-size=0x20000", "--invoke", "grow"], GROW).assert_prints("-1\n");
    run_text(&["-W", "max-memory-size=65536", "--invoke", "grow"], GROW).assert_fails(1, &["max-memory-size", "65536"]);
    run_text(&["-W", "max-store-size=200000", "--invoke", "grow"], GROW).assert_prints("-1\n");
    run_text(&["-W", "max-store-size=100000", "--invoke", "grow"], GROW).assert_fails(1, &["max-store-size", "100000"]);

    let hoard = "def main() { var big = alloc int[1000000] : int*; print(big[1]); }";
    run_text(&["-W", "max-heap-size=9000000"], hoard).assert_prints("0\n");
    run_text(&["-W", "max-heap-size=7000000"], hoard).assert_fails(134, &["max-heap-size"]);
}

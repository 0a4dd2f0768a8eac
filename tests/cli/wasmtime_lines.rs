//! The command lines that other tools write for Wasmtime.

use patchpoint_tests::Vm;
use tempfile::TempDir;

use crate::run_text;

/// A folder with `data.txt`, and a module that prints a variable, its first argument and the file that this names.
fn project() -> TempDir {
    let folder = tempfile::tempdir().unwrap();
    let script = r#"def main() { write(getenv("WHO"), " ", arg(1), " ", readfile(arg(1))); }"#;
    std::fs::write(folder.path().join("test.wasm"), patchpoint::bx::compile("test.bx", script.as_bytes()).unwrap())
        .unwrap();
    std::fs::write(folder.path().join("data.txt"), "found").unwrap();
    folder
}

fn run_line(folder: &TempDir, line: &str) -> patchpoint_tests::Finished {
    Vm::new(line.split(' ')).current_dir(folder).env("WHO", "outer").run()
}

#[test]
fn zigs_test_runner() {
    let folder = project();
    run_line(&folder, "--dir=. -Sinherit-env test.wasm data.txt").assert_prints("outer data.txt found");
    run_line(&folder, "--dir=. --dir=.::/cache -Sinherit-env test.wasm /cache/data.txt")
        .assert_prints("outer /cache/data.txt found");
    run_line(&folder, "--dir=. -Sinherit-env --env WHO=inner test.wasm data.txt").assert_prints("inner data.txt found");
    run_line(&folder, "--dir=. -Sinherit-env=n test.wasm data.txt").assert_prints(" data.txt found");
}

#[test]
fn gos_test_runner() {
    let folder = project();
    let (here, data) = (folder.path().display(), folder.path().join("data.txt"));
    let line = format!(
        "run --dir=/ --env PWD={here} --env PATH=/bin -W max-wasm-stack=8388608 test.wasm {} -test.v",
        data.display()
    );
    run_line(&folder, &line).assert_prints(&format!(" {} found", data.display()));
}

#[test]
fn cpythons_test_runner() {
    let folder = project();
    let with_file = |text: &str, options: &str| {
        std::fs::write(folder.path().join("wasmtime.toml"), text).unwrap();
        run_line(&folder, &format!("run {options}--config wasmtime.toml --dir .::/ test.wasm /data.txt"))
    };
    with_file("# For deep recursion.\n[wasm]\nmax-wasm-stack = 33_554_432\n", "").assert_prints(" /data.txt found");
    with_file("\u{feff}[wasi]\r\ninherit-env = true\r\n[optimize]\r\nopt-level = 2\r\n", "")
        .assert_prints("outer /data.txt found");
    with_file("[wasm]\nfuel = 10", "").assert_fails(134, &["fuel"]);
    with_file("[wasm]\nfuel = 10", "-W fuel=1000000 ").assert_prints(" /data.txt found");
    with_file("[wasm]\nmax-wasm-stak = 1", "").assert_fails(2, &["wasmtime.toml", "did you mean max-wasm-stack?"]);
    with_file("[wasm\n", "").assert_fails(2, &["wasmtime.toml", "line 1"]);
}

#[test]
fn a_key_takes_effect_or_is_refused_by_name_unless_it_only_tunes() {
    let invoke = |options: &str, fields: &str| {
        run_text(&options.split(' ').chain(["--invoke", "f"]).collect::<Vec<_>>(), fields)
    };
    let missing = r#"(import "a" "b" (func (result i32))) (func (export "f") (result i32) (call 0))"#;
    invoke("-W unknown-imports-default", missing).assert_prints("0\n");
    let nan = r#"(func (export "f") (result i32) (i32.reinterpret_f32 (f32.add (f32.const -nan:0x1) (f32.const 1))))"#;
    invoke("-W nan-canonicalization", nan).assert_prints("2143289344\n");
    let grow = r#"(table 5 funcref) (func (export "f") (result i32) (table.grow (ref.null func) (i32.const 6)))"#;
    invoke("-W max-table-elements=11", grow).assert_prints("5\n");
    invoke("-W max-table-elements=10", grow).assert_prints("-1\n");
    invoke("-O opt-level=2,memory-reservation=0 -O3 -C cranelift-debug-verifier,cache=n -D debug-info -S cwd=/", grow)
        .assert_prints("5\n");

    let tail = r#"(func (export "f") (return_call 1)) (func)"#;
    invoke("-W tail-call=n", tail).assert_fails(1, &["tail call"]);
    invoke("-W tail-call,all-proposals=n", tail).assert_prints("");
    for options in ["-W wmemcheck", "-D coredump=out", "-S nn", "-S tcplisten=127.0.0.1:1"] {
        invoke(options, tail).assert_fails(2, &[options[3..].split('=').next().unwrap(), "is not supported"]);
    }
}

#[test]
fn a_mistyped_command_gets_a_suggestion() {
    Vm::new(["rnu", "program.wasm"]).run().assert_fails(2, &["rnu", "run"]);
    Vm::new(["valdiate", "program.wasm"]).run().assert_fails(2, &["validate"]);
}

#[test]
fn a_preloaded_command_starts_afresh_at_each_call() {
    let folder = tempfile::tempdir().unwrap();
    let library = folder.path().join("library.wat");
    let counter = r#"(global (mut i32) (i32.const 0)) (func (export "_start") unreachable)
        (func (export "next") (result i32) (global.set 0 (i32.add (global.get 0) (i32.const 1))) (global.get 0))"#;
    std::fs::write(&library, counter).unwrap();
    let main =
        r#"(import "library" "next" (func (result i32))) (func (export "f") (result i32 i32) (call 0) (call 0))"#;
    run_text(&["--preload", &format!("library={}", library.display()), "--invoke", "f"], main).assert_prints("1\n1\n");
}

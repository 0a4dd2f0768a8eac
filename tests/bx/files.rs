//! Files as people save them, `vm build`, and the other commands on scripts.

use patchpoint::{Engine, Module};
use patchpoint_tests::{Finished, Vm};

/// Each has a comment with `@` in it, and a fault on its third line.
const SCRIPT: &str = "// caf@\ndef main() { print(1);\n\tprint(1 / 0); }";
const TEXT: &str = ";; caf@\n(module (; @ ;)\n\t(func (export \"_start\") unreachable))";

fn run_file(name: &str, contents: &[u8]) -> Finished {
    let directory = tempfile::tempdir().unwrap();
    std::fs::write(directory.path().join(name), contents).unwrap();
    Vm::new([name]).current_dir(&directory).run()
}

fn as_people_save(text: &str) -> Vec<Vec<u8>> {
    let utf16 = |unit: fn(u16) -> [u8; 2]| {
        let text = format!("\u{feff}{}", text.replace('\n', "\r\n"));
        text.encode_utf16().map(|it| if it == '@' as u16 { 0xd800 } else { it }).flat_map(unit).collect()
    };
    vec![
        format!("\u{feff}{text}\n").into(),
        text.replace('\n', "\r\n").into(),
        text.replace('\n', "\r").into(),
        text.replace('@', "é\0\u{202e}–").into(),
        text.bytes().map(|byte| if byte == b'@' { 0xe9 } else { byte }).collect(),
        format!("#!/usr/bin/env vm {text}").into(),
        utf16(u16::to_le_bytes),
        utf16(u16::to_be_bytes),
    ]
}

#[test]
fn every_encoding_works_under_every_name() {
    for name in ["FILE.BX", "file.wat", "file"] {
        for contents in as_people_save(SCRIPT) {
            let found = run_file(name, &contents);
            let expected = format!("error: division by zero\n  in main at {name}:3:10\n");
            assert_eq!((found.status, found.stdout.as_str(), found.stderr), (134, "1\n", expected), "{contents:?}");
        }
        for contents in as_people_save(TEXT) {
            run_file(name, &contents).assert_fails(134, &["unreachable"]);
        }
    }
}

#[test]
fn what_is_not_plain_text_is_named_outside_comments() {
    run_file("a.wat", "(module (func (i32.const –1)))".as_bytes()).assert_fails(1, &["typographic dash", "column 26"]);
    run_file("a.wat", "(module\u{a0})".as_bytes()).assert_fails(1, &["non-breaking space", "column 8"]);
    run_file("a.wat", b"(module (data \"\xe9\"))").assert_fails(1, &["UTF-8", "column 16"]);
    run_file("a.bx", "def main() {\u{a0}}".as_bytes()).assert_fails(1, &["non-breaking space", "a.bx:1:13"]);
    run_file("a.bx", b"def main() {\xa0}").assert_fails(1, &["not text", "UTF-8", "a.bx:1:13"]);
    run_file("a.bx", b"def main() { print(\"\xe9\"); }").assert_fails(1, &["not text", "UTF-8", "a.bx:1:21"]);
    run_file("a.bx", b"def main() { caf\xe9(); }").assert_fails(1, &["not text", "a.bx:1:17"]);
}

#[test]
fn build_writes_a_module_that_imports_only_wasi_and_keeps_its_lines() {
    let directory = tempfile::tempdir().unwrap();
    let vm = |arguments: &[&str]| Vm::new(arguments).current_dir(&directory).run();
    std::fs::write(directory.path().join("a.bx"), SCRIPT).unwrap();
    std::fs::write(directory.path().join("b.wat"), TEXT).unwrap();
    vm(&["build", "a.bx", "-o", "out.wasm"]).assert_prints("");
    let module = Module::from_file(&Engine::default(), directory.path().join("out.wasm")).unwrap();
    assert!(module.imports().all(|import| import.module() == "wasi_snapshot_preview1"));
    let found = vm(&["out.wasm"]);
    assert!(found.stdout == "1\n" && found.stderr.contains("main at a.bx:3:10"), "{found:?}");

    vm(&["build", "b.wat"]).assert_prints("");
    vm(&["b.wasm"]).assert_fails(134, &["unreachable"]);
    vm(&["validate", "a.bx", "b.wasm"]).assert_prints("");
}

#[test]
fn build_loses_nothing() {
    let directory = tempfile::tempdir().unwrap();
    let vm = |arguments: &[&str]| Vm::new(arguments).current_dir(&directory).run();
    let files = [("a.bx", SCRIPT), ("wrong.bx", "def main() { x; }"), ("wrong.wat", "(module (func i32.add))")];
    files.iter().for_each(|(name, text)| std::fs::write(directory.path().join(name), text).unwrap());
    vm(&["build", "a.bx", "-o", "./a.bx"]).assert_fails(2, &["overwrite"]);
    vm(&["build", "wrong.bx", "-o", "a.bx"]).assert_fails(1, &["wrong.bx:1:14"]);
    vm(&["build", "wrong.wat", "-o", "a.bx"]).assert_fails(1, &["type mismatch"]);
    vm(&["report", "--json", "a.bx", "wrong.bx"]).assert_fails(2, &["file to write"]);
    assert_eq!(std::fs::read_to_string(directory.path().join("a.bx")).unwrap(), SCRIPT);
}

#[test]
fn report_and_explain_use_the_scripts_names_and_lines() {
    let collatz =
        |options: &[&str]| Vm::new(options).args(["collatz.bx"]).current_dir("../vm/examples").input("300").run();
    let report = collatz(&["report", "--runs", "2"]).stdout;
    assert!(report.lines().any(|line| line.starts_with("steps ") && line.ends_with("| collatz.bx:5:5")), "{report}");
    let text = collatz(&["explain", "--all", "--function", "main"]).stdout;
    for part in ["; steps", "; bx.readint", "; count", "line 17", " best "] {
        assert!(text.contains(part), "`{part}` is not in:\n{text}");
    }
}

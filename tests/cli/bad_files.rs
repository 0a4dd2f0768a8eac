//! Files that do not load, and odd ones that do.

use patchpoint_tests::Vm;

use crate::{program, run_text};

/// Exports `_start`, which is empty, and `bad`, whose body is an `i32.add` with no operands, at offset 0x2d.
const ONE_INVALID_BODY: &[u8] = b"\0asm\x01\0\0\0\
    \x01\x04\x01\x60\0\0\
    \x03\x03\x02\0\0\
    \x07\x10\x02\x06_start\0\0\x03bad\0\x01\
    \x0a\x08\x02\x02\0\x0b\x03\0\x6a\x0b";

/// Both commands say one line, which names the file.
#[track_caller]
fn assert_refused(contents: &[u8], parts: &[&str]) {
    let directory = tempfile::tempdir().unwrap();
    std::fs::write(directory.path().join("module.wasm"), contents).unwrap();
    for command in ["run", "validate"] {
        let run = Vm::new([command, "module.wasm"]).current_dir(&directory).run();
        run.assert_fails(1, &[&["module.wasm"], parts].concat());
        assert_eq!((run.stderr.lines().count(), run.stderr.matches("module.wasm").count()), (1, 1), "{}", run.stderr);
    }
}

#[test]
fn a_missing_file_or_a_directory() {
    for command in ["run", "validate"] {
        Vm::new([command, "absent.wasm"]).run().assert_fails(1, &["absent.wasm", "No such file"]);
        Vm::new([command, "cli"]).run().assert_fails(1, &["cli", "directory"]);
    }
}

#[test]
fn an_empty_file() {
    assert_refused(b"", &["empty"]);
    run_text(&[], "").assert_fails(1, &["<stdin>", "empty"]);
}

#[test]
fn a_file_cut_off_anywhere() {
    // After the header and after the type section, what is left is a valid module.
    for len in (1..ONE_INVALID_BODY.len()).filter(|len| ![8, 14].contains(len)) {
        assert_refused(&ONE_INVALID_BODY[..len], &["offset"]);
    }
}

#[test]
fn a_file_of_another_kind() {
    assert_refused(b"\x7fELF\x02\x01\x01\0\xff\xfe", &[]);
    assert_refused(b"\0asm\x0d\0\x01\0\x01\x08", &["cut short"]);
}

#[test]
fn a_mistake_in_text_has_a_line_and_a_column() {
    assert_refused(b"(module\n  (func\n    i32.frobnicate))", &["line 3, column 5"]);
    assert_refused(b"(module\n  (func (call $absent)))", &["line 2, column 15", "absent"]);
}

#[test]
fn a_feature_that_is_not_built_is_named() {
    assert_refused(b"(module (global (shared i32) (i32.const 0)))", &["shared-everything threads"]);
}

#[test]
fn an_import_of_the_wrong_type() {
    let text = r#"(module (import "wasi_snapshot_preview1" "fd_close" (func (param i64))))"#;
    run_text(&[], text).assert_fails(1, &["fd_close", "i64"]);
}

#[test]
fn an_entry_point_that_takes_parameters() {
    run_text(&[], r#"(module (func (export "_start") (param i32)))"#).assert_fails(1, &["_start", "parameters"]);
}

#[test]
fn run_finds_an_invalid_body_only_when_it_is_called() {
    run_text(&[], ONE_INVALID_BODY).assert_prints("");
    for options in [&[][..], &["--eager"]] {
        run_text(&[options, &["--invoke", "bad"]].concat(), ONE_INVALID_BODY)
            .assert_fails(1, &["type mismatch", "0x2d"]);
    }
    Vm::new(["validate", "-"]).input(ONE_INVALID_BODY).run().assert_fails(1, &["type mismatch", "0x2d"]);

    let caught = r#"(module (func $bad i32.add) (func (export "_start") (block (try_table (catch_all 0) call $bad))))"#;
    run_text(&[], caught).assert_fails(1, &["type mismatch"]);
}

#[test]
fn validate_runs_nothing_and_reports_every_file() {
    let start = "(module (func $start unreachable) (start $start))";
    Vm::new(["validate", &program("given"), "-"]).input(start).run().assert_prints("");
    Vm::new(["validate", "first.wasm", &program("given"), "second.wasm"]).run().assert_fails(1, &["first", "second"]);
}

#[test]
fn text_may_begin_with_a_byte_order_mark_or_a_shebang_line() {
    let text = r#"(module (func (export "one") (result i32) (i32.const 1)))"#;
    for prefix in ["\u{feff}", "#!/usr/bin/env vm\n"] {
        run_text(&["--invoke", "one"], format!("{prefix}{text}")).assert_prints("1\n");
    }
    for bytes in [u16::to_le_bytes, u16::to_be_bytes] {
        let utf16: Vec<u8> = format!("\u{feff}{text}").encode_utf16().flat_map(bytes).collect();
        run_text(&["--invoke", "one"], utf16.clone()).assert_prints("1\n");
        assert_refused(&utf16[..utf16.len() - 1], &["UTF-16", "line 1, column 57"]);
    }
    assert_refused(b"#!/usr/bin/env vm\n(module (fun))", &["line 2, column 10"]);
}

#[test]
fn a_file_past_the_limit_is_not_read() {
    for start in [&b"\0asm\x01\0\0\0"[..], b"(module"] {
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, start).unwrap();
        file.as_file().set_len(4 << 30).unwrap();
        Vm::new([file.path()]).run().assert_fails(1, &["limit of 4 GiB"]);
    }
}

#[test]
fn a_file_that_cannot_be_mapped_is_read() {
    let text = r#"(module (func (export "one") (result i32) (i32.const 1)))"#;
    Vm::new(["run", "--invoke", "one", "/dev/stdin"]).input(text).run().assert_prints("1\n");
}

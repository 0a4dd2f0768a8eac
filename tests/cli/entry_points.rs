//! What a run calls, and with which numbers.

use patchpoint_tests::Vm;

use crate::{program, run_text};

const LIBRARY: &str = r#"(memory (export "memory") 0)
    (func $i32 (export "i32") (param i32) (result i32) (local.get 0))
    (func (export "i64") (param i64) (result i64) (local.get 0))
    (func (export "f32") (param f32) (result i32) (i32.reinterpret_f32 (local.get 0)))
    (func (export "f64") (param f64) (result i64) (i64.reinterpret_f64 (local.get 0)))
    (func (export "v128") (param v128) (result v128) (local.get 0))"#;

#[test]
fn a_module_with_nothing_to_run_says_so() {
    run_text(&[], LIBRARY).assert_fails(1, &["nothing to run", "i32, i64, f32, f64, v128", "--invoke"]);
    for text in ["(module)", r#"(global (export "_start") i32 (i32.const 0))"#] {
        run_text(&[], text).assert_fails(1, &["nothing to run", "none"]);
    }
    Vm::new(["report", "-"]).input(LIBRARY).run().assert_fails(1, &["nothing to run"]);
    assert_eq!(Vm::new(["explain", "--function=i32", "-"]).input(LIBRARY).run().status, 0);

    run_text(&[], "(func $start) (start $start)").assert_prints("");
    run_text(&[], r#"(func (export "_initialize"))"#).assert_prints("");
}

#[test]
fn invoke_after_the_file_is_no_silent_success() {
    for command in [&[][..], &["run"], &["report"], &["explain", "--function=0"]] {
        let vm = Vm::new(command).args(["-", "--invoke", "i32", "5"]);
        vm.input(LIBRARY).run().assert_fails(1, &["nothing to run", "before the file"]);
    }
    Vm::new([&program("reactor"), "--invoke=successor", "5"]).run().assert_fails(2, &["before the file"]);
}

#[test]
fn the_export_with_no_name_is_run_unless_there_is_a_start() {
    let nameless = r#"(import "wasi_unstable" "proc_exit" (func $exit (param i32))) (func (export "") (call $exit (i32.const 7)))"#;
    run_text(&[], nameless).assert_exits(7, "");
    run_text(&[], format!(r#"{nameless} (func (export "_start"))"#)).assert_prints("");
}

#[test]
fn invoke_takes_the_text_formats_numbers() {
    let invoke = |ty, word| Vm::new(["--invoke", ty, "-", word]).input(LIBRARY).run();
    let cases: [(&str, &str, i128); 15] = [
        ("i32", "1_000", 1000),
        ("i32", "+0x7fff_ffff", i32::MAX.into()),
        ("i32", "-0x8000_0000", i32::MIN.into()),
        ("i64", "0xffff_ffff_ffff_ffff", -1),
        ("f32", "nan:0x200000", 0x7fa0_0000),
        ("f32", "-nan", 0xffc0_0000_u32.cast_signed().into()),
        ("f32", "0x1.8p3", 12f32.to_bits().into()),
        ("f32", "0x1p-149", 1),
        ("f32", ".5", 0.5f32.to_bits().into()),
        ("f64", "1_000.5", 1000.5f64.to_bits().into()),
        ("f64", "nan:0x1", 0x7ff0_0000_0000_0001),
        ("f64", "NaN", 0x7ff8_0000_0000_0000),
        ("v128", "0x1_0000_0000_0000_0000", 1 << 64),
        ("v128", "1_000", 1000),
        ("v128", "i64x2 3 1", 1 << 64 | 3),
    ];
    for (ty, word, value) in cases {
        invoke(ty, word).assert_prints(&format!("{value}\n"));
    }
    let wrong = [("i32", "1__0"), ("i32", "1 2"), ("i32", "1;;"), ("i64", "0x1_0000_0000_0000_0000"), ("v128", "-1")];
    for (ty, word) in wrong.into_iter().chain([("f32", "1e39"), ("f32", "nan:0x800000"), ("f64", "nan:0x0")]) {
        invoke(ty, word).assert_fails(2, &[ty, word]);
    }
}

#[test]
fn emscriptens_standalone_output_needs_no_option() {
    let text = r#"(import "env" "emscripten_notify_memory_growth" (func $grown (param i32)))
        (import "env" "__syscall_rmdir" (func $rmdir (param i32) (result i32)))
        (memory 1)
        (func (export "run") (result i32 i32)
          (drop (memory.grow (i32.const 2))) (call $grown (i32.const 0)) (memory.size) (call $rmdir (i32.const 0)))"#;
    run_text(&["--invoke", "run"], text).assert_prints("3\n-52\n");

    let folder = tempfile::tempdir().unwrap();
    let own = r#"(func (export "__syscall_rmdir") (param i32) (result i32) (i32.const 9))"#;
    std::fs::write(folder.path().join("own.wat"), own).unwrap();
    let vm = Vm::new(["--preload", "env=own.wat", "--invoke", "run", "-"]).current_dir(&folder);
    vm.input(text).run().assert_prints("3\n9\n");
}

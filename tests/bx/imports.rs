//! Scripts of several files.

use std::os::unix::fs::symlink;

use patchpoint::bx;
use patchpoint_tests::{Finished, Mode, Vm};

use crate::folder_with;

fn run_files(files: &[(&str, &str)]) -> Finished {
    let folder = folder_with(files);
    Vm::new([files[0].0]).current_dir(&folder).run()
}

#[test]
fn each_file_is_read_once_from_the_folder_of_its_importer() {
    let folder = folder_with(&[
        (
            "app/main.bx",
            r#"import "lib/a.bx"; import "./lib/../lib/b.bx"; import "same.bx"; def main() { print(a() + B); }"#,
        ),
        ("app/lib/a.bx", "\u{feff}import \"b.bx\";\r\nimport \"../main.bx\";\r\ndef a() : int { return 10 * B; }"),
        ("app/lib/b.bx", r#"import "a.bx"; import "b.bx"; const B = 4 : int;"#),
    ]);
    symlink("lib/b.bx", folder.path().join("app/same.bx")).unwrap();
    symlink("app/main.bx", folder.path().join("tool")).unwrap();
    for name in ["app/main.bx", "tool"] {
        Vm::new([name]).current_dir(&folder).run().assert_prints("44\n");
    }
    let piped = r#"import "app/main.bx";"#;
    Vm::new(["-"]).input(piped).current_dir(&folder).run().assert_prints("44\n");
}

#[test]
fn errors_and_backtraces_name_the_right_file() {
    let main = ("main.bx", "import \"lib/half.bx\";\ndef main() { print(\"é\" + str(half(0))); }");
    let folder = folder_with(&[main, ("lib/half.bx", "\n\ndef half(n : int) : int { return 1 / n; }")]);
    let vm = |arguments: &[String], last: &str| Vm::new(arguments).args([last]).current_dir(&folder).run();
    let calls = "\n  in half at lib/half.bx:3:36\n  in main at main.bx:2:30\n";
    Mode::tiers().iter().for_each(|mode| vm(&mode.flags(), "main.bx").assert_fails(134, &[calls]));
    vm(&["build".into()], "main.bx").assert_prints("");
    vm(&[], "main.wasm").assert_fails(134, &[calls]);

    run_files(&[main, ("lib/half.bx", "def half(n : int) : int { return m; }")])
        .assert_fails(1, &["--> lib/half.bx:1:34"]);
    run_files(&[main, ("lib/half.bx", "def half(n : int) : int {")]).assert_fails(1, &["--> lib/half.bx:1:26"]);
    run_files(&[main, ("lib/half.bx", "def half(n : bool) : int { return 1; }")])
        .assert_fails(1, &["--> main.bx:2:35", "::: lib/half.bx:1:10", "for this parameter"]);
    run_files(&[main]).assert_fails(1, &["cannot import lib/half.bx: No such file", "--> main.bx:1:8"]);
}

#[test]
fn only_scripts_are_read_and_none_is_overwritten() {
    let folder = folder_with(&[("secret", "password"), ("folder.bx/a", ""), ("lib.bx", "def main() { }")]);
    symlink("secret", folder.path().join("link.bx")).unwrap();
    let vm = |arguments: &[&str], path: &str| {
        Vm::new(arguments).input(format!("import \"{path}\";")).current_dir(&folder).run()
    };
    for path in ["secret", "link.bx", "folder.bx", "/dev/zero", "", "a\\u{0}.bx"] {
        let found = vm(&["-"], path);
        found.assert_fails(1, &["cannot import"]);
        assert!(!found.stderr.contains("password"));
    }
    vm(&["build", "-", "-o", "lib.bx"], "lib.bx").assert_fails(2, &["overwrite"]);
    vm(&["-"], "lib.bx").assert_prints("");

    let script = format!("import {:?};", folder.path().join("lib.bx"));
    assert!(bx::compile("a.bx", script.as_bytes()).unwrap_err().to_string().contains("cannot import files"));
    bx::compile_with_imports("a.bx".as_ref(), script.as_bytes()).unwrap();
}

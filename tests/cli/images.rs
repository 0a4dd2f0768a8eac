//! `vm compile`, and running what it writes.

use std::fs;

use patchpoint::Tier;
use patchpoint_tests::{Mode, Vm};
use tempfile::TempDir;

use crate::program;

/// A folder with `hot.cwasm`, compiled with these options.
struct Folder(TempDir);

impl Folder {
    fn with_image(options: &[&str]) -> Self {
        let folder = Self(TempDir::new().unwrap());
        fs::copy(program("hot"), folder.0.path().join("hot.wat")).unwrap();
        folder.vm(&["compile", "hot.wat"]).args(options).run().assert_prints("");
        folder
    }

    fn vm(&self, arguments: &[&str]) -> Vm {
        Vm::new(arguments).current_dir(&self.0)
    }

    fn read(&self, name: &str) -> Vec<u8> {
        fs::read(self.0.path().join(name)).unwrap()
    }

    /// Checks the answer of a run of the image, and tells whether that used the image's code.
    fn runs_precompiled(&self, options: &[&str]) -> bool {
        let vm = self.vm(&["run", "--allow-precompiled", "--stats=stats.json", "--invoke=spin"]).args(options);
        vm.args(["hot.cwasm", "0"]).run().assert_prints("49995000\n");
        let stats: serde_json::Value = serde_json::from_slice(&self.read("stats.json")).unwrap();
        stats["functions"][0]["cached"] == true
    }
}

#[test]
fn an_image_runs_whatever_the_options_and_uses_its_code_where_that_fits() {
    let has_code = Mode::top_tier() == Tier::Native;
    let [plain, metered] = [&[][..], &["-Wfuel=1", "-O2"]].map(Folder::with_image);
    let options = [&[][..], &["-Wfuel=99999999"], &["-Wtimeout=1000"], &["--max-tier=1"]];
    assert_eq!(options.map(|options| plain.runs_precompiled(options)), [has_code, false, false, false]);
    assert_eq!(options.map(|options| metered.runs_precompiled(options)), [false, has_code, false, false]);

    let trap = |file| plain.vm(&["--allow-precompiled", "--invoke=spin", file, "1"]).run();
    trap("hot.cwasm").assert_fails(134, &["out of bounds memory access", &trap("hot.wat").stderr]);
}

#[test]
fn a_script_is_compiled_through_pipes_and_a_library_is_preloaded() {
    let folder = Folder::with_image(&[]);
    let mut shell = std::process::Command::new("sh");
    shell.args(["-c", r#""$0" compile - -o - | "$0" run --allow-precompiled -"#]).arg(Vm::path());
    Vm::from(shell).input("def main() { print(6 * 7); }").run().assert_prints("42\n");

    let user = r#"(import "hot" "spin" (func $spin (param i32) (result i32))) (export "go" (func $spin))"#;
    let run =
        |flags: &[&str]| folder.vm(flags).args(["--preload=hot=hot.cwasm", "--invoke=go", "-", "0"]).input(user).run();
    run(&["--allow-precompiled"]).assert_prints("49995000\n");
    run(&[]).assert_fails(1, &["hot.cwasm", "--allow-precompiled"]);
}

#[test]
fn every_command_refuses_an_image_without_the_flag() {
    let folder = Folder::with_image(&[]);
    let commands = [
        &["run"][..],
        &[],
        &["validate"],
        &["report"],
        &["explain", "--function=spin"],
        &["build", "-oout"],
        &["compile", "-oout"],
    ];
    for command in commands {
        let why = ["precompiled image", "--allow-precompiled"];
        folder.vm(command).args(["hot.cwasm"]).run().assert_fails(1, &why);
        folder.vm(command).args(["-"]).input(folder.read("hot.cwasm")).run().assert_fails(1, &why);
    }
    assert!(folder.vm(&["wast", "hot.cwasm"]).run().stderr.contains("precompiled image"));
}

#[test]
fn a_failed_compilation_leaves_the_old_image() {
    let folder = Folder::with_image(&[]);
    let old = folder.read("hot.cwasm");
    folder
        .vm(&["compile", "-", "-o", "hot.cwasm"])
        .input("(func (result i32))")
        .run()
        .assert_fails(1, &["type mismatch"]);
    folder.vm(&["compile", "hot.cwasm", "-o", "hot.cwasm"]).run().assert_fails(2, &["would overwrite"]);
    assert!(folder.read("hot.cwasm") == old && folder.0.path().read_dir().unwrap().count() == 2);
}

#[test]
fn a_damaged_image_is_named_as_such() {
    let folder = Folder::with_image(&[]);
    let sound = folder.read("hot.cwasm");
    let mut changed = sound.clone();
    changed[sound.windows(4).position(|bytes| bytes == b"spin").unwrap()] ^= 1;
    for (damaged, why) in [(&changed[..], "checksum is wrong"), (&sound[..sound.len() - 1], "cut short")] {
        fs::write(folder.0.path().join("hot.cwasm"), damaged).unwrap();
        folder
            .vm(&["--allow-precompiled", "hot.cwasm"])
            .run()
            .assert_fails(1, &["hot.cwasm: the image is damaged", why]);
    }
}

//! An output replaces its target only when it is complete, and is never an input.

use std::fs::{self, File, Permissions};
use std::io::Read;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::PathBuf;
use std::process::Command;

use patchpoint_tests::Vm;
use tempfile::TempDir;

const SCRIPT: &str = "def main() { print(42); }";

/// The start of each command line that writes a file, up to that file's name.
const WRITERS: [&[&str]; 7] = [
    &["run", "--stats"],
    &["report", "--runs=2", "--stats"],
    &["report", "--runs=2", "--json"],
    &["report", "--runs=2", "--html"],
    &["explain", "--function=main", "--stats"],
    &["explain", "--function=main", "--html"],
    &["build", "-o"],
];

/// Has the script `p`, and an earlier output `old`.
struct Folder(TempDir);

impl Folder {
    fn new() -> Self {
        let folder = Self(TempDir::new().unwrap());
        fs::write(folder.path("p"), SCRIPT).unwrap();
        fs::write(folder.path("old"), "earlier").unwrap();
        folder
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    fn read(&self, name: &str) -> String {
        String::from_utf8_lossy(&fs::read(self.path(name)).unwrap()).into()
    }

    fn vm(&self, first: &[&str], rest: &[&str]) -> Vm {
        Vm::new(first).args(rest).current_dir(&self.0)
    }

    /// Runs a line of the shell, in which `$0` is `vm`.
    fn shell(&self, line: &str) -> patchpoint_tests::Finished {
        Vm::from(Command::new("sh")).args(["-c", line]).args([Vm::path()]).current_dir(&self.0).run()
    }

    #[track_caller]
    fn assert_untouched(&self, files: usize) {
        assert_eq!([self.read("p"), self.read("old")], [SCRIPT, "earlier"]);
        assert_eq!(self.0.path().read_dir().unwrap().count(), files);
    }
}

#[test]
fn no_name_of_an_input_is_written() {
    let folder = Folder::new();
    fs::hard_link(folder.path("p"), folder.path("hard")).unwrap();
    symlink("p", folder.path("soft")).unwrap();
    for writer in WRITERS {
        for name in ["p", "./p", "hard", "soft"] {
            folder.vm(writer, &[name, "p"]).run().assert_fails(2, &["would overwrite"]);
        }
        let from_input = folder.vm(writer, &["p", "-"]).stdin(File::open(folder.path("p")).unwrap());
        from_input.run().assert_fails(2, &["would overwrite standard input"]);
    }
    for rest in [&["--preload", "library=old", "p"][..], &["--plugin", "old", "p"], &["--dir", ".", "p", "old"]] {
        folder.vm(&["run", "--stats", "old"], rest).run().assert_fails(2, &["would overwrite"]);
    }
    folder.vm(&["wast", "--stats", "old"], &["p", "old"]).run().assert_fails(2, &["would overwrite"]);
    folder.assert_untouched(4);
}

#[test]
fn two_outputs_are_never_one_file() {
    let folder = Folder::new();
    symlink("new", folder.path("dangling")).unwrap();
    for [first, second] in [["old", "./old"], ["new", "./new"], ["new", "dangling"]] {
        for option in ["--html", "--stats"] {
            folder.vm(&["report", "--json", first], &[option, second, "p"]).run().assert_fails(2, &["the output"]);
        }
    }
    folder.assert_untouched(3);
}

#[test]
fn a_command_that_fails_leaves_the_earlier_output() {
    let folder = Folder::new();
    for writer in WRITERS {
        folder.vm(writer, &["old", "absent"]).run().assert_fails(1, &["absent"]);
        folder.vm(writer, &["old", "-"]).input("def main() {").run().assert_fails(1, &[]);
        // Nothing is printed, so the program has not run.
        for name in ["absent/new", "new/", "new/.", ".", "old/new"] {
            folder.vm(writer, &[name, "p"]).run().assert_fails(1, &["cannot write"]);
        }
    }
    folder.shell("ulimit -f 0; exec $0 build -o old p").assert_fails(1, &["cannot write old", "too large"]);

    let mut endless = folder.vm(&["run", "--stats=old", "--invoke=write"], &[&crate::program("waits")]).spawn();
    endless.stdout.as_mut().unwrap().read_exact(&mut [0]).unwrap();
    endless.kill().and_then(|()| endless.wait()).unwrap();
    folder.assert_untouched(2);
}

#[test]
fn a_target_keeps_its_permissions_and_a_link_stays_a_link() {
    for writer in WRITERS {
        let folder = Folder::new();
        fs::set_permissions(folder.path("old"), Permissions::from_mode(0o640)).unwrap();
        for (link, target) in [("link", "old"), ("dangling", "new")] {
            symlink(target, folder.path(link)).unwrap();
            assert_eq!(folder.vm(writer, &[link, "p"]).run().status, 0);
            assert!(folder.path(link).is_symlink() && folder.read(target).len() > "earlier".len());
        }
        let mode = |name| folder.path(name).metadata().unwrap().permissions().mode();
        assert_eq!((mode("old") & 0o777, mode("new")), (0o640, mode("p")));
        assert_eq!(folder.0.path().read_dir().unwrap().count(), 5);
    }
}

#[test]
fn devices_pipes_and_descriptors_are_written_as_they_are() {
    let folder = Folder::new();
    let lines = [
        "$0 --stats /dev/stdout p",
        "$0 --stats /dev/stdout p > log; cat log",
        "mkfifo pipe; $0 --stats pipe p > log & cat pipe > stats; wait; test -p pipe && cat log stats",
        "exec 3<> old; $0 --stats /dev/fd/3 p; cat <&3",
    ];
    for line in lines {
        let run = folder.shell(line);
        let stats = run.stdout.strip_prefix("42\n").unwrap_or_else(|| panic!("{line}: {run:?}"));
        assert!(serde_json::from_str::<serde_json::Value>(stats).unwrap()["functions"].is_array(), "{line}");
    }
    assert_eq!(folder.vm(&["report", "--json=/dev/null", "--html=/dev/null"], &["p"]).run().status, 0);
}

#[test]
fn a_program_cannot_send_an_output_out_of_its_directory() {
    let swap = r#"(import "wasi_snapshot_preview1" "path_rename" (func $rename (param i32 i32 i32 i32 i32 i32) (result i32)))
        (import "wasi_snapshot_preview1" "path_symlink" (func $link (param i32 i32 i32 i32 i32) (result i32)))
        (memory (export "memory") 1) (data (i32.const 0) "out..")
        (func (export "_start")
          (drop (call $rename (i32.const 3) (i32.const 0) (i32.const 3) (i32.const 3) (i32.const 0) (i32.const 1)))
          (drop (call $link (i32.const 3) (i32.const 2) (i32.const 3) (i32.const 0) (i32.const 3))))"#;
    let folder = Folder::new();
    fs::create_dir_all(folder.path("granted/out")).unwrap();
    let vm = folder.vm(&["run", "--dir", "granted", "--stats", "granted/out/old"], &["-"]);
    vm.input(swap).run().assert_fails(1, &["folder was replaced"]);
    folder.assert_untouched(3);
}

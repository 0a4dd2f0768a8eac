//! Nothing changes through a read-only grant.

use std::fs;
use std::os::unix::fs::MetadataExt;

use patchpoint::wasi::{FsPerms, WasiCtxBuilder};
use patchpoint_tests::Vm;
use tempfile::TempDir;

use crate::guest::*;

/// The guest's own directory comes after the read-only one.
const WRITABLE: u32 = ROOT + 1;

#[test]
fn every_way_of_changing_something_is_refused() {
    let folder = TempDir::new().unwrap();
    let names = ["", "file", "empty", "inner", "inner/file", "inner/empty"];
    ["empty", "inner/empty"].iter().for_each(|name| fs::create_dir_all(folder.path().join(name)).unwrap());
    ["file", "inner/file"].iter().for_each(|name| fs::write(folder.path().join(name), "kept").unwrap());
    let state = || {
        let metadata = names.map(|name| folder.path().join(name).metadata().unwrap());
        metadata.map(|it| (it.len(), it.nlink(), it.modified().unwrap(), it.ctime_nsec()))
    };
    let before = state();

    let mut builder = WasiCtxBuilder::new();
    let mut guest = Guest::with(builder.preopened_dir_with_perms(&folder, "/data", FsPerms::ReadOnly).unwrap());
    guest.create_on_host("own", "");
    let [inner, reopened] = ["inner", "."].map(|path| guest.open(path, DIRECTORY, READ).unwrap());
    for dir in [ROOT, inner, reopened] {
        let opens = [(0, WRITE), (0, READ | WRITE), (TRUNCATE, READ), (TRUNCATE, 0), (CREATE, READ), (CREATE, WRITE)];
        for (how, rights) in opens {
            assert_eq!(["file", "new"].map(|path| guest.open_at(dir, FOLLOW, path, how, rights, 0)), [Err(PERM); 2]);
        }
        let file = guest.open_at(dir, FOLLOW, "file", 0, !WRITE, 0).unwrap();
        let calls: [(&str, &[&dyn Argument]); 16] = [
            ("path_create_directory", &[&dir, &"new"]),
            ("path_remove_directory", &[&dir, &"empty"]),
            ("path_unlink_file", &[&dir, &"file"]),
            ("path_symlink", &[&"file", &dir, &"new"]),
            ("path_rename", &[&dir, &"file", &dir, &"new"]),
            ("path_rename", &[&dir, &"file", &WRITABLE, &"new"]),
            ("path_rename", &[&WRITABLE, &"own", &dir, &"file"]),
            ("path_link", &[&dir, &NO_FOLLOW, &"file", &WRITABLE, &"new"]),
            ("path_link", &[&dir, &FOLLOW, &"file", &WRITABLE, &"new"]),
            ("path_link", &[&WRITABLE, &NO_FOLLOW, &"own", &dir, &"new"]),
            ("path_filestat_set_times", &[&dir, &FOLLOW, &"file", &0u64, &0u64, &5u32]),
            ("path_filestat_set_times", &[&dir, &NO_FOLLOW, &".", &0u64, &0u64, &5u32]),
            ("fd_filestat_set_times", &[&dir, &0u64, &0u64, &5u32]),
            ("fd_filestat_set_times", &[&file, &0u64, &0u64, &5u32]),
            ("fd_filestat_set_size", &[&file, &0u64]),
            ("fd_allocate", &[&file, &0u64, &100u64]),
        ];
        for (name, arguments) in calls {
            assert_eq!(guest.call(name, arguments), Err(PERM), "{name}");
        }
        assert_eq!(guest.call("fd_fdstat_set_rights", &[&file, &WRITE, &0u64]), Err(NOTCAPABLE));
        assert_eq!(guest.write(file, &["x"]), Err(BADF));

        assert_eq!(guest.read(file, 100).unwrap(), "kept");
        assert_eq!(guest.call("fd_readdir", &[&dir, &8u32, &1000u32, &0u64, &OUT]), Ok(()));
        assert_eq!(guest.call("path_filestat_get", &[&dir, &FOLLOW, &"file", &OUT]), Ok(()));
    }

    // The permissions go with the descriptor, not with its number.
    guest.call("fd_renumber", &[&ROOT, &WRITABLE]).unwrap();
    assert_eq!(guest.call("path_unlink_file", &[&WRITABLE, &"file"]), Err(PERM));
    assert_eq!(state(), before);
}

#[test]
fn the_command_line_takes_a_suffix() {
    const MAKE: &str = r#"(import "wasi_snapshot_preview1" "path_create_directory" (func $make (param i32 i32 i32) (result i32)))
        (memory (export "memory") 1) (data (i32.const 0) "new")
        (func (export "make") (result i32) (call $make (i32.const 3) (i32.const 0) (i32.const 3)))"#;
    let folder = TempDir::new().unwrap();
    let make = |grant| Vm::new(["--dir", grant, "--invoke", "make", "-"]).input(MAKE).current_dir(&folder).run();
    make(".::/::ro").assert_prints(&format!("{PERM}\n"));
    for grant in [".::/::readonly", ".::/::", ".::/::RO", ".::/::ro::ro", ".::ro", ".::/:ro"] {
        make(grant).assert_fails(2, &["::ro"]);
    }
    assert!(!folder.path().join("new").exists());
    make(".::/::rw").assert_prints("0\n");
}

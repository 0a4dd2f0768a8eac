//! `wasi_unstable`, where it differs from preview 1.

use std::os::unix::fs::MetadataExt;

use patchpoint_tests::{Mode, Vm};

use crate::guest::*;

fn guest_with_file() -> (Guest, u32) {
    let mut guest = Guest::new();
    guest.version = "wasi_unstable";
    guest.create_on_host("file", "0123456789");
    let fd = guest.open("file", 0, READ).unwrap();
    (guest, fd)
}

#[test]
fn whence_is_current_end_start() {
    let (mut guest, fd) = guest_with_file();
    let mut seek = |offset: i64, whence: u32| {
        guest.call("fd_seek", &[&fd, &(offset as u64), &whence, &OUT]).map(|()| guest.u64_at(OUT))
    };
    assert_eq!([seek(3, 2), seek(2, 0), seek(-1, 1), seek(1, 2), seek(0, 3)], [Ok(3), Ok(5), Ok(9), Ok(1), Err(INVAL)]);
}

#[test]
fn filestat_has_56_bytes() {
    let (mut guest, fd) = guest_with_file();
    guest.call("fd_filestat_set_times", &[&fd, &1_000_000_000u64, &2_000_000_000u64, &5u32]).unwrap();
    let host = guest.host_path("file").metadata().unwrap();
    let changed = host.ctime() as u64 * 1_000_000_000 + host.ctime_nsec() as u64;
    let [by_fd, by_path] = [(); 2].map(|()| guest.place(&[0xff; 64]));
    guest.call("fd_filestat_get", &[&fd, &by_fd]).unwrap();
    guest.call("path_filestat_get", &[&ROOT, &FOLLOW, &"file", &by_path]).unwrap();
    for out in [by_fd, by_path] {
        let words: Vec<_> = (0..8).map(|word| guest.u64_at(out + 8 * word)).collect();
        assert_eq!(words, [host.dev(), host.ino(), 1 << 32 | 4, 10, 1_000_000_000, 2_000_000_000, changed, u64::MAX]);
    }
}

#[test]
fn a_subscription_has_56_bytes() {
    let (mut guest, fd) = guest_with_file();
    let clock = |user_data, timeout| [user_data, 0, 0xdead_beef, 1, timeout, 0, 0];
    let subscriptions = [clock(11, u64::MAX), [22, 1, fd.into(), 0, 0, 0, 0], clock(33, 0)];
    let address =
        guest.place(&subscriptions.as_flattened().iter().flat_map(|word| word.to_le_bytes()).collect::<Vec<_>>());
    guest.call("poll_oneoff", &[&address, &64u32, &3u32, &OUT]).unwrap();
    let events = [64, 96].map(|event| [0, 8, 16].map(|field| guest.u64_at(event + field)));
    assert_eq!((guest.u32_at(OUT), events), (2, [[22, 1 << 16, 10], [33, 0, 0]]));
}

#[test]
fn the_command_line_has_both_versions() {
    let text = r#"(import "wasi_unstable" "fd_write" (func $write (param i32 i32 i32 i32) (result i32)))
        (import "wasi_snapshot_preview1" "fd_close" (func $close (param i32) (result i32)))
        (import "wasi_unstable" "proc_exit" (func $exit (param i32)))
        (memory (export "memory") 1) (data (i32.const 0) "\08\00\00\00\04\00\00\00old\n")
        (func $say (result i32) (call $write (i32.const 1) (i32.const 0) (i32.const 1) (i32.const 16)))
        (func (export "_start") (drop (call $say)) (drop (call $close (i32.const 1))) (call $exit (call $say)))"#;
    for mode in Mode::tiers() {
        Vm::new(mode.flags()).args(["-"]).input(text).run().assert_exits(BADF as i32, "old\n");
    }
}

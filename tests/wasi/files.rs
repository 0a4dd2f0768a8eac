//! Open files and their descriptors.

use std::os::unix::fs::MetadataExt;

use crate::guest::*;

const APPEND: u32 = 1;

fn seek(guest: &mut Guest, fd: u32, offset: i64, whence: u32) -> Result<u64, Errno> {
    guest.call("fd_seek", &[&fd, &(offset as u64), &whence, &OUT]).map(|()| guest.u64_at(OUT))
}

fn guest_with_file(contents: &str, rights: u64) -> (Guest, u32) {
    let mut guest = Guest::new();
    guest.create_on_host("file", contents);
    let fd = guest.open("file", 0, rights).unwrap();
    (guest, fd)
}

#[test]
fn a_gathered_write_writes_every_buffer() {
    for mut guest in Guest::in_every_tier() {
        let fd = guest.open("file", CREATE, WRITE).unwrap();
        assert_eq!(guest.write(fd, &["", "one ", "", "two ", "three"]), Ok(13));
        assert_eq!(guest.write(fd, &[]), Ok(0));
        assert_eq!(guest.read_on_host("file"), "one two three");
    }
}

#[test]
fn a_write_of_more_buffers_than_the_host_takes_reports_what_it_wrote() {
    let (mut guest, fd) = guest_with_file("", WRITE);
    let written = guest.write(fd, &["x"; 3000]).unwrap();
    assert!(written >= 1024);
    assert_eq!(guest.read_on_host("file").len(), written as usize);
}

#[test]
fn a_scattered_read_fills_buffers_in_the_order_given() {
    let (mut guest, fd) = guest_with_file("abcdefgh", READ);
    let iovecs = guest.place_iovecs(&[[106, 2], [0, 0], [100, 3], [103, 3], [200, 5]]);
    guest.call("fd_read", &[&fd, &iovecs, &5u32, &OUT]).unwrap();
    assert_eq!((guest.u32_at(OUT), guest.text(100, 8)), (8, "cdefghab".into()));
    assert_eq!(guest.read(fd, 10).unwrap(), "");
}

#[test]
fn a_read_into_overlapping_buffers_loses_nothing() {
    let (mut guest, fd) = guest_with_file("abcdefgh", READ);
    let iovecs = guest.place_iovecs(&[[100, 4], [102, 4]]);
    guest.call("fd_read", &[&fd, &iovecs, &2u32, &OUT]).unwrap();
    assert_eq!((guest.u32_at(OUT), guest.text(100, 4)), (4, "abcd".into()));
    assert_eq!(guest.read(fd, 10).unwrap(), "efgh");
}

#[test]
fn append_mode_never_overwrites() {
    for mut guest in Guest::in_every_tier() {
        guest.create_on_host("file", "1");
        let plain = guest.open("file", 0, WRITE).unwrap();
        let appending = guest.open_at(ROOT, FOLLOW, "file", 0, WRITE, APPEND).unwrap();
        guest.write(appending, &["2"]).unwrap();
        seek(&mut guest, appending, 0, 0).unwrap();
        guest.write(appending, &["3"]).unwrap();
        guest.call("fd_fdstat_set_flags", &[&plain, &APPEND]).unwrap();
        guest.write(plain, &["4"]).unwrap();
        assert_eq!(guest.read_on_host("file"), "1234");

        guest.call("fd_fdstat_get", &[&plain, &OUT]).unwrap();
        assert_eq!(guest.bytes(OUT, 4), [4, 0, 1, 0], "a regular file in append mode");
        guest.call("fd_fdstat_set_flags", &[&plain, &0u32]).unwrap();
        seek(&mut guest, plain, 0, 0).unwrap();
        guest.write(plain, &["0"]).unwrap();
        assert_eq!(guest.read_on_host("file"), "0234");
    }
}

#[test]
fn open_flags() {
    let mut guest = Guest::new();
    assert_eq!(guest.open("file", 0, READ), Err(NOENT));
    assert_eq!(guest.open("", 0, READ), Err(NOENT));
    assert_eq!(guest.open("a\0b", CREATE, WRITE), Err(INVAL));
    assert_eq!(guest.open(&"a".repeat(5000), 0, READ), Err(NAMETOOLONG));
    assert_eq!(guest.open("file", 16, READ), Err(INVAL));

    let created_for_reading = guest.open("file", CREATE | EXCLUSIVE, READ).unwrap();
    assert_eq!(guest.write(created_for_reading, &["x"]), Err(BADF));
    assert_eq!(guest.open("file", CREATE | EXCLUSIVE, WRITE), Err(EXIST));
    assert_eq!(guest.open("file", DIRECTORY, READ), Err(NOTDIR));
    assert_eq!(guest.open("file/", 0, READ), Err(NOTDIR));
    assert_eq!(guest.open(".", 0, WRITE), Err(ISDIR));
    assert_eq!(guest.open_at(created_for_reading, FOLLOW, "x", 0, READ, 0), Err(NOTDIR));

    guest.create_on_host("file", "old");
    let truncated = guest.open_at(ROOT, FOLLOW, "file", TRUNCATE, WRITE, APPEND).unwrap();
    guest.write(truncated, &["n"]).unwrap();
    assert_eq!(guest.read_on_host("file"), "n");
    assert_eq!(guest.read(truncated, 1), Err(BADF));
}

#[test]
fn positions() {
    let (mut guest, fd) = guest_with_file("0123456789", READ | WRITE);
    assert_eq!(seek(&mut guest, fd, -3, 2), Ok(7));
    assert_eq!(seek(&mut guest, fd, -2, 1), Ok(5));
    assert_eq!(seek(&mut guest, fd, -6, 1), Err(INVAL));
    assert_eq!(seek(&mut guest, fd, 0, 3), Err(INVAL));
    assert_eq!(seek(&mut guest, ROOT, 0, 0), Err(BADF));

    let iovecs = guest.place_iovecs(&[[100, 1], [101, 2]]);
    guest.call("fd_pread", &[&fd, &iovecs, &2u32, &1u64, &OUT]).unwrap();
    guest.call("fd_pwrite", &[&fd, &iovecs, &2u32, &8u64, &OUT]).unwrap();
    assert_eq!(guest.read_on_host("file"), "01234567123");
    guest.call("fd_tell", &[&fd, &OUT]).unwrap();
    assert_eq!(guest.u64_at(OUT), 5);
    assert_eq!(seek(&mut guest, fd, 1 << 33, 0), Ok(1 << 33));
}

#[test]
fn sizes_and_durability() {
    let (mut guest, fd) = guest_with_file("0123456789", WRITE);
    guest.call("fd_filestat_set_size", &[&fd, &2u64]).unwrap();
    assert_eq!(guest.read_on_host("file"), "01");
    match guest.call("fd_allocate", &[&fd, &1u64, &3u64]) {
        Ok(()) => assert_eq!(guest.read_on_host("file"), "01\0\0"),
        Err(errno) => assert_eq!(errno, NOTSUP, "only a file system's refusal is an excuse"),
    }
    for fd in [fd, ROOT] {
        assert_eq!(guest.call("fd_sync", &[&fd]), Ok(()));
        assert_eq!(guest.call("fd_datasync", &[&fd]), Ok(()));
    }
    assert_eq!(guest.call("fd_advise", &[&fd, &0u64, &0u64, &5u32]), Ok(()));
    assert_eq!(guest.call("fd_advise", &[&fd, &0u64, &0u64, &6u32]), Err(INVAL));
}

#[test]
fn attributes_and_times() {
    const SECOND: u64 = 1_000_000_000;
    let (mut guest, fd) = guest_with_file("12345", READ);
    guest.call("fd_filestat_set_times", &[&fd, &SECOND, &(2 * SECOND), &0b0101u32]).unwrap();
    guest.call("path_filestat_set_times", &[&ROOT, &FOLLOW, &"file", &0u64, &(3 * SECOND), &0b0100u32]).unwrap();
    assert_eq!(guest.call("fd_filestat_set_times", &[&fd, &0u64, &0u64, &0b0011u32]), Err(INVAL));

    let host = guest.host_path("file").metadata().unwrap();
    guest.call("fd_filestat_get", &[&fd, &OUT]).unwrap();
    let fields: Vec<_> = (0..7).map(|field| guest.u64_at(OUT + 8 * field)).collect();
    assert_eq!(fields, [host.dev(), host.ino(), 4, 1, 5, SECOND, 3 * SECOND]);
    guest.call("path_filestat_get", &[&ROOT, &FOLLOW, &"file", &64u32]).unwrap();
    assert_eq!(guest.bytes(64, 64), guest.bytes(OUT, 64));

    guest.call("fd_filestat_set_times", &[&fd, &0u64, &0u64, &0b1000u32]).unwrap();
    let host = guest.host_path("file").metadata().unwrap();
    assert!(host.atime() == 1 && host.mtime() > 1_000_000_000, "{host:?}");
}

#[test]
fn descriptors_are_closed_reused_and_renumbered() {
    let (mut guest, fd) = guest_with_file("", WRITE);
    assert_eq!(fd, 4);
    assert_eq!(guest.call("fd_renumber", &[&fd, &9u32]), Err(BADF));
    guest.call("fd_renumber", &[&fd, &fd]).unwrap();
    guest.call("fd_renumber", &[&fd, &1u32]).unwrap();
    guest.write(1, &["redirected"]).unwrap();
    assert_eq!(guest.read_on_host("file"), "redirected");
    assert_eq!(guest.call("fd_close", &[&fd]), Err(BADF));
    assert_eq!(guest.call("fd_close", &[&u32::MAX]), Err(BADF));

    guest.call("fd_close", &[&0u32]).unwrap();
    assert_eq!(guest.open("file", 0, READ), Ok(0));
}

#[test]
fn a_dropped_right_stays_dropped() {
    const PATH_UNLINK_FILE: u64 = 1 << 26;
    let (mut guest, fd) = guest_with_file("text", READ | WRITE);
    guest.call("fd_fdstat_set_rights", &[&fd, &READ, &0u64]).unwrap();
    assert_eq!(guest.read(fd, 2).unwrap(), "te");
    assert_eq!(guest.write(fd, &["x"]), Err(BADF));
    assert_eq!(seek(&mut guest, fd, 0, 0), Err(NOTCAPABLE));
    assert_eq!(guest.call("fd_fdstat_set_rights", &[&fd, &(READ | WRITE), &0u64]), Err(NOTCAPABLE));

    guest.call("fd_fdstat_get", &[&ROOT, &OUT]).unwrap();
    let [base, inheriting] = [8, 16].map(|offset| guest.u64_at(OUT + offset) & !(WRITE | PATH_UNLINK_FILE));
    guest.call("fd_fdstat_set_rights", &[&ROOT, &base, &inheriting]).unwrap();
    assert_eq!(guest.open("file", 0, WRITE), Err(NOTCAPABLE));
    let reopened = guest.open(".", DIRECTORY, PATH_UNLINK_FILE).unwrap();
    for directory in [ROOT, reopened] {
        assert_eq!(guest.call("path_unlink_file", &[&directory, &"file"]), Err(NOTCAPABLE));
    }
}

#[test]
fn socket_calls_say_what_is_wrong_with_the_descriptor() {
    let (mut guest, file) = guest_with_file("", READ | WRITE);
    for (fd, errno) in [(file, NOTSOCK), (1, NOTSOCK), (99, BADF)] {
        assert_eq!(guest.call("sock_accept", &[&fd, &0u32, &OUT]), Err(errno));
        assert_eq!(guest.call("sock_recv", &[&fd, &0u32, &0u32, &0u32, &OUT, &OUT]), Err(errno));
        assert_eq!(guest.call("sock_send", &[&fd, &0u32, &0u32, &0u32, &OUT]), Err(errno));
        assert_eq!(guest.call("sock_shutdown", &[&fd, &1u32]), Err(errno));
    }
}

#[test]
fn polling_a_large_file_tells_what_is_left_of_it() {
    let (mut guest, fd) = guest_with_file("", READ | WRITE);
    guest.call("fd_filestat_set_size", &[&fd, &(3u64 << 30)]).unwrap();
    let readable = guest.place(&[0, 1, fd.into(), 0, 0, 0].map(u64::to_le_bytes).concat());
    for (position, left) in [(0u64, 3 << 30), (5, (3 << 30) - 5), (4 << 30, 0)] {
        guest.call("fd_seek", &[&fd, &position, &0u32, &OUT]).unwrap();
        guest.call("poll_oneoff", &[&readable, &64u32, &1u32, &OUT]).unwrap();
        assert_eq!(guest.u64_at(64 + 16), left);
    }
}

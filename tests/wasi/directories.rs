//! Listings, and calls that make, move and remove names.

use crate::guest::*;

/// Lists `fd` as a C library would, through a buffer of `capacity` bytes, and calls `visit` on each name.
fn list(guest: &mut Guest, fd: u32, capacity: u32, mut visit: impl FnMut(&mut Guest, &str)) -> Vec<String> {
    const BUFFER: u32 = 8;
    const HEADER: u32 = 24;
    let (mut names, mut cookie) = (Vec::new(), 0u64);
    loop {
        guest.call("fd_readdir", &[&fd, &BUFFER, &capacity, &cookie, &OUT]).unwrap();
        let end = BUFFER + guest.u32_at(OUT);
        let mut at = BUFFER;
        while at + HEADER <= end && at + HEADER + guest.u32_at(at + 16) <= end {
            let name = guest.text(at + HEADER, guest.u32_at(at + 16));
            cookie = guest.u64_at(at);
            at += HEADER + name.len() as u32;
            visit(guest, &name);
            names.push(name);
        }
        if end < BUFFER + capacity {
            names.sort();
            return names;
        }
        assert!(at > BUFFER && names.len() < 1000, "the listing does not end");
    }
}

/// Makes files whose names differ in length, and gives what a listing should hold.
fn create_files(guest: &Guest) -> Vec<String> {
    let mut names: Vec<_> = (0..60).map(|number| format!("{number}{}", "x".repeat(number % 7))).collect();
    names.iter().for_each(|name| guest.create_on_host(name, ""));
    names.extend([".".into(), "..".into()]);
    names.sort();
    names
}

#[test]
fn a_listing_has_each_name_once_through_a_buffer_of_any_size() {
    for mut guest in Guest::in_every_tier() {
        let names = create_files(&guest);
        for capacity in [32, 33, 48, 55, 56, 57, 100, 4096] {
            assert_eq!(list(&mut guest, ROOT, capacity, |_, _| {}), names, "through {capacity} bytes");
        }
    }
}

#[test]
fn deleting_while_listing_skips_nothing() {
    for mut guest in Guest::in_every_tier() {
        let names = create_files(&guest);
        let delete = |guest: &mut Guest, name: &str| {
            if !name.starts_with('.') {
                guest.call("path_unlink_file", &[&ROOT, &name]).unwrap();
            }
        };
        assert_eq!(list(&mut guest, ROOT, 64, delete), names);
        assert_eq!(list(&mut guest, ROOT, 64, |_, _| {}), [".", ".."]);
    }
}

#[test]
fn a_listing_fills_a_tiny_buffer_and_ends_at_any_cookie() {
    let mut guest = Guest::new();
    create_files(&guest);
    guest.call("fd_readdir", &[&ROOT, &8u32, &5u32, &0u64, &OUT]).unwrap();
    assert_eq!(guest.u32_at(OUT), 5);
    guest.call("fd_readdir", &[&ROOT, &8u32, &100u32, &u64::MAX, &OUT]).unwrap();
    assert_eq!(guest.u32_at(OUT), 0);
    let file = guest.open("0", 0, READ).unwrap();
    assert_eq!(guest.call("fd_readdir", &[&file, &8u32, &100u32, &0u64, &OUT]), Err(NOTDIR));
}

#[test]
fn only_granted_directories_have_names() {
    let mut guest = Guest::new();
    guest.call("fd_prestat_get", &[&ROOT, &OUT]).unwrap();
    assert_eq!((guest.u32_at(OUT), guest.u32_at(OUT + 4)), (0, 8));
    assert_eq!(guest.call("fd_prestat_dir_name", &[&ROOT, &OUT, &7u32]), Err(NAMETOOLONG));
    guest.call("fd_prestat_dir_name", &[&ROOT, &OUT, &8u32]).unwrap();
    assert_eq!(guest.text(OUT, 8), "/granted");

    let opened = guest.open(".", DIRECTORY, 0).unwrap();
    for fd in [0, opened, opened + 1] {
        assert_eq!(guest.call("fd_prestat_get", &[&fd, &OUT]), Err(BADF));
    }
}

#[test]
fn making_moving_and_removing() {
    let mut guest = Guest::new();
    guest.create_on_host("file", "text");
    guest.call("path_create_directory", &[&ROOT, &"inner/"]).unwrap();
    assert_eq!(guest.call("path_create_directory", &[&ROOT, &"inner"]), Err(EXIST));
    let inner = guest.open("inner", 0, READ).unwrap();
    guest.call("path_rename", &[&ROOT, &"file", &inner, &"moved"]).unwrap();
    assert_eq!(guest.read_on_host("inner/moved"), "text");
    assert_eq!(list(&mut guest, inner, 100, |_, _| {}), [".", "..", "moved"]);

    assert_eq!(guest.call("path_remove_directory", &[&ROOT, &"inner"]), Err(NOTEMPTY));
    assert_eq!(guest.call("path_remove_directory", &[&ROOT, &"inner/moved"]), Err(NOTDIR));
    assert_eq!(guest.call("path_unlink_file", &[&ROOT, &"inner/moved/"]), Err(NOTDIR));
    guest.call("path_unlink_file", &[&inner, &"moved"]).unwrap();
    guest.call("path_remove_directory", &[&ROOT, &"inner/"]).unwrap();
    assert!(!guest.host_path("inner").exists());
}

#[test]
fn relative_links_work_while_they_stay_inside() {
    for mut guest in Guest::in_every_tier() {
        guest.create_on_host("top", "at the top");
        guest.create_on_host("a/b/deep", "deep down");
        for (target, link) in [("../../top", "a/b/up"), ("..", "a/parent"), ("b/deep", "a/down"), ("a/b/up", "chain")] {
            guest.call("path_symlink", &[&target, &ROOT, &link]).unwrap();
        }
        for path in ["a/b/up", "a/parent/top", "chain", "a/b/../../top"] {
            assert_eq!(guest.read_file(path).unwrap(), "at the top", "{path}");
        }
        assert_eq!(guest.read_file("a/parent/a/down").unwrap(), "deep down");
        let parent = guest.open("a/parent", DIRECTORY, READ).unwrap();
        assert_eq!(list(&mut guest, parent, 100, |_, _| {}), [".", "..", "a", "chain", "top"]);
    }
}

#[test]
fn a_link_itself() {
    let mut guest = Guest::new();
    guest.create_on_host("file", "text");
    guest.call("path_symlink", &[&"./file", &ROOT, &"link"]).unwrap();
    guest.call("path_symlink", &[&"circle", &ROOT, &"circle"]).unwrap();
    assert_eq!(guest.open_at(ROOT, NO_FOLLOW, "link", 0, READ, 0), Err(LOOP));
    assert_eq!(guest.open("circle", 0, READ), Err(LOOP));

    for (capacity, target) in [(100u32, "./file"), (3, "./f")] {
        guest.call("path_readlink", &[&ROOT, &"link", &8u32, &capacity, &OUT]).unwrap();
        assert_eq!(guest.text(8, guest.u32_at(OUT)), target);
    }
    assert_eq!(guest.call("path_readlink", &[&ROOT, &"file", &8u32, &100u32, &OUT]), Err(INVAL));

    for (lookup, name, file_type) in [(NO_FOLLOW, "second link", 7), (FOLLOW, "second file", 4)] {
        guest.call("path_link", &[&ROOT, &lookup, &"link", &ROOT, &name]).unwrap();
        guest.call("path_filestat_get", &[&ROOT, &NO_FOLLOW, &name, &OUT]).unwrap();
        assert_eq!((guest.u64_at(OUT + 16), guest.u64_at(OUT + 24)), (file_type, 2), "{name}");
    }
}

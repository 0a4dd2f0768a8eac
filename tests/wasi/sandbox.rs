//! A program reaches nothing that it was not given.

use std::os::unix::fs::symlink;

use crate::guest::*;

#[test]
fn no_call_leaves_the_granted_directory() {
    let mut guest = Guest::new();
    guest.create_on_host("../outside/file", "untouched");
    guest.create_on_host("inner/own", "");
    let outside = guest.host_path("../outside").canonicalize().unwrap();
    symlink("../outside", guest.host_path("relative")).unwrap();
    symlink(&outside, guest.host_path("absolute")).unwrap();
    let modified = outside.join("file").metadata().unwrap().modified().unwrap();

    for route in ["../outside", "inner/../../outside", "relative", "absolute", outside.to_str().unwrap()] {
        let (file, new) = (&*format!("{route}/file"), &*format!("{route}/new"));
        assert_eq!(guest.open(route, DIRECTORY, READ), Err(PERM), "{route}");
        assert_eq!(guest.open(file, TRUNCATE, WRITE), Err(PERM), "{route}");
        assert_eq!(guest.open(new, CREATE, WRITE), Err(PERM), "{route}");
        let calls: [(&str, &[&dyn Argument]); 11] = [
            ("path_create_directory", &[&ROOT, &new]),
            ("path_filestat_get", &[&ROOT, &NO_FOLLOW, &file, &OUT]),
            ("path_filestat_set_times", &[&ROOT, &NO_FOLLOW, &file, &0u64, &0u64, &5u32]),
            ("path_link", &[&ROOT, &NO_FOLLOW, &file, &ROOT, &"copy"]),
            ("path_link", &[&ROOT, &NO_FOLLOW, &"inner/own", &ROOT, &new]),
            ("path_readlink", &[&ROOT, &file, &8u32, &100u32, &OUT]),
            ("path_remove_directory", &[&ROOT, &new]),
            ("path_rename", &[&ROOT, &file, &ROOT, &"moved"]),
            ("path_rename", &[&ROOT, &"inner/own", &ROOT, &new]),
            ("path_symlink", &[&"target", &ROOT, &new]),
            ("path_unlink_file", &[&ROOT, &file]),
        ];
        for (name, arguments) in calls {
            assert_eq!(guest.call(name, arguments), Err(PERM), "{name} by {route}");
        }
    }

    assert_eq!(outside.read_dir().unwrap().count(), 1);
    assert_eq!(outside.join("file").metadata().unwrap().modified().unwrap(), modified);
    assert_eq!(guest.read_on_host("../outside/file"), "untouched");
}

#[test]
fn a_link_that_the_program_makes_leads_nowhere_outside() {
    let mut guest = Guest::new();
    guest.create_on_host("../file", "untouched");
    assert_eq!(guest.call("path_symlink", &[&"/", &ROOT, &"link"]), Err(PERM));
    for (target, link) in [("../file", "link"), ("../new", "dangling"), ("..", "parent")] {
        guest.call("path_symlink", &[&target, &ROOT, &link]).unwrap();
    }

    assert_eq!(guest.read_file("link"), Err(PERM));
    assert_eq!(guest.open("dangling", CREATE, WRITE), Err(PERM));
    assert!(!guest.host_path("../new").exists());
    assert_eq!(guest.call("path_link", &[&ROOT, &FOLLOW, &"link", &ROOT, &"copy"]), Err(PERM));
    // A final slash makes the host follow a link even when told not to.
    for (lookup, path) in [(FOLLOW, "link"), (NO_FOLLOW, "parent/"), (NO_FOLLOW, "parent/."), (NO_FOLLOW, "..")] {
        assert_eq!(guest.open_at(ROOT, lookup, path, 0, READ, 0), Err(PERM), "{path}");
        assert_eq!(
            guest.call("path_filestat_set_times", &[&ROOT, &lookup, &path, &0u64, &0u64, &5u32]),
            Err(PERM),
            "{path}"
        );
        assert_eq!(guest.call("path_filestat_get", &[&ROOT, &lookup, &path, &OUT]), Err(PERM), "{path}");
    }
}

#[test]
fn the_edge_of_the_directory_itself_stays_put() {
    let mut guest = Guest::new();
    guest.create_on_host("../empty/.keep", "");
    guest.create_on_host("../file", "untouched");
    guest.create_on_host("inner/own", "");
    symlink("..", guest.host_path("parent")).unwrap();
    // These name the directory around the granted one, or come back from there.
    for path in ["..", "../", "./..", "inner/../..", "parent/", "parent/.", "../granted", "parent/granted/inner"] {
        let calls: [(&str, &[&dyn Argument]); 8] = [
            ("path_open", &[&ROOT, &FOLLOW, &path, &0u32, &READ, &0u64, &0u32, &OUT]),
            ("path_filestat_get", &[&ROOT, &FOLLOW, &path, &OUT]),
            ("path_filestat_set_times", &[&ROOT, &NO_FOLLOW, &path, &0u64, &0u64, &5u32]),
            ("path_link", &[&ROOT, &FOLLOW, &path, &ROOT, &"copy"]),
            ("path_readlink", &[&ROOT, &path, &8u32, &100u32, &OUT]),
            ("path_remove_directory", &[&ROOT, &path]),
            ("path_rename", &[&ROOT, &"inner", &ROOT, &path]),
            ("path_unlink_file", &[&ROOT, &path]),
        ];
        for (name, arguments) in calls {
            assert!(guest.call(name, arguments).is_err(), "{name} of {path}");
        }
    }
    assert!(guest.host_path("inner/own").exists() && guest.host_path("parent").is_symlink());
    assert_eq!(guest.host_path("..").read_dir().unwrap().count(), 3);
    assert!(guest.host_path("..").metadata().unwrap().modified().unwrap() > std::time::UNIX_EPOCH);
}

#[test]
fn moving_a_link_or_an_open_directory_opens_no_way_out() {
    let mut guest = Guest::new();
    guest.create_on_host("../file", "outside");
    guest.create_on_host("file", "inside");
    guest.create_on_host("a/b/own", "");
    guest.call("path_symlink", &[&"../file", &ROOT, &"a/link"]).unwrap();
    assert_eq!(guest.read_file("a/link").unwrap(), "inside");
    guest.call("path_link", &[&ROOT, &NO_FOLLOW, &"a/link", &ROOT, &"copied"]).unwrap();
    guest.call("path_rename", &[&ROOT, &"a/link", &ROOT, &"moved"]).unwrap();
    assert_eq!([guest.read_file("copied"), guest.read_file("moved")], [Err(PERM), Err(PERM)]);

    let deep = guest.open("a/b", DIRECTORY, READ).unwrap();
    guest.call("path_rename", &[&ROOT, &"a/b", &ROOT, &"b"]).unwrap();
    assert_eq!(guest.open_at(deep, FOLLOW, "../../file", 0, READ, 0), Err(PERM));
}

#[test]
fn buffers_may_overlap_each_other_their_list_and_the_count() {
    for mut guest in Guest::in_every_tier() {
        let fd = guest.open("file", CREATE, READ | WRITE).unwrap();
        let text = guest.place(b"abcdef");
        let iovecs = guest.place_iovecs(&[[text, 4], [text + 2, 4], [text, 4]]);
        guest.call("fd_write", &[&fd, &iovecs, &3u32, &text]).unwrap();
        assert_eq!((guest.u32_at(text), guest.read_on_host("file")), (12, "abcdcdefabcd".into()));

        // The first buffer is the second's entry in the list, which was read before it was overwritten.
        let list = guest.place(&[]);
        guest.place_iovecs(&[[list + 8, 8], [100, 4]]);
        guest.call("fd_pread", &[&fd, &list, &2u32, &0u64, &OUT]).unwrap();
        assert_eq!((guest.u32_at(OUT), guest.text(list + 8, 8) + &guest.text(100, 4)), (12, "abcdcdefabcd".into()));
    }
}

#[test]
fn lengths_whose_sum_has_more_than_32_bits_do_not_wrap() {
    let mut guest = Guest::new();
    let memory = guest.memory;
    memory.grow(&mut guest.store, 64).unwrap();
    let iovecs = guest.place_iovecs(&[[0, 4 << 20]; 1024]);
    assert_eq!(guest.call("fd_write", &[&1u32, &iovecs, &1024u32, &OUT]), Err(OVERFLOW));
}

#[test]
fn a_pointer_outside_memory_ends_the_program() {
    const END: u32 = 4 << 16;
    let mut guest = Guest::new();
    let past_the_end = guest.place_iovecs(&[[END - 1, 2]]);
    let wrapping = guest.place_iovecs(&[[u32::MAX, 2]]);
    let second_is_out = guest.place_iovecs(&[[0, 1], [END, 1]]);
    let file = guest.open("file", CREATE, READ | WRITE).unwrap();
    guest.call("path_symlink", &[&"file", &ROOT, &"link"]).unwrap();
    let calls: [(&str, &[&dyn Argument]); 15] = [
        ("fd_write", &[&file, &second_is_out, &2u32, &OUT]),
        ("fd_pwrite", &[&file, &wrapping, &1u32, &0u64, &OUT]),
        ("fd_pread", &[&file, &(u32::MAX - 7), &2u32, &0u64, &OUT]),
        ("fd_readdir", &[&ROOT, &(END - 8), &100u32, &0u64, &OUT]),
        ("fd_filestat_get", &[&file, &(END - 63)]),
        ("fd_prestat_dir_name", &[&ROOT, &(u32::MAX - 3), &8u32]),
        ("path_readlink", &[&ROOT, &"link", &(END - 3), &4u32, &OUT]),
        ("args_sizes_get", &[&OUT, &(END - 3)]),
        ("fd_write", &[&1u32, &past_the_end, &1u32, &OUT]),
        ("fd_read", &[&0u32, &wrapping, &1u32, &OUT]),
        ("fd_write", &[&1u32, &0u32, &u32::MAX, &OUT]),
        ("clock_time_get", &[&0u32, &0u64, &(END - 7)]),
        ("random_get", &[&1u32, &END]),
        ("path_create_directory", &[&ROOT, &END, &1u32]),
        ("poll_oneoff", &[&(END - 47), &OUT, &1u32, &OUT]),
    ];
    for (name, arguments) in calls {
        let message = guest.try_call(name, arguments).unwrap_err().to_string();
        assert!(message.contains("out of bounds") && message.contains(name), "{message}");
    }
    assert_eq!(guest.call("clock_time_get", &[&0u32, &0u64, &(END - 8)]), Ok(()));
    assert_eq!(guest.read_on_host("file"), "");
}

#[test]
fn by_default_there_are_no_arguments_variables_or_streams() {
    let mut guest = Guest::new();
    for name in ["args_sizes_get", "environ_sizes_get"] {
        let out = guest.place(&[0xff; 8]);
        guest.call(name, &[&out, &(out + 4)]).unwrap();
        assert_eq!(guest.u64_at(out), 0, "{name}");
    }
    assert_eq!(guest.read(0, 10).unwrap(), "");
    assert_eq!(guest.write(1, &["dis", "carded"]), Ok(9));
    assert_eq!(guest.write(0, &["x"]), Err(BADF));
    assert_eq!(guest.call("fd_filestat_get", &[&2u32, &OUT]), Ok(()));
}

#[test]
#[cfg(target_os = "linux")]
fn the_hosts_own_memory_is_not_among_the_files_of_a_grant() {
    let mut guest = Guest::with(patchpoint::wasi::WasiCtxBuilder::new().preopened_dir("/proc/self", "/").unwrap());
    for path in ["mem", &format!("task/{}/mem", std::process::id()), "environ"] {
        assert_eq!(guest.open(path, 0, READ), Err(PERM), "{path}");
    }
    assert_eq!(["mem", "comm"].map(|path| guest.open(path, 0, WRITE)), [Err(PERM); 2]);
    assert!(guest.read_file("status").unwrap().starts_with("Name:"));
}

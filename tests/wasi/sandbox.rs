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
fn a_pointer_outside_memory_ends_the_program() {
    const END: u32 = 4 << 16;
    let mut guest = Guest::new();
    let past_the_end = guest.place_iovecs(&[[END - 1, 2]]);
    let wrapping = guest.place_iovecs(&[[u32::MAX, 2]]);
    let calls: [(&str, &[&dyn Argument]); 7] = [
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

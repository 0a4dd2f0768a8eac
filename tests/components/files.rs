//! WASI 0.2's files, standard streams, clocks and surroundings.

use std::fs;
use std::os::unix::ffi::OsStrExt;

use patchpoint::Trap;
use patchpoint::wasi::{FsPerms, I32Exit, MemoryInputPipe, MemoryOutputPipe, WasiCtxBuilder};

use crate::relay::{Relay, both_ways, get, gives};

#[test]
fn a_file_is_written_and_read_through_streams_and_at_offsets() {
    both_ways(|is_async| {
        let folder = tempfile::tempdir().unwrap();
        let mut wasi = Relay::new(WasiCtxBuilder::new().preopened_dir(&folder, "/data").unwrap(), is_async);
        gives!(wasi, "preopens-get-directories()", r#"[(1, "/data")]"#);
        let file = get!(wasi, r#"descriptor-open-at(1, {{}}, "f", {{create}}, {{read, write}})"#);
        let [output, appending] =
            [get!(wasi, "descriptor-write-via-stream({file}, 2)"), get!(wasi, "descriptor-append-via-stream({file})")];
        gives!(wasi, "output-stream-blocking-write-and-flush({output}, [1, 2, 3])", "ok");
        gives!(wasi, "output-stream-write({appending}, [9])", "ok");
        gives!(wasi, "descriptor-write({file}, [7], 0)", "ok(1)");
        assert_eq!(fs::read(folder.path().join("f")).unwrap(), [7, 0, 1, 2, 3, 9]);

        let input = get!(wasi, "descriptor-read-via-stream({file}, 1)");
        gives!(wasi, "descriptor-read({file}, 18446744073709551615, 4)", "ok(([3, 9], false))");
        gives!(wasi, "descriptor-read({file}, 1, 6)", "ok(([], true))");
        gives!(wasi, "descriptor-drop({file})", "");
        gives!(wasi, "input-stream-skip({input}, 2)", "ok(2)");
        assert_eq!(wasi.read_to_end(input), [2, 3, 9]);

        gives!(wasi, r#"descriptor-rename-at(1, "f", 1, "g")"#, "ok");
        let listing = get!(wasi, "descriptor-read-directory(1)");
        gives!(
            wasi,
            "directory-entry-stream-read-directory-entry({listing})",
            r#"ok(some({type: regular-file, name: "g"}))"#
        );
        gives!(wasi, "directory-entry-stream-read-directory-entry({listing})", "ok(none)");
    });
}

#[test]
fn nothing_outside_a_grant_is_reached_and_nothing_changes_in_a_read_only_one() {
    let folder = tempfile::tempdir().unwrap();
    let inner = folder.path().join("inner");
    fs::create_dir(&inner)
        .and_then(|()| fs::write(folder.path().join("secret"), "s"))
        .and_then(|()| fs::write(inner.join("f"), "f"))
        .unwrap();
    std::os::unix::fs::symlink("../secret", inner.join("link")).unwrap();
    let mut wasi =
        Relay::new(WasiCtxBuilder::new().preopened_dir_with_perms(&inner, "/", FsPerms::ReadOnly).unwrap(), false);
    let root = get!(wasi, "preopens-get-directories()");
    for path in ["../secret", "link", "/etc/passwd"] {
        gives!(
            wasi,
            r#"descriptor-open-at({root}, {{symlink-follow}}, "{path}", {{}}, {{read}})"#,
            "err(not-permitted)"
        );
        gives!(wasi, r#"descriptor-stat-at({root}, {{symlink-follow}}, "{path}")"#, "err(not-permitted)");
    }
    gives!(wasi, r#"descriptor-open-at({root}, {{}}, "f", {{truncate}}, {{read}})"#, "err(not-permitted)");
    gives!(wasi, r#"descriptor-unlink-file-at({root}, "f")"#, "err(not-permitted)");
    let file = get!(wasi, r#"descriptor-open-at({root}, {{}}, "f", {{}}, {{read}})"#);
    gives!(wasi, "descriptor-append-via-stream({file})", "err(bad-descriptor)");
    gives!(wasi, "descriptor-set-size({file}, 0)", "err(not-permitted)");
    gives!(wasi, "descriptor-set-times({file}, now, now)", "err(not-permitted)");
    assert_eq!(fs::read(inner.join("f")).unwrap(), b"f");
}

#[test]
fn a_program_gets_its_arguments_variables_and_streams() {
    both_ways(|is_async| {
        let (output, mut builder) = (MemoryOutputPipe::new(3), WasiCtxBuilder::new());
        builder
            .args(["a", "é"])
            .env("K", "v")
            .initial_cwd("/here")
            .stdin(MemoryInputPipe::new("input"))
            .stdout(output.clone());
        let mut wasi = Relay::new(&mut builder, is_async);
        gives!(wasi, "environment-get-arguments()", r#"["a", "é"]"#);
        gives!(wasi, "environment-get-environment()", r#"[("K", "v")]"#);
        gives!(wasi, "environment-initial-cwd()", r#"some("/here")"#);
        gives!(wasi, "terminal-stdout-get-terminal-stdout()", "none");
        let [from, to] = [get!(wasi, "stdin-get-stdin()"), get!(wasi, "stdout-get-stdout()")];
        gives!(wasi, "output-stream-blocking-splice({to}, {from}, 3)", "ok(3)");
        assert_eq!(output.contents(), b"inp");
        gives!(wasi, "output-stream-splice({to}, {from}, 3)", "err(ok(3))");
        gives!(wasi, "types-filesystem-error-code(3)", "some(insufficient-space)");
        gives!(wasi, "output-stream-check-write({to})", "err(err)");
        assert_eq!(wasi.try_call("exit-exit-with-code(7)").unwrap_err().downcast_ref(), Some(&I32Exit(7)));
    });
}

#[test]
fn the_first_of_several_times_ends_a_wait_and_a_deadline_ends_any() {
    both_ways(|is_async| {
        let mut wasi = Relay::new(&mut WasiCtxBuilder::new(), is_async);
        let never = get!(wasi, "monotonic-clock-subscribe-duration(18446744073709551615)");
        let due = get!(wasi, "monotonic-clock-now()") + 20_000_000;
        let soon = get!(wasi, "monotonic-clock-subscribe-instant({due})");
        gives!(wasi, "poll-poll([{never}, {soon}, {soon}])", "[1, 2]");
        assert!(get!(wasi, "monotonic-clock-now()") >= due);
        gives!(wasi, "pollable-ready({never})", "false");

        let engine = wasi.store.engine().clone();
        std::thread::spawn(move || {
            std::thread::sleep(std::time::Duration::from_millis(20));
            engine.increment_epoch();
        });
        assert_eq!(
            wasi.try_call(&format!("pollable-block({never})")).unwrap_err().downcast_ref(),
            Some(&Trap::Interrupt)
        );
    });
}

#[test]
fn what_is_past_a_limit_or_cannot_be_said_stops_the_program() {
    let fails = |builder: &mut WasiCtxBuilder, calls: &[&str], part: &str| {
        let mut wasi = Relay::new(builder, false);
        wasi.store.data_mut().1.set_max_capacity(2);
        let error = calls.iter().try_for_each(|call| wasi.try_call(call).map(drop)).unwrap_err();
        assert!(error.to_string().contains(part), "{error}");
    };
    let new = WasiCtxBuilder::new;
    fails(&mut new(), &["poll-poll([])"], "nothing to wait for");
    fails(&mut new(), &["random-get-random-bytes(1000000000000)"], "64 MiB");
    fails(&mut new(), &["stdout-get-stdout()"; 3], "max-resources");
    fails(&mut new(), &["stdout-get-stdout()", "output-stream-write-zeroes(1, 1000000000000)"], "check-write");
    fails(&mut new(), &["stdout-get-stdout()", "input-stream-read(1, 1)"], "wrong type");
    fails(
        new().env("NAME", std::ffi::OsStr::from_bytes(b"\xff")),
        &["environment-get-environment()"],
        "\"NAME\", since that is not UTF-8",
    );
}

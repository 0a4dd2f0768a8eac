//! A deadline ends a call that waits, and changes nothing for one that ends in time.

use std::fs::File;
use std::io::Read;
use std::process::Command;
use std::time::Duration;

use patchpoint::wasi::WasiCtxBuilder;
use patchpoint::{Engine, Trap, WasmBacktrace};
use patchpoint_tests::Mode;

use crate::guest::*;

/// Its directory has a named pipe.
fn guest(mode: &Mode) -> Guest {
    let guest =
        Guest::in_engine(&Engine::new(mode.config().epoch_interruption(true)).unwrap(), &mut WasiCtxBuilder::new());
    assert!(Command::new("mkfifo").arg(guest.host_path("pipe")).status().unwrap().success());
    guest
}

#[track_caller]
fn assert_interrupted(guest: &mut Guest, name: &str, arguments: &[&dyn Argument]) {
    let engine = guest.store.engine().clone();
    let clock = std::thread::spawn(move || {
        std::thread::sleep(Duration::from_millis(15));
        engine.increment_epoch();
    });
    let error = guest.try_call(name, arguments).unwrap_err();
    assert!(error.downcast_ref() == Some(&Trap::Interrupt) && error.is::<WasmBacktrace>(), "{name}: {error}");
    clock.join().unwrap();
    guest.store.set_epoch_deadline(1);
}

#[test]
fn each_way_of_waiting_traps_and_the_store_goes_on() {
    for mut guest in Mode::tiers().iter().map(guest) {
        let sleep = guest.place(&[[0; 8], [0; 8], 1u64.to_le_bytes(), u64::MAX.to_le_bytes(), [0; 8], [0; 8]].concat());
        assert_interrupted(&mut guest, "poll_oneoff", &[&sleep, &64u32, &1u32, &OUT]);
        assert_interrupted(&mut guest, "path_open", &[&ROOT, &FOLLOW, &"pipe", &0u32, &WRITE, &0u64, &0u32, &OUT]);

        let reader = guest.open("pipe", 0, READ).unwrap();
        let plenty = guest.place_iovecs(&[[0, 4 << 16]; 16]);
        assert_interrupted(&mut guest, "fd_read", &[&reader, &plenty, &1u32, &OUT]);
        let writer = guest.open("pipe", 0, WRITE).unwrap();
        let readable = guest.place(&[0, 1, reader.into(), 0, 0, 0].map(u64::to_le_bytes).concat());
        assert_interrupted(&mut guest, "poll_oneoff", &[&readable, &64u32, &1u32, &OUT]);

        assert_eq!(guest.write(writer, &["still ", "there"]), Ok(11));
        assert_eq!(guest.read(reader, 100).unwrap(), "still there");
        assert_interrupted(&mut guest, "fd_write", &[&writer, &plenty, &16u32, &OUT]);
    }
}

#[test]
fn a_pipe_carries_everything_while_there_is_time() {
    let mut guest = guest(&Mode::default());
    let (path, text) = (guest.host_path("pipe"), "0123456789".repeat(5000));
    std::thread::scope(|scope| {
        let other_end = scope.spawn(|| {
            let mut received = String::new();
            File::open(&path).unwrap().read_to_string(&mut received).unwrap();
            received
        });
        let writer = guest.open("pipe", 0, WRITE).unwrap();
        assert_eq!(guest.write(writer, &["a", &text, "b", &text]), Ok(100_002));
        guest.call("fd_close", &[&writer]).unwrap();
        assert!(other_end.join().unwrap() == format!("a{text}b{text}"));

        // The read waits for a writer that comes after it, and does not take its absence for the end.
        let reader = guest.open("pipe", 0, READ).unwrap();
        scope.spawn(|| {
            std::thread::sleep(Duration::from_millis(20));
            std::fs::write(&path, "thanks").unwrap();
        });
        assert_eq!([(); 2].map(|()| guest.read(reader, 100).unwrap()), ["thanks", ""]);
    });
}

#[test]
fn no_other_call_waits_for_a_pipes_other_end() {
    let mut guest = guest(&Mode::default());
    std::os::unix::fs::symlink("pipe", guest.host_path("link")).unwrap();
    for (seconds, path) in [(1, "pipe"), (2, "link")] {
        let time: u64 = seconds * 1_000_000_000;
        guest.call("path_filestat_set_times", &[&ROOT, &FOLLOW, &path, &time, &time, &5u32]).unwrap();
        guest.call("path_filestat_get", &[&ROOT, &FOLLOW, &"pipe", &OUT]).unwrap();
        assert_eq!(guest.u64_at(OUT + 48), time);
    }
    assert_eq!(guest.call("path_link", &[&ROOT, &FOLLOW, &"link", &ROOT, &"second"]), Ok(()));
    assert_eq!(guest.open("pipe", DIRECTORY, READ), Err(NOTDIR));
    assert_eq!(guest.open("pipe/inner", 0, READ), Err(NOTDIR));
    assert_eq!(guest.call("path_create_directory", &[&ROOT, &"pipe/inner"]), Err(NOTDIR));
}

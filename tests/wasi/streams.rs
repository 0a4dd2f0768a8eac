//! The standard streams of a real process.

use std::fs::File;
use std::io::{Read, Seek, Write};
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;

use patchpoint_tests::{Mode, Vm};

fn invoke(name: &str, arguments: &[&str]) -> Vm {
    invoke_in(&Mode::default(), name, arguments)
}

fn invoke_in(mode: &Mode, name: &str, arguments: &[&str]) -> Vm {
    let program = concat!(env!("CARGO_MANIFEST_DIR"), "/wasi/programs/streams.wat");
    Vm::new(mode.flags()).args(["--invoke", name, program]).args(arguments)
}

fn file_with(contents: &str) -> File {
    let mut file = tempfile::tempfile().unwrap();
    file.write_all(contents.as_bytes()).unwrap();
    file.rewind().unwrap();
    file
}

#[test]
fn standard_input_is_read_to_its_end() {
    for mode in Mode::tiers() {
        let text = "a line of text\n".repeat(50_000);
        invoke_in(&mode, "copy_all", &[]).input(text.clone()).run().assert_prints(&text);
        invoke_in(&mode, "copy_all", &[]).run().assert_prints("");
        invoke_in(&mode, "copy_all", &[]).stdin(file_with("no newline")).run().assert_prints("no newline");
    }
}

#[test]
fn standard_input_is_read_no_further_than_asked() {
    for mode in Mode::tiers() {
        let (mut reader, mut writer) = std::io::pipe().unwrap();
        writer.write_all(b"first second").unwrap();
        drop(writer);
        invoke_in(&mode, "copy_once", &["5"]).stdin(reader.try_clone().unwrap()).run().assert_prints("first");
        let mut rest = String::new();
        reader.read_to_string(&mut rest).unwrap();
        assert_eq!(rest, " second");
    }
}

#[test]
fn standard_input_can_be_read_without_blocking() {
    let mut child = invoke("read_without_blocking", &[]).spawn();
    let mut waiting = [0; 4];
    child.stdout.as_mut().unwrap().read_exact(&mut waiting).unwrap();
    assert_eq!(&waiting, b"yes\n");
    child.stdin.as_mut().unwrap().write_all(b"late").unwrap();
    let output = child.wait_with_output().unwrap();
    assert_eq!((output.status.code(), &output.stdout[..]), (Some(0), &b"late"[..]));
}

#[test]
fn output_is_whole_although_another_process_made_the_stream_non_blocking() {
    let text = "a line of text\n".repeat(200_000);
    let (mut ours, theirs) = UnixStream::pair().unwrap();
    theirs.set_nonblocking(true).unwrap();
    let mut child = invoke("copy_all", &[]).stdin(file_with(&text)).stdout(OwnedFd::from(theirs)).spawn();
    // In small pieces, so that the stream fills up.
    let (mut received, mut piece) = (Vec::new(), [0; 64]);
    while let len @ 1.. = ours.read(&mut piece).unwrap() {
        received.extend_from_slice(&piece[..len]);
    }
    assert!(child.wait().unwrap().success());
    assert!(received == text.as_bytes());
}

#[test]
fn a_closed_pipe_ends_the_program_quietly() {
    let mut child = invoke("write_for_ever", &[]).spawn();
    child.stdout.take().unwrap().read_exact(&mut [0; 4]).unwrap();
    let output = child.wait_with_output().unwrap();
    assert_eq!((output.status.code(), &output.stderr[..]), (Some(141), &b""[..]));
}

#[test]
fn output_goes_on_after_memory_grows() {
    for mode in Mode::tiers() {
        invoke_in(&mode, "write_from_new_memory", &[]).run().assert_prints("yes\nfile");
    }
}

#[test]
fn standard_streams_have_attributes() {
    for mode in Mode::tiers() {
        invoke_in(&mode, "filestat", &["0"]).stdin(file_with("12345")).run().assert_prints("0\n4\n5\n");
        for pipe in ["0", "1", "2"] {
            invoke_in(&mode, "filestat", &[pipe]).run().assert_prints("0\n0\n0\n");
        }
    }
}

#[test]
fn neither_a_pipe_nor_the_null_device_is_a_terminal() {
    invoke("isatty", &["0"]).run().assert_prints("0\n");
    invoke("isatty", &["0"]).stdin(std::process::Stdio::null()).run().assert_prints("0\n");
}

#[test]
fn a_directory_on_standard_input_is_not_granted() {
    let directory = tempfile::tempdir().unwrap();
    File::create(directory.path().join("file")).unwrap();
    let run = invoke("unlink_through_standard_input", &[]).stdin(File::open(directory.path()).unwrap()).run();
    run.assert_prints(&format!("{}\n", crate::guest::NOTDIR));
    assert!(directory.path().join("file").exists());
}

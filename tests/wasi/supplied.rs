//! Standard streams that the embedder supplies.

use std::io::{self, ErrorKind, Read, Write};

use patchpoint::wasi::{I32Exit, MemoryInputPipe, MemoryOutputPipe, WasiCtxBuilder};

use crate::guest::*;

/// Fails in each of these ways once, the last first, and then works.
struct Failing<S>(Vec<ErrorKind>, S);

impl<S: Read> Read for Failing<S> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.0.pop().map_or_else(|| self.1.read(buffer), |kind| Err(kind.into()))
    }
}

impl<S: Write> Write for Failing<S> {
    fn write(&mut self, buffer: &[u8]) -> io::Result<usize> {
        self.0.pop().map_or_else(|| self.1.write(buffer), |kind| Err(kind.into()))
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

#[test]
fn an_interrupted_transfer_is_made_again_and_other_errors_keep_their_kind() {
    let failures = || vec![ErrorKind::Interrupted, ErrorKind::Interrupted, ErrorKind::Other, ErrorKind::WouldBlock];
    let output = MemoryOutputPipe::new(100);
    let mut guest = Guest::with(
        WasiCtxBuilder::new()
            .stdin(Failing(failures(), MemoryInputPipe::new("in")))
            .stdout(Failing(failures(), output.clone()))
            .stderr(Failing(vec![ErrorKind::BrokenPipe], io::sink())),
    );
    assert_eq!([(); 3].map(|()| guest.read(0, 10)), [Err(AGAIN), Err(IO), Ok("in".into())]);
    assert_eq!([(); 3].map(|()| guest.write(1, &["out"])), [Err(AGAIN), Err(IO), Ok(3)]);
    assert_eq!(output.contents(), b"out");

    let iovecs = guest.place_iovecs(&[[0, 1]]);
    let error = guest.try_call("fd_write", &[&2u32, &iovecs, &1u32, &OUT]).unwrap_err();
    assert_eq!(error.downcast_ref(), Some(&I32Exit(141)));
}

#[test]
fn bytes_that_a_stream_has_taken_count_although_its_flush_would_block() {
    let output = MemoryOutputPipe::new(100);
    let buffered = io::BufWriter::new(Failing(vec![ErrorKind::WouldBlock], output.clone()));
    let mut guest = Guest::with(WasiCtxBuilder::new().stdout(buffered));
    assert_eq!([guest.write(1, &["one"]), guest.write(1, &["two"])], [Ok(3), Ok(3)]);
    assert_eq!(output.contents(), b"onetwo");
}

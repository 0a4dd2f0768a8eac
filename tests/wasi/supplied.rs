//! Standard streams, clocks and random numbers that the embedder supplies.

use std::io::{self, ErrorKind, Read, Write};
use std::time::Duration;

use patchpoint::wasi::{HostMonotonicClock, HostWallClock, I32Exit, MemoryInputPipe, MemoryOutputPipe, WasiCtxBuilder};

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

/// A clock that stands still, and dice that always show the same.
struct Fixed;

impl HostWallClock for Fixed {
    fn resolution(&self) -> Duration {
        Duration::from_secs(1)
    }

    fn now(&self) -> Duration {
        Duration::from_secs(5)
    }
}

impl HostMonotonicClock for Fixed {
    fn resolution(&self) -> u64 {
        10
    }

    fn now(&self) -> u64 {
        70
    }
}

impl rand_core::TryRng for Fixed {
    type Error = std::convert::Infallible;

    fn try_next_u32(&mut self) -> Result<u32, Self::Error> {
        Ok(4)
    }

    fn try_next_u64(&mut self) -> Result<u64, Self::Error> {
        Ok(4)
    }

    fn try_fill_bytes(&mut self, bytes: &mut [u8]) -> Result<(), Self::Error> {
        bytes.fill(4);
        Ok(())
    }
}

#[test]
fn every_clock_and_random_byte_is_the_hosts() {
    let mut guest = Guest::with(WasiCtxBuilder::new().wall_clock(Fixed).monotonic_clock(Fixed).secure_random(Fixed));
    for (clock, expected) in (0u32..).zip([[5_000_000_000, 1_000_000_000], [70, 10], [70, 10], [70, 10]]) {
        guest.call("clock_time_get", &[&clock, &0u64, &OUT]).unwrap();
        guest.call("clock_res_get", &[&clock, &(OUT + 8)]).unwrap();
        assert_eq!([guest.u64_at(OUT), guest.u64_at(OUT + 8)], expected);
    }
    guest.call("random_get", &[&OUT, &3u32]).unwrap();
    assert_eq!(guest.bytes(OUT, 4), [4, 4, 4, 0]);
}

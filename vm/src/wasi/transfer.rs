//! Reading and writing. Bytes move between the guest's memory and the host's descriptor with no buffer between, so a
//! stream is never read further than the program asked, and nothing is left to flush.

use std::io::IoSlice;
use std::os::fd::BorrowedFd;

use rustix::event::{PollFd, PollFlags};
use rustix::io::{Errno as Host, retry_on_intr};

use super::WasiP1Ctx;
use super::deadline::Deadline;
use super::descriptors::{Descriptor, Flags, Resource};
use super::failure::{Errno, Failure, I32Exit, Outcome};
use super::filestat::FileType;
use super::guest_memory::GuestMemory;
use super::pipes::Stream;
use super::rights::Rights;
use crate::engine::lock;

/// 128 plus the number of `SIGPIPE`.
const CLOSED_PIPE: I32Exit = I32Exit(141);

pub(super) fn fd_read(
    wasi: &mut WasiP1Ctx,
    memory: &mut GuestMemory,
    fd: u32,
    buffers: u32,
    count: u32,
    out: u32,
) -> Outcome {
    let descriptor = wasi.descriptors.get(fd, Rights::FD_READ)?;
    let read = memory.scatter(buffers, count, |buffers| {
        if let Resource::Supplied(Stream::Reader(reader)) = &descriptor.resource {
            return Ok(lock(reader).read_vectored(buffers)?);
        }
        let Some(host) = descriptor.host().filter(|_| !buffers.is_empty()) else { return Ok(0) };
        let mut channel = Channel::new(wasi, descriptor, host, PollFlags::IN);
        if is_stream(descriptor) && !channel.waits && !channel.is_ready()? {
            return Err(Errno::AGAIN.into());
        }
        channel.transfer(|| rustix::io::readv(host, buffers))
    })?;
    memory.write_size(out, read)
}

pub(super) fn fd_pread(
    wasi: &mut WasiP1Ctx,
    memory: &mut GuestMemory,
    fd: u32,
    buffers: u32,
    count: u32,
    offset: u64,
    out: u32,
) -> Outcome {
    let host = wasi.descriptors.host(fd, Rights::FD_READ | Rights::FD_SEEK)?;
    let read =
        memory.scatter(buffers, count, |buffers| Ok(retry_on_intr(|| rustix::io::preadv(host, buffers, offset))?))?;
    memory.write_size(out, read)
}

pub(super) fn fd_write(
    wasi: &mut WasiP1Ctx,
    memory: &mut GuestMemory,
    fd: u32,
    buffers: u32,
    count: u32,
    out: u32,
) -> Outcome {
    let descriptor = wasi.descriptors.get(fd, Rights::FD_WRITE)?;
    let mut buffers = memory.gather(buffers, count)?;
    let (written, outcome) = match (descriptor.host(), &descriptor.resource) {
        (Some(host), _) => {
            let mut channel = Channel::new(wasi, descriptor, host, PollFlags::OUT);
            write_all(&mut buffers, |buffers| {
                let part = channel.is_wary.then(|| first_part(buffers));
                channel.transfer(|| rustix::io::writev(host, part.as_deref().unwrap_or(buffers)))
            })
        }
        (_, Resource::Supplied(Stream::Writer(writer))) => {
            let mut writer = lock(writer);
            write_all(&mut buffers, |buffers| {
                Ok(writer.write_vectored(buffers).and_then(|count| writer.flush().map(|()| count))?)
            })
        }
        _ => (buffers.iter().fold(0, |total: usize, buffer| total.saturating_add(buffer.len())), Ok(())),
    };
    match outcome {
        Err(Failure::Errno(Errno::PIPE)) => Err(Failure::Exit(CLOSED_PIPE)),
        // The count is stored first, so that whoever runs the program again can go on from there.
        Err(Failure::Interrupted) => memory.write_size(out, written).and(outcome),
        Err(_) if written == 0 => outcome,
        // The program must learn how far it got, and will meet an error again with its next write.
        _ => memory.write_size(out, written),
    }
}

pub(super) fn fd_pwrite(
    wasi: &mut WasiP1Ctx,
    memory: &mut GuestMemory,
    fd: u32,
    buffers: u32,
    count: u32,
    offset: u64,
    out: u32,
) -> Outcome {
    let host = wasi.descriptors.host(fd, Rights::FD_WRITE | Rights::FD_SEEK)?;
    let buffers = memory.gather(buffers, count)?;
    let written = retry_on_intr(|| rustix::io::pwritev(host, &buffers, offset))?;
    memory.write_size(out, written)
}

/// Goes on after a short write, since many small programs take it for granted that all was written. It gives the count,
/// and what cut it short.
fn write_all(
    mut buffers: &mut [IoSlice<'_>],
    mut write: impl FnMut(&[IoSlice<'_>]) -> Outcome<usize>,
) -> (usize, Outcome) {
    let mut total = 0;
    // The guest's count has 32 bits, and hosts write less than 2 GiB at a time.
    while !buffers.is_empty() && total <= i32::MAX as usize {
        match write(buffers) {
            Ok(0) => break,
            Ok(written) => {
                total += written;
                IoSlice::advance_slices(&mut buffers, written);
            }
            Err(failure) => return (total, Err(failure)),
        }
    }
    (total, Ok(()))
}

/// The first bytes of a write: no more than a pipe that is ready takes without blocking.
fn first_part<'a>(buffers: &'a [IoSlice<'_>]) -> Vec<IoSlice<'a>> {
    let mut room = libc::PIPE_BUF;
    let shorten = |buffer: &'a IoSlice<'_>| {
        let part = &buffer[..buffer.len().min(room)];
        room -= part.len();
        (!part.is_empty()).then(|| IoSlice::new(part))
    };
    buffers.iter().map_while(shorten).collect()
}

/// One direction of a descriptor of the host's.
struct Channel<'a> {
    watched: [PollFd<'a>; 1],
    deadline: &'a Deadline,
    /// Whether the program expects a transfer to wait. Another process may have made a standard stream non-blocking.
    waits: bool,
    /// Whether a system call could block past the deadline, and so is made only when the descriptor is ready.
    is_wary: bool,
}

impl<'a> Channel<'a> {
    fn new(wasi: &'a WasiP1Ctx, descriptor: &Descriptor, host: BorrowedFd<'a>, direction: PollFlags) -> Self {
        let waits = !descriptor.flags.contains(Flags::NONBLOCK);
        // The flag leaves a standard stream as it is on the host.
        let may_block = waits || is_stream(descriptor);
        let is_wary = wasi.deadline.is_set() && may_block && descriptor.file_type() != FileType::RegularFile;
        Self { watched: [PollFd::from_borrowed_fd(host, direction)], deadline: &wasi.deadline, waits, is_wary }
    }

    fn is_ready(&mut self) -> Outcome<bool> {
        self.deadline.wait(&mut self.watched, Some(0))
    }

    /// Makes one read or write.
    fn transfer(&mut self, mut system_call: impl FnMut() -> rustix::io::Result<usize>) -> Outcome<usize> {
        let mut must_wait = self.is_wary;
        loop {
            while must_wait && !self.deadline.wait(&mut self.watched, None)? {}
            match retry_on_intr(&mut system_call) {
                Err(Host::AGAIN) if self.waits => must_wait = true,
                result => return Ok(result?),
            }
        }
    }
}

fn is_stream(descriptor: &Descriptor) -> bool {
    matches!(descriptor.resource, Resource::Stream { .. })
}

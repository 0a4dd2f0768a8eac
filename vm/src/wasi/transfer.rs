//! Reading and writing. Bytes move between the guest's memory and the host's descriptor with no buffer between, so a
//! stream is never read further than the program asked, and nothing is left to flush.

use std::io::IoSlice;
use std::os::fd::BorrowedFd;

use rustix::event::{PollFd, PollFlags};
use rustix::io::{Errno as Host, retry_on_intr};

use super::WasiP1Ctx;
use super::descriptors::{Descriptor, Flags, Resource};
use super::failure::{Errno, Failure, I32Exit, Outcome};
use super::guest_memory::GuestMemory;
use super::pipes::Stream;
use super::poll::wait;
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
        if is_stream(descriptor) && descriptor.flags.contains(Flags::NONBLOCK) {
            let ready = wait(&mut [PollFd::from_borrowed_fd(host, PollFlags::IN)], Some(0))?;
            if ready == 0 {
                return Err(Errno::AGAIN.into());
            }
        }
        transfer(descriptor, host, PollFlags::IN, || rustix::io::readv(host, buffers))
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
    let written = match (descriptor.host(), &descriptor.resource) {
        (Some(host), _) => write_all(&mut buffers, |buffers| {
            transfer(descriptor, host, PollFlags::OUT, || rustix::io::writev(host, buffers))
        })?,
        (_, Resource::Supplied(Stream::Writer(writer))) => {
            let mut writer = lock(writer);
            write_all(&mut buffers, |buffers| {
                Ok(writer.write_vectored(buffers).and_then(|count| writer.flush().map(|()| count))?)
            })?
        }
        _ => buffers.iter().fold(0, |total: usize, buffer| total.saturating_add(buffer.len())),
    };
    memory.write_size(out, written)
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

/// Goes on after a short write, since many small programs take it for granted that all was written.
fn write_all(
    mut buffers: &mut [IoSlice<'_>],
    mut write: impl FnMut(&[IoSlice<'_>]) -> Outcome<usize>,
) -> Outcome<usize> {
    let mut total = 0;
    // The guest's count has 32 bits, and hosts write less than 2 GiB at a time.
    while !buffers.is_empty() && total <= i32::MAX as usize {
        match write(buffers) {
            Ok(0) => break,
            Ok(written) => {
                total += written;
                IoSlice::advance_slices(&mut buffers, written);
            }
            Err(Failure::Errno(Errno::PIPE)) => return Err(Failure::Exit(CLOSED_PIPE)),
            // The program must learn how far it got, and will meet the error again with its next write.
            Err(_) if total > 0 => break,
            Err(failure) => return Err(failure),
        }
    }
    Ok(total)
}

/// Makes one read or write. Another process may have made a standard stream non-blocking; if the program has not asked
/// for that, it is waited for.
fn transfer(
    descriptor: &Descriptor,
    host: BorrowedFd<'_>,
    direction: PollFlags,
    mut system_call: impl FnMut() -> rustix::io::Result<usize>,
) -> Outcome<usize> {
    loop {
        match retry_on_intr(&mut system_call) {
            Err(Host::AGAIN) if is_stream(descriptor) && !descriptor.flags.contains(Flags::NONBLOCK) => {
                wait(&mut [PollFd::from_borrowed_fd(host, direction)], None)?;
            }
            result => return Ok(result?),
        }
    }
}

fn is_stream(descriptor: &Descriptor) -> bool {
    matches!(descriptor.resource, Resource::Stream { .. })
}

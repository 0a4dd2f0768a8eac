//! Reading and writing.

use super::WasiP1Ctx;
use super::failure::{Errno, Failure, I32Exit, Outcome};
use super::guest_memory::GuestMemory;
use super::rights::Rights;
use crate::wasi::host::FileType;

pub(super) fn fd_read(
    wasi: &mut WasiP1Ctx,
    memory: &mut GuestMemory,
    fd: u32,
    buffers: u32,
    count: u32,
    out: u32,
) -> Outcome {
    let descriptor = wasi.descriptors.get(fd, Rights::FD_READ)?;
    let is_file = || descriptor.file_type() == FileType::RegularFile;
    let read = memory.scatter(buffers, count, is_file, |buffers, _| Ok(descriptor.read(buffers, &wasi.deadline)?))?;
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
    let descriptor = wasi.descriptors.get(fd, Rights::FD_READ | Rights::FD_SEEK)?;
    let read = memory.scatter(
        buffers,
        count,
        || true,
        |buffers, before| Ok(descriptor.read_at(buffers, offset.saturating_add(before as u64))?),
    )?;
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
    let (written, outcome) = memory.gather(buffers, count, |buffers, _| {
        let (written, ending) = descriptor.write(buffers, &wasi.deadline);
        (written, ending.map_err(Failure::from))
    })?;
    match outcome {
        Err(Failure::Errno(Errno::PIPE)) => Err(Failure::Exit(I32Exit::BROKEN_PIPE)),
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
    let descriptor = wasi.descriptors.get(fd, Rights::FD_WRITE | Rights::FD_SEEK)?;
    let (written, outcome) = memory.gather(buffers, count, |buffers, before| {
        let written = descriptor.write_at(buffers, offset.saturating_add(before as u64));
        written.map_or_else(|error| (0, Err(error.into())), |written| (written, Ok(())))
    })?;
    if written == 0 && outcome.is_err() { outcome } else { memory.write_size(out, written) }
}

//! An open file's position, size and durability.

use std::io::SeekFrom;

use super::WasiP1Ctx;
use super::failure::{Errno, Outcome};
use super::guest_memory::GuestMemory;
use super::rights::Rights;

// WASI's `whence`.
pub(super) const FROM_START: u32 = 0;
pub(super) const FROM_CURRENT: u32 = 1;
pub(super) const FROM_END: u32 = 2;

pub(super) fn fd_seek(
    wasi: &mut WasiP1Ctx,
    memory: &mut GuestMemory,
    fd: u32,
    offset: i64,
    whence: u32,
    out: u32,
) -> Outcome {
    let target = match whence {
        FROM_START => SeekFrom::Start(offset.try_into().map_err(|_| Errno::INVAL)?),
        FROM_CURRENT => SeekFrom::Current(offset),
        FROM_END => SeekFrom::End(offset),
        _ => return Err(Errno::INVAL.into()),
    };
    let needed = if target == SeekFrom::Current(0) { Rights::FD_TELL } else { Rights::FD_SEEK };
    memory.write_u64(out, wasi.descriptors.get(fd, needed)?.seek(target)?)
}

pub(super) fn fd_tell(wasi: &mut WasiP1Ctx, memory: &mut GuestMemory, fd: u32, out: u32) -> Outcome {
    memory.write_u64(out, wasi.descriptors.get(fd, Rights::FD_TELL)?.seek(SeekFrom::Current(0))?)
}

/// Advice is checked but not passed on: it changes no result, and would let a program empty the host's page cache.
pub(super) fn fd_advise(
    wasi: &mut WasiP1Ctx,
    _: &mut GuestMemory,
    fd: u32,
    offset: u64,
    len: u64,
    advice: u32,
) -> Outcome {
    const LAST_ADVICE: u32 = 5;
    wasi.descriptors.get(fd, Rights::FD_ADVISE)?;
    if advice > LAST_ADVICE || offset.max(len) > i64::MAX as u64 {
        return Err(Errno::INVAL.into());
    }
    Ok(())
}

pub(super) fn fd_allocate(wasi: &mut WasiP1Ctx, _: &mut GuestMemory, fd: u32, offset: u64, len: u64) -> Outcome {
    Ok(wasi.descriptors.get(fd, Rights::FD_ALLOCATE)?.allocate(offset, len)?)
}

pub(super) fn fd_filestat_set_size(wasi: &mut WasiP1Ctx, _: &mut GuestMemory, fd: u32, size: u64) -> Outcome {
    Ok(wasi.descriptors.get(fd, Rights::FD_FILESTAT_SET_SIZE)?.set_size(size)?)
}

pub(super) fn fd_sync(wasi: &mut WasiP1Ctx, _: &mut GuestMemory, fd: u32) -> Outcome {
    Ok(wasi.descriptors.get(fd, Rights::FD_SYNC)?.sync()?)
}

pub(super) fn fd_datasync(wasi: &mut WasiP1Ctx, _: &mut GuestMemory, fd: u32) -> Outcome {
    Ok(wasi.descriptors.get(fd, Rights::FD_DATASYNC)?.sync_data()?)
}

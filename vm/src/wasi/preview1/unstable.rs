//! The four calls in which `wasi_unstable`, the version before preview 1, differs from it.

use super::failure::{Errno, Outcome};
use super::filestat::{self, encode_file_type};
use super::guest_memory::{GuestMemory, Structure};
use super::{WasiP1Ctx, files, poll};
use crate::wasi::host::Metadata;

/// Its `whence` is in the order current, end, start.
pub(super) fn fd_seek(
    wasi: &mut WasiP1Ctx,
    memory: &mut GuestMemory,
    fd: u32,
    offset: i64,
    whence: u32,
    out: u32,
) -> Outcome {
    let whence = [files::FROM_CURRENT, files::FROM_END, files::FROM_START].get(whence as usize).ok_or(Errno::INVAL)?;
    files::fd_seek(wasi, memory, fd, offset, *whence, out)
}

pub(super) fn fd_filestat_get(wasi: &mut WasiP1Ctx, memory: &mut GuestMemory, fd: u32, out: u32) -> Outcome {
    memory.write(out, &encode(&filestat::of_descriptor(wasi, fd)?).0)
}

pub(super) fn path_filestat_get(
    wasi: &mut WasiP1Ctx,
    memory: &mut GuestMemory,
    fd: u32,
    lookup: u32,
    path: u32,
    len: u32,
    out: u32,
) -> Outcome {
    memory.write(out, &encode(&filestat::of_path(wasi, memory, fd, lookup, path, len)?).0)
}

/// Its count of links has 32 bits, so all that follows comes 8 bytes sooner.
fn encode(metadata: &Metadata) -> Structure<56> {
    Structure::zeroed()
        .with(0, metadata.device.to_le_bytes())
        .with(8, metadata.inode.to_le_bytes())
        .with(16, [encode_file_type(metadata.file_type)])
        .with(20, u32::try_from(metadata.links).unwrap_or(u32::MAX).to_le_bytes())
        .with(24, metadata.size.to_le_bytes())
        .with(32, metadata.accessed.to_le_bytes())
        .with(40, metadata.modified.to_le_bytes())
        .with(48, metadata.changed.to_le_bytes())
}

/// Its subscription to a clock has an identifier of 8 bytes before the clock's fields, which no event gives back.
pub(super) fn poll_oneoff(
    wasi: &mut WasiP1Ctx,
    memory: &mut GuestMemory,
    subscriptions: u32,
    events_out: u32,
    count: u32,
    count_out: u32,
) -> Outcome {
    poll::poll(wasi, memory, [subscriptions, events_out, count, count_out], |old: Structure<56>| {
        let fields = if old.0[8] == poll::CLOCK { 24 } else { 16 };
        Structure::zeroed().with(0, old.field::<16>(0)).with(16, old.field::<32>(fields))
    })
}

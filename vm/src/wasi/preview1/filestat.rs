//! A file's attributes, by descriptor or by path.

use super::WasiP1Ctx;
use super::failure::{Errno, Outcome};
use super::guest_memory::{GuestMemory, Structure};
use super::paths::follows_links;
use super::rights::Rights;
use crate::wasi::host::{FileType, Metadata, NewTime, NewTimes};

/// WASI's `filetype`, which has no number for a pipe.
pub(super) fn encode_file_type(file_type: FileType) -> u8 {
    match file_type {
        FileType::Fifo | FileType::Unknown => 0,
        FileType::BlockDevice => 1,
        FileType::CharacterDevice => 2,
        FileType::Directory => 3,
        FileType::RegularFile => 4,
        FileType::Socket => 6,
        FileType::Symlink => 7,
    }
}

pub(super) fn fd_filestat_get(wasi: &mut WasiP1Ctx, memory: &mut GuestMemory, fd: u32, out: u32) -> Outcome {
    memory.write(out, &encode(&of_descriptor(wasi, fd)?).0)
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
    memory.write(out, &encode(&of_path(wasi, memory, fd, lookup, path, len)?).0)
}

pub(super) fn of_descriptor(wasi: &WasiP1Ctx, fd: u32) -> Outcome<Metadata> {
    Ok(wasi.descriptors.get(fd, Rights::FD_FILESTAT_GET)?.metadata()?)
}

pub(super) fn of_path(
    wasi: &WasiP1Ctx,
    memory: &GuestMemory,
    fd: u32,
    lookup: u32,
    path: u32,
    len: u32,
) -> Outcome<Metadata> {
    let directory = wasi.descriptors.directory(fd, Rights::PATH_FILESTAT_GET)?;
    Ok(directory.metadata(&memory.path(path, len)?, follows_links(lookup)?)?)
}

fn encode(metadata: &Metadata) -> Structure<64> {
    Structure::zeroed()
        .with(0, metadata.device.to_le_bytes())
        .with(8, metadata.inode.to_le_bytes())
        .with(16, [encode_file_type(metadata.file_type)])
        .with(24, metadata.links.to_le_bytes())
        .with(32, metadata.size.to_le_bytes())
        .with(40, metadata.accessed.to_le_bytes())
        .with(48, metadata.modified.to_le_bytes())
        .with(56, metadata.changed.to_le_bytes())
}

pub(super) fn fd_filestat_set_times(
    wasi: &mut WasiP1Ctx,
    _: &mut GuestMemory,
    fd: u32,
    accessed: u64,
    modified: u64,
    which: u32,
) -> Outcome {
    let descriptor = wasi.descriptors.get(fd, Rights::FD_FILESTAT_SET_TIMES)?;
    Ok(descriptor.set_times(decode_times(accessed, modified, which)?)?)
}

#[expect(clippy::too_many_arguments, reason = "WASI fixes the signature")]
pub(super) fn path_filestat_set_times(
    wasi: &mut WasiP1Ctx,
    memory: &mut GuestMemory,
    fd: u32,
    lookup: u32,
    path: u32,
    len: u32,
    accessed: u64,
    modified: u64,
    which: u32,
) -> Outcome {
    let directory = wasi.descriptors.directory(fd, Rights::PATH_FILESTAT_SET_TIMES)?;
    Ok(directory.set_times(
        &memory.path(path, len)?,
        follows_links(lookup)?,
        decode_times(accessed, modified, which)?,
    )?)
}

/// `which` has two bits for each time, "as given" and "now", of which at most one may be set.
fn decode_times(accessed: u64, modified: u64, which: u32) -> Result<NewTimes, Errno> {
    let decode = |time, bits| match bits {
        0 => Ok(NewTime::Unchanged),
        1 => Ok(NewTime::At(time)),
        2 => Ok(NewTime::Now),
        _ => Err(Errno::INVAL),
    };
    Ok(NewTimes { accessed: decode(accessed, which & 3)?, modified: decode(modified, which >> 2)? })
}

//! Calls that open, make, move or remove a name in a directory.

use std::os::unix::ffi::OsStrExt;

use super::WasiP1Ctx;
use super::descriptors::{Flags, Slot};
use super::failure::{Errno, Outcome};
use super::guest_memory::GuestMemory;
use super::rights::Rights;
use crate::wasi::host::{Kind, OpenOptions};

#[expect(clippy::too_many_arguments, reason = "WASI fixes the signature")]
pub(super) fn path_open(
    wasi: &mut WasiP1Ctx,
    memory: &mut GuestMemory,
    fd: u32,
    lookup: u32,
    path: u32,
    len: u32,
    how: u32,
    base: u64,
    _inheriting: u64,
    flags: u32,
    out: u32,
) -> Outcome {
    let ([create, directory, exclusive, truncate], flags) = (decode_open_flags(how)?, Flags::decode(flags)?);
    let mut needed = Rights::PATH_OPEN;
    needed.set(Rights::PATH_CREATE_FILE, create);
    needed.set(Rights::PATH_FILESTAT_SET_SIZE, truncate);
    let start = wasi.descriptors.directory(fd, needed)?;
    let passed_on = start.slot().inheriting;
    let access = Rights::from_bits_truncate(base) & Rights::ACCESS;
    if !passed_on.contains(access) {
        return Err(Errno::NOTCAPABLE.into());
    }

    let (path, follow) = (memory.path(path, len)?, follows_links(lookup)?);
    let (read, write) = (access.contains(Rights::FD_READ), access.contains(Rights::FD_WRITE));
    let options = OpenOptions { read, write, create, exclusive, truncate, directory, follow, mode: flags.mode() };
    let descriptor = start.open(&path, options, &wasi.deadline)?;
    let slot = match descriptor.kind() {
        Kind::Directory => Slot::new(descriptor, flags, Rights::DIRECTORY & passed_on, passed_on),
        _ => Slot::new(descriptor, flags, (Rights::FILE | access) & passed_on, Rights::empty()),
    };
    memory.write_size(out, wasi.descriptors.insert(slot))
}

/// The bits of WASI's `oflags`: create, directory, exclusive and truncate. None of the others goes with a directory.
fn decode_open_flags(bits: u32) -> Result<[bool; 4], Errno> {
    const DIRECTORY: u32 = 1 << 1;
    let is_valid = bits >> 4 == 0 && (bits & DIRECTORY == 0 || bits == DIRECTORY);
    if is_valid { Ok(std::array::from_fn(|bit| bits & 1 << bit != 0)) } else { Err(Errno::INVAL) }
}

/// Whether WASI's `lookupflags` ask to follow a symbolic link at the end of a path.
pub(super) fn follows_links(lookup: u32) -> Result<bool, Errno> {
    if lookup <= 1 { Ok(lookup == 1) } else { Err(Errno::INVAL) }
}

pub(super) fn path_create_directory(
    wasi: &mut WasiP1Ctx,
    memory: &mut GuestMemory,
    fd: u32,
    path: u32,
    len: u32,
) -> Outcome {
    Ok(wasi.descriptors.directory(fd, Rights::PATH_CREATE_DIRECTORY)?.create_directory(&memory.path(path, len)?)?)
}

pub(super) fn path_remove_directory(
    wasi: &mut WasiP1Ctx,
    memory: &mut GuestMemory,
    fd: u32,
    path: u32,
    len: u32,
) -> Outcome {
    Ok(wasi.descriptors.directory(fd, Rights::PATH_REMOVE_DIRECTORY)?.remove_directory(&memory.path(path, len)?)?)
}

pub(super) fn path_unlink_file(
    wasi: &mut WasiP1Ctx,
    memory: &mut GuestMemory,
    fd: u32,
    path: u32,
    len: u32,
) -> Outcome {
    Ok(wasi.descriptors.directory(fd, Rights::PATH_UNLINK_FILE)?.remove_file(&memory.path(path, len)?)?)
}

#[expect(clippy::too_many_arguments, reason = "WASI fixes the signature")]
pub(super) fn path_rename(
    wasi: &mut WasiP1Ctx,
    memory: &mut GuestMemory,
    old_fd: u32,
    old: u32,
    old_len: u32,
    new_fd: u32,
    new: u32,
    new_len: u32,
) -> Outcome {
    let old_dir = wasi.descriptors.directory(old_fd, Rights::PATH_RENAME_SOURCE)?;
    let new_dir = wasi.descriptors.directory(new_fd, Rights::PATH_RENAME_TARGET)?;
    Ok(old_dir.rename(&memory.path(old, old_len)?, &new_dir, &memory.path(new, new_len)?)?)
}

#[expect(clippy::too_many_arguments, reason = "WASI fixes the signature")]
pub(super) fn path_link(
    wasi: &mut WasiP1Ctx,
    memory: &mut GuestMemory,
    old_fd: u32,
    lookup: u32,
    old: u32,
    old_len: u32,
    new_fd: u32,
    new: u32,
    new_len: u32,
) -> Outcome {
    let old_dir = wasi.descriptors.directory(old_fd, Rights::PATH_LINK_SOURCE)?;
    let new_dir = wasi.descriptors.directory(new_fd, Rights::PATH_LINK_TARGET)?;
    Ok(old_dir.hard_link(&memory.path(old, old_len)?, follows_links(lookup)?, &new_dir, &memory.path(new, new_len)?)?)
}

pub(super) fn path_symlink(
    wasi: &mut WasiP1Ctx,
    memory: &mut GuestMemory,
    target: u32,
    target_len: u32,
    fd: u32,
    path: u32,
    len: u32,
) -> Outcome {
    let dir = wasi.descriptors.directory(fd, Rights::PATH_SYMLINK)?;
    Ok(dir.symlink(&memory.path(target, target_len)?, &memory.path(path, len)?)?)
}

#[expect(clippy::too_many_arguments, reason = "WASI fixes the signature")]
pub(super) fn path_readlink(
    wasi: &mut WasiP1Ctx,
    memory: &mut GuestMemory,
    fd: u32,
    path: u32,
    len: u32,
    buffer: u32,
    buffer_len: u32,
    out: u32,
) -> Outcome {
    let target = wasi.descriptors.directory(fd, Rights::PATH_READLINK)?.read_link(&memory.path(path, len)?)?;
    let written = memory.write_truncated(buffer, buffer_len, target.as_bytes())?;
    memory.write_size(out, written)
}

//! Calls that open, make, move or remove a name in a directory.
//!
//! Every path is resolved by `cap-std`, which keeps it beneath the directory that it starts from.

use std::borrow::Cow;
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use cap_fs_ext::{FollowSymlinks, OpenOptionsFollowExt};
use cap_std::fs::{Dir, FileTypeExt, OpenOptions, OpenOptionsExt};
use rustix::fs::OFlags;

use super::WasiP1Ctx;
use super::deadline::Deadline;
use super::descriptors::{Descriptor, Flags, Resource};
use super::failure::{Errno, Failure, Outcome};
use super::filestat::FileType;
use super::guest_memory::GuestMemory;
use super::rights::Rights;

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
    let (how, flags) = (decode_open_flags(how)?, Flags::decode(flags)?);
    let mut needed = Rights::PATH_OPEN;
    needed.set(Rights::PATH_CREATE_FILE, how.contains(OFlags::CREATE));
    needed.set(Rights::PATH_FILESTAT_SET_SIZE, how.contains(OFlags::TRUNC));
    let dir = wasi.descriptors.directory(fd, needed)?;
    let passed_on = wasi.descriptors.get(fd, Rights::empty())?.inheriting;
    let access = Rights::from_bits_truncate(base) & Rights::ACCESS;
    if !passed_on.contains(access) {
        return Err(Errno::NOTCAPABLE.into());
    }

    let (path, follow, host_flags) = (memory.path(path, len)?, follows_links(lookup)?, how | flags.to_host());
    let fd = if wasi.deadline.is_set() && !flags.contains(Flags::NONBLOCK) {
        open_in_time(&wasi.deadline, dir, path, follow, access, host_flags)?
    } else {
        open(dir, path, follow, access, host_flags)?
    };
    let file_type = if how.contains(OFlags::DIRECTORY) { FileType::Directory } else { FileType::of(fd.as_fd())? };
    let descriptor = if file_type == FileType::Directory {
        let resource = Resource::Directory { dir: fd.into(), preopened_as: None, listing: None };
        Descriptor { resource, flags, rights: Rights::DIRECTORY & passed_on, inheriting: passed_on }
    } else {
        let rights = (Rights::FILE | access) & passed_on;
        Descriptor { resource: Resource::File { fd, file_type }, flags, rights, inheriting: Rights::empty() }
    };
    memory.write_size(out, wasi.descriptors.insert(descriptor))
}

/// The host's flags for WASI's `oflags`.
fn decode_open_flags(bits: u32) -> Result<OFlags, Errno> {
    const BY_BIT: [OFlags; 4] = [OFlags::CREATE, OFlags::DIRECTORY, OFlags::EXCL, OFlags::TRUNC];
    let flags: OFlags = (0..BY_BIT.len()).filter(|bit| bits & 1 << bit != 0).map(|bit| BY_BIT[bit]).collect();
    let changes_a_directory = flags.contains(OFlags::DIRECTORY) && flags != OFlags::DIRECTORY;
    if bits >> BY_BIT.len() != 0 || changes_a_directory { Err(Errno::INVAL) } else { Ok(flags) }
}

fn open(dir: &Dir, path: &Path, follow: bool, access: Rights, flags: OFlags) -> Outcome<OwnedFd> {
    // Where `cap-std` follows links itself, for want of `openat2`, only a final slash tells it to expect a directory.
    let path = if follow && flags.contains(OFlags::DIRECTORY) { Cow::Owned(path.join("")) } else { path.into() };
    let mut options = OpenOptions::new();
    options
        .read(access != Rights::FD_WRITE)
        .write(access.contains(Rights::FD_WRITE))
        .follow(if follow { FollowSymlinks::Yes } else { FollowSymlinks::No })
        // The named options refuse what POSIX allows, such as creating a file for reading or truncating it to append.
        .custom_flags((flags | OFlags::NOCTTY).bits() as i32);
    Ok(dir.open_with(path, &options)?.into())
}

/// Opening a named pipe blocks until its other end is open. This does not: a writer tries again, and a reader does its
/// waiting in its first read.
fn open_in_time(
    deadline: &Deadline,
    dir: &Dir,
    path: &Path,
    follow: bool,
    access: Rights,
    flags: OFlags,
) -> Outcome<OwnedFd> {
    let is_pipe = || dir.metadata(path).is_ok_and(|metadata| metadata.file_type().is_fifo());
    loop {
        match open(dir, path, follow, access, flags | OFlags::NONBLOCK) {
            Ok(fd) => return Ok(rustix::fs::fcntl_setfl(&fd, flags).map(|()| fd)?),
            Err(Failure::Errno(Errno::NXIO)) if is_pipe() => deadline.wait(&mut [], None)?,
            failure => return failure,
        };
    }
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
    Ok(wasi.descriptors.directory(fd, Rights::PATH_CREATE_DIRECTORY)?.create_dir(memory.path(path, len)?)?)
}

pub(super) fn path_remove_directory(
    wasi: &mut WasiP1Ctx,
    memory: &mut GuestMemory,
    fd: u32,
    path: u32,
    len: u32,
) -> Outcome {
    let dir = wasi.descriptors.directory(fd, Rights::PATH_REMOVE_DIRECTORY)?;
    // `cap-std` reads "name/" as "name/.", which cannot be removed.
    let mut path = memory.path(path, len)?.as_os_str().as_bytes();
    while let [rest @ .., b'/'] = path
        && !rest.is_empty()
    {
        path = rest;
    }
    Ok(dir.remove_dir(std::ffi::OsStr::from_bytes(path))?)
}

pub(super) fn path_unlink_file(
    wasi: &mut WasiP1Ctx,
    memory: &mut GuestMemory,
    fd: u32,
    path: u32,
    len: u32,
) -> Outcome {
    Ok(wasi.descriptors.directory(fd, Rights::PATH_UNLINK_FILE)?.remove_file(memory.path(path, len)?)?)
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
    Ok(old_dir.rename(memory.path(old, old_len)?, new_dir, memory.path(new, new_len)?)?)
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
    let old = memory.path(old, old_len)?;
    // The host would follow a link anywhere, so it is given the path that the link leads to.
    let old = if follows_links(lookup)? { Cow::Owned(old_dir.canonicalize(old)?) } else { old.into() };
    Ok(old_dir.hard_link(old, new_dir, memory.path(new, new_len)?)?)
}

/// The target may be anything but an absolute path. Whether it stays inside is judged each time that it is followed.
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
    Ok(Dir::symlink(dir, memory.path(target, target_len)?, memory.path(path, len)?)?)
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
    let target = wasi.descriptors.directory(fd, Rights::PATH_READLINK)?.read_link_contents(memory.path(path, len)?)?;
    let written = memory.write_truncated(buffer, buffer_len, target.as_os_str().as_bytes())?;
    memory.write_size(out, written)
}

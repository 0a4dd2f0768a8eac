//! Opening a file or a directory.

use std::borrow::Cow;
use std::os::fd::OwnedFd;
use std::path::Path;

use cap_fs_ext::{FollowSymlinks, OpenOptionsFollowExt};
use cap_std::fs::OpenOptionsExt;
use rustix::fs::{OFlags, Stat};

use super::descriptor::Resource;
use super::{Deadline, Descriptor, Directory, Error, FileType, Mode, Result, SystemError};

/// As for POSIX's `open`. With neither `read` nor `write`, the file is opened for reading.
#[derive(Clone, Copy)]
pub struct OpenOptions {
    pub read: bool,
    pub write: bool,
    pub create: bool,
    pub exclusive: bool,
    pub truncate: bool,
    /// Fail unless it is a directory.
    pub directory: bool,
    /// Follow a link at the end of the path.
    pub follow: bool,
    pub mode: Mode,
}

impl Directory {
    pub fn open(&self, path: &Path, options: OpenOptions, deadline: &Deadline) -> Result<Descriptor> {
        let changes = options.write || options.create || options.truncate;
        if changes {
            self.perms.check_writable()?;
        }
        let fd = self.open_in_time(path, options, deadline)?;
        let stat = (!options.directory).then(|| rustix::fs::fstat(&fd)).transpose()?;
        let resource = match stat.map(|stat| (FileType::from_raw_mode(stat.st_mode), stat)) {
            None | Some((FileType::Directory, _)) => Resource::Directory(Self { dir: fd.into(), perms: self.perms }),
            Some((_, stat)) if bypasses_the_sandbox(&fd, &stat, options.write)? => return Err(Error::NotGranted),
            Some((file_type, _)) => Resource::File { fd, file_type, perms: self.perms },
        };
        Ok(Descriptor::new(resource, options.mode))
    }

    /// Opening blocks until a named pipe's other end is open, or until another process has given up its lease on a file.
    /// Under a deadline it fails instead, and is tried again. The reader of a pipe does its waiting in its first read.
    fn open_in_time(&self, path: &Path, options: OpenOptions, deadline: &Deadline) -> Result<OwnedFd> {
        let may_wait = deadline.is_set() && !options.mode.nonblocking;
        let is_pipe = || self.metadata(path, true).is_ok_and(|metadata| metadata.file_type == FileType::Fifo);
        loop {
            match self.open_once(path, options, deadline) {
                Err(Error::System(SystemError::NXIO)) if may_wait && is_pipe() => deadline.wait(&mut [], None)?,
                Err(Error::System(SystemError::AGAIN)) if may_wait => deadline.wait(&mut [], None)?,
                result => return result,
            };
        }
    }

    fn open_once(&self, path: &Path, options: OpenOptions, deadline: &Deadline) -> Result<OwnedFd> {
        // Where `cap-std` follows links itself, for want of `openat2`, only a final slash tells it to expect a directory.
        let path = if options.follow && options.directory { Cow::Owned(path.join("")) } else { path.into() };
        // The named options refuse what POSIX allows, such as creating a file for reading or truncating it to append.
        let mut flags = options.mode.flags(deadline) | OFlags::NOCTTY;
        flags.set(OFlags::CREATE, options.create);
        flags.set(OFlags::EXCL, options.exclusive);
        flags.set(OFlags::TRUNC, options.truncate);
        flags.set(OFlags::DIRECTORY, options.directory);
        let mut named = cap_std::fs::OpenOptions::new();
        named
            .read(options.read || !options.write)
            .write(options.write)
            .follow(if options.follow { FollowSymlinks::Yes } else { FollowSymlinks::No })
            .custom_flags(flags.bits() as i32);
        Ok(self.dir.open_with(path, &named)?.into())
    }
}

/// Whether this is one of the files through which a program that was granted `/` could read or change a process's
/// memory, the kernel or a disk, and so run native code: `/proc/self/mem`, `/dev/mem` and their kin.
///
/// The open file is judged, not its path, so no link, mount or rename can disguise it.
#[cfg(any(target_os = "linux", target_os = "android"))]
fn bypasses_the_sandbox(fd: &OwnedFd, stat: &Stat, writes: bool) -> Result<bool> {
    use rustix::fs::{Mode, major, minor};
    /// `/dev/mem`, `/dev/kmem` and `/dev/port`, by the kernel's `devices.txt`.
    const MEMORY_DEVICES: [(u32, u32); 3] = [(1, 1), (1, 2), (1, 4)];
    /// procfs, sysfs, debugfs and binfmt_misc, by `linux/magic.h`.
    const KERNEL_FILE_SYSTEMS: [u32; 4] = [0x9fa0, 0x6265_6572, 0x6462_6720, 0x4249_4e4d];

    Ok(match FileType::from_raw_mode(stat.st_mode) {
        FileType::BlockDevice => writes,
        FileType::CharacterDevice => MEMORY_DEVICES.contains(&(major(stat.st_rdev), minor(stat.st_rdev))),
        // A file system that has no disk has the major number 0. What the kernel shows to every user may be read.
        _ => {
            major(stat.st_dev) == 0
                && (writes || !Mode::from_raw_mode(stat.st_mode).contains(Mode::ROTH))
                && KERNEL_FILE_SYSTEMS.contains(&(rustix::fs::fstatfs(fd)?.f_type as u32))
        }
    })
}

#[cfg(not(any(target_os = "linux", target_os = "android")))]
fn bypasses_the_sandbox(_: &OwnedFd, stat: &Stat, writes: bool) -> Result<bool> {
    Ok(writes && FileType::from_raw_mode(stat.st_mode) == FileType::BlockDevice)
}

//! A granted directory, or one beneath it, and the operations on paths that start there.

use std::ffi::OsString;
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use cap_std::fs::Dir;
pub use rustix::fs::Dir as Entries;
use rustix::fs::{AtFlags, Mode, OFlags};

use super::location::{Ending, Location};
use super::{Error, FileType, Metadata, NewTimes, Result, SystemError};

/// What a program may do beneath a directory that it is [granted](crate::wasi::WasiCtxBuilder::preopened_dir_with_perms).
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FsPerms {
    /// List and read. Whatever would change something, or give a file a name elsewhere, fails with `perm`.
    ReadOnly,
    /// Also make, change, move and remove.
    ReadWrite,
}

impl FsPerms {
    pub(super) fn check_writable(self) -> Result {
        if self == Self::ReadWrite { Ok(()) } else { Err(Error::NotGranted) }
    }
}

/// No path that starts here leads out of it. What is opened through it has the same permissions.
#[derive(Debug)]
pub struct Directory {
    pub(super) dir: Dir,
    pub(super) perms: FsPerms,
}

impl Directory {
    /// Opens any directory of the host's.
    pub fn grant(path: &Path, perms: FsPerms) -> io::Result<Self> {
        // `cap-std` would open it with `O_PATH`, and such a descriptor cannot be synced or given times.
        let fd = rustix::fs::open(path, OFlags::RDONLY | OFlags::DIRECTORY | OFlags::CLOEXEC, Mode::empty())?;
        Ok(Self { dir: fd.into(), perms })
    }

    /// With `.` and `..`.
    pub fn entries(&self) -> Result<Entries> {
        Ok(Entries::read_from(&self.dir)?)
    }

    #[cfg(feature = "wasi-p2")]
    pub fn perms(&self) -> FsPerms {
        self.perms
    }

    pub fn metadata(&self, path: &Path, follow: bool) -> Result<Metadata> {
        // Such a path names a directory, so a link must be followed. `cap-std` would drop the ending and look at the link.
        let names_a_directory = [&b"/"[..], b"/."].iter().any(|ending| path.as_os_str().as_bytes().ends_with(ending));
        let metadata =
            if follow || names_a_directory { self.dir.metadata(path) } else { self.dir.symlink_metadata(path) };
        Ok(Metadata::new(&metadata?))
    }

    pub fn read_link(&self, path: &Path) -> Result<OsString> {
        Location::of_file(&self.dir, path, false)?.read_link()
    }

    pub fn set_times(&self, path: &Path, follow: bool, times: NewTimes) -> Result {
        let file = Location::of_file(self.writable()?, path, follow)?;
        Ok(rustix::fs::utimensat(file.parent(), &file.name, &times.timestamps(), AtFlags::SYMLINK_NOFOLLOW)?)
    }

    pub fn create_directory(&self, path: &Path) -> Result {
        let new = Location::of_name(self.writable()?, path)?;
        Ok(rustix::fs::mkdirat(new.parent(), &new.name, Mode::RWXU | Mode::RWXG | Mode::RWXO)?)
    }

    pub fn remove_directory(&self, path: &Path) -> Result {
        let old = Location::of_name(self.writable()?, path)?;
        if old.ending == Ending::DotDot {
            return Err(SystemError::NOTEMPTY.into());
        }
        // With a slash, the path names where a link leads. Inside the grant, the system refuses that by itself.
        if old.ending == Ending::NameAndSlash
            && Location::of_file(self.writable()?, path, true).err() == Some(super::Error::NotGranted)
        {
            return Err(super::Error::NotGranted);
        }
        Ok(rustix::fs::unlinkat(old.parent(), &old.name, AtFlags::REMOVEDIR)?)
    }

    pub fn remove_file(&self, path: &Path) -> Result {
        let old = Location::of_name(self.writable()?, path)?;
        if old.ending == Ending::NameAndSlash {
            let is_directory = old.file_type()? == FileType::Directory;
            return Err(if is_directory { SystemError::ISDIR } else { SystemError::NOTDIR }.into());
        }
        Ok(rustix::fs::unlinkat(old.parent(), &old.name, AtFlags::empty())?)
    }

    pub fn rename(&self, old: &Path, destination: &Self, new: &Path) -> Result {
        let (old, new) = (Location::of_name(self.writable()?, old)?, Location::of_name(destination.writable()?, new)?);
        // A slash after either name says that a directory is being moved. The system refuses to move a dot in any case.
        let endings = [old.ending, new.ending];
        let has_dot = endings.iter().any(|ending| matches!(ending, Ending::Dot | Ending::DotDot));
        if endings.contains(&Ending::NameAndSlash) && !has_dot && old.file_type()? != FileType::Directory {
            return Err(SystemError::NOTDIR.into());
        }
        Ok(rustix::fs::renameat(old.parent(), &old.name, new.parent(), &new.name)?)
    }

    /// The old name must be writable too, since the file could be changed through the new one.
    pub fn hard_link(&self, old: &Path, follow: bool, destination: &Self, new: &Path) -> Result {
        let (old, new) = (Location::of_file(self.writable()?, old, follow)?, destination.new_link(new)?);
        Ok(rustix::fs::linkat(old.parent(), &old.name, new.parent(), &new.name, AtFlags::empty())?)
    }

    /// The target may be anything but an absolute path. Whether it stays inside is judged each time that it is followed.
    pub fn symlink(&self, target: &Path, path: &Path) -> Result {
        if target.is_absolute() {
            return Err(Error::NotGranted);
        }
        let new = self.new_link(path)?;
        Ok(rustix::fs::symlinkat(target, new.parent(), &new.name)?)
    }

    /// A link is no directory, so its path cannot end in a slash.
    fn new_link(&self, path: &Path) -> Result<Location<'_>> {
        let new = Location::of_name(self.writable()?, path)?;
        if new.ending == Ending::NameAndSlash { new.file_type().and(Err(SystemError::EXIST.into())) } else { Ok(new) }
    }

    fn writable(&self) -> Result<&Dir> {
        self.perms.check_writable().map(|()| &self.dir)
    }
}

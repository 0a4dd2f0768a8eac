//! An open file, directory or stream, and all that can be done with it but moving bytes.

use std::fmt;
use std::io::{IsTerminal, Read, SeekFrom, Write};
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Mutex, OnceLock};

use io_lifetimes::AsFilelike;
use rustix::fs::{FallocateFlags, OFlags};

use super::{Deadline, Directory, FileType, FsPerms, Metadata, NewTimes, Result, SystemError};

/// Where a standard stream leads.
#[derive(Default)]
pub enum Stream {
    /// It is at its end, and takes anything.
    #[default]
    Nowhere,
    Inherited,
    Reader(Mutex<Box<dyn Read + Send>>),
    Writer(Mutex<Box<dyn Write + Send>>),
}

impl fmt::Debug for Stream {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(match self {
            Self::Nowhere => "Nowhere",
            Self::Inherited => "Inherited",
            Self::Reader(_) | Self::Writer(_) => "Supplied",
        })
    }
}

/// How reads and writes behave.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub struct Mode {
    pub append: bool,
    pub nonblocking: bool,
    /// Each write reaches the disk before it returns.
    pub synchronized: bool,
}

impl Mode {
    /// Under a deadline the host's descriptor never blocks, and we do the waiting.
    pub(super) fn flags(self, deadline: &Deadline) -> OFlags {
        let mut flags = OFlags::empty();
        flags.set(OFlags::APPEND, self.append);
        flags.set(OFlags::NONBLOCK, self.nonblocking || deadline.is_set());
        flags.set(OFlags::SYNC, self.synchronized);
        flags
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    /// One of the three standard streams, whatever is behind it.
    Stream,
    File,
    Directory,
}

pub struct Descriptor {
    pub(super) resource: Resource,
    /// As it was opened. Of what can change, only the next field is needed again.
    mode: Mode,
    pub(super) is_nonblocking: AtomicBool,
    /// Held by a thread from finding it ready until it has made its transfer.
    pub(super) turn: Mutex<()>,
}

pub(super) enum Resource {
    /// A standard stream that was not inherited.
    Supplied(Stream),
    /// One of the host's standard streams. Even if it is a directory, no path is resolved from it.
    Inherited {
        fd: BorrowedFd<'static>,
        file_type: OnceLock<FileType>,
    },
    File {
        fd: OwnedFd,
        file_type: FileType,
        perms: FsPerms,
    },
    Directory(Directory),
}

impl From<Directory> for Descriptor {
    fn from(directory: Directory) -> Self {
        Self::new(Resource::Directory(directory), Mode::default())
    }
}

impl Descriptor {
    pub(super) fn new(resource: Resource, mode: Mode) -> Self {
        Self { resource, mode, is_nonblocking: mode.nonblocking.into(), turn: Mutex::new(()) }
    }

    pub fn standard_streams([input, output, error]: [Stream; 3]) -> [Self; 3] {
        use rustix::stdio::{stderr, stdin, stdout};
        [(input, stdin()), (output, stdout()), (error, stderr())].map(|(stream, fd)| {
            let resource = match stream {
                Stream::Inherited => Resource::Inherited { fd, file_type: OnceLock::new() },
                stream => Resource::Supplied(stream),
            };
            Self::new(resource, Mode::default())
        })
    }

    pub fn kind(&self) -> Kind {
        match self.resource {
            Resource::Supplied(_) | Resource::Inherited { .. } => Kind::Stream,
            Resource::File { .. } => Kind::File,
            Resource::Directory(_) => Kind::Directory,
        }
    }

    pub fn directory(&self) -> Result<&Directory> {
        if let Resource::Directory(directory) = &self.resource {
            Ok(directory)
        } else {
            Err(SystemError::NOTDIR.into())
        }
    }

    pub fn file_type(&self) -> FileType {
        match &self.resource {
            Resource::Supplied(_) => FileType::Unknown,
            Resource::Inherited { file_type, .. } => {
                *file_type.get_or_init(|| self.metadata().map_or(FileType::Unknown, |metadata| metadata.file_type))
            }
            Resource::File { file_type, .. } => *file_type,
            Resource::Directory(_) => FileType::Directory,
        }
    }

    pub fn is_terminal(&self) -> bool {
        self.fd().is_some_and(|fd| fd.is_terminal())
    }

    pub fn metadata(&self) -> Result<Metadata> {
        let Some(fd) = self.fd() else { return Ok(Metadata::NONE) };
        Ok(Metadata::new(&cap_std::fs::Metadata::from_file(&fd.as_filelike_view::<std::fs::File>())?))
    }

    pub fn set_mode(&self, mode: Mode, deadline: &Deadline) -> Result {
        match &self.resource {
            _ if mode.synchronized != self.mode.synchronized => return Err(SystemError::NOTSUP.into()),
            Resource::File { fd, .. } => rustix::fs::fcntl_setfl(fd, mode.flags(deadline))?,
            // A standard stream's flags are shared with other processes and outlive this one, so they are left alone;
            // `read` itself sees to it that it does not block.
            _ if mode.append == self.mode.append => {}
            _ => return Err(SystemError::NOTSUP.into()),
        }
        self.is_nonblocking.store(mode.nonblocking, Relaxed);
        Ok(())
    }

    pub fn seek(&self, target: SeekFrom) -> Result<u64> {
        let target = match target {
            SeekFrom::Start(offset) => rustix::fs::SeekFrom::Start(offset),
            SeekFrom::Current(offset) => rustix::fs::SeekFrom::Current(offset),
            SeekFrom::End(offset) => rustix::fs::SeekFrom::End(offset),
        };
        Ok(rustix::fs::seek(self.seekable_fd()?, target)?)
    }

    pub fn allocate(&self, offset: u64, len: u64) -> Result {
        Ok(rustix::fs::fallocate(self.changeable_fd()?, FallocateFlags::empty(), offset, len)?)
    }

    pub fn set_size(&self, size: u64) -> Result {
        Ok(rustix::fs::ftruncate(self.changeable_fd()?, size)?)
    }

    pub fn set_times(&self, times: NewTimes) -> Result {
        Ok(rustix::fs::futimens(self.changeable_fd()?, &times.timestamps())?)
    }

    pub fn sync(&self) -> Result {
        Ok(rustix::fs::fsync(self.seekable_fd()?)?)
    }

    pub fn sync_data(&self) -> Result {
        #[cfg(target_os = "linux")]
        use rustix::fs::fdatasync;
        #[cfg(not(target_os = "linux"))]
        use rustix::fs::fsync as fdatasync;
        Ok(fdatasync(self.seekable_fd()?)?)
    }

    /// The operating system's descriptor, which only a supplied stream lacks.
    pub fn fd(&self) -> Option<BorrowedFd<'_>> {
        match &self.resource {
            Resource::Supplied(_) => None,
            Resource::Inherited { fd, .. } => Some(*fd),
            Resource::File { fd, .. } => Some(fd.as_fd()),
            Resource::Directory(directory) => Some(directory.dir.as_fd()),
        }
    }

    /// The same, for an operation to which a supplied stream answers as a pipe would.
    pub(super) fn seekable_fd(&self) -> Result<BorrowedFd<'_>> {
        Ok(self.fd().ok_or(SystemError::SPIPE)?)
    }

    /// The same, for an operation that changes the file otherwise than by writing. No standard stream allows that.
    fn changeable_fd(&self) -> Result<BorrowedFd<'_>> {
        let perms = match &self.resource {
            Resource::Supplied(_) | Resource::Inherited { .. } => FsPerms::ReadOnly,
            Resource::File { perms, .. } => *perms,
            Resource::Directory(directory) => directory.perms,
        };
        perms.check_writable().and_then(|()| self.seekable_fd())
    }
}

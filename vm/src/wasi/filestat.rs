//! A file's attributes, by descriptor or by path.

use std::os::fd::BorrowedFd;
use std::os::unix::ffi::OsStrExt;
use std::time::{Duration, UNIX_EPOCH};

use cap_fs_ext::{DirExt, SystemTimeSpec};
use cap_std::fs::{Metadata, MetadataExt};
use io_lifetimes::AsFilelike;
use rustix::fs::{RawMode, Timespec, Timestamps, UTIME_NOW, UTIME_OMIT};

use super::WasiP1Ctx;
use super::clocks::{timespec, timestamp};
use super::failure::{Errno, Outcome};
use super::guest_memory::{GuestMemory, Record};
use super::paths::follows_links;
use super::rights::Rights;

/// WASI's `filetype`, which has no name for a pipe.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(super) enum FileType {
    #[default]
    Unknown = 0,
    BlockDevice = 1,
    CharacterDevice = 2,
    Directory = 3,
    RegularFile = 4,
    SocketStream = 6,
    SymbolicLink = 7,
}

impl FileType {
    pub fn of(fd: BorrowedFd<'_>) -> rustix::io::Result<Self> {
        Ok(Self::from_mode(rustix::fs::fstat(fd)?.st_mode))
    }

    fn from_mode(mode: RawMode) -> Self {
        rustix::fs::FileType::from_raw_mode(mode).into()
    }
}

impl From<rustix::fs::FileType> for FileType {
    fn from(host: rustix::fs::FileType) -> Self {
        use rustix::fs::FileType as Host;
        match host {
            Host::BlockDevice => Self::BlockDevice,
            Host::CharacterDevice => Self::CharacterDevice,
            Host::Directory => Self::Directory,
            Host::RegularFile => Self::RegularFile,
            Host::Socket => Self::SocketStream,
            Host::Symlink => Self::SymbolicLink,
            Host::Fifo | Host::Unknown => Self::Unknown,
        }
    }
}

pub(super) fn fd_filestat_get(wasi: &mut WasiP1Ctx, memory: &mut GuestMemory, fd: u32, out: u32) -> Outcome {
    let filestat = match wasi.descriptors.get(fd, Rights::FD_FILESTAT_GET)?.host() {
        Some(host) => encode(&Metadata::from_file(&host.as_filelike_view::<std::fs::File>())?),
        None => Record::zeroed(),
    };
    memory.write(out, &filestat.0)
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
    let dir = wasi.descriptors.directory(fd, Rights::PATH_FILESTAT_GET)?;
    let path = memory.path(path, len)?;
    // Such a path names a directory, so a link must be followed. `cap-std` would drop the ending and look at the link.
    let names_a_directory = [&b"/"[..], b"/."].iter().any(|ending| path.as_os_str().as_bytes().ends_with(ending));
    let metadata =
        if follows_links(lookup)? || names_a_directory { dir.metadata(path) } else { dir.symlink_metadata(path) }?;
    memory.write(out, &encode(&metadata).0)
}

fn encode(metadata: &Metadata) -> Record<64> {
    Record::zeroed()
        .with(0, metadata.dev().to_le_bytes())
        .with(8, metadata.ino().to_le_bytes())
        .with(16, [FileType::from_mode(metadata.mode() as RawMode) as u8])
        .with(24, metadata.nlink().to_le_bytes())
        .with(32, metadata.len().to_le_bytes())
        .with(40, timestamp(metadata.atime(), metadata.atime_nsec()).to_le_bytes())
        .with(48, timestamp(metadata.mtime(), metadata.mtime_nsec()).to_le_bytes())
        .with(56, timestamp(metadata.ctime(), metadata.ctime_nsec()).to_le_bytes())
}

pub(super) fn fd_filestat_set_times(
    wasi: &mut WasiP1Ctx,
    _: &mut GuestMemory,
    fd: u32,
    accessed: u64,
    modified: u64,
    which: u32,
) -> Outcome {
    let host = wasi.descriptors.host(fd, Rights::FD_FILESTAT_SET_TIMES)?;
    let [last_access, last_modification] = NewTime::decode(accessed, modified, which)?.map(|time| match time {
        NewTime::Unchanged => Timespec { tv_sec: 0, tv_nsec: UTIME_OMIT },
        NewTime::Now => Timespec { tv_sec: 0, tv_nsec: UTIME_NOW },
        NewTime::At(timestamp) => timespec(timestamp),
    });
    Ok(rustix::fs::futimens(host, &Timestamps { last_access, last_modification })?)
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
    let dir = wasi.descriptors.directory(fd, Rights::PATH_FILESTAT_SET_TIMES)?;
    let path = memory.path(path, len)?;
    let [accessed, modified] = NewTime::decode(accessed, modified, which)?.map(|time| match time {
        NewTime::Unchanged => None,
        NewTime::Now => Some(SystemTimeSpec::SymbolicNow),
        NewTime::At(timestamp) => {
            let time = UNIX_EPOCH + Duration::from_nanos(timestamp);
            Some(SystemTimeSpec::Absolute(cap_std::time::SystemTime::from_std(time)))
        }
    });
    if follows_links(lookup)? {
        Ok(dir.set_times(path, accessed, modified)?)
    } else {
        Ok(dir.set_symlink_times(path, accessed, modified)?)
    }
}

enum NewTime {
    Unchanged,
    At(u64),
    Now,
}

impl NewTime {
    /// `which` has two bits for each time, "as given" and "now", of which at most one may be set.
    fn decode(accessed: u64, modified: u64, which: u32) -> Result<[Self; 2], Errno> {
        let decode = |timestamp, bits| match bits {
            0 => Ok(Self::Unchanged),
            1 => Ok(Self::At(timestamp)),
            2 => Ok(Self::Now),
            _ => Err(Errno::INVAL),
        };
        Ok([decode(accessed, which & 3)?, decode(modified, which >> 2)?])
    }
}

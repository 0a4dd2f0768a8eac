//! A file's attributes.

use cap_std::fs::MetadataExt;
pub use rustix::fs::FileType;
use rustix::fs::{RawMode, Timespec, Timestamps, UTIME_NOW, UTIME_OMIT};

use super::Nanoseconds;
use super::clocks::{nanoseconds, timespec};

pub struct Metadata {
    pub device: u64,
    pub inode: u64,
    pub file_type: FileType,
    pub links: u64,
    pub size: u64,
    pub accessed: Nanoseconds,
    pub modified: Nanoseconds,
    pub changed: Nanoseconds,
}

impl Metadata {
    /// For a stream that is no file of the host's.
    pub(super) const NONE: Self = Self {
        device: 0,
        inode: 0,
        file_type: FileType::Unknown,
        links: 0,
        size: 0,
        accessed: 0,
        modified: 0,
        changed: 0,
    };

    pub(super) fn new(metadata: &cap_std::fs::Metadata) -> Self {
        Self {
            device: metadata.dev(),
            inode: metadata.ino(),
            file_type: FileType::from_raw_mode(metadata.mode() as RawMode),
            links: metadata.nlink(),
            size: metadata.len(),
            accessed: nanoseconds(metadata.atime(), metadata.atime_nsec()),
            modified: nanoseconds(metadata.mtime(), metadata.mtime_nsec()),
            changed: nanoseconds(metadata.ctime(), metadata.ctime_nsec()),
        }
    }
}

#[derive(Clone, Copy)]
pub enum NewTime {
    Unchanged,
    At(Nanoseconds),
    Now,
}

#[derive(Clone, Copy)]
pub struct NewTimes {
    pub accessed: NewTime,
    pub modified: NewTime,
}

impl NewTimes {
    pub(super) fn timestamps(self) -> Timestamps {
        let [last_access, last_modification] = [self.accessed, self.modified].map(|time| match time {
            NewTime::Unchanged => Timespec { tv_sec: 0, tv_nsec: UTIME_OMIT },
            NewTime::Now => Timespec { tv_sec: 0, tv_nsec: UTIME_NOW },
            NewTime::At(time) => timespec(time),
        });
        Timestamps { last_access, last_modification }
    }
}

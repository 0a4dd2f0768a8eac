//! The records, enums and flags of `wasi:filesystem`, to and from the host's.

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};

use super::clocks::Datetime;
use super::interface::Code;
use crate::component::{ComponentType, Lift, Lower, flags};
use crate::wasi::host::{self, FileType, Metadata, NewTime, NewTimes, SystemError};

macro_rules! codes {
    ($($code:ident = $error:ident,)*) => {
        #[derive(Clone, Copy, ComponentType, Lower)]
        #[component(enum)]
        pub enum ErrorCode {
            $($code,)*
        }

        impl Code for ErrorCode {
            fn of(error: host::Error) -> Self {
                match error {
                    $(host::Error::System(SystemError::$error) => Self::$code,)*
                    host::Error::NotGranted => Self::NotPermitted,
                    _ => Self::Io,
                }
            }
        }
    };
}

codes! {
    Access = ACCESS, WouldBlock = AGAIN, Already = ALREADY, BadDescriptor = BADF, Busy = BUSY, Deadlock = DEADLK,
    Quota = DQUOT, Exist = EXIST, FileTooLarge = FBIG, IllegalByteSequence = ILSEQ, InProgress = INPROGRESS,
    Interrupted = INTR, Invalid = INVAL, Io = IO, IsDirectory = ISDIR, Loop = LOOP, TooManyLinks = MLINK,
    MessageSize = MSGSIZE, NameTooLong = NAMETOOLONG, NoDevice = NODEV, NoEntry = NOENT, NoLock = NOLCK,
    InsufficientMemory = NOMEM, InsufficientSpace = NOSPC, NotDirectory = NOTDIR, NotEmpty = NOTEMPTY,
    NotRecoverable = NOTRECOVERABLE, Unsupported = NOTSUP, NoTty = NOTTY, NoSuchDevice = NXIO, Overflow = OVERFLOW,
    NotPermitted = PERM, Pipe = PIPE, ReadOnly = ROFS, InvalidSeek = SPIPE, TextFileBusy = TXTBSY,
    CrossDevice = XDEV,
}

#[derive(Clone, Copy, ComponentType, Lower)]
#[component(enum)]
pub enum DescriptorType {
    Unknown,
    BlockDevice,
    CharacterDevice,
    Directory,
    Fifo,
    SymbolicLink,
    RegularFile,
    Socket,
}

impl From<FileType> for DescriptorType {
    fn from(ty: FileType) -> Self {
        match ty {
            FileType::RegularFile => Self::RegularFile,
            FileType::Directory => Self::Directory,
            FileType::Symlink => Self::SymbolicLink,
            FileType::Fifo => Self::Fifo,
            FileType::Socket => Self::Socket,
            FileType::CharacterDevice => Self::CharacterDevice,
            FileType::BlockDevice => Self::BlockDevice,
            FileType::Unknown => Self::Unknown,
        }
    }
}

flags! {
    DescriptorFlags { const READ; const WRITE; const FILE_INTEGRITY_SYNC; const DATA_INTEGRITY_SYNC; const REQUESTED_WRITE_SYNC; const MUTATE_DIRECTORY; }
}
flags! { PathFlags { const SYMLINK_FOLLOW; } }
flags! { OpenFlags { const CREATE; const DIRECTORY; const EXCLUSIVE; const TRUNCATE; } }

impl PathFlags {
    pub fn follows(self) -> bool {
        self.contains(Self::SYMLINK_FOLLOW)
    }
}

#[derive(ComponentType, Lift)]
#[component(enum)]
pub enum Advice {
    Normal,
    Sequential,
    Random,
    WillNeed,
    DontNeed,
    NoReuse,
}

#[derive(ComponentType, Lower)]
#[component(record)]
pub struct DescriptorStat {
    r#type: DescriptorType,
    link_count: u64,
    size: u64,
    data_access_timestamp: Option<Datetime>,
    data_modification_timestamp: Option<Datetime>,
    status_change_timestamp: Option<Datetime>,
}

impl From<Metadata> for DescriptorStat {
    fn from(Metadata { file_type, links, size, accessed, modified, changed, .. }: Metadata) -> Self {
        let [data_access_timestamp, data_modification_timestamp, status_change_timestamp] =
            [accessed, modified, changed].map(|time| Some(Datetime::of(time)));
        Self {
            r#type: file_type.into(),
            link_count: links,
            size,
            data_access_timestamp,
            data_modification_timestamp,
            status_change_timestamp,
        }
    }
}

#[derive(ComponentType, Lift)]
#[component(variant)]
pub enum NewTimestamp {
    NoChange,
    Now,
    Timestamp(Datetime),
}

pub fn new_times(accessed: NewTimestamp, modified: NewTimestamp) -> Result<NewTimes, ErrorCode> {
    let convert = |time| match time {
        NewTimestamp::NoChange => Ok(NewTime::Unchanged),
        NewTimestamp::Now => Ok(NewTime::Now),
        NewTimestamp::Timestamp(time) => time.nanoseconds().map(NewTime::At).ok_or(ErrorCode::Overflow),
    };
    Ok(NewTimes { accessed: convert(accessed)?, modified: convert(modified)? })
}

#[derive(ComponentType, Lower)]
#[component(record)]
pub struct DirectoryEntry {
    pub r#type: DescriptorType,
    pub name: String,
}

/// Programs take its lower half for the number of an inode, so it depends on nothing that a write changes.
#[derive(ComponentType, Lower)]
#[component(record)]
pub struct MetadataHashValue {
    lower: u64,
    upper: u64,
}

impl From<Metadata> for MetadataHashValue {
    fn from(Metadata { device, inode, .. }: Metadata) -> Self {
        let [lower, upper] =
            [0, 1].map(|half| BuildHasherDefault::<DefaultHasher>::new().hash_one((device, inode, half)));
        Self { lower, upper }
    }
}

//! The records, enums and flags of `wasi:filesystem`, to and from the host's.

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};

use super::clocks::{Datetime, Seconds};
use super::interface::Code;
use crate::component::{ComponentType, Lift, Lower, flags};
use crate::wasi::host::{FileType, Metadata, NewTime, NewTimes, SystemError};

/// What differs between the versions.
pub trait Face: 'static {
    type ErrorCode: Code + Lower + 'static;
    type DescriptorType: From<FileType> + Lower + 'static;
    type Seconds: Seconds;
}

/// Defines `ErrorCode`, as an `enum` or a `variant`, with what one version has after the first case and after the last.
macro_rules! file_error_codes {
    ($kind:tt, [$($second:tt)*], [$($last:tt)*]) => {
        file_error_codes! { @all $kind, [$($last)*],
            Access = ACCESS, $($second)* Already = ALREADY, BadDescriptor = BADF, Busy = BUSY, Deadlock = DEADLK,
            Quota = DQUOT, Exist = EXIST, FileTooLarge = FBIG, IllegalByteSequence = ILSEQ, InProgress = INPROGRESS,
            Interrupted = INTR, Invalid = INVAL, Io = IO, IsDirectory = ISDIR, Loop = LOOP, TooManyLinks = MLINK,
            MessageSize = MSGSIZE, NameTooLong = NAMETOOLONG, NoDevice = NODEV, NoEntry = NOENT, NoLock = NOLCK,
            InsufficientMemory = NOMEM, InsufficientSpace = NOSPC, NotDirectory = NOTDIR, NotEmpty = NOTEMPTY,
            NotRecoverable = NOTRECOVERABLE, Unsupported = NOTSUP, NoTty = NOTTY, NoSuchDevice = NXIO, Overflow = OVERFLOW,
            NotPermitted = PERM, Pipe = PIPE, ReadOnly = ROFS, InvalidSeek = SPIPE, TextFileBusy = TXTBSY,
            CrossDevice = XDEV,
        }
    };
    (@all $kind:tt, [$($last:tt)*], $($code:ident = $error:ident,)*) => {
        #[derive(ComponentType, Lift, Lower)]
        #[component($kind)]
        enum ErrorCode {
            $($code,)*
            $($last)*
        }

        impl Code for ErrorCode {
            fn of(error: host::Error) -> Self {
                match error {
                    $(host::Error::System(host::SystemError::$error) => Self::$code,)*
                    host::Error::NotGranted => Self::NotPermitted,
                    _ => Self::Io,
                }
            }
        }
    };
}

/// Defines `DescriptorType` in the same way. The expression is for a file of no known type.
macro_rules! descriptor_types {
    ($kind:tt, [$($first:tt)*], [$($last:tt)*], $unknown:expr) => {
        #[derive(ComponentType, Lift, Lower)]
        #[component($kind)]
        enum DescriptorType {
            $($first)*
            BlockDevice,
            CharacterDevice,
            Directory,
            Fifo,
            SymbolicLink,
            RegularFile,
            Socket,
            $($last)*
        }

        impl From<host::FileType> for DescriptorType {
            fn from(ty: host::FileType) -> Self {
                match ty {
                    host::FileType::RegularFile => Self::RegularFile,
                    host::FileType::Directory => Self::Directory,
                    host::FileType::Symlink => Self::SymbolicLink,
                    host::FileType::Fifo => Self::Fifo,
                    host::FileType::Socket => Self::Socket,
                    host::FileType::CharacterDevice => Self::CharacterDevice,
                    host::FileType::BlockDevice => Self::BlockDevice,
                    host::FileType::Unknown => $unknown,
                }
            }
        }
    };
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
pub struct DescriptorStat<K, S> {
    r#type: K,
    link_count: u64,
    size: u64,
    data_access_timestamp: Option<Datetime<S>>,
    data_modification_timestamp: Option<Datetime<S>>,
    status_change_timestamp: Option<Datetime<S>>,
}

impl<K: From<FileType>, S: Seconds> From<Metadata> for DescriptorStat<K, S> {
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
pub enum NewTimestamp<S> {
    NoChange,
    Now,
    Timestamp(Datetime<S>),
}

pub fn new_times<S: Seconds>(accessed: NewTimestamp<S>, modified: NewTimestamp<S>) -> Result<NewTimes, SystemError> {
    let convert = |time: NewTimestamp<S>| match time {
        NewTimestamp::NoChange => Ok(NewTime::Unchanged),
        NewTimestamp::Now => Ok(NewTime::Now),
        NewTimestamp::Timestamp(time) => time.nanoseconds().map(NewTime::At).ok_or(SystemError::OVERFLOW),
    };
    Ok(NewTimes { accessed: convert(accessed)?, modified: convert(modified)? })
}

#[derive(ComponentType, Lower)]
#[component(record)]
pub struct DirectoryEntry<K> {
    pub r#type: K,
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

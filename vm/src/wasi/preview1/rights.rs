//! Rights: which calls a descriptor allows.
//!
//! Of the rights that `path_open` is asked for, only reading and writing count; the new descriptor gets every other
//! right that suits its kind and that its directory passes on. Toolchains disagree on what to ask for, and Wasmtime,
//! against which they are tested, does not hold them to it. A right dropped with `fd_fdstat_set_rights` stays dropped.

use crate::wasi::host::Kind;

bitflags::bitflags! {
    #[derive(Clone, Copy, PartialEq, Eq)]
    pub(super) struct Rights: u64 {
        const FD_DATASYNC = 1 << 0;
        const FD_READ = 1 << 1;
        const FD_SEEK = 1 << 2;
        const FD_FDSTAT_SET_FLAGS = 1 << 3;
        const FD_SYNC = 1 << 4;
        const FD_TELL = 1 << 5;
        const FD_WRITE = 1 << 6;
        const FD_ADVISE = 1 << 7;
        const FD_ALLOCATE = 1 << 8;
        const PATH_CREATE_DIRECTORY = 1 << 9;
        const PATH_CREATE_FILE = 1 << 10;
        const PATH_LINK_SOURCE = 1 << 11;
        const PATH_LINK_TARGET = 1 << 12;
        const PATH_OPEN = 1 << 13;
        const FD_READDIR = 1 << 14;
        const PATH_READLINK = 1 << 15;
        const PATH_RENAME_SOURCE = 1 << 16;
        const PATH_RENAME_TARGET = 1 << 17;
        const PATH_FILESTAT_GET = 1 << 18;
        const PATH_FILESTAT_SET_SIZE = 1 << 19;
        const PATH_FILESTAT_SET_TIMES = 1 << 20;
        const FD_FILESTAT_GET = 1 << 21;
        const FD_FILESTAT_SET_SIZE = 1 << 22;
        const FD_FILESTAT_SET_TIMES = 1 << 23;
        const PATH_SYMLINK = 1 << 24;
        const PATH_REMOVE_DIRECTORY = 1 << 25;
        const PATH_UNLINK_FILE = 1 << 26;
        const POLL_FD_READWRITE = 1 << 27;
    }
}

impl Rights {
    pub const ACCESS: Self = Self::FD_READ.union(Self::FD_WRITE);

    pub const POSITION: Self = Self::FD_SEEK.union(Self::FD_TELL);

    /// What a standard stream allows besides reading or writing: nothing that changes the file behind it otherwise.
    pub const STREAM: Self = Self::POSITION
        .union(Self::FD_DATASYNC)
        .union(Self::FD_SYNC)
        .union(Self::FD_ADVISE)
        .union(Self::FD_FDSTAT_SET_FLAGS)
        .union(Self::FD_FILESTAT_GET)
        .union(Self::POLL_FD_READWRITE);

    /// What a file allows besides reading or writing.
    pub const FILE: Self =
        Self::STREAM.union(Self::FD_ALLOCATE).union(Self::FD_FILESTAT_SET_SIZE).union(Self::FD_FILESTAT_SET_TIMES);

    /// All but the rights over a file's contents.
    pub const DIRECTORY: Self = Self::all()
        .difference(Self::ACCESS)
        .difference(Self::POSITION)
        .difference(Self::FD_ADVISE)
        .difference(Self::FD_ALLOCATE)
        .difference(Self::FD_FILESTAT_SET_SIZE)
        .difference(Self::POLL_FD_READWRITE);

    /// What a descriptor of this kind can have, besides reading or writing.
    pub fn suiting(kind: Kind) -> Self {
        match kind {
            Kind::Stream => Self::STREAM,
            Kind::File => Self::FILE,
            Kind::Directory => Self::DIRECTORY,
        }
    }
}

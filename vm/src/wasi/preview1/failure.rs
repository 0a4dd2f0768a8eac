//! The ways in which a call fails.

use crate::wasi::host::{self, SystemError};

/// The error with which a program ends itself, holding its exit status.
///
/// Writing to a pipe that has no reader gives status 141, which is what a shell reports when `SIGPIPE` ends a native
/// program.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("the program exited with status {0}")]
pub struct I32Exit(pub i32);

impl I32Exit {
    /// 128 plus the number of `SIGPIPE`.
    pub(in crate::wasi) const BROKEN_PIPE: Self = Self(141);
}

pub(super) type Outcome<T = ()> = Result<T, Failure>;

#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) enum Failure {
    /// An answer for the program.
    Errno(Errno),
    /// A pointer that leaves the guest's memory. It ends the program, as it would in the program's own code.
    OutOfBounds {
        address: u32,
        len: u64,
    },
    Exit(I32Exit),
    /// The store's deadline passed while the call was waiting.
    Interrupted,
    /// A replayed program made another call than the recorded one did.
    NotRecorded,
}

/// An error number in WASI's numbering.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Errno(pub u16);

macro_rules! errnos {
    ($($name:ident = $number:literal),* $(,)?) => {
        impl Errno {
            $(pub const $name: Self = Self($number);)*
        }

        impl From<SystemError> for Errno {
            fn from(error: SystemError) -> Self {
                match error {
                    $(SystemError::$name => Self::$name,)*
                    _ => Self::IO,
                }
            }
        }
    };
}

// Those that a system call on a file, a directory or a standard stream can give.
errnos! {
    TOOBIG = 1, ACCESS = 2, AGAIN = 6, BADF = 8, BADMSG = 9, BUSY = 10, CANCELED = 11, CONNABORTED = 13,
    CONNREFUSED = 14, CONNRESET = 15, DEADLK = 16, DESTADDRREQ = 17, DQUOT = 19, EXIST = 20, FAULT = 21, FBIG = 22,
    HOSTUNREACH = 23, ILSEQ = 25, INTR = 27, INVAL = 28, IO = 29, ISDIR = 31, LOOP = 32, MFILE = 33, MLINK = 34,
    MSGSIZE = 35, NAMETOOLONG = 37, NETDOWN = 38, NETRESET = 39, NETUNREACH = 40, NFILE = 41, NOBUFS = 42, NODEV = 43,
    NOENT = 44, NOLCK = 46, NOMEM = 48, NOSPC = 51, NOSYS = 52, NOTCONN = 53, NOTDIR = 54, NOTEMPTY = 55, NOTSOCK = 57,
    NOTSUP = 58, NOTTY = 59, NXIO = 60, OVERFLOW = 61, PERM = 63, PIPE = 64, PROTO = 65, RANGE = 68, ROFS = 69,
    SPIPE = 70, STALE = 72, TIMEDOUT = 73, TXTBSY = 74, XDEV = 75,
}

impl Errno {
    /// The descriptor lacks a right. Hosts have no such error.
    pub const NOTCAPABLE: Self = Self(76);
}

impl From<Errno> for Failure {
    fn from(errno: Errno) -> Self {
        Self::Errno(errno)
    }
}

impl From<host::Error> for Failure {
    fn from(error: host::Error) -> Self {
        match error {
            host::Error::System(error) => Self::Errno(error.into()),
            host::Error::NotGranted => Self::Errno(Errno::PERM),
            host::Error::DeadlinePassed => Self::Interrupted,
        }
    }
}

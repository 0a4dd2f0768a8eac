//! The ways in which an operation of the host fails.

use std::io::{self, ErrorKind};

pub use rustix::io::Errno as SystemError;

pub type Result<T = ()> = std::result::Result<T, Error>;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Error {
    /// What the operating system said, or would say.
    System(SystemError),
    /// The operation would leave a granted directory, or change one that is read-only.
    NotGranted,
    /// The store's deadline passed while the operation was waiting.
    DeadlinePassed,
}

impl std::fmt::Display for Error {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::System(error) => error.fmt(f),
            Self::NotGranted => f.write_str("that is not granted"),
            Self::DeadlinePassed => f.write_str("the deadline has passed"),
        }
    }
}

impl From<SystemError> for Error {
    fn from(error: SystemError) -> Self {
        Self::System(error)
    }
}

/// An error that has only a kind comes from `cap-std`, or from a stream that the embedder supplied.
impl From<io::Error> for Error {
    fn from(error: io::Error) -> Self {
        if let Some(error) = SystemError::from_io_error(&error) {
            return Self::System(error);
        }
        Self::System(match error.kind() {
            ErrorKind::PermissionDenied => return Self::NotGranted,
            ErrorKind::BrokenPipe => SystemError::PIPE,
            ErrorKind::ConnectionAborted => SystemError::CONNABORTED,
            ErrorKind::ConnectionRefused => SystemError::CONNREFUSED,
            ErrorKind::ConnectionReset => SystemError::CONNRESET,
            ErrorKind::FileTooLarge => SystemError::FBIG,
            ErrorKind::Interrupted => SystemError::INTR,
            ErrorKind::InvalidInput => SystemError::INVAL,
            ErrorKind::NotConnected => SystemError::NOTCONN,
            ErrorKind::NotFound => SystemError::NOENT,
            ErrorKind::OutOfMemory => SystemError::NOMEM,
            ErrorKind::QuotaExceeded => SystemError::DQUOT,
            ErrorKind::StorageFull => SystemError::NOSPC,
            ErrorKind::TimedOut => SystemError::TIMEDOUT,
            ErrorKind::Unsupported => SystemError::NOTSUP,
            ErrorKind::WouldBlock => SystemError::AGAIN,
            _ => SystemError::IO,
        })
    }
}

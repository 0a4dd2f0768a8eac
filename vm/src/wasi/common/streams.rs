//! What files, sockets and bodies have in common as streams of bytes.

use super::poll::{Pollable, Waiting};
use crate::wasi::host;
use crate::{Error, Result, Trap};

/// Neither kind waits. Each is ready once its next operation would get somewhere.
pub trait Input: Pollable {
    /// At most so many bytes, and none if there are none yet.
    fn read(&self, most: usize, waiting: &Waiting) -> Outcome<Vec<u8>>;
}

pub trait Output: Pollable {
    /// How many bytes it takes now. While that is not 0, all that was written counts as flushed.
    fn room(&self) -> Outcome<usize>;
    fn write(&self, bytes: Vec<u8>, waiting: &Waiting) -> Outcome<()>;
}

pub type Outcome<T> = Result<T, Stop>;

pub enum Stop {
    Closed,
    Failed(Cause),
    Trap(Error),
}

/// An `error`. Other interfaces give their own codes for it.
#[derive(Clone)]
pub enum Cause {
    System(host::Error),
    #[cfg(feature = "http")]
    Http(super::http::ErrorCode),
}

impl Cause {
    pub fn system(&self) -> Option<host::Error> {
        match self {
            Self::System(error) => Some(*error),
            #[cfg(feature = "http")]
            Self::Http(_) => None,
        }
    }
}

impl From<host::Error> for Stop {
    fn from(error: host::Error) -> Self {
        if error == host::Error::DeadlinePassed {
            Self::Trap(Trap::Interrupt.into())
        } else {
            Self::Failed(Cause::System(error))
        }
    }
}

impl From<Error> for Stop {
    fn from(error: Error) -> Self {
        Self::Trap(error)
    }
}

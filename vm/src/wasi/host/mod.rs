//! What WASI does on the host, in Rust's types: files, directories, streams, clocks and waiting.
//!
//! All that keeps a program inside its grants is here. Nothing here knows a program's memory, a descriptor's number or
//! the layout of a structure: those belong to a version of WASI, such as [`preview1`](super::preview1).

mod clocks;
mod deadline;
mod descriptor;
mod directory;
mod error;
mod location;
mod metadata;
#[cfg(feature = "wasi-p2")]
#[cfg_attr(not(all(feature = "sockets", feature = "http")), allow(dead_code))]
mod network;
mod open;
mod poll;
mod sources;
mod transfer;

pub use clocks::{Clock, Nanoseconds};
pub use deadline::Deadline;
pub use descriptor::{Descriptor, Kind, Mode, Stream};
pub use directory::{Directory, Entries, FsPerms};
pub use error::{Error, Result, SystemError};
pub use metadata::{FileType, Metadata, NewTime, NewTimes};
#[cfg(feature = "wasi-p2")]
#[cfg_attr(not(feature = "sockets"), allow(unused_imports))]
pub use network::{Endpoint, Network, Protocol, Target};
pub use open::OpenOptions;
pub use poll::{Condition, Direction, Waiter};
pub use sources::{HostMonotonicClock, HostWallClock, Sources};

/// What was being changed when the host's own code panicked is still of use.
pub fn lock<T: ?Sized>(mutex: &std::sync::Mutex<T>) -> std::sync::MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(std::sync::PoisonError::into_inner)
}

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
mod open;
mod poll;
mod sources;
mod transfer;

pub use clocks::{Clock, Nanoseconds};
pub use deadline::Deadline;
pub use descriptor::{Descriptor, Kind, Mode, Stream};
pub use directory::{Directory, FsPerms};
pub use error::{Error, Result, SystemError};
pub use metadata::{FileType, Metadata, NewTime, NewTimes};
pub use open::OpenOptions;
pub use poll::{Condition, Direction, Waiter};
pub use sources::{HostMonotonicClock, HostWallClock, Sources};

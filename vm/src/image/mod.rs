//! Compiled code as bytes. One [`format`] serves `Module::serialize` and the cache, which is a folder of images.
//!
//! An image has its code in two forms:
//!
//! - One *linked block* holds the functions that are expected to run, the hottest first. Its calls are bound already, so
//!   loading it is one sequential read into the code space, on whose huge pages it then runs. Nothing is done for each function
//!   but to set its two entries. A call of a function outside the block leads to a thunk at the block's end.
//! - Any other function has a list of [`Record`]s, which are read and placed at its first call. So the nine tenths of a large
//!   program that a run never calls cost it nothing.
//!
//! Code is checked against its checksums after it was read and before it runs, and is read only once. So whatever happens to
//! the file, no other bytes are ever executed than those that the header vouches for.

mod format;
mod linking;
mod loading;
mod portable;
mod record;
mod target;

pub(crate) use format::{Draft, Image, Section};
#[cfg(feature = "component")]
pub(crate) use format::{checked_fields, header, header_length};
pub(crate) use linking::{Unlinked, add_block, add_records};
pub(crate) use loading::ImageLoader;
pub(crate) use portable::PortableBytecode;
pub(crate) use record::Record;
pub(crate) use target::Target;

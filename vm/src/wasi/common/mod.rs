//! What WASI 0.2 and 0.3 share: the objects behind their resources, and the functions that are the same in both.

#[macro_use]
pub mod interface;
#[macro_use]
pub mod file_types;

pub mod background;
mod cli;
pub mod clocks;
pub mod command;
pub mod context;
pub mod file_streams;
pub mod filesystem;
#[cfg(feature = "http")]
pub mod http;
pub mod poll;
mod random;
pub mod recording;
#[cfg(feature = "sockets")]
pub mod sockets;
pub mod streams;

use self::context::WasiView;
use self::interface::Interfaces;
use crate::Result;

pub fn add<T: WasiView + 'static>(all: &mut Interfaces<T>) -> Result<()> {
    [cli::add, clocks::add, random::add].into_iter().try_for_each(|add| add(all))
}

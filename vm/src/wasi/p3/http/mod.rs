//! `wasi:http`: the requests that a component makes, and those that it serves. Bodies stream both ways, with back-pressure.

mod contents;
mod messages;
mod options;
mod service;

pub use hyper::{Request, Response};
pub use service::Service;

use crate::Result;
use crate::component::Linker;
use crate::wasi::WasiView;
pub use crate::wasi::common::http::Body;
use crate::wasi::common::interface::{Interfaces, Version};

/// Defines `wasi:http/types` and `wasi:http/client`, beside the [rest of WASI](super::add_to_linker). A request is denied unless it is
/// [granted](crate::wasi::WasiCtxBuilder::allow_http).
pub fn add_to_linker<T: WasiView + 'static>(linker: &mut Linker<T>) -> Result<()> {
    let all = &mut Interfaces { linker, version: Version::P3, is_async: true };
    [messages::add, options::add].into_iter().try_for_each(|add| add(all))
}

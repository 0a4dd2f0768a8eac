//! `wasi:http`: the requests that a component makes, and those that it serves. Bodies stream both ways, with back-pressure.

mod bodies;
mod client;
mod messages;
mod proxy;

pub use hyper::{Request, Response};
pub use proxy::Proxy;

use crate::Result;
use crate::component::Linker;
use crate::wasi::WasiView;
pub use crate::wasi::common::http::Body;
use crate::wasi::common::interface::{Interfaces, Version};

/// Defines `wasi:http/types` and `wasi:http/outgoing-handler`, beside the [rest of WASI](super::add_to_linker_async). No function of
/// theirs waits, so they serve synchronous calls and async ones. A request is denied unless it is
/// [granted](crate::wasi::WasiCtxBuilder::allow_http).
pub fn add_to_linker<T: WasiView + 'static>(linker: &mut Linker<T>) -> Result<()> {
    let all = &mut Interfaces { linker, version: Version::P2, is_async: false };
    [messages::add, bodies::add, client::add, proxy::add].into_iter().try_for_each(|add| add(all))
}

//! `wasi:http`: the requests that a component makes, and those that it serves. Bodies stream both ways, with back-pressure.

mod client;
mod errors;
mod fields;
mod incoming_body;
mod messages;
mod outgoing_body;
mod proxy;

pub(super) use errors::ErrorCode;
pub use hyper::{Request, Response};
pub use outgoing_body::Body;
pub use proxy::Proxy;

use super::WasiView;
use super::interface::Interfaces;
use crate::Result;
use crate::component::Linker;

/// Defines `wasi:http/types` and `wasi:http/outgoing-handler`, beside the [rest of WASI](super::add_to_linker_async). No function of
/// theirs waits, so they serve synchronous calls and async ones. A request is denied unless it is
/// [granted](crate::wasi::WasiCtxBuilder::allow_http).
pub fn add_to_linker<T: WasiView + 'static>(linker: &mut Linker<T>) -> Result<()> {
    let all = &mut Interfaces { linker, is_async: false };
    [fields::add, incoming_body::add, outgoing_body::add, messages::add, client::add, proxy::add]
        .into_iter()
        .try_for_each(|add| add(all))
}

//! `wasi:http/outgoing-handler`.

use std::task::Waker;

use super::messages::{IncomingResponse, OutgoingRequest};
use crate::Result;
use crate::component::Resource;
use crate::wasi::WasiView;
use crate::wasi::common::http::ErrorCode;
use crate::wasi::common::http::client::{Exchange, RequestOptions, start};
use crate::wasi::common::interface::Interfaces;
use crate::wasi::p2::poll::Subscription;

type Options = Resource<RequestOptions>;
type ResponseResult = Result<Resource<IncomingResponse>, ErrorCode>;

pub fn add<T: WasiView + 'static>(all: &mut Interfaces<T>) -> Result<()> {
    let mut handler = all.named("http/outgoing-handler")?;
    functions! { handler, host:
        "handle"(request: Resource<OutgoingRequest>, options: Option<Options>) -> Resource<Exchange>, ErrorCode {
            let options = options.map(|options| host.table.delete(options)).transpose()?.unwrap_or_default();
            let OutgoingRequest(head, body) = host.table.delete(request)?;
            host.table.push(start(&host.ctx.network, head, body, options)?)?
        }
    }

    let mut types = all.named("http/types")?;
    types.resource::<RequestOptions>("request-options")?;
    types.resource::<Exchange>("future-incoming-response")?;
    functions! { types, host:
        "[constructor]request-options"() -> Options { host.table.push(RequestOptions::default())? }
        "[method]request-options.connect-timeout"(this: Options) -> Option<u64> { host.table.get(&this)?.connect }
        "[method]request-options.first-byte-timeout"(this: Options) -> Option<u64> { host.table.get(&this)?.first_byte }
        "[method]request-options.between-bytes-timeout"(this: Options) -> Option<u64> { host.table.get(&this)?.between_bytes }
        "[method]request-options.set-connect-timeout"(this: Options, time: Option<u64>) -> (), () { host.table.get_mut(&this)?.connect = time }
        "[method]request-options.set-first-byte-timeout"(this: Options, time: Option<u64>) -> (), () { host.table.get_mut(&this)?.first_byte = time }
        "[method]request-options.set-between-bytes-timeout"(this: Options, time: Option<u64>) -> (), () { host.table.get_mut(&this)?.between_bytes = time }

        "[method]future-incoming-response.subscribe"(this: Resource<Exchange>) -> Resource<Subscription> {
            host.subscribe(host.table.get(&this)?.clone())?
        }
        "[method]future-incoming-response.get"(this: Resource<Exchange>) -> Option<Result<ResponseResult, ()>> {
            match host.table.get(&this)?.result(Waker::noop(), Option::take) {
                None => None,
                Some(None) => Some(Err(())),
                Some(Some(Ok((status, headers, body)))) => Some(Ok(Ok(host.table.push(IncomingResponse(status, headers, Some(body)))?))),
                Some(Some(Err(code))) => Some(Ok(Err(code))),
            }
        }
    }
    Ok(())
}

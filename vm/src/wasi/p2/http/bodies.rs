//! Bodies, as streams and trailers.

use std::sync::Arc;

use crate::Result;
use crate::component::Resource;
use crate::wasi::WasiView;
use crate::wasi::common::http::ErrorCode;
use crate::wasi::common::http::fields::Fields;
use crate::wasi::common::http::incoming_body::{IncomingBody, Trailers};
use crate::wasi::common::http::outgoing_body::OutgoingBody;
use crate::wasi::common::interface::Interfaces;
use crate::wasi::common::streams::Cause;
use crate::wasi::p2::poll::Subscription;
use crate::wasi::p2::streams::{InputStream, OutputStream};

struct FutureTrailers {
    trailers: Arc<Trailers>,
    is_taken: bool,
}

type TrailersResult = Result<Option<Resource<Fields>>, ErrorCode>;

pub fn add<T: WasiView + 'static>(all: &mut Interfaces<T>) -> Result<()> {
    let mut types = all.named("http/types")?;
    types.resource::<IncomingBody>("incoming-body")?;
    types.resource::<FutureTrailers>("future-trailers")?;
    types.resource::<OutgoingBody>("outgoing-body")?;
    functions! { types, host:
        "[method]outgoing-body.write"(this: Resource<OutgoingBody>) -> OutputStream, () {
            let pipe = host.table.get_mut(&this)?.stream().ok_or(())?;
            host.output(pipe)?
        }
        "[static]outgoing-body.finish"(this: Resource<OutgoingBody>, trailers: Option<Resource<Fields>>) -> (), ErrorCode {
            let (body, trailers) = (host.table.delete(this)?, trailers.map(|fields| host.table.delete(fields)).transpose()?);
            body.finish(trailers.as_ref())?
        }

        "[method]incoming-body.stream"(this: Resource<IncomingBody>) -> InputStream, () {
            let reader = host.table.get_mut(&this)?.stream().ok_or(())?;
            host.input(reader)?
        }
        "[static]incoming-body.finish"(this: Resource<IncomingBody>) -> Resource<FutureTrailers> {
            let trailers = host.table.delete(this)?.finish();
            host.table.push(FutureTrailers { trailers, is_taken: false })?
        }
        "[method]future-trailers.subscribe"(this: Resource<FutureTrailers>) -> Resource<Subscription> {
            host.subscribe(host.table.get(&this)?.trailers.clone())?
        }
        "[method]future-trailers.get"(this: Resource<FutureTrailers>) -> Option<Result<TrailersResult, ()>> {
            let future = host.table.get_mut(&this)?;
            match future.trailers.get() {
                None => None,
                Some(_) if std::mem::replace(&mut future.is_taken, true) => Some(Err(())),
                Some(Ok(trailers)) => Some(Ok(Ok(trailers.map(|fields| host.table.push(fields)).transpose()?))),
                Some(Err(code)) => Some(Ok(Err(code))),
            }
        }
        "http-error-code"(cause: Resource<Cause>) -> Option<ErrorCode> {
            if let Cause::Http(code) = host.table.get(&cause)? { Some(code.clone()) } else { None }
        }
    }
    Ok(())
}

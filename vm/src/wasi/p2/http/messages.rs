//! Requests and responses, as a component reads and makes them.

use hyper::StatusCode;

use crate::component::{ComponentType, Lower, Resource};
use crate::wasi::WasiView;
use crate::wasi::common::http::fields::{Fields, HeaderError};
use crate::wasi::common::http::head::{Head, Method, Scheme};
use crate::wasi::common::http::incoming_body::IncomingBody;
use crate::wasi::common::http::outgoing_body::OutgoingBody;
use crate::wasi::common::http::{Body, ErrorCode, fields};
use crate::wasi::common::interface::Interfaces;
use crate::{Error, Result, bail};

pub struct IncomingRequest(pub Head, pub Option<IncomingBody>);
pub struct OutgoingRequest(pub Head, pub Body);
pub struct IncomingResponse(pub StatusCode, pub Fields, pub Option<IncomingBody>);
pub struct OutgoingResponse(pub StatusCode, pub Fields, pub Body);

#[derive(ComponentType, Lower)]
#[component(variant)]
enum FieldError {
    InvalidSyntax,
    Forbidden,
    Immutable,
}

impl TryFrom<HeaderError> for FieldError {
    type Error = Error;

    fn try_from(code: HeaderError) -> Result<Self> {
        match code {
            HeaderError::Forbidden => Ok(Self::Forbidden),
            HeaderError::Immutable => Ok(Self::Immutable),
            HeaderError::SizeExceeded => bail!("the headers exceed their limit of 128 KiB"),
            HeaderError::InvalidSyntax | HeaderError::Other(_) => Ok(Self::InvalidSyntax),
        }
    }
}

type In = Resource<IncomingRequest>;
type Out = Resource<OutgoingRequest>;

pub fn add<T: WasiView + 'static>(all: &mut Interfaces<T>) -> Result<()> {
    let mut types = all.named("http/types")?;
    types.resource::<IncomingRequest>("incoming-request")?;
    types.resource::<OutgoingRequest>("outgoing-request")?;
    types.resource::<IncomingResponse>("incoming-response")?;
    types.resource::<OutgoingResponse>("outgoing-response")?;
    fields::add::<T, FieldError>(&mut types)?;
    functions! { types, host:
        "[method]fields.entries"(this: Resource<Fields>) -> Vec<(String, Vec<u8>)> { host.table.get(&this)?.all() }

        "[method]incoming-request.method"(this: In) -> Method { Method::of(&host.table.get(&this)?.0.method) }
        "[method]incoming-request.scheme"(this: In) -> Option<Scheme> { host.table.get(&this)?.0.scheme() }
        "[method]incoming-request.authority"(this: In) -> Option<String> { host.table.get(&this)?.0.authority() }
        "[method]incoming-request.path-with-query"(this: In) -> Option<String> { host.table.get(&this)?.0.path.clone() }
        "[method]incoming-request.headers"(this: In) -> Resource<Fields> { host.headers_of(&this, |request| &request.0.headers)? }
        "[method]incoming-request.consume"(this: In) -> Resource<IncomingBody>, () {
            let body = host.table.get_mut(&this)?.1.take().ok_or(())?;
            host.table.push(body)?
        }

        "[constructor]outgoing-request"(headers: Resource<Fields>) -> Out {
            let headers = host.table.delete(headers)?;
            host.table.push(OutgoingRequest(Head { headers, ..Head::default() }, Body::default()))?
        }
        "[method]outgoing-request.method"(this: Out) -> Method { Method::of(&host.table.get(&this)?.0.method) }
        "[method]outgoing-request.scheme"(this: Out) -> Option<Scheme> { host.table.get(&this)?.0.scheme() }
        "[method]outgoing-request.authority"(this: Out) -> Option<String> { host.table.get(&this)?.0.authority() }
        "[method]outgoing-request.path-with-query"(this: Out) -> Option<String> { host.table.get(&this)?.0.path.clone() }
        "[method]outgoing-request.headers"(this: Out) -> Resource<Fields> { host.headers_of(&this, |request| &request.0.headers)? }
        "[method]outgoing-request.set-method"(this: Out, method: Method) -> (), () { host.table.get_mut(&this)?.0.set_method(&method)? }
        "[method]outgoing-request.set-scheme"(this: Out, scheme: Option<Scheme>) -> (), () {
            host.table.get_mut(&this)?.0.set_scheme(scheme)?
        }
        "[method]outgoing-request.set-authority"(this: Out, text: Option<String>) -> (), () { host.table.get_mut(&this)?.0.set_authority(text)? }
        "[method]outgoing-request.set-path-with-query"(this: Out, text: Option<String>) -> (), () {
            host.table.get_mut(&this)?.0.set_path(text.filter(|text| !text.is_empty()))?
        }
        "[method]outgoing-request.body"(this: Out) -> Resource<OutgoingBody>, () {
            let OutgoingRequest(head, body) = host.table.get_mut(&this)?;
            let body = body.open(&head.headers, ErrorCode::HttpRequestBodySize)?;
            host.table.push(body)?
        }

        "[method]incoming-response.status"(this: Resource<IncomingResponse>) -> u16 { host.table.get(&this)?.0.as_u16() }
        "[method]incoming-response.headers"(this: Resource<IncomingResponse>) -> Resource<Fields> { host.headers_of(&this, |response| &response.1)? }
        "[method]incoming-response.consume"(this: Resource<IncomingResponse>) -> Resource<IncomingBody>, () {
            let body = host.table.get_mut(&this)?.2.take().ok_or(())?;
            host.table.push(body)?
        }

        "[constructor]outgoing-response"(headers: Resource<Fields>) -> Resource<OutgoingResponse> {
            let headers = host.table.delete(headers)?;
            host.table.push(OutgoingResponse(StatusCode::OK, headers, Body::default()))?
        }
        "[method]outgoing-response.status-code"(this: Resource<OutgoingResponse>) -> u16 { host.table.get(&this)?.0.as_u16() }
        "[method]outgoing-response.set-status-code"(this: Resource<OutgoingResponse>, status: u16) -> (), () {
            host.table.get_mut(&this)?.0 = StatusCode::from_u16(status).map_err(drop)?
        }
        "[method]outgoing-response.headers"(this: Resource<OutgoingResponse>) -> Resource<Fields> { host.headers_of(&this, |response| &response.1)? }
        "[method]outgoing-response.body"(this: Resource<OutgoingResponse>) -> Resource<OutgoingBody>, () {
            let OutgoingResponse(_, headers, body) = host.table.get_mut(&this)?;
            let body = body.open(headers, ErrorCode::HttpResponseBodySize)?;
            host.table.push(body)?
        }
    }
    Ok(())
}

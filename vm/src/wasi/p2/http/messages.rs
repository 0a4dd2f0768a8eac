//! Requests and responses, as a component reads and makes them.

use hyper::StatusCode;
use hyper::http::uri::{Authority, PathAndQuery, Scheme as UriScheme};

use super::fields::Fields;
use super::incoming_body::IncomingBody;
use super::outgoing_body::OutgoingBody;
use super::{Body, ErrorCode};
use crate::Result;
use crate::component::{ComponentType, Lift, Lower, Resource};
use crate::wasi::WasiView;
use crate::wasi::p2::interface::Interfaces;

/// What a request has before its body.
#[derive(Default)]
pub struct Head {
    pub method: hyper::Method,
    pub scheme: Option<UriScheme>,
    pub authority: Option<Authority>,
    pub path: Option<PathAndQuery>,
    pub headers: Fields,
}

pub struct IncomingRequest(pub Head, pub Option<IncomingBody>);
pub struct OutgoingRequest(pub Head, pub Body);
pub struct IncomingResponse(pub StatusCode, pub Fields, pub Option<IncomingBody>);
pub struct OutgoingResponse(pub StatusCode, pub Fields, pub Body);

macro_rules! methods {
    ($($case:ident = $name:literal),*) => {
        #[derive(ComponentType, Lift, Lower)]
        #[component(variant)]
        enum Method {
            $($case,)*
            Other(String),
        }

        impl Method {
            fn of(method: &hyper::Method) -> Self {
                match method.as_str() {
                    $($name => Self::$case,)*
                    other => Self::Other(other.into()),
                }
            }

            fn name(&self) -> &str {
                match self {
                    $(Self::$case => $name,)*
                    Self::Other(name) => name,
                }
            }
        }
    };
}

methods!(
    Get = "GET",
    Head = "HEAD",
    Post = "POST",
    Put = "PUT",
    Delete = "DELETE",
    Connect = "CONNECT",
    Options = "OPTIONS",
    Trace = "TRACE",
    Patch = "PATCH"
);

#[derive(ComponentType, Lift, Lower)]
#[component(variant)]
enum Scheme {
    #[component(name = "HTTP")]
    Http,
    #[component(name = "HTTPS")]
    Https,
    Other(String),
}

impl Scheme {
    fn of(scheme: &UriScheme) -> Self {
        match scheme.as_str() {
            "http" => Self::Http,
            "https" => Self::Https,
            other => Self::Other(other.into()),
        }
    }

    fn name(self) -> String {
        match self {
            Self::Http => "http".into(),
            Self::Https => "https".into(),
            Self::Other(name) => name,
        }
    }
}

/// The most bytes in a part of a request's first line.
const LONGEST: usize = 64 << 10;

fn parse<T: std::str::FromStr>(text: &str) -> Result<T, ()> {
    text.parse().ok().filter(|_| text.len() <= LONGEST).ok_or(())
}

fn parse_optional<T: std::str::FromStr>(text: Option<String>) -> Result<Option<T>, ()> {
    text.as_deref().map(parse).transpose()
}

type In = Resource<IncomingRequest>;
type Out = Resource<OutgoingRequest>;

pub fn add<T: WasiView + 'static>(all: &mut Interfaces<T>) -> Result<()> {
    let mut types = all.named("http/types")?;
    types.resource::<IncomingRequest>("incoming-request")?;
    types.resource::<OutgoingRequest>("outgoing-request")?;
    types.resource::<IncomingResponse>("incoming-response")?;
    types.resource::<OutgoingResponse>("outgoing-response")?;
    functions! { types, host:
        "[method]incoming-request.method"(this: In) -> Method { Method::of(&host.table.get(&this)?.0.method) }
        "[method]incoming-request.scheme"(this: In) -> Option<Scheme> { host.table.get(&this)?.0.scheme.as_ref().map(Scheme::of) }
        "[method]incoming-request.authority"(this: In) -> Option<String> { host.table.get(&this)?.0.authority.as_ref().map(ToString::to_string) }
        "[method]incoming-request.path-with-query"(this: In) -> Option<String> { host.table.get(&this)?.0.path.as_ref().map(ToString::to_string) }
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
        "[method]outgoing-request.scheme"(this: Out) -> Option<Scheme> { host.table.get(&this)?.0.scheme.as_ref().map(Scheme::of) }
        "[method]outgoing-request.authority"(this: Out) -> Option<String> { host.table.get(&this)?.0.authority.as_ref().map(ToString::to_string) }
        "[method]outgoing-request.path-with-query"(this: Out) -> Option<String> { host.table.get(&this)?.0.path.as_ref().map(ToString::to_string) }
        "[method]outgoing-request.headers"(this: Out) -> Resource<Fields> { host.headers_of(&this, |request| &request.0.headers)? }
        "[method]outgoing-request.set-method"(this: Out, method: Method) -> (), () { host.table.get_mut(&this)?.0.method = parse(method.name())? }
        "[method]outgoing-request.set-scheme"(this: Out, scheme: Option<Scheme>) -> (), () {
            host.table.get_mut(&this)?.0.scheme = parse_optional(scheme.map(Scheme::name))?
        }
        "[method]outgoing-request.set-authority"(this: Out, text: Option<String>) -> (), () { host.table.get_mut(&this)?.0.authority = parse_optional(text)? }
        "[method]outgoing-request.set-path-with-query"(this: Out, text: Option<String>) -> (), () {
            host.table.get_mut(&this)?.0.path = parse_optional(text.filter(|text| !text.is_empty()))?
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

//! Serving requests with a component of the world `wasi:http/proxy`.

use std::error::Error;

use hyper::body::Bytes;
use hyper::header::HOST;
use hyper::http::uri::Scheme;
use hyper::{Request, Response};

use super::fields::Fields;
use super::incoming_body::IncomingBody;
use super::messages::{Head, IncomingRequest, OutgoingResponse};
use super::{Body, ErrorCode};
use crate::component::{ComponentExportIndex, InstancePre, Resource};
use crate::wasi::WasiView;
use crate::wasi::p2::interface::{Interfaces, VERSION};
use crate::{Result, Store, bail, format_err};

/// A component that exports `wasi:http/incoming-handler`, with its imports. Clones are cheap.
pub struct Proxy<T> {
    pre: InstancePre<T>,
    handle: ComponentExportIndex,
}

/// A `response-outparam`.
struct Responder(Box<dyn FnOnce(Result<Response<Body>>) + Send>);

impl<T: WasiView> Proxy<T> {
    /// Finds the handler.
    pub fn new(pre: InstancePre<T>) -> Result<Self> {
        let interface = pre.component().get_export_index(None, &format!("wasi:http/incoming-handler@{VERSION}"));
        match interface.and_then(|interface| pre.component().get_export_index(Some(&interface), "handle")) {
            Some(handle) => Ok(Self { pre, handle }),
            None => bail!("the component does not export wasi:http/incoming-handler@0.2"),
        }
    }

    /// Makes an instance in `store`, and has it handle one request.
    ///
    /// `respond` gets the response as soon as the component gives it, or the error that it gives instead, and is dropped with the store if
    /// it gives neither. The component may go on writing the body for as long as this future is polled.
    pub async fn handle<B>(
        &self,
        store: &mut Store<T>,
        request: Request<B>,
        respond: impl FnOnce(Result<Response<Body>>) + Send + 'static,
    ) -> Result<()>
    where
        B: hyper::body::Body<Data = Bytes, Error: Error + 'static> + Send + 'static,
    {
        let (parts, body) = request.into_parts();
        let uri = parts.uri.into_parts();
        let authority = uri.authority.or_else(|| parts.headers.get(HOST)?.as_bytes().try_into().ok());
        let (scheme, headers) = (uri.scheme.or(Some(Scheme::HTTP)), Fields::received(&parts.headers));
        let head = Head { method: parts.method, scheme, authority, path: uri.path_and_query, headers };
        let table = store.data_mut().ctx().table;
        let arguments = (
            table.push(IncomingRequest(head, Some(IncomingBody::new(body, None, ()))))?,
            table.push(Responder(Box::new(respond)))?,
        );

        let instance = self.pre.instantiate_async(&mut *store).await?;
        let handle = instance.get_typed_func(&*store, self.handle)?;
        handle.call_async(store, arguments).await
    }
}

impl<T> Clone for Proxy<T> {
    fn clone(&self) -> Self {
        Self { pre: self.pre.clone(), handle: self.handle }
    }
}

fn checked(OutgoingResponse(status, headers, body): OutgoingResponse) -> Result<Response<Body>> {
    if status.is_informational() {
        bail!("the component answered with the status {status}, which is not a final one");
    }
    headers
        .content_length()
        .map_err(|()| format_err!("the content-length of the component's answer is not one number"))?;
    let mut response = Response::new(body);
    (*response.status_mut(), *response.headers_mut()) = (status, headers.to_map());
    Ok(response)
}

pub(super) fn add<T: WasiView + 'static>(all: &mut Interfaces<T>) -> Result<()> {
    let mut types = all.named("http/types")?;
    types.resource::<Responder>("response-outparam")?;
    functions! { types, host:
        "[static]response-outparam.set"(this: Resource<Responder>, answer: Result<Resource<OutgoingResponse>, ErrorCode>) {
            let response = match answer {
                Ok(response) => checked(host.table.delete(response)?),
                Err(code) => Err(format_err!("the component answered with the error {code}")),
            };
            host.table.delete(this)?.0(response);
        }
    }
    Ok(())
}

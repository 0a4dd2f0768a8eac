//! Serving requests with a component of the world `wasi:http/proxy`.

use std::error::Error;

use hyper::body::Bytes;
use hyper::{Request, Response};

use super::messages::{IncomingRequest, OutgoingResponse};
use crate::component::{ComponentExportIndex, InstancePre, Resource};
use crate::wasi::WasiView;
use crate::wasi::common::http::head::Head;
use crate::wasi::common::http::incoming_body::IncomingBody;
use crate::wasi::common::http::{Body, ErrorCode, head};
use crate::wasi::common::interface::{Interfaces, Version};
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
        let interface = pre.component().get_export_index(None, &Version::P2.name("http/incoming-handler"));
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
        let table = store.data_mut().ctx().table;
        let arguments = (
            table.push(IncomingRequest(Head::received(parts), Some(IncomingBody::new(body, None, ()))))?,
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

pub(super) fn add<T: WasiView + 'static>(all: &mut Interfaces<T>) -> Result<()> {
    let mut types = all.named("http/types")?;
    types.resource::<Responder>("response-outparam")?;
    functions! { types, host:
        "[static]response-outparam.set"(this: Resource<Responder>, answer: Result<Resource<OutgoingResponse>, ErrorCode>) {
            let response = match answer {
                Ok(response) => {
                    let OutgoingResponse(status, headers, body) = host.table.delete(response)?;
                    head::response(status, &headers, body)
                }
                Err(code) => Err(format_err!("the component answered with the error {code}")),
            };
            host.table.delete(this)?.0(response);
        }
    }
    Ok(())
}

//! Serving requests with a component of the world `wasi:http/service`.

use hyper::body::Bytes;
use hyper::{Request, Response};

use super::contents::Contents;
use super::messages;
use crate::component::{Accessor, AccessorTask, Component, ComponentExportIndex, InstancePre, Resource, TypedFunc};
use crate::wasi::WasiView;
use crate::wasi::common::http::head::Head;
use crate::wasi::common::http::incoming_body::IncomingBody;
use crate::wasi::common::http::{Body, ErrorCode, head};
use crate::wasi::common::interface::{HasWasi, Version};
use crate::{AsContextMut, Error, Result, bail, format_err};

type Answer = Result<Resource<messages::Response>, ErrorCode>;

/// An instance that exports `wasi:http/handler`. It can have any number of requests in progress.
#[derive(Clone, Copy, Debug)]
pub struct Service(TypedFunc<(Resource<messages::Request>,), (Answer,)>);

impl Service {
    /// The function that handles requests, if a component has it.
    pub fn entry_of(component: &Component) -> Option<ComponentExportIndex> {
        component
            .get_export_index(Some(&component.get_export_index(None, &Version::P3.name("http/handler"))?), "handle")
    }

    /// Makes an instance.
    pub async fn instantiate_async<T>(mut store: impl AsContextMut<Data = T>, pre: &InstancePre<T>) -> Result<Self> {
        let Some(handle) = Self::entry_of(pre.component()) else {
            bail!("the component does not export wasi:http/handler@0.3")
        };
        pre.instantiate_async(&mut store).await?.get_typed_func(store, handle).map(Self)
    }

    /// Has it handle one request, in its store's [event loop](crate::Store::run_concurrent).
    ///
    /// `respond` gets the response as soon as the component gives it, or the error that it gives instead. This future ends when the
    /// response's body has been read or dropped, and must be polled until then.
    pub async fn handle<T: WasiView, B>(
        &self,
        accessor: &Accessor<T>,
        request: Request<B>,
        respond: impl FnOnce(Result<Response<Body>>),
    ) -> Result<()>
    where
        B: hyper::body::Body<Data = Bytes, Error: std::error::Error + 'static> + Send + 'static,
    {
        let (parts, body) = request.into_parts();
        let request = accessor.with(|mut store| {
            let contents = Contents::received(&mut store.as_context_mut(), IncomingBody::new(body, None, ()))?;
            Ok::<_, Error>(store.data_mut().ctx().table.push(messages::Request(
                Head::received(parts),
                contents,
                None,
            ))?)
        })?;
        let response = match self.0.call_concurrent(accessor, (request,)).await?.0 {
            Ok(response) => response,
            Err(code) => {
                respond(Err(format_err!("the component answered with the error {code}")));
                return Ok(());
            }
        };
        let messages::Response(status, headers, contents) = accessor.wasi(|host| host.table.delete(response))?;
        let (body, transmission) = accessor
            .with(|mut store| contents.send(&mut store.as_context_mut(), &headers, ErrorCode::HttpResponseBodySize))?;
        respond(head::response(status, &headers, body));
        transmission.run(accessor).await
    }
}

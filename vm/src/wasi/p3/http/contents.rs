//! What a message has after its head: a stream and a future, whoever made it. So one that was received can be sent on as it is.

use std::pin::Pin;
use std::task::{Context, Poll};

use tokio::sync::oneshot;

use crate::component::{Accessor, AccessorTask, FutureProducer, FutureReader, Resource, StreamReader};
use crate::wasi::WasiView;
use crate::wasi::common::http::fields::Fields;
use crate::wasi::common::http::incoming_body::{Ending, IncomingBody};
use crate::wasi::common::http::outgoing_body::OutgoingBody;
use crate::wasi::common::http::{Body, ErrorCode};
use crate::wasi::common::interface::{Failure, HasWasi, Pending};
use crate::wasi::common::poll::Waiting;
use crate::wasi::common::streams::Cause;
use crate::wasi::p3::streams;
use crate::wasi::p3::streams::Forward;
use crate::{Error, Result, StoreContextMut};

pub type TrailersResult = Result<Option<Resource<Fields>>, ErrorCode>;
pub type Parts = (StreamReader<u8>, FutureReader<TrailersResult>);
type Verdict = Result<(), ErrorCode>;

pub struct Contents {
    bytes: Option<StreamReader<u8>>,
    trailers: FutureReader<TrailersResult>,
    /// Tells a component that made it what became of it.
    verdict: Option<oneshot::Sender<Verdict>>,
}

/// The trailers of a body that is received, once its stream has ended.
struct Arrival(Pending<'static, Ending>);

impl<T: WasiView> FutureProducer<T> for Arrival {
    type Item = TrailersResult;

    fn poll_produce(
        mut self: Pin<&mut Self>,
        context: &mut Context,
        mut store: StoreContextMut<T>,
        finish: bool,
    ) -> Poll<Result<Option<TrailersResult>>> {
        let Poll::Ready(ending) = self.0.as_mut().poll(context)? else {
            return if finish { Poll::Ready(Ok(None)) } else { Poll::Pending };
        };
        Poll::Ready(Ok(Some(match ending {
            Ok(trailers) => Ok(trailers.map(|fields| store.data_mut().ctx().table.push(fields)).transpose()?),
            Err(code) => Err(code),
        })))
    }
}

impl Contents {
    /// A component's, with the future that tells it whether they were sent.
    pub fn made<T: 'static>(
        store: &mut StoreContextMut<T>,
        bytes: Option<StreamReader<u8>>,
        trailers: FutureReader<TrailersResult>,
    ) -> Result<(Self, FutureReader<Verdict>)> {
        let (sender, verdict) = oneshot::channel();
        let verdict = async { Ok::<_, Error>(verdict.await.unwrap_or(Err(ErrorCode::ConnectionTerminated))) };
        Ok((Self { bytes, trailers, verdict: Some(sender) }, FutureReader::new(store, verdict)?))
    }

    pub fn received<T: WasiView + 'static>(store: &mut StoreContextMut<T>, mut body: IncomingBody) -> Result<Self> {
        let ((report, ended), is_empty) = (oneshot::channel(), body.is_empty);
        let bytes =
            body.stream().filter(|_| !is_empty).map(|input| streams::bytes(store, input, report)).transpose()?;
        let arrival = Box::pin(async move {
            let (trailers, _) = (body.finish(), ended.await);
            loop {
                match trailers.get() {
                    Some(ending) => return Ok(ending),
                    None => Waiting::concurrently(trailers.clone()).await?,
                }
            }
        });
        Ok(Self { bytes, trailers: FutureReader::new(store, Arrival(arrival))?, verdict: None })
    }

    /// Gives them to a component, which will say how it fared with them.
    pub fn consume<T: 'static>(self, store: &mut StoreContextMut<T>, verdict: FutureReader<Verdict>) -> Result<Parts> {
        verdict.pipe(&mut *store, Forward(self.verdict))?;
        Ok((self.bytes.map_or_else(|| StreamReader::new(store, Vec::new()), Ok)?, self.trailers))
    }

    /// The body for `hyper`, and the work that feeds it. The code is for a length that the headers promise and the body does not have.
    pub fn send<T: WasiView + 'static>(
        self,
        store: &mut StoreContextMut<T>,
        headers: &Fields,
        wrong_size: fn(Option<u64>) -> ErrorCode,
    ) -> Result<(Body, Transmission)> {
        let ((report, written), (sender, trailers), mut body) =
            (oneshot::channel(), oneshot::channel(), Body::default());
        // Trailers are sent only if the headers announce them.
        let is_empty = self.bytes.is_none() && headers.get("trailer").is_empty();
        let mut pipe = if is_empty { None } else { body.open(headers, wrong_size).ok() };
        if let (Some(bytes), Some(output)) = (self.bytes, pipe.as_mut().and_then(OutgoingBody::stream)) {
            streams::drain(store, bytes, output, report)?;
        }
        self.trailers.pipe(store, Forward(Some(sender)))?;
        Ok((body, Transmission { pipe, written, trailers, verdict: self.verdict, exchange: None }))
    }
}

/// It finishes a body only when both its stream and its trailers have ended well. A trap drops it first, which breaks the body.
pub struct Transmission {
    pipe: Option<OutgoingBody>,
    written: oneshot::Receiver<Cause>,
    trailers: oneshot::Receiver<TrailersResult>,
    verdict: Option<oneshot::Sender<Verdict>>,
    /// For a request, whether it got a response.
    pub exchange: Option<oneshot::Receiver<Verdict>>,
}

impl<T: WasiView + 'static> AccessorTask<T> for Transmission {
    async fn run(self, accessor: &Accessor<T>) -> Result<()> {
        let (Self { pipe, written, trailers, verdict, exchange }, gone) = (self, || ErrorCode::ConnectionTerminated);
        let body = async {
            if let Ok(Cause::Http(code)) = written.await {
                return Err(Failure::Code(code));
            }
            let trailers = trailers.await.map_err(|_| gone())??;
            let trailers = trailers.map(|fields| accessor.wasi(|host| host.table.delete(fields))).transpose()?;
            let Some(pipe) = &pipe else { return Ok(()) };
            pipe.finish(trailers.as_ref())?;
            if pipe.sent().await { Ok(()) } else { Err(gone().into()) }
        };
        let answered = async {
            let Some(exchange) = exchange else { return Ok(()) };
            Ok(exchange.await.map_err(|_| gone())??)
        };
        let outcome = match tokio::try_join!(biased; body, answered) {
            Ok(_) => Ok(()),
            Err(Failure::Code(code)) => Err(code).inspect_err(|code| pipe.iter().for_each(|pipe| pipe.fail(code))),
            Err(Failure::Trap(error)) => return Err(error),
        };
        verdict.map(|verdict| verdict.send(outcome));
        Ok(())
    }
}

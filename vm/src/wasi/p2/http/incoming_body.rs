//! A body that a component reads. Its next piece is fetched only when the last has been read.

use std::error::Error;
use std::pin::Pin;
use std::sync::{Arc, Mutex};
use std::task::{Context, Poll, Waker};
use std::time::{Duration, Instant};

use hyper::body::{Body, Bytes, Frame};

use super::ErrorCode;
use super::fields::Fields;
use crate::Result;
use crate::component::Resource;
use crate::wasi::WasiView;
use crate::wasi::host::lock;
use crate::wasi::p2::interface::Interfaces;
use crate::wasi::p2::poll::{Condition, Pollable, Subscription, Waiting};
use crate::wasi::p2::streams::{Cause, Input, InputStream, Outcome, Stop};

pub struct IncomingBody {
    reader: Arc<Reader>,
    has_stream: bool,
}

struct Reader(Mutex<Reading>);

type Frames = dyn FnMut(&mut Context) -> Poll<Option<Result<Frame<Bytes>, ErrorCode>>> + Send;
type Ending = Result<Option<Fields>, ErrorCode>;

struct Reading {
    frames: Box<Frames>,
    piece: Bytes,
    ending: Option<Ending>,
    /// How long a piece may take, and by when the next must come.
    patience: Option<Duration>,
    due: Option<Instant>,
}

impl IncomingBody {
    /// `connection` is kept for as long as the body is.
    pub fn new<B>(body: B, patience: Option<Duration>, connection: impl Send + 'static) -> Self
    where
        B: Body<Data = Bytes, Error: Error + 'static> + Send + 'static,
    {
        let mut body: Pin<Box<B>> = Box::pin(body);
        let frames = move |context: &mut Context| {
            let _kept = &connection;
            body.as_mut().poll_frame(context).map_err(|error| ErrorCode::caused_by(&error))
        };
        let reading = Reading { frames: Box::new(frames), piece: Bytes::new(), ending: None, patience, due: None };
        Self { reader: Arc::new(Reader(Mutex::new(reading))), has_stream: false }
    }
}

impl Reading {
    /// Fetches until it has a piece or the end, if it can now.
    fn advance(&mut self, waker: &Waker) -> Condition<'static> {
        while self.piece.is_empty() && self.ending.is_none() {
            match (self.frames)(&mut Context::from_waker(waker)) {
                Poll::Pending if self.due.is_some_and(|due| due <= Instant::now()) => {
                    self.ending = Some(Err(ErrorCode::ConnectionReadTimeout))
                }
                Poll::Pending => {
                    self.due = self.due.or_else(|| Instant::now().checked_add(self.patience?));
                    return Condition::Woken(self.due);
                }
                Poll::Ready(frame) => match frame.map(|frame| frame.map(Frame::into_data)) {
                    Some(Ok(Ok(piece))) => (self.piece, self.due) = (piece, None),
                    Some(Ok(Err(other))) => {
                        self.ending = other.trailers_ref().map(|trailers| Ok(Some(Fields::received(trailers))))
                    }
                    Some(Err(code)) => self.ending = Some(Err(code)),
                    None => self.ending = Some(Ok(None)),
                },
            }
        }
        Condition::Ready
    }
}

impl Pollable for Reader {
    fn condition(&self, waker: &Waker) -> Condition<'_> {
        lock(&self.0).advance(waker)
    }
}

impl Input for Reader {
    fn read(&self, most: usize, _: &Waiting) -> Outcome<Vec<u8>> {
        let reading = &mut *lock(&self.0);
        reading.advance(Waker::noop());
        match &reading.ending {
            None => Ok(reading.piece.split_to(most.min(reading.piece.len())).to_vec()),
            Some(Ok(_)) => Err(Stop::Closed),
            Some(Err(code)) => Err(Stop::Failed(Cause::Http(code.clone()))),
        }
    }
}

/// The end of a body, whose unread part is passed over.
struct Trailers(Arc<Reader>);

impl Pollable for Trailers {
    fn condition(&self, waker: &Waker) -> Condition<'_> {
        let mut reading = lock(&self.0.0);
        reading.piece.clear();
        match reading.advance(waker) {
            // Each piece goes back to the caller, which looks at its deadline.
            Condition::Ready if reading.ending.is_none() => Condition::Woken(Some(Instant::now())),
            other => other,
        }
    }
}

struct FutureTrailers {
    trailers: Arc<Trailers>,
    is_taken: bool,
}

type TrailersResult = Result<Option<Resource<Fields>>, ErrorCode>;

pub fn add<T: WasiView + 'static>(all: &mut Interfaces<T>) -> Result<()> {
    let mut types = all.named("http/types")?;
    types.resource::<IncomingBody>("incoming-body")?;
    types.resource::<FutureTrailers>("future-trailers")?;
    functions! { types, host:
        "[method]incoming-body.stream"(this: Resource<IncomingBody>) -> InputStream, () {
            let body = host.table.get_mut(&this)?;
            let reader = (!std::mem::replace(&mut body.has_stream, true)).then(|| body.reader.clone()).ok_or(())?;
            host.input(reader)?
        }
        "[static]incoming-body.finish"(this: Resource<IncomingBody>) -> Resource<FutureTrailers> {
            let trailers = Arc::new(Trailers(host.table.delete(this)?.reader));
            host.table.push(FutureTrailers { trailers, is_taken: false })?
        }
        "[method]future-trailers.subscribe"(this: Resource<FutureTrailers>) -> Resource<Subscription> {
            host.subscribe(host.table.get(&this)?.trailers.clone())?
        }
        "[method]future-trailers.get"(this: Resource<FutureTrailers>) -> Option<Result<TrailersResult, ()>> {
            let future = host.table.get_mut(&this)?;
            future.trailers.condition(Waker::noop());
            let ending = lock(&future.trailers.0.0).ending.clone();
            match ending {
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

//! A body that a component reads. Its next piece is fetched only when the last has been read.

use std::error::Error;
use std::sync::{Arc, Mutex};
use std::task::{Context, Poll, Waker};
use std::time::{Duration, Instant};

use hyper::body::{Body, Bytes, Frame};

use super::ErrorCode;
use super::fields::Fields;
use crate::Result;
use crate::wasi::common::poll::{Condition, Pollable, Waiting};
use crate::wasi::common::streams::{Cause, Input, Outcome, Stop};
use crate::wasi::host::lock;

pub struct IncomingBody {
    reader: Arc<Reader>,
    has_stream: bool,
    /// Whether it is known to have nothing.
    pub is_empty: bool,
}

struct Reader(Mutex<Reading>);

type Frames = dyn FnMut(&mut Context) -> Poll<Option<Result<Frame<Bytes>, ErrorCode>>> + Send;
pub type Ending = Result<Option<Fields>, ErrorCode>;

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
        let (is_empty, mut body) = (body.is_end_stream(), Box::pin(body));
        let frames = move |context: &mut Context| {
            let _kept = &connection;
            body.as_mut().poll_frame(context).map_err(|error| ErrorCode::caused_by(&error))
        };
        let reading = Reading { frames: Box::new(frames), piece: Bytes::new(), ending: None, patience, due: None };
        Self { reader: Arc::new(Reader(Mutex::new(reading))), has_stream: false, is_empty }
    }

    /// There is one.
    pub fn stream(&mut self) -> Option<Arc<dyn Input>> {
        if std::mem::replace(&mut self.has_stream, true) { None } else { Some(self.reader.clone()) }
    }

    pub fn finish(self) -> Arc<Trailers> {
        Arc::new(Trailers(self.reader))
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
pub struct Trailers(Arc<Reader>);

impl Trailers {
    /// `None` until it has come.
    pub fn get(&self) -> Option<Ending> {
        self.condition(Waker::noop());
        lock(&self.0.0).ending.clone()
    }
}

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

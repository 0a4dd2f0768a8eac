//! A body that a component writes: a pipe of bounded size, from its stream to whoever sends the message.

use std::error::Error;
use std::future::poll_fn;
use std::pin::Pin;
use std::sync::{Arc, Mutex};
use std::task::{Context, Poll, Waker};

use hyper::HeaderMap;
use hyper::body::{Bytes, Frame, SizeHint};

use super::ErrorCode;
use super::fields::Fields;
use crate::Result;
use crate::wasi::common::poll::{Condition, Pollable, Waiting};
use crate::wasi::common::streams::{Cause, Outcome, Output, Stop};
use crate::wasi::host::lock;

/// The most bytes that wait to be sent.
const CAPACITY: usize = 1 << 20;

struct Pipe(Mutex<Contents>);

struct Contents {
    bytes: Vec<u8>,
    /// How many there have been in all, and how many the headers promise.
    written: u64,
    promised: Option<u64>,
    /// The code for breaking that promise.
    wrong_size: fn(Option<u64>) -> ErrorCode,
    end: End,
    has_reader: bool,
    /// That of the side which waits: the reader of an empty pipe, or the writer of a full one.
    reader: Option<Waker>,
    writer: Option<Waker>,
}

enum End {
    Open,
    Finished(Option<HeaderMap>),
    /// The peer must not take what it got for the whole.
    Broken(ErrorCode),
}

impl Contents {
    fn close(&mut self, end: End) {
        if let End::Open = self.end {
            self.end = end;
            self.reader.take().into_iter().for_each(Waker::wake);
        }
    }

    fn break_promise(&mut self, size: u64) -> ErrorCode {
        let code = (self.wrong_size)(Some(size));
        self.close(End::Broken(code.clone()));
        code
    }
}

/// The body of a message that a component has made, for `hyper`. By default it is empty.
#[derive(Default)]
pub struct Body(Option<Arc<Pipe>>);

/// The component's end.
pub struct OutgoingBody {
    pipe: Arc<Pipe>,
    has_stream: bool,
}

impl Body {
    /// Opens the pipe of a message with these headers, which can be done once.
    pub(in crate::wasi) fn open(
        &mut self,
        headers: &Fields,
        wrong_size: fn(Option<u64>) -> ErrorCode,
    ) -> Result<OutgoingBody, ()> {
        let (promised, end) = (self.0.as_ref().map_or(headers.content_length(), |_| Err(()))?, End::Open);
        let contents = Contents {
            bytes: Vec::new(),
            written: 0,
            promised,
            wrong_size,
            end,
            has_reader: true,
            reader: None,
            writer: None,
        };
        Ok(OutgoingBody { pipe: self.0.insert(Arc::new(Pipe(Mutex::new(contents)))).clone(), has_stream: false })
    }

    pub(in crate::wasi) fn is_open(&self) -> bool {
        self.0.is_some()
    }

    /// Whether the component is known to have left it unfinished.
    pub fn is_broken(&self) -> bool {
        self.0.as_ref().is_some_and(|pipe| matches!(lock(&pipe.0).end, End::Broken(_)))
    }
}

impl hyper::body::Body for Body {
    type Data = Bytes;
    type Error = Box<dyn Error + Send + Sync>;

    fn poll_frame(self: Pin<&mut Self>, context: &mut Context) -> Poll<Option<Result<Frame<Bytes>, Self::Error>>> {
        let Some(mut contents) = self.0.as_ref().map(|pipe| lock(&pipe.0)) else { return Poll::Ready(None) };
        if !contents.bytes.is_empty() {
            contents.writer.take().into_iter().for_each(Waker::wake);
            return Poll::Ready(Some(Ok(Frame::data(std::mem::take(&mut contents.bytes).into()))));
        }
        match &mut contents.end {
            End::Finished(trailers) => Poll::Ready(trailers.take().map(|trailers| Ok(Frame::trailers(trailers)))),
            End::Broken(code) => Poll::Ready(Some(Err(code.clone().into()))),
            End::Open => {
                contents.reader = Some(context.waker().clone());
                Poll::Pending
            }
        }
    }

    fn is_end_stream(&self) -> bool {
        self.size_hint().exact() == Some(0)
    }

    fn size_hint(&self) -> SizeHint {
        match self.0.as_ref().map(|pipe| lock(&pipe.0)) {
            Some(contents) if !matches!(contents.end, End::Finished(None)) => SizeHint::new(),
            contents => SizeHint::with_exact(contents.map_or(0, |contents| contents.bytes.len() as u64)),
        }
    }
}

impl Drop for Body {
    fn drop(&mut self) {
        if let Some(mut contents) = self.0.as_ref().map(|pipe| lock(&pipe.0)) {
            contents.has_reader = false;
            contents.writer.take().into_iter().for_each(Waker::wake);
        }
    }
}

impl OutgoingBody {
    /// There is one.
    pub fn stream(&mut self) -> Option<Arc<dyn Output>> {
        if std::mem::replace(&mut self.has_stream, true) { None } else { Some(self.pipe.clone()) }
    }

    pub fn finish(&self, trailers: Option<&Fields>) -> Result<(), ErrorCode> {
        let mut contents = lock(&self.pipe.0);
        match (&contents.end, contents.written) {
            (End::Broken(code), _) => return Err(code.clone()),
            (_, size) if contents.promised.is_some_and(|promised| promised != size) => {
                return Err(contents.break_promise(size));
            }
            _ => contents.close(End::Finished(trailers.map(Fields::to_map))),
        }
        Ok(())
    }

    /// Ends it so that the peer knows that it is not whole.
    pub fn fail(&self, code: &ErrorCode) {
        lock(&self.pipe.0).close(End::Broken(code.clone()));
    }

    /// Waits until whoever sends it has done with it, and tells whether that took all.
    pub async fn sent(&self) -> bool {
        poll_fn(|context| {
            let mut contents = lock(&self.pipe.0);
            contents.writer = Some(context.waker().clone());
            if contents.has_reader { Poll::Pending } else { Poll::Ready(contents.bytes.is_empty()) }
        })
        .await
    }
}

impl Drop for OutgoingBody {
    fn drop(&mut self) {
        self.fail(&ErrorCode::HttpProtocolError);
    }
}

impl Pollable for Pipe {
    fn condition(&self, waker: &Waker) -> Condition<'_> {
        // The waker is left first, so that room which is made meanwhile is not missed.
        lock(&self.0).writer = Some(waker.clone());
        if let Ok(0) = self.room() { Condition::Woken(None) } else { Condition::Ready }
    }
}

impl Output for Pipe {
    fn room(&self) -> Outcome<usize> {
        let contents = lock(&self.0);
        // A sender that has all that was promised stops reading, and the last write has not failed for that.
        let is_wanted = contents.has_reader || contents.promised == Some(contents.written);
        if is_wanted && matches!(contents.end, End::Open) {
            Ok(CAPACITY - contents.bytes.len())
        } else {
            Err(Stop::Closed)
        }
    }

    fn write(&self, bytes: Vec<u8>, _: &Waiting) -> Outcome<()> {
        let mut contents = lock(&self.0);
        let total = contents.written + bytes.len() as u64;
        if contents.promised.is_some_and(|promised| total > promised) {
            return Err(Stop::Failed(Cause::Http(contents.break_promise(total))));
        }
        contents.written = total;
        if contents.bytes.is_empty() {
            contents.bytes = bytes
        } else {
            contents.bytes.extend(bytes)
        }
        contents.reader.take().into_iter().for_each(Waker::wake);
        Ok(())
    }
}

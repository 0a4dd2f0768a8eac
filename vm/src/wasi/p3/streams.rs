//! The component model's streams and futures, over what 0.2 has its own for. Nothing is read before the component asks for it, and a
//! write ends only when its bytes have been passed on.

use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, ready};

use tokio::sync::oneshot;

use crate::component::{
    Destination, FutureConsumer, FutureReader, Lift, Lower, Source, StreamConsumer, StreamProducer, StreamReader,
    StreamResult, VecBuffer,
};
use crate::wasi::WasiView;
use crate::wasi::common::interface::{Code, Failure, Host, Pending};
use crate::wasi::common::poll::{Pollable, Waiting};
use crate::wasi::common::streams::{Cause, Input, Outcome, Output, Stop};
use crate::wasi::host::SystemError;
use crate::{AsContextMut, Error, Result, StoreContextMut};

/// The most values that are read at once for a reader of the host's.
const BATCH: usize = 64 << 10;

/// A stream, and the future that tells how it ended.
pub type Reading<I, C> = (StreamReader<I>, Ending<C>);
pub type Ending<C> = FutureReader<Result<(), C>>;

/// It gets the cause if a stream fails, and is dropped when that ends in any way.
pub type Report = oneshot::Sender<Cause>;

/// A wait that is kept from one poll to the next.
#[derive(Default)]
struct Wait(Option<Pending<'static, ()>>);

impl Wait {
    fn begin(&mut self, pollable: Arc<dyn Pollable>) {
        self.0 = Some(Box::pin(Waiting::concurrently(pollable)));
    }

    /// Tells whether it has ended, and was not given up to `finish`.
    fn poll(&mut self, context: &mut Context, finish: bool) -> Poll<Result<bool>> {
        let polled = self.0.as_mut().map_or(Poll::Ready(Ok(())), |wait| wait.as_mut().poll(context))?;
        if polled.is_pending() && !finish {
            return Poll::Pending;
        }
        self.0 = None;
        Poll::Ready(Ok(polled.is_ready()))
    }
}

fn stopped(stop: Stop, report: &mut Option<Report>) -> Poll<Result<StreamResult>> {
    match stop {
        Stop::Trap(error) => return Poll::Ready(Err(error)),
        Stop::Failed(cause) => drop(report.take().map(|report| report.send(cause))),
        Stop::Closed => {}
    }
    Poll::Ready(Ok(StreamResult::Dropped))
}

type Step<I> = dyn FnMut(Host, usize) -> Outcome<Vec<I>> + Send;

struct Producer<I> {
    source: Arc<dyn Pollable>,
    step: Box<Step<I>>,
    wait: Wait,
    report: Option<Report>,
}

impl<T: WasiView, I: Send + 'static> StreamProducer<T> for Producer<I> {
    type Item = I;
    type Buffer = VecBuffer<I>;

    fn poll_produce<'a>(
        self: Pin<&mut Self>,
        context: &mut Context,
        mut store: StoreContextMut<'a, T>,
        mut destination: Destination<'a, I, VecBuffer<I>>,
        finish: bool,
    ) -> Poll<Result<StreamResult>> {
        let (this, most) = (self.get_mut(), destination.remaining(&mut store).unwrap_or(BATCH));
        while ready!(this.wait.poll(context, finish))? {
            let host = Host::of(&mut store, true);
            if most == 0 && host.waiting.is_ready(&*this.source)? {
                return Poll::Ready(Ok(StreamResult::Completed));
            }
            match if most == 0 { Ok(Vec::new()) } else { (this.step)(host, most) } {
                Ok(values) if values.is_empty() => this.wait.begin(this.source.clone()),
                Ok(values) => {
                    destination.set_buffer(values.into());
                    return Poll::Ready(Ok(StreamResult::Completed));
                }
                Err(stop) => return stopped(stop, &mut this.report),
            }
        }
        Poll::Ready(Ok(StreamResult::Cancelled))
    }
}

/// A stream of what `step` gives, which is at most so many values. If it has none yet, it is asked again once `source` is ready.
pub fn produce<T: WasiView + 'static, I: Lower + 'static>(
    store: &mut StoreContextMut<T>,
    source: Arc<dyn Pollable>,
    report: Option<Report>,
    step: impl FnMut(Host, usize) -> Outcome<Vec<I>> + Send + 'static,
) -> Result<StreamReader<I>> {
    StreamReader::new(store, Producer { source, step: Box::new(step), wait: Wait::default(), report })
}

/// A report, and the future that tells the component of it.
pub fn ending<T: 'static, C: Code + Lower + 'static>(store: &mut StoreContextMut<T>) -> Result<(Report, Ending<C>)> {
    let (report, failure) = oneshot::channel::<Cause>();
    let code = |cause: Cause| C::of(cause.system().unwrap_or(SystemError::IO.into()));
    Ok((
        report,
        FutureReader::new(
            store,
            async move { Ok::<_, Error>(failure.await.map_or(Ok(()), |cause| Err(code(cause)))) },
        )?,
    ))
}

/// The future of a stream that has failed before it began.
fn failed<T: 'static, C: Lower + 'static>(store: &mut StoreContextMut<T>, failure: Failure<C>) -> Result<Ending<C>> {
    match failure {
        Failure::Code(code) => FutureReader::new(store, async { Ok::<_, Error>(Err(code)) }),
        Failure::Trap(error) => Err(error),
    }
}

/// Such a stream, with that future.
pub fn empty<T: 'static, I: Lower + Unpin + 'static, C: Lower + 'static>(
    store: &mut StoreContextMut<T>,
    failure: Failure<C>,
) -> Result<Reading<I, C>> {
    Ok((StreamReader::new(&mut *store, Vec::new())?, failed(store, failure)?))
}

/// The bytes of an input.
pub fn bytes<T: WasiView + 'static>(
    store: &mut StoreContextMut<T>,
    input: Arc<dyn Input>,
    report: Report,
) -> Result<StreamReader<u8>> {
    produce(store, input.clone(), Some(report), move |host, most| input.read(most, &host.waiting))
}

/// The same with how they end, if the input could be opened.
pub fn read<T: WasiView + 'static, C: Code + Lower + 'static>(
    store: &mut StoreContextMut<T>,
    open: impl FnOnce(Host) -> Result<Arc<dyn Input>, Failure<C>>,
) -> Result<Reading<u8, C>> {
    match open(Host::of(store, true)) {
        Ok(input) => ending(store).and_then(|(report, ending)| Ok((bytes(store, input, report)?, ending))),
        Err(failure) => empty(store, failure),
    }
}

struct Consumer {
    output: Arc<dyn Output>,
    wait: Wait,
    /// Whether it waits for what it has taken of this write to be flushed.
    has_written: bool,
    report: Option<Report>,
}

impl<T: WasiView> StreamConsumer<T> for Consumer {
    type Item = u8;

    fn poll_consume(
        self: Pin<&mut Self>,
        context: &mut Context,
        mut store: StoreContextMut<T>,
        mut source: Source<u8>,
        finish: bool,
    ) -> Poll<Result<StreamResult>> {
        let (this, mut outcome) = (self.get_mut(), StreamResult::Cancelled);
        while outcome == StreamResult::Cancelled && ready!(this.wait.poll(context, finish))? {
            match this.output.room() {
                Err(stop) => return stopped(stop, &mut this.report),
                Ok(0) => this.wait.begin(this.output.clone()),
                Ok(_) if this.has_written || source.remaining(&mut store) == 0 => outcome = StreamResult::Completed,
                Ok(room) => {
                    let bytes = source
                        .reborrow()
                        .as_direct(store.as_context_mut())
                        .remaining()
                        .iter()
                        .take(room)
                        .copied()
                        .collect::<Vec<_>>();
                    let count = bytes.len();
                    if let Err(stop) = this.output.write(bytes, &Host::of(&mut store, true).waiting) {
                        return stopped(stop, &mut this.report);
                    }
                    source.reborrow().as_direct(store.as_context_mut()).mark_read(count);
                    this.has_written = true;
                }
            }
        }
        this.has_written = false;
        Poll::Ready(Ok(outcome))
    }
}

/// Has all of a stream written to an output.
pub fn drain<T: WasiView + 'static>(
    store: &mut StoreContextMut<T>,
    data: StreamReader<u8>,
    output: Arc<dyn Output>,
    report: Report,
) -> Result<()> {
    data.pipe(store, Consumer { output, wait: Wait::default(), has_written: false, report: Some(report) })
}

/// The same with how that ends, if the output could be opened.
pub fn write<T: WasiView + 'static, C: Code + Lower + 'static>(
    store: &mut StoreContextMut<T>,
    data: StreamReader<u8>,
    open: impl FnOnce(Host) -> Result<Arc<dyn Output>, Failure<C>>,
) -> Result<Ending<C>> {
    match open(Host::of(store, true)) {
        Ok(output) => ending(store).and_then(|(report, ending)| drain(store, data, output, report).map(|()| ending)),
        Err(failure) => failed(store, failure),
    }
}

/// Passes a future's value on to one of Rust's.
pub struct Forward<V>(pub Option<oneshot::Sender<V>>);

impl<T, V: Lift + 'static> FutureConsumer<T> for Forward<V> {
    type Item = V;

    fn poll_consume(
        mut self: Pin<&mut Self>,
        _: &mut Context,
        store: StoreContextMut<T>,
        mut source: Source<V>,
        _: bool,
    ) -> Poll<Result<()>> {
        let mut value = None;
        source.read(store, &mut value)?;
        self.0.take().zip(value).map(|(sender, value)| sender.send(value));
        Poll::Ready(Ok(()))
    }
}

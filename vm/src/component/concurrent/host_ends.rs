//! The host's ends of streams and futures: producers and consumers, which are polled whenever the other end reads or writes.

use std::any::Any;
use std::collections::VecDeque;
use std::future::poll_fn;
use std::marker::PhantomData;
use std::pin::Pin;
use std::task::{Context, Poll, ready};

use super::buffers::{Place, Window};
use super::{Destination, OBJECT_BYTES, Scheduler, Source, VecBuffer, WriteBuffer};
use crate::component::Lower;
use crate::error::format_err;
use crate::runtime::Runtime;
use crate::{AsContextMut, Error, Result, StoreContextMut};

/// How a read or a write ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum StreamResult {
    /// Some values were moved, unless there was room for none. There may be more.
    Completed,
    /// Any that were moved are the last.
    Dropped,
    /// It was asked to finish, and did.
    Cancelled,
}

/// The writable end of a stream, in a store whose data is a `D`. It is dropped when the reader is.
pub trait StreamProducer<D>: Send + 'static {
    /// What the stream carries.
    type Item;
    /// An `Option` or a [`VecBuffer`].
    type Buffer: WriteBuffer<Self::Item> + Default;

    /// Gives values to a reader that waits. With `finish`, that has cancelled, and this should end as soon as it loses nothing by that.
    /// An error counts as a trap.
    fn poll_produce<'a>(
        self: Pin<&mut Self>,
        context: &mut Context<'_>,
        store: StoreContextMut<'a, D>,
        destination: Destination<'a, Self::Item, Self::Buffer>,
        finish: bool,
    ) -> Poll<Result<StreamResult>>;
}

/// The readable end of a stream. It is dropped when the writer is, which is how it learns of the end.
pub trait StreamConsumer<D>: Send + 'static {
    /// What the stream carries.
    type Item;

    /// Takes values from a writer, which waits until this is ready, even if they have been taken. Else as [`StreamProducer::poll_produce`].
    fn poll_consume(
        self: Pin<&mut Self>,
        context: &mut Context<'_>,
        store: StoreContextMut<D>,
        source: Source<'_, Self::Item>,
        finish: bool,
    ) -> Poll<Result<StreamResult>>;
}

/// The writable end of a future. Any of Rust's futures that gives a `Result` is one.
pub trait FutureProducer<D>: Send + 'static {
    /// What the future carries.
    type Item;

    /// Gives the value to a reader that waits. Only with `finish` may it give none.
    fn poll_produce(
        self: Pin<&mut Self>,
        context: &mut Context<'_>,
        store: StoreContextMut<D>,
        finish: bool,
    ) -> Poll<Result<Option<Self::Item>>>;
}

/// The readable end of a future.
pub trait FutureConsumer<D>: Send + 'static {
    /// What the future carries.
    type Item;

    /// Takes the value from a writer that waits. Only with `finish` may it leave that.
    fn poll_consume(
        self: Pin<&mut Self>,
        context: &mut Context<'_>,
        store: StoreContextMut<D>,
        source: Source<'_, Self::Item>,
        finish: bool,
    ) -> Poll<Result<()>>;
}

impl<T: Unpin + Send + 'static, D> StreamProducer<D> for Vec<T> {
    type Item = T;
    type Buffer = VecBuffer<T>;

    fn poll_produce<'a>(
        self: Pin<&mut Self>,
        _: &mut Context<'_>,
        _: StoreContextMut<'a, D>,
        mut destination: Destination<'a, T, VecBuffer<T>>,
        _: bool,
    ) -> Poll<Result<StreamResult>> {
        destination.set_buffer(std::mem::take(self.get_mut()).into());
        Poll::Ready(Ok(StreamResult::Dropped))
    }
}

impl<T, E: Into<Error>, D, F: Future<Output = Result<T, E>> + Send + 'static> FutureProducer<D> for F {
    type Item = T;

    fn poll_produce(
        self: Pin<&mut Self>,
        context: &mut Context<'_>,
        _: StoreContextMut<D>,
        finish: bool,
    ) -> Poll<Result<Option<T>>> {
        match self.poll(context) {
            Poll::Pending if finish => Poll::Ready(Ok(None)),
            polled => polled.map(|result| result.map(Some).map_err(Into::into)),
        }
    }
}

/// A future's end, as that of a stream of one value.
pub(super) struct Single<E>(Pin<Box<E>>);

impl<E> Single<E> {
    pub fn new(end: E) -> Self {
        Self(Box::pin(end))
    }
}

impl<D, P: FutureProducer<D, Item: Send + 'static>> StreamProducer<D> for Single<P> {
    type Item = P::Item;
    type Buffer = Option<P::Item>;

    fn poll_produce<'a>(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        store: StoreContextMut<'a, D>,
        mut destination: Destination<'a, P::Item, Option<P::Item>>,
        finish: bool,
    ) -> Poll<Result<StreamResult>> {
        let value = ready!(self.0.as_mut().poll_produce(context, store, finish))?;
        let outcome = if value.is_some() { StreamResult::Dropped } else { StreamResult::Cancelled };
        destination.set_buffer(value);
        Poll::Ready(Ok(outcome))
    }
}

impl<D, C: FutureConsumer<D>> StreamConsumer<D> for Single<C> {
    type Item = C::Item;

    fn poll_consume(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        mut store: StoreContextMut<D>,
        mut source: Source<'_, C::Item>,
        finish: bool,
    ) -> Poll<Result<StreamResult>> {
        ready!(self.0.as_mut().poll_consume(context, store.as_context_mut(), source.reborrow(), finish))?;
        Poll::Ready(Ok(if finish && source.remaining(store) > 0 {
            StreamResult::Cancelled
        } else {
            StreamResult::Dropped
        }))
    }
}

/// A producer or a consumer of any type. It is only ever given its own store, by code that has that exclusively.
pub(super) trait HostEnd {
    fn poll(
        &mut self,
        context: &mut Context,
        runtime: &Runtime,
        peer: Peer,
        finish: bool,
    ) -> Poll<Result<StreamResult>>;

    /// Gives a component the values that a producer has handed over, and tells whether any are left.
    fn deliver(&mut self, _: Window) -> Result<bool> {
        Ok(false)
    }

    /// Those values, as a `VecDeque`, if there are any.
    fn values(&mut self) -> Option<&mut dyn Any> {
        None
    }
}

pub(super) enum Peer<'a> {
    Guest(Window<'a>),
    /// For a consumer, with the producer's values.
    Host(Option<&'a mut dyn Any>),
}

pub(super) struct Producing<D, P: StreamProducer<D>> {
    producer: Pin<Box<P>>,
    values: VecDeque<P::Item>,
    has_ended: bool,
    data: PhantomData<D>,
}

impl<D, P: StreamProducer<D>> Producing<D, P> {
    pub fn new(producer: P) -> Self {
        Self { producer: Box::pin(producer), values: VecDeque::new(), has_ended: false, data: PhantomData }
    }
}

impl<D, P: StreamProducer<D, Item: Lower + 'static>> HostEnd for Producing<D, P> {
    fn poll(
        &mut self,
        context: &mut Context,
        runtime: &Runtime,
        peer: Peer,
        finish: bool,
    ) -> Poll<Result<StreamResult>> {
        if self.has_ended || !self.values.is_empty() {
            return Poll::Ready(Ok(if self.has_ended { StreamResult::Dropped } else { StreamResult::Completed }));
        }
        let place = if let Peer::Guest(window) = peer { Place::Guest(window) } else { Place::Host(&mut self.values) };
        // SAFETY: as the trait says.
        let (store, buffer) = (unsafe { StoreContextMut::from_runtime(runtime) }, &mut P::Buffer::default());
        let outcome = self.producer.as_mut().poll_produce(context, store, Destination { place, buffer }, finish);
        buffer.move_to(&mut self.values);
        self.has_ended = matches!(outcome, Poll::Ready(Ok(StreamResult::Dropped)));
        if outcome.is_pending() && !self.values.is_empty() { Poll::Ready(Ok(StreamResult::Completed)) } else { outcome }
    }

    fn deliver(&mut self, mut window: Window) -> Result<bool> {
        window.fill(&mut self.values).map(|()| !self.values.is_empty())
    }

    fn values(&mut self) -> Option<&mut dyn Any> {
        if self.values.is_empty() { None } else { Some(&mut self.values) }
    }
}

pub(super) struct Consuming<D, C>(pub Pin<Box<C>>, pub PhantomData<D>);

impl<D, C: StreamConsumer<D, Item: 'static>> HostEnd for Consuming<D, C> {
    fn poll(
        &mut self,
        context: &mut Context,
        runtime: &Runtime,
        peer: Peer,
        finish: bool,
    ) -> Poll<Result<StreamResult>> {
        let differs =
            || format_err!("the host reads a stream or a future of its own as another Rust type than it writes");
        let place = match peer {
            Peer::Guest(window) => Place::Guest(window),
            Peer::Host(Some(values)) => Place::Host(values.downcast_mut().ok_or_else(differs)?),
            Peer::Host(None) => Place::Host(&mut VecDeque::new()),
        };
        // SAFETY: as the trait says.
        self.0.as_mut().poll_consume(context, unsafe { StoreContextMut::from_runtime(runtime) }, Source(place), finish)
    }
}

impl Scheduler {
    /// Adds the job for a pipe both of whose ends are the host's. It lets others run after each batch.
    pub(super) fn connect(&'static self, mut producer: Box<dyn HostEnd>, mut consumer: Box<dyn HostEnd>) -> Result<()> {
        let (charge, mut is_consuming) = (self.charge(OBJECT_BYTES)?, false);
        self.jobs.wake(self.add_job(poll_fn(move |context| {
            let _held = &charge;
            if !is_consuming {
                let outcome = ready!(producer.poll(context, self.runtime, Peer::Host(None), false))?;
                is_consuming = producer.values().is_some();
                if !is_consuming && outcome == StreamResult::Dropped {
                    return Poll::Ready(Ok(None));
                }
            }
            if is_consuming
                && ready!(consumer.poll(context, self.runtime, Peer::Host(producer.values()), false))?
                    == StreamResult::Dropped
            {
                return Poll::Ready(Ok(None));
            }
            is_consuming = false;
            context.waker().wake_by_ref();
            Poll::Pending
        })));
        Ok(())
    }
}

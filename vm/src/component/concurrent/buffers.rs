//! Where the host puts the values that it gives a stream, and takes those that it is given.

use std::collections::VecDeque;
use std::io;

use super::Scheduler;
use super::pipes::End;
use crate::component::guest::Guest;
use crate::component::layout::Elements;
use crate::component::{Lift, Lower};
use crate::{AsContextMut, Result, StoreContextMut};

/// The part of a component's buffer that has not been copied yet.
pub struct Window<'a> {
    guest: &'a mut Guest<'static>,
    end: &'a End,
}

impl<'a> Window<'a> {
    pub(super) fn with<R>(scheduler: &Scheduler, end: &End, work: impl FnOnce(Window) -> R) -> Result<R> {
        Ok(work(Window { guest: &mut end.guest(scheduler)?, end }))
    }

    fn reborrow(&mut self) -> Window<'_> {
        Window { guest: self.guest, end: self.end }
    }

    fn room(&self) -> Elements<'a> {
        self.end.places(self.end.progress.get())
    }

    /// Counts at most so many places as copied, and gives them.
    fn take(&mut self, most: usize) -> Elements<'a> {
        let taken = Elements { count: most.min(self.room().count), ..self.room() };
        self.end.progress.update(|done| done + taken.count);
        taken
    }

    fn bytes(&mut self) -> &mut [u8] {
        let room = self.room();
        self.guest.bytes_mut(room.start, room.count).expect("the buffer was checked, and no memory shrinks")
    }

    /// Moves as many of the first values there as fit.
    pub(super) fn fill<T: Lower>(&mut self, values: &mut VecDeque<T>) -> Result<()> {
        let places = self.take(values.len());
        T::lower_all(&values.make_contiguous()[..places.count], self.guest, places)?;
        values.drain(..places.count);
        Ok(())
    }
}

/// The other end of a pipe: a component's buffer, or the values that wait between two ends of the host's.
pub(super) enum Place<'a, T> {
    Guest(Window<'a>),
    Host(&'a mut VecDeque<T>),
}

impl<T> Place<'_, T> {
    fn reborrow(&mut self) -> Place<'_, T> {
        match self {
            Self::Guest(window) => Place::Guest(window.reborrow()),
            Self::Host(values) => Place::Host(values),
        }
    }
}

/// Values that a [`StreamProducer`](super::StreamProducer) hands over.
pub trait WriteBuffer<T>: Send + 'static {
    /// Moves all of them to the end of `values`.
    fn move_to(&mut self, values: &mut VecDeque<T>);
}

/// Room for the values that a [`StreamConsumer`](super::StreamConsumer) takes.
pub trait ReadBuffer<T> {
    /// How many more fit.
    fn remaining_capacity(&self) -> usize;
    /// Adds at most so many.
    fn extend(&mut self, values: impl IntoIterator<Item = T>);
}

/// Any number of values, made from a `Vec`.
#[derive(Debug)]
pub struct VecBuffer<T>(Vec<T>);

impl<T> Default for VecBuffer<T> {
    fn default() -> Self {
        Self(Vec::new())
    }
}

impl<T> From<Vec<T>> for VecBuffer<T> {
    fn from(values: Vec<T>) -> Self {
        Self(values)
    }
}

impl<T: Send + 'static> WriteBuffer<T> for VecBuffer<T> {
    fn move_to(&mut self, values: &mut VecDeque<T>) {
        let mut own = std::mem::take(&mut self.0).into();
        if values.is_empty() { *values = own } else { values.append(&mut own) }
    }
}

impl<T: Send + 'static> WriteBuffer<T> for Option<T> {
    fn move_to(&mut self, values: &mut VecDeque<T>) {
        values.extend(self.take());
    }
}

/// It takes as many as its spare capacity.
impl<T> ReadBuffer<T> for Vec<T> {
    fn remaining_capacity(&self) -> usize {
        self.capacity() - self.len()
    }

    fn extend(&mut self, values: impl IntoIterator<Item = T>) {
        Extend::extend(self, values);
    }
}

impl<T> ReadBuffer<T> for Option<T> {
    fn remaining_capacity(&self) -> usize {
        self.is_none().into()
    }

    fn extend(&mut self, values: impl IntoIterator<Item = T>) {
        *self = self.take().or(values.into_iter().next());
    }
}

/// Where a producer puts its values.
pub struct Destination<'a, T, B> {
    pub(super) place: Place<'a, T>,
    pub(super) buffer: &'a mut B,
}

impl<T, B> Destination<'_, T, B> {
    /// The same, for a shorter time.
    pub fn reborrow(&mut self) -> Destination<'_, T, B> {
        Destination { place: self.place.reborrow(), buffer: self.buffer }
    }

    /// Hands values over. Those for which the reader has no room are kept for its next reads.
    pub fn set_buffer(&mut self, buffer: B) {
        *self.buffer = buffer;
    }

    /// Takes back what was handed over in this poll, or else an empty buffer.
    pub fn take_buffer(&mut self) -> B
    where
        B: Default,
    {
        std::mem::take(self.buffer)
    }

    /// How many values the reader has room for, if it is a component. With 0, it asks only whether there are any.
    pub fn remaining(&self, _store: impl AsContextMut) -> Option<usize> {
        if let Place::Guest(window) = &self.place { Some(window.room().count) } else { None }
    }
}

impl<'a, B> Destination<'a, u8, B> {
    /// The reader's own bytes, to be written in place. For a reader of the host's there are `capacity` of them.
    pub fn as_direct<D>(self, store: StoreContextMut<'a, D>, capacity: usize) -> DirectDestination<'a, D> {
        let spare = vec![0; if let Place::Host(_) = self.place { capacity } else { 0 }];
        DirectDestination { place: self.place, spare, _store: store }
    }
}

/// The bytes that a reader has room for.
pub struct DirectDestination<'a, D> {
    place: Place<'a, u8>,
    spare: Vec<u8>,
    /// So no component runs meanwhile.
    _store: StoreContextMut<'a, D>,
}

impl<D> DirectDestination<'_, D> {
    /// Those that have not been written.
    pub fn remaining(&mut self) -> &mut [u8] {
        if let Place::Guest(window) = &mut self.place { window.bytes() } else { &mut self.spare }
    }

    /// # Panics
    /// If there are not so many.
    pub fn mark_written(&mut self, count: usize) {
        match &mut self.place {
            Place::Guest(window) => assert_eq!(window.take(count).count, count, "there is no room for so many"),
            Place::Host(values) => values.extend(self.spare.drain(..count)),
        }
    }
}

impl<D> io::Write for DirectDestination<'_, D> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.remaining().write(bytes).inspect(|&count| self.mark_written(count))
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// The values that a consumer is offered. Those that it leaves stay with the writer.
pub struct Source<'a, T>(pub(super) Place<'a, T>);

impl<T> Source<'_, T> {
    /// The same, for a shorter time.
    pub fn reborrow(&mut self) -> Source<'_, T> {
        Source(self.0.reborrow())
    }

    /// How many there are. With 0, the writer asks only whether any would be taken.
    pub fn remaining(&self, _store: impl AsContextMut) -> usize {
        match &self.0 {
            Place::Guest(window) => window.room().count,
            Place::Host(values) => values.len(),
        }
    }

    /// Takes as many as `buffer` has room for.
    pub fn read<B: ReadBuffer<T>, S: AsContextMut>(&mut self, _store: S, buffer: &mut B) -> Result<()>
    where
        T: Lift,
    {
        match &mut self.0 {
            Place::Guest(window) => {
                let places = window.take(buffer.remaining_capacity());
                buffer.extend(T::lift_all(window.guest, places)?);
            }
            Place::Host(values) => buffer.extend(values.drain(..values.len().min(buffer.remaining_capacity()))),
        }
        Ok(())
    }
}

impl<'a> Source<'a, u8> {
    /// The writer's own bytes, to be read in place.
    pub fn as_direct<D>(self, store: StoreContextMut<'a, D>) -> DirectSource<'a, D> {
        DirectSource { place: self.0, _store: store }
    }
}

/// The bytes that a writer offers.
pub struct DirectSource<'a, D> {
    place: Place<'a, u8>,
    /// So no component runs meanwhile.
    _store: StoreContextMut<'a, D>,
}

impl<D> DirectSource<'_, D> {
    /// Those that have not been taken.
    pub fn remaining(&mut self) -> &[u8] {
        match &mut self.place {
            Place::Guest(window) => window.bytes(),
            Place::Host(values) => values.make_contiguous(),
        }
    }

    /// # Panics
    /// If there are not so many.
    pub fn mark_read(&mut self, count: usize) {
        match &mut self.place {
            Place::Guest(window) => assert_eq!(window.take(count).count, count, "there are not so many"),
            Place::Host(values) => drop(values.drain(..count)),
        }
    }
}

impl<D> io::Read for DirectSource<'_, D> {
    fn read(&mut self, bytes: &mut [u8]) -> io::Result<usize> {
        self.remaining().read(bytes).inspect(|&count| self.mark_read(count))
    }
}

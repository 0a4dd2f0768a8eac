//! Streams and futures. Both are *pipes*, and a future is one that carries a single value.
//!
//! A pipe holds no values. Whichever end comes first leaves its buffer, and the other copies straight from one memory to the other. If
//! the other end is the host's, a job does that.

use std::cell::{Cell, RefCell};
use std::future::poll_fn;
use std::rc::{Rc, Weak};
use std::task::{Poll, ready};

use super::buffers::Window;
use super::host_ends::{HostEnd, Peer};
use super::jobs::{Ending, JobId};
use super::subtasks::BLOCKED;
use super::waitables::{Kind, Waitable};
use super::{Scheduler, StreamResult, kept};
use crate::Result;
use crate::component::calls::Running;
use crate::component::copying::copy_elements;
use crate::component::guest::Guest;
use crate::component::handles::Entry;
use crate::component::layout::{Elements, Slot};
use crate::component::plan::{Nested, Options};
use crate::component::typed::TypeCheck;
use crate::component::{CanonicalTrap, Type};
use crate::error::bail;

/// The most values in one read or write.
const LONGEST: usize = (1 << 28) - 1;

pub struct Pipe {
    pub(super) origin: Origin,
    is_dropped: Cell<bool>,
    /// The end that has left its buffer.
    pending: RefCell<Weak<Waitable>>,
    pub(super) host: Cell<Option<Box<dyn HostEnd>>>,
    /// Whether the host has, or has had, one of its ends.
    pub(super) is_foreign: Cell<bool>,
    /// What serves the pending end.
    job: Cell<Option<JobId>>,
}

/// Who made it, which says what it carries.
pub(super) enum Origin {
    Guest(&'static Running, Type),
    Host(fn(TypeCheck) -> bool),
}

#[derive(Clone, Copy, PartialEq)]
pub enum Direction {
    Read,
    Write,
}

/// A component's end of one.
pub struct End {
    pipe: Rc<Pipe>,
    instance: &'static Running,
    owner: Nested,
    ty: Type,
    pub direction: Direction,
    state: Cell<State>,
    /// Those of its latest read or write: where the values lie, and how many there is room for.
    buffer: Cell<Option<(Options, usize, usize)>>,
    /// How many have been copied, and how many of those a recording has.
    pub progress: Cell<usize>,
    pub recorded: Cell<usize>,
    outcome: Cell<StreamResult>,
}

#[derive(Clone, Copy, PartialEq)]
enum State {
    Idle,
    Copying,
    Cancelling,
    Done,
}

impl Pipe {
    pub(super) fn new(origin: Origin, host: Option<Box<dyn HostEnd>>) -> Rc<Self> {
        let (is_foreign, (is_dropped, pending, job)) = (matches!(origin, Origin::Host(_)).into(), Default::default());
        Rc::new(Self { origin, is_dropped, pending, host: host.into(), is_foreign, job })
    }

    /// One that stands for the host's in a replay.
    pub(in crate::component) fn replayed() -> Rc<Self> {
        Self::new(Origin::Host(|_| true), None)
    }

    /// The host takes its readable end.
    pub(in crate::component) fn leave_to_host(&self) {
        self.is_foreign.set(true);
    }

    /// One of its ends is dropped.
    pub(super) fn close(&self) {
        self.is_dropped.set(true);
        self.host.take();
        self.pending.take().upgrade().inspect(|other| other.copied(StreamResult::Dropped));
    }

    /// Gives its readable end to a consumer. A component has the other.
    pub(super) fn attach(&self, consumer: Box<dyn HostEnd>) {
        self.host.set(Some(consumer).filter(|_| !self.is_dropped.get()));
        // A write of which an earlier reader took a part has ended, and its event gives the buffer back at any time.
        if let Some(writer) = self.pending.take().upgrade().filter(|writer| !writer.has_event()) {
            self.pending.replace(Rc::downgrade(&writer));
            writer.serve_by_host().into_iter().for_each(|job| writer.scheduler.jobs.wake(job));
        }
    }
}

impl End {
    fn is_future(&self) -> bool {
        matches!(self.ty, Type::Future(_))
    }

    pub fn is(&self, ty: &Type, direction: Direction) -> bool {
        self.direction == direction && self.ty == *ty
    }

    fn length(&self) -> usize {
        self.buffer.get().map_or(0, |(.., length)| length)
    }

    fn remaining(&self) -> usize {
        self.length() - self.progress.get()
    }

    /// The places of its buffer from this one on.
    pub fn places(&self, first: usize) -> Elements<'_> {
        let (ty, start) = (&self.ty.parts()[0].ty, self.buffer.get().map_or(0, |(_, start, _)| start));
        Elements { ty, start: start + first * ty.size(), count: self.length() - first }
    }

    pub fn guest(&self, scheduler: &Scheduler) -> Result<Guest<'static>> {
        Guest::new(scheduler.runtime, self.instance, self.buffer.get().expect("it is copying").0)
    }

    fn check_idle(&self) -> Result<(), CanonicalTrap> {
        match self.state.get() {
            State::Idle => Ok(()),
            State::Done => Err(CanonicalTrap::Finished),
            State::Copying | State::Cancelling => Err(CanonicalTrap::Busy),
        }
    }

    /// The code and the payload of its event. With that, the component has its buffer back.
    pub fn report(&self, own: &Waitable) -> [u32; 2] {
        if std::ptr::eq(self.pipe.pending.borrow().as_ptr(), own) {
            self.pipe.pending.take();
        }
        let outcome = match self.outcome.get() {
            StreamResult::Completed if !self.is_future() && self.state.get() == State::Cancelling => {
                StreamResult::Cancelled
            }
            outcome => outcome,
        };
        let is_done = outcome == StreamResult::Dropped || self.is_future() && outcome == StreamResult::Completed;
        self.state.set(if is_done { State::Done } else { State::Idle });
        let (code, count) = if self.is_future() { (4, 0) } else { (2, self.progress.get() as u32) };
        [code + self.direction as u32, count << 4 | outcome as u32]
    }
}

impl Scheduler {
    fn add_end(
        &'static self,
        instance: &Running,
        owner: Nested,
        ty: &Type,
        direction: Direction,
        pipe: Rc<Pipe>,
    ) -> Result<u32> {
        // SAFETY: the store owns it.
        let (instance, ty) = (unsafe { kept(instance) }, ty.clone());
        let ((buffer, progress, recorded), state, outcome) =
            (Default::default(), State::Idle.into(), StreamResult::Completed.into());
        let end = Waitable::new(
            self,
            Kind::End(End { pipe, instance, owner, ty, direction, state, buffer, progress, recorded, outcome }),
        )?;
        end.index.set(instance.nested[owner.0].handles.borrow_mut().add(self.runtime, Entry::Waitable(end.clone()))?);
        Ok(end.index.get())
    }

    /// `stream.new` and `future.new`. They give the readable end's index, and above that the writable one's.
    pub(super) fn new_pipe(&'static self, instance: &Running, owner: Nested, ty: &Type) -> Result<u64> {
        self.close_dropped_readers();
        self.settle()?;
        // SAFETY: the store owns it.
        let pipe = Pipe::new(Origin::Guest(unsafe { kept(instance) }, ty.clone()), None);
        let end = |direction| self.add_end(instance, owner, ty, direction, pipe.clone()).map(u64::from);
        Ok(end(Direction::Read)? | end(Direction::Write)? << 32)
    }
}

impl Guest<'_> {
    /// Takes a readable end from it.
    pub(in crate::component) fn read_reader(&mut self, slot: Slot) -> Result<Rc<Pipe>> {
        let (index, mut handles) =
            (self.read_bits(slot)? as u32, self.instance.nested[self.options.owner.0].handles.borrow_mut());
        let waitable = handles.waitable(index, |it| it.is_end(slot.ty, Direction::Read))?;
        waitable.end().check_idle().and(waitable.check_alone())?;
        handles.free(index);
        Ok(waitable.end().pipe.clone())
    }

    pub(in crate::component) fn write_reader(&mut self, slot: Slot, pipe: Rc<Pipe>) -> Result<()> {
        let index =
            Scheduler::of(self.runtime).add_end(self.instance, self.options.owner, slot.ty, Direction::Read, pipe)?;
        self.write_bits(slot, index.into())
    }
}

impl Waitable {
    pub(super) fn is_end(&self, ty: &Type, direction: Direction) -> bool {
        matches!(&self.kind, Kind::End(end) if end.is(ty, direction))
    }

    pub(super) fn end(&self) -> &End {
        let Kind::End(end) = &self.kind else { unreachable!("it is an end") };
        end
    }

    /// A read or a write, of `length` values at `start`.
    pub(super) fn copy(self: &Rc<Self>, options: Options, start: usize, length: usize) -> Result<u32> {
        let (end, ty) = (self.end(), self.end().places(0).ty);
        end.check_idle().and_then(|()| if options.is_async { Ok(()) } else { self.check_alone() })?;
        if length > LONGEST {
            return Err(CanonicalTrap::TooLong.into());
        }
        let start = if length * ty.size() > 0 { start } else { 0 };
        end.buffer.set(Some((options, start, length)));
        end.guest(self.scheduler)?.check_place(start, length * ty.size(), ty.alignment())?;
        end.progress.set(0);
        end.recorded.set(0);
        end.state.set(State::Copying);
        self.scheduler.close_dropped_readers();
        if self.begin_with_host() || !end.pipe.is_foreign.get() {
            self.meet()?;
        }
        self.conclude(options.is_async)
    }

    fn conclude(self: &Rc<Self>, is_async: bool) -> Result<u32> {
        self.scheduler.settle()?;
        if is_async && !self.has_event() {
            return Ok(BLOCKED);
        }
        Ok(self.wait(&self.end().instance.nested[self.end().owner.0].turns)?.0[2])
    }

    /// Copies to or from the other end if that is waiting, and otherwise waits for it.
    fn meet(self: &Rc<Self>) -> Result<()> {
        let (own, pipe) = (self.end(), &self.end().pipe);
        if pipe.is_dropped.get() {
            self.copied(StreamResult::Dropped);
            return Ok(());
        }
        let waiting = pipe.pending.borrow().upgrade();
        let Some(waiting) = waiting else {
            pipe.pending.replace(Rc::downgrade(self));
            return self.serve_by_host().map_or(Ok(()), |job| self.scheduler.jobs.poll(job));
        };
        let (other, ty) = (waiting.end(), own.places(0).ty);
        let is_number = ty.is_plain() && ty.parts().is_empty();
        if std::ptr::eq(own.instance, other.instance) && own.owner == other.owner && !is_number {
            return Err(CanonicalTrap::SameInstance.into());
        }
        // A write of nothing asks whether anyone reads, so even a read of nothing answers it.
        let is_answered = own.direction == Direction::Write && own.length() == 0 && other.length() == 0;
        if other.remaining() == 0 && !is_answered {
            pipe.pending.replace(Rc::downgrade(self));
            waiting.copied(StreamResult::Completed);
            return Ok(());
        }
        if let count @ 1.. = own.remaining().min(other.remaining()) {
            let [from, to] = if own.direction == Direction::Write { [own, other] } else { [other, own] };
            let [source, target] = [from, to].map(|end| Elements { count, ..end.places(end.progress.get()) });
            copy_elements(&mut from.guest(self.scheduler)?, source, &mut to.guest(self.scheduler)?, target)?;
            [from, to].iter().for_each(|end| end.progress.update(|done| done + count));
            if own.is_future() {
                pipe.pending.take();
            }
            waiting.copied(StreamResult::Completed);
        }
        self.copied(StreamResult::Completed);
        Ok(())
    }

    /// Gives it an event.
    pub(super) fn copied(self: &Rc<Self>, outcome: StreamResult) {
        self.end().outcome.set(outcome);
        self.notify();
        if self.end().pipe.is_foreign.get() {
            self.record_copy(outcome);
        }
    }

    /// Makes a job for this read or write, if the host has the other end.
    fn serve_by_host(self: &Rc<Self>) -> Option<JobId> {
        let (own, pipe) = (self.clone(), &self.end().pipe);
        pipe.host.set(Some(pipe.host.take()?));
        let job = self.scheduler.add_job(poll_fn(move |context| {
            let end = own.end();
            let (mut host, finish) =
                (end.pipe.host.take().expect("the host has an end"), end.state.get() == State::Cancelling);
            let outcome = Window::with(own.scheduler, end, |it| {
                host.poll(context, own.scheduler.runtime, Peer::Guest(it), finish)
            })?;
            end.pipe.host.set(Some(host));
            let (outcome, own) = (ready!(outcome)?, own.clone());
            Poll::Ready(Ok(Some(Box::new(move || own.served(outcome)) as Ending)))
        }));
        pipe.job.set(Some(job));
        Some(job)
    }

    fn served(self: &Rc<Self>, mut outcome: StreamResult) -> Result<()> {
        let (end, pipe) = (self.end(), &self.end().pipe);
        let mut host = pipe.host.take().expect("the host has an end");
        if Window::with(self.scheduler, end, |window| host.deliver(window))?? {
            outcome = StreamResult::Completed;
        }
        let has_progress = end.progress.get() > 0;
        pipe.pending.take();
        pipe.job.take();
        pipe.is_dropped.set(outcome == StreamResult::Dropped);
        pipe.host.set(Some(host).filter(|_| !pipe.is_dropped.get()));
        self.copied(match outcome {
            _ if end.is_future() && has_progress => StreamResult::Completed,
            StreamResult::Completed if has_progress || end.length() == 0 => outcome,
            StreamResult::Dropped if !end.is_future() || end.direction == Direction::Write => outcome,
            _ if end.state.get() == State::Cancelling && !pipe.is_dropped.get() => StreamResult::Cancelled,
            _ => bail!("the host's end of a stream or a future was ready, but had moved no value"),
        });
        Ok(())
    }

    /// Asks for its buffer back.
    pub(super) fn cancel_copy(self: &Rc<Self>, is_async: bool) -> Result<u32> {
        let end = self.end();
        if end.state.replace(State::Cancelling) != State::Copying {
            return Err(CanonicalTrap::NothingToCancel.into());
        }
        if !is_async || self.has_waiter() {
            self.check_alone()?;
        }
        match end.pipe.job.get() {
            _ if self.has_event() || end.pipe.is_foreign.get() && self.scheduler.is_replaying() => {}
            Some(job) => self.scheduler.jobs.poll(job)?,
            None => {
                end.pipe.pending.take();
                self.copied(StreamResult::Cancelled);
            }
        }
        self.conclude(is_async)
    }

    /// Comes before it leaves its table.
    pub(super) fn drop_end(self: &Rc<Self>) -> Result<()> {
        let end = self.end();
        match end.check_idle() {
            Err(CanonicalTrap::Busy) => return Err(CanonicalTrap::Busy.into()),
            Ok(()) if end.is_future() && end.direction == Direction::Write => {
                return Err(CanonicalTrap::NeverWritten.into());
            }
            _ => self.join(None)?,
        }
        end.pipe.close();
        self.scheduler.settle()
    }
}

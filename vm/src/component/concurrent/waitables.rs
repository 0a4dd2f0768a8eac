//! What a task can wait for, and the sets through which it waits for several.

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::rc::{Rc, Weak};

use super::pipes::End;
use super::subtasks::Subtask;
use super::tasks::{Task, Wait};
use super::turns::Turns;
use super::{Charge, OBJECT_BYTES, Scheduler};
use crate::Result;
use crate::component::CanonicalTrap;

/// Its kind, the index of its waitable, and what has happened to that.
#[derive(Clone, Copy)]
pub struct Event(pub [u32; 3]);

impl Event {
    pub const NONE: Self = Self([0; 3]);
    pub const CANCELLED: Self = Self([6, 0, 0]);
}

pub struct Waitable {
    pub(super) scheduler: &'static Scheduler,
    pub(super) kind: Kind,
    /// Its index among its instance's handles.
    pub(in crate::component) index: Cell<u32>,
    /// When its event came, if it has one.
    event: Cell<Option<u64>>,
    /// The number of the call, the read or the write that it last began.
    pub(super) start: Cell<u64>,
    set: RefCell<Option<Rc<WaitableSet>>>,
    /// The task that waits for it alone.
    waiter: RefCell<Option<Weak<Task>>>,
    _charge: Charge,
}

pub(super) enum Kind {
    Subtask(Box<Subtask>),
    End(End),
}

pub struct WaitableSet {
    members: Cell<usize>,
    /// Those that have events, by when these came.
    due: RefCell<BTreeMap<u64, Weak<Waitable>>>,
    waiters: RefCell<BTreeMap<usize, Weak<Task>>>,
    _charge: Charge,
}

impl Waitable {
    pub(super) fn new(scheduler: &'static Scheduler, kind: Kind) -> Result<Rc<Self>> {
        let (index, event, start, set, waiter) = Default::default();
        Ok(Rc::new(Self {
            scheduler,
            kind,
            index,
            event,
            start,
            set,
            waiter,
            _charge: scheduler.charge(OBJECT_BYTES)?,
        }))
    }

    pub(super) fn has_event(&self) -> bool {
        self.event.get().is_some()
    }

    /// Says that it has an event. What that is, is read when it is taken.
    pub(super) fn notify(self: &Rc<Self>) {
        self.event.set(self.event.get().or_else(|| Some(self.scheduler.tick())));
        self.waiter.borrow().iter().filter_map(Weak::upgrade).for_each(|task| task.wake());
        if let (Some(set), Some(time)) = (&*self.set.borrow(), self.event.get()) {
            set.due.borrow_mut().insert(time, Rc::downgrade(self));
            set.waiters.borrow().values().filter_map(Weak::upgrade).for_each(|task| task.wake());
        }
    }

    pub(super) fn take_event(&self) -> Result<Event> {
        if let (Some(set), Some(time)) = (&*self.set.borrow(), self.event.take()) {
            set.due.borrow_mut().remove(&time);
        }
        let [code, payload] = match &self.kind {
            Kind::Subtask(subtask) => subtask.report(self.scheduler)?,
            Kind::End(end) => end.report(self),
        };
        Ok(Event([code, self.index.get(), payload]))
    }

    /// Leaves the set that it is in, if any, for this one.
    pub(super) fn join(self: &Rc<Self>, set: Option<Rc<WaitableSet>>) -> Result<(), CanonicalTrap> {
        if self.has_waiter() {
            return Err(CanonicalTrap::InWaitableSet);
        }
        set.iter().for_each(|new| new.members.update(|count| count + 1));
        if let Some(old) = self.set.replace(set) {
            old.members.update(|count| count - 1);
            self.event.get().and_then(|time| old.due.borrow_mut().remove(&time));
        }
        if self.has_event() {
            self.notify();
        }
        Ok(())
    }

    /// It can be moved, or waited for by itself, only if nothing else may wait for it.
    pub(super) fn check_alone(&self) -> Result<(), CanonicalTrap> {
        if self.set.borrow().is_none() && !self.has_waiter() { Ok(()) } else { Err(CanonicalTrap::InWaitableSet) }
    }

    pub(super) fn has_waiter(&self) -> bool {
        self.waiter.borrow().is_some()
    }

    pub(super) fn set_waiter(&self, task: Option<&Rc<Task>>) {
        self.waiter.replace(task.map(Rc::downgrade));
    }

    /// Takes its event, for which the current task blocks if there is none yet.
    pub(super) fn wait(self: &Rc<Self>, turns: &Turns) -> Result<Event> {
        if !self.has_event() {
            turns.current().ok_or(CanonicalTrap::CannotBlock)?.block(Wait::One(self.clone()))?;
            self.set_waiter(None);
        }
        self.take_event()
    }
}

impl WaitableSet {
    pub(super) fn new(scheduler: &Scheduler) -> Result<Rc<Self>> {
        let (members, due, waiters) = Default::default();
        Ok(Rc::new(Self { members, due, waiters, _charge: scheduler.charge(OBJECT_BYTES)? }))
    }

    pub(super) fn has_event(&self) -> bool {
        !self.due.borrow().is_empty()
    }

    /// The oldest.
    pub(super) fn take_event(&self) -> Result<Event> {
        let first = self.due.borrow().values().next().and_then(Weak::upgrade);
        first.map_or(Ok(Event::NONE), |waitable| waitable.take_event())
    }

    pub(super) fn add_waiter(&self, task: &Rc<Task>) {
        self.waiters.borrow_mut().insert(task.key(), Rc::downgrade(task));
        if self.has_event() {
            task.wake();
        }
    }

    pub(super) fn remove_waiter(&self, task: &Task) {
        self.waiters.borrow_mut().remove(&task.key());
    }

    pub(super) fn check_unused(&self) -> Result<(), CanonicalTrap> {
        if self.members.get() == 0 && self.waiters.borrow().is_empty() { Ok(()) } else { Err(CanonicalTrap::SetInUse) }
    }
}

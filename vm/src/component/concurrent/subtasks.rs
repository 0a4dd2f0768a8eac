//! A component's call of an `async` function, as the caller sees it.

use std::cell::{Cell, RefCell};
use std::pin::Pin;
use std::rc::{Rc, Weak};

use super::jobs::{Ending, JobId};
use super::tasks::{Caller, Task};
use super::waitables::{Kind, Waitable};
use super::{Scheduler, kept};
use crate::Result;
use crate::component::CanonicalTrap;
use crate::component::calls::{HostCall, Running};
use crate::component::copying::copy;
use crate::component::guest::{Guest, Ledger};
use crate::component::handles::Entry;
use crate::component::journal::take_handles;
use crate::component::layout::{MOST_FLAT_PARAMS, Slot};
use crate::component::linker::Starter;
use crate::component::plan::{Lifted, Options};
use crate::component::types::ComponentFunc;

/// The results of one of the host's functions, which this writes.
pub type Answer = Box<dyn FnOnce(&mut Guest, Slot) -> Result<()> + Send>;
pub type PendingAnswer = Pin<Box<dyn Future<Output = Result<Answer>> + Send>>;

/// What an operation gives if it has not ended.
pub const BLOCKED: u32 = u32::MAX;

/// What an async call gives that has ended at once.
pub const RETURNED: u64 = Status::Returned as u64;

pub struct Subtask {
    instance: &'static Running,
    options: Options,
    ty: &'static ComponentFunc,
    /// The core arguments, and in the end the core result.
    flat: Cell<[u64; MOST_FLAT_PARAMS + 1]>,
    /// Its loans last until the caller has been told of its end.
    ledger: RefCell<Option<Ledger>>,
    status: Cell<Status>,
    callee: RefCell<Callee>,
}

#[derive(Clone, Copy, PartialEq, PartialOrd)]
enum Status {
    Starting,
    Started,
    Returned,
    CancelledBeforeStarted,
    CancelledBeforeReturned,
}

enum Callee {
    Task(Weak<Task>),
    /// A replay has no job.
    Host(Option<JobId>),
    AskedToCancel,
}

impl Subtask {
    /// Lends the caller's side of the call.
    fn with_guest<R>(&self, scheduler: &Scheduler, work: impl FnOnce(&mut Guest<'static>) -> Result<R>) -> Result<R> {
        let mut guest = Guest::new(scheduler.runtime, self.instance, self.options)?
            .with_ledger(self.ledger.take().unwrap_or_default());
        guest.flat = self.flat.get();
        let result = work(&mut guest)?;
        self.flat.set(guest.flat);
        self.ledger.replace(Some(guest.into_ledger()));
        Ok(result)
    }

    fn has_ended(&self) -> bool {
        self.status.get() >= Status::Returned
    }

    /// The code and the payload of its event.
    pub fn report(&self, scheduler: &Scheduler) -> Result<[u32; 2]> {
        if let Some(ledger) = self.ledger.borrow_mut().take_if(|_| self.has_ended()) {
            Guest::new(scheduler.runtime, self.instance, self.options)?.with_ledger(ledger);
        }
        Ok([1, self.status.get() as u32])
    }
}

impl Scheduler {
    /// `guest` has the core arguments. This gives the core result, if the call has one.
    pub(in crate::component) fn call_component(&'static self, guest: &Guest, function: &Lifted) -> Result<u64> {
        let waitable = self.subtask(guest, &function.ty)?;
        let task = Task::new(self, guest.instance, function, Caller::Guest(waitable.clone()))?;
        waitable.subtask().callee.replace(Callee::Task(Rc::downgrade(&task)));
        task.start(Some(guest.options.owner))?;
        waitable.after_start()
    }

    /// The same for a function of the host's.
    pub(in crate::component) fn call_host(
        &'static self,
        guest: &Guest,
        ty: &ComponentFunc,
        start: &Starter,
    ) -> Result<u64> {
        let waitable = self.subtask(guest, ty)?;
        let (subtask, own, ty) = (waitable.subtask(), waitable.clone(), waitable.subtask().ty);
        subtask.status.set(Status::Started);
        if waitable.begin_with_host() {
            let (answer, charge) = subtask.with_guest(self, |guest| {
                let (arguments, results) = (guest.arguments(ty)?, guest.results(ty)?);
                Ok((start(&mut HostCall { guest, ty, arguments, results })?, self.charge(guest.lifted_bytes)?))
            })?;
            let job = self.add_job(async move {
                let (answer, _charge) = (self.lending(answer).await?, charge);
                Ok(Some(Box::new(move || own.answer(answer)) as Ending))
            });
            subtask.callee.replace(Callee::Host(Some(job)));
            self.jobs.poll(job)?;
        } else {
            subtask.with_guest(self, |guest| take_handles(guest, guest.arguments(ty)?))?;
        }
        self.settle()?;
        waitable.after_start()
    }

    fn subtask(&'static self, guest: &Guest, ty: &ComponentFunc) -> Result<Rc<Waitable>> {
        // SAFETY: the store owns the instance, and that keeps its plan.
        let (instance, ty) = unsafe { (kept(guest.instance), kept(ty)) };
        let (flat, ledger) = (guest.flat.into(), Some(Ledger::default()).into());
        let (status, callee) = (Status::Starting.into(), Callee::Host(None).into());
        Waitable::new(
            self,
            Kind::Subtask(Box::new(Subtask { instance, options: guest.options, ty, flat, ledger, status, callee })),
        )
    }
}

impl Waitable {
    fn subtask(&self) -> &Subtask {
        let Kind::Subtask(subtask) = &self.kind else { unreachable!("it is a subtask") };
        subtask
    }

    /// A synchronous call waits for the end. An async one gives its status, with a handle unless it has ended already.
    fn after_start(self: &Rc<Self>) -> Result<u64> {
        let subtask = self.subtask();
        let state = &subtask.instance.nested[subtask.options.owner.0];
        self.take_event()?;
        if !subtask.options.is_async {
            return self.wait_for_end().map(|()| subtask.flat.get()[0]);
        }
        if !subtask.has_ended() {
            self.index.set(state.handles.borrow_mut().add(self.scheduler.runtime, Entry::Waitable(self.clone()))?);
        }
        Ok((self.index.get() << 4 | subtask.status.get() as u32).into())
    }

    fn wait_for_end(self: &Rc<Self>) -> Result<()> {
        let subtask = self.subtask();
        while subtask.ledger.borrow().is_some() {
            self.wait(&subtask.instance.nested[subtask.options.owner.0].turns)?;
        }
        Ok(())
    }

    fn advance(self: &Rc<Self>, status: Status) {
        self.subtask().status.set(status);
        self.notify();
    }

    pub(super) fn give_arguments(self: &Rc<Self>, callee: &mut Guest, slot: Slot) -> Result<()> {
        let subtask = self.subtask();
        subtask.with_guest(self.scheduler, |guest| copy(guest, guest.arguments(subtask.ty)?, callee, slot))?;
        self.advance(Status::Started);
        Ok(())
    }

    pub(super) fn take_results(self: &Rc<Self>, callee: &mut Guest, slot: Slot) -> Result<()> {
        self.finish(|guest, results| copy(callee, slot, guest, results))
    }

    fn answer(self: &Rc<Self>, answer: Answer) -> Result<()> {
        self.finish(|guest, results| answer(guest, results).map(|()| self.record_results(guest, results)))
    }

    /// `write` writes its results.
    pub(super) fn finish(self: &Rc<Self>, write: impl FnOnce(&mut Guest, Slot) -> Result<()>) -> Result<()> {
        let subtask = self.subtask();
        subtask.with_guest(self.scheduler, |guest| write(guest, guest.results(subtask.ty)?))?;
        self.advance(Status::Returned);
        Ok(())
    }

    pub(super) fn end_cancelled(self: &Rc<Self>) {
        let has_started = self.subtask().status.get() == Status::Started;
        self.advance(if has_started { Status::CancelledBeforeReturned } else { Status::CancelledBeforeStarted });
    }

    /// `subtask.cancel`. A job is dropped at once.
    pub(super) fn cancel_subtask(self: &Rc<Self>, is_async: bool) -> Result<u32> {
        let subtask = self.subtask();
        if !is_async {
            self.check_alone()?;
        }
        match subtask.callee.replace(Callee::AskedToCancel) {
            Callee::AskedToCancel => return Err(CanonicalTrap::NothingToCancel.into()),
            _ if subtask.ledger.borrow().is_none() => return Err(CanonicalTrap::NothingToCancel.into()),
            _ if subtask.has_ended() => {}
            Callee::Task(task) => {
                task.upgrade().ok_or(CanonicalTrap::CannotEnter)?.ask_to_cancel(subtask.options.owner)?
            }
            Callee::Host(job) => {
                job.into_iter().for_each(|job| self.scheduler.jobs.remove(job));
                self.end_cancelled();
            }
        }
        if is_async && !subtask.has_ended() {
            return Ok(BLOCKED);
        }
        self.wait_for_end().map(|()| subtask.status.get() as u32)
    }

    /// `subtask.drop`.
    pub(super) fn drop_subtask(self: &Rc<Self>) -> Result<(), CanonicalTrap> {
        if self.subtask().ledger.borrow().is_some() { Err(CanonicalTrap::SubtaskUnresolved) } else { self.join(None) }
    }
}

//! The host's futures that a store polls, and how other threads reach it.

use std::cell::RefCell;
use std::pin::Pin;
use std::sync::{Arc, Mutex};
use std::task::{Context, Poll, Wake, Waker};

use hashbrown::{HashMap, HashSet};

use super::Scheduler;
use crate::Result;
use crate::sys::lock;

/// What is left to do when a job's future is ready. It may run a component's code and be suspended there, which a poll may not.
pub type Ending = Box<dyn FnOnce() -> Result<()>>;

type Work = Pin<Box<dyn Future<Output = Result<Option<Ending>>>>>;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct JobId(u64);

#[derive(Default)]
pub struct Jobs {
    /// One is taken out while it is polled.
    all: RefCell<HashMap<JobId, Option<(Work, Waker)>>>,
    pub inbox: Arc<Inbox>,
}

#[derive(Default)]
pub struct Inbox(Mutex<Mail>);

#[derive(Default)]
struct Mail {
    woken: Vec<JobId>,
    /// The keys of the readable ends that the host has dropped.
    closed: Vec<usize>,
    /// That of the event loop, while it has nothing to do.
    sleeper: Option<Waker>,
}

impl Inbox {
    fn post(&self, write: impl FnOnce(&mut Mail)) {
        let mut mail = lock(&self.0);
        write(&mut mail);
        let sleeper = mail.sleeper.take();
        drop(mail);
        sleeper.into_iter().for_each(Waker::wake);
    }

    pub fn close(&self, key: usize) {
        self.post(|mail| mail.closed.push(key));
    }

    pub fn take_closed(&self) -> Vec<usize> {
        std::mem::take(&mut lock(&self.0).closed)
    }

    /// It is ready if there is mail.
    pub fn poll(&self, waker: &Waker) -> Poll<()> {
        let mut mail = lock(&self.0);
        if mail.woken.is_empty() && mail.closed.is_empty() {
            mail.sleeper = Some(waker.clone());
            return Poll::Pending;
        }
        Poll::Ready(())
    }
}

struct JobWaker(Arc<Inbox>, JobId);

impl Wake for JobWaker {
    fn wake(self: Arc<Self>) {
        self.0.post(|mail| mail.woken.push(self.1));
    }
}

impl Scheduler {
    /// It is not polled until it is woken, or someone polls it.
    pub(super) fn add_job(&self, work: impl Future<Output = Result<Option<Ending>>> + 'static) -> JobId {
        let id = JobId(crate::component::resources::unique_number());
        let waker = Arc::new(JobWaker(self.jobs.inbox.clone(), id)).into();
        self.jobs.all.borrow_mut().insert(id, Some((Box::pin(work), waker)));
        id
    }
}

impl Jobs {
    pub fn is_empty(&self) -> bool {
        self.all.borrow().is_empty()
    }

    pub fn wake(&self, id: JobId) {
        self.inbox.post(|mail| mail.woken.push(id));
    }

    /// It does nothing for a job that has ended.
    pub fn poll(&self, id: JobId) -> Result<()> {
        let taken = self.all.borrow_mut().get_mut(&id).and_then(Option::take);
        let Some((mut work, waker)) = taken else { return Ok(()) };
        let Poll::Ready(ending) = work.as_mut().poll(&mut Context::from_waker(&waker)) else {
            if let Some(place) = self.all.borrow_mut().get_mut(&id) {
                *place = Some((work, waker));
            }
            return Ok(());
        };
        drop(work);
        self.remove(id);
        ending?.map_or(Ok(()), |ending| ending())
    }

    pub fn poll_woken(&self) -> Result<()> {
        let woken = std::mem::take(&mut lock(&self.inbox.0).woken);
        // A job that wakes itself twice in each poll must not be polled twice for that.
        let mut polled = HashSet::new();
        woken.iter().filter(|&&id| woken.len() == 1 || polled.insert(id)).try_for_each(|&id| self.poll(id))
    }

    pub fn remove(&self, id: JobId) {
        let removed = self.all.borrow_mut().remove(&id);
        drop(removed);
    }

    pub fn clear(&self) {
        drop(self.all.take());
    }
}

//! Waiting no longer than the store's deadline, nor past the end of its program's threads.

use rustix::event::PollFd;

use super::clocks::timespec;
use super::{Error, Nanoseconds, Result, SystemError};
use crate::{Engine, StoreContext, ThreadGroup};

/// The time between two looks at the epoch. Advancing that is one atomic addition, which wakes nobody.
const CHECK_INTERVAL: Nanoseconds = 5_000_000;

/// The epoch at which an operation must stop waiting, if its engine has interruption; and the group at whose end it must.
#[derive(Default)]
pub struct Deadline(Option<(Engine, u64)>, Option<ThreadGroup>);

impl Deadline {
    #[inline]
    pub fn of<T>(store: &StoreContext<'_, T>) -> Self {
        Self(store.epoch_deadline().map(|epoch| (store.engine().clone(), epoch)), store.thread_group())
    }

    /// Whether there is one. Then no system call may block, other than [`Deadline::wait`].
    pub(super) fn is_set(&self) -> bool {
        self.0.is_some() || self.has_threads()
    }

    /// Whether other threads may be using the same descriptors.
    pub(super) fn has_threads(&self) -> bool {
        self.1.is_some()
    }

    /// When it is to be looked at again.
    #[cfg(feature = "wasi-p2")]
    pub fn next_check(&self) -> Option<std::time::Instant> {
        self.is_set().then(|| std::time::Instant::now() + std::time::Duration::from_nanos(CHECK_INTERVAL))
    }

    /// Whether another thread has ended the program.
    #[inline]
    pub fn has_ended(&self) -> bool {
        self.1.as_ref().is_some_and(ThreadGroup::has_ended)
    }

    pub fn check(&self) -> Result {
        let has_passed = self.0.as_ref().is_some_and(|(engine, epoch)| engine.current_epoch() >= *epoch);
        if has_passed || self.has_ended() { Err(Error::DeadlinePassed) } else { Ok(()) }
    }

    /// Waits until one of `watched` is ready, and tells whether one is. It takes at most `timeout`, and may give up
    /// sooner.
    pub fn wait(&self, watched: &mut [PollFd<'_>], timeout: Option<Nanoseconds>) -> Result<bool> {
        let timeout = timeout.into_iter().chain(self.is_set().then_some(CHECK_INTERVAL)).min();
        let ready = rustix::event::poll(watched, timeout.map(timespec).as_ref());
        self.check()?;
        match ready {
            Err(SystemError::INTR) => Ok(false),
            ready => Ok(ready? > 0),
        }
    }
}

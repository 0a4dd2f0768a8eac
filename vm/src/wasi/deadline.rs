//! Waiting no longer than the store's deadline.

use std::sync::atomic::Ordering::Relaxed;

use rustix::event::PollFd;

use super::clocks::timespec;
use super::failure::{Failure, Outcome};
use crate::Engine;
use crate::runtime::Runtime;

/// The nanoseconds between two looks at the epoch. Advancing that is one atomic addition, which wakes nobody.
const SLICE: u64 = 5_000_000;

/// The epoch at which a call must stop waiting, if its engine has interruption.
#[derive(Default)]
pub(super) struct Deadline(Option<(Engine, u64)>);

impl Deadline {
    #[inline]
    pub fn of(runtime: &Runtime) -> Self {
        Self(runtime.engine.config().epoch_interruption.then(|| (runtime.engine.clone(), runtime.deadline.get())))
    }

    /// Whether there is one. Then no system call may block, other than [`Deadline::wait`].
    pub fn is_set(&self) -> bool {
        self.0.is_some()
    }

    pub fn check(&self) -> Outcome {
        let has_passed = self.0.as_ref().is_some_and(|(engine, epoch)| engine.epoch().load(Relaxed) >= *epoch);
        if has_passed { Err(Failure::Interrupted) } else { Ok(()) }
    }

    /// Waits until one of `watched` is ready, and tells whether one is. It takes at most `timeout` nanoseconds, and may
    /// give up sooner.
    pub fn wait(&self, watched: &mut [PollFd<'_>], timeout: Option<u64>) -> Outcome<bool> {
        let timeout = timeout.into_iter().chain(self.is_set().then_some(SLICE)).min();
        let ready = rustix::event::poll(watched, timeout.map(timespec).as_ref());
        self.check()?;
        match ready {
            Err(rustix::io::Errno::INTR) => Ok(false),
            ready => Ok(ready? > 0),
        }
    }
}

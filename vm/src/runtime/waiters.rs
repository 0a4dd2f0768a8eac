//! `wait` and `notify`.
//!
//! A shared memory has a queue of waiters for each address, under one lock. A waiter compares the value and joins its queue under that
//! lock, so a notify that follows a write either finds it there, or it has seen the write. It then sleeps with the lock released.
//!
//! Most notifies find nobody, and so first read a count of the waiters without the lock. A waiter raises that before it reads the
//! value, and a notify reads it after a fence, so one of the two sees the other.

use std::collections::VecDeque;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst, fence};
use std::sync::{Arc, Condvar, Mutex, PoisonError};
use std::time::{Duration, Instant};

use hashbrown::HashMap;

use super::SharedBytes;
use crate::Trap;
use crate::sys::{lock, racy};

/// How a wait ended. `as u32` gives the result of the Wasm instruction.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum WaitResult {
    /// A notify woke it.
    Ok = 0,
    /// The memory did not hold the expected value, so it did not sleep.
    Mismatch = 1,
    /// Its time ran out.
    TimedOut = 2,
}

#[derive(Default)]
pub(super) struct Waiters {
    /// At least as many as are in the queues.
    count: AtomicUsize,
    queues: Mutex<HashMap<u64, VecDeque<Arc<Sleeper>>>>,
}

/// What one waiter at a time sleeps on. It is not a thread's own, since an async call may change threads.
#[derive(Default)]
pub(crate) struct Sleeper {
    /// Set as it is taken from its queue, under the lock of that.
    is_notified: AtomicBool,
    is_roused: Mutex<bool>,
    roused: Condvar,
}

impl Sleeper {
    /// Ends its sleep, or its next. The waiter then looks why.
    pub(super) fn rouse(&self) {
        *self.is_roused.lock().unwrap_or_else(PoisonError::into_inner) = true;
        self.roused.notify_one();
    }

    /// It holds no lock of [`crate::sys`], which would keep every thread from forking.
    fn sleep(&self, longest: Option<Duration>) {
        let (is_roused, sleeps) = (self.is_roused.lock().unwrap_or_else(PoisonError::into_inner), |it: &mut bool| !*it);
        *match longest {
            Some(time) => {
                self.roused.wait_timeout_while(is_roused, time, sleeps).unwrap_or_else(PoisonError::into_inner).0
            }
            None => self.roused.wait_while(is_roused, sleeps).unwrap_or_else(PoisonError::into_inner),
        } = false;
    }
}

/// What a waiter waits on, and for how long at most.
#[derive(Clone, Copy)]
pub(crate) struct Wait {
    pub address: u64,
    pub width: u32,
    pub expected: u64,
    pub timeout: Option<Duration>,
}

impl SharedBytes {
    /// `look_up` is called before each sleep. It may end the wait with a trap, or say how soon it is to be called again.
    pub fn wait(
        &self,
        Wait { address, width, expected, timeout }: Wait,
        sleeper: &Arc<Sleeper>,
        mut look_up: impl FnMut() -> Result<Option<Duration>, Trap>,
    ) -> Result<WaitResult, Trap> {
        let (place, waiters) = (self.locate_aligned(address, width)?, &self.waiters);
        // SAFETY: the place is in the memory, and aligned.
        if !waiters.enter(address, sleeper, || unsafe { racy::load_atomic(place, width) } == expected) {
            return Ok(WaitResult::Mismatch);
        }
        let end = timeout.and_then(|timeout| Instant::now().checked_add(timeout));
        let mut outcome = Ok(());
        while outcome.is_ok() && !sleeper.is_notified.load(SeqCst) {
            match end.map(|end| end.saturating_duration_since(Instant::now())) {
                Some(Duration::ZERO) => break,
                left => outcome = look_up().map(|soon| sleeper.sleep(left.into_iter().chain(soon).min())),
            }
        }
        let result = waiters.leave(address, sleeper);
        outcome.map(|()| result)
    }

    /// Wakes the first `count` waiters at an address, and gives how many there were.
    pub fn notify(&self, address: u64, count: u32) -> Result<u32, Trap> {
        self.locate_aligned(address, 4)?;
        fence(SeqCst);
        if self.waiters.count.load(SeqCst) == 0 {
            return Ok(0);
        }
        let mut queues = lock(&self.waiters.queues);
        let Some(queue) = queues.get_mut(&address) else { return Ok(0) };
        let woken: Vec<_> = queue.drain(..queue.len().min(count as usize)).collect();
        if queue.is_empty() {
            queues.remove(&address);
        }
        woken.iter().for_each(|sleeper| sleeper.is_notified.store(true, SeqCst));
        self.waiters.count.fetch_sub(woken.len(), SeqCst);
        drop(queues);
        woken.iter().for_each(|sleeper| sleeper.rouse());
        Ok(woken.len() as u32)
    }
}

impl Waiters {
    /// Joins a queue if `is_expected`, and tells whether it did.
    fn enter(&self, address: u64, sleeper: &Arc<Sleeper>, is_expected: impl FnOnce() -> bool) -> bool {
        let mut queues = lock(&self.queues);
        self.count.fetch_add(1, SeqCst);
        if !is_expected() {
            self.count.fetch_sub(1, SeqCst);
            return false;
        }
        sleeper.is_notified.store(false, SeqCst);
        queues.entry(address).or_default().push_back(sleeper.clone());
        true
    }

    /// A notify that has counted this waiter wins over its timeout.
    fn leave(&self, address: u64, sleeper: &Arc<Sleeper>) -> WaitResult {
        let is_notified = || sleeper.is_notified.load(SeqCst);
        let Some(mut queues) = (!is_notified()).then(|| lock(&self.queues)).filter(|_| !is_notified()) else {
            return WaitResult::Ok;
        };
        let queue = queues.get_mut(&address).expect("a waiter is in its queue until it is notified");
        queue.retain(|other| !Arc::ptr_eq(other, sleeper));
        if queue.is_empty() {
            queues.remove(&address);
        }
        self.count.fetch_sub(1, SeqCst);
        WaitResult::TimedOut
    }
}

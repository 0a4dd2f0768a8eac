//! How a thread of the pool waits for work.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::thread::{self, Thread};
use std::time::{Duration, Instant};

use super::has_one_core;

/// How long a thread looks out for work before it sleeps. Waking it costs the program a system call of some microseconds, and
/// a program that is warming up makes requests about this often.
const POLLING: Duration = Duration::from_micros(100);

/// It only says when to look at the queue, whose lock orders all else.
pub(super) struct Parker {
    thread: Thread,
    is_called: AtomicBool,
}

impl Parker {
    pub fn for_this_thread() -> Arc<Self> {
        Arc::new(Self { thread: thread::current(), is_called: AtomicBool::new(false) })
    }

    /// Waits for a call, for at most `longest`. It may return without one.
    pub fn park(&self, longest: Option<Duration>) {
        let start = Instant::now();
        while !has_one_core() && !self.is_called.load(Relaxed) && start.elapsed() < POLLING {
            thread::yield_now();
        }
        // A call that the polling saw is still pending here, so this returns at once.
        longest.map_or_else(thread::park, thread::park_timeout);
        self.is_called.store(false, Relaxed);
    }

    pub fn call(&self) {
        self.thread.unpark();
        self.is_called.store(true, Relaxed);
    }
}

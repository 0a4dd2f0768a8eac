//! The compilations that wait, and the thread that does them. The program never waits for it.

use std::cmp::Ordering;
use std::collections::BinaryHeap;
use std::sync::{Arc, Condvar, Mutex, PoisonError, Weak};
use std::thread;
use std::time::Duration;

use patchpoint_optimizer::EnteredAt;

use super::Code;
use super::pace::Pace;
use crate::Tier;
use crate::engine::lock;

/// An engine's queue. Its thread starts with the first request, and ends once the engine is gone.
#[derive(Default)]
pub(crate) struct Queue(Arc<Shared>);

#[derive(Default)]
struct Shared {
    waiting: Mutex<Waiting>,
    changed: Condvar,
}

#[derive(Default)]
struct Waiting {
    requests: BinaryHeap<Request>,
    has_thread: bool,
    /// Whether the thread must be woken, which costs a system call.
    is_asleep: bool,
    is_closed: bool,
}

pub(super) struct Request {
    pub priority: u64,
    /// About what compiling so many bytes for tier 1 takes.
    pub cost: u64,
    pub code: Weak<Code>,
    pub work: Work,
}

pub(super) enum Work {
    Compile {
        function: u32,
        tier: Tier,
        entry: EnteredAt,
    },
    /// See [`Code::prepare`].
    #[cfg(native)]
    Prepare,
}

impl Queue {
    pub(super) fn has_backlog(&self) -> bool {
        !lock(&self.0.waiting).requests.is_empty()
    }

    pub(super) fn push(&self, request: Request) {
        let mut waiting = lock(&self.0.waiting);
        if !waiting.has_thread {
            let shared = self.0.clone();
            waiting.has_thread = thread::Builder::new().name("patchpoint".into()).spawn(move || shared.serve()).is_ok();
        }
        if !waiting.has_thread {
            // Where no thread can be had, a pause is better than staying slow.
            drop(waiting);
            return request.run();
        }
        waiting.requests.push(request);
        if std::mem::take(&mut waiting.is_asleep) {
            drop(waiting);
            self.0.changed.notify_one();
        }
    }
}

impl Drop for Queue {
    fn drop(&mut self) {
        lock(&self.0.waiting).is_closed = true;
        self.0.changed.notify_one();
    }
}

impl Shared {
    fn serve(&self) {
        let mut pace = Pace::starting_now();
        while let Some(request) = self.next(&pace) {
            pace.spend(request.cost);
            request.run();
        }
    }

    fn next(&self, pace: &Pace) -> Option<Request> {
        let mut waiting = lock(&self.waiting);
        while !waiting.is_closed {
            waiting = match waiting.requests.peek().map(|first| pace.delay(first.cost)) {
                Some(None) => return waiting.requests.pop(),
                // Something cheaper may come first meanwhile.
                Some(Some(delay)) => {
                    let delay = delay.min(Duration::from_millis(4));
                    self.changed.wait_timeout(waiting, delay).unwrap_or_else(PoisonError::into_inner).0
                }
                None => {
                    waiting.is_asleep = true;
                    self.changed.wait(waiting).unwrap_or_else(PoisonError::into_inner)
                }
            };
        }
        None
    }
}

impl Request {
    fn run(self) {
        let Some(code) = self.code.upgrade() else { return };
        // If the module is dropped meanwhile, this is the last owner of its code.
        let is_wanted = &|| Arc::strong_count(&code) > 1;
        match self.work {
            Work::Compile { function, tier, entry } => {
                code.compile(&code.functions[function as usize], tier, entry, is_wanted)
            }
            #[cfg(native)]
            Work::Prepare => code.prepare(is_wanted),
        }
    }
}

impl Ord for Request {
    fn cmp(&self, other: &Self) -> Ordering {
        self.priority.cmp(&other.priority)
    }
}

impl PartialOrd for Request {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq for Request {
    fn eq(&self, other: &Self) -> bool {
        self.priority == other.priority
    }
}

impl Eq for Request {}

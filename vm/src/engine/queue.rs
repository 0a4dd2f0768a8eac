//! The work that waits to be done in the background, and the thread that does it. The program never waits for it.

use std::cmp::Ordering;
use std::collections::BinaryHeap;
use std::sync::{Arc, Mutex};
use std::thread::{self, Thread};

use super::pace::Pace;
use crate::sys::{fork, lock};

/// An engine's queue. Its thread starts with the first request in each process, and ends once the engine is gone.
#[derive(Default)]
pub(crate) struct Queue(Arc<Mutex<Waiting>>);

#[derive(Default)]
struct Waiting {
    requests: BinaryHeap<Request>,
    /// The thread, and the [generation](fork::generation) that started it. A child process does not inherit it.
    thread: Option<(Thread, u32)>,
    is_closed: bool,
}

pub(crate) struct Request {
    /// The highest goes first.
    pub priority: u64,
    /// About what compiling so many bytes for tier 1 takes.
    pub cost: u64,
    pub work: Box<dyn FnOnce() + Send>,
}

impl Queue {
    pub(crate) fn has_backlog(&self) -> bool {
        !lock(&self.0).requests.is_empty()
    }

    pub(crate) fn push(&self, request: Request) {
        let mut waiting = lock(&self.0);
        if waiting.own_thread().is_none() {
            let shared = self.0.clone();
            let spawned = thread::Builder::new().name("patchpoint".into()).spawn(move || serve(&shared));
            waiting.thread = spawned.ok().map(|handle| (handle.thread().clone(), fork::generation()));
        }
        let Some(thread) = waiting.own_thread().cloned() else {
            // Where no thread can be had, a pause is better than staying slow.
            drop(waiting);
            return (request.work)();
        };
        waiting.requests.push(request);
        drop(waiting);
        thread.unpark();
    }
}

impl Drop for Queue {
    fn drop(&mut self) {
        let mut waiting = lock(&self.0);
        waiting.is_closed = true;
        waiting.own_thread().into_iter().for_each(Thread::unpark);
    }
}

impl Waiting {
    fn own_thread(&self) -> Option<&Thread> {
        self.thread.as_ref().filter(|(_, generation)| *generation == fork::generation()).map(|(thread, _)| thread)
    }
}

fn serve(queue: &Mutex<Waiting>) {
    let mut pace = Pace::starting_now();
    loop {
        // A request that has left the queue is finished or abandoned before a fork, or the child would wait for it.
        let (delay, mut waiting) = (fork::delay(), lock(queue));
        if waiting.is_closed {
            return;
        }
        let wait = waiting.requests.peek().map(|first| pace.delay(first.cost));
        let due = (wait == Some(None)).then(|| waiting.requests.pop()).flatten();
        drop(waiting);
        if let Some(request) = due {
            pace.spend(request.cost);
            (request.work)();
            continue;
        }
        drop(delay);
        // Each new request wakes it, since one that is cheaper may be due sooner.
        wait.flatten().map_or_else(thread::park, thread::park_timeout);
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

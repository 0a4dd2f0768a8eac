//! The work that waits to be done in the background, and the pool of threads that does it. The program never waits for it.
//!
//! The first request in each process starts a thread. Each thread keeps the memory of its largest compilation, which may be
//! megabytes. So another starts only when all are busy, each has a backlog, and much has been compiled: a small program has one
//! however many cores there are. All end once the engine is gone.

use std::cmp::Ordering;
use std::collections::BinaryHeap;
use std::sync::{Arc, Mutex};
use std::thread;

use super::pace::{Pace, cores};
use super::parker::Parker;
use crate::sys::{Guard, fork, lock};

/// The unfinished [cost](Request::cost) for each thread that counts as a backlog: some milliseconds of work.
const BACKLOG: u64 = 30_000;

/// The cost of all requests so far that earns the pool each further thread: about a tenth of a second of work.
const COST_FOR_A_THREAD: u64 = 500_000;

/// The most threads by default. One program does not find hot functions faster than these compile them.
const MOST_THREADS: usize = 16;

/// An engine's queue.
pub(crate) struct Queue {
    waiting: Arc<Mutex<Waiting>>,
    /// The size that the settings give the pool. Up to that, a thread starts for any request that would have to wait.
    chosen_threads: Option<usize>,
    /// It is asked only once there is work, since the first answer takes several system calls.
    cores: fn() -> usize,
}

#[derive(Default)]
struct Waiting {
    requests: BinaryHeap<Request>,
    /// The sum of their costs.
    cost: u64,
    pool: Option<Pool>,
    is_closed: bool,
}

/// The threads of one process. A child does not inherit them.
struct Pool {
    /// The [generation](fork::generation) that started them.
    generation: u32,
    threads: usize,
    /// Those that are parked. The last goes first, since its memory is the likeliest to be in a cache.
    idle: Vec<Arc<Parker>>,
    /// The cost of the requests that the others are doing.
    running_cost: u64,
    pace: Pace,
}

pub(crate) struct Request {
    /// The highest goes first.
    pub priority: u64,
    /// About what compiling so many bytes for tier 1 takes. It is 0 for work that is done ahead of the program.
    pub cost: u64,
    pub work: Box<dyn FnOnce() + Send>,
}

impl Queue {
    pub(super) fn new(chosen_threads: Option<usize>) -> Self {
        Self { waiting: Arc::default(), chosen_threads, cores }
    }

    /// Whether a compilation is waiting.
    pub(crate) fn has_backlog(&self) -> bool {
        lock(&self.waiting).cost > 0
    }

    /// Whether a request of a higher priority is waiting.
    pub(crate) fn has_any_above(&self, priority: u64) -> bool {
        lock(&self.waiting).requests.peek().is_some_and(|first| first.priority > priority)
    }

    pub(crate) fn push(&self, request: Request) {
        let mut waiting = lock(&self.waiting);
        let waiting_cost = waiting.cost + request.cost;
        let pool = waiting.pool();
        let idle = pool.idle.pop();
        if idle.is_none() && self.wants_another_thread(pool, &request, waiting_cost) {
            let shared = self.waiting.clone();
            let spawned = thread::Builder::new().name("patchpoint".into()).spawn(move || serve(&shared));
            pool.threads += usize::from(spawned.is_ok());
        }
        if pool.threads == 0 {
            // Where no thread can be had, a pause is better than staying slow.
            drop(waiting);
            return (request.work)();
        }
        waiting.cost = waiting_cost;
        waiting.requests.push(request);
        drop(waiting);
        idle.iter().for_each(|idle| idle.call());
    }

    /// Whether a pool whose threads are all busy should grow. By default it leaves one core to the program.
    fn wants_another_thread(&self, pool: &Pool, request: &Request, waiting_cost: u64) -> bool {
        if let Some(most) = self.chosen_threads {
            return pool.threads < most;
        }
        let threads = pool.threads as u64;
        let is_earned = waiting_cost + pool.running_cost >= threads * BACKLOG
            && waiting_cost + pool.pace.spent() >= threads * COST_FOR_A_THREAD;
        // Work that is done ahead of the program is of no use later, so it is worth a second thread at once.
        pool.threads < (self.cores)().saturating_sub(1).clamp(1, MOST_THREADS)
            && (is_earned || (request.cost == 0 && threads < 2))
    }
}

impl Drop for Queue {
    fn drop(&mut self) {
        let mut waiting = lock(&self.waiting);
        waiting.is_closed = true;
        waiting.pool().idle.iter().for_each(|idle| idle.call());
    }
}

impl Waiting {
    /// This process's pool.
    fn pool(&mut self) -> &mut Pool {
        let generation = fork::generation();
        self.pool.take_if(|pool| pool.generation != generation);
        self.pool.get_or_insert_with(|| Pool {
            generation,
            threads: 0,
            idle: Vec::new(),
            running_cost: 0,
            pace: Pace::starting_now(),
        })
    }
}

fn serve(queue: &Mutex<Waiting>) {
    let this = Parker::for_this_thread();
    let mut waiting = lock(queue);
    while !waiting.is_closed {
        let first = waiting.requests.peek().map(|first| first.cost);
        let wait = first.map(|cost| waiting.pool().pace.delay(cost));
        if wait == Some(None) {
            waiting = do_first(queue, waiting);
            continue;
        }
        // A new request wakes it, since one that is cheaper may be due sooner.
        waiting.pool().idle.push(this.clone());
        drop(waiting);
        this.park(wait.flatten());
        waiting = lock(queue);
        waiting.pool().idle.retain(|idle| !Arc::ptr_eq(idle, &this));
    }
}

/// Does the first request, with the queue unlocked meanwhile.
fn do_first<'q>(queue: &'q Mutex<Waiting>, mut waiting: Guard<'q, Waiting>) -> Guard<'q, Waiting> {
    let Some(Request { cost, work, .. }) = waiting.requests.pop() else { return waiting };
    waiting.cost -= cost;
    waiting.pool().running_cost += cost;
    waiting.pool().pace.spend(cost);
    // A request that has left the queue is finished or abandoned before a fork, or the child would wait for it.
    let delay = fork::delay();
    drop(waiting);
    work();
    drop(delay);
    let mut waiting = lock(queue);
    waiting.pool().running_cost -= cost;
    waiting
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

#[cfg(test)]
mod tests {
    use std::sync::{RwLock, mpsc};

    use super::*;

    /// How many threads a queue has once it is given requests of these costs, of which none ends meanwhile.
    fn threads_for(chosen_threads: Option<usize>, cores: fn() -> usize, costs: &[u64]) -> usize {
        let (queue, gate, (done, all_done)) =
            (Queue { waiting: Arc::default(), chosen_threads, cores }, Arc::new(RwLock::new(())), mpsc::channel());
        let closed = gate.write().unwrap();
        for &cost in costs {
            let (gate, done) = (gate.clone(), done.clone());
            let work = Box::new(move || done.send(gate.read().is_ok()).unwrap());
            queue.push(Request { priority: 0, cost, work });
        }
        let threads = lock(&queue.waiting).pool().threads;
        drop((closed, done));
        assert_eq!(all_done.iter().count(), costs.len());
        threads
    }

    #[test]
    fn threads_start_as_the_backlog_calls_for_them() {
        assert_eq!(threads_for(None, || 8, &[]), 0);
        assert_eq!(threads_for(None, || 8, &[BACKLOG; 10]), 1);
        assert_eq!(threads_for(None, || 8, &[COST_FOR_A_THREAD / 10; 25]), 3);
        assert_eq!(threads_for(None, || 8, &[0; 5]), 2);
    }

    #[test]
    fn one_core_is_left_to_the_program() {
        let costs = [COST_FOR_A_THREAD; 2 * MOST_THREADS];
        let all_cores: [fn() -> usize; 4] = [|| 1, || 2, || 8, || 100];
        assert_eq!(all_cores.map(|cores| threads_for(None, cores, &costs)), [1, 1, 7, MOST_THREADS]);
    }

    #[test]
    fn a_chosen_size_is_reached_and_not_passed() {
        assert_eq!(threads_for(Some(8), || 2, &[1; 3]), 3);
        assert_eq!(threads_for(Some(8), || 2, &[1; 50]), 8);
    }
}

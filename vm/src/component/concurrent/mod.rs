//! The async half of the component model: many calls in progress in one store, of which one runs at a time.
//!
//! ```text
//!  host ── call ──► task ── async call ──► subtask ──► a task of another instance, or a job of the host's
//!                    │ ▲                      │
//!            waits   ▼ │ event                ▼ joins
//!                  waitable set ◄── joins ── an end of a pipe, which is a stream or a future
//! ```
//!
//! A *task* is a call of an `async` function of a component, and a *job* is a future of the host's. The event loop runs whichever
//! is ready. A task has a stack only while it runs or is blocked in the middle of its code, so one that waits between two calls of
//! its callback takes a few hundred bytes. A call of a function that is not `async` is no task, and may not block.
//!
//! All this belongs to the store, and moves between threads only with it. So it is made of `Rc`s, and the host's own handles are numbers.

// What components do.
mod builtins;
mod pipes;
mod subtasks;
mod tasks;
mod turns;
mod waitables;

// What runs it.
mod event_loop;
mod jobs;
mod replay;

// What the host uses.
mod accessor;
mod buffers;
mod host_ends;
mod readers;

use std::cell::{Cell, RefCell};
use std::collections::VecDeque;
use std::rc::{Rc, Weak};
use std::task::Waker;

use hashbrown::HashMap;
use slab::Slab;

pub use self::accessor::{Access, Accessor, AccessorTask, AsAccessor, JoinHandle};
pub use self::buffers::{Destination, DirectDestination, DirectSource, ReadBuffer, Source, VecBuffer, WriteBuffer};
pub use self::builtins::Builtin;
pub use self::host_ends::{FutureConsumer, FutureProducer, StreamConsumer, StreamProducer, StreamResult};
use self::jobs::Jobs;
pub use self::pipes::{Direction, Pipe};
pub use self::readers::{FutureAny, FutureReader, StreamAny, StreamReader};
pub use self::subtasks::{Answer, PendingAnswer, RETURNED};
use self::tasks::Task;
pub use self::turns::Turns;
pub use self::waitables::{Waitable, WaitableSet};
use super::resources::HostState;
use crate::Result;
use crate::runtime::Runtime;

/// What a task, a job or a waitable counts for against the limit on its store's size.
const OBJECT_BYTES: usize = 512;

/// What a store keeps for all this, from when it is first needed.
pub struct Scheduler {
    runtime: &'static Runtime,
    tasks: RefCell<Slab<Rc<Task>>>,
    /// Those that may be able to go on.
    woken: RefCell<VecDeque<Rc<Task>>>,
    jobs: Jobs,
    /// The pipes whose readable ends the host holds.
    claimed: RefCell<Slab<Rc<Pipe>>>,
    /// Whether the event loop is, or a task that a call outside it has started.
    is_running: Cell<bool>,
    /// Those who wait for the last task to end.
    watchers: RefCell<Vec<Waker>>,
    /// How many tasks have stacks.
    stacks: Cell<usize>,
    /// The bytes that all this takes, and the most that it has taken, which the limiter has counted.
    bytes: Rc<Cell<usize>>,
    most_bytes: Cell<usize>,
    /// These number the events, and the calls, reads and writes that the host may complete.
    clock: Cell<u64>,
    begun: Cell<u64>,
    /// In a replay, those by their numbers.
    awaited: RefCell<HashMap<u64, Weak<Waitable>>>,
}

// SAFETY: every `Rc` of it is in the store or on a stack that the store owns, and all that it has of the host's is `Send`.
unsafe impl Send for Scheduler {}

/// A part of a store, for another part to keep.
///
/// # Safety
/// The store must own `part`, and whatever keeps the result. No `Drop` may use it once [`Scheduler::abandon`] has run for the last time.
unsafe fn kept<T: ?Sized>(part: &T) -> &'static T {
    // SAFETY: the caller's.
    unsafe { &*std::ptr::from_ref(part) }
}

impl Scheduler {
    /// It must not be kept outside the store.
    pub(super) fn of(runtime: &Runtime) -> &'static Self {
        let new = || {
            runtime.before_drop.set(Some(|runtime| Self::of(runtime).abandon()));
            Self {
                // SAFETY: the store owns both.
                runtime: unsafe { kept(runtime) },
                tasks: RefCell::default(),
                woken: RefCell::default(),
                jobs: Jobs::default(),
                claimed: RefCell::default(),
                is_running: Cell::new(false),
                watchers: RefCell::default(),
                stacks: Cell::new(0),
                bytes: Rc::default(),
                most_bytes: Cell::new(0),
                clock: Cell::new(0),
                begun: Cell::new(0),
                awaited: RefCell::default(),
            }
        };
        // SAFETY: only this module's objects keep it, and the store owns those.
        unsafe { kept(HostState::of(runtime).scheduler.get_or_init(new)) }
    }

    fn tick(&self) -> u64 {
        self.clock.update(|time| time + 1);
        self.clock.get()
    }

    fn charge(&self, bytes: usize) -> Result<Charge> {
        let total = self.bytes.get().saturating_add(bytes);
        if total > self.most_bytes.get() {
            self.runtime.limiter.count_bytes((total - self.most_bytes.get()) as u64)?;
            self.most_bytes.set(total);
        }
        self.bytes.set(total);
        Ok(Charge(self.bytes.clone(), bytes))
    }
}

/// Bytes that count until this is dropped.
struct Charge(Rc<Cell<usize>>, usize);

impl Drop for Charge {
    fn drop(&mut self) {
        self.0.update(|total| total - self.1);
    }
}

//! What running code works on: instances, memories, tables, the heap and stacks.
//!
//! A [`Runtime`] owns all of these until it is dropped, and they refer to each other by [`Handle`]; only the objects in
//! its heap are freed sooner. They change through shared references, since Wasm and the host call each other to any
//! depth, and compiled code writes them directly.

mod arrays;
mod atomics;
mod builtins;
mod constants;
mod context;
mod counting;
mod export;
mod fiber;
mod flat_table;
mod fuel;
mod functions;
mod group;
mod handle;
mod heap;
mod instantiate;
mod limiter;
mod memory;
mod native_fields;
mod pauses;
mod resource_limiter;
mod resumables;
mod segments;
mod shared_memory;
mod stacks;
mod table;
mod tag;
mod task;
mod waiters;
mod words;

use std::any::Any;
use std::cell::{Cell, RefCell};
use std::ptr::NonNull;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use hashbrown::HashSet;

pub(crate) use arrays::copy_elements;
pub(crate) use builtins::run_builtin;
pub(crate) use context::Context;
pub(crate) use counting::Counting;
pub(crate) use export::{Export, GlobalWords};
pub(crate) use fiber::{Fiber, Resumption, Step, Suspension};
pub(crate) use functions::{Body, FunctionReference, HostFunction, Target};
pub(crate) use group::Group;
pub(crate) use handle::{Handle, Objects, address_of, part_at};
pub(crate) use heap::{Held, HostValue, Object, descriptor_of, passes_cast};
pub(crate) use instantiate::instantiate;
pub(crate) use memory::LinearMemory;
pub(crate) use native_fields::{StubAddresses, native_layout};
pub use pauses::UpdateDeadline;
pub(crate) use resource_limiter::DEFAULT_COUNT;
pub use resource_limiter::ResourceLimiter;
pub(crate) use resumables::Ticket;
pub(crate) use shared_memory::SharedBytes;
pub(crate) use table::TableData;
pub(crate) use tag::TagData;
pub(crate) use task::NativeFrames;
#[cfg(tail_calls)]
pub(crate) use task::SavedRegisters;
pub(crate) use task::{RunningFrame, Task};
pub(crate) use waiters::Wait;
pub use waiters::WaitResult;
pub(crate) use words::Words;

use self::group::Membership;
use self::heap::{Heap, Roots};
use self::limiter::Limiter;
use self::pauses::Pauses;
use self::resumables::Resumables;
use self::task::Failure;
use self::words::MOST_WORDS;
use crate::code::{Code, Place};
use crate::{DefinedType, Engine, Error, ThrownException, Trap};

/// The part of a store that does not depend on the host's data.
#[repr(C)]
pub(crate) struct Runtime {
    pub task: Task,
    pub id: StoreId,
    pub engine: Engine,
    pub membership: Membership,
    pub objects: Objects,
    pub roots: Roots,
    pub limiter: Limiter,
    /// The tables that may have entries yet to be filled in; `None` once native code has run, which cannot do that.
    lazy_tables: RefCell<Option<Vec<Handle<TableData>>>>,
    /// The fuel that is left, as a signed number. While native code runs, that has it in a register.
    pub fuel: Cell<u64>,
    /// The epoch at which code stops. Each instance has a copy.
    deadline: Cell<u64>,
    pub heap: Heap,
    pub pauses: Pauses,
    /// The tasks besides `task`, which are suspended or wait for one that they resumed. Each belongs to a [`Fiber`].
    parked: RefCell<Vec<NonNull<Task>>>,
    resumables: Resumables,
    /// The types of the objects that the host makes, which may be in no instance.
    pub host_types: RefCell<HashSet<DefinedType>>,
    /// What the layer of components keeps for the whole store.
    #[cfg(feature = "component")]
    pub for_components: std::cell::OnceCell<Box<dyn Any + Send>>,
    /// Ends that layer's suspended calls, while the store is still whole.
    #[cfg(feature = "component")]
    pub before_drop: Cell<Option<fn(&Runtime)>>,
    executor: Executor,
}

/// What the runtime needs of the layer that runs code.
pub(crate) struct Executor {
    /// Shows its visitor every word in which the code of a task may hold a reference. It is called only when that
    /// code is in the runtime or in a host function.
    pub scan_stacks: unsafe fn(&Task, &mut dyn FnMut(u64)),
    pub stubs: StubAddresses,
}

/// The most frames that are noted as they are unwound.
pub(crate) const MOST_TRACED: usize = 102;

/// Tells one store from every other that the process ever had.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct StoreId(u64);

/// Says that frames must be unwound. The runtime holds the reason.
pub(crate) struct Unwind;

impl Runtime {
    pub fn new(engine: &Engine, executor: Executor) -> Self {
        static NEXT_ID: AtomicU64 = AtomicU64::new(0);
        let task = Task::new(stacks::StackSizes::of(engine.config()));
        Self {
            id: StoreId(NEXT_ID.fetch_add(1, Ordering::Relaxed)),
            engine: engine.clone(),
            membership: Membership::default(),
            objects: Objects::default(),
            roots: Roots::default(),
            limiter: Limiter::new(engine.config(), task.sizes.total()),
            lazy_tables: RefCell::new(Some(Vec::new())),
            fuel: Cell::new(0),
            deadline: Cell::new(0),
            heap: Heap::new(engine.config()),
            pauses: Pauses::default(),
            parked: RefCell::default(),
            resumables: Resumables::default(),
            host_types: RefCell::default(),
            #[cfg(feature = "component")]
            for_components: Default::default(),
            #[cfg(feature = "component")]
            before_drop: Cell::new(None),
            executor,
            task,
        }
    }

    /// Comes before native code runs.
    #[inline]
    pub fn settle_tables(&self) {
        if self.lazy_tables.borrow().is_some() {
            self.lazy_tables.take().into_iter().flatten().for_each(|table| table.settle());
        }
    }

    /// Starts unwinding for an error. An exception that a host function passes on is thrown again. A reason that is
    /// there already stays.
    #[cold]
    pub fn fail(&self, error: impl Into<Error>) -> Unwind {
        let error = error.into();
        if !(error.is::<ThrownException>() && self.task.thrown.get() != 0) {
            self.task.failure.borrow_mut().get_or_insert(Failure::Error(error));
        }
        Unwind
    }

    /// Starts unwinding for a panic of the host, which goes on once it reaches the host again.
    #[cold]
    pub fn panic(&self, payload: Box<dyn Any + Send>) -> Unwind {
        self.task.failure.replace(Some(Failure::Panic(payload)));
        Unwind
    }

    /// Starts unwinding for the exception with these bits.
    pub fn throw(&self, exception: u64) -> Unwind {
        if exception == 0 {
            return self.fail(Trap::NullReference);
        }
        self.task.thrown.set(exception);
        Unwind
    }

    /// Whether the unwinding is for an exception, which Wasm code may catch.
    pub fn is_catchable(&self) -> bool {
        self.task.failure.borrow().is_none()
    }

    pub fn deadline(&self) -> u64 {
        self.deadline.get()
    }

    pub fn set_deadline(&self, epoch: u64) {
        self.deadline.set(epoch);
        self.spread_deadline();
    }

    /// Whether the store's deadline, if it has one that ends its code, is still ahead, and its group has not ended.
    #[inline]
    pub fn has_time(&self) -> bool {
        (self.engine.current_epoch() < self.deadline.get() || !self.traps_at_deadline()) && !self.has_group_ended()
    }

    /// The exception that last left a call for the host, or that the host is throwing; 0 if there is none.
    pub fn pending_exception(&self) -> &Cell<u64> {
        &self.task.thrown
    }

    /// Ends the unwinding in a landing block, and gives the exception.
    pub fn catch(&self) -> u64 {
        self.task.trace.borrow_mut().clear();
        self.task.thrown.take()
    }

    /// Why frames are being unwound, if not for an exception; or the limiter's error for the host's own request. A panic goes on.
    pub fn take_failure(&self) -> Option<Error> {
        self.task.failure.take().map(|failure| match failure {
            Failure::Error(error) => error,
            Failure::Panic(payload) => std::panic::resume_unwind(payload),
        })
    }

    /// Ends the unwinding in the host. It gives the cause, and the frames that were unwound.
    #[cold]
    pub fn take_error(&self, _: Unwind) -> (Error, Vec<(Arc<Code>, Place)>) {
        let trace = self.task.trace.take().into_iter().map(|(context, place)| (context.code.clone(), place)).collect();
        (self.take_failure().unwrap_or_else(|| ThrownException.into()), trace)
    }
}

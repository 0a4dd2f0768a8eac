//! Calls that can be suspended: those that are async, and those that are resumable.
//!
//! A *fiber* is a [task](super::task) with a coroutine on its native stack. The store's `task` field is always the one that runs.
//! To resume a fiber, its task is swapped with that one, and when it stops they are swapped back. So every other task is in some
//! fiber, where it is *parked*, and the collector scans them all.
//!
//! ```text
//! poll ── swap ──► Wasm ──► async host function ── pending ──► swap ── Poll::Pending
//! drop ── swap ──► the host function fails ──► Wasm unwinds ──► swap ── the stacks go back to their pool
//! ```
//!
//! Only the fiber's own call can suspend it, and not one that a host function makes. So no frame of the host's is on a suspended
//! stack but those of a future, which may move between threads. A fiber that is dropped is resumed once more to fail, since
//! Rust may not unwind Wasm's frames.

use std::cell::Cell;
use std::pin::Pin;
use std::ptr::NonNull;
use std::task::{self, Poll};

use super::task::HostCall;
use super::{Runtime, Task, Words};
use crate::error::bail;
use crate::sys::{Coroutine, CoroutineResult, FloatMode, Yielder};
use crate::{Error, FuncType, Result};

pub(crate) struct Fiber<'r, R> {
    runtime: &'r Runtime,
    /// Its own task, or while it runs the one that waits for it. It came from a box.
    parked: NonNull<Task>,
    /// `None` once it has ended. The call holds the stacks.
    running: Option<(Coroutine<'r, Resumption, Suspension, R>, HostCall<'r>)>,
    /// Whether it has whole stacks, however many tasks wait for it.
    is_apart: bool,
}

/// Why a fiber stopped.
pub(crate) enum Suspension {
    /// A future is not ready, and will wake the caller.
    Pending,
    /// A host function of this type failed. Results may be put in these words in its place.
    HostError(Error, FuncType, Words),
    /// So much more fuel is needed.
    OutOfFuel(u64),
}

/// How it goes on.
#[derive(Clone, Copy)]
pub(crate) enum Resumption {
    /// An async call is polled. The context lasts until the fiber next stops.
    Poll(NonNull<task::Context<'static>>),
    /// A resumable call goes on.
    Continue,
    /// A component's task goes on within a call that is neither.
    #[cfg_attr(not(feature = "component"), expect(dead_code))]
    Plain,
    Cancel,
}

pub(crate) enum Step<R> {
    Suspended(Suspension),
    Finished(R),
}

/// A fiber as its own code sees it. It lies at the bottom of the fiber's stack.
pub(super) struct Suspender {
    yielder: NonNull<Yielder<Resumption, Suspension>>,
    latest: Cell<Resumption>,
}

impl<'r, R> Fiber<'r, R> {
    /// A fiber for `work`, whose first call into the store can suspend it.
    ///
    /// # Safety
    /// Whenever it is resumed or dropped, the store must be borrowed exclusively for that.
    pub unsafe fn new(runtime: &'r Runtime, work: impl FnOnce() -> R + 'r) -> Result<Self> {
        // SAFETY: the caller's.
        unsafe { Self::make(runtime, work, false) }
    }

    /// The same for a task of a component. Only one of those can have stacks in each instance, so they need not shrink as they nest.
    ///
    /// # Safety
    /// As for [`Fiber::new`].
    #[cfg(feature = "component")]
    pub unsafe fn apart(runtime: &'r Runtime, work: impl FnOnce() -> R + 'r) -> Result<Self> {
        // SAFETY: the caller's.
        unsafe { Self::make(runtime, work, true) }
    }

    unsafe fn make(runtime: &'r Runtime, work: impl FnOnce() -> R + 'r, is_apart: bool) -> Result<Self> {
        runtime.check_not_paused()?;
        let task = Box::new(Task::new(runtime.task.sizes));
        task.place.set(runtime.parked.borrow().len());
        let mut fiber = Self { runtime, parked: Box::leak(task).into(), running: None, is_apart };
        runtime.parked.borrow_mut().push(fiber.parked);

        let _turn = fiber.take_turn();
        let mut call = runtime.begin_call()?;
        let start = move |yielder: &Yielder<_, _>, first| {
            let suspender = Suspender { yielder: yielder.into(), latest: Cell::new(first) };
            runtime.task.next_suspender.set(&suspender);
            work()
        };
        // SAFETY: the call keeps the stack, and is dropped after the coroutine. The fiber does not outlive `'r`.
        let coroutine = unsafe { call.stack().expect("a new task has no stack yet").coroutine(start) };
        fiber.running = Some((coroutine, call));
        Ok(fiber)
    }

    /// # Panics
    /// If it has finished.
    pub fn resume(&mut self, how: Resumption) -> Step<R> {
        let _turn = self.take_turn();
        let _restore = FloatMode::current().set_on_drop();
        // If it ends, by a panic too, these are dropped while its task is the running one.
        let mut running = self.running.take().expect("the call has not finished");
        match running.0.resume(how) {
            CoroutineResult::Yield(suspension) => {
                self.running = Some(running);
                Step::Suspended(suspension)
            }
            CoroutineResult::Return(result) => {
                // SAFETY: the fiber owns that task.
                unsafe { self.parked.as_ref() }.thrown.set(self.runtime.task.thrown.take());
                Step::Finished(result)
            }
        }
    }
}

impl<R> Drop for Fiber<'_, R> {
    fn drop(&mut self) {
        /// Frees the task even if dropping a future of the host's panics.
        struct Unpark<'r>(&'r Runtime, NonNull<Task>);

        impl Drop for Unpark<'_> {
            fn drop(&mut self) {
                // SAFETY: the task came from a box, and its fiber is going. Each parked task is alive.
                unsafe {
                    let (place, mut parked) = (Box::from_raw(self.1.as_ptr()).place.get(), self.0.parked.borrow_mut());
                    parked.swap_remove(place);
                    parked.get(place).inspect(|moved| moved.as_ref().place.set(place));
                }
            }
        }

        let _unpark = Unpark(self.runtime, self.parked);
        if self.running.as_ref().is_some_and(|(coroutine, _)| coroutine.started()) {
            let pending = self.runtime.task.thrown.get();
            self.resume(Resumption::Cancel);
            self.runtime.task.thrown.set(pending);
        } else if self.running.is_some() {
            let _turn = self.take_turn();
            self.running = None;
        }
    }
}

/// Makes a parked task the running one, until it is dropped.
struct Turn<'r>(&'r Runtime, &'r Task);

impl<'r, R> Fiber<'r, R> {
    fn take_turn(&self) -> Turn<'r> {
        // SAFETY: only the fiber that owns the task takes a turn, and it outlives that.
        let (runtime, parked) = (self.runtime, unsafe { self.parked.as_ref() });
        parked.nesting.set(if self.is_apart { 0 } else { runtime.task.native_stacks() });
        runtime.swap_task(parked);
        Turn(runtime, parked)
    }
}

impl Drop for Turn<'_> {
    fn drop(&mut self) {
        self.0.swap_task(self.1);
    }
}

impl Runtime {
    /// Shows `visit` the running task and the parked ones.
    pub(super) fn each_task(&self, mut visit: impl FnMut(&Task)) {
        visit(&self.task);
        // SAFETY: a fiber takes its task off the list before it frees that.
        self.parked.borrow().iter().for_each(|task| visit(unsafe { task.as_ref() }));
    }

    fn suspender(&self) -> Option<&Suspender> {
        // SAFETY: it is set only while the call that it lies below is the innermost.
        unsafe { self.task.suspender.get().as_ref() }
    }

    /// Whether the innermost call is an async one.
    pub fn is_async(&self) -> bool {
        self.suspender().is_some_and(|suspender| matches!(suspender.latest.get(), Resumption::Poll(_)))
    }

    /// Whether it is a resumable one.
    pub(super) fn is_resumable(&self) -> bool {
        self.suspender().is_some_and(|suspender| matches!(suspender.latest.get(), Resumption::Continue))
    }

    /// Stops the innermost call, which must be one of those two, until it is resumed. It fails if that is to cancel it.
    pub(super) fn suspend(&self, why: Suspension) -> Result<()> {
        let suspender = self.suspender().expect("the call can be suspended");
        // SAFETY: the yielder lies on the stack of the coroutine that is running.
        suspender.latest.set(unsafe { suspender.yielder.as_ref() }.suspend(why));
        self.task.host_mode.set(FloatMode::current());
        if let Resumption::Cancel = suspender.latest.get() {
            bail!("the call was dropped while it was suspended");
        }
        Ok(())
    }

    /// Gives a future's output, and suspends the call whenever that is not ready.
    #[inline(never)]
    pub fn wait_for<T>(&self, future: Pin<&mut (dyn Future<Output = T> + Send + '_)>) -> Result<T> {
        // The compiler must not see into it, or it might keep the address of a thread's variable while the call changes threads.
        let mut future = std::hint::black_box(future);
        loop {
            let Some(Resumption::Poll(mut context)) = self.suspender().map(|suspender| suspender.latest.get()) else {
                bail!("only an async call can wait: use `call_async` or `instantiate_async`");
            };
            // SAFETY: the poll that gave the context is still going on.
            match future.as_mut().poll(unsafe { context.as_mut() }) {
                Poll::Ready(output) => return Ok(output),
                Poll::Pending => self.suspend(Suspension::Pending)?,
            }
        }
    }
}

/// A call of a component is several calls of core functions, with our own code between them.
#[cfg(feature = "component")]
impl Runtime {
    /// Runs `work` as the next call from the host, which can be suspended if that is a fiber's own.
    pub fn as_one_call<R>(&self, work: impl FnOnce() -> R) -> R {
        struct Restore<'r>(&'r Task, *const Suspender);

        impl Drop for Restore<'_> {
            fn drop(&mut self) {
                self.0.suspender.set(self.1);
            }
        }

        let _restore = Restore(&self.task, self.task.suspender.replace(self.task.next_suspender.take()));
        work()
    }

    /// Resumes a task's fiber until it ends, or [blocks](Runtime::block), which `is_blocked` must then tell. Whatever else suspends it
    /// has the store meanwhile, so the innermost call is suspended too.
    pub fn run_fiber<R>(&self, fiber: &mut Fiber<R>, is_blocked: &dyn Fn() -> bool) -> Result<Option<R>> {
        loop {
            let latest = self.suspender().map(|suspender| suspender.latest.get());
            match fiber.resume(latest.filter(|_| self.is_async()).unwrap_or(Resumption::Plain)) {
                Step::Finished(result) => return Ok(Some(result)),
                Step::Suspended(_) if is_blocked() => return Ok(None),
                Step::Suspended(why) => self.suspend(why)?,
            }
        }
    }

    /// Suspends such a fiber, and leaves the store to others.
    pub fn block(&self) -> Result<()> {
        self.suspend(Suspension::Pending)
    }

    /// The most that the stacks of one call take.
    pub fn stack_bytes(&self) -> usize {
        self.task.sizes.total() as usize
    }

    /// Makes one call as a part of the innermost, which it can suspend. All frames of the host's since that began must be `Send`.
    pub fn within_call<R>(&self, call: impl FnOnce() -> R) -> R {
        self.task.next_suspender.set(self.task.suspender.get());
        let result = call();
        self.task.next_suspender.take();
        result
    }
}

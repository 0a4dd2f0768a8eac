//! The resumable calls of a store. It owns them, since only it can unwind one, and the host holds a ticket for each.

use std::any::Any;
use std::cell::{Cell, OnceCell, RefCell};
use std::sync::{Arc, Mutex};

use hashbrown::HashMap;

use super::{Fiber, Resumption, Runtime, Step, StoreId, Suspension, Unwind, Words};
use crate::error::bail;
use crate::sys::lock;
use crate::{Error, FuncType, Result, ThrownException};

#[derive(Default)]
pub(super) struct Resumables {
    fibers: RefCell<HashMap<u64, Fiber<'static, Box<dyn Any>>>>,
    next_number: Cell<u64>,
    /// The numbers of the tickets that have been dropped, on any thread.
    dropped: OnceCell<Arc<Mutex<Vec<u64>>>>,
}

/// Stands for a resumable call. Once it is dropped, the store ends that call when it next looks.
pub(crate) struct Ticket {
    store: StoreId,
    number: u64,
    dropped: Arc<Mutex<Vec<u64>>>,
}

impl Drop for Ticket {
    fn drop(&mut self) {
        lock(&self.dropped).push(self.number);
    }
}

impl Ticket {
    pub fn check(&self, runtime: &Runtime) -> Result<()> {
        if self.store != runtime.id {
            bail!("a call was resumed with a store that does not own it");
        }
        Ok(())
    }
}

impl Runtime {
    /// Readies `work`, without starting it.
    ///
    /// # Safety
    /// The store must be borrowed exclusively, here and in each of the other methods, and stay in place until
    /// [`Runtime::end_resumables`].
    pub unsafe fn add_resumable(&self, work: impl FnOnce(&Runtime) -> Box<dyn Any> + Send + 'static) -> Result<Ticket> {
        self.end_dropped_resumables();
        // SAFETY: the caller's.
        let fiber = unsafe {
            let runtime: &'static Runtime = &*std::ptr::from_ref(self);
            Fiber::new(runtime, move || work(runtime))?
        };
        let Resumables { fibers, next_number, dropped } = &self.resumables;
        let number = next_number.replace(next_number.get() + 1);
        fibers.borrow_mut().insert(number, fiber);
        Ok(Ticket { store: self.id, number, dropped: dropped.get_or_init(Arc::default).clone() })
    }

    /// Runs a call of this store until it stops or ends. If the store is paused, that must be for this call.
    pub fn resume(&self, ticket: &Ticket) -> Step<Box<dyn Any>> {
        let fibers = &self.resumables.fibers;
        let mut fiber = fibers.borrow_mut().remove(&ticket.number).expect("the call has not ended");
        let step = fiber.resume(Resumption::Continue);
        if let Step::Suspended(_) = step {
            fibers.borrow_mut().insert(ticket.number, fiber);
        }
        step
    }

    pub fn end_dropped_resumables(&self) {
        let dropped = self.resumables.dropped.get().map(|dropped| std::mem::take(&mut *lock(dropped)));
        for number in dropped.into_iter().flatten() {
            let fiber = self.resumables.fibers.borrow_mut().remove(&number);
            drop(fiber);
        }
    }

    /// Comes before the store is dropped.
    pub fn end_resumables(&self) {
        drop(self.resumables.fibers.take());
        #[cfg(feature = "component")]
        self.before_drop.take().inspect(|end| end(self));
    }

    /// A host function has failed. In a resumable call the host may yet put its results in `words`.
    #[cold]
    pub(super) fn recover(&self, error: Error, ty: &FuncType, words: Words) -> Result<(), Unwind> {
        if !self.is_resumable() || error.is::<ThrownException>() {
            return Err(self.fail(error));
        }
        self.task.thrown.set(0);
        let suspend = || self.suspend(Suspension::HostError(error, ty.clone(), words));
        self.task.in_host_mode(suspend).map_err(|error| self.fail(error))
    }
}

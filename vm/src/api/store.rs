//! Stores, borrows of them, and the host's handles to what they own.

use std::cell::UnsafeCell;
use std::fmt;
use std::marker::PhantomData;
use std::num::NonZeroU64;
use std::ptr::NonNull;

use crate::error::bail;
use crate::runtime::Runtime;
use crate::{Engine, GcHeapOutOfMemory, ResourceLimiter, Result, UpdateDeadline};

/// Owns instances and all that they use, until it is dropped, beside some data of the host's.
pub struct Store<T>(NonNull<Contents<T>>, PhantomData<T>);

/// The runtime is first, so that a host function gets from it to the data.
#[repr(C)]
struct Contents<T> {
    runtime: Runtime,
    data: UnsafeCell<T>,
}

// SAFETY: all that the runtime points to is owned by it, or is a module, a host function or an external value, each of
// which is `Send` and `Sync`. It remembers nothing of a thread between calls, nor while one is suspended.
unsafe impl<T: Send> Send for Store<T> {}

impl<T> Store<T> {
    /// An empty store that holds `data`.
    pub fn new(engine: &Engine, data: T) -> Self {
        let contents = Box::new(Contents {
            runtime: Runtime::new(engine, crate::execute::executor()),
            data: UnsafeCell::new(data),
        });
        let contents = NonNull::from(Box::leak(contents));
        // A host function finds the contents by the address of the runtime.
        contents.expose_provenance();
        Self(contents, PhantomData)
    }

    /// The host's data.
    pub fn data(&self) -> &T {
        self.as_context().data()
    }

    /// The host's data.
    pub fn data_mut(&mut self) -> &mut T {
        self.as_context_mut().into_data_mut()
    }

    /// Drops the store and gives the host's data back.
    pub fn into_data(self) -> T {
        self.as_context().runtime().end_resumables();
        self.as_context().runtime().give_back_fuel();
        let store = std::mem::ManuallyDrop::new(self);
        // SAFETY: `new` leaked this box, and the store will not free it again.
        unsafe { Box::from_raw(store.0.as_ptr()) }.data.into_inner()
    }

    /// Its engine.
    pub fn engine(&self) -> &Engine {
        self.as_context().engine()
    }

    /// Frees the structs, arrays, exceptions and external values that cannot be reached, now. That also happens by itself.
    ///
    /// The argument is the error that led to this, if one did. It changes nothing, since the heap grows by itself.
    pub fn gc(&mut self, why: Option<&GcHeapOutOfMemory<()>>) -> Result<()> {
        self.as_context_mut().gc(why)
    }

    /// Gives it this much fuel, in place of what it had. It starts with none. Code that needs more traps with
    /// [`Trap::OutOfFuel`](crate::Trap::OutOfFuel). The engine must [consume fuel](crate::Config::consume_fuel).
    pub fn set_fuel(&mut self, fuel: u64) -> Result<()> {
        self.as_context_mut().set_fuel(fuel)
    }

    /// The fuel that it has left.
    pub fn get_fuel(&self) -> Result<u64> {
        self.as_context().get_fuel()
    }

    /// Makes an async call let its executor run others after each so much fuel; or never, as by default.
    pub fn fuel_async_yield_interval(&mut self, interval: Option<u64>) -> Result<()> {
        self.as_context_mut().fuel_async_yield_interval(interval)
    }

    /// Has it ask a part of its data before it makes an instance, or makes or grows a memory or a table.
    pub fn limiter(&mut self, mut find: impl (FnMut(&mut T) -> &mut dyn ResourceLimiter) + Send + Sync + 'static)
    where
        T: 'static,
    {
        let contents = self.0.addr();
        runtime_mut(self).limiter.lender.replace(Some(Box::new(move |ask| {
            // Only this store has the closure, and it grows only while it is borrowed exclusively.
            ask(find(StoreContextMut::<T>(NonNull::with_exposed_provenance(contents), PhantomData).into_data_mut()))
        })));
    }

    /// Makes its code trap with [`Trap::Interrupt`](crate::Trap::Interrupt) once [`Engine::increment_epoch`] has been
    /// called `ticks` more times, if the engine has [interruption](crate::Config::epoch_interruption). So does a WASI
    /// call that is waiting. Until this is called, the deadline has passed.
    pub fn set_epoch_deadline(&mut self, ticks: u64) {
        self.as_context_mut().set_epoch_deadline(ticks);
    }

    /// Makes the deadline end its code, as it does by default.
    pub fn epoch_deadline_trap(&mut self) {
        runtime_mut(self).pauses.set_callback(None);
    }

    /// Lets a callback decide what happens at the deadline. If that fails, so does the call. A WASI call that waits no longer
    /// looks at the deadline.
    ///
    /// The code is paused in the middle of a function. The callback can read all of the store, and change its data, its fuel and
    /// its deadline. To call into the store, or to grow or set anything there, is an error. What it writes through
    /// [`Memory::data_mut`](crate::Memory::data_mut), the paused function may not see.
    pub fn epoch_deadline_callback(
        &mut self,
        mut callback: impl FnMut(StoreContextMut<'_, T>) -> Result<UpdateDeadline> + Send + Sync + 'static,
    ) where
        T: 'static,
    {
        // SAFETY: only this store has the closure, and its code runs only while it is borrowed exclusively.
        let callback = move |runtime: &Runtime| callback(unsafe { StoreContextMut::from_runtime(runtime) });
        runtime_mut(self).pauses.set_callback(Some(Box::new(callback)));
    }

    /// Makes an async call let its executor run others at the deadline, and then have `ticks` more.
    pub fn epoch_deadline_async_yield_and_update(&mut self, ticks: u64) {
        runtime_mut(self).pauses.set_callback(Some(Box::new(move |_| Ok(UpdateDeadline::Yield(ticks)))));
    }
}

impl<T> Drop for Store<T> {
    fn drop(&mut self) {
        runtime_mut(self).end_resumables();
        runtime_mut(self).give_back_fuel();
        // SAFETY: `new` leaked this box.
        drop(unsafe { Box::from_raw(self.0.as_ptr()) });
    }
}

impl<T: Default> Default for Store<T> {
    fn default() -> Self {
        Self::new(&Engine::default(), T::default())
    }
}

impl<T: fmt::Debug> fmt::Debug for Store<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Store").field(self.data()).finish()
    }
}

/// A shared borrow of a [`Store`].
pub struct StoreContext<'a, T>(NonNull<Contents<T>>, PhantomData<&'a T>);

/// An exclusive borrow of a [`Store`].
pub struct StoreContextMut<'a, T>(NonNull<Contents<T>>, PhantomData<&'a mut T>);

// SAFETY: it is as good as a `&mut Store<T>`.
unsafe impl<T: Send> Send for StoreContextMut<'_, T> {}

impl<'a, T> StoreContext<'a, T> {
    /// The host's data.
    pub fn data(&self) -> &'a T {
        // SAFETY: the store is borrowed for `'a`, and not exclusively by anyone else.
        unsafe { &*self.0.as_ref().data.get() }
    }

    /// The store's engine.
    pub fn engine(&self) -> &'a Engine {
        &self.runtime().engine
    }

    /// As [`Store::get_fuel`].
    pub fn get_fuel(&self) -> Result<u64> {
        if !self.engine().config().consume_fuel {
            bail!("the engine does not consume fuel: see `Config::consume_fuel`");
        }
        Ok(self.runtime().fuel_within_reach())
    }

    /// The [epoch](Engine::current_epoch) at which its code is interrupted, if the engine has interruption and
    /// no callback decides. A host function that waits can stop by then too.
    pub fn epoch_deadline(&self) -> Option<u64> {
        self.runtime().traps_at_deadline().then(|| self.runtime().deadline())
    }

    pub(crate) fn runtime(&self) -> &'a Runtime {
        // SAFETY: the store is borrowed for `'a`.
        unsafe { &self.0.as_ref().runtime }
    }
}

impl<'a, T> StoreContextMut<'a, T> {
    /// # Safety
    /// `runtime` must be that of a `Store<T>` whose exclusive borrow is lent for `'a`, as it is to a host function.
    pub(crate) unsafe fn from_runtime(runtime: &'a Runtime) -> Self {
        Self(NonNull::with_exposed_provenance(NonNull::from(runtime).addr()), PhantomData)
    }

    /// The host's data.
    pub fn data(&self) -> &T {
        self.as_context().data()
    }

    /// The host's data.
    pub fn data_mut(&mut self) -> &mut T {
        self.as_context_mut().into_data_mut()
    }

    /// The store's engine.
    pub fn engine(&self) -> &Engine {
        self.as_context().engine()
    }

    /// As [`Store::set_fuel`].
    pub fn set_fuel(&mut self, fuel: u64) -> Result<()> {
        self.as_context().get_fuel()?;
        runtime_mut(self).set_fuel_within_reach(fuel);
        Ok(())
    }

    /// As [`Store::get_fuel`].
    pub fn get_fuel(&self) -> Result<u64> {
        self.as_context().get_fuel()
    }

    /// As [`Store::fuel_async_yield_interval`].
    pub fn fuel_async_yield_interval(&mut self, interval: Option<u64>) -> Result<()> {
        self.get_fuel()?;
        if interval == Some(0) {
            bail!("the interval between yields must be at least 1");
        }
        runtime_mut(self).set_yield_interval(interval.and_then(NonZeroU64::new));
        Ok(())
    }

    /// As [`Store::gc`].
    pub fn gc(&mut self, _why: Option<&GcHeapOutOfMemory<()>>) -> Result<()> {
        let runtime = runtime_mut(self);
        runtime.end_dropped_resumables();
        runtime.check_not_paused().map(|()| runtime.collect_for_host())
    }

    /// As [`Store::set_epoch_deadline`].
    pub fn set_epoch_deadline(&mut self, ticks: u64) {
        let now = self.engine().current_epoch();
        runtime_mut(self).set_deadline(now.saturating_add(ticks));
    }

    pub(crate) fn into_data_mut(self) -> &'a mut T {
        // SAFETY: the store is borrowed exclusively for `'a`.
        unsafe { &mut *self.0.as_ref().data.get() }
    }
}

/// Whatever gives shared access to a [`Store`].
pub trait AsContext {
    /// The host's data in that store.
    type Data;
    /// Borrows the store.
    fn as_context(&self) -> StoreContext<'_, Self::Data>;
}

/// Whatever gives exclusive access to a [`Store`].
pub trait AsContextMut: AsContext {
    /// Borrows the store.
    fn as_context_mut(&mut self) -> StoreContextMut<'_, Self::Data>;
}

macro_rules! borrows {
    ($($holder:ty),*) => {$(
        impl<T> AsContext for $holder {
            type Data = T;
            fn as_context(&self) -> StoreContext<'_, T> {
                StoreContext(self.0, PhantomData)
            }
        }
    )*};
}
borrows!(Store<T>, StoreContext<'_, T>, StoreContextMut<'_, T>);

impl<T> AsContextMut for Store<T> {
    fn as_context_mut(&mut self) -> StoreContextMut<'_, T> {
        StoreContextMut(self.0, PhantomData)
    }
}

impl<T> AsContextMut for StoreContextMut<'_, T> {
    fn as_context_mut(&mut self) -> StoreContextMut<'_, T> {
        StoreContextMut(self.0, PhantomData)
    }
}

impl<S: AsContext> AsContext for &S {
    type Data = S::Data;
    fn as_context(&self) -> StoreContext<'_, S::Data> {
        S::as_context(self)
    }
}

impl<S: AsContext> AsContext for &mut S {
    type Data = S::Data;
    fn as_context(&self) -> StoreContext<'_, S::Data> {
        S::as_context(self)
    }
}

impl<S: AsContextMut> AsContextMut for &mut S {
    fn as_context_mut(&mut self) -> StoreContextMut<'_, S::Data> {
        S::as_context_mut(self)
    }
}

impl<'a, S: AsContext> From<&'a S> for StoreContext<'a, S::Data> {
    fn from(store: &'a S) -> Self {
        store.as_context()
    }
}

impl<'a, S: AsContext> From<&'a mut S> for StoreContext<'a, S::Data> {
    fn from(store: &'a mut S) -> Self {
        S::as_context(store)
    }
}

impl<'a, S: AsContextMut> From<&'a mut S> for StoreContextMut<'a, S::Data> {
    fn from(store: &'a mut S) -> Self {
        S::as_context_mut(store)
    }
}

/// The runtime of a store that is borrowed exclusively, as it must be for anything in it to change. `AsContext` alone
/// would not prove that: a type of the user's might lend one store by each trait.
pub(crate) fn runtime_mut(store: &mut impl AsContextMut) -> &Runtime {
    StoreContext(store.as_context_mut().0, PhantomData).runtime()
}

/// The same, for a change that [paused](Store::epoch_deadline_callback) code would not expect.
pub(crate) fn runtime_to_change(store: &mut impl AsContextMut) -> Result<&Runtime> {
    let runtime = runtime_mut(store);
    runtime.check_not_paused().map(|()| runtime)
}

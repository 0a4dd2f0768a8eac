//! How the host's futures reach their store.
//!
//! Many of them are in progress at once, so none can borrow it. While the event loop polls one, it leaves the store in a variable of
//! its thread, from which an [`Accessor`] takes it for the length of a closure.

use std::cell::Cell;
use std::future::poll_fn;
use std::pin::{Pin, pin};
use std::ptr;
use std::sync::Mutex;
use std::task::{Context, Poll};

use futures_channel::oneshot;

use super::jobs::Ending;
use super::tasks::{Caller, Task};
use super::{OBJECT_BYTES, Scheduler, kept};
use crate::api::{Call, runtime_mut};
use crate::component::calls::{Exchange, Running};
use crate::component::plan::Lifted;
use crate::component::{HasData, HasSelf};
use crate::runtime::{Runtime, StoreId};
use crate::sys::lock;
use crate::{AsContext, AsContextMut, Result, Store, StoreContext, StoreContextMut};

thread_local! {
    static LENT: Cell<*const Runtime> = const { Cell::new(ptr::null()) };
}

/// Gives that variable a value while `work` runs, which gets the old one. Nothing suspends a fiber meanwhile.
#[inline(never)]
fn replacing<R>(runtime: *const Runtime, work: impl FnOnce(*const Runtime) -> R) -> R {
    struct Restore(*const Runtime);

    impl Drop for Restore {
        fn drop(&mut self) {
            LENT.set(self.0);
        }
    }

    let outer = Restore(LENT.replace(runtime));
    work(outer.0)
}

impl Scheduler {
    /// Awaits a future that may use an accessor.
    pub(super) async fn lending<R>(&self, future: impl Future<Output = R>) -> R {
        let mut future = pin!(future);
        poll_fn(|context| replacing(self.runtime, |_| future.as_mut().poll(context))).await
    }

    /// A call whose result `exchange` passes on by itself. It starts in the event loop.
    pub(in crate::component) fn call_later(
        &'static self,
        instance: &Running,
        function: &Lifted,
        mut exchange: Box<Exchange<'static>>,
    ) -> Result<()> {
        if function.ty.is_async {
            return Task::new(self, instance, function, Caller::Host(exchange)).map(|task| task.line_up());
        }
        // SAFETY: the store owns the instance, and that keeps its plan.
        let (instance, function) = unsafe { (kept(instance), kept(function)) };
        let call: Ending = Box::new(move || instance.call(self.runtime, function, None, &mut exchange));
        self.jobs.wake(self.add_job(async { Ok(Some(call)) }));
        Ok(())
    }
}

/// What a future that a store's event loop polls has in place of the store. `D` says what [`Access::get`] gives of its data.
pub struct Accessor<T: 'static, D: HasData + ?Sized = HasSelf<T>> {
    store: StoreId,
    get_data: fn(&mut T) -> D::Data<'_>,
}

/// The store, for the length of [`Accessor::with`].
pub struct Access<'a, T: 'static, D: HasData + ?Sized = HasSelf<T>> {
    store: StoreContextMut<'a, T>,
    get_data: fn(&mut T) -> D::Data<'_>,
}

impl<T> Accessor<T> {
    /// # Safety
    /// The store's data must be a `T`.
    pub(in crate::component) unsafe fn of(runtime: &Runtime) -> Self {
        Self { store: runtime.id, get_data: |data| data }
    }
}

impl<T, D: HasData + ?Sized> Accessor<T, D> {
    /// Lends the store.
    ///
    /// # Panics
    /// Unless its store's event loop is polling the caller; and inside another `with`.
    pub fn with<R>(&self, work: impl FnOnce(Access<'_, T, D>) -> R) -> R {
        replacing(ptr::null(), |runtime| {
            // SAFETY: whoever left the store there has it exclusively, and does not use it until the poll ends.
            let runtime = unsafe { runtime.as_ref() }.filter(|runtime| runtime.id == self.store);
            let runtime =
                runtime.expect("an accessor works only in a future that its store is polling, and not inside `with`");
            // SAFETY: as above, and it is the store that the accessor was made for.
            work(Access::new(unsafe { StoreContextMut::from_runtime(runtime) }, self.get_data))
        })
    }

    /// It is ready when no call of a component is in progress. One may go on after it has returned its result.
    pub fn poll_no_interesting_tasks(&self, context: &mut Context<'_>) -> Poll<()> {
        self.with(|mut store| {
            let scheduler = Scheduler::of(runtime_mut(&mut store));
            if scheduler.tasks.borrow().is_empty() {
                return Poll::Ready(());
            }
            let mut watchers = scheduler.watchers.borrow_mut();
            watchers.retain(|waker| !waker.will_wake(context.waker()));
            watchers.push(context.waker().clone());
            Poll::Pending
        })
    }

    /// What finds its part of the data.
    pub fn getter(&self) -> fn(&mut T) -> D::Data<'_> {
        self.get_data
    }

    /// One for another part.
    pub fn with_getter<D2: HasData + ?Sized>(&self, get_data: fn(&mut T) -> D2::Data<'_>) -> Accessor<T, D2> {
        Accessor { store: self.store, get_data }
    }

    /// As [`Store::spawn`].
    pub fn spawn(&self, task: impl AccessorTask<T, D>) -> Result<JoinHandle> {
        self.with(|mut access| access.spawn(task))
    }
}

impl<'a, T, D: HasData + ?Sized> Access<'a, T, D> {
    /// One for a store that the caller has.
    pub fn new(store: StoreContextMut<'a, T>, get_data: fn(&mut T) -> D::Data<'_>) -> Self {
        Self { store, get_data }
    }

    /// The store's data.
    pub fn data_mut(&mut self) -> &mut T {
        self.store.data_mut()
    }

    /// Its part of that.
    pub fn get(&mut self) -> D::Data<'_> {
        (self.get_data)(self.store.data_mut())
    }

    /// As [`Store::spawn`].
    pub fn spawn(&mut self, task: impl AccessorTask<T, D>) -> Result<JoinHandle> {
        let runtime = runtime_mut(&mut self.store);
        let (scheduler, accessor) = (Scheduler::of(runtime), Accessor { store: runtime.id, get_data: self.get_data });
        let ((abort, mut aborted), (running, ended)) = (oneshot::channel(), oneshot::channel());
        let held = (running, scheduler.charge(OBJECT_BYTES)?);
        scheduler.jobs.wake(scheduler.add_job(async move {
            let (_held, mut work) = (held, pin!(scheduler.lending(task.run(&accessor))));
            let step = |context: &mut Context| match Pin::new(&mut aborted).poll(context) {
                Poll::Ready(Ok(())) => Poll::Ready(Ok(None)),
                _ => work.as_mut().poll(context).map_ok(|()| None),
            };
            poll_fn(step).await
        }));
        Ok(JoinHandle { abort: Mutex::new(Some(abort)), ended })
    }
}

impl<T, D: HasData + ?Sized> AsContext for Access<'_, T, D> {
    type Data = T;

    fn as_context(&self) -> StoreContext<'_, T> {
        self.store.as_context()
    }
}

impl<T, D: HasData + ?Sized> AsContextMut for Access<'_, T, D> {
    fn as_context_mut(&mut self) -> StoreContextMut<'_, T> {
        self.store.as_context_mut()
    }
}

/// Whatever has an [`Accessor`].
pub trait AsAccessor {
    /// The store's data.
    type Data: 'static;
    /// The accessor's part of that.
    type AccessorData: HasData + ?Sized;

    /// The accessor.
    fn as_accessor(&self) -> &Accessor<Self::Data, Self::AccessorData>;
}

impl<T, D: HasData + ?Sized> AsAccessor for Accessor<T, D> {
    type Data = T;
    type AccessorData = D;

    fn as_accessor(&self) -> &Self {
        self
    }
}

impl<A: AsAccessor + ?Sized> AsAccessor for &A {
    type Data = A::Data;
    type AccessorData = A::AccessorData;

    fn as_accessor(&self) -> &Accessor<A::Data, A::AccessorData> {
        A::as_accessor(self)
    }
}

/// Work for [`Store::spawn`].
pub trait AccessorTask<T, D: HasData + ?Sized = HasSelf<T>>: Send + 'static {
    /// Does it. An error counts as a trap.
    fn run(self, accessor: &Accessor<T, D>) -> impl Future<Output = Result<()>> + Send;
}

/// A future for the end of work that was spawned. Dropping it leaves that running.
pub struct JoinHandle {
    abort: Mutex<Option<oneshot::Sender<()>>>,
    ended: oneshot::Receiver<()>,
}

impl JoinHandle {
    /// Has the event loop drop the work.
    pub fn abort(&self) {
        lock(&self.abort).take().map(|abort| abort.send(()));
    }
}

impl Future for JoinHandle {
    type Output = ();

    fn poll(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<()> {
        Pin::new(&mut self.ended).poll(context).map(drop)
    }
}

/// A future that stays in the frame of an async function, which is `Send` only if the future is.
struct Lent(*mut (dyn Future<Output = ()> + 'static));

// SAFETY: as just said.
unsafe impl Send for Lent {}

impl Lent {
    fn run(self, runtime: &Runtime) -> Result<()> {
        let (scheduler, is_done) = (Scheduler::of(runtime), Cell::new(false));
        // SAFETY: both outlast the loop, which ends only after the job has, or has been dropped. The future is pinned.
        let (future, done) = unsafe { (Pin::new_unchecked(&mut *self.0), kept(&is_done)) };
        let job = async move {
            scheduler.lending(future).await;
            done.set(true);
            Ok(None)
        };
        runtime.as_one_call(|| scheduler.run(|| scheduler.jobs.poll(scheduler.add_job(job)), &is_done))
    }
}

impl<T: 'static> StoreContextMut<'_, T> {
    /// As [`Store::run_concurrent`].
    pub async fn run_concurrent<R>(mut self, work: impl AsyncFnOnce(&Accessor<T>) -> R) -> Result<R> {
        // SAFETY: it is a store of `T`.
        let (accessor, mut result) = (unsafe { Accessor::of(runtime_mut(&mut self)) }, None);
        {
            let mut future = pin!(async { result = Some(work(&accessor).await) });
            // SAFETY: it is not moved, and the call that polls it ends in this block.
            let lent = Lent(unsafe {
                std::mem::transmute::<*mut (dyn Future<Output = ()> + '_), *mut (dyn Future<Output = ()> + 'static)>(
                    future.as_mut().get_unchecked_mut(),
                )
            });
            let call = Call::new(&mut self, |runtime| lent.run(runtime))?;
            call.await?;
        }
        Ok(result.expect("the loop ran until it had ended"))
    }

    /// As [`Store::spawn`].
    pub fn spawn(self, task: impl AccessorTask<T>) -> Result<JoinHandle> {
        Access::new(self, |data| data).spawn(task)
    }
}

impl<T: 'static> Store<T> {
    /// Runs the event loop of its components until `work` has ended, which may make any number of
    /// [concurrent calls](crate::component::Func::call_concurrent). What is still in progress then goes on when the loop next runs.
    ///
    /// A trap ends the loop with every task of the store, and so does dropping this future.
    pub async fn run_concurrent<R>(&mut self, work: impl AsyncFnOnce(&Accessor<T>) -> R) -> Result<R> {
        self.as_context_mut().run_concurrent(work).await
    }

    /// Adds work that goes on whenever the event loop runs.
    pub fn spawn(&mut self, task: impl AccessorTask<T>) -> Result<JoinHandle> {
        self.as_context_mut().spawn(task)
    }
}

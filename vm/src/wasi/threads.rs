//! `wasi::thread-spawn`, for programs that were built for `wasm32-wasip1-threads`.
//!
//! Each thread is an instance of the program's module in a store of its own, on a thread of the system's. They have in common the
//! module's code, the shared memory that it imports, and a [`ThreadGroup`].

use std::fmt;
use std::panic::{self, AssertUnwindSafe};
use std::sync::{Arc, Condvar, Mutex, OnceLock, PoisonError, Weak};

use super::host::lock;
use crate::error::{Context, bail};
use crate::{AsContext, Caller, Error, Instance, InstancePre, Linker, Module, Result, Store, ThreadGroup};

/// The export that a new thread runs, with its number and the argument of `thread-spawn`.
const START: &str = "wasi_thread_start";

/// The numbers of threads run from 1 to this, since C libraries keep flags in the bits above.
const LAST_NUMBER: i32 = 0x1fff_ffff;

/// What `thread-spawn` gives when a limit or the system refuses: `EAGAIN`, negated.
const TRY_AGAIN: i32 = -6;

/// The threads of one run of a program. An exit or a trap in one ends them all, and so does dropping this.
///
/// ```no_run
/// use patchpoint::wasi::{self, WasiCtxBuilder, WasiP1Ctx, WasiThreads};
/// use patchpoint::{Config, Engine, Linker, Module, Store};
///
/// let engine = Engine::new(Config::new().shared_memory(true))?;
/// let module = Module::from_file(&engine, "program.wasm")?;
/// let mut linker = Linker::new(&engine);
/// wasi::add_to_linker(&mut linker, |context: &mut WasiP1Ctx| context)?;
///
/// let mut store = Store::new(&engine, WasiCtxBuilder::new().inherit_stdio().build_p1());
/// let new_store = move |parent: &mut WasiP1Ctx| Ok(Store::new(&engine, parent.share()));
/// let threads = WasiThreads::new(&linker, &mut store, &module, new_store)?;
/// let start = threads.instantiate(&mut store)?.get_typed_func::<(), ()>(&mut store, "_start")?;
/// threads.finish(start.call(&mut store, ()))?;
/// # Ok::<(), patchpoint::Error>(())
/// ```
pub struct WasiThreads<T>(Arc<Program<T>>);

type NewStore<T> = dyn Fn(&mut T) -> Result<Store<T>> + Send + Sync;

struct Program<T> {
    /// Its `thread-spawn` refers to the program, so it comes second.
    linked: OnceLock<InstancePre<T>>,
    new_store: Box<NewStore<T>>,
    group: ThreadGroup,
    has_fuel: bool,
    state: Mutex<State>,
    has_none_running: Condvar,
}

struct State {
    /// The threads that were spawned and have not ended, and the most that there may be.
    running: usize,
    most: usize,
    last_number: i32,
    /// What ended the program, if a thread that was spawned did.
    ending: Option<std::thread::Result<Error>>,
}

impl<T: Send + 'static> WasiThreads<T> {
    /// How many threads may run besides the first, unless [`WasiThreads::max_threads`] says otherwise.
    pub const DEFAULT_MAX_THREADS: usize = 1024;

    /// Links `module` against `linker`, `wasi::thread-spawn`, and a new memory for each shared one that it imports and the linker
    /// lacks. Only host functions and shared memories can serve every thread.
    ///
    /// `store` is the first thread's, and must have no instance yet. `new_store` makes that of each other from the data of the one that
    /// spawns it. A new store gets that one's deadline, and its own fuel is dropped: all use the first's.
    pub fn new(
        linker: &Linker<T>,
        store: &mut Store<T>,
        module: &Module,
        new_store: impl Fn(&mut T) -> Result<Store<T>> + Send + Sync + 'static,
    ) -> Result<Self> {
        let program = Arc::new(Program {
            linked: OnceLock::new(),
            new_store: Box::new(new_store),
            group: ThreadGroup::new(store.engine()),
            has_fuel: store.get_fuel().is_ok(),
            state: Mutex::new(State { running: 0, most: Self::DEFAULT_MAX_THREADS, last_number: 0, ending: None }),
            has_none_running: Condvar::new(),
        });
        program.group.add(&mut *store)?;
        let (mut linker, weak) = (linker.clone(), Arc::downgrade(&program));
        linker.define_unknown_shared_memories(module)?;
        let spawn = move |caller: Caller<'_, T>, argument| {
            Weak::upgrade(&weak).map_or(Ok(TRY_AGAIN), |program| program.spawn(caller, argument))
        };
        let linked = linker.allow_shadowing(true).func_wrap("wasi", "thread-spawn", spawn)?.instantiate_pre(module)?;
        program.linked.get_or_init(|| linked);
        Ok(Self(program))
    }

    /// Sets how many threads may run besides the first. Past that, `thread-spawn` fails with `EAGAIN`.
    pub fn max_threads(&mut self, count: usize) -> &mut Self {
        lock(&self.0.state).most = count;
        self
    }

    /// Makes the first thread's instance.
    pub fn instantiate(&self, store: &mut Store<T>) -> Result<Instance> {
        self.0.linked().instantiate(store).or_else(|error| self.finish(Err(error)))
    }

    /// Ends the program, and gives how it ended: by the error of another thread if that came first, and otherwise by `outcome`, which
    /// is that of the first thread. It does not wait for the others.
    ///
    /// # Panics
    /// If what came first was the panic of a host function in another thread.
    pub fn finish<R>(&self, outcome: Result<R>) -> Result<R> {
        let mut state = lock(&self.0.state);
        self.0.group.end();
        let ending = state.ending.take();
        drop(state);
        ending.map_or(outcome, |ending| Err(ending.unwrap_or_else(|payload| panic::resume_unwind(payload))))
    }

    /// Waits until every thread that was spawned has ended, and has dropped its store.
    pub fn join(&self) {
        let state = self.0.has_none_running.wait_while(lock(&self.0.state), |state| state.running > 0);
        drop(state.unwrap_or_else(PoisonError::into_inner));
    }

    /// The group of its stores, by which any thread of the host's can end it.
    pub fn group(&self) -> &ThreadGroup {
        &self.0.group
    }
}

impl<T> Drop for WasiThreads<T> {
    fn drop(&mut self) {
        self.0.group.end();
    }
}

impl<T> fmt::Debug for WasiThreads<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("WasiThreads").field("running", &lock(&self.0.state).running).finish_non_exhaustive()
    }
}

/// One of the places for a running thread, until it is dropped.
struct Place<T>(Arc<Program<T>>);

impl<T> Drop for Place<T> {
    fn drop(&mut self) {
        let mut state = lock(&self.0.state);
        state.running -= 1;
        if state.running == 0 {
            self.0.has_none_running.notify_all();
        }
    }
}

impl<T: Send + 'static> Program<T> {
    fn linked(&self) -> &InstancePre<T> {
        self.linked.get().expect("no code runs before it is linked")
    }

    /// A place, and the number of the thread that has it.
    fn take_place(self: Arc<Self>) -> Option<(Place<T>, i32)> {
        let mut state = lock(&self.state);
        (state.running < state.most && state.last_number < LAST_NUMBER && !self.group.has_ended()).then_some(())?;
        (state.running, state.last_number) = (state.running + 1, state.last_number + 1);
        Some((Place(self.clone()), state.last_number))
    }

    /// The instance is made before the thread, so that what is wrong with it is the caller's error.
    fn spawn(self: Arc<Self>, mut caller: Caller<'_, T>, argument: i32) -> Result<i32> {
        if self.linked().module().get_export(START).is_none_or(|ty| ty.func().is_none()) {
            bail!("the program spawns a thread, and exports no function `{START}` for it to run");
        }
        let Some((place, number)) = self.clone().take_place() else { return Ok(TRY_AGAIN) };
        let mut store = (self.new_store)(caller.data_mut())?;
        if self.has_fuel {
            store.set_fuel(0)?;
        }
        if let Some(deadline) = caller.as_context().epoch_deadline() {
            store.set_epoch_deadline(deadline.saturating_sub(store.engine().current_epoch()));
        }
        if let Err(reason) = self.group.add(&mut store) {
            tracing::info!("a thread was refused: {reason}");
            return Ok(TRY_AGAIN);
        }
        let instance = self.linked().instantiate(&mut store).context("the instance of a new thread cannot be made")?;
        let start = instance.get_typed_func::<(i32, i32), ()>(&mut store, START).context(START)?;
        let run = move || {
            let call = AssertUnwindSafe(move || start.call(&mut store, (number, argument)).err());
            if let Some(ending) = panic::catch_unwind(call).transpose() {
                place.0.end(ending);
            }
        };
        Ok(std::thread::Builder::new().name(format!("wasi-{number}")).spawn(run).map_or(TRY_AGAIN, |_| number))
    }

    /// Whatever fails after the first ending only follows from that.
    fn end(&self, ending: std::thread::Result<Error>) {
        let mut state = lock(&self.state);
        if !self.group.has_ended() {
            state.ending = Some(ending);
            self.group.end();
        }
    }
}

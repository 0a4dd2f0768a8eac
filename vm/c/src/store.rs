//! Settings, engines and stores.

use std::cell::{Cell, RefCell, UnsafeCell};
use std::collections::HashMap;
use std::ptr::{self, NonNull};

use patchpoint::wasi::{WasiCtxBuilder, WasiP1Ctx};
use patchpoint::{AsContextMut, Caller, Result, StoreContextMut};

use crate::declare::Borrowed;
use crate::references::{Identity, Part};
use crate::vectors::owned;

pub struct Config(pub patchpoint::Config);
pub struct Engine(pub patchpoint::Engine);

pub type Context<'a> = StoreContextMut<'a, WasiP1Ctx>;

pub struct Store {
    own: UnsafeCell<patchpoint::Store<WasiP1Ctx>>,
    /// The innermost host function that is running, which has borrowed the store; or null.
    caller: Cell<*mut Caller<'static, WasiP1Ctx>>,
    /// What all references to each of its parts share.
    pub identities: RefCell<HashMap<Part, Identity>>,
    /// Why the last function that gives no trap failed.
    pub last_error: RefCell<String>,
}

/// What a reference knows of its store. The host uses a reference only while that lives, but may delete one later.
#[derive(Clone, Copy)]
pub struct StorePointer(NonNull<Store>);

// SAFETY: the host keeps a store, and all that belongs to it, to one thread at a time.
unsafe impl Send for StorePointer {}
// SAFETY: as above.
unsafe impl Sync for StorePointer {}

impl std::ops::Deref for StorePointer {
    type Target = Store;
    fn deref(&self) -> &Store {
        // SAFETY: see the type.
        unsafe { self.0.as_ref() }
    }
}

impl Store {
    pub fn pointer(&self) -> StorePointer {
        StorePointer(self.into())
    }

    /// Lends it out. The work must not come here again, but through a host function.
    pub fn with<R>(&self, work: impl FnOnce(Context) -> R) -> R {
        // SAFETY: whoever has borrowed the store further out has lent it to that caller, which waits for C to return.
        work(match unsafe { self.caller.get().as_mut() } {
            Some(caller) => caller.as_context_mut(),
            // SAFETY: nobody has borrowed it.
            None => unsafe { &mut *self.own.get() }.as_context_mut(),
        })
    }

    /// Runs the C of a host function, which may use the store.
    pub fn within<R>(&self, caller: &mut Caller<'_, WasiP1Ctx>, work: impl FnOnce() -> R) -> R {
        let outer = self.caller.replace(ptr::from_mut(caller).cast());
        let result = work();
        self.caller.set(outer);
        result
    }

    /// [`Store::with`], for a function that fails by giving null or false.
    pub fn attempt<R>(&self, work: impl FnOnce(Context) -> Result<R>) -> Option<R> {
        self.with(work).map_err(|error| self.last_error.replace(format!("{error:#}"))).ok()
    }
}

owned!("config", Config);
owned!("engine", Engine);
owned!("store", Store);

functions! {
    fn ["wasm_config_new"]() -> Box<Config> {
        Box::new(Config(patchpoint::Config::new()))
    }

    fn ["wasm_engine_new"]() -> Box<Engine> {
        Box::new(Engine(patchpoint::Engine::default()))
    }

    fn ["wasm_engine_new_with_config"](config: Box<Config>) -> Option<Box<Engine>> {
        patchpoint::Engine::new(&config.0).ok().map(Engine).map(Box::new)
    }

    fn ["wasm_store_new"](engine: Borrowed<Engine>) -> Box<Store> {
        let own = patchpoint::Store::new(&engine.0.0, WasiCtxBuilder::new().build_p1()).into();
        Box::new(Store { own, caller: Cell::new(ptr::null_mut()), identities: RefCell::default(), last_error: RefCell::default() })
    }
}

//! Functions: calling them from the host, and making them of the host's closures.

use std::sync::Arc;

use super::store::runtime_mut;
use super::stored::Stored;
use crate::error::bail;
use crate::runtime::{Body, Context, FunctionReference, HostFunction, Runtime, Words};
use crate::{
    AsContext, AsContextMut, Engine, Extern, FuncType, GcHeapOutOfMemory, IntoFunc, Result, StoreContext,
    StoreContextMut, TypedFunc, Val, WasmParams, WasmResults, execute,
};

/// A function, of a module or of the host.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Func(pub(crate) Stored<FunctionReference>);

impl Func {
    /// A host function whose type is that of a closure, which may take a [`Caller`] first and may return a `Result`.
    pub fn wrap<T, Params, Results>(
        mut store: impl AsContextMut<Data = T>,
        closure: impl IntoFunc<T, Params, Results>,
    ) -> Self {
        let runtime = runtime_mut(&mut store);
        Self::of_host(runtime, Arc::new(closure.into_host_function(&runtime.engine)))
    }

    /// A host function of any type. The closure gets the arguments, and sets the results.
    ///
    /// # Panics
    /// If the type has more than 1,000 parameters or results.
    pub fn new<T: 'static>(
        mut store: impl AsContextMut<Data = T>,
        ty: FuncType,
        closure: impl Fn(Caller<'_, T>, &[Val], &mut [Val]) -> Result<()> + Send + Sync + 'static,
    ) -> Self {
        let runtime = runtime_mut(&mut store);
        Self::of_host(runtime, Arc::new(untyped_host_function(ty, closure)))
    }

    /// `function` must have been made for this store's engine and type of data.
    pub(crate) fn of_host(runtime: &Runtime, function: Arc<HostFunction>) -> Self {
        // SAFETY: the store has just taken the reference.
        Self(unsafe { Stored::new(runtime, FunctionReference::to_host(runtime, function)) })
    }

    /// Its type.
    ///
    /// # Panics
    /// If it belongs to another store.
    pub fn ty(&self, store: impl AsContext) -> FuncType {
        self.0.expect(store.as_context().runtime()).func_type().clone()
    }

    /// Calls it. `results` must have a place for each result.
    pub fn call(&self, mut store: impl AsContextMut, params: &[Val], results: &mut [Val]) -> Result<()> {
        self.call_in(runtime_mut(&mut store), params, results)
    }

    /// The store must be borrowed exclusively.
    pub(crate) fn call_in(&self, runtime: &Runtime, params: &[Val], results: &mut [Val]) -> Result<()> {
        let function = self.0.get(runtime)?;
        let ty = function.func_type();
        if (params.len(), results.len()) != (ty.params().len(), ty.results().len()) {
            bail!("{ty} was called with {} arguments and room for {} results", params.len(), results.len());
        }
        let write = |words| Val::write_all(runtime, ty.param_types(), params, words);
        // SAFETY: `write` checks each argument, and the function leaves its results in the words.
        unsafe {
            execute::call_from_host(runtime, function, write, |words| {
                let values = Val::read_all(runtime, ty.result_types(), words);
                results.iter_mut().zip(values).for_each(|(place, value)| *place = value);
            })
        }
    }

    /// The function with its type checked once, so that calls take and give plain Rust values.
    pub fn typed<Params: WasmParams, Results: WasmResults>(
        &self,
        store: impl AsContext,
    ) -> Result<TypedFunc<Params, Results>> {
        let runtime = store.as_context().runtime();
        TypedFunc::checked(*self, self.0.get(runtime)?.func_type(), &runtime.engine)
    }
}

pub(super) fn untyped_host_function<T: 'static>(
    ty: FuncType,
    closure: impl Fn(Caller<'_, T>, &[Val], &mut [Val]) -> Result<()> + Send + Sync + 'static,
) -> HostFunction {
    let own = ty.clone();
    let body = body_for(move |store, caller, words| {
        // SAFETY: the arguments are there, and zeros are null where they stand for a reference.
        let mut values: Vec<_> = unsafe {
            let results = ty.result_types().iter().map(|ty| Val::from_bits(store, ty, 0));
            Val::read_all(store, ty.param_types(), words).chain(results).collect()
        };
        let (params, results) = values.split_at_mut(ty.params().len());
        closure(caller, params, results)?;
        Val::write_all(store, ty.result_types(), results, words)
    });
    execute::host_function(own, body)
}

/// The body of a host function for stores whose data is a `T`.
pub(super) fn body_for<T: 'static>(
    body: impl Fn(&Runtime, Caller<'_, T>, Words) -> Result<()> + Send + Sync + 'static,
) -> impl Body {
    move |runtime: &Runtime, instance: Option<&Context>, words: Words| {
        // SAFETY: `Func` and `Linker` put the function only in stores of `T`, and the call that led here borrowed the
        // store exclusively.
        body(runtime, Caller { store: unsafe { StoreContextMut::from_runtime(runtime) }, instance }, words)
    }
}

/// What a host function knows of its call: the store, and the instance that called it.
pub struct Caller<'a, T> {
    store: StoreContextMut<'a, T>,
    instance: Option<&'a Context>,
}

// SAFETY: it is an exclusive borrow of the store, and the instance is a part of that.
unsafe impl<T: Send> Send for Caller<'_, T> {}

impl<T> Caller<'_, T> {
    /// An export of the calling instance; `None` also if the host itself made the call.
    pub fn get_export(&self, name: &str) -> Option<Extern> {
        super::instance::export(self.instance?, name)
    }

    /// The host's data in the store.
    pub fn data(&self) -> &T {
        self.store.data()
    }

    /// The host's data in the store.
    pub fn data_mut(&mut self) -> &mut T {
        self.store.data_mut()
    }

    /// As [`Store::get_fuel`](crate::Store::get_fuel).
    pub fn get_fuel(&self) -> Result<u64> {
        self.store.as_context().get_fuel()
    }

    /// As [`Store::set_fuel`](crate::Store::set_fuel).
    pub fn set_fuel(&mut self, fuel: u64) -> Result<()> {
        self.store.set_fuel(fuel)
    }

    /// As [`Store::gc`](crate::Store::gc).
    pub fn gc(&mut self, why: Option<&GcHeapOutOfMemory<()>>) -> Result<()> {
        self.store.gc(why)
    }

    /// The store's engine.
    pub fn engine(&self) -> &Engine {
        self.store.engine()
    }
}

impl<T> AsContext for Caller<'_, T> {
    type Data = T;
    fn as_context(&self) -> StoreContext<'_, T> {
        self.store.as_context()
    }
}

impl<T> AsContextMut for Caller<'_, T> {
    fn as_context_mut(&mut self) -> StoreContextMut<'_, T> {
        self.store.as_context_mut()
    }
}

//! Async calls and host functions, for any executor.
//!
//! A call runs on a [fiber](crate::runtime::Fiber), which each poll resumes. It is suspended when a host function's future is not
//! ready, and when the store says to yield. Dropping its future unwinds it at once.

use std::marker::PhantomData;
use std::pin::Pin;
use std::ptr::NonNull;
use std::sync::Arc;
use std::task::{Context, Poll};

use super::func::untyped_host_function;
use super::store::runtime_mut;
use super::typed::host_function;
use crate::runtime::{Fiber, HostFunction, Resumption, Runtime, Step};
use crate::{
    AsContext, AsContextMut, Caller, Engine, Extern, Func, FuncType, Instance, InstancePre, Linker, Module, Result,
    TypedFunc, Val, WasmParams, WasmResults, WasmRet,
};

/// What an async host function returns.
type Boxed<'a, R> = Box<dyn Future<Output = R> + Send + 'a>;

/// Work in a store of `T`, which is borrowed exclusively for `'a`.
pub(crate) struct Call<'a, T, R>(Fiber<'a, Result<R>>, PhantomData<&'a mut T>);

// SAFETY: it stands for the store and for its work, which is `Send`. Of the host's, only futures that are `Send` are on a suspended stack.
unsafe impl<T: Send, R: Send> Send for Call<'_, T, R> {}

impl<T, R> Unpin for Call<'_, T, R> {}

impl<'a, T, R> Call<'a, T, R> {
    pub fn new(
        store: &'a mut impl AsContextMut<Data = T>,
        work: impl FnOnce(&Runtime) -> Result<R> + Send + 'a,
    ) -> Result<Self> {
        let runtime = runtime_mut(store);
        // SAFETY: the store is borrowed exclusively for as long as the fiber lives.
        Ok(Self(unsafe { Fiber::new(runtime, move || work(runtime)) }?, PhantomData))
    }
}

impl<T, R> Future for Call<'_, T, R> {
    type Output = Result<R>;

    fn poll(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Result<R>> {
        match self.0.resume(Resumption::Poll(NonNull::from(context).cast())) {
            Step::Finished(result) => Poll::Ready(result),
            Step::Suspended(_) => Poll::Pending,
        }
    }
}

fn typed<T: 'static, Params: WasmParams, Ret: WasmRet>(
    engine: &Engine,
    closure: impl for<'a> Fn(Caller<'a, T>, Params) -> Boxed<'a, Ret> + Send + Sync + 'static,
) -> HostFunction {
    host_function(engine, move |runtime, caller, params| {
        runtime.wait_for(Box::into_pin(closure(caller, params)).as_mut())?.into_result()
    })
}

fn untyped<T: 'static>(
    ty: FuncType,
    closure: impl for<'a> Fn(Caller<'a, T>, &'a [Val], &'a mut [Val]) -> Boxed<'a, Result<()>> + Send + Sync + 'static,
) -> HostFunction {
    untyped_host_function(ty, move |caller: Caller<'_, T>, params, results| {
        let runtime = NonNull::from(caller.as_context().runtime());
        // SAFETY: the store outlives its host function's call.
        unsafe { runtime.as_ref() }.wait_for(Box::into_pin(closure(caller, params, results)).as_mut())?
    })
}

impl Func {
    /// As [`Func::wrap`], for a closure that takes its arguments as one tuple and gives a future. Only an async call can call it.
    pub fn wrap_async<T: 'static, Params: WasmParams, Ret: WasmRet>(
        mut store: impl AsContextMut<Data = T>,
        closure: impl for<'a> Fn(Caller<'a, T>, Params) -> Boxed<'a, Ret> + Send + Sync + 'static,
    ) -> Self {
        let runtime = runtime_mut(&mut store);
        Self::of_host(runtime, Arc::new(typed(&runtime.engine, closure)))
    }

    /// As [`Func::new`], for a closure that gives a future. Only an async call can call it.
    pub fn new_async<T: 'static>(
        mut store: impl AsContextMut<Data = T>,
        ty: FuncType,
        closure: impl for<'a> Fn(Caller<'a, T>, &'a [Val], &'a mut [Val]) -> Boxed<'a, Result<()>> + Send + Sync + 'static,
    ) -> Self {
        Self::of_host(runtime_mut(&mut store), Arc::new(untyped(ty, closure)))
    }

    /// As [`Func::call`], but the call may wait for host functions, and yield. Dropping the future ends it.
    pub async fn call_async(&self, mut store: impl AsContextMut, params: &[Val], results: &mut [Val]) -> Result<()> {
        Call::new(&mut store, |runtime| self.call_in(runtime, params, results))?.await
    }
}

impl<Params: WasmParams, Results: WasmResults> TypedFunc<Params, Results> {
    /// As [`Func::call_async`].
    pub async fn call_async(&self, mut store: impl AsContextMut, params: Params) -> Result<Results> {
        Call::new(&mut store, move |runtime| self.call_in(runtime, params))?.await
    }
}

impl Instance {
    /// As [`Instance::new`], where the start function is an async call.
    pub async fn new_async(mut store: impl AsContextMut, module: &Module, imports: &[Extern]) -> Result<Self> {
        Call::new(&mut store, |runtime| Self::new_in(runtime, module, imports))?.await
    }
}

impl<T> InstancePre<T> {
    /// As [`InstancePre::instantiate`], where the start function is an async call.
    pub async fn instantiate_async(&self, mut store: impl AsContextMut<Data = T>) -> Result<Instance> {
        Call::new(&mut store, |runtime| self.instantiate_in(runtime))?.await
    }
}

impl<T: 'static> Linker<T> {
    /// Defines a host function, as [`Func::wrap_async`] makes one.
    pub fn func_wrap_async<Params: WasmParams, Ret: WasmRet>(
        &mut self,
        module: &str,
        name: &str,
        closure: impl for<'a> Fn(Caller<'a, T>, Params) -> Boxed<'a, Ret> + Send + Sync + 'static,
    ) -> Result<&mut Self> {
        self.insert_host(module, name, typed(self.engine(), closure))
    }

    /// Defines a host function, as [`Func::new_async`] makes one.
    pub fn func_new_async(
        &mut self,
        module: &str,
        name: &str,
        ty: FuncType,
        closure: impl for<'a> Fn(Caller<'a, T>, &'a [Val], &'a mut [Val]) -> Boxed<'a, Result<()>> + Send + Sync + 'static,
    ) -> Result<&mut Self> {
        self.insert_host(module, name, untyped(ty, closure))
    }

    /// As [`Linker::instantiate`], where the start function is an async call.
    pub async fn instantiate_async(&self, mut store: impl AsContextMut<Data = T>, module: &Module) -> Result<Instance> {
        Call::new(&mut store, |runtime| self.instantiate_in(runtime, module))?.await
    }
}

//! A component's functions, as the host calls them.

use std::fmt;
use std::marker::PhantomData;

use futures_channel::oneshot;

use super::calls::{Exchange, Running, Stage};
use super::concurrent::Scheduler;
use super::guest::Guest;
use super::layout::Slot;
use super::plan::{Function, Lifted};
use super::typed::TypeCheck;
use super::types::ComponentFunc;
use super::{AsAccessor, ComponentNamedList, Lift, Lower, ResourceType, Val};
use crate::api::{Call, Stored, runtime_mut};
use crate::error::{bail, format_err};
use crate::runtime::Runtime;
use crate::{AsContext, AsContextMut, Error, Result};

/// A function that an instance exports. Its `post-return` runs as a part of each call.
#[derive(Clone, Copy, Debug)]
pub struct Func {
    pub(super) instance: Stored<Running>,
    pub(super) function: Function,
}

impl Func {
    /// Its type.
    ///
    /// # Panics
    /// If it belongs to another store.
    pub fn ty(&self, store: impl AsContext) -> ComponentFunc {
        let instance = self.instance.expect(store.as_context().runtime());
        instance.plan().type_of(self.function).with_resources(&instance.resources)
    }

    /// The function with its type checked once, so that calls take and give plain Rust values.
    pub fn typed<Params, Results>(&self, store: impl AsContext) -> Result<TypedFunc<Params, Results>>
    where
        Params: ComponentNamedList + Lower,
        Results: ComponentNamedList + Lift,
    {
        let instance = self.instance.get(store.as_context().runtime())?;
        check_signature::<Params, Results>(instance.plan().type_of(self.function), &instance.resources)?;
        Ok(TypedFunc { func: *self, ty: PhantomData })
    }

    /// Calls it. `results` must have a place for each result. For an `async` function, the store's event loop runs until that has returned.
    pub fn call(&self, mut store: impl AsContextMut, params: &[Val], results: &mut [Val]) -> Result<()> {
        self.call_in(runtime_mut(&mut store), params, results)
    }

    /// The same, but the call may wait for host functions, and yield. Dropping the future ends it, and the instance with it.
    pub async fn call_async(&self, mut store: impl AsContextMut, params: &[Val], results: &mut [Val]) -> Result<()> {
        Call::new(&mut store, |runtime| self.call_in(runtime, params, results))?.await
    }

    /// The same as one of many calls in progress, from a future that the store's [event loop](crate::Store::run_concurrent) polls. Dropping
    /// this one leaves the call running.
    pub async fn call_concurrent(&self, accessor: impl AsAccessor, params: &[Val], results: &mut [Val]) -> Result<()> {
        let (count, params) = (results.len(), params.to_vec());
        let answer = accessor.as_accessor().with(|mut store| {
            let runtime = runtime_mut(&mut store);
            self.check(runtime, &params, count)?;
            self.enter_later(runtime, move |guest, slot| Val::lower_fields(&params, guest, slot), Val::lift_fields)
        });
        answer?.await.map(|mut values| results.swap_with_slice(&mut values)).map_err(abandoned)
    }

    fn check(&self, runtime: &Runtime, params: &[Val], results: usize) -> Result<()> {
        let instance = self.instance.get(runtime)?;
        let ty = instance.plan().type_of(self.function);
        if results != ty.results().len() {
            bail!("{ty} was called with room for {results} results");
        }
        Val::check_all(params, runtime, TypeCheck { ty: &ty.params, resources: &instance.resources })
    }

    fn call_in(&self, runtime: &Runtime, params: &[Val], results: &mut [Val]) -> Result<()> {
        self.check(runtime, params, results.len())?;
        self.enter(runtime, &mut |stage, guest, slot| match stage {
            Stage::Arguments => Val::lower_fields(params, guest, slot),
            Stage::Results => Val::lift_fields(guest, slot).map(|mut values| results.swap_with_slice(&mut values)),
        })
    }

    fn lifted<'s>(&self, runtime: &'s Runtime) -> Result<(&'s Running, &'s Lifted)> {
        let (instance, ()) = (self.instance.get(runtime)?, runtime.check_not_paused()?);
        let Function::Lifted(index) = self.function else {
            bail!("the export is the host's own function: call that directly")
        };
        Ok((instance, &instance.plan().lifted[index]))
    }

    fn enter(&self, runtime: &Runtime, exchange: &mut Exchange) -> Result<()> {
        let (instance, function) = self.lifted(runtime)?;
        runtime.as_one_call(|| match function.ty.is_async {
            true => Scheduler::of(runtime).call(instance, function, exchange),
            false => instance.call(runtime, function, None, exchange).inspect_err(|_| Scheduler::after_trap(runtime)),
        })
    }

    fn enter_later<R: Send + 'static>(
        &self,
        runtime: &Runtime,
        lower: impl Fn(&mut Guest, Slot) -> Result<()> + Send + 'static,
        lift: fn(&mut Guest, Slot) -> Result<R>,
    ) -> Result<oneshot::Receiver<R>> {
        let ((instance, function), (sender, receiver)) = (self.lifted(runtime)?, oneshot::channel());
        let mut sender = Some(sender);
        let exchange = move |stage, guest: &mut Guest, slot: Slot| match stage {
            Stage::Arguments => lower(guest, slot),
            Stage::Results => lift(guest, slot).map(|results| drop(sender.take().map(|sender| sender.send(results)))),
        };
        Scheduler::of(runtime).call_later(instance, function, Box::new(exchange)).map(|()| receiver)
    }
}

fn abandoned(_: oneshot::Canceled) -> Error {
    format_err!("the call was ended by a trap, with all of its store's tasks")
}

pub(super) fn check_signature<Params: ComponentNamedList, Results: ComponentNamedList>(
    ty: &ComponentFunc,
    resources: &[ResourceType],
) -> Result<()> {
    if !Params::matches(TypeCheck { ty: &ty.params, resources })
        || !Results::matches(TypeCheck { ty: &ty.results, resources })
    {
        let [params, results] = [std::any::type_name::<Params>(), std::any::type_name::<Results>()];
        bail!("type mismatch: the component has {ty}, and the host {params} -> {results}");
    }
    Ok(())
}

/// A [`Func`] that is known to take `Params` and give `Results`, which are tuples.
pub struct TypedFunc<Params, Results> {
    func: Func,
    ty: PhantomData<fn() -> (Params, Results)>,
}

impl<Params: ComponentNamedList + Lower, Results: ComponentNamedList + Lift> TypedFunc<Params, Results> {
    /// The function.
    pub fn func(&self) -> &Func {
        &self.func
    }

    /// Calls it.
    pub fn call(&self, mut store: impl AsContextMut, params: Params) -> Result<Results> {
        self.call_in(runtime_mut(&mut store), &params)
    }

    /// As [`Func::call_async`].
    pub async fn call_async(&self, mut store: impl AsContextMut, params: Params) -> Result<Results> {
        Call::new(&mut store, move |runtime| self.call_in(runtime, &params))?.await
    }

    /// As [`Func::call_concurrent`].
    pub async fn call_concurrent(&self, accessor: impl AsAccessor, params: Params) -> Result<Results>
    where
        Params: 'static,
        Results: 'static,
    {
        let lower = move |guest: &mut Guest, slot: Slot| params.lower(guest, slot);
        let answer = accessor
            .as_accessor()
            .with(|mut store| self.func.enter_later(runtime_mut(&mut store), lower, Results::lift));
        answer?.await.map_err(abandoned)
    }

    fn call_in(&self, runtime: &Runtime, params: &Params) -> Result<Results> {
        let mut results = None;
        self.func.enter(runtime, &mut |stage, guest, slot| match stage {
            Stage::Arguments => params.lower(guest, slot),
            Stage::Results => Results::lift(guest, slot).map(|lifted| results = Some(lifted)),
        })?;
        Ok(results.expect("a call that succeeds has given its results"))
    }
}

impl<Params, Results> Clone for TypedFunc<Params, Results> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<Params, Results> Copy for TypedFunc<Params, Results> {}

impl<Params, Results> fmt::Debug for TypedFunc<Params, Results> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.func.fmt(f)
    }
}

//! Defines the host's functions, resources and modules.

use std::marker::PhantomData;
use std::pin::Pin;
use std::sync::Arc;

use super::{Body, Definition, HostFunction, Supplied};
use crate::component::calls::HostCall;
use crate::component::concurrent::{Answer, PendingAnswer};
use crate::component::func::check_signature;
use crate::component::guest::Guest;
use crate::component::layout::Slot;
use crate::component::names::ByName;
use crate::component::typed::TypeCheck;
use crate::component::types::ComponentFunc;
use crate::component::{Accessor, ComponentNamedList, Lift, Lower, ResourceType, Val};
use crate::error::{Printable, bail};
use crate::runtime::Runtime;
use crate::{Module, Result, StoreContextMut};

/// What an async host function returns.
type Boxed<'a, R> = Box<dyn Future<Output = Result<R>> + Send + 'a>;

/// What a concurrent one does.
type Pinned<'a, R> = Pin<Box<dyn Future<Output = Result<R>> + Send + 'a>>;

/// One level of a [`Linker`](super::Linker)'s names.
pub struct LinkerInstance<'a, T> {
    pub(super) names: &'a mut ByName<Definition>,
    pub(super) allows_shadowing: bool,
    pub(super) data: PhantomData<fn(T) -> T>,
}

impl<'a, T: 'static> LinkerInstance<'a, T> {
    /// Defines a function by a closure, whose parameters and results are tuples.
    pub fn func_wrap<F, Params, Results>(&mut self, name: &str, closure: F) -> Result<()>
    where
        F: Fn(StoreContextMut<'_, T>, Params) -> Result<Results> + Send + Sync + 'static,
        Params: ComponentNamedList + Lift + 'static,
        Results: ComponentNamedList + Lower + 'static,
    {
        self.define_typed(name, move |runtime, params| closure(Self::store(runtime), params))
    }

    /// The same for one that gives a future. Only an async call can call it.
    pub fn func_wrap_async<Params, Results, F>(&mut self, name: &str, closure: F) -> Result<()>
    where
        F: for<'s> Fn(StoreContextMut<'s, T>, Params) -> Boxed<'s, Results> + Send + Sync + 'static,
        Params: ComponentNamedList + Lift + 'static,
        Results: ComponentNamedList + Lower + 'static,
    {
        self.define_typed(name, move |runtime, params| {
            runtime.wait_for(Box::into_pin(closure(Self::store(runtime), params)).as_mut())?
        })
    }

    /// Defines an `async` function of WIT. Its future does not borrow the store, so others run while it waits, in any kind of call. If the
    /// component cancels the call, the future is dropped.
    pub fn func_wrap_concurrent<Params, Results, F>(&mut self, name: &str, closure: F) -> Result<()>
    where
        F: Fn(&Accessor<T>, Params) -> Pinned<'_, Results> + Send + Sync + 'static,
        Params: ComponentNamedList + Lift + 'static,
        Results: ComponentNamedList + Lower + 'static,
    {
        let closure = Arc::new(closure);
        let start = move |call: &mut HostCall| {
            let (closure, accessor, params) =
                (closure.clone(), Self::accessor(call), Params::lift(call.guest, call.arguments)?);
            Ok(Box::pin(async move {
                let results = closure(&accessor, params).await?;
                Ok(Box::new(move |guest: &mut Guest, slot: Slot| results.lower(guest, slot)) as Answer)
            }) as PendingAnswer)
        };
        self.define(name, check_signature::<Params, Results>, Body::Concurrent(Box::new(start)))
    }

    /// The same for a function of any type, as with [`LinkerInstance::func_new`].
    pub fn func_new_concurrent<F>(&mut self, name: &str, closure: F) -> Result<()>
    where
        F: for<'s> Fn(&'s Accessor<T>, ComponentFunc, &'s [Val], &'s mut [Val]) -> Pinned<'s, ()>
            + Send
            + Sync
            + 'static,
    {
        let closure = Arc::new(closure);
        let start = move |call: &mut HostCall| {
            let (closure, accessor, params) =
                (closure.clone(), Self::accessor(call), Val::lift_fields(call.guest, call.arguments)?);
            let ty = call.ty.with_resources(&call.guest.instance.resources);
            Ok(Box::pin(async move {
                let mut results = vec![Val::Bool(false); ty.results().len()];
                closure(&accessor, ty, &params, &mut results).await?;
                Ok(Box::new(move |guest: &mut Guest, slot: Slot| lower_results(&results, guest, slot)) as Answer)
            }) as PendingAnswer)
        };
        self.define(name, |_, _| Ok(()), Body::Concurrent(Box::new(start)))
    }

    /// Defines a function of any type. The closure gets that type and the arguments, and sets the results.
    pub fn func_new(
        &mut self,
        name: &str,
        closure: impl Fn(StoreContextMut<'_, T>, ComponentFunc, &[Val], &mut [Val]) -> Result<()> + Send + Sync + 'static,
    ) -> Result<()> {
        self.define_untyped(name, move |runtime, ty, params, results| {
            closure(Self::store(runtime), ty, params, results)
        })
    }

    /// The same for one that gives a future.
    pub fn func_new_async<F>(&mut self, name: &str, closure: F) -> Result<()>
    where
        F: for<'s> Fn(StoreContextMut<'s, T>, ComponentFunc, &'s [Val], &'s mut [Val]) -> Boxed<'s, ()>
            + Send
            + Sync
            + 'static,
    {
        self.define_untyped(name, move |runtime, ty, params, results| {
            runtime.wait_for(Box::into_pin(closure(Self::store(runtime), ty, params, results)).as_mut())?
        })
    }

    /// Defines a type of resource. The destructor gets the number of each that a component drops.
    pub fn resource(
        &mut self,
        name: &str,
        ty: ResourceType,
        destructor: impl Fn(StoreContextMut<'_, T>, u32) -> Result<()> + Send + Sync + 'static,
    ) -> Result<()> {
        self.insert(
            name,
            Supplied::Resource(ty, Arc::new(move |runtime, number| destructor(Self::store(runtime), number))),
        )
    }

    /// The same with a destructor that gives a future.
    pub fn resource_async<F>(&mut self, name: &str, ty: ResourceType, destructor: F) -> Result<()>
    where
        F: for<'s> Fn(StoreContextMut<'s, T>, u32) -> Boxed<'s, ()> + Send + Sync + 'static,
    {
        let destructor = move |runtime: &Runtime, number| {
            runtime.wait_for(Box::into_pin(destructor(Self::store(runtime), number)).as_mut())?
        };
        self.insert(name, Supplied::Resource(ty, Arc::new(destructor)))
    }

    /// Defines a core module.
    pub fn module(&mut self, name: &str, module: &Module) -> Result<()> {
        self.insert(name, Supplied::Module(module.clone()))
    }

    /// For an instance inside this one. If there is one of that name already, it is added to.
    pub fn instance(&mut self, name: &str) -> Result<LinkerInstance<'_, T>> {
        LinkerInstance { names: self.names, ..*self }.into_instance(name)
    }

    /// The same, in place of this one.
    pub fn into_instance(mut self, name: &str) -> Result<Self> {
        if !matches!(self.names.exactly(name), Some(Definition::Instance(_))) {
            self.check_free(name)?;
            self.names.insert(name, Definition::Instance(ByName::default()));
        }
        let Some(Definition::Instance(names)) = self.names.exactly(name) else { unreachable!("it has just been made") };
        Ok(Self { names, ..self })
    }

    /// For the definitions' own use: they are put only in stores of `T`, and the call that leads to one has its store exclusively.
    fn store(runtime: &Runtime) -> StoreContextMut<'_, T> {
        // SAFETY: as just said.
        unsafe { StoreContextMut::from_runtime(runtime) }
    }

    fn accessor(call: &HostCall) -> Accessor<T> {
        // SAFETY: as above.
        unsafe { Accessor::of(call.guest.runtime) }
    }

    fn define_typed<Params: ComponentNamedList + Lift, Results: ComponentNamedList + Lower>(
        &mut self,
        name: &str,
        closure: impl Fn(&Runtime, Params) -> Result<Results> + Send + Sync + 'static,
    ) -> Result<()> {
        let body = move |call: &mut HostCall| {
            let params = Params::lift(call.guest, call.arguments)?;
            closure(call.guest.runtime, params)?.lower(call.guest, call.results)
        };
        self.define(name, check_signature::<Params, Results>, Body::Plain(Box::new(body)))
    }

    fn define_untyped(
        &mut self,
        name: &str,
        closure: impl Fn(&Runtime, ComponentFunc, &[Val], &mut [Val]) -> Result<()> + Send + Sync + 'static,
    ) -> Result<()> {
        let body = move |call: &mut HostCall| {
            let (runtime, resources) = (call.guest.runtime, &call.guest.instance.resources);
            let (params, mut results) =
                (Val::lift_fields(call.guest, call.arguments)?, vec![Val::Bool(false); call.ty.results().len()]);
            closure(runtime, call.ty.with_resources(resources), &params, &mut results)?;
            lower_results(&results, call.guest, call.results)
        };
        self.define(name, |_, _| Ok(()), Body::Plain(Box::new(body)))
    }

    pub(super) fn define(
        &mut self,
        name: &str,
        check: fn(&ComponentFunc, &[ResourceType]) -> Result<()>,
        body: Body,
    ) -> Result<()> {
        self.insert(name, Supplied::Function(Arc::new(HostFunction { check, body })))
    }

    fn insert(&mut self, name: &str, item: Supplied) -> Result<()> {
        self.check_free(name).map(|()| self.names.insert(name, Definition::Item(item)))
    }

    fn check_free(&mut self, name: &str) -> Result<()> {
        if !self.allows_shadowing && self.names.exactly(name).is_some() {
            bail!("`{}` is defined twice", Printable(name));
        }
        Ok(())
    }
}

fn lower_results(results: &[Val], guest: &mut Guest, slot: Slot) -> Result<()> {
    Val::check_all(results, guest.runtime, TypeCheck { ty: slot.ty, resources: &guest.instance.resources })?;
    Val::lower_fields(results, guest, slot)
}

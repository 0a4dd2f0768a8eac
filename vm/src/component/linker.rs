//! Finds a component's imports by name, and checks their types.

use std::fmt;
use std::marker::PhantomData;
use std::sync::Arc;

use super::calls::{HostCall, Running};
use super::func::check_signature;
use super::names::ByName;
use super::plan::{Import, ImportKind};
use super::typed::TypeCheck;
use super::types::ComponentFunc;
use super::{Component, ComponentNamedList, Instance, Lift, Lower, ResourceType, Val};
use crate::api::{Call, runtime_mut};
use crate::error::{Printable, bail, format_err};
use crate::runtime::Runtime;
use crate::{AsContextMut, Engine, Module, Result, StoreContextMut};

/// What an async host function returns.
type Boxed<'a, R> = Box<dyn Future<Output = Result<R>> + Send + 'a>;

/// What stands for one import. It is made for one type of store.
#[derive(Clone)]
pub enum Supplied {
    Function(Arc<HostFunction>),
    /// With its destructor.
    Resource(ResourceType, Arc<Destructor>),
    Module(Module),
}

type Destructor = dyn Fn(&Runtime, u32) -> Result<()> + Send + Sync;
type Body = dyn Fn(&mut HostCall) -> Result<()> + Send + Sync;

pub struct HostFunction {
    check: fn(&ComponentFunc, &[ResourceType]) -> Result<()>,
    pub body: Box<Body>,
}

#[derive(Clone)]
enum Definition {
    Item(Supplied),
    Instance(ByName<Definition>),
}

/// A component imports something that its linker does not define.
#[derive(Clone, Debug, thiserror::Error)]
pub struct MissingImport {
    path: Vec<Box<str>>,
    /// The versions of the interface that the linker has.
    versions: Vec<Box<str>>,
}

impl MissingImport {
    /// The import's own name, such as that of an interface with its version.
    pub fn name(&self) -> &str {
        &self.path[0]
    }
}

impl fmt::Display for MissingImport {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "unknown import {}", described(&self.path))?;
        if self.versions.is_empty() { Ok(()) } else { write!(f, " (the host has {})", self.versions.join(", ")) }
    }
}

fn described(path: &[Box<str>]) -> String {
    path.iter().rev().map(|name| format!("`{}`", Printable(name))).collect::<Vec<_>>().join(" of ")
}

/// Definitions by name, for stores whose data is a `T`. An interface serves every import of a compatible version.
pub struct Linker<T> {
    engine: Engine,
    root: ByName<Definition>,
    allows_shadowing: bool,
    data: PhantomData<fn(T) -> T>,
}

impl<T: 'static> Linker<T> {
    /// A linker that defines nothing.
    pub fn new(engine: &Engine) -> Self {
        Self { engine: engine.clone(), root: ByName::default(), allows_shadowing: false, data: PhantomData }
    }

    /// Its engine.
    pub fn engine(&self) -> &Engine {
        &self.engine
    }

    /// Whether a name may be defined again. By default that is an error.
    pub fn allow_shadowing(&mut self, allow: bool) -> &mut Self {
        self.allows_shadowing = allow;
        self
    }

    /// For what a component imports directly.
    pub fn root(&mut self) -> LinkerInstance<'_, T> {
        LinkerInstance { names: &mut self.root, allows_shadowing: self.allows_shadowing, data: PhantomData }
    }

    /// For an interface, such as `wasi:cli/exit@0.2.0`.
    pub fn instance(&mut self, name: &str) -> Result<LinkerInstance<'_, T>> {
        self.root().into_instance(name)
    }

    /// Defines each function that `component` imports and that is still missing as one that fails, and each such resource as one of
    /// which there are none.
    pub fn define_unknown_imports_as_traps(&mut self, component: &Component) -> Result<()> {
        /// The type of those resources.
        enum Unknown {}
        for Import { path, kind } in &component.plan.imports {
            let (None, Some((name, outer))) = (find(&self.root, path), path.split_last()) else { continue };
            let mut instance = self.root();
            for name in outer {
                let name = instance.names.resolve(name).unwrap_or(name).to_owned();
                instance = instance.into_instance(&name)?;
            }
            let message = format!("unknown import {} was called", described(path));
            match kind {
                ImportKind::Function(_) => {
                    instance.define(name, |_, _| Ok(()), Box::new(move |_| bail!(message.clone())))?
                }
                ImportKind::Resource(_) => instance.resource(name, ResourceType::host::<Unknown>(), |_, _| Ok(()))?,
                ImportKind::Module { .. } => {}
            }
        }
        Ok(())
    }

    /// Finds and checks a component's imports once, for any number of instances.
    pub fn instantiate_pre(&self, component: &Component) -> Result<InstancePre<T>> {
        if !Engine::same(&self.engine, component.engine()) {
            bail!("the linker and the component have different engines");
        }
        Ok(InstancePre { imports: resolve(&self.root, component)?, component: component.clone(), data: PhantomData })
    }

    /// Makes an instance with the imports that are defined here.
    pub fn instantiate(&self, store: impl AsContextMut<Data = T>, component: &Component) -> Result<Instance> {
        self.instantiate_pre(component)?.instantiate(store)
    }

    /// The same, where start functions may wait.
    pub async fn instantiate_async(
        &self,
        store: impl AsContextMut<Data = T>,
        component: &Component,
    ) -> Result<Instance> {
        self.instantiate_pre(component)?.instantiate_async(store).await
    }
}

impl<T> Clone for Linker<T> {
    fn clone(&self) -> Self {
        Self { engine: self.engine.clone(), root: self.root.clone(), ..*self }
    }
}

fn find<'l>(names: &'l ByName<Definition>, path: &[Box<str>]) -> Option<&'l Supplied> {
    match (names.get(&path[0])?, &path[1..]) {
        (Definition::Item(item), []) => Some(item),
        (Definition::Instance(names), rest @ [_, ..]) => find(names, rest),
        _ => None,
    }
}

fn resolve(root: &ByName<Definition>, component: &Component) -> Result<Arc<[Supplied]>> {
    let plan = &component.plan;
    let mut resources: Vec<_> =
        (0..plan.resources.len() as u32).map(|index| plan.placeholder(super::plan::ResourceIndex(index))).collect();
    let supply = |Import { path, kind }: &Import| {
        let item = find(root, path)
            .ok_or_else(|| MissingImport { path: path.clone(), versions: root.other_versions(&path[0]) })?;
        let checked = match (kind, item) {
            (ImportKind::Function(ty), Supplied::Function(function)) => (function.check)(ty, &resources),
            (ImportKind::Resource(index), Supplied::Resource(ty, _)) => {
                resources[index.0 as usize] = *ty;
                Ok(())
            }
            (ImportKind::Module { imports, exports }, Supplied::Module(module)) => {
                let extra = module.imports().find(|it| !imports.contains_key(&(it.module().into(), it.name().into())));
                match (extra, exports.iter().find(|name| module.get_export(name).is_none())) {
                    (Some(import), _) => Err(format_err!("the module may not import `{}`", Printable(import.name()))),
                    (_, Some(name)) => Err(format_err!("the module must export `{}`", Printable(name))),
                    (None, None) => Ok(()),
                }
            }
            _ => Err(format_err!("the host defines another kind of thing")),
        };
        checked.map(|()| item.clone()).map_err(|error| format_err!("incompatible import {}: {error}", described(path)))
    };
    plan.imports.iter().map(supply).collect()
}

/// One level of a [`Linker`]'s names.
pub struct LinkerInstance<'a, T> {
    names: &'a mut ByName<Definition>,
    allows_shadowing: bool,
    data: PhantomData<fn(T) -> T>,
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

    fn define_typed<Params: ComponentNamedList + Lift, Results: ComponentNamedList + Lower>(
        &mut self,
        name: &str,
        closure: impl Fn(&Runtime, Params) -> Result<Results> + Send + Sync + 'static,
    ) -> Result<()> {
        let body = move |call: &mut HostCall| {
            let params = Params::lift(call.guest, call.arguments)?;
            closure(call.guest.runtime, params)?.lower(call.guest, call.results)
        };
        self.define(name, check_signature::<Params, Results>, Box::new(body))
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
            Val::check_all(&results, runtime, TypeCheck { ty: &call.ty.results, resources })?;
            Val::lower_fields(&results, call.guest, call.results)
        };
        self.define(name, |_, _| Ok(()), Box::new(body))
    }

    fn define(
        &mut self,
        name: &str,
        check: fn(&ComponentFunc, &[ResourceType]) -> Result<()>,
        body: Box<Body>,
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

/// A component with its imports, ready to be instantiated in stores whose data is a `T`. Clones are cheap.
pub struct InstancePre<T> {
    component: Component,
    imports: Arc<[Supplied]>,
    data: PhantomData<fn(T) -> T>,
}

impl<T> InstancePre<T> {
    /// Its component.
    pub fn component(&self) -> &Component {
        &self.component
    }

    /// Its engine.
    pub fn engine(&self) -> &Engine {
        self.component.engine()
    }

    /// Makes an instance.
    pub fn instantiate(&self, mut store: impl AsContextMut<Data = T>) -> Result<Instance> {
        self.instantiate_in(runtime_mut(&mut store))
    }

    /// The same, where start functions may wait.
    pub async fn instantiate_async(&self, mut store: impl AsContextMut<Data = T>) -> Result<Instance> {
        Call::new(&mut store, |runtime| self.instantiate_in(runtime))?.await
    }

    fn instantiate_in(&self, runtime: &Runtime) -> Result<Instance> {
        if !Engine::same(&runtime.engine, self.engine()) {
            bail!("the component and the store have different engines");
        }
        Ok(Instance(Running::start(runtime, &self.component, &self.imports)?.stored(runtime)))
    }
}

impl<T> Clone for InstancePre<T> {
    fn clone(&self) -> Self {
        Self { component: self.component.clone(), imports: self.imports.clone(), data: PhantomData }
    }
}

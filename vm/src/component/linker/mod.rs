//! Finds a component's imports by name, and checks their types.

mod instance;

use std::fmt;
use std::marker::PhantomData;
use std::sync::Arc;

pub use self::instance::LinkerInstance;
use super::calls::{HostCall, Running};
use super::concurrent::PendingAnswer;
use super::names::ByName;
use super::plan::{Import, ImportKind};
use super::types::ComponentFunc;
use super::{Component, Instance, ResourceType};
use crate::api::{Call, runtime_mut};
use crate::error::{Printable, bail, format_err};
use crate::runtime::Runtime;
use crate::{AsContextMut, Engine, Module, Result};

/// What stands for one import. It is made for one type of store.
#[derive(Clone)]
pub enum Supplied {
    Function(Arc<HostFunction>),
    /// With its destructor.
    Resource(ResourceType, Arc<Destructor>),
    Module(Module),
}

/// An import has been found to be of the kind that its plan has.
impl Supplied {
    pub fn function(&self) -> &HostFunction {
        if let Self::Function(function) = self { function } else { unreachable!("it is a function") }
    }

    pub fn resource(&self) -> (ResourceType, &Destructor) {
        if let Self::Resource(ty, destructor) = self { (*ty, &**destructor) } else { unreachable!("it is a resource") }
    }

    pub fn module(&self) -> &Module {
        if let Self::Module(module) = self { module } else { unreachable!("it is a module") }
    }
}

type Destructor = dyn Fn(&Runtime, u32) -> Result<()> + Send + Sync;
type Plain = dyn Fn(&mut HostCall) -> Result<()> + Send + Sync;
pub type Starter = dyn Fn(&mut HostCall) -> Result<PendingAnswer> + Send + Sync;

pub struct HostFunction {
    check: fn(&ComponentFunc, &[ResourceType]) -> Result<()>,
    pub body: Body,
}

pub enum Body {
    /// It has the store until it has written its results.
    Plain(Box<Plain>),
    /// It only reads its arguments.
    Concurrent(Box<Starter>),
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
                    instance.define(name, |_, _| Ok(()), Body::Plain(Box::new(move |_| bail!(message.clone()))))?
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
            (ImportKind::Function(ty), Supplied::Function(function)) => match function.body {
                Body::Concurrent(_) if !ty.is_async => {
                    Err(format_err!("the host's function is async, and the component has {ty}"))
                }
                _ => (function.check)(ty, &resources),
            },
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

//! Finds a module's imports by name.

use std::fmt;
use std::marker::PhantomData;
use std::sync::Arc;

use hashbrown::HashMap;

use super::func::untyped_host_function;
use super::store::runtime_mut;
use crate::error::{Printable, bail, format_err};
use crate::runtime::{HostFunction, Runtime};
use crate::{
    AsContext, AsContextMut, Caller, Engine, Error, Extern, ExternType, Func, FuncType, Global, ImportType, Instance,
    IntoFunc, Memory, Module, Result, SharedMemory, Table, Tag, UnknownImportError, Val, ValType,
};

/// Definitions by module and name, for stores whose data is a `T`. Its host functions serve any number of stores.
pub struct Linker<T> {
    engine: Engine,
    modules: HashMap<Box<str>, HashMap<Box<str>, Definition>>,
    allows_shadowing: bool,
    pub(super) allows_unknown_exports: bool,
    data: PhantomData<fn(T) -> T>,
}

#[derive(Clone)]
enum Definition {
    Host(Arc<HostFunction>),
    Stored(Extern),
}

impl Definition {
    /// The store must have the linker's engine and type of data.
    fn in_store(&self, runtime: &Runtime) -> Extern {
        match self {
            Self::Host(function) => Func::of_host(runtime, function.clone()).into(),
            Self::Stored(item) => item.clone(),
        }
    }
}

impl<T> Linker<T> {
    /// A linker that defines nothing.
    pub fn new(engine: &Engine) -> Self {
        Self {
            engine: engine.clone(),
            modules: HashMap::new(),
            allows_shadowing: false,
            allows_unknown_exports: false,
            data: PhantomData,
        }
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

    /// Defines something of one store's, or a shared memory, which then serves any.
    pub fn define(
        &mut self,
        store: impl AsContext<Data = T>,
        module: &str,
        name: &str,
        item: impl Into<Extern>,
    ) -> Result<&mut Self> {
        let item = item.into();
        item.check_store(store.as_context().runtime())?;
        self.insert(module, name, Definition::Stored(item))
    }

    /// Defines a host function, as [`Func::wrap`] makes one.
    pub fn func_wrap<Params, Results>(
        &mut self,
        module: &str,
        name: &str,
        closure: impl IntoFunc<T, Params, Results>,
    ) -> Result<&mut Self> {
        self.insert_host(module, name, closure.into_host_function(&self.engine))
    }

    /// Defines a host function, as [`Func::new`] makes one.
    pub fn func_new(
        &mut self,
        module: &str,
        name: &str,
        ty: FuncType,
        closure: impl Fn(Caller<'_, T>, &[Val], &mut [Val]) -> Result<()> + Send + Sync + 'static,
    ) -> Result<&mut Self>
    where
        T: 'static,
    {
        self.insert_host(module, name, untyped_host_function(ty, closure))
    }

    /// Defines all the exports of an instance, under the name `module`.
    pub fn instance(
        &mut self,
        mut store: impl AsContextMut<Data = T>,
        module: &str,
        instance: Instance,
    ) -> Result<&mut Self> {
        instance.0.get(runtime_mut(&mut store))?;
        for export in instance.exports(&store) {
            self.insert(module, export.name(), Definition::Stored(export.into_extern()))?;
        }
        Ok(self)
    }

    /// Defines each function that `module` imports and that is still missing as one that fails when it is called.
    pub fn define_unknown_imports_as_traps(&mut self, module: &Module) -> Result<()>
    where
        T: 'static,
    {
        for import in module.imports() {
            if let (None, ExternType::Func(ty)) = (self.find(import.module(), import.name()), import.ty()) {
                let message =
                    format!("unknown import {}.{} was called", Printable(import.module()), Printable(import.name()));
                self.func_new(import.module(), import.name(), ty, move |_, _, _| Err(Error::msg(message.clone())))?;
            }
        }
        Ok(())
    }

    /// Defines each shared memory that `module` imports and that is still missing as a new one of that type.
    pub fn define_unknown_shared_memories(&mut self, module: &Module) -> Result<()> {
        for import in module.imports() {
            if let (None, ExternType::Memory(ty)) = (self.find(import.module(), import.name()), import.ty())
                && ty.is_shared()
            {
                let memory = SharedMemory::new(&self.engine, ty)?;
                self.insert(import.module(), import.name(), Definition::Stored(memory.into()))?;
            }
        }
        Ok(())
    }

    /// Defines each import of `module` that is still missing: a function as one that gives zeros, and the rest as full of zeros.
    pub fn define_unknown_imports_as_default_values(
        &mut self,
        mut store: impl AsContextMut<Data = T>,
        module: &Module,
    ) -> Result<()>
    where
        T: 'static,
    {
        self.define_unknown_shared_memories(module)?;
        for import in module.imports() {
            let (from, name) = (import.module(), import.name());
            if self.find(from, name).is_some() {
                continue;
            }
            let zero = |ty: &ValType| {
                Val::default_for_ty(ty).ok_or_else(|| {
                    format_err!("{}.{} needs a {ty}, which has no default", Printable(from), Printable(name))
                })
            };
            let item: Extern = match import.ty() {
                ExternType::Func(ty) => {
                    ty.results().try_for_each(|ty| zero(&ty).map(drop))?;
                    // The results are zeros before the closure is called.
                    self.func_new(from, name, ty, |_, _, _| Ok(()))?;
                    continue;
                }
                ExternType::Global(ty) => Global::new(&mut store, ty.clone(), zero(ty.content())?)?.into(),
                ExternType::Table(ty) => {
                    let null = zero(&ty.element().clone().into())?.ref_().expect("it is a reference");
                    Table::new(&mut store, ty, null)?.into()
                }
                ExternType::Memory(ty) => Memory::new(&mut store, ty)?.into(),
                ExternType::Tag(ty) => Tag::new(&mut store, &ty)?.into(),
            };
            self.insert(from, name, Definition::Stored(item))?;
        }
        Ok(())
    }

    /// Defines under other names what these have.
    pub fn alias(&mut self, module: &str, name: &str, as_module: &str, as_name: &str) -> Result<&mut Self> {
        self.insert(as_module, as_name, self.require(module, name)?.clone())
    }

    /// The same for all that a module has.
    pub fn alias_module(&mut self, module: &str, as_module: &str) -> Result<()> {
        let definitions = self.modules.get(module).cloned().unwrap_or_default();
        definitions.into_iter().try_for_each(|(name, definition)| self.insert(as_module, &name, definition).map(drop))
    }

    /// What is defined under these names.
    pub fn get(&self, mut store: impl AsContextMut<Data = T>, module: &str, name: &str) -> Result<Extern> {
        let runtime = runtime_mut(&mut store);
        self.check_engine(runtime).and_then(|()| Ok(self.require(module, name)?.in_store(runtime)))
    }

    /// The same under the names of an import.
    pub fn get_by_import(&self, store: impl AsContextMut<Data = T>, import: &ImportType) -> Option<Extern> {
        self.get(store, import.module(), import.name()).ok()
    }

    fn require(&self, module: &str, name: &str) -> Result<&Definition> {
        self.find(module, name).ok_or_else(|| format_err!("{}.{} is not defined", Printable(module), Printable(name)))
    }

    fn check_engine(&self, runtime: &Runtime) -> Result<()> {
        if !Engine::same(&self.engine, &runtime.engine) {
            bail!("the linker and the store have different engines");
        }
        Ok(())
    }

    /// Makes an instance with the imports that are defined here, and runs its start function.
    pub fn instantiate(&self, mut store: impl AsContextMut<Data = T>, module: &Module) -> Result<Instance> {
        self.instantiate_in(runtime_mut(&mut store), module)
    }

    /// The store must be one of `T`, and borrowed exclusively.
    pub(super) fn instantiate_in(&self, runtime: &Runtime, module: &Module) -> Result<Instance> {
        self.check_engine(runtime)?;
        let imports = self.resolve(module).map(|definition| Ok(definition?.in_store(runtime)));
        Instance::new_in(runtime, module, &imports.collect::<Result<Vec<_>>>()?)
    }

    /// Finds a module's imports once, for any number of instances. It checks the types of the linker's own host functions.
    pub fn instantiate_pre(&self, module: &Module) -> Result<InstancePre<T>> {
        if !Engine::same(&self.engine, module.engine()) {
            bail!("the linker and the module have different engines");
        }
        let imports: Arc<[_]> = self.resolve(module).map(Result::<&_>::cloned).collect::<Result<_>>()?;
        for (definition, import) in imports.iter().zip(module.imports()) {
            if let Definition::Host(function) = definition
                && !import.ty().func().is_some_and(|wanted| function.ty.matches(wanted))
            {
                let (from, name) = (Printable(import.module()), Printable(import.name()));
                bail!("incompatible import type for {from}.{name}: expected {}, found {}", import.ty(), function.ty);
            }
        }
        Ok(InstancePre { module: module.clone(), imports, data: PhantomData })
    }

    fn resolve(&self, module: &Module) -> impl Iterator<Item = Result<&Definition>> {
        module.decoded().imports.iter().map(|import| {
            let (module, name, offset) = (&*import.module, &*import.name, import.offset);
            Ok(self.find(module, name).ok_or_else(|| UnknownImportError {
                module: module.into(),
                name: name.into(),
                offset,
            })?)
        })
    }

    /// The function must have been made for this engine and for stores of `T`.
    pub(super) fn insert_host(&mut self, module: &str, name: &str, function: HostFunction) -> Result<&mut Self> {
        self.insert(module, name, Definition::Host(Arc::new(function)))
    }

    fn find(&self, module: &str, name: &str) -> Option<&Definition> {
        self.modules.get(module)?.get(name)
    }

    fn insert(&mut self, module: &str, name: &str, definition: Definition) -> Result<&mut Self> {
        if !self.allows_shadowing && self.find(module, name).is_some() {
            bail!("{}.{} is defined twice", Printable(module), Printable(name));
        }
        self.modules.entry(module.into()).or_default().insert(name.into(), definition);
        Ok(self)
    }
}

impl<T> Clone for Linker<T> {
    fn clone(&self) -> Self {
        Self { engine: self.engine.clone(), modules: self.modules.clone(), ..*self }
    }
}

impl<T> fmt::Debug for Linker<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Linker").field("modules", &self.modules.keys()).finish_non_exhaustive()
    }
}

/// A module with its imports, ready to be instantiated in stores whose data is a `T`. Clones are cheap.
pub struct InstancePre<T> {
    module: Module,
    imports: Arc<[Definition]>,
    data: PhantomData<fn(T) -> T>,
}

impl<T> InstancePre<T> {
    /// Its module.
    pub fn module(&self) -> &Module {
        &self.module
    }

    /// Makes an instance, and runs its start function.
    pub fn instantiate(&self, mut store: impl AsContextMut<Data = T>) -> Result<Instance> {
        self.instantiate_in(runtime_mut(&mut store))
    }

    /// The store must be one of `T`, and borrowed exclusively.
    pub(super) fn instantiate_in(&self, runtime: &Runtime) -> Result<Instance> {
        let imports: Vec<_> = self.imports.iter().map(|definition| definition.in_store(runtime)).collect();
        Instance::new_in(runtime, &self.module, &imports)
    }
}

impl<T> Clone for InstancePre<T> {
    fn clone(&self) -> Self {
        Self { module: self.module.clone(), imports: self.imports.clone(), data: PhantomData }
    }
}

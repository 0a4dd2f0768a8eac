//! Finds a module's imports by name.

use std::fmt;
use std::marker::PhantomData;
use std::sync::Arc;

use hashbrown::HashMap;

use super::func::untyped_host_function;
use super::store::runtime_mut;
use crate::error::{Printable, bail};
use crate::runtime::HostFunction;
use crate::{
    AsContext, AsContextMut, Caller, Engine, Error, Extern, ExternType, Func, FuncType, Instance, IntoFunc, Module,
    Result, UnknownImportError, Val,
};

/// Definitions by module and name, for stores whose data is a `T`. Its host functions serve any number of stores.
pub struct Linker<T> {
    engine: Engine,
    modules: HashMap<Box<str>, HashMap<Box<str>, Definition>>,
    allows_shadowing: bool,
    data: PhantomData<fn(T) -> T>,
}

#[derive(Clone)]
enum Definition {
    Host(Arc<HostFunction>),
    Stored(Extern),
}

impl<T> Linker<T> {
    /// A linker that defines nothing.
    pub fn new(engine: &Engine) -> Self {
        Self { engine: engine.clone(), modules: HashMap::new(), allows_shadowing: false, data: PhantomData }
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

    /// Defines something of one store's.
    pub fn define(
        &mut self,
        store: impl AsContext<Data = T>,
        module: &str,
        name: &str,
        item: impl Into<Extern>,
    ) -> Result<&mut Self> {
        let item = item.into();
        item.to_export(store.as_context().runtime())?;
        self.insert(module, name, Definition::Stored(item))
    }

    /// Defines a host function, as [`Func::wrap`] makes one.
    pub fn func_wrap<Params, Results>(
        &mut self,
        module: &str,
        name: &str,
        closure: impl IntoFunc<T, Params, Results>,
    ) -> Result<&mut Self> {
        self.insert(module, name, Definition::Host(Arc::new(closure.into_host_function(&self.engine))))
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
        self.insert(module, name, Definition::Host(Arc::new(untyped_host_function(ty, closure))))
    }

    /// Defines all the exports of an instance, under the name `module`.
    pub fn instance(
        &mut self,
        mut store: impl AsContextMut<Data = T>,
        module: &str,
        instance: Instance,
    ) -> Result<&mut Self> {
        let runtime = runtime_mut(&mut store);
        let context = instance.0.get(runtime)?;
        for (name, item) in &context.code.module.exports {
            // SAFETY: an instance's store owns all that it exports.
            let item = unsafe { Extern::from_export(runtime, context.export(*item)) };
            self.insert(module, name, Definition::Stored(item))?;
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

    /// What is defined under these names; `None` also for a store of another engine.
    pub fn get(&self, mut store: impl AsContextMut<Data = T>, module: &str, name: &str) -> Option<Extern> {
        let runtime = runtime_mut(&mut store);
        Some(match self.find(module, name).filter(|_| Engine::same(&self.engine, &runtime.engine))? {
            Definition::Host(function) => Func::of_host(runtime, function.clone()).into(),
            Definition::Stored(item) => item.clone(),
        })
    }

    /// Makes an instance with the imports that are defined here, and runs its start function.
    pub fn instantiate(&self, mut store: impl AsContextMut<Data = T>, module: &Module) -> Result<Instance> {
        if !Engine::same(&self.engine, store.as_context().engine()) {
            bail!("the linker and the store have different engines");
        }
        let imports = module.decoded().imports.iter().map(|import| {
            let (module, name, offset) = (&*import.module, &*import.name, import.offset);
            let unknown = || UnknownImportError { module: module.into(), name: name.into(), offset };
            self.get(&mut store, module, name).ok_or_else(unknown)
        });
        let imports = imports.collect::<Result<Vec<_>, _>>()?;
        Instance::new(store, module, &imports)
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

//! Instances.

use super::store::runtime_mut;
use super::stored::Stored;
use crate::error::{Printable, bail};
use crate::runtime::{self, Context, Runtime};
use crate::{
    AsContext, AsContextMut, Engine, Extern, ExternType, Func, Global, Memory, Module, Result, SharedMemory,
    StoreContext, Table, Tag, TypedFunc, WasmParams, WasmResults, execute,
};

/// A module with its imports, memory, tables and globals, in a store. Another store finds no exports in it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Instance(pub(super) Stored<Context>);

impl Instance {
    /// Makes an instance with these imports, in the module's order, and runs its start function.
    pub fn new(mut store: impl AsContextMut, module: &Module, imports: &[Extern]) -> Result<Self> {
        Self::new_in(runtime_mut(&mut store), module, imports)
    }

    /// The store must be borrowed exclusively.
    pub(crate) fn new_in(runtime: &Runtime, module: &Module, imports: &[Extern]) -> Result<Self> {
        runtime.check_not_paused()?;
        if !Engine::same(&runtime.engine, module.engine()) {
            bail!("the module and the store have different engines");
        }
        let imports = imports.iter().map(|import| import.to_export(runtime)).collect::<Result<Vec<_>>>()?;
        let code = |guarded| {
            let tiering = module.tiering(guarded);
            (tiering.code.clone(), tiering as _)
        };
        // SAFETY: each import was checked to be of this store, whose runtime is in a box.
        let context = unsafe { runtime::instantiate(runtime, module.decoded(), code, &imports)? };
        if let Some(start) = module.decoded().start {
            // SAFETY: a start function takes no arguments.
            unsafe { execute::call_from_host(runtime, context.function_reference(start), |_| Ok(()), drop)? };
        }
        // SAFETY: the store has just made it.
        Ok(Self(unsafe { Stored::new(runtime, context) }))
    }

    /// All its exports, in order.
    ///
    /// # Panics
    /// If it belongs to another store.
    pub fn exports<'a, T: 'a>(&self, store: impl Into<StoreContext<'a, T>>) -> std::vec::IntoIter<Export<'a>> {
        let context = self.0.expect(store.into().runtime());
        // SAFETY: an instance's store owns all that it exports.
        let item = |item| unsafe { Extern::from_export(&context.runtime, context.export(item)) };
        let exports = context.code.module.exports.iter().map(|(name, own)| Export { name, item: item(*own) });
        exports.collect::<Vec<_>>().into_iter()
    }

    /// The export with this name.
    pub fn get_export(&self, store: impl AsContext, name: &str) -> Option<Extern> {
        self.export_in(store.as_context().runtime(), name)
    }

    pub(crate) fn export_in(&self, runtime: &Runtime, name: &str) -> Option<Extern> {
        export(self.0.get(runtime).ok()?, name)
    }

    /// The exported function with this name.
    pub fn get_func(&self, store: impl AsContext, name: &str) -> Option<Func> {
        self.get_export(store, name)?.into_func()
    }

    /// The exported function with this name, if it has these types.
    pub fn get_typed_func<Params: WasmParams, Results: WasmResults>(
        &self,
        store: impl AsContext,
        name: &str,
    ) -> Result<TypedFunc<Params, Results>> {
        self.0.get(store.as_context().runtime())?;
        match self.get_func(&store, name) {
            Some(func) => func.typed(store),
            None => bail!("the module exports no function `{}`", Printable(name)),
        }
    }

    /// The exported memory with this name, unless that is shared.
    pub fn get_memory(&self, store: impl AsContext, name: &str) -> Option<Memory> {
        self.get_export(store, name)?.into_memory()
    }

    /// The exported shared memory with this name.
    pub fn get_shared_memory(&self, store: impl AsContext, name: &str) -> Option<SharedMemory> {
        self.get_export(store, name)?.into_shared_memory()
    }

    /// The exported global with this name.
    pub fn get_global(&self, store: impl AsContext, name: &str) -> Option<Global> {
        self.get_export(store, name)?.into_global()
    }

    /// The exported table with this name.
    pub fn get_table(&self, store: impl AsContext, name: &str) -> Option<Table> {
        self.get_export(store, name)?.into_table()
    }

    /// The exported tag with this name.
    pub fn get_tag(&self, store: impl AsContext, name: &str) -> Option<Tag> {
        self.get_export(store, name)?.into_tag()
    }
}

/// One export of an [`Instance`].
#[derive(Clone, Debug)]
pub struct Export<'a> {
    name: &'a str,
    item: Extern,
}

macro_rules! kinds {
    ($($into:ident -> $kind:ident;)*) => {$(
        #[doc = concat!("The [`", stringify!($kind), "`], if it is one.")]
        pub fn $into(self) -> Option<$kind> {
            self.item.$into()
        }
    )*};
}

impl<'a> Export<'a> {
    /// Its name.
    pub fn name(&self) -> &'a str {
        self.name
    }

    /// Its type.
    pub fn ty(&self, store: impl AsContext) -> ExternType {
        self.item.ty(store)
    }

    /// What is exported.
    pub fn into_extern(self) -> Extern {
        self.item
    }

    kinds! { into_func -> Func; into_global -> Global; into_table -> Table; into_memory -> Memory; into_tag -> Tag; }
    kinds! { into_shared_memory -> SharedMemory; }
}

pub(super) fn export(context: &Context, name: &str) -> Option<Extern> {
    let item = context.code.module.export(name)?;
    // SAFETY: an instance's store owns all that it exports.
    Some(unsafe { Extern::from_export(&context.runtime, context.export(item)) })
}

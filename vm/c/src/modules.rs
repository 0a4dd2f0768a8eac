//! Modules and instances.

use std::mem::MaybeUninit;

use patchpoint::{Extern, Instance, Result, format_err};

use crate::declare::{Borrowed, Out};
use crate::references::{Externs, Item, Part, Reference, kinds};
use crate::store::{Context, Store};
use crate::traps::Trap;
use crate::types::{Export, Import, Type};
use crate::vectors::{Bytes, Vector, owned};

pub type Module = Reference<kinds::Module>;

/// Where a function may put a trap.
pub type TrapOut<'a> = Option<&'a mut MaybeUninit<Option<Box<Trap>>>>;

/// A module that belongs to no store.
pub struct SharedModule(patchpoint::Module);

impl Module {
    pub fn get(&self) -> &patchpoint::Module {
        let Item::Module(module) = &self.item else { unreachable!("it is a module") };
        module
    }

    pub fn load(
        store: &Store,
        load: impl FnOnce(&patchpoint::Engine) -> Result<patchpoint::Module>,
    ) -> Option<Box<Self>> {
        Some(Self::new(store, Item::Module(store.attempt(|context| load(context.engine()))?)))
    }
}

/// Gives what `make` does with the imports, or else null and a trap.
pub fn instantiate(
    store: &Store,
    imports: Option<&Externs>,
    trap: TrapOut,
    make: impl FnOnce(Context, Vec<Extern>) -> Result<Instance>,
) -> Option<Box<Reference<kinds::Instance>>> {
    let imports = imports.into_iter().flat_map(|imports| imports.iter()).map(|import| import.as_ref()?.as_extern());
    let imports = imports.collect::<Option<_>>().ok_or_else(|| format_err!("an import is null"));
    let (instance, error) = match imports.and_then(|imports| store.with(|context| make(context, imports))) {
        Ok(instance) => (Some(Reference::new(store, Item::Part(Part::Instance(instance)))), None),
        Err(error) => (None, Some(error)),
    };
    error.iter().for_each(|error| _ = store.last_error.replace(format!("{error:#}")));
    trap.map(|out| out.write(error.map(|error| Trap::of(store, error))));
    instance
}

owned!("shared_module", SharedModule);

functions! {
    fn ["wasm_module_new"](store: Borrowed<Store>, binary: &Bytes) -> Option<Box<Module>> {
        Module::load(&store, |engine| patchpoint::Module::from_binary(engine, binary.bytes()))
    }

    fn ["wasm_module_validate"](store: Borrowed<Store>, binary: &Bytes) -> bool {
        store.attempt(|context| patchpoint::Module::from_binary(context.engine(), binary.bytes())).is_some()
    }

    fn ["wasm_module_imports"](module: &Module, out: Out<Vector<Option<Box<Import>>>>) {
        let name = |text: &str| Bytes::of(text.as_bytes());
        let imports = module.get().imports().map(|it| Import(name(it.module()), name(it.name()), Type::of(it.ty())));
        out.write(imports.map(Box::new).map(Some).collect());
    }

    fn ["wasm_module_exports"](module: &Module, out: Out<Vector<Option<Box<Export>>>>) {
        let exports = module.get().exports().map(|it| Export(Bytes::of(it.name().as_bytes()), Type::of(it.ty())));
        out.write(exports.map(Box::new).map(Some).collect());
    }

    /// The result is empty if that fails.
    fn ["wasm_module_serialize"](module: &Module, out: Out<Bytes>) {
        out.write(Bytes::of(&module.store.attempt(|_| module.get().serialize()).unwrap_or_default()));
    }

    /// The bytes hold native code, which no sandbox holds: give it only what `wasm_module_serialize` made.
    fn ["wasm_module_deserialize"](store: Borrowed<Store>, image: &Bytes) -> Option<Box<Module>> {
        // SAFETY: the caller vouches for them.
        Module::load(&store, |engine| unsafe { patchpoint::Module::deserialize(engine, image.bytes()) })
    }

    fn ["wasm_module_share"](module: &Module) -> Box<SharedModule> {
        Box::new(SharedModule(module.get().clone()))
    }

    fn ["wasm_module_obtain"](store: Borrowed<Store>, shared: &SharedModule) -> Option<Box<Module>> {
        Module::load(&store, |engine| match patchpoint::Engine::same(engine, shared.0.engine()) {
            true => Ok(shared.0.clone()),
            false => Err(format_err!("the module and the store have different engines")),
        })
    }

    fn ["wasm_instance_new"](
        store: Borrowed<Store>, module: &Module, imports: Option<&Externs>, trap: TrapOut,
    ) -> Option<Box<Reference<kinds::Instance>>> {
        instantiate(&store, imports, trap, |context, imports| Instance::new(context, module.get(), &imports))
    }

    fn ["wasm_instance_exports"](instance: &Reference<kinds::Instance>, out: Out<Externs>) {
        let Item::Part(Part::Instance(own)) = instance.item else { unreachable!("it is an instance") };
        let export = |export: patchpoint::Export| Some(Reference::of_extern(&instance.store, export.into_extern()));
        out.write(instance.store.with(|context| own.exports(&context).map(export).collect()));
    }
}

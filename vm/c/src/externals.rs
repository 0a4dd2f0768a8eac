//! Globals, tables and memories.

use patchpoint::{Extern, Result, RootScope, format_err};

use crate::declare::{Borrowed, Out};
use crate::references::{Reference, kinds};
use crate::store::{Context, Store};
use crate::types::Type;
use crate::values::{Pointer, Value, to_c, to_wasm};
use crate::vectors::Byte;

type Global = Reference<kinds::Global>;
type Table = Reference<kinds::Table>;
type Memory = Reference<kinds::Memory>;
type Element<'a> = Option<Borrowed<'a, Reference<kinds::Any>>>;

/// [`Store::attempt`], in a scope for the references that it makes.
fn scoped<R>(store: &Store, work: impl FnOnce(&mut RootScope<Context>) -> Result<R>) -> Option<R> {
    store.attempt(|context| work(&mut RootScope::new(context)))
}

impl<K> Reference<K> {
    fn part<T>(&self, pick: fn(Extern) -> Option<T>) -> T {
        self.as_extern().and_then(pick).expect("a reference is of its kind")
    }

    fn extern_type(&self) -> Box<Type<K>> {
        Type::of(self.store.with(|context| self.part(Some).ty(context)))
    }
}

functions! {
    fn ["wasm_extern_kind"](item: &Reference<kinds::Extern>) -> u8 {
        item.extern_type().kind()
    }

    fn ["wasm_extern_type"](item: &Reference<kinds::Extern>) -> Box<Type<kinds::Extern>> {
        item.extern_type()
    }

    fn ["wasm_global_new"](store: Borrowed<Store>, ty: &Type<kinds::Global>, value: &Value) -> Option<Box<Global>> {
        let ty = store.with(|context| ty.in_engine(context.engine())).unwrap_global().clone();
        let global = scoped(&store, |scope| {
            let value = value.to_wasm(&mut *scope, ty.content())?;
            patchpoint::Global::new(scope, ty, value)
        });
        Some(Reference::of_extern(&store, global?))
    }

    fn ["wasm_global_type"](global: &Global) -> Box<Type<kinds::Global>> {
        global.extern_type()
    }

    /// A vector is given as a null reference.
    fn ["wasm_global_get"](global: &Global, out: Out<Value>) {
        let value = scoped(&global.store, |scope| {
            let value = global.part(Extern::into_global).get(&*scope);
            Value::of(&global.store, scope, value)
        });
        out.write(value.unwrap_or_default());
    }

    /// Changes nothing if the global is immutable, or the value has another type.
    fn ["wasm_global_set"](global: Borrowed<Global>, value: &Value) {
        scoped(&global.store, |scope| {
            let own = global.part(Extern::into_global);
            let ty = own.ty(&*scope);
            let value = value.to_wasm(&mut *scope, ty.content())?;
            own.set(scope, value)
        });
    }

    fn ["wasm_table_new"](store: Borrowed<Store>, ty: &Type<kinds::Table>, fill: Element) -> Option<Box<Table>> {
        let ty = store.with(|context| ty.in_engine(context.engine())).unwrap_table().clone();
        let table = scoped(&store, |scope| {
            let fill = to_wasm(&mut *scope, fill.as_deref(), ty.element())?;
            patchpoint::Table::new(scope, ty, fill)
        });
        Some(Reference::of_extern(&store, table?))
    }

    fn ["wasm_table_type"](table: &Table) -> Box<Type<kinds::Table>> {
        table.extern_type()
    }

    fn ["wasm_table_get"](table: &Table, index: u32) -> Pointer {
        scoped(&table.store, |scope| {
            let element = table.part(Extern::into_table).get(&*scope, index.into());
            to_c(&table.store, scope, element.ok_or_else(|| format_err!("the table has no element {index}"))?)
        })?
    }

    fn ["wasm_table_set"](table: Borrowed<Table>, index: u32, element: Element) -> bool {
        let own = table.part(Extern::into_table);
        let ty = table.store.with(|context| own.ty(context));
        scoped(&table.store, |scope| {
            to_wasm(&mut *scope, element.as_deref(), ty.element()).and_then(|element| own.set(scope, index.into(), element))
        }).is_some()
    }

    fn ["wasm_table_size"](table: &Table) -> u32 {
        table.store.with(|context| table.part(Extern::into_table).size(context)).try_into().unwrap_or(u32::MAX)
    }

    fn ["wasm_table_grow"](table: Borrowed<Table>, count: u32, fill: Element) -> bool {
        let own = table.part(Extern::into_table);
        let ty = table.store.with(|context| own.ty(context));
        scoped(&table.store, |scope| {
            to_wasm(&mut *scope, fill.as_deref(), ty.element()).and_then(|fill| own.grow(scope, count.into(), fill))
        }).is_some()
    }

    fn ["wasm_memory_new"](store: Borrowed<Store>, ty: &Type<kinds::Memory>) -> Option<Box<Memory>> {
        let ty = store.with(|context| ty.in_engine(context.engine())).unwrap_memory().clone();
        Some(Reference::of_extern(&store, store.attempt(|context| patchpoint::Memory::new(context, ty))?))
    }

    fn ["wasm_memory_type"](memory: &Memory) -> Box<Type<kinds::Memory>> {
        memory.extern_type()
    }

    fn ["wasm_memory_data"](memory: Borrowed<Memory>) -> *mut Byte {
        memory.store.with(|context| memory.part(Extern::into_memory).data_ptr(context)).cast()
    }

    fn ["wasm_memory_data_size"](memory: &Memory) -> usize {
        memory.store.with(|context| memory.part(Extern::into_memory).data_size(context))
    }

    fn ["wasm_memory_size"](memory: &Memory) -> u32 {
        memory.store.with(|context| memory.part(Extern::into_memory).size(context)).try_into().unwrap_or(u32::MAX)
    }

    fn ["wasm_memory_grow"](memory: Borrowed<Memory>, pages: u32) -> bool {
        memory.store.attempt(|context| memory.part(Extern::into_memory).grow(context, pages.into())).is_some()
    }
}

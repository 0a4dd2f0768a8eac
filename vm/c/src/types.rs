//! Types, which C makes and reads.

use std::marker::PhantomData;

use patchpoint::{
    Engine, ExternType, FuncType, GlobalType, HeapType, MemoryType, Mutability, RefType, TableType, TagType, ValType,
};

use crate::declare::{Borrowed, Items, Out};
use crate::references::kinds::{Extern, Func, Global, Memory, Table, Tag};
use crate::vectors::{Bytes, Vector, listed, owned, vector};

/// The kinds of value. The standard has no number for a vector, and takes every other reference for an external one.
pub const I32: u8 = 0;
pub const I64: u8 = 1;
pub const F32: u8 = 2;
pub const F64: u8 = 3;
pub const V128: u8 = 4;
pub const EXTERNREF: u8 = 128;
pub const FUNCREF: u8 = 129;

#[derive(Clone)]
pub struct ValueType(ValType);

type ValueTypes = Vector<Option<Box<ValueType>>>;

#[derive(Clone, Copy)]
#[repr(C)]
pub struct Limits {
    min: u32,
    max: u32,
}

impl Limits {
    fn of(minimum: u64, maximum: Option<u64>) -> Self {
        let narrow = |size: u64| size.try_into().unwrap_or(u32::MAX);
        Self { min: narrow(minimum), max: maximum.map_or(u32::MAX, narrow) }
    }

    fn maximum(self) -> Option<u32> {
        Some(self.max).filter(|&max| max != u32::MAX)
    }
}

/// The type of an import or an export, with the parts that C may point into.
#[derive(Clone)]
enum Parts {
    Func { params: ValueTypes, results: ValueTypes },
    Global(ValueType, u8),
    Table(ValueType, Limits),
    Memory(Limits),
    Tag(Box<Type<Func>>),
}

/// That of the kind `K`. All kinds are laid out alike, so that C can cast between them.
#[repr(transparent)]
pub struct Type<K>(Parts, PhantomData<K>);

impl<K> Clone for Type<K> {
    fn clone(&self) -> Self {
        Self(self.0.clone(), PhantomData)
    }
}

impl<K> Type<K> {
    fn boxed(parts: Parts) -> Box<Self> {
        Box::new(Self(parts, PhantomData))
    }

    pub fn of(ty: impl Into<ExternType>) -> Box<Self> {
        let list = |types: &mut dyn Iterator<Item = ValType>| types.map(|ty| Some(Box::new(ValueType(ty)))).collect();
        Self::boxed(match ty.into() {
            ExternType::Func(ty) => Parts::Func { params: list(&mut ty.params()), results: list(&mut ty.results()) },
            ExternType::Global(ty) => {
                Parts::Global(ValueType(ty.content().clone()), (ty.mutability() == Mutability::Var).into())
            }
            ExternType::Table(ty) => {
                Parts::Table(ValueType(ty.element().clone().into()), Limits::of(ty.minimum(), ty.maximum()))
            }
            ExternType::Memory(ty) => Parts::Memory(Limits::of(ty.minimum(), ty.maximum())),
            other => Parts::Tag(Type::of(other.unwrap_tag().ty().clone())),
        })
    }

    pub fn in_engine(&self, engine: &Engine) -> ExternType {
        let list = |types: &ValueTypes| types.iter().flatten().map(|ty| ty.0.clone()).collect::<Vec<_>>();
        match &self.0 {
            Parts::Func { params, results } => FuncType::new(engine, list(params), list(results)).into(),
            Parts::Global(ty, 0) => GlobalType::new(ty.0.clone(), Mutability::Const).into(),
            Parts::Global(ty, _) => GlobalType::new(ty.0.clone(), Mutability::Var).into(),
            Parts::Table(ty, limits) => {
                TableType::new(ty.0.as_ref().cloned().unwrap_or(RefType::FUNCREF), limits.min, limits.maximum()).into()
            }
            Parts::Memory(limits) => MemoryType::new(limits.min, limits.maximum()).into(),
            Parts::Tag(ty) => TagType::new(ty.in_engine(engine).unwrap_func().clone()).into(),
        }
    }

    pub fn kind(&self) -> u8 {
        match self.0 {
            Parts::Func { .. } => 0,
            Parts::Global(..) => 1,
            Parts::Table(..) => 2,
            Parts::Memory(_) => 3,
            Parts::Tag(_) => 4,
        }
    }

    fn cast<L>(&self) -> &Type<L> {
        // SAFETY: both are just the parts.
        unsafe { &*std::ptr::from_ref(self).cast() }
    }
}

#[derive(Clone)]
pub struct Import(pub Bytes, pub Bytes, pub Box<Type<Extern>>);

#[derive(Clone)]
pub struct Export(pub Bytes, pub Box<Type<Extern>>);

spellings! { Limits = "wasm_limits_t"; }
listed!("valtype", ValueType);
listed!("externtype", Type<Extern>);
listed!("importtype", Import);
listed!("exporttype", Export);

macro_rules! kinds {
    ($($name:literal: $kind:ident = $number:literal;)*) => {$(
        listed!($name, Type<$kind>);
        functions! {
            fn ["wasm_" $name "_as_externtype"](ty: Borrowed<Type<$kind>>) -> Borrowed<Type<Extern>> {
                Borrowed(ty.0.cast())
            }
            fn ["wasm_" $name "_as_externtype_const"](ty: &Type<$kind>) -> &Type<Extern> {
                ty.cast()
            }
            fn ["wasm_externtype_as_" $name](ty: Borrowed<Type<Extern>>) -> Option<Borrowed<Type<$kind>>> {
                (ty.kind() == $number).then(|| Borrowed(ty.0.cast()))
            }
            fn ["wasm_externtype_as_" $name "_const"](ty: &Type<Extern>) -> Option<&Type<$kind>> {
                (ty.kind() == $number).then(|| ty.cast())
            }
        }
    )*};
}

kinds! { "functype": Func = 0; "globaltype": Global = 1; "tabletype": Table = 2; "memorytype": Memory = 3; "tagtype": Tag = 4; }

/// Declares functions that give a part of a type.
macro_rules! parts {
    ($($name:literal($kind:ident: $pattern:pat) -> $result:ty = $part:expr;)*) => {$(
        functions! {
            fn [$name](ty: &Type<$kind>) -> $result {
                let $pattern = &ty.0 else { unreachable!("a type has the parts of its kind") };
                $part
            }
        }
    )*};
}

parts! {
    "wasm_functype_params"(Func: Parts::Func { params, .. }) -> &ValueTypes = params;
    "wasm_functype_results"(Func: Parts::Func { results, .. }) -> &ValueTypes = results;
    "wasm_globaltype_content"(Global: Parts::Global(content, _)) -> &ValueType = content;
    "wasm_globaltype_mutability"(Global: Parts::Global(_, mutability)) -> u8 = *mutability;
    "wasm_tabletype_element"(Table: Parts::Table(element, _)) -> &ValueType = element;
    "wasm_tabletype_limits"(Table: Parts::Table(_, limits)) -> &Limits = limits;
    "wasm_memorytype_limits"(Memory: Parts::Memory(limits)) -> &Limits = limits;
    "wasm_tagtype_functype"(Tag: Parts::Tag(function)) -> &Type<Func> = function;
}

functions! {
    fn ["wasm_valtype_new"](kind: u8) -> Option<Box<ValueType>> {
        Some(Box::new(ValueType(match kind {
            I32 => ValType::I32,
            I64 => ValType::I64,
            F32 => ValType::F32,
            F64 => ValType::F64,
            EXTERNREF => ValType::EXTERNREF,
            FUNCREF => ValType::FUNCREF,
            _ => return None,
        })))
    }

    fn ["wasm_valtype_kind"](ty: &ValueType) -> u8 {
        match &ty.0 {
            ValType::I32 => I32,
            ValType::I64 => I64,
            ValType::F32 => F32,
            ValType::F64 => F64,
            ValType::Ref(ty) if ty.heap_type().top() == HeapType::Func => FUNCREF,
            ValType::Ref(_) => EXTERNREF,
            _ => V128,
        }
    }

    /// Takes over the contents of both vectors.
    fn ["wasm_functype_new"](params: &mut ValueTypes, results: &mut ValueTypes) -> Box<Type<Func>> {
        Type::boxed(Parts::Func { params: std::mem::take(params), results: std::mem::take(results) })
    }

    fn ["wasm_globaltype_new"](content: Box<ValueType>, mutability: u8) -> Box<Type<Global>> {
        Type::boxed(Parts::Global(*content, mutability))
    }

    fn ["wasm_tabletype_new"](element: Box<ValueType>, limits: &Limits) -> Option<Box<Type<Table>>> {
        element.0.as_ref().is_some().then(|| Type::boxed(Parts::Table(*element, *limits)))
    }

    fn ["wasm_memorytype_new"](limits: &Limits) -> Box<Type<Memory>> {
        Type::boxed(Parts::Memory(*limits))
    }

    fn ["wasm_tagtype_new"](function: Box<Type<Func>>) -> Box<Type<Tag>> {
        Type::boxed(Parts::Tag(function))
    }

    fn ["wasm_externtype_kind"](ty: &Type<Extern>) -> u8 {
        ty.kind()
    }

    /// Takes over the contents of both names.
    fn ["wasm_importtype_new"](module: &mut Bytes, name: &mut Bytes, ty: Box<Type<Extern>>) -> Box<Import> {
        Box::new(Import(std::mem::take(module), std::mem::take(name), ty))
    }

    fn ["wasm_importtype_module"](import: &Import) -> &Bytes {
        &import.0
    }

    fn ["wasm_importtype_name"](import: &Import) -> &Bytes {
        &import.1
    }

    fn ["wasm_importtype_type"](import: &Import) -> &Type<Extern> {
        &import.2
    }

    /// Takes over the contents of the name.
    fn ["wasm_exporttype_new"](name: &mut Bytes, ty: Box<Type<Extern>>) -> Box<Export> {
        Box::new(Export(std::mem::take(name), ty))
    }

    fn ["wasm_exporttype_name"](exported: &Export) -> &Bytes {
        &exported.0
    }

    fn ["wasm_exporttype_type"](exported: &Export) -> &Type<Extern> {
        &exported.1
    }
}

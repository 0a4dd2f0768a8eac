//! A module's types, from the parser's form into the canonical one.

use patchpoint_optimizer::wasm::Storage;
use wasmparser::{AbstractHeapType, CompositeInnerType, FieldType, RecGroup, StorageType, SubType};

use crate::types::{Definition, Kind, Link, Member};
use crate::{DefinedType, HeapType, RefType, ValType};

/// The types of a validated group that follows the `earlier` ones.
pub(super) fn define(group: &RecGroup, earlier: &[DefinedType]) -> impl Iterator<Item = DefinedType> + use<> {
    DefinedType::group(group.types().map(|ty| definition(ty, earlier)).collect())
}

fn definition(ty: &SubType, earlier: &[DefinedType]) -> Definition {
    let field = |field: &FieldType| match field.element_type {
        StorageType::I8 => (Member::Packed(Storage::I8), field.mutable),
        StorageType::I16 => (Member::Packed(Storage::I16), field.mutable),
        StorageType::Val(ty) => (member(ty, earlier), field.mutable),
    };
    let (kind, members) = match &ty.composite_type.inner {
        CompositeInnerType::Struct(ty) => (Kind::Struct, ty.fields.iter().map(field).collect()),
        CompositeInnerType::Array(ty) => (Kind::Array, [field(&ty.0)].into()),
        CompositeInnerType::Func(ty) => {
            let params = ty.params().iter().map(|&ty| (member(ty, earlier), true));
            (Kind::Function, params.chain(ty.results().iter().map(|&ty| (member(ty, earlier), false))).collect())
        }
        CompositeInnerType::Cont(_) => unreachable!("validation refuses continuations"),
    };
    let supertype = ty.supertype_idxs.first().and_then(|index| index.as_module_index());
    Definition { kind, is_final: ty.is_final, supertype: supertype.map(|index| link(index, earlier)), members }
}

fn link(index: u32, earlier: &[DefinedType]) -> Link {
    earlier
        .get(index as usize)
        .map_or_else(|| Link::Sibling(index - earlier.len() as u32), |ty| Link::Earlier(ty.clone()))
}

fn member(ty: wasmparser::ValType, earlier: &[DefinedType]) -> Member {
    if let wasmparser::ValType::Ref(reference) = ty
        && let Some(index) = reference.type_index().and_then(|index| index.as_module_index())
        && let Some(index) = index.checked_sub(earlier.len() as u32)
    {
        return Member::Sibling { is_nullable: reference.is_nullable(), index };
    }
    Member::Value(value_type(ty, earlier))
}

pub(super) fn value_type(ty: wasmparser::ValType, defined: &[DefinedType]) -> ValType {
    match ty {
        wasmparser::ValType::I32 => ValType::I32,
        wasmparser::ValType::I64 => ValType::I64,
        wasmparser::ValType::F32 => ValType::F32,
        wasmparser::ValType::F64 => ValType::F64,
        wasmparser::ValType::V128 => ValType::V128,
        wasmparser::ValType::Ref(ty) => ValType::Ref(reference_type(ty, defined)),
    }
}

pub(super) fn reference_type(ty: wasmparser::RefType, defined: &[DefinedType]) -> RefType {
    let heap_type = match ty.heap_type() {
        wasmparser::HeapType::Concrete(index) | wasmparser::HeapType::Exact(index) => {
            HeapType::Concrete(defined[index.as_module_index().expect("the parser gives no other") as usize].clone())
        }
        wasmparser::HeapType::Abstract { ty, .. } => match ty {
            AbstractHeapType::Func => HeapType::Func,
            AbstractHeapType::NoFunc => HeapType::NoFunc,
            AbstractHeapType::Extern => HeapType::Extern,
            AbstractHeapType::NoExtern => HeapType::NoExtern,
            AbstractHeapType::Exn => HeapType::Exn,
            AbstractHeapType::NoExn => HeapType::NoExn,
            AbstractHeapType::Any => HeapType::Any,
            AbstractHeapType::Eq => HeapType::Eq,
            AbstractHeapType::I31 => HeapType::I31,
            AbstractHeapType::Struct => HeapType::Struct,
            AbstractHeapType::Array => HeapType::Array,
            AbstractHeapType::None => HeapType::None,
            AbstractHeapType::Cont | AbstractHeapType::NoCont => unreachable!("validation refuses continuations"),
        },
    };
    RefType::new(ty.is_nullable(), heap_type)
}

//! From the validator's types to ours.

use hashbrown::HashMap;
use wasmparser::PrimitiveValType;
use wasmparser::component_types::{
    ComponentAnyTypeId, ComponentDefinedType, ComponentDefinedTypeId, ComponentFuncTypeId, ComponentValType, ResourceId,
};
use wasmparser::types::Types;

use super::layout::NOTHING;
use super::types::{
    ComponentFunc, ComponentItem, Enum, Flags, FutureType, List, OptionType, Record, ResultType, StreamType, Tuple,
    Variant,
};
use super::{ResourceType, Type};

/// The types of one instance of a component. Each instance has resources of its own.
pub struct Translation<'d> {
    pub types: &'d Types,
    pub resources: HashMap<ResourceId, ResourceType>,
    pub known: HashMap<ComponentDefinedTypeId, Type>,
}

impl<'d> Translation<'d> {
    pub fn new(types: &'d Types) -> Self {
        Self { types, resources: HashMap::new(), known: HashMap::new() }
    }

    pub fn resource_at(&self, index: u32) -> Option<ResourceType> {
        let ComponentAnyTypeId::Resource(id) = self.types.component_any_type_at(index) else { return None };
        Some(self.resources[&id.resource()])
    }

    pub fn item(&mut self, id: ComponentAnyTypeId) -> ComponentItem {
        match id {
            ComponentAnyTypeId::Resource(id) => ComponentItem::Resource(self.resources[&id.resource()]),
            ComponentAnyTypeId::Defined(id) => ComponentItem::Type(self.value(ComponentValType::Type(id))),
            _ => ComponentItem::OtherType,
        }
    }

    pub fn function(&mut self, id: ComponentFuncTypeId) -> ComponentFunc {
        let ty = &self.types[id];
        let params = Tuple::of(ty.params.iter().map(|(name, ty)| self.part(name, Some(*ty))));
        ComponentFunc { params, results: self.results(ty.result), is_async: ty.async_ }
    }

    pub fn results(&mut self, result: Option<ComponentValType>) -> Type {
        Tuple::of(result.map(|ty| self.part("", Some(ty))))
    }

    pub fn defined_at(&self, index: u32) -> ComponentValType {
        ComponentValType::Type(self.types.component_defined_type_at(index))
    }

    fn part(&mut self, name: &str, ty: Option<ComponentValType>) -> (Box<str>, Type) {
        (name.into(), ty.map_or_else(|| NOTHING.clone(), |ty| self.value(ty)))
    }

    /// The validator bounds the depth of types, and so of this recursion.
    pub fn value(&mut self, ty: ComponentValType) -> Type {
        use ComponentDefinedType as Defined;
        let id = match ty {
            ComponentValType::Primitive(ty) => return primitive(ty),
            ComponentValType::Type(id) => id,
        };
        if let Some(known) = self.known.get(&id) {
            return known.clone();
        }
        let ty = match &self.types[id] {
            Defined::Primitive(ty) => primitive(*ty),
            Defined::Record(record) => Record::of(record.fields.iter().map(|(name, ty)| self.part(name, Some(*ty)))),
            Defined::Tuple(tuple) => Tuple::of(tuple.types.iter().map(|ty| self.part("", Some(*ty)))),
            Defined::Variant(variant) => Variant::of(variant.cases.iter().map(|(name, case)| self.part(name, case.ty))),
            Defined::Enum(names) => Enum::of(names.iter().map(|name| self.part(name, None))),
            Defined::Flags(names) => Flags::of(names.iter().map(|name| self.part(name, None))),
            Defined::List { element, .. } => List::of([self.part("", Some(*element))]),
            Defined::Option { ty, .. } => OptionType::of([self.part("none", None), self.part("some", Some(*ty))]),
            Defined::Result { ok, err, .. } => ResultType::of([self.part("ok", *ok), self.part("error", *err)]),
            Defined::Own(id) => Type::Own(self.resources[&id.resource()]),
            Defined::Borrow(id) => Type::Borrow(self.resources[&id.resource()]),
            Defined::Future { ty, .. } => FutureType::of([self.part("", *ty)]),
            Defined::Stream { ty, .. } => StreamType::of([self.part("", *ty)]),
            Defined::Map { .. } | Defined::FixedLengthList { .. } => {
                unreachable!("the validator has this proposal switched off")
            }
        };
        self.known.insert(id, ty.clone());
        ty
    }
}

fn primitive(ty: PrimitiveValType) -> Type {
    match ty {
        PrimitiveValType::Bool => Type::Bool,
        PrimitiveValType::S8 => Type::S8,
        PrimitiveValType::U8 => Type::U8,
        PrimitiveValType::S16 => Type::S16,
        PrimitiveValType::U16 => Type::U16,
        PrimitiveValType::S32 => Type::S32,
        PrimitiveValType::U32 => Type::U32,
        PrimitiveValType::S64 => Type::S64,
        PrimitiveValType::U64 => Type::U64,
        PrimitiveValType::F32 => Type::Float32,
        PrimitiveValType::F64 => Type::Float64,
        PrimitiveValType::Char => Type::Char,
        PrimitiveValType::String => Type::String,
        PrimitiveValType::ErrorContext => unreachable!("the validator has this proposal switched off"),
    }
}

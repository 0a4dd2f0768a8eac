//! The types of structs, arrays and exceptions.

use patchpoint_optimizer::wasm::{MOST_ANCESTORS, Storage};

use super::{
    DefinedType, Definition, FuncType, HeapType, Kind, Link, MOST_VALUES, Member, Mutability, TagType, ValType,
};
use crate::error::bail;
use crate::{Engine, Result};

/// As many as a module may give a struct.
const MOST_FIELDS: usize = 10_000;

/// What a field or an element holds.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum StorageType {
    /// Eight bits, which are read as an `i32` with zeros above them.
    I8,
    /// The same with sixteen.
    I16,
    /// A value.
    ValType(ValType),
}

impl StorageType {
    /// The type of the values that are read and written.
    pub fn unpack(&self) -> &ValType {
        if let Self::ValType(ty) = self { ty } else { &ValType::I32 }
    }
}

impl From<ValType> for StorageType {
    fn from(ty: ValType) -> Self {
        Self::ValType(ty)
    }
}

/// The type of a field or an element.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct FieldType(Mutability, StorageType);

impl FieldType {
    /// One that holds this.
    pub fn new(mutability: Mutability, element_type: StorageType) -> Self {
        Self(mutability, element_type)
    }

    /// Whether it can be set.
    pub fn mutability(&self) -> Mutability {
        self.0
    }

    /// What it holds.
    pub fn element_type(&self) -> &StorageType {
        &self.1
    }

    /// Whether a subtype may have it where its supertype has `other`.
    pub fn matches(&self, other: &Self) -> bool {
        match (self, other) {
            (
                Self(Mutability::Const, StorageType::ValType(own)),
                Self(Mutability::Const, StorageType::ValType(other)),
            ) => own.matches(other),
            _ => self == other,
        }
    }
}

/// Whether a type may have subtypes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Finality {
    /// It may not.
    Final,
    /// It may.
    NonFinal,
}

impl DefinedType {
    /// A type in a group of its own. Compiled code relies on the rules of subtyping, so they are checked as for a module.
    fn of_fields(kind: Kind, finality: Finality, supertype: Option<&Self>, fields: Vec<FieldType>) -> Result<Self> {
        if fields.len() > MOST_FIELDS {
            bail!("a struct has at most {MOST_FIELDS} fields");
        }
        if let Some(supertype) = supertype {
            let inherited = supertype.fields();
            if supertype.definition().is_final || supertype.descriptor().depth() + 1 >= MOST_ANCESTORS {
                bail!("the supertype is final, or has as many supertypes as a type may have");
            }
            if inherited.len() > fields.len() || !fields.iter().zip(inherited).all(|(own, other)| own.matches(&other)) {
                bail!("the fields do not match those of the supertype");
            }
        }
        let member = |FieldType(mutability, storage)| {
            let member = match storage {
                StorageType::I8 => Member::Packed(Storage::I8),
                StorageType::I16 => Member::Packed(Storage::I16),
                StorageType::ValType(ty) => Member::Value(ty),
            };
            (member, mutability == Mutability::Var)
        };
        let (is_final, supertype) = (finality == Finality::Final, supertype.cloned().map(Link::Earlier));
        let definition = Definition { kind, is_final, supertype, members: fields.into_iter().map(member).collect() };
        Ok(Self::group([definition].into()).next().expect("the group has one type"))
    }

    /// Those of a struct, or the one of an array.
    pub(crate) fn fields(&self) -> impl ExactSizeIterator<Item = FieldType> + '_ {
        self.definition().members.iter().map(|(member, is_mutable)| {
            let storage = match member {
                Member::Packed(Storage::I8) => StorageType::I8,
                Member::Packed(_) => StorageType::I16,
                _ => self.value_type(member).into(),
            };
            FieldType(if *is_mutable { Mutability::Var } else { Mutability::Const }, storage)
        })
    }
}

/// The type of a struct. It equals that of a module's which is written alike, in a group of its own.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct StructType(pub(crate) DefinedType);

impl StructType {
    /// A final type with these fields.
    pub fn new(engine: &Engine, fields: impl IntoIterator<Item = FieldType>) -> Result<Self> {
        Self::with_finality_and_supertype(engine, Finality::Final, None, fields)
    }

    /// One that may have subtypes, or be one.
    pub fn with_finality_and_supertype(
        _engine: &Engine,
        finality: Finality,
        supertype: Option<&Self>,
        fields: impl IntoIterator<Item = FieldType>,
    ) -> Result<Self> {
        DefinedType::of_fields(Kind::Struct, finality, supertype.map(|ty| &ty.0), fields.into_iter().collect())
            .map(Self)
    }

    /// Its fields.
    pub fn fields(&self) -> impl ExactSizeIterator<Item = FieldType> + '_ {
        self.0.fields()
    }

    /// The field at this position.
    pub fn field(&self, index: usize) -> Option<FieldType> {
        self.fields().nth(index)
    }
}

/// The type of an array. It equals that of a module's which is written alike, in a group of its own.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct ArrayType(pub(crate) DefinedType);

impl ArrayType {
    /// A final type with this element.
    pub fn new(engine: &Engine, element: FieldType) -> Self {
        Self::with_finality_and_supertype(engine, Finality::Final, None, element).expect("it has no supertype to match")
    }

    /// One that may have subtypes, or be one.
    pub fn with_finality_and_supertype(
        _engine: &Engine,
        finality: Finality,
        supertype: Option<&Self>,
        element: FieldType,
    ) -> Result<Self> {
        DefinedType::of_fields(Kind::Array, finality, supertype.map(|ty| &ty.0), vec![element]).map(Self)
    }

    /// The type of its elements.
    pub fn field_type(&self) -> FieldType {
        self.0.fields().next().expect("an array has an element")
    }

    /// What they hold.
    pub fn element_type(&self) -> StorageType {
        self.field_type().1
    }

    /// Whether they can be set.
    pub fn mutability(&self) -> Mutability {
        self.field_type().0
    }
}

macro_rules! concrete {
    ($($ty:ident, $kind:ident, $make:ident, $get:ident;)*) => {$(
        impl $ty {
            /// Whether it is `other` or a subtype.
            pub fn matches(&self, other: &Self) -> bool {
                self.0.descriptor().is_subtype_of(other.0.descriptor())
            }
        }

        impl From<$ty> for HeapType {
            fn from(ty: $ty) -> Self {
                Self::Concrete(ty.0)
            }
        }

        impl HeapType {
            /// The [`HeapType::Concrete`] of this type.
            #[allow(non_snake_case, reason = "hosts know it as a variant")]
            pub fn $make(ty: $ty) -> Self {
                ty.into()
            }

            #[doc = concat!("The [`", stringify!($ty), "`], if it is one.")]
            pub fn $get(&self) -> Option<$ty> {
                let Self::Concrete(ty) = self else { return None };
                (ty.descriptor().kind() == Kind::$kind).then(|| $ty(ty.clone()))
            }
        }
    )*};
}

concrete! {
    StructType, Struct, ConcreteStruct, as_concrete_struct;
    ArrayType, Array, ConcreteArray, as_concrete_array;
}

impl From<FuncType> for HeapType {
    fn from(ty: FuncType) -> Self {
        Self::Concrete(ty.defined)
    }
}

impl HeapType {
    /// The [`FuncType`], if it is one.
    pub fn as_concrete_func(&self) -> Option<FuncType> {
        if let Self::Concrete(ty) = self { FuncType::of(ty) } else { None }
    }
}

/// The type of an exception: the values that it carries.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ExnType(TagType);

impl ExnType {
    /// With values of these types.
    pub fn new(engine: &Engine, fields: impl IntoIterator<Item = ValType>) -> Result<Self> {
        Self::from_tag_type(&TagType::new(FuncType::new(engine, fields, [])))
    }

    /// That of the exceptions of such a tag.
    pub fn from_tag_type(tag: &TagType) -> Result<Self> {
        if tag.ty().results().len() > 0 || tag.ty().params().len() > MOST_VALUES {
            bail!("an exception's tag has no results, and at most {MOST_VALUES} parameters");
        }
        Ok(Self(tag.clone()))
    }

    /// The type of its tag.
    pub fn tag_type(&self) -> TagType {
        self.0.clone()
    }

    /// Its values, none of which can be set.
    pub fn fields(&self) -> impl ExactSizeIterator<Item = FieldType> + '_ {
        self.0.ty().params().map(|ty| FieldType(Mutability::Const, ty.into()))
    }
}

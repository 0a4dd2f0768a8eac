//! The types of values.

use std::fmt;

use patchpoint_optimizer::wasm::Type;

use super::{DefinedType, Kind};

/// The type of a value.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum ValType {
    /// A 32-bit integer.
    I32,
    /// A 64-bit integer.
    I64,
    /// A 32-bit float.
    F32,
    /// A 64-bit float.
    F64,
    /// A vector of 128 bits.
    V128,
    /// A reference.
    Ref(RefType),
}

impl ValType {
    /// `funcref`.
    pub const FUNCREF: Self = Self::Ref(RefType::FUNCREF);
    /// `externref`.
    pub const EXTERNREF: Self = Self::Ref(RefType::EXTERNREF);
    /// `exnref`.
    pub const EXNREF: Self = Self::Ref(RefType::EXNREF);
    /// `anyref`.
    pub const ANYREF: Self = Self::Ref(RefType::ANYREF);

    /// `eqref`.
    pub const EQREF: Self = Self::Ref(RefType::new(true, HeapType::Eq));
    /// `i31ref`.
    pub const I31REF: Self = Self::Ref(RefType::new(true, HeapType::I31));
    /// `structref`.
    pub const STRUCTREF: Self = Self::Ref(RefType::new(true, HeapType::Struct));
    /// `arrayref`.
    pub const ARRAYREF: Self = Self::Ref(RefType::new(true, HeapType::Array));

    /// The type of reference, if it is one.
    pub fn as_ref(&self) -> Option<&RefType> {
        if let Self::Ref(ty) = self { Some(ty) } else { None }
    }

    /// Whether a value of this type may be used where `other` is wanted.
    pub fn matches(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Ref(own), Self::Ref(other)) => own.matches(other),
            _ => self == other,
        }
    }

    pub(crate) const fn held_as(&self) -> Type {
        match self {
            Self::I32 => Type::I32,
            Self::I64 => Type::I64,
            Self::F32 => Type::F32,
            Self::F64 => Type::F64,
            Self::V128 => Type::V128,
            Self::Ref(_) => Type::Ref,
        }
    }
}

macro_rules! tests {
    ($($test:ident: $ty:ident;)*) => {
        impl ValType {$(
            #[doc = concat!("Whether it is [`ValType::", stringify!($ty), "`].")]
            pub fn $test(&self) -> bool {
                *self == Self::$ty
            }
        )*}
    };
}

tests! { is_i32: I32; is_i64: I64; is_f32: F32; is_f64: F64; is_v128: V128; is_funcref: FUNCREF; is_externref: EXTERNREF; is_anyref: ANYREF; }

impl From<RefType> for ValType {
    fn from(ty: RefType) -> Self {
        Self::Ref(ty)
    }
}

/// The type of a reference.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct RefType {
    is_nullable: bool,
    heap_type: HeapType,
}

impl RefType {
    /// `funcref`.
    pub const FUNCREF: Self = Self::new(true, HeapType::Func);
    /// `externref`.
    pub const EXTERNREF: Self = Self::new(true, HeapType::Extern);
    /// `exnref`.
    pub const EXNREF: Self = Self::new(true, HeapType::Exn);
    /// `nullexnref`.
    pub const NULLEXNREF: Self = Self::new(true, HeapType::NoExn);
    /// `anyref`.
    pub const ANYREF: Self = Self::new(true, HeapType::Any);

    /// The type of references to `heap_type`, with or without null.
    pub const fn new(is_nullable: bool, heap_type: HeapType) -> Self {
        Self { is_nullable, heap_type }
    }

    /// Whether null has this type.
    pub fn is_nullable(&self) -> bool {
        self.is_nullable
    }

    /// What it refers to.
    pub fn heap_type(&self) -> &HeapType {
        &self.heap_type
    }

    /// Whether a reference of this type may be used where `other` is wanted.
    pub fn matches(&self, other: &Self) -> bool {
        self.is_nullable <= other.is_nullable && self.heap_type.matches(&other.heap_type)
    }
}

/// What a reference refers to.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum HeapType {
    /// A function.
    Func,
    /// A value of the host.
    Extern,
    /// An exception.
    Exn,
    /// No exception: the reference is null.
    NoExn,
    /// No function.
    NoFunc,
    /// No value of the host.
    NoExtern,
    /// An [`Eq`](HeapType::Eq), or a value of the host that was converted.
    Any,
    /// A struct, an array or an `i31`.
    Eq,
    /// An integer of 31 bits.
    I31,
    /// A struct.
    Struct,
    /// An array.
    Array,
    /// No [`Any`](HeapType::Any).
    None,
    /// A function, a struct or an array of a type that a module defines.
    Concrete(DefinedType),
}

impl HeapType {
    /// The most general type that it matches: `Func`, `Extern`, `Exn` or `Any`.
    pub fn top(&self) -> Self {
        match self {
            Self::Concrete(ty) if ty.descriptor().kind() == Kind::Function => Self::Func,
            Self::Func | Self::NoFunc => Self::Func,
            Self::Extern | Self::NoExtern => Self::Extern,
            Self::Exn | Self::NoExn => Self::Exn,
            _ => Self::Any,
        }
    }

    /// Whether it is `other` or a subtype.
    pub fn matches(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Concrete(own), Self::Concrete(other)) => own.descriptor().is_subtype_of(other.descriptor()),
            (Self::Concrete(own), Self::Struct) => own.descriptor().kind() == Kind::Struct,
            (Self::Concrete(own), Self::Array) => own.descriptor().kind() == Kind::Array,
            (Self::Concrete(_) | Self::I31 | Self::Struct | Self::Array, Self::Eq)
            | (Self::NoFunc | Self::NoExtern | Self::NoExn | Self::None, _)
            | (_, Self::Func | Self::Extern | Self::Exn | Self::Any) => self.top() == other.top(),
            _ => self == other,
        }
    }
}

impl fmt::Display for ValType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Ref(ty) => ty.fmt(f),
            _ => self.held_as().fmt(f),
        }
    }
}

impl fmt::Display for RefType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (self.is_nullable, &self.heap_type) {
            (false, ty) => write!(f, "(ref {ty})"),
            (true, ty @ HeapType::Concrete(_)) => write!(f, "(ref null {ty})"),
            (true, HeapType::None) => f.write_str("nullref"),
            (true, ty @ (HeapType::NoFunc | HeapType::NoExtern | HeapType::NoExn)) => write!(f, "null{}ref", ty.top()),
            (true, ty) => write!(f, "{ty}ref"),
        }
    }
}

impl fmt::Display for HeapType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&match self {
            Self::Concrete(ty) => format!("{ty:?}"),
            _ => format!("{self:?}").to_lowercase(),
        })
    }
}

//! The types of values, and of what modules import and export.

use std::fmt;
use std::sync::Arc;

use patchpoint_optimizer::wasm::{Signature, Type};

use crate::Engine;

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

    /// Whether a value of this type may be used where `other` is wanted.
    pub fn matches(&self, other: &Self) -> bool {
        self == other || (self == &Self::Ref(RefType::NULLEXNREF) && other == &Self::EXNREF)
    }

    pub(crate) fn held_as(&self) -> Type {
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

/// The type of a reference.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct RefType(HeapType);

impl RefType {
    /// `funcref`.
    pub const FUNCREF: Self = Self(HeapType::Func);
    /// `externref`.
    pub const EXTERNREF: Self = Self(HeapType::Extern);
    /// `exnref`.
    pub const EXNREF: Self = Self(HeapType::Exn);
    /// `nullexnref`.
    pub const NULLEXNREF: Self = Self(HeapType::NoExn);

    /// What it refers to.
    pub fn heap_type(&self) -> &HeapType {
        &self.0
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
}

/// The type of a function. Clones are cheap.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct FuncType {
    /// The parameters, then the results.
    types: Arc<[ValType]>,
    params: usize,
}

impl FuncType {
    /// The type with these parameters and results.
    pub fn new(
        _engine: &Engine,
        params: impl IntoIterator<Item = ValType>,
        results: impl IntoIterator<Item = ValType>,
    ) -> Self {
        let mut types: Vec<_> = params.into_iter().collect();
        let params = types.len();
        types.extend(results);
        Self { types: types.into(), params }
    }

    /// Its parameters.
    pub fn params(&self) -> impl ExactSizeIterator<Item = ValType> + '_ {
        self.param_types().iter().cloned()
    }

    /// Its results.
    pub fn results(&self) -> impl ExactSizeIterator<Item = ValType> + '_ {
        self.result_types().iter().cloned()
    }

    pub(crate) fn param_types(&self) -> &[ValType] {
        &self.types[..self.params]
    }

    pub(crate) fn result_types(&self) -> &[ValType] {
        &self.types[self.params..]
    }

    pub(crate) fn signature(&self) -> Signature {
        let held = |types: &[ValType]| types.iter().flat_map(|ty| ty.held_as().cells()).copied().collect();
        Signature { params: held(self.param_types()), results: held(self.result_types()) }
    }
}

/// Whether a global can be set.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Mutability {
    /// It cannot.
    Const,
    /// It can.
    Var,
}

/// The type of a global.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct GlobalType {
    content: ValType,
    mutability: Mutability,
}

impl GlobalType {
    /// The type of a global that holds `content`.
    pub fn new(content: ValType, mutability: Mutability) -> Self {
        Self { content, mutability }
    }

    /// The type of its value.
    pub fn content(&self) -> &ValType {
        &self.content
    }

    /// Whether it can be set.
    pub fn mutability(&self) -> Mutability {
        self.mutability
    }
}

/// The least and the greatest size of a memory or a table.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Limits {
    pub minimum: u64,
    pub maximum: Option<u64>,
}

impl Limits {
    fn new(minimum: u32, maximum: Option<u32>) -> Self {
        Self { minimum: minimum.into(), maximum: maximum.map(u64::from) }
    }

    fn matches(self, wanted: Self) -> bool {
        self.minimum >= wanted.minimum && wanted.maximum.is_none_or(|most| self.maximum.is_some_and(|own| own <= most))
    }
}

/// The type of a memory.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct MemoryType(pub(crate) Limits);

impl MemoryType {
    /// The type of a memory of at least `minimum` and at most `maximum` pages of 64 KiB.
    pub fn new(minimum: u32, maximum: Option<u32>) -> Self {
        Self(Limits::new(minimum, maximum))
    }

    /// Its least size, in pages.
    pub fn minimum(&self) -> u64 {
        self.0.minimum
    }

    /// Its greatest size, in pages.
    pub fn maximum(&self) -> Option<u64> {
        self.0.maximum
    }
}

/// The type of a table.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct TableType {
    pub(crate) element: RefType,
    pub(crate) limits: Limits,
}

impl TableType {
    /// The type of a table of at least `minimum` and at most `maximum` elements.
    pub fn new(element: RefType, minimum: u32, maximum: Option<u32>) -> Self {
        Self { element, limits: Limits::new(minimum, maximum) }
    }

    /// The type of its elements.
    pub fn element(&self) -> &RefType {
        &self.element
    }

    /// Its least size.
    pub fn minimum(&self) -> u64 {
        self.limits.minimum
    }

    /// Its greatest size.
    pub fn maximum(&self) -> Option<u64> {
        self.limits.maximum
    }
}

/// The type of a tag.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct TagType(FuncType);

impl TagType {
    /// The type of a tag whose exceptions carry the parameters of `ty`.
    pub fn new(ty: FuncType) -> Self {
        Self(ty)
    }

    /// The function type whose parameters its exceptions carry.
    pub fn ty(&self) -> &FuncType {
        &self.0
    }
}

/// The type of an import or an export.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ExternType {
    /// A function.
    Func(FuncType),
    /// A global.
    Global(GlobalType),
    /// A table.
    Table(TableType),
    /// A memory.
    Memory(MemoryType),
    /// A tag.
    Tag(TagType),
}

impl ExternType {
    /// Whether something of this type may be imported as `wanted`.
    pub(crate) fn matches(&self, wanted: &Self) -> bool {
        match (self, wanted) {
            (Self::Global(own), Self::Global(wanted)) if wanted.mutability == Mutability::Const => {
                own.mutability == Mutability::Const && own.content.matches(&wanted.content)
            }
            (Self::Table(own), Self::Table(wanted)) => {
                own.element == wanted.element && own.limits.matches(wanted.limits)
            }
            (Self::Memory(own), Self::Memory(wanted)) => own.0.matches(wanted.0),
            _ => self == wanted,
        }
    }
}

impl fmt::Display for ValType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::I32 => f.write_str("i32"),
            Self::I64 => f.write_str("i64"),
            Self::F32 => f.write_str("f32"),
            Self::F64 => f.write_str("f64"),
            Self::V128 => f.write_str("v128"),
            Self::Ref(ty) => ty.fmt(f),
        }
    }
}

impl fmt::Display for RefType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self.0 {
            HeapType::Func => "funcref",
            HeapType::Extern => "externref",
            HeapType::Exn => "exnref",
            HeapType::NoExn => "nullexnref",
        })
    }
}

impl fmt::Display for FuncType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("(func")?;
        for (word, types) in [("param", self.param_types()), ("result", self.result_types())] {
            if !types.is_empty() {
                write!(f, " ({word}")?;
                types.iter().try_for_each(|ty| write!(f, " {ty}"))?;
                f.write_str(")")?;
            }
        }
        f.write_str(")")
    }
}

impl fmt::Display for Limits {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}", self.minimum)?;
        self.maximum.iter().try_for_each(|maximum| write!(f, " {maximum}"))
    }
}

impl fmt::Display for ExternType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Func(ty) => ty.fmt(f),
            Self::Global(GlobalType { content, mutability: Mutability::Const }) => write!(f, "(global {content})"),
            Self::Global(GlobalType { content, .. }) => write!(f, "(global (mut {content}))"),
            Self::Table(ty) => write!(f, "(table {} {})", ty.limits, ty.element),
            Self::Memory(ty) => write!(f, "(memory {})", ty.0),
            Self::Tag(ty) => write!(f, "(tag {})", ty.0),
        }
    }
}

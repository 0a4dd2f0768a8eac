//! The types of what modules import and export.

mod defined;
mod descriptor;
mod memory;
mod objects;
mod value;

use std::fmt;
use std::sync::Arc;

use patchpoint_optimizer::wasm::Signature;

pub use defined::DefinedType;
pub(crate) use defined::{Definition, Link, Member};
pub(crate) use descriptor::{Descriptor, HOST, Header, Kind, NOTHING};
pub use memory::{MemoryType, MemoryTypeBuilder};
pub use objects::{ArrayType, ExnType, FieldType, Finality, StorageType, StructType};
pub use value::{HeapType, RefType, ValType};

use crate::Engine;

/// The most parameters or results that a function may have.
pub(crate) const MOST_VALUES: usize = 1000;

/// The type of a function. Clones are cheap.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct FuncType {
    /// The parameters, then the results.
    types: Arc<[ValType]>,
    params: usize,
    defined: DefinedType,
}

impl FuncType {
    /// The type with these parameters and results.
    pub fn new(
        _engine: &Engine,
        params: impl IntoIterator<Item = ValType>,
        results: impl IntoIterator<Item = ValType>,
    ) -> Self {
        let params = params.into_iter().map(|ty| (Member::Value(ty), true));
        let members = params.chain(results.into_iter().map(|ty| (Member::Value(ty), false))).collect();
        let definition = Definition { kind: Kind::Function, is_final: true, supertype: None, members };
        DefinedType::group([definition].into()).find_map(|ty| Self::of(&ty)).expect("it defines a function")
    }

    /// The function type that `defined` is, if it is one.
    pub(crate) fn of(defined: &DefinedType) -> Option<Self> {
        let Definition { kind: Kind::Function, members, .. } = defined.definition() else { return None };
        let value_type = |(member, _): &(Member, bool)| defined.value_type(member);
        let params = members.partition_point(|&(_, is_param)| is_param);
        Some(Self { types: members.iter().map(value_type).collect(), params, defined: defined.clone() })
    }

    /// Its parameters.
    pub fn params(&self) -> impl ExactSizeIterator<Item = ValType> + '_ {
        self.param_types().iter().cloned()
    }

    /// Its results.
    pub fn results(&self) -> impl ExactSizeIterator<Item = ValType> + '_ {
        self.result_types().iter().cloned()
    }

    /// The parameter at this position.
    pub fn param(&self, index: usize) -> Option<ValType> {
        self.param_types().get(index).cloned()
    }

    /// The result at this position.
    pub fn result(&self, index: usize) -> Option<ValType> {
        self.result_types().get(index).cloned()
    }

    /// Whether it is `other` or a subtype.
    pub fn matches(&self, other: &Self) -> bool {
        self.descriptor().is_subtype_of(other.descriptor())
    }

    pub(crate) fn param_types(&self) -> &[ValType] {
        &self.types[..self.params]
    }

    pub(crate) fn result_types(&self) -> &[ValType] {
        &self.types[self.params..]
    }

    pub(crate) fn descriptor(&self) -> &Descriptor {
        self.defined.descriptor()
    }

    pub(crate) fn signature(&self) -> Signature {
        let held = |types: &[ValType]| types.iter().flat_map(|ty| ty.held_as().words()).copied().collect();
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
    /// Whether its addresses have 64 bits.
    pub is_64: bool,
}

impl Limits {
    fn new(minimum: u32, maximum: Option<u32>) -> Self {
        Self { minimum: minimum.into(), maximum: maximum.map(u64::from), is_64: false }
    }

    fn matches(self, wanted: Self) -> bool {
        self.is_64 == wanted.is_64
            && self.minimum >= wanted.minimum
            && wanted.maximum.is_none_or(|most| self.maximum.is_some_and(|own| own <= most))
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

    /// The same with 64-bit indices.
    pub fn new64(element: RefType, minimum: u64, maximum: Option<u64>) -> Self {
        Self { element, limits: Limits { minimum, maximum, is_64: true } }
    }

    /// Whether its indices have 64 bits.
    pub fn is_64(&self) -> bool {
        self.limits.is_64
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

macro_rules! accessors {
    ($($variant:ident($ty:ident): $get:ident, $unwrap:ident;)*) => {$(
        impl ExternType {
            #[doc = concat!("The [`", stringify!($ty), "`], if it is one.")]
            pub fn $get(&self) -> Option<&$ty> {
                if let Self::$variant(ty) = self { Some(ty) } else { None }
            }

            /// The same, or a panic.
            pub fn $unwrap(&self) -> &$ty {
                self.$get().expect(concat!("expected a ", stringify!($get)))
            }
        }

        impl From<$ty> for ExternType {
            fn from(ty: $ty) -> Self {
                Self::$variant(ty)
            }
        }
    )*};
}

accessors! {
    Func(FuncType): func, unwrap_func;
    Global(GlobalType): global, unwrap_global;
    Table(TableType): table, unwrap_table;
    Memory(MemoryType): memory, unwrap_memory;
    Tag(TagType): tag, unwrap_tag;
}

impl ExternType {
    /// Whether something of this type may be imported as `wanted`.
    pub(crate) fn matches(&self, wanted: &Self) -> bool {
        match (self, wanted) {
            (Self::Global(own), Self::Global(wanted)) if wanted.mutability == Mutability::Const => {
                own.mutability == Mutability::Const && own.content.matches(&wanted.content)
            }
            (Self::Func(own), Self::Func(wanted)) => own.descriptor().is_subtype_of(wanted.descriptor()),
            (Self::Table(own), Self::Table(wanted)) => {
                own.element == wanted.element && own.limits.matches(wanted.limits)
            }
            (Self::Memory(own), Self::Memory(wanted)) => own.matches(wanted),
            _ => self == wanted,
        }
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
        write!(f, "{}{}", if self.is_64 { "i64 " } else { "" }, self.minimum)?;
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
            Self::Memory(ty) => ty.fmt(f),
            Self::Tag(ty) => write!(f, "(tag {})", ty.0),
        }
    }
}

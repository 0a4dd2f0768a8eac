//! The types of values, functions and whole components. They display as WIT writes them.

use std::fmt;
use std::sync::Arc;

use super::ResourceType;
use super::layout::{Part, Shape};
use crate::Engine;

/// The type of a value.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
#[allow(missing_docs)]
pub enum Type {
    Bool,
    S8,
    U8,
    S16,
    U16,
    S32,
    U32,
    S64,
    U64,
    Float32,
    Float64,
    Char,
    String,
    List(List),
    Record(Record),
    Tuple(Tuple),
    Variant(Variant),
    Enum(Enum),
    Option(OptionType),
    Result(ResultType),
    Flags(Flags),
    Own(ResourceType),
    Borrow(ResourceType),
    Future(FutureType),
    Stream(StreamType),
}

macro_rules! compounds {
    ($($case:ident($name:ident) = $shape:ident, $unwrap:ident;)*) => {
        $(
            #[doc = concat!("What is particular to a [`Type::", stringify!($case), "`].")]
            #[derive(Clone, Debug, PartialEq, Eq)]
            pub struct $name(pub(super) Arc<Shape>);

            impl $name {
                pub(super) fn of(parts: impl IntoIterator<Item = (Box<str>, Type)>) -> Type {
                    Type::$case(Self(Arc::new(Shape::$shape(parts.into_iter().map(Part::new).collect()))))
                }
            }
        )*

        impl Type {
            $(
                #[doc = concat!("# Panics\nIf it is not a [`Type::", stringify!($case), "`].")]
                pub fn $unwrap(&self) -> &$name {
                    if let Self::$case(inner) = self { inner } else { panic!("the type is {self}") }
                }
            )*

            #[inline]
            pub(super) fn shape(&self) -> Option<&Shape> {
                match self {
                    $(Self::$case(inner) => Some(&inner.0),)*
                    _ => None,
                }
            }

            /// The same type with the resources of an instance.
            pub(super) fn with_resources(&self, resources: &[ResourceType]) -> Self {
                let part = |part: &Part| (part.name.clone(), part.ty.with_resources(resources));
                match self {
                    $(Self::$case(inner) if inner.0.has_handles => $name::of(inner.0.parts.iter().map(part)),)*
                    Self::Own(ty) => Self::Own(ty.among(resources)),
                    Self::Borrow(ty) => Self::Borrow(ty.among(resources)),
                    other => other.clone(),
                }
            }
        }
    };
}

compounds! {
    List(List) = list, unwrap_list;
    Record(Record) = record, unwrap_record;
    Tuple(Tuple) = record, unwrap_tuple;
    Variant(Variant) = variant, unwrap_variant;
    Enum(Enum) = variant, unwrap_enum;
    Option(OptionType) = variant, unwrap_option;
    Result(ResultType) = variant, unwrap_result;
    Flags(Flags) = flags, unwrap_flags;
    Future(FutureType) = reader, unwrap_future;
    Stream(StreamType) = reader, unwrap_stream;
}

/// A field of a record.
#[allow(missing_docs)]
pub struct Field<'a> {
    pub name: &'a str,
    pub ty: Type,
}

/// A case of a variant.
#[allow(missing_docs)]
pub struct Case<'a> {
    pub name: &'a str,
    pub ty: Option<Type>,
}

impl List {
    /// That of its elements.
    pub fn ty(&self) -> Type {
        self.0.parts[0].ty.clone()
    }
}

impl Record {
    /// In order.
    pub fn fields(&self) -> impl ExactSizeIterator<Item = Field<'_>> {
        self.0.parts.iter().map(|part| Field { name: &part.name, ty: part.ty.clone() })
    }
}

impl Tuple {
    /// In order.
    pub fn types(&self) -> impl ExactSizeIterator<Item = Type> + '_ {
        self.0.parts.iter().map(|part| part.ty.clone())
    }
}

impl Variant {
    /// In order.
    pub fn cases(&self) -> impl ExactSizeIterator<Item = Case<'_>> {
        self.0.parts.iter().map(|part| Case { name: &part.name, ty: part.payload().cloned() })
    }
}

impl Enum {
    /// In order.
    pub fn names(&self) -> impl ExactSizeIterator<Item = &str> {
        self.0.parts.iter().map(|part| &*part.name)
    }
}

impl Flags {
    /// In order.
    pub fn names(&self) -> impl ExactSizeIterator<Item = &str> {
        self.0.parts.iter().map(|part| &*part.name)
    }
}

impl OptionType {
    /// That of the value, if there is one.
    pub fn ty(&self) -> Type {
        self.0.parts[1].ty.clone()
    }
}

impl ResultType {
    /// That of the value on success.
    pub fn ok(&self) -> Option<Type> {
        self.0.parts[0].payload().cloned()
    }

    /// That of the value on failure.
    pub fn err(&self) -> Option<Type> {
        self.0.parts[1].payload().cloned()
    }
}

impl FutureType {
    /// That of its value, if it has one.
    pub fn ty(&self) -> Option<Type> {
        self.0.parts[0].payload().cloned()
    }
}

impl StreamType {
    /// That of its values, if it has any.
    pub fn ty(&self) -> Option<Type> {
        self.0.parts[0].payload().cloned()
    }
}

/// The type of a function.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ComponentFunc {
    /// Both are tuples. The parts of the first have names.
    pub(super) params: Type,
    pub(super) results: Type,
    pub(super) is_async: bool,
}

impl ComponentFunc {
    /// Whether it may wait.
    pub fn async_(&self) -> bool {
        self.is_async
    }

    /// With their names.
    pub fn params(&self) -> impl ExactSizeIterator<Item = (&str, Type)> {
        self.params.parts().iter().map(|part| (&*part.name, part.ty.clone()))
    }

    /// None, or one.
    pub fn results(&self) -> impl ExactSizeIterator<Item = Type> + '_ {
        self.results.unwrap_tuple().types()
    }

    pub(super) fn with_resources(&self, resources: &[ResourceType]) -> Self {
        Self { params: self.params.with_resources(resources), results: self.results.with_resources(resources), ..*self }
    }
}

/// The type of an import or an export.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum ComponentItem {
    /// A function.
    ComponentFunc(ComponentFunc),
    /// An instance, such as an interface.
    ComponentInstance(ComponentInstance),
    /// A core module.
    Module,
    /// A component.
    Component,
    /// The type of a value.
    Type(Type),
    /// A type of resource.
    Resource(ResourceType),
    /// Any other type.
    OtherType,
}

/// What an instance exports.
#[derive(Clone, Debug, Default)]
pub struct ComponentInstance(pub(super) Arc<[(Box<str>, ComponentItem)]>);

impl ComponentInstance {
    /// In order.
    pub fn exports(&self, _: &Engine) -> impl ExactSizeIterator<Item = (&str, ComponentItem)> + use<'_> {
        self.0.iter().map(|(name, item)| (&**name, item.clone()))
    }

    /// The one with this very name.
    pub fn get_export(&self, _: &Engine, name: &str) -> Option<ComponentItem> {
        self.0.iter().find(|(own, _)| **own == *name).map(|(_, item)| item.clone())
    }
}

/// What a component imports and exports.
#[derive(Clone, Debug, Default)]
pub struct Component {
    pub(super) imports: ComponentInstance,
    pub(super) exports: ComponentInstance,
}

impl Component {
    /// In order.
    pub fn imports(&self, engine: &Engine) -> impl ExactSizeIterator<Item = (&str, ComponentItem)> + use<'_> {
        self.imports.exports(engine)
    }

    /// In order.
    pub fn exports(&self, engine: &Engine) -> impl ExactSizeIterator<Item = (&str, ComponentItem)> + use<'_> {
        self.exports.exports(engine)
    }

    /// The one with this very name.
    pub fn get_import(&self, engine: &Engine, name: &str) -> Option<ComponentItem> {
        self.imports.get_export(engine, name)
    }

    /// The one with this very name.
    pub fn get_export(&self, engine: &Engine, name: &str) -> Option<ComponentItem> {
        self.exports.get_export(engine, name)
    }
}

impl fmt::Display for Type {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let listed = |show: fn(&Part) -> String| self.parts().iter().map(show).collect::<Vec<_>>().join(", ");
        let case = |part: &Part| part.payload().map_or(part.name.to_string(), |ty| format!("{}({ty})", part.name));
        match self {
            Self::Float32 => f.write_str("f32"),
            Self::Float64 => f.write_str("f64"),
            Self::List(list) => write!(f, "list<{}>", list.ty()),
            Self::Record(_) => write!(f, "record {{ {} }}", listed(named)),
            Self::Tuple(_) => write!(f, "tuple<{}>", listed(|part| part.ty.to_string())),
            Self::Variant(_) => write!(f, "variant {{ {} }}", listed(case)),
            Self::Enum(_) => write!(f, "enum {{ {} }}", listed(case)),
            Self::Flags(_) => write!(f, "flags {{ {} }}", listed(case)),
            Self::Option(option) => write!(f, "option<{}>", option.ty()),
            Self::Result(result) => match (result.ok(), result.err()) {
                (None, None) => f.write_str("result"),
                (Some(ok), None) => write!(f, "result<{ok}>"),
                (ok, Some(err)) => write!(f, "result<{}, {err}>", ok.map_or("_".into(), |ok| ok.to_string())),
            },
            Self::Future(_) | Self::Stream(_) => {
                f.write_str(if let Self::Future(_) = self { "future" } else { "stream" })?;
                self.parts()[0].payload().map_or(Ok(()), |ty| write!(f, "<{ty}>"))
            }
            Self::Own(_) => f.write_str("own<resource>"),
            Self::Borrow(_) => f.write_str("borrow<resource>"),
            simple => f.write_str(&format!("{simple:?}").to_lowercase()),
        }
    }
}

fn named(part: &Part) -> String {
    format!("{}: {}", part.name, part.ty)
}

impl fmt::Display for ComponentFunc {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(if self.is_async { "async " } else { "" })?;
        write!(f, "func({})", self.params.parts().iter().map(named).collect::<Vec<_>>().join(", "))?;
        self.results().try_for_each(|result| write!(f, " -> {result}"))
    }
}

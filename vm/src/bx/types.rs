//! Types. Those that are equal by structure have one index.

use std::fmt::{self, Display};
use std::ops::Index;

use hashbrown::HashMap;

/// The most numbers, booleans, strings and pointers in one variable or allocation.
pub const MOST_VALUES: u64 = i32::MAX as u64;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Type(pub u32);

impl Type {
    pub const INT: Self = Self(0);
    pub const BOOL: Self = Self(1);
    /// Of a call that has no result.
    pub const VOID: Self = Self(2);
    /// Of `null`, until its use says which pointer it is.
    pub const NULL: Self = Self(3);
    /// Of whatever has an error, which fits everywhere so that one mistake is reported once.
    pub const UNKNOWN: Self = Self(4);
    pub const FLOAT: Self = Self(5);
    pub const STRING: Self = Self(6);
    /// The array in which strings lie. Only the library can name it.
    pub const BYTES: Self = Self(7);

    pub fn index(self) -> usize {
        self.0 as usize
    }
}

#[derive(Clone, PartialEq, Eq, Hash)]
pub enum Shape<'s> {
    /// One of the constants of [`Type`], by name.
    Basic(&'static str),
    Pointer(Type),
    Array(Type, u32),
    Struct(Box<[(&'s str, Type)]>),
}

impl Shape<'_> {
    pub fn parts(&self) -> impl Iterator<Item = Type> {
        let (part, fields) = match self {
            Self::Basic(_) => (None, &[][..]),
            Self::Pointer(part) | Self::Array(part, _) => (Some(*part), &[][..]),
            Self::Struct(fields) => (None, &fields[..]),
        };
        part.into_iter().chain(fields.iter().map(|&(_, ty)| ty))
    }

    /// The same with other parts.
    pub fn map(&self, new: impl Fn(Type) -> Type) -> Self {
        match self {
            Self::Basic(name) => Self::Basic(name),
            Self::Pointer(target) => Self::Pointer(new(*target)),
            Self::Array(element, length) => Self::Array(new(*element), *length),
            Self::Struct(fields) => Self::Struct(fields.iter().map(|&(name, ty)| (name, new(ty))).collect()),
        }
    }

    /// How many numbers, booleans, strings and pointers a value holds, given that for its parts. It is at least 1.
    pub fn size(&self, size: impl Fn(Type) -> u64) -> u64 {
        match self {
            Self::Basic(_) | Self::Pointer(_) => 1,
            Self::Array(element, length) => size(*element).saturating_mul((*length).into()),
            Self::Struct(_) => self.parts().map(size).fold(0, u64::saturating_add).max(1),
        }
    }
}

pub struct Types<'s> {
    definitions: Vec<Definition<'s>>,
    by_shape: HashMap<Shape<'s>, Type>,
}

struct Definition<'s> {
    shape: Shape<'s>,
    size: u64,
    alias: Option<&'s str>,
}

impl<'s> Types<'s> {
    pub const BASIC: [&'static str; 8] = ["int", "bool", "void", "null", "?", "float", "string", "bytes"];

    pub fn basic() -> Self {
        Self::new(Self::BASIC.into_iter().map(|name| (Shape::Basic(name), 1)))
    }

    /// The types with these shapes and sizes, which start with the basic ones and are all different.
    pub fn new(shapes: impl Iterator<Item = (Shape<'s>, u64)>) -> Self {
        let definitions: Vec<_> = shapes.map(|(shape, size)| Definition { shape, size, alias: None }).collect();
        let by_shape = definitions.iter().zip(0..).map(|(entry, index)| (entry.shape.clone(), Type(index))).collect();
        Self { definitions, by_shape }
    }

    pub fn intern(&mut self, shape: Shape<'s>) -> Type {
        if shape.parts().any(|part| part == Type::UNKNOWN) {
            return Type::UNKNOWN;
        }
        *self.by_shape.entry(shape).or_insert_with_key(|shape| {
            let size = shape.size(|part| self.definitions[part.index()].size);
            self.definitions.push(Definition { shape: shape.clone(), size, alias: None });
            Type(self.definitions.len() as u32 - 1)
        })
    }

    /// Makes messages call a type by an alias, if it is the type's first.
    pub fn name(&mut self, ty: Type, alias: &'s str) {
        self.definitions[ty.index()].alias.get_or_insert(alias);
    }

    pub fn all(&self) -> impl Iterator<Item = Type> + use<> {
        (0..self.definitions.len() as u32).map(Type)
    }

    /// See [`Shape::size`].
    pub fn size(&self, ty: Type) -> u64 {
        self.definitions[ty.index()].size
    }

    /// What a pointer points to.
    pub fn target(&self, ty: Type) -> Option<Type> {
        if let Shape::Pointer(target) = self[ty] { Some(target) } else { None }
    }

    /// The pointer to a type, if the script has one.
    pub fn pointer_to(&self, target: Type) -> Option<Type> {
        self.by_shape.get(&Shape::Pointer(target)).copied()
    }

    /// Whether it is an array or a struct.
    pub fn is_aggregate(&self, ty: Type) -> bool {
        matches!(self[ty], Shape::Array(..) | Shape::Struct(_))
    }

    pub fn show(&self, ty: Type) -> impl Display {
        fmt::from_fn(move |f| self.write(f, ty, 0))
    }

    fn write(&self, f: &mut fmt::Formatter, ty: Type, depth: u32) -> fmt::Result {
        const DEEPEST: u32 = 6;
        const FIELDS_SHOWN: usize = 4;
        let part = |part| fmt::from_fn(move |f| self.write(f, part, depth + 1));
        match (&self[ty], self.definitions[ty.index()].alias) {
            (Shape::Basic(name), _) => f.write_str(name),
            (_, Some(alias)) => f.write_str(alias),
            _ if depth > DEEPEST => f.write_str("…"),
            (Shape::Pointer(target), _) => write!(f, "{}*", part(*target)),
            (Shape::Array(element, length), _) => write!(f, "{}[{length}]", part(*element)),
            (Shape::Struct(fields), _) => {
                let shown = fields.iter().take(FIELDS_SHOWN).map(|&(name, ty)| format!("{name} : {}", part(ty)));
                let rest = if fields.len() > FIELDS_SHOWN { ", …" } else { "" };
                write!(f, "struct {{ {}{rest} }}", shown.collect::<Vec<_>>().join(", "))
            }
        }
    }
}

impl<'s> Index<Type> for Types<'s> {
    type Output = Shape<'s>;

    fn index(&self, ty: Type) -> &Shape<'s> {
        &self.definitions[ty.index()].shape
    }
}

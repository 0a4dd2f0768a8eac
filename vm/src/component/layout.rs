//! Where the parts of a value lie.
//!
//! A value has two forms: bytes in memory, and *flat*, as the arguments of a core function. Here each flat value is a word with zeros
//! above its bits. Then the casts between a variant's cases change nothing, and both forms are just offsets, so one [`Slot`] stands
//! for either, and each conversion is written once.
//!
//! ```text
//! record { a: u8, b: option<f64> }    memory: a at 0, b's case at 8, its number at 16    flat: i32 i32 f64
//! ```

use std::sync::LazyLock;

use super::Type;
use super::types::Tuple;
use crate::ValType;

/// With more, the parameters go through memory.
pub const MOST_FLAT_PARAMS: usize = 16;
pub const MOST_FLAT_ASYNC_PARAMS: usize = 4;
pub const MOST_FLAT_RESULTS: usize = 1;

/// The empty tuple, which stands for the payload of a case that has none.
pub static NOTHING: LazyLock<Type> = LazyLock::new(|| Tuple::of([]));

/// The layout of a type that has parts.
#[derive(Debug, PartialEq, Eq)]
pub struct Shape {
    pub parts: Vec<Part>,
    size: usize,
    alignment: usize,
    /// The bytes that say which case it is.
    tag_size: usize,
    /// It ends as soon as it is too long to be used.
    flat: Vec<ValType>,
    pub has_handles: bool,
    is_plain: bool,
}

/// A field, a case, a flag, or the element of a list, a stream or a future.
#[derive(Debug, PartialEq, Eq)]
pub struct Part {
    pub name: Box<str>,
    pub ty: Type,
    offset: usize,
    flat_offset: usize,
}

impl Part {
    pub fn new((name, ty): (Box<str>, Type)) -> Self {
        Self { name, ty, offset: 0, flat_offset: 0 }
    }

    pub fn payload(&self) -> Option<&Type> {
        Some(&self.ty).filter(|ty| ty.size() > 0)
    }
}

impl Shape {
    fn new(parts: Vec<Part>, size: usize, alignment: usize, mut flat: Vec<ValType>) -> Self {
        flat.truncate(MOST_FLAT_PARAMS + 1);
        let has_handles = parts.iter().any(|part| part.ty.has_handles());
        Self {
            parts,
            size: size.next_multiple_of(alignment),
            alignment,
            tag_size: 0,
            flat,
            has_handles,
            is_plain: false,
        }
    }

    pub fn list(parts: Vec<Part>) -> Self {
        Self::new(parts, 8, 4, vec![ValType::I32; 2])
    }

    /// A stream or a future is the handle of its readable end.
    pub fn reader(parts: Vec<Part>) -> Self {
        Self { has_handles: true, ..Self::new(parts, 4, 4, vec![ValType::I32]) }
    }

    pub fn flags(parts: Vec<Part>) -> Self {
        let size = parts.len().div_ceil(8).next_power_of_two();
        Self::new(parts, size, size, vec![ValType::I32])
    }

    pub fn record(mut parts: Vec<Part>) -> Self {
        let (mut size, mut alignment, mut flat) = (0_usize, 1, Vec::new());
        for part in &mut parts {
            (part.offset, part.flat_offset) = (size.next_multiple_of(part.ty.alignment()), flat.len());
            (size, alignment) = (part.offset + part.ty.size(), alignment.max(part.ty.alignment()));
            flat.extend_from_slice(part.ty.flat());
        }
        let plain_bytes: usize = parts.iter().filter(|part| part.ty.is_plain()).map(|part| part.ty.size()).sum();
        let shape = Self::new(parts, size, alignment, flat);
        Self { is_plain: plain_bytes == shape.size, ..shape }
    }

    pub fn variant(mut parts: Vec<Part>) -> Self {
        let tag_size = [1, 2].into_iter().find(|bytes| parts.len() <= 1 << (8 * bytes)).unwrap_or(4);
        let alignment = parts.iter().map(|part| part.ty.alignment()).fold(tag_size, usize::max);
        let (mut size, mut flat) = (tag_size, vec![ValType::I32]);
        for part in &mut parts {
            (part.offset, part.flat_offset) = (alignment, 1);
            size = size.max(alignment + part.ty.size());
            for (position, ty) in (1..).zip(part.ty.flat()) {
                match (flat.get_mut(position), ty) {
                    (None, _) => flat.push(ty.clone()),
                    (Some(joined), _) if joined == ty => {}
                    (Some(joined @ (ValType::I32 | ValType::F32)), ValType::I32 | ValType::F32) => {
                        *joined = ValType::I32
                    }
                    (Some(joined), _) => *joined = ValType::I64,
                }
            }
        }
        Self { tag_size, ..Self::new(parts, size, alignment, flat) }
    }
}

impl Type {
    #[inline]
    pub(super) fn size(&self) -> usize {
        match self {
            Self::Bool | Self::S8 | Self::U8 => 1,
            Self::S16 | Self::U16 => 2,
            Self::S64 | Self::U64 | Self::Float64 | Self::String => 8,
            other => other.shape().map_or(4, |shape| shape.size),
        }
    }

    pub(super) fn alignment(&self) -> usize {
        if let Self::String = self { 4 } else { self.shape().map_or(self.size(), |shape| shape.alignment) }
    }

    pub(super) fn flat(&self) -> &[ValType] {
        static SIMPLE: [ValType; 5] = [ValType::I32, ValType::I32, ValType::I64, ValType::F32, ValType::F64];
        match self {
            Self::String => &SIMPLE[..2],
            Self::S64 | Self::U64 => &SIMPLE[2..3],
            Self::Float32 => &SIMPLE[3..4],
            Self::Float64 => &SIMPLE[4..],
            other => other.shape().map_or(&SIMPLE[..1], |shape| &shape.flat),
        }
    }

    #[inline]
    pub(super) fn parts(&self) -> &[Part] {
        self.shape().map_or(&[], |shape| &shape.parts)
    }

    pub(super) fn tag_size(&self) -> usize {
        self.shape().map_or(0, |shape| shape.tag_size)
    }

    pub(super) fn has_handles(&self) -> bool {
        matches!(self, Self::Own(_) | Self::Borrow(_)) || self.shape().is_some_and(|shape| shape.has_handles)
    }

    /// Whether any bytes are a value of it, with no padding, so that copying them copies it and gives nothing else away.
    pub(super) fn is_plain(&self) -> bool {
        match self {
            Self::Bool | Self::Char | Self::String | Self::Own(_) | Self::Borrow(_) => false,
            other => other.shape().is_none_or(|shape| shape.is_plain),
        }
    }

    pub(super) fn form(&self) -> Form {
        match self {
            Self::String => Form::String,
            Self::List(_) => Form::List,
            Self::Record(_) | Self::Tuple(_) => Form::Fields,
            Self::Variant(_) | Self::Enum(_) | Self::Option(_) | Self::Result(_) => Form::Cases,
            Self::Own(_) | Self::Borrow(_) => Form::Handle,
            Self::Stream(_) | Self::Future(_) => Form::Reader,
            _ => Form::Bits,
        }
    }
}

/// All that the ABI tells apart.
pub enum Form {
    Bits,
    String,
    List,
    Fields,
    Cases,
    Handle,
    Reader,
}

/// The place of a value.
#[derive(Clone, Copy)]
pub struct Slot<'t> {
    pub(super) ty: &'t Type,
    pub(super) place: Place,
}

#[derive(Clone, Copy)]
pub enum Place {
    Flat(usize),
    Memory(usize),
}

impl Place {
    /// So many bytes or flat values further on.
    #[inline]
    pub fn after(self, bytes: usize, values: usize) -> Self {
        match self {
            Self::Flat(index) => Self::Flat(index + values),
            Self::Memory(address) => Self::Memory(address + bytes),
        }
    }
}

impl<'t> Slot<'t> {
    /// That of a field, or of a case's payload.
    #[inline]
    pub fn part(self, index: usize) -> Self {
        let part = &self.ty.parts()[index];
        Self { ty: &part.ty, place: self.place.after(part.offset, part.flat_offset) }
    }

    pub(super) fn fields(self) -> impl Iterator<Item = Self> {
        (0..self.ty.parts().len()).map(move |index| self.part(index))
    }
}

/// The places of a list's elements.
#[derive(Clone, Copy)]
pub struct Elements<'t> {
    pub ty: &'t Type,
    pub start: usize,
    pub count: usize,
}

impl<'t> Elements<'t> {
    pub fn slots(self) -> impl ExactSizeIterator<Item = Slot<'t>> {
        let size = self.ty.size();
        (0..self.count).map(move |index| Slot { ty: self.ty, place: Place::Memory(self.start + index * size) })
    }

    pub fn size(self) -> usize {
        self.count * self.ty.size()
    }
}

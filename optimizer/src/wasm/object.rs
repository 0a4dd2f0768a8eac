//! How structs, arrays and exceptions lie in the heap. All tiers and the collector go by this.
//!
//! ```text
//! struct     | descriptor | fields in order, each aligned to its size … |
//! array      | descriptor | length | padding | elements …               |
//! exception  | descriptor | a word for each value …                     |
//! ```
//!
//! A reference is 0 for null, `2 n + 1` for the `i31` n, and otherwise an address at which a descriptor's address is
//! found. Functions and the host's values are outside the heap, but start in the same way. Everything is little-endian.

use super::{LoadOp, StoreOp, Type, UnaryOp, operations};

/// The size of an object's header, and the unit of its size.
pub const HEADER: u32 = 8;

/// The largest object that code takes from the heap by itself.
pub const LARGEST_INLINE: u32 = 256;

/// A descriptor lists the supertypes of its type that are less deep than this. The others are in a [second list](Field::DEEP_ANCESTORS).
pub const LISTED_ANCESTORS: u32 = 8;

/// Validation refuses a type that is this deep.
pub const MOST_ANCESTORS: u32 = 64;

operations! {
    /// What is kept in a field.
    Storage { I8 I16 I32 I64 F32 F64 Ref V128 Half }
}

operations! {
    /// What kind of place a field is. Places of different kinds never overlap, and a fixed one is written only as its
    /// object is made. `Memory` is linear memory, by an address that [`crate::ir::Op::Locate`] gave.
    Part { Field FixedField Element FixedElement Memory }
}

/// A place at some distance from an address.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Field {
    /// What kind of place it is.
    pub part: Part,
    /// What it holds.
    pub storage: Storage,
    /// Its distance, or that of the first element.
    pub offset: u32,
}

/// What code needs to know of a type besides a function's signature.
#[derive(Clone, Debug, Default, Hash)]
pub struct Shape {
    /// A struct's fields, or an array's one element.
    pub fields: Box<[Field]>,
    /// The size of a struct, or of an empty array.
    pub size: u32,
    /// How many supertypes it has.
    pub depth: u32,
    /// Whether it can have no subtype.
    pub is_final: bool,
}

impl Storage {
    /// What holds a value of this type.
    pub const fn of(ty: Type) -> Self {
        match ty {
            Type::I32 => Self::I32,
            Type::I64 => Self::I64,
            Type::F32 => Self::F32,
            Type::F64 => Self::F64,
            Type::Ref => Self::Ref,
            Type::V128 => Self::V128,
            Type::Half => Self::Half,
            Type::V256 => panic!("only a vectorized loop has this type"),
        }
    }

    /// The type that it is read as. A packed integer is extended with zeros.
    pub const fn ty(self) -> Type {
        match self {
            Self::I8 | Self::I16 | Self::I32 => Type::I32,
            Self::I64 => Type::I64,
            Self::F32 => Type::F32,
            Self::F64 => Type::F64,
            Self::Ref => Type::Ref,
            Self::V128 => Type::V128,
            Self::Half => Type::Half,
        }
    }

    /// Its size in bytes.
    pub const fn width(self) -> u32 {
        match self {
            Self::I8 => 1,
            Self::I16 => 2,
            Self::I32 | Self::F32 => 4,
            Self::I64 | Self::F64 | Self::Ref | Self::Half => 8,
            Self::V128 => 16,
        }
    }

    /// The operation that extends the sign of a packed integer.
    pub const fn sign_extension(self) -> Option<UnaryOp> {
        match self {
            Self::I8 => Some(UnaryOp::I32Extend8S),
            Self::I16 => Some(UnaryOp::I32Extend16S),
            _ => None,
        }
    }

    /// What a load reads, and the operations that make its result of that.
    pub fn loaded_by(op: LoadOp) -> (Self, impl Iterator<Item = UnaryOp>) {
        let storage = Self::narrowed(op.ty(), op.width());
        let widening = if op.is_signed() { UnaryOp::I64ExtendI32S } else { UnaryOp::I64ExtendI32U };
        let steps =
            [storage.sign_extension().filter(|_| op.is_signed()), (storage.ty() != op.ty()).then_some(widening)];
        (storage, steps.into_iter().flatten())
    }

    /// What a store writes.
    pub fn stored_by(op: StoreOp) -> Self {
        Self::narrowed(op.ty(), op.width())
    }

    fn narrowed(ty: Type, width: u32) -> Self {
        match (ty, width) {
            (_, 1) => Self::I8,
            (_, 2) => Self::I16,
            (Type::I64, 4) => Self::I32,
            _ => Self::of(ty),
        }
    }
}

impl Field {
    /// An array's length.
    pub const LENGTH: Self = Self::fixed(Storage::I32, HEADER);

    /// In a descriptor: [`Field::IS_STRUCT`], [`Field::IS_ARRAY`], or neither.
    pub const KIND: Self = Self::fixed(Storage::I32, 0);
    /// The kind of a struct.
    pub const IS_STRUCT: u32 = 1;
    /// The kind of an array.
    pub const IS_ARRAY: u32 = 2;

    /// In a descriptor: that of its supertype at a depth below [`LISTED_ANCESTORS`], its own, or 0.
    pub const fn ancestor(depth: u32) -> Self {
        Self::fixed(Storage::I64, 8 + 8 * depth)
    }

    /// In a descriptor: the address of a word for each further depth below [`MOST_ANCESTORS`], or 0 if its type is not so deep.
    pub const DEEP_ANCESTORS: Self = Self::ancestor(LISTED_ANCESTORS);

    /// The word at `index` of an exception's payload.
    pub const fn payload(index: u32, ty: Type) -> Self {
        Self::fixed(Storage::of(ty), HEADER + 8 * index)
    }

    pub(crate) const fn fixed(storage: Storage, offset: u32) -> Self {
        Self { part: Part::FixedField, storage, offset }
    }

    /// Whether an access to it has an index.
    pub const fn is_element(self) -> bool {
        matches!(self.part, Part::Element | Part::FixedElement)
    }

    /// Whether it never changes.
    pub const fn is_fixed(self) -> bool {
        matches!(self.part, Part::FixedField | Part::FixedElement)
    }

    /// The offset of the element at `index`, if that is below 2 GiB.
    pub fn offset_at(self, index: u64) -> Option<u32> {
        let offset = index.checked_mul(self.storage.width().into())?.checked_add(self.offset.into())?;
        i32::try_from(offset).ok().map(i32::cast_unsigned)
    }
}

impl Shape {
    /// Lays out a struct, given what each field holds and whether it can be set. A subtype's fields begin as its
    /// supertype's do.
    pub fn of_struct(fields: impl Iterator<Item = (Storage, bool)>) -> Self {
        let mut end = HEADER;
        let place = |(storage, is_mutable): (Storage, bool)| {
            let offset = end.next_multiple_of(storage.width().min(HEADER));
            end = offset + storage.width();
            Field { part: if is_mutable { Part::Field } else { Part::FixedField }, storage, offset }
        };
        let fields = fields.map(place).collect();
        Self { fields, size: end.next_multiple_of(HEADER), ..Self::default() }
    }

    /// Lays out an array.
    pub fn of_array(storage: Storage, is_mutable: bool) -> Self {
        let part = if is_mutable { Part::Element } else { Part::FixedElement };
        Self { fields: [Field { part, storage, offset: 2 * HEADER }].into(), size: 2 * HEADER, ..Self::default() }
    }

    /// An array's element.
    pub fn element(&self) -> Field {
        self.fields[0]
    }

    /// Whether it is an array's.
    pub fn is_array(&self) -> bool {
        self.fields.first().is_some_and(|field| field.is_element())
    }

    /// A struct's fields, or the elements of a short array of this length, each with its index in its offset.
    pub fn parts(&self, length: u32) -> impl Iterator<Item = Field> {
        let copies = if self.is_array() { length } else { 1 };
        let copy = |field: Field, index: u32| Field { offset: field.offset + index * field.storage.width(), ..field };
        self.fields.iter().flat_map(move |&field| (0..copies).map(move |index| copy(field, index)))
    }

    /// The one of its [`Shape::parts`] that is at an offset.
    pub fn part_at(&self, offset: u32) -> Field {
        Field { offset, ..self.fields[self.fields.partition_point(|field| field.offset <= offset) - 1] }
    }

    /// The size of an array of this length.
    pub fn array_size(&self, length: u32) -> u64 {
        let elements = u64::from(length) * u64::from(self.element().storage.width());
        (u64::from(self.size) + elements).next_multiple_of(HEADER.into())
    }
}

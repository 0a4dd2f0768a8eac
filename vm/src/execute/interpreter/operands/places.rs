//! The operands that lead outside the frame: to memories, objects, globals and types.

use std::cell::Cell;
use std::ptr;

use patchpoint_optimizer::bytecode::{UNTYPED, form};
use patchpoint_optimizer::wasm::{Field, Storage, Type, VectorBytes};

use super::{
    Decode, Form, Input, LoadOp, LongNumber, Machine, Number, Pair, ResultSlot, Stack, StoreOp, decoders, forms,
};
use crate::Trap;
use crate::runtime::LinearMemory;
use crate::sys::racy;
use crate::types::Header;

/// An address in the near memory.
pub trait Address: Decode {
    /// The address, and its offset.
    fn parts(self) -> (u32, u32);

    #[inline(always)]
    fn load<Op: LoadOp>(self, m: &Machine) -> Result<u64, Trap> {
        Ok(Op::value(Place::near(m, self.parts(), const { Op::OP.width() }, const { Op::OP.ty() })?.read()))
    }

    /// Loads straight into a slot. Returned in a `Result`, a vector is moved in pieces, and the processor cannot forward
    /// those to the next step's read of the whole.
    #[inline(always)]
    fn load_vector(self, m: &Machine, dest: ResultSlot) -> Result<(), Trap> {
        dest.write_vector(Place::near(m, self.parts(), VECTOR, Type::V128)?.read_vector());
        Ok(())
    }

    #[inline(always)]
    fn store<Op: StoreOp>(self, m: &Machine, bits: u64) -> Result<(), Trap> {
        Place::near(m, self.parts(), const { Op::OP.width() }, const { Op::OP.ty() })?.write(bits);
        Ok(())
    }

    #[inline(always)]
    fn store_vector(self, m: &Machine, vector: VectorBytes) -> Result<(), Trap> {
        Place::near(m, self.parts(), VECTOR, Type::V128)?.write_vector(vector);
        Ok(())
    }
}

const VECTOR: u32 = size_of::<VectorBytes>() as u32;

pub struct Plain<Base>(Base, Number);

pub struct Sum<Left, Right>((Left, Right), Number);

impl<Base: Input> Address for Plain<Base> {
    #[inline(always)]
    fn parts(self) -> (u32, u32) {
        (self.0.bits() as u32, self.1.get())
    }
}

impl<Left: Input, Right: Input> Address for Sum<Left, Right> {
    #[inline(always)]
    fn parts(self) -> (u32, u32) {
        let (left, right) = self.0.bits();
        ((left as u32).wrapping_add(right as u32), self.1.get())
    }
}

/// Some bytes that are within an object or a memory. That may be a shared one, so every access is [`racy`].
#[derive(Clone, Copy)]
pub struct Place {
    base: *mut u8,
    offset: usize,
    width: u32,
    is_float: bool,
}

impl Place {
    #[inline(always)]
    fn near(m: &Machine, address: (u32, u32), width: u32, ty: Type) -> Result<Self, Trap> {
        let (base, offset) = m.locate(address, width)?;
        Ok(Self { base, offset, width, is_float: matches!(ty, Type::F32 | Type::F64) })
    }

    /// It must not be used unless there is such a field.
    #[inline(always)]
    fn field(base: u64, offset: u64, storage: Storage) -> Self {
        let (base, is_float) =
            (ptr::with_exposed_provenance_mut(base as usize), matches!(storage, Storage::F32 | Storage::F64));
        Self { base, offset: offset as usize, width: storage.width(), is_float }
    }

    #[inline(always)]
    pub fn address(self) -> usize {
        self.base.addr() + self.offset
    }

    /// Its bytes, or the first eight, with zeros above.
    #[inline(always)]
    pub fn read(self) -> u64 {
        let Self { base, offset, width, is_float } = self;
        // SAFETY: a place is made only of bytes that are there, and this reads no more than its width.
        unsafe { if is_float { racy::load_float(base, offset, width) } else { racy::load(base, offset, width.min(8)) } }
    }

    #[inline(always)]
    pub fn write(self, bits: u64) {
        let Self { base, offset, width, is_float } = self;
        // SAFETY: as for `read`. The host has no borrow of them while Wasm runs.
        unsafe {
            if is_float {
                racy::store_float(base, offset, width, bits)
            } else {
                racy::store(base, offset, width.min(8), bits)
            }
        }
    }

    #[inline(always)]
    pub fn read_vector(self) -> VectorBytes {
        assert!(self.width == VECTOR);
        // SAFETY: as for `read`.
        unsafe { racy::load_vector(self.base, self.offset) }
    }

    #[inline(always)]
    pub fn write_vector(self, vector: VectorBytes) {
        assert!(self.width == VECTOR);
        // SAFETY: as for `write`.
        unsafe { racy::store_vector(self.base, self.offset, vector) }
    }
}

/// How a read or a write finds its place. Bytecode has checked it in the instructions before, and tier 0 checks it here.
pub trait Pointer: Decode<Storage> {
    fn place(self) -> Result<Place, Trap>;
}

/// A base that is known to be good, and an offset.
pub struct Offset<Base>(Base, Number, Storage);

/// The same with an index, which is known to be good too.
pub struct Indexed<Base, Index>(Index, Offset<Base>);

/// Tier 0: a reference on the stack, which has the field unless it is null; and the field's offset.
pub struct Member(Offset<Stack>);

/// Tier 0: an index on the stack, and below it such a reference to an array.
pub struct Element(Indexed<Stack, Stack>);

/// Tier 0: a memory, an address on the stack, and an offset.
pub struct InMemory(Memory, Stack, LongNumber, Storage);

impl<Base: Input> Offset<Base> {
    /// The base, and the place of this element if the base is good.
    #[inline(always)]
    fn element(self, index: u64) -> (u64, Place) {
        let base = self.0.bits();
        (base, Place::field(base, u64::from(self.1.get()) + index * u64::from(self.2.width()), self.2))
    }
}

impl<Base: Input> Pointer for Offset<Base> {
    #[inline(always)]
    fn place(self) -> Result<Place, Trap> {
        Ok(self.element(0).1)
    }
}

impl<Base: Input, Index: Input> Pointer for Indexed<Base, Index> {
    #[inline(always)]
    fn place(self) -> Result<Place, Trap> {
        Ok(self.1.element(self.0.bits()).1)
    }
}

impl Pointer for Member {
    #[inline(always)]
    fn place(self) -> Result<Place, Trap> {
        match self.0.element(0) {
            (0, _) => Err(Trap::NullReference),
            (_, place) => Ok(place),
        }
    }
}

impl Pointer for Element {
    #[inline(always)]
    fn place(self) -> Result<Place, Trap> {
        let index = self.0.0.bits();
        let (array, place) = self.0.1.element(index);
        if array == 0 {
            return Err(Trap::NullReference);
        }
        let length = Place::field(array, Field::LENGTH.offset.into(), Field::LENGTH.storage);
        if index < length.read() { Ok(place) } else { Err(Trap::ArrayOutOfBounds) }
    }
}

impl Pointer for InMemory {
    #[inline(always)]
    fn place(self) -> Result<Place, Trap> {
        let address = self.0.locate(self.1.bits().saturating_add(self.2.get()), self.3.width().into())?;
        Ok(Place::field(address, 0, self.3))
    }
}

/// Any of the instance's memories.
pub struct Memory(&'static LinearMemory);

impl Memory {
    /// The bare address of the byte at `start`, if `length` bytes are there.
    #[inline(always)]
    pub fn locate(self, start: u64, length: u64) -> Result<u64, Trap> {
        Ok(self.0.locate(start, length)?.expose_provenance() as u64)
    }
}

/// What objects of a type start with.
pub struct DefinedType(pub Header);

/// One word of a global.
pub trait Global: Decode {
    fn word(&self) -> &Cell<u64>;
}

pub struct Defined(&'static Cell<u64>);

pub struct Imported(&'static Cell<u64>);

impl Global for Defined {
    #[inline(always)]
    fn word(&self) -> &Cell<u64> {
        self.0
    }
}

impl Global for Imported {
    #[inline(always)]
    fn word(&self) -> &Cell<u64> {
        self.0
    }
}

decoders! {
    unsafe impl[Base: Input] Plain<Base> = |m, _: ()| Self(Base::decode(m, Type::I32), Number::decode(m, ()));
    unsafe impl[Left: Input, Right: Input] Sum<Left, Right> = |m, _: ()| {
        Self(Decode::decode(m, Type::I32), Number::decode(m, ()))
    };

    unsafe impl[Base: Input] Offset<Base> = |m, storage: Storage| {
        Self(Base::decode(m, UNTYPED), Number::decode(m, ()), storage)
    };
    unsafe impl[Base: Input, Index: Input] Indexed<Base, Index> = |m, storage: Storage| {
        Self(Index::decode(m, Type::I32), Offset::decode(m, storage))
    };
    unsafe impl[] Member = |m, storage: Storage| Self(Offset::decode(m, storage));
    unsafe impl[] Element = |m, storage: Storage| Self(Indexed::decode(m, storage));
    unsafe impl[] InMemory = |m, storage: Storage| {
        Self(Memory::decode(m, ()), Stack::decode(m, UNTYPED), LongNumber::decode(m, ()), storage)
    };

    unsafe impl[] Memory = |m, _: ()| Self(m.context().memory_unchecked(Number::decode(m, ()).get()));
    unsafe impl[] DefinedType = |m, _: ()| Self(m.context().descriptor_unchecked(Number::decode(m, ()).get()).header());
    unsafe impl[] Defined = |m, _: ()| Self(m.context().own_global(Number::decode(m, ()).get()));
    unsafe impl[] Imported = |m, _: ()| Self(m.context().imported_global(Number::decode(m, ()).get()));
}

forms! {
    impl[Base: Form<form::Input>] Plain<Base>: form::Address = form::Address::Plain(Base::FORM);
    impl[Left: Form<form::Input>, Right: Form<form::Input>] Sum<Left, Right>: form::Address =
        form::Address::Sum(Left::FORM, Right::FORM);
    impl[Base: Form<form::Input>] Offset<Base>: form::Pointer = form::Pointer::Offset(Base::FORM);
    impl[Base: Form<form::Input>, Index: Form<form::Input>] Indexed<Base, Index>: form::Pointer =
        form::Pointer::Indexed(Base::FORM, Index::FORM);
    impl[] Defined: form::Global = form::Global::Defined;
    impl[] Imported: form::Global = form::Global::Imported;
}

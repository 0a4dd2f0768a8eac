//! The operands that lead outside the frame: to memories, objects, globals and types.

use std::cell::Cell;
use std::ptr;

use patchpoint_optimizer::bytecode::{UNTYPED, form};
use patchpoint_optimizer::wasm::{Field, Storage, Type, VectorBytes};

use super::{Decode, Form, Input, LoadOp, LongNumber, Machine, Number, Pair, ResultSlot, Stack, decoders, forms};
use crate::Trap;
use crate::runtime::LinearMemory;
use crate::types::Header;

/// An address in the near memory.
pub trait Address: Decode {
    /// The address, and its offset.
    fn parts(self) -> (u32, u32);

    #[inline(always)]
    fn load<Op: LoadOp>(self, m: &Machine) -> Result<u64, Trap> {
        let (address, offset) = self.parts();
        // SAFETY: the bytes are in the memory, whose base a running machine has. A load reads an array of bytes.
        Ok(Op::value(unsafe { m.locate::<Op::Bytes>(address, offset)?.read_unaligned() }))
    }

    /// Loads straight into a slot. Returned in a `Result`, a vector is moved in pieces, and the processor cannot forward
    /// those to the next step's read of the whole.
    #[inline(always)]
    fn load_vector(self, m: &Machine, dest: ResultSlot) -> Result<(), Trap> {
        let (address, offset) = self.parts();
        // SAFETY: the bytes are in the memory, whose base a running machine has.
        dest.write_vector(unsafe { m.locate::<VectorBytes>(address, offset)?.read() });
        Ok(())
    }

    #[inline(always)]
    fn store<Bytes: Copy>(self, m: &Machine, bytes: Bytes) -> Result<(), Trap> {
        let (address, offset) = self.parts();
        // SAFETY: the bytes are in the memory, whose base a running machine has. The host has no borrow of it meanwhile.
        unsafe { m.locate::<Bytes>(address, offset)?.write_unaligned(bytes) };
        Ok(())
    }
}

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

/// Some bytes that are within an object or a memory.
#[derive(Clone, Copy)]
pub struct Place {
    address: u64,
    width: u32,
}

impl Place {
    #[inline(always)]
    pub fn address(self) -> usize {
        self.address as usize
    }

    /// Its bytes, or the first eight, with zeros above.
    #[inline(always)]
    pub fn read(self) -> u64 {
        // SAFETY: a place is made only of bytes that are there, and this reads no more than its width.
        unsafe {
            match self.width {
                1 => self.pointer::<u8>().read().into(),
                2 => u16::from_le(self.pointer::<u16>().read_unaligned()).into(),
                4 => u32::from_le(self.pointer::<u32>().read_unaligned()).into(),
                _ => u64::from_le(self.pointer::<u64>().read_unaligned()),
            }
        }
    }

    #[inline(always)]
    pub fn write(self, bits: u64) {
        // SAFETY: as for `read`. The host has no borrow of them while Wasm runs.
        unsafe {
            match self.width {
                1 => self.pointer::<u8>().write(bits as u8),
                2 => self.pointer::<u16>().write_unaligned((bits as u16).to_le()),
                4 => self.pointer::<u32>().write_unaligned((bits as u32).to_le()),
                _ => self.pointer::<u64>().write_unaligned(bits.to_le()),
            }
        }
    }

    #[inline(always)]
    pub fn read_vector(self) -> VectorBytes {
        assert!(self.width == size_of::<VectorBytes>() as u32);
        // SAFETY: as for `read`.
        unsafe { self.pointer::<VectorBytes>().read() }
    }

    #[inline(always)]
    pub fn write_vector(self, vector: VectorBytes) {
        assert!(self.width == size_of::<VectorBytes>() as u32);
        // SAFETY: as for `write`.
        unsafe { self.pointer::<VectorBytes>().write(vector) }
    }

    #[inline(always)]
    fn pointer<T>(self) -> *mut T {
        ptr::with_exposed_provenance_mut(self.address as usize)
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
        let (base, width) = (self.0.bits(), self.2.width());
        (base, Place { address: base + u64::from(self.1.get()) + index * u64::from(width), width })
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
        let length = Place { address: array + u64::from(Field::LENGTH.offset), width: Field::LENGTH.storage.width() };
        if index < length.read() { Ok(place) } else { Err(Trap::ArrayOutOfBounds) }
    }
}

impl Pointer for InMemory {
    #[inline(always)]
    fn place(self) -> Result<Place, Trap> {
        self.0.place(self.1.bits().saturating_add(self.2.get()), self.3.width())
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

    /// `width` is rounded up to a power of two.
    #[inline(always)]
    pub fn place(self, start: u64, width: u32) -> Result<Place, Trap> {
        let width = width.next_power_of_two();
        Ok(Place { address: self.locate(start, width.into())?, width })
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

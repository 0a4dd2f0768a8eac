//! The steps that reach objects and far memories.

use std::marker::PhantomData;
use std::ptr;

use patchpoint_optimizer::wasm::{AtomicOp, Field, Storage, Type, VectorBytes};

use super::compute::{steps, three_arguments};
use super::machine::{Flow, Handler, Machine, Step, Stop, handler};
use super::operands::{Argument, OnlySlot, Sink, Slot, Source, UNTYPED};
use crate::Trap;
use crate::runtime::{Cells, Context, Handle, RunningFrame, descriptor_of};

/// How a read or a write finds its place.
///
/// # Safety
/// In the code that either translator makes, what it finds must be `width` bytes of an object or of a memory.
pub(super) unsafe trait Pointer: 'static {
    fn find(m: &mut Machine, width: u32) -> Result<u64, Trap>;
}

/// An address that is known to be good, and an offset.
pub(super) struct Offset<Base>(PhantomData<Base>);

/// The same with an index, which is known to be good too.
pub(super) struct Indexed<Base, Index>(PhantomData<(Base, Index)>);

/// Tier 0: an offset, and a reference on the stack.
pub(super) struct Member;

/// Tier 0: an offset, and an array and an index on the stack.
pub(super) struct Element;

/// Tier 0: a memory and an offset of two words, and an address on the stack.
pub(super) struct InMemory;

// SAFETY: the instructions before have checked the base, or have just made it.
unsafe impl<Base: Source> Pointer for Offset<Base> {
    #[inline(always)]
    fn find(m: &mut Machine, _: u32) -> Result<u64, Trap> {
        Ok(Base::read(m, UNTYPED) + u64::from(m.word()))
    }
}

// SAFETY: the instructions before have checked the array and the index.
unsafe impl<Base: Source, Index: Source> Pointer for Indexed<Base, Index> {
    #[inline(always)]
    fn find(m: &mut Machine, width: u32) -> Result<u64, Trap> {
        let index = Index::read(m, Type::I32);
        Ok(Offset::<Base>::find(m, width)? + index * u64::from(width))
    }
}

// SAFETY: by validation, a reference that is not null has the field.
unsafe impl Pointer for Member {
    #[inline(always)]
    fn find(m: &mut Machine, _: u32) -> Result<u64, Trap> {
        match m.pop() {
            0 => Err(Trap::NullReference),
            object => Ok(object + u64::from(m.word())),
        }
    }
}

// SAFETY: by validation, a reference that is not null is an array of such elements, and the index is checked.
unsafe impl Pointer for Element {
    #[inline(always)]
    fn find(m: &mut Machine, width: u32) -> Result<u64, Trap> {
        let (index, array) = (m.pop(), m.pop());
        if array == 0 {
            return Err(Trap::NullReference);
        }
        // SAFETY: an array has a length.
        if index >= unsafe { read(array + u64::from(Field::LENGTH.offset), size_of::<u32>() as u32) } {
            return Err(Trap::ArrayOutOfBounds);
        }
        Ok(array + u64::from(m.word()) + index * u64::from(width))
    }
}

// SAFETY: the memory checks the range.
unsafe impl Pointer for InMemory {
    #[inline(always)]
    fn find(m: &mut Machine, width: u32) -> Result<u64, Trap> {
        let memory = m.context().memory(m.word());
        Ok(memory.locate(m.pop().saturating_add(m.double_word()), width.into())?.expose_provenance() as u64)
    }
}

steps! {
    Read<Place: Pointer, To: Sink>[STORAGE: usize](m) {
        let storage = const { Storage::ALL[STORAGE] };
        let address = Place::find(m, storage.width())?;
        // SAFETY: what a `Pointer` promises.
        To::write(m, storage.ty(), unsafe { read(address, storage.width()) });
        Ok(Flow::Next)
    }

    Write<Place: Pointer, From: Source>[STORAGE: usize](m) {
        let storage = const { Storage::ALL[STORAGE] };
        let bits = From::read(m, storage.ty());
        let address = Place::find(m, storage.width())?;
        // SAFETY: what a `Pointer` promises.
        unsafe { write(address, storage.width(), bits) };
        Ok(Flow::Next)
    }

    ReadVector<Place: Pointer>(m) {
        let (address, slot) = (Place::find(m, Storage::V128.width())?, m.word());
        // SAFETY: what a `Pointer` promises.
        m.set_vector(slot, unsafe { at::<VectorBytes>(address).read() });
        Ok(Flow::Next)
    }

    WriteVector<Place: Pointer>(m) {
        let (slot, address) = (m.word(), Place::find(m, Storage::V128.width())?);
        // SAFETY: what a `Pointer` promises.
        unsafe { at::<VectorBytes>(address).write(m.get_vector(slot)) };
        Ok(Flow::Next)
    }

    Locate<To: Sink>(m) {
        let (address, memory) = (Argument::read(m, UNTYPED), m.context().memory(m.word()));
        let pointer = memory.locate(address, m.double_word())?;
        To::write(m, UNTYPED, pointer.expose_provenance() as u64);
        Ok(Flow::Next)
    }

    Atomic(m) {
        let (op, memory, offset) = (AtomicOp::ALL[m.word() as usize], m.context().memory(m.word()), m.double_word());
        let (address, operand, replacement) = three_arguments(m);
        if address.wrapping_add(offset) & u64::from(op.width() - 1) != 0 {
            return Err(Trap::HeapMisaligned.into());
        }
        let place = memory.locate(address.saturating_add(offset), op.width().into())?.expose_provenance() as u64;
        // SAFETY: the memory has found these bytes inside itself.
        let old = unsafe { read(place, op.width()) };
        let (result, new) = op.evaluate(old, operand, replacement).map_err(Trap::from_code)?;
        if let Some(new) = new {
            // SAFETY: they are the same bytes.
            unsafe { write(place, op.width(), new) };
        }
        OnlySlot::write(m, UNTYPED, result);
        Ok(Flow::Next)
    }

    Allocate(m) {
        let (context, ty, size, top) = (m.context(), m.word(), m.word(), m.word());
        let object = match context.runtime.heap.take(size) {
            Some(object) => object as u64,
            None => take_after_refill(context, size, m.slots(), m.cells_at(top), m.ip().wrapping_add(1)),
        };
        if object == 0 {
            return Err(Trap::AllocationTooLarge.into());
        }
        // SAFETY: that is room for the object.
        unsafe { at::<crate::types::Header>(object).write(context.descriptor(ty).header()) };
        Slot::write(m, UNTYPED, object);
        Ok(Flow::Next)
    }

    Header<To: Sink>(m) {
        // SAFETY: the operand is a reference.
        let descriptor = unsafe { descriptor_of(Argument::read(m, UNTYPED)) };
        To::write(m, UNTYPED, descriptor.header().bits());
        Ok(Flow::Next)
    }

    Descriptor<To: Sink>(m) {
        let bits = m.context().descriptor(m.word()).header().bits();
        To::write(m, UNTYPED, bits);
        Ok(Flow::Next)
    }
}

/// The address of room for an object, or 0 if the heap is full. The slots in use end at `top`.
#[cold]
#[inline(never)]
fn take_after_refill(context: Handle<Context>, size: u32, slots: *const u64, top: Cells, ip: *const u32) -> u64 {
    let runtime = context.runtime;
    let refilled =
        runtime.task.within(RunningFrame { context, slots, top: top.pointer(), ip }, || runtime.refill(size));
    refilled.ok().and_then(|()| runtime.heap.take(size)).unwrap_or(0) as u64
}

#[inline(always)]
fn at<T>(address: u64) -> *mut T {
    ptr::with_exposed_provenance_mut(address as usize)
}

/// # Safety
/// There must be `width` bytes to read at `address`.
#[inline(always)]
unsafe fn read(address: u64, width: u32) -> u64 {
    // SAFETY: the caller's.
    unsafe {
        match width {
            1 => at::<u8>(address).read().into(),
            2 => u16::from_le(at::<u16>(address).read_unaligned()).into(),
            4 => u32::from_le(at::<u32>(address).read_unaligned()).into(),
            _ => u64::from_le(at::<u64>(address).read_unaligned()),
        }
    }
}

/// # Safety
/// There must be `width` bytes to write at `address`.
#[inline(always)]
unsafe fn write(address: u64, width: u32, bits: u64) {
    // SAFETY: the caller's.
    unsafe {
        match width {
            1 => at::<u8>(address).write(bits as u8),
            2 => at::<u16>(address).write_unaligned((bits as u16).to_le()),
            4 => at::<u32>(address).write_unaligned((bits as u32).to_le()),
            _ => at::<u64>(address).write_unaligned(bits.to_le()),
        }
    }
}

macro_rules! by_storage {
    ($($(#[$doc:meta])* $name:ident<$operand:ident>: $step:ident, $for_vectors:ident;)*) => {$(
        $(#[$doc])*
        pub(super) fn $name<Place: Pointer, Value: $operand>(storage: Storage) -> Handler {
            use Storage::*;
            match storage {
                I8 => handler::<$step<Place, Value, { I8 as usize }>>(),
                I16 => handler::<$step<Place, Value, { I16 as usize }>>(),
                I32 => handler::<$step<Place, Value, { I32 as usize }>>(),
                I64 | Ref | Half => handler::<$step<Place, Value, { I64 as usize }>>(),
                F32 => handler::<$step<Place, Value, { F32 as usize }>>(),
                F64 => handler::<$step<Place, Value, { F64 as usize }>>(),
                V128 => handler::<$for_vectors<Place>>(),
            }
        }
    )*};
}

by_storage! {
    /// The handler of a read. A vector goes to the slot that is its last operand.
    reader<Sink>: Read, ReadVector;
    /// The handler of a write. A vector comes from the slot that is its first operand.
    writer<Source>: Write, WriteVector;
}

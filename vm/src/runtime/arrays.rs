//! The operations on many elements of an array. Validation has matched the types of all their operands.

use std::ptr;

use super::Context;
use super::heap::Object;
use crate::Trap;

/// `array.copy`. Programs copy a few elements at a time, so native code calls this apart from the other builtins.
///
/// # Safety
/// `to` and `from` must be null or refer to arrays of one width.
#[inline(always)]
pub(crate) unsafe fn copy_elements(
    context: &Context,
    [to, to_start, from, from_start, count]: [u64; 5],
) -> Result<(), Trap> {
    if from == 0 {
        return Err(Trap::NullReference);
    }
    // SAFETY: the caller's.
    let (to, from) = unsafe { (Elements::of(to, to_start, count)?, Elements::of(from, from_start, count)?) };
    to.noted(context).copy_from(from);
    Ok(())
}

/// Some elements of an array.
#[derive(Clone, Copy)]
pub(super) struct Elements {
    bytes: *mut [u8],
    width: usize,
    are_references: bool,
}

impl Elements {
    /// # Safety
    /// `array` must be null or refer to an array.
    #[inline(always)]
    pub unsafe fn of(array: u64, start: u64, count: u64) -> Result<Self, Trap> {
        // SAFETY: the caller's.
        let array = unsafe { Object::of(array) }.ok_or(Trap::NullReference)?;
        Self::within(array, start as u32, count as u32)
    }

    pub fn all(array: Object) -> Self {
        Self::within(array, 0, array.length()).expect("an array has all its elements")
    }

    #[inline(always)]
    fn within(array: Object, start: u32, count: u32) -> Result<Self, Trap> {
        let (bytes, descriptor) = (array.elements(start, count)?, array.descriptor());
        Ok(Self { bytes, width: descriptor.element_size as usize, are_references: descriptor.has_reference_elements })
    }

    /// Tells the collector that they are about to be written, which it needs to know unless the array is new.
    #[inline(always)]
    pub fn noted(self, context: &Context) -> Self {
        if self.are_references {
            context.native.cards.get().set_all(self.bytes.addr()..self.bytes.addr() + self.bytes.len());
        }
        self
    }

    fn bytes(&mut self) -> &mut [u8] {
        // SAFETY: nothing is collected, and no other code runs, while the elements are at hand.
        unsafe { &mut *self.bytes }
    }

    pub fn fill(mut self, value: u128) {
        fn repeat<const WIDTH: usize>(bytes: &mut [u8], value: [u8; 16]) {
            bytes.as_chunks_mut::<WIDTH>().0.fill(*value.first_chunk().expect("no element is wider than a vector"));
        }
        let (width, value) = (self.width, value.to_le_bytes());
        match width {
            1 => self.bytes().fill(value[0]),
            2 => repeat::<2>(self.bytes(), value),
            4 => repeat::<4>(self.bytes(), value),
            8 => repeat::<8>(self.bytes(), value),
            _ => repeat::<16>(self.bytes(), value),
        }
    }

    #[inline(always)]
    fn copy_from(self, source: Self) {
        assert_eq!(self.bytes.len(), source.bytes.len());
        // SAFETY: both are within their arrays. They may overlap.
        unsafe { ptr::copy(source.bytes.cast::<u8>(), self.bytes.cast(), self.bytes.len()) };
    }

    /// Sets them from the bytes at `from` in a data segment.
    pub fn read_data(mut self, context: &Context, segment: u32, from: u64) -> Result<(), Trap> {
        let length = self.bytes.len() as u64;
        self.bytes().copy_from_slice(context.data(segment, from, length)?);
        Ok(())
    }

    /// Sets them from the references at `from` in an element segment.
    pub fn read_elements(mut self, context: &Context, segment: u32, from: u64) -> Result<(), Trap> {
        let (places, _) = self.bytes().as_chunks_mut();
        let element = context.elements(segment, from, places.len() as u64)?;
        places.iter_mut().enumerate().for_each(|(position, place)| *place = element(position).to_le_bytes());
        Ok(())
    }
}

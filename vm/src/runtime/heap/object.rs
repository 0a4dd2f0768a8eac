//! What a reference refers to, laid out as [`patchpoint_optimizer::wasm::Shape`] says.

use std::ops::Range;
use std::ptr::{self, NonNull};

use patchpoint_optimizer::wasm::{CastKind, Field, HEADER};

use crate::Trap;
use crate::types::{Descriptor, Header, Kind, NOTHING};

/// Something that starts with a header. Invariant: it is used only until the next collection that does not find it.
#[derive(Clone, Copy)]
pub(crate) struct Object(NonNull<u8>);

/// The descriptor of any reference.
///
/// # Safety
/// As for [`Object::of`].
#[inline(always)]
pub(crate) unsafe fn descriptor_of<'a>(reference: u64) -> &'a Descriptor {
    // SAFETY: the caller's.
    match unsafe { Object::of(reference) } {
        Some(object) => object.descriptor(),
        None => &NOTHING,
    }
}

/// Whether a reference that is not null passes a cast. `defined` gives the type of a [`CastKind::Defined`].
///
/// # Safety
/// As for [`Object::of`].
pub(crate) unsafe fn passes_cast<'a>(reference: u64, cast: CastKind, defined: impl FnOnce() -> &'a Descriptor) -> bool {
    // SAFETY: the caller's.
    let descriptor = unsafe { descriptor_of(reference) };
    match cast {
        CastKind::All => true,
        CastKind::None => false,
        CastKind::Eq => matches!(descriptor.kind(), Kind::Struct | Kind::Array | Kind::Nothing),
        CastKind::I31 => descriptor.kind() == Kind::Nothing,
        CastKind::Struct => descriptor.kind() == Kind::Struct,
        CastKind::Array => descriptor.kind() == Kind::Array,
        CastKind::Defined => descriptor.is_subtype_of(defined()),
    }
}

impl Object {
    /// What a reference refers to, unless it is null or an `i31`.
    ///
    /// # Safety
    /// `reference` must be a reference of the store at hand, as validation ensures of a value of such a type.
    #[inline(always)]
    pub unsafe fn of(reference: u64) -> Option<Self> {
        match NonNull::new(ptr::with_exposed_provenance_mut(reference as usize)) {
            Some(pointer) if reference & 1 == 0 => Some(Self(pointer)),
            _ => None,
        }
    }

    /// Writes the header of an object, and its length if it is an array.
    ///
    /// # Safety
    /// `address` must be that of room for it in the heap.
    #[inline(always)]
    pub(super) unsafe fn start(address: usize, descriptor: &Descriptor, length: u32) -> Self {
        // SAFETY: the caller's.
        unsafe {
            let object = Self(NonNull::new_unchecked(ptr::with_exposed_provenance_mut(address)));
            object.0.cast().write(descriptor.header());
            if descriptor.kind() == Kind::Array {
                object.at(Field::LENGTH.offset as usize).cast::<u32>().write(length.to_le());
            }
            object
        }
    }

    pub(super) fn size_for(descriptor: &Descriptor, length: u32) -> u64 {
        let elements = u64::from(length) * u64::from(descriptor.element_size);
        u64::from(descriptor.size) + elements.next_multiple_of(HEADER.into())
    }

    pub(super) fn address(self) -> usize {
        self.0.addr().get()
    }

    /// The reference to it.
    pub fn bits(self) -> u64 {
        self.address() as u64
    }

    #[inline(always)]
    fn at(self, offset: usize) -> *mut u8 {
        self.0.as_ptr().wrapping_add(offset)
    }

    #[inline(always)]
    pub fn descriptor<'a>(self) -> &'a Descriptor {
        // SAFETY: it starts with a header, and the store keeps the descriptor.
        unsafe { self.0.cast::<Header>().read().descriptor() }
    }

    /// Its length if it is an array; otherwise 0.
    #[inline(always)]
    pub fn length(self) -> u32 {
        if self.descriptor().kind() != Kind::Array {
            return 0;
        }
        // SAFETY: an array has a length.
        u32::from_le(unsafe { self.at(Field::LENGTH.offset as usize).cast::<u32>().read() })
    }

    #[inline(always)]
    pub(super) fn size(self) -> u64 {
        let descriptor = self.descriptor();
        if descriptor.kind() == Kind::Array {
            Self::size_for(descriptor, self.length())
        } else {
            descriptor.size.into()
        }
    }

    /// Shows `visit` the fields that are references.
    #[inline(always)]
    pub(super) fn each_field(self, mut visit: impl FnMut(u64)) {
        // SAFETY: the descriptor says where the references are.
        self.descriptor().references.iter().for_each(|&offset| visit(unsafe { self.reference_at(offset as usize) }));
    }

    /// Shows `visit` some elements of an array of references.
    #[inline(always)]
    pub(super) fn each_element(self, indices: Range<u32>, mut visit: impl FnMut(u64)) {
        let descriptor = self.descriptor();
        assert!(descriptor.has_reference_elements && indices.end <= self.length());
        let offsets = indices.map(|index| descriptor.size as usize + index as usize * size_of::<u64>());
        // SAFETY: the array has these elements.
        offsets.for_each(|offset| visit(unsafe { self.reference_at(offset) }));
    }

    /// # Safety
    /// The object must have a reference there.
    #[inline(always)]
    unsafe fn reference_at(self, offset: usize) -> u64 {
        // SAFETY: the caller's.
        u64::from_le(unsafe { self.at(offset).cast::<u64>().read() })
    }

    /// Sets a field or, by its offset, an element, of an object that was made since the last collection.
    ///
    /// # Safety
    /// The object must have that field, and `bits` must be a value of its type.
    pub unsafe fn set(self, field: Field, bits: u128) {
        let width = field.storage.width() as usize;
        // SAFETY: the caller's.
        unsafe { ptr::copy_nonoverlapping(bits.to_le_bytes().as_ptr(), self.at(field.offset as usize), width) };
    }

    /// The bytes of a field, if the object has it.
    pub fn field(self, field: Field) -> *mut [u8] {
        ptr::slice_from_raw_parts_mut(self.at(field.offset as usize), field.storage.width() as usize)
    }

    /// The bits in a field.
    ///
    /// # Safety
    /// The object must have that field.
    pub unsafe fn get(self, field: Field) -> u128 {
        let (mut bytes, width) = ([0; 16], field.storage.width() as usize);
        // SAFETY: the caller's.
        unsafe { ptr::copy_nonoverlapping(self.at(field.offset as usize), bytes.as_mut_ptr(), width) };
        u128::from_le_bytes(bytes)
    }

    /// The bytes of `count` elements of an array.
    #[inline(always)]
    pub fn elements(self, start: u32, count: u32) -> Result<*mut [u8], Trap> {
        if u64::from(start) + u64::from(count) > self.length().into() {
            return Err(Trap::ArrayOutOfBounds);
        }
        let (first, width) = (self.descriptor().size as usize, self.descriptor().element_size as usize);
        Ok(ptr::slice_from_raw_parts_mut(self.at(first + start as usize * width), count as usize * width))
    }
}

//! Tags.

use patchpoint_optimizer::wasm::{Field, Shape};

use crate::TagType;
use crate::types::{Descriptor, Kind};

/// A tag, which is equal only to itself. Its exceptions are the objects that have its descriptor.
pub(crate) struct TagData {
    pub ty: TagType,
    pub descriptor: Descriptor,
}

impl TagData {
    /// The tag of the exceptions with this descriptor.
    ///
    /// # Safety
    /// It must be an exception's, of the store at hand.
    pub unsafe fn of(descriptor: &Descriptor) -> &Self {
        let address = std::ptr::from_ref(descriptor).addr() - std::mem::offset_of!(Self, descriptor);
        // SAFETY: only a tag has such a descriptor, and its store keeps it in place.
        unsafe { &*std::ptr::with_exposed_provenance(address) }
    }

    pub fn new(ty: TagType) -> Self {
        let words = ty.ty().signature().params;
        let fields = (0..).zip(&words).map(|(index, &ty)| Field::payload(index, ty)).collect();
        let size = Field::payload(words.len() as u32, patchpoint_optimizer::wasm::Type::I64).offset;
        Self { ty, descriptor: Descriptor::new(Kind::Exception, &Shape { fields, size, ..Shape::default() }) }
    }
}

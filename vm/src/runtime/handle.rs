//! Pointers to what a store owns.

use std::any::Any;
use std::cell::RefCell;
use std::ops::Deref;
use std::ptr::NonNull;

/// Refers to something that lives, and stays in place, as long as its store does.
///
/// Invariant: a handle is only followed while that store is borrowed. Those inside a store meet that by themselves; one
/// that the host holds is paired with the store's id, which is checked first.
#[repr(transparent)]
pub(crate) struct Handle<T>(NonNull<T>);

impl<T> Handle<T> {
    /// # Safety
    /// `pointer` must stay valid for as long as the handle is followed.
    pub unsafe fn new(pointer: NonNull<T>) -> Self {
        Self(pointer)
    }

    /// The handle that [`Handle::bits`] gave `bits` for, or `None` for a null reference.
    ///
    /// # Safety
    /// `bits` must be 0 or come from a handle of this type in the store at hand, as validation ensures of a reference.
    #[inline(always)]
    pub unsafe fn from_bits(bits: u64) -> Option<Self> {
        NonNull::new(std::ptr::with_exposed_provenance_mut(bits as usize)).map(Self)
    }

    /// The handle as the value of a reference.
    #[inline(always)]
    pub fn bits(self) -> u64 {
        self.0.as_ptr().expose_provenance() as u64
    }

    #[inline(always)]
    pub fn pointer(self) -> NonNull<T> {
        self.0
    }

    /// A handle to a part of what this one refers to.
    pub fn map<Part>(self, part: impl FnOnce(&T) -> &Part) -> Handle<Part> {
        Handle(NonNull::from(part(&self)))
    }
}

impl<T> Deref for Handle<T> {
    type Target = T;

    #[inline(always)]
    fn deref(&self) -> &T {
        // SAFETY: the type's invariant.
        unsafe { self.0.as_ref() }
    }
}

impl<T> Clone for Handle<T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T> Copy for Handle<T> {}

impl<T> PartialEq for Handle<T> {
    fn eq(&self, other: &Self) -> bool {
        self.0 == other.0
    }
}

/// Owns what handles refer to.
#[derive(Default)]
pub(crate) struct Objects(RefCell<Vec<NonNull<dyn Any>>>);

impl Objects {
    pub fn keep<T: Any>(&self, object: T) -> Handle<T> {
        let pointer = NonNull::from(Box::leak(Box::new(object)));
        self.0.borrow_mut().push(pointer);
        Handle(pointer)
    }
}

impl Drop for Objects {
    fn drop(&mut self) {
        for object in self.0.get_mut().drain(..) {
            // SAFETY: `keep` leaked this box, and no object follows a handle when it is dropped.
            drop(unsafe { Box::from_raw(object.as_ptr()) });
        }
    }
}

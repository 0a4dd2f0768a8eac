//! How the parts of a store refer to each other.
//!
//! They form cycles and are all freed together, which references cannot say. So a field that refers to another part is a
//! [`Handle`], and everywhere else a part is a plain reference, borrowed from its store.

use std::any::Any;
use std::cell::RefCell;
use std::ops::Deref;
use std::ptr::{self, NonNull};

/// A field of one part of a store that refers to another. It cannot be copied, and what it gives is borrowed from it, so it
/// is safe to use once it is in its place.
#[repr(transparent)]
pub(crate) struct Handle<T: ?Sized>(NonNull<T>);

impl<T: ?Sized> Handle<T> {
    /// # Safety
    /// `target` must stay in place as long as the handle is used, as it does if one store owns both. No `Drop` may use it.
    #[inline(always)]
    pub unsafe fn to(target: &T) -> Self {
        Self(target.into())
    }
}

impl<T: ?Sized> Deref for Handle<T> {
    type Target = T;

    #[inline(always)]
    fn deref(&self) -> &T {
        // SAFETY: whoever made it promised that.
        unsafe { self.0.as_ref() }
    }
}

/// The address of a part, as code holds it in a word.
#[inline(always)]
pub(crate) fn address_of<T>(part: &T) -> u64 {
    ptr::from_ref(part).expose_provenance() as u64
}

/// The part at an address, or `None` for a null reference.
///
/// # Safety
/// `address` must be 0, or come from [`address_of`] a `T` that lives for `'s`.
#[inline(always)]
pub(crate) unsafe fn part_at<'s, T>(address: u64) -> Option<&'s T> {
    // SAFETY: the caller's.
    unsafe { ptr::with_exposed_provenance::<T>(address as usize).as_ref() }
}

/// Owns the parts of a store, each in a place of its own.
#[derive(Default)]
pub(crate) struct Objects(RefCell<Vec<NonNull<dyn Any>>>);

impl Objects {
    pub fn keep<T: Any>(&self, object: T) -> &T {
        let pointer = NonNull::from(Box::leak(Box::new(object)));
        self.0.borrow_mut().push(pointer);
        // SAFETY: the box is freed only when `self` is dropped.
        unsafe { pointer.as_ref() }
    }
}

impl Drop for Objects {
    fn drop(&mut self) {
        for object in self.0.get_mut().drain(..) {
            // SAFETY: `keep` leaked this box, and its borrows have ended.
            drop(unsafe { Box::from_raw(object.as_ptr()) });
        }
    }
}

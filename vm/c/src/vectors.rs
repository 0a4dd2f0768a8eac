//! Vectors, whose fields C can see.

use std::ops::{Deref, DerefMut};
use std::ptr;

use crate::declare::{Items, Out};

/// One that we made came from a boxed slice. One that C made is only ever borrowed.
#[repr(C)]
pub struct Vector<T> {
    size: usize,
    data: *mut T,
}

#[derive(Clone, Copy, Default)]
#[repr(transparent)]
pub struct Byte(pub u8);

pub type Bytes = Vector<Byte>;

impl Bytes {
    pub fn of(bytes: &[u8]) -> Self {
        bytes.iter().copied().map(Byte).collect()
    }

    pub fn bytes(&self) -> &[u8] {
        // SAFETY: a `Byte` is a `u8`.
        unsafe { &*(ptr::from_ref(&**self) as *const [u8]) }
    }
}

impl<T> Vector<T> {
    /// Moves out of the items that C points to.
    pub fn take(size: usize, items: Items<T>) -> Self {
        // SAFETY: C gives up that many.
        (0..size).map(|index| unsafe { items.0.add(index).read() }).collect()
    }
}

impl<T> Default for Vector<T> {
    fn default() -> Self {
        Self { size: 0, data: ptr::null_mut() }
    }
}

impl<T> FromIterator<T> for Vector<T> {
    fn from_iter<I: IntoIterator<Item = T>>(items: I) -> Self {
        let items: Box<[T]> = items.into_iter().collect();
        if items.is_empty() { Self::default() } else { Self { size: items.len(), data: Box::into_raw(items).cast() } }
    }
}

impl<T: Clone> Clone for Vector<T> {
    fn clone(&self) -> Self {
        self.iter().cloned().collect()
    }
}

impl<T> Deref for Vector<T> {
    type Target = [T];
    fn deref(&self) -> &[T] {
        // SAFETY: it has that many items.
        if self.size == 0 { &[] } else { unsafe { std::slice::from_raw_parts(self.data, self.size) } }
    }
}

impl<T> DerefMut for Vector<T> {
    fn deref_mut(&mut self) -> &mut [T] {
        // SAFETY: as above.
        if self.size == 0 { &mut [] } else { unsafe { std::slice::from_raw_parts_mut(self.data, self.size) } }
    }
}

impl<T> Drop for Vector<T> {
    fn drop(&mut self) {
        if self.size > 0 {
            // SAFETY: only one that we made is dropped.
            drop(unsafe { Box::from_raw(ptr::slice_from_raw_parts_mut(self.data, self.size)) });
        }
    }
}

macro_rules! vector {
    ($name:literal, $item:ty) => {
        spellings! { Vector<$item> = concat!("wasm_", $name, "_vec_t"); }

        functions! {
            fn ["wasm_" $name "_vec_new_empty"](out: Out<Vector<$item>>) {
                out.write(Vector::default());
            }
            fn ["wasm_" $name "_vec_new_uninitialized"](out: Out<Vector<$item>>, size: usize) {
                out.write((0..size).map(|_| Default::default()).collect());
            }
            fn ["wasm_" $name "_vec_new"](out: Out<Vector<$item>>, size: usize, items: Items<$item>) {
                out.write(Vector::take(size, items));
            }
            fn ["wasm_" $name "_vec_copy"](out: Out<Vector<$item>>, vector: &Vector<$item>) {
                out.write(vector.clone());
            }
            fn ["wasm_" $name "_vec_delete"](vector: &mut Vector<$item>) {
                *vector = Vector::default();
            }
        }
    };
}
pub(crate) use vector;

spellings! { Byte = "wasm_byte_t"; }
vector!("byte", Byte);

/// Declares a type that C cannot see into, and the function that deletes one.
macro_rules! owned {
    ($name:literal, $ty:ty) => {
        spellings! { $ty = concat!("wasm_", $name, "_t"); }
        functions! {
            fn ["wasm_" $name "_delete"](owned: Option<Box<$ty>>) {
                drop(owned);
            }
        }
    };
}
pub(crate) use owned;

/// The same for one that can be copied, and be in a vector.
macro_rules! listed {
    ($name:literal, $ty:ty) => {
        owned!($name, $ty);
        vector!($name, Option<Box<$ty>>);
        functions! {
            fn ["wasm_" $name "_copy"](original: &$ty) -> Box<$ty> {
                Box::new(original.clone())
            }
        }
    };
}
pub(crate) use listed;

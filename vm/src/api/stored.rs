//! What the host holds of a store. It may outlive that store or meet another, so it carries the store's id.

use std::fmt;
use std::hash::{Hash, Hasher};
use std::ptr::NonNull;

use crate::Result;
use crate::error::bail;
use crate::runtime::{Held, Runtime, StoreId};

/// A part of a store, which it gives only for as long as that store is borrowed.
pub(crate) struct Stored<T> {
    store: StoreId,
    part: NonNull<T>,
}

// SAFETY: the part is only given out beside a borrow of its store.
unsafe impl<T> Send for Stored<T> {}
// SAFETY: as above.
unsafe impl<T> Sync for Stored<T> {}

impl<T> Stored<T> {
    /// # Safety
    /// `runtime` must keep `part` in place as long as it lives.
    pub unsafe fn new(runtime: &Runtime, part: &T) -> Self {
        Self { store: runtime.id, part: part.into() }
    }

    #[inline]
    pub fn get<'s>(&self, runtime: &'s Runtime) -> Result<&'s T> {
        // SAFETY: no two stores ever have one id, so this is the store that keeps it.
        check(self.store, runtime).map(|()| unsafe { self.part.as_ref() })
    }

    /// For the methods that have no way to give an error.
    #[track_caller]
    pub fn expect<'s>(&self, runtime: &'s Runtime) -> &'s T {
        self.get(runtime).unwrap_or_else(|error| panic!("{error}"))
    }
}

/// A reference that a store's collector knows the host to have.
#[derive(Clone, Copy)]
pub struct Root {
    store: StoreId,
    held: Held,
}

impl Root {
    pub(crate) fn new(runtime: &Runtime, held: Held) -> Self {
        Self { store: runtime.id, held }
    }

    /// Keeps a reference of this store until the innermost scope closes.
    pub(crate) fn hold(runtime: &Runtime, bits: u64) -> Self {
        let is_i31 = bits & 1 == 1;
        Self::new(runtime, if is_i31 { Held::Unboxed(bits) } else { runtime.roots.hold(bits) })
    }

    pub(crate) fn bits(&self, runtime: &Runtime) -> Result<u64> {
        check(self.store, runtime).and_then(|()| runtime.roots.get(self.held))
    }
}

#[inline]
fn check(store: StoreId, runtime: &Runtime) -> Result<()> {
    if store != runtime.id {
        bail!("an object was used with a store that does not own it");
    }
    Ok(())
}

impl<T> Clone for Stored<T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T> Copy for Stored<T> {}

impl<T> PartialEq for Stored<T> {
    fn eq(&self, other: &Self) -> bool {
        (self.store, self.part) == (other.store, other.part)
    }
}

impl<T> Eq for Stored<T> {}

impl<T> Hash for Stored<T> {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.part.hash(state);
    }
}

impl<T> fmt::Debug for Stored<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.store.fmt(f)
    }
}

impl fmt::Debug for Root {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.store.fmt(f)
    }
}

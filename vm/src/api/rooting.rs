//! How long the host's references keep their objects alive.

use std::ops::Deref;
use std::sync::Arc;

use super::store::runtime_mut;
use super::stored::Root;
use crate::{
    AnyRef, ArrayRef, AsContext, AsContextMut, EqRef, ExnRef, ExternRef, Result, StoreContext, StoreContextMut,
    StructRef,
};

/// A reference that keeps its object alive until the host function or the [`RootScope`] in which the host made or got it ends;
/// outside both, until the store is dropped. Using it later is an error.
///
/// Each of our references is rooted so by itself, and `Rooted<AnyRef>` is just [`AnyRef`].
pub type Rooted<T> = T;

/// What all references to objects can do.
pub trait GcRef: sealed::Handle + Copy {
    /// Whether two refer to the same object, or are the same `i31`.
    fn ref_eq(store: impl AsContext, a: &Self, b: &Self) -> Result<bool> {
        let runtime = store.as_context().runtime();
        Ok(a.root().bits(runtime)? == b.root().bits(runtime)?)
    }

    /// The same reference, beyond any scope.
    fn to_owned_rooted(&self, mut store: impl AsContextMut) -> Result<OwnedRooted<Self>> {
        let runtime = runtime_mut(&mut store);
        let (held, _token) = runtime.roots.own(self.root().bits(runtime)?);
        Ok(OwnedRooted { reference: Self::with_root(Root::new(runtime, held)), _token })
    }
}

mod sealed {
    pub trait Handle {
        fn root(&self) -> super::Root;
        fn with_root(root: super::Root) -> Self;
    }
}

macro_rules! references {
    ($($ty:ident),*) => {$(
        impl sealed::Handle for $ty {
            fn root(&self) -> Root {
                self.0
            }

            fn with_root(root: Root) -> Self {
                Self(root)
            }
        }

        impl GcRef for $ty {}

        impl $ty {
            /// [`GcRef::to_owned_rooted`], for which the trait need not be in scope.
            pub fn to_owned_rooted(&self, store: impl AsContextMut) -> Result<OwnedRooted<Self>> {
                GcRef::to_owned_rooted(self, store)
            }
        }
    )*};
}

references!(AnyRef, EqRef, StructRef, ArrayRef, ExternRef, ExnRef);

/// A reference that keeps its object alive until it and all its clones are dropped.
#[derive(Clone, Debug)]
pub struct OwnedRooted<T> {
    reference: T,
    _token: Arc<()>,
}

impl<T: GcRef> OwnedRooted<T> {
    /// The same reference in the innermost scope.
    ///
    /// # Panics
    /// If it belongs to another store.
    pub fn to_rooted(&self, mut store: impl AsContextMut) -> T {
        let runtime = runtime_mut(&mut store);
        let bits = self.reference.root().bits(runtime).unwrap_or_else(|error| panic!("{error}"));
        T::with_root(Root::hold(runtime, bits))
    }
}

impl<T> Deref for OwnedRooted<T> {
    type Target = T;
    fn deref(&self) -> &T {
        &self.reference
    }
}

/// A borrow of a store, at whose end the references that the host made or got through it stop keeping their objects alive.
///
/// A host that makes many calls which return objects makes each in a scope, or the heap fills with their results.
pub struct RootScope<S: AsContextMut> {
    store: S,
    scope: usize,
}

impl<S: AsContextMut> RootScope<S> {
    /// Opens a scope.
    pub fn new(mut store: S) -> Self {
        Self { scope: runtime_mut(&mut store).roots.open_scope(), store }
    }
}

impl<S: AsContextMut> Drop for RootScope<S> {
    fn drop(&mut self) {
        runtime_mut(&mut self.store).roots.close_scope(self.scope);
    }
}

impl<S: AsContextMut> AsContext for RootScope<S> {
    type Data = S::Data;
    fn as_context(&self) -> StoreContext<'_, S::Data> {
        self.store.as_context()
    }
}

impl<S: AsContextMut> AsContextMut for RootScope<S> {
    fn as_context_mut(&mut self) -> StoreContextMut<'_, S::Data> {
        self.store.as_context_mut()
    }
}

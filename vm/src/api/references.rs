//! References, as the host holds them.

use std::any::Any;

use patchpoint_optimizer::wasm::CastKind;

use super::Func;
use super::store::runtime_mut;
use super::stored::{Rooted, Stored};
use crate::error::bail;
use crate::runtime::{Held, HostValue, Runtime, address_of, descriptor_of, part_at, passes_cast};
use crate::types::{HOST, Kind};
use crate::{AsContext, AsContextMut, HeapType, RefType, Result, StoreContext, StoreContextMut};

/// A reference.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub enum Ref {
    /// A function, or null.
    Func(Option<Func>),
    /// A value of the host, or null.
    Extern(Option<ExternRef>),
    /// An exception, or null.
    Exn(Option<ExnRef>),
    /// A struct, an array or an `i31`, or null.
    Any(Option<AnyRef>),
}

/// A value of the host that Wasm code can hold and pass on. Wasm code can also make one of an object of its own.
///
/// It is good for as long as an [`AnyRef`] would be. The value is dropped some time after neither side holds it.
#[derive(Clone, Copy, Debug)]
pub struct ExternRef(Rooted);

/// An exception that Wasm code caught. It is good for as long as an [`AnyRef`] would be.
#[derive(Clone, Copy, Debug)]
pub struct ExnRef(Rooted);

/// A struct, an array, an `i31`, or a converted [`ExternRef`].
///
/// It keeps its object alive until the host function or the [`RootScope`] in which the host got it ends; outside both,
/// until the store is dropped. Using it later is an error. To keep an object longer, put it in a global or a table.
#[derive(Clone, Copy, Debug)]
pub struct AnyRef(Rooted);

impl ExternRef {
    /// Gives `value` to a store.
    pub fn new(mut store: impl AsContextMut, value: impl Any + Send + Sync) -> Result<Self> {
        let runtime = runtime_mut(&mut store);
        Ok(Self(Rooted::new(runtime, runtime.roots.hold(runtime.add_host_value(Box::new(value))))))
    }

    /// `extern.convert_any`.
    pub fn convert_any(store: impl AsContextMut, any: AnyRef) -> Result<Self> {
        any.0.bits(store.as_context().runtime()).map(|_| Self(any.0))
    }

    /// The host's value, or `None` if Wasm code made this of one of its own.
    pub fn data<'a, T: 'a>(
        &self,
        store: impl Into<StoreContext<'a, T>>,
    ) -> Result<Option<&'a (dyn Any + Send + Sync)>> {
        let (bits, kind) = look_at(store.into().runtime(), self.0)?;
        // SAFETY: only a `HostValue` has that kind. Nothing is collected while the store is borrowed, which it is for `'a`.
        Ok((kind == Kind::Host).then(|| &*unsafe { HostValue::of(bits) }.value))
    }
}

impl AnyRef {
    /// `ref.i31`: the low 31 bits of a number.
    pub fn from_i31(mut store: impl AsContextMut, number: i32) -> Self {
        Self(Rooted::new(runtime_mut(&mut store), Held::Unboxed((number.cast_unsigned() << 1 | 1).into())))
    }

    /// `any.convert_extern`.
    pub fn convert_extern(store: impl AsContextMut, external: ExternRef) -> Result<Self> {
        external.0.bits(store.as_context().runtime()).map(|_| Self(external.0))
    }

    /// Its number, with the sign extended, if it is an `i31`.
    pub fn as_i31(&self, store: impl AsContext) -> Result<Option<i32>> {
        let (bits, kind) = look_at(store.as_context().runtime(), self.0)?;
        Ok((kind == Kind::Nothing).then_some(bits as i32 >> 1))
    }

    /// Whether it has a type.
    pub fn matches_ty(&self, store: impl AsContext, ty: &HeapType) -> Result<bool> {
        let bits = self.0.bits(store.as_context().runtime())?;
        // SAFETY: it is a reference of this store.
        Ok(ty.top() == HeapType::Any && unsafe { is_instance(bits, ty) })
    }
}

fn look_at(runtime: &Runtime, held: Rooted) -> Result<(u64, Kind)> {
    let bits = held.bits(runtime)?;
    // SAFETY: it is a reference of this store.
    Ok((bits, unsafe { descriptor_of(bits) }.kind()))
}

/// Whether a reference has a type of its own hierarchy.
///
/// # Safety
/// It must be a reference of the store at hand, and not null.
unsafe fn is_instance(bits: u64, ty: &HeapType) -> bool {
    let (cast, defined) = match ty {
        HeapType::Func | HeapType::Extern | HeapType::Exn | HeapType::Any => (CastKind::All, &HOST),
        HeapType::NoFunc | HeapType::NoExtern | HeapType::NoExn | HeapType::None => (CastKind::None, &HOST),
        HeapType::Eq => (CastKind::Eq, &HOST),
        HeapType::I31 => (CastKind::I31, &HOST),
        HeapType::Struct => (CastKind::Struct, &HOST),
        HeapType::Array => (CastKind::Array, &HOST),
        HeapType::Concrete(ty) => (CastKind::Defined, ty.descriptor()),
    };
    // SAFETY: the caller's.
    unsafe { passes_cast(bits, cast, || defined) }
}

impl Ref {
    /// The null reference of a type.
    pub fn null(ty: &HeapType) -> Self {
        match ty.top() {
            HeapType::Func => Self::Func(None),
            HeapType::Extern => Self::Extern(None),
            HeapType::Exn => Self::Exn(None),
            _ => Self::Any(None),
        }
    }

    /// Its bits, if it has this type and belongs in this store.
    pub(crate) fn to_bits(self, runtime: &Runtime, wanted: &RefType) -> Result<u64> {
        let (top, bits) = match self {
            Self::Func(func) => (HeapType::Func, func.map(|func| func.0.get(runtime).map(address_of))),
            Self::Extern(value) => (HeapType::Extern, value.map(|value| value.0.bits(runtime))),
            Self::Exn(exception) => (HeapType::Exn, exception.map(|exception| exception.0.bits(runtime))),
            Self::Any(value) => (HeapType::Any, value.map(|value| value.0.bits(runtime))),
        };
        let (bits, ty) = (bits.transpose()?, wanted.heap_type());
        // SAFETY: it is a reference of this store.
        if top != ty.top() || !bits.map_or(wanted.is_nullable(), |bits| unsafe { is_instance(bits, ty) }) {
            let which = if bits.is_none() && top == ty.top() { "a null " } else { "" };
            bail!("type mismatch: expected {wanted}, found {which}{}", RefType::new(true, top));
        }
        Ok(bits.unwrap_or(0))
    }

    /// The reference of type `ty` that Wasm code in this store holds as `bits`.
    ///
    /// # Safety
    /// They must be such a reference.
    pub(crate) unsafe fn from_bits(runtime: &Runtime, ty: &RefType, bits: u64) -> Self {
        let held = || {
            let is_i31 = bits & 1 == 1;
            Rooted::new(runtime, if is_i31 { Held::Unboxed(bits) } else { runtime.roots.hold(bits) })
        };
        match Self::null(ty.heap_type()) {
            null if bits == 0 => null,
            // SAFETY: the caller's. Such a reference is the address of a part of the store.
            Self::Func(_) => Self::Func(unsafe { part_at(bits).map(|function| Func(Stored::new(runtime, function))) }),
            Self::Extern(_) => Self::Extern(Some(ExternRef(held()))),
            Self::Any(_) => Self::Any(Some(AnyRef(held()))),
            Self::Exn(_) => Self::Exn(Some(ExnRef(held()))),
        }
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

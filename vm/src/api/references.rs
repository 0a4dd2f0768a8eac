//! References, as the host holds them.

use std::any::Any;

use patchpoint_optimizer::wasm::CastKind;

use super::Func;
use super::exceptions::ExnRef;
use super::objects::{ArrayRef, StructRef};
use super::store::runtime_mut;
use super::stored::{Root, Stored};
use crate::error::bail;
use crate::runtime::{HostValue, Runtime, address_of, descriptor_of, part_at, passes_cast};
use crate::types::{HOST, Kind};
use crate::{AsContext, AsContextMut, DefinedType, HeapType, RefType, Result, StoreContext, StoreContextMut};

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
/// It is [`Rooted`](crate::Rooted). The value is dropped some time after neither side holds it.
#[derive(Clone, Copy, Debug)]
pub struct ExternRef(pub(super) Root);

/// A struct, an array, an `i31`, or a converted [`ExternRef`]. It is [`Rooted`](crate::Rooted).
#[derive(Clone, Copy, Debug)]
pub struct AnyRef(pub(super) Root);

/// A struct, an array or an `i31`. It is [`Rooted`](crate::Rooted).
#[derive(Clone, Copy, Debug)]
pub struct EqRef(pub(super) Root);

/// An integer of 31 bits, which a reference can hold with no object.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct I31(u32);

impl I31 {
    /// The number, if it fits without a sign.
    pub fn new_u32(number: u32) -> Option<Self> {
        Some(Self::wrapping_u32(number)).filter(|own| own.get_u32() == number)
    }

    /// The number, if it fits with a sign.
    pub fn new_i32(number: i32) -> Option<Self> {
        Some(Self::wrapping_i32(number)).filter(|own| own.get_i32() == number)
    }

    /// The low 31 bits of a number.
    pub fn wrapping_u32(number: u32) -> Self {
        Self(number & u32::MAX >> 1)
    }

    /// The low 31 bits of a number.
    pub fn wrapping_i32(number: i32) -> Self {
        Self::wrapping_u32(number.cast_unsigned())
    }

    /// Its bits, with a zero above.
    pub fn get_u32(&self) -> u32 {
        self.0
    }

    /// Its bits, with the sign extended.
    pub fn get_i32(&self) -> i32 {
        (self.0 << 1).cast_signed() >> 1
    }
}

impl ExternRef {
    /// Gives `value` to a store.
    pub fn new(mut store: impl AsContextMut, value: impl Any + Send + Sync) -> Result<Self> {
        let runtime = runtime_mut(&mut store);
        Ok(Self(Root::hold(runtime, runtime.add_host_value(Box::new(value)))))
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

    /// The same, to change it.
    pub fn data_mut<'a, T: 'a>(
        &self,
        store: impl Into<StoreContextMut<'a, T>>,
    ) -> Result<Option<&'a mut (dyn Any + Send + Sync)>> {
        let (bits, kind) = look_at(runtime_mut(&mut store.into()), self.0)?;
        // SAFETY: as above, and the store is borrowed exclusively.
        Ok((kind == Kind::Host).then(|| unsafe { HostValue::value_mut(bits) }))
    }
}

macro_rules! casts {
    ($($ty:ident),*) => {$(
        impl $ty {
            /// `ref.i31`.
            pub fn from_i31(mut store: impl AsContextMut, number: I31) -> Self {
                Self(Root::hold(runtime_mut(&mut store), (number.0 << 1 | 1).into()))
            }

            /// Its number, if it is an `i31`.
            pub fn as_i31(&self, store: impl AsContext) -> Result<Option<I31>> {
                let (bits, kind) = look_at(store.as_context().runtime(), self.0)?;
                Ok((kind == Kind::Nothing).then_some(I31(bits as u32 >> 1)))
            }

            /// The struct, if it is one.
            pub fn as_struct(&self, store: impl AsContext) -> Result<Option<StructRef>> {
                Ok((look_at(store.as_context().runtime(), self.0)?.1 == Kind::Struct).then_some(StructRef(self.0)))
            }

            /// The array, if it is one.
            pub fn as_array(&self, store: impl AsContext) -> Result<Option<ArrayRef>> {
                Ok((look_at(store.as_context().runtime(), self.0)?.1 == Kind::Array).then_some(ArrayRef(self.0)))
            }

            casts!(@around as_i31, is_i31, unwrap_i31 -> I31);
            casts!(@around as_struct, is_struct, unwrap_struct -> StructRef);
            casts!(@around as_array, is_array, unwrap_array -> ArrayRef);

            /// Its most exact type.
            pub fn ty(&self, store: impl AsContext) -> Result<HeapType> {
                exact_type(store.as_context().runtime(), self.0)
            }

            /// Whether it has a type.
            pub fn matches_ty(&self, store: impl AsContext, ty: &HeapType) -> Result<bool> {
                Ok(self.ty(store)?.matches(ty))
            }
        }
    )*};
    (@around $cast:ident, $test:ident, $unwrap:ident -> $to:ident) => {
        #[doc = concat!("Whether it is a [`", stringify!($to), "`].")]
        pub fn $test(&self, store: impl AsContext) -> Result<bool> {
            Ok(self.$cast(store)?.is_some())
        }

        #[doc = concat!("The [`", stringify!($to), "`], or a panic if it is none.")]
        pub fn $unwrap(&self, store: impl AsContext) -> Result<$to> {
            Ok(self.$cast(store)?.expect(concat!("expected a ", stringify!($to))))
        }
    };
}

casts!(AnyRef, EqRef);

impl AnyRef {
    /// `any.convert_extern`.
    pub fn convert_extern(store: impl AsContextMut, external: ExternRef) -> Result<Self> {
        external.0.bits(store.as_context().runtime()).map(|_| Self(external.0))
    }

    /// The same reference, unless it is a converted value of the host's.
    pub fn as_eqref(&self, store: impl AsContext) -> Result<Option<EqRef>> {
        Ok((look_at(store.as_context().runtime(), self.0)?.1 != Kind::Host).then_some(EqRef(self.0)))
    }

    casts!(@around as_eqref, is_eqref, unwrap_eqref -> EqRef);
}

macro_rules! upcasts {
    ($($from:ident -> $to:ident, $method:ident;)*) => {$(
        impl From<$from> for $to {
            fn from(reference: $from) -> Self {
                Self(reference.0)
            }
        }

        impl $from {
            #[doc = concat!("The same reference as an [`", stringify!($to), "`].")]
            pub fn $method(self) -> $to {
                self.into()
            }
        }
    )*};
}

upcasts! {
    EqRef -> AnyRef, to_anyref;
    StructRef -> AnyRef, to_anyref;
    ArrayRef -> AnyRef, to_anyref;
    StructRef -> EqRef, to_eqref;
    ArrayRef -> EqRef, to_eqref;
}

fn look_at(runtime: &Runtime, root: Root) -> Result<(u64, Kind)> {
    let bits = root.bits(runtime)?;
    // SAFETY: it is a reference of this store.
    Ok((bits, unsafe { descriptor_of(bits) }.kind()))
}

/// That of a reference below `any`.
fn exact_type(runtime: &Runtime, root: Root) -> Result<HeapType> {
    // SAFETY: it is a reference of this store.
    let descriptor = unsafe { descriptor_of(root.bits(runtime)?) };
    let undefined = if descriptor.kind() == Kind::Nothing { HeapType::I31 } else { HeapType::Any };
    Ok(DefinedType::of(descriptor).map_or(undefined, HeapType::Concrete))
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

    /// Whether it is null.
    pub fn is_null(&self) -> bool {
        matches!(self, Self::Func(None) | Self::Extern(None) | Self::Exn(None) | Self::Any(None))
    }

    /// Its most exact type.
    pub fn ty(&self, store: impl AsContext) -> Result<RefType> {
        let ty = match self {
            Self::Func(Some(func)) => func.0.get(store.as_context().runtime())?.func_type().clone().into(),
            Self::Extern(Some(_)) => HeapType::Extern,
            Self::Exn(Some(_)) => HeapType::Exn,
            Self::Any(Some(any)) => any.ty(store)?,
            Self::Func(None) => HeapType::NoFunc,
            Self::Extern(None) => HeapType::NoExtern,
            Self::Exn(None) => HeapType::NoExn,
            Self::Any(None) => HeapType::None,
        };
        Ok(RefType::new(self.is_null(), ty))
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
        let held = || Root::hold(runtime, bits);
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

//! Values, as the host holds them.

use super::Func;
use crate::error::bail;
use crate::runtime::{Runtime, Words};
use crate::{AnyRef, ArrayRef, AsContext, EqRef, ExnRef, ExternRef, HeapType, Ref, Result, StructRef, ValType};

/// A value.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub enum Val {
    /// A 32-bit integer.
    I32(i32),
    /// A 64-bit integer.
    I64(i64),
    /// The bits of a 32-bit float.
    F32(u32),
    /// The bits of a 64-bit float.
    F64(u64),
    /// A vector.
    V128(V128),
    /// A function, or null.
    FuncRef(Option<Func>),
    /// A value of the host, or null.
    ExternRef(Option<ExternRef>),
    /// An exception, or null.
    ExnRef(Option<ExnRef>),
    /// A struct, an array or an `i31`, or null.
    AnyRef(Option<AnyRef>),
}

/// A vector of 128 bits. As an integer, it has lane 0 in its lowest bits.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct V128([u8; 16]);

impl V128 {
    /// Its bits.
    pub fn as_u128(&self) -> u128 {
        u128::from_le_bytes(self.0)
    }
}

impl From<u128> for V128 {
    fn from(bits: u128) -> Self {
        Self(bits.to_le_bytes())
    }
}

impl Val {
    /// Zero or null of a type; `None` for a type that has no such value.
    pub fn default_for_ty(ty: &ValType) -> Option<Self> {
        Some(match ty {
            ValType::I32 => Self::I32(0),
            ValType::I64 => Self::I64(0),
            ValType::F32 => Self::F32(0),
            ValType::F64 => Self::F64(0),
            ValType::V128 => Self::V128(0.into()),
            ValType::Ref(ty) => ty.is_nullable().then(|| Ref::null(ty.heap_type()))?.into(),
        })
    }

    /// Its most exact type.
    pub fn ty(&self, store: impl AsContext) -> Result<ValType> {
        Ok(match self {
            Self::I32(_) => ValType::I32,
            Self::I64(_) => ValType::I64,
            Self::F32(_) => ValType::F32,
            Self::F64(_) => ValType::F64,
            Self::V128(_) => ValType::V128,
            _ => self.ref_().expect("the rest are references").ty(store)?.into(),
        })
    }

    /// Whether it has a type, or a subtype.
    pub fn matches_ty(&self, store: impl AsContext, ty: &ValType) -> Result<bool> {
        Ok(self.ty(store)?.matches(ty))
    }

    /// The reference, if it is one.
    pub fn ref_(self) -> Option<Ref> {
        match self {
            Self::FuncRef(func) => Some(Ref::Func(func)),
            Self::ExternRef(value) => Some(Ref::Extern(value)),
            Self::ExnRef(exception) => Some(Ref::Exn(exception)),
            Self::AnyRef(value) => Some(Ref::Any(value)),
            _ => None,
        }
    }

    /// The null reference of a type.
    pub fn null_ref(ty: &HeapType) -> Self {
        Ref::null(ty).into()
    }

    /// Its bits, if it has this type and belongs in this store.
    #[inline(always)]
    pub(crate) fn to_bits(self, store: &Runtime, wanted: &ValType) -> Result<u128> {
        let (ty, reference) = match (self, wanted) {
            (Self::I32(value), ValType::I32) => return Ok((value as u32).into()),
            (Self::I64(value), ValType::I64) => return Ok((value as u64).into()),
            (Self::F32(bits), ValType::F32) => return Ok(bits.into()),
            (Self::F64(bits), ValType::F64) => return Ok(bits.into()),
            (Self::V128(vector), ValType::V128) => return Ok(vector.as_u128()),
            (Self::I32(_), _) => (ValType::I32, None),
            (Self::I64(_), _) => (ValType::I64, None),
            (Self::F32(_), _) => (ValType::F32, None),
            (Self::F64(_), _) => (ValType::F64, None),
            (Self::V128(_), _) => (ValType::V128, None),
            (Self::FuncRef(func), _) => (ValType::FUNCREF, Some(Ref::Func(func))),
            (Self::ExternRef(value), _) => (ValType::EXTERNREF, Some(Ref::Extern(value))),
            (Self::ExnRef(exception), _) => (ValType::EXNREF, Some(Ref::Exn(exception))),
            (Self::AnyRef(value), _) => (ValType::ANYREF, Some(Ref::Any(value))),
        };
        match (reference, wanted) {
            (Some(reference), ValType::Ref(wanted)) => reference.to_bits(store, wanted).map(u128::from),
            _ => bail!("type mismatch: expected {wanted}, found {ty}"),
        }
    }

    /// The value of type `ty` that Wasm code in this store holds as `bits`.
    ///
    /// # Safety
    /// They must be such a value.
    #[inline(always)]
    pub(crate) unsafe fn from_bits(store: &Runtime, ty: &ValType, bits: u128) -> Self {
        match ty {
            ValType::I32 => Self::I32(bits as i32),
            ValType::I64 => Self::I64(bits as i64),
            ValType::F32 => Self::F32(bits as u32),
            ValType::F64 => Self::F64(bits as u64),
            ValType::V128 => Self::V128(bits.into()),
            // SAFETY: the caller's.
            ValType::Ref(ty) => unsafe { Ref::from_bits(store, ty, bits as u64) }.into(),
        }
    }

    /// The values of these types that are in `words`.
    ///
    /// # Safety
    /// They must be there, and belong in this store.
    #[inline]
    pub(crate) unsafe fn read_all(store: &Runtime, types: &[ValType], mut words: Words) -> impl Iterator<Item = Self> {
        types.iter().map(move |ty| {
            let count = ty.held_as().words().len();
            let bits = (0..count).rev().fold(0, |bits, index| bits << 64 | u128::from(words.get(index)));
            words = words.skip(count);
            // SAFETY: the caller's.
            unsafe { Self::from_bits(store, ty, bits) }
        })
    }

    /// Puts values in `words`, if they have these types and belong in this store.
    #[inline]
    pub(crate) fn write_all(store: &Runtime, types: &[ValType], values: &[Self], mut words: Words) -> Result<()> {
        for (value, ty) in values.iter().zip(types) {
            let (bits, count) = (value.to_bits(store, ty)?, ty.held_as().words().len());
            (0..count).for_each(|index| words.set(index, (bits >> (64 * index)) as u64));
            words = words.skip(count);
        }
        Ok(())
    }
}

macro_rules! conversions {
    ($($from:ty => $convert:expr;)*) => {$(
        impl From<$from> for Val {
            #[inline]
            fn from(value: $from) -> Self {
                $convert(value)
            }
        }
    )*};
}

conversions! {
    i32 => Val::I32;
    i64 => Val::I64;
    f32 => |value: f32| Val::F32(value.to_bits());
    f64 => |value: f64| Val::F64(value.to_bits());
    V128 => Val::V128;
    Ref => |reference| match reference {
        Ref::Func(func) => Val::FuncRef(func),
        Ref::Extern(value) => Val::ExternRef(value),
        Ref::Exn(exception) => Val::ExnRef(exception),
        Ref::Any(value) => Val::AnyRef(value),
    };
}

macro_rules! accessors {
    ($holder:ident: $($variant:ident($inner:ident) -> $ty:ty = $value:expr, $get:ident, $unwrap:ident;)*) => {
        impl $holder {$(
            #[doc = concat!("What it holds, if it is a [`", stringify!($holder), "::", stringify!($variant), "`].")]
            pub fn $get(&self) -> Option<$ty> {
                if let Self::$variant($inner) = self { Some($value) } else { None }
            }

            /// The same, or a panic.
            pub fn $unwrap(&self) -> $ty {
                self.$get().expect(concat!("expected ", stringify!($variant)))
            }
        )*}
    };
}

accessors! { Val:
    I32(value) -> i32 = *value, i32, unwrap_i32;
    I64(value) -> i64 = *value, i64, unwrap_i64;
    F32(bits) -> f32 = f32::from_bits(*bits), f32, unwrap_f32;
    F64(bits) -> f64 = f64::from_bits(*bits), f64, unwrap_f64;
    V128(value) -> V128 = *value, v128, unwrap_v128;
    FuncRef(value) -> Option<&Func> = value.as_ref(), funcref, unwrap_funcref;
    ExternRef(value) -> Option<&ExternRef> = value.as_ref(), externref, unwrap_externref;
    ExnRef(value) -> Option<&ExnRef> = value.as_ref(), exnref, unwrap_exnref;
    AnyRef(value) -> Option<&AnyRef> = value.as_ref(), anyref, unwrap_anyref;
}

accessors! { Ref:
    Func(value) -> Option<&Func> = value.as_ref(), as_func, unwrap_func;
    Extern(value) -> Option<&ExternRef> = value.as_ref(), as_extern, unwrap_extern;
    Exn(value) -> Option<&ExnRef> = value.as_ref(), as_exn, unwrap_exn;
    Any(value) -> Option<&AnyRef> = value.as_ref(), as_any, unwrap_any;
}

macro_rules! references {
    ($($ty:ident: $variant:ident;)*) => {$(
        impl From<Option<$ty>> for Ref {
            fn from(reference: Option<$ty>) -> Self {
                Self::$variant(reference.map(Into::into))
            }
        }

        impl From<$ty> for Ref {
            fn from(reference: $ty) -> Self {
                Some(reference).into()
            }
        }

        conversions! {
            $ty => |reference| Ref::from(reference).into();
            Option<$ty> => |reference| Ref::from(reference).into();
        }
    )*};
}

references! { Func: Func; ExternRef: Extern; ExnRef: Exn; AnyRef: Any; EqRef: Any; StructRef: Any; ArrayRef: Any; }

//! Values, as the host holds them.

use super::Func;
use crate::error::bail;
use crate::runtime::{Runtime, Words};
use crate::{AnyRef, ExnRef, ExternRef, Ref, Result, ValType};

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

    /// The integer, if it is an `i32`.
    pub fn i32(&self) -> Option<i32> {
        if let Self::I32(value) = *self { Some(value) } else { None }
    }

    /// The integer, if it is an `i64`.
    pub fn i64(&self) -> Option<i64> {
        if let Self::I64(value) = *self { Some(value) } else { None }
    }

    /// The float, if it is an `f32`.
    pub fn f32(&self) -> Option<f32> {
        if let Self::F32(bits) = *self { Some(f32::from_bits(bits)) } else { None }
    }

    /// The float, if it is an `f64`.
    pub fn f64(&self) -> Option<f64> {
        if let Self::F64(bits) = *self { Some(f64::from_bits(bits)) } else { None }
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
    Option<Func> => Val::FuncRef;
    Option<ExternRef> => Val::ExternRef;
    Option<AnyRef> => Val::AnyRef;
    Ref => |reference| match reference {
        Ref::Func(func) => Val::FuncRef(func),
        Ref::Extern(value) => Val::ExternRef(value),
        Ref::Exn(exception) => Val::ExnRef(exception),
        Ref::Any(value) => Val::AnyRef(value),
    };
}

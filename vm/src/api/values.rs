//! Values, as the host holds them.

use std::any::Any;

use super::Func;
use super::store::{Stored, runtime_mut};
use crate::error::bail;
use crate::runtime::{Cells, Handle, StoreId};
use crate::{AsContextMut, HeapType, RefType, Result, StoreContext, ValType};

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
}

/// A value of the host that Wasm code can hold and pass on. It lives as long as its store.
#[derive(Clone, Copy, Debug)]
pub struct ExternRef(Stored<Handle<Box<dyn Any + Send + Sync>>>);

/// An exception that Wasm code caught.
#[derive(Clone, Copy, Debug)]
pub struct ExnRef(Stored<u64>);

impl ExternRef {
    /// Gives `value` to a store.
    pub fn new(mut store: impl AsContextMut, value: impl Any + Send + Sync) -> Result<Self> {
        let runtime = runtime_mut(&mut store);
        Ok(Self(Stored::new(runtime.id, runtime.objects.keep(Box::new(value) as Box<dyn Any + Send + Sync>))))
    }

    /// The host's value. `None` is kept for external references that Wasm code makes of its own objects.
    pub fn data<'a, T: 'a>(
        &self,
        store: impl Into<StoreContext<'a, T>>,
    ) -> Result<Option<&'a (dyn Any + Send + Sync)>> {
        let value = self.0.get(store.into().runtime().id)?;
        // SAFETY: the store owns the value, and is borrowed for `'a`.
        Ok(Some(unsafe { &**value.pointer().as_ref() }))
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
            ValType::Ref(ty) => Ref::null(ty.heap_type()).into(),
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
    #[inline]
    pub(crate) fn to_bits(self, store: StoreId, wanted: &ValType) -> Result<u128> {
        let mut high = 0;
        let (ty, bits) = match self {
            Self::I32(value) => (ValType::I32, u64::from(value as u32)),
            Self::I64(value) => (ValType::I64, value as u64),
            Self::F32(bits) => (ValType::F32, bits.into()),
            Self::F64(bits) => (ValType::F64, bits),
            Self::V128(vector) => {
                high = vector.as_u128() >> 64;
                (ValType::V128, vector.as_u128() as u64)
            }
            Self::FuncRef(func) => (ValType::FUNCREF, func.map_or(Ok(0), |func| func.0.get(store).map(Handle::bits))?),
            Self::ExternRef(value) => {
                (ValType::EXTERNREF, value.map_or(Ok(0), |value| value.0.get(store).map(Handle::bits))?)
            }
            Self::ExnRef(None) => (ValType::Ref(RefType::NULLEXNREF), 0),
            Self::ExnRef(Some(exception)) => (ValType::EXNREF, exception.0.get(store)?),
        };
        if !ty.matches(wanted) {
            bail!("type mismatch: expected {wanted}, found {ty}");
        }
        Ok(high << 64 | u128::from(bits))
    }

    /// The value of type `ty` that Wasm code in this store holds as `bits`.
    #[inline]
    pub(crate) fn from_bits(store: StoreId, ty: &ValType, bits: u128) -> Self {
        match ty {
            ValType::I32 => Self::I32(bits as i32),
            ValType::I64 => Self::I64(bits as i64),
            ValType::F32 => Self::F32(bits as u32),
            ValType::F64 => Self::F64(bits as u64),
            ValType::V128 => Self::V128(bits.into()),
            ValType::Ref(ty) => Ref::from_bits(store, ty, bits as u64).into(),
        }
    }

    /// The values of these types that are in `cells`.
    #[inline]
    pub(crate) fn read_all(store: StoreId, types: &[ValType], mut cells: Cells) -> impl Iterator<Item = Self> {
        types.iter().map(move |ty| {
            let count = ty.held_as().cells().len();
            let bits = (0..count).rev().fold(0, |bits, index| bits << 64 | u128::from(cells.get(index)));
            cells = cells.skip(count);
            Self::from_bits(store, ty, bits)
        })
    }

    /// Puts values in `cells`, if they have these types and belong in this store.
    #[inline]
    pub(crate) fn write_all(store: StoreId, types: &[ValType], values: &[Self], mut cells: Cells) -> Result<()> {
        for (value, ty) in values.iter().zip(types) {
            let (bits, count) = (value.to_bits(store, ty)?, ty.held_as().cells().len());
            (0..count).for_each(|index| cells.set(index, (bits >> (64 * index)) as u64));
            cells = cells.skip(count);
        }
        Ok(())
    }
}

impl Ref {
    /// The null reference of a type.
    pub fn null(ty: &HeapType) -> Self {
        match ty {
            HeapType::Func => Self::Func(None),
            HeapType::Extern => Self::Extern(None),
            HeapType::Exn | HeapType::NoExn => Self::Exn(None),
        }
    }

    /// The reference of type `ty` that Wasm code in this store holds as `bits`.
    pub(crate) fn from_bits(store: StoreId, ty: &RefType, bits: u64) -> Self {
        // SAFETY: validation and `Val::to_bits` let only such a handle, or null, be a reference of each type.
        unsafe {
            match ty.heap_type() {
                HeapType::Func => Self::Func(Handle::from_bits(bits).map(|func| Func(Stored::new(store, func)))),
                HeapType::Extern => {
                    Self::Extern(Handle::from_bits(bits).map(|value| ExternRef(Stored::new(store, value))))
                }
                HeapType::Exn | HeapType::NoExn => Self::Exn((bits != 0).then(|| ExnRef(Stored::new(store, bits)))),
            }
        }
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
    Ref => |reference| match reference {
        Ref::Func(func) => Val::FuncRef(func),
        Ref::Extern(value) => Val::ExternRef(value),
        Ref::Exn(exception) => Val::ExnRef(exception),
    };
}

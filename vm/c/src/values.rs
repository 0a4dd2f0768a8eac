//! Values, whose fields C can see.
//!
//! A reference of C's goes to Wasm as an external value that holds a copy of it, and so comes back as the same.

use std::mem::ManuallyDrop;
use std::sync::Arc;

use patchpoint::{AnyRef, AsContextMut, ExternRef, HeapType, Ref, RefType, Result, Val, ValType, bail};

use crate::declare::{Items, Out};
use crate::references::kinds::Any;
use crate::references::{Item, Object, Reference};
use crate::store::Store;
use crate::types::{EXTERNREF, F32, F64, FUNCREF, I32, I64};
use crate::vectors::{Vector, vector};

pub type Pointer = Option<Box<Reference<Any>>>;

#[repr(C)]
pub struct Value {
    kind: u8,
    of: Contents,
}

#[repr(C)]
union Contents {
    narrow: u32,
    wide: u64,
    reference: ManuallyDrop<Pointer>,
}

impl Value {
    fn of_reference(kind: u8, reference: Pointer) -> Self {
        Self { kind, of: Contents { reference: ManuallyDrop::new(reference) } }
    }

    fn reference(&self) -> Option<&Pointer> {
        // SAFETY: the kind says which field it has.
        (self.kind >= EXTERNREF).then(|| unsafe { &*self.of.reference })
    }

    pub fn of(store: &Store, context: impl AsContextMut, value: Val) -> Result<Self> {
        let (kind, of) = match value {
            Val::I32(number) => (I32, Contents { narrow: number.cast_unsigned() }),
            Val::I64(number) => (I64, Contents { wide: number.cast_unsigned() }),
            Val::F32(narrow) => (F32, Contents { narrow }),
            Val::F64(wide) => (F64, Contents { wide }),
            _ => {
                let Some(reference) = value.ref_() else { bail!("the C interface has no vectors") };
                let kind = if reference.as_func().is_some() { FUNCREF } else { EXTERNREF };
                return Ok(Self::of_reference(kind, to_c(store, context, reference)?));
            }
        };
        Ok(Self { kind, of })
    }

    pub fn to_wasm(&self, context: impl AsContextMut, ty: &ValType) -> Result<Val> {
        // SAFETY: the kind says which field it has.
        Ok(unsafe {
            match (self.kind, self.reference(), ty) {
                (I32, ..) => Val::I32(self.of.narrow.cast_signed()),
                (I64, ..) => Val::I64(self.of.wide.cast_signed()),
                (F32, ..) => Val::F32(self.of.narrow),
                (F64, ..) => Val::F64(self.of.wide),
                (_, Some(reference), ValType::Ref(ty)) => to_wasm(context, reference.as_deref(), ty)?.into(),
                (kind, ..) => bail!("type mismatch: expected {ty}, found a value of kind {kind}"),
            }
        })
    }
}

pub fn to_c(store: &Store, mut context: impl AsContextMut, reference: Ref) -> Result<Pointer> {
    let external = match reference {
        Ref::Any(Some(any)) => Some(ExternRef::convert_any(&mut context, any)?),
        _ => reference.as_extern().flatten().copied(),
    };
    if let Some(own) = external.and_then(|it| it.data(&context).ok()??.downcast_ref::<Reference<Any>>()) {
        return Ok(Some(Box::new(own.clone())));
    }
    let object = match reference {
        Ref::Func(Some(function)) => return Ok(Some(Reference::of_extern(store, function))),
        Ref::Extern(Some(value)) => Object::Extern(value.to_owned_rooted(context)?),
        Ref::Any(Some(value)) => Object::Any(value.to_owned_rooted(context)?),
        Ref::Exn(Some(value)) => Object::Exn(value.to_owned_rooted(context)?),
        _ => return Ok(None),
    };
    Ok(Some(Reference::new(store, Item::Object(Arc::new(object)))))
}

pub fn to_wasm(mut context: impl AsContextMut, reference: Option<&Reference<Any>>, ty: &RefType) -> Result<Ref> {
    let Some(reference) = reference else { return Ok(Ref::null(ty.heap_type())) };
    Ok(match (&reference.item, ty.heap_type().top(), reference.as_extern().and_then(|item| item.into_func())) {
        (Item::Object(object), ..) => match &**object {
            Object::Extern(value) => (**value).into(),
            Object::Any(value) => (**value).into(),
            Object::Exn(value) => (**value).into(),
        },
        (_, HeapType::Func, Some(function)) => function.into(),
        (_, HeapType::Any, _) => {
            let external = ExternRef::new(&mut context, reference.clone())?;
            AnyRef::convert_extern(context, external)?.into()
        }
        _ => ExternRef::new(context, reference.clone())?.into(),
    })
}

impl Default for Value {
    fn default() -> Self {
        Self::of_reference(EXTERNREF, None)
    }
}

impl Clone for Value {
    fn clone(&self) -> Self {
        match self.reference() {
            Some(reference) => Self::of_reference(self.kind, reference.clone()),
            // SAFETY: a number owns nothing.
            None => unsafe { std::ptr::read(self) },
        }
    }
}

impl Drop for Value {
    fn drop(&mut self) {
        if self.kind >= EXTERNREF {
            // SAFETY: the kind says which field it has.
            unsafe { ManuallyDrop::drop(&mut self.of.reference) };
        }
    }
}

spellings! { Value = "wasm_val_t"; }
vector!("val", Value);

functions! {
    fn ["wasm_val_delete"](value: &mut Value) {
        *value = Value::default();
    }

    fn ["wasm_val_copy"](out: Out<Value>, value: &Value) {
        out.write(value.clone());
    }
}

//! Structs and arrays, which the host can make, read and change.

use patchpoint_optimizer::wasm::Field;

use super::store::runtime_mut;
use super::stored::Root;
use crate::error::bail;
use crate::runtime::{Object, Runtime, StoreId};
use crate::types::Descriptor;
use crate::{
    ArrayType, AsContext, AsContextMut, DefinedType, FieldType, GcHeapOutOfMemory, Mutability, Result, StructType, Val,
};

/// A struct. It is [`Rooted`](crate::Rooted).
#[derive(Clone, Copy, Debug)]
pub struct StructRef(pub(super) Root);

/// An array. It is [`Rooted`](crate::Rooted).
#[derive(Clone, Copy, Debug)]
pub struct ArrayRef(pub(super) Root);

/// Readies a store to make structs of one type.
pub struct StructRefPre(Prepared);

/// Readies a store to make arrays of one type.
pub struct ArrayRefPre(Prepared);

/// A type that a store keeps for as long as it lives, as its objects need.
struct Prepared {
    store: StoreId,
    ty: DefinedType,
    fields: Vec<(Field, FieldType)>,
}

impl Prepared {
    fn new(runtime: &Runtime, ty: DefinedType) -> Self {
        runtime.host_types.borrow_mut().insert(ty.clone());
        Self { store: runtime.id, fields: fields_of(&ty).collect(), ty }
    }

    fn allocate(&self, runtime: &Runtime, length: u32) -> Result<Object> {
        if self.store != runtime.id {
            bail!("a type was prepared for another store");
        }
        allocate(runtime, self.ty.descriptor(), length)
    }
}

impl StructRefPre {
    /// For this type.
    pub fn new(mut store: impl AsContextMut, ty: StructType) -> Self {
        Self(Prepared::new(runtime_mut(&mut store), ty.0))
    }
}

impl ArrayRefPre {
    /// For this type.
    pub fn new(mut store: impl AsContextMut, ty: ArrayType) -> Self {
        Self(Prepared::new(runtime_mut(&mut store), ty.0))
    }
}

/// An object of zeros, which nothing keeps yet.
pub(super) fn allocate(runtime: &Runtime, descriptor: &Descriptor, length: u32) -> Result<Object> {
    runtime
        .allocate(descriptor, length)
        .map_err(|_| runtime.take_failure().unwrap_or_else(|| GcHeapOutOfMemory(()).into()))
}

/// The object of a struct, an array or an exception.
pub(super) fn object_of(runtime: &Runtime, root: Root) -> Result<Object> {
    // SAFETY: it is a reference of this store.
    Ok(unsafe { Object::of(root.bits(runtime)?) }.expect("it refers to an object"))
}

fn type_of(object: Object) -> DefinedType {
    DefinedType::of(object.descriptor()).expect("a store keeps the types of its objects")
}

fn fields_of(ty: &DefinedType) -> impl Iterator<Item = (Field, FieldType)> {
    ty.shape().fields.into_iter().zip(ty.fields())
}

/// A field of a struct, or an element of an array.
struct Place {
    bytes: *mut [u8],
    ty: FieldType,
}

impl Place {
    fn of_element(array: Object, ty: FieldType, index: u32) -> Result<Self> {
        Ok(Self { bytes: array.elements(index, 1)?, ty })
    }

    /// # Safety
    /// The object must have that field.
    unsafe fn of_field(object: Object, (field, ty): (Field, FieldType)) -> Self {
        Self { bytes: object.field(field), ty }
    }

    fn get(&self, runtime: &Runtime) -> Val {
        let mut bits = [0; 16];
        // SAFETY: the bytes are in an object that is alive, and hold a value of this type.
        unsafe {
            bits[..self.bytes.len()].copy_from_slice(&*self.bytes);
            Val::from_bits(runtime, self.ty.element_type().unpack(), u128::from_le_bytes(bits))
        }
    }

    /// Gives a new object its first value here.
    fn fill(&self, runtime: &Runtime, value: &Val) -> Result<()> {
        let bits = value.to_bits(runtime, self.ty.element_type().unpack())?.to_le_bytes();
        // SAFETY: the bytes are in an object that is alive, and the value has their type.
        unsafe { (*self.bytes).copy_from_slice(&bits[..self.bytes.len()]) };
        Ok(())
    }

    fn set(&self, runtime: &Runtime, value: &Val) -> Result<()> {
        runtime.check_not_paused()?;
        if self.ty.mutability() == Mutability::Const {
            bail!("an immutable field or element cannot be set");
        }
        runtime.heap.cards().set(self.bytes.addr());
        self.fill(runtime, value)
    }
}

impl StructRef {
    /// A struct with these values in its fields.
    pub fn new(mut store: impl AsContextMut, pre: &StructRefPre, fields: &[Val]) -> Result<Self> {
        let runtime = runtime_mut(&mut store);
        if fields.len() != pre.0.fields.len() {
            bail!("the struct has {} fields, not {}", pre.0.fields.len(), fields.len());
        }
        let object = pre.0.allocate(runtime, 0)?;
        for (field, value) in pre.0.fields.iter().zip(fields) {
            // SAFETY: they are the fields of its type.
            unsafe { Place::of_field(object, field.clone()) }.fill(runtime, value)?;
        }
        Ok(Self(Root::hold(runtime, object.bits())))
    }

    /// Its type.
    pub fn ty(&self, store: impl AsContext) -> Result<StructType> {
        Ok(StructType(type_of(object_of(store.as_context().runtime(), self.0)?)))
    }

    /// Whether it has a type, or a subtype.
    pub fn matches_ty(&self, store: impl AsContext, ty: &StructType) -> Result<bool> {
        Ok(self.ty(store)?.matches(ty))
    }

    fn places(&self, runtime: &Runtime) -> Result<Vec<Place>> {
        let object = object_of(runtime, self.0)?;
        // SAFETY: they are the fields of its type.
        Ok(fields_of(&type_of(object)).map(|field| unsafe { Place::of_field(object, field) }).collect())
    }

    fn place(&self, runtime: &Runtime, index: usize) -> Result<Place> {
        match self.places(runtime)?.into_iter().nth(index) {
            Some(place) => Ok(place),
            None => bail!("the struct has no field {index}"),
        }
    }

    /// The values in its fields.
    pub fn fields(&self, store: impl AsContext) -> Result<std::vec::IntoIter<Val>> {
        let runtime = store.as_context().runtime();
        Ok(self.places(runtime)?.iter().map(|place| place.get(runtime)).collect::<Vec<_>>().into_iter())
    }

    /// The value in one field.
    pub fn field(&self, store: impl AsContext, index: usize) -> Result<Val> {
        let runtime = store.as_context().runtime();
        Ok(self.place(runtime, index)?.get(runtime))
    }

    /// Sets a field, if it is mutable.
    pub fn set_field(&self, mut store: impl AsContextMut, index: usize, value: Val) -> Result<()> {
        let runtime = runtime_mut(&mut store);
        self.place(runtime, index)?.set(runtime, &value)
    }
}

impl ArrayRef {
    /// An array of so many copies of a value.
    pub fn new(mut store: impl AsContextMut, pre: &ArrayRefPre, element: &Val, length: u32) -> Result<Self> {
        Self::of(runtime_mut(&mut store), pre, std::iter::repeat_n(element, length as usize))
    }

    /// An array of these values.
    pub fn new_fixed(mut store: impl AsContextMut, pre: &ArrayRefPre, elements: &[Val]) -> Result<Self> {
        Self::of(runtime_mut(&mut store), pre, elements.iter())
    }

    fn of<'v>(runtime: &Runtime, pre: &ArrayRefPre, elements: impl ExactSizeIterator<Item = &'v Val>) -> Result<Self> {
        let array = pre.0.allocate(runtime, elements.len().try_into()?)?;
        for (value, index) in elements.zip(0..=u32::MAX) {
            Place::of_element(array, pre.0.fields[0].1.clone(), index)?.fill(runtime, value)?;
        }
        Ok(Self(Root::hold(runtime, array.bits())))
    }

    /// Its type.
    pub fn ty(&self, store: impl AsContext) -> Result<ArrayType> {
        Ok(ArrayType(type_of(object_of(store.as_context().runtime(), self.0)?)))
    }

    /// Whether it has a type, or a subtype.
    pub fn matches_ty(&self, store: impl AsContext, ty: &ArrayType) -> Result<bool> {
        Ok(self.ty(store)?.matches(ty))
    }

    /// How many elements it has.
    pub fn len(&self, store: impl AsContext) -> Result<u32> {
        Ok(object_of(store.as_context().runtime(), self.0)?.length())
    }

    fn place(&self, runtime: &Runtime, index: u32) -> Result<Place> {
        let array = object_of(runtime, self.0)?;
        Place::of_element(array, ArrayType(type_of(array)).field_type(), index)
    }

    /// Its elements.
    pub fn elems(&self, store: impl AsContext) -> Result<std::vec::IntoIter<Val>> {
        (0..self.len(&store)?).map(|index| self.get(&store, index)).collect::<Result<Vec<_>>>().map(Vec::into_iter)
    }

    /// One element.
    pub fn get(&self, store: impl AsContext, index: u32) -> Result<Val> {
        let runtime = store.as_context().runtime();
        Ok(self.place(runtime, index)?.get(runtime))
    }

    /// Sets an element, if they are mutable.
    pub fn set(&self, mut store: impl AsContextMut, index: u32, value: Val) -> Result<()> {
        let runtime = runtime_mut(&mut store);
        self.place(runtime, index)?.set(runtime, &value)
    }
}

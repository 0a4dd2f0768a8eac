//! How values are held in WebAssembly's types.
//!
//! An array or a struct is a GC object. An array of arrays is one object, with its *rows* one after the other, unless a
//! pointer into a row must know where that ends. Any other array or struct inside another is an object of its own that the
//! outer one owns. A single value whose address is taken lives in a *box*, an object that holds only it. Each pointer type
//! gets the thinnest [`Form`] that all its uses in the script allow.
//!
//! A string is two values, as a fat pointer is: an array of bytes, which strings share, and its window in that.

use hashbrown::HashMap;
use wasm_encoder::{
    ArrayType, CompositeInnerType, CompositeType, FieldType, HeapType, RefType, StorageType, StructType, SubType,
    ValType,
};

use crate::bx::intrinsics::Slot;
use crate::bx::program::Program;
use crate::bx::types::{Shape, Type, Types};

/// A procedure with more variables than this keeps its further integers and booleans in arrays, since a Wasm function
/// has at most 50,000 locals.
pub const SPILLED_FROM: usize = 20_000;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Form {
    /// A reference to the array, the struct or the box that it points to. A box is a struct of one value.
    Bare,
    /// A reference to an array, at whose first element it points. A box is an array of one value.
    Start,
    /// A reference to an array and an `i64` position, which is 0 for null. Boxes are as for `Start`.
    Fat,
}

/// A type of GC object.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Object {
    Struct(Type),
    /// An array of values of this type, for arrays of any length and for allocations. That of rows is that of their leaves.
    Elements(Type),
    Bytes,
    /// A struct with one value of this type.
    Scalar(Type),
    /// A fat pointer or a string as one immutable object, since an array's element is a single Wasm value.
    Pair(Type),
}

pub struct Layout<'p, 's> {
    program: &'p Program<'s>,
    pub types: &'p Types<'s>,
    objects: Vec<Object>,
    indices: HashMap<Object, u32>,
    /// For each struct, the first Wasm field of each field.
    fields: HashMap<Type, Vec<u32>>,
    /// For each type of row, its *leaves*, the innermost elements that are not rows, and how many of those it has.
    rows: HashMap<Type, (Type, u32)>,
    pub has_strings: bool,
}

impl<'p, 's> Layout<'p, 's> {
    pub fn new(program: &'p Program<'s>) -> Self {
        let (types, (objects, indices, fields)) = (&program.types, Default::default());
        let has_strings =
            program.has_strings || types.all().any(|ty| types[ty].parts().any(|part| part == Type::STRING));
        let mut layout = Self { program, types, objects, indices, fields, rows: rows(program), has_strings };
        if has_strings {
            layout.add(Object::Bytes);
        }
        for ty in program.types.all() {
            match &program.types[ty] {
                Shape::Basic(_) => {}
                Shape::Pointer(_) | Shape::Array(..) => layout.add(layout.referent(ty)),
                Shape::Struct(_) => {
                    layout.add(Object::Struct(ty));
                    let starts = layout.fields_of(ty).scan(0, |next, (field, held)| {
                        let width = 1 + u32::from(!layout.is_boxed(ty, field) && layout.is_fat(held));
                        Some(std::mem::replace(next, *next + width))
                    });
                    let starts = starts.collect();
                    layout.fields.insert(ty, starts);
                }
            }
        }
        if program.procedures.iter().any(|procedure| procedure.locals.len() > SPILLED_FROM) {
            [Type::INT, Type::BOOL].into_iter().for_each(|ty| layout.add(Object::Elements(ty)));
        }
        layout
    }

    fn add(&mut self, object: Object) {
        let object = self.canonical(object);
        if self.indices.try_insert(object, self.objects.len() as u32).is_ok() {
            self.objects.push(object);
        }
        if let Object::Elements(ty) = object
            && self.is_fat(ty)
        {
            self.add(Object::Pair(ty));
        }
    }

    /// The index of an object's type in the module.
    pub fn index(&self, object: Object) -> u32 {
        self.indices[&self.canonical(object)]
    }

    fn canonical(&self, object: Object) -> Object {
        if let Object::Elements(ty) = object { Object::Elements(self.leaf(ty).0) } else { object }
    }

    /// Whether the arrays of this type that are elements of another lie in that one's object.
    pub fn is_row(&self, ty: Type) -> bool {
        self.rows.contains_key(&ty)
    }

    /// What an array's object holds for each element of this type, and how many of those.
    pub fn leaf(&self, ty: Type) -> (Type, u32) {
        self.rows.get(&ty).copied().unwrap_or((ty, 1))
    }

    /// The same for all the elements of an array, if the type is one.
    pub fn leaves(&self, ty: Type) -> Option<(Type, u32)> {
        let Shape::Array(element, length) = self.types[ty] else { return None };
        let (leaf, count) = self.leaf(element);
        Some((leaf, count * length))
    }

    /// Whether each value of a type is an object of its own, even as an element.
    pub fn is_object(&self, ty: Type) -> bool {
        self.types.is_aggregate(ty) && !self.is_row(ty)
    }

    /// The form of the pointers to a type.
    pub fn form(&self, target: Type) -> Form {
        let pointer = self.types.pointer_to(target).and_then(|pointer| self.program.pointers.get(&pointer));
        match pointer.copied().unwrap_or_default() {
            uses if !uses.into_many || self.is_object(target) && !uses.indexed => Form::Bare,
            uses if uses.offset => Form::Fat,
            _ => Form::Start,
        }
    }

    /// Whether a value is a reference and an `i64`.
    pub fn is_fat(&self, ty: Type) -> bool {
        ty == Type::STRING || self.types.target(ty).is_some_and(|target| self.form(target) == Form::Fat)
    }

    /// What the reference in a pointer, a string, an array or a struct refers to.
    pub fn referent(&self, ty: Type) -> Object {
        match self.types[ty] {
            Shape::Pointer(target) => self.holder(target),
            Shape::Array(element, _) => Object::Elements(element),
            Shape::Struct(_) => Object::Struct(ty),
            Shape::Basic(_) => Object::Bytes,
        }
    }

    /// What the pointers to a type refer to.
    pub fn holder(&self, target: Type) -> Object {
        match self.form(target) {
            Form::Bare if self.types.is_aggregate(target) => self.referent(target),
            Form::Bare => Object::Scalar(target),
            Form::Start | Form::Fat => Object::Elements(target),
        }
    }

    /// The position and the type of each field of a struct.
    pub fn fields_of(&self, ty: Type) -> impl Iterator<Item = (u32, Type)> + use<'p, 's> {
        (0..).zip(self.types[ty].parts())
    }

    /// The first Wasm field of a struct's field.
    pub fn field_index(&self, ty: Type, field: u32) -> u32 {
        self.fields[&ty][field as usize]
    }

    /// Whether a struct's field is a reference to an object of its own: an array, a struct or a box.
    pub fn is_boxed(&self, ty: Type, field: u32) -> bool {
        let Shape::Struct(fields) = &self.types[ty] else { unreachable!("only a struct has fields") };
        self.types.is_aggregate(fields[field as usize].1) || self.program.addressed_fields.contains(&(ty, field))
    }

    /// The object that a boxed field or variable of a type refers to.
    pub fn box_of(&self, ty: Type) -> Object {
        if self.types.is_aggregate(ty) { self.referent(ty) } else { self.holder(ty) }
    }

    /// Whether an array or a struct is one object, and its zero all default values.
    pub fn is_flat(&self, ty: Type) -> bool {
        match self.leaves(ty) {
            Some((leaf, _)) => !self.types.is_aggregate(leaf) && !self.is_fat(leaf),
            None => self.fields_of(ty).all(|(field, _)| !self.is_boxed(ty, field)),
        }
    }

    /// Whether a struct has few fields, none of which holds further objects.
    pub fn is_shallow(&self, ty: Type) -> bool {
        const FEW: u32 = 8;
        self.fields_of(ty).all(|(field, held)| field < FEW && (!self.types.is_aggregate(held) || self.is_flat(held)))
    }

    /// Whether a constant expression can make a value of a type.
    pub fn is_constant(&self, ty: Type) -> bool {
        match self.types[ty] {
            Shape::Struct(_) => self.is_flat(ty) || self.is_shallow(ty),
            Shape::Array(..) => self.is_flat(ty),
            _ => true,
        }
    }

    pub fn reference(&self, object: Object, nullable: bool) -> ValType {
        ValType::Ref(RefType { nullable, heap_type: HeapType::Concrete(self.index(object)) })
    }

    /// A reference to the type with this index.
    pub fn nullable(&self, index: u32) -> ValType {
        self.reference(self.objects[index as usize], true)
    }

    /// The Wasm values that make up one of this type.
    pub fn values(&self, ty: Type) -> impl Iterator<Item = ValType> + use<> {
        let first = match ty {
            Type::INT => Some(ValType::I64),
            Type::BOOL => Some(ValType::I32),
            Type::FLOAT => Some(ValType::F64),
            Type::VOID | Type::NULL => None,
            _ => Some(self.reference(self.referent(ty), true)),
        };
        first.into_iter().chain(self.is_fat(ty).then_some(ValType::I64))
    }

    pub fn slots(&self, slots: &[Slot]) -> Vec<ValType> {
        // A `bool` is an `i32` too.
        slots.iter().flat_map(|&slot| self.values(if let Slot::Of(ty) = slot { ty } else { Type::BOOL })).collect()
    }

    /// The types of all objects, which are the module's first, and one recursive group.
    pub fn definitions(&self) -> impl ExactSizeIterator<Item = SubType> {
        self.objects.iter().map(|&object| {
            let record = |fields: Vec<FieldType>| CompositeInnerType::Struct(StructType { fields: fields.into() });
            let inner = match object {
                Object::Struct(ty) => record(self.fields_of(ty).flat_map(|it| self.field(ty, it.0, it.1)).collect()),
                Object::Scalar(ty) => record(self.stored(ty, true).collect()),
                Object::Pair(ty) => record(self.stored(ty, false).collect()),
                Object::Elements(ty) => CompositeInnerType::Array(ArrayType(self.element(ty))),
                Object::Bytes => {
                    CompositeInnerType::Array(ArrayType(FieldType { element_type: StorageType::I8, mutable: true }))
                }
            };
            let composite_type = CompositeType { inner, shared: false, descriptor: None, describes: None };
            SubType { is_final: true, supertype_idxs: Vec::new(), composite_type }
        })
    }

    fn field(&self, ty: Type, field: u32, held: Type) -> Vec<FieldType> {
        if self.is_boxed(ty, field) {
            vec![self.owned(self.box_of(held), false)]
        } else {
            self.stored(held, true).collect()
        }
    }

    fn element(&self, ty: Type) -> FieldType {
        if self.types.is_aggregate(ty) {
            self.owned(self.referent(ty), true)
        } else if self.is_fat(ty) {
            self.owned(Object::Pair(ty), true)
        } else {
            self.stored(ty, true).next().expect("an element has a value")
        }
    }

    fn owned(&self, object: Object, mutable: bool) -> FieldType {
        FieldType { element_type: StorageType::Val(self.reference(object, false)), mutable }
    }

    fn stored(&self, ty: Type, mutable: bool) -> impl Iterator<Item = FieldType> + use<> {
        let storage = move |value| if ty == Type::BOOL { StorageType::I8 } else { StorageType::Val(value) };
        self.values(ty).map(move |value| FieldType { element_type: storage(value), mutable })
    }
}

/// The array types that are elements of an array or of a longer allocation, and whose own elements need no pointers.
fn rows(program: &Program) -> HashMap<Type, (Type, u32)> {
    let types = &program.types;
    let elements = types.all().filter_map(|ty| match types[ty] {
        Shape::Array(element, _) => Some(element),
        Shape::Pointer(target) => program.pointers.get(&ty)?.into_many.then_some(target),
        _ => None,
    });
    let mut rows = HashMap::new();
    for mut ty in elements {
        // Aliases can make a chain of any length, so this does not recurse.
        let mut chain = Vec::new();
        while let Shape::Array(element, length) = types[ty]
            && !program.addressed_rows.contains(&ty)
            && !rows.contains_key(&ty)
        {
            chain.push((std::mem::replace(&mut ty, element), length));
        }
        let (leaf, mut count) = rows.get(&ty).copied().unwrap_or((ty, 1));
        for (row, length) in chain.into_iter().rev() {
            count *= length;
            rows.insert(row, (leaf, count));
        }
    }
    rows
}

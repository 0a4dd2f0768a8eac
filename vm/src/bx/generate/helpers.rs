//! Code that makes, copies and compares objects. What takes a loop or grows with a type is a function of its own.

use wasm_encoder::{BlockType, HeapType, Ieee64, InstructionSink, ValType};

use super::body::{Body, Scratch};
use super::layout::{Layout, Object};
use super::places::Place;
use crate::bx::fault::Cause;
use crate::bx::source::Span;
use crate::bx::types::{Shape, Type};

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Helper {
    /// Makes a struct of zeros.
    New(Type),
    /// Makes an array of so many arrays or structs of this type.
    NewElements(Type),
    /// Copies its second array or struct to its first.
    Copy(Type),
    /// Whether two pointers of this type, which refer to arrays, point to the same array or struct. Those arrays may
    /// differ, since one is made each time that a variable's or a field's address is taken.
    Same(Type),
    /// Gives back an index if it is below a length, and otherwise faults.
    CheckIndex(Cause),
    /// Makes the array of the script's literals.
    Literals,
}

impl Helper {
    pub fn name(self, layout: &Layout) -> String {
        let (verb, ty) = match self {
            Self::New(ty) => ("new", ty),
            Self::NewElements(ty) => ("alloc", ty),
            Self::Copy(ty) => ("copy", ty),
            Self::Same(ty) => ("compare", ty),
            Self::CheckIndex(_) => return "bx.check_index".into(),
            Self::Literals => return "bx.literals".into(),
        };
        format!("bx.{verb} {}", layout.types.show(ty))
    }

    /// Its parameters and its results.
    pub fn signature(self, layout: &Layout) -> (Vec<ValType>, Vec<ValType>) {
        let twice = |ty| layout.values(ty).chain(layout.leaves(ty).map(|_| ValType::I64)).collect::<Vec<_>>().repeat(2);
        match self {
            Self::New(ty) => (Vec::new(), vec![layout.reference(Object::Struct(ty), false)]),
            Self::NewElements(ty) => (vec![ValType::I32], vec![layout.reference(Object::Elements(ty), false)]),
            Self::Copy(ty) => (twice(ty), Vec::new()),
            Self::Same(ty) => (twice(ty), vec![ValType::I32]),
            Self::CheckIndex(_) => (vec![ValType::I64; 2], vec![ValType::I64]),
            Self::Literals => (Vec::new(), Vec::new()),
        }
    }
}

impl Body<'_, '_, '_> {
    pub fn call_helper(&mut self, helper: Helper) {
        let function = self.module.helper(helper);
        self.code().call(function);
    }

    /// An integer, a boolean, a float by its bits, or else the zero of a type. An array is its object alone.
    pub fn constant(&mut self, ty: Type, value: i64) {
        let layout = self.layout;
        match layout.types[ty] {
            Shape::Basic(_) if ty == Type::INT => _ = self.code().i64_const(value),
            Shape::Basic(_) if ty == Type::BOOL => _ = self.code().i32_const(value as i32),
            Shape::Basic(_) if ty == Type::FLOAT => _ = self.code().f64_const(Ieee64::new(value as u64)),
            Shape::Basic(_) if ty == Type::NULL => {}
            Shape::Basic(_) | Shape::Pointer(_) => {
                self.code().ref_null(HeapType::Concrete(layout.index(layout.referent(ty))));
                if layout.is_fat(ty) {
                    self.code().i64_const(0);
                }
            }
            Shape::Array(..) => {
                let (leaf, count) = layout.leaves(ty).expect("it is an array");
                self.code().i32_const(count as i32);
                self.new_elements(leaf);
            }
            Shape::Struct(_) if layout.is_flat(ty) => {
                _ = self.code().struct_new_default(layout.index(Object::Struct(ty)))
            }
            Shape::Struct(_) if layout.is_shallow(ty) => self.new_struct(ty),
            Shape::Struct(_) => self.call_helper(Helper::New(ty)),
        }
    }

    /// An array of as many zeros as the `i32` on the stack says, of a type that is no row.
    pub fn new_elements(&mut self, ty: Type) {
        let array = self.layout.index(Object::Elements(ty));
        if self.layout.types.is_aggregate(ty) {
            self.call_helper(Helper::NewElements(ty));
        } else if self.layout.is_fat(ty) {
            let (count, pair) = (self.scratch(ValType::I32, Scratch::Index), self.layout.index(Object::Pair(ty)));
            self.code().local_set(count).struct_new_default(pair).local_get(count).array_new(array);
        } else {
            self.code().array_new_default(array);
        }
    }

    /// Makes the value on the stack fit an array's element.
    pub fn make_element(&mut self, ty: Type) -> InstructionSink<'_> {
        if self.layout.is_fat(ty) {
            let pair = self.layout.index(Object::Pair(ty));
            self.code().struct_new(pair);
        }
        self.code()
    }

    /// Puts the value on the stack in a new box, unless it is an array or a struct, which is an object already.
    pub fn make_box(&mut self, ty: Type) {
        let object = self.layout.box_of(ty);
        let index = self.layout.index(object);
        match object {
            _ if self.layout.types.is_aggregate(ty) => {}
            Object::Scalar(_) => _ = self.code().struct_new(index),
            _ => _ = self.make_element(ty).array_new_fixed(index, 1),
        }
    }

    /// The code of a helper, whose parameters are the body's.
    pub fn helper(&mut self, helper: Helper) {
        match helper {
            Helper::New(ty) => self.new_struct(ty),
            Helper::NewElements(ty) => self.new_aggregates(ty),
            Helper::Copy(ty) => self.copy(ty),
            Helper::Same(ty) => self.same(ty),
            Helper::CheckIndex(cause) => {
                let index = self.scratch(ValType::I64, Scratch::Index);
                self.code().local_get(0).local_set(index);
                self.check_index(cause, |code| _ = code.local_get(1));
            }
            Helper::Literals => self.make_literals(),
        }
    }

    fn new_struct(&mut self, ty: Type) {
        let layout = self.layout;
        for (field, held) in layout.fields_of(ty) {
            self.constant(held, 0);
            if layout.is_boxed(ty, field) {
                self.make_box(held);
            }
        }
        self.code().struct_new(layout.index(Object::Struct(ty)));
    }

    fn new_aggregates(&mut self, ty: Type) {
        let index = self.layout.index(Object::Elements(ty));
        let array = self.add_local(self.layout.nullable(index));
        self.constant(ty, 0);
        self.code().local_get(0).array_new(index).local_set(array);
        self.renew_elements(ty, Place::Local(array));
        self.code().local_get(array).ref_as_non_null();
    }

    /// An array of arrays or structs starts with its first element in every place, so that none is ever null. This makes
    /// the others.
    pub fn renew_elements(&mut self, ty: Type, array: Place) {
        let index = self.layout.index(Object::Elements(ty));
        let length = |body: &mut Self| {
            body.load(array, Type::INT);
            body.code().array_len();
        };
        self.count(1, length, |body, position| {
            body.load(array, Type::INT);
            body.code().local_get(position);
            body.constant(ty, 0);
            body.code().array_set(index);
        });
    }

    /// An array's parameters are those of a row, so the second starts at local 2.
    fn copy(&mut self, ty: Type) {
        match self.layout.leaves(ty) {
            Some((leaf, count)) if self.layout.types.is_aggregate(leaf) => {
                self.count(
                    0,
                    |body| _ = body.code().i32_const(count as i32),
                    |body, position| {
                        body.copy_part(leaf, 2, |body, array| {
                            body.code().local_get(array + 1).local_get(position).i64_extend_i32_u().i64_add();
                            body.element(leaf)
                        });
                    },
                );
            }
            Some((leaf, count)) => {
                let index = self.layout.index(Object::Elements(leaf));
                let mut code = self.code();
                code.local_get(0).local_get(1).i32_wrap_i64().local_get(2).local_get(3).i32_wrap_i64();
                code.i32_const(count as i32).array_copy(index, index);
            }
            None => {
                for (field, held) in self.layout.fields_of(ty) {
                    self.copy_part(held, 1, |body, _| body.field(ty, field, held));
                }
            }
        }
    }

    /// Copies what `part` finds in the object in the local `from` to what it finds in that of local 0.
    fn copy_part(&mut self, ty: Type, from: u32, part: impl Fn(&mut Self, u32) -> Place) {
        self.code().local_get(0);
        let to = part(self, 0);
        self.as_row(to, ty);
        self.code().local_get(from);
        let from = part(self, from);
        self.load(from, ty);
        self.store(to, ty);
    }

    /// A loop whose `turn` is given a local that counts from `first` up to what `end` leaves.
    fn count(&mut self, first: i32, end: impl Fn(&mut Self), turn: impl Fn(&mut Self, u32)) {
        let position = self.scratch(ValType::I32, Scratch::Position);
        self.code().i32_const(first).local_set(position).loop_(BlockType::Empty).local_get(position);
        end(self);
        self.code().i32_lt_u().if_(BlockType::Empty);
        turn(self, position);
        self.code().local_get(position).i32_const(1).i32_add().local_set(position).br(1).end().end();
    }

    fn same(&mut self, pointer: Type) {
        let second = self.layout.values(pointer).count() as u32;
        let mut code = self.code();
        code.local_get(0).ref_is_null().local_get(second).ref_is_null().i32_or().if_(BlockType::Empty);
        code.local_get(0).local_get(second).ref_eq().return_().end();
        for local in [0, second] {
            self.load(Place::Local(local), pointer);
            self.target(self.layout.types.target(pointer).expect("it compares pointers"), Span::default(), true);
        }
        self.code().ref_eq();
    }
}

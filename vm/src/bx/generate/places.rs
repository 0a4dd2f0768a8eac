//! Code that finds, reads and writes places, and takes their addresses.

use wasm_encoder::ValType;

use super::body::{Body, Scratch};
use super::helpers::Helper;
use super::layout::{Form, Object};
use crate::bx::program::{Expression, ExpressionKind};
use crate::bx::source::Span;
use crate::bx::types::Type;

/// Where a value is. A fat pointer or a string also takes the next local, global or field.
#[derive(Clone, Copy)]
pub enum Place {
    Local(u32),
    Global(u32),
    /// A field of the struct on the stack, whose type has this index.
    Field(u32, u32),
    /// The element of the array on the stack, at the `i32` above it.
    Element,
    /// The array or the struct on the stack.
    Object,
    /// A row of the array on the stack, whose first leaf is at the `i64` above that.
    Row,
}

/// Where a variable is.
#[derive(Clone, Copy)]
pub enum Home {
    /// In this local or global.
    Value(Place),
    /// In the object that this local or global refers to.
    Boxed(Place),
    /// In the array in this local, at this index.
    Spilled(u32, u32),
}

impl<'s> Body<'_, '_, 's> {
    /// Evaluates what a place depends on. Where `is_used_next`, nothing that has effects comes before the access, so that
    /// can be left to find a null pointer.
    pub fn place(&mut self, place: &Expression<'s>, is_used_next: bool) -> Place {
        match &place.kind {
            ExpressionKind::Local(local) => self.home(self.homes[*local as usize], place.ty),
            ExpressionKind::Global(global) => self.home(self.module.global_homes[*global as usize], place.ty),
            ExpressionKind::Dereference(pointer) => {
                self.value(pointer);
                self.target(place.ty, place.span, is_used_next)
            }
            ExpressionKind::Field(base, field) => {
                self.place(base, is_used_next || self.layout.is_boxed(base.ty, *field));
                self.at(place.span);
                self.field(base.ty, *field, place.ty)
            }
            ExpressionKind::Index(parts) => self.indexed(&parts[0], &parts[1], place),
            ExpressionKind::Array(elements) => self.array_literal(place.ty, elements),
            _ => unreachable!("any other array or struct is a place"),
        }
    }

    pub fn home(&mut self, home: Home, ty: Type) -> Place {
        match home {
            Home::Value(place) => place,
            Home::Boxed(place) => {
                self.load(place, Type::INT);
                self.contents(ty)
            }
            Home::Spilled(array, index) => {
                self.code().local_get(array).i32_const(index as i32);
                Place::Element
            }
        }
    }

    /// The value in the box on the stack.
    pub fn contents(&mut self, ty: Type) -> Place {
        match self.layout.box_of(ty) {
            _ if self.layout.types.is_aggregate(ty) => Place::Object,
            scalar @ Object::Scalar(_) => Place::Field(self.layout.index(scalar), 0),
            _ => {
                self.code().i32_const(0);
                Place::Element
            }
        }
    }

    /// A field of the struct on the stack.
    pub fn field(&mut self, ty: Type, field: u32, held: Type) -> Place {
        let (index, position) = (self.layout.index(Object::Struct(ty)), self.layout.field_index(ty, field));
        if !self.layout.is_boxed(ty, field) {
            return Place::Field(index, position);
        }
        self.code().struct_get(index, position);
        self.contents(held)
    }

    /// The element of the array on the stack whose first leaf is at the `i64` above that.
    pub fn element(&mut self, ty: Type) -> Place {
        if self.layout.is_row(ty) {
            return Place::Row;
        }
        self.code().i32_wrap_i64();
        if !self.layout.types.is_aggregate(ty) {
            return Place::Element;
        }
        let index = self.layout.index(Object::Elements(ty));
        self.code().array_get(index);
        Place::Object
    }

    /// What the pointer on the stack points to.
    pub fn target(&mut self, ty: Type, span: Span, is_used_next: bool) -> Place {
        self.at(span);
        if !is_used_next {
            self.check_null(ty);
        }
        match self.layout.form(ty) {
            Form::Bare => return self.contents(ty),
            Form::Start => _ = self.code().i64_const(0),
            Form::Fat => self.scale(ty),
        }
        self.element(ty)
    }

    /// Faults if the pointer on the stack is null, and leaves it there.
    fn check_null(&mut self, target: Type) {
        if self.layout.form(target) == Form::Fat {
            let position = self.scratch(ValType::I64, Scratch::Position);
            self.code().local_set(position).ref_as_non_null().local_get(position);
        } else {
            self.code().ref_as_non_null();
        }
    }

    pub fn address(&mut self, place: &Expression<'s>) {
        let (ty, form) = (place.ty, self.layout.form(place.ty));
        match &place.kind {
            _ if form == Form::Bare => _ = self.place(place, false),
            ExpressionKind::Dereference(pointer) => {
                self.value(pointer);
                self.at(place.span);
                self.check_null(ty);
            }
            ExpressionKind::Index(parts) => {
                let whole = self.array_and_position(&parts[0], &parts[1], place);
                assert!(matches!(whole, Place::Object), "no pointer leads into a row");
                if form == Form::Start {
                    self.code().drop();
                }
            }
            _ => {
                // A box is an array already, which comes with the index 0.
                let elements = self.layout.index(Object::Elements(ty));
                match self.place(place, false) {
                    Place::Object if self.layout.is_row(ty) => {}
                    Place::Object => _ = self.code().ref_as_non_null().array_new_fixed(elements, 1),
                    _ => _ = self.code().drop(),
                }
                if form == Form::Fat {
                    self.code().i64_const(0);
                }
            }
        }
    }

    /// Evaluates `value`, and puts it in a place. A fault in that is said to be at `span`.
    pub fn assign(&mut self, place: Place, value: &Expression<'s>, span: Span) {
        self.as_row(place, value.ty);
        self.value(value);
        self.at(span);
        self.store(place, value.ty);
    }

    /// If the place is a whole array, makes it look like a row.
    pub fn as_row(&mut self, place: Place, ty: Type) {
        if matches!(place, Place::Object) && self.layout.leaves(ty).is_some() {
            self.code().i64_const(0);
        }
    }

    /// Repeats what the place of a single value has on the stack.
    pub fn repeat(&mut self, place: Place, ty: Type) {
        match place {
            Place::Field(object, _) => {
                let kept = self.scratch(self.layout.nullable(object), Scratch::Object);
                self.code().local_tee(kept).local_get(kept);
            }
            Place::Element => {
                let array = self.scratch(self.layout.reference(Object::Elements(ty), true), Scratch::Object);
                let index = self.scratch(ValType::I32, Scratch::Index);
                self.code().local_set(index).local_tee(array).local_get(index).local_get(array).local_get(index);
            }
            _ => {}
        }
    }

    /// Replaces what a place has on the stack by its value. That of an array is as a [`Place::Row`].
    pub fn load(&mut self, place: Place, ty: Type) {
        let is_fat = self.layout.is_fat(ty);
        match place {
            Place::Object | Place::Row => self.as_row(place, ty),
            Place::Local(first) => (first..=first + u32::from(is_fat)).for_each(|it| _ = self.code().local_get(it)),
            Place::Global(first) => (first..=first + u32::from(is_fat)).for_each(|it| _ = self.code().global_get(it)),
            Place::Field(object, field) if ty == Type::BOOL => _ = self.code().struct_get_u(object, field),
            Place::Field(object, field) if is_fat => {
                let kept = self.scratch(self.layout.nullable(object), Scratch::Object);
                self.code().local_tee(kept).struct_get(object, field).local_get(kept).struct_get(object, field + 1);
            }
            Place::Field(object, field) => _ = self.code().struct_get(object, field),
            Place::Element => {
                let array = self.layout.index(Object::Elements(ty));
                let mut code = self.code();
                _ = if ty == Type::BOOL { code.array_get_u(array) } else { code.array_get(array) };
                if is_fat {
                    self.load(Place::Field(self.layout.index(Object::Pair(ty)), 0), ty);
                }
            }
        }
    }

    /// Takes a value from the stack, and what its place has below that. An array's must be [as a row](Self::as_row).
    pub fn store(&mut self, place: Place, ty: Type) {
        let is_fat = self.layout.is_fat(ty);
        let with_next = |first| (first..=first + u32::from(is_fat)).rev();
        match place {
            Place::Object | Place::Row => self.call_helper(Helper::Copy(ty)),
            Place::Local(first) => with_next(first).for_each(|local| _ = self.code().local_set(local)),
            Place::Global(first) => with_next(first).for_each(|global| _ = self.code().global_set(global)),
            Place::Field(object, field) if is_fat => {
                let kept = self.scratch(self.layout.nullable(object), Scratch::Object);
                let array = self.scratch(self.layout.reference(self.layout.referent(ty), true), Scratch::Reference);
                let position = self.scratch(ValType::I64, Scratch::Position);
                let mut code = self.code();
                code.local_set(position).local_set(array).local_tee(kept).local_get(array).struct_set(object, field);
                code.local_get(kept).local_get(position).struct_set(object, field + 1);
            }
            Place::Field(object, field) => _ = self.code().struct_set(object, field),
            Place::Element => {
                let array = self.layout.index(Object::Elements(ty));
                self.make_element(ty).array_set(array);
            }
        }
    }
}

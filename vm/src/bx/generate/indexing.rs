//! Code that finds the elements of arrays, and checks their indices.

use wasm_encoder::{InstructionSink, ValType};

use super::body::{Body, Scratch};
use super::layout::{Form, Object};
use super::places::Place;
use crate::bx::fault::Cause;
use crate::bx::program::Expression;
use crate::bx::source::Span;
use crate::bx::types::{Shape, Type};

/// Replaces the array on the stack by how many elements it has, of so many leaves each.
fn count_elements(code: &mut InstructionSink, leaves: u32) {
    code.array_len();
    if leaves > 1 {
        code.i32_const(leaves as i32).i32_div_u();
    }
    code.i64_extend_i32_u();
}

impl<'s> Body<'_, '_, 's> {
    pub fn indexed(&mut self, base: &Expression<'s>, index: &Expression<'s>, place: &Expression) -> Place {
        if self.layout.types.is_aggregate(base.ty) || self.layout.form(place.ty) != Form::Bare {
            let array = self.array_and_position(base, index, place);
            self.scale(place.ty);
            if let Place::Row = array {
                self.code().i64_add();
            }
            return self.element(place.ty);
        }
        self.value(base);
        self.value(index);
        let index = self.scratch(ValType::I64, Scratch::Index);
        self.at(place.span).local_set(index).ref_as_non_null();
        self.check_index(Cause::Index, |code| _ = code.i64_const(1));
        self.code().drop();
        self.contents(place.ty)
    }

    /// Leaves the place of an array, and above it the `i64` position of one of its elements.
    pub fn array_and_position(&mut self, base: &Expression<'s>, index: &Expression<'s>, place: &Expression) -> Place {
        let layout = self.layout;
        // Where an object's length is that of the array, the check is the very one that Wasm makes, and the two merge.
        let length = match layout.types[base.ty] {
            Shape::Array(element, length) if layout.is_row(base.ty) || layout.is_row(element) => Some(length),
            _ => None,
        };
        let array = if layout.types.is_aggregate(base.ty) {
            self.place(base, length.is_none() && index.is_trivial())
        } else {
            self.value(base);
            Place::Object
        };
        self.value(index);
        self.at(place.span);
        if layout.is_fat(base.ty) {
            self.code().i64_add();
        }
        let index = self.scratch(ValType::I64, Scratch::Index);
        self.code().local_set(index);
        if let Some(length) = length {
            self.check_index(Cause::Index, |code| _ = code.i64_const(length.into()));
        } else {
            let kept = self.scratch(layout.reference(Object::Elements(place.ty), true), Scratch::Object);
            self.code().local_tee(kept);
            self.check_index(Cause::Index, |code| count_elements(code.local_get(kept), layout.leaf(place.ty).1));
        }
        array
    }

    /// Turns the position of an element of this type into that of its first leaf.
    pub fn scale(&mut self, ty: Type) {
        if let (_, leaves @ 2..) = self.layout.leaf(ty) {
            self.code().i64_const(leaves.into()).i64_mul();
        }
    }

    /// `len` of an array, or how many elements a pointer has from where it points.
    pub fn length(&mut self, of: &Expression<'s>, span: Span) {
        self.value(of);
        let Some(target) = self.layout.types.target(of.ty) else {
            let Shape::Array(_, length) = self.layout.types[of.ty] else { unreachable!("nothing else has a length") };
            self.code().drop().drop().i64_const(length.into());
            return;
        };
        let (form, leaves) = (self.layout.form(target), self.layout.leaf(target).1);
        let position = self.scratch(ValType::I64, Scratch::Position);
        let mut code = self.at(span);
        match form {
            Form::Bare => _ = code.ref_as_non_null().drop().i64_const(1),
            Form::Start => count_elements(&mut code, leaves),
            Form::Fat => {
                count_elements(code.local_set(position), leaves);
                code.local_get(position).i64_sub();
            }
        }
    }

    pub fn array_literal(&mut self, ty: Type, elements: &[Expression<'s>]) -> Place {
        let array = self.borrow(self.layout.reference(self.layout.referent(ty), true));
        self.constant(ty, 0);
        self.code().local_tee(array);
        for (element, position) in elements.iter().zip(0..).filter(|(element, _)| !element.is_constant(0)) {
            let leaves = i64::from(self.layout.leaf(element.ty).1);
            self.code().local_get(array).i64_const(position * leaves);
            let place = self.element(element.ty);
            self.assign(place, element, element.span);
        }
        self.give_back(array);
        Place::Object
    }
}

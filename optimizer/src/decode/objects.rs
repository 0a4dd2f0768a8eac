//! Structs and arrays. An access becomes its checks and then a bare read or write, so that passes can drop the checks.

use super::builder::Builder;
use super::bulk::LONGEST_WRITTEN_OUT;
use crate::ir::{Op, Value};
use crate::wasm::BuiltinKind::{ArrayFill, New};
use crate::wasm::{BinaryOp, Builtin, Field, LARGEST_INLINE, Storage, TrapCode, Type, VectorOp};

impl Builder<'_, '_> {
    pub fn struct_new(&mut self, ty: u32, is_default: bool) {
        let shape = self.module.shape(ty);
        let value = |field: &Field| if is_default { self.zero(field.storage) } else { self.pop_value() };
        let values: Vec<Value> = shape.fields.iter().rev().map(value).collect();
        let object = self.allocate(ty, shape.size.into(), 0);
        if !is_default || shape.size <= LARGEST_INLINE {
            for (&field, &value) in shape.fields.iter().zip(values.iter().rev()) {
                self.emit(Op::Write(field), None, &[object, value]);
            }
        }
        self.stack.push(object);
    }

    pub fn struct_get(&mut self, ty: u32, field: u32, is_signed: bool) {
        let object = self.pop_non_null();
        self.read(self.module.shape(ty).fields[field as usize], &[object], is_signed);
    }

    pub fn struct_set(&mut self, ty: u32, field: u32) {
        let (value, object) = (self.pop_value(), self.pop_non_null());
        self.emit(Op::Write(self.module.shape(ty).fields[field as usize]), None, &[object, value]);
    }

    pub fn array_new(&mut self, ty: u32, is_default: bool) {
        let (length, element) = (self.pop(), self.module.shape(ty).element());
        let value = if is_default { self.zero(element.storage) } else { self.pop_value() };
        if let Some(length @ ..=LONGEST_WRITTEN_OUT) = self.function.values.bits(length) {
            self.charge_length(length);
            return self.array_of(ty, &vec![value; length as usize]);
        }
        let array = self.compute(Op::Builtin(New.with(ty, 0).in_module(self.module)), Type::Ref, &[length]);
        if !is_default && self.function.values.bits(value) != Some(0) {
            let start = self.zero(Storage::I32);
            self.fill(ArrayFill.with(0, 0), array, start, value, length);
        }
        self.stack.push(array);
    }

    pub fn array_new_fixed(&mut self, ty: u32, length: u32) {
        let mut values: Vec<Value> = (0..length).map(|_| self.pop_value()).collect();
        values.reverse();
        self.array_of(ty, &values);
    }

    pub fn array_get(&mut self, ty: u32, is_signed: bool) {
        let place = self.pop_element();
        self.read(self.module.shape(ty).element(), &place, is_signed);
    }

    pub fn array_set(&mut self, ty: u32) {
        let (value, [array, index]) = (self.pop_value(), self.pop_element());
        self.emit(Op::Write(self.module.shape(ty).element()), None, &[array, index, value]);
    }

    pub fn array_len(&mut self) {
        let array = self.pop_non_null();
        self.read(Field::LENGTH, &[array], false);
    }

    pub fn array_fill(&mut self, ty: u32) {
        let count = self.pop();
        if let Some(count @ 1..=LONGEST_WRITTEN_OUT) = self.function.values.bits(count) {
            return self.fill_elements(ty, count);
        }
        let (value, start, array) = (self.pop_value(), self.pop(), self.pop());
        self.fill(ArrayFill.with(0, 0).in_module(self.module), array, start, value, count);
    }

    fn array_of(&mut self, ty: u32, values: &[Value]) {
        let (shape, length) = (self.module.shape(ty), values.len() as u32);
        let array = self.allocate(ty, shape.array_size(length), length);
        let length = self.constant(Type::I32, length.into());
        self.emit(Op::Write(Field::LENGTH), None, &[array, length]);
        for (index, &value) in (0..).zip(values) {
            let index = self.constant(Type::I32, index);
            self.emit(Op::Write(shape.element()), None, &[array, index, value]);
        }
        self.stack.push(array);
    }

    /// A new object. Only one that is too large to be taken inline comes zeroed.
    fn allocate(&mut self, ty: u32, size: u64, length: u32) -> Value {
        if size <= LARGEST_INLINE.into() {
            return self.compute(Op::Allocate { ty, size: size as u32 }, Type::Ref, &[]);
        }
        let length = self.constant(Type::I32, length.into());
        self.compute(Op::Builtin(New.with(ty, 0)), Type::Ref, &[length])
    }

    fn fill(&mut self, builtin: Builtin, array: Value, start: Value, value: Value, count: Value) {
        let [low, high] = match self.function.values[value].ty {
            Type::V128 => {
                [VectorOp::V128Low, VectorOp::V128High].map(|op| self.compute(Op::Vector(op, 0), Type::Half, &[value]))
            }
            _ => [self.bits_of(value), self.zero(Storage::I64)],
        };
        self.emit(Op::Builtin(builtin), None, &[array, start, count, low, high]);
    }

    /// Pops an index and its array, and checks both.
    fn pop_element(&mut self) -> [Value; 2] {
        let (index, array) = (self.pop(), self.pop_non_null());
        self.checked_element(array, index)
    }

    pub fn checked_element(&mut self, array: Value, index: Value) -> [Value; 2] {
        let length = self.compute(Op::Read(Field::LENGTH), Type::I32, &[array]);
        let is_outside = self.binary(BinaryOp::I32GeU, index, length);
        self.emit(Op::TrapIf(TrapCode::ArrayOutOfBounds), None, &[is_outside]);
        [array, index]
    }

    fn read(&mut self, field: Field, place: &[Value], is_signed: bool) {
        let mut value = self.compute(Op::Read(field), field.storage.ty(), place);
        if let Some(op) = field.storage.sign_extension().filter(|_| is_signed) {
            value = self.unary(op, value);
        }
        self.push_value(value);
    }

    fn zero(&mut self, storage: Storage) -> Value {
        let zero = self.constant(storage.ty().words()[0], 0);
        match storage {
            Storage::V128 => self.compute(Op::Vector(VectorOp::V128Join, 0), Type::V128, &[zero; 2]),
            _ => zero,
        }
    }
}

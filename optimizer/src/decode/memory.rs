//! Loads and stores. One of a [far](crate::wasm::ModuleInfo::is_near) memory checks its bounds, then uses a bare address.

use super::builder::Builder;
use crate::ir::{Op, Value};
use crate::wasm::{Access, BinaryOp, Field, LoadOp, Part, Storage, StoreOp, Type, UnaryOp};

/// No memory is this long.
const BEYOND_ALL: u64 = 1 << 62;

impl Builder<'_, '_> {
    #[inline]
    pub fn load(&mut self, op: LoadOp, access: Access) {
        if self.module.is_near(access.memory) {
            return self.apply(Op::Load(op, access.offset as u32), 1, Some(op.ty()));
        }
        let (storage, steps) = Storage::loaded_by(op);
        let read = self.read_far(access, storage);
        let value = steps.fold(read, |value, step| self.unary(step, value));
        self.stack.push(value);
    }

    #[inline]
    pub fn store(&mut self, op: StoreOp, access: Access) {
        if self.module.is_near(access.memory) {
            return self.apply(Op::Store(op, access.offset as u32), 2, None);
        }
        let (storage, mut value) = (Storage::stored_by(op), self.pop());
        if storage.ty() != op.ty() {
            value = self.unary(UnaryOp::I32WrapI64, value);
        }
        self.write_far(access, storage, value);
    }

    pub fn load_vector(&mut self, access: Access) {
        let vector = if self.module.is_near(access.memory) {
            let address = self.pop();
            self.compute(Op::VectorLoad(access.offset as u32), Type::V128, &[address])
        } else {
            self.read_far(access, Storage::V128)
        };
        self.push_value(vector);
    }

    pub fn store_vector(&mut self, access: Access) {
        let vector = self.pop_value();
        if !self.module.is_near(access.memory) {
            return self.write_far(access, Storage::V128, vector);
        }
        let address = self.pop();
        self.emit(Op::VectorStore(access.offset as u32), None, &[address, vector]);
    }

    fn read_far(&mut self, access: Access, storage: Storage) -> Value {
        let (pointer, field) = self.locate(access, storage);
        self.compute(Op::Read(field), storage.ty(), &[pointer])
    }

    fn write_far(&mut self, access: Access, storage: Storage, value: Value) {
        let (pointer, field) = self.locate(access, storage);
        self.emit(Op::Write(field), None, &[pointer, value]);
    }

    /// Pops an address, and finds the place that an access to it touches.
    fn locate(&mut self, Access { memory, offset }: Access, storage: Storage) -> (Value, Field) {
        let reach = offset.min(BEYOND_ALL) + u64::from(storage.width());
        let args = [self.pop(), self.constant(Type::I64, reach)];
        let pointer = self.compute(Op::Locate(memory), Type::I64, &args);
        let field = |offset: i32| Field { part: Part::Memory, storage, offset: offset as u32 };
        match i32::try_from(offset) {
            Ok(offset) => (pointer, field(offset)),
            Err(_) => {
                let offset = self.constant(Type::I64, offset);
                (self.binary(BinaryOp::I64Add, pointer, offset), field(0))
            }
        }
    }
}

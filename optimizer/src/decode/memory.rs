//! Loads and stores. One of a [far](crate::wasm::ModuleInfo::is_near) memory checks its bounds, then uses a bare address.

use super::builder::Builder;
use crate::ir::{Op, Value};
use crate::wasm::{Access, AtomicOp, BinaryOp, Field, LoadOp, Part, Storage, StoreOp, Type, UnaryOp};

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

    pub fn atomic(&mut self, op: AtomicOp, Access { memory, offset }: Access) {
        if op == AtomicOp::AtomicFence {
            return self.emit(Op::Atomic(op, 0), None, &[]);
        }
        let first = self.stack.len() - op.operands().len() - 1;
        let mut args = self.stack[first..].to_vec();
        args.insert(1, self.constant(Type::I64, offset));
        let dest = op.result().map(|ty| self.function.values.temporary(ty));
        self.emit(Op::Atomic(op, memory), dest, &args);
        self.truncate(first);
        self.stack.extend(dest);
    }

    fn read_far(&mut self, access: Access, storage: Storage) -> Value {
        let (pointer, field) = self.locate(access, storage);
        self.compute(Op::Read(field), storage.ty(), &[pointer])
    }

    fn write_far(&mut self, access: Access, storage: Storage, value: Value) {
        let (pointer, field) = self.locate(access, storage);
        self.emit(Op::Write(field), None, &[pointer, value]);
    }

    /// The bare address of `start` in a memory, after a check that so many bytes follow there.
    pub fn checked_bytes(&mut self, memory: u32, start: Value, length: u64) -> Value {
        let reach = self.constant(Type::I64, length);
        self.compute(Op::Locate(memory), Type::I64, &[start, reach])
    }

    /// Pops an address, and finds the place that an access to it touches.
    fn locate(&mut self, access: Access, storage: Storage) -> (Value, Field) {
        let (Access { memory, offset }, reach) = (access, access.reach(storage.width()));
        let start = self.pop();
        let pointer = self.checked_bytes(memory, start, reach);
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

//! The instructions that x86-64 has for each operation. [`crate::machine::select`] walks the function.

mod atomic;
mod condition;
mod division;
mod float;
mod generic;
mod int128;
mod integer;
mod memory;
mod objects;
mod rules;
mod shuffles;
mod vector;
mod wide;

use super::assembler::{Extension, Size};
use super::instruction::{Op, SourceOperand};
use crate::ir::{self, Value};
use crate::machine::Role;
use crate::machine::select::{self, as_binary};
use crate::wasm::{BinaryOp, Type, UnaryOp};

type Selector<'f> = select::Selector<'f, Op>;

impl<'f> Selector<'f> {
    fn select_own(&mut self, inst: &'f ir::Inst<'f>) {
        let args = &*inst.args;
        match inst.op {
            ir::Op::Unary(op) => {
                let dest = self.dest(inst, op.result());
                match op {
                    _ if op.is_test() => self.set(dest),
                    _ if op.operand().is_float() || op.result().is_float() => self.float_unary(op, dest, args[0]),
                    _ => self.integer_unary(op, dest, args[0]),
                }
            }
            ir::Op::Binary(op) => {
                let dest = self.dest(inst, op.result());
                match op {
                    _ if op.is_test() => self.set(dest),
                    _ if op.operand().is_float() => self.float_binary(op, dest, args[0], args[1]),
                    _ if self.int128(op, dest, args[0], args[1]) => {}
                    _ if self.by_rule(op, dest, args[0], args[1]) => {}
                    _ if op.can_trap() => self.divide(op, dest, args[0], args[1]),
                    _ => self.integer_binary(op, Size::of(op.operand()), dest, args[0], args[1]),
                }
            }
            ir::Op::Select => {
                let dest = self.dest(inst, self.values[args[0]].ty);
                self.choose(dest, args[0], args[1], args[2]);
            }
            ir::Op::Load(op, offset) => {
                let dest = self.dest(inst, op.ty());
                self.load(op, dest, args[0], offset);
            }
            ir::Op::Store(op, offset) => self.store(op, args[0], offset, args[1]),
            ir::Op::Atomic(op, memory) => self.atomic(op, memory, inst),
            ir::Op::Vector(op, lane) => {
                let dest = self.dest(inst, op.result());
                self.vector(op, lane, dest, args);
            }
            ir::Op::VectorLoad(offset) => {
                let dest = self.dest(inst, Type::V128);
                self.load_extended(Extension::Zero(Size::Vector), dest, args[0], offset);
            }
            ir::Op::VectorStore(offset) => self.store_low(Size::Vector, args[0], offset, args[1]),
            ir::Op::Wide(wide) => self.wide(wide, inst),
            ir::Op::Read(field) => {
                let (dest, place) = (self.dest(inst, field.storage.ty()), self.scalable(field, args));
                self.read_field(dest, field, &place);
            }
            ir::Op::Write(field) => {
                let args = self.scalable(field, args);
                self.write_field(field, &args);
            }
            ir::Op::Nearby(distance) => {
                let (dest, distance) = (self.dest(inst, Type::I32), self.constant(distance.cast_unsigned().into()));
                self.integer_binary(BinaryOp::I32Add, Size::Dword, dest, args[0], distance);
            }
            ir::Op::Barrier(field) => self.barrier(field, args),
            ir::Op::TrapIf(code) => {
                // The check and a load that it took in would trap at different places.
                self.movable = None;
                let test = self.test(args[0]);
                self.push(Op::TrapIf { test, code });
            }
            ir::Op::Charge => {
                let units = self.stored(args[0], Size::Qword);
                self.push(Op::Charge(units));
            }
            ir::Op::Branch { .. } => {
                let test = self.test(args[0]);
                self.push(Op::Branch(test));
            }
            op => unreachable!("{op:?} is selected for every processor"),
        }
    }

    /// The low `size` bytes of a constant, as an immediate that extends to them.
    fn immediate(&self, value: Value, size: Size) -> Option<i32> {
        let bits = self.values.bits(value)?;
        let unused = 64 - size.bits();
        i32::try_from((bits << unused) as i64 >> unused).ok()
    }

    /// The low `size` bytes of a value as an immediate, as memory, or in the given role.
    fn source(&mut self, value: Value, size: Size, role: Role) -> SourceOperand {
        match self.immediate(value, size) {
            Some(immediate) => SourceOperand::Immediate(immediate),
            None => self.memory_or_operand(value, size, role),
        }
    }

    /// A value with the same low `size` bytes, which may need less work.
    fn narrowed(&self, value: Value, size: Size) -> Value {
        match self.foldable(value) {
            Some(inst) if size <= Size::Dword && inst.op == ir::Op::Unary(UnaryOp::I32WrapI64) => inst.args[0],
            _ => value,
        }
    }
}

//! The instructions that AArch64 has for each operation. [`crate::machine::select`] walks the function.

mod atomic;
mod condition;
mod float;
mod generic;
mod integer;
mod memory;
mod operand;
mod shuffles;
mod vector;

use super::assembler::{Arithmetic, Logic, Opcode, Transfer, Width};
use super::instruction::{Field, Op};
use crate::ir::{self, Value, Wide};
use crate::machine::Role;
use crate::machine::select;
use crate::wasm::{Type, UnaryOp};

type Selector<'f> = select::Selector<'f, Op>;

impl<'f> Selector<'f> {
    fn select_own(&mut self, inst: &'f ir::Inst<'f>) {
        let args = &*inst.args;
        match inst.op {
            ir::Op::Unary(op) => {
                let dest = self.dest(inst, op.result());
                match op {
                    _ if op.is_test() => self.set(dest, inst),
                    _ if op.operand().is_float() || op.result().is_float() => self.float_unary(op, dest, args[0]),
                    _ => self.integer_unary(op, dest, args[0]),
                }
            }
            ir::Op::Binary(op) => {
                let dest = self.dest(inst, op.result());
                match op {
                    _ if op.is_test() => self.set(dest, inst),
                    _ if op.operand().is_float() => self.float_binary(op, dest, args[0], args[1]),
                    _ if op.can_trap() => self.divide(op, dest, args[0], args[1]),
                    _ => self.integer_binary(op, Width::of(op.operand()), dest, args[0], args[1]),
                }
            }
            ir::Op::Select => {
                let dest = self.dest(inst, self.values[args[0]].ty);
                self.choose(dest, args[0], args[1], args[2]);
            }
            ir::Op::Load(op, offset) => {
                let (dest, bytes) = (self.dest(inst, op.ty()), op.width() as u8);
                let transfer = if op.is_signed() {
                    Transfer::LoadSigned(bytes, Width::of(op.ty()))
                } else {
                    Transfer::Load(bytes)
                };
                let address = self.address(args[0], offset, bytes);
                self.load(transfer, dest, address);
            }
            ir::Op::VectorLoad(offset) => {
                let (dest, address) = (self.dest(inst, Type::V128), self.address(args[0], offset, 16));
                self.load(Transfer::Load(16), dest, address);
            }
            ir::Op::Store(op, offset) => {
                let address = self.address(args[0], offset, op.width() as u8);
                self.store(op.width() as u8, address, args[1]);
            }
            ir::Op::VectorStore(offset) => {
                let address = self.address(args[0], offset, 16);
                self.store(16, address, args[1]);
            }
            ir::Op::Read(field) => {
                let (dest, address) = (self.dest(inst, field.storage.ty()), self.field_address(field, args));
                self.load(Transfer::Load(field.storage.width() as u8), dest, address);
            }
            ir::Op::Write(field) => {
                let (&value, place) = args.split_last().expect("a write has a value");
                let address = self.field_address(field, place);
                self.store(field.storage.width() as u8, address, value);
            }
            ir::Op::Barrier(field) => self.barrier(field, args),
            ir::Op::Atomic(op, memory) => self.atomic(op, memory, inst),
            ir::Op::Vector(op, lane) => {
                let dest = self.dest(inst, op.result());
                self.vector(op, lane, dest, args);
            }
            ir::Op::Wide(wide) => self.wide(wide, inst),
            ir::Op::TrapIf(code) => {
                let test = self.test(args[0]);
                self.push(Op::TrapIf { test, code });
            }
            ir::Op::Charge => {
                let (opcode, units) = self.with_operand(Arithmetic::Subs, Width::X, args[0]);
                let units = units.map_or(Field::Unused, |units| self.input(units, Role::Use));
                self.push(Op::Charge { opcode, units });
            }
            ir::Op::Branch { .. } => {
                let test = self.test(args[0]);
                self.push(Op::Branch(test));
            }
            op => unreachable!("{op:?} is selected for every processor, or is not made for this one"),
        }
    }

    /// The operations of a loop that was vectorized for registers of 16 bytes.
    fn wide(&mut self, wide: Wide, inst: &ir::Inst) {
        match (wide, inst.dest, &*inst.args) {
            (Wide::End, ..) => {}
            (Wide::Load(bytes, offset), Some(dest), place) => {
                let address = self.checked_address(place, offset);
                self.load(Transfer::Load(bytes), dest, address);
            }
            (Wide::Store(bytes, offset), _, [place @ .., value]) => {
                let address = self.checked_address(place, offset);
                self.store(bytes, address, *value);
            }
            (Wide::Extend { from, to, signed }, Some(dest), &[source]) => {
                self.extend_lanes(from, to, signed, dest, source)
            }
            (Wide::MemoryLength, Some(dest), _) => {
                let length = self.length_word(0, None);
                self.read_word(dest, length);
            }
            (Wide::Fuel, Some(dest), _) => {
                let (opcode, dest) = (Opcode::plain_logic(Logic::Or, Width::X), self.operand(dest, Role::Def));
                self.push(Op::Plain { opcode, dest, inputs: [Field::Zero, Field::Fuel, Field::Unused] });
            }
            _ => unreachable!("{wide:?} needs registers of 32 bytes"),
        }
    }

    /// One instruction.
    fn plain(&mut self, opcode: Opcode, dest: Value, inputs: &[Value]) {
        let inputs = self.inputs(opcode, inputs, Role::Use);
        let dest = self.operand(dest, Role::Def);
        self.push(Op::Plain { opcode, dest, inputs });
    }

    /// The same with a new integer as its result.
    fn integer(&mut self, opcode: Opcode, inputs: &[Value]) -> Value {
        let dest = self.temporary();
        self.plain(opcode, dest, inputs);
        dest
    }

    /// The same with a new vector.
    fn lanes(&mut self, opcode: Opcode, inputs: &[Value]) -> Value {
        let dest = self.values.temporary(Type::V128);
        self.plain(opcode, dest, inputs);
        dest
    }

    /// One instruction that changes `initial` into its result.
    fn in_place(&mut self, opcode: Opcode, dest: Value, initial: Value, inputs: &[Value]) {
        let initial = self.operand(initial, Role::UseOrSlot);
        let inputs = self.inputs(opcode, inputs, Role::LateUse);
        let dest = self.operand(dest, Role::DefInPlace);
        self.push(Op::InPlace { opcode, dest, initial, inputs });
    }

    fn inputs<const N: usize>(&mut self, opcode: Opcode, values: &[Value], role: Role) -> [Field; N] {
        std::array::from_fn(|index| match values.get(index) {
            None => Field::Unused,
            Some(&value) if index == 0 && opcode.reads_stack_pointer() => Field::Operand(self.operand(value, role)),
            Some(&value) => self.input(value, role),
        })
    }

    /// An integer that is zero needs no register.
    fn input(&mut self, value: Value, role: Role) -> Field {
        let is_zero = self.values.bits(value) == Some(0) && !self.values[value].ty.is_float();
        if is_zero { Field::Zero } else { Field::Operand(self.operand(value, role)) }
    }

    /// A value that is the same to an operation of this width, and may need less work.
    fn narrowed(&self, value: Value, width: Width) -> Value {
        match self.foldable(value) {
            Some(inst) if width == Width::W && inst.op == ir::Op::Unary(UnaryOp::I32WrapI64) => inst.args[0],
            _ => value,
        }
    }

    /// The bits of a constant that an operation of this width reads.
    fn number(&self, value: Value, width: Width) -> Option<u64> {
        Some(self.values.bits(value)? & width.mask())
    }
}

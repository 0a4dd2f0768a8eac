//! What an instruction can do to its last operand on the way: shift it, extend it or invert it.
//!
//! An `i32` and a small `i64` may stand for each other, so only an operation of the instruction's own width is taken in. None of those
//! has an effect, so it does not matter where, or how often, it is done.

use super::Selector;
use crate::ir::{self, Value};
use crate::isa::aarch64::assembler::{Arithmetic, Extension, Logic, Opcode, Shift, Width};
use crate::machine::select::as_binary;
use crate::wasm::BinaryOp::{self, *};
use crate::wasm::UnaryOp::*;

impl Selector<'_> {
    /// An addition or a subtraction of a value, and what is left of that to be its second input.
    pub(super) fn with_operand(&self, op: Arithmetic, width: Width, value: Value) -> (Opcode, Option<Value>) {
        if let Some(opcode) =
            self.number(value, width).and_then(|number| Opcode::arithmetic_immediate(op, width, number))
        {
            return (opcode, None);
        }
        let (source, shift, count) =
            self.shifted(value, width).filter(|it| it.1 != Shift::Rotate).unwrap_or((value, Shift::Left, 0));
        match self.extended(source, width).filter(|_| shift == Shift::Left && count <= 4) {
            Some((source, extension)) => (Opcode::extending(op, width, extension, count), Some(source)),
            None => (Opcode::arithmetic(op, width, shift, count), Some(self.narrowed(source, width))),
        }
    }

    /// The same for a logical operation.
    pub(super) fn with_mask(&self, op: Logic, width: Width, value: Value) -> (Opcode, Option<Value>) {
        if let Some(opcode) = self.number(value, width).and_then(|mask| Opcode::logic_immediate(op, width, mask)) {
            return (opcode, None);
        }
        let inverted = self.inverted(value, width);
        let value = inverted.unwrap_or(value);
        let (source, shift, count) = self.shifted(value, width).unwrap_or((value, Shift::Left, 0));
        (Opcode::logic(op, width, inverted.is_some(), shift, count), Some(self.narrowed(source, width)))
    }

    /// Whether an addition gains by having a value as its last operand.
    pub(super) fn suits_arithmetic(&self, value: Value, width: Width) -> bool {
        self.with_operand(Arithmetic::Add, width, value).1 != Some(self.narrowed(value, width))
    }

    /// The operation of this width that makes a value, if its user may as well do it.
    pub(super) fn inner(&self, value: Value, width: Width) -> Option<(BinaryOp, Value, Value)> {
        self.foldable_binary(value).filter(|(op, ..)| Width::of(op.operand()) == width)
    }

    /// The same for one with a constant.
    pub(super) fn inner_with_number(&self, value: Value, width: Width) -> Option<(BinaryOp, Value, u64)> {
        let (op, left, right) = self.inner(value, width)?;
        Some((op, left, self.number(right, width)?))
    }

    /// A shift to the left by a few bits costs nothing, so each of its users in the block does it again.
    pub(super) fn shifted(&self, value: Value, width: Width) -> Option<(Value, Shift, u32)> {
        let (block, inst) = self.facts.get(ir::Id::index(value))?.definition?;
        let (op, source, count) = as_binary(inst).filter(|(op, ..)| Width::of(op.operand()) == width)?;
        let count = self.values.bits(count)? as u32 % width.bits();
        let (shift, count) = match op {
            I32Shl | I64Shl => (Shift::Left, count),
            I32ShrU | I64ShrU => (Shift::Right, count),
            I32ShrS | I64ShrS => (Shift::RightSigned, count),
            I32Rotr | I64Rotr => (Shift::Rotate, count),
            I32Rotl | I64Rotl => (Shift::Rotate, count.wrapping_neg() % width.bits()),
            _ => return None,
        };
        let is_free = shift == Shift::Left && count <= 4 && block == self.block;
        (is_free || self.foldable(value).is_some()).then_some((source, shift, count))
    }

    pub(super) fn extended(&self, value: Value, width: Width) -> Option<(Value, Extension)> {
        let inst = self.foldable(value).filter(|inst| inst.op.result().map(Width::of) == Some(width))?;
        let (bytes, signed) = match inst.op {
            ir::Op::Unary(I32Extend8S | I64Extend8S) => (1, true),
            ir::Op::Unary(I32Extend16S | I64Extend16S) => (2, true),
            ir::Op::Unary(I64Extend32S | I64ExtendI32S) => (4, true),
            ir::Op::Binary(I32And | I64And) => match self.number(inst.args[1], width)? {
                0xff => (1, false),
                0xffff => (2, false),
                0xffff_ffff if width == Width::X => (4, false),
                _ => return None,
            },
            _ => return None,
        };
        Some((self.narrowed(inst.args[0], Width::W), Extension { bytes, signed }))
    }

    pub(super) fn inverted(&self, value: Value, width: Width) -> Option<Value> {
        match self.inner_with_number(value, width)? {
            (I32Xor | I64Xor, source, mask) if mask == width.mask() => Some(source),
            _ => None,
        }
    }
}

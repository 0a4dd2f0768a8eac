//! Integer arithmetic. Each function computes the low `size` bytes of its result, and so reads no more of its operands.

use super::Selector;
use crate::ir::Value;
use crate::isa::x64::assembler::{AluOp, CountOp, Extension, ShiftOp, Size};
use crate::isa::x64::instruction::{Address, Base, Op, SourceOperand};
use crate::isa::x64::register::RCX;
use crate::machine::Role;
use crate::wasm::BinaryOp::{self, *};
use crate::wasm::UnaryOp::{self, *};

/// The operation, if it is one that can work on memory in place.
pub(super) fn alu_op(op: BinaryOp) -> Option<AluOp> {
    Some(match op {
        I32Add | I64Add => AluOp::Add,
        I32Sub | I64Sub => AluOp::Sub,
        I32And | I64And => AluOp::And,
        I32Or | I64Or => AluOp::Or,
        I32Xor | I64Xor => AluOp::Xor,
        _ => return None,
    })
}

/// A sum that one `lea` computes.
#[derive(Clone, Copy, Default)]
struct Sum {
    base: Option<Value>,
    index: Option<(Value, u8)>,
    displacement: i32,
    /// How many instructions besides the outermost addition it stands for.
    folded: u32,
}

impl Selector<'_> {
    pub(super) fn integer_unary(&mut self, op: UnaryOp, dest: Value, source: Value) {
        let size = Size::of(op.result());
        let count = match op {
            I32Clz | I64Clz => CountOp::Lzcnt,
            I32Ctz | I64Ctz => CountOp::Tzcnt,
            I32Popcnt | I64Popcnt => CountOp::Popcnt,
            I32Extend8S | I64Extend8S => return self.extend(Extension::Sign(Size::Byte, size), dest, source),
            I32Extend16S | I64Extend16S => return self.extend(Extension::Sign(Size::Word, size), dest, source),
            I64Extend32S | I64ExtendI32S => return self.extend(Extension::Sign(Size::Dword, size), dest, source),
            _ => return self.wrap(dest, source),
        };
        let source = self.operand(self.narrowed(source, size), Role::UseOrSlot);
        let dest = self.operand(dest, Role::DefInPlace);
        self.push(Op::Count { op: count, size, dest, source });
    }

    /// Where the low half of a result depends only on the low halves of the operands, computes just that.
    fn wrap(&mut self, dest: Value, source: Value) {
        match self.foldable_binary(source) {
            Some((op, left, right)) if alu_op(op).is_some() || op == I64Mul => {
                self.integer_binary(op, Size::Dword, dest, left, right);
            }
            _ => self.extend(Extension::Zero(Size::Dword), dest, source),
        }
    }

    pub(super) fn extend(&mut self, extension: Extension, dest: Value, source: Value) {
        let (Extension::Zero(size) | Extension::Sign(size, _)) = extension;
        let source = self.memory_or_operand(source, size, Role::UseOrSlot);
        let dest = self.operand(dest, Role::Def);
        self.push(Op::Move { extension, dest, source });
    }

    pub(super) fn integer_binary(&mut self, op: BinaryOp, size: Size, dest: Value, mut left: Value, mut right: Value) {
        if op.commutes() && (self.values.is_constant(left) || self.absorbable(left, size).is_some()) {
            (left, right) = if self.values.is_constant(right) { (left, right) } else { (right, left) };
        }
        let constant = self.values.bits(right).map(|bits| bits & size.mask());
        match (op, constant) {
            (I32Add | I64Add, _) => self.add(size, dest, left, right),
            (I32Sub | I64Sub, Some(bits)) => {
                let opposite = self.constant(bits.wrapping_neg());
                self.add(size, dest, left, opposite);
            }
            (I32Sub | I64Sub, _) if self.immediate(left, size) == Some(0) => self.negate(size, dest, right),
            (I32Sub | I64Sub, _) => self.alu(AluOp::Sub, size, dest, left, right),
            (I32Mul | I64Mul, _) => self.multiply(size, dest, left, right),
            (I32And | I64And, _) => self.and(size, dest, left, right),
            (I32Or | I64Or, _) => self.alu(AluOp::Or, size, dest, left, right),
            (I32Xor | I64Xor, _) => self.alu(AluOp::Xor, size, dest, left, right),
            (I32Shl | I64Shl, _) => self.shift(ShiftOp::Shl, size, dest, left, right),
            (I32ShrU | I64ShrU, _) => self.shift(ShiftOp::Shr, size, dest, left, right),
            (I32ShrS | I64ShrS, _) => self.shift(ShiftOp::Sar, size, dest, left, right),
            (I32Rotl | I64Rotl, _) => self.shift(ShiftOp::Rol, size, dest, left, right),
            (I32Rotr | I64Rotr, _) => self.shift(ShiftOp::Ror, size, dest, left, right),
            _ => unreachable!("{op:?} is a test, a division or not on integers"),
        }
    }

    pub(super) fn alu(&mut self, op: AluOp, size: Size, dest: Value, left: Value, right: Value) {
        let left = self.operand(self.narrowed(left, size), Role::UseOrSlot);
        let right = self.source(right, size, if op == AluOp::Sub { Role::LateUseOrSlot } else { Role::UseOrSlot });
        let dest = self.operand(dest, Role::DefInPlace);
        self.push(Op::Alu { op, size, dest, left, right });
    }

    pub(super) fn negate(&mut self, size: Size, dest: Value, source: Value) {
        let source = self.operand(self.narrowed(source, size), Role::UseOrSlot);
        let dest = self.operand(dest, Role::DefInPlace);
        self.push(Op::Negate { size, dest, source });
    }

    fn add(&mut self, size: Size, dest: Value, left: Value, right: Value) {
        let sum =
            [(true, true), (true, false), (false, true), (false, false)].into_iter().find_map(|(first, second)| {
                let sum = self.with_term(Sum::default(), left, size, first)?;
                self.with_term(sum, right, size, second)
            });
        match sum {
            Some(sum) if sum.folded > 0 && self.absorbable(right, size).is_none() => self.lea(size, dest, sum),
            _ => self.alu(AluOp::Add, size, dest, left, right),
        }
    }

    /// `sum + term`, if that is still one `lea`. A term that is itself a sum is taken apart if `opens`.
    fn with_term(&self, mut sum: Sum, term: Value, size: Size, opens: bool) -> Option<Sum> {
        if let Some(immediate) = self.immediate(term, size) {
            return Some(Sum { displacement: sum.displacement.checked_add(immediate)?, ..sum });
        }
        let term = self.narrowed(term, size);
        let inner = self.foldable_binary(term).filter(|(op, ..)| Size::of(op.operand()) >= size);
        match (inner, inner.and_then(|(_, _, right)| self.values.bits(right))) {
            (Some((op @ (I32Add | I64Add), left, right)), _)
                if opens && self.split_carry(op, left, right).is_none() =>
            {
                sum.folded += 1;
                return self.with_term(self.with_term(sum, left, size, false)?, right, size, false);
            }
            (Some((I32Shl | I64Shl, index, _)), Some(scale @ 1..=3)) if sum.index.is_none() => {
                sum.folded += 1;
                sum.index = Some((self.narrowed(index, size), scale as u8));
            }
            _ if sum.base.is_none() => sum.base = Some(term),
            _ if sum.index.is_none() => sum.index = Some((term, 0)),
            _ => return None,
        }
        Some(sum)
    }

    fn lea(&mut self, size: Size, dest: Value, sum: Sum) {
        let base = sum.base.map_or(Base::Zero, |base| Base::Operand(self.operand(base, Role::Use)));
        let index = sum.index.map(|(index, _)| self.operand(index, Role::Use));
        let scale = sum.index.map_or(0, |(_, scale)| scale);
        let dest = self.operand(dest, Role::Def);
        self.push(Op::Lea { size, dest, address: Address { base, index, scale, displacement: sum.displacement } });
    }

    pub(super) fn multiply(&mut self, size: Size, dest: Value, left: Value, right: Value) {
        let (left, right) = match self.values.bits(right).map(|bits| bits & size.mask()) {
            Some(factor) if factor.is_power_of_two() => {
                return self.shift_by(ShiftOp::Shl, size, dest, left, factor.ilog2());
            }
            Some(factor @ (3 | 5 | 9)) => {
                let left = self.narrowed(left, size);
                let sum = Sum { base: Some(left), index: Some((left, factor.ilog2() as u8)), ..Sum::default() };
                return self.lea(size, dest, sum);
            }
            _ => match self.immediate(right, size) {
                Some(factor) => (self.memory_or_operand(left, size, Role::UseOrSlot), SourceOperand::Immediate(factor)),
                None => {
                    let left = self.operand(self.narrowed(left, size), Role::UseOrSlot);
                    (SourceOperand::Operand(left), self.memory_or_operand(right, size, Role::UseOrSlot))
                }
            },
        };
        let dest =
            self.operand(dest, if matches!(right, SourceOperand::Immediate(_)) { Role::Def } else { Role::DefInPlace });
        self.push(Op::Multiply { size, dest, left, right });
    }

    pub(super) fn and(&mut self, size: Size, dest: Value, left: Value, right: Value) {
        match self.values.bits(right).map(|bits| bits & size.mask()) {
            Some(0xff) => return self.extend(Extension::Zero(Size::Byte), dest, left),
            Some(0xffff) => return self.extend(Extension::Zero(Size::Word), dest, left),
            Some(0xffff_ffff) => return self.extend(Extension::Zero(Size::Dword), dest, left),
            Some(mask) => {
                return self.alu(AluOp::And, if mask >> 32 == 0 { Size::Dword } else { size }, dest, left, right);
            }
            None => {}
        }
        for (inverted, other) in [(left, right), (right, left)] {
            if let Some((op @ (I32Xor | I64Xor), inverted, ones)) = self.foldable_binary(inverted)
                && Size::of(op.operand()) == size
                && self.immediate(ones, size) == Some(-1)
            {
                let inverted = self.operand(inverted, Role::Use);
                let other = self.memory_or_operand(other, size, Role::UseOrSlot);
                let dest = self.operand(dest, Role::Def);
                return self.push(Op::AndNot { size, dest, inverted, other });
            }
        }
        self.alu(AluOp::And, size, dest, left, right);
    }

    fn shift(&mut self, op: ShiftOp, size: Size, dest: Value, source: Value, mut count: Value) {
        let significant = u64::from(size.bits() - 1);
        if let Some(count) = self.values.bits(count) {
            return self.shift_by(op, size, dest, source, (count & significant) as u32);
        }
        // The machine masks the count as Wasm does.
        if let Some((I32And | I64And, unmasked, mask)) = self.foldable_binary(count)
            && self.values.bits(mask).is_some_and(|mask| mask & significant == significant)
        {
            count = unmasked;
        }
        let rotates = matches!(op, ShiftOp::Rol | ShiftOp::Ror);
        let source = self.operand(self.narrowed(source, size), Role::UseOrSlot);
        let count = self.narrowed(count, Size::Byte);
        let count = SourceOperand::Operand(self.operand(count, if rotates { Role::FixedUse(RCX) } else { Role::Use }));
        let dest = self.operand(dest, if rotates { Role::DefInPlace } else { Role::Def });
        self.push(Op::Shift { op, size, dest, source, count });
    }

    pub(super) fn shift_by(&mut self, op: ShiftOp, size: Size, dest: Value, source: Value, count: u32) {
        if count == 0 {
            return self.extend(Extension::Zero(size), dest, source);
        }
        let source = self.operand(self.narrowed(source, size), Role::UseOrSlot);
        let dest =
            self.operand(dest, if matches!(op, ShiftOp::Rol | ShiftOp::Ror) { Role::Def } else { Role::DefInPlace });
        self.push(Op::Shift { op, size, dest, source, count: SourceOperand::Immediate(count as i32) });
    }
}

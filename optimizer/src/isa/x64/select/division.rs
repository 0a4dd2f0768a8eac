//! Division. By a constant it is a multiplication with a reciprocal that was rounded up, and is exact where the
//! rounding error, times the largest dividend, stays below one unit of the result.

use super::Selector;
use crate::ir::Value;
use crate::isa::x64::assembler::{AluOp, Extension, ShiftOp, Size};
use crate::isa::x64::instruction::Op;
use crate::isa::x64::register::{RAX, RDX};
use crate::machine::Role;
use crate::processor::RegSet;
use crate::wasm::BinaryOp::{self, *};

const DIVIDEND: RegSet = RegSet::of(&[RAX, RDX]);

impl Selector<'_> {
    pub(super) fn divide(&mut self, op: BinaryOp, dest: Value, dividend: Value, divisor: Value) {
        let size = Size::of(op.operand());
        let signed = matches!(op, I32DivS | I32RemS | I64DivS | I64RemS);
        let remainder = matches!(op, I32RemS | I32RemU | I64RemS | I64RemU);
        let bits = self.values.bits(divisor).unwrap_or(0);
        let is_negative = signed && bits >> (size.bits() - 1) != 0;
        let magnitude = if is_negative { bits.wrapping_neg() & size.mask() } else { bits };
        if magnitude < 2 {
            self.operand(dividend, Role::FixedUse(RAX));
            let divisor = self.operand(divisor, Role::LateUseOrSlot);
            self.operand(dest, Role::FixedDef(if remainder { RDX } else { RAX }));
            self.clobbers |= DIVIDEND;
            return self.push(Op::Divide { size, signed, remainder, divisor });
        }

        // The dividend is read several times, so a load must stay a load.
        self.movable = None;
        if remainder && !signed && magnitude.is_power_of_two() {
            let mask = self.constant(magnitude - 1);
            return self.and(size, dest, dividend, mask);
        }
        let quotient = if remainder || is_negative { self.temporary() } else { dest };
        if signed {
            self.signed_quotient(size, quotient, dividend, magnitude);
        } else {
            self.unsigned_quotient(size, quotient, dividend, magnitude);
        }
        if remainder {
            let (multiple, factor) = (self.temporary(), self.constant(magnitude));
            self.multiply(size, multiple, quotient, factor);
            self.alu(AluOp::Sub, size, dest, dividend, multiple);
        } else if is_negative {
            self.negate(size, dest, quotient);
        }
    }

    fn unsigned_quotient(&mut self, size: Size, dest: Value, dividend: Value, divisor: u64) {
        let log = divisor.ilog2();
        if divisor.is_power_of_two() {
            return self.shift_by(ShiftOp::Shr, size, dest, dividend, log);
        }
        let (scale, divisor) = (1u128 << (size.bits() + log), u128::from(divisor));
        let reciprocal = scale.div_ceil(divisor);
        let is_exact = reciprocal * divisor - scale <= 1 << log;
        let product = self.temporary();
        match (size, is_exact) {
            (Size::Dword, true) => {
                let factor = self.constant(reciprocal as u64);
                self.multiply(Size::Qword, product, dividend, factor);
                self.shift_by(ShiftOp::Shr, Size::Qword, dest, product, 32 + log);
            }
            (Size::Dword, false) => self.multiply_high(false, dest, dividend, (1u128 << 64).div_ceil(divisor) as u64),
            (_, true) => {
                self.multiply_high(false, product, dividend, reciprocal as u64);
                self.shift_by(ShiftOp::Shr, size, dest, product, log);
            }
            (_, false) => {
                // The reciprocal needs 65 bits. Its top bit adds the dividend, here halved so as not to overflow.
                let low = (((2 << log) - divisor) << 64) / divisor + 1;
                let [difference, half, sum] = [(); 3].map(|()| self.temporary());
                self.multiply_high(false, product, dividend, low as u64);
                self.alu(AluOp::Sub, size, difference, dividend, product);
                self.shift_by(ShiftOp::Shr, size, half, difference, 1);
                self.alu(AluOp::Add, size, sum, half, product);
                self.shift_by(ShiftOp::Shr, size, dest, sum, log);
            }
        }
    }

    fn signed_quotient(&mut self, size: Size, dest: Value, dividend: Value, divisor: u64) {
        let log = divisor.ilog2();
        let [sign, first, second, floor] = [(); 4].map(|()| self.temporary());
        if divisor.is_power_of_two() {
            // A shift rounds down, so a negative dividend is first raised by one less than the divisor.
            self.shift_by(ShiftOp::Sar, size, sign, dividend, size.bits() - 1);
            self.shift_by(ShiftOp::Shr, size, first, sign, size.bits() - log);
            self.alu(AluOp::Add, size, second, first, dividend);
            return self.shift_by(ShiftOp::Sar, size, dest, second, log);
        }
        let reciprocal = ((1u128 << (size.bits() + log)) / u128::from(divisor) + 1) as u64;
        if size == Size::Dword {
            let factor = self.constant(reciprocal);
            self.extend(Extension::Sign(size, Size::Qword), first, dividend);
            self.multiply(Size::Qword, second, first, factor);
            self.shift_by(ShiftOp::Sar, Size::Qword, floor, second, 32 + log);
        } else {
            // Read as signed, the reciprocal is too small by 2^64.
            self.multiply_high(true, first, dividend, reciprocal);
            self.alu(AluOp::Add, size, second, first, dividend);
            self.shift_by(ShiftOp::Sar, size, floor, second, log);
        }
        self.shift_by(ShiftOp::Sar, size, sign, dividend, size.bits() - 1);
        self.alu(AluOp::Sub, size, dest, floor, sign);
    }

    fn multiply_high(&mut self, signed: bool, dest: Value, value: Value, factor: u64) {
        let factor = self.constant(factor);
        self.operand(factor, Role::FixedUse(RAX));
        let right = self.operand(value, Role::UseOrSlot);
        self.operand(dest, Role::FixedDef(RDX));
        self.push(Op::MultiplyHigh { signed, right });
    }
}

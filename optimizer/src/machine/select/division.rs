//! Division by a constant. It is a multiplication with a reciprocal that was rounded up, and is exact where the
//! rounding error, times the largest dividend, stays below one unit of the result.

use super::{Select, Selector};
use crate::ir::Value;
use crate::wasm::BinaryOp::{self, *};
use crate::wasm::{Type, UnaryOp};

/// The operations on integers of one width.
#[derive(Clone, Copy)]
struct Width {
    bits: u32,
    add: BinaryOp,
    subtract: BinaryOp,
    and: BinaryOp,
    shift: BinaryOp,
    shift_signed: BinaryOp,
}

const NARROW: Width =
    Width { bits: 32, add: I32Add, subtract: I32Sub, and: I32And, shift: I32ShrU, shift_signed: I32ShrS };
const WIDE: Width =
    Width { bits: 64, add: I64Add, subtract: I64Sub, and: I64And, shift: I64ShrU, shift_signed: I64ShrS };

impl<Op: Select> Selector<'_, Op> {
    /// Selects a division or a remainder, if its divisor is a constant for which it cannot trap.
    pub fn divide_by_constant(&mut self, op: BinaryOp, dest: Value, dividend: Value, divisor: Value) -> bool {
        let width = if op.operand() == Type::I64 { WIDE } else { NARROW };
        let signed = matches!(op, I32DivS | I32RemS | I64DivS | I64RemS);
        let remainder = matches!(op, I32RemS | I32RemU | I64RemS | I64RemU);
        let bits = self.values.bits(divisor).unwrap_or(0);
        let is_negative = signed && bits >> (width.bits - 1) != 0;
        let magnitude = if is_negative { bits.wrapping_neg() & u64::MAX >> (64 - width.bits) } else { bits };
        if magnitude < 2 {
            return false;
        }
        // The dividend is read several times, so a load must stay a load.
        self.movable = None;
        if remainder && !signed && magnitude.is_power_of_two() {
            self.with_number(width.and, dest, dividend, magnitude - 1);
            return true;
        }
        let quotient = if remainder || is_negative { self.temporary() } else { dest };
        if signed {
            self.signed_quotient(width, quotient, dividend, magnitude);
        } else {
            self.unsigned_quotient(width, quotient, dividend, magnitude);
        }
        if remainder {
            let factor = self.constant(magnitude);
            Op::subtract_product(self, op.operand(), dest, dividend, [quotient, factor]);
        } else if is_negative {
            let zero = self.constant(0);
            Op::binary(self, width.subtract, dest, zero, quotient);
        }
        true
    }

    fn unsigned_quotient(&mut self, width: Width, dest: Value, dividend: Value, divisor: u64) {
        let log = divisor.ilog2();
        if divisor.is_power_of_two() {
            return self.with_number(width.shift, dest, dividend, log);
        }
        let (scale, divisor) = (1u128 << (width.bits + log), u128::from(divisor));
        let reciprocal = scale.div_ceil(divisor);
        let is_exact = reciprocal * divisor - scale <= 1 << log;
        let product = self.temporary();
        match (width.bits, is_exact) {
            (32, true) => {
                self.with_number(I64Mul, product, dividend, reciprocal as u64);
                self.with_number(I64ShrU, dest, product, 32 + log);
            }
            (32, false) => self.with_number(I64MulHighU, dest, dividend, (1u128 << 64).div_ceil(divisor) as u64),
            (_, true) => {
                self.with_number(I64MulHighU, product, dividend, reciprocal as u64);
                self.with_number(I64ShrU, dest, product, log);
            }
            (_, false) => {
                // The reciprocal needs 65 bits. Its top bit adds the dividend, here halved so as not to overflow.
                let low = (((2 << log) - divisor) << 64) / divisor + 1;
                self.with_number(I64MulHighU, product, dividend, low as u64);
                let (difference, half) = (self.combined(I64Sub, dividend, product), self.temporary());
                self.with_number(I64ShrU, half, difference, 1u32);
                let sum = self.combined(I64Add, half, product);
                self.with_number(I64ShrU, dest, sum, log);
            }
        }
    }

    fn signed_quotient(&mut self, width: Width, dest: Value, dividend: Value, divisor: u64) {
        let log = divisor.ilog2();
        let [sign, first, second, floor] = [(); 4].map(|()| self.temporary());
        if divisor.is_power_of_two() {
            // A shift rounds down, so a negative dividend is first raised by one less than the divisor.
            self.with_number(width.shift_signed, sign, dividend, width.bits - 1);
            self.with_number(width.shift, first, sign, width.bits - log);
            Op::binary(self, width.add, second, first, dividend);
            return self.with_number(width.shift_signed, dest, second, log);
        }
        let reciprocal = ((1u128 << (width.bits + log)) / u128::from(divisor) + 1) as u64;
        if width.bits == 32 {
            Op::unary(self, UnaryOp::I64ExtendI32S, first, dividend);
            self.with_number(I64Mul, second, first, reciprocal);
            self.with_number(I64ShrS, floor, second, 32 + log);
        } else {
            // Read as signed, the reciprocal is too small by 2^64.
            self.with_number(I64MulHighS, first, dividend, reciprocal);
            Op::binary(self, I64Add, second, first, dividend);
            self.with_number(I64ShrS, floor, second, log);
        }
        self.with_number(width.shift_signed, sign, dividend, width.bits - 1);
        Op::binary(self, width.subtract, dest, floor, sign);
    }

    fn with_number(&mut self, op: BinaryOp, dest: Value, left: Value, number: impl Into<u64>) {
        let right = self.constant(number.into());
        Op::binary(self, op, dest, left, right);
    }
}

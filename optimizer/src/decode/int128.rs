//! Arithmetic on 128 bits, as operations on the halves.
//!
//! Each half is a value of its own, so the passes fold a half that is constant and drop one that is unused. The low half
//! is computed just before the high one, where a back end finds it and can make one instruction of both.

use super::builder::Builder;
use crate::ir::Value;
use crate::wasm::BinaryOp::{self, *};
use crate::wasm::Int128Op;

impl Builder<'_, '_> {
    pub fn int128(&mut self, op: Int128Op) {
        let halves = match op {
            Int128Op::I64Add128 => self.with_carry(I64Add, I64Carry),
            Int128Op::I64Sub128 => self.with_carry(I64Sub, I64Borrow),
            Int128Op::I64MulWideS => self.product(I64MulHighS),
            Int128Op::I64MulWideU => self.product(I64MulHighU),
        };
        self.stack.extend(halves);
    }

    fn with_carry(&mut self, op: BinaryOp, carry: BinaryOp) -> [Value; 2] {
        let (right_high, right_low, left_high, left_low) = (self.pop(), self.pop(), self.pop(), self.pop());
        let (high, carry) = (self.binary(op, left_high, right_high), self.binary(carry, left_low, right_low));
        [self.binary(op, left_low, right_low), self.binary(op, high, carry)]
    }

    fn product(&mut self, high: BinaryOp) -> [Value; 2] {
        let (right, left) = (self.pop(), self.pop());
        [I64Mul, high].map(|op| self.binary(op, left, right))
    }
}

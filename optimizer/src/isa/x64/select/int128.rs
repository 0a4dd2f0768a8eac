//! Arithmetic on 128 bits. The IR computes each half by itself, and the machine both at once.
//!
//! ```text
//! sum   = i64.add a_high, b_high
//! carry = i64.carry a_low, b_low        add a_low, b_low
//! low   = i64.add a_low, b_low          adc a_high, b_high
//! high  = i64.add sum, carry
//! ```
//!
//! The instruction for the high half takes over the low half's if that is close before it, and nothing between them
//! reads it. Both have no effects, so only the place where `low` is defined changes.

use super::{Selector, as_binary};
use crate::ir::Value;
use crate::isa::x64::assembler::{AluOp, Size};
use crate::isa::x64::instruction::{Op, SourceOperand};
use crate::isa::x64::register::{RAX, RDX};
use crate::machine::Role;
use crate::wasm::BinaryOp::{self, *};

/// How many instructions back a low half is looked for. It starts out as the last, and passes put few in between.
const LOW_HALF_WINDOW: usize = 4;

impl Selector<'_> {
    /// Selects an operation that gives or takes in a carry, or gives the high half of a product, if this is one.
    pub(super) fn int128(&mut self, op: BinaryOp, dest: Value, left: Value, right: Value) -> bool {
        match op {
            I64MulHighS | I64MulHighU => self.product(op == I64MulHighS, dest, left, right),
            I64Carry => {
                let zero = self.constant(0);
                self.with_carry(I64Add, dest, [left, right], [zero, zero]);
            }
            I64Borrow => {
                let (zero, all_ones) = (self.constant(0), self.temporary());
                self.with_carry(I64Sub, all_ones, [left, right], [zero, zero]);
                self.movable = None;
                self.negate(Size::Qword, dest, all_ones);
            }
            _ => {
                let Some((rest, lows)) = self.split_carry(op, left, right) else { return false };
                let highs = match self.foldable_binary(rest) {
                    Some((inner, a, b)) if inner == op && self.split_carry(op, a, b).is_none() => [a, b],
                    _ => [rest, self.constant(0)],
                };
                self.with_carry(op, dest, lows, highs);
            }
        }
        true
    }

    /// If `op` adds a carry or subtracts a borrow that nothing else reads: its other operand, and the carry's operands.
    pub(super) fn split_carry(&self, op: BinaryOp, left: Value, right: Value) -> Option<(Value, [Value; 2])> {
        let split = |wanted: BinaryOp, rest: Value, carry: Value| {
            self.foldable_binary(carry).filter(|&(op, ..)| op == wanted).map(|(_, a, b)| (rest, [a, b]))
        };
        match op {
            I64Add => split(I64Carry, left, right).or_else(|| split(I64Carry, right, left)),
            I64Sub => split(I64Borrow, left, right),
            _ => None,
        }
    }

    fn with_carry(&mut self, op: BinaryOp, high: Value, lows: [Value; 2], highs: [Value; 2]) {
        let low = self.absorb_low_half(op, lows);
        // Each result takes the register of its left operand where it can, and they are matched in this order.
        let left = [lows[0], highs[0]].map(|half| self.operand(half, Role::UseOrSlot));
        let right = [lows[1], highs[1]].map(|half| match self.immediate(half, Size::Qword) {
            Some(immediate) => SourceOperand::Immediate(immediate),
            None => SourceOperand::Operand(self.operand(half, Role::LateUseOrSlot)),
        });
        let dest = [low, high].map(|half| self.operand(half, Role::DefInPlace));
        self.push(Op::Alu128 { op: if op == I64Add { AluOp::Add } else { AluOp::Sub }, dest, left, right });
    }

    fn product(&mut self, signed: bool, high: Value, left: Value, right: Value) {
        let low = self.absorb_low_half(I64Mul, [left, right]);
        self.operand(left, Role::FixedUse(RAX));
        let right = self.operand(right, Role::UseOrSlot);
        self.operand(low, Role::FixedDef(RAX));
        self.operand(high, Role::FixedDef(RDX));
        self.push(Op::MultiplyHigh { signed, right });
    }

    /// The value that the instruction being selected is to define as `op` of these operands: the IR's own if that can be
    /// taken over, or else one that nothing reads.
    fn absorb_low_half(&mut self, op: BinaryOp, [left, right]: [Value; 2]) -> Value {
        let recent = &self.unwritten[self.unwritten.len().saturating_sub(LOW_HALF_WINDOW)..];
        let is_low = |found| found == Some((op, left, right)) || op.commutes() && found == Some((op, right, left));
        let low = recent.iter().rposition(|inst| is_low(as_binary(inst))).and_then(|position| {
            let low = recent[position].dest?;
            let is_read = recent[position..].iter().chain(self.current).any(|inst| inst.args.contains(&low));
            (!is_read && !self.facts[low].is_absorbed).then_some(low)
        });
        low.inspect(|&low| self.facts[low].is_absorbed = true).unwrap_or_else(|| self.temporary())
    }
}

//! Division, and the high half of a product.

use super::Selector;
use crate::ir::Value;
use crate::isa::x64::assembler::Size;
use crate::isa::x64::instruction::Op;
use crate::isa::x64::register::{RAX, RDX};
use crate::machine::Role;
use crate::processor::RegSet;
use crate::wasm::BinaryOp::{self, *};

const DIVIDEND: RegSet = RegSet::of(&[RAX, RDX]);

impl Selector<'_> {
    pub(super) fn divide(&mut self, op: BinaryOp, dest: Value, dividend: Value, divisor: Value) {
        if self.divide_by_constant(op, dest, dividend, divisor) {
            return;
        }
        let signed = matches!(op, I32DivS | I32RemS | I64DivS | I64RemS);
        let remainder = matches!(op, I32RemS | I32RemU | I64RemS | I64RemU);
        self.operand(dividend, Role::FixedUse(RAX));
        let divisor = self.operand(divisor, Role::LateUseOrSlot);
        self.operand(dest, Role::FixedDef(if remainder { RDX } else { RAX }));
        self.clobbers |= DIVIDEND;
        self.push(Op::Divide { size: Size::of(op.operand()), signed, remainder, divisor });
    }

    pub(super) fn multiply_high(&mut self, signed: bool, dest: Value, value: Value, factor: Value) {
        self.operand(factor, Role::FixedUse(RAX));
        let right = self.operand(value, Role::UseOrSlot);
        self.operand(dest, Role::FixedDef(RDX));
        self.push(Op::MultiplyHigh { signed, right });
    }
}

//! Fuel, which has a register of its own, and deadlines.

use super::Selector;
use super::memory::Word;
use crate::ir::Value;
use crate::isa::x64::assembler::{Condition, Size};
use crate::isa::x64::instruction::{Op, SourceOperand, Test, TestKind};
use crate::machine::Role;
use crate::wasm::TrapCode;

impl Selector<'_> {
    pub(super) fn charge(&mut self, units: Value) {
        let units = self.stored(units, Size::Qword);
        self.push(Op::Charge(units));
    }

    pub(super) fn check_deadline(&mut self) {
        let address = self.pointer(Word::InContext(self.layout.epoch));
        let epoch = self.pointer(Word::At(address, 0));
        let left = SourceOperand::Operand(self.operand(epoch, Role::Use));
        let right = SourceOperand::Memory(self.word_address(Word::InContext(self.layout.deadline)));
        let test = Test { kind: TestKind::Compare(Size::Qword), left, right, condition: Condition::AboveOrEqual };
        self.push(Op::TrapIf { test, code: TrapCode::Interrupt });
    }
}

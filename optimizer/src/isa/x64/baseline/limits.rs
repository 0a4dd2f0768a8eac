//! Fuel and deadlines, which are looked at just where tier 0 does.

use super::frame::Aside;
use super::{Compiler, in_context};
use crate::isa::x64::assembler::{AluOp, Condition, Rm, Size};
use crate::isa::x64::register::{FUEL, RAX};
use crate::wasm::{Instruction, Reader, TrapCode};

impl Compiler<'_> {
    /// Takes the fuel for the stretch that starts with `first`.
    pub(super) fn charge(&mut self, first: &Instruction, mut rest: Reader) -> Option<()> {
        // The interpreter runs a `throw`, and with it the charge for a stretch that it starts.
        if let Instruction::Throw(_) = first {
            return Some(());
        }
        let (mut length, mut has_ended) = (1, first.ends_stretch());
        while !has_ended {
            (length, has_ended) = (length + 1, rest.read().ok()??.1.ends_stretch());
        }
        self.asm.alu_immediate(AluOp::Sub, Size::Qword, FUEL, length);
        self.pause_if(Condition::Less, TrapCode::OutOfFuel);
        Some(())
    }

    fn pause_if(&mut self, condition: Condition, code: TrapCode) {
        let back = self.asm.label();
        let pause = self.aside(Aside::Pause { code, back });
        self.asm.jump_if(condition, pause);
        self.asm.bind(back);
    }

    pub(super) fn check_deadline(&mut self) {
        if self.module.has_deadline {
            self.asm.mov(Size::Qword, RAX, in_context(self.layout.epoch));
            self.asm.mov(Size::Qword, RAX, Rm::at(RAX, 0));
            self.asm.alu(AluOp::Cmp, Size::Qword, RAX, in_context(self.layout.deadline));
            self.pause_if(Condition::AboveOrEqual, TrapCode::Interrupt);
        }
    }
}

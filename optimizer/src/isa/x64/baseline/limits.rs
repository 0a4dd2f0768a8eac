//! Fuel and deadlines, which are looked at just where tier 0 does.

use super::Compiler;
use crate::isa::x64::assembler::{AluOp, Condition, Size};
use crate::isa::x64::register::RAX;
use crate::wasm::{Instruction, Reader, TrapCode};

impl Compiler<'_> {
    /// Takes the fuel for the stretch that starts with `first`, from this word of the globals.
    pub(super) fn charge(&mut self, fuel: u32, first: &Instruction, mut rest: Reader) -> Option<()> {
        // The interpreter runs a `throw`, and with it the charge for a stretch that it starts.
        if let Instruction::Throw(_) = first {
            return Some(());
        }
        let (mut length, mut has_ended) = (1, first.ends_stretch());
        while !has_ended {
            (length, has_ended) = (length + 1, rest.read().ok()??.1.ends_stretch());
        }
        let left = self.global(fuel);
        self.asm.alu_immediate(AluOp::Sub, Size::Qword, left, length);
        self.trap_if(Condition::Sign, TrapCode::OutOfFuel);
        Some(())
    }

    pub(super) fn check_deadline(&mut self) {
        let Some([epoch, deadline]) = self.module.deadline else { return };
        let epoch = self.global(epoch);
        self.asm.mov(Size::Qword, RAX, epoch);
        let deadline = self.global(deadline);
        self.asm.alu(AluOp::Cmp, Size::Qword, RAX, deadline);
        self.trap_if(Condition::AboveOrEqual, TrapCode::Interrupt);
    }
}

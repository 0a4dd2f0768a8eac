//! Vector instructions.

use super::Emitter;
use crate::x64::assembler::packed::Packed;
use crate::x64::machine::PackedOperands;
use crate::x64::register::Reg;

impl Emitter<'_> {
    pub(super) fn packed(&mut self, packed: Packed, operands: PackedOperands, immediate: Option<u8>) {
        let (field, second, rm) = match operands {
            PackedOperands::Plain { dest, left, right } => (self.reg(dest), left, self.rm(right)),
            PackedOperands::WithConstant { dest, left, constant } => {
                (self.reg(dest), left, self.asm.constant(self.input.code.vectors[constant as usize]))
            }
            PackedOperands::Shift { digit, dest, source } => (Reg::xmm(digit), Some(dest), self.rm(source)),
            PackedOperands::Extract { dest, source } => (self.reg(source), None, self.rm(dest)),
        };
        self.asm.packed(packed, field, second.map(|second| self.reg(second)), rm, immediate);
    }
}

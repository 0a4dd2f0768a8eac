//! Vector instructions.

use super::Emitter;
use crate::isa::x64::assembler::packed::Packed;
use crate::isa::x64::instruction::PackedOperands;
use crate::isa::x64::register::xmm;

impl Emitter<'_> {
    pub(super) fn packed(&mut self, packed: Packed, operands: PackedOperands, immediate: Option<u8>) {
        let (field, second, rm) = match operands {
            PackedOperands::Plain { dest, left, right } => (self.reg(dest), left, self.rm(right)),
            PackedOperands::WithConstant { dest, left, constant } => {
                let bits = self.selection.vectors[constant as usize];
                let constant = if packed.is_long() { self.asm.long_constant(bits) } else { self.asm.constant(bits) };
                (self.reg(dest), left, constant)
            }
            PackedOperands::Load { dest, left, address } => (self.reg(dest), left, self.address(address)),
            PackedOperands::Shift { digit, dest, source } => (xmm(digit), Some(dest), self.rm(source)),
            PackedOperands::Extract { dest, source } => (self.reg(source), None, self.rm(dest)),
        };
        self.asm.packed(packed, field, second.map(|second| self.reg(second)), rm, immediate);
    }
}

//! The instructions on single bits, which only the rules of selection ask for.

use super::{Field, Map, NONE, Opcode, Prefix, escaped};
use crate::isa::x64::assembler::{Assembler, Rm, Size};
use crate::isa::x64::register::{RAX, RBX, RCX, RDX};
use crate::processor::Reg;

/// Numbered by the opcode, or by the digit that is part of it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum BitOp {
    Blsr = 1,
    Blsmsk = 2,
    Blsi = 3,
    Bzhi = 0xf5,
    Bts = 0xab,
    Btr = 0xb3,
    Btc = 0xbb,
}

impl BitOp {
    /// Whether it changes its source, which then has to be in the destination before `place` is read.
    pub fn is_in_place(self) -> bool {
        matches!(self, Self::Bts | Self::Btr | Self::Btc)
    }
}

impl Assembler {
    pub fn bits(&mut self, op: BitOp, size: Size, dest: Reg, source: Rm, place: Option<Reg>) {
        let (opcode, wide) = (|byte| Opcode(Prefix::None, Map::X0F38, byte), size == Size::Qword);
        match place {
            Some(place) if op.is_in_place() => {
                if source != Rm::Reg(dest) {
                    self.mov(size, dest, source);
                }
                self.legacy(size, escaped(op as u8), Field::Reg(place), dest.into(), NONE);
            }
            Some(place) => self.vex(opcode(op as u8), wide, dest, place, source, NONE),
            None => {
                let digit = [RAX, RCX, RDX, RBX][op as usize];
                self.vex(opcode(0xf3), wide, digit, dest, source, NONE);
            }
        }
    }
}

//! The operand stack. Each depth has its slot and its register, so there is nothing to allocate.
//!
//! The registers are the six that carry arguments, in turn. A push puts the operand six below in its slot. So all but the top six
//! are always in their slots, and no step looks at more than those. `rax` and `r10` hold nothing between instructions.

use std::ops::Range;

use super::Compiler;
use crate::isa::x64::assembler::{AluOp, Condition, Extension, Rm, Size};
use crate::isa::x64::register::{ARGUMENTS, Encoded, RAX, RSP};
use crate::layout::WORD;
use crate::processor::Reg;

/// Where an operand is. In any place it has zeros above its bits.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Place {
    Slot,
    Register,
    /// In this local, which has not been written since.
    Local(u32),
    Constant(u64),
}

pub(super) fn register(depth: usize) -> Reg {
    ARGUMENTS[depth % ARGUMENTS.len()]
}

/// A slot of tier 0, by its index.
pub(super) fn slot(index: usize) -> Rm {
    Rm::at(RSP, index as i32 * WORD as i32)
}

impl Compiler<'_> {
    /// The depth of the top operand.
    pub(super) fn top(&self) -> usize {
        self.places.len() - 1
    }

    pub(super) fn slot_at(&self, depth: usize) -> Rm {
        slot(self.locals.len() + depth)
    }

    /// The depths below `end` whose operands may be outside their slots.
    fn tracked(&self, end: usize) -> Range<usize> {
        self.places.len().saturating_sub(ARGUMENTS.len())..end
    }

    #[inline]
    pub(super) fn push(&mut self, place: Place) {
        if let Some(below) = self.places.len().checked_sub(ARGUMENTS.len()) {
            self.spill(below);
        }
        self.places.push(place);
    }

    /// Pushes an operand that the caller is about to put in the register.
    pub(super) fn push_register(&mut self) -> Reg {
        self.push(Place::Register);
        register(self.top())
    }

    /// Replaces the operands from `depth` on with a result in that depth's register.
    pub(super) fn result_at(&mut self, depth: usize) {
        self.places.truncate(depth);
        self.places.push(Place::Register);
    }

    /// Makes the stack this high, with all in their slots, as every jump leaves them.
    pub(super) fn reset(&mut self, height: usize) {
        let tracked = self.tracked(self.places.len());
        self.places[tracked].fill(Place::Slot);
        self.places.resize(height, Place::Slot);
    }

    #[inline]
    pub(super) fn spill(&mut self, depth: usize) {
        if self.places[depth] != Place::Slot {
            self.write(self.slot_at(depth), depth);
            self.places[depth] = Place::Slot;
        }
    }

    /// Puts the operands below a depth in their slots.
    pub(super) fn spill_below(&mut self, end: usize) {
        self.tracked(end).for_each(|depth| self.spill(depth));
    }

    /// Copies an operand to a word, which is not addressed by `rax`.
    pub(super) fn write(&mut self, word: Rm, depth: usize) {
        match (self.places[depth], self.immediate(depth, Size::Qword)) {
            (_, Some(value)) => self.asm.store_immediate(Size::Qword, word, value),
            (Place::Register, _) => self.asm.store(Size::Qword, word, register(depth)),
            _ => {
                self.copy(Size::Qword, RAX, depth);
                self.asm.store(Size::Qword, word, RAX);
            }
        }
    }

    /// Copies an operand to a register of either kind. It keeps the flags, and for an `xmm` register may change `rax`.
    #[inline]
    pub(super) fn copy(&mut self, size: Size, dest: Reg, depth: usize) {
        match self.places[depth] {
            Place::Register if register(depth) == dest => {}
            Place::Register => self.asm.mov(size, dest, register(depth)),
            Place::Slot => self.asm.mov(size, dest, self.slot_at(depth)),
            Place::Local(local) => self.asm.mov(size, dest, slot(local as usize)),
            Place::Constant(bits) if dest.is_xmm() => {
                self.asm.mov_immediate(RAX, bits);
                self.asm.mov(size, dest, RAX);
            }
            Place::Constant(bits) => self.asm.mov_immediate(dest, bits),
        }
    }

    /// Brings an operand to its register.
    pub(super) fn fill(&mut self, size: Size, depth: usize) -> Reg {
        self.copy(size, register(depth), depth);
        self.places[depth] = Place::Register;
        register(depth)
    }

    /// Where an instruction can read an operand.
    pub(super) fn source(&mut self, depth: usize) -> Rm {
        match self.places[depth] {
            Place::Slot => self.slot_at(depth),
            Place::Local(local) => slot(local as usize),
            Place::Register | Place::Constant(_) => self.fill(Size::Qword, depth).into(),
        }
    }

    /// The operand as an immediate of an instruction of this size, if it can be one.
    pub(super) fn immediate(&self, depth: usize, size: Size) -> Option<i32> {
        let Place::Constant(bits) = self.places[depth] else { return None };
        if size == Size::Qword { i32::try_from(bits as i64).ok() } else { Some(bits as i32) }
    }

    /// Copies the top operand to a local.
    pub(super) fn tee(&mut self, local: u32) {
        for depth in self.tracked(self.top()) {
            if self.places[depth] == Place::Local(local) {
                self.fill(Size::Qword, depth);
            }
        }
        self.write(slot(local as usize), self.top());
    }

    /// The depth of the condition that is on top.
    pub(super) fn condition_depth(&self) -> usize {
        self.top() - usize::from(self.comparison.is_some())
    }

    /// Pops a condition, and tells by which flags it is true.
    pub(super) fn test(&mut self) -> Condition {
        let left = self.condition_depth();
        let comparison = self.comparison.take();
        let (condition, size) = comparison.unwrap_or((Condition::NotEqual, Size::Dword));
        match comparison.map_or(Some(0), |_| self.immediate(left + 1, size)) {
            Some(value) => match self.source(left) {
                Rm::Reg(register) if value == 0 => self.asm.test(size, register, register),
                source => self.asm.alu_immediate(AluOp::Cmp, size, source, value),
            },
            None => {
                let (left, right) = (self.fill(size, left), self.source(left + 1));
                self.asm.alu(AluOp::Cmp, size, left, right);
            }
        }
        self.places.truncate(left);
        condition
    }

    /// Turns the comparison that is on top into its result.
    pub(super) fn settle_comparison(&mut self) {
        let condition = self.test();
        let register = self.push_register();
        self.flag_to(register, condition);
    }

    /// Makes a register 1 if the condition holds, and otherwise 0.
    pub(super) fn flag_to(&mut self, dest: Reg, condition: Condition) {
        self.asm.set_if(condition, dest);
        self.asm.load(Extension::Zero(Size::Byte), dest, dest.into());
    }
}

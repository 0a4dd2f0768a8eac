//! The allocator's moves, and the slots of the frame.

use super::Emitter;
use crate::ir::Id;
use crate::isa::aarch64::assembler::neon::Bitwise;
use crate::isa::aarch64::assembler::{Transfer, Width};
use crate::isa::aarch64::register::{FRAME, SCRATCH, SLOT_SCRATCH, STACK, ZERO, is_vector};
use crate::machine::{Move, Place};
use crate::processor::Reg;
use crate::wasm::Type;

impl Emitter<'_> {
    /// Stores in a row only read registers, and loads in a row only read slots. So unless two write one place they can be put in the order
    /// of their slots, where neighbours become one instruction.
    pub(super) fn moves(&mut self, moves: &[Move]) {
        let access = |step: &Move| match *step {
            Move::Copy { to: Place::Slot(slot), from: Place::Reg(_), .. } => Some((true, slot)),
            Move::Copy { to: Place::Reg(_), from: Place::Slot(slot), .. } => Some((false, slot)),
            _ => None,
        };
        let written = |step: &Move| if let Move::Copy { to, .. } = *step { Some(to) } else { None };
        for run in moves.chunk_by(|first, second| {
            access(first).zip(access(second)).is_some_and(|(first, second)| first.0 == second.0)
        }) {
            let is_repeated =
                |(index, step): (usize, &Move)| run[..index].iter().any(|earlier| written(earlier) == written(step));
            if run.len() < 3 || run.len() > Reg::COUNT || run.iter().enumerate().any(is_repeated) {
                run.iter().for_each(|&step| self.copy(step));
            } else {
                let mut sorted = run.to_vec();
                sorted.sort_by_key(access);
                sorted.into_iter().for_each(|step| self.copy(step));
            }
        }
    }

    fn copy(&mut self, step: Move) {
        let Move::Copy { to, from, ty } = step else { unreachable!("the processor has no exchange") };
        match to {
            Place::Reg(dest) => self.fill(dest, from, ty),
            Place::Slot(slot) => {
                let source = match from {
                    Place::Reg(source) => source,
                    Place::Constant(value) if self.input.function.values[value].bits == 0 => ZERO,
                    _ => {
                        let scratch = if ty == Type::V128 { SLOT_SCRATCH } else { SCRATCH };
                        self.fill(scratch, from, ty);
                        scratch
                    }
                };
                self.access_slot(Transfer::Store(slot_bytes(ty)), source, slot.index() as u32);
            }
            Place::Constant(_) => unreachable!("nothing is written to a constant"),
        }
        self.known.overwrite(to);
    }

    /// Copies a value to a register, and keeps the flags.
    pub(super) fn fill(&mut self, dest: Reg, from: Place, ty: Type) {
        match from {
            Place::Reg(source) if source == dest => {}
            Place::Reg(source) if is_vector(dest) => self.asm.op(Bitwise::Orr.opcode(), dest, &[source, source]),
            Place::Reg(source) => self.asm.mov(dest, source),
            Place::Slot(slot) => self.access_slot(Transfer::Load(slot_bytes(ty)), dest, slot.index() as u32),
            Place::Constant(value) => match self.input.function.values[value].bits {
                bits if is_vector(dest) => self.asm.mov_float(Width::of(ty), dest, bits),
                bits => self.asm.mov_immediate(dest, bits),
            },
        }
    }

    /// Offsets reach much farther up than down, so the deeper slots are found from the stack pointer.
    pub(super) fn access_slot(&mut self, transfer: Transfer, register: Reg, slot: u32) {
        let depth = i64::from(self.depth_of(slot));
        match transfer.reaches(-depth) {
            true => self.asm.access(transfer, register, FRAME, -depth),
            false => self.asm.access(transfer, register, STACK, i64::from(self.frame) - depth),
        }
    }
}

fn slot_bytes(ty: Type) -> u8 {
    if ty == Type::V128 { 16 } else { 8 }
}

//! A function's instructions once they are chosen, while their operands are still values and blocks.

use std::ops::Range;

use super::{Counted, Opcode};
use crate::ir::{Block, IdVec, Position, Value};
use crate::wasm::Type;

#[derive(Default)]
pub(super) struct Selection {
    pub instructions: Vec<Instruction>,
    pub operands: Vec<Operand>,
    /// The instructions of each block.
    pub blocks: IdVec<Block, Range<u32>>,
    /// The values that arrive in a slot.
    pub params: Vec<(Value, u32)>,
    /// The size of the outgoing area, in slots.
    pub outgoing: u32,
}

pub(super) struct Instruction {
    pub opcode: Opcode,
    pub operands: Range<u32>,
    pub position: Position,
}

/// A part of an instruction, in the one shape that slot assignment and encoding know for all instructions.
#[derive(Clone, Copy)]
pub(super) enum Operand {
    Read(Value),
    Write(Value),
    /// A slot of the outgoing area.
    Outgoing(u32),
    /// One code unit, as it is.
    Number(u32),
    /// A constant, in one unit or two as this type needs.
    Immediate(Value, Type),
    /// An argument below 2³¹. It is encoded as twice itself plus 1, which no slot's offset is.
    SmallConstant(u32),
    Target(Block),
    /// Counts, which start at zero.
    Counts(Counted),
    /// No unit: the value at this patchpoint of a tier-0 slot, or else of the next field of a removed box.
    State(Option<u32>, Value),
    /// No unit: where an exception from this call lands.
    Landing(Block),
    /// No unit: a result that needs no slot after all.
    Omitted,
}

impl Selection {
    pub fn operands(&self, instruction: &Instruction) -> &[Operand] {
        &self.operands[instruction.operands.start as usize..instruction.operands.end as usize]
    }
}

impl Operand {
    pub fn is_argument(self) -> bool {
        matches!(self, Self::Read(_) | Self::SmallConstant(_))
    }
}

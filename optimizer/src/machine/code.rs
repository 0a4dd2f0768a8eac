//! Machine instructions over SSA values, without their opcodes: what selection makes and the allocator works on.
//!
//! The blocks, edges and phis remain those of the IR, and a block's last instruction does what its terminator says. An
//! instruction lists its values as [`Operand`]s, each with a [`Role`]. What it does is in a list of the processor's own.
//! Nothing but values may pass from one instruction to the next, so moves may go anywhere.

use std::ops::Range;

use crate::ir::{Block, IdVec, Position, Value, Values};
use crate::processor::{Processor, Reg, RegMap, RegSet};
use crate::wasm::Type;

/// The instructions of a function.
#[derive(Default)]
pub struct Code {
    /// All of them, block after block.
    pub insts: Vec<Inst>,
    /// Their operands.
    pub operands: Vec<Operand>,
    /// Where each block's instructions are.
    pub blocks: IdVec<Block, Range<u32>>,
    /// The variables outside SSA, by their numbers. Each has a slot of its own.
    pub variables: Vec<Value>,
    /// What each callee-save holds for the caller. These are ordinary values, defined on entry and used by every
    /// return, so a register is saved only on the paths that need it.
    pub caller_values: RegMap<Option<Value>>,
}

impl Code {
    /// Makes the values that the callee-saves hold for the caller.
    pub fn add_caller_values(&mut self, processor: &Processor, values: &mut Values) {
        for register in processor.callee_saves {
            let ty = if processor.floats.contains(register) { Type::V128 } else { Type::I64 };
            self.caller_values[register] = Some(values.temporary(ty));
        }
    }

    /// The positions of a block's instructions.
    #[inline]
    pub fn range(&self, block: Block) -> Range<usize> {
        self.blocks[block].start as usize..self.blocks[block].end as usize
    }

    /// An instruction's operands.
    #[inline]
    pub fn operands(&self, inst: &Inst) -> &[Operand] {
        &self.operands[inst.operands()]
    }
}

/// One machine instruction, or a short sequence that needs no register besides its operands.
#[derive(Clone, Copy, Debug)]
pub struct Inst {
    /// Whether it is more than plain.
    pub kind: Kind,
    /// The Wasm instruction to blame if it traps or calls.
    pub position: Position,
    /// The registers that it destroys, which include all its fixed ones. No other operand gets one of them.
    pub clobbers: RegSet,
    /// Where its operands start in [`Code::operands`].
    pub first_operand: u32,
    /// How many it has.
    pub operand_count: u8,
}

impl Inst {
    /// The positions of its operands in [`Code::operands`].
    #[inline]
    pub fn operands(&self) -> Range<usize> {
        self.first_operand as usize..self.first_operand as usize + self.operand_count as usize
    }

    /// Whether it destroys all the caller-saves.
    #[inline]
    pub fn is_call(&self) -> bool {
        self.kind == Kind::Call
    }

    /// Whether a collection can start while it runs.
    #[inline]
    pub fn is_safepoint(&self) -> bool {
        matches!(self.kind, Kind::Call | Kind::Allocation)
    }
}

/// What an instruction does, where its operands do not tell all that matters.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    /// Nothing more.
    Plain,
    /// It destroys all the caller-saves, and a collection can start in it.
    Call,
    /// A collection can start in it, but it keeps the registers.
    Allocation,
    /// It reads the slot of the variable with this number.
    ReadsVariable(u32),
    /// It writes that slot.
    WritesVariable(u32),
}

/// A value as an instruction reads or writes it.
#[derive(Clone, Copy, Debug)]
pub struct Operand {
    /// The value.
    pub value: Value,
    /// Where it may be.
    pub role: Role,
}

/// What an instruction asks of an operand's place.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    /// Read from a register, which a result may take over.
    Use,
    /// The same, or read from its slot; a constant's slot is in the pool.
    UseOrSlot,
    /// Read from a register after a result was written.
    LateUse,
    /// The same, or read from its slot.
    LateUseOrSlot,
    /// Read from this register.
    FixedUse(Reg),
    /// A register that the instruction has to itself.
    Scratch,
    /// Written to a register.
    Def,
    /// The same, and it costs a move unless that is the register of an operand that is not read late.
    DefInPlace,
    /// Written to this register.
    FixedDef(Reg),
}

impl Role {
    /// Whether the operand is read.
    #[inline]
    pub fn is_use(self) -> bool {
        !matches!(self, Self::Scratch | Self::Def | Self::DefInPlace | Self::FixedDef(_))
    }

    /// Whether it is read after a result was written.
    #[inline]
    pub fn is_late(self) -> bool {
        matches!(self, Self::LateUse | Self::LateUseOrSlot)
    }

    /// Whether it can do without a register.
    #[inline]
    pub fn allows_slot(self) -> bool {
        matches!(self, Self::UseOrSlot | Self::LateUseOrSlot)
    }

    /// The one register that it can be in, if there is just one.
    #[inline]
    pub fn fixed(self) -> Option<Reg> {
        match self {
            Self::FixedUse(register) | Self::FixedDef(register) => Some(register),
            _ => None,
        }
    }
}

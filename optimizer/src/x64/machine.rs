//! Machine instructions over SSA values: what selection makes, allocation colours and emission encodes.
//!
//! The blocks, edges and phis remain those of the IR. An instruction lists its values as [`Operand`]s, each with a
//! [`Role`], and that is all that the allocator knows of it. Its [`Op`] refers to them by position. The flags never
//! outlive an instruction, so moves may go anywhere.

use std::ops::Range;

use super::assembler::packed::Packed;
use super::assembler::{AluOp, BitOp, Condition, CountOp, Extension, FloatOp, Precision, Rounding, ShiftOp, Size};
use super::register::{Reg, RegMap, RegSet};
use crate::ir::{Block, IdVec, Position, Value};
use crate::wasm::TrapCode;

/// The instructions of a function.
#[derive(Default)]
pub struct Code {
    /// All of them, block after block.
    pub insts: Vec<Inst>,
    pub operands: Vec<Operand>,
    /// Where each block's instructions are.
    pub blocks: IdVec<Block, Range<u32>>,
    /// The variables outside SSA, by their numbers. Each has a slot of its own.
    pub variables: Vec<Value>,
    /// The constants of vector instructions.
    pub vectors: Vec<u128>,
    /// What each callee-save holds for the caller. These are ordinary values, defined on entry and used by every
    /// return, so a register is saved only on the paths that need it.
    pub inherited: RegMap<Option<Value>>,
}

impl Code {
    /// The positions of a block's instructions.
    #[inline]
    pub fn range(&self, block: Block) -> Range<usize> {
        self.blocks[block].start as usize..self.blocks[block].end as usize
    }

    #[inline]
    pub fn operands(&self, inst: &Inst) -> &[Operand] {
        &self.operands[inst.operands()]
    }

    pub fn terminator(&self, block: Block) -> &Inst {
        &self.insts[self.range(block).end - 1]
    }
}

/// One machine instruction, or a short sequence that needs no register besides its operands.
#[derive(Clone, Copy, Debug)]
pub struct Inst {
    pub op: Op,
    /// The Wasm instruction to blame if it traps or calls.
    pub position: Position,
    /// The registers that it destroys, which include all its fixed ones. No other operand gets one of them.
    pub clobbers: RegSet,
    pub first_operand: u32,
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
        self.clobbers == RegSet::CALLER_SAVES
    }

    /// Whether a collection can start while it runs.
    #[inline]
    pub fn is_safepoint(&self) -> bool {
        self.is_call() || matches!(self.op, Op::Allocate { .. })
    }

    /// What it does to the slot of a variable.
    pub fn variable_access(&self) -> Option<VariableAccess> {
        let number = |address: Address| (address.base == Base::Variables).then_some(address.displacement as u32);
        match self.op {
            Op::Move { source: Source::Memory(address), .. } => number(address).map(VariableAccess::Read),
            Op::Store { address, .. } => number(address).map(VariableAccess::Write),
            _ => None,
        }
    }
}

/// A use of the variable with this number.
#[derive(Clone, Copy)]
pub enum VariableAccess {
    Read(u32),
    Write(u32),
}

/// A value as an instruction reads or writes it.
#[derive(Clone, Copy, Debug)]
pub struct Operand {
    pub value: Value,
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
    #[inline]
    pub fn is_use(self) -> bool {
        !matches!(self, Self::Scratch | Self::Def | Self::DefInPlace | Self::FixedDef(_))
    }

    #[inline]
    pub fn is_late(self) -> bool {
        matches!(self, Self::LateUse | Self::LateUseOrSlot)
    }

    #[inline]
    pub fn allows_slot(self) -> bool {
        matches!(self, Self::UseOrSlot | Self::LateUseOrSlot)
    }

    #[inline]
    pub fn fixed(self) -> Option<Reg> {
        match self {
            Self::FixedUse(register) | Self::FixedDef(register) => Some(register),
            _ => None,
        }
    }
}

/// The position of an operand in its instruction.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Arg(pub u8);

/// `base + (index << scale) + displacement`.
#[derive(Clone, Copy, Debug)]
pub struct Address {
    pub base: Base,
    pub index: Option<Arg>,
    pub scale: u8,
    pub displacement: i32,
}

impl Address {
    pub fn at(base: Base, displacement: u32) -> Self {
        Self { base, index: None, scale: 0, displacement: displacement as i32 }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Base {
    Zero,
    /// Linear memory, where an access may trap.
    Memory,
    Context,
    /// The slots of the variables. The displacement is a variable's number.
    Variables,
    Operand(Arg),
}

/// Where an instruction finds one of its inputs.
#[derive(Clone, Copy, Debug)]
pub enum Source {
    Operand(Arg),
    Immediate(i32),
    Memory(Address),
}

/// A comparison, and the outcome that counts as true.
#[derive(Clone, Copy, Debug)]
pub struct Test {
    pub kind: TestKind,
    pub left: Source,
    pub right: Source,
    pub condition: Condition,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TestKind {
    Compare(Size),
    /// Looks at the bits that both sides have.
    Bits(Size),
    Order(Precision),
    /// Sets the parity flag if two floats are equal, since no one condition tells that after ordering them.
    Equality(Precision),
}

/// What a call calls.
#[derive(Clone, Copy, Debug)]
pub enum Target {
    /// A function of this module.
    Function(u32),
    /// The stub whose address is at this offset in the context.
    Stub(u32),
    /// The function reference in `rax`, which must have this type or a subtype.
    Entry(u32),
}

/// A conversion between a float and an integer.
#[derive(Clone, Copy, Debug)]
pub struct Conversion {
    pub float: Precision,
    pub integer: Size,
    pub signed: bool,
}

/// The forms of a vector instruction.
#[derive(Clone, Copy, Debug)]
pub enum PackedOperands {
    Plain {
        dest: Arg,
        left: Option<Arg>,
        right: Arg,
    },
    /// Its last input is this entry of [`Code::vectors`].
    WithConstant {
        dest: Arg,
        left: Option<Arg>,
        constant: u32,
    },
    /// Its last input is in memory.
    Load {
        dest: Arg,
        left: Option<Arg>,
        address: Address,
    },
    /// A shift by an immediate, of the kind that `digit` says.
    Shift {
        digit: u8,
        dest: Arg,
        source: Arg,
    },
    /// Writes the register that is encoded last.
    Extract {
        dest: Arg,
        source: Arg,
    },
}

/// What a machine instruction does. Operands with fixed registers are not named.
#[derive(Clone, Copy, Debug)]
pub enum Op {
    /// Nothing: its results are already in their registers, as arguments or as the result of a call.
    Receive,
    /// A load, an extension, or a move between the two kinds of register.
    Move {
        extension: Extension,
        dest: Arg,
        source: Source,
    },
    Store {
        size: Size,
        address: Address,
        value: Source,
    },
    /// Operates on memory in place.
    Update {
        op: AluOp,
        size: Size,
        address: Address,
        value: Source,
    },
    /// Copies `length` bytes of linear memory through the scratch registers from `scratch` on.
    CopyBytes {
        to: Arg,
        from: Arg,
        length: u8,
        scratch: Arg,
    },
    /// Takes `size` bytes from the heap, whose free runs are at `runs`. It may call, but then keeps every register.
    Allocate {
        dest: Arg,
        runs: Arg,
        scratch: Arg,
        size: u32,
    },
    /// [`crate::ir::Op::Header`].
    Header {
        dest: Arg,
        reference: Arg,
    },
    /// Fills `length` bytes of linear memory.
    FillBytes {
        to: Arg,
        byte: u8,
        length: u8,
    },

    Alu {
        op: AluOp,
        size: Size,
        dest: Arg,
        left: Arg,
        right: Source,
    },
    /// An addition or a subtraction of 128 bits. Each pair has the low half first.
    Alu128 {
        op: AluOp,
        dest: [Arg; 2],
        left: [Arg; 2],
        right: [Source; 2],
    },
    Lea {
        size: Size,
        dest: Arg,
        address: Address,
    },
    Negate {
        size: Size,
        dest: Arg,
        source: Arg,
    },
    Multiply {
        size: Size,
        dest: Arg,
        left: Source,
        right: Source,
    },
    /// The upper half of `rax * right` in `rdx`, and the lower in `rax`.
    MultiplyHigh {
        signed: bool,
        right: Arg,
    },
    /// Divides `rax`, leaving there the quotient, or in `rdx` the remainder.
    Divide {
        size: Size,
        signed: bool,
        remainder: bool,
        divisor: Arg,
    },
    /// A rotation's count is an immediate, or in `rcx`.
    Shift {
        op: ShiftOp,
        size: Size,
        dest: Arg,
        source: Arg,
        count: Source,
    },
    /// `!inverted & other`.
    AndNot {
        size: Size,
        dest: Arg,
        inverted: Arg,
        other: Source,
    },
    /// Only `bzhi` and the instructions that change one bit have a `place`. The latter work in place.
    Bits {
        op: BitOp,
        size: Size,
        dest: Arg,
        source: Arg,
        place: Option<Arg>,
    },
    Count {
        op: CountOp,
        size: Size,
        dest: Arg,
        source: Arg,
    },
    /// 1 if the test holds, else 0.
    Set {
        test: Test,
        dest: Arg,
    },
    Select {
        test: Test,
        size: Size,
        dest: Arg,
        then: Arg,
        otherwise: Arg,
    },

    Float {
        op: FloatOp,
        precision: Precision,
        dest: Arg,
        left: Arg,
        right: Source,
    },
    /// Wasm's minimum or maximum, which unlike the machine's order zeros and keep NaNs.
    Extreme {
        op: FloatOp,
        precision: Precision,
        dest: Arg,
        left: Arg,
        right: Arg,
    },
    Round {
        rounding: Rounding,
        precision: Precision,
        dest: Arg,
        source: Arg,
    },
    Absolute {
        precision: Precision,
        dest: Arg,
        source: Arg,
    },
    Opposite {
        precision: Precision,
        dest: Arg,
        source: Arg,
    },
    CopySign {
        precision: Precision,
        dest: Arg,
        magnitude: Arg,
        sign: Arg,
    },
    /// Only an unsigned 64-bit integer needs the scratch register.
    ToFloat {
        conversion: Conversion,
        dest: Arg,
        source: Arg,
        scratch: Option<Arg>,
    },
    ToInteger {
        conversion: Conversion,
        saturates: bool,
        dest: Arg,
        source: Arg,
    },

    Packed {
        packed: Packed,
        operands: PackedOperands,
        immediate: Option<u8>,
    },
    ClearUpperHalves,

    /// The index of the function that a table's entry refers to if that is of this instance, else -1.
    OwnIndex {
        dest: Arg,
        entry: Arg,
    },

    TrapIf {
        test: Test,
        code: TrapCode,
    },
    Call(Target),

    Jump,
    /// Goes to the first successor if the test holds, else to the second.
    Branch(Test),
    /// Goes where `selector` says in this entry of [`crate::ir::Function::switches`].
    Switch {
        table: u32,
        selector: Arg,
        scratch: Arg,
    },
    Invoke(Target),
    Return,
    TailCall(Target),
    Trap(TrapCode),
}

//! What the machine instructions of AArch64 do. An [`Op`] refers to the operands of its instruction by position.
//!
//! Nearly all have their registers in the same four fields, so selection settles the rest of the word, and one `Op` serves them.
//! The flags never outlive an instruction, so the allocator's moves may go anywhere.

use super::assembler::{Condition, Opcode, Transfer, Update, Width};
use crate::machine::Kind;
pub use crate::machine::operation::{Arg, CallTarget, GenericOp};
use crate::wasm::TrapCode;

/// What fills a field for a register.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Field {
    /// The instruction has none there.
    Unused,
    Zero,
    Memory,
    Fuel,
    Operand(Arg),
}

/// `base + (index << scale) + displacement`.
#[derive(Clone, Copy, Debug)]
pub struct Address {
    pub base: Base,
    pub index: Option<Arg>,
    pub scale: u8,
    pub displacement: i64,
    /// Whether it may be beyond linear memory.
    pub may_trap: bool,
}

impl Address {
    pub fn at(base: Base, displacement: impl Into<i64>) -> Self {
        Self { base, index: None, scale: 0, displacement: displacement.into(), may_trap: false }
    }

    pub fn plus(self, bytes: u32) -> Self {
        Self { displacement: self.displacement + i64::from(bytes), ..self }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Base {
    Memory,
    Context,
    /// The slots of the variables. The displacement is a variable's number.
    Variables,
    Operand(Arg),
}

/// An instruction that only sets the flags.
#[derive(Clone, Copy, Debug)]
pub struct Comparison {
    pub opcode: Opcode,
    pub inputs: [Field; 2],
}

/// One or two comparisons, and the outcome that counts as true.
#[derive(Clone, Copy, Debug)]
pub struct Test {
    pub first: Comparison,
    /// A conditional one.
    pub second: Option<Comparison>,
    pub condition: Condition,
    /// What a branch can look at in the first input instead. The condition is then `Equal` for zero, or `NotEqual`.
    pub part: Option<Part>,
}

impl Test {
    pub fn negated(self) -> Self {
        Self { condition: self.condition.negated(), ..self }
    }
}

/// A part of a register, which a branch can compare with zero by itself.
#[derive(Clone, Copy, Debug)]
pub enum Part {
    Whole(Width),
    Bit(u8),
}

/// What an atomic instruction does at its address.
#[derive(Clone, Copy, Debug)]
pub enum Atomic {
    Load { dest: Arg },
    Store { value: Field },
    Update { update: Update, dest: Arg, value: Field },
    CompareExchange { dest: Arg, expected: Field, value: Field },
}

/// What a machine instruction does.
#[derive(Clone, Copy, Debug)]
pub enum Op {
    Generic(GenericOp),
    /// One word.
    Plain {
        opcode: Opcode,
        dest: Arg,
        inputs: [Field; 3],
    },
    /// One word that also reads its destination, which starts out as `initial`.
    InPlace {
        opcode: Opcode,
        dest: Arg,
        initial: Arg,
        inputs: [Field; 2],
    },
    /// A test, and one word that reads the flags. If that has a condition, it is the test's.
    Conditional {
        test: Test,
        opcode: Opcode,
        dest: Arg,
        inputs: [Field; 2],
    },
    /// This entry of [`Selection::vectors`](crate::machine::operation::Selection::vectors).
    VectorConstant {
        dest: Arg,
        index: u32,
    },
    /// Picks bytes from two vectors side by side.
    Shuffle {
        dest: Arg,
        sources: [Arg; 2],
        indices: Arg,
    },
    Load {
        transfer: Transfer,
        dest: Arg,
        address: Address,
    },
    Store {
        bytes: u8,
        value: Field,
        address: Address,
    },
    /// Copies `length` bytes of linear memory through the scratch registers from `scratch` on.
    CopyBytes {
        to: Address,
        from: Address,
        length: u8,
        scratch: Arg,
    },
    /// Fills `length` bytes of linear memory.
    FillBytes {
        to: Address,
        byte: u8,
        length: u8,
    },
    /// At a bare address.
    Atomic {
        atomic: Atomic,
        bytes: u8,
        pointer: Arg,
        may_trap: bool,
    },
    Fence,
    /// Traps unless a float is between two others.
    CheckRange {
        is_double: bool,
        value: Arg,
        bounds: [Arg; 2],
    },
    TrapIf {
        test: Test,
        code: TrapCode,
    },
    /// Takes fuel by a subtraction from its register, and traps if there was less.
    Charge {
        opcode: Opcode,
        units: Field,
    },
    /// Goes to the first successor if the test holds, else to the second.
    Branch(Test),
}

impl From<GenericOp> for Op {
    #[inline]
    fn from(op: GenericOp) -> Self {
        Self::Generic(op)
    }
}

impl Op {
    /// What the allocator has to know of it.
    #[inline]
    pub fn kind(&self) -> Kind {
        match *self {
            Self::Generic(op) => op.kind(),
            Self::Load { address: Address { base: Base::Variables, displacement, .. }, .. } => {
                Kind::ReadsVariable(displacement as u32)
            }
            Self::Store { address: Address { base: Base::Variables, displacement, .. }, .. } => {
                Kind::WritesVariable(displacement as u32)
            }
            _ => Kind::Plain,
        }
    }
}

/// The offset and the size of accesses that cover `length` bytes once each, the highest first.
pub fn pieces(length: u8) -> impl Iterator<Item = (u32, u8)> {
    let mut end = u32::from(length);
    std::iter::from_fn(move || {
        let bytes = (end > 0).then(|| 1 << end.trailing_zeros().min(4))?;
        end -= bytes;
        Some((end, bytes as u8))
    })
}

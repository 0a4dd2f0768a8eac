//! What the machine instructions of x86-64 do. An [`Op`] refers to the operands of its instruction by position.
//!
//! The flags never outlive an instruction, so the allocator's moves may go anywhere.

use super::assembler::packed::Packed;
use super::assembler::{
    AluOp, BitOp, Condition, CountOp, Exchange, Extension, FloatOp, Precision, Rounding, ShiftOp, Size,
};
use crate::machine::Kind;
pub use crate::machine::operation::{Arg, CallTarget, GenericOp};
use crate::wasm::TrapCode;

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
    /// The same for an [`crate::ir::Op::Nearby`] address.
    Nearby,
    Context,
    /// The slots of the variables. The displacement is a variable's number.
    Variables,
    Operand(Arg),
}

/// Where an instruction finds one of its inputs.
#[derive(Clone, Copy, Debug)]
pub enum SourceOperand {
    Operand(Arg),
    Immediate(i32),
    Memory(Address),
}

/// A comparison, and the outcome that counts as true.
#[derive(Clone, Copy, Debug)]
pub struct Test {
    pub kind: TestKind,
    pub left: SourceOperand,
    pub right: SourceOperand,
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
    /// Its last input is this entry of [`Selection::vectors`](crate::machine::operation::Selection::vectors).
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
    Generic(GenericOp),
    /// A load, an extension, or a move between the two kinds of register.
    Move {
        extension: Extension,
        dest: Arg,
        source: SourceOperand,
    },
    Store {
        size: Size,
        address: Address,
        value: SourceOperand,
    },
    /// Operates on memory in place.
    Update {
        op: AluOp,
        size: Size,
        address: Address,
        value: SourceOperand,
    },
    /// The same in one step that no other processor can divide, as are the next three.
    LockedUpdate {
        op: AluOp,
        size: Size,
        address: Address,
        value: Arg,
    },
    /// The same, and leaves the old bytes in `rax`.
    FetchAndUpdate {
        op: AluOp,
        size: Size,
        address: Address,
        value: Arg,
        scratch: Arg,
    },
    /// Writes `value`, or adds it, and leaves the old bytes in `dest`.
    Exchange {
        kind: Exchange,
        size: Size,
        address: Address,
        value: Arg,
        dest: Arg,
    },
    /// Writes `value` if the old bytes are those of `rax`, and leaves them there.
    CompareExchange {
        size: Size,
        address: Address,
        value: Arg,
    },
    Fence,
    /// Copies `length` bytes of linear memory, `size` at a time, through the scratch registers from `scratch` on.
    CopyBytes {
        to: Arg,
        from: Arg,
        length: u8,
        size: Size,
        scratch: Arg,
    },
    /// Sets the card of an address in the heap.
    Barrier {
        address: Address,
        scratch: Arg,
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
        right: SourceOperand,
    },
    /// An addition or a subtraction of 128 bits. Each pair has the low half first.
    Alu128 {
        op: AluOp,
        dest: [Arg; 2],
        left: [Arg; 2],
        right: [SourceOperand; 2],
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
        left: SourceOperand,
        right: SourceOperand,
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
        count: SourceOperand,
    },
    /// `!inverted & other`.
    AndNot {
        size: Size,
        dest: Arg,
        inverted: Arg,
        other: SourceOperand,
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
        right: SourceOperand,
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

    TrapIf {
        test: Test,
        code: TrapCode,
    },
    /// Takes so much fuel, and traps if there was less.
    Charge(SourceOperand),
    ReadFuel(Arg),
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
            Self::Move {
                source: SourceOperand::Memory(Address { base: Base::Variables, displacement, .. }), ..
            } => Kind::ReadsVariable(displacement as u32),
            Self::Store { address: Address { base: Base::Variables, displacement, .. }, .. } => {
                Kind::WritesVariable(displacement as u32)
            }
            _ => Kind::Plain,
        }
    }
}

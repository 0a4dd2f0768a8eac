//! How vectors do each operation of a loop, if they can.

use super::Reason;
use super::lane_ops::LaneOp;
use super::terms::{Node, Operator, Term, Terms, size_of};
use crate::ir::Op;
use crate::wasm::BinaryOp::*;
use crate::wasm::UnaryOp::*;
use crate::wasm::VectorOp::{self, *};
use crate::wasm::{BinaryOp, Type};

/// How elements fill a register.
#[derive(Clone, Copy)]
pub struct Lanes {
    pub count: u32,
    /// The bytes that are kept of each `i32`, if not all are.
    pub narrow: Option<u32>,
}

impl Lanes {
    /// The bytes of a lane that holds a value of this type.
    pub fn size(self, ty: Type) -> u32 {
        self.narrow.unwrap_or(size_of(ty))
    }

    /// The form of an operation for lanes that hold this type.
    pub fn op(self, ty: Type, op: LaneOp) -> Option<VectorOp> {
        op.on(ty.is_float(), self.size(ty))
    }
}

#[derive(Clone, Copy)]
pub enum Recipe {
    /// The bits stay as they are.
    Same,
    /// One operation, whose scalar operands are invariant.
    Direct(VectorOp),
    /// A comparison, after flipping the top bits if it should have been unsigned.
    Compare {
        op: VectorOp,
        flips: bool,
    },
    IsZero,
    Select,
    /// A comparison, and a selection by it.
    Extreme(BinaryOp),
    RotateLeft(u32),
    /// Extends the sign of this many low bits.
    Sign(u32),
    Extend {
        signed: bool,
    },
    Wrap,
    Convert(VectorOp),
}

/// The recipe for an operator on operands of this type. `last` is its last operand, if that is invariant.
pub fn find(operator: Operator, ty: Type, last: Option<&Node>, lanes: Lanes) -> Option<Recipe> {
    let alike = |op: Op| lanes.op(ty, LaneOp::like(op)?);
    // Flipping the top bits makes a signed comparison do for an unsigned one.
    let flipped = |op: LaneOp| Some(Recipe::Compare { op: lanes.op(ty, op)?, flips: true });
    let op = match operator {
        Operator::Plain(op) => op,
        Operator::Extreme(test) => {
            let op = match test {
                I32LtS | I64LtS => LaneOp::Min,
                I32GtS | I64GtS => LaneOp::Max,
                I32LtU | I64LtU => LaneOp::MinU,
                _ => LaneOp::MaxU,
            };
            return Some(lanes.op(ty, op).map_or(Recipe::Extreme(test), Recipe::Direct));
        }
    };
    Some(match op {
        Op::Select => Recipe::Select,
        Op::Vector(op, _) => Recipe::Direct(Some(op).filter(|&op| works_on_halves(op, last.is_some()))?),
        Op::Binary(op) => match op {
            I32And | I64And => Recipe::Direct(V128And),
            I32Or | I64Or => Recipe::Direct(V128Or),
            I32Xor | I64Xor => Recipe::Direct(V128Xor),
            I32Shl | I32ShrS | I32ShrU | I64Shl | I64ShrS | I64ShrU => Recipe::Direct(last.and(alike(Op::Binary(op)))?),
            I32Rotl | I64Rotl | I32Rotr | I64Rotr => {
                let Node::Constant(count) = *last? else { return None };
                let count = if matches!(op, I32Rotl | I64Rotl) { count } else { count.wrapping_neg() };
                Recipe::RotateLeft(count as u32 % (8 * size_of(ty)))
            }
            I64LtU => flipped(LaneOp::Lt)?,
            I64GtU => flipped(LaneOp::Gt)?,
            I64LeU => flipped(LaneOp::Le)?,
            I64GeU => flipped(LaneOp::Ge)?,
            _ if op.is_test() => Recipe::Compare { op: alike(Op::Binary(op))?, flips: false },
            _ => Recipe::Direct(alike(Op::Binary(op))?),
        },
        Op::Unary(op) => match op {
            I32ReinterpretF32 | I64ReinterpretF64 | F32ReinterpretI32 | F64ReinterpretI64 => Recipe::Same,
            I32Eqz | I64Eqz => Recipe::IsZero,
            I32Extend8S | I64Extend8S => Recipe::Sign(8),
            I32Extend16S | I64Extend16S => Recipe::Sign(16),
            I64Extend32S => Recipe::Sign(32),
            I64ExtendI32S | I64ExtendI32U => Recipe::Extend { signed: op == I64ExtendI32S },
            I32WrapI64 => Recipe::Wrap,
            F32ConvertI32S => Recipe::Direct(F32x4ConvertI32x4S),
            F32ConvertI32U => Recipe::Direct(F32x4ConvertI32x4U),
            I32TruncSatF32S => Recipe::Direct(I32x4TruncSatF32x4S),
            I32TruncSatF32U => Recipe::Direct(I32x4TruncSatF32x4U),
            F64ConvertI32S => Recipe::Convert(F64x2ConvertLowI32x4S),
            F64PromoteF32 => Recipe::Convert(F64x2PromoteLowF32x4),
            F32DemoteF64 => Recipe::Convert(F32x4DemoteF64x2Zero),
            _ => Recipe::Direct(alike(Op::Unary(op))?),
        },
        _ => return None,
    })
}

/// The recipe for a term's operator.
pub fn of(terms: &Terms, operator: Operator, args: &[Term], lanes: Lanes) -> Option<Recipe> {
    let last = &terms[*args.last()?];
    find(operator, terms[args[0]].ty, (!last.varies).then_some(&last.node), lanes)
}

/// Whether vectors can compute a term that varies from its operands.
pub fn check(terms: &Terms, term: Term, lanes: Lanes) -> Result<(), Reason> {
    let is_possible = match &terms[term].node {
        _ if matches!(terms[term].ty, Type::Ref | Type::Half) => false,
        Node::Apply(operator, args) => of(terms, *operator, args, lanes).is_some(),
        node => matches!(node, Node::Linear(_) | Node::Load(_)),
    };
    is_possible.then_some(()).ok_or("it has an operation that vectors lack")
}

/// Whether the low `width` bytes of a term depend only on those of its operands, in a way that narrow lanes can do.
pub fn stays_narrow(terms: &Terms, term: Term, width: u32) -> bool {
    match &terms[term].node {
        Node::Linear(_) => true,
        Node::Load(load) => load.place.width == width,
        Node::Apply(Operator::Plain(Op::Binary(op)), args) => match (op, &terms[args[1]].node) {
            (I32Shl, &Node::Constant(count)) => count < u128::from(8 * width),
            (I32Mul, _) => width == 2,
            _ => matches!(op, I32Add | I32Sub | I32And | I32Or | I32Xor),
        },
        _ => false,
    }
}

/// Whether [`crate::ir::Wide::Halves`] can do an operation on vectors. It leaves out the conversions between
/// widths of floats, which a processor does across the halves.
fn works_on_halves(op: VectorOp, is_last_invariant: bool) -> bool {
    let crosses = matches!(
        op,
        F64x2ConvertLowI32x4S
            | F64x2PromoteLowF32x4
            | F32x4DemoteF64x2Zero
            | I32x4TruncSatF64x2SZero
            | F64x2ConvertLowI32x4U
    );
    let has_scalar = op.params().iter().any(|&ty| ty != Type::V128);
    op.result() == Type::V128
        && !op.has_lane()
        && !crosses
        && (!has_scalar || is_last_invariant && op.params()[0] == Type::V128)
}

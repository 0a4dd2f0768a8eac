//! Canonical NaNs, with which float arithmetic gives the same bits in every tier and on every processor.
//!
//! Only the instructions here may choose a NaN's sign and payload. Each tier follows one with `x == x ? x : NaN`, lane by lane.
//! Those are ordinary operations, so every pass keeps their meaning.

use super::{BinaryOp, Instruction, Type, UnaryOp, VectorInstruction, VectorOp};

/// How to make a result canonical: the test of whether it equals itself, and the bits that replace it if not.
#[derive(Clone, Copy)]
pub enum NanFilter {
    /// For a float of this type.
    Scalar(Type, BinaryOp, u64),
    /// For a vector, with the bits of each half.
    Lanes(VectorOp, u64),
}

const NAN_32: u64 = 0x7fc0_0000;
const NAN_64: u64 = 0x7ff8 << 48;

impl Instruction<'_> {
    /// The filter for its result, if that may be a NaN whose bits the specification leaves open.
    #[rustfmt::skip]
    pub fn may_make_nan(&self) -> Option<NanFilter> {
        use {BinaryOp::*, UnaryOp::*, VectorOp::*};
        Some(match self {
            Self::Unary(F32Sqrt | F32Ceil | F32Floor | F32Trunc | F32Nearest | F32DemoteF64)
            | Self::Binary(F32Add | F32Sub | F32Mul | F32Div | F32Min | F32Max) => NanFilter::Scalar(Type::F32, F32Eq, NAN_32),
            Self::Unary(F64Sqrt | F64Ceil | F64Floor | F64Trunc | F64Nearest | F64PromoteF32)
            | Self::Binary(F64Add | F64Sub | F64Mul | F64Div | F64Min | F64Max) => NanFilter::Scalar(Type::F64, F64Eq, NAN_64),
            Self::Vector(VectorInstruction::Operation(op, _)) => match op {
                F32x4Sqrt | F32x4Ceil | F32x4Floor | F32x4Trunc | F32x4Nearest | F32x4DemoteF64x2Zero | F32x4Add | F32x4Sub
                | F32x4Mul | F32x4Div | F32x4Min | F32x4Max | F32x4RelaxedMadd | F32x4RelaxedNmadd => {
                    NanFilter::Lanes(F32x4Eq, NAN_32 << 32 | NAN_32)
                }
                F64x2Sqrt | F64x2Ceil | F64x2Floor | F64x2Trunc | F64x2Nearest | F64x2PromoteLowF32x4 | F64x2Add | F64x2Sub
                | F64x2Mul | F64x2Div | F64x2Min | F64x2Max | F64x2RelaxedMadd | F64x2RelaxedNmadd => {
                    NanFilter::Lanes(F64x2Eq, NAN_64)
                }
                _ => return None,
            },
            _ => return None,
        })
    }
}

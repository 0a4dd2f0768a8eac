//! Sorts the vector operators. Those that load or store part of a vector become a scalar access and an operation.

use wasmparser::VisitSimdOperator;

use super::LoadOp::{self, *};
use super::StoreOp::{self, *};
use super::VectorOp::{self, *};
use super::{Access, Classify, Instruction};

/// A vector instruction.
#[derive(Clone, Copy, Debug)]
pub enum VectorInstruction {
    /// An operation, with its lane or 0.
    Operation(VectorOp, u8),
    /// `v128.const`, by its halves.
    Constant([u64; 2]),
    /// `i8x16.shuffle`, by the halves of its indices.
    Shuffle([u64; 2]),
    /// `v128.load`.
    Load(Access),
    /// `v128.store`.
    Store(Access),
    /// A scalar load, whose result goes through these operations in turn.
    LoadPart(LoadOp, Access, &'static [VectorOp]),
    /// A scalar load, and the operation that puts its result in this lane.
    LoadLane(LoadOp, Access, VectorOp, u8),
    /// A scalar store, and the operation that takes its value from this lane.
    StoreLane(StoreOp, Access, VectorOp, u8),
}

use VectorInstruction::*;

fn halves(bytes: [u8; 16]) -> [u64; 2] {
    let bits = u128::from_le_bytes(bytes);
    [bits as u64, (bits >> 64) as u64]
}

#[rustfmt::skip]
macro_rules! classify {
    (V128Const $value:ident) => { Constant(halves(*$value.bytes())) };
    (I8x16Shuffle $lanes:ident) => { Shuffle(halves($lanes)) };
    (V128Load $at:ident) => { Load($at.into()) };
    (V128Store $at:ident) => { Store($at.into()) };
    (V128Load8x8S $at:ident) => { LoadPart(I64Load, $at.into(), &[V128From64, I16x8ExtendLowI8x16S]) };
    (V128Load8x8U $at:ident) => { LoadPart(I64Load, $at.into(), &[V128From64, I16x8ExtendLowI8x16U]) };
    (V128Load16x4S $at:ident) => { LoadPart(I64Load, $at.into(), &[V128From64, I32x4ExtendLowI16x8S]) };
    (V128Load16x4U $at:ident) => { LoadPart(I64Load, $at.into(), &[V128From64, I32x4ExtendLowI16x8U]) };
    (V128Load32x2S $at:ident) => { LoadPart(I64Load, $at.into(), &[V128From64, I64x2ExtendLowI32x4S]) };
    (V128Load32x2U $at:ident) => { LoadPart(I64Load, $at.into(), &[V128From64, I64x2ExtendLowI32x4U]) };
    (V128Load8Splat $at:ident) => { LoadPart(I32Load8U, $at.into(), &[I8x16Splat]) };
    (V128Load16Splat $at:ident) => { LoadPart(I32Load16U, $at.into(), &[I16x8Splat]) };
    (V128Load32Splat $at:ident) => { LoadPart(F32Load, $at.into(), &[F32x4Splat]) };
    (V128Load64Splat $at:ident) => { LoadPart(F64Load, $at.into(), &[F64x2Splat]) };
    (V128Load32Zero $at:ident) => { LoadPart(I32Load, $at.into(), &[V128From32]) };
    (V128Load64Zero $at:ident) => { LoadPart(I64Load, $at.into(), &[V128From64]) };
    (V128Load8Lane $at:ident $lane:ident) => { LoadLane(I32Load8U, $at.into(), I8x16ReplaceLane, $lane) };
    (V128Store8Lane $at:ident $lane:ident) => { StoreLane(I32Store8, $at.into(), I8x16ExtractLaneU, $lane) };
    (V128Load16Lane $at:ident $lane:ident) => { LoadLane(I32Load16U, $at.into(), I16x8ReplaceLane, $lane) };
    (V128Store16Lane $at:ident $lane:ident) => { StoreLane(I32Store16, $at.into(), I16x8ExtractLaneU, $lane) };
    (V128Load32Lane $at:ident $lane:ident) => { LoadLane(I32Load, $at.into(), I32x4ReplaceLane, $lane) };
    (V128Store32Lane $at:ident $lane:ident) => { StoreLane(I32Store, $at.into(), I32x4ExtractLane, $lane) };
    (V128Load64Lane $at:ident $lane:ident) => { LoadLane(I64Load, $at.into(), I64x2ReplaceLane, $lane) };
    (V128Store64Lane $at:ident $lane:ident) => { StoreLane(I64Store, $at.into(), I64x2ExtractLane, $lane) };
    (I8x16RelaxedSwizzle) => { Operation(I8x16Swizzle, 0) };
    (I16x8RelaxedQ15mulrS) => { Operation(I16x8Q15MulrSatS, 0) };
    (I32x4RelaxedTruncF32x4S) => { Operation(I32x4TruncSatF32x4S, 0) };
    (I32x4RelaxedTruncF32x4U) => { Operation(I32x4TruncSatF32x4U, 0) };
    (I32x4RelaxedTruncF64x2SZero) => { Operation(I32x4TruncSatF64x2SZero, 0) };
    (I32x4RelaxedTruncF64x2UZero) => { Operation(I32x4TruncSatF64x2UZero, 0) };
    (I8x16RelaxedLaneselect) => { Operation(V128Bitselect, 0) };
    (I16x8RelaxedLaneselect) => { Operation(V128Bitselect, 0) };
    (I32x4RelaxedLaneselect) => { Operation(V128Bitselect, 0) };
    (I64x2RelaxedLaneselect) => { Operation(V128Bitselect, 0) };
    (F32x4RelaxedMin) => { Operation(F32x4Min, 0) };
    (F32x4RelaxedMax) => { Operation(F32x4Max, 0) };
    (F64x2RelaxedMin) => { Operation(F64x2Min, 0) };
    (F64x2RelaxedMax) => { Operation(F64x2Max, 0) };
    ($op:ident) => { Operation($op, 0) };
    ($op:ident $lane:ident) => { Operation($op, $lane) };
}

macro_rules! visit_all {
    ($(@$proposal:ident $op:ident $({ $($arg:ident: $ty:ty),* })? => $visit:ident ($($arity:tt)*))*) => {$(
        fn $visit(&mut self $($(, $arg: $ty)*)?) -> Instruction<'a> {
            Instruction::Vector(classify!($op $($($arg)*)?))
        }
    )*};
}

impl<'a> VisitSimdOperator<'a> for Classify {
    wasmparser::for_each_visit_simd_operator!(visit_all);
}

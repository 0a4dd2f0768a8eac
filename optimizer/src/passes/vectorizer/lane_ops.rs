//! Which vector operation does to each lane what a scalar operation does.

use crate::ir::Op;
use crate::wasm::BinaryOp::*;
use crate::wasm::UnaryOp::*;
use crate::wasm::VectorOp::{self, *};

macro_rules! lane_ops {
    ($($name:ident [$($vector:tt)*] $($arity:ident($($scalar:ident)*))?;)*) => {
        /// An operation on each lane, whatever the shape of the lanes.
        #[derive(Clone, Copy)]
        pub enum LaneOp { $($name),* }

        impl LaneOp {
            /// The one that does a scalar operation.
            pub fn like(op: Op) -> Option<Self> {
                match op {
                    $($(Op::$arity($($scalar)|*) => Some(Self::$name),)?)*
                    _ => None,
                }
            }

            fn forms(self) -> [Option<VectorOp>; 6] {
                match self { $(Self::$name => [$(lane_ops!($vector)),*]),* }
            }
        }
    };
    (_) => { None };
    ($vector:ident) => { Some($vector) };
}

// Each has its forms for integers of 1, 2, 4 and 8 bytes and for floats of 4 and 8, and then its scalar operations. Bytes
// and 16-bit lanes have only the forms that `stays_narrow` allows.
lane_ops! {
    Splat [I8x16Splat I16x8Splat I32x4Splat I64x2Splat F32x4Splat F64x2Splat];
    ExtractLane [_ _ I32x4ExtractLane I64x2ExtractLane F32x4ExtractLane F64x2ExtractLane];
    Add [I8x16Add I16x8Add I32x4Add I64x2Add F32x4Add F64x2Add] Binary(I32Add I64Add F32Add F64Add);
    Sub [I8x16Sub I16x8Sub I32x4Sub I64x2Sub F32x4Sub F64x2Sub] Binary(I32Sub I64Sub F32Sub F64Sub);
    Mul [_ I16x8Mul I32x4Mul I64x2Mul F32x4Mul F64x2Mul] Binary(I32Mul I64Mul F32Mul F64Mul);
    Div [_ _ _ _ F32x4Div F64x2Div] Binary(F32Div F64Div);
    Shl [I8x16Shl I16x8Shl I32x4Shl I64x2Shl _ _] Binary(I32Shl I64Shl);
    ShrS [_ _ I32x4ShrS I64x2ShrS _ _] Binary(I32ShrS I64ShrS);
    ShrU [_ _ I32x4ShrU I64x2ShrU _ _] Binary(I32ShrU I64ShrU);
    Min [_ _ I32x4MinS _ F32x4Min F64x2Min] Binary(F32Min F64Min);
    Max [_ _ I32x4MaxS _ F32x4Max F64x2Max] Binary(F32Max F64Max);
    MinU [_ _ I32x4MinU _ _ _];
    MaxU [_ _ I32x4MaxU _ _ _];

    Eq [_ _ I32x4Eq I64x2Eq F32x4Eq F64x2Eq] Binary(I32Eq I64Eq F32Eq F64Eq);
    Ne [_ _ I32x4Ne I64x2Ne F32x4Ne F64x2Ne] Binary(I32Ne I64Ne F32Ne F64Ne);
    Lt [_ _ I32x4LtS I64x2LtS F32x4Lt F64x2Lt] Binary(I32LtS I64LtS F32Lt F64Lt);
    Gt [_ _ I32x4GtS I64x2GtS F32x4Gt F64x2Gt] Binary(I32GtS I64GtS F32Gt F64Gt);
    Le [_ _ I32x4LeS I64x2LeS F32x4Le F64x2Le] Binary(I32LeS I64LeS F32Le F64Le);
    Ge [_ _ I32x4GeS I64x2GeS F32x4Ge F64x2Ge] Binary(I32GeS I64GeS F32Ge F64Ge);
    LtU [_ _ I32x4LtU _ _ _] Binary(I32LtU);
    GtU [_ _ I32x4GtU _ _ _] Binary(I32GtU);
    LeU [_ _ I32x4LeU _ _ _] Binary(I32LeU);
    GeU [_ _ I32x4GeU _ _ _] Binary(I32GeU);

    Abs [_ _ _ _ F32x4Abs F64x2Abs] Unary(F32Abs F64Abs);
    Neg [_ _ _ _ F32x4Neg F64x2Neg] Unary(F32Neg F64Neg);
    Sqrt [_ _ _ _ F32x4Sqrt F64x2Sqrt] Unary(F32Sqrt F64Sqrt);
    Ceil [_ _ _ _ F32x4Ceil F64x2Ceil] Unary(F32Ceil F64Ceil);
    Floor [_ _ _ _ F32x4Floor F64x2Floor] Unary(F32Floor F64Floor);
    Trunc [_ _ _ _ F32x4Trunc F64x2Trunc] Unary(F32Trunc F64Trunc);
    Nearest [_ _ _ _ F32x4Nearest F64x2Nearest] Unary(F32Nearest F64Nearest);
}

impl LaneOp {
    /// Its form for lanes of this many bytes, if it has one.
    pub fn on(self, is_float: bool, bytes: u32) -> Option<VectorOp> {
        let [integers @ .., single, double] = self.forms();
        match (is_float, bytes) {
            (true, 4) => single,
            (true, 8) => double,
            (true, _) => None,
            (false, _) => integers.get(bytes.ilog2() as usize).copied().flatten(),
        }
    }

    /// Whether a vector operation is one of the four of arithmetic, or a minimum or a maximum, on floats.
    pub fn is_float_arithmetic(op: VectorOp) -> bool {
        [Self::Add, Self::Sub, Self::Mul, Self::Div, Self::Min, Self::Max]
            .into_iter()
            .any(|lane_op| [4, 8].into_iter().any(|bytes| lane_op.on(true, bytes) == Some(op)))
    }
}

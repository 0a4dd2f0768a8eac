//! Floats and their conversions.

use super::Selector;
use crate::ir::Value;
use crate::isa::x64::assembler::{Extension, FloatOp, Precision, Rounding, Size};
use crate::isa::x64::instruction::{Conversion, Op, SourceOperand};
use crate::machine::Role;
use crate::wasm::{BinaryOp, Type, UnaryOp};

impl Selector<'_> {
    pub(super) fn float_unary(&mut self, op: UnaryOp, dest: Value, source: Value) {
        use UnaryOp::*;
        let precision = Precision::of(op.operand());
        match op {
            I32ReinterpretF32 | I64ReinterpretF64 | F32ReinterpretI32 | F64ReinterpretI64 => {
                return self.extend(Extension::Zero(precision.size()), dest, source);
            }
            _ if !op.operand().is_float() => return self.convert(op, dest, source),
            _ => {}
        }
        let (source, dest) = (self.operand(source, Role::Use), self.operand(dest, Role::Def));
        let round = |rounding| Op::Round { rounding, precision, dest, source };
        let float = |op| Op::Float { op, precision, dest, left: source, right: SourceOperand::Operand(source) };
        let truncate = |signed| Op::ToInteger {
            conversion: Conversion { float: precision, integer: Size::of(op.result()), signed },
            saturates: !op.can_trap(),
            dest,
            source,
        };
        self.push(match op {
            F32Abs | F64Abs => Op::Absolute { precision, dest, source },
            F32Neg | F64Neg => Op::Opposite { precision, dest, source },
            F32Sqrt | F64Sqrt => float(FloatOp::Sqrt),
            F32DemoteF64 | F64PromoteF32 => float(FloatOp::Convert),
            F32Ceil | F64Ceil => round(Rounding::Up),
            F32Floor | F64Floor => round(Rounding::Down),
            F32Trunc | F64Trunc => round(Rounding::TowardZero),
            F32Nearest | F64Nearest => round(Rounding::Nearest),
            I32TruncF32S | I32TruncF64S | I64TruncF32S | I64TruncF64S => truncate(true),
            I32TruncSatF32S | I32TruncSatF64S | I64TruncSatF32S | I64TruncSatF64S => truncate(true),
            I32TruncF32U | I32TruncF64U | I64TruncF32U | I64TruncF64U => truncate(false),
            I32TruncSatF32U | I32TruncSatF64U | I64TruncSatF32U | I64TruncSatF64U => truncate(false),
            _ => unreachable!("{op:?} does not take a float"),
        });
    }

    fn convert(&mut self, op: UnaryOp, dest: Value, source: Value) {
        use UnaryOp::*;
        let (integer, signed) = match op {
            F32ConvertI32S | F64ConvertI32S => (Size::Dword, true),
            F32ConvertI64U | F64ConvertI64U => (Size::Qword, false),
            // With its zeros above it, an unsigned `i32` is a signed `i64`.
            _ => (Size::Qword, true),
        };
        let source = self.operand(source, if signed { Role::UseOrSlot } else { Role::Use });
        let scratch = (!signed).then(|| self.scratch(Type::I64));
        let dest = self.operand(dest, Role::Def);
        let conversion = Conversion { float: Precision::of(op.result()), integer, signed };
        self.push(Op::ToFloat { conversion, dest, source, scratch });
    }

    pub(super) fn float_binary(&mut self, op: BinaryOp, dest: Value, mut left: Value, mut right: Value) {
        use BinaryOp::*;
        let precision = Precision::of(op.operand());
        let arithmetic = match op {
            F32Add | F64Add => FloatOp::Add,
            F32Sub | F64Sub => FloatOp::Sub,
            F32Mul | F64Mul => FloatOp::Mul,
            F32Div | F64Div => FloatOp::Div,
            _ => {
                let [left, right] = [left, right].map(|value| self.operand(value, Role::Use));
                let dest = self.operand(dest, Role::Def);
                return self.push(match op {
                    F32Min | F64Min => Op::Extreme { op: FloatOp::Min, precision, dest, left, right },
                    F32Max | F64Max => Op::Extreme { op: FloatOp::Max, precision, dest, left, right },
                    _ => Op::CopySign { precision, dest, magnitude: left, sign: right },
                });
            }
        };
        if op.commutes() && (self.values.is_constant(left) || self.absorbable(left, precision.size()).is_some()) {
            (left, right) = (right, left);
        }
        let left = self.operand(left, Role::Use);
        let right = self.memory_or_operand(right, precision.size(), Role::UseOrSlot);
        let dest = self.operand(dest, Role::Def);
        self.push(Op::Float { op: arithmetic, precision, dest, left, right });
    }
}

//! Floats and their conversions.

use super::Selector;
use crate::ir::Value;
use crate::isa::aarch64::assembler::neon::Bitwise;
use crate::isa::aarch64::assembler::{Conversion, FloatOp, Opcode, Width};
use crate::isa::aarch64::instruction::Op;
use crate::machine::Role;
use crate::wasm::{BinaryOp, Type, UnaryOp};

impl Selector<'_> {
    pub(super) fn float_unary(&mut self, op: UnaryOp, dest: Value, source: Value) {
        use UnaryOp::*;
        let (from, to) = (Width::of(op.operand()), Width::of(op.result()));
        let float = |op| Opcode::float(op, from);
        let opcode = match op {
            F32Abs | F64Abs => float(FloatOp::Abs),
            F32Neg | F64Neg => float(FloatOp::Neg),
            F32Sqrt | F64Sqrt => float(FloatOp::Sqrt),
            F32Ceil | F64Ceil => float(FloatOp::Ceil),
            F32Floor | F64Floor => float(FloatOp::Floor),
            F32Trunc | F64Trunc => float(FloatOp::Trunc),
            F32Nearest | F64Nearest => float(FloatOp::Nearest),
            F32DemoteF64 => float(FloatOp::Demote),
            F64PromoteF32 => float(FloatOp::Promote),
            I32ReinterpretF32 | I64ReinterpretF64 => Opcode::convert(Conversion::ToBits, from, to),
            F32ReinterpretI32 | F64ReinterpretI64 => Opcode::convert(Conversion::FromBits, to, from),
            F32ConvertI32S | F32ConvertI64S | F64ConvertI32S | F64ConvertI64S => {
                Opcode::convert(Conversion::FromSigned, to, from)
            }
            F32ConvertI32U | F32ConvertI64U | F64ConvertI32U | F64ConvertI64U => {
                Opcode::convert(Conversion::FromUnsigned, to, from)
            }
            I32TruncF32S | I32TruncF64S | I64TruncF32S | I64TruncF64S | I32TruncSatF32S | I32TruncSatF64S
            | I64TruncSatF32S | I64TruncSatF64S => self.truncation(op, true, source),
            I32TruncF32U | I32TruncF64U | I64TruncF32U | I64TruncF64U | I32TruncSatF32U | I32TruncSatF64U
            | I64TruncSatF32U | I64TruncSatF64U => self.truncation(op, false, source),
            _ => unreachable!("{op:?} has no float"),
        };
        self.plain(opcode, dest, &[source]);
    }

    /// The processor saturates as Wasm does. So the conversion that traps is the same, after a check that the float is between the nearest
    /// two that do not truncate into the type.
    fn truncation(&mut self, op: UnaryOp, signed: bool, source: Value) -> Opcode {
        let (float, integer) = (Width::of(op.operand()), Width::of(op.result()));
        if op.can_trap() {
            let above = (1u128 << (integer.bits() - u32::from(signed))) as f64;
            let below = match (signed, float) {
                (false, _) => -1.0,
                (true, Width::W) => (-above as f32).next_down().into(),
                (true, Width::X) => (-above - 1.0).min((-above).next_down()),
            };
            let value = self.operand(source, Role::Use);
            let bounds = [below, above].map(|bound| {
                let bits = if float == Width::X { bound.to_bits() } else { (bound as f32).to_bits().into() };
                let bound = self.values.constant(op.operand(), bits);
                self.operand(bound, Role::Use)
            });
            self.push(Op::CheckRange { is_double: float == Width::X, value, bounds });
        }
        Opcode::convert(if signed { Conversion::ToSigned } else { Conversion::ToUnsigned }, float, integer)
    }

    pub(super) fn float_binary(&mut self, op: BinaryOp, dest: Value, left: Value, right: Value) {
        use BinaryOp::*;
        let arithmetic = match op {
            F32Add | F64Add => FloatOp::Add,
            F32Sub | F64Sub => FloatOp::Sub,
            F32Mul | F64Mul => FloatOp::Mul,
            F32Div | F64Div => FloatOp::Div,
            F32Min | F64Min => FloatOp::Min,
            F32Max | F64Max => FloatOp::Max,
            _ => {
                let sign =
                    self.values.constant(op.operand(), if op.operand() == Type::F64 { 1 << 63 } else { 1 << 31 });
                return self.in_place(Bitwise::Bit.opcode(), dest, left, &[right, sign]);
            }
        };
        self.plain(Opcode::float(arithmetic, Width::of(op.operand())), dest, &[left, right]);
    }
}

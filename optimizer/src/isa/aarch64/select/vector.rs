//! The vector operations. Most are one instruction.
//!
//! A relaxed operation must give the bits that its definition does, also for a NaN. So no product is fused with its sum.

use super::{Selector, shuffles};
use crate::ir::{self, Value};
use crate::isa::aarch64::assembler::neon::Bitwise::*;
use crate::isa::aarch64::assembler::neon::Floats::*;
use crate::isa::aarch64::assembler::neon::Integers::*;
use crate::isa::aarch64::assembler::neon::Lane;
use crate::isa::aarch64::assembler::{Arithmetic, Conversion, Opcode, Width};
use crate::isa::aarch64::instruction::{Op, Test};
use crate::machine::Role;
use crate::wasm::VectorOp::{self, *};
use crate::wasm::{BinaryOp, Type};

impl Selector<'_> {
    pub(super) fn vector(&mut self, op: VectorOp, index: u8, dest: Value, args: &[Value]) {
        let (lane, a, b) = (lane_of(op), args[0], args[args.len().min(2) - 1]);
        if let Some(opcode) = single_instruction(op, lane, index) {
            return match (op, self.values.bits(a)) {
                (I8x16Splat | I16x8Splat | I32x4Splat | I64x2Splat | F32x4Splat | F64x2Splat, Some(bits)) => {
                    self.vector_constant(dest, repeated(lane, bits));
                }
                _ => self.plain(opcode, dest, args),
            };
        }
        if let Some(opcode) = swapped_instruction(op, lane) {
            return self.plain(opcode, dest, &[b, a]);
        }
        match op {
            V128Join => match self.values.bits(a).zip(self.values.bits(b)) {
                Some((low, high)) => self.vector_constant(dest, u128::from(high) << 64 | u128::from(low)),
                None => {
                    let low = self.lanes(Opcode::convert(Conversion::FromBits, Width::X, Width::X), &[a]);
                    self.in_place(Opcode::insert(Lane::D, 1), dest, low, &[b]);
                }
            },
            V128Select => self.choose(dest, a, b, args[2]),
            V128Bitselect => self.in_place(Bsl.opcode(), dest, args[2], &[a, b]),
            _ if is_test(op) => {
                let test = self.test_lanes(op, a);
                self.set_if(dest, test);
            }
            I8x16Shuffle => self.shuffle(dest, [a, b], args[2]),
            I8x16ReplaceLane | I16x8ReplaceLane | I32x4ReplaceLane | I64x2ReplaceLane => {
                self.in_place(Opcode::insert(lane, index), dest, a, &[b]);
            }
            F32x4ReplaceLane | F64x2ReplaceLane => self.in_place(Opcode::insert_lane(lane, index), dest, a, &[b]),
            I8x16Ne | I16x8Ne | I32x4Ne | I64x2Ne => self.in_two([Cmeq.on(lane), Not.opcode()], dest, args),
            F32x4Ne | F64x2Ne => self.in_two([Fcmeq.on(lane), Not.opcode()], dest, args),
            I8x16Bitmask | I16x8Bitmask | I32x4Bitmask | I64x2Bitmask => self.signs(lane, dest, a),
            I8x16Shl | I16x8Shl | I32x4Shl | I64x2Shl => self.shift_lanes(lane, None, dest, a, b),
            I8x16ShrS | I16x8ShrS | I32x4ShrS | I64x2ShrS => self.shift_lanes(lane, Some(true), dest, a, b),
            I8x16ShrU | I16x8ShrU | I32x4ShrU | I64x2ShrU => self.shift_lanes(lane, Some(false), dest, a, b),
            I8x16NarrowI16x8S | I16x8NarrowI32x4S | I8x16NarrowI16x8U | I16x8NarrowI32x4U => {
                let narrow = if matches!(op, I8x16NarrowI16x8S | I16x8NarrowI32x4S) { Sqxtn } else { Sqxtun }.on(lane);
                let low = self.lanes(narrow, &[a]);
                self.in_place(narrow.upper(true), dest, low, &[b]);
            }
            I64x2Mul => self.multiply_doublewords(dest, a, b),
            I32x4DotI16x8S => {
                let products = self.products(Lane::H, a, b);
                self.plain(Addp.on(Lane::S), dest, &products);
            }
            I16x8RelaxedDotI8x16I7x16S => self.dot_bytes(dest, a, b),
            I32x4RelaxedDotI8x16I7x16AddS => {
                let words = self.values.temporary(Type::V128);
                self.dot_bytes(words, a, b);
                let sums = self.lanes(Saddlp.on(Lane::H), &[words]);
                self.plain(Add.on(Lane::S), dest, &[sums, args[2]]);
            }
            F32x4Min | F64x2Min | F32x4Max | F64x2Max => {
                let extreme = self.lanes(if matches!(op, F32x4Min | F64x2Min) { Fmin } else { Fmax }.on(lane), args);
                let is_number = self.lanes(Fcmeq.on(lane), &[extreme; 2]);
                let nan = self.new_constant(repeated(
                    lane,
                    if lane == Lane::D { f64::NAN.to_bits() } else { f32::NAN.to_bits().into() },
                ));
                self.in_place(Bif.opcode(), dest, extreme, &[nan, is_number]);
            }
            F32x4PMin | F64x2PMin | F32x4PMax | F64x2PMax => {
                let takes_second =
                    self.lanes(Fcmgt.on(lane), &if matches!(op, F32x4PMin | F64x2PMin) { [a, b] } else { [b, a] });
                self.in_place(Bsl.opcode(), dest, takes_second, &[b, a]);
            }
            F32x4RelaxedMadd | F64x2RelaxedMadd | F32x4RelaxedNmadd | F64x2RelaxedNmadd => {
                // The definition passes on the first NaN, and the processor the first that signals. A maximum makes the second quiet.
                let quiet = self.lanes(Fmax.on(lane), &[b, b]);
                let product = self.lanes(Fmul.on(lane), &[a, quiet]);
                let combine = if matches!(op, F32x4RelaxedMadd | F64x2RelaxedMadd) { Fadd } else { Fsub };
                self.plain(combine.on(lane), dest, &[args[2], product]);
            }
            I32x4TruncSatF64x2SZero => self.in_two([Fcvtzs.on(Lane::D), Sqxtn.on(Lane::S)], dest, args),
            I32x4TruncSatF64x2UZero => self.in_two([Fcvtzu.on(Lane::D), Uqxtn.on(Lane::S)], dest, args),
            F64x2ConvertLowI32x4S => self.in_two([Opcode::widen_lanes(Lane::S, true), Scvtf.on(lane)], dest, args),
            F64x2ConvertLowI32x4U => self.in_two([Opcode::widen_lanes(Lane::S, false), Ucvtf.on(lane)], dest, args),
            _ => unreachable!("{op:?} is one instruction"),
        }
    }

    /// One instruction, and another on its result.
    fn in_two(&mut self, [first, second]: [Opcode; 2], dest: Value, inputs: &[Value]) {
        let between = self.lanes(first, inputs);
        self.plain(second, dest, &[between]);
    }

    fn vector_constant(&mut self, dest: Value, bits: u128) {
        let (dest, index) = (self.operand(dest, Role::Def), self.vector_constants.len() as u32);
        self.vector_constants.push(bits);
        self.push(Op::VectorConstant { dest, index });
    }

    fn new_constant(&mut self, bits: u128) -> Value {
        let dest = self.values.temporary(Type::V128);
        self.vector_constant(dest, bits);
        dest
    }

    /// Folds a vector to 64 bits, and begins an instruction with the test of those.
    pub(super) fn test_lanes(&mut self, op: VectorOp, vector: Value) -> Test {
        let looked_for = if op == V128AnyTrue { vector } else { self.lanes(CmeqZero.on(lane_of(op)), &[vector]) };
        let folded = self.lanes(Umaxp.on(Lane::S), &[looked_for; 2]);
        let bits = self.integer(Opcode::convert(Conversion::ToBits, Width::X, Width::X), &[folded]);
        let has_none = self.is_zero(Width::X, bits);
        if op == V128AnyTrue { has_none.negated() } else { has_none }
    }

    /// Each negative lane keeps a bit of its own, and those are added up.
    fn signs(&mut self, mut lane: Lane, dest: Value, vector: Value) {
        let weights =
            (0..16 / lane.bytes()).fold(0, |bits, index| bits | 1 << (index % 8) << (u32::from(index) * lane.bits()));
        let (negative, weights) = (self.lanes(CmltZero.on(lane), &[vector]), self.new_constant(weights));
        let mut bits = self.lanes(And.opcode(), &[negative, weights]);
        if lane == Lane::B {
            let high = self.lanes(Opcode::slide(8), &[bits; 2]);
            (bits, lane) = (self.lanes(Zip1.on(lane), &[bits, high]), Lane::H);
        }
        let sum = self.lanes(Addv.on(if lane == Lane::D { Lane::S } else { lane }), &[bits]);
        self.plain(Opcode::convert(Conversion::ToBits, Width::W, Width::W), dest, &[sum]);
    }

    /// To the left, or else to the right with or without the sign.
    fn shift_lanes(&mut self, lane: Lane, right_signed: Option<bool>, dest: Value, vector: Value, count: Value) {
        match (self.values.bits(count).map(|count| count as u32 % lane.bits()), right_signed) {
            (Some(count @ 1..), Some(signed)) => {
                self.plain(Opcode::shift_lanes_right(lane, signed, count), dest, &[vector])
            }
            (Some(count), _) => self.plain(Opcode::shift_lanes_left(lane, count), dest, &[vector]),
            (None, _) => {
                let (mask, zero) = (self.constant((lane.bits() - 1).into()), self.constant(0));
                let mut count = self.combined(BinaryOp::I32And, count, mask);
                if right_signed.is_some() {
                    count = self.integer(Opcode::plain_arithmetic(Arithmetic::Sub, Width::W), &[zero, count]);
                }
                // Only the low byte of each lane counts.
                let counts = self.lanes(Opcode::splat(Lane::B), &[count]);
                self.plain(if right_signed == Some(true) { Sshl } else { Ushl }.on(lane), dest, &[vector, counts]);
            }
        }
    }

    /// Makes the low lanes of `from` bytes as wide as `to`.
    pub(super) fn extend_lanes(&mut self, mut from: u8, to: u8, signed: bool, dest: Value, mut source: Value) {
        while 2 * from < to {
            (source, from) = (self.lanes(Opcode::widen_lanes(Lane::of_bytes(from), signed), &[source]), 2 * from);
        }
        self.plain(Opcode::widen_lanes(Lane::of_bytes(from), signed), dest, &[source]);
    }

    /// The product of the low halves, and above it the two products of a low half with a high one.
    fn multiply_doublewords(&mut self, dest: Value, a: Value, b: Value) {
        let exchanged = self.lanes(Rev64.on(Lane::S), &[b]);
        let crossed = self.lanes(Mul.on(Lane::S), &[a, exchanged]);
        let sums = self.lanes(Uaddlp.on(Lane::S), &[crossed]);
        let high = self.lanes(Opcode::shift_lanes_left(Lane::D, 32), &[sums]);
        let lows = [a, b].map(|vector| self.lanes(Xtn.on(Lane::S), &[vector]));
        self.in_place(Umlal.on(Lane::S), dest, high, &lows);
    }

    /// The signed products of the low lanes, and of the high ones.
    fn products(&mut self, lane: Lane, a: Value, b: Value) -> [Value; 2] {
        [false, true].map(|is_upper| self.lanes(Smull.on(lane).upper(is_upper), &[a, b]))
    }

    fn dot_bytes(&mut self, dest: Value, a: Value, b: Value) {
        let products = self.products(Lane::B, a, b);
        let neighbours = [Uzp1, Uzp2].map(|op| self.lanes(op.on(Lane::H), &products));
        self.plain(Sqadd.on(Lane::H), dest, &neighbours);
    }

    fn shuffle(&mut self, dest: Value, sources: [Value; 2], indices: Value) {
        let join = self.definition(indices).filter(|inst| inst.op == ir::Op::Vector(V128Join, 0));
        let halves = join.and_then(|inst| self.values.bits(inst.args[0]).zip(self.values.bits(inst.args[1])));
        if let Some((low, high)) = halves {
            let modulus = if sources[0] == sources[1] { 16 } else { 32 };
            let given = (u128::from(high) << 64 | u128::from(low)).to_le_bytes();
            let wanted = given.map(|index| index % modulus);
            if let Some((opcode, chosen)) = shuffles::find(wanted) {
                return self.plain(opcode, dest, &chosen.iter().map(|&source| sources[source]).collect::<Vec<_>>());
            }
            if wanted.iter().all(|index| index / 16 == wanted[0] / 16) {
                let within = wanted.map(|index| index % 16);
                let indices = if within == given { indices } else { self.new_constant(u128::from_le_bytes(within)) };
                return self.plain(Opcode::look_up(1), dest, &[sources[usize::from(wanted[0] / 16)], indices]);
            }
        }
        let (sources, indices) =
            (sources.map(|source| self.operand(source, Role::Use)), self.operand(indices, Role::Use));
        let dest = self.operand(dest, Role::Def);
        self.push(Op::Shuffle { dest, sources, indices });
    }
}

pub(super) fn is_test(op: VectorOp) -> bool {
    matches!(op, V128AnyTrue | I8x16AllTrue | I16x8AllTrue | I32x4AllTrue | I64x2AllTrue)
}

/// The lanes that an operation's name starts with.
fn lane_of(op: VectorOp) -> Lane {
    match op.name().as_bytes()[1] {
        b'8' => Lane::B,
        b'1' => Lane::H,
        b'3' => Lane::S,
        _ => Lane::D,
    }
}

/// The low bits of a number in each lane.
fn repeated(lane: Lane, bits: u64) -> u128 {
    u128::from_le_bytes(std::array::from_fn(|index| bits.to_le_bytes()[index % usize::from(lane.bytes())]))
}

/// The instruction for an operation, if one does it with the operands in their order.
fn single_instruction(op: VectorOp, lane: Lane, index: u8) -> Option<Opcode> {
    let widen = |signed, is_upper| Opcode::widen_lanes(lane.half(), signed).upper(is_upper);
    Some(match op {
        V128Low => Opcode::convert(Conversion::ToBits, Width::X, Width::X),
        V128High => Opcode::extract_lane(Lane::D, false, 1),
        V128From32 => Opcode::convert(Conversion::FromBits, Width::W, Width::W),
        V128From64 => Opcode::convert(Conversion::FromBits, Width::X, Width::X),
        V128Not => Not.opcode(),
        V128And => And.opcode(),
        V128AndNot => Bic.opcode(),
        V128Or => Orr.opcode(),
        V128Xor => Eor.opcode(),
        I8x16Swizzle => Opcode::look_up(1),
        I8x16Popcnt => Cnt.on(lane),
        I8x16Splat | I16x8Splat | I32x4Splat | I64x2Splat => Opcode::splat(lane),
        F32x4Splat | F64x2Splat => Opcode::splat_lane(lane, 0),
        I8x16ExtractLaneS | I16x8ExtractLaneS => Opcode::extract_lane(lane, true, index),
        I8x16ExtractLaneU | I16x8ExtractLaneU | I32x4ExtractLane | I64x2ExtractLane => {
            Opcode::extract_lane(lane, false, index)
        }
        F32x4ExtractLane | F64x2ExtractLane => Opcode::splat_lane(lane, index),
        I8x16Eq | I16x8Eq | I32x4Eq | I64x2Eq => Cmeq.on(lane),
        I8x16GtS | I16x8GtS | I32x4GtS | I64x2GtS => Cmgt.on(lane),
        I8x16GeS | I16x8GeS | I32x4GeS | I64x2GeS => Cmge.on(lane),
        I8x16GtU | I16x8GtU | I32x4GtU => Cmhi.on(lane),
        I8x16GeU | I16x8GeU | I32x4GeU => Cmhs.on(lane),
        I8x16Abs | I16x8Abs | I32x4Abs | I64x2Abs => Abs.on(lane),
        I8x16Neg | I16x8Neg | I32x4Neg | I64x2Neg => Neg.on(lane),
        I8x16Add | I16x8Add | I32x4Add | I64x2Add => Add.on(lane),
        I8x16Sub | I16x8Sub | I32x4Sub | I64x2Sub => Sub.on(lane),
        I16x8Mul | I32x4Mul => Mul.on(lane),
        I8x16AddSatS | I16x8AddSatS => Sqadd.on(lane),
        I8x16AddSatU | I16x8AddSatU => Uqadd.on(lane),
        I8x16SubSatS | I16x8SubSatS => Sqsub.on(lane),
        I8x16SubSatU | I16x8SubSatU => Uqsub.on(lane),
        I8x16MinS | I16x8MinS | I32x4MinS => Smin.on(lane),
        I8x16MaxS | I16x8MaxS | I32x4MaxS => Smax.on(lane),
        I8x16MinU | I16x8MinU | I32x4MinU => Umin.on(lane),
        I8x16MaxU | I16x8MaxU | I32x4MaxU => Umax.on(lane),
        I8x16AvgrU | I16x8AvgrU => Urhadd.on(lane),
        I16x8Q15MulrSatS => Sqrdmulh.on(lane),
        I16x8ExtendLowI8x16S | I32x4ExtendLowI16x8S | I64x2ExtendLowI32x4S => widen(true, false),
        I16x8ExtendLowI8x16U | I32x4ExtendLowI16x8U | I64x2ExtendLowI32x4U => widen(false, false),
        I16x8ExtendHighI8x16S | I32x4ExtendHighI16x8S | I64x2ExtendHighI32x4S => widen(true, true),
        I16x8ExtendHighI8x16U | I32x4ExtendHighI16x8U | I64x2ExtendHighI32x4U => widen(false, true),
        I16x8ExtMulLowI8x16S | I32x4ExtMulLowI16x8S | I64x2ExtMulLowI32x4S => Smull.on(lane.half()),
        I16x8ExtMulLowI8x16U | I32x4ExtMulLowI16x8U | I64x2ExtMulLowI32x4U => Umull.on(lane.half()),
        I16x8ExtMulHighI8x16S | I32x4ExtMulHighI16x8S | I64x2ExtMulHighI32x4S => Smull.on(lane.half()).upper(true),
        I16x8ExtMulHighI8x16U | I32x4ExtMulHighI16x8U | I64x2ExtMulHighI32x4U => Umull.on(lane.half()).upper(true),
        I16x8ExtAddPairwiseI8x16S | I32x4ExtAddPairwiseI16x8S => Saddlp.on(lane.half()),
        I16x8ExtAddPairwiseI8x16U | I32x4ExtAddPairwiseI16x8U => Uaddlp.on(lane.half()),
        F32x4Eq | F64x2Eq => Fcmeq.on(lane),
        F32x4Gt | F64x2Gt => Fcmgt.on(lane),
        F32x4Ge | F64x2Ge => Fcmge.on(lane),
        F32x4Ceil | F64x2Ceil => Frintp.on(lane),
        F32x4Floor | F64x2Floor => Frintm.on(lane),
        F32x4Trunc | F64x2Trunc => Frintz.on(lane),
        F32x4Nearest | F64x2Nearest => Frintn.on(lane),
        F32x4Abs | F64x2Abs => Fabs.on(lane),
        F32x4Neg | F64x2Neg => Fneg.on(lane),
        F32x4Sqrt | F64x2Sqrt => Fsqrt.on(lane),
        F32x4Add | F64x2Add => Fadd.on(lane),
        F32x4Sub | F64x2Sub => Fsub.on(lane),
        F32x4Mul | F64x2Mul => Fmul.on(lane),
        F32x4Div | F64x2Div => Fdiv.on(lane),
        I32x4TruncSatF32x4S => Fcvtzs.on(lane),
        I32x4TruncSatF32x4U => Fcvtzu.on(lane),
        F32x4ConvertI32x4S => Scvtf.on(lane),
        F32x4ConvertI32x4U => Ucvtf.on(lane),
        F32x4DemoteF64x2Zero => Fcvtn.on(Lane::D),
        F64x2PromoteLowF32x4 => Fcvtl.on(Lane::D),
        _ => return None,
    })
}

/// The same with its two operands the other way round.
fn swapped_instruction(op: VectorOp, lane: Lane) -> Option<Opcode> {
    Some(match op {
        I8x16LtS | I16x8LtS | I32x4LtS | I64x2LtS => Cmgt.on(lane),
        I8x16LeS | I16x8LeS | I32x4LeS | I64x2LeS => Cmge.on(lane),
        I8x16LtU | I16x8LtU | I32x4LtU => Cmhi.on(lane),
        I8x16LeU | I16x8LeU | I32x4LeU => Cmhs.on(lane),
        F32x4Lt | F64x2Lt => Fcmgt.on(lane),
        F32x4Le | F64x2Le => Fcmge.on(lane),
        _ => return None,
    })
}

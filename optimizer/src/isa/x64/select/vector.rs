//! Vector operations, each as a short expression over AVX instructions. Every step makes a new value, so the allocator
//! finds the temporaries like any others.

use super::Selector;
use super::shuffles::{self, Shuffle};
use crate::ir::{self, Value, Wide};
use crate::isa::x64::assembler::packed::*;
use crate::isa::x64::assembler::{AluOp, Condition, Extension, Size};
use crate::isa::x64::instruction::{Op, PackedOperands, SourceOperand, Test, TestKind};
use crate::machine::Role;
use crate::wasm::Type;
use crate::wasm::VectorOp::{self, *};

/// An input of a vector instruction.
#[derive(Clone, Copy)]
enum Input {
    Value(Value),
    Constant(u128),
}

impl From<Value> for Input {
    fn from(value: Value) -> Self {
        Self::Value(value)
    }
}

/// The constant that has `lane` in each of its lanes of this many bits.
const fn splat(bits: u32, lane: u64) -> Input {
    Input::Constant(u128::MAX / (u128::MAX >> (128 - bits)) * lane as u128)
}

const fn singles(lane: f32) -> Input {
    splat(32, lane.to_bits() as u64)
}

const fn doubles(lane: f64) -> Input {
    splat(64, lane.to_bits())
}

const ZERO: Input = Input::Constant(0);
const ONES: Input = Input::Constant(u128::MAX);

/// Added with saturation, it sets the top bit of each index above 15, for which `pshufb` gives zero.
const ZERO_BEYOND: Input = splat(8, 0x70);

/// Adding it to an integer below it leaves that integer in the low bits.
const TWO_TO_52: Input = doubles(4503599627370496.0);

// The predicates of `cmpps`.
const EQUAL: u8 = 0;
const LESS: u8 = 1;
const AT_MOST: u8 = 2;
const UNORDERED: u8 = 3;
const UNEQUAL: u8 = 4;

/// A kind of shift, numbered by its digit.
#[derive(Clone, Copy, PartialEq)]
enum Shift {
    Right = 2,
    Arithmetic = 4,
    Left = 6,
}

impl Selector<'_> {
    pub(super) fn vector(&mut self, op: VectorOp, lane: u8, dest: Value, args: &[Value]) {
        let result = self.vector_expression(op, lane, args);
        let definition = self.code.operands.last_mut().filter(|operand| operand.value == result);
        definition.expect("an expression ends with the instruction that gives its result").value = dest;
    }

    #[rustfmt::skip]
    fn vector_expression(&mut self, op: VectorOp, lane: u8, args: &[Value]) -> Value {
        let [a, b, c] = [0, 1, 2].map(|index| args[index.min(args.len() - 1)]);
        if let Some(packed) = single_instruction(op) {
            return if args.len() == 1 { self.one(packed, a) } else { self.two(packed, a, b) };
        }
        if let Some((packed, swaps, negates)) = signed_comparison(op) {
            let mask = if swaps { self.two(packed, b, a) } else { self.two(packed, a, b) };
            return if negates { self.two(PXOR, mask, ONES) } else { mask };
        }
        if let Some((extreme, equal, negates)) = unsigned_comparison(op) {
            let extreme = self.two(extreme, a, b);
            let mask = self.two(equal, extreme, a);
            return if negates { self.two(PXOR, mask, ONES) } else { mask };
        }
        if let Some((extend, is_high, multiply)) = widening(op) {
            let left = self.widen(extend, is_high, a);
            let Some(multiply) = multiply else { return left };
            let right = self.widen(extend, is_high, b);
            return self.two(multiply, left, right);
        }
        match op {
            V128Join => match self.values.bits(a).zip(self.values.bits(b)) {
                Some((low, high)) => self.in_register(Input::Constant(u128::from(high) << 64 | u128::from(low))),
                None => { let low = self.one(MOVQ, a); self.two_with(PINSRQ, low, b, 1) }
            },
            V128Low => self.extract(PEXTRQ, a, 0),
            V128High => self.extract(PEXTRQ, a, 1),
            V128Select => {
                let condition = self.splat_of(PBROADCASTD, MOVD, c);
                let is_false = self.two(PCMPEQD, condition, ZERO);
                self.blend(is_false, b, a)
            }
            V128Not => self.two(PXOR, a, ONES),
            V128AndNot => self.two(PANDN, b, a),
            V128Bitselect => self.blend(c, a, b),
            V128AnyTrue => self.compare_zero_lanes(PCMPEQB, a, Condition::NotEqual, 0xffff),
            I8x16AllTrue => self.compare_zero_lanes(PCMPEQB, a, Condition::Equal, 0),
            I16x8AllTrue => self.compare_zero_lanes(PCMPEQW, a, Condition::Equal, 0),
            I32x4AllTrue => self.compare_zero_lanes(PCMPEQD, a, Condition::Equal, 0),
            I64x2AllTrue => self.compare_zero_lanes(PCMPEQQ, a, Condition::Equal, 0),
            I8x16Bitmask => self.signs(PMOVMSKB, a),
            I16x8Bitmask => { let bytes = self.two(PACKSSWB, a, ZERO); self.signs(PMOVMSKB, bytes) }
            I32x4Bitmask => self.signs(MOVMSKPS, a),
            I64x2Bitmask => self.signs(MOVMSKPD, a),
            I8x16Swizzle => { let indices = self.two(PADDUSB, b, ZERO_BEYOND); self.two(PSHUFB, a, indices) }
            I8x16Shuffle => self.shuffle(a, b, c),
            I8x16Popcnt => self.count_bits(a),

            I8x16Splat => self.splat_of(PBROADCASTB, MOVD, a),
            I16x8Splat => self.splat_of(PBROADCASTW, MOVD, a),
            I32x4Splat => self.splat_of(PBROADCASTD, MOVD, a),
            I64x2Splat => self.splat_of(PBROADCASTQ, MOVQ, a),
            I8x16ExtractLaneU => self.extract(PEXTRB, a, lane),
            I16x8ExtractLaneU => self.extract(PEXTRW, a, lane),
            I8x16ExtractLaneS => self.extract_signed(PEXTRB, Size::Byte, a, lane),
            I16x8ExtractLaneS => self.extract_signed(PEXTRW, Size::Word, a, lane),
            I32x4ExtractLane => self.extract(PEXTRD, a, lane),
            I64x2ExtractLane => self.extract(PEXTRQ, a, lane),
            F32x4ExtractLane => self.one_with(PSHUFD, a, lane),
            F64x2ExtractLane => self.one_with(PSHUFD, a, if lane == 0 { 0x44 } else { 0xee }),
            I8x16ReplaceLane => self.two_with(PINSRB, a, b, lane),
            I16x8ReplaceLane => self.two_with(PINSRW, a, b, lane),
            I32x4ReplaceLane => self.two_with(PINSRD, a, b, lane),
            I64x2ReplaceLane => self.two_with(PINSRQ, a, b, lane),
            F32x4ReplaceLane => self.two_with(INSERTPS, a, b, lane << 4),
            F64x2ReplaceLane => self.two(if lane == 0 { MOVSD } else { PUNPCKLQDQ }, a, b),

            I8x16Neg => self.two(PSUBB, ZERO, a),
            I16x8Neg => self.two(PSUBW, ZERO, a),
            I32x4Neg => self.two(PSUBD, ZERO, a),
            I64x2Neg => self.two(PSUBQ, ZERO, a),
            I64x2Abs => { let sign = self.two(PCMPGTQ, ZERO, a); self.flip_and_subtract(PSUBQ, a, sign) }
            I64x2Mul => self.multiply_quadwords(a, b),
            I8x16Shl => self.shift_bytes(Shift::Left, a, b),
            I8x16ShrU => self.shift_bytes(Shift::Right, a, b),
            I8x16ShrS => self.shift_bytes(Shift::Arithmetic, a, b),
            I16x8Shl => self.shift_lanes(Shift::Left, 16, a, b),
            I16x8ShrU => self.shift_lanes(Shift::Right, 16, a, b),
            I16x8ShrS => self.shift_lanes(Shift::Arithmetic, 16, a, b),
            I32x4Shl => self.shift_lanes(Shift::Left, 32, a, b),
            I32x4ShrU => self.shift_lanes(Shift::Right, 32, a, b),
            I32x4ShrS => self.shift_lanes(Shift::Arithmetic, 32, a, b),
            I64x2Shl => self.shift_lanes(Shift::Left, 64, a, b),
            I64x2ShrU => self.shift_lanes(Shift::Right, 64, a, b),
            I64x2ShrS => {
                let count = self.shift_count(b, 64);
                let shifted = self.shift_packed(Shift::Right, 64, a, count);
                let sign = self.shift_packed(Shift::Right, 64, splat(64, 1 << 63), count);
                self.flip_and_subtract(PSUBQ, shifted, sign)
            }
            I16x8ExtAddPairwiseI8x16S => self.two(PMADDUBSW, splat(8, 1), a),
            I16x8ExtAddPairwiseI8x16U => self.two(PMADDUBSW, a, splat(8, 1)),
            I32x4ExtAddPairwiseI16x8S => self.two(PMADDWD, a, splat(16, 1)),
            I32x4ExtAddPairwiseI16x8U => { let (low, high) = self.word_halves(a); self.two(PADDD, low, high) }
            I16x8Q15MulrSatS => {
                // Only the square of the lowest number overflows, and it gives the lowest number.
                let product = self.two(PMULHRSW, a, b);
                let overflowed = self.two(PCMPEQW, product, splat(16, 0x8000));
                self.two(PXOR, product, overflowed)
            }
            I16x8RelaxedDotI8x16I7x16S => self.dot_bytes(a, b),
            I32x4RelaxedDotI8x16I7x16AddS => {
                let words = self.dot_bytes(a, b);
                let sums = self.two(PMADDWD, words, splat(16, 1));
                self.two(PADDD, sums, c)
            }

            F32x4Eq => self.two_with(CMPPS, a, b, EQUAL),
            F32x4Ne => self.two_with(CMPPS, a, b, UNEQUAL),
            F32x4Lt => self.two_with(CMPPS, a, b, LESS),
            F32x4Gt => self.two_with(CMPPS, b, a, LESS),
            F32x4Le => self.two_with(CMPPS, a, b, AT_MOST),
            F32x4Ge => self.two_with(CMPPS, b, a, AT_MOST),
            F64x2Eq => self.two_with(CMPPD, a, b, EQUAL),
            F64x2Ne => self.two_with(CMPPD, a, b, UNEQUAL),
            F64x2Lt => self.two_with(CMPPD, a, b, LESS),
            F64x2Gt => self.two_with(CMPPD, b, a, LESS),
            F64x2Le => self.two_with(CMPPD, a, b, AT_MOST),
            F64x2Ge => self.two_with(CMPPD, b, a, AT_MOST),
            F32x4Nearest => self.one_with(ROUNDPS, a, 8),
            F32x4Floor => self.one_with(ROUNDPS, a, 9),
            F32x4Ceil => self.one_with(ROUNDPS, a, 10),
            F32x4Trunc => self.one_with(ROUNDPS, a, 11),
            F64x2Nearest => self.one_with(ROUNDPD, a, 8),
            F64x2Floor => self.one_with(ROUNDPD, a, 9),
            F64x2Ceil => self.one_with(ROUNDPD, a, 10),
            F64x2Trunc => self.one_with(ROUNDPD, a, 11),
            F32x4Abs => self.two(PAND, a, splat(32, i32::MAX as u64)),
            F64x2Abs => self.two(PAND, a, splat(64, i64::MAX as u64)),
            F32x4Neg => self.two(PXOR, a, singles(-0.0)),
            F64x2Neg => self.two(PXOR, a, doubles(-0.0)),
            F32x4Min => self.extreme_lanes([MINPS, POR, CMPPS], singles(f32::NAN), a, b),
            F32x4Max => self.extreme_lanes([MAXPS, PAND, CMPPS], singles(f32::NAN), a, b),
            F64x2Min => self.extreme_lanes([MINPD, POR, CMPPD], doubles(f64::NAN), a, b),
            F64x2Max => self.extreme_lanes([MAXPD, PAND, CMPPD], doubles(f64::NAN), a, b),
            // The machine gives its second operand unless the first is beyond it.
            F32x4PMin => self.two(MINPS, b, a),
            F32x4PMax => self.two(MAXPS, b, a),
            F64x2PMin => self.two(MINPD, b, a),
            F64x2PMax => self.two(MAXPD, b, a),
            F32x4RelaxedMadd => { let product = self.two(MULPS, a, b); self.two(ADDPS, c, product) }
            F32x4RelaxedNmadd => { let product = self.two(MULPS, a, b); self.two(SUBPS, c, product) }
            F64x2RelaxedMadd => { let product = self.two(MULPD, a, b); self.two(ADDPD, c, product) }
            F64x2RelaxedNmadd => { let product = self.two(MULPD, a, b); self.two(SUBPD, c, product) }
            _ => self.convert_lanes(op, a),
        }
    }

    /// The machine converts only signed lanes, and gives the lowest integer for whatever does not fit.
    fn convert_lanes(&mut self, op: VectorOp, a: Value) -> Value {
        const TWO_TO_31: Input = singles(2147483648.0);
        match op {
            I32x4TruncSatF32x4S => {
                let is_number = self.two_with(CMPPS, a, a, EQUAL);
                let number = self.two(PAND, a, is_number);
                let (integer, too_high) =
                    (self.one(CVTTPS2DQ, number), self.two_with(CMPPS, TWO_TO_31, number, AT_MOST));
                self.two(PXOR, integer, too_high)
            }
            I32x4TruncSatF32x4U => {
                let positive = self.two(MAXPS, a, ZERO);
                let is_high = self.two_with(CMPPS, TWO_TO_31, positive, AT_MOST);
                let excess = self.two(PAND, is_high, TWO_TO_31);
                let rest = self.two(SUBPS, positive, excess);
                let (rest, top) = (self.one(CVTTPS2DQ, rest), self.two(PAND, is_high, splat(32, 1 << 31)));
                let integer = self.two(POR, rest, top);
                let too_high = self.two_with(CMPPS, singles(4294967296.0), positive, AT_MOST);
                self.two(POR, integer, too_high)
            }
            I32x4TruncSatF64x2SZero => {
                let is_number = self.two_with(CMPPD, a, a, EQUAL);
                let number = self.two(PAND, a, is_number);
                let clamped = self.two(MINPD, number, doubles(i32::MAX.into()));
                self.one(CVTTPD2DQ, clamped)
            }
            I32x4TruncSatF64x2UZero => {
                let positive = self.two(MAXPD, a, ZERO);
                let clamped = self.two(MINPD, positive, doubles(u32::MAX.into()));
                let whole = self.one_with(ROUNDPD, clamped, 11);
                let bits = self.two(ADDPD, whole, TWO_TO_52);
                self.two_with(SHUFPS, bits, ZERO, 0x88)
            }
            F32x4ConvertI32x4U => {
                // Both halves convert exactly, so the sum is the only rounding.
                let (low, high) = self.word_halves(a);
                let (low, high) = (self.one(CVTDQ2PS, low), self.one(CVTDQ2PS, high));
                let high = self.two(MULPS, high, singles(65536.0));
                self.two(ADDPS, high, low)
            }
            F64x2ConvertLowI32x4U => {
                let wide = self.one(PMOVZXDQ, a);
                let biased = self.two(POR, wide, TWO_TO_52);
                self.two(SUBPD, biased, TWO_TO_52)
            }
            _ => unreachable!("{op:?} is selected elsewhere"),
        }
    }

    /// Doing it both ways round and combining the bits orders the zeros.
    fn extreme_lanes(&mut self, [extreme, combine, compare]: [Packed; 3], nan: Input, a: Value, b: Value) -> Value {
        let (one_way, other_way) = (self.two(extreme, a, b), self.two(extreme, b, a));
        let (number, is_nan) = (self.two(combine, one_way, other_way), self.two_with(compare, a, b, UNORDERED));
        self.blend(is_nan, nan, number)
    }

    fn blend(&mut self, mask: Value, set: impl Into<Input>, clear: Value) -> Value {
        let (set, clear) = (self.two(PAND, mask, set), self.two(PANDN, mask, clear));
        self.two(POR, set, clear)
    }

    fn shuffle(&mut self, a: Value, b: Value, indices: Value) -> Value {
        let Input::Constant(bits) = self.resolve(indices.into()) else {
            let second = self.two(PSUBB, indices, splat(8, 16));
            let parts = [(a, indices), (b, second)]
                .map(|(from, indices)| self.vector_expression(I8x16Swizzle, 0, &[from, indices]));
            return self.two(POR, parts[0], parts[1]);
        };
        let indices = bits.to_le_bytes();
        let of = |source: u8| {
            u128::from_le_bytes(indices.map(|index| if a == b || index / 16 == source { index % 16 } else { 0x80 }))
        };
        if let Some(source) = (0..2).find(|&source| a == b || indices.iter().all(|index| index / 16 == source)) {
            return self.two(PSHUFB, [a, b][usize::from(source)], Input::Constant(of(source)));
        }
        if let Some(Shuffle { packed, immediate, swaps }) = shuffles::find(indices) {
            let (left, right) = if swaps { (b, a) } else { (a, b) };
            return self.packed(packed, Some(left.into()), right.into(), immediate);
        }
        let (first, second) =
            (self.two(PSHUFB, a, Input::Constant(of(0))), self.two(PSHUFB, b, Input::Constant(of(1))));
        self.two(POR, first, second)
    }

    /// Looks each half of a byte up in a table.
    fn count_bits(&mut self, a: Value) -> Value {
        let table = u128::from_le_bytes(std::array::from_fn(|nibble| nibble.count_ones() as u8));
        let table = self.in_register(Input::Constant(table));
        let counts = [a, self.shift_packed(Shift::Right, 16, a, Input::Constant(4))].map(|bits| {
            let nibbles = self.two(PAND, bits, splat(8, 0x0f));
            self.two(PSHUFB, table, nibbles)
        });
        self.two(PADDB, counts[0], counts[1])
    }

    fn multiply_quadwords(&mut self, a: Value, b: Value) -> Value {
        let crossed = [(a, b), (b, a)].map(|(high, low)| {
            let high = self.shift_packed(Shift::Right, 64, high, Input::Constant(32));
            self.two(PMULUDQ, high, low)
        });
        let middle = self.two(PADDQ, crossed[0], crossed[1]);
        let (middle, low) = (self.shift_packed(Shift::Left, 64, middle, Input::Constant(32)), self.two(PMULUDQ, a, b));
        self.two(PADDQ, middle, low)
    }

    fn dot_bytes(&mut self, a: Value, b: Value) -> Value {
        let evens = [a, b].map(|bytes| self.shift_packed(Shift::Left, 16, bytes, Input::Constant(8)));
        let products = [evens, [a, b]].map(|pair| {
            let [a, b] = pair.map(|words| self.shift_packed(Shift::Arithmetic, 16, words, Input::Constant(8)));
            self.two(PMULLW, a, b)
        });
        self.two(PADDSW, products[0], products[1])
    }

    /// The lower and the upper 16 bits of each 32.
    fn word_halves(&mut self, a: Value) -> (Value, Value) {
        (self.two(PAND, a, splat(32, 0xffff)), self.shift_packed(Shift::Right, 32, a, Input::Constant(16)))
    }

    fn widen(&mut self, extend: Packed, is_high: bool, a: Value) -> Value {
        let half = match self.vectors {
            // An extension reads only the lower half of the register, so what it needs of the upper goes there.
            Type::V256 => self.one_with(PERMQ, a, if is_high { 0x0d } else { 0x08 }),
            _ if is_high => self.one_with(PSHUFD, a, 0xee),
            _ => a,
        };
        self.one(extend, half)
    }

    /// `(a ^ mask) - mask`, which negates under all ones, and extends a sign that is at the mask's one bit.
    fn flip_and_subtract(&mut self, subtract: Packed, a: Value, mask: Value) -> Value {
        let flipped = self.two(PXOR, a, mask);
        self.two(subtract, flipped, mask)
    }

    /// The machine shifts words, so the bits that came from a neighbouring byte are cleared.
    fn shift_bytes(&mut self, shift: Shift, a: Value, count: Value) -> Value {
        let (count, logical) = (self.shift_count(count, 8), if shift == Shift::Left { shift } else { Shift::Right });
        let kept = self.shift_packed(logical, 16, splat(16, 0xff), count);
        let (kept, words) = (self.one(PBROADCASTB, kept), self.shift_packed(logical, 16, a, count));
        let bytes = self.two(PAND, words, kept);
        if shift != Shift::Arithmetic {
            return bytes;
        }
        let sign = self.shift_packed(Shift::Right, 16, splat(8, 0x80), count);
        self.flip_and_subtract(PSUBB, bytes, sign)
    }

    fn shift_lanes(&mut self, shift: Shift, bits: u32, a: Value, count: Value) -> Value {
        let count = self.shift_count(count, bits);
        self.shift_packed(shift, bits, a, count)
    }

    /// A count modulo the width of a lane: a constant, or a vector that holds it.
    fn shift_count(&mut self, count: Value, bits: u32) -> Input {
        if let Some(count) = self.values.bits(count) {
            return Input::Constant((count % u64::from(bits)).into());
        }
        let (masked, mask) = (self.temporary(), self.constant((bits - 1).into()));
        self.movable = None;
        self.alu(AluOp::And, Size::Dword, masked, count, mask);
        self.one(MOVD, masked).into()
    }

    fn shift_packed(&mut self, shift: Shift, bits: u32, a: impl Into<Input>, count: Input) -> Value {
        let width = bits.ilog2() as usize - 4;
        let Input::Constant(count) = count else {
            let packed: &[Packed] = match shift {
                Shift::Left => &[PSLLW, PSLLD, PSLLQ],
                Shift::Right => &[PSRLW, PSRLD, PSRLQ],
                Shift::Arithmetic => &[PSRAW, PSRAD],
            };
            return self.two(packed[width], a, count);
        };
        let a = self.in_register(a.into());
        let (source, (result, dest)) = (self.operand(a, Role::Use), self.define(self.vectors));
        let operands = PackedOperands::Shift { digit: shift as u8, dest, source };
        self.push_packed([SHIFTW, SHIFTD, SHIFTQ][width], operands, Some(count as u8));
        result
    }

    fn splat_of(&mut self, broadcast: Packed, transfer: Packed, scalar: Value) -> Value {
        let lane = self.one(transfer, scalar);
        self.one(broadcast, lane)
    }

    fn extract(&mut self, packed: Packed, a: Value, lane: u8) -> Value {
        let (source, (result, dest)) = (self.operand(a, Role::Use), self.define(Type::I64));
        self.push(Op::Packed { packed, operands: PackedOperands::Extract { dest, source }, immediate: Some(lane) });
        result
    }

    fn extract_signed(&mut self, packed: Packed, size: Size, a: Value, lane: u8) -> Value {
        let bits = self.extract(packed, a, lane);
        let (source, (result, dest)) = (SourceOperand::Operand(self.operand(bits, Role::Use)), self.define(Type::I32));
        self.push(Op::Move { extension: Extension::Sign(size, Size::Dword), dest, source });
        result
    }

    /// The top bit of each lane, as an integer.
    fn signs(&mut self, packed: Packed, a: Value) -> Value {
        let (right, (result, dest)) = (self.operand(a, Role::Use), self.define(Type::I32));
        self.push(Op::Packed { packed, operands: PackedOperands::Plain { dest, left: None, right }, immediate: None });
        result
    }

    /// Compares the mask of the bytes whose lane is zero with a constant.
    fn compare_zero_lanes(&mut self, equal: Packed, a: Value, condition: Condition, mask: i32) -> Value {
        let zeros = self.two(equal, a, ZERO);
        let zeros = self.signs(PMOVMSKB, zeros);
        let (left, (result, dest)) = (SourceOperand::Operand(self.operand(zeros, Role::Use)), self.define(Type::I32));
        let test =
            Test { kind: TestKind::Compare(Size::Dword), left, right: SourceOperand::Immediate(mask), condition };
        self.push(Op::Set { test, dest });
        result
    }

    fn one(&mut self, packed: Packed, a: Value) -> Value {
        self.packed(packed, None, a.into(), None)
    }

    fn one_with(&mut self, packed: Packed, a: Value, immediate: u8) -> Value {
        self.packed(packed, None, a.into(), Some(immediate))
    }

    fn two(&mut self, packed: Packed, a: impl Into<Input>, b: impl Into<Input>) -> Value {
        self.packed(packed, Some(a.into()), b.into(), None)
    }

    fn two_with(&mut self, packed: Packed, a: impl Into<Input>, b: impl Into<Input>, immediate: u8) -> Value {
        self.packed(packed, Some(a.into()), b.into(), Some(immediate))
    }

    /// One instruction. Its last input may stay in the pool, or in its slot if it is a vector.
    fn packed(&mut self, packed: Packed, left: Option<Input>, right: Input, immediate: Option<u8>) -> Value {
        let left = left.map(|left| self.in_register(left)).map(|left| self.operand(left, Role::Use));
        let (result, operands) = match self.resolve(right) {
            Input::Constant(bits) => {
                self.vector_constants.push(bits);
                let (result, dest) = self.define(self.vectors);
                (result, PackedOperands::WithConstant { dest, left, constant: self.vector_constants.len() as u32 - 1 })
            }
            Input::Value(value) => {
                // One operation may be several instructions, and each would read a shared memory anew.
                if !self.module.is_shared(0)
                    && let Some(address) = self.wide_load(value, Size::of(self.vectors).bytes())
                {
                    let (result, dest) = self.define(self.vectors);
                    (result, PackedOperands::Load { dest, left, address })
                } else {
                    let right = self.operand(
                        value,
                        if self.values[value].ty == self.vectors { Role::UseOrSlot } else { Role::Use },
                    );
                    let (result, dest) = self.define(self.vectors);
                    (result, PackedOperands::Plain { dest, left, right })
                }
            }
        };
        self.push_packed(packed, operands, immediate);
        result
    }

    fn push_packed(&mut self, packed: Packed, operands: PackedOperands, immediate: Option<u8>) {
        let packed = if self.vectors == Type::V256 { packed.long() } else { packed };
        self.push(Op::Packed { packed, operands, immediate });
    }

    fn in_register(&mut self, input: Input) -> Value {
        match input {
            Input::Value(value) => value,
            constant => self.packed(MOVUPS, None, constant, None),
        }
    }

    /// The constant that an input is, if it is one.
    fn resolve(&self, input: Input) -> Input {
        let Input::Value(value) = input else { return input };
        let is_join = |op| matches!(op, ir::Op::Vector(V128Join, _) | ir::Op::Wide(Wide::Halves(V128Join)));
        let join = self.definition(value).filter(|inst| is_join(inst.op));
        let halves = join.and_then(|join| self.values.bits(join.args[0]).zip(self.values.bits(join.args[1])));
        halves.map_or(input, |(low, high)| Input::Constant(u128::from(high) << 64 | u128::from(low)))
    }

    /// Adds a new result to the instruction being built.
    fn define(&mut self, ty: Type) -> (Value, crate::isa::x64::instruction::Arg) {
        let result = self.values.temporary(ty);
        (result, self.operand(result, Role::Def))
    }
}

#[rustfmt::skip]
pub(super) fn single_instruction(op: VectorOp) -> Option<Packed> {
    Some(match op {
        V128And => PAND, V128Or => POR, V128Xor => PXOR, V128From32 => MOVD, V128From64 => MOVQ,
        I8x16Add => PADDB, I16x8Add => PADDW, I32x4Add => PADDD, I64x2Add => PADDQ,
        I8x16Sub => PSUBB, I16x8Sub => PSUBW, I32x4Sub => PSUBD, I64x2Sub => PSUBQ,
        I8x16AddSatS => PADDSB, I8x16AddSatU => PADDUSB, I16x8AddSatS => PADDSW, I16x8AddSatU => PADDUSW,
        I8x16SubSatS => PSUBSB, I8x16SubSatU => PSUBUSB, I16x8SubSatS => PSUBSW, I16x8SubSatU => PSUBUSW,
        I8x16MinS => PMINSB, I16x8MinS => PMINSW, I32x4MinS => PMINSD,
        I8x16MinU => PMINUB, I16x8MinU => PMINUW, I32x4MinU => PMINUD,
        I8x16MaxS => PMAXSB, I16x8MaxS => PMAXSW, I32x4MaxS => PMAXSD,
        I8x16MaxU => PMAXUB, I16x8MaxU => PMAXUW, I32x4MaxU => PMAXUD,
        I8x16Abs => PABSB, I16x8Abs => PABSW, I32x4Abs => PABSD, I8x16AvgrU => PAVGB, I16x8AvgrU => PAVGW,
        I16x8Mul => PMULLW, I32x4Mul => PMULLD, I32x4DotI16x8S => PMADDWD,
        I8x16NarrowI16x8S => PACKSSWB, I8x16NarrowI16x8U => PACKUSWB,
        I16x8NarrowI32x4S => PACKSSDW, I16x8NarrowI32x4U => PACKUSDW,
        F32x4Splat => PBROADCASTD, F64x2Splat => PBROADCASTQ,
        F32x4Add => ADDPS, F32x4Sub => SUBPS, F32x4Mul => MULPS, F32x4Div => DIVPS, F32x4Sqrt => SQRTPS,
        F64x2Add => ADDPD, F64x2Sub => SUBPD, F64x2Mul => MULPD, F64x2Div => DIVPD, F64x2Sqrt => SQRTPD,
        F32x4ConvertI32x4S => CVTDQ2PS, F64x2ConvertLowI32x4S => CVTDQ2PD,
        F32x4DemoteF64x2Zero => CVTPD2PS, F64x2PromoteLowF32x4 => CVTPS2PD,
        _ => return None,
    })
}

/// The machine's comparison, whether its operands are exchanged, and whether its result is negated.
fn signed_comparison(op: VectorOp) -> Option<(Packed, bool, bool)> {
    let shapes = [
        (PCMPEQB, PCMPGTB, [I8x16Eq, I8x16Ne, I8x16GtS, I8x16LeS, I8x16LtS, I8x16GeS]),
        (PCMPEQW, PCMPGTW, [I16x8Eq, I16x8Ne, I16x8GtS, I16x8LeS, I16x8LtS, I16x8GeS]),
        (PCMPEQD, PCMPGTD, [I32x4Eq, I32x4Ne, I32x4GtS, I32x4LeS, I32x4LtS, I32x4GeS]),
        (PCMPEQQ, PCMPGTQ, [I64x2Eq, I64x2Ne, I64x2GtS, I64x2LeS, I64x2LtS, I64x2GeS]),
    ];
    shapes.into_iter().find_map(|(equal, greater, ops)| {
        let index = ops.iter().position(|&known| known == op)?;
        Some((if index < 2 { equal } else { greater }, index >= 4, index % 2 == 1))
    })
}

/// `a <= b` just when `a` is their minimum. This gives that extreme, the test of equality, and whether it is negated.
fn unsigned_comparison(op: VectorOp) -> Option<(Packed, Packed, bool)> {
    let shapes = [
        ([PMINUB, PMAXUB], PCMPEQB, [I8x16LeU, I8x16GtU, I8x16GeU, I8x16LtU]),
        ([PMINUW, PMAXUW], PCMPEQW, [I16x8LeU, I16x8GtU, I16x8GeU, I16x8LtU]),
        ([PMINUD, PMAXUD], PCMPEQD, [I32x4LeU, I32x4GtU, I32x4GeU, I32x4LtU]),
    ];
    shapes.into_iter().find_map(|(extremes, equal, ops)| {
        let index = ops.iter().position(|&known| known == op)?;
        Some((extremes[index / 2], equal, index % 2 == 1))
    })
}

/// The extension, whether it is of the upper lanes, and the multiplication that follows it, if any.
#[rustfmt::skip]
fn widening(op: VectorOp) -> Option<(Packed, bool, Option<Packed>)> {
    let kinds = [
        (PMOVSXBW, PMULLW, [I16x8ExtendLowI8x16S, I16x8ExtendHighI8x16S, I16x8ExtMulLowI8x16S, I16x8ExtMulHighI8x16S]),
        (PMOVZXBW, PMULLW, [I16x8ExtendLowI8x16U, I16x8ExtendHighI8x16U, I16x8ExtMulLowI8x16U, I16x8ExtMulHighI8x16U]),
        (PMOVSXWD, PMULLD, [I32x4ExtendLowI16x8S, I32x4ExtendHighI16x8S, I32x4ExtMulLowI16x8S, I32x4ExtMulHighI16x8S]),
        (PMOVZXWD, PMULLD, [I32x4ExtendLowI16x8U, I32x4ExtendHighI16x8U, I32x4ExtMulLowI16x8U, I32x4ExtMulHighI16x8U]),
        (PMOVSXDQ, PMULDQ, [I64x2ExtendLowI32x4S, I64x2ExtendHighI32x4S, I64x2ExtMulLowI32x4S, I64x2ExtMulHighI32x4S]),
        (PMOVZXDQ, PMULUDQ, [I64x2ExtendLowI32x4U, I64x2ExtendHighI32x4U, I64x2ExtMulLowI32x4U, I64x2ExtMulHighI32x4U]),
    ];
    kinds.into_iter().find_map(|(extend, multiply, ops)| {
        let index = ops.iter().position(|&known| known == op)?;
        Some((extend, index % 2 == 1, (index >= 2).then_some(multiply)))
    })
}

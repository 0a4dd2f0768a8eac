//! The vector operations. Each line of the table gives one's types and its meaning.
//!
//! A relaxed operation has one answer in every tier, down to the bits of a NaN. Those that are not here are read as
//! their strict counterparts.

use std::ops::{Add, Mul, Sub};

use super::numeric::{Bits, Float};
use super::{Type, operations};

/// The bytes of a vector, lane 0 first. A scalar operand or result is its 64 bits, in the first eight.
pub type VectorBytes = [u8; 16];

/// One vector operation as a type, so that an interpreter can have a handler made for it.
pub trait Vector: 'static {
    /// The operation.
    const OP: VectorOp;
    /// Its meaning. It ignores the operands that it does not have, and the lane if it has none.
    fn evaluate(operands: [VectorBytes; 3], lane: usize) -> VectorBytes;
}

/// Receives the type that stands for a vector operation.
#[allow(missing_docs)]
pub trait VectorVisitor {
    type Output;
    fn visit<O: Vector>(self) -> Self::Output;
}

macro_rules! vectors {
    ($($op:ident($($arg:ident: $from:ty),+) $([$lane:ident])? -> $to:ty = $meaning:expr;)*) => {
        operations! {
            /// An operation that takes or gives a vector. None traps.
            VectorOp { $($op)* }
        }

        $(
            #[doc = concat!("`", stringify!($op), "` as a type.")]
            pub struct $op;
            impl Vector for $op {
                const OP: VectorOp = VectorOp::$op;
                #[inline(always)]
                fn evaluate([$($arg,)+ ..]: [VectorBytes; 3], _lane: usize) -> VectorBytes {
                    $(let $arg = <$from as Lanes>::unpack($arg);)+
                    $(let $lane = _lane;)?
                    let result: $to = $meaning;
                    result.pack()
                }
            }
        )*

        impl VectorOp {
            /// The types of its operands.
            pub const fn params(self) -> &'static [Type] {
                match self { $(Self::$op => &[$(<$from as Lanes>::TYPE),+]),* }
            }

            /// The type of its result.
            pub const fn result(self) -> Type {
                match self { $(Self::$op => <$to as Lanes>::TYPE),* }
            }

            /// Whether it names a lane.
            pub const fn has_lane(self) -> bool {
                match self { $(Self::$op => !concat!($(stringify!($lane))?).is_empty()),* }
            }

            /// Calls the visitor with the type that stands for this operation.
            pub fn visit<V: VectorVisitor>(self, visitor: V) -> V::Output {
                match self { $(Self::$op => visitor.visit::<$op>()),* }
            }
        }
    };
}

vectors! {
    // Steps of the decoder's own.
    V128Join(a: Half, b: Half) -> [u64; 2] = [a.0, b.0];
    V128Low(a: [u64; 2]) -> Half = Half(a[0]);
    V128High(a: [u64; 2]) -> Half = Half(a[1]);
    V128From32(a: u32) -> [u32; 4] = [a, 0, 0, 0];
    V128From64(a: u64) -> [u64; 2] = [a, 0];
    V128Select(a: [u64; 2], b: [u64; 2], c: u32) -> [u64; 2] = if c != 0 { a } else { b };

    // Bits and bytes.
    V128Not(a: [u64; 2]) -> [u64; 2] = map(a, |a| !a);
    V128And(a: [u64; 2], b: [u64; 2]) -> [u64; 2] = zip(a, b, |a, b| a & b);
    V128AndNot(a: [u64; 2], b: [u64; 2]) -> [u64; 2] = zip(a, b, |a, b| a & !b);
    V128Or(a: [u64; 2], b: [u64; 2]) -> [u64; 2] = zip(a, b, |a, b| a | b);
    V128Xor(a: [u64; 2], b: [u64; 2]) -> [u64; 2] = zip(a, b, |a, b| a ^ b);
    V128Bitselect(a: [u64; 2], b: [u64; 2], c: [u64; 2]) -> [u64; 2] = from_fn(|i| a[i] & c[i] | b[i] & !c[i]);
    V128AnyTrue(a: [u64; 2]) -> u32 = (a[0] | a[1] != 0).into();
    I8x16Swizzle(a: [u8; 16], b: [u8; 16]) -> [u8; 16] = map(b, |index| if index < 16 { a[usize::from(index)] } else { 0 });
    I8x16Shuffle(a: [u8; 16], b: [u8; 16], c: [u8; 16]) -> [u8; 16] = map(c, |i| either(a, b, i.into()));
    I8x16Popcnt(a: [u8; 16]) -> [u8; 16] = map(a, |a| a.count_ones() as u8);

    // i8x16.
    I8x16Splat(a: u32) -> [u8; 16] = [a as u8; 16];
    I8x16ExtractLaneS(a: [i8; 16]) [lane] -> i32 = a[lane % 16].into();
    I8x16ExtractLaneU(a: [u8; 16]) [lane] -> u32 = a[lane % 16].into();
    I8x16ReplaceLane(a: [u8; 16], b: u32) [lane] -> [u8; 16] = replace(a, lane, b as u8);
    I8x16Eq(a: [u8; 16], b: [u8; 16]) -> [i8; 16] = zip(a, b, |a, b| -i8::from(a == b));
    I8x16Ne(a: [u8; 16], b: [u8; 16]) -> [i8; 16] = zip(a, b, |a, b| -i8::from(a != b));
    I8x16LtS(a: [i8; 16], b: [i8; 16]) -> [i8; 16] = zip(a, b, |a, b| -i8::from(a < b));
    I8x16LtU(a: [u8; 16], b: [u8; 16]) -> [i8; 16] = zip(a, b, |a, b| -i8::from(a < b));
    I8x16GtS(a: [i8; 16], b: [i8; 16]) -> [i8; 16] = zip(a, b, |a, b| -i8::from(a > b));
    I8x16GtU(a: [u8; 16], b: [u8; 16]) -> [i8; 16] = zip(a, b, |a, b| -i8::from(a > b));
    I8x16LeS(a: [i8; 16], b: [i8; 16]) -> [i8; 16] = zip(a, b, |a, b| -i8::from(a <= b));
    I8x16LeU(a: [u8; 16], b: [u8; 16]) -> [i8; 16] = zip(a, b, |a, b| -i8::from(a <= b));
    I8x16GeS(a: [i8; 16], b: [i8; 16]) -> [i8; 16] = zip(a, b, |a, b| -i8::from(a >= b));
    I8x16GeU(a: [u8; 16], b: [u8; 16]) -> [i8; 16] = zip(a, b, |a, b| -i8::from(a >= b));
    I8x16Abs(a: [i8; 16]) -> [i8; 16] = map(a, i8::wrapping_abs);
    I8x16Neg(a: [i8; 16]) -> [i8; 16] = map(a, i8::wrapping_neg);
    I8x16AllTrue(a: [u8; 16]) -> u32 = (mask(a, |a| a == 0) == 0).into();
    I8x16Bitmask(a: [i8; 16]) -> u32 = mask(a, |a| a < 0);
    I8x16Shl(a: [u8; 16], b: u32) -> [u8; 16] = map(a, |a| a.wrapping_shl(b));
    I8x16ShrS(a: [i8; 16], b: u32) -> [i8; 16] = map(a, |a| a.wrapping_shr(b));
    I8x16ShrU(a: [u8; 16], b: u32) -> [u8; 16] = map(a, |a| a.wrapping_shr(b));
    I8x16Add(a: [u8; 16], b: [u8; 16]) -> [u8; 16] = zip(a, b, u8::wrapping_add);
    I8x16Sub(a: [u8; 16], b: [u8; 16]) -> [u8; 16] = zip(a, b, u8::wrapping_sub);
    I8x16AddSatS(a: [i8; 16], b: [i8; 16]) -> [i8; 16] = zip(a, b, i8::saturating_add);
    I8x16SubSatS(a: [i8; 16], b: [i8; 16]) -> [i8; 16] = zip(a, b, i8::saturating_sub);
    I8x16MinS(a: [i8; 16], b: [i8; 16]) -> [i8; 16] = zip(a, b, i8::min);
    I8x16MaxS(a: [i8; 16], b: [i8; 16]) -> [i8; 16] = zip(a, b, i8::max);
    I8x16AddSatU(a: [u8; 16], b: [u8; 16]) -> [u8; 16] = zip(a, b, u8::saturating_add);
    I8x16SubSatU(a: [u8; 16], b: [u8; 16]) -> [u8; 16] = zip(a, b, u8::saturating_sub);
    I8x16MinU(a: [u8; 16], b: [u8; 16]) -> [u8; 16] = zip(a, b, u8::min);
    I8x16MaxU(a: [u8; 16], b: [u8; 16]) -> [u8; 16] = zip(a, b, u8::max);
    I8x16AvgrU(a: [u8; 16], b: [u8; 16]) -> [u8; 16] = zip(a, b, |a, b| (a | b) - ((a ^ b) >> 1));
    I8x16NarrowI16x8S(a: [i16; 8], b: [i16; 8]) -> [i8; 16] = from_fn(|i| either(a, b, i).clamp(i8::MIN.into(), i8::MAX.into()) as i8);
    I8x16NarrowI16x8U(a: [i16; 8], b: [i16; 8]) -> [u8; 16] = from_fn(|i| either(a, b, i).clamp(u8::MIN.into(), u8::MAX.into()) as u8);

    // i16x8.
    I16x8Splat(a: u32) -> [u16; 8] = [a as u16; 8];
    I16x8ExtractLaneS(a: [i16; 8]) [lane] -> i32 = a[lane % 8].into();
    I16x8ExtractLaneU(a: [u16; 8]) [lane] -> u32 = a[lane % 8].into();
    I16x8ReplaceLane(a: [u16; 8], b: u32) [lane] -> [u16; 8] = replace(a, lane, b as u16);
    I16x8Eq(a: [u16; 8], b: [u16; 8]) -> [i16; 8] = zip(a, b, |a, b| -i16::from(a == b));
    I16x8Ne(a: [u16; 8], b: [u16; 8]) -> [i16; 8] = zip(a, b, |a, b| -i16::from(a != b));
    I16x8LtS(a: [i16; 8], b: [i16; 8]) -> [i16; 8] = zip(a, b, |a, b| -i16::from(a < b));
    I16x8LtU(a: [u16; 8], b: [u16; 8]) -> [i16; 8] = zip(a, b, |a, b| -i16::from(a < b));
    I16x8GtS(a: [i16; 8], b: [i16; 8]) -> [i16; 8] = zip(a, b, |a, b| -i16::from(a > b));
    I16x8GtU(a: [u16; 8], b: [u16; 8]) -> [i16; 8] = zip(a, b, |a, b| -i16::from(a > b));
    I16x8LeS(a: [i16; 8], b: [i16; 8]) -> [i16; 8] = zip(a, b, |a, b| -i16::from(a <= b));
    I16x8LeU(a: [u16; 8], b: [u16; 8]) -> [i16; 8] = zip(a, b, |a, b| -i16::from(a <= b));
    I16x8GeS(a: [i16; 8], b: [i16; 8]) -> [i16; 8] = zip(a, b, |a, b| -i16::from(a >= b));
    I16x8GeU(a: [u16; 8], b: [u16; 8]) -> [i16; 8] = zip(a, b, |a, b| -i16::from(a >= b));
    I16x8Abs(a: [i16; 8]) -> [i16; 8] = map(a, i16::wrapping_abs);
    I16x8Neg(a: [i16; 8]) -> [i16; 8] = map(a, i16::wrapping_neg);
    I16x8AllTrue(a: [u16; 8]) -> u32 = (mask(a, |a| a == 0) == 0).into();
    I16x8Bitmask(a: [i16; 8]) -> u32 = mask(a, |a| a < 0);
    I16x8Shl(a: [u16; 8], b: u32) -> [u16; 8] = map(a, |a| a.wrapping_shl(b));
    I16x8ShrS(a: [i16; 8], b: u32) -> [i16; 8] = map(a, |a| a.wrapping_shr(b));
    I16x8ShrU(a: [u16; 8], b: u32) -> [u16; 8] = map(a, |a| a.wrapping_shr(b));
    I16x8Add(a: [u16; 8], b: [u16; 8]) -> [u16; 8] = zip(a, b, u16::wrapping_add);
    I16x8Sub(a: [u16; 8], b: [u16; 8]) -> [u16; 8] = zip(a, b, u16::wrapping_sub);
    I16x8Mul(a: [u16; 8], b: [u16; 8]) -> [u16; 8] = zip(a, b, u16::wrapping_mul);
    I16x8AddSatS(a: [i16; 8], b: [i16; 8]) -> [i16; 8] = zip(a, b, i16::saturating_add);
    I16x8SubSatS(a: [i16; 8], b: [i16; 8]) -> [i16; 8] = zip(a, b, i16::saturating_sub);
    I16x8MinS(a: [i16; 8], b: [i16; 8]) -> [i16; 8] = zip(a, b, i16::min);
    I16x8MaxS(a: [i16; 8], b: [i16; 8]) -> [i16; 8] = zip(a, b, i16::max);
    I16x8AddSatU(a: [u16; 8], b: [u16; 8]) -> [u16; 8] = zip(a, b, u16::saturating_add);
    I16x8SubSatU(a: [u16; 8], b: [u16; 8]) -> [u16; 8] = zip(a, b, u16::saturating_sub);
    I16x8MinU(a: [u16; 8], b: [u16; 8]) -> [u16; 8] = zip(a, b, u16::min);
    I16x8MaxU(a: [u16; 8], b: [u16; 8]) -> [u16; 8] = zip(a, b, u16::max);
    I16x8AvgrU(a: [u16; 8], b: [u16; 8]) -> [u16; 8] = zip(a, b, |a, b| (a | b) - ((a ^ b) >> 1));
    I16x8NarrowI32x4S(a: [i32; 4], b: [i32; 4]) -> [i16; 8] = from_fn(|i| either(a, b, i).clamp(i16::MIN.into(), i16::MAX.into()) as i16);
    I16x8NarrowI32x4U(a: [i32; 4], b: [i32; 4]) -> [u16; 8] = from_fn(|i| either(a, b, i).clamp(u16::MIN.into(), u16::MAX.into()) as u16);
    I16x8ExtendLowI8x16S(a: [i8; 16]) -> [i16; 8] = widen(a, 0);
    I16x8ExtMulLowI8x16S(a: [i8; 16], b: [i8; 16]) -> [i16; 8] = zip(widen(a, 0), widen(b, 0), i16::wrapping_mul);
    I16x8ExtendHighI8x16S(a: [i8; 16]) -> [i16; 8] = widen(a, 8);
    I16x8ExtMulHighI8x16S(a: [i8; 16], b: [i8; 16]) -> [i16; 8] = zip(widen(a, 8), widen(b, 8), i16::wrapping_mul);
    I16x8ExtAddPairwiseI8x16S(a: [i8; 16]) -> [i16; 8] = from_fn(|i| i16::from(a[2 * i]) + i16::from(a[2 * i + 1]));
    I16x8ExtendLowI8x16U(a: [u8; 16]) -> [u16; 8] = widen(a, 0);
    I16x8ExtMulLowI8x16U(a: [u8; 16], b: [u8; 16]) -> [u16; 8] = zip(widen(a, 0), widen(b, 0), u16::wrapping_mul);
    I16x8ExtendHighI8x16U(a: [u8; 16]) -> [u16; 8] = widen(a, 8);
    I16x8ExtMulHighI8x16U(a: [u8; 16], b: [u8; 16]) -> [u16; 8] = zip(widen(a, 8), widen(b, 8), u16::wrapping_mul);
    I16x8ExtAddPairwiseI8x16U(a: [u8; 16]) -> [u16; 8] = from_fn(|i| u16::from(a[2 * i]) + u16::from(a[2 * i + 1]));

    // i32x4.
    I32x4Splat(a: u32) -> [u32; 4] = [a; 4];
    I32x4ExtractLane(a: [u32; 4]) [lane] -> u32 = a[lane % 4];
    I32x4ReplaceLane(a: [u32; 4], b: u32) [lane] -> [u32; 4] = replace(a, lane, b);
    I32x4Eq(a: [u32; 4], b: [u32; 4]) -> [i32; 4] = zip(a, b, |a, b| -i32::from(a == b));
    I32x4Ne(a: [u32; 4], b: [u32; 4]) -> [i32; 4] = zip(a, b, |a, b| -i32::from(a != b));
    I32x4LtS(a: [i32; 4], b: [i32; 4]) -> [i32; 4] = zip(a, b, |a, b| -i32::from(a < b));
    I32x4LtU(a: [u32; 4], b: [u32; 4]) -> [i32; 4] = zip(a, b, |a, b| -i32::from(a < b));
    I32x4GtS(a: [i32; 4], b: [i32; 4]) -> [i32; 4] = zip(a, b, |a, b| -i32::from(a > b));
    I32x4GtU(a: [u32; 4], b: [u32; 4]) -> [i32; 4] = zip(a, b, |a, b| -i32::from(a > b));
    I32x4LeS(a: [i32; 4], b: [i32; 4]) -> [i32; 4] = zip(a, b, |a, b| -i32::from(a <= b));
    I32x4LeU(a: [u32; 4], b: [u32; 4]) -> [i32; 4] = zip(a, b, |a, b| -i32::from(a <= b));
    I32x4GeS(a: [i32; 4], b: [i32; 4]) -> [i32; 4] = zip(a, b, |a, b| -i32::from(a >= b));
    I32x4GeU(a: [u32; 4], b: [u32; 4]) -> [i32; 4] = zip(a, b, |a, b| -i32::from(a >= b));
    I32x4Abs(a: [i32; 4]) -> [i32; 4] = map(a, i32::wrapping_abs);
    I32x4Neg(a: [i32; 4]) -> [i32; 4] = map(a, i32::wrapping_neg);
    I32x4AllTrue(a: [u32; 4]) -> u32 = (mask(a, |a| a == 0) == 0).into();
    I32x4Bitmask(a: [i32; 4]) -> u32 = mask(a, |a| a < 0);
    I32x4Shl(a: [u32; 4], b: u32) -> [u32; 4] = map(a, |a| a.wrapping_shl(b));
    I32x4ShrS(a: [i32; 4], b: u32) -> [i32; 4] = map(a, |a| a.wrapping_shr(b));
    I32x4ShrU(a: [u32; 4], b: u32) -> [u32; 4] = map(a, |a| a.wrapping_shr(b));
    I32x4Add(a: [u32; 4], b: [u32; 4]) -> [u32; 4] = zip(a, b, u32::wrapping_add);
    I32x4Sub(a: [u32; 4], b: [u32; 4]) -> [u32; 4] = zip(a, b, u32::wrapping_sub);
    I32x4Mul(a: [u32; 4], b: [u32; 4]) -> [u32; 4] = zip(a, b, u32::wrapping_mul);
    I32x4MinS(a: [i32; 4], b: [i32; 4]) -> [i32; 4] = zip(a, b, i32::min);
    I32x4MaxS(a: [i32; 4], b: [i32; 4]) -> [i32; 4] = zip(a, b, i32::max);
    I32x4MinU(a: [u32; 4], b: [u32; 4]) -> [u32; 4] = zip(a, b, u32::min);
    I32x4MaxU(a: [u32; 4], b: [u32; 4]) -> [u32; 4] = zip(a, b, u32::max);
    I32x4ExtendLowI16x8S(a: [i16; 8]) -> [i32; 4] = widen(a, 0);
    I32x4ExtMulLowI16x8S(a: [i16; 8], b: [i16; 8]) -> [i32; 4] = zip(widen(a, 0), widen(b, 0), i32::wrapping_mul);
    I32x4ExtendHighI16x8S(a: [i16; 8]) -> [i32; 4] = widen(a, 4);
    I32x4ExtMulHighI16x8S(a: [i16; 8], b: [i16; 8]) -> [i32; 4] = zip(widen(a, 4), widen(b, 4), i32::wrapping_mul);
    I32x4ExtAddPairwiseI16x8S(a: [i16; 8]) -> [i32; 4] = from_fn(|i| i32::from(a[2 * i]) + i32::from(a[2 * i + 1]));
    I32x4ExtendLowI16x8U(a: [u16; 8]) -> [u32; 4] = widen(a, 0);
    I32x4ExtMulLowI16x8U(a: [u16; 8], b: [u16; 8]) -> [u32; 4] = zip(widen(a, 0), widen(b, 0), u32::wrapping_mul);
    I32x4ExtendHighI16x8U(a: [u16; 8]) -> [u32; 4] = widen(a, 4);
    I32x4ExtMulHighI16x8U(a: [u16; 8], b: [u16; 8]) -> [u32; 4] = zip(widen(a, 4), widen(b, 4), u32::wrapping_mul);
    I32x4ExtAddPairwiseI16x8U(a: [u16; 8]) -> [u32; 4] = from_fn(|i| u32::from(a[2 * i]) + u32::from(a[2 * i + 1]));

    // i64x2.
    I64x2Splat(a: u64) -> [u64; 2] = [a; 2];
    I64x2ExtractLane(a: [u64; 2]) [lane] -> u64 = a[lane % 2];
    I64x2ReplaceLane(a: [u64; 2], b: u64) [lane] -> [u64; 2] = replace(a, lane, b);
    I64x2Eq(a: [u64; 2], b: [u64; 2]) -> [i64; 2] = zip(a, b, |a, b| -i64::from(a == b));
    I64x2Ne(a: [u64; 2], b: [u64; 2]) -> [i64; 2] = zip(a, b, |a, b| -i64::from(a != b));
    I64x2LtS(a: [i64; 2], b: [i64; 2]) -> [i64; 2] = zip(a, b, |a, b| -i64::from(a < b));
    I64x2GtS(a: [i64; 2], b: [i64; 2]) -> [i64; 2] = zip(a, b, |a, b| -i64::from(a > b));
    I64x2LeS(a: [i64; 2], b: [i64; 2]) -> [i64; 2] = zip(a, b, |a, b| -i64::from(a <= b));
    I64x2GeS(a: [i64; 2], b: [i64; 2]) -> [i64; 2] = zip(a, b, |a, b| -i64::from(a >= b));
    I64x2Abs(a: [i64; 2]) -> [i64; 2] = map(a, i64::wrapping_abs);
    I64x2Neg(a: [i64; 2]) -> [i64; 2] = map(a, i64::wrapping_neg);
    I64x2AllTrue(a: [u64; 2]) -> u32 = (mask(a, |a| a == 0) == 0).into();
    I64x2Bitmask(a: [i64; 2]) -> u32 = mask(a, |a| a < 0);
    I64x2Shl(a: [u64; 2], b: u32) -> [u64; 2] = map(a, |a| a.wrapping_shl(b));
    I64x2ShrS(a: [i64; 2], b: u32) -> [i64; 2] = map(a, |a| a.wrapping_shr(b));
    I64x2ShrU(a: [u64; 2], b: u32) -> [u64; 2] = map(a, |a| a.wrapping_shr(b));
    I64x2Add(a: [u64; 2], b: [u64; 2]) -> [u64; 2] = zip(a, b, u64::wrapping_add);
    I64x2Sub(a: [u64; 2], b: [u64; 2]) -> [u64; 2] = zip(a, b, u64::wrapping_sub);
    I64x2Mul(a: [u64; 2], b: [u64; 2]) -> [u64; 2] = zip(a, b, u64::wrapping_mul);
    I64x2ExtendLowI32x4S(a: [i32; 4]) -> [i64; 2] = widen(a, 0);
    I64x2ExtMulLowI32x4S(a: [i32; 4], b: [i32; 4]) -> [i64; 2] = zip(widen(a, 0), widen(b, 0), i64::wrapping_mul);
    I64x2ExtendHighI32x4S(a: [i32; 4]) -> [i64; 2] = widen(a, 2);
    I64x2ExtMulHighI32x4S(a: [i32; 4], b: [i32; 4]) -> [i64; 2] = zip(widen(a, 2), widen(b, 2), i64::wrapping_mul);
    I64x2ExtendLowI32x4U(a: [u32; 4]) -> [u64; 2] = widen(a, 0);
    I64x2ExtMulLowI32x4U(a: [u32; 4], b: [u32; 4]) -> [u64; 2] = zip(widen(a, 0), widen(b, 0), u64::wrapping_mul);
    I64x2ExtendHighI32x4U(a: [u32; 4]) -> [u64; 2] = widen(a, 2);
    I64x2ExtMulHighI32x4U(a: [u32; 4], b: [u32; 4]) -> [u64; 2] = zip(widen(a, 2), widen(b, 2), u64::wrapping_mul);

    // Products.
    I16x8Q15MulrSatS(a: [i16; 8], b: [i16; 8]) -> [i16; 8] = zip(a, b, q15_product);
    I32x4DotI16x8S(a: [i16; 8], b: [i16; 8]) -> [i32; 4] = dot(a, b, i32::wrapping_add);
    I16x8RelaxedDotI8x16I7x16S(a: [i8; 16], b: [i8; 16]) -> [i16; 8] = dot(a, b, i16::saturating_add);
    I32x4RelaxedDotI8x16I7x16AddS(a: [i8; 16], b: [i8; 16], c: [i32; 4]) -> [i32; 4] = dot_add(a, b, c);

    // f32x4.
    F32x4Splat(a: f32) -> [f32; 4] = [a; 4];
    F32x4ExtractLane(a: [f32; 4]) [lane] -> f32 = a[lane % 4];
    F32x4ReplaceLane(a: [f32; 4], b: f32) [lane] -> [f32; 4] = replace(a, lane, b);
    F32x4Eq(a: [f32; 4], b: [f32; 4]) -> [i32; 4] = zip(a, b, |a, b| -i32::from(a == b));
    F32x4Ne(a: [f32; 4], b: [f32; 4]) -> [i32; 4] = zip(a, b, |a, b| -i32::from(a != b));
    F32x4Lt(a: [f32; 4], b: [f32; 4]) -> [i32; 4] = zip(a, b, |a, b| -i32::from(a < b));
    F32x4Gt(a: [f32; 4], b: [f32; 4]) -> [i32; 4] = zip(a, b, |a, b| -i32::from(a > b));
    F32x4Le(a: [f32; 4], b: [f32; 4]) -> [i32; 4] = zip(a, b, |a, b| -i32::from(a <= b));
    F32x4Ge(a: [f32; 4], b: [f32; 4]) -> [i32; 4] = zip(a, b, |a, b| -i32::from(a >= b));
    F32x4Ceil(a: [f32; 4]) -> [f32; 4] = map(a, |a| a.ceil().quiet());
    F32x4Floor(a: [f32; 4]) -> [f32; 4] = map(a, |a| a.floor().quiet());
    F32x4Trunc(a: [f32; 4]) -> [f32; 4] = map(a, |a| a.trunc().quiet());
    F32x4Nearest(a: [f32; 4]) -> [f32; 4] = map(a, |a| a.round_ties_even().quiet());
    F32x4Abs(a: [f32; 4]) -> [f32; 4] = map(a, f32::abs);
    F32x4Neg(a: [f32; 4]) -> [f32; 4] = map(a, |a| -a);
    F32x4Sqrt(a: [f32; 4]) -> [f32; 4] = map(a, f32::sqrt);
    F32x4Add(a: [f32; 4], b: [f32; 4]) -> [f32; 4] = zip(a, b, |a, b| a + b);
    F32x4Sub(a: [f32; 4], b: [f32; 4]) -> [f32; 4] = zip(a, b, |a, b| a - b);
    F32x4Mul(a: [f32; 4], b: [f32; 4]) -> [f32; 4] = zip(a, b, |a, b| a * b);
    F32x4Div(a: [f32; 4], b: [f32; 4]) -> [f32; 4] = zip(a, b, |a, b| a / b);
    F32x4Min(a: [f32; 4], b: [f32; 4]) -> [f32; 4] = map(zip(a, b, f32::lesser), f32::canonical);
    F32x4Max(a: [f32; 4], b: [f32; 4]) -> [f32; 4] = map(zip(a, b, f32::greater), f32::canonical);
    F32x4PMin(a: [f32; 4], b: [f32; 4]) -> [f32; 4] = zip(a, b, |a, b| if b < a { b } else { a });
    F32x4PMax(a: [f32; 4], b: [f32; 4]) -> [f32; 4] = zip(a, b, |a, b| if a < b { b } else { a });
    F32x4RelaxedMadd(a: [f32; 4], b: [f32; 4], c: [f32; 4]) -> [f32; 4] = multiply_add(a, b, c, f32::add);
    F32x4RelaxedNmadd(a: [f32; 4], b: [f32; 4], c: [f32; 4]) -> [f32; 4] = multiply_add(a, b, c, f32::sub);

    // f64x2.
    F64x2Splat(a: f64) -> [f64; 2] = [a; 2];
    F64x2ExtractLane(a: [f64; 2]) [lane] -> f64 = a[lane % 2];
    F64x2ReplaceLane(a: [f64; 2], b: f64) [lane] -> [f64; 2] = replace(a, lane, b);
    F64x2Eq(a: [f64; 2], b: [f64; 2]) -> [i64; 2] = zip(a, b, |a, b| -i64::from(a == b));
    F64x2Ne(a: [f64; 2], b: [f64; 2]) -> [i64; 2] = zip(a, b, |a, b| -i64::from(a != b));
    F64x2Lt(a: [f64; 2], b: [f64; 2]) -> [i64; 2] = zip(a, b, |a, b| -i64::from(a < b));
    F64x2Gt(a: [f64; 2], b: [f64; 2]) -> [i64; 2] = zip(a, b, |a, b| -i64::from(a > b));
    F64x2Le(a: [f64; 2], b: [f64; 2]) -> [i64; 2] = zip(a, b, |a, b| -i64::from(a <= b));
    F64x2Ge(a: [f64; 2], b: [f64; 2]) -> [i64; 2] = zip(a, b, |a, b| -i64::from(a >= b));
    F64x2Ceil(a: [f64; 2]) -> [f64; 2] = map(a, |a| a.ceil().quiet());
    F64x2Floor(a: [f64; 2]) -> [f64; 2] = map(a, |a| a.floor().quiet());
    F64x2Trunc(a: [f64; 2]) -> [f64; 2] = map(a, |a| a.trunc().quiet());
    F64x2Nearest(a: [f64; 2]) -> [f64; 2] = map(a, |a| a.round_ties_even().quiet());
    F64x2Abs(a: [f64; 2]) -> [f64; 2] = map(a, f64::abs);
    F64x2Neg(a: [f64; 2]) -> [f64; 2] = map(a, |a| -a);
    F64x2Sqrt(a: [f64; 2]) -> [f64; 2] = map(a, f64::sqrt);
    F64x2Add(a: [f64; 2], b: [f64; 2]) -> [f64; 2] = zip(a, b, |a, b| a + b);
    F64x2Sub(a: [f64; 2], b: [f64; 2]) -> [f64; 2] = zip(a, b, |a, b| a - b);
    F64x2Mul(a: [f64; 2], b: [f64; 2]) -> [f64; 2] = zip(a, b, |a, b| a * b);
    F64x2Div(a: [f64; 2], b: [f64; 2]) -> [f64; 2] = zip(a, b, |a, b| a / b);
    F64x2Min(a: [f64; 2], b: [f64; 2]) -> [f64; 2] = map(zip(a, b, f64::lesser), f64::canonical);
    F64x2Max(a: [f64; 2], b: [f64; 2]) -> [f64; 2] = map(zip(a, b, f64::greater), f64::canonical);
    F64x2PMin(a: [f64; 2], b: [f64; 2]) -> [f64; 2] = zip(a, b, |a, b| if b < a { b } else { a });
    F64x2PMax(a: [f64; 2], b: [f64; 2]) -> [f64; 2] = zip(a, b, |a, b| if a < b { b } else { a });
    F64x2RelaxedMadd(a: [f64; 2], b: [f64; 2], c: [f64; 2]) -> [f64; 2] = multiply_add(a, b, c, f64::add);
    F64x2RelaxedNmadd(a: [f64; 2], b: [f64; 2], c: [f64; 2]) -> [f64; 2] = multiply_add(a, b, c, f64::sub);

    // Conversions.
    I32x4TruncSatF32x4S(a: [f32; 4]) -> [i32; 4] = map(a, |a| a as i32);
    I32x4TruncSatF64x2SZero(a: [f64; 2]) -> [i32; 4] = [a[0] as i32, a[1] as i32, 0, 0];
    F32x4ConvertI32x4S(a: [i32; 4]) -> [f32; 4] = map(a, |a| a as f32);
    F64x2ConvertLowI32x4S(a: [i32; 4]) -> [f64; 2] = widen(a, 0);
    I32x4TruncSatF32x4U(a: [f32; 4]) -> [u32; 4] = map(a, |a| a as u32);
    I32x4TruncSatF64x2UZero(a: [f64; 2]) -> [u32; 4] = [a[0] as u32, a[1] as u32, 0, 0];
    F32x4ConvertI32x4U(a: [u32; 4]) -> [f32; 4] = map(a, |a| a as f32);
    F64x2ConvertLowI32x4U(a: [u32; 4]) -> [f64; 2] = widen(a, 0);
    F32x4DemoteF64x2Zero(a: [f64; 2]) -> [f32; 4] = [(a[0] as f32).quiet(), (a[1] as f32).quiet(), 0.0, 0.0];
    F64x2PromoteLowF32x4(a: [f32; 4]) -> [f64; 2] = map(widen(a, 0), f64::quiet);
}

/// Like the standard library's, but sure to be inlined, without which an interpreter's handler could not end in a jump.
#[inline(always)]
fn from_fn<T: Copy + Default, const N: usize>(lane: impl Fn(usize) -> T) -> [T; N] {
    let (mut lanes, mut index) = ([T::default(); N], 0);
    while index < N {
        lanes[index] = lane(index);
        index += 1;
    }
    lanes
}

#[inline(always)]
fn map<T: Copy, R: Copy + Default, const N: usize>(a: [T; N], change: impl Fn(T) -> R) -> [R; N] {
    from_fn(
        #[inline(always)]
        |i| change(a[i]),
    )
}

/// `c` combined with the rounded product of `a` and `b`.
#[inline(always)]
fn multiply_add<T, const N: usize>(a: [T; N], b: [T; N], c: [T; N], combine: impl Fn(T, T) -> T) -> [T; N]
where
    T: Copy + Default + Float + Mul<Output = T>,
{
    from_fn(
        #[inline(always)]
        |i| {
            let product = (a[i] * b[i]).of_operands(a[i], b[i]);
            combine(c[i], product).of_operands(c[i], product)
        },
    )
}

/// A bit for each lane that passes a test.
#[inline(always)]
fn mask<T: Copy, const N: usize>(a: [T; N], test: impl Fn(T) -> bool) -> u32 {
    let (mut bits, mut index) = (0, 0);
    while index < N {
        bits |= u32::from(test(a[index])) << index;
        index += 1;
    }
    bits
}

/// A lane of two vectors side by side.
#[inline(always)]
fn either<T: Copy, const N: usize>(a: [T; N], b: [T; N], index: usize) -> T {
    [a, b][index / N % 2][index % N]
}

#[inline(always)]
fn zip<T: Copy, R: Copy + Default, const N: usize>(a: [T; N], b: [T; N], combine: impl Fn(T, T) -> R) -> [R; N] {
    from_fn(
        #[inline(always)]
        |i| combine(a[i], b[i]),
    )
}

#[inline(always)]
fn replace<T, const N: usize>(mut lanes: [T; N], lane: usize, value: T) -> [T; N] {
    lanes[lane % N] = value;
    lanes
}

/// Half of the lanes, from `first`, in the type of twice their width.
#[inline(always)]
fn widen<T: Copy, Wide: From<T> + Copy + Default, const N: usize, const HALF: usize>(
    lanes: [T; N],
    first: usize,
) -> [Wide; HALF] {
    from_fn(|i| lanes[first + i].into())
}

/// The sums of neighbouring products.
#[inline(always)]
fn dot<T: Copy, Wide, const N: usize, const HALF: usize>(
    a: [T; N],
    b: [T; N],
    add: fn(Wide, Wide) -> Wide,
) -> [Wide; HALF]
where
    Wide: From<T> + Copy + Default + std::ops::Mul<Output = Wide>,
{
    let product = |i: usize| Wide::from(a[i]) * Wide::from(b[i]);
    from_fn(|i| add(product(2 * i), product(2 * i + 1)))
}

#[inline(always)]
fn dot_add(a: [i8; 16], b: [i8; 16], c: [i32; 4]) -> [i32; 4] {
    let sums: [i16; 8] = dot(a, b, i16::saturating_add);
    from_fn(|i| c[i].wrapping_add(i32::from(sums[2 * i]) + i32::from(sums[2 * i + 1])))
}

#[inline(always)]
fn q15_product(a: i16, b: i16) -> i16 {
    ((i32::from(a) * i32::from(b) + 0x4000) >> 15).min(i16::MAX.into()) as i16
}

/// A Rust type that stands for an operand in the table.
trait Lanes {
    const TYPE: Type;
    fn unpack(bytes: VectorBytes) -> Self;
    fn pack(self) -> VectorBytes;
}

macro_rules! lanes {
    ($([$lane:ty; $count:literal])*) => {$(
        impl Lanes for [$lane; $count] {
            const TYPE: Type = Type::V128;
            #[inline(always)]
            fn unpack(bytes: VectorBytes) -> Self {
                from_fn(#[inline(always)] |i| <$lane>::from_le_bytes(bytes.as_chunks().0[i]))
            }
            #[inline(always)]
            fn pack(self) -> VectorBytes {
                let (mut bytes, mut i) = ([0; 16], 0);
                while i < $count {
                    bytes.as_chunks_mut().0[i] = self[i].to_le_bytes();
                    i += 1;
                }
                bytes
            }
        }
    )*};
}
lanes!([u8; 16] [i8; 16] [u16; 8] [i16; 8] [u32; 4] [i32; 4] [u64; 2] [i64; 2] [f32; 4] [f64; 2]);

impl<Scalar: Bits> Lanes for Scalar {
    const TYPE: Type = <Scalar as Bits>::TYPE;
    #[inline(always)]
    fn unpack(bytes: VectorBytes) -> Self {
        Self::decode(<[u64; 2]>::unpack(bytes)[0])
    }
    #[inline(always)]
    fn pack(self) -> VectorBytes {
        [self.encode(), 0].pack()
    }
}

struct Half(u64);

impl Bits for Half {
    const TYPE: Type = Type::Half;
    #[inline(always)]
    fn decode(bits: u64) -> Self {
        Self(bits)
    }
    #[inline(always)]
    fn encode(self) -> u64 {
        self.0
    }
}

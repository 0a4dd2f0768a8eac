//! The numeric operations. Each line of the two tables gives one's types, algebra and meaning, for the interpreters
//! and for constant folding alike.

use super::TrapCode::{self, BadConversion, DivisionByZero, IntegerOverflow};
use super::{Type, operations};

const TRAPS: u8 = 1;
const COMMUTES: u8 = 2;

macro_rules! numeric {
    (
        $(#[$doc:meta])* $ops:ident, $one:ident, $visitor:ident, $args:tt;
        $($op:ident($($arg:ident),+: $from:ty) -> $to:ty $([$flag:ident])? = $meaning:expr;)*
    ) => {
        operations! { $(#[$doc])* $ops { $($op)* } }
        numeric!(@traits $ops, $one, $visitor, $args);

        $(
            #[doc = concat!("`", stringify!($op), "` as a type.")]
            pub struct $op;
            impl $one for $op {
                const OP: $ops = $ops::$op;
                #[inline(always)]
                fn evaluate($($arg: u64),+) -> Result<u64, TrapCode> {
                    $(let $arg = <$from as Bits>::decode($arg);)+
                    let result: $to = $meaning;
                    Ok(result.encode())
                }
            }
        )*

        impl $ops {
            /// The type of its operands.
            pub const fn operand(self) -> Type {
                match self { $(Self::$op => <$from as Bits>::TYPE),* }
            }

            /// The type of its result.
            pub const fn result(self) -> Type {
                match self { $(Self::$op => <$to as Bits>::TYPE),* }
            }

            /// Whether its result is always 0 or 1.
            pub const fn is_test(self) -> bool {
                match self { $(Self::$op => <$to as Bits>::IS_BOOL),* }
            }

            /// Whether some operands make it trap.
            pub const fn can_trap(self) -> bool {
                self.flags() & TRAPS != 0
            }

            const fn flags(self) -> u8 {
                match self { $(Self::$op => 0 $(| $flag)?),* }
            }

            /// Calls the visitor with the type that stands for this operation.
            #[inline]
            pub fn visit<V: $visitor>(self, visitor: V) -> V::Output {
                match self { $(Self::$op => visitor.visit::<$op>()),* }
            }
        }
    };
    (@traits $ops:ident, $one:ident, $visitor:ident, ($($arg:ident),+)) => {
        /// One operation as a type, so that an interpreter can have a handler made for it.
        pub trait $one: 'static {
            /// The operation.
            const OP: $ops;
            /// Its meaning, on the bits of its operands.
            fn evaluate($($arg: u64),+) -> Result<u64, TrapCode>;
        }

        /// Receives the type that stands for an operation.
        #[allow(missing_docs)]
        pub trait $visitor {
            type Output;
            fn visit<O: $one>(self) -> Self::Output;
        }

        impl $ops {
            /// The operation's meaning, on the bits of its operands.
            pub fn evaluate(self, $($arg: u64),+) -> Result<u64, TrapCode> {
                struct Evaluate { $($arg: u64),+ }
                impl $visitor for Evaluate {
                    type Output = Result<u64, TrapCode>;
                    fn visit<O: $one>(self) -> Self::Output {
                        O::evaluate($(self.$arg),+)
                    }
                }
                self.visit(Evaluate { $($arg),+ })
            }
        }
    };
}

numeric! {
    /// An operation on one value.
    UnaryOp, Unary, UnaryVisitor, (a);
    I32Eqz(a: u32) -> bool = a == 0;
    I32Clz(a: u32) -> u32 = a.leading_zeros();
    I32Ctz(a: u32) -> u32 = a.trailing_zeros();
    I32Popcnt(a: u32) -> u32 = a.count_ones();
    I32Extend8S(a: i32) -> i32 = (a as i8).into();
    I32Extend16S(a: i32) -> i32 = (a as i16).into();
    I64Eqz(a: u64) -> bool = a == 0;
    I64Clz(a: u64) -> u64 = a.leading_zeros().into();
    I64Ctz(a: u64) -> u64 = a.trailing_zeros().into();
    I64Popcnt(a: u64) -> u64 = a.count_ones().into();
    I64Extend8S(a: i64) -> i64 = (a as i8).into();
    I64Extend16S(a: i64) -> i64 = (a as i16).into();
    I64Extend32S(a: i64) -> i64 = (a as i32).into();
    I32WrapI64(a: u64) -> u32 = a as u32;
    I64ExtendI32S(a: i32) -> i64 = a.into();
    I64ExtendI32U(a: u32) -> u64 = a.into();
    F32Abs(a: f32) -> f32 = a.abs();
    F32Neg(a: f32) -> f32 = -a;
    F32Sqrt(a: f32) -> f32 = a.sqrt();
    F32Ceil(a: f32) -> f32 = a.ceil().quiet();
    F32Floor(a: f32) -> f32 = a.floor().quiet();
    F32Trunc(a: f32) -> f32 = a.trunc().quiet();
    F32Nearest(a: f32) -> f32 = a.round_ties_even().quiet();
    F32ConvertI32S(a: i32) -> f32 = a as f32;
    F32ConvertI32U(a: u32) -> f32 = a as f32;
    F32ConvertI64S(a: i64) -> f32 = a as f32;
    F32ConvertI64U(a: u64) -> f32 = a as f32;
    I32TruncF32S(a: f32) -> i32 [TRAPS] = within(a.into(), I32_RANGE)? as i32;
    I32TruncF32U(a: f32) -> u32 [TRAPS] = within(a.into(), U32_RANGE)? as u32;
    I64TruncF32S(a: f32) -> i64 [TRAPS] = within(a.into(), I64_RANGE)? as i64;
    I64TruncF32U(a: f32) -> u64 [TRAPS] = within(a.into(), U64_RANGE)? as u64;
    I32TruncSatF32S(a: f32) -> i32 = a as i32;
    I32TruncSatF32U(a: f32) -> u32 = a as u32;
    I64TruncSatF32S(a: f32) -> i64 = a as i64;
    I64TruncSatF32U(a: f32) -> u64 = a as u64;
    F64Abs(a: f64) -> f64 = a.abs();
    F64Neg(a: f64) -> f64 = -a;
    F64Sqrt(a: f64) -> f64 = a.sqrt();
    F64Ceil(a: f64) -> f64 = a.ceil().quiet();
    F64Floor(a: f64) -> f64 = a.floor().quiet();
    F64Trunc(a: f64) -> f64 = a.trunc().quiet();
    F64Nearest(a: f64) -> f64 = a.round_ties_even().quiet();
    F64ConvertI32S(a: i32) -> f64 = a as f64;
    F64ConvertI32U(a: u32) -> f64 = a as f64;
    F64ConvertI64S(a: i64) -> f64 = a as f64;
    F64ConvertI64U(a: u64) -> f64 = a as f64;
    I32TruncF64S(a: f64) -> i32 [TRAPS] = within(a, I32_RANGE)? as i32;
    I32TruncF64U(a: f64) -> u32 [TRAPS] = within(a, U32_RANGE)? as u32;
    I64TruncF64S(a: f64) -> i64 [TRAPS] = within(a, I64_RANGE)? as i64;
    I64TruncF64U(a: f64) -> u64 [TRAPS] = within(a, U64_RANGE)? as u64;
    I32TruncSatF64S(a: f64) -> i32 = a as i32;
    I32TruncSatF64U(a: f64) -> u32 = a as u32;
    I64TruncSatF64S(a: f64) -> i64 = a as i64;
    I64TruncSatF64U(a: f64) -> u64 = a as u64;
    F32DemoteF64(a: f64) -> f32 = (a as f32).quiet();
    F64PromoteF32(a: f32) -> f64 = f64::from(a).quiet();
    I32ReinterpretF32(a: f32) -> u32 = a.to_bits();
    I64ReinterpretF64(a: f64) -> u64 = a.to_bits();
    F32ReinterpretI32(a: u32) -> f32 = f32::from_bits(a);
    F64ReinterpretI64(a: u64) -> f64 = f64::from_bits(a);
    RefIsNull(a: Reference) -> bool = a.0 == 0;
    RefBits(a: Reference) -> u32 = a.0 as u32;
    RefFromBits(a: u32) -> Reference = Reference(a.into());
}

numeric! {
    /// An operation on two values of one type.
    BinaryOp, Binary, BinaryVisitor, (a, b);
    I32Add(a, b: u32) -> u32 [COMMUTES] = a.wrapping_add(b);
    I32Sub(a, b: u32) -> u32 = a.wrapping_sub(b);
    I32Mul(a, b: u32) -> u32 [COMMUTES] = a.wrapping_mul(b);
    I32DivS(a, b: i32) -> i32 [TRAPS] = a.checked_div(divisor(b)?).ok_or(IntegerOverflow)?;
    I32DivU(a, b: u32) -> u32 [TRAPS] = a / divisor(b)?;
    I32RemS(a, b: i32) -> i32 [TRAPS] = a.wrapping_rem(divisor(b)?);
    I32RemU(a, b: u32) -> u32 [TRAPS] = a % divisor(b)?;
    I32And(a, b: u32) -> u32 [COMMUTES] = a & b;
    I32Or(a, b: u32) -> u32 [COMMUTES] = a | b;
    I32Xor(a, b: u32) -> u32 [COMMUTES] = a ^ b;
    I32Shl(a, b: u32) -> u32 = a.wrapping_shl(b);
    I32ShrS(a, b: i32) -> i32 = a.wrapping_shr(b as u32);
    I32ShrU(a, b: u32) -> u32 = a.wrapping_shr(b);
    I32Rotl(a, b: u32) -> u32 = a.rotate_left(b);
    I32Rotr(a, b: u32) -> u32 = a.rotate_right(b);
    I32Eq(a, b: u32) -> bool [COMMUTES] = a == b;
    I32Ne(a, b: u32) -> bool [COMMUTES] = a != b;
    I32LtS(a, b: i32) -> bool = a < b;
    I32LtU(a, b: u32) -> bool = a < b;
    I32GtS(a, b: i32) -> bool = a > b;
    I32GtU(a, b: u32) -> bool = a > b;
    I32LeS(a, b: i32) -> bool = a <= b;
    I32LeU(a, b: u32) -> bool = a <= b;
    I32GeS(a, b: i32) -> bool = a >= b;
    I32GeU(a, b: u32) -> bool = a >= b;
    I64Add(a, b: u64) -> u64 [COMMUTES] = a.wrapping_add(b);
    I64Sub(a, b: u64) -> u64 = a.wrapping_sub(b);
    I64Mul(a, b: u64) -> u64 [COMMUTES] = a.wrapping_mul(b);
    I64DivS(a, b: i64) -> i64 [TRAPS] = a.checked_div(divisor(b)?).ok_or(IntegerOverflow)?;
    I64DivU(a, b: u64) -> u64 [TRAPS] = a / divisor(b)?;
    I64RemS(a, b: i64) -> i64 [TRAPS] = a.wrapping_rem(divisor(b)?);
    I64RemU(a, b: u64) -> u64 [TRAPS] = a % divisor(b)?;
    I64And(a, b: u64) -> u64 [COMMUTES] = a & b;
    I64Or(a, b: u64) -> u64 [COMMUTES] = a | b;
    I64Xor(a, b: u64) -> u64 [COMMUTES] = a ^ b;
    I64Shl(a, b: u64) -> u64 = a.wrapping_shl(b as u32);
    I64ShrS(a, b: i64) -> i64 = a.wrapping_shr(b as u32);
    I64ShrU(a, b: u64) -> u64 = a.wrapping_shr(b as u32);
    I64Rotl(a, b: u64) -> u64 = a.rotate_left(b as u32);
    I64Rotr(a, b: u64) -> u64 = a.rotate_right(b as u32);
    I64Eq(a, b: u64) -> bool [COMMUTES] = a == b;
    I64Ne(a, b: u64) -> bool [COMMUTES] = a != b;
    I64LtS(a, b: i64) -> bool = a < b;
    I64LtU(a, b: u64) -> bool = a < b;
    I64GtS(a, b: i64) -> bool = a > b;
    I64GtU(a, b: u64) -> bool = a > b;
    I64LeS(a, b: i64) -> bool = a <= b;
    I64LeU(a, b: u64) -> bool = a <= b;
    I64GeS(a, b: i64) -> bool = a >= b;
    I64GeU(a, b: u64) -> bool = a >= b;
    I64Carry(a, b: u64) -> u64 [COMMUTES] = a.overflowing_add(b).1.into();
    I64Borrow(a, b: u64) -> u64 = (a < b).into();
    I64MulHighS(a, b: i64) -> i64 [COMMUTES] = ((i128::from(a) * i128::from(b)) >> 64) as i64;
    I64MulHighU(a, b: u64) -> u64 [COMMUTES] = ((u128::from(a) * u128::from(b)) >> 64) as u64;
    F32Add(a, b: f32) -> f32 [COMMUTES] = a + b;
    F32Sub(a, b: f32) -> f32 = a - b;
    F32Mul(a, b: f32) -> f32 [COMMUTES] = a * b;
    F32Div(a, b: f32) -> f32 = a / b;
    F32Min(a, b: f32) -> f32 [COMMUTES] = a.lesser(b);
    F32Max(a, b: f32) -> f32 [COMMUTES] = a.greater(b);
    F32Copysign(a, b: f32) -> f32 = a.copysign(b);
    F32Eq(a, b: f32) -> bool [COMMUTES] = a == b;
    F32Ne(a, b: f32) -> bool [COMMUTES] = a != b;
    F32Lt(a, b: f32) -> bool = a < b;
    F32Gt(a, b: f32) -> bool = a > b;
    F32Le(a, b: f32) -> bool = a <= b;
    F32Ge(a, b: f32) -> bool = a >= b;
    F64Add(a, b: f64) -> f64 [COMMUTES] = a + b;
    F64Sub(a, b: f64) -> f64 = a - b;
    F64Mul(a, b: f64) -> f64 [COMMUTES] = a * b;
    F64Div(a, b: f64) -> f64 = a / b;
    F64Min(a, b: f64) -> f64 [COMMUTES] = a.lesser(b);
    F64Max(a, b: f64) -> f64 [COMMUTES] = a.greater(b);
    F64Copysign(a, b: f64) -> f64 = a.copysign(b);
    F64Eq(a, b: f64) -> bool [COMMUTES] = a == b;
    F64Ne(a, b: f64) -> bool [COMMUTES] = a != b;
    F64Lt(a, b: f64) -> bool = a < b;
    F64Gt(a, b: f64) -> bool = a > b;
    F64Le(a, b: f64) -> bool = a <= b;
    F64Ge(a, b: f64) -> bool = a >= b;
    RefEq(a, b: Reference) -> bool [COMMUTES] = a.0 == b.0;
    RefNe(a, b: Reference) -> bool [COMMUTES] = a.0 != b.0;
}

impl BinaryOp {
    /// Whether it is an instruction of Wasm's on numbers. The others compare references, or give a part of what an
    /// [`Int128Op`](super::Int128Op) computes.
    pub const fn is_numeric_instruction(self) -> bool {
        use BinaryOp::*;
        !matches!(self, RefEq | RefNe | I64Carry | I64Borrow | I64MulHighS | I64MulHighU)
    }

    /// Whether its operands may be exchanged. For floats that changes at most the payload of a NaN.
    pub const fn commutes(self) -> bool {
        self.flags() & COMMUTES != 0
    }

    /// The operation that gives the same result from the exchanged operands.
    pub const fn swapped(self) -> Option<Self> {
        use BinaryOp::*;
        if self.commutes() {
            return Some(self);
        }
        self.partner(&[
            (I32LtS, I32GtS),
            (I32LtU, I32GtU),
            (I32LeS, I32GeS),
            (I32LeU, I32GeU),
            (I64LtS, I64GtS),
            (I64LtU, I64GtU),
            (I64LeS, I64GeS),
            (I64LeU, I64GeU),
            (F32Lt, F32Gt),
            (F32Le, F32Ge),
            (F64Lt, F64Gt),
            (F64Le, F64Ge),
        ])
    }

    /// The test that is true just when this one is false. Ordered float tests have none, because of NaN.
    pub const fn negated(self) -> Option<Self> {
        use BinaryOp::*;
        self.partner(&[
            (I32Eq, I32Ne),
            (I32LtS, I32GeS),
            (I32LtU, I32GeU),
            (I32GtS, I32LeS),
            (I32GtU, I32LeU),
            (I64Eq, I64Ne),
            (I64LtS, I64GeS),
            (I64LtU, I64GeU),
            (I64GtS, I64LeS),
            (I64GtU, I64LeU),
            (F32Eq, F32Ne),
            (F64Eq, F64Ne),
            (RefEq, RefNe),
        ])
    }

    const fn partner(self, mut pairs: &[(Self, Self)]) -> Option<Self> {
        while let [(left, right), rest @ ..] = pairs {
            if *left as u8 == self as u8 {
                return Some(*right);
            }
            if *right as u8 == self as u8 {
                return Some(*left);
            }
            pairs = rest;
        }
        None
    }
}

#[inline(always)]
fn divisor<T: Default + PartialEq>(value: T) -> Result<T, TrapCode> {
    if value == T::default() { Err(DivisionByZero) } else { Ok(value) }
}

// The nearest doubles on each side that do not truncate into the type.
const I32_RANGE: (f64, f64) = (-2147483649.0, 2147483648.0);
const U32_RANGE: (f64, f64) = (-1.0, 4294967296.0);
const I64_RANGE: (f64, f64) = (-9223372036854777856.0, 9223372036854775808.0);
const U64_RANGE: (f64, f64) = (-1.0, 18446744073709551616.0);

#[inline(always)]
fn within(value: f64, (below, above): (f64, f64)) -> Result<f64, TrapCode> {
    if below < value && value < above {
        Ok(value)
    } else {
        Err(if value.is_nan() { BadConversion } else { IntegerOverflow })
    }
}

/// Where Wasm's floats differ from Rust's.
pub(super) trait Float {
    /// Rust may pass a signalling NaN through unchanged, which Wasm's arithmetic never does.
    fn quiet(self) -> Self;
    fn lesser(self, other: Self) -> Self;
    fn greater(self, other: Self) -> Self;
    /// Any NaN becomes the positive canonical one.
    fn canonical(self) -> Self;
    /// What x86 gives for an operation on `left` and `right` whose value this is: the first of them that is a NaN. Rust
    /// may swap the operands, and so pass on the other.
    fn of_operands(self, left: Self, right: Self) -> Self;
}

macro_rules! float {
    ($($ty:ident)*) => {$(
        impl Float for $ty {
            #[inline(always)]
            fn quiet(self) -> Self {
                if self.is_nan() { Self::from_bits(self.to_bits() | 1 << (Self::MANTISSA_DIGITS - 2)) } else { self }
            }

            #[inline(always)]
            fn canonical(self) -> Self {
                // On the bits, since to the compiler one NaN is as good as another.
                Self::from_bits(if self.is_nan() { Self::NAN.to_bits() } else { self.to_bits() })
            }

            #[inline(always)]
            fn of_operands(self, left: Self, right: Self) -> Self {
                if left.is_nan() { left } else if right.is_nan() { right } else { self }.quiet()
            }

            #[inline(always)]
            fn lesser(self, other: Self) -> Self {
                match self.partial_cmp(&other) {
                    Some(std::cmp::Ordering::Equal) => Self::from_bits(self.to_bits() | other.to_bits()),
                    Some(order) => if order.is_lt() { self } else { other },
                    None => (self + other).quiet(),
                }
            }

            #[inline(always)]
            fn greater(self, other: Self) -> Self {
                match self.partial_cmp(&other) {
                    Some(std::cmp::Ordering::Equal) => Self::from_bits(self.to_bits() & other.to_bits()),
                    Some(order) => if order.is_gt() { self } else { other },
                    None => (self + other).quiet(),
                }
            }
        }
    )*};
}
float!(f32 f64);

/// A Rust type that stands for a Wasm type in the tables.
pub(super) trait Bits {
    const TYPE: Type;
    const IS_BOOL: bool = false;
    fn decode(bits: u64) -> Self;
    fn encode(self) -> u64;
}

struct Reference(u64);

macro_rules! bits {
    ($($rust:ty: $ty:ident $($is_bool:literal)?, $decode:expr, $encode:expr;)*) => {$(
        impl Bits for $rust {
            const TYPE: Type = Type::$ty;
            $(const IS_BOOL: bool = $is_bool;)?
            #[inline(always)]
            fn decode(bits: u64) -> Self {
                $decode(bits)
            }
            #[inline(always)]
            fn encode(self) -> u64 {
                $encode(self)
            }
        }
    )*};
}

bits! {
    bool: I32 true, |bits| bits != 0, u64::from;
    u32: I32, |bits| bits as u32, u64::from;
    i32: I32, |bits| bits as i32, |value| u64::from(value as u32);
    u64: I64, u64::from, u64::from;
    i64: I64, u64::cast_signed, i64::cast_unsigned;
    f32: F32, |bits| f32::from_bits(bits as u32), |value: f32| u64::from(value.to_bits());
    f64: F64, f64::from_bits, f64::to_bits;
    Reference: Ref, Reference, |value: Reference| value.0;
}

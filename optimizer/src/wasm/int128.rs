//! The instructions of the wide-arithmetic proposal. An integer of 128 bits is two `i64`s, the low half first.
//!
//! Tier 0 runs these definitions. The optimizer computes each half by itself, from operations on `i64`s.

use super::operations;

operations! {
    /// An operation whose result has 128 bits.
    Int128Op { I64Add128 I64Sub128 I64MulWideS I64MulWideU }
}

impl Int128Op {
    /// How many `i64`s each of its two operands is.
    #[inline(always)]
    pub const fn halves(self) -> u32 {
        match self {
            Self::I64Add128 | Self::I64Sub128 => 2,
            Self::I64MulWideS | Self::I64MulWideU => 1,
        }
    }

    /// Its meaning. An operand of one half has zeros above that.
    #[inline(always)]
    pub const fn evaluate(self, left: u128, right: u128) -> u128 {
        match self {
            Self::I64Add128 => left.wrapping_add(right),
            Self::I64Sub128 => left.wrapping_sub(right),
            Self::I64MulWideS => (left as i64 as i128 * right as i64 as i128) as u128,
            Self::I64MulWideU => left * right,
        }
    }
}

//! Words as numbers.

use std::collections::BTreeMap;

use fastrand::Rng;

use super::{Binary, Domain, Unary, mask, signed};

/// What memory holds before a program runs.
#[derive(Clone, Debug, Default)]
pub struct Memory {
    /// Makes the bytes that are not listed, which are all mapped.
    pub seed: u64,
    /// Bytes by address, as [`Domain::memory`] gives them.
    pub bytes: BTreeMap<u64, u64>,
}

impl Memory {
    /// The byte at an address.
    pub fn byte(&self, address: u64) -> u64 {
        self.bytes.get(&address).copied().unwrap_or_else(|| Rng::with_seed(self.seed ^ address).u8(..).into())
    }
}

/// Computes, with this memory.
#[derive(Clone, Copy)]
pub struct Concrete<'m>(pub &'m Memory);

impl Concrete<'static> {
    /// For where memory does not matter.
    pub const PURE: Self = {
        static MEMORY: Memory = Memory { seed: 0, bytes: BTreeMap::new() };
        Self(&MEMORY)
    };
}

impl Domain for Concrete<'_> {
    type Word = u64;

    #[inline(always)]
    fn constant(&self, bits: u64) -> u64 {
        bits
    }

    #[inline(always)]
    fn known(&self, word: u64) -> Option<u64> {
        Some(word)
    }

    #[inline(always)]
    fn unary(&self, op: Unary, bits: u32, word: u64) -> u64 {
        let word = word & mask(bits);
        match op {
            Unary::Low => word,
            Unary::SignExtend(from) => signed(from, word) as u64 & mask(bits),
            Unary::Ones => word.count_ones().into(),
            Unary::LeadingZeros => (word.leading_zeros() + bits - 64).into(),
            Unary::TrailingZeros => word.trailing_zeros().min(bits).into(),
        }
    }

    #[inline(always)]
    fn binary(&self, op: Binary, bits: u32, left: u64, right: u64) -> u64 {
        let (left, right) = (left & mask(bits), right & mask(bits));
        let result = match op {
            Binary::Add => left.wrapping_add(right),
            Binary::Sub => left.wrapping_sub(right),
            Binary::Mul => left.wrapping_mul(right),
            Binary::MulHigh => ((u128::from(left) * u128::from(right)) >> bits) as u64,
            Binary::MulHighSigned => {
                ((i128::from(signed(bits, left)) * i128::from(signed(bits, right))) >> bits) as u64
            }
            Binary::And => left & right,
            Binary::Or => left | right,
            Binary::Xor => left ^ right,
            Binary::Shl => left.unbounded_shl(right.min(64) as u32),
            Binary::Shr => left.unbounded_shr(right.min(64) as u32),
            Binary::Sar => (signed(bits, left) >> right.min(63)) as u64,
            Binary::Equal => (left == right).into(),
            Binary::Below => (left < right).into(),
            Binary::Less => (signed(bits, left) < signed(bits, right)).into(),
        };
        result & mask(bits)
    }

    fn divide(&self, bits: u32, high: u64, low: u64, divisor: u64) -> u64 {
        let [high, low, divisor] = [high, low, divisor].map(|word| u128::from(word & mask(bits)));
        (high << bits | low).checked_div(divisor).unwrap_or(u128::MAX) as u64 & mask(bits)
    }

    #[inline(always)]
    fn choose(&self, condition: u64, then: u64, otherwise: u64) -> u64 {
        if condition != 0 { then } else { otherwise }
    }

    fn memory(&self, address: u64) -> u64 {
        self.0.byte(address)
    }
}

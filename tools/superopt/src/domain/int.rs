//! Arithmetic of one width, in any domain.

use super::{Binary, Domain, Unary, mask};

/// A domain and a width.
pub struct Int<'d, D> {
    /// Where the words are from.
    pub domain: &'d D,
    /// How many of their bits count.
    pub bits: u32,
}

impl<D> Clone for Int<'_, D> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<D> Copy for Int<'_, D> {}

macro_rules! forward {
    ($($name:ident($($word:ident),+) = $method:ident $op:expr;)*) => {$(
        #[doc = concat!("[`", stringify!($op), "`].")]
        #[inline(always)]
        pub fn $name(self, $($word: D::Word),+) -> D::Word {
            self.domain.$method($op, self.bits, $($word),+)
        }
    )*};
}

impl<D: Domain> Int<'_, D> {
    forward! {
        low(word) = unary Unary::Low;
        ones(word) = unary Unary::Ones;
        leading_zeros(word) = unary Unary::LeadingZeros;
        trailing_zeros(word) = unary Unary::TrailingZeros;
        add(left, right) = binary Binary::Add;
        sub(left, right) = binary Binary::Sub;
        mul(left, right) = binary Binary::Mul;
        mul_high(left, right) = binary Binary::MulHigh;
        mul_high_signed(left, right) = binary Binary::MulHighSigned;
        and(left, right) = binary Binary::And;
        or(left, right) = binary Binary::Or;
        xor(left, right) = binary Binary::Xor;
        shl(word, count) = binary Binary::Shl;
        shr(word, count) = binary Binary::Shr;
        sar(word, count) = binary Binary::Sar;
        equal(left, right) = binary Binary::Equal;
        below(left, right) = binary Binary::Below;
        less(left, right) = binary Binary::Less;
    }

    /// The low bits of a number.
    #[inline(always)]
    pub fn number(self, bits: u64) -> D::Word {
        self.domain.constant(bits & mask(self.bits))
    }

    /// Every bit flipped.
    #[inline(always)]
    pub fn not(self, word: D::Word) -> D::Word {
        self.xor(word, self.number(u64::MAX))
    }

    /// The opposite.
    #[inline(always)]
    pub fn neg(self, word: D::Word) -> D::Word {
        self.sub(self.number(0), word)
    }

    /// The opposite if `condition` is not zero.
    pub fn neg_if(self, condition: D::Word, word: D::Word) -> D::Word {
        self.domain.choose(condition, self.neg(word), self.low(word))
    }

    /// 1 for zero, and otherwise 0.
    #[inline(always)]
    pub fn is_zero(self, word: D::Word) -> D::Word {
        self.equal(word, self.number(0))
    }

    /// 1 if two words differ.
    #[inline(always)]
    pub fn differ(self, left: D::Word, right: D::Word) -> D::Word {
        self.domain.logic().not(self.equal(left, right))
    }

    /// The top bit.
    #[inline(always)]
    pub fn sign(self, word: D::Word) -> D::Word {
        self.less(word, self.number(0))
    }

    /// The low `from` bits of a word, with their sign above them.
    #[inline(always)]
    pub fn sign_extend(self, from: u32, word: D::Word) -> D::Word {
        self.domain.unary(Unary::SignExtend(from), self.bits, word)
    }

    /// A count modulo the width, which must be a power of two.
    #[inline(always)]
    pub fn count(self, count: D::Word) -> D::Word {
        self.domain.unary(Unary::Low, self.bits.ilog2().max(1), count)
    }

    /// A rotation to the left, by any count.
    #[inline(always)]
    pub fn rotate_left(self, word: D::Word, count: D::Word) -> D::Word {
        self.or(self.shl(word, self.count(count)), self.shr(word, self.count(self.neg(count))))
    }

    /// A rotation to the right, by any count.
    #[inline(always)]
    pub fn rotate_right(self, word: D::Word, count: D::Word) -> D::Word {
        self.or(self.shr(word, self.count(count)), self.shl(word, self.count(self.neg(count))))
    }

    /// The unsigned quotient.
    pub fn divide(self, dividend: D::Word, divisor: D::Word) -> D::Word {
        self.domain.divide(self.bits, self.number(0), dividend, divisor)
    }

    /// The signed quotient, rounded toward zero.
    pub fn divide_signed(self, dividend: D::Word, divisor: D::Word) -> D::Word {
        let (first, second) = (self.sign(dividend), self.sign(divisor));
        let magnitude = self.divide(self.neg_if(first, dividend), self.neg_if(second, divisor));
        self.neg_if(self.domain.logic().xor(first, second), magnitude)
    }
}

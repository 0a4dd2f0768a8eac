//! What semantics are written in: a few operations on words, which [`Concrete`] computes and [`Terms`] records.
//!
//! A word is a natural number below 2^64. An operation has a width: it reads that many low bits of each operand, and its
//! result has zeros above them.

mod concrete;
mod int;
mod smt;
mod terms;

pub use concrete::{Concrete, Memory};
pub use int::Int;
pub use smt::Arithmetic;
pub use terms::{Model, Term, Terms};

/// Set in what [`Domain::memory`] gives, if an access to that byte faults.
pub const UNMAPPED: u64 = 0x100;

/// A way to give words a meaning.
pub trait Domain: Sized {
    /// A word.
    type Word: Copy + PartialEq;

    /// The word with these bits.
    fn constant(&self, bits: u64) -> Self::Word;

    /// The bits of a word, if they are known.
    fn known(&self, word: Self::Word) -> Option<u64>;

    /// An operation on one word.
    fn unary(&self, op: Unary, bits: u32, word: Self::Word) -> Self::Word;

    /// An operation on two words.
    fn binary(&self, op: Binary, bits: u32, left: Self::Word, right: Self::Word) -> Self::Word;

    /// The low half of the unsigned quotient of `high:low`. For a divisor of zero it has all bits set.
    fn divide(&self, bits: u32, high: Self::Word, low: Self::Word, divisor: Self::Word) -> Self::Word;

    /// `then` if the condition is not zero.
    fn choose(&self, condition: Self::Word, then: Self::Word, otherwise: Self::Word) -> Self::Word;

    /// The byte that was at an address before the program ran, perhaps with [`UNMAPPED`].
    fn memory(&self, address: Self::Word) -> Self::Word;

    /// Arithmetic of this width.
    #[inline(always)]
    fn int(&self, bits: u32) -> Int<'_, Self> {
        Int { domain: self, bits }
    }

    /// Logic on words that are 0 or 1.
    #[inline(always)]
    fn logic(&self) -> Int<'_, Self> {
        self.int(1)
    }
}

/// An operation on one word.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[allow(missing_docs)]
pub enum Unary {
    /// Just the low bits.
    Low,
    /// Copies the top one of this many bits into those above.
    SignExtend(u32),
    Ones,
    LeadingZeros,
    TrailingZeros,
}

/// An operation on two words. A shift does not mask its count, and a comparison gives 0 or 1.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[allow(missing_docs)]
pub enum Binary {
    Add,
    Sub,
    Mul,
    MulHigh,
    MulHighSigned,
    And,
    Or,
    Xor,
    Shl,
    Shr,
    Sar,
    Equal,
    /// Unsigned.
    Below,
    /// Signed.
    Less,
}

/// The word whose lowest `bits` bits are set.
#[inline(always)]
pub const fn mask(bits: u32) -> u64 {
    if bits >= 64 { u64::MAX } else { (1 << bits) - 1 }
}

/// The lowest `bits` bits of a word, as a signed number.
#[inline(always)]
pub const fn signed(bits: u32, word: u64) -> i64 {
    (word << (64 - bits)) as i64 >> (64 - bits)
}

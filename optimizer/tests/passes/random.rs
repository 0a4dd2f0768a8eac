//! Choices that the tests make of seeded random numbers.

use fastrand::Rng;

pub trait Choices {
    /// One of the items, of which there must be some.
    fn pick<T: Copy>(&mut self, items: &[T]) -> T;

    /// Mostly a number at which arithmetic has an edge: a small one, or one next to a power of two, of either sign.
    fn integer(&mut self) -> u64;
}

impl Choices for Rng {
    fn pick<T: Copy>(&mut self, items: &[T]) -> T {
        items[self.usize(..items.len())]
    }

    fn integer(&mut self) -> u64 {
        let magnitude = match self.u8(..8) {
            0..3 => self.u64(..4),
            3 => self.pick(&[7, 8, 10, 16, 24, 31, 32, 48, 56, 63, 64, 0xff, 0xffff, 0xffff_ffff]),
            4..7 => (1u64 << self.u8(..64)).wrapping_add(self.pick(&[0, 0, 1, u64::MAX])),
            _ => self.u64(..) >> self.u8(..64),
        };
        if self.u8(..4) == 0 { magnitude.wrapping_neg() } else { magnitude }
    }
}

//! Choices that the searches and proofs make of seeded random numbers.

use fastrand::Rng;

use crate::domain::mask;

/// What a generator is asked for besides plain numbers.
pub trait Choices {
    /// One of the items, of which there must be some.
    fn pick<T: Copy>(&mut self, items: &[T]) -> T;

    /// An integer of this width, which is often at an edge of arithmetic.
    fn integer(&mut self, bits: u32) -> u64;
}

impl Choices for Rng {
    fn pick<T: Copy>(&mut self, items: &[T]) -> T {
        items[self.usize(..items.len())]
    }

    fn integer(&mut self, bits: u32) -> u64 {
        let place = self.u32(..bits.max(1));
        let near = self.pick(&[0, 0, 1, u64::MAX]);
        let magnitude = match self.u8(..10) {
            0 => near,
            1 => self.u64(..=2 * u64::from(bits)),
            2 => (1u64 << place).wrapping_add(near),
            3 => (1u64 << (self.pick(&[8, 16, 32, bits, bits]).max(1) - 1)).wrapping_add(near),
            4 => self.u64(..) << place,
            5 => self.u64(..) & mask(bits) >> place,
            _ => self.u64(..),
        };
        mask(bits) & if self.u8(..4) == 0 { !magnitude } else { magnitude }
    }
}

//! Seeded random numbers.

use crate::domain::mask;

/// SplitMix64.
#[derive(Clone, Debug)]
pub struct Random(u64);

impl Random {
    /// The same seed gives the same numbers.
    pub fn new(seed: u64) -> Self {
        Self(seed)
    }

    /// 64 even bits.
    pub fn bits(&mut self) -> u64 {
        self.0 = self.0.wrapping_add(0x9e37_79b9_7f4a_7c15);
        let mixed = (self.0 ^ self.0 >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        let mixed = (mixed ^ mixed >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
        mixed ^ mixed >> 31
    }

    /// A number below `limit`.
    pub fn below(&mut self, limit: usize) -> usize {
        ((u128::from(self.bits()) * limit as u128) >> 64) as usize
    }

    /// A number above 0, and at most 1.
    pub fn fraction(&mut self) -> f64 {
        ((self.bits() >> 11) + 1) as f64 / (1u64 << 53) as f64
    }

    /// One of the items, of which there must be some.
    pub fn pick<T: Copy>(&mut self, items: &[T]) -> T {
        items[self.below(items.len())]
    }

    /// An integer of this width, which is often at an edge of arithmetic.
    pub fn integer(&mut self, bits: u32) -> u64 {
        let place = self.below(bits.max(1) as usize);
        let near = self.pick(&[0, 0, 1, u64::MAX]);
        let magnitude = match self.below(10) {
            0 => near,
            1 => self.below(2 * bits as usize + 1) as u64,
            2 => (1u64 << place).wrapping_add(near),
            3 => (1u64 << (self.pick(&[8, 16, 32, bits, bits]).max(1) - 1)).wrapping_add(near),
            4 => self.bits() << place,
            5 => self.bits() & mask(bits) >> place,
            _ => self.bits(),
        };
        mask(bits) & if self.below(4) == 0 { !magnitude } else { magnitude }
    }
}

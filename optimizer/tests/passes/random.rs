//! Seeded random choices, so that a failure repeats.

pub struct Random(u64);

impl Random {
    pub fn new(seed: u64) -> Self {
        Self(seed)
    }

    /// SplitMix64.
    pub fn bits(&mut self) -> u64 {
        self.0 = self.0.wrapping_add(0x9e37_79b9_7f4a_7c15);
        let mixed = (self.0 ^ self.0 >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        let mixed = (mixed ^ mixed >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
        mixed ^ mixed >> 31
    }

    pub fn below(&mut self, limit: usize) -> usize {
        (self.bits() % limit as u64) as usize
    }

    pub fn pick<T: Copy>(&mut self, items: &[T]) -> T {
        items[self.below(items.len())]
    }

    /// Mostly a number at which arithmetic has an edge: a small one, or one next to a power of two, of either sign.
    pub fn integer(&mut self) -> u64 {
        let magnitude = match self.below(8) {
            0..3 => self.below(4) as u64,
            3 => self.pick(&[7, 8, 10, 16, 24, 31, 32, 48, 56, 63, 64, 0xff, 0xffff, 0xffff_ffff]),
            4..7 => (1u64 << self.below(64)).wrapping_add(self.pick(&[0, 0, 1, u64::MAX])),
            _ => self.bits() >> self.below(64),
        };
        if self.below(4) == 0 { magnitude.wrapping_neg() } else { magnitude }
    }
}

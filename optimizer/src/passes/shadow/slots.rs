//! A set of a frame's slots.

use std::ops::{BitAnd, BitOr, Sub};

/// It has a bit for the position of each.
#[derive(Clone, Copy, Default, PartialEq)]
pub struct Slots(u128);

impl Slots {
    pub const MOST: usize = u128::BITS as usize;
    pub const ALL: Self = Self(u128::MAX);

    pub fn only(slot: usize) -> Self {
        Self(1 << slot)
    }

    pub fn first(count: usize) -> Self {
        Self(!u128::MAX.unbounded_shl(count as u32))
    }

    /// The positions of the answers that are true.
    pub fn of(answers: impl Iterator<Item = bool>) -> Self {
        Self(answers.enumerate().fold(0, |bits, (slot, answer)| bits | u128::from(answer) << slot))
    }

    pub fn contains(self, slot: usize) -> bool {
        self.0 >> slot & 1 == 1
    }

    pub fn is_empty(self) -> bool {
        self.0 == 0
    }
}

impl Iterator for Slots {
    type Item = usize;

    fn next(&mut self) -> Option<usize> {
        let slot = (self.0 != 0).then(|| self.0.trailing_zeros() as usize)?;
        self.0 &= self.0 - 1;
        Some(slot)
    }
}

impl BitAnd for Slots {
    type Output = Self;
    fn bitand(self, other: Self) -> Self {
        Self(self.0 & other.0)
    }
}

impl BitOr for Slots {
    type Output = Self;
    fn bitor(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }
}

impl Sub for Slots {
    type Output = Self;
    fn sub(self, other: Self) -> Self {
        Self(self.0 & !other.0)
    }
}

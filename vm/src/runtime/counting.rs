//! How an instance's interpreted code counts, when other threads may be running the same code.
//!
//! Counts belong to the module. Threads that all wrote to them would spend their time passing cache lines around. So an instance of a
//! module with a shared memory has a countdown of its own for all functions, and writes a large count only now and then: with a chance of
//! one in 2ⁿ it adds 2ⁿ. A count then takes about 64 writes to double, and stays within some 15% of the truth. A small count is exact,
//! so a branch that was ever taken is known to have been. Baseline code has [stripes](crate::code::Stripes) instead.

use std::cell::Cell;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use crate::code::{Code, Function, TieringHook};

/// So many of a large count's highest bits are kept.
const PRECISION: u32 = 7;

pub(crate) struct Counting {
    /// A count up to this goes up by one.
    most_exact: u32,
    random: Cell<u32>,
    /// The calls and loop turns between its samples; 0 if it uses the functions' countdowns.
    period: u32,
    countdown: Cell<u32>,
}

impl Counting {
    pub(super) fn new(code: &Code, tiering: &dyn TieringHook) -> Self {
        let (most_exact, period) =
            if code.stripes.is_some() { ((1 << PRECISION) - 1, tiering.shared_period()) } else { (u32::MAX, 0) };
        Self { most_exact, random: Cell::new(0), period, countdown: Cell::new(period) }
    }

    /// Counts one event. Threads may lose each other's counts.
    #[inline(always)]
    pub fn add(&self, count: &AtomicU32) {
        let old = count.load(Relaxed);
        if old <= self.most_exact {
            return count.store(old.wrapping_add(1), Relaxed);
        }
        crate::sys::cold_path();
        // The high bits of a linear congruential generator will do.
        self.random.set(self.random.get().wrapping_mul(747_796_405).wrapping_add(1));
        let dropped = (old | 1).ilog2() + 1 - PRECISION;
        if self.random.get() >> (u32::BITS - dropped) == 0 {
            count.store(old.saturating_add(1 << dropped), Relaxed);
        }
    }

    /// Counts a call or a loop turn of a function, and says whether any are left until the next sample.
    #[inline(always)]
    pub fn count_down(&self, function: &Function) -> bool {
        if self.period == 0 {
            return function.count_down();
        }
        let left = self.countdown.get() - 1;
        self.countdown.set(if left == 0 { self.period } else { left });
        left > 0
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_large_count_is_near_the_truth_and_seldom_written() {
        let counting = Counting { most_exact: 127, random: Cell::new(0), period: 1, countdown: Cell::new(1) };
        let (count, mut writes) = (AtomicU32::new(0), 0);
        for events in 1..=1_000_000_u32 {
            let before = count.load(Relaxed);
            counting.add(&count);
            writes += u32::from(count.load(Relaxed) != before);
            assert!(count.load(Relaxed).abs_diff(events) <= if events <= 128 { 0 } else { events / 2 }, "{events}");
        }
        assert!(writes < 1100, "{writes}");
    }
}

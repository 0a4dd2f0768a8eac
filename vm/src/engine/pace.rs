//! Holds the compiler back on one core, where all of its time is taken from the program.
//!
//! Nothing tells how long a job will last but how long it has lasted. So the compiler's share starts at nothing and grows
//! with that time: a short job loses little, and a long one is soon held back no more.

use std::time::{Duration, Instant};

use crate::sys::Once;

/// How many cores the process may use, by its affinity and its control group. Two are assumed where that is not known.
pub(crate) fn cores() -> usize {
    static CORES: Once<usize> = Once::new();
    *CORES.get_or_init(|| std::thread::available_parallelism().map_or(2, usize::from))
}

pub(crate) fn has_one_core() -> bool {
    cores() == 1
}

/// The cost that may have been spent after one second: a few times what the compiler can do in that time, so that it is held
/// back for only the first tenths. The allowance grows with the square of the time.
const COST_IN_A_SECOND: f64 = 20e6;

pub(super) struct Pace {
    start: Instant,
    spent: u64,
}

impl Pace {
    pub fn starting_now() -> Self {
        Self { start: Instant::now(), spent: 0 }
    }

    /// How long a compilation of this [cost](super::queue::Request::cost) must still wait, if at all.
    pub fn delay(&self, cost: u64) -> Option<Duration> {
        self.due(cost).checked_sub(self.start.elapsed()).filter(|_| has_one_core())
    }

    fn due(&self, cost: u64) -> Duration {
        Duration::from_secs_f64((self.spent.saturating_add(cost) as f64 / COST_IN_A_SECOND).sqrt())
    }

    pub fn spent(&self) -> u64 {
        self.spent
    }

    pub fn spend(&mut self, cost: u64) {
        self.spent = self.spent.saturating_add(cost);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn four_times_the_work_is_due_after_twice_the_time() {
        let mut pace = Pace::starting_now();
        assert_eq!(pace.due(5_000_000), Duration::from_millis(500));
        pace.spend(15_000_000);
        assert_eq!(pace.due(5_000_000), Duration::from_secs(1));
    }
}

//! The counts that interpreted code keeps among its operands, and baseline code beside it.

use std::ops::Range;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use patchpoint_optimizer::Profile;
use patchpoint_optimizer::bytecode::{COUNTED_TARGETS, Counted, Counters};

/// Adds what some code has counted for the instructions at these offsets. Its counters are in the order of their offsets.
pub(super) fn add_counts(units: &[AtomicU32], counters: &[Counters], offsets: Range<u32>, profile: &mut Profile) {
    let first = counters.partition_point(|counters| counters.offset < offsets.start);
    for &Counters { offset, at, kind } in counters[first..].iter().take_while(|c| c.offset < offsets.end) {
        let units = &units[at as usize..][..kind.units()];
        let counts = units.iter().map(|unit| unit.load(Relaxed));
        match kind {
            _ if counts.clone().all(|count| count == 0) => {}
            Counted::Branch { jumps_when: false } => profile.add_outcomes(offset, counts.rev()),
            Counted::Branch { .. } | Counted::Switch(_) => profile.add_outcomes(offset, counts),
            Counted::Share { of } => {
                // The share is read first, so that a thread which counts meanwhile cannot make it the greater.
                let share = units[1].load(Relaxed);
                let rest = units[0].load(Relaxed).saturating_sub(share);
                profile.add_outcomes(offset, if of { [share, rest] } else { [rest, share] }.into_iter());
            }
            Counted::Targets => {
                let pairs = units.chunks_exact(2).map(|pair| (pair[0].load(Relaxed), pair[1].load(Relaxed)));
                let others = (Profile::OTHER, units[2 * COUNTED_TARGETS].load(Relaxed));
                for (function, count) in pairs.chain([others]).filter(|&(_, count)| count > 0) {
                    profile.add_target(offset, function, count);
                }
            }
        }
    }
}

/// How many branches some code has taken.
pub(super) fn branches(units: &[AtomicU32], counters: &[Counters]) -> u64 {
    let counts = |counters: &Counters| match counters.kind {
        Counted::Targets => &[][..],
        Counted::Share { .. } => &units[counters.at as usize..][..1],
        kind => &units[counters.at as usize..][..kind.units()],
    };
    counters.iter().flat_map(counts).map(|count| u64::from(count.load(Relaxed))).sum()
}

//! Counts from a run, keyed by the offset of a Wasm instruction, so that they outlive the code that took them.

use std::ops::Range;

use hashbrown::HashMap;

/// What was counted in one function.
#[derive(Clone, Debug, Default)]
pub struct Profile {
    /// Whether the function can be profiled and compiled again, so that its native code should count the edges that this never saw.
    pub is_provisional: bool,
    /// Where the outcomes of each branch are in `counts`.
    outcomes: HashMap<u32, Range<u32>>,
    counts: Vec<u32>,
    targets: HashMap<u32, Vec<(u32, u32)>>,
}

impl Profile {
    /// Adds counts for a branch (its condition was true, then false) or a `br_table` (each arm, then the default).
    pub fn add_outcomes(&mut self, offset: u32, counts: impl ExactSizeIterator<Item = u32>) {
        let place = self.outcomes.entry(offset).or_default();
        if place.len() < counts.len() {
            let start = self.counts.len();
            self.counts.extend_from_within(place.start as usize..place.end as usize);
            self.counts.resize(start + counts.len(), 0);
            *place = start as u32..self.counts.len() as u32;
        }
        for (total, count) in self.counts[place.start as usize..].iter_mut().zip(counts) {
            *total = total.saturating_add(count);
        }
    }

    /// Adds `count` calls of `function` by the indirect call at `offset`.
    pub fn add_target(&mut self, offset: u32, function: u32, count: u32) {
        let targets = self.targets.entry(offset).or_default();
        match targets.iter_mut().find(|(known, _)| *known == function) {
            Some((_, total)) => *total = total.saturating_add(count),
            None => targets.push((function, count)),
        }
    }

    /// The counts of a branch or `br_table`, in the order of [`Profile::add_outcomes`]; empty where there are none.
    pub fn outcomes(&self, offset: u32) -> &[u32] {
        self.outcomes.get(&offset).map_or(&[], |place| self.counts_at(place))
    }

    fn counts_at(&self, place: &Range<u32>) -> &[u32] {
        &self.counts[place.start as usize..place.end as usize]
    }

    /// The functions that an indirect call reached, each with its count. [`Profile::OTHER`] stands for all the rest.
    pub fn targets(&self, offset: u32) -> &[(u32, u32)] {
        self.targets.get(&offset).map_or(&[], Vec::as_slice)
    }

    /// The offset and the [outcomes](Profile::outcomes) of each branch, in no order.
    pub fn all_outcomes(&self) -> impl Iterator<Item = (u32, &[u32])> {
        self.outcomes.iter().map(|(&offset, place)| (offset, self.counts_at(place)))
    }

    /// The offset and the [targets](Profile::targets) of each indirect call, in no order.
    pub fn all_targets(&self) -> impl Iterator<Item = (u32, &[(u32, u32)])> {
        self.targets.iter().map(|(&offset, targets)| (offset, &targets[..]))
    }

    /// The target that counts the calls for which there was no room.
    pub const OTHER: u32 = u32::MAX;
}

//! When the next collection comes, and whether it is a full one.
//!
//! A full collection sets a ceiling of two and a half times what it kept, which also bounds the work for each byte allocated. Minor
//! collections follow for as long as a nursery fits between the old objects and that ceiling. A nursery is large enough that little
//! of it survives, so a program that keeps most of what it makes gets only full collections.

/// At least this much is allocated between two collections.
const LEAST_ALLOWANCE: u64 = 4 << 20;

/// A nursery is this many times what survived the last one.
const PER_SURVIVOR: u64 = 8;

/// A minor collection still looks at every block, so a nursery is at least one part in this many of the old objects.
const OLD_PER_NURSERY: u64 = 4;

/// Old objects die unnoticed, so a full collection comes once this many times the ceiling has been allocated.
const CEILINGS_PER_FULL: u64 = 16;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Extent {
    /// Only the objects that were made since the last collection.
    Minor,
    Full,
}

pub(super) struct Pacing {
    /// How many more bytes may be handed out before a collection.
    allowance: u64,
    pub next: Extent,
    /// What the last collection left, and how much of the heap may be in use before a full one.
    old: u64,
    ceiling: u64,
    /// How many more bytes may go to nurseries before a full collection.
    until_full: u64,
}

impl Pacing {
    pub const fn new() -> Self {
        Self { allowance: LEAST_ALLOWANCE, next: Extent::Full, old: 0, ceiling: LEAST_ALLOWANCE, until_full: 0 }
    }

    pub fn spend(&mut self, bytes: u64) {
        self.allowance = self.allowance.saturating_sub(bytes);
    }

    /// Whether a collection should come before `size` more bytes are handed out.
    pub fn is_due(&self, size: u64) -> bool {
        self.allowance <= size
    }

    /// How much free space is worth keeping.
    pub fn room(&self) -> u64 {
        self.ceiling.saturating_sub(self.old).max(LEAST_ALLOWANCE)
    }

    /// Plans the next collection, after one that left `kept` bytes and read so many bytes of `roots`.
    pub fn plan(&mut self, extent: Extent, kept: u64, roots: u64) {
        let survived = kept.saturating_sub(std::mem::replace(&mut self.old, kept));
        if extent == Extent::Full {
            self.ceiling = kept + LEAST_ALLOWANCE.max(kept + kept / 2 + roots);
            self.until_full = CEILINGS_PER_FULL * self.ceiling;
        }
        let nursery = LEAST_ALLOWANCE.max(PER_SURVIVOR * survived).max(kept / OLD_PER_NURSERY) + PER_SURVIVOR * roots;
        self.allowance = nursery.min(self.room());
        self.next = if nursery < self.room().min(self.until_full) { Extent::Minor } else { Extent::Full };
        self.until_full = self.until_full.saturating_sub(nursery);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The extents of the collections of a program that starts with 100 MiB, and keeps this part of all that it makes.
    fn extents(kept_part: f64, count: usize) -> Vec<Extent> {
        let (mut pacing, mut kept) = (Pacing::new(), 100 << 20);
        pacing.plan(Extent::Full, kept, 0);
        let collect = |_| {
            let extent = pacing.next;
            assert!(kept + pacing.allowance <= pacing.ceiling + LEAST_ALLOWANCE);
            kept += (pacing.allowance as f64 * kept_part) as u64;
            pacing.plan(extent, kept, 0);
            extent
        };
        (0..count).map(collect).collect()
    }

    #[test]
    fn a_heap_that_only_grows_gets_no_minor_collection() {
        assert_eq!(extents(1.0, 5), [Extent::Full; 5]);
    }

    #[test]
    fn a_steady_heap_gets_a_full_collection_only_now_and_then() {
        let full = extents(0.0, 500).into_iter().filter(|&extent| extent == Extent::Full).count();
        assert!((2..=5).contains(&full), "{full}");
    }
}

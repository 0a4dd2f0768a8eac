//! How far a function has come: its heat, and each compilation that was asked for.

use std::time::Duration;

use patchpoint_optimizer::{EnteredAt, Statistics};

use super::Version;
use crate::Tier;

#[derive(Default)]
pub(crate) struct Progress {
    /// The highest tier in which it has run.
    pub tier: Option<Tier>,
    /// Its calls and loop turns in tier 0 and in tier 1. Once it has baseline code, all count as tier 1's.
    pub heat: [u64; 2],
    /// The samples that each of those came from, as far as they were taken in tier 0.
    pub samples: [u32; 2],
    pub baseline: BaselineStage,
    /// The turns that were seen at each patchpoint, by tier and offset.
    pub loops: hashbrown::HashMap<(Tier, u32), u64>,
    pub attempts: Vec<Attempt>,
    /// Code whose profile proved wrong. Calls that were running it go on there.
    pub withdrawn: Vec<(EnteredAt, Version)>,
    /// What each version has lost by its exits and by the inlining that it deferred, by the address of its code.
    pub losses: hashbrown::HashMap<usize, u64>,
    /// How often its code took an exit.
    pub exits: u64,
    /// An address in the code that took the last.
    pub last_exit: Option<usize>,
    /// Whether its native code has been called often enough to pay for inlining.
    pub has_earned_inlining: bool,
    /// How often it went back to tier 1 for a new profile, and the edges that its native code has since taken against that.
    pub recompilations: u32,
    pub unseen_edges: u64,
    /// Whether it got code from the cache.
    pub is_cached: bool,
    pub patchpoint_entries: u64,
    pub compile_time: Duration,
    pub statistics: Statistics,
    pub held_back: Option<String>,
    /// The lowest tier for which it is not compiled any more.
    pub given_up: Option<Tier>,
    /// A fault of the optimizer's that the running program has yet to be told of.
    pub fault: Option<String>,
}

/// One compilation that was asked for.
pub(crate) struct Attempt {
    pub tier: Tier,
    pub entry: EnteredAt,
    pub stage: Stage,
}

pub(crate) enum Stage {
    /// Waiting, since the function had this heat.
    Queued(u64),
    /// Being compiled, or given up.
    Taken,
    Done(Version),
}

/// How far the making of baseline code has come.
#[derive(Clone, Copy, Default, PartialEq)]
pub(crate) enum BaselineStage {
    #[default]
    Unasked,
    Queued,
    /// Being made, made or refused.
    Taken,
}

/// What is known of a compilation that gave code.
pub(crate) struct Compilation {
    pub function: u32,
    pub entry: EnteredAt,
    pub statistics: Statistics,
    /// The functions whose bodies it looked at.
    pub bodies: Vec<u32>,
    pub time: Duration,
}

impl Progress {
    pub fn versions(&self) -> impl Iterator<Item = &Version> {
        self.withdrawn.iter().map(|(_, version)| version).chain(self.attempts.iter().filter_map(Attempt::version))
    }

    /// The version of the highest tier for an entry. What was withdrawn serves from when new code of its tier is asked for until
    /// that is ready.
    pub fn best(&self, entry: EnteredAt) -> Option<&Version> {
        let attempts = self.attempts.iter().filter(|attempt| attempt.entry == entry);
        let serves = |version: &&Version| self.attempts.iter().any(|attempt| attempt.tier == version.tier());
        let withdrawn =
            self.withdrawn.iter().filter(|(own, _)| *own == entry).map(|(_, version)| version).filter(serves);
        withdrawn.chain(attempts.filter_map(Attempt::version)).max_by_key(|version| version.tier())
    }

    /// How many of its versions in a tier were withdrawn.
    pub fn withdrawals(&self, tier: Tier) -> usize {
        self.withdrawn.iter().filter(|(_, version)| version.tier() == tier).count()
    }

    /// Notes that a call runs in this tier.
    pub fn reach(&mut self, tier: Tier) {
        self.tier = self.tier.max(Some(tier));
    }

    /// Notes that a running call moves to this tier.
    pub fn note_patchpoint_entry(&mut self, tier: Tier) {
        self.reach(tier);
        self.patchpoint_entries += 1;
    }

    pub fn attempt(&mut self, tier: Tier, entry: EnteredAt) -> Option<&mut Attempt> {
        self.attempts.iter_mut().find(|attempt| (attempt.tier, attempt.entry) == (tier, entry))
    }
}

impl Attempt {
    pub fn version(&self) -> Option<&Version> {
        if let Stage::Done(version) = &self.stage { Some(version) } else { None }
    }
}

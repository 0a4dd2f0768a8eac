//! Making a function's first code cheaply, and replacing that where it proves too cheap.
//!
//! The first compilations leave out what has never run. Each exit runs its branch again in tier 0, which counts it and all that
//! follows. While other functions wait, the first native code also inlines next to nothing, and counts its calls. Once a version
//! has lost enough by either, the next is asked for. That has what was missing, weighed by how often it
//! was missed. The old code serves until then.

use patchpoint_optimizer::{EnteredAt, Exits};

use super::policy::{Policy, Wish, enqueue, one_core_factor};
use crate::Tier;
use crate::code::{Attempt, Function, Progress, Version};

/// So many versions of a function in one tier may be withdrawn. The next is whole.
const MOST_WITHDRAWALS: usize = 2;

/// Losses are counted in calls of code that has deferred its inlining, each a few nanoseconds. An exit, with the rest of its call
/// in tier 0, is worth so many.
const EXIT_LOSS: u64 = 256;

/// And so many is each loop turn that the call then makes there.
const TURN_LOSS: u64 = 8;

/// The loss at which a function is compiled again: a fixed part, and so much for each byte. That is less than it costs, which
/// another core bears.
const BREAK_EVEN: (u64, u64) = (2500, 4);

/// The loss that is as much as a call or a loop turn in the tier below.
const LOSS_FOR_HEAT: u64 = 32;

/// A function whose calls make more loop turns than this inlines at once, since a call that is running keeps its code.
const MOST_TURNS_IN_HASTE: u64 = 16;

/// What a version has just lost by being cheap.
#[derive(Clone, Copy)]
pub(super) enum Loss {
    Exit,
    /// The calls and loop turns that the function has made in tier 0 since an exit.
    Turns(u32),
    Calls(u32),
}

impl Policy {
    /// Whether a compilation that starts now has a profile to go by, and can be followed by another.
    fn may_be_replaced(&self, function: &Function, tier: Tier) -> bool {
        let is_earned =
            !self.config().eager && self.config().tier_up_after.is_none() && self.may_move_to(function, tier);
        is_earned && function.state().progress().withdrawals(tier) < MOST_WITHDRAWALS
    }

    /// Which exits a compilation that starts now may have.
    pub(super) fn exits_for(&self, function: &Function, tier: Tier) -> Exits {
        match self.config().optimizer.exits {
            _ if !self.config().optimizer.runs("exits") => Exits::Never,
            Exits::Never if self.may_be_replaced(function, tier) => Exits::Unreached,
            chosen => chosen,
        }
    }

    /// Whether a compilation that starts now should leave inlining to a later one.
    pub(super) fn defers_inlining(&self, function: &Function, tier: Tier, entry: EnteredAt) -> bool {
        let is_first = |progress: &Progress| !progress.has_earned_inlining && progress.recompilations == 0;
        let has_short_calls = |progress: &Progress| {
            progress.heat.iter().sum::<u64>() <= MOST_TURNS_IN_HASTE * u64::from(function.calls())
        };
        (tier, entry) == (Tier::Native, EnteredAt::Call)
            && self.may_be_replaced(function, tier)
            && self.engine.queue().has_backlog()
            && Some(function.state().progress())
                .is_some_and(|progress| is_first(&progress) && has_short_calls(&progress))
    }

    /// Notes a loss of the version at `pc`, and gives the compilation that this makes worthwhile. That is noted as queued.
    pub(super) fn weigh_loss(&self, function: &Function, pc: usize, loss: Loss) -> Option<Wish> {
        let (mut progress, bytes) = (function.state().progress(), function.body().bytes.len());
        if let Loss::Exit = loss {
            (progress.exits, progress.last_exit) = (progress.exits + 1, Some(pc));
        }
        let (entry, version) = version_at(&progress, pc)?;
        let (tier, start) = (version.tier(), version.map().start);
        let lost = progress.losses.entry(start).or_default();
        *lost += match loss {
            Loss::Exit => EXIT_LOSS,
            Loss::Turns(turns) => TURN_LOSS * u64::from(turns),
            Loss::Calls(calls) => calls.into(),
        };

        let (lost, withdrawals) = (*lost, progress.withdrawals(tier).min(MOST_WITHDRAWALS));
        let needed = (BREAK_EVEN.0 + BREAK_EVEN.1 * bytes as u64) * one_core_factor();
        // Bytecode is not mended while native code is on its way.
        let is_passed = progress.attempts.iter().any(|attempt| attempt.entry == entry && attempt.tier > tier);
        let is_test = self.config().optimizer.exits != Exits::Never;
        if lost < needed << withdrawals || is_passed || is_test || !self.may_move_to(function, tier) {
            return None;
        }
        let index = progress.attempts.iter().position(|attempt| (attempt.tier, attempt.entry) == (tier, entry))?;
        let is_current = |attempt: &Attempt| attempt.version().is_some_and(|version| version.map().start == start);
        if is_current(&progress.attempts[index]) {
            tracing::debug!(function = self.code.index(function), tier = tier as u8, lost, "asking for better code");
            let version = progress.attempts.remove(index).version()?.clone();
            progress.withdrawn.push((entry, version));
            progress.has_earned_inlining |= matches!(loss, Loss::Calls(_));
        }
        let heat = lost / LOSS_FOR_HEAT;
        enqueue(&mut progress, tier, entry, heat).then(|| Wish::new(tier, entry, heat, bytes))
    }
}

fn version_at(progress: &Progress, pc: usize) -> Option<(EnteredAt, &Version)> {
    let current = progress.attempts.iter().filter_map(|attempt| Some((attempt.entry, attempt.version()?)));
    let withdrawn = progress.withdrawn.iter().map(|(entry, version)| (*entry, version));
    current.chain(withdrawn).find(|(_, version)| version.map().contains(pc))
}

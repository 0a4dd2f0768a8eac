//! Compiling again when a profile proves wrong.
//!
//! Native code counts down each time that it takes an edge which its profile never saw, and reports when the count runs
//! out, so each report is a sample of where profiles are wrong. A function that is reported often enough loses its
//! native code: its next calls run in tier 1, and add to the profile. Once that is full, the old code serves until
//! the new is ready.

use patchpoint_optimizer::EnteredAt;

use super::Policy;
use crate::Tier;
use crate::code::{Attempt, Function, NativeFunction, Version};
use crate::execute::{unresolved_entry, validated};

/// The unseen edges between two reports. It is prime, so that it does not keep step with a loop.
const PERIOD: u32 = 1021;

/// How often a function is compiled again. Its last code counts nothing.
const MOST_RECOMPILATIONS: u32 = 2;

/// The unseen edges after which a function has lost about what it takes to profile and compile it: a fixed part, and so
/// many for each byte.
const BREAK_EVEN: (u64, u64) = (20_000, 40);

impl Policy {
    /// The unseen edges that an instance takes between two reports.
    pub(super) fn unseen_edge_period(&self) -> u32 {
        self.config().tier_up_after.unwrap_or(PERIOD).max(1)
    }

    /// Whether a function's next native code may be withdrawn.
    pub(super) fn may_revise(&self, function: &Function) -> bool {
        !self.config().eager && function.state().progress().recompilations < MOST_RECOMPILATIONS
    }

    /// Notes a report from `native`, and withdraws that code if it has been reported often enough.
    pub(super) fn revise(&self, native: &NativeFunction) {
        let function = &self.code.functions[native.index as usize];
        // Code from the cache runs before its function has a state.
        let Ok(state) = validated(&self.code, function) else { return };
        if !self.may_revise(function) || !self.may_move_to(function, Tier::Native) {
            return;
        }
        let mut progress = state.progress();
        let is_reporter = |(_, version): &(EnteredAt, Version)| version.map().start == native.address();
        if progress.withdrawn.iter().any(is_reporter) {
            return;
        }
        progress.unseen_edges += u64::from(self.unseen_edge_period());

        let usual = BREAK_EVEN.0 + BREAK_EVEN.1 * state.body().bytes.len() as u64;
        let needed = self.config().tier_up_after.map_or(usual, |count| 2 * u64::from(count));
        let is_native = |attempt: &Attempt| attempt.tier == Tier::Native;
        let is_settled = progress.attempts.iter().all(|attempt| !is_native(attempt) || attempt.version().is_some());
        if progress.unseen_edges < needed << (2 * progress.recompilations)
            || !is_settled
            || !self.code.native.withdraw(function, native.index)
        {
            return;
        }
        tracing::debug!(function = native.index, "back to tier 1 for a new profile");
        let attempts: Vec<Attempt> = progress.attempts.extract_if(.., |attempt| is_native(attempt)).collect();
        progress
            .withdrawn
            .extend(attempts.iter().filter_map(|attempt| Some((attempt.entry, attempt.version()?.clone()))));
        progress.loops.retain(|&(tier, _), _| tier == Tier::Stack);
        (progress.heat[Tier::Bytecode as usize], progress.unseen_edges) = (0, 0);
        progress.recompilations += 1;
        function.set_countdown(self.period(function));
        function.set_entry(unresolved_entry());
    }
}

//! Compiling again when a profile proves wrong.
//!
//! Native code counts down each time that it takes an edge which its profile never saw, and reports when the count runs
//! out, so each report is a sample of where profiles are wrong. A function that is reported often enough loses its
//! native code: its next calls run in tier 1, and add to the profile. Once that is full, the old code serves until
//! the new is ready.

use patchpoint_optimizer::EnteredAt;

use super::function::Attempt;
use super::{Code, Function, Version};
use crate::Tier;
use crate::interpreter::EntryPoint;
use crate::native::NativeFunction;

/// The unforeseen edges between two reports. It is prime, so that it does not keep step with a loop.
const PERIOD: u32 = 1021;

/// How often a function is compiled again. Its last code counts nothing.
const MOST_RECOMPILATIONS: u32 = 2;

impl Function {
    /// The code for a call that was on its way to native code when another thread withdrew that.
    #[cold]
    pub fn withdrawn_entry(&self) -> usize {
        let progress = self.state().progress();
        let for_calls = progress.withdrawn.iter().rfind(|(entry, _)| *entry == EnteredAt::Call);
        for_calls.expect("the function had native code").1.map().start
    }
}

impl Code {
    /// The unforeseen edges that an instance takes between two reports.
    pub fn surprise_period(&self) -> u32 {
        self.engine.config().tier_up_after.unwrap_or(PERIOD).max(1)
    }

    /// Whether a function's next native code may be withdrawn.
    pub(super) fn may_revise(&self, function: &Function) -> bool {
        !self.engine.config().eager && function.state().progress().recompilations < MOST_RECOMPILATIONS
    }

    /// Notes a report from `native`.
    pub fn note_surprises(&self, native: &NativeFunction) {
        let function = &self.functions[native.index as usize];
        if !self.may_revise(function) || !self.may_move_to(function, Tier::Native) {
            return;
        }
        let state = function.state();
        let mut progress = state.progress();
        let is_reporter = |(_, version): &(EnteredAt, Version)| version.map().start == native.address();
        if progress.withdrawn.iter().any(is_reporter) {
            return;
        }
        progress.surprises += u64::from(self.surprise_period());

        // What it has lost by now is about what it takes to profile and compile it.
        let usual = 20_000 + 40 * state.body().bytes.len() as u64;
        let needed = self.engine.config().tier_up_after.map_or(usual, |count| 2 * u64::from(count));
        let is_native = |attempt: &Attempt| attempt.tier == Tier::Native;
        let is_settled = progress.attempts.iter().all(|attempt| !is_native(attempt) || attempt.version().is_some());
        if progress.surprises < needed << (2 * progress.recompilations)
            || !is_settled
            || !self.native.withdraw(function, native.index)
        {
            return;
        }
        tracing::debug!(function = native.index, "back to tier 1 for a new profile");
        let attempts: Vec<Attempt> = progress.attempts.extract_if(.., |attempt| is_native(attempt)).collect();
        progress
            .withdrawn
            .extend(attempts.iter().filter_map(|attempt| Some((attempt.entry, attempt.version()?.clone()))));
        progress.loops.retain(|&(tier, _), _| tier == Tier::Stack);
        (progress.heat[Tier::Bytecode as usize], progress.surprises) = (0, 0);
        progress.recompilations += 1;
        function.set_countdown(self.period(function));
        function.set_entry(EntryPoint::resolve());
    }
}

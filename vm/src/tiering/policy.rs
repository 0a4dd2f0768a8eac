//! When a function moves up a tier.
//!
//! Interpreted code counts calls and loop turns down from a period, and comes here each time that runs out, so each visit
//! is a sample of where the function spends its time. The compiler only publishes code: it points the function's entry
//! at a stub that leads to [`Code::resolve`], and the next call installs the new version.

use std::sync::Arc;

use patchpoint_optimizer::{EnteredAt, PassOptions};

use super::compile::IsWanted;
use super::function::{Attempt, Progress, Stage};
use super::pace::has_one_core;
use super::queue::{Request, Work};
use super::{Code, Function, Version};
use crate::interpreter::EntryPoint;
use crate::{Error, Result, Tier, Trap};

/// The calls and loop turns between two looks at a function. It is prime, so that it does not keep step with a loop.
const PERIOD: u32 = 61;

/// See [`Progress::reluctance`]. At the most, a loop has run for a few times as long as compiling its function takes.
const RELUCTANCE: u64 = 16;
const MOST_RELUCTANCE: u64 = 512;

/// What thresholds are multiplied by on one core. There the compiler takes its time from the program, so a function must
/// be hotter to pay for it. Much more than this slows jobs of a few tenths of a second.
const THRIFT: u64 = 16;

/// The level of bytecode that is made in haste. It leaves out inlining and the passes that cost most for their gain there.
const HASTY_LEVEL: u8 = 5;

/// The calls and loop turns in the tier below after which a body of this size is worth compiling for `tier`. They grow
/// with its size as compiling does, and those in tier 1 also have to fill a profile.
pub(super) fn threshold(tier: Tier, bytes: usize) -> u64 {
    match tier {
        Tier::Native => 300 + bytes as u64 / 4,
        _ => 50 + bytes as u64 / 16,
    }
}

impl Code {
    /// Where a call of `function` starts, in the best code that it has. This validates it at its first call.
    pub fn resolve(self: &Arc<Self>, function: &Function, has_time: IsWanted) -> Result<EntryPoint> {
        let state = self.validated(function)?;
        let ceiling = self.ceiling(function);
        if self.engine.config().eager && self.rerun.is_none() {
            for tier in [Tier::Native, Tier::Bytecode].into_iter().filter(|&tier| tier <= ceiling) {
                if state.progress().best(EnteredAt::Call).is_none() {
                    self.compile_now(function, tier, EnteredAt::Call, has_time);
                    // Only a compilation that was abandoned is forgotten.
                    if state.progress().attempt(tier, EnteredAt::Call).is_none() && !has_time() {
                        return Err(Trap::Interrupt.into());
                    }
                }
            }
        }
        #[cfg(native)]
        if self.cache.is_some() && state.progress().tier.is_none() {
            self.meet(function);
        }
        let mut progress = state.progress();
        progress.report_fault()?;
        if progress.tier.is_none() {
            function.set_countdown(self.period(function));
        }
        let (tier, entry) = match progress.best(EnteredAt::Call) {
            None => (Tier::Stack, state.stack_code.entry()),
            Some(Version::Bytecode(bytecode)) => (Tier::Bytecode, bytecode.entry()),
            #[cfg(native)]
            Some(Version::Native(native)) => {
                self.native.install(function, native);
                (Tier::Native, EntryPoint::native(self.signature(function)))
            }
        };
        if tier > Tier::Stack {
            tracing::debug!(function = self.index(function), tier = tier as u8, "tier up at a call");
        }
        progress.tier = progress.tier.max(Some(tier));
        function.set_entry(entry);
        Ok(entry)
    }

    /// Notes that a function's count ran out in `tier`: at a call, or at the patchpoint with this offset. For a
    /// patchpoint it gives the better code that can take over there, if there is any.
    pub fn warm_up(
        self: &Arc<Self>,
        function: &Function,
        tier: Tier,
        patchpoint: Option<u32>,
        has_time: IsWanted,
    ) -> Result<Option<Version>> {
        let period = self.period(function);
        function.set_countdown(period);
        let state = function.state();
        let Some(next) = tier.next().filter(|&next| self.may_move_to(function, next)) else { return Ok(None) };
        if self.engine.config().tier_up_after.is_some() {
            self.compile_now(function, next, EnteredAt::Call, has_time);
            patchpoint
                .into_iter()
                .for_each(|offset| self.compile_now(function, next, EnteredAt::Patchpoint(offset), has_time));
        } else {
            self.weigh(function, tier, next, patchpoint);
        }
        let mut progress = state.progress();
        progress.report_fault()?;
        let best = patchpoint.and_then(|offset| progress.best(EnteredAt::Patchpoint(offset)));
        Ok(best.filter(|version| version.tier() > tier).cloned())
    }

    /// Adds a sample, and asks for the compilations that it makes worthwhile.
    fn weigh(self: &Arc<Self>, function: &Function, tier: Tier, next: Tier, patchpoint: Option<u32>) {
        let state = function.state();
        let bytes = state.body().bytes.len();
        let mut progress = state.progress();
        let (needed, calls) = (progress.threshold(next, bytes), u64::from(function.calls()));
        progress.heat[tier as usize] += u64::from(PERIOD);
        let heat = progress.heat[tier as usize];

        // A function that was called once may never be called again.
        let mut wanted = [(heat >= needed && calls > 1).then_some((next, EnteredAt::Call, heat)), None];

        // A patchpoint gets code of its own only for a call that seems to last: it has outlived the arrival of better
        // code, or the function's calls are few and long.
        let ready = progress.best(EnteredAt::Call).map(Version::tier).filter(|&ready| ready > tier);
        if let Some(offset) = patchpoint.filter(|_| ready.is_some() || heat >= calls.saturating_sub(1) * needed) {
            let turns = progress.loops.entry((tier, offset)).or_default();
            *turns += u64::from(PERIOD);
            let (turns, tier, entry) = (*turns, ready.unwrap_or(next), EnteredAt::Patchpoint(offset));
            let needed = progress.threshold(tier, bytes).saturating_mul(progress.reluctance(tier, entry));
            wanted[1] = (turns >= needed).then_some((tier, entry, turns));
        }

        let wanted = wanted.map(|wish| wish.filter(|&(tier, entry, heat)| progress.enqueue(tier, entry, heat)));
        if progress.recompilations > 0 && wanted.iter().any(Option::is_some) {
            function.set_entry(EntryPoint::resolve());
        }
        drop(progress);
        for (tier, entry, heat) in wanted.into_iter().flatten() {
            // The hottest for the cost of compiling it goes first.
            let cost = (bytes as u64 + 100) * if tier == Tier::Native { 3 } else { 1 };
            let priority = heat.saturating_mul(1024) / cost;
            let work = Work::Compile { function: self.index(function), tier, entry };
            self.engine.queue().push(Request { priority, cost, code: Arc::downgrade(self), work });
        }
    }

    /// Compiles on this thread, unless that was tried before. A long compilation is abandoned when time is up.
    pub(super) fn compile_now(&self, function: &Function, tier: Tier, entry: EnteredAt, has_time: IsWanted) {
        if function.state().progress().enqueue(tier, entry, 0) {
            self.compile(function, tier, entry, has_time);
        }
    }

    /// The passes for a compilation that starts now. Bytecode that native code may soon replace is made in haste while
    /// other functions wait.
    pub(super) fn options_for(&self, function: &Function, tier: Tier) -> PassOptions {
        let mut options = self.engine.config().optimizer.clone();
        if tier == Tier::Bytecode && self.may_move_to(function, Tier::Native) && self.engine.queue().has_backlog() {
            options.level = options.level.min(HASTY_LEVEL);
        }
        options
    }

    /// Notes that a running call moves to `version`.
    pub fn note_patchpoint_entry(&self, function: &Function, version: &Version, offset: u32) {
        tracing::debug!(
            function = self.index(function),
            tier = version.tier() as u8,
            offset,
            "tier up at a patchpoint"
        );
        let mut progress = function.state().progress();
        progress.tier = progress.tier.max(Some(version.tier()));
        progress.patchpoint_entries += 1;
    }

    /// The highest tier that a function may reach.
    pub(super) fn ceiling(&self, function: &Function) -> Tier {
        let only = self.engine.config().only_functions.as_ref();
        if only.is_some_and(|only| !only.contains(&self.index(function))) {
            return Tier::Stack;
        }
        #[cfg(native)]
        if self.native.is_denied() {
            return Tier::Bytecode;
        }
        self.max_tier
    }

    /// Whether a running program may move a function up to `tier`.
    pub(super) fn may_move_to(&self, function: &Function, tier: Tier) -> bool {
        tier <= self.ceiling(function) && self.rerun.is_none()
    }

    pub(super) fn period(&self, function: &Function) -> u32 {
        if self.may_move_to(function, Tier::Bytecode) {
            self.engine.config().tier_up_after.unwrap_or(PERIOD)
        } else {
            u32::MAX
        }
    }
}

impl Progress {
    /// A new profile is added to the one that proved wrong, and has to outweigh it.
    fn threshold(&self, tier: Tier, bytes: usize) -> u64 {
        let thrift = if has_one_core() { THRIFT } else { 1 };
        (threshold(tier, bytes) * thrift) << if tier == Tier::Native { 2 * self.recompilations } else { 0 }
    }

    /// How many times the usual threshold a patchpoint needs. Each version is the whole function compiled again, and a
    /// large function has many loops that are warm, so every patchpoint that it already has makes the next one dearer.
    fn reluctance(&self, tier: Tier, entry: EnteredAt) -> u64 {
        let is_another = |attempt: &&Attempt| attempt.entry != entry && attempt.entry != EnteredAt::Call;
        let others = self.attempts.iter().filter(is_another).filter(|attempt| attempt.tier >= tier);
        let withdrawn = self.withdrawn.iter().filter(|&&(own, _)| own != entry && own != EnteredAt::Call);
        RELUCTANCE.saturating_pow((others.count() + withdrawn.count()) as u32).min(MOST_RELUCTANCE)
    }

    /// Whether a compilation should be put in the queue: at first, and again each time that its heat doubles as it waits.
    fn enqueue(&mut self, tier: Tier, entry: EnteredAt, heat: u64) -> bool {
        match self.attempt(tier, entry) {
            None => self.attempts.push(Attempt { tier, entry, stage: Stage::Queued(heat) }),
            Some(Attempt { stage: Stage::Queued(before), .. }) if heat >= 2 * *before => *before = heat,
            Some(_) => return false,
        }
        true
    }

    pub(super) fn report_fault(&mut self) -> Result<()> {
        self.fault.take().map_or(Ok(()), |fault| Err(Error::msg(fault)))
    }
}

//! Decides which functions are compiled, for which tier and entry, and in what order.

use std::sync::Arc;

use hashbrown::HashSet;
use patchpoint_optimizer::{EnteredAt, PassOptions};

use crate::code::{Attempt, Code, Function, Progress, Stage, Version};
use crate::engine::has_one_core;
use crate::execute::unresolved_entry;
use crate::sys::runs_native_code;
use crate::{Config, Engine, Tier};

/// The calls and loop turns between two samples. It is prime, so that it does not keep step with a loop.
const PERIOD: u32 = 61;

/// The same in baseline code, where a turn takes less and a sample as much.
const BASELINE_PERIOD: u32 = 251;

/// Those two in a module with a shared memory, whose threads meet at a function's lock for each sample.
const SHARED_PERIODS: (u32, u32) = (499, 4001);

/// A function's threshold for tier 1: a fixed part, and one more for each so many bytes, as compiling grows with those.
const BYTECODE_THRESHOLD: (u64, u64) = (50, 16);

/// The same for tier 2. It is higher since compiling costs more, and since the calls in tier 1 have to fill a profile.
const NATIVE_THRESHOLD: (u64, u64) = (300, 4);

/// The same from baseline code, where waiting costs less.
const NATIVE_THRESHOLD_IN_BASELINE: (u64, u64) = (2000, 1);

/// What a patchpoint's threshold is multiplied by for each other that its function has, and the most in all. Each version is
/// the whole function compiled again, and a large function has many loops that are warm. At the most, a loop has run for a
/// few times as long as compiling its function takes.
const PATCHPOINT_FACTOR: u64 = 16;
const MOST_PATCHPOINT_FACTOR: u64 = 512;

/// What thresholds are multiplied by on one core. There the compiler takes its time from the program, so a function must
/// be hotter to pay for it. Much more than this slows jobs of a few tenths of a second.
const ONE_CORE_FACTOR: u64 = 16;

/// What any compilation costs besides its body, in bytes of a body; and how many times as much tier 2 costs as tier 1.
const FIXED_COST: u64 = 100;
const NATIVE_COST_FACTOR: u64 = 3;

/// The level of bytecode that is made in haste. It leaves out inlining and the passes that cost most for their gain there.
const HASTY_LEVEL: u8 = 5;

pub(crate) struct Policy {
    pub engine: Engine,
    pub code: Arc<Code>,
    /// The highest tier that the settings, the build, the processor and the instances' memories allow.
    pub max_tier: Tier,
    #[cfg_attr(not(feature = "inspect"), allow(dead_code))]
    pub is_guarded: bool,
    /// Whether a running program moves no function.
    is_frozen: bool,
}

/// A compilation that has become worthwhile.
#[derive(Clone, Copy)]
pub(super) struct Wish {
    pub tier: Tier,
    pub entry: EnteredAt,
    /// As in a [`Request`](crate::engine::Request). The hottest for its cost goes first.
    pub priority: u64,
    pub cost: u64,
}

impl Wish {
    pub fn new(tier: Tier, entry: EnteredAt, heat: u64, bytes: usize) -> Self {
        let cost = (bytes as u64 + FIXED_COST) * if tier == Tier::Native { NATIVE_COST_FACTOR } else { 1 };
        // The heat is scaled, or most quotients would be 0.
        Self { tier, entry, priority: heat.saturating_mul(1 << 10) / cost, cost }
    }
}

/// The calls and loop turns in the tier below after which a function is worth compiling for `tier`.
pub(crate) fn threshold(function: &Function, tier: Tier) -> u64 {
    let (fixed, bytes_for_one) = match tier {
        Tier::Native if function.state().baseline().is_some() => NATIVE_THRESHOLD_IN_BASELINE,
        Tier::Native => NATIVE_THRESHOLD,
        _ => BYTECODE_THRESHOLD,
    };
    fixed + function.body().bytes.len() as u64 / bytes_for_one
}

impl Policy {
    pub(super) fn new(engine: &Engine, code: &Arc<Code>, is_guarded: bool, is_frozen: bool) -> Self {
        let possible = if is_guarded && runs_native_code() { Tier::Native } else { Tier::Bytecode };
        let max_tier = engine.config().max_tier.min(possible);
        Self { engine: engine.clone(), code: code.clone(), max_tier, is_guarded, is_frozen }
    }

    pub fn config(&self) -> &Config {
        self.engine.config()
    }

    /// The highest tier that a function may reach.
    pub fn ceiling(&self, function: &Function) -> Tier {
        let only = self.config().only_functions.as_ref();
        if only.is_some_and(|only| !only.contains(&self.code.index(function))) {
            return Tier::Stack;
        }
        if self.code.native.is_denied() { Tier::Bytecode } else { self.max_tier }
    }

    /// Whether a running program may move a function up to `tier`.
    pub(super) fn may_move_to(&self, function: &Function, tier: Tier) -> bool {
        tier <= self.ceiling(function) && !self.is_frozen
    }

    /// The calls and loop turns until a function's next sample.
    pub(super) fn period(&self, function: &Function) -> u32 {
        if self.may_move_to(function, Tier::Bytecode) { self.usual_period() } else { u32::MAX }
    }

    pub(super) fn usual_period(&self) -> u32 {
        self.config().tier_up_after.unwrap_or(if self.code.stripes.is_some() { SHARED_PERIODS.0 } else { PERIOD })
    }

    pub(super) fn baseline_period(&self) -> u32 {
        let usual = if self.code.stripes.is_some() { SHARED_PERIODS.1 } else { BASELINE_PERIOD };
        self.config().tier_up_after.unwrap_or(usual)
    }

    /// Adds a sample of `period` calls and turns in `tier`, and gives the compilations that it makes worthwhile. They are noted as queued.
    pub(super) fn weigh(
        &self,
        function: &Function,
        tier: Tier,
        next: Tier,
        patchpoint: Option<u32>,
        period: u32,
    ) -> impl Iterator<Item = Wish> {
        let bytes = function.body().bytes.len();
        let mut progress = function.state().progress();
        let (needed, calls) = (scaled_threshold(function, &progress, next), u64::from(function.calls()));
        progress.heat[tier as usize] += u64::from(period);
        let heat = progress.heat[tier as usize];

        // A function that was called once may never be called again.
        let mut wanted = [(heat >= needed && calls > 1).then_some((next, EnteredAt::Call, heat)), None];

        // A patchpoint gets code of its own only for a call that seems to last: it has outlived the arrival of better
        // code, or the function's calls are few and long.
        let ready = progress.best(EnteredAt::Call).map(Version::tier).filter(|&ready| ready > tier);
        if let Some(offset) = patchpoint.filter(|_| ready.is_some() || heat >= calls.saturating_sub(1) * needed) {
            let turns = progress.loops.entry((tier, offset)).or_default();
            *turns += u64::from(period);
            let (turns, tier, entry) = (*turns, ready.unwrap_or(next), EnteredAt::Patchpoint(offset));
            let needed =
                scaled_threshold(function, &progress, tier).saturating_mul(patchpoint_factor(&progress, tier, entry));
            wanted[1] = (turns >= needed).then_some((tier, entry, turns));
        }

        let wanted = wanted.map(|wish| wish.filter(|&(tier, entry, heat)| enqueue(&mut progress, tier, entry, heat)));
        if progress.recompilations > 0 && wanted.iter().any(Option::is_some) {
            // The new profile is full, so the code that was withdrawn serves again meanwhile.
            function.set_entry(unresolved_entry());
        }
        wanted.into_iter().flatten().map(move |(tier, entry, heat)| Wish::new(tier, entry, heat, bytes))
    }

    /// The passes for a compilation that starts now. While other functions wait, bytecode that native code may soon replace is made
    /// in haste, and no function gets the extra round for its shadow frame.
    pub(super) fn options_for(&self, function: &Function, tier: Tier, entry: EnteredAt) -> PassOptions {
        let mut options = PassOptions {
            exits: self.exits_for(function, tier),
            defers_inlining: self.defers_inlining(function, tier, entry),
            ..self.config().optimizer.clone()
        };
        if self.engine.queue().has_backlog() {
            options.disabled.push("shadow-frames".into());
            if tier == Tier::Bytecode && self.may_move_to(function, Tier::Native) {
                options.level = options.level.min(HASTY_LEVEL);
            }
        }
        options
    }
}

/// Each new profile is added to the one that proved wrong and has to outweigh it, so it takes four times as many samples.
fn scaled_threshold(function: &Function, progress: &Progress, tier: Tier) -> u64 {
    (threshold(function, tier) * one_core_factor())
        << if tier == Tier::Native { 2 * progress.recompilations } else { 0 }
}

pub(super) fn one_core_factor() -> u64 {
    if has_one_core() { ONE_CORE_FACTOR } else { 1 }
}

/// How many times the usual threshold a patchpoint needs.
fn patchpoint_factor(progress: &Progress, tier: Tier, entry: EnteredAt) -> u64 {
    let is_another = |other: EnteredAt| other != entry && other != EnteredAt::Call;
    let others = progress.attempts.iter().filter(|attempt| is_another(attempt.entry) && attempt.tier >= tier);
    let withdrawn = progress.withdrawn.iter().filter(|(other, version)| is_another(*other) && version.tier() >= tier);
    let others: HashSet<_> = others.map(|attempt| attempt.entry).chain(withdrawn.map(|&(other, _)| other)).collect();
    PATCHPOINT_FACTOR.saturating_pow(others.len() as u32).min(MOST_PATCHPOINT_FACTOR)
}

/// Whether a compilation should be put in the queue: at first, and again each time that its heat doubles as it waits.
pub(super) fn enqueue(progress: &mut Progress, tier: Tier, entry: EnteredAt, heat: u64) -> bool {
    match progress.attempt(tier, entry) {
        None => progress.attempts.push(Attempt { tier, entry, stage: Stage::Queued(heat) }),
        Some(Attempt { stage: Stage::Queued(before), .. }) if heat >= 2 * *before => *before = heat,
        Some(_) => return false,
    }
    true
}

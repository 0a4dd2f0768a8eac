//! The ways in which a module is run.

use std::fmt;
use std::ops::Range;

use fastrand::Rng;
use patchpoint::{BaselineUse, Config, Tier};

#[derive(Clone)]
pub struct Setting {
    /// What each call gets.
    pub fuel: Option<u64>,
    pub origin: Origin,
    max_tier: Tier,
    timing: Timing,
    /// Whether baseline code takes the place of tier 1 even where the timing is fixed, and comes at once where it is not.
    prefers_baseline: bool,
    ssa: bool,
    level: u8,
    /// The checkers find a fault sooner, but users run without them.
    verify: bool,
    gc_stress: bool,
    /// Whether it watches a deadline, which never comes.
    has_deadline: bool,
    /// The seed that chooses where optimized code goes back to tier 0.
    random_exits: Option<u64>,
    only_functions: Option<Range<u32>>,
    disabled: Vec<&'static str>,
}

/// Where the code comes from that a run starts with.
#[derive(Clone, Copy, PartialEq)]
pub enum Origin {
    /// It has none.
    Module,
    /// From an image, which has the profile of an earlier run or none.
    Image { is_profiled: bool },
    /// From the cache, as an earlier run left that.
    Cache,
}

/// When code is compiled.
#[derive(Clone, Copy)]
enum Timing {
    Eager,
    After(u32),
    /// As in real runs, on so many threads, so the moments of change do not repeat exactly.
    Background(usize),
}

impl Setting {
    pub fn reference(fuel: Option<u64>) -> Self {
        Self {
            fuel,
            origin: Origin::Module,
            max_tier: Tier::Stack,
            timing: Timing::Background(1),
            prefers_baseline: false,
            ssa: true,
            level: 6,
            verify: false,
            gc_stress: false,
            has_deadline: false,
            random_exits: None,
            only_functions: None,
            disabled: Vec::new(),
        }
    }

    pub fn eager(&self, max_tier: Tier) -> Self {
        Self { max_tier, timing: Timing::Eager, ..self.clone() }
    }

    /// Each function that can have baseline code starts in that.
    pub fn baseline(&self) -> Self {
        Self { max_tier: Tier::Native, prefers_baseline: true, verify: true, ..self.clone() }
    }

    /// A climb through all tiers with all passes, at a random pace.
    pub fn climbing(&self, random: &mut Rng) -> Self {
        let longest = 1 << random.u32(1..=6);
        let timing = Timing::After(random.u32(1..=longest));
        Self {
            max_tier: Tier::Native,
            timing,
            prefers_baseline: random.bool(),
            verify: random.bool(),
            random_exits: random.bool().then(|| random.u16(..).into()),
            ..self.clone()
        }
    }

    /// Any mix of options.
    pub fn varied(&self, random: &mut Rng) -> Self {
        let timing = match random.u8(..10) {
            0..2 => Timing::Background(random.usize(1..=6)),
            2..5 => Timing::After(random.u32(1..200)),
            _ => Timing::Eager,
        };
        let [bytecode, no_ssa, lower, verify, gc_stress, has_deadline, few_functions, few_passes] =
            [3, 6, 5, 2, 3, 5, 8, 4].map(|one_in| random.u8(..one_in) == 0);
        let first = random.u32(..3);
        let passes = patchpoint::passes().map(|pass| pass.name());
        Self {
            fuel: self.fuel,
            origin: match random.u8(..8) {
                0..2 if !bytecode => Origin::Image { is_profiled: random.bool() },
                2..4 if !bytecode => Origin::Cache,
                _ => Origin::Module,
            },
            max_tier: if bytecode { Tier::Bytecode } else { Tier::Native },
            timing,
            prefers_baseline: random.bool(),
            ssa: !no_ssa,
            level: if lower { random.u8(..6) } else { 6 },
            verify,
            gc_stress,
            has_deadline,
            random_exits: (random.u8(..3) == 0).then(|| random.u16(..).into()),
            only_functions: few_functions.then(|| first..first + random.u32(1..3)),
            disabled: passes.filter(|_| few_passes && random.u8(..12) == 0).collect(),
        }
    }

    pub fn unchecked(self) -> Self {
        Self { verify: false, ..self }
    }

    pub fn without(&self, pass: &'static str) -> Self {
        Self { disabled: [&self.disabled[..], &[pass]].concat(), ..self.clone() }
    }

    pub fn config(&self) -> Config {
        let mut config = Config::new();
        config
            .shared_memory(true)
            .verify(self.verify)
            .max_tier(self.max_tier)
            .ssa(self.ssa)
            .optimization_level(self.level);
        config.consume_fuel(self.fuel.is_some()).gc_stress(self.gc_stress).epoch_interruption(self.has_deadline);
        // Each collection scans the stack, so with one for every allocation a deep recursion would seem not to end.
        config.max_heap_size(16 << 20).max_wasm_stack(if self.gc_stress { 64 << 10 } else { 512 << 10 });
        match self.timing {
            Timing::Eager => _ = config.eager(true),
            Timing::After(count) => _ = config.tier_up_after(count),
            Timing::Background(threads) => _ = config.compile_threads(threads),
        }
        if self.prefers_baseline {
            config.baseline(BaselineUse::Always);
        }
        self.random_exits.into_iter().for_each(|seed| _ = config.random_exits(seed));
        if let Some(indices) = &self.only_functions {
            config.only_functions(indices.clone());
        }
        self.disabled.iter().for_each(|pass| _ = config.disable_pass(pass));
        config
    }
}

/// The options of `vm`.
impl fmt::Display for Setting {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "--max-tier {} -O{}", self.max_tier as u8, self.level)?;
        match self.timing {
            Timing::Eager => write!(f, " --eager")?,
            Timing::After(count) => write!(f, " --tier-up-after {count}")?,
            Timing::Background(threads) => write!(f, " --compile-threads {threads}")?,
        }
        let switches = [
            (self.prefers_baseline, "--baseline-code always"),
            (!self.ssa, "--no-ssa"),
            (self.verify, "--verify"),
            (self.gc_stress, "--gc-stress"),
            (self.has_deadline, "-W timeout=100"),
        ];
        switches.into_iter().filter(|&(is_on, _)| is_on).try_for_each(|(_, switch)| write!(f, " {switch}"))?;
        self.random_exits.iter().try_for_each(|seed| write!(f, " --random-exits {seed}"))?;
        self.only_functions.iter().try_for_each(|indices| write!(f, " --only-functions {indices:?}"))?;
        self.fuel.iter().try_for_each(|fuel| write!(f, " -W fuel={fuel}"))?;
        self.disabled.iter().try_for_each(|pass| write!(f, " --disable-pass {pass}"))?;
        f.write_str(match self.origin {
            Origin::Module => "",
            Origin::Image { is_profiled: false } => ", from an image",
            Origin::Image { is_profiled: true } => ", from an image made after a run",
            Origin::Cache => ", from the cache",
        })
    }
}

//! The ways in which a module is run.

use std::fmt;

use patchpoint::{Config, Tier};

use crate::generate::{Random, uses_fuel};

#[derive(Clone)]
pub struct Setting {
    pub has_fuel: bool,
    max_tier: Tier,
    /// `None` to compile at once.
    tier_up_after: Option<u32>,
    ssa: bool,
    level: u8,
    gc_stress: bool,
    disabled: Option<&'static str>,
}

impl Setting {
    pub fn reference(seed: u64) -> Self {
        let (has_fuel, max_tier) = (uses_fuel(seed), Tier::Stack);
        Self { has_fuel, max_tier, tier_up_after: None, ssa: true, level: 6, gc_stress: false, disabled: None }
    }

    /// Both optimized tiers, a climb through all, and one more with other options.
    pub fn others(seed: u64, random: &mut Random) -> [Self; 4] {
        let native = Self { max_tier: Tier::Native, ..Self::reference(seed) };
        let climbing = Self { tier_up_after: Some(1 + random.below(4) as u32), ..native.clone() };
        let odd = Self {
            tier_up_after: (random.below(2) == 0).then(|| 1 + random.below(12) as u32),
            ssa: random.below(3) > 0,
            level: random.below(10).min(6) as u8,
            gc_stress: true,
            ..native.clone()
        };
        [Self { max_tier: Tier::Bytecode, ..native.clone() }, native, climbing, odd]
    }

    pub fn without(&self, pass: &'static str) -> Self {
        Self { disabled: Some(pass), ..self.clone() }
    }

    pub fn config(&self) -> Config {
        let mut config = Config::new();
        config.verify(true).max_tier(self.max_tier).ssa(self.ssa).optimization_level(self.level);
        config.consume_fuel(self.has_fuel).gc_stress(self.gc_stress).max_heap_size(16 << 20).max_wasm_stack(512 << 10);
        match self.tier_up_after {
            Some(count) => config.tier_up_after(count),
            None => config.eager(true),
        };
        self.disabled.into_iter().for_each(|pass| _ = config.disable_pass(pass));
        config
    }
}

/// The options of `vm`.
impl fmt::Display for Setting {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let when = self.tier_up_after.map_or("--eager".into(), |count| format!("--tier-up-after {count}"));
        write!(f, "--verify --max-tier {} {when} -O{}", self.max_tier as u8, self.level)?;
        let switches = [(!self.ssa, "--no-ssa"), (self.gc_stress, "--gc-stress"), (self.has_fuel, "-W fuel=50000")];
        switches.into_iter().filter(|&(is_on, _)| is_on).try_for_each(|(_, switch)| write!(f, " {switch}"))
    }
}

//! The options that every command which runs code shares.

use std::ops::Range;
use std::path::PathBuf;

use clap::{Args, ValueEnum, value_parser};
use patchpoint::{BaselineUse, Config, Engine, Tier};

use crate::failure::Failure;
use crate::profile::Profiling;
use crate::settings::{Group, Setting};

#[derive(Args, Clone)]
#[command(next_help_heading = "Engine options")]
pub struct EngineOptions {
    /// The highest tier used: 0 stack code, 1 register bytecode, 2 native code [default: 2]
    #[arg(long, value_name = "0|1|2", value_parser = parse_tier)]
    pub max_tier: Option<Tier>,

    /// Optimize with facts from within one block only
    #[arg(long)]
    pub no_ssa: bool,

    /// Compile each function for the highest allowed tier before its first call
    #[arg(long)]
    eager: bool,

    /// When tier 0 runs as unoptimized machine code, in place of tier 1 [default: warm]
    #[arg(long, value_name = "WHEN")]
    baseline_code: Option<Baseline>,

    /// Move up one tier after every N calls and loop turns, compiling on the spot, so that a run repeats exactly
    #[arg(long, value_name = "N", value_parser = value_parser!(u32).range(1..))]
    tier_up_after: Option<u32>,

    /// The most threads that compile in the background [default: one fewer than the cores, from 1 to 16]
    #[arg(long, value_name = "N", value_parser = value_parser!(u16).range(1..))]
    compile_threads: Option<u16>,

    /// How much to optimize, from -O0 to -O6; `vm passes` shows what each level adds [default: 6]. Wasmtime's KEY=VALUE is accepted
    #[arg(short = 'O', long, value_name = "LEVEL", value_delimiter = ',', value_parser = parse_level)]
    optimize: Vec<Level>,

    #[arg(long, hide = true, value_parser = check_target)]
    target: Option<String>,

    /// Leave out a pass; repeatable
    #[arg(long, value_name = "NAME")]
    disable_pass: Vec<String>,

    /// Optimize only the functions with indices from A up to but not including B; either may be left out
    #[arg(long, value_name = "A..B", value_parser = parse_range)]
    only_functions: Option<Range<u32>>,

    /// Run the IR and allocation checkers after every pass
    #[arg(long)]
    verify: bool,

    /// Collect garbage at every allocation, to find faults in the collector
    #[arg(long)]
    gc_stress: bool,

    /// Go back to tier 0 at branches that SEED chooses, to find faults in those ways back
    #[arg(long, value_name = "SEED")]
    random_exits: Option<u64>,

    /// Neither read nor write cached code
    #[arg(long)]
    pub no_cache: bool,

    /// Write what the tiers did as JSON, also after a trap or an exit
    #[arg(long, value_name = "FILE", value_parser = crate::output::path())]
    pub stats: Option<PathBuf>,

    /// perfmap or jitdump, for `perf`; or guest[,FILE[,INTERVAL]], which samples the program for the Firefox Profiler, or as a flame graph if FILE ends in .svg
    #[arg(long, value_name = "FORMAT", value_parser = Profiling::parse)]
    pub profile: Option<Profiling>,
}

/// `None` for a key of Wasmtime's.
#[derive(Clone, Copy)]
struct Level(Option<u8>);

#[derive(Clone, Copy, ValueEnum)]
enum Baseline {
    Warm,
    Always,
    Never,
}

impl EngineOptions {
    /// Makes the engine from `config`, which holds the command's own settings, and from these options.
    pub fn engine(&self, config: Config) -> Result<Engine, Failure> {
        self.refuse_sampling()?;
        Engine::new(&self.apply(config)).map_err(Failure::usage)
    }

    /// For each command but `run`.
    pub fn refuse_sampling(&self) -> Result<(), Failure> {
        match self.profile {
            Some(Profiling::Guest(_)) => Err(Failure::usage("--profile guest is for `vm run` alone")),
            _ => Ok(()),
        }
    }

    /// Changes in `config` what these options mention.
    pub fn apply(&self, mut config: Config) -> Config {
        if self.no_ssa {
            config.ssa(false);
        }
        if self.eager {
            config.eager(true);
        }
        if let Some(when) = self.baseline_code {
            config.baseline(match when {
                Baseline::Warm => BaselineUse::WhenWarm,
                Baseline::Always => BaselineUse::Always,
                Baseline::Never => BaselineUse::Never,
            });
        }
        if self.verify {
            config.verify(true);
        }
        if self.gc_stress {
            config.gc_stress(true);
        }
        if let Some(seed) = self.random_exits {
            config.random_exits(seed);
        }
        if let Some(tier) = self.max_tier {
            config.max_tier(tier);
        }
        if let Some(count) = self.tier_up_after {
            config.tier_up_after(count);
        }
        if let Some(count) = self.compile_threads {
            config.compile_threads(count.into());
        }
        if let Some(level) = self.optimize.iter().rev().find_map(|level| level.0) {
            config.optimization_level(level);
        }
        for pass in &self.disable_pass {
            config.disable_pass(pass);
        }
        if let Some(indices) = &self.only_functions {
            config.only_functions(indices.clone());
        }
        if let Some(profiling) = &self.profile {
            config.profiler(profiling.strategy());
        }
        config
    }

    /// Whether they leave it to the engine to judge when a function is hot.
    pub fn tiers_by_itself(&self) -> bool {
        !self.eager && self.tier_up_after.is_none()
    }
}

pub fn parse_tier(text: &str) -> Result<Tier, &'static str> {
    match text {
        "0" => Ok(Tier::Stack),
        "1" => Ok(Tier::Bytecode),
        "2" => Ok(Tier::Native),
        _ => Err("the tiers are 0, 1 and 2"),
    }
}

fn parse_level(text: &str) -> Result<Level, String> {
    if text.starts_with(char::is_alphabetic) && text.len() > 1 {
        return Setting::parse(Group::Optimize, text).map(|_| Level(None));
    }
    text.parse().ok().filter(|&level| level <= 6).map(|level| Level(Some(level))).ok_or("the levels are 0..=6".into())
}

fn check_target(text: &str) -> Result<String, String> {
    Config::new().target(text).map(|_| text.into()).map_err(|error| error.to_string())
}

fn parse_range(text: &str) -> Result<Range<u32>, &'static str> {
    let bound = |text: &str, default| if text.is_empty() { Some(default) } else { text.parse().ok() };
    let range = text.split_once("..").and_then(|(start, end)| Some(bound(start, 0)?..bound(end, u32::MAX)?));
    range.filter(|range| range.start <= range.end).ok_or("expected two function indices in order, such as 10..20")
}

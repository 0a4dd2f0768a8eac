//! What the tiers did with each function.

use std::time::Duration;

use crate::Tier;
use crate::code::{Code, State, Version};

/// What the tiers did with one function. A function may be compiled several times for a tier, for its calls and for its
/// patchpoints; sizes are those of the latest.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct FunctionStats {
    /// Its index in its module.
    pub index: u32,
    /// Its name, from the name section or else from an export.
    pub name: Option<String>,
    /// The size of its body.
    pub wasm_bytes: usize,
    /// The highest tier in which it ran.
    pub tier: Tier,
    /// How often a running call moved to a higher tier.
    pub patchpoint_entries: u64,
    /// How often a running call went back to tier 0, since it came to code that had been left out.
    pub exits: u64,
    /// The size of its [baseline code](crate::BaselineUse); 0 if it has none.
    pub baseline_bytes: usize,
    /// The size of its bytecode; 0 if it has none.
    pub bytecode_bytes: usize,
    /// The size of its native code; 0 if it has none.
    pub native_bytes: usize,
    /// The time that the optimizer and its back ends spent on it.
    pub compile_time: Duration,
    /// The variables of its last compilation.
    pub vars: VariableCounts,
    /// How often SSA was built in its last compilation.
    pub ssa_rounds: u32,
    /// How many values its native code keeps in the frame.
    pub spills: u32,
    /// How many loops of its native code are vectorized.
    pub vectorized_loops: u32,
    /// How often its native code was given up, to be profiled and compiled again, since it kept leaving its profile.
    pub recompilations: u32,
    /// Whether it got code from the [cache](crate::Config::cache_directory) or from an [image](crate::Module::deserialize).
    pub cached: bool,
    /// Why it did not move up a tier although it was hot.
    pub held_back: Option<String>,
}

/// How many variables of each kind a compilation found, and how many phis it placed.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct VariableCounts {
    /// Those that passes may treat as they like.
    pub free: u32,
    /// Those whose versions share one slot.
    pub fixed: u32,
    /// Those that stay out of SSA.
    pub no_ssa: u32,
    /// Those whose address is taken.
    pub indirect: u32,
    /// Phis.
    pub phis: u32,
    /// Dead phis.
    pub dead_phis: u32,
}

/// Those of each function that has run.
pub(super) fn of(code: &Code) -> impl Iterator<Item = FunctionStats> {
    (0..).zip(&code.functions).filter_map(|(index, function)| {
        let (locked, unpacked);
        let progress = match function.try_state() {
            Some(state) => {
                locked = state.progress();
                &*locked
            }
            None => {
                unpacked = code.first_progress(index);
                &unpacked
            }
        };
        let found = progress.statistics;
        let mut stats = FunctionStats {
            index,
            tier: progress.tier?,
            name: code.module.function_name(index).map(String::from),
            wasm_bytes: code.module.body(index).0.len(),
            patchpoint_entries: progress.patchpoint_entries,
            exits: progress.exits,
            baseline_bytes: function
                .try_state()
                .and_then(State::baseline)
                .map_or(0, |baseline| baseline.native.map.length),
            bytecode_bytes: 0,
            native_bytes: 0,
            compile_time: progress.compile_time,
            vars: VariableCounts {
                free: found.free,
                fixed: found.fixed,
                no_ssa: found.no_ssa,
                indirect: found.indirect,
                phis: found.phis,
                dead_phis: found.dead_phis,
            },
            ssa_rounds: found.ssa_rounds,
            spills: 0,
            vectorized_loops: 0,
            recompilations: progress.recompilations,
            cached: progress.is_cached,
            held_back: progress.held_back.clone(),
        };
        for version in progress.versions() {
            match version {
                Version::Bytecode(bytecode) => stats.bytecode_bytes = bytecode.map.length,
                Version::Native(native) => {
                    (stats.native_bytes, stats.spills) = (native.map.length, native.spills);
                    stats.vectorized_loops = native.vectorized_loops;
                }
            }
        }
        Some(stats)
    })
}

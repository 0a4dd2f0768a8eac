//! The settings of an engine.

mod compatibility;
mod proposals;

use std::ops::Range;
use std::path::PathBuf;

pub use compatibility::{
    Cache, CacheConfig, InstanceAllocationStrategy, OptLevel, PoolingAllocationConfig, Strategy, WasmBacktraceDetails,
};
use patchpoint_optimizer::{PassOptions, passes};
pub(crate) use proposals::FEATURES;
use wasmparser::WasmFeatures;

use crate::Result;
use crate::error::{Printable, bail};

/// A way of running code. `tier as u8` is its number.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Tier {
    /// Tier 0: unoptimized stack code, interpreted or as [baseline code](BaselineUse).
    Stack = 0,
    /// Tier 1: optimized register bytecode, interpreted.
    Bytecode = 1,
    /// Tier 2: optimized machine code.
    Native = 2,
}

impl Tier {
    pub(crate) fn next(self) -> Option<Self> {
        [Self::Bytecode, Self::Native].get(self as usize).copied()
    }
}

/// How native code is made known to a profiler.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum ProfilingStrategy {
    /// Not at all.
    #[default]
    None,
    /// By `/tmp/perf-PID.map`, which Linux's `perf` reads.
    PerfMap,
    /// By `jit-PID.dump` in the current folder, from which `perf inject --jit` also takes the instructions.
    JitDump,
    /// It keeps the source of each instruction, so that the `Profiler` in `inspect` can tell all that was inlined.
    Guest,
}

/// When tier 0 runs as *baseline code*: machine code that is not optimized. A function that has it skips tier 1. It needs
/// [`Tier::Native`] to be allowed, and is never used with [`Config::eager`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum BaselineUse {
    /// For functions that prove warm in the interpreter; with [`Config::tier_up_after`], for none.
    #[default]
    WhenWarm,
    /// From a function's first call, or after the count of [`Config::tier_up_after`].
    Always,
    /// For no function.
    Never,
}

/// The settings of an [`Engine`](crate::Engine).
#[derive(Clone, Debug)]
pub struct Config {
    pub(crate) max_tier: Tier,
    pub(crate) eager: bool,
    pub(crate) baseline: BaselineUse,
    pub(crate) tier_up_after: Option<u32>,
    pub(crate) compile_threads: Option<usize>,
    pub(crate) only_functions: Option<Range<u32>>,
    pub(crate) optimizer: PassOptions,
    pub(crate) profiler: ProfilingStrategy,
    pub(crate) lazy_validation: bool,
    pub(crate) max_wasm_stack: usize,
    pub(crate) max_memory_size: u64,
    pub(crate) max_heap_size: u64,
    pub(crate) max_total_table_elements: u64,
    pub(crate) max_store_size: u64,
    pub(crate) gc_stress: bool,
    pub(crate) cache_stress: bool,
    pub(crate) cache_directory: Option<PathBuf>,
    pub(crate) consume_fuel: bool,
    pub(crate) epoch_interruption: bool,
    pub(crate) canonical_nans: bool,
    pub(crate) shared_memory: bool,
    pub(crate) features: WasmFeatures,
    pub(crate) max_table_elements: u64,
    /// Whether a module writes to the cache when it is dropped.
    pub(crate) saves_to_cache: bool,
    pub(crate) component_model: bool,
    pub(crate) component_model_async: bool,
}

impl Default for Config {
    fn default() -> Self {
        Self {
            max_tier: Tier::Native,
            eager: false,
            baseline: BaselineUse::WhenWarm,
            tier_up_after: None,
            compile_threads: None,
            only_functions: None,
            optimizer: PassOptions::default(),
            profiler: ProfilingStrategy::None,
            lazy_validation: false,
            max_wasm_stack: 8 << 20,
            max_memory_size: u64::MAX,
            max_heap_size: 4 << 30,
            max_total_table_elements: 1 << 24,
            max_store_size: u64::MAX,
            gc_stress: false,
            cache_stress: false,
            cache_directory: None,
            consume_fuel: false,
            epoch_interruption: false,
            canonical_nans: false,
            shared_memory: false,
            features: FEATURES,
            max_table_elements: u64::MAX,
            saves_to_cache: false,
            component_model: true,
            component_model_async: true,
        }
    }
}

impl Config {
    /// The default settings.
    pub fn new() -> Self {
        Self::default()
    }

    /// The highest tier to use; by default [`Tier::Native`]. A build or a CPU that cannot run it stays below it.
    pub fn max_tier(&mut self, tier: Tier) -> &mut Self {
        self.max_tier = tier;
        self
    }

    /// Whether the optimizer uses SSA, as it does by default, or only facts from within one block.
    pub fn ssa(&mut self, enable: bool) -> &mut Self {
        self.optimizer.ssa = enable;
        self
    }

    /// Whether each function is compiled for the highest tier before its first call, and not when it proves hot.
    pub fn eager(&mut self, enable: bool) -> &mut Self {
        self.eager = enable;
        self
    }

    /// When tier 0 runs as machine code.
    pub fn baseline(&mut self, when: BaselineUse) -> &mut Self {
        self.baseline = when;
        self
    }

    /// Moves a function up one tier after every `count` calls and loop turns, compiling on the spot, so that a run
    /// repeats exactly. By default the engine judges what is hot, and compiles on another thread.
    pub fn tier_up_after(&mut self, count: u32) -> &mut Self {
        self.tier_up_after = Some(count);
        self
    }

    /// The most threads that compile in the background. One starts whenever work would otherwise have to wait. By default
    /// the engine leaves one of the process's cores to the program, uses up to 16 others, and starts a further thread only
    /// when much work is waiting.
    pub fn compile_threads(&mut self, count: usize) -> &mut Self {
        self.compile_threads = Some(count);
        self
    }

    /// Whether the optimizer checks its work after every pass. A fault that it finds then fails the running call.
    pub fn verify(&mut self, enable: bool) -> &mut Self {
        self.optimizer.verify = enable;
        self
    }

    /// Makes optimized code go back to tier 0 at branches that `seed` chooses, to test those ways back. By default it does so only
    /// where it has left out code that had never run.
    pub fn random_exits(&mut self, seed: u64) -> &mut Self {
        self.optimizer.exits = patchpoint_optimizer::Exits::Random(seed);
        self
    }

    /// Whether the cache is read and written whatever the other settings are, and however little was compiled, to test it.
    pub fn cache_stress(&mut self, enable: bool) -> &mut Self {
        self.cache_stress = enable;
        self
    }

    /// Keeps all functions but those with these indices in tier 0, to find the one that is miscompiled.
    pub fn only_functions(&mut self, indices: Range<u32>) -> &mut Self {
        self.only_functions = Some(indices);
        self
    }

    /// Runs only the [`passes()`] of this level and below: from 0 to 6, the default.
    pub fn optimization_level(&mut self, level: u8) -> &mut Self {
        self.optimizer.level = level;
        self
    }

    /// Switches off one of the [`passes()`].
    pub fn disable_pass(&mut self, name: &str) -> &mut Self {
        self.optimizer.disabled.push(name.into());
        self
    }

    /// How native code is made known to a profiler.
    pub fn profiler(&mut self, strategy: ProfilingStrategy) -> &mut Self {
        self.profiler = strategy;
        self
    }

    /// Whether a function's body is validated only at its first call, which fails if it is invalid. By default the
    /// whole module is validated when it is loaded.
    pub fn lazy_validation(&mut self, enable: bool) -> &mut Self {
        self.lazy_validation = enable;
        self
    }

    /// The bytes of stack that Wasm code may use before it traps; by default 8 MiB. It is counted in frames of tier 0:
    /// a program goes at least as deep in any mix of tiers, for which it may take up to four times as much. A call runs on
    /// stacks of its own, so the size of the caller's does not matter.
    pub fn max_wasm_stack(&mut self, bytes: usize) -> &mut Self {
        self.max_wasm_stack = bytes;
        self
    }

    /// The most bytes that a memory may have. Past that, making one is an error and growing one fails.
    pub fn max_memory_size(&mut self, bytes: u64) -> &mut Self {
        self.max_memory_size = bytes;
        self
    }

    /// The most bytes that the structs, arrays and exceptions of a store may take; by default 4 GiB. Past that, code traps
    /// with [`Trap::AllocationTooLarge`](crate::Trap::AllocationTooLarge).
    pub fn max_heap_size(&mut self, bytes: u64) -> &mut Self {
        self.max_heap_size = bytes;
        self
    }

    /// The most elements that all the tables of a store may have together; by default 16,777,216. Past that, making one is an
    /// error and growing one fails.
    pub fn max_total_table_elements(&mut self, elements: u64) -> &mut Self {
        self.max_total_table_elements = elements;
        self
    }

    /// The most elements that one table may have. Past that, making one is an error and growing one fails.
    pub fn max_table_elements(&mut self, elements: u64) -> &mut Self {
        self.max_table_elements = elements;
        self
    }

    /// The most bytes that a store may take in all: its memories, tables, heap, instances and stacks. The stacks get at most
    /// an eighth, which may lower [`Config::max_wasm_stack`]. The stores of a [`ThreadGroup`](crate::ThreadGroup) have
    /// this much together. By default there is no such limit.
    pub fn max_store_size(&mut self, bytes: u64) -> &mut Self {
        self.max_store_size = bytes;
        self
    }

    /// Whether garbage is collected at every allocation, and overwritten. That is very slow, and is meant for tests.
    pub fn gc_stress(&mut self, enable: bool) -> &mut Self {
        self.gc_stress = enable;
        self
    }

    /// The folder in which compiled code is kept between processes; by default there is none. Functions take their code
    /// from there by themselves, and [`Module::save_to_cache`](crate::Module::save_to_cache) puts it there.
    ///
    /// Its file system must have extended attributes: they hold a seal that no WASI call can forge, so a program may be
    /// granted the folder. It is ignored if anyone but this user can write to it, where there is no native code, and
    /// under [`Config::eager`], [`Config::tier_up_after`] and [`Config::only_functions`].
    pub fn cache_directory(&mut self, directory: Option<PathBuf>) -> &mut Self {
        self.cache_directory = directory;
        self
    }

    /// Whether code uses [fuel](crate::Store::set_fuel): one unit for each Wasm instruction, the same in every tier.
    /// Straight-line code is paid for before it starts.
    pub fn consume_fuel(&mut self, enable: bool) -> &mut Self {
        self.consume_fuel = enable;
        self
    }

    /// Whether code checks its store's [deadline](crate::Store::set_epoch_deadline) as it calls and loops.
    pub fn epoch_interruption(&mut self, enable: bool) -> &mut Self {
        self.epoch_interruption = enable;
        self
    }

    /// Whether each NaN that arithmetic makes is the positive one with no payload. Then a run gives the same bits in every tier
    /// and on every processor. It costs a comparison and a choice after each float operation.
    pub fn cranelift_nan_canonicalization(&mut self, enable: bool) -> &mut Self {
        self.canonical_nans = enable;
        self
    }

    pub(crate) fn check(&self) -> Result<()> {
        if let Some(wrong) = self.optimizer.disabled.iter().find(|name| passes().all(|pass| pass.name() != *name)) {
            let names: Vec<_> = passes().map(|pass| pass.name()).collect();
            bail!("there is no pass `{}`; the passes are: {}", Printable(wrong), names.join(", "));
        }
        if self.optimizer.level > PassOptions::MAX_LEVEL {
            bail!("the highest optimization level is {}", PassOptions::MAX_LEVEL);
        }
        if self.tier_up_after == Some(0) {
            bail!("the count after which a function moves up a tier must be at least 1");
        }
        if self.compile_threads == Some(0) {
            bail!("there must be at least 1 compile thread");
        }
        if self.max_wasm_stack == 0 {
            bail!("the Wasm stack cannot be empty");
        }
        Ok(())
    }
}

/// One of the optimizer's passes.
#[derive(Clone, Copy, Debug)]
pub struct PassInfo {
    name: &'static str,
    level: u8,
    summary: &'static str,
    uses_ssa: bool,
}

impl PassInfo {
    /// The name that [`Config::disable_pass`] takes.
    pub fn name(&self) -> &'static str {
        self.name
    }

    /// The lowest [`Config::optimization_level`] at which it runs.
    pub fn level(&self) -> u8 {
        self.level
    }

    /// What it does, in a line.
    pub fn summary(&self) -> &'static str {
        self.summary
    }

    /// Whether it does less, or nothing, without [SSA](Config::ssa).
    pub fn uses_ssa(&self) -> bool {
        self.uses_ssa
    }
}

/// The optimizer's passes, in order.
pub fn passes() -> impl Iterator<Item = PassInfo> {
    passes::all().map(|pass| PassInfo {
        name: pass.name,
        level: pass.level,
        summary: pass.summary,
        uses_ssa: pass.uses_ssa(),
    })
}

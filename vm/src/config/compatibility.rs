//! The settings of Wasmtime's that hosts name. One that limits what a program may do takes effect. One that only tunes that
//! engine's insides is accepted, since there is nothing like it here to tune.

use std::path::{Path, PathBuf};

use super::{Config, Tier};
use crate::Result;
use crate::error::{Printable, bail};

/// A choice of compiler. Each means all our tiers, which start sooner than the one and reach the speed of the other.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
#[allow(missing_docs)]
pub enum Strategy {
    Auto,
    Cranelift,
    Winch,
}

/// A choice of how hard to optimize. Only hot code is optimized here, so each means the same.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
#[allow(missing_docs)]
pub enum OptLevel {
    None,
    Speed,
    SpeedAndSize,
}

/// Whether backtraces have lines. They are read from a module's DWARF only when one is shown, so each means the same.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs)]
pub enum WasmBacktraceDetails {
    Enable,
    Disable,
    Environment,
}

/// Where instances come from. Memories and stacks are reused either way.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub enum InstanceAllocationStrategy {
    /// With no further limits.
    #[default]
    OnDemand,
    /// With the limits of this pool.
    Pooling(PoolingAllocationConfig),
}

impl From<PoolingAllocationConfig> for InstanceAllocationStrategy {
    fn from(pool: PoolingAllocationConfig) -> Self {
        Self::Pooling(pool)
    }
}

/// The sizes of a pool. Nothing is reserved ahead, so only the limits on one memory and one table matter.
#[derive(Clone, Debug)]
pub struct PoolingAllocationConfig {
    max_memory_size: u64,
    table_elements: u64,
}

impl Default for PoolingAllocationConfig {
    fn default() -> Self {
        Self { max_memory_size: 1 << 32, table_elements: 20_000 }
    }
}

macro_rules! accepted {
    ($($method:ident($ty:ty);)*) => {$(
        /// Accepted, and changes nothing.
        pub fn $method(&mut self, _: $ty) -> &mut Self {
            self
        }
    )*};
}

impl PoolingAllocationConfig {
    /// Memories of up to 4 GiB, and tables of up to 20,000 elements.
    pub fn new() -> Self {
        Self::default()
    }

    /// As [`Config::max_memory_size`].
    pub fn max_memory_size(&mut self, bytes: usize) -> &mut Self {
        self.max_memory_size = bytes as u64;
        self
    }

    /// As [`Config::max_table_elements`].
    pub fn table_elements(&mut self, elements: usize) -> &mut Self {
        self.table_elements = elements as u64;
        self
    }

    accepted! {
        total_memories(u32);
        total_tables(u32);
        total_core_instances(u32);
        total_stacks(u32);
        max_unused_warm_slots(u32);
        linear_memory_keep_resident(usize);
        table_keep_resident(usize);
    }
}

/// Makes a [`Cache`].
#[derive(Clone, Debug, Default)]
pub struct CacheConfig(Option<PathBuf>);

impl CacheConfig {
    /// For the folder that `vm` uses.
    pub fn new() -> Self {
        Self::default()
    }

    /// For this folder.
    pub fn with_directory(&mut self, directory: impl Into<PathBuf>) -> &mut Self {
        self.0 = Some(directory.into());
        self
    }
}

/// A folder of compiled code, for [`Config::cache`].
#[derive(Clone, Debug)]
pub struct Cache(PathBuf);

impl Cache {
    /// By default it is `patchpoint` in `$XDG_CACHE_HOME`, or else in `~/.cache`.
    pub fn new(config: CacheConfig) -> Result<Self> {
        // The XDG Base Directory Specification has a relative path ignored.
        let absolute = |name| std::env::var_os(name).map(PathBuf::from).filter(|path| path.is_absolute());
        let base = || absolute("XDG_CACHE_HOME").or_else(|| Some(absolute("HOME")?.join(".cache")));
        match config.0.or_else(|| Some(base()?.join("patchpoint"))) {
            Some(directory) => Ok(Self(directory)),
            None => bail!("there is no cache: set XDG_CACHE_HOME or HOME"),
        }
    }

    /// The default one, for `None`. A file of settings for Wasmtime's cache is refused.
    pub fn from_file(path: Option<&Path>) -> Result<Self> {
        if let Some(path) = path {
            bail!("{} is not read: name the folder with `CacheConfig::with_directory`", path.display());
        }
        Self::new(CacheConfig::new())
    }

    /// Its folder.
    pub fn directory(&self) -> &PathBuf {
        &self.0
    }
}

impl Config {
    /// As [`Config::cache_directory`], and each module saves its code there when its last clone is dropped.
    pub fn cache(&mut self, cache: Option<Cache>) -> &mut Self {
        self.saves_to_cache = cache.is_some();
        self.cache_directory(cache.map(|cache| cache.0))
    }

    /// A pool lowers the limits on memories and tables to its own.
    pub fn allocation_strategy(&mut self, strategy: impl Into<InstanceAllocationStrategy>) -> &mut Self {
        if let InstanceAllocationStrategy::Pooling(pool) = strategy.into() {
            self.max_memory_size = self.max_memory_size.min(pool.max_memory_size);
            self.max_table_elements = self.max_table_elements.min(pool.table_elements);
        }
        self
    }

    /// Without it, one thread compiles in the background.
    pub fn parallel_compilation(&mut self, enable: bool) -> &mut Self {
        self.compile_threads = (!enable).then_some(1);
        self
    }

    /// Without them there is no native code, and no signal handler is installed.
    pub fn signals_based_traps(&mut self, enable: bool) -> &mut Self {
        self.max_tier(if enable { self.max_tier } else { self.max_tier.min(Tier::Bytecode) })
    }

    /// Fails unless the target's processor is this one's. An image runs elsewhere too, by compiling afresh.
    pub fn target(&mut self, target: &str) -> Result<&mut Self> {
        if target.split('-').next() != Some(std::env::consts::ARCH) {
            bail!("code is compiled only for this processor, not for {}", Printable(target));
        }
        Ok(self)
    }

    /// Accepted, and changes nothing.
    ///
    /// # Safety
    /// It is always safe. It is marked so that a host's `unsafe` block is not needless.
    pub unsafe fn cranelift_flag_enable(&mut self, _: &str) -> &mut Self {
        self
    }

    accepted! {
        strategy(Strategy);
        cranelift_opt_level(OptLevel);
        async_support(bool);
        async_stack_size(usize);
        relaxed_simd_deterministic(bool);
        memory_reservation(u64);
        memory_reservation_for_growth(u64);
        memory_guard_size(u64);
        memory_init_cow(bool);
        debug_info(bool);
        native_unwind_info(bool);
        generate_address_map(bool);
        wasm_backtrace_details(WasmBacktraceDetails);
    }
}

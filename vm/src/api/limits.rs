//! Limits on what one store may take.

use crate::error::bail;
use crate::{Error, Result};

/// How many instances, tables and memories a limiter allows unless it says otherwise.
const DEFAULT_COUNT: usize = 10_000;

/// Decides whether a store may take more. See [`Store::limiter`](crate::Store::limiter); [`StoreLimits`] is a simple one.
///
/// To each question, `Ok(false)` makes the growth fail as Wasm code expects, and an error ends the call with that error.
pub trait ResourceLimiter {
    /// Whether a memory may be made or grow. The sizes are in bytes. The heap of structs and arrays counts as one memory.
    fn memory_growing(&mut self, current: usize, desired: usize, maximum: Option<usize>) -> Result<bool>;

    /// Whether a table may be made or grow. The sizes are in elements.
    fn table_growing(&mut self, current: usize, desired: usize, maximum: Option<usize>) -> Result<bool>;

    /// Hears why a memory did not grow although it was allowed to: one of the engine's limits, or the system, refused.
    fn memory_grow_failed(&mut self, _cause: Error) -> Result<()> {
        Ok(())
    }

    /// The same for a table.
    fn table_grow_failed(&mut self, _cause: Error) -> Result<()> {
        Ok(())
    }

    /// The most instances; by default 10,000.
    fn instances(&self) -> usize {
        DEFAULT_COUNT
    }

    /// The most tables; by default 10,000.
    fn tables(&self) -> usize {
        DEFAULT_COUNT
    }

    /// The most memories; by default 10,000.
    fn memories(&self) -> usize {
        DEFAULT_COUNT
    }
}

/// A [`ResourceLimiter`] with fixed limits, made by [`StoreLimitsBuilder`].
#[derive(Clone, Debug)]
pub struct StoreLimits {
    memory_size: usize,
    table_elements: usize,
    instances: usize,
    tables: usize,
    memories: usize,
    trap_on_grow_failure: bool,
}

impl Default for StoreLimits {
    fn default() -> Self {
        Self {
            memory_size: usize::MAX,
            table_elements: usize::MAX,
            instances: DEFAULT_COUNT,
            tables: DEFAULT_COUNT,
            memories: DEFAULT_COUNT,
            trap_on_grow_failure: false,
        }
    }
}

/// Makes [`StoreLimits`].
#[derive(Clone, Debug, Default)]
pub struct StoreLimitsBuilder(StoreLimits);

macro_rules! setters {
    ($($(#[$doc:meta])* $name:ident: $ty:ty;)*) => {$(
        $(#[$doc])*
        pub fn $name(self, $name: $ty) -> Self {
            Self(StoreLimits { $name, ..self.0 })
        }
    )*};
}

impl StoreLimitsBuilder {
    /// No limit on sizes, and the default counts.
    pub fn new() -> Self {
        Self::default()
    }

    setters! {
        /// The most bytes in each memory.
        memory_size: usize;
        /// The most elements in each table.
        table_elements: usize;
        /// The most instances.
        instances: usize;
        /// The most tables.
        tables: usize;
        /// The most memories.
        memories: usize;
        /// Whether a growth that fails, for any reason, ends the call with an error, and does not just fail.
        trap_on_grow_failure: bool;
    }

    /// The limits.
    pub fn build(self) -> StoreLimits {
        self.0
    }
}

impl StoreLimits {
    fn allows(&self, desired: usize, limits: [Option<usize>; 2], unit: &str) -> Result<bool> {
        match limits.into_iter().flatten().find(|&limit| desired > limit) {
            Some(limit) if self.trap_on_grow_failure => {
                bail!("growing to {desired} {unit} exceeds the limit of {limit}")
            }
            exceeded => Ok(exceeded.is_none()),
        }
    }
}

impl ResourceLimiter for StoreLimits {
    fn memory_growing(&mut self, _: usize, desired: usize, maximum: Option<usize>) -> Result<bool> {
        self.allows(desired, [Some(self.memory_size), maximum], "bytes")
    }

    fn table_growing(&mut self, _: usize, desired: usize, maximum: Option<usize>) -> Result<bool> {
        self.allows(desired, [Some(self.table_elements), maximum], "elements")
    }

    fn memory_grow_failed(&mut self, cause: Error) -> Result<()> {
        if self.trap_on_grow_failure { Err(cause) } else { Ok(()) }
    }

    fn table_grow_failed(&mut self, cause: Error) -> Result<()> {
        self.memory_grow_failed(cause)
    }

    fn instances(&self) -> usize {
        self.instances
    }

    fn tables(&self) -> usize {
        self.tables
    }

    fn memories(&self) -> usize {
        self.memories
    }
}

//! Limits on what one store may take.

use crate::error::bail;
use crate::runtime::DEFAULT_COUNT;
use crate::{Error, ResourceLimiter, Result};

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

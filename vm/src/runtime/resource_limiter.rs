//! The host's say in what a store takes.

use crate::{Error, Result};

/// How many instances, tables and memories a limiter allows unless it says otherwise.
pub(crate) const DEFAULT_COUNT: usize = 10_000;

/// Decides whether a store may take more. See [`Store::limiter`](crate::Store::limiter); [`StoreLimits`](crate::StoreLimits) is a simple one.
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

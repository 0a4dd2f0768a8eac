//! The stores of one program's threads.

use std::fmt;
use std::sync::Arc;

use super::store::runtime_mut;
use crate::runtime::Group;
use crate::{AsContextMut, Engine, Result, StoreContext};

/// Stores that end together and share their limits, one for each thread of a program. Clones are cheap, and are the same group.
///
/// - They have one supply of [fuel](crate::Store::set_fuel), which any of them reads and sets. Each draws a little at a time, so one
///   may run out while others still hold some.
/// - [`Config::max_store_size`](crate::Config::max_store_size) limits their sum. A shared memory that they import counts once.
#[derive(Clone)]
pub struct ThreadGroup(Arc<Group>);

impl ThreadGroup {
    /// A group with no store yet.
    pub fn new(engine: &Engine) -> Self {
        Self(Arc::new(Group::new(engine)))
    }

    /// Takes in a store, with its fuel, until that is dropped. It fails if the store has an instance or a group already, or if
    /// its stacks exceed the limit on the group's size.
    pub fn add(&self, mut store: impl AsContextMut) -> Result<()> {
        runtime_mut(&mut store).join(&self.0)
    }

    /// Makes the code of all its stores trap with [`Trap::Interrupt`](crate::Trap::Interrupt), from now on. Any thread may call it.
    ///
    /// A wait and a WASI call end at once or within milliseconds, and running code at its next call or loop turn. In an engine without
    /// [interruption](crate::Config::epoch_interruption), only a module with a shared memory has those checks.
    pub fn end(&self) {
        self.0.end();
    }

    /// Whether [`ThreadGroup::end`] has been called. A host function that blocks can stop by this too.
    pub fn has_ended(&self) -> bool {
        self.0.has_ended()
    }
}

impl fmt::Debug for ThreadGroup {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ThreadGroup").field("has_ended", &self.has_ended()).finish_non_exhaustive()
    }
}

impl<T> StoreContext<'_, T> {
    /// The group that the store is in.
    #[inline]
    pub fn thread_group(&self) -> Option<ThreadGroup> {
        self.runtime().membership.group().cloned().map(ThreadGroup)
    }
}

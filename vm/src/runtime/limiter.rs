//! Makes and grows what a store owns, within the limits that its host sets.

use std::cell::{Cell, RefCell};
use std::panic::{self, AssertUnwindSafe};

use super::{Handle, LinearMemory, Runtime, TableData};
use crate::error::bail;
use crate::{MemoryType, ResourceLimiter, Result, TableType, Trap};

/// Lends the limiter in a store's data to an action.
type Lender = dyn FnMut(&mut dyn FnMut(&mut dyn ResourceLimiter)) + Send;

#[derive(Default)]
pub(crate) struct Limiter {
    pub lender: RefCell<Option<Box<Lender>>>,
    instances: Cell<usize>,
    memories: Cell<usize>,
    tables: Cell<usize>,
}

impl Limiter {
    /// `None` if the host has set no limits.
    fn ask<R>(&self, mut question: impl FnMut(&mut dyn ResourceLimiter) -> R) -> Option<R> {
        let mut answer = None;
        self.lender.borrow_mut().as_mut()?(&mut |limiter| answer = Some(question(limiter)));
        answer
    }

    fn count(&self, count: &Cell<usize>, most: fn(&dyn ResourceLimiter) -> usize, what: &str) -> Result<()> {
        if let Some(most) = self.ask(|limiter| most(limiter)).filter(|&most| count.get() >= most) {
            bail!("the store has reached its limit of {most} {what}");
        }
        count.set(count.get() + 1);
        Ok(())
    }

    pub fn count_instance(&self) -> Result<()> {
        self.count(&self.instances, |limiter| limiter.instances(), "instances")
    }

    /// The sizes are in bytes.
    pub(super) fn allows_memory(&self, current: u64, desired: u64, maximum: Option<u64>) -> Result<bool> {
        self.ask(|limiter| limiter.memory_growing(size(current), size(desired), maximum.map(size))).unwrap_or(Ok(true))
    }

    fn allows_pages(&self, current: u64, more: u64, ty: &MemoryType) -> Result<bool> {
        let bytes = |pages: u64| pages.saturating_mul(ty.page_size());
        self.allows_memory(bytes(current), bytes(current.saturating_add(more)), ty.maximum().map(bytes))
    }

    fn allows_elements(&self, current: u64, more: u64, maximum: Option<u64>) -> Result<bool> {
        let desired = size(current.saturating_add(more));
        self.ask(|limiter| limiter.table_growing(size(current), desired, maximum.map(size))).unwrap_or(Ok(true))
    }
}

fn size(number: u64) -> usize {
    number.try_into().unwrap_or(usize::MAX)
}

impl Runtime {
    pub fn new_memory(&self, ty: &MemoryType) -> Result<Handle<LinearMemory>> {
        self.limiter.count(&self.limiter.memories, |limiter| limiter.memories(), "memories")?;
        if !self.limiter.allows_pages(0, ty.minimum(), ty)? {
            bail!("a memory of {} pages exceeds the store's limits", ty.minimum());
        }
        Ok(self.objects.keep(LinearMemory::new(ty, self.engine.config())?))
    }

    /// A new table, full of `fill`.
    pub fn new_table(&self, ty: &TableType, fill: u64) -> Result<Handle<TableData>> {
        self.limiter.count(&self.limiter.tables, |limiter| limiter.tables(), "tables")?;
        if !self.limiter.allows_elements(0, ty.minimum(), ty.maximum())? {
            bail!("a table of {} elements exceeds the store's limits", ty.minimum());
        }
        let table = self.objects.keep(TableData::new(ty, fill)?);
        self.roots.add_table(table);
        Ok(table)
    }

    /// Gives the old size, if it grew.
    pub fn grow_memory(&self, memory: &LinearMemory, pages: u64) -> Result<Option<u64>> {
        let is_allowed = pages == 0 || self.limiter.allows_pages(memory.pages(), pages, &memory.ty())?;
        Ok(is_allowed.then(|| memory.grow(pages)).flatten())
    }

    /// Gives the old size, if it grew.
    pub fn grow_table(&self, table: &TableData, count: u64, fill: u64) -> Result<Option<u64>> {
        let is_allowed = count == 0 || self.limiter.allows_elements(table.length.get(), count, table.ty().maximum())?;
        Ok(is_allowed.then(|| table.grow(count, fill)).flatten())
    }

    /// Runs something that asks the limiter, from Wasm code. The limiter's error or panic becomes the reason for
    /// unwinding, and the trap that is given only starts that.
    pub(super) fn limited<R>(&self, action: impl FnOnce() -> Result<R>) -> Result<R, Trap> {
        match panic::catch_unwind(AssertUnwindSafe(action)) {
            Ok(Ok(result)) => return Ok(result),
            Ok(Err(error)) => self.fail(error),
            Err(payload) => self.panic(payload),
        };
        Err(Trap::AllocationTooLarge)
    }
}

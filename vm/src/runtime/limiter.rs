//! Makes and grows what a store owns, within the limits of its engine and of its host.

use std::cell::{Cell, RefCell};
use std::panic::{self, AssertUnwindSafe};
use std::sync::Arc;

use super::{GlobalWords, Handle, LinearMemory, Runtime, TableData};
use crate::error::bail;
use crate::sys::{FloatMode, MemoryImage};
use crate::{Config, Error, GlobalType, MemoryType, ResourceLimiter, Result, TableType, Trap, ValType};

/// Lends the limiter in a store's data to an action.
type Lender = dyn FnMut(&mut dyn FnMut(&mut dyn ResourceLimiter)) + Send;

pub(crate) struct Limiter {
    pub lender: RefCell<Option<Box<Lender>>>,
    instances: Cell<usize>,
    memories: Cell<usize>,
    tables: Cell<usize>,
    /// The bytes of all but the heap, which never shrink, and those of the heap.
    bytes: Cell<u64>,
    heap_bytes: Cell<u64>,
    most_bytes: u64,
    /// The elements of all tables.
    elements: Cell<u64>,
    most_elements: u64,
}

impl Limiter {
    /// For a store whose stacks may take so many bytes.
    pub fn new(config: &Config, stacks: u64) -> Self {
        Self {
            lender: RefCell::default(),
            instances: Cell::new(0),
            memories: Cell::new(0),
            tables: Cell::new(0),
            bytes: Cell::new(stacks),
            heap_bytes: Cell::new(0),
            most_bytes: config.max_store_size,
            elements: Cell::new(0),
            most_elements: config.max_total_table_elements,
        }
    }

    /// The most bytes that the heap may have beside all else.
    pub(super) fn room_for_heap(&self) -> u64 {
        self.most_bytes - self.bytes.get()
    }

    pub(super) fn note_heap(&self, bytes: u64) {
        self.heap_bytes.set(bytes);
    }

    /// Runs `take`, which takes so many more bytes unless it fails, if the store may have them.
    fn take_bytes<T>(&self, bytes: u64, take: impl FnOnce() -> Result<T>) -> Result<T> {
        if bytes > self.room_for_heap().saturating_sub(self.heap_bytes.get()) {
            bail!("{bytes} more bytes exceed the limit on a store's size, {} (max-store-size)", self.most_bytes);
        }
        take().inspect(|_| self.bytes.set(self.bytes.get() + bytes))
    }

    /// The same for the elements of a table.
    fn take_elements<T>(&self, count: u64, take: impl FnOnce() -> Result<T>) -> Result<T> {
        let most = self.most_elements;
        if count > most - self.elements.get() {
            bail!(
                "{count} more elements exceed the limit on all of a store's tables, {most} (max-total-table-elements)"
            );
        }
        let bytes = count.saturating_mul(size_of::<u64>() as u64);
        self.take_bytes(bytes, take).inspect(|_| self.elements.set(self.elements.get() + count))
    }

    /// Gives the old size if a growth succeeded, and otherwise `tell`s the host's limiter why not.
    fn report(
        &self,
        growth: Result<u64>,
        tell: fn(&mut dyn ResourceLimiter, Error) -> Result<()>,
    ) -> Result<Option<u64>> {
        let mut cause = match growth {
            Ok(old) => return Ok(Some(old)),
            Err(cause) => Some(cause),
        };
        self.ask(|limiter| cause.take().map_or(Ok(()), |cause| tell(limiter, cause))).transpose().map(|_| None)
    }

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

    /// Counts bytes that the store keeps until it is dropped.
    #[cfg(feature = "component")]
    pub fn count_bytes(&self, bytes: u64) -> Result<()> {
        self.take_bytes(bytes, || Ok(()))
    }

    /// Counts an instance that takes so many bytes besides its memories and tables.
    pub fn count_instance(&self, bytes: u64) -> Result<()> {
        self.take_bytes(bytes, || self.count(&self.instances, |limiter| limiter.instances(), "instances"))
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
    pub fn new_memory(&self, ty: &MemoryType, image: Option<&Arc<MemoryImage>>) -> Result<&LinearMemory> {
        self.limiter.count(&self.limiter.memories, |limiter| limiter.memories(), "memories")?;
        if !self.limiter.allows_pages(0, ty.minimum(), ty)? {
            bail!("a memory of {} pages exceeds the store's limits", ty.minimum());
        }
        let memory = || LinearMemory::new(ty, self.engine.config(), image);
        Ok(self.objects.keep(self.limiter.take_bytes(ty.minimum().saturating_mul(ty.page_size()), memory)?))
    }

    /// A new table, full of `fill`.
    pub fn new_table(&self, ty: &TableType, fill: u64) -> Result<&TableData> {
        self.limiter.count(&self.limiter.tables, |limiter| limiter.tables(), "tables")?;
        if !self.limiter.allows_elements(0, ty.minimum(), ty.maximum())? {
            bail!("a table of {} elements exceeds the store's limits", ty.minimum());
        }
        TableData::check_size(ty)?;
        self.check_table_size(ty.minimum())?;
        let table = self.objects.keep(self.limiter.take_elements(ty.minimum(), || TableData::new(ty, fill))?);
        // SAFETY: this store has just taken it.
        self.roots.add_table(unsafe { Handle::to(table) });
        Ok(table)
    }

    fn check_table_size(&self, elements: u64) -> Result<()> {
        let most = self.engine.config().max_table_elements;
        if elements > most {
            bail!("a table of {elements} elements exceeds the limit of {most} (max-table-elements)");
        }
        Ok(())
    }

    /// A global of the host's, with these bits.
    pub fn new_global(&self, ty: GlobalType, bits: u128) -> GlobalWords<'_> {
        let (words, ty) = self.objects.keep(([Cell::new(0), Cell::new(0)], ty));
        if let ValType::Ref(_) = ty.content() {
            // SAFETY: this store has just taken it.
            self.roots.add_global(unsafe { Handle::to(&words[0]) });
        }
        let global = GlobalWords { words: words.each_ref().map(Some), ty };
        global.set(bits);
        global
    }

    /// Gives the old size, if it grew.
    pub fn grow_memory(&self, memory: &LinearMemory, pages: u64) -> Result<Option<u64>> {
        let ty = memory.ty();
        if pages > 0 && !self.limiter.allows_pages(memory.pages(), pages, &ty)? {
            return Ok(None);
        }
        // Allocators probe for room, and only the host's limiter would read the cause.
        if !memory.has_room_for(pages) && self.limiter.lender.borrow().is_none() {
            return Ok(None);
        }
        let refusal = || Error::msg(format!("a memory of {} pages cannot grow by {pages}", memory.pages()));
        let growth =
            self.limiter.take_bytes(pages.saturating_mul(ty.page_size()), || memory.grow(pages).ok_or_else(refusal));
        let growth = growth.inspect(|&old| memory.fault_in_ahead(old, &self.engine));
        self.limiter.report(growth, |limiter, cause| limiter.memory_grow_failed(cause))
    }

    /// Gives the old size, if it grew.
    pub fn grow_table(&self, table: &TableData, count: u64, fill: u64) -> Result<Option<u64>> {
        if count > 0 && !self.limiter.allows_elements(table.length.get(), count, table.ty().maximum())? {
            return Ok(None);
        }
        let refusal = || Error::msg(format!("a table of {} elements cannot grow by {count}", table.length.get()));
        let growth = (self.check_table_size(table.length.get().saturating_add(count)))
            .and_then(|()| self.limiter.take_elements(count, || table.grow(count, fill).ok_or_else(refusal)));
        self.limiter.report(growth, |limiter, cause| limiter.table_grow_failed(cause))
    }

    /// Runs something that asks the limiter or drops the host's values, from Wasm code. The host's error or panic becomes the reason for
    /// unwinding, and the trap that is given only starts that.
    pub(super) fn limited<R>(&self, action: impl FnOnce() -> Result<R>) -> Result<R, Trap> {
        // The host might change the mode.
        let _restore = FloatMode::current().set_on_drop();
        match panic::catch_unwind(AssertUnwindSafe(action)) {
            Ok(Ok(result)) => return Ok(result),
            Ok(Err(error)) => self.fail(error),
            Err(payload) => self.panic(payload),
        };
        Err(Trap::AllocationTooLarge)
    }
}

//! Makes and grows what a store owns, within the limits of its engine and of its host.

use std::cell::{Cell, OnceCell, RefCell};
use std::panic::{self, AssertUnwindSafe};
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use super::{GlobalWords, Group, Handle, LinearMemory, Runtime, SharedBytes, TableData};
use crate::error::{bail, format_err};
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
    /// The group that counts those too, and whose count is then the one that is limited.
    group: OnceCell<Arc<Group>>,
    /// The shared memories that the store has.
    shared: RefCell<Vec<Handle<LinearMemory>>>,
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
            group: OnceCell::new(),
            shared: RefCell::default(),
            elements: Cell::new(0),
            most_elements: config.max_total_table_elements,
        }
    }

    fn own_bytes(&self) -> u64 {
        self.bytes.get() + self.heap_bytes.get()
    }

    pub(super) fn join(&self, group: &Arc<Group>) -> Result<()> {
        if !self.claim_in(Some(group), self.own_bytes()) {
            return Err(self.refusal(self.own_bytes()));
        }
        self.group.get_or_init(|| group.clone());
        Ok(())
    }

    /// Whether there is room for so many more bytes. A group counts them at once, so that no other thread takes the same room.
    fn claim_in(&self, group: Option<&Arc<Group>>, bytes: u64) -> bool {
        let added = |taken: u64| taken.checked_add(bytes).filter(|&sum| sum <= self.most_bytes);
        match group {
            Some(group) => group.bytes.fetch_update(Relaxed, Relaxed, added).is_ok(),
            None => bytes == 0 || added(self.own_bytes()).is_some(),
        }
    }

    /// Undoes a claim.
    fn release(&self, bytes: u64) {
        self.group.get().into_iter().for_each(|group| _ = group.bytes.fetch_sub(bytes, Relaxed));
    }

    fn refusal(&self, bytes: u64) -> Error {
        format_err!("{bytes} more bytes exceed the limit on a store's size, {} (max-store-size)", self.most_bytes)
    }

    /// The most bytes that the heap may have beside all else.
    pub(super) fn room_for_heap(&self) -> u64 {
        let all = self.group.get().map_or(self.own_bytes(), |group| group.bytes.load(Relaxed));
        self.most_bytes.saturating_sub(all - self.heap_bytes.get())
    }

    /// Whether the heap may have so many bytes. They count until the next [`Limiter::note_heap`].
    pub(super) fn claim_heap(&self, bytes: u64) -> bool {
        let more = bytes.saturating_sub(self.heap_bytes.get());
        self.claim_in(self.group.get(), more).then(|| self.heap_bytes.set(self.heap_bytes.get() + more)).is_some()
    }

    pub(super) fn note_heap(&self, bytes: u64) {
        // The difference wraps if the heap has grown.
        self.release(self.heap_bytes.replace(bytes).wrapping_sub(bytes));
    }

    /// Runs `take`, which takes so many more bytes unless it fails, if the store may have them.
    fn take_bytes<T>(&self, bytes: u64, take: impl FnOnce() -> Result<T>) -> Result<T> {
        self.take_for_group(bytes, take).inspect(|_| self.bytes.set(self.bytes.get() + bytes))
    }

    /// The same for bytes that outlive the store, and so stay counted in its group.
    fn take_for_group<T>(&self, bytes: u64, take: impl FnOnce() -> Result<T>) -> Result<T> {
        if !self.claim_in(self.group.get(), bytes) {
            return Err(self.refusal(bytes));
        }
        take().inspect_err(|_| self.release(bytes))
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

impl Drop for Limiter {
    fn drop(&mut self) {
        self.release(self.own_bytes());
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
        let memory = || LinearMemory::new(ty, &self.engine, image);
        Ok(self.keep_memory(self.limiter.take_bytes(ty.minimum().saturating_mul(ty.page_size()), memory)?))
    }

    /// The store's way to a shared memory. Its present size counts once for the store, or for the store's group.
    pub fn import_memory(&self, bytes: &Arc<SharedBytes>) -> Result<&LinearMemory> {
        let is_same = |memory: &&Handle<LinearMemory>| memory.shared().is_some_and(|own| Arc::ptr_eq(own, bytes));
        if let Some(known) = self.limiter.shared.borrow().iter().find(is_same) {
            // SAFETY: the store keeps it in place.
            return Ok(unsafe { &*std::ptr::from_ref::<LinearMemory>(known) });
        }
        match self.limiter.group.get() {
            Some(group) => group.count_once(bytes, || self.limiter.take_for_group(bytes.len(), || Ok(())))?,
            None => self.limiter.take_bytes(bytes.len(), || Ok(()))?,
        }
        Ok(self.keep_memory(LinearMemory::sharing(bytes.clone(), true)))
    }

    fn keep_memory(&self, memory: LinearMemory) -> &LinearMemory {
        let memory = self.objects.keep(memory);
        // SAFETY: this store has just taken it.
        self.limiter.shared.borrow_mut().extend(memory.shared().map(|_| unsafe { Handle::to(memory) }));
        memory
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
        let (bytes, grow) = (pages.saturating_mul(ty.page_size()), || memory.grow(pages).ok_or_else(refusal));
        let growth = match memory.is_imported() && self.limiter.group.get().is_some() {
            true => self.limiter.take_for_group(bytes, grow),
            false => self.limiter.take_bytes(bytes, grow),
        };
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

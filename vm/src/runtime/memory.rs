//! Linear memory, as one store has it.

use std::alloc::{self, Layout};
use std::cell::{Cell, RefCell};
use std::ptr;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Acquire};

use super::{Context, Handle, SharedBytes};
use crate::engine::{Request, has_one_core};
use crate::error::{bail, format_err};
use crate::sys::{MemoryImage, Reservation, allocate_zeroed, can_spare, racy};
use crate::{Config, Engine, Error, MemoryType, Result, Trap};

/// The most bytes that any memory gets, as on the web.
const LARGEST: u64 = 16 << 30;

/// The fewest and the most bytes of one growth that are faulted in ahead. With fewer, the program gets there first.
const FAULTED_AHEAD: (usize, usize) = (1 << 20, 16 << 20);

/// Stands in for the length of a shared memory where there is none.
pub(super) static NOT_SHARED: AtomicU64 = AtomicU64::new(0);

pub(crate) struct LinearMemory {
    /// Native code reads these three.
    pub base: Cell<*mut u8>,
    /// Of a shared memory, only a length that it has had: see [`reaches`].
    pub length: Cell<u64>,
    pub shared_length: Handle<AtomicU64>,
    declared: MemoryType,
    /// The most pages that it gets.
    most_pages: u64,
    backing: Backing,
    /// The instances whose first memory it is, which keep a copy of `base` and `length`.
    users: RefCell<Vec<Handle<Context>>>,
}

enum Backing {
    /// It never moves, and any access beyond the system's page in which it ends faults.
    Guarded(Reservation),
    /// An allocation of this many bytes, zero beyond the memory's end. It moves when it is outgrown.
    Heap(Cell<usize>),
    /// Other stores may have it too. This one has made it, or has imported it from the host.
    Shared { bytes: Arc<SharedBytes>, is_imported: bool },
}

/// The most pages that a memory of this type gets, if it can have its least.
pub(super) fn most_pages(ty: &MemoryType, config: &Config) -> Result<u64> {
    ty.check_limits()?;
    let (page, limit) = (ty.page_size(), config.max_memory_size.min(LARGEST));
    if ty.minimum() > limit / page {
        let bytes = u128::from(ty.minimum()) * u128::from(page);
        bail!("a memory of {bytes} bytes exceeds the limit on a memory's size, {limit} (max-memory-size)");
    }
    Ok(ty.maximum().unwrap_or(ty.addressable_pages()).min(limit / page))
}

pub(super) fn cannot_allocate(ty: &MemoryType) -> Error {
    format_err!("cannot allocate a memory of {} pages: the process is out of memory or of address space", ty.minimum())
}

/// Whether a memory has `end` bytes. A check that passes costs the same for any memory, since a shared one never shrinks. One
/// that fails reads the length that all threads have, and remembers that.
#[inline(always)]
fn reaches(end: u64, known: &Cell<u64>, shared: &Handle<AtomicU64>) -> bool {
    if end > known.get() {
        crate::sys::cold_path();
        let length = shared.load(Acquire);
        if end > length {
            return false;
        }
        known.set(length);
    }
    true
}

impl LinearMemory {
    pub fn new(ty: &MemoryType, engine: &Engine, image: Option<&Arc<MemoryImage>>) -> Result<Self> {
        if ty.is_shared() {
            return Ok(Self::sharing(Arc::new(SharedBytes::new(engine, ty)?), false));
        }
        let (page, most_pages) = (ty.page_size(), most_pages(ty, engine.config())?);
        let (base, length, backing) =
            match Reservation::new((ty.minimum() * page) as usize, (most_pages * page) as usize, image) {
                Some(reservation) => (reservation.start(), ty.minimum() * page, Backing::Guarded(reservation)),
                None => (ptr::dangling_mut(), 0, Backing::Heap(Cell::new(0))),
            };
        // SAFETY: it is a static.
        let (base, length, shared_length) = (Cell::new(base), Cell::new(length), unsafe { Handle::to(&NOT_SHARED) });
        let (declared, users) = (ty.clone(), RefCell::default());
        let memory = Self { base, length, shared_length, declared, most_pages, backing, users };
        memory.grow(ty.minimum() - memory.pages()).map(|_| memory).ok_or_else(|| cannot_allocate(ty))
    }

    pub(super) fn sharing(bytes: Arc<SharedBytes>, is_imported: bool) -> Self {
        Self {
            base: Cell::new(bytes.base()),
            length: Cell::new(bytes.len()),
            // SAFETY: the backing keeps it.
            shared_length: unsafe { Handle::to(&bytes.length.0) },
            declared: bytes.declared.clone(),
            most_pages: bytes.most_pages,
            backing: Backing::Shared { bytes, is_imported },
            users: RefCell::default(),
        }
    }

    #[inline(always)]
    pub fn shared(&self) -> Option<&Arc<SharedBytes>> {
        if let Backing::Shared { bytes, .. } = &self.backing { Some(bytes) } else { None }
    }

    /// Whether it is a shared memory that the store did not make.
    pub(super) fn is_imported(&self) -> bool {
        matches!(self.backing, Backing::Shared { is_imported: true, .. })
    }

    /// Whether native code may keep its base in a register, and leave the bounds of a near memory to faults.
    pub fn is_guarded(&self) -> bool {
        self.shared().map_or(matches!(self.backing, Backing::Guarded(_)), |shared| shared.is_guarded())
    }

    /// Whether it started with the contents of the image that it was made for.
    pub(super) fn has_image(&self) -> bool {
        matches!(&self.backing, Backing::Guarded(reservation) if reservation.has_image())
    }

    pub fn ty(&self) -> MemoryType {
        let mut ty = self.declared.clone();
        ty.limits.minimum = self.pages();
        ty
    }

    pub fn pages(&self) -> u64 {
        self.shared().map_or(self.length.get() >> self.declared.page_size_log2(), |shared| shared.pages())
    }

    /// Its bytes, valid until it grows. There is never a slice of a shared memory.
    pub fn bytes(&self) -> *mut [u8] {
        debug_assert!(self.shared().is_none());
        ptr::slice_from_raw_parts_mut(self.base.get(), self.length.get() as usize)
    }

    pub fn add_user(&self, context: Handle<Context>) {
        context.see_memory(self.base.get(), self.length.get());
        self.users.borrow_mut().push(context);
    }

    /// Whether its type and the limit on a memory's size allow this many more pages.
    pub fn has_room_for(&self, pages: u64) -> bool {
        pages <= self.most_pages - self.pages()
    }

    /// Adds pages, and gives the old number.
    pub fn grow(&self, pages: u64) -> Option<u64> {
        let old = self.pages();
        let new = self.has_room_for(pages).then(|| old + pages)?;
        let length = usize::try_from(new * self.declared.page_size()).ok()?;
        match &self.backing {
            Backing::Shared { bytes, .. } => return bytes.grow(pages),
            _ if pages == 0 => {}
            Backing::Guarded(reservation) => reservation.grow(length)?,
            Backing::Heap(capacity) if length <= capacity.get() => {}
            // Room to spare keeps growth by single pages linear.
            Backing::Heap(capacity) => {
                let roomy = length.max(capacity.get().saturating_add(capacity.get() / 2));
                let moved = self.move_to_heap(capacity, roomy).or_else(|| self.move_to_heap(capacity, length));
                moved.or_else(|| self.extend_on_heap(capacity, length))?;
            }
        }
        self.length.set(length as u64);
        self.users.borrow().iter().for_each(|user| user.see_memory(self.base.get(), self.length.get()));
        Some(old)
    }

    /// Has a spare thread fault in the pages that were just added to the `old` ones, so that the program does not wait while
    /// the system zeroes them. It must have filled as many before them, so one that only reserves room pays nothing.
    pub(super) fn fault_in_ahead(&self, old: u64, engine: &Engine) {
        let Backing::Guarded(reservation) = &self.backing else { return };
        let end = (old * self.declared.page_size()) as usize;
        let bytes = (self.bytes().len() - end).min(end).min(FAULTED_AHEAD.1);
        if bytes >= FAULTED_AHEAD.0 && !has_one_core() && reservation.is_mostly_written(end - bytes..end) {
            let work = Box::new(reservation.faulting_in(end..end + bytes));
            engine.queue().push(Request { priority: u64::MAX, cost: 0, work });
        }
    }

    fn move_to_heap(&self, capacity: &Cell<usize>, wanted: usize) -> Option<()> {
        // SAFETY: `wanted` is at least the memory's length, so the old bytes fit in the new allocation.
        let base = unsafe {
            let base = allocate_zeroed(Layout::array::<u8>(wanted).ok()?)?.as_ptr();
            ptr::copy_nonoverlapping(self.base.get(), base, self.bytes().len());
            base
        };
        self.free_heap();
        self.base.set(base);
        capacity.set(wanted);
        Some(())
    }

    /// For when there is no room for the old bytes beside the new, as under `ulimit -v`. It touches all that it adds.
    fn extend_on_heap(&self, capacity: &Cell<usize>, wanted: usize) -> Option<()> {
        let old = Layout::array::<u8>(capacity.get()).ok().filter(|old| old.size() > 0)?;
        let added =
            Layout::array::<u8>(wanted).ok()?.size().checked_sub(old.size()).filter(|&added| can_spare(added))?;
        // SAFETY: `base` was allocated with the old layout, the new size is one that a layout can have, and the bytes that
        // are zeroed end there.
        let base = unsafe {
            let base = ptr::NonNull::new(alloc::realloc(self.base.get(), old, wanted))?.as_ptr();
            base.add(old.size()).write_bytes(0, added);
            base
        };
        self.base.set(base);
        capacity.set(wanted);
        Some(())
    }

    fn free_heap(&self) {
        match &self.backing {
            // SAFETY: `base` was allocated as this many bytes, and the caller replaces it or is dropping the memory.
            Backing::Heap(capacity) => drop(unsafe { Vec::from_raw_parts(self.base.get(), 0, capacity.get()) }),
            Backing::Guarded(_) | Backing::Shared { .. } => {}
        }
    }
}

/// Checked access. The host has no borrow of a memory while Wasm runs or an instance is made.
impl LinearMemory {
    /// The address of the byte at `start`, if `length` bytes are there.
    #[inline(always)]
    pub fn locate(&self, start: u64, length: u64) -> Result<*mut u8, Trap> {
        if !reaches(start.saturating_add(length), &self.length, &self.shared_length) {
            return Err(Trap::MemoryOutOfBounds);
        }
        Ok(self.base.get().wrapping_add(start as usize))
    }

    pub fn copy(&self, to: u64, source: &Self, from: u64, length: u64) -> Result<(), Trap> {
        let (to, from) = (self.locate(to, length)?, source.locate(from, length)?);
        // SAFETY: both ranges are inside their memories.
        unsafe { copy(self.shared().or(source.shared()).is_some(), from, to, length as usize) };
        Ok(())
    }

    pub fn fill(&self, to: u64, byte: u8, length: u64) -> Result<(), Trap> {
        // SAFETY: the range is inside the memory.
        unsafe { fill(self.shared().is_some(), self.locate(to, length)?, byte, length as usize) };
        Ok(())
    }

    pub fn write(&self, to: u64, bytes: &[u8]) -> Result<(), Trap> {
        // SAFETY: the range is inside the memory.
        unsafe { copy(self.shared().is_some(), bytes.as_ptr(), self.locate(to, bytes.len() as u64)?, bytes.len()) };
        Ok(())
    }
}

/// # Safety
/// As for [`ptr::copy`], but that other threads may use the bytes if they are shared.
#[inline(always)]
unsafe fn copy(is_shared: bool, from: *const u8, to: *mut u8, length: usize) {
    // SAFETY: the caller's.
    unsafe { if is_shared { racy::copy(from, to, length) } else { ptr::copy(from, to, length) } }
}

/// # Safety
/// The same for [`ptr::write_bytes`].
#[inline(always)]
unsafe fn fill(is_shared: bool, to: *mut u8, byte: u8, length: usize) {
    // SAFETY: the caller's.
    unsafe { if is_shared { racy::fill(to, byte, length) } else { ptr::write_bytes(to, byte, length) } }
}

impl Drop for LinearMemory {
    fn drop(&mut self) {
        self.free_heap();
    }
}

/// The near memory, by the instance's copy of the base and the length.
impl Context {
    #[inline(always)]
    pub fn memory_reaches(&self, end: u64) -> bool {
        reaches(end, &self.memory_length, &self.shared_length)
    }

    #[inline(always)]
    fn memory_range(&self, start: u32, length: u32) -> Result<*mut u8, Trap> {
        if !self.memory_reaches(u64::from(start) + u64::from(length)) {
            return Err(Trap::MemoryOutOfBounds);
        }
        Ok(self.memory_base.get().wrapping_add(start as usize))
    }

    #[inline(always)]
    pub fn copy_memory(&self, to: u32, from: u32, length: u32) -> Result<(), Trap> {
        let (to, from) = (self.memory_range(to, length)?, self.memory_range(from, length)?);
        // SAFETY: both ranges are inside the memory, of which the host has no borrow while Wasm runs.
        unsafe { copy(self.is_memory_shared, from, to, length as usize) };
        Ok(())
    }

    #[inline(always)]
    pub fn fill_memory(&self, to: u32, byte: u8, length: u32) -> Result<(), Trap> {
        let to = self.memory_range(to, length)?;
        // SAFETY: the range is inside the memory, of which the host has no borrow while Wasm runs.
        unsafe { fill(self.is_memory_shared, to, byte, length as usize) };
        Ok(())
    }
}

//! A memory that threads share.
//!
//! It never moves, and only grows. A growth opens the new pages first and then raises the one length, so whoever has read a length may
//! use that many bytes for good. Rust reaches them only through [`racy`]. Each store that uses it has a [`LinearMemory`] that refers to it.
//!
//! [`LinearMemory`]: super::LinearMemory

use std::alloc::{self, Layout};
use std::ptr::NonNull;
use std::sync::Mutex;
use std::sync::atomic::{AtomicU64, Ordering::SeqCst};

use super::memory::{cannot_allocate, most_pages};
use super::waiters::Waiters;
use crate::error::bail;
use crate::sys::{Apart, Reservation, allocate_zeroed, lock, racy};
use crate::{Engine, MemoryType, Result, Trap};

pub(crate) struct SharedBytes {
    pub length: Apart<AtomicU64>,
    base: NonNull<u8>,
    pub engine: Engine,
    pub(super) declared: MemoryType,
    /// The most pages that it gets.
    pub(super) most_pages: u64,
    backing: Backing,
    pub(super) waiters: Waiters,
}

enum Backing {
    /// The lock is held for a growth.
    Guarded(Mutex<Reservation>),
    /// All that it can grow to, of which the system gives pages only as they are touched.
    Heap(Layout),
}

// SAFETY: `base` is that of bytes which it owns, and which any thread may access as the head of this file says.
unsafe impl Send for SharedBytes {}
// SAFETY: as above.
unsafe impl Sync for SharedBytes {}

impl SharedBytes {
    pub fn new(engine: &Engine, ty: &MemoryType) -> Result<Self> {
        if !engine.config().shared_memory {
            bail!("shared memories are switched off: see `Config::shared_memory` and -W shared-memory");
        }
        let (most, bytes) = (most_pages(ty, engine.config())?, |pages| usize::try_from(pages * ty.page_size()).ok());
        let guarded = || {
            let reservation = Reservation::new(bytes(ty.minimum())?, bytes(most)?, None)?;
            Some((NonNull::new(reservation.start())?, most, Backing::Guarded(Mutex::new(reservation))))
        };
        let on_heap = |pages| {
            let layout = Layout::from_size_align(bytes(pages)?.max(1), align_of::<AtomicU64>()).ok()?;
            Some((allocate_zeroed(layout)?, pages, Backing::Heap(layout)))
        };
        // Under `ulimit -v` it makes do with a lower maximum.
        let halved = |&pages: &u64| (pages > ty.minimum()).then(|| (pages / 2).max(ty.minimum()));
        let found = guarded().or_else(|| std::iter::successors(Some(most), halved).find_map(on_heap));
        let (base, most_pages, backing) = found.ok_or_else(|| cannot_allocate(ty))?;
        let (length, waiters) = (Apart(AtomicU64::new(ty.minimum() * ty.page_size())), Waiters::default());
        Ok(Self { length, base, engine: engine.clone(), declared: ty.clone(), most_pages, backing, waiters })
    }

    pub fn base(&self) -> *mut u8 {
        self.base.as_ptr()
    }

    pub fn len(&self) -> u64 {
        self.length.0.load(SeqCst)
    }

    pub fn pages(&self) -> u64 {
        self.len() >> self.declared.page_size_log2()
    }

    pub fn ty(&self) -> MemoryType {
        let mut ty = self.declared.clone();
        ty.limits.minimum = self.pages();
        ty
    }

    pub(super) fn is_guarded(&self) -> bool {
        matches!(self.backing, Backing::Guarded(_))
    }

    /// Adds pages, and gives the old number.
    pub fn grow(&self, pages: u64) -> Option<u64> {
        let page = self.declared.page_size();
        let grown = |length: u64| (pages <= self.most_pages - length / page).then(|| length + pages * page);
        let old = match &self.backing {
            Backing::Guarded(reservation) => {
                let (reservation, new) = (lock(reservation), grown(self.len())?);
                reservation.grow(new as usize)?;
                self.length.0.swap(new, SeqCst)
            }
            Backing::Heap(_) => self.length.0.fetch_update(SeqCst, SeqCst, grown).ok()?,
        };
        Some(old / page)
    }

    /// The address of the byte at `start`, if `length` bytes are there.
    pub(super) fn locate(&self, start: u64, length: u64) -> Result<*mut u8, Trap> {
        if start.saturating_add(length) > self.len() {
            return Err(Trap::MemoryOutOfBounds);
        }
        Ok(self.base().wrapping_add(start as usize))
    }

    /// The same for an atomic access.
    pub(super) fn locate_aligned(&self, address: u64, width: u32) -> Result<*mut u8, Trap> {
        if address.is_multiple_of(width.into()) {
            self.locate(address, width.into())
        } else {
            Err(Trap::HeapMisaligned)
        }
    }

    pub fn read(&self, from: u64, buffer: &mut [u8]) -> Result<(), Trap> {
        // SAFETY: the range is inside the memory.
        unsafe { racy::copy(self.locate(from, buffer.len() as u64)?, buffer.as_mut_ptr(), buffer.len()) };
        Ok(())
    }

    pub fn write(&self, to: u64, bytes: &[u8]) -> Result<(), Trap> {
        // SAFETY: the range is inside the memory.
        unsafe { racy::copy(bytes.as_ptr(), self.locate(to, bytes.len() as u64)?, bytes.len()) };
        Ok(())
    }
}

impl Drop for SharedBytes {
    fn drop(&mut self) {
        if let Backing::Heap(layout) = self.backing {
            // SAFETY: it was allocated with this layout.
            unsafe { alloc::dealloc(self.base(), layout) };
        }
    }
}

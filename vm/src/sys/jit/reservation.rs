//! The address space of guarded memories, and the images that fill them.

use std::cell::Cell;
use std::fs::File;
use std::mem::ManuallyDrop;
use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::sync::Mutex;

use rustix::mm::{self, MapFlags, MprotectFlags, ProtFlags};

use crate::sys::linux::Mapping;
use crate::sys::{can_spare, lock, prefer_huge_pages};

/// What an address and an offset of 32 bits each can reach, with the widest access.
pub(super) const REACH: usize = (8 << 30) + (64 << 10);

/// A huge page saves faults and misses in the TLB, but is zeroed whole, which a small program would not earn back.
const SMALL_PAGES_UNTIL: usize = 4 << 20;

/// Up to this size, zeroing a memory costs less than the system calls that would replace it, and copying its data less
/// than mapping them.
const SMALL: usize = 256 << 10;

const MOST_SPARE: usize = 16;

const PAGE: usize = 4096;

/// Reservations that are all zeros again, each with how many of its bytes are open.
static SPARE: Mutex<Vec<(Mapping, usize)>> = Mutex::new(Vec::new());

/// Address space of which only the first pages are *open* to reading and writing. An access beyond them faults.
pub(crate) struct Reservation {
    mapping: ManuallyDrop<Mapping>,
    open: Cell<usize>,
}

impl Reservation {
    /// Room for a memory of at most `largest` bytes, with the first `length` open.
    pub fn new(length: usize, largest: usize) -> Option<Self> {
        let new = |mapping, open| Self { mapping: ManuallyDrop::new(mapping), open: Cell::new(open) };
        let (mut spare, pages) = (lock(&SPARE), length.next_multiple_of(PAGE));
        if let Some(position) = spare.iter().rposition(|(mapping, open)| *open == pages && mapping.len() >= largest) {
            return Some(new(spare.remove(position).0, pages));
        }
        drop(spare);
        let mapping = Mapping::new(REACH.max(largest), ProtFlags::empty(), MapFlags::PRIVATE, None).ok()?;
        prefer_huge_pages(mapping.start().wrapping_add(SMALL_PAGES_UNTIL), mapping.len() - SMALL_PAGES_UNTIL);
        let reservation = new(mapping, 0);
        reservation.grow(length).map(|()| reservation)
    }

    pub fn start(&self) -> *mut u8 {
        self.mapping.start()
    }

    /// Opens the pages up to `length`: all of them, or none.
    pub fn grow(&self, length: usize) -> Option<()> {
        let added = self.open.get()..length.next_multiple_of(PAGE);
        if !added.is_empty() {
            // SAFETY: these pages were closed, so nothing uses them.
            let protect = |access| unsafe { self.mapping.protect(added.clone(), access) };
            // The system may run into a limit when it has opened a part.
            if protect(MprotectFlags::READ | MprotectFlags::WRITE).is_err() || !can_spare(0) {
                let _ = protect(MprotectFlags::empty());
                return None;
            }
            self.open.set(added.end);
        }
        Some(())
    }

    /// Gives a memory that is all zeros its first contents, and tells whether that could be done.
    pub fn start_from(&self, MemoryImage { file, range }: &MemoryImage) -> bool {
        assert!(range.end <= self.open.get());
        let (access, flags) = (ProtFlags::READ | ProtFlags::WRITE, MapFlags::PRIVATE | MapFlags::FIXED);
        // SAFETY: the range is open, stays so, and is only reached through raw pointers.
        unsafe { mm::mmap(self.start().add(range.start).cast(), range.len(), access, flags, file, 0).is_ok() }
    }
}

impl Drop for Reservation {
    fn drop(&mut self) {
        // SAFETY: the field is not used again.
        let (mapping, open) = (unsafe { ManuallyDrop::take(&mut self.mapping) }, self.open.get());
        if open <= SMALL {
            // SAFETY: these bytes are open.
            unsafe { mapping.start().write_bytes(0, open) };
            let mut spare = lock(&SPARE);
            let oldest = (spare.len() == MOST_SPARE).then(|| spare.remove(0));
            spare.push((mapping, open));
            drop((spare, oldest));
        }
    }
}

/// A memory's first contents, as a file that its instances share until they write.
pub(crate) struct MemoryImage {
    file: File,
    /// The whole pages that have data.
    range: Range<usize>,
}

impl MemoryImage {
    /// The image of segments, each with its address; `None` if they are too few bytes to need one.
    pub fn new(segments: &[(usize, &[u8])]) -> Option<Self> {
        let start = segments.iter().map(|&(address, _)| address).min()? / PAGE * PAGE;
        let end = segments.iter().map(|&(address, bytes)| address + bytes.len()).max()?.next_multiple_of(PAGE);
        if end - start <= SMALL || segments.iter().map(|(_, bytes)| bytes.len()).sum::<usize>() < (end - start) / 4 {
            return None;
        }
        let file = super::memory_file("patchpoint-data", end - start).ok()?;
        segments.iter().try_for_each(|&(address, bytes)| file.write_all_at(bytes, (address - start) as u64)).ok()?;
        Some(Self { file, range: start..end })
    }
}

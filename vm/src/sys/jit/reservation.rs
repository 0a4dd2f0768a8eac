//! The address space of guarded memories.

use std::cell::Cell;
use std::ops::Range;
use std::sync::{Arc, Mutex};

use rustix::mm::{self, Advice, MapFlags, MprotectFlags, ProtFlags};
use rustix::param::page_size;

use super::MemoryImage;
use crate::sys::linux::{HUGE_PAGE, Mapping};
use crate::sys::{can_spare, discard, fork, lock, prefer_huge_pages};

/// What an address and an offset of 32 bits each can reach, with the widest access.
pub(super) const REACH: usize = (8 << 30) + (64 << 10);

/// So many bytes before a memory fault too, for an access that is based on a nearby address.
pub(super) const LEAD: usize = HUGE_PAGE;
const _: () = assert!(LEAD >= patchpoint_optimizer::layout::NEARBY as usize);

/// A huge page saves faults and misses in the TLB, but is zeroed whole, which a small program would not earn back.
const SMALL_PAGES_UNTIL: usize = 4 << 20;

/// Up to this size, zeroing a memory costs less than the system calls that would replace it, and copying its data less
/// than mapping them.
pub(super) const SMALL: usize = 256 << 10;

const MOST_SPARE: usize = 16;

// On AArch64 a page has 4, 16 or 64 KiB, as the kernel was built: see its "Memory Layout on AArch64 Linux". So its size is asked for,
// and what is fixed here is a multiple of the largest.
const _: () = assert!(LEAD.is_multiple_of(64 << 10) && REACH.is_multiple_of(64 << 10));

/// Reservations that are all zeros again, each with how many of its bytes are open.
static SPARE: Mutex<Vec<(Arc<Mapping>, usize)>> = Mutex::new(Vec::new());

/// Address space of which only the first pages after its [`LEAD`] are *open* to reading and writing. An access beyond them faults.
pub(crate) struct Reservation {
    /// A thread that is faulting pages in shares it for a moment.
    mapping: Arc<Mapping>,
    open: Cell<usize>,
    image: Option<Arc<MemoryImage>>,
}

impl Reservation {
    /// Room for a memory of at most `largest` bytes, with the first `length` open. It starts from `image` if it can. All memories
    /// of one image must have the same sizes.
    pub fn new(length: usize, largest: usize, image: Option<&Arc<MemoryImage>>) -> Option<Self> {
        if let Some(mapping) = image.and_then(|image| image.spare(LEAD + largest)) {
            return Some(Self {
                mapping,
                open: Cell::new(length.next_multiple_of(page_size())),
                image: image.cloned(),
            });
        }
        let mut reservation = Self::of_zeros(length, largest)?;
        // SAFETY: the image was made for a memory of this length, whose pages are open and not yet in use.
        reservation.image = image.filter(|image| unsafe { image.map_at(reservation.start(), length) }).cloned();
        Some(reservation)
    }

    fn of_zeros(length: usize, largest: usize) -> Option<Self> {
        let new = |mapping, open| Self { mapping, open: Cell::new(open), image: None };
        let (mut spare, pages) = (lock(&SPARE), length.next_multiple_of(page_size()));
        if let Some(position) =
            spare.iter().rposition(|(mapping, open)| *open == pages && mapping.len() - LEAD >= largest)
        {
            return Some(new(spare.remove(position).0, pages));
        }
        drop(spare);
        let size = LEAD + REACH.max(largest).next_multiple_of(HUGE_PAGE);
        let mapping = Mapping::new(size, ProtFlags::empty(), MapFlags::PRIVATE, None).ok()?;
        prefer_huge_pages(
            mapping.start().wrapping_add(LEAD + SMALL_PAGES_UNTIL),
            mapping.len() - LEAD - SMALL_PAGES_UNTIL,
        );
        // A process has only so many mappings. With the same advice, the lead is one with the end of the reservation before it.
        prefer_huge_pages(mapping.start(), LEAD);
        let reservation = new(Arc::new(mapping), 0);
        reservation.grow(length).map(|()| reservation)
    }

    pub fn start(&self) -> *mut u8 {
        self.mapping.start().wrapping_add(LEAD)
    }

    /// Opens the pages up to `length`: all of them, or none.
    pub fn grow(&self, length: usize) -> Option<()> {
        let added = self.open.get()..length.next_multiple_of(page_size());
        if !added.is_empty() {
            // SAFETY: these pages were closed, so nothing uses them.
            let protect = |access| unsafe { self.mapping.protect(LEAD + added.start..LEAD + added.end, access) };
            // The system may run into a limit when it has opened a part.
            if protect(MprotectFlags::READ | MprotectFlags::WRITE).is_err() || !can_spare(0) {
                let _ = protect(MprotectFlags::empty());
                let start = self.start().expose_provenance();
                // SAFETY: they are no part of the memory, though a thread that shares it may have written there just now.
                unsafe { discard(start + added.start..start + added.end) };
                return None;
            }
            self.open.set(added.end);
        }
        Some(())
    }

    /// Whether the program has written to most pages of an open range, judged by a few. It makes no page resident.
    pub fn is_mostly_written(&self, range: Range<usize>) -> bool {
        const SAMPLES: usize = 8;
        const LOOKED_AT: usize = 4096;
        assert!(!range.is_empty() && range.end <= self.open.get());
        let is_written = |sample: &usize| {
            let page =
                self.start().wrapping_add((range.start + range.len() / SAMPLES * sample) / page_size() * page_size());
            let mut residence = 0;
            // SAFETY: the page is open, and only this thread writes to it. `mincore` writes one byte for one page.
            unsafe {
                // To be resident is not enough, since a huge page is so as a whole, and so is one that was faulted in ahead.
                libc::mincore(page.cast(), page_size(), &mut residence) == 0
                    && residence & 1 == 1
                    && *page.cast::<[u8; LOOKED_AT]>() != [0; LOOKED_AT]
            }
        };
        2 * (0..SAMPLES).filter(is_written).count() > SAMPLES
    }

    /// Work for another thread, which makes the pages of an open range resident and changes no byte. It stops once the
    /// mapping is gone, or has closed them.
    pub fn faulting_in(&self, range: Range<usize>) -> impl FnOnce() + Send + use<> {
        assert!(SMALL < range.end && range.end <= self.open.get());
        let mapping = Arc::downgrade(&self.mapping);
        move || {
            // No mapping of the process can change during a call, so each is for one huge page at most.
            let mut start = range.start / page_size() * page_size();
            while let Some(mapping) = mapping.upgrade().filter(|_| start < range.end && !fork::is_pending()) {
                let address = mapping.start().wrapping_add(LEAD + start);
                let length = (HUGE_PAGE - address.addr() % HUGE_PAGE).min(range.end - start);
                // SAFETY: the range is this mapping's, and the advice only does what a write's fault would.
                if unsafe { mm::madvise(address.cast(), length, Advice::LinuxPopulateWrite) }.is_err() {
                    return;
                }
                start += length;
            }
        }
    }

    /// Whether it started with the contents of the image that it was made for.
    pub fn has_image(&self) -> bool {
        self.image.is_some()
    }
}

impl Drop for Reservation {
    fn drop(&mut self) {
        let (mapping, open) = (&self.mapping, self.open.get());
        if let Some(image) = &self.image {
            // SAFETY: it started from that image, these bytes are open, and its memory has gone.
            unsafe { image.take_back(mapping, open) };
        } else if open <= SMALL {
            // SAFETY: these bytes are open.
            unsafe { self.start().write_bytes(0, open) };
            let mut spare = lock(&SPARE);
            let oldest = (spare.len() == MOST_SPARE).then(|| spare.remove(0));
            spare.push((mapping.clone(), open));
            drop((spare, oldest));
        }
    }
}

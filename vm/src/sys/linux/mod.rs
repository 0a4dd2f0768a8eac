//! What only Linux is asked for: mappings, leases on files, and advice about pages.

mod lease;
mod mapping;

use std::io;
use std::ops::Range;

use rustix::mm::{self, Advice};
use rustix::process::{Resource, getrlimit};

pub(crate) use lease::LeasedMapping;
pub(super) use mapping::Mapping;

pub(super) const HUGE_PAGE: usize = 2 << 20;

/// Megabytes of zeros, of which most users touch a few pages. From the allocator they might all be written: once glibc
/// has been given back one block of that size, it serves the next from its heap.
pub(crate) struct ZeroedWords(Mapping);

impl ZeroedWords {
    pub fn new(words: usize) -> io::Result<Self> {
        let mapping = Mapping::zeroed(words.checked_mul(size_of::<u64>()).ok_or(io::ErrorKind::OutOfMemory)?)?;
        avoid_huge_pages(mapping.addresses());
        Ok(Self(mapping))
    }

    #[inline]
    pub fn start(&self) -> *mut u64 {
        self.0.start().cast()
    }

    /// Gives the system back the memory of all but the first `kept` bytes.
    pub fn trim(&mut self, kept: usize) {
        let Range { start, end } = self.0.addresses();
        // SAFETY: the range is this mapping's, and zeros are words like any others.
        unsafe { discard(end.min(start + kept)..end) };
    }
}

/// Whether the process's limits on its memory leave room to work in once `bytes` more are taken.
pub(super) fn leaves_headroom(bytes: usize) -> bool {
    /// Enough to compile a large function. A process with a tight limit keeps a sixteenth of that.
    const HEADROOM: u64 = 32 << 20;
    let limits = [Resource::As, Resource::Data].into_iter().filter_map(|resource| getrlimit(resource).current);
    limits.min().is_none_or(|limit| Mapping::zeroed(bytes.saturating_add(HEADROOM.min(limit / 16) as usize)).is_ok())
}

/// Asks for huge pages within some memory, which the system may or may not give.
pub(crate) fn prefer_huge_pages(start: *mut u8, length: usize) {
    if length >= HUGE_PAGE {
        // SAFETY: this advice changes no contents.
        unsafe { advise(start.addr()..start.addr() + length, Advice::LinuxHugepage) };
    }
}

/// A huge page is zeroed whole when it is first touched, which a stack would not earn back.
pub(super) fn avoid_huge_pages(addresses: Range<usize>) {
    // SAFETY: this advice changes no contents.
    unsafe { advise(addresses, Advice::LinuxNoHugepage) };
}

/// Frees the whole pages in a range of a private mapping, which then read as its file does, or as zeros.
///
/// # Safety
/// Nothing may need what was written there.
pub(crate) unsafe fn discard(addresses: Range<usize>) {
    // SAFETY: the caller's.
    unsafe { advise(addresses, Advice::LinuxDontNeed) };
}

/// Gives advice on the whole pages in a range. It is only advice, so a refusal is ignored.
unsafe fn advise(addresses: Range<usize>, advice: Advice) {
    let page = rustix::param::page_size();
    let (start, end) = (addresses.start.next_multiple_of(page), addresses.end / page * page);
    if start < end {
        // SAFETY: the caller's.
        let _ = unsafe { mm::madvise(std::ptr::without_provenance_mut(start), end - start, advice) };
    }
}

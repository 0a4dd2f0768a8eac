//! A memory's first contents, as a file that its instances share until they write.
//!
//! A server makes an instance for each request, and each writes to much the same pages. A write to a shared page costs a fault, a copy,
//! and an interrupt for every core that the process runs on, which came to half of a Python request. So when a memory is dropped, the pages
//! that have become its own are given their first contents again, and the next instance gets it as it is.
//!
//! The kernel says which pages those are, in `/proc/self/pagemap`: see its `Documentation/admin-guide/mm/pagemap.rst`.

use std::fs::File;
use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::sync::{Arc, Mutex};

use rustix::mm::{self, MapFlags, MprotectFlags, ProtFlags};
use rustix::param::page_size;

use super::reservation::{LEAD, SMALL};
use crate::sys::linux::Mapping;
use crate::sys::lock;

/// The most memories that are kept for one image, and the most bytes of its own that one may have.
const MOST_SPARE: usize = 8;
const MOST_WRITTEN: usize = 16 << 20;

/// A larger memory is not looked through.
const LARGEST_KEPT: usize = 256 << 20;

/// Bits of an entry in the map. A page that is being moved counts as swapped.
const PRESENT: u64 = 1 << 63;
const SWAPPED: u64 = 1 << 62;
const OF_A_FILE: u64 = 1 << 61;

pub(crate) struct MemoryImage {
    file: File,
    /// The file's bytes, which are the whole pages that have data.
    contents: Mapping,
    range: Range<usize>,
    /// The memory's first size, in whole pages.
    length: usize,
    spare: Mutex<Vec<Arc<Mapping>>>,
}

impl MemoryImage {
    /// The image of segments, each with its address in a memory of `length` bytes; `None` if they are too few bytes to need one.
    pub fn new(segments: &[(usize, &[u8])], length: usize) -> Option<Self> {
        let start = segments.iter().map(|&(address, _)| address).min()? / page_size() * page_size();
        let end = segments.iter().map(|&(address, bytes)| address + bytes.len()).max()?.next_multiple_of(page_size());
        if end - start <= SMALL || segments.iter().map(|(_, bytes)| bytes.len()).sum::<usize>() < (end - start) / 4 {
            return None;
        }
        let file = super::memory_file("patchpoint-data", end - start).ok()?;
        segments.iter().try_for_each(|&(address, bytes)| file.write_all_at(bytes, (address - start) as u64)).ok()?;
        let contents = Mapping::new(end - start, ProtFlags::READ, MapFlags::SHARED, Some(&file)).ok()?;
        Some(Self {
            file,
            contents,
            range: start..end,
            length: length.next_multiple_of(page_size()),
            spare: Mutex::default(),
        })
    }

    /// A mapping of at least this size that is like a new one with this image.
    pub(super) fn spare(&self, size: usize) -> Option<Arc<Mapping>> {
        lock(&self.spare).pop_if(|mapping| mapping.len() >= size)
    }

    /// Gives a memory that is all zeros its first contents, and tells whether that could be done.
    ///
    /// # Safety
    /// So many bytes at `start` must be open, and only reached through raw pointers.
    pub(super) unsafe fn map_at(&self, start: *mut u8, length: usize) -> bool {
        assert_eq!(length.next_multiple_of(page_size()), self.length);
        let (access, flags) = (ProtFlags::READ | ProtFlags::WRITE, MapFlags::PRIVATE | MapFlags::FIXED);
        // SAFETY: the caller's. The range is within the length.
        unsafe { mm::mmap(start.add(self.range.start).cast(), self.range.len(), access, flags, &self.file, 0).is_ok() }
    }

    /// Keeps a mapping for the next memory, if that is worth it.
    ///
    /// # Safety
    /// It must have started from this image, have so many bytes open after its lead, and be of no more use to anyone.
    pub(super) unsafe fn take_back(&self, mapping: &Arc<Mapping>, open: usize) {
        let start = mapping.start().wrapping_add(LEAD);
        if open > LARGEST_KEPT || lock(&self.spare).len() >= MOST_SPARE {
            return;
        }
        // SAFETY: the page is open.
        unsafe { start.add(self.range.start).write_volatile(0) };
        // That write must show, or the map is an emulator's, and one instance's data could reach the next.
        let is_credible =
            |pages: &Vec<usize>| pages.contains(&self.range.start) && pages.len() <= MOST_WRITTEN / page_size();
        let Some(written) = own_pages(start, open).filter(is_credible) else { return };
        for offset in written {
            // SAFETY: the page is open, and the contents cover the range.
            unsafe {
                match self.range.contains(&offset) {
                    true => start
                        .add(offset)
                        .copy_from_nonoverlapping(self.contents.start().add(offset - self.range.start), page_size()),
                    false => start.add(offset).write_bytes(0, page_size()),
                }
            }
        }
        if open == self.length
            // SAFETY: nothing uses what the memory grew by.
            || unsafe { mapping.protect(LEAD + self.length..LEAD + open, MprotectFlags::empty()) }.is_ok()
        {
            lock(&self.spare).push(mapping.clone());
        }
    }
}

/// The offsets of the pages that are neither the file's nor untouched. The map is opened each time, since after `fork` an old descriptor
/// would tell of the parent.
fn own_pages(start: *mut u8, length: usize) -> Option<Vec<usize>> {
    let mut entries = vec![0; length / page_size() * size_of::<u64>()];
    File::open("/proc/self/pagemap")
        .ok()?
        .read_exact_at(&mut entries, (start.addr() / page_size() * size_of::<u64>()) as u64)
        .ok()?;
    let is_own = |entry: u64| entry & (PRESENT | SWAPPED) != 0 && entry & OF_A_FILE == 0;
    let entries = entries.as_chunks().0.iter().zip((0..).step_by(page_size()));
    Some(entries.filter(|&(&entry, _)| is_own(u64::from_ne_bytes(entry))).map(|(_, offset)| offset).collect())
}

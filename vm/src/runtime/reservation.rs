//! The address space of guarded memories, and the images that fill them.

use std::fs::File;
use std::io;
use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::sync::Mutex;

use super::Mapping;
use crate::engine::lock;

/// What an address and an offset of 32 bits each can reach, with the widest access.
pub(crate) const RESERVATION: usize = (8 << 30) + (64 << 10);

/// A huge page saves faults and misses in the TLB, but is zeroed whole, which a small program would not earn back.
const SMALL_PAGES_UNTIL: usize = 4 << 20;

/// Up to this size, zeroing a memory costs less than the system calls that would replace it, and copying its data less
/// than mapping them.
const SMALL: usize = 256 << 10;

const MOST_SPARE: usize = 16;

/// Reservations that are all zeros again, each with how many of its bytes are open.
static SPARE: Mutex<Vec<(Mapping, usize)>> = Mutex::new(Vec::new());

/// Address space for a memory of at most `largest` bytes, with the first `length` open.
pub(super) fn reserve(length: usize, largest: usize) -> io::Result<Mapping> {
    let mut spare = lock(&SPARE);
    if let Some(position) = spare.iter().rposition(|(mapping, open)| *open == length && mapping.len() >= largest) {
        return Ok(spare.remove(position).0);
    }
    drop(spare);
    let mapping = Mapping::reserve(RESERVATION.max(largest))?;
    mapping.prefer_huge_pages(SMALL_PAGES_UNTIL..mapping.len());
    mapping.open(0..length).map(|()| mapping)
}

/// Takes back a reservation that nothing uses any more.
pub(super) fn release(mapping: Mapping, length: usize) {
    if length <= SMALL {
        // SAFETY: these bytes are open.
        unsafe { mapping.start().write_bytes(0, length) };
        let mut spare = lock(&SPARE);
        let oldest = (spare.len() == MOST_SPARE).then(|| spare.remove(0));
        spare.push((mapping, length));
        drop((spare, oldest));
    }
}

/// A memory's first contents, as a file that its instances share until they write.
pub(crate) struct Image {
    file: File,
    /// The whole pages that have data.
    range: Range<usize>,
}

impl Image {
    /// The image of segments, each with its address; `None` if they are too few bytes to need one.
    pub(super) fn new(segments: &[(usize, &[u8])]) -> Option<Self> {
        const PAGE: usize = 4096;
        let start = segments.iter().map(|&(address, _)| address).min()? / PAGE * PAGE;
        let end = segments.iter().map(|&(address, bytes)| address + bytes.len()).max()?.next_multiple_of(PAGE);
        if end - start <= SMALL || segments.iter().map(|(_, bytes)| bytes.len()).sum::<usize>() < (end - start) / 4 {
            return None;
        }
        let file = File::from(rustix::fs::memfd_create("patchpoint-data", rustix::fs::MemfdFlags::CLOEXEC).ok()?);
        file.set_len((end - start) as u64).ok()?;
        segments.iter().try_for_each(|&(address, bytes)| file.write_all_at(bytes, (address - start) as u64)).ok()?;
        Some(Self { file, range: start..end })
    }

    /// Puts it in a memory that is all zeros, and large enough.
    pub(super) fn place(&self, mapping: &Mapping) -> io::Result<()> {
        mapping.overlay(self.range.clone(), &self.file)
    }
}

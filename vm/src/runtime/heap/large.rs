//! Large objects, each an allocation of its own with its mark before it.
//!
//! The system's allocator unmaps big allocations, and each page of the next then costs a fault. So a few dead ones are kept until the
//! next collection, for a program that makes arrays of one size over and over.

use std::alloc::{self, Layout};
use std::collections::BTreeMap;
use std::ops::Range;

/// The room for the mark, which keeps elements aligned for vectors.
const PREFIX: usize = 16;

/// An allocation of at least this size is whole pages, and may be kept. All that are kept take at most that much.
const LEAST_SPARE: usize = 64 << 10;
const MOST_SPARE: usize = 8 << 20;
const PAGE: usize = 4 << 10;

#[derive(Default)]
pub(super) struct Large {
    /// By the address of the object.
    objects: BTreeMap<usize, Allocation>,
    occupied: u64,
    spare: Vec<Allocation>,
}

struct Allocation(*mut u8, Layout);

impl Drop for Allocation {
    fn drop(&mut self) {
        // SAFETY: it was allocated with this layout, and its object cannot be reached.
        unsafe { alloc::dealloc(self.0, self.1) };
    }
}

/// Marks an object, and tells whether that is new.
///
/// # Safety
/// `address` must be that of a large object.
pub(super) unsafe fn mark(address: usize) -> bool {
    // SAFETY: the mark is the first byte of the object's allocation.
    unsafe { std::ptr::with_exposed_provenance_mut::<u8>(address - PREFIX).replace(1) == 0 }
}

impl Large {
    pub fn occupied(&self) -> u64 {
        self.occupied
    }

    /// What it has from the system.
    pub fn footprint(&self) -> u64 {
        self.occupied + self.spare.iter().map(|allocation| allocation.1.size() as u64).sum::<u64>()
    }

    pub fn release_spare(&mut self) {
        self.spare.clear();
    }

    /// The address of `size` zeroed bytes, if the system has them.
    pub fn allocate(&mut self, size: u64) -> Option<usize> {
        let size = usize::try_from(size).ok()?.checked_add(PREFIX)?;
        let size = if size < LEAST_SPARE { size } else { size.checked_next_multiple_of(PAGE)? };
        let layout = Layout::from_size_align(size, PREFIX).ok()?;
        let allocation = match self.spare.iter().position(|spare| spare.1 == layout) {
            Some(position) => {
                // SAFETY: these are the allocation's bytes, and its object is dead.
                unsafe { self.spare[position].0.write_bytes(0, size) };
                self.spare.swap_remove(position)
            }
            None => Allocation(crate::sys::allocate_zeroed(layout)?.as_ptr(), layout),
        };
        let address = allocation.0.expose_provenance() + PREFIX;
        self.objects.insert(address, allocation);
        self.occupied += layout.size() as u64;
        Some(address)
    }

    /// The start of the object that has this address within it, if there is one.
    pub fn find(&self, address: usize) -> Option<usize> {
        let (&start, Allocation(_, layout)) = self.objects.range(..=address).next_back()?;
        (address - start < layout.size() - PREFIX).then_some(start)
    }

    /// The addresses of the objects that are marked, each as of when it is given.
    pub fn marked(&self) -> impl Iterator<Item = usize> {
        // SAFETY: the mark is the first byte of each allocation.
        self.objects.iter().filter(|(_, allocation)| unsafe { allocation.0.read() } != 0).map(|(&address, _)| address)
    }

    /// The addresses that each object takes.
    pub fn extents(&self) -> impl Iterator<Item = Range<usize>> {
        self.objects.iter().map(|(&start, allocation)| start..start + allocation.1.size() - PREFIX)
    }

    pub fn clear_marks(&mut self) {
        // SAFETY: the mark is the first byte of each allocation.
        self.objects.values().for_each(|allocation| unsafe { allocation.0.write(0) });
    }

    /// Frees the objects that are not marked.
    pub fn sweep(&mut self) {
        self.release_spare();
        let mut room = MOST_SPARE;
        // SAFETY: the mark is the first byte of each allocation.
        for (_, dead) in self.objects.extract_if(.., |_, allocation| unsafe { allocation.0.read() == 0 }) {
            if (LEAST_SPARE..=room).contains(&dead.1.size()) {
                room -= dead.1.size();
                self.spare.push(dead);
            }
        }
        self.occupied = self.objects.values().map(|allocation| allocation.1.size() as u64).sum();
    }
}

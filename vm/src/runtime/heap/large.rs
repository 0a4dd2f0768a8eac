//! Large objects, each an allocation of its own with its mark before it.

use std::alloc::{self, Layout};
use std::collections::BTreeMap;
use std::ops::Range;

/// The room for the mark, which keeps elements aligned for vectors.
const PREFIX: usize = 16;

#[derive(Default)]
pub(super) struct Large {
    /// By the address of the object.
    objects: BTreeMap<usize, Allocation>,
    occupied: u64,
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

    /// The address of `size` zeroed bytes, if the system has them.
    pub fn allocate(&mut self, size: u64) -> Option<usize> {
        let layout = Layout::from_size_align(usize::try_from(size).ok()?.checked_add(PREFIX)?, PREFIX).ok()?;
        let start = crate::sys::allocate_zeroed(layout)?.as_ptr();
        let address = start.expose_provenance() + PREFIX;
        self.objects.insert(address, Allocation(start, layout));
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
        // SAFETY: the mark is the first byte of each allocation.
        self.objects.retain(|_, allocation| unsafe { allocation.0.read() != 0 });
        self.occupied = self.objects.values().map(|allocation| allocation.1.size() as u64).sum();
    }
}

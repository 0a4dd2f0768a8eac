//! Allocations whose size a program chooses.
//!
//! Rust ends the process when one of its own allocations fails, however small. So under `ulimit -v` or `-d` a program
//! must be refused while there is still room to unwind it, to report why, and to finish a compilation.

use std::alloc::{self, Layout};
use std::cell::Cell;
use std::ptr::NonNull;

use super::os;

/// Asking the system takes microseconds, so smaller allocations are added up until they come to this.
const ASKED_TOGETHER: usize = 256 << 10;

/// Whether `bytes` more can be taken and leave the process room to work in.
pub(crate) fn can_spare(bytes: usize) -> bool {
    thread_local! {
        static UNASKED: Cell<usize> = const { Cell::new(0) };
    }
    let unasked = UNASKED.get().saturating_add(bytes);
    let is_spare = unasked < ASKED_TOGETHER || os::leaves_headroom(bytes);
    UNASKED.set(if unasked >= ASKED_TOGETHER && is_spare { 0 } else { unasked.min(ASKED_TOGETHER) });
    is_spare
}

/// Memory from the global allocator, if it [can be spared](can_spare) and the layout is not empty.
pub(crate) fn allocate(layout: Layout) -> Option<NonNull<u8>> {
    // SAFETY: the layout is not empty.
    (layout.size() > 0 && can_spare(layout.size())).then(|| NonNull::new(unsafe { alloc::alloc(layout) }))?
}

/// The same, full of zeros. Large ones touch no page.
pub(crate) fn allocate_zeroed(layout: Layout) -> Option<NonNull<u8>> {
    // SAFETY: the layout is not empty.
    (layout.size() > 0 && can_spare(layout.size())).then(|| NonNull::new(unsafe { alloc::alloc_zeroed(layout) }))?
}

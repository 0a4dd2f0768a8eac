//! The memory of the interpreters' stack: megabytes of zeros, of which most stores touch a few pages.
//!
//! On Linux it is mapped. Once glibc's allocator has been given back one block of that size, it serves the next from its
//! heap and writes every zero, which would make each store slow to start and wholly resident.

pub(super) use system::StackSpace;

#[cfg(target_os = "linux")]
mod system {
    use std::sync::Mutex;

    use crate::engine::lock;
    use crate::runtime::Mapping;

    /// So many bytes are zeroed by hand, which costs less than the faults that would bring them back.
    const KEPT: usize = 32 << 10;

    const MOST_SPARE: usize = 16;

    /// Stacks that are all zeros again.
    static SPARE: Mutex<Vec<Mapping>> = Mutex::new(Vec::new());

    pub(in crate::runtime) struct StackSpace(Option<Mapping>);

    impl StackSpace {
        pub fn new(cells: usize) -> Option<Self> {
            let length = cells.checked_mul(size_of::<u64>())?.max(KEPT);
            let mut spare = lock(&SPARE);
            let reused = spare.iter().rposition(|mapping| mapping.len() == length).map(|at| spare.remove(at));
            drop(spare);
            reused.or_else(|| Mapping::for_stack(length).ok()).map(|mapping| Self(Some(mapping)))
        }

        pub fn start(&self) -> *mut u64 {
            self.0.as_ref().expect("it is not dropped yet").start().cast()
        }
    }

    impl Drop for StackSpace {
        fn drop(&mut self) {
            // SAFETY: nothing uses the stack any more, and it has at least these bytes.
            let cleared = self.0.take().filter(|mapping| unsafe {
                mapping.start().write_bytes(0, KEPT);
                mapping.clear_from(KEPT).is_ok()
            });
            let mut spare = lock(&SPARE);
            spare.extend(cleared);
            let oldest = (spare.len() > MOST_SPARE).then(|| spare.remove(0));
            drop((spare, oldest));
        }
    }
}

#[cfg(not(target_os = "linux"))]
mod system {
    use std::alloc::{self, Layout};
    use std::ptr::NonNull;

    pub(in crate::runtime) struct StackSpace(NonNull<u8>, Layout);

    impl StackSpace {
        pub fn new(cells: usize) -> Option<Self> {
            let layout = Layout::array::<u64>(cells.max(1)).ok()?;
            // SAFETY: the layout is not empty.
            NonNull::new(unsafe { alloc::alloc_zeroed(layout) }).map(|start| Self(start, layout))
        }

        pub fn start(&self) -> *mut u64 {
            self.0.as_ptr().cast()
        }
    }

    impl Drop for StackSpace {
        fn drop(&mut self) {
            // SAFETY: it was allocated with this layout.
            unsafe { alloc::dealloc(self.0.as_ptr(), self.1) };
        }
    }
}

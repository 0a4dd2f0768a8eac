//! What stands in for `linux` on other systems: files are read, and memory comes from the allocator.

use std::alloc::Layout;
use std::fs::File;
use std::io;
use std::ops::Range;
use std::ptr::NonNull;

pub(crate) enum LeasedMapping {}

impl LeasedMapping {
    pub fn new(_: &File, _: u64) -> Option<Self> {
        None
    }

    pub fn bytes(&self) -> &[u8] {
        match *self {}
    }

    pub fn release_pages(&self) {}

    pub fn copy_all() {}
}

pub(crate) struct ZeroedWords(NonNull<u8>, Layout);

impl ZeroedWords {
    pub fn new(units: usize) -> io::Result<Self> {
        let layout = Layout::array::<u64>(units).map_err(io::Error::other)?;
        Ok(Self(super::allocate_zeroed(layout).ok_or(io::ErrorKind::OutOfMemory)?, layout))
    }

    pub fn start(&self) -> *mut u64 {
        self.0.as_ptr().cast()
    }

    pub fn trim(&mut self, _: usize) {}
}

impl Drop for ZeroedWords {
    fn drop(&mut self) {
        // SAFETY: it was allocated with this layout.
        unsafe { std::alloc::dealloc(self.0.as_ptr(), self.1) };
    }
}

pub(super) fn leaves_headroom(_: usize) -> bool {
    true
}

pub(crate) fn prefer_huge_pages(_: *mut u8, _: usize) {}

pub(super) fn avoid_huge_pages(_: Range<usize>) {}

pub(crate) unsafe fn discard(_: Range<usize>) {}

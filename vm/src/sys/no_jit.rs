//! What stands in for `jit` in a build without native code: no address space is reserved, and none is executable.

use std::io;
use std::ops::Range;

use super::TrapRoute;

pub(crate) enum CodeMemory {}

pub(crate) struct CodeWriter<'m>(&'m CodeMemory);

pub(crate) enum Reservation {}

pub(crate) enum MemoryImage {}

impl CodeMemory {
    pub fn new(_: usize, _: TrapRoute) -> io::Result<Self> {
        Err(io::ErrorKind::Unsupported.into())
    }

    pub fn addresses(&self) -> Range<usize> {
        match *self {}
    }

    pub fn writer(&mut self) -> io::Result<CodeWriter<'_>> {
        Ok(CodeWriter(self))
    }
}

impl Drop for CodeWriter<'_> {
    fn drop(&mut self) {}
}

impl CodeWriter<'_> {
    pub fn free(&self) -> Range<usize> {
        match *self.0 {}
    }

    pub fn add_first(&mut self, _: usize, _: &[u8]) {}

    pub fn add_last(&mut self, _: &[u8]) -> usize {
        match *self.0 {}
    }

    pub unsafe fn patch(&mut self, _: usize, _: impl FnOnce(u32) -> u32) {}
}

impl Reservation {
    pub fn new(_: usize, _: usize, _: Option<&std::sync::Arc<MemoryImage>>) -> Option<Self> {
        None
    }

    pub fn start(&self) -> *mut u8 {
        match *self {}
    }

    pub fn grow(&self, _: usize) -> Option<()> {
        match *self {}
    }

    pub fn is_mostly_written(&self, _: Range<usize>) -> bool {
        match *self {}
    }

    pub fn faulting_in(&self, _: Range<usize>) -> fn() {
        match *self {}
    }

    pub fn has_image(&self) -> bool {
        match *self {}
    }
}

impl MemoryImage {
    pub fn new(_: &[(usize, &[u8])], _: usize) -> Option<Self> {
        None
    }
}

pub(crate) fn processor_features() -> Vec<&'static str> {
    Vec::new()
}

pub(crate) fn build_id() -> Option<&'static [u8]> {
    None
}

pub(crate) fn runs_native_code() -> bool {
    false
}

pub(crate) fn allows_file_size(_: u64) -> bool {
    true
}

pub(crate) fn monotonic_nanos() -> u64 {
    0
}

pub(crate) fn show_to_perf(_: &std::fs::File) {}

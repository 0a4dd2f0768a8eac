//! What stands in for `jit` in a build without native code: no address space is reserved.

pub(crate) enum Reservation {}

pub(crate) enum MemoryImage {}

impl Reservation {
    pub fn new(_: usize, _: usize) -> Option<Self> {
        None
    }

    pub fn start(&self) -> *mut u8 {
        match *self {}
    }

    pub fn grow(&self, _: usize) -> Option<()> {
        match *self {}
    }

    pub fn start_from(&self, _: &MemoryImage) -> bool {
        match *self {}
    }
}

impl MemoryImage {
    pub fn new(_: &[(usize, &[u8])]) -> Option<Self> {
        None
    }
}

pub(crate) fn runs_native_code() -> bool {
    false
}

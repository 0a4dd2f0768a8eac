//! Tags and exception objects.
//!
//! An exception is freed when it is caught, unless the program has ever held a reference to it. Then it lives as long as
//! the store.

use std::cell::{Cell, RefCell};

use super::Handle;
use crate::TagType;

/// A tag, which is equal only to itself.
pub(crate) struct TagData(pub TagType);

struct Exception {
    tag: Handle<TagData>,
    payload: Vec<u64>,
    is_kept: bool,
}

/// A store's exceptions. A reference to one is its position plus 1.
#[derive(Default)]
pub(crate) struct Exceptions {
    all: RefCell<Vec<Exception>>,
    free: RefCell<Vec<u64>>,
    /// The one being thrown, or the last that reached the host; 0 if there is none.
    pending: Cell<u64>,
}

impl Exceptions {
    /// A new exception whose payload is this many cells of zeros.
    pub fn create(&self, tag: Handle<TagData>, cells: usize) -> u64 {
        let exception = Exception { tag, payload: vec![0; cells], is_kept: false };
        if let Some(reference) = self.free.borrow_mut().pop() {
            self.with(reference, |old| *old = exception);
            return reference;
        }
        let mut all = self.all.borrow_mut();
        all.push(exception);
        all.len() as u64
    }

    pub fn has_tag(&self, reference: u64, tag: Handle<TagData>) -> bool {
        self.with(reference, |exception| exception.tag == tag)
    }

    pub fn with_payload<R>(&self, reference: u64, visit: impl FnOnce(&mut [u64]) -> R) -> R {
        self.with(reference, |exception| visit(&mut exception.payload))
    }

    pub fn keep(&self, reference: u64) {
        self.with(reference, |exception| exception.is_kept = true);
    }

    pub fn release(&self, reference: u64) {
        if !self.with(reference, |exception| exception.is_kept) {
            self.free.borrow_mut().push(reference);
        }
    }

    pub(super) fn is_pending(&self) -> bool {
        self.pending.get() != 0
    }

    pub(super) fn set_pending(&self, reference: u64) {
        match self.pending.replace(reference) {
            0 => {}
            abandoned => self.release(abandoned),
        }
    }

    pub(super) fn take_pending(&self) -> u64 {
        self.pending.take()
    }

    fn with<R>(&self, reference: u64, visit: impl FnOnce(&mut Exception) -> R) -> R {
        visit(&mut self.all.borrow_mut()[reference as usize - 1])
    }
}

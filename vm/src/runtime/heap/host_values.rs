//! The host's values behind `externref`s. They lie outside the heap, but are collected with it.

use std::any::Any;
use std::cell::Cell;
use std::ptr::NonNull;

use hashbrown::HashSet;

use crate::types::{HOST, Header};

/// What a host's value counts for when a collection is due. Its real weight is hidden from us, and may be a buffer or a
/// file, so this is set to collect after about a thousand.
pub(super) const WEIGHT: u64 = 4096;

#[repr(C)]
pub(crate) struct HostValue {
    header: Header,
    is_marked: Cell<bool>,
    pub value: Box<dyn Any + Send + Sync>,
}

/// The addresses of boxes that it owns.
#[derive(Default)]
pub(super) struct HostValues(HashSet<usize>);

impl HostValue {
    /// # Safety
    /// `reference` must be that of a host's value, which is not collected during `'a`.
    pub unsafe fn of<'a>(reference: u64) -> &'a Self {
        // SAFETY: the caller's.
        unsafe { &*std::ptr::with_exposed_provenance(reference as usize) }
    }

    /// # Safety
    /// The same, and nothing else may reach the value during `'a`.
    pub unsafe fn value_mut<'a>(reference: u64) -> &'a mut (dyn Any + Send + Sync) {
        // SAFETY: the caller's.
        unsafe { &mut *(*std::ptr::with_exposed_provenance_mut::<Self>(reference as usize)).value }
    }

    pub(super) fn mark(&self) {
        self.is_marked.set(true);
    }
}

impl HostValues {
    /// Gives the reference to it.
    pub fn add(&mut self, value: Box<dyn Any + Send + Sync>) -> u64 {
        let value = Box::new(HostValue { header: HOST.header(), is_marked: Cell::new(false), value });
        let address = NonNull::from(Box::leak(value)).expose_provenance().get();
        self.0.insert(address);
        address as u64
    }

    pub fn contains(&self, address: usize) -> bool {
        self.0.contains(&address)
    }

    pub fn weight(&self) -> u64 {
        self.0.len() as u64 * WEIGHT
    }

    pub fn clear_marks(&mut self) {
        // SAFETY: each address is that of a box from `add`.
        self.0.iter().for_each(|&address| unsafe { HostValue::of(address as u64) }.is_marked.set(false));
    }

    /// Takes out those that are not marked.
    #[allow(clippy::vec_box, reason = "they are in boxes already")]
    pub fn sweep(&mut self) -> Vec<Box<HostValue>> {
        // SAFETY: each address is that of a box from `add`, and is removed as its box is made again.
        unsafe {
            let dead = self.0.extract_if(|&address| !HostValue::of(address as u64).is_marked.get());
            dead.map(|address| Box::from_raw(std::ptr::with_exposed_provenance_mut(address))).collect()
        }
    }
}

impl Drop for HostValues {
    fn drop(&mut self) {
        self.clear_marks();
        self.sweep();
    }
}

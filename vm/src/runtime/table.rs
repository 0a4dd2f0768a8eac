//! Tables of references.

use std::cell::{Cell, RefCell};
use std::ops::Range;

use super::{FunctionReference, Handle};
use crate::error::bail;
use crate::types::Limits;
use crate::{Result, TableType, Trap};

/// The most elements that a table may have, as on the web.
const MOST_ELEMENTS: u64 = 10_000_000;

pub(crate) struct TableData {
    /// The address and the length of `elements`, for compiled code.
    pub entries: Cell<*const u64>,
    pub length: Cell<u64>,
    elements: RefCell<Vec<u64>>,
    declared: TableType,
}

impl TableData {
    pub fn new(ty: &TableType, fill: u64) -> Result<Self> {
        if ty.minimum() > ty.maximum().unwrap_or(u64::MAX).min(MOST_ELEMENTS) {
            bail!("a table of {} elements exceeds its maximum or the limit of {MOST_ELEMENTS}", ty.minimum());
        }
        let elements = vec![fill; ty.minimum() as usize];
        let (entries, length) = (Cell::new(elements.as_ptr()), Cell::new(ty.minimum()));
        Ok(Self { entries, length, elements: RefCell::new(elements), declared: ty.clone() })
    }

    pub fn ty(&self) -> TableType {
        TableType { limits: Limits { minimum: self.length.get(), ..self.declared.limits }, ..self.declared.clone() }
    }

    #[inline(always)]
    pub fn get(&self, index: u64) -> Result<u64, Trap> {
        if index >= self.length.get() {
            return Err(Trap::TableOutOfBounds);
        }
        // SAFETY: `entries` and `length` describe `elements`, and are renewed whenever that may have moved.
        Ok(unsafe { self.entries.get().add(index as usize).read() })
    }

    /// The function that an indirect call finds at `index`. Validation lets only a table of functions be asked.
    #[inline(always)]
    pub fn function(&self, index: u64) -> Result<Handle<FunctionReference>, Trap> {
        // SAFETY: each element of a table of functions is a function reference or null.
        unsafe { Handle::from_bits(self.get(index)?) }.ok_or(Trap::IndirectCallToNull)
    }

    /// Adds `count` elements, and gives the old number.
    pub fn grow(&self, count: u64, fill: u64) -> Option<u64> {
        let old = self.length.get();
        let most = self.declared.maximum().unwrap_or(u64::MAX).min(MOST_ELEMENTS);
        let new = old.checked_add(count).filter(|&new| new <= most)?;
        let mut elements = self.elements.borrow_mut();
        elements.try_reserve(count as usize).ok()?;
        elements.resize(new as usize, fill);
        self.entries.set(elements.as_ptr());
        self.length.set(new);
        Some(old)
    }

    /// Sets `count` elements from `start`, each to what `element` gives for its position among them.
    pub fn write(&self, start: u64, count: u64, mut element: impl FnMut(usize) -> u64) -> Result<(), Trap> {
        let range = self.range(start, count)?;
        self.change(|elements| {
            (0..).zip(&mut elements[range]).for_each(|(position, entry)| *entry = element(position))
        });
        Ok(())
    }

    pub fn copy(&self, to: u64, source: &Self, from: u64, count: u64) -> Result<(), Trap> {
        let (to, from) = (self.range(to, count)?, source.range(from, count)?);
        if std::ptr::eq(self, source) {
            self.change(|elements| elements.copy_within(from, to.start));
        } else {
            self.change(|elements| elements[to].copy_from_slice(&source.elements.borrow()[from]));
        }
        Ok(())
    }

    pub fn each_element(&self, visit: impl FnMut(u64)) {
        self.elements.borrow().iter().copied().for_each(visit);
    }

    fn change(&self, change: impl FnOnce(&mut [u64])) {
        let mut elements = self.elements.borrow_mut();
        change(&mut elements);
        self.entries.set(elements.as_ptr());
    }

    fn range(&self, start: u64, count: u64) -> Result<Range<usize>, Trap> {
        let end = start.checked_add(count).filter(|&end| end <= self.length.get()).ok_or(Trap::TableOutOfBounds)?;
        Ok(start as usize..end as usize)
    }
}

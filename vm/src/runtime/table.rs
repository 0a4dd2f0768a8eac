//! Tables of references.
//!
//! A large program lists thousands of functions in its table, and a short run calls few of them. So such a list is only
//! noted, and an entry is filled in when it is first read. All are, before any is written or native code runs.

use std::alloc::Layout;
use std::cell::{Cell, RefCell};
use std::ops::Range;

use super::flat_table::FlatTable;
use super::{Context, FunctionReference, Handle, address_of, part_at};
use crate::error::bail;
use crate::sys::{allocate_zeroed, can_spare};
use crate::types::Limits;
use crate::{Result, TableType, Trap};

/// The most elements that a table may have, as on the web.
const MOST_ELEMENTS: u64 = 10_000_000;

pub(crate) struct TableData {
    /// The address and the length of `elements`, for compiled code, which also writes there.
    pub entries: Cell<*mut u64>,
    pub length: Cell<u64>,
    pub flat: Cell<FlatTable>,
    elements: RefCell<Vec<u64>>,
    declared: TableType,
    /// While there is one, a null entry may be one that is not filled in yet.
    pending: RefCell<Option<Pending>>,
}

/// An instance's element segment, which is a list of functions, and where in the table it goes.
pub(super) struct Pending {
    pub context: Handle<Context>,
    pub functions: Handle<[u32]>,
    pub start: u64,
}

impl TableData {
    pub fn check_size(ty: &TableType) -> Result<()> {
        let count = ty.minimum();
        if count > MOST_ELEMENTS {
            bail!("a table of {count} elements exceeds the limit on a table's size, {MOST_ELEMENTS}");
        } else if ty.maximum().is_some_and(|maximum| count > maximum) {
            bail!("a table of {count} elements exceeds its maximum");
        }
        Ok(())
    }

    /// A table of a type whose size was [checked](TableData::check_size).
    pub fn new(ty: &TableType, fill: u64) -> Result<Self> {
        let count = ty.minimum();
        let Some(mut elements) = nulls(count as usize) else { bail!("cannot allocate a table of {count} elements") };
        if fill != 0 {
            elements.fill(fill);
        }
        let (entries, length) = (Cell::new(elements.as_mut_ptr()), Cell::new(ty.minimum()));
        Ok(Self {
            entries,
            length,
            flat: Cell::new(FlatTable::NONE),
            elements: RefCell::new(elements),
            declared: ty.clone(),
            pending: RefCell::new(None),
        })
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
        Ok(match unsafe { self.entries.get().add(index as usize).read() } {
            0 => self.fill_in(index),
            entry => entry,
        })
    }

    /// Notes a segment for a table that is all null.
    pub(super) fn defer(&self, pending: Pending) -> Result<(), Trap> {
        self.range(pending.start, pending.functions.len() as u64)?;
        self.pending.replace(Some(pending));
        Ok(())
    }

    /// What a null entry stands for.
    #[cold]
    #[inline(never)]
    fn fill_in(&self, index: u64) -> u64 {
        let Some(Pending { context, functions, start }) = &*self.pending.borrow() else { return 0 };
        let Some(&function) = index.checked_sub(*start).and_then(|position| functions.get(position as usize)) else {
            return 0;
        };
        let entry = address_of(context.function_reference(function));
        self.change(index as usize..index as usize + 1, |elements| elements[index as usize] = entry);
        entry
    }

    /// Fills in all the entries.
    pub(super) fn settle(&self) {
        if let Some(Pending { context, functions, start }) = self.pending.take() {
            let entries = functions.iter().map(|&function| address_of(context.function_reference(function)));
            self.change(start as usize..start as usize + functions.len(), |elements| {
                elements[start as usize..].iter_mut().zip(entries).for_each(|(place, entry)| *place = entry)
            });
        }
    }

    /// The function that an indirect call finds at `index`.
    ///
    /// # Safety
    /// It must be a table of functions.
    #[inline(always)]
    pub unsafe fn function(&self, index: u64) -> Result<&FunctionReference, Trap> {
        // SAFETY: each element of such a table is null, or a function reference of the same store.
        unsafe { part_at(self.get(index)?) }.ok_or(Trap::IndirectCallToNull)
    }

    /// Adds `count` elements, and gives the old number.
    pub fn grow(&self, count: u64, fill: u64) -> Option<u64> {
        let old = self.length.get();
        let new = self.has_room_for(count).then(|| old + count)?;
        let mut elements = self.elements.borrow_mut();
        if new as usize > elements.capacity() {
            can_spare(2 * new as usize * size_of::<u64>()).then(|| elements.try_reserve(count as usize).ok())??;
        }
        elements.resize(new as usize, fill);
        self.entries.set(elements.as_mut_ptr());
        self.length.set(new);
        Some(old)
    }

    /// Whether its type and the limit on a table's size allow this many more elements.
    pub fn has_room_for(&self, count: u64) -> bool {
        let most = self.declared.maximum().unwrap_or(u64::MAX).min(MOST_ELEMENTS);
        self.length.get().checked_add(count).is_some_and(|new| new <= most)
    }

    /// Sets `count` elements from `start`, each to what `element` gives for its position among them.
    pub fn write(&self, start: u64, count: u64, mut element: impl FnMut(usize) -> u64) -> Result<(), Trap> {
        let range = self.range(start, count)?;
        self.settle();
        self.change(range.clone(), |elements| {
            (0..).zip(&mut elements[range]).for_each(|(position, entry)| *entry = element(position))
        });
        Ok(())
    }

    pub fn fill(&self, start: u64, count: u64, element: u64) -> Result<(), Trap> {
        let range = self.range(start, count)?;
        self.settle();
        self.change(0..0, |elements| elements[range.clone()].fill(element));
        self.flat.get().fill(range, element);
        Ok(())
    }

    pub fn copy(&self, to: u64, source: &Self, from: u64, count: u64) -> Result<(), Trap> {
        let (to, from) = (self.range(to, count)?, source.range(from, count)?);
        [self, source].into_iter().for_each(Self::settle);
        if std::ptr::eq(self, source) {
            let is_repeated = self.flat.get().copy_within(from.clone(), to.start);
            self.change(if is_repeated { 0..0 } else { to.clone() }, |elements| elements.copy_within(from, to.start));
        } else {
            self.change(to.clone(), |elements| elements[to].copy_from_slice(&source.elements.borrow()[from]));
        }
        Ok(())
    }

    pub fn each_element(&self, visit: impl FnMut(u64)) {
        self.elements.borrow().iter().copied().for_each(visit);
    }

    /// Changes some elements, and repeats those in `range` in the flat table.
    fn change(&self, range: Range<usize>, change: impl FnOnce(&mut [u64])) {
        let mut elements = self.elements.borrow_mut();
        change(&mut elements);
        self.flat.get().write(range.start, &elements[range]);
        self.entries.set(elements.as_mut_ptr());
    }

    fn range(&self, start: u64, count: u64) -> Result<Range<usize>, Trap> {
        let end = start.checked_add(count).filter(|&end| end <= self.length.get()).ok_or(Trap::TableOutOfBounds)?;
        Ok(start as usize..end as usize)
    }
}

/// `vec![0; count]`, which touches no page, but without ending the process if there is no room.
fn nulls(count: usize) -> Option<Vec<u64>> {
    if count == 0 {
        return Some(Vec::new());
    }
    // SAFETY: the layout is that of a vector with this capacity. Zeros are numbers.
    unsafe {
        let start = allocate_zeroed(Layout::array::<u64>(count).ok()?)?;
        Some(Vec::from_raw_parts(start.as_ptr().cast(), count, count))
    }
}

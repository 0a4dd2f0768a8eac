//! A copy of an instance's first table in its context, from which native code makes an indirect call in two loads.
//!
//! [`patchpoint_optimizer::layout::Layout::flat_keys`] has the format. The copy has the entries that the table had at first, and
//! every write of one of those is repeated here, by the runtime or by native code.

use std::ops::Range;
use std::{ptr, slice};

use super::{Context, FunctionReference, part_at};
use crate::HeapType;
use crate::module::{Decoded, Item};

/// A longer table has no copy, since each instance would pay for it.
const LONGEST: u64 = 1 << 17;

/// Where a table's copy is. Native code reads it.
#[derive(Clone, Copy)]
#[repr(C)]
pub(crate) struct FlatTable {
    pub keys: *mut u64,
    /// 0 if there is no copy.
    pub length: u64,
    pub owner: *const Context,
}

impl FlatTable {
    pub(super) const NONE: Self = Self { keys: ptr::null_mut(), length: 0, owner: ptr::null() };

    /// How many entries the copy has in each instance of a module.
    pub(super) fn length_in(module: &Decoded) -> u32 {
        let is_own = !module.imports.iter().any(|import| matches!(import.item, Item::Table(_)));
        let first = module.tables.first().filter(|ty| is_own && ty.element().heap_type().top() == HeapType::Func);
        first.map(|ty| ty.minimum()).filter(|&length| length <= LONGEST).unwrap_or(0) as u32
    }

    /// Repeats the write of the table's entries from `start` on.
    pub(super) fn write(self, start: usize, entries: &[u64]) {
        let indices = start..self.length as usize;
        indices.zip(entries).for_each(|(index, &entry)| self.fill(index..index + 1, entry));
    }

    /// Repeats a copy within the table if it has all the entries, and tells whether it did.
    pub(super) fn copy_within(self, from: Range<usize>, to: usize) -> bool {
        let (length, count) = (self.length as usize, from.len());
        let has_all = count > 0 && from.end.max(to + count) <= length;
        for list in [0, length].into_iter().filter(|_| has_all) {
            // SAFETY: both ranges are within that list.
            unsafe { ptr::copy(self.keys.add(list + from.start), self.keys.add(list + to), count) };
        }
        has_all
    }

    /// Repeats the write of entries that are all one.
    #[inline]
    pub(super) fn fill(self, indices: Range<usize>, entry: u64) {
        let count = indices.end.min(self.length as usize).saturating_sub(indices.start);
        if count > 0 {
            // SAFETY: only a table of functions has a copy, and its store keeps the owner, which has room for both lists.
            unsafe {
                let own = part_at::<FunctionReference>(entry).filter(|it| it.function_in(&*self.owner).is_some());
                let (key, function) = own.map_or((0, 0), |it| (it.key(), it.function.expose_provenance() as u64));
                slice::from_raw_parts_mut(self.keys.add(indices.start), count).fill(key);
                slice::from_raw_parts_mut(self.keys.add(self.length as usize + indices.start), count).fill(function);
            }
        }
    }
}

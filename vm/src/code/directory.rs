//! Where each function has its bytes, in a run of bytes that holds something for some of a module's functions.

use std::ops::Range;

use serde::{Deserialize, Serialize};

/// Each function, in order, and where its bytes end.
#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Directory(Vec<(u32, u64)>);

impl Directory {
    /// Notes that the bytes from the last function's up to `end` are those of this one, whose index is higher.
    pub fn add(&mut self, function: u32, end: usize) {
        debug_assert!(self.0.last().is_none_or(|&(last, _)| last < function));
        self.0.push((function, end as u64));
    }

    pub fn find(&self, function: u32) -> Option<Range<usize>> {
        Some(self.range(self.0.binary_search_by_key(&function, |&(own, _)| own).ok()?))
    }

    pub fn iter(&self) -> impl Iterator<Item = (u32, Range<usize>)> {
        self.0.iter().enumerate().map(|(position, &(function, _))| (function, self.range(position)))
    }

    fn range(&self, position: usize) -> Range<usize> {
        position.checked_sub(1).map_or(0, |before| self.0[before].1) as usize..self.0[position].1 as usize
    }
}

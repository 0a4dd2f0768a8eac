//! A table that follows a walk of the dominator tree.

use std::ops::Index;

use crate::ir::{Id, IdVec};

/// A table in which what a block sets lasts for as long as the walk stays among the blocks that it dominates.
pub struct Scoped<I, T> {
    table: IdVec<I, T>,
    /// What each setting overwrote.
    overwritten: Vec<(I, T)>,
    /// The length of `overwritten` on entry to the block at each depth.
    marks: Vec<usize>,
}

impl<I: Id, T: Copy> Scoped<I, T> {
    /// Starts from `table`.
    pub fn new(table: IdVec<I, T>) -> Self {
        Self { overwritten: Vec::with_capacity(table.len().min(256)), marks: Vec::with_capacity(64), table }
    }

    /// Goes on to the next block of a preorder, which is at this depth.
    #[inline]
    pub fn enter(&mut self, depth: u32) {
        if let Some(&mark) = self.marks.get(depth as usize) {
            self.overwritten.drain(mark..).rev().for_each(|(key, item)| self.table[key] = item);
            self.marks.truncate(depth as usize);
        }
        self.marks.push(self.overwritten.len());
    }

    /// An entry, unless its key is newer than the table.
    #[inline]
    pub fn get(&self, key: I) -> Option<T> {
        self.table.get(key.index()).copied()
    }

    /// Sets an entry until the walk leaves the current block behind.
    #[inline]
    pub fn set(&mut self, key: I, item: T) {
        self.overwritten.push((key, std::mem::replace(&mut self.table[key], item)));
    }

    /// Sets an entry for the rest of the walk.
    #[inline]
    pub fn set_for_good(&mut self, key: I, item: T) {
        self.table[key] = item;
    }
}

impl<I: Id, T> Index<I> for Scoped<I, T> {
    type Output = T;
    #[inline]
    fn index(&self, key: I) -> &T {
        &self.table[key]
    }
}

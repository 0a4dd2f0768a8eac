//! A table that follows a walk of the dominator tree.

use std::ops::Index;

use crate::ir::{Id, IdVec};

/// The settings that most walks have in force at once.
const FIRST_ROOM: usize = 64;

/// A table in which what a block sets lasts for as long as the walk stays among the blocks that it dominates.
pub struct Scoped<I, T> {
    table: IdVec<I, T>,
    /// What each setting overwrote, and the depth of its block.
    overwritten: Vec<(I, T, u32)>,
    depth: u32,
}

impl<I: Id, T: Copy> Scoped<I, T> {
    /// Starts from `table`.
    pub fn new(table: IdVec<I, T>) -> Self {
        Self { overwritten: Vec::with_capacity(table.len().min(FIRST_ROOM)), depth: 0, table }
    }

    /// Goes on to the next block of a preorder, which is at this depth.
    #[inline]
    pub fn enter(&mut self, depth: u32) {
        while let Some((key, item, _)) = self.overwritten.pop_if(|(.., set_at)| *set_at >= depth) {
            self.table[key] = item;
        }
        self.depth = depth;
    }

    /// An entry, unless its key is newer than the table.
    #[inline]
    pub fn get(&self, key: I) -> Option<T> {
        self.table.get(key.index()).copied()
    }

    /// Sets an entry until the walk leaves the current block behind.
    #[inline]
    pub fn set(&mut self, key: I, item: T) {
        self.overwritten.push((key, std::mem::replace(&mut self.table[key], item), self.depth));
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

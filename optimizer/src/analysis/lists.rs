//! Many short lists in two allocations.

use std::marker::PhantomData;
use std::ops::Index;

use crate::ir::Id;

/// A list of `T` for each `I`.
pub struct Lists<I, T> {
    starts: Vec<u32>,
    items: Vec<T>,
    key: PhantomData<I>,
}

impl<I: Id, T: Copy> Lists<I, T> {
    /// The lists of the ids from 0 on.
    pub fn in_order(lists: impl ExactSizeIterator<Item = impl Iterator<Item = T>>) -> Self {
        let (mut starts, mut items) = (Vec::with_capacity(lists.len() + 1), Vec::with_capacity(2 * lists.len()));
        starts.push(0);
        for list in lists {
            items.extend(list);
            starts.push(items.len() as u32);
        }
        Self { starts, items, key: PhantomData }
    }

    /// Sorts `pairs` into a list for each of `keys` ids. Each list keeps the order of its pairs.
    pub fn new(keys: usize, pairs: &[(I, T)]) -> Self {
        let mut starts = vec![0u32; keys + 1];
        for (key, _) in pairs {
            starts[key.index()] += 1;
        }
        let mut total = 0;
        for start in &mut starts {
            total += *start;
            *start = total;
        }
        let mut items: Vec<T> = pairs.iter().map(|&(_, item)| item).collect();
        for &(key, item) in pairs.iter().rev() {
            starts[key.index()] -= 1;
            items[starts[key.index()] as usize] = item;
        }
        Self { starts, items, key: PhantomData }
    }
}

impl<I: Id, T> Index<I> for Lists<I, T> {
    type Output = [T];
    #[inline]
    fn index(&self, key: I) -> &[T] {
        &self.items[self.starts[key.index()] as usize..self.starts[key.index() + 1] as usize]
    }
}

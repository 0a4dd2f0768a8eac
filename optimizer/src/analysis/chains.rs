//! Many short lists that grow at the front, in two allocations.

use crate::ir::{Id, IdVec, id};

id! {
    /// An item of some list.
    Link, "link"
}

/// A list of `T` for each `I`, the newest item first. Unlike [`super::Lists`] it needs no sorting, and no pass over its keys.
pub struct Chains<I, T> {
    newest: IdVec<I, Option<Link>>,
    /// Each item, and the one that was added to its list before it.
    links: IdVec<Link, (T, Option<Link>)>,
}

impl<I: Id, T: Copy> Chains<I, T> {
    /// An empty list for each of `keys` ids, with room for this many `items` in all.
    pub fn new(keys: usize, items: usize) -> Self {
        Self { newest: IdVec::filled(keys, None), links: IdVec::with_capacity(items) }
    }

    /// Puts an item at the front of a list.
    #[inline]
    pub fn add(&mut self, key: I, item: T) {
        let newest = &mut self.newest[key];
        *newest = Some(self.links.add((item, *newest)));
    }

    /// Takes the item at the front of a list.
    pub fn pop(&mut self, key: I) -> Option<T> {
        let (item, earlier) = self.links[self.newest[key]?];
        self.newest[key] = earlier;
        Some(item)
    }

    /// The item at the front of a list.
    #[inline]
    pub fn newest_mut(&mut self, key: I) -> Option<&mut T> {
        self.newest[key].map(|link| &mut self.links[link].0)
    }

    /// The items of a list.
    #[inline]
    pub fn of(&self, key: I) -> impl Iterator<Item = T> {
        let mut next = self.newest[key];
        std::iter::from_fn(move || {
            let (item, earlier) = self.links[next?];
            next = earlier;
            Some(item)
        })
    }

    /// The ids whose lists are not empty, in order.
    pub fn keys(&self) -> impl DoubleEndedIterator<Item = I> {
        self.newest.iter().enumerate().filter(|(_, newest)| newest.is_some()).map(|(index, _)| I::new(index))
    }
}

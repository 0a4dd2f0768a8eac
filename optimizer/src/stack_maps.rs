//! Which slots and registers are live where a collection can start.
//!
//! A *safepoint* is a call of any kind, or an allocation. The collector looks only at the locations that the safepoint's
//! map lists, so a dead slot keeps no object alive. A map may list too much, and a safepoint may have none, which stands
//! for all of its frame and registers: the collector takes any word that points into an object for a reference to it.

/// Where a word is, in a frame or a register.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Root {
    /// This many bytes from the frame pointer, a multiple of 8: above it in bytecode, and below it in native code.
    Frame(u32),
    /// The general register with this number in the processor's encoding.
    Register(u8),
}

/// The maps of one compiled function.
///
/// A map of native code starts with one root for each callee-saved general register, in the order of their numbers: where
/// the *caller's* value of that register is while the call runs. The function's own live values follow.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub struct StackMaps {
    /// In order, the byte offset just past each safepoint's instruction, and where its map ends in `roots`.
    pub safepoints: Vec<(u32, u32)>,
    /// The maps, one after another. A frame offset stands as it is, and a register as twice its number plus 1.
    pub roots: Vec<u32>,
}

impl StackMaps {
    /// Adds the map of the instruction that ends at `offset`, which is beyond all that were added before.
    pub fn add(&mut self, offset: u32, roots: impl IntoIterator<Item = Root>) {
        debug_assert!(self.safepoints.last().is_none_or(|&(last, _)| last < offset));
        self.roots.extend(roots.into_iter().map(|root| match root {
            Root::Frame(bytes) => bytes,
            Root::Register(number) => 2 * u32::from(number) + 1,
        }));
        self.safepoints.push((offset, self.roots.len() as u32));
    }

    /// The map of the instruction that ends at `offset`, if it has one.
    pub fn at(&self, offset: u32) -> Option<impl Iterator<Item = Root>> {
        let index = self.safepoints.binary_search_by_key(&offset, |&(own, _)| own).ok()?;
        let start = index.checked_sub(1).map_or(0, |before| self.safepoints[before].1);
        let roots = &self.roots[start as usize..self.safepoints[index].1 as usize];
        Some(roots.iter().map(|&root| if root % 2 == 0 { Root::Frame(root) } else { Root::Register((root / 2) as u8) }))
    }
}

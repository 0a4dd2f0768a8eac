//! The write barrier's table, which says where a reference may have been written since the last collection.
//!
//! It has a byte for each [`CARD`] bytes of addresses, taken modulo 4 GiB so that no write needs a check. Places that share a card
//! only cost a needless look.

use std::ops::Range;

use patchpoint_optimizer::layout::CARD;

use crate::sys::ZeroedWords;

const COUNT: usize = (u32::MAX / CARD) as usize + 1;

/// Owns the table. Only the pages of the cards that are set take memory.
pub(super) struct CardTable(ZeroedWords);

impl CardTable {
    pub fn new() -> Option<Self> {
        ZeroedWords::new(COUNT / size_of::<u64>()).ok().map(Self)
    }

    pub fn cards(&self) -> Cards {
        Cards(self.0.start().cast())
    }
}

/// The address of a store's table. Invariant: it is used only for the store's objects, and there is a table before the first of those.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub(crate) struct Cards(*mut u8);

impl Cards {
    pub const NONE: Self = Self(std::ptr::null_mut());

    #[inline(always)]
    fn of(self, address: usize) -> *mut u8 {
        self.0.wrapping_add((address as u32 / CARD) as usize)
    }

    /// Notes that a reference was written at an address in an object.
    #[inline(always)]
    pub fn set(self, address: usize) {
        // SAFETY: the type's invariant; and the table has a card for every address.
        unsafe { self.of(address).write(1) };
    }

    /// The same for many.
    #[inline(always)]
    pub fn set_all(self, addresses: Range<usize>) {
        pieces(addresses).for_each(|piece| self.set(piece.start));
    }

    /// The parts of a range of the heap whose cards are set.
    pub(super) fn written(self, addresses: Range<usize>) -> impl Iterator<Item = Range<usize>> {
        // SAFETY: as for `set`.
        pieces(addresses).filter(move |piece| unsafe { self.of(piece.start).read() } != 0)
    }

    pub(super) fn clear(self, addresses: Range<usize>) {
        // SAFETY: as for `set`.
        self.written(addresses).for_each(|piece| unsafe { self.of(piece.start).write(0) });
    }
}

/// A range, cut where a card ends.
#[inline(always)]
fn pieces(Range { start, end }: Range<usize>) -> impl Iterator<Item = Range<usize>> {
    let card = CARD as usize;
    (start / card..end.div_ceil(card)).map(move |index| start.max(index * card)..end.min((index + 1) * card))
}

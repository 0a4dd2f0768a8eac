//! Marks all that can be reached from the roots.
//!
//! References that are yet to be followed wait on a stack. A collection often starts because memory is short, so it must
//! finish even if that stack cannot grow. Then the objects of its older half are marked at once, and their fields are left for
//! later: when the stack is empty, every marked object is looked at again, and so on until no field was left. Each round
//! follows at least a stackful of new fields, and one that leaves nothing has followed every field of every marked object.

use super::blocks::{self, Blocks, LARGEST_SMALL};
use super::cards::Cards;
use super::host_values::HostValue;
use super::large::{self, Large};
use super::object::Object;
use crate::sys::can_spare;
use crate::types::Kind;

/// References wait their turn in a queue of this length, while the processor fetches their objects.
const PREFETCHED: usize = 16;

/// The elements of a large array are followed this many at a time, so that they do not fill the stack.
const SLICE: u32 = 1024;

/// The stack starts with room for this many. It may grow to one for each 64 bytes of the heap, which bounds the rounds.
const LEAST_CAPACITY: usize = 4 * SLICE as usize;

/// So many bytes are taken without asking, from the room that the process keeps for work such as this.
const WITHIN_HEADROOM: usize = 1 << 20;

pub(super) struct Marker {
    pending: Vec<u64>,
    most_pending: usize,
    /// Marked arrays of references, each with the first element that is not followed yet.
    arrays: Vec<(Object, u32)>,
    /// Whether some marked object has fields that nothing will follow.
    has_overflowed: bool,
    live: u64,
}

impl Marker {
    /// For a heap of so many bytes.
    pub fn new(heap: u64) -> Self {
        let most_pending = (heap / 64) as usize;
        Self {
            pending: Vec::with_capacity(LEAST_CAPACITY),
            most_pending,
            arrays: Vec::new(),
            has_overflowed: false,
            live: 0,
        }
    }

    /// # Safety
    /// `reference` must be null or a reference of this heap's store.
    #[inline(always)]
    pub unsafe fn add(&mut self, reference: u64) {
        if reference == 0 {
        } else if self.pending.len() < self.pending.capacity() {
            self.pending.push(reference);
        } else {
            self.add_to_full_stack(reference);
        }
    }

    #[cold]
    fn add_to_full_stack(&mut self, reference: u64) {
        let (length, bytes) = (self.pending.len(), size_of_val(&*self.pending));
        let may_grow = length < self.most_pending && (bytes <= WITHIN_HEADROOM || can_spare(bytes));
        if !may_grow || self.pending.try_reserve(length).is_err() {
            self.most_pending = 0;
            for index in 0..length / 2 {
                self.has_overflowed |= self.mark(self.pending[index]).is_some();
            }
            self.pending.drain(..length / 2);
        }
        self.pending.push(reference);
    }

    /// Adds the references that old objects may have been given since the last collection.
    pub fn add_written(&mut self, cards: Cards, blocks: &Blocks, large: &Large) {
        // SAFETY: only objects are marked.
        let object = |address: usize| unsafe { Object::of(address as u64).unwrap_unchecked() };
        for piece in blocks.extents().flat_map(|addresses| cards.written(addresses)) {
            // SAFETY: a card is within one block.
            unsafe { blocks::marked_around(piece) }.for_each(|address| self.follow(object(address)));
        }
        for old in large.marked().map(object) {
            let mut pieces = cards.written(old.address()..old.address() + old.size() as usize);
            if old.descriptor().has_reference_elements {
                let first = old.address() + old.descriptor().size as usize;
                let index = |address: usize| (address.saturating_sub(first) / size_of::<u64>()) as u32;
                // SAFETY: an element of an array that is kept is a reference.
                let mut add = |reference| unsafe { self.add(reference) };
                pieces.for_each(|piece| old.each_element(index(piece.start)..index(piece.end), &mut add));
            } else if pieces.next().is_some() {
                self.follow(old);
            }
        }
    }

    /// Follows all that was added, and gives the size of what it has marked.
    pub fn finish(mut self, blocks: &Blocks, large: &Large) -> u64 {
        self.drain();
        while std::mem::take(&mut self.has_overflowed) {
            for address in blocks.marked().chain(large.marked()) {
                // SAFETY: only objects are marked.
                self.follow(unsafe { Object::of(address as u64).unwrap_unchecked() });
                self.drain();
            }
        }
        self.live
    }

    fn drain(&mut self) {
        let (mut queue, mut first, mut end) = ([0; PREFETCHED], 0, 0);
        loop {
            while end - first < PREFETCHED
                && let Some(reference) = self.pending.pop()
            {
                prefetch(reference);
                (queue[end % PREFETCHED], end) = (reference, end + 1);
            }
            if first < end {
                first += 1;
                if let Some(object) = self.mark(queue[(first - 1) % PREFETCHED]) {
                    self.follow(object);
                }
            } else if let Some((array, start)) = self.arrays.pop() {
                let end = array.length().min(start.saturating_add(SLICE));
                self.arrays.extend((end < array.length()).then_some((array, end)));
                // SAFETY: an element of a live array is a reference.
                array.each_element(start..end, |reference| unsafe { self.add(reference) });
            } else {
                return;
            }
        }
    }

    /// Marks what a reference that was added refers to, and gives that if it is an object which was not marked before.
    #[inline(always)]
    fn mark(&mut self, reference: u64) -> Option<Object> {
        // SAFETY: it is a reference, whose kind and size say where its mark is.
        unsafe {
            let object = Object::of(reference)?;
            match object.descriptor().kind() {
                Kind::Function => return None,
                Kind::Host => {
                    HostValue::of(reference).mark();
                    return None;
                }
                _ => {}
            }
            let (size, address) = (object.size(), object.address());
            let is_new = if size <= LARGEST_SMALL as u64 { blocks::mark(address) } else { large::mark(address) };
            is_new.then(|| self.live += size).map(|()| object)
        }
    }

    #[inline(always)]
    fn follow(&mut self, object: Object) {
        // SAFETY: these fields and elements of a live object are references.
        let mut add = |reference| unsafe { self.add(reference) };
        if !object.descriptor().has_reference_elements {
            object.each_field(add);
        } else if object.length() <= SLICE {
            object.each_element(0..object.length(), &mut add);
        } else if self.arrays.try_reserve(1).is_ok() {
            self.arrays.push((object, 0));
        } else {
            // SAFETY: as above.
            object.each_element(0..object.length(), |reference| unsafe { self.add(reference) });
        }
    }
}

#[inline(always)]
fn prefetch(_address: u64) {
    // SAFETY: a prefetch never faults.
    #[cfg(target_arch = "x86_64")]
    unsafe {
        std::arch::x86_64::_mm_prefetch::<{ std::arch::x86_64::_MM_HINT_T0 }>(_address as *const i8)
    };
}

//! The heap of structs, arrays and exceptions, and its collector.
//!
//! Objects never move. Small ones lie in [`blocks`] of one size each, and are taken from the start of a *run* of free
//! cells, which code does by itself. When enough has been handed out, the collector marks what can be reached, and the
//! gaps between the marks are the new runs, so nothing ever visits a dead object.
//!
//! Objects, tables and globals are traced precisely. On the stacks, any word that points into an object keeps it, unless
//! the frame's code says that the word is dead. So a tier need not know the types of its slots, and a stack map that is
//! missing or lists too much only keeps garbage a little longer.
//!
//! Marks stay after a collection, and a marked object is *old*. A minor collection stops at old objects, so it must be told which of
//! them may refer to young ones: every write of a reference into an object sets a [card](cards), unless the object is known to be
//! young. A full collection clears the marks first. [`pacing`] chooses between the two.
//!
//! Say a block of 24-byte cells holds `A B C D`, and only `B` is reached. After marking, the runs are `A`, and then `C` to
//! the end of the block. They are handed out in that order, and `A` is not touched until it is allocated again.

mod blocks;
mod cards;
mod host_values;
mod large;
mod marking;
mod object;
mod pacing;
mod roots;

use std::any::Any;
use std::cell::{Cell, RefCell};

use patchpoint_optimizer::wasm::{HEADER, LARGEST_INLINE};

pub(crate) use cards::Cards;
pub(crate) use host_values::HostValue;
pub(crate) use object::{Object, descriptor_of, passes_cast};
pub(crate) use roots::{Held, Roots};

use self::blocks::{BLOCK, Blocks, CLASSES, Class, LARGEST_SMALL, Supply};
use self::cards::CardTable;
use self::host_values::HostValues;
use self::large::Large;
use self::marking::Marker;
use self::pacing::{Extent, Pacing};
use super::Runtime;
use crate::types::Descriptor;
use crate::{Config, Trap};

/// A heap counts as full when less than one part in this many is free after a collection.
const CHOKED: u64 = 32;

pub(crate) struct Heap {
    /// For each class of sizes. Up to [`LARGEST_INLINE`], a size's class is its number of words.
    pub runs: [Run; CLASSES],
    space: RefCell<Space>,
    /// Set while references are held where the collector would not find them.
    is_paused: Cell<bool>,
}

/// Free cells of one size, side by side. Code reads it.
#[derive(Default)]
#[repr(C)]
pub(crate) struct Run {
    start: Cell<usize>,
    pub end: Cell<usize>,
}

struct Space {
    blocks: Blocks,
    large: Large,
    host_values: HostValues,
    /// There is none before the first object.
    cards: Option<CardTable>,
    pacing: Pacing,
    /// The size of the objects that are marked.
    marked: u64,
    /// The most bytes that the blocks in use and the large objects may take.
    limit: u64,
    /// How many of those the host's limiter has allowed so far.
    granted: u64,
    is_stressed: bool,
}

impl Heap {
    pub(super) fn new(config: &Config) -> Self {
        let (limit, is_stressed) = (config.max_heap_size, config.gc_stress);
        let space = Space {
            blocks: Blocks::new(),
            large: Large::default(),
            host_values: HostValues::default(),
            cards: None,
            pacing: Pacing::new(),
            marked: 0,
            limit,
            granted: 0,
            is_stressed,
        };
        Self { runs: std::array::from_fn(|_| Run::default()), space: RefCell::new(space), is_paused: Cell::new(false) }
    }

    /// Room for an object of at most [`LARGEST_INLINE`] bytes, unless its run is used up.
    #[inline(always)]
    pub fn take(&self, size: u32) -> Option<usize> {
        self.runs[(size.min(LARGEST_INLINE) / HEADER) as usize].take(size as usize)
    }

    pub fn cards(&self) -> Cards {
        self.space.borrow().cards()
    }

    /// Runs `action`, during which nothing is collected.
    pub fn paused<R>(&self, action: impl FnOnce() -> R) -> R {
        let before = self.is_paused.replace(true);
        let result = action();
        self.is_paused.set(before);
        result
    }
}

impl Run {
    #[inline(always)]
    fn take(&self, size: usize) -> Option<usize> {
        let start = self.start.get();
        if start + size > self.end.get() {
            return None;
        }
        self.start.set(start + size);
        Some(start)
    }
}

/// Each of these may collect, so every reference that is still needed must be in a root or on a stack.
impl Runtime {
    /// A new object, all zeros but for its header and, if it is an array, its length.
    pub fn allocate(&self, descriptor: &Descriptor, length: u32) -> Result<Object, Trap> {
        let size = Object::size_for(descriptor, length);
        if size > LARGEST_SMALL as u64 {
            let start = self.find_room(size, |space| {
                self.has_room(space, size, size).then(|| space.large.allocate(size)).flatten()
            })?;
            self.spend(size);
            // SAFETY: that is room for the object, and it is zeroed.
            return Ok(unsafe { Object::start(start, descriptor, length) });
        }
        let class = Class::of(size as usize);
        loop {
            let Some(start) = self.heap.runs[class.index()].take(class.size()) else {
                self.refill(size as u32)?;
                continue;
            };
            // SAFETY: the cell is free, and large enough.
            return Ok(unsafe {
                std::ptr::with_exposed_provenance_mut::<u8>(start).write_bytes(0, size as usize);
                Object::start(start, descriptor, length)
            });
        }
    }

    /// Gives the class of a small size a run with at least one cell.
    #[cold]
    pub fn refill(&self, size: u32) -> Result<(), Trap> {
        let class = Class::of(size as usize);
        let found = self.find_room(0, |space| {
            let most_cells = if space.is_stressed { 1 } else { BLOCK };
            let take = |space: &mut Space, supply| space.blocks.next_run(class, most_cells, supply);
            // A mixed block has shorter runs than an empty one, but takes nothing from the system.
            let growth = space.blocks.growth();
            take(space, if growth == 0 { Supply::Own } else { Supply::Sparse })
                .or_else(|| self.has_room(space, BLOCK as u64, growth).then(|| take(space, Supply::Empty))?)
                .or_else(|| self.is_catchable().then(|| take(space, Supply::Sparse))?)
        })?;
        self.spend(found.len() as u64);
        let run = &self.heap.runs[class.index()];
        run.start.set(found.start);
        run.end.set(found.end);
        Ok(())
    }

    /// Gives a value of the host's to the collector, and a reference to it, which must be put in a root at once.
    pub fn add_host_value(&self, value: Box<dyn Any + Send + Sync>) -> u64 {
        if self.heap.space.borrow().is_due(host_values::WEIGHT) {
            self.collect(None);
        }
        self.spend(host_values::WEIGHT);
        self.heap.space.borrow_mut().host_values.add(value)
    }

    /// Whether `size` more bytes of the heap may be in use, if that takes `growth` more from the system.
    fn has_room(&self, space: &mut Space, size: u64, growth: u64) -> bool {
        if space.footprint() + growth > self.limiter.room_for_heap() {
            return false;
        }
        let desired = space.blocks.occupied() + space.large.occupied() + size;
        let is_allowed = || self.limiter.allows_memory(space.granted, desired, Some(space.limit));
        if desired > space.granted
            && desired <= space.limit
            && self.is_catchable()
            && self.limited(is_allowed) == Ok(true)
        {
            space.granted = desired;
        }
        desired <= space.granted && self.limiter.claim_heap(space.footprint() + growth)
    }

    fn spend(&self, bytes: u64) {
        let mut space = self.heap.space.borrow_mut();
        space.pacing.spend(bytes);
        self.limiter.note_heap(space.footprint());
    }

    /// Makes an `attempt` to find `size` bytes, after a collection if one is due or if it fails without.
    fn find_room<T>(&self, size: u64, attempt: impl Fn(&mut Space) -> Option<T>) -> Result<T, Trap> {
        self.make_cards()?;
        let space = &self.heap.space;
        let is_due = space.borrow().is_due(size);
        let is_minor = is_due && space.borrow().next_extent() == Extent::Minor;
        if is_minor {
            self.drop_host_values(self.collect(None).1)?;
        }
        if (is_minor || !is_due)
            && let Some(found) = attempt(&mut space.borrow_mut())
        {
            return Ok(found);
        }
        let (live, dead) = self.collect(Some(Extent::Full));
        self.drop_host_values(dead)?;
        let mut space = space.borrow_mut();
        // In a heap that is all but full, a program would do little else than collect.
        let limit = space.limit.min(self.limiter.room_for_heap());
        if live > limit - limit / CHOKED {
            return Err(Trap::AllocationTooLarge);
        }
        // The limiter may have started unwinding.
        let attempt = |space: &mut Space| self.is_catchable().then(|| attempt(space)).flatten();
        let found = attempt(&mut space).or_else(|| {
            // What was kept for later may be what stands in the way.
            space.large.release_spare();
            (!self.heap.is_paused.get()).then(|| space.blocks.sweep(0, false))?;
            attempt(&mut space)
        });
        found.ok_or(Trap::AllocationTooLarge)
    }

    /// Comes before the first object is made.
    fn make_cards(&self) -> Result<(), Trap> {
        let mut space = self.heap.space.borrow_mut();
        if space.cards.is_none() {
            let cards = space.cards.insert(CardTable::new().ok_or(Trap::AllocationTooLarge)?).cards();
            self.roots.each_instance(|instance| instance.native.cards.set(cards));
        }
        Ok(())
    }

    fn drop_host_values(&self, dead: Dead) -> Result<(), Trap> {
        if dead.is_empty() {
            return Ok(());
        }
        self.limited(|| {
            drop(dead);
            Ok(())
        })
    }

    /// Frees all that cannot be reached. A panic in dropping a value of the host's goes on in the caller.
    pub fn collect_for_host(&self) {
        self.collect(Some(Extent::Full));
    }

    /// Makes a collection of this extent, or else of the one that is due. It gives the size of the objects that are left.
    fn collect(&self, extent: Option<Extent>) -> (u64, Dead) {
        if self.heap.is_paused.get() {
            return (0, Vec::new());
        }
        let space = &mut *self.heap.space.borrow_mut();
        let extent = extent.unwrap_or(space.next_extent());
        let _span = tracing::debug_span!("collect", ?extent).entered();
        for (class, run) in Class::all().zip(&self.heap.runs) {
            space.blocks.give_back(class, run.start.take()..run.end.take());
        }
        // The marks tell objects from free cells, so the stacks are read before those change.
        let (mut on_stacks, mut words) = (Vec::new(), 0);
        let mut look_at = |word: u64| {
            on_stacks.extend(usize::try_from(word).ok().and_then(|word| space.find(word)).map(|start| start as u64));
            words += 1;
        };
        self.each_task(|task| {
            look_at(task.thrown.get());
            // SAFETY: this is the runtime. A task that stopped anywhere but in a host function has paused the heap.
            unsafe { (self.executor.scan_stacks)(task, &mut look_at) };
        });
        // A missing barrier shows only in a minor collection.
        let first = (space.is_stressed && extent == Extent::Full).then_some(Extent::Minor);
        let mut dead = Vec::new();
        for extent in first.into_iter().chain([extent]) {
            let roots = words + space.mark(extent, &on_stacks, &self.roots);
            dead.extend(space.host_values.sweep());
            space.pacing.plan(extent, space.marked + space.host_values.weight(), roots * u64::from(HEADER));
            space.large.sweep();
            space.blocks.sweep(space.pacing.room(), space.is_stressed);
        }
        self.limiter.note_heap(space.footprint());
        tracing::debug!(live = space.marked, "collected");
        (space.marked, dead)
    }
}

/// The host's values that a collection has taken out. Dropping them runs the host's code.
type Dead = Vec<Box<HostValue>>;

impl Space {
    /// Whether a collection should come before `size` more bytes are handed out.
    fn is_due(&self, size: u64) -> bool {
        self.pacing.is_due(size) || self.is_stressed
    }

    fn next_extent(&self) -> Extent {
        if self.is_stressed { Extent::Full } else { self.pacing.next }
    }

    fn cards(&self) -> Cards {
        self.cards.as_ref().map_or(Cards::NONE, CardTable::cards)
    }

    /// Marks what can be reached from the starts of some objects and from the roots, which it counts.
    fn mark(&mut self, extent: Extent, on_stacks: &[u64], roots: &Roots) -> u64 {
        let (mut marker, cards, mut count) = (Marker::new(self.footprint()), self.cards(), 0);
        if extent == Extent::Full {
            self.blocks.clear_marks();
            self.large.clear_marks();
            self.host_values.clear_marks();
            self.marked = 0;
        } else {
            marker.add_written(cards, &self.blocks, &self.large);
        }
        self.blocks.extents().chain(self.large.extents()).for_each(|addresses| cards.clear(addresses));
        // SAFETY: a root is a reference, and so is the start of an object.
        let mut add = |reference| unsafe { marker.add(reference) };
        on_stacks.iter().copied().for_each(&mut add);
        roots.scan(|reference| {
            add(reference);
            count += 1;
        });
        self.marked += marker.finish(&self.blocks, &self.large);
        count
    }

    /// What it has from the system.
    fn footprint(&self) -> u64 {
        self.blocks.footprint() + self.large.footprint()
    }

    /// The start of the object that has this address within it, or of the host's value that it is.
    fn find(&self, address: usize) -> Option<usize> {
        let object = self.blocks.find(address).or_else(|| self.large.find(address));
        object.or_else(|| self.host_values.contains(address).then_some(address))
    }
}

//! The heap of structs, arrays and exceptions, and its collector.
//!
//! Objects never move. Small ones lie in [`blocks`] of one size each, and are taken from the start of a *run* of free
//! cells, which code does by itself. When enough has been handed out, the collector marks what can be reached, and the
//! gaps between the marks are the new runs, so nothing ever visits a dead object.
//!
//! Objects, tables and globals are traced precisely. Stacks are scanned conservatively: any word that points into an
//! object keeps it. So no tier needs stack maps, or a barrier on writes.

mod blocks;
mod large;
mod object;
mod roots;

use std::cell::{Cell, RefCell};

use patchpoint_optimizer::wasm::{HEADER, LARGEST_INLINE};

pub(crate) use object::{Object, descriptor_of, passes_cast};
pub(crate) use roots::{Held, Roots};

use self::blocks::{BLOCK, Blocks, CLASSES, Class, LARGEST_SMALL};
use self::large::Large;
use super::Runtime;
use crate::types::{Descriptor, Kind};
use crate::{Config, Trap};

/// At least this much is allocated between two collections.
const LEAST_ALLOWANCE: u64 = 4 << 20;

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
    /// How many more bytes may be handed out before a collection.
    allowance: u64,
    /// The most bytes that the blocks in use and the large objects may take.
    limit: u64,
    /// How many of those the host's limiter has allowed so far.
    granted: u64,
    is_stressed: bool,
}

impl Heap {
    pub fn new(config: &Config) -> Self {
        let (limit, is_stressed) = (config.max_heap_size, config.gc_stress);
        let space = Space {
            blocks: Blocks::new(),
            large: Large::default(),
            allowance: LEAST_ALLOWANCE,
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
            let start =
                self.find_room(size, |space| self.has_room(space, size).then(|| space.large.allocate(size)).flatten())?;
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
            let run = space.blocks.next_run(class, most_cells, false);
            run.or_else(|| {
                self.has_room(space, BLOCK as u64).then(|| space.blocks.next_run(class, most_cells, true))?
            })
        })?;
        self.spend(found.len() as u64);
        let run = &self.heap.runs[class.index()];
        run.start.set(found.start);
        run.end.set(found.end);
        Ok(())
    }

    /// Whether the heap may take `size` more bytes.
    fn has_room(&self, space: &mut Space, size: u64) -> bool {
        let desired = space.blocks.occupied() + space.large.occupied() + size;
        let is_allowed = || self.limiter.allows_memory(space.granted, desired, Some(space.limit));
        if desired > space.granted
            && desired <= space.limit
            && self.is_catchable()
            && self.limited(is_allowed) == Ok(true)
        {
            space.granted = desired;
        }
        desired <= space.granted
    }

    fn spend(&self, bytes: u64) {
        let mut space = self.heap.space.borrow_mut();
        space.allowance = space.allowance.saturating_sub(bytes);
    }

    /// Makes an `attempt` to find `size` bytes, after a collection if one is due or if it fails without.
    fn find_room<T>(&self, size: u64, attempt: impl Fn(&mut Space) -> Option<T>) -> Result<T, Trap> {
        let space = &self.heap.space;
        let is_due = space.borrow().allowance <= size || space.borrow().is_stressed;
        if !is_due && let Some(found) = attempt(&mut space.borrow_mut()) {
            return Ok(found);
        }
        let live = self.collect();
        let mut space = space.borrow_mut();
        // In a heap that is all but full, a program would do little else than collect.
        let is_choked = live > space.limit - space.limit / 32;
        // The limiter may have started unwinding.
        (!is_choked && self.is_catchable()).then(|| attempt(&mut space)).flatten().ok_or(Trap::AllocationTooLarge)
    }

    /// Frees all that cannot be reached, and gives the size of the rest.
    pub fn collect(&self) -> u64 {
        if self.heap.is_paused.get() {
            return 0;
        }
        let _span = tracing::debug_span!("collect").entered();
        let space = &mut *self.heap.space.borrow_mut();
        for (class, run) in Class::all().zip(&self.heap.runs) {
            space.blocks.give_back(class, run.start.take()..run.end.take());
        }
        let (mut pending, mut scanned) = (Vec::new(), 0);
        self.stack.scan(|word| {
            let found =
                usize::try_from(word).ok().and_then(|word| space.blocks.find(word).or_else(|| space.large.find(word)));
            pending.extend(found.map(|start| start as u64));
            scanned += 1;
        });
        self.roots.scan(|reference| {
            pending.extend((reference != 0).then_some(reference));
            scanned += 1;
        });
        space.blocks.clear_marks();
        let live = trace(pending);
        // The heap grows to two and a half times what is live. That also bounds the work for each byte allocated.
        space.allowance = LEAST_ALLOWANCE.max(live + live / 2 + scanned * u64::from(HEADER));
        space.large.sweep();
        space.blocks.sweep(space.allowance, space.is_stressed);
        tracing::debug!(live, "collected");
        live
    }
}

/// Marks all that these references lead to, and gives its size.
fn trace(mut pending: Vec<u64>) -> u64 {
    /// References wait their turn in a queue of this length, while the processor fetches their objects.
    const AHEAD: usize = 16;
    let (mut queue, mut first, mut end, mut live) = ([0; AHEAD], 0, 0, 0);
    loop {
        while end - first < AHEAD
            && let Some(reference) = pending.pop()
        {
            prefetch(reference);
            (queue[end % AHEAD], end) = (reference, end + 1);
        }
        if first == end {
            return live;
        }
        let reference = queue[first % AHEAD];
        first += 1;
        // SAFETY: a root is a reference, and so is each reference field of an object that was not freed.
        let Some(object) = (unsafe { Object::of(reference) }) else { continue };
        if matches!(object.descriptor().kind(), Kind::Function | Kind::Host) {
            continue;
        }
        let size = object.size();
        // SAFETY: its size says where the object was allocated.
        let is_new = unsafe {
            if size <= LARGEST_SMALL as u64 { blocks::mark(object.address()) } else { large::mark(object.address()) }
        };
        if is_new {
            live += size;
            object.each_reference(|reference| {
                if reference != 0 {
                    pending.push(reference);
                }
            });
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

//! Small objects, in aligned blocks whose cells all have one size.
//!
//! A block starts with a mark bit for each of its words. Between collections the marks stay, and say which cells
//! survived; the rest are handed out in order. So a cell holds an object just if it is marked or lies below the
//! block's frontier, which is how a word on a stack is told from a pointer to a dead object.
//!
//! A few survivors would tie a block to a size that the program no longer asks for. So another class may take over a *sparse* block,
//! and lay its own cells over it. The block is then *mixed* until it is empty: each survivor takes the bytes of its own size from its
//! mark on, and the cells that touch one do not exist.

use std::alloc::{self, Layout};
use std::ops::Range;

use patchpoint_optimizer::wasm::{HEADER, LARGEST_INLINE};

use super::object::Object;
use crate::sys::{allocate, discard, prefer_huge_pages};

pub(super) const BLOCK: usize = 32 << 10;
pub(super) const LARGEST_SMALL: usize = 4096;

const WORD: usize = HEADER as usize;
const FIRST_CELL: usize = size_of::<Head>();

/// Sizes have a class each up to [`LARGEST_INLINE`], and from there four for each doubling.
const EXACT_CLASSES: usize = LARGEST_INLINE as usize / WORD + 1;
pub(super) const CLASSES: usize = EXACT_CLASSES + 4 * (LARGEST_SMALL / LARGEST_INLINE as usize).ilog2() as usize;

/// Blocks come in chunks: small ones for a small heap, and then such as fit a huge page.
const SMALL_CHUNK: usize = 256 << 10;
const HUGE_CHUNK: usize = 2 << 20;

/// A block is sparse if its survivors take fewer bytes than this. It is not used at all if they take that many: its few cells would
/// each cost a run.
const SPARSE: usize = BLOCK / 8;
const NEARLY_FULL: usize = BLOCK / 8 * 7;

#[derive(Clone, Copy)]
pub(super) struct Class(usize);

impl Class {
    pub fn of(size: usize) -> Self {
        if size <= LARGEST_INLINE as usize {
            return Self(size / WORD);
        }
        let doubling = (size - 1).ilog2();
        let quarter = (size - 1 - (1 << doubling)) >> (doubling - 2);
        Self(EXACT_CLASSES + 4 * (doubling - LARGEST_INLINE.ilog2()) as usize + quarter)
    }

    pub fn all() -> impl Iterator<Item = Self> {
        (0..CLASSES).map(Self)
    }

    pub fn index(self) -> usize {
        self.0
    }

    /// The size of its cells. A large one is an odd number of cache lines, or the rows of a matrix would all compete for
    /// a few sets of the cache.
    pub fn size(self) -> usize {
        match self.0.checked_sub(EXACT_CLASSES) {
            None => self.0 * WORD,
            Some(step) => (LARGEST_INLINE as usize / 4 * (5 + step % 4)) << (step / 4) | if step < 4 { 0 } else { 64 },
        }
    }
}

#[repr(C, align(16))]
struct Head {
    marks: [u64; BLOCK / WORD / 64],
    /// The size of its cells; 0 if it is empty.
    size: usize,
    class: Class,
    /// The offset below which every cell holds an object.
    frontier: usize,
    is_mixed: bool,
    /// Whether it is empty, and the system has its pages but for the first.
    is_returned: bool,
}

/// The address of a block of a chunk that is still allocated, and whose head was written.
#[derive(Clone, Copy)]
struct Block(usize);

impl Block {
    fn around(address: usize) -> Self {
        Self(address & !(BLOCK - 1))
    }

    fn pointer(self) -> *mut Head {
        std::ptr::with_exposed_provenance_mut(self.0)
    }

    fn head(&mut self) -> &mut Head {
        // SAFETY: the type's invariant. No head is borrowed across a call that could borrow it again.
        unsafe { &mut *self.pointer() }
    }

    /// The addresses of its marked objects from an offset on, each as of when it is given.
    fn marked(mut self, mut start: usize) -> impl Iterator<Item = usize> {
        std::iter::from_fn(move || {
            let mark = self.head().next_mark(start)?;
            start = mark + WORD;
            Some(self.0 + mark)
        })
    }
}

impl Head {
    const EMPTY: Self =
        Self { marks: [0; _], size: 0, class: Class(0), frontier: FIRST_CELL, is_mixed: false, is_returned: false };

    fn end(&self) -> usize {
        BLOCK - (BLOCK - FIRST_CELL) % self.size
    }

    fn is_marked(&self, offset: usize) -> bool {
        self.marks[offset / WORD / 64] >> (offset / WORD % 64) & 1 == 1
    }

    /// The offset of the first mark from `start` on.
    fn next_mark(&self, start: usize) -> Option<usize> {
        let (first, below) = (start / WORD / 64, (1 << (start / WORD % 64)) - 1);
        let words = self.marks.iter().enumerate().skip(first);
        let mut words = words.map(|(index, &word)| (index, if index == first { word & !below } else { word }));
        words.find(|&(_, word)| word != 0).map(|(index, word)| (64 * index + word.trailing_zeros() as usize) * WORD)
    }

    /// The offset of the last mark up to `offset`, which is in the block.
    fn last_mark(&self, offset: usize) -> Option<usize> {
        let (last, up_to) = (offset / WORD / 64, u64::MAX >> (63 - offset / WORD % 64));
        let words = self.marks[..=last].iter().enumerate().rev();
        let mut words = words.map(|(index, &word)| (index, if index == last { word & up_to } else { word }));
        words.find(|&(_, word)| word != 0).map(|(index, word)| (64 * index + word.ilog2() as usize) * WORD)
    }

    /// The offset of the cell that has this one within it.
    fn cell_at(&self, offset: usize) -> usize {
        offset - (offset - FIRST_CELL) % self.size
    }

    /// The end of the last survivor that starts at or before an offset in the block.
    fn end_of_survivor(&self, offset: usize) -> usize {
        let Some(mark) = self.last_mark(offset) else { return 0 };
        let address = std::ptr::from_ref(self).addr() + mark;
        // SAFETY: only objects are marked, and a head is the start of its block.
        mark + unsafe { Object::of(address as u64).unwrap_unchecked() }.size() as usize
    }

    /// The first cells that no survivor touches, from the cell at `start` on.
    fn gap(&self, mut start: usize) -> Option<Range<usize>> {
        let end = self.end();
        if !self.is_mixed {
            while start < end && self.is_marked(start) {
                start += self.size;
            }
            return (start < end).then(|| start..self.next_mark(start).unwrap_or(end));
        }
        while start < end {
            let taken = self.end_of_survivor(start + self.size - 1);
            if taken <= start {
                return Some(start..self.next_mark(start).map_or(end, |mark| self.cell_at(mark)));
            }
            start = self.cell_at(taken - 1) + self.size;
        }
        None
    }

    /// The start of the object that has this offset within it, if there is one.
    fn find(&self, offset: usize) -> Option<usize> {
        let cell = (self.size > 0 && offset >= FIRST_CELL).then(|| self.cell_at(offset))?;
        if !self.is_mixed {
            (cell < self.frontier || cell < self.end() && self.is_marked(cell)).then_some(cell)
        } else if offset < self.end_of_survivor(offset) {
            self.last_mark(offset)
        } else {
            (cell < self.frontier && self.end_of_survivor(cell + self.size - 1) <= cell).then_some(cell)
        }
    }
}

/// Marks an object, and tells whether that is new.
///
/// # Safety
/// `address` must be that of an object in a block.
#[inline(always)]
pub(super) unsafe fn mark(address: usize) -> bool {
    let (mut block, word) = (Block::around(address), address % BLOCK / WORD);
    let (marks, bit) = (&mut block.head().marks[word / 64], 1 << (word % 64));
    let is_new = *marks & bit == 0;
    *marks |= bit;
    is_new
}

/// The addresses of the marked objects that start in a range, and of the last one before it in its block.
///
/// # Safety
/// The range must be within one block.
pub(super) unsafe fn marked_around(addresses: Range<usize>) -> impl Iterator<Item = usize> {
    let (mut block, offset) = (Block::around(addresses.start), addresses.start % BLOCK);
    let start = block.head().last_mark(offset).unwrap_or(offset);
    block.marked(start).take_while(move |&address| address < addresses.end)
}

struct Chunk {
    start: usize,
    layout: Layout,
    /// How many of its bytes have ever been blocks. The rest are untouched.
    used: usize,
}

impl Chunk {
    fn new(size: usize) -> Option<Self> {
        let layout = Layout::from_size_align(size, if size == HUGE_CHUNK { size } else { BLOCK }).ok()?;
        let start = allocate(layout)?.as_ptr();
        prefer_huge_pages(start, size);
        Some(Self { start: start.expose_provenance(), layout, used: 0 })
    }

    fn blocks(&self) -> impl Iterator<Item = Block> + use<> {
        (self.start..self.start + self.used).step_by(BLOCK).map(Block)
    }
}

impl Drop for Chunk {
    fn drop(&mut self) {
        // SAFETY: `new` allocated it with this layout, and no object in it can be reached.
        unsafe { alloc::dealloc(std::ptr::with_exposed_provenance_mut(self.start), self.layout) };
    }
}

/// The blocks that a class may take when it has used up its own.
#[derive(Clone, Copy)]
pub(super) enum Supply {
    Own,
    /// Those of other classes, which become mixed.
    Sparse,
    /// One that was kept, or else a new one.
    Empty,
}

pub(super) struct Blocks {
    /// In the order of their addresses.
    chunks: Vec<Chunk>,
    /// The position of the only chunk that may have bytes which were never used.
    newest: Option<usize>,
    empty: Vec<Block>,
    /// For each class, the blocks with free cells. The last is being handed out.
    open: [Vec<Block>; CLASSES],
    /// For each class, the sparse blocks that are not open yet.
    sparse: [Vec<Block>; CLASSES],
    in_use: usize,
}

impl Blocks {
    pub fn new() -> Self {
        let [open, sparse] = [const { [const { Vec::new() }; _] }; 2];
        Self { chunks: Vec::new(), newest: None, empty: Vec::new(), open, sparse, in_use: 0 }
    }

    /// The size of the blocks that are not empty.
    pub fn occupied(&self) -> u64 {
        self.in_use as u64 * BLOCK as u64
    }

    /// The size of all blocks, empty ones too.
    pub fn footprint(&self) -> u64 {
        self.occupied() + self.empty.len() as u64 * BLOCK as u64
    }

    /// By how much that would grow if another block were put to use.
    pub fn growth(&self) -> u64 {
        if self.empty.is_empty() { BLOCK as u64 } else { 0 }
    }

    /// The addresses of at most `most_cells` free cells, which from now on count as objects.
    pub fn next_run(&mut self, class: Class, most_cells: usize, supply: Supply) -> Option<Range<usize>> {
        loop {
            let Some(mut block) = self.open[class.0].last().copied() else {
                let mut block = self.sparse[class.0].pop().or_else(|| self.take_block(supply))?;
                let head = block.head();
                (head.size, head.class, head.is_returned) = (class.size(), class, false);
                self.open[class.0].push(block);
                continue;
            };
            let (address, head) = (block.0, block.head());
            let Some(gap) = head.gap(head.frontier) else {
                self.open[class.0].pop();
                continue;
            };
            head.frontier = gap.end.min(gap.start + most_cells * head.size);
            return Some(address + gap.start..address + head.frontier);
        }
    }

    /// Takes back the end of the run that a class was last given.
    pub fn give_back(&mut self, class: Class, unused: Range<usize>) {
        if let (Some(block), false) = (self.open[class.0].last_mut(), unused.is_empty()) {
            block.head().frontier = unused.start % BLOCK;
        }
    }

    fn take_block(&mut self, supply: Supply) -> Option<Block> {
        match supply {
            Supply::Own => None,
            Supply::Sparse => {
                let mut block = self.sparse.iter_mut().find_map(Vec::pop)?;
                block.head().is_mixed = true;
                Some(block)
            }
            Supply::Empty => self.empty.pop().or_else(|| self.new_block()).inspect(|_| self.in_use += 1),
        }
    }

    fn new_block(&mut self) -> Option<Block> {
        self.newest.take_if(|&mut newest| self.chunks[newest].used == self.chunks[newest].layout.size());
        if self.newest.is_none() {
            let chunk = Chunk::new(if self.in_use * BLOCK < HUGE_CHUNK { SMALL_CHUNK } else { HUGE_CHUNK })?;
            let position = self.chunks.partition_point(|other| other.start < chunk.start);
            self.chunks.insert(position, chunk);
            self.newest = Some(position);
        }
        let chunk = &mut self.chunks[self.newest?];
        let block = Block(chunk.start + chunk.used);
        chunk.used += BLOCK;
        // SAFETY: the chunk has room for another block, and is aligned for it.
        unsafe { block.pointer().write(Head::EMPTY) };
        Some(block)
    }

    /// The start of the object that has this address within it, if there is one.
    pub fn find(&self, address: usize) -> Option<usize> {
        let chunk = &self.chunks[self.chunks.partition_point(|chunk| chunk.start <= address).checked_sub(1)?];
        let mut block = (address - chunk.start < chunk.used).then(|| Block::around(address))?;
        Some(block.0 + block.head().find(address % BLOCK)?)
    }

    /// The addresses of the objects that are marked, each as of when it is given.
    pub fn marked(&self) -> impl Iterator<Item = usize> {
        self.chunks.iter().flat_map(Chunk::blocks).flat_map(|block| block.marked(FIRST_CELL))
    }

    /// The addresses that all blocks take.
    pub fn extents(&self) -> impl Iterator<Item = Range<usize>> {
        self.chunks.iter().map(|chunk| chunk.start..chunk.start + chunk.used)
    }

    pub fn clear_marks(&mut self) {
        self.chunks.iter().flat_map(Chunk::blocks).for_each(|mut block| block.head().marks.fill(0));
    }

    /// Sorts the blocks by their marks, and gives the system the empty ones beyond `wanted` bytes. With `poisons`, it fills
    /// free cells with what no reference or length can be mistaken for.
    pub fn sweep(&mut self, wanted: u64, poisons: bool) {
        self.open.iter_mut().chain(&mut self.sparse).for_each(Vec::clear);
        self.empty.clear();
        self.in_use = 0;
        let newest = self.newest.map(|newest| self.chunks[newest].start);
        for chunk in std::mem::take(&mut self.chunks) {
            let (empty, in_use) = (self.empty.len(), self.in_use);
            chunk.blocks().for_each(|block| self.sort(block, poisons));
            if self.in_use == in_use && (empty * BLOCK) as u64 > wanted {
                self.empty.truncate(empty);
            } else {
                self.chunks.push(chunk);
            }
        }
        self.newest = self.chunks.iter().position(|chunk| Some(chunk.start) == newest);
        // Returning part of a huge page splits it, which only a large excess is worth.
        for block in self.empty.iter_mut().skip((2 * wanted as usize + HUGE_CHUNK) / BLOCK).filter(|_| !poisons) {
            if !std::mem::replace(&mut block.head().is_returned, true) {
                // SAFETY: the block has no object, and its head stays.
                unsafe { discard(block.0 + FIRST_CELL..block.0 + BLOCK) };
            }
        }
        self.empty.reverse();
    }

    fn sort(&mut self, mut block: Block, poisons: bool) {
        let (address, head) = (block.0, block.head());
        if poisons && head.size > 0 {
            for gap in std::iter::successors(head.gap(FIRST_CELL), |gap| head.gap(gap.end)) {
                // SAFETY: these cells of the block hold no object.
                unsafe {
                    std::ptr::with_exposed_provenance_mut::<u8>(address + gap.start).write_bytes(0xde, gap.len())
                };
            }
        }
        let (size, marked) = (head.size, head.marks.iter().map(|word| word.count_ones() as usize).sum::<usize>());
        head.frontier = FIRST_CELL;
        if marked == 0 {
            (head.size, head.is_mixed) = (0, false);
            return self.empty.push(block);
        }
        self.in_use += 1;
        // In a mixed block the survivors have other sizes, so this is only an estimate.
        match marked * size {
            ..SPARSE => self.sparse[head.class.0].push(block),
            SPARSE..NEARLY_FULL => self.open[head.class.0].push(block),
            _ => {}
        }
    }
}

#[cfg(test)]
mod tests {
    use patchpoint_optimizer::wasm::{Shape, Storage};

    use super::*;
    use crate::types::{Descriptor, Kind};

    #[test]
    fn each_size_has_a_class_that_holds_it_and_wastes_little() {
        for size in (WORD..=LARGEST_SMALL).step_by(WORD) {
            let class = Class::of(size);
            assert!(class.0 < CLASSES && size <= class.size() && class.size() <= size + size * 2 / 5, "{size}");
        }
    }

    #[test]
    fn only_cells_that_hold_objects_are_found() {
        let (mut blocks, class) = (Blocks::new(), Class::of(24));
        let run = blocks.next_run(class, BLOCK, Supply::Empty).unwrap();
        let cell = |index: usize| run.start + 24 * index;
        blocks.give_back(class, cell(3)..run.end);
        assert_eq!([cell(0) - 1, cell(1) + 23, cell(3)].map(|word| blocks.find(word)), [None, Some(cell(1)), None]);

        blocks.clear_marks();
        // SAFETY: the cell is in a block.
        assert!(unsafe { mark(cell(1)) && !mark(cell(1)) });
        blocks.sweep(0, true);
        assert_eq!([0, 1, 2].map(|index| blocks.find(cell(index))), [None, Some(cell(1)), None]);
        assert_eq!(blocks.next_run(class, BLOCK, Supply::Own), Some(cell(0)..cell(1)));
        assert_eq!(blocks.next_run(class, BLOCK, Supply::Own), Some(cell(2)..run.end));
        assert_eq!(blocks.next_run(class, BLOCK, Supply::Own), None);
    }

    #[test]
    fn a_mixed_block_finds_just_its_survivors_and_the_cells_around_them() {
        let (mut random, descriptor) =
            (fastrand::Rng::with_seed(1), Descriptor::new(Kind::Array, &Shape::of_array(Storage::I64, true)));
        let (mut blocks, mut objects, mut block) = (Blocks::new(), Vec::<Range<usize>>::new(), 0);
        for round in 0..60 {
            let class = Class::of(WORD * random.usize(2..100));
            let size = class.size();
            let supply = if round == 0 { Supply::Empty } else { Supply::Sparse };
            let mut runs = std::iter::from_fn(|| blocks.next_run(class, BLOCK, supply));
            let runs: Vec<_> = runs.by_ref().take(if round == 0 { 1 } else { random.usize(1..6) }).collect();
            for start in runs.into_iter().flat_map(|run| run.step_by(size)) {
                assert!(objects.iter().all(|other| other.end <= start || start + size <= other.start));
                // SAFETY: the cell is free, and has room for so many elements.
                unsafe { Object::start(start, &descriptor, (size / WORD - 2) as u32) };
                objects.push(start..start + size);
                block = Block::around(start).0;
            }
            let mut expected = vec![None; BLOCK];
            objects
                .iter()
                .for_each(|object| expected[object.start - block..object.end - block].fill(Some(object.start)));
            assert!((block..block + BLOCK).map(|address| blocks.find(address)).eq(expected), "round {round}");

            random.shuffle(&mut objects);
            objects.truncate(4);
            blocks.clear_marks();
            // SAFETY: they are objects in a block.
            assert!(objects.iter().all(|object| unsafe { mark(object.start) }));
            blocks.sweep(0, true);
            assert_eq!((blocks.marked().count(), blocks.footprint()), (4, BLOCK as u64));
        }
    }
}

//! The loop forest.
//!
//! In reverse postorder an edge goes back only to close a cycle, so its target is a header. The loop of a header is
//! every later block that reaches such an edge. Headers are taken last first, which is innermost first, and a finished
//! loop then stands for all its blocks. A header need not dominate its loop: in irreducible flow there are side
//! entrances, which the loops further out inherit.

use std::collections::BinaryHeap;
use std::collections::binary_heap::PeekMut;

use crate::ir::{Block, Function, IdVec, id};

id! {
    /// A loop. It is numbered before any loop around it.
    pub Loop, "loop"
}

/// One loop of the forest.
#[derive(Clone, Copy, Debug)]
pub struct LoopData {
    /// Its first block, to which its backward edges lead.
    pub header: Block,
    /// The loop directly around it.
    pub parent: Option<Loop>,
    /// How many loops hold its header: 1 for an outermost loop.
    pub depth: u32,
    /// How many blocks it has, with those of the loops inside it.
    pub size: u32,
    /// Whether the header is the only way in, and so dominates the loop.
    pub is_reducible: bool,
    /// Its place in a preorder of the forest, where the loops inside it come next.
    place: u32,
    /// How many loops it holds, itself included.
    nested: u32,
}

/// The loops of a function whose blocks are in reverse postorder.
pub struct Loops {
    loops: IdVec<Loop, LoopData>,
    innermost: IdVec<Block, Option<Loop>>,
}

impl Loops {
    /// Finds the loops.
    pub fn new(function: &Function) -> Self {
        let mut forest = Self { loops: IdVec::default(), innermost: function.block_table(None) };
        // For each loop, one around it or itself, and the blocks before it that lead into it past its header.
        let mut outer: IdVec<Loop, Loop> = IdVec::default();
        let mut side_entrances: IdVec<Loop, BinaryHeap<Block>> = IdVec::default();
        let mut pending = Vec::new();
        let preds = |block: Block| function.blocks[block].preds.iter().map(|edge| edge.block);
        for header in function.blocks.ids().rev().filter(|&block| function.is_header(block)) {
            let mut data =
                LoopData { header, parent: None, depth: 1, size: 1, is_reducible: true, place: 0, nested: 1 };
            let this = forest.loops.add(data);
            outer.push(this);
            forest.innermost[header] = Some(this);
            let mut outside = BinaryHeap::new();
            pending.extend(preds(header).filter(|&pred| pred > header));
            while let Some(block) = pending.pop().or_else(|| take_from(&mut outside, header)) {
                if block < header {
                    outside.push(block);
                    continue;
                }
                match forest.innermost[block].map(|inner| outermost(&mut outer, inner)) {
                    None => {
                        forest.innermost[block] = Some(this);
                        data.size += 1;
                        pending.extend(preds(block));
                    }
                    Some(inner) if inner == this => {}
                    Some(inner) => {
                        outer[inner] = this;
                        let LoopData { header: inner_header, size, nested, .. } = forest.loops[inner];
                        forest.loops[inner].parent = Some(this);
                        (data.size, data.nested) = (data.size + size, data.nested + nested);
                        pending.extend(preds(inner_header).filter(|&pred| pred < inner_header));
                        outside.append(&mut std::mem::take(&mut side_entrances[inner]));
                    }
                }
            }
            data.is_reducible = outside.is_empty();
            forest.loops[this] = data;
            side_entrances.push(outside);
        }
        forest.number();
        forest
    }

    fn number(&mut self) {
        let mut next_inside: IdVec<Loop, u32> = IdVec::filled(self.loops.len(), 0);
        let mut next_outermost = 0;
        for this in self.loops.ids().rev() {
            let LoopData { parent, nested, .. } = self.loops[this];
            let next = parent.map_or(&mut next_outermost, |parent| &mut next_inside[parent]);
            let place = std::mem::replace(next, *next + nested);
            next_inside[this] = place + 1;
            self.loops[this].place = place;
            self.loops[this].depth = parent.map_or(1, |parent| self.loops[parent].depth + 1);
        }
    }

    /// Every loop, each before the loops around it.
    pub fn ids(&self) -> impl DoubleEndedIterator<Item = Loop> + ExactSizeIterator + use<> {
        self.loops.ids()
    }

    /// A table with `item` for each loop.
    pub fn table<T: Clone>(&self, item: T) -> IdVec<Loop, T> {
        IdVec::filled(self.loops.len(), item)
    }

    /// The smallest loop that holds a block.
    #[inline]
    pub fn innermost(&self, block: Block) -> Option<Loop> {
        self.innermost[block]
    }

    /// The loops that hold a block, innermost first.
    pub fn around(&self, block: Block) -> impl Iterator<Item = Loop> {
        std::iter::successors(self.innermost[block], |&inner| self.loops[inner].parent)
    }

    /// The loop whose header a block is.
    #[inline]
    pub fn headed_by(&self, block: Block) -> Option<Loop> {
        self.innermost[block].filter(|&inner| self.loops[inner].header == block)
    }

    /// Whether a loop holds a block, at any depth.
    #[inline]
    pub fn contains(&self, outer: Loop, block: Block) -> bool {
        let LoopData { place, nested, .. } = self.loops[outer];
        self.innermost[block].is_some_and(|inner| self.loops[inner].place.wrapping_sub(place) < nested)
    }

    /// How many loops hold a block.
    pub fn depth(&self, block: Block) -> u32 {
        self.innermost[block].map_or(0, |inner| self.loops[inner].depth)
    }
}

impl std::ops::Index<Loop> for Loops {
    type Output = LoopData;
    #[inline]
    fn index(&self, id: Loop) -> &LoopData {
        &self.loops[id]
    }
}

/// Takes out the last of some blocks, unless it comes before `first`.
fn take_from(blocks: &mut BinaryHeap<Block>, first: Block) -> Option<Block> {
    blocks.peek_mut().filter(|last| **last >= first).map(PeekMut::pop)
}

/// The largest loop found so far around `inner`. Halves the path to it.
fn outermost(outer: &mut IdVec<Loop, Loop>, mut inner: Loop) -> Loop {
    while outer[inner] != inner {
        outer[inner] = outer[outer[inner]];
        inner = outer[inner];
    }
    inner
}

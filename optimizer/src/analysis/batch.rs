//! Liveness for 64 values at once, a bit for each. Most functions have no more variables than that, and a larger one
//! pays for each batch only in the blocks where one of its values is live.

use std::collections::BinaryHeap;
use std::ops::Index;

use super::{Liveness, Mention};
use crate::ir::{Block, Function, Id, IdVec, Value};
use crate::job::Allowance;

/// A set of the values of one batch for each block. It is cleared in time proportional to what was added.
pub struct Masks {
    masks: IdVec<Block, u64>,
    used: Vec<Block>,
}

impl Masks {
    /// Empty sets.
    pub fn new(function: &Function) -> Self {
        Self { masks: function.block_table(0), used: Vec::with_capacity(function.blocks.len()) }
    }

    /// Adds to a block's set, and tells whether it grew.
    #[inline]
    pub fn add(&mut self, block: Block, mask: u64) -> bool {
        let set = &mut self.masks[block];
        if mask & !*set == 0 {
            return false;
        }
        if std::mem::replace(set, *set | mask) == 0 {
            self.used.push(block);
        }
        true
    }

    /// The blocks whose sets are not empty, in no order.
    pub fn blocks(&self) -> &[Block] {
        &self.used
    }

    /// Empties every set.
    pub fn clear(&mut self) {
        self.used.drain(..).for_each(|block| self.masks[block] = 0);
    }
}

impl Index<Block> for Masks {
    type Output = u64;
    #[inline]
    fn index(&self, block: Block) -> &u64 {
        &self.masks[block]
    }
}

/// The positions of the bits that are set in `mask`, lowest first.
pub fn members(mut mask: u64) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let position = (mask != 0).then_some(mask.trailing_zeros() as usize);
        mask &= mask.wrapping_sub(1);
        position
    })
}

/// Where the values of one batch are assigned and where they are live.
pub struct Batch {
    /// The values that each block assigns.
    pub defined: Masks,
    /// The values that are live on entry to each block.
    pub live_in: Masks,
    /// A bit for each block whose predecessors have not yet seen all of its `live_in`.
    pending: Vec<u64>,
    /// The words of `pending` that have become other than zero.
    new_words: Vec<u32>,
}

impl Batch {
    /// The most values in a batch.
    pub const SIZE: usize = 64;

    /// Room for the batches of a function.
    pub fn new(function: &Function) -> Self {
        let pending = vec![0; function.blocks.len().div_ceil(64)];
        Self { defined: Masks::new(function), live_in: Masks::new(function), pending, new_words: Vec::new() }
    }

    /// Replaces the last batch by `values`, each of which has the bit of its position. Tells whether the allowance
    /// was enough; the answer is right even if not.
    pub fn solve(
        &mut self,
        function: &Function,
        liveness: &Liveness,
        values: &[Value],
        allowance: &mut Allowance,
    ) -> bool {
        allowance.take(self.solve_counting(function, liveness, values))
    }

    /// The same with no allowance. Gives the steps that it took.
    pub fn solve_counting(&mut self, function: &Function, liveness: &Liveness, values: &[Value]) -> usize {
        self.defined.clear();
        self.live_in.clear();
        for (position, &value) in values.iter().enumerate() {
            for Mention { block, is_exposed, is_assigned } in liveness.mentions(value) {
                if is_assigned {
                    self.defined.add(block, 1 << position);
                }
                if is_exposed {
                    self.make_live(block, 1 << position);
                }
            }
        }
        // Sweeping from the last block to the first leaves only what crossed a backward edge for the next sweep.
        let (mut sweep, mut next_sweep, mut steps) = (BinaryHeap::new(), Vec::new(), 0);
        while !self.new_words.is_empty() {
            sweep.extend(self.new_words.drain(..));
            while let Some(word) = sweep.pop() {
                while let Some(bit) = self.pending[word as usize].checked_ilog2() {
                    self.pending[word as usize] ^= 1 << bit;
                    let block = Block::new((word * 64 + bit) as usize);
                    let (live, preds) = (self.live_in[block], &function.blocks[block].preds);
                    preds.iter().for_each(|edge| self.make_live(edge.block, live & !self.defined[edge.block]));
                    steps += preds.len();
                }
                for new in self.new_words.drain(..).filter(|&new| new != word) {
                    if new < word { sweep.push(new) } else { next_sweep.push(new) }
                }
            }
            std::mem::swap(&mut self.new_words, &mut next_sweep);
        }
        steps
    }

    /// The values that are live at the end of a block, leaving aside the arguments of phis.
    pub fn live_out(&self, function: &Function, block: Block) -> u64 {
        function.blocks[block].succs.iter().fold(0, |live, edge| live | self.live_in[edge.block])
    }

    #[inline(always)]
    fn make_live(&mut self, block: Block, mask: u64) {
        if self.live_in.add(block, mask) {
            let word = &mut self.pending[block.index() / 64];
            if *word == 0 {
                self.new_words.push(block.index() as u32 / 64);
            }
            *word |= 1 << (block.index() % 64);
        }
    }
}

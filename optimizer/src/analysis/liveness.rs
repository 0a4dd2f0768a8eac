//! Liveness, one value at a time: from each use, walk backwards until a definition. The work is the size of the answer,
//! and nothing is kept for every pair of a block and a value.

use super::Lists;
use crate::ir::{Block, Function, IdVec, Value};
use crate::job::Allowance;

/// For each block that reads a value, it may be live across this many edges whatever is left of an allowance.
const OWN_EDGES: usize = 16;

/// Where the chosen values of a function are live. A phi reads each argument at the end of its predecessor.
pub struct Liveness {
    definitions: Lists<Value, Block>,
    /// The blocks that read a value before they write it.
    exposed: Lists<Value, Block>,
    preds: Lists<Block, Block>,
    /// Each block's entry equals `round` if the value being asked about is defined there.
    defined: IdVec<Block, u32>,
    /// Likewise, if it is live on entry there.
    live: IdVec<Block, u32>,
    round: u32,
    found: Vec<Block>,
}

impl Liveness {
    /// Finds the definitions and uses of the values that are `wanted`.
    pub fn new(function: &Function, wanted: impl Fn(Value) -> bool) -> Self {
        let (mut definitions, mut exposed) =
            (Vec::with_capacity(function.blocks.len()), Vec::with_capacity(2 * function.blocks.len()));
        // The last block in which each value was written, and in which it was read or written.
        let mut written = function.values.table(None);
        let mut touched = function.values.table(None);
        for (block, data) in function.blocks.entries() {
            let mut visit = |value: Value, is_write: bool| {
                if !wanted(value) {
                    return;
                }
                if touched[value].replace(block) != Some(block) && !is_write {
                    exposed.push((value, block));
                }
                if is_write && written[value].replace(block) != Some(block) {
                    definitions.push((value, block));
                }
            };
            data.phis.iter().for_each(|phi| visit(phi.dest, true));
            for inst in &data.insts {
                inst.args.iter().for_each(|&arg| visit(arg, false));
                inst.dest.into_iter().for_each(|dest| visit(dest, true));
            }
            for edge in &data.succs {
                let args = function.blocks[edge.block].live_phis().map(|phi| phi.args[edge.index as usize]);
                args.for_each(|arg| visit(arg, false));
            }
        }
        Self {
            definitions: Lists::new(function.values.count(), &definitions),
            exposed: Lists::new(function.values.count(), &exposed),
            preds: predecessors(function),
            defined: function.block_table(0),
            live: function.block_table(0),
            round: 0,
            found: Vec::new(),
        }
    }

    /// The blocks that assign `value`, in order.
    pub fn definitions(&self, value: Value) -> &[Block] {
        &self.definitions[value]
    }

    /// The blocks that read `value` before they assign it, in order.
    pub fn exposed_uses(&self, value: Value) -> &[Block] {
        &self.exposed[value]
    }

    /// Whether `value` is live on entry to any block.
    pub fn crosses_blocks(&self, value: Value) -> bool {
        !self.exposed[value].is_empty()
    }

    /// The blocks on whose entry `value` is live, in no order.
    pub fn live_in(&mut self, value: Value) -> &[Block] {
        self.search(value, usize::MAX);
        &self.found
    }

    /// The same, unless its life is long and the allowance cannot pay `price` for each edge of it.
    pub fn live_in_within(&mut self, value: Value, price: usize, allowance: &mut Allowance) -> Option<&[Block]> {
        let own = OWN_EDGES * self.exposed[value].len();
        let edges = self.search(value, own + allowance.left() / price);
        allowance.take(price * edges.saturating_sub(own)).then_some(&self.found)
    }

    /// Counts the edges across which `value` is live, but stops past `most`.
    fn search(&mut self, value: Value, most: usize) -> usize {
        self.round += 1;
        self.found.clear();
        for &block in &self.definitions[value] {
            self.defined[block] = self.round;
        }
        for &block in &self.exposed[value] {
            self.live[block] = self.round;
            self.found.push(block);
        }
        let (mut next, mut steps) = (0, 0);
        while let Some(&block) = self.found.get(next) {
            next += 1;
            steps += self.preds[block].len();
            if steps > most {
                break;
            }
            for &pred in &self.preds[block] {
                if self.live[pred] != self.round && self.defined[pred] != self.round {
                    self.live[pred] = self.round;
                    self.found.push(pred);
                }
            }
        }
        steps
    }

    /// Whether `block` was in the last answer of [`Liveness::live_in`].
    pub fn was_live_in(&self, block: Block) -> bool {
        self.live[block] == self.round
    }
}

/// Each block's predecessors, packed. A walk over them for each of many values stays in the cache, as it would not in the
/// blocks themselves.
pub fn predecessors(function: &Function) -> Lists<Block, Block> {
    Lists::in_order(function.blocks.iter().map(|data| data.preds.iter().map(|edge| edge.block)))
}

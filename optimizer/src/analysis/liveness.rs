//! Liveness. This notes which blocks read and assign each value, for a [`Batch`] or for following one value at a time: from
//! each use, backwards until a definition. The work is the size of the answer, and nothing is kept for every pair of a
//! block and a value.

use super::{Batch, Chains, Lists};
use crate::ir::{Block, Function, IdVec, Value};
use crate::job::Allowance;

/// For each block that reads a value, it may be live across this many edges whatever is left of an allowance.
const OWN_EDGES: usize = 16;

/// Where the chosen values of a function are live. A phi reads each argument at the end of its predecessor.
pub struct Liveness {
    mentions: Chains<Value, Mention>,
    /// Made when a single value is first asked about.
    search: Option<Search>,
}

/// What one block does with a value.
#[derive(Clone, Copy)]
pub struct Mention {
    /// The block.
    pub block: Block,
    /// Whether it reads the value before it assigns it.
    pub is_exposed: bool,
    /// Whether it assigns the value.
    pub is_assigned: bool,
}

impl Liveness {
    /// Finds the definitions and uses of the values that are `wanted`.
    pub fn new(function: &Function, wanted: impl Fn(Value) -> bool) -> Self {
        let mut this = Self::empty(function);
        for (block, data) in function.blocks.entries() {
            data.phis.iter().filter(|phi| wanted(phi.dest)).for_each(|phi| this.assign(phi.dest, block));
            for inst in &data.insts {
                for &arg in inst.args.iter() {
                    if wanted(arg) {
                        this.read(arg, block);
                    }
                }
                if let Some(dest) = inst.dest.filter(|&dest| wanted(dest)) {
                    this.assign(dest, block);
                }
            }
            for edge in &data.succs {
                let args = function.blocks[edge.block].live_phis().map(|phi| phi.args[edge.index as usize]);
                args.filter(|&arg| wanted(arg)).for_each(|arg| this.read(arg, block));
            }
        }
        this
    }

    /// No value is read or assigned yet. The caller tells of each time that one is, and tells all that a block does with it
    /// before it goes on to another.
    pub fn empty(function: &Function) -> Self {
        Self { mentions: Chains::new(function.values.count(), function.values.count() / 2), search: None }
    }

    /// Notes that a block reads a value.
    #[inline(always)]
    pub fn read(&mut self, value: Value, block: Block) {
        if self.mentions.newest_mut(value).is_none_or(|mention| mention.block != block) {
            self.mentions.add(value, Mention { block, is_exposed: true, is_assigned: false });
        }
    }

    /// Notes that a block assigns a value.
    #[inline(always)]
    pub fn assign(&mut self, value: Value, block: Block) {
        match self.mentions.newest_mut(value) {
            Some(mention) if mention.block == block => mention.is_assigned = true,
            _ => self.mentions.add(value, Mention { block, is_exposed: false, is_assigned: true }),
        }
    }

    /// The blocks that read or assign `value`, the last first.
    #[inline]
    pub fn mentions(&self, value: Value) -> impl Iterator<Item = Mention> {
        self.mentions.of(value)
    }

    /// Whether `value` is live on entry to any block.
    #[inline]
    pub fn crosses_blocks(&self, value: Value) -> bool {
        self.mentions(value).any(|mention| mention.is_exposed)
    }

    /// The values that are, in order.
    pub fn crossing(&self) -> Vec<Value> {
        let mut crossing = Vec::with_capacity(Batch::SIZE);
        crossing.extend(self.mentions.keys().filter(|&value| self.crosses_blocks(value)));
        crossing
    }

    /// The blocks on whose entry `value` is live, in no order.
    pub fn live_in(&mut self, function: &Function, value: Value) -> &[Block] {
        let search = self.search.get_or_insert_with(|| Search::new(function));
        search.run(self.mentions.of(value), usize::MAX);
        &search.found
    }

    /// The same, unless its life is long and the allowance cannot pay `price` for each edge of it.
    pub fn live_in_within(
        &mut self,
        function: &Function,
        value: Value,
        price: usize,
        allowance: &mut Allowance,
    ) -> Option<&[Block]> {
        let own = OWN_EDGES * self.mentions(value).filter(|mention| mention.is_exposed).count();
        let search = self.search.get_or_insert_with(|| Search::new(function));
        let edges = search.run(self.mentions.of(value), own + allowance.left() / price);
        allowance.take(price * edges.saturating_sub(own)).then_some(&search.found)
    }
}

/// Room for following one value after another.
struct Search {
    /// Packed, so that a walk for each of many values stays in the cache, as it would not in the blocks themselves.
    preds: Lists<Block, Block>,
    /// A block's entry equals `round` if the value at hand is assigned there, or was found to be live on entry.
    seen: IdVec<Block, u32>,
    round: u32,
    found: Vec<Block>,
}

impl Search {
    fn new(function: &Function) -> Self {
        let preds = Lists::in_order(function.blocks.iter().map(|data| data.preds.iter().map(|edge| edge.block)));
        Self { preds, seen: function.block_table(0), round: 0, found: Vec::new() }
    }

    /// Counts the edges across which a value is live, but stops past `most`.
    fn run(&mut self, mentions: impl Iterator<Item = Mention>, most: usize) -> usize {
        self.round += 1;
        self.found.clear();
        for Mention { block, is_exposed, .. } in mentions {
            self.seen[block] = self.round;
            self.found.extend(is_exposed.then_some(block));
        }
        let (mut next, mut steps) = (0, 0);
        while let Some(&block) = self.found.get(next) {
            next += 1;
            steps += self.preds[block].len();
            if steps > most {
                break;
            }
            for &pred in &self.preds[block] {
                if std::mem::replace(&mut self.seen[pred], self.round) != self.round {
                    self.found.push(pred);
                }
            }
        }
        steps
    }
}

//! How often each block runs, for one entry into the function.
//!
//! Frequency flows along the forward edges. A loop whose header is reached again with probability `p` multiplies what
//! enters it by `1 / (1 - p)`, and `p` is found by letting one unit flow through that loop alone, inner loops first.

use super::{Lists, Loop, Loops};
use crate::ir::{Block, Callee, Function, IdVec, Op, Successor, Value};

/// How much less likely an edge is than it says, if all that it can lead to is a trap or a throw.
const DOOMED: f32 = 1e-3;

/// Every edge is at least this likely, so that no frequency is zero.
const LEAST_CHANCE: f32 = 1e-9;

/// No loop is taken to go round more surely than this.
const MOST_CYCLIC: f64 = 1.0 - 1e-5;

/// The chance of going round, for the outer loops of a nest so deep that measuring it would not be linear.
const GUESSED_CYCLIC: f64 = 0.5;

/// Frequencies stay between this and its inverse, so that their sums and ratios are finite.
const MOST_FREQUENT: f64 = 1e15;

/// The frequencies of a function's blocks and edges.
pub struct Frequencies {
    blocks: IdVec<Block, Weights>,
}

#[derive(Clone, Copy)]
struct Weights {
    frequency: f32,
    /// What the edges into the block count for: [`DOOMED`] if every path from it soon traps or throws, and otherwise 1.
    discount: f32,
    /// What makes the probabilities of the edges out of it add up to 1.
    scale: f32,
}

impl Frequencies {
    /// Computes them from the probabilities of the edges.
    pub fn new(function: &Function, loops: &Loops) -> Self {
        let mut this = Self { blocks: function.block_table(Weights { frequency: 0.0, discount: 1.0, scale: 1.0 }) };
        for (block, data) in function.blocks.entries().rev() {
            let is_doomed = |edge: &Successor| this.blocks[edge.block].discount == DOOMED;
            let is_doomed = match data.terminator().op {
                Op::Trap(_) | Op::Invoke(Callee::Throw) => true,
                Op::Invoke(_) => is_doomed(&data.succs[0]),
                _ => !data.succs.is_empty() && data.succs.iter().all(is_doomed),
            };
            this.blocks[block].discount = if is_doomed { DOOMED } else { 1.0 };
        }
        for (block, data) in function.blocks.entries().filter(|(_, data)| !data.succs.is_empty()) {
            let total: f32 = data.succs.iter().map(|edge| this.chance(1.0, edge)).sum();
            this.blocks[block].scale = total.recip();
        }

        let mut flow = Flow {
            function,
            loops,
            has_side_entrances: loops.ids().any(|id| !loops[id].is_reducible),
            cyclic: loops.table(GUESSED_CYCLIC),
            mass: function.block_table(0.0),
        };
        if loops.ids().len() > 0 {
            let (measured, members) = affordable_loops(function, loops);
            for id in loops.ids().take(measured) {
                flow.cyclic[id] = flow.spread(&this, Some(id), members[id].iter().copied()).min(MOST_CYCLIC);
            }
        }
        flow.spread(&this, None, function.blocks.ids());
        this.blocks.iter_mut().zip(flow.mass.iter()).for_each(|(block, &mass)| block.frequency = mass as f32);
        this
    }

    /// How often a block runs: above 0, and 1 for the entry.
    #[inline]
    pub fn block(&self, block: Block) -> f32 {
        self.blocks[block].frequency
    }

    /// How many instructions run for each entry into the function.
    pub fn instructions(&self, function: &Function) -> f32 {
        function.blocks.entries().map(|(block, data)| self.block(block) * data.insts.len() as f32).sum()
    }

    /// Puts the values that are read and written most often first.
    pub fn rank(&self, function: &Function, values: &mut [Value]) {
        let mut weights = function.values.table(0.0);
        for (block, data) in function.blocks.entries() {
            let mentioned = data.insts.iter().flat_map(|inst| inst.args.iter().chain(&inst.dest));
            mentioned.for_each(|&value| weights[value] += self.block(block));
        }
        values.sort_by_key(|&value| std::cmp::Reverse(f32::to_bits(weights[value])));
    }

    /// The chance that a block is left for its successor at `index`.
    #[inline]
    pub fn probability(&self, function: &Function, block: Block, index: usize) -> f32 {
        self.chance(self.blocks[block].scale, &function.blocks[block].succs[index])
    }

    /// How often a block is left for its successor at `index`.
    #[inline]
    pub fn edge(&self, function: &Function, block: Block, index: usize) -> f32 {
        self.block(block) * self.probability(function, block, index)
    }

    /// The chance of an edge out of a block that has this scale.
    #[inline]
    fn chance(&self, scale: f32, edge: &Successor) -> f32 {
        edge.probability.max(LEAST_CHANCE) * scale * self.blocks[edge.block].discount
    }
}

/// How many loops can be measured in linear time, and the blocks of each of those, in order.
fn affordable_loops(function: &Function, loops: &Loops) -> (usize, Lists<Loop, Block>) {
    let mut work = 0;
    let is_affordable = |&id: &Loop| {
        work += loops[id].size as usize;
        work <= (24 * function.blocks.len()).min(200_000 + 2 * function.blocks.len())
    };
    let measured = loops.ids().take_while(is_affordable).count();
    let first_guessed = loops.ids().nth(measured);
    let mut pairs = Vec::with_capacity(loops.ids().take(measured).map(|id| loops[id].size as usize).sum());
    for block in function.blocks.ids() {
        let around = loops.around(block).take_while(|&id| first_guessed.is_none_or(|first| id < first));
        pairs.extend(around.map(|id| (id, block)));
    }
    (measured, Lists::new(measured, &pairs))
}

struct Flow<'f, 'a> {
    function: &'f Function<'a>,
    loops: &'f Loops,
    has_side_entrances: bool,
    cyclic: IdVec<Loop, f64>,
    mass: IdVec<Block, f64>,
}

impl Flow<'_, '_> {
    /// Lets one unit flow through the blocks of a loop or of the function, and gives how much returns to the first.
    fn spread(
        &mut self,
        edges: &Frequencies,
        region: Option<Loop>,
        blocks: impl Iterator<Item = Block> + Clone,
    ) -> f64 {
        let first = region.map_or(Block::ENTRY, |id| self.loops[id].header);
        blocks.clone().for_each(|block| self.mass[block] = 0.0);
        self.mass[first] = 1.0;
        let mut returned = 0.0;
        for block in blocks {
            if let Some(inner) = self.loops.headed_by(block).filter(|_| block != first) {
                self.mass[block] /= 1.0 - self.cyclic[inner];
            }
            let (own, scale) =
                (self.mass[block].clamp(MOST_FREQUENT.recip(), MOST_FREQUENT), edges.blocks[block].scale);
            self.mass[block] = own;
            for edge in &self.function.blocks[block].succs {
                let mass = own * f64::from(edges.chance(scale, edge));
                if edge.block == first {
                    returned += mass;
                } else if edge.block > block {
                    self.mass[edge.block] += mass;
                    if self.has_side_entrances {
                        self.enter_sideways(block, edge.block, mass);
                    }
                }
            }
        }
        returned
    }

    /// What comes in by a side entrance reaches the header about as surely as what starts there.
    fn enter_sideways(&mut self, from: Block, to: Block, mass: f64) {
        let entered = self.loops.around(to).take(4).take_while(|&id| self.loops[id].header > from);
        for id in entered.filter(|&id| self.loops[id].header != to) {
            self.mass[self.loops[id].header] += mass * self.cyclic[id];
        }
    }
}

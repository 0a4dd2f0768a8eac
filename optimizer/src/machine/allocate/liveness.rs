//! Where each value is live, and what a register for it is worth there.
//!
//! Liveness is found one value at a time, from its uses back to its definition. Then one backward pass, repeated in
//! loops, gives each operand and each value that enters a block its [`NextUse`]. At a branch the next uses of the
//! successors are averaged by probability, and a phi's arguments inherit the phi's.

use super::Input;
use crate::analysis::{Lists, predecessors};
use crate::ir::{Block, Id, IdVec, Value};
use crate::job::{Budget, Error};

/// What a register is worth to a value at some point. Both parts fade with distance, since a register that is held for
/// long serves no other value.
#[derive(Clone, Copy, Debug, Default)]
pub struct Worth {
    /// The chance that the value is used before the next call.
    pub soon: f32,
    /// How often it would be loaded again after calls, unless it is in a callee-save.
    pub later: f32,
}

/// The next event of a value within a block: a use, or the block's end.
#[derive(Clone, Copy, Debug)]
pub struct NextUse {
    /// The position of that instruction, or 0 if the value is dead.
    at: u32,
    /// Its worth there.
    worth: Worth,
}

impl NextUse {
    pub const DEAD: Self = Self { at: 0, worth: Worth { soon: 0.0, later: 0.0 } };

    #[inline]
    pub fn is_dead(self) -> bool {
        self.at == 0
    }
}

impl Default for NextUse {
    fn default() -> Self {
        Self::DEAD
    }
}

/// A value at the start of a block.
#[derive(Clone, Copy)]
pub struct LiveIn {
    pub value: Value,
    pub next_use: NextUse,
}

/// What one more instruction of distance leaves of each part of [`Worth`]. The first halves in about 45 instructions, in
/// which a register could have served several other values. The second lasts three times as long, as a callee-save is
/// meant to be held.
const LEFT_PER_INSTRUCTION: Worth = Worth { soon: 0.985, later: 0.995 };

/// How much of each part of [`Worth`] is left after each distance, in instructions.
static FADING: [Worth; 512] = {
    let mut table = [Worth { soon: 1.0, later: 1.0 }; 512];
    let mut distance = 1;
    while distance < table.len() {
        table[distance] = Worth {
            soon: table[distance - 1].soon * LEFT_PER_INSTRUCTION.soon,
            later: table[distance - 1].later * LEFT_PER_INSTRUCTION.later,
        };
        distance += 1;
    }
    table
};

/// Worth below this counts as this, which keeps it clear of the slow arithmetic of subnormal floats.
const FAINTEST: f32 = 1e-12;

/// A span of time. Instruction `i` reads at `2 * i` and writes at `2 * i + 1`; the end is not included.
#[derive(Clone, Copy, Debug, Default)]
pub struct Span {
    pub start: u32,
    pub end: u32,
}

pub struct Liveness {
    /// For each block its phis, in order, then the other values that are live on entry, sorted. No constant is among them.
    live_in: Vec<LiveIn>,
    starts: Vec<u32>,
    /// The next use of each operand's value after its instruction.
    pub after: Vec<NextUse>,
    /// The block that defines each value.
    pub homes: IdVec<Value, Block>,
    /// From each value's definition to the last time that it is live.
    pub extents: IdVec<Value, Span>,
    /// For each instruction, the position of the first call that is not before it.
    next_calls: Vec<u32>,
}

impl Liveness {
    pub fn new(input: Input, budget: &Budget) -> Result<Self, Error> {
        let _span = tracing::debug_span!("liveness").entered();
        let Input { function, code, loops, .. } = input;
        let mut next_calls = vec![u32::MAX; code.insts.len() + 1];
        for (index, inst) in code.insts.iter().enumerate().rev() {
            next_calls[index] = if inst.is_call() { index as u32 } else { next_calls[index + 1] };
        }
        let mut this = Self {
            live_in: Vec::new(),
            starts: Vec::new(),
            after: vec![NextUse::DEAD; code.operands.len()],
            homes: function.values.table(Block::ENTRY),
            extents: function.values.table(Span::default()),
            next_calls,
        };
        let exposed = this.find_definitions(input);
        this.find_live_in(input, &exposed, budget)?;

        let (mut next_uses, mut constants) = (function.values.table(NextUse::DEAD), Vec::new());
        for block in function.blocks.ids().rev() {
            this.scan(input, block, &mut next_uses, &mut constants);
        }
        for block in function.blocks.ids().rev().filter(|&block| loops.innermost(block).is_some()) {
            this.scan(input, block, &mut next_uses, &mut constants);
        }
        Ok(this)
    }

    /// The block's phis, then its other live values.
    #[inline]
    pub fn live_in(&self, block: Block) -> &[LiveIn] {
        &self.live_in[self.starts[block.index()] as usize..self.starts[block.index() + 1] as usize]
    }

    /// Whether a value lives on into a block, rather than ending in one of its phis or being one.
    pub fn enters(&self, input: Input, block: Block, value: Value) -> bool {
        let others = &self.live_in(block)[input.function.blocks[block].phis.len()..];
        others.binary_search_by_key(&value, |live| live.value).is_ok()
    }

    /// The worth of a value with this next use, just before the instruction at `position`.
    #[inline]
    pub fn worth(&self, next_use: NextUse, position: usize) -> Worth {
        let Worth { soon, later } = next_use.worth;
        let left = FADING[(next_use.at as usize).saturating_sub(position).min(FADING.len() - 1)];
        if self.next_calls[position] < next_use.at {
            Worth { soon: 0.0, later: (soon + later) * left.later }
        } else {
            Worth { soon: soon * left.soon, later: later * left.later }
        }
    }

    /// Fills in where values are defined and read. The result has the blocks that read each value from elsewhere.
    fn find_definitions(&mut self, Input { function, code, .. }: Input) -> Lists<Value, Block> {
        let mut exposed = Vec::with_capacity(code.insts.len());
        let mut last_seen = function.values.table(None);
        for (block, data) in function.blocks.entries() {
            let range = code.range(block);
            let mut visit = |value: Value, is_use: bool, time: usize| {
                let is_new = last_seen[value].replace(block) != Some(block);
                self.extents[value].end = time as u32 + 1;
                if !is_use {
                    (self.homes[value], self.extents[value].start) = (block, time as u32);
                } else if is_new && !function.values.is_constant(value) {
                    exposed.push((value, block));
                }
            };
            data.phis.iter().for_each(|phi| visit(phi.dest, false, 2 * range.start));
            for (inst, index) in code.insts[range.clone()].iter().zip(range.clone()) {
                for operand in code.operands(inst) {
                    let is_use = operand.role.is_use();
                    visit(operand.value, is_use, 2 * index + usize::from(!is_use));
                }
            }
            for edge in &data.succs {
                for phi in &function.blocks[edge.block].phis {
                    visit(phi.args[edge.index as usize], true, 2 * range.end - 1);
                }
            }
        }
        Lists::new(function.values.count(), &exposed)
    }

    fn find_live_in(&mut self, input: Input, exposed: &Lists<Value, Block>, budget: &Budget) -> Result<(), Error> {
        let Input { function, code, .. } = input;
        let (preds, mut reached) = (predecessors(function), function.block_table(None));
        // The blocks of each value in turn, and where those of each end.
        let (mut found, mut ends) = (Vec::with_capacity(8 * function.blocks.len()), Vec::new());
        for value in function.values.ids().filter(|&value| !exposed[value].is_empty()) {
            let (mut next, mut steps, mut last) = (found.len(), 0, Block::ENTRY);
            reached[self.homes[value]] = Some(value);
            for &block in &exposed[value] {
                reached[block] = Some(value);
                found.push(block);
            }
            while let Some(&block) = found.get(next) {
                next += 1;
                steps += 4 + preds[block].len();
                for &pred in &preds[block] {
                    last = last.max(pred);
                    if reached[pred].replace(value) != Some(value) {
                        found.push(pred);
                    }
                }
            }
            budget.spend(steps)?;
            self.extents[value].end = self.extents[value].end.max(2 * code.blocks[last].end);
            ends.push((value, found.len()));
        }

        let mut places: IdVec<Block, u32> = function.blocks.iter().map(|data| data.phis.len() as u32).collect();
        found.iter().for_each(|&block| places[block] += 1);
        self.starts.push(0);
        for (index, place) in places.iter_mut().enumerate() {
            self.starts.push(self.starts[index] + std::mem::replace(place, self.starts[index]));
        }
        let blank = LiveIn { value: Value::new(0), next_use: NextUse::DEAD };
        self.live_in = vec![blank; self.starts[function.blocks.len()] as usize];
        let mut add = |block: Block, value| {
            self.live_in[places[block] as usize].value = value;
            places[block] += 1;
        };
        for (block, data) in function.blocks.entries() {
            data.phis.iter().for_each(|phi| add(block, phi.dest));
        }
        let mut start = 0;
        for (value, end) in ends {
            found[std::mem::replace(&mut start, end)..end].iter().for_each(|&block| add(block, value));
        }
        Ok(())
    }

    /// Finds the next uses in a block from those of its successors. A constant lives only within a block. Between blocks
    /// all `next_uses` are dead and there are no `constants`.
    fn scan(&mut self, input: Input, block: Block, next_uses: &mut IdVec<Value, NextUse>, constants: &mut Vec<Value>) {
        let Input { function, code, frequencies, .. } = input;
        let range = code.range(block);
        for (index, edge) in function.blocks[block].succs.iter().enumerate() {
            let successor = &function.blocks[edge.block];
            // A landing block finds nothing in a register, whatever is done here.
            let weight = if successor.is_landing { 0.0 } else { frequencies.probability(function, block, index) };
            let start = code.range(edge.block).start;
            let mut add = |value: Value, next_use: NextUse| {
                let (worth, sum) = (self.worth(next_use, start), &mut next_uses[value]);
                sum.at = range.end as u32;
                sum.worth.soon = (sum.worth.soon + weight * worth.soon).clamp(FAINTEST, 1.0);
                sum.worth.later = (sum.worth.later + weight * worth.later).max(FAINTEST);
            };
            let (phis, others) = self.live_in(edge.block).split_at(successor.phis.len());
            others.iter().for_each(|live| add(live.value, live.next_use));
            for (live, phi) in phis.iter().zip(&successor.phis) {
                let arg = phi.args[edge.index as usize];
                if !function.values.is_constant(arg) {
                    add(arg, live.next_use);
                }
            }
        }

        for index in range.clone().rev() {
            let operands = code.insts[index].operands();
            for position in operands.clone() {
                self.after[position] = next_uses[code.operands[position].value];
            }
            for position in operands {
                let operand = code.operands[position];
                next_uses[operand.value] = if operand.role.is_use() {
                    constants.extend(function.values.is_constant(operand.value).then_some(operand.value));
                    let later = self.worth(self.after[position], index).later;
                    NextUse { at: index as u32, worth: Worth { soon: 1.0, later } }
                } else {
                    NextUse::DEAD
                };
            }
        }
        let (start, end) = (self.starts[block.index()] as usize, self.starts[block.index() + 1] as usize);
        for live in &mut self.live_in[start..end] {
            live.next_use = std::mem::take(&mut next_uses[live.value]);
        }
        constants.drain(..).for_each(|constant| next_uses[constant] = NextUse::DEAD);
    }
}

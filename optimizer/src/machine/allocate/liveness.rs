//! Where each value is live, and what a register for it is worth there.
//!
//! Liveness is found for a batch of values at a time, from their uses back to their definitions. Then one backward pass, repeated in
//! loops, gives each operand and each value that enters a block its [`NextUse`]. At a branch the next uses of the
//! successors are averaged by probability, and a phi's arguments inherit the phi's.

use super::Input;
use crate::analysis::{self, Batch, members};
use crate::ir::{Block, Id, IdVec, Value};
use crate::job::{Budget, Error};
use crate::machine::Operand;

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

    /// The worth of its value just before the instruction at `position`, given the position of the first call from there on.
    #[inline(always)]
    fn worth_at(self, position: usize, next_call: u32) -> Worth {
        let Worth { soon, later } = self.worth;
        let left = FADING[(self.at as usize).saturating_sub(position).min(FADING.len() - 1)];
        if next_call < self.at {
            Worth { soon: 0.0, later: (soon + later) * left.later }
        } else {
            Worth { soon: soon * left.soon, later: later * left.later }
        }
    }

    /// Adds the worth that its value has in a successor, which is entered with this probability from the `end` of the block.
    #[inline(always)]
    fn add(&mut self, worth: Worth, probability: f32, end: usize) {
        // No worth is a NaN, so these spare the care that `max` and `min` would take.
        let larger = |first: f32, second: f32| if first > second { first } else { second };
        let soon = larger(self.worth.soon + probability * worth.soon, FAINTEST);
        let later = larger(self.worth.later + probability * worth.later, FAINTEST);
        *self = Self { at: end as u32, worth: Worth { soon: if soon < 1.0 { soon } else { 1.0 }, later } };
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
        let mut next_call = u32::MAX;
        for (index, (inst, entry)) in code.insts.iter().zip(&mut next_calls).enumerate().rev() {
            next_call = if inst.is_call() { index as u32 } else { next_call };
            *entry = next_call;
        }
        let mut this = Self {
            live_in: Vec::new(),
            starts: Vec::with_capacity(function.blocks.len() + 1),
            after: vec![NextUse::DEAD; code.operands.len()],
            homes: function.values.table(Block::ENTRY),
            extents: function.values.table(Span::default()),
            next_calls,
        };
        let mentions = this.find_definitions(input);
        let found = this.find_live_in(input, mentions, budget)?;
        this.list_live_in(input, found);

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
        next_use.worth_at(position, self.next_calls[position])
    }

    /// Fills in where values are defined and last read, and gives the blocks that read them from elsewhere.
    fn find_definitions(&mut self, Input { function, code, .. }: Input) -> analysis::Liveness {
        let mut mentions = analysis::Liveness::empty(function);
        let (homes, extents) = (&mut self.homes, &mut self.extents);
        for (block, data) in function.blocks.entries() {
            let range = code.range(block);
            let mut visit = |value: Value, is_use: bool, time: usize| {
                extents[value].end = time as u32 + 1;
                if !is_use {
                    (homes[value], extents[value].start) = (block, time as u32);
                } else if homes[value] != block && !function.values.is_constant(value) {
                    mentions.read(value, block);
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
        mentions
    }

    /// Finds the values that are live on entry to each block, and extends those of a header to the end of its loop.
    fn find_live_in(
        &mut self,
        input: Input,
        mut mentions: analysis::Liveness,
        budget: &Budget,
    ) -> Result<Found, Error> {
        let Input { function, code, loops, .. } = input;
        let values = mentions.crossing();
        values.iter().for_each(|&value| mentions.assign(value, self.homes[value]));
        let (mut batch, mut groups) = (Batch::new(function), Vec::with_capacity(function.blocks.len()));
        for (first, values) in (0..).step_by(Batch::SIZE).zip(values.chunks(Batch::SIZE)) {
            let mut steps = batch.solve_counting(function, &mentions, values);
            for &block in batch.live_in.blocks() {
                let (mask, preds) = (batch.live_in[block], &function.blocks[block].preds);
                groups.push(Group { block, first, mask });
                steps += (4 + preds.len()) * mask.count_ones() as usize;
                if loops.headed_by(block).is_some() {
                    let end = 2 * preds.iter().fold(0, |end, edge| code.blocks[edge.block].end.max(end));
                    for value in members(mask).map(|member| values[member]) {
                        self.extents[value].end = self.extents[value].end.max(end);
                    }
                }
            }
            budget.spend(steps)?;
        }
        Ok(Found { values, groups })
    }

    /// Gives each block its list of live values.
    fn list_live_in(&mut self, Input { function, .. }: Input, Found { values, groups }: Found) {
        let mut places: IdVec<Block, u32> = function.blocks.iter().map(|data| data.phis.len() as u32).collect();
        groups.iter().for_each(|group| places[group.block] += group.mask.count_ones());
        self.starts.push(0);
        for (index, place) in places.iter_mut().enumerate() {
            self.starts.push(self.starts[index] + std::mem::replace(place, self.starts[index]));
        }
        let blank = LiveIn { value: Value::new(0), next_use: NextUse::DEAD };
        self.live_in = vec![blank; self.starts[function.blocks.len()] as usize];
        for (data, place) in function.blocks.iter().zip(places.iter_mut()) {
            self.live_in[*place as usize..].iter_mut().zip(&data.phis).for_each(|(live, phi)| live.value = phi.dest);
            *place += data.phis.len() as u32;
        }
        for Group { block, first, mask } in groups {
            let (room, values) = (&mut self.live_in[places[block] as usize..], &values[first as usize..]);
            room.iter_mut().zip(members(mask)).for_each(|(live, member)| live.value = values[member]);
            places[block] += mask.count_ones();
        }
    }

    /// Finds the next uses in a block from those of its successors. A constant lives only within a block. Between blocks
    /// all `next_uses` are dead and there are no `constants`.
    fn scan(&mut self, input: Input, block: Block, next_uses: &mut [NextUse], constants: &mut Vec<Value>) {
        let Input { function, code, frequencies, .. } = input;
        let range = code.range(block);
        for (index, edge) in function.blocks[block].succs.iter().enumerate() {
            let successor = &function.blocks[edge.block];
            // A landing block finds nothing in a register, whatever is done here.
            let weight = if successor.is_landing { 0.0 } else { frequencies.probability(function, block, index) };
            let start = code.range(edge.block).start;
            let next_call = self.next_calls[start];
            let (phis, others) = self.live_in(edge.block).split_at(successor.phis.len());
            for live in others {
                next_uses[live.value.index()].add(live.next_use.worth_at(start, next_call), weight, range.end);
            }
            for (live, phi) in phis.iter().zip(&successor.phis) {
                let arg = phi.args[edge.index as usize];
                if !function.values.is_constant(arg) {
                    next_uses[arg.index()].add(live.next_use.worth_at(start, next_call), weight, range.end);
                }
            }
        }

        let insts = code.insts[range.clone()].iter().zip(&self.next_calls[range.clone()]);
        for (index, (inst, &next_call)) in range.zip(insts).rev() {
            let (operands, after) = (code.operands(inst), &mut self.after[inst.operands()]);
            for (operand, after) in operands.iter().zip(after.iter_mut()) {
                *after = next_uses[operand.value.index()];
            }
            for (&Operand { value, role }, after) in operands.iter().zip(after) {
                let used = |later| NextUse { at: index as u32, worth: Worth { soon: 1.0, later } };
                next_uses[value.index()] = if !role.is_use() {
                    NextUse::DEAD
                } else if after.is_dead() {
                    if function.values.is_constant(value) {
                        constants.push(value);
                    }
                    used(0.0)
                } else {
                    used(after.worth_at(index, next_call).later)
                };
            }
        }
        let (start, end) = (self.starts[block.index()] as usize, self.starts[block.index() + 1] as usize);
        for live in &mut self.live_in[start..end] {
            live.next_use = std::mem::take(&mut next_uses[live.value.index()]);
        }
        constants.drain(..).for_each(|constant| next_uses[constant.index()] = NextUse::DEAD);
    }
}

/// The values that cross blocks, in order, and where they are live.
struct Found {
    values: Vec<Value>,
    groups: Vec<Group>,
}

/// The values that are live on entry to one block, of the batch that starts with the value at `first`.
struct Group {
    block: Block,
    first: u32,
    mask: u64,
}

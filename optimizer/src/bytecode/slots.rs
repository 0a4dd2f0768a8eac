//! Gives each value a slot, by a linear scan: values share one when the intervals in which they are live do not
//! overlap. Small frames keep more calls in the cache.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use super::Opcode;
use super::form::Input;
use super::selection::{Instruction, Operand, Selection};
use crate::analysis::Liveness;
use crate::ir::{Block, BlockData, Function, IdVec, Value};
use crate::job::Job;

pub(super) struct Slots {
    /// The slot of each value that an operand names.
    pub of: IdVec<Value, u32>,
    pub count: u32,
}

impl Slots {
    /// Whether any operand names a value's slot. A constant has none, nor has what is only ever in an accumulator.
    pub fn has_slot(&self, value: Value) -> bool {
        self.of[value] != u32::MAX
    }

    /// Whether an instruction copies a slot to itself.
    pub fn is_idle(&self, selection: &Selection, instruction: &Instruction) -> bool {
        match (instruction.opcode, selection.operands(instruction)) {
            (Opcode::Copy(Input::Slot) | Opcode::CopyVector(), &[Operand::Read(from), Operand::Write(to)]) => {
                self.of[from] == self.of[to]
            }
            _ => false,
        }
    }
}

/// The first and the last point at which a value is live. Instruction `i` reads at point `2i + 1` and writes at `2i + 2`,
/// so a result can take the slot of an operand that dies. Parameters arrive at 0.
#[derive(Clone, Copy)]
struct Interval {
    first: u32,
    last: u32,
}

impl Interval {
    const NEVER: Self = Self { first: u32::MAX, last: 0 };
    const ALWAYS: Self = Self { first: 0, last: u32::MAX };

    fn cover(&mut self, point: u32) {
        (self.first, self.last) = (self.first.min(point), self.last.max(point));
    }
}

pub(super) fn assign(function: &Function, selection: &Selection, job: &Job) -> Slots {
    let shares = job.options.runs("slots");
    let intervals = intervals(function, selection, job);
    let mut slots = Slots { of: function.values.table(u32::MAX), count: 0 };
    let mut single = Pool::default();
    for &(value, slot) in &selection.params {
        slots.of[value] = slot;
        slots.count = slots.count.max(slot + 1);
        single.ends.push(Reverse((intervals[value].last, slot)));
    }
    let mut is_param = vec![false; slots.count as usize];
    selection.params.iter().for_each(|&(_, slot)| is_param[slot as usize] = true);
    single.free = (0..slots.count).rev().filter(|&slot| !is_param[slot as usize]).collect();

    let unplaced = |value: &Value| intervals[*value].first != u32::MAX && slots.of[*value] == u32::MAX;
    let mut order: Vec<Value> = function.values.ids().filter(unplaced).collect();
    order.sort_by_key(|&value| intervals[value].first);
    let mut pools = [single, Pool::default()];
    for value in order {
        let Interval { first, last } = intervals[value];
        let width = function.values[value].ty.words().len();
        let Pool { free, ends } = &mut pools[width - 1];
        let freed = free.len();
        while let Some(&Reverse((_, slot))) = ends.peek().filter(|Reverse((end, _))| shares && *end < first) {
            ends.pop();
            free.push(slot);
        }
        // A copy into the slot of its dying source is no copy at all.
        let source = copied_at(selection, first).map(|source| slots.of[source]);
        slots.of[value] = match free[freed..].iter().position(|&slot| Some(slot) == source) {
            Some(position) => free.swap_remove(freed + position),
            None => free.pop().unwrap_or(slots.count),
        };
        slots.count = slots.count.max(slots.of[value] + width as u32);
        ends.push(Reverse((last, slots.of[value])));
    }
    slots
}

/// The slots for values of one width.
#[derive(Default)]
struct Pool {
    free: Vec<u32>,
    /// Those in use, by the point at which each is free again.
    ends: BinaryHeap<Reverse<(u32, u32)>>,
}

/// The value that is copied by the instruction that writes at `point`.
fn copied_at(selection: &Selection, point: u32) -> Option<Value> {
    let instruction = selection.instructions.get((point / 2).checked_sub(1)? as usize)?;
    match (instruction.opcode, selection.operands(instruction)) {
        (Opcode::Copy(Input::Slot) | Opcode::CopyVector(), &[Operand::Read(source), _]) => Some(source),
        _ => None,
    }
}

fn intervals(function: &Function, selection: &Selection, job: &Job) -> IdVec<Value, Interval> {
    let mut intervals = function.values.table(Interval::NEVER);
    selection.params.iter().for_each(|&(value, _)| intervals[value].cover(0));
    for (index, instruction) in (0..).zip(&selection.instructions) {
        for operand in selection.operands(instruction) {
            match *operand {
                Operand::State(_, value) if function.values.is_constant(value) => {}
                Operand::Read(value) | Operand::State(_, value) => intervals[value].cover(2 * index + 1),
                Operand::Write(value) => intervals[value].cover(2 * index + 2),
                _ => {}
            }
        }
    }
    // Selection moves no read or write of a value that has a slot past another, so the IR knows where each is live.
    let mut liveness = Liveness::new(function, |value| intervals[value].first != u32::MAX);
    // What is live into a block is live from its start, and to the end of each of its predecessors.
    let around = |(block, data): (Block, &BlockData)| {
        let mut interval = Interval::NEVER;
        interval.cover(2 * selection.blocks[block].start + 1);
        data.preds.iter().for_each(|edge| interval.cover(2 * selection.blocks[edge.block].end));
        interval
    };
    let entries: IdVec<Block, Interval> = function.blocks.entries().map(around).collect();
    let mut allowance = job.budget.allowance(function, "sharing slots");
    for value in function.values.ids() {
        if !liveness.crosses_blocks(value) {
            continue;
        }
        let Some(blocks) = liveness.live_in_within(value, 1, &mut allowance) else {
            intervals[value] = Interval::ALWAYS;
            continue;
        };
        for &block in blocks {
            intervals[value].cover(entries[block].first);
            intervals[value].cover(entries[block].last);
        }
    }
    intervals
}

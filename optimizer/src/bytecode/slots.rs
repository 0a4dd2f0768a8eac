//! Gives each value a slot, by a linear scan: values share one when the intervals in which they are live do not
//! overlap. Small frames keep more calls in the cache.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use super::Opcode;
use super::form::Input;
use super::selection::{Instruction, Operand, Selection};
use crate::analysis::{Batch, Liveness, members};
use crate::ir::{Block, BlockData, Function, IdVec, Value};
use crate::job::Job;

/// Most frames have no more slots than this.
const USUAL_SLOTS: usize = 32;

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

    fn cover(&mut self, point: u32) {
        (self.first, self.last) = (self.first.min(point), self.last.max(point));
    }
}

pub(super) fn assign(function: &Function, selection: &Selection, job: &Job) -> Slots {
    let shares = job.options.runs("slots");
    let intervals = intervals(function, selection, job);
    let mut slots = Slots { of: function.values.table(u32::MAX), count: 0 };
    let mut single = Pool { free: Vec::with_capacity(USUAL_SLOTS), ends: BinaryHeap::with_capacity(USUAL_SLOTS) };
    for &(value, slot) in &selection.params {
        slots.of[value] = slot;
        slots.count = slots.count.max(slot + 1);
        single.ends.push(Reverse((intervals[value].last, slot)));
    }
    let mut is_param = vec![false; slots.count as usize];
    selection.params.iter().for_each(|&(_, slot)| is_param[slot as usize] = true);
    single.free.extend((0..slots.count).rev().filter(|&slot| !is_param[slot as usize]));

    let mut order = Vec::with_capacity(selection.instructions.len());
    order.extend(intervals.entries().filter(|(_, it)| it.first != u32::MAX).map(|(value, it)| (it.first, value)));
    order.retain(|&(_, value)| !slots.has_slot(value));
    order.sort_by_key(|&(first, _)| first);
    let mut pools = [single, Pool::default()];
    for (_, value) in order {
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
    if function.has_cycles() {
        extend_around_loops(function, selection, job, &mut intervals);
    }
    intervals
}

/// A path that only goes forward stays between a write and a read, which an interval has already. Any other takes a backward
/// edge, so it is enough to add the headers where a value is live: each from its start to the end of its last predecessor.
fn extend_around_loops(function: &Function, selection: &Selection, job: &Job, intervals: &mut IdVec<Value, Interval>) {
    let around = |(block, data): (Block, &BlockData)| {
        let last = data.preds.iter().map(|edge| edge.block).max().filter(|&last| last >= block)?;
        Some([2 * selection.blocks[block].start + 1, 2 * selection.blocks[last].end])
    };
    let loops: IdVec<Block, Option<[u32; 2]>> = function.blocks.entries().map(around).collect();
    // Selection moves no read or write of a value that has a slot past another, so the IR knows where each is live.
    let mut liveness = Liveness::new(function, |value| intervals[value].first != u32::MAX);
    let (mut batch, mut allowance) = (Batch::new(function), job.budget.allowance(function, "sharing slots"));
    for values in liveness.crossing().chunks(Batch::SIZE) {
        let mut cover = |value: Value, ends: [u32; 2]| ends.into_iter().for_each(|end| intervals[value].cover(end));
        let is_done = allowance.left() > 0
            && batch.solve(function, &liveness, values, &mut allowance)
            && batch.live_in.blocks().iter().all(|&block| {
                let (Some(ends), live) = (loops[block], batch.live_in[block]) else { return true };
                members(live).for_each(|member| cover(values[member], ends));
                allowance.take(live.count_ones() as usize)
            });
        // Past the allowance, only a short life is still followed.
        for &value in values.iter().filter(|_| !is_done) {
            match liveness.live_in_within(function, value, 1, &mut allowance) {
                Some(blocks) => blocks.iter().filter_map(|&block| loops[block]).for_each(|ends| cover(value, ends)),
                None => cover(value, [0, u32::MAX]),
            }
        }
    }
}

//! Ends the life of a loop's counter where its next value is made, so that the two can share a register.
//!
//! Once `next = counter + step` is known, `counter + c` is `next + (c - step)`, `counter == c` is
//! `next == c + step`, and outside the loop the counter itself
//! is `next - step`.

use super::Preparation;
use crate::analysis::{Dominators, Loop};
use crate::ir::{Block, Function, Inst, Op, Value};
use crate::wasm::BinaryOp;

/// How many steps are undone in one block, where each moves the instructions after it.
const MOST_UNDONE: usize = 8;

#[derive(Clone, Copy)]
struct Step {
    op: BinaryOp,
    next: Value,
    amount: u64,
    block: Block,
    around: Loop,
}

pub fn run(function: &mut Function, Preparation { loops, .. }: &Preparation) {
    let Some(first_header) = loops.ids().next_back().map(|id| loops[id].header) else { return };
    // For each value that goes round a loop into a phi, that phi.
    let mut counters = function.values.table(None);
    for id in loops.ids() {
        let header = &function.blocks[loops[id].header];
        for phi in &header.phis {
            let returning = phi.args.iter().zip(&header.preds).filter(|(_, edge)| edge.block >= loops[id].header);
            returning.for_each(|(&next, _)| counters[next] = Some((phi.dest, id)));
        }
    }
    // For each counter whose step has been passed, the place of that in `found`.
    let (mut steps, mut found) = (function.values.table(None::<u32>), Vec::<Step>::new());
    let mut dominators = None;
    for block in function.blocks.ids().filter(|&block| block >= first_header) {
        let (mut index, mut undone) = (0, 0);
        while let Some(inst) = function.blocks[block].insts.get(index) {
            let is_step = inst.dest.is_some_and(|dest| counters[dest].is_some());
            if !is_step && inst.args.iter().all(|&arg| steps[arg].is_none()) {
                index += 1;
                continue;
            }
            let sum = as_sum(function, inst);
            let compared = as_equality(function, inst);

            let late = inst.args.iter().enumerate().find_map(|(position, &arg)| {
                let step = steps[arg].map(|place| found[place as usize]).filter(|step| {
                    [sum, compared].iter().flatten().any(|sum| sum.0 == step.op) || !loops.contains(step.around, block)
                })?;
                let dominators = dominators.get_or_insert_with(|| Dominators::new(function));
                dominators.dominates(step.block, block).then_some((position, step))
            });
            match (late, sum, compared, inst.dest) {
                (Some((_, step)), Some((op, _, amount)), ..) if op == step.op => {
                    let rest = difference(function, step, amount);
                    function.blocks[block].insts[index].args.copy_from_slice(&[step.next, rest]);
                }
                (Some((_, step)), _, Some((op, _, bits)), _) if op == step.op => {
                    let bound = wrapped(function, step, bits.wrapping_add(step.amount));
                    function.blocks[block].insts[index].args.copy_from_slice(&[step.next, bound]);
                }
                (Some((position, step)), ..) if undone < MOST_UNDONE => {
                    let at = inst.position;
                    let (rest, old) = (difference(function, step, 0), function.values.temporary(step.op.result()));
                    let undo = function.inst(Op::Binary(step.op), Some(old), &[step.next, rest], at);
                    function.blocks[block].insts[index].args[position] = old;
                    function.blocks[block].insts.insert(index, undo);
                    (index, undone) = (index + 1, undone + 1);
                }
                (None, Some((op, base, amount)), _, Some(next)) => {
                    if let Some((_, around)) = counters[next].filter(|&(counter, _)| counter == base) {
                        steps[base] = Some(found.len() as u32);
                        found.push(Step { op, next, amount, block, around });
                    }
                }
                _ => {}
            }
            index += 1;
        }
    }
}

/// The operation, the value and the constant of an addition of the two.
fn as_sum(function: &Function, inst: &Inst) -> Option<(BinaryOp, Value, u64)> {
    match inst.op {
        Op::Binary(op @ (BinaryOp::I32Add | BinaryOp::I64Add)) => {
            Some((op, inst.args[0], function.values.bits(inst.args[1])?))
        }
        _ => None,
    }
}

/// The same for a test of whether the two are equal, with the addition of their type.
fn as_equality(function: &Function, inst: &Inst) -> Option<(BinaryOp, Value, u64)> {
    let add = match inst.op {
        Op::Binary(BinaryOp::I32Eq | BinaryOp::I32Ne) => BinaryOp::I32Add,
        Op::Binary(BinaryOp::I64Eq | BinaryOp::I64Ne) => BinaryOp::I64Add,
        _ => return None,
    };
    Some((add, inst.args[0], function.values.bits(inst.args[1])?))
}

/// What has to be added to the next value to get the counter plus `amount`.
fn difference(function: &mut Function, step: Step, amount: u64) -> Value {
    wrapped(function, step, amount.wrapping_sub(step.amount))
}

/// A constant of the counter's type.
fn wrapped(function: &mut Function, step: Step, bits: u64) -> Value {
    let ty = step.op.result();
    function.values.constant(ty, if ty.is_wide() { bits } else { (bits as u32).into() })
}

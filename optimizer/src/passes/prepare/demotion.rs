//! Demotion. The register allocator keeps a record for each value in each block where it is live. If those would be too many for
//! an allowance, the long-lived values that are used least become variables, which stay in the frame and have none.
//!
//! A phi's argument may then be a variable, so the function counts as lowered.

use super::Preparation;
use crate::analysis::{Batch, Liveness};
use crate::ir::{Function, Op, Value, ValueFlags};
use crate::wasm::Type;

/// The allocator's steps for a value on an edge.
const PRICE: usize = 4;

pub fn run(function: &mut Function, Preparation { job, frequencies, .. }: &Preparation) {
    let budget = &job.budget;
    let edges: usize = function.blocks.iter().map(|block| block.preds.len()).sum();
    let mut allowance = budget.allowance(function, "values in registers");
    if PRICE * edges * function.values.count() <= allowance.left() {
        return;
    }
    let values = &function.values;
    // Wide vectors live only within their loop.
    let is_wanted = |value: Value| values[value].flags.is_empty() && values[value].ty != Type::V256;
    let mut liveness = Liveness::new(function, is_wanted);
    let mut crossing = liveness.crossing();
    let mut batch = Batch::new(function);
    let fits = |values: &[Value]| {
        batch.solve(function, &liveness, values, &mut allowance) && {
            let records = |&block| batch.live_in[block].count_ones() as usize * function.blocks[block].preds.len();
            allowance.take(PRICE * batch.live_in.blocks().iter().map(records).sum::<usize>())
        }
    };
    if crossing.chunks(Batch::SIZE).all(fits) {
        return;
    }
    frequencies.rank(function, &mut crossing);
    let mut allowance = budget.allowance(function, "the most used values");
    for value in crossing {
        if liveness.live_in_within(function, value, PRICE, &mut allowance).is_none() {
            function.values[value].flags |= ValueFlags::NO_SSA;
        }
    }
    assign_phis(function);
    function.is_lowered = true;
}

/// Gives a phi whose destination has become a variable a new one, and copies that to the variable.
fn assign_phis(function: &mut Function) {
    let mut copies = Vec::new();
    for block in function.blocks.ids() {
        for index in 0..function.blocks[block].live_phis().count() {
            let variable = function.blocks[block].phis[index].dest;
            if function.values.is_variable(variable) {
                let dest = function.values.temporary(function.values[variable].ty);
                function.blocks[block].phis[index].dest = dest;
                copies.push(function.inst(Op::Copy, Some(variable), &[dest], function.blocks[block].insts[0].position));
            }
        }
        if !copies.is_empty() {
            function.blocks[block].insts.splice(0..0, copies.drain(..));
        }
    }
}

//! Selector jumps. Go compiles a function to one loop around a `br_table`, and a jump to "set the selector, go round
//! the loop"; state machines look the same. Such a jump goes straight to its arm, which often makes the graph irreducible.
//!
//! A jump backwards keeps a copy of the header's patchpoint, so that every cycle still has one.
//!
//! Needs a function outside SSA. Changes edges.

use super::duplicate::Duplicator;
use super::fork::Fork;
use super::{Context, Outcome};
use crate::ir::{Block, Function, Op};
use crate::job::Error;

/// At most this many instructions are repeated to save one switch.
const MOST_REPEATED: usize = 4;

pub(super) fn run(function: &mut Function, context: &Context) -> Result<Outcome, Error> {
    if function.switches.is_empty() {
        return Ok(Outcome::SAME_EDGES);
    }
    let (mut duplicator, mut changed_edges) = (Duplicator::default(), 0);
    // Every cycle has a backward edge. If each of those leads to a patchpoint, a forward jump needs none.
    let has_patchpoint = |block: Block| matches!(function.blocks[block].insts[0].op, Op::Patchpoint(_));
    let headers_count = function.blocks.ids().filter(|&block| function.is_header(block)).all(has_patchpoint);
    let mut allowance = context.job.budget.allowance(function, "selector jumps");
    for block in function.blocks.ids() {
        let is_switch = matches!(function.blocks[block].terminator().op, Op::Switch(_));
        let fork = is_switch.then(|| Fork::find(function, block)).flatten();
        let Some(fork) = fork.filter(|fork| fork.cost(function) <= MOST_REPEATED) else { continue };
        if !allowance.take((16 + fork.price(function)) * function.blocks[block].preds.len()) {
            break;
        }
        // An edge that leaves takes the place of the last, which has been seen.
        for index in (0..function.blocks[block].preds.len()).rev() {
            let edge = function.blocks[block].preds[index];
            if let Some(target) = fork.target(function, edge) {
                fork.bypass(function, &mut duplicator, edge, target, !headers_count || target <= edge.block);
                changed_edges += 1;
            }
        }
    }
    Ok(Outcome::changed(changed_edges))
}

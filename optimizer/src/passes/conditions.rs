//! Threading of known conditions: an edge on which the outcome of the next branch is known goes past that branch.
//! A loop's header is left alone, since a way past it would be a second way into the loop.
//!
//! Needs a function outside SSA. Changes edges.

use super::duplicate::Duplicator;
use super::fork::Fork;
use super::{Context, Outcome};
use crate::ir::{Function, Op};
use crate::job::Error;

/// At most this many instructions are repeated to save one branch.
const MOST_REPEATED: usize = 3;

pub(super) fn run(function: &mut Function, context: &Context) -> Result<Outcome, Error> {
    if !function.has_joins() {
        return Ok(Outcome::SAME_EDGES);
    }
    let (mut duplicator, mut changed_edges) = (Duplicator::default(), 0);
    let mut allowance = context.job.budget.allowance(function, "known conditions");
    let originals = function.blocks.ids();
    let headers: Vec<bool> = originals.clone().map(|block| function.is_header(block)).collect();
    for (block, is_header) in originals.zip(headers) {
        let is_branch = matches!(function.blocks[block].terminator().op, Op::Branch { .. });
        let fork = (is_branch && !is_header).then(|| Fork::find(function, block)).flatten();
        let Some(fork) = fork.filter(|fork| fork.cost(function) <= MOST_REPEATED) else { continue };
        if !allowance.take(16 * function.blocks[block].preds.len()) {
            break;
        }
        // An edge that leaves takes the place of the last, which has been seen.
        for index in (0..function.blocks[block].preds.len()).rev() {
            let edge = function.blocks[block].preds[index];
            if let Some(target) = fork.target(function, edge) {
                if !allowance.take(fork.price(function)) {
                    break;
                }
                fork.bypass(function, &mut duplicator, edge, target, true);
                changed_edges += 1;
            }
        }
    }
    Ok(Outcome::changed(changed_edges))
}

//! Early exits, for bytecode: a jump to a short block that returns becomes a copy of that block. That saves the jump's
//! dispatch, and often that of the copy which passed it the result.
//!
//! Needs a function outside SSA. Changes edges.

use super::duplicate::Duplicator;
use super::{Context, Outcome};
use crate::ir::{Function, Op};
use crate::job::{Error, Target};

/// Enough to restore a stack pointer and return.
const MOST_REPEATED: usize = 3;

pub(super) fn run(function: &mut Function, context: &Context) -> Result<Outcome, Error> {
    if context.job.target == Target::Native {
        return Ok(Outcome::SAME_EDGES);
    }
    let (mut duplicator, mut changed_edges) = (Duplicator::default(), 0);
    for exit in function.blocks.ids() {
        let data = &function.blocks[exit];
        let operands: usize = data.insts.iter().take(MOST_REPEATED).map(|inst| inst.args.len()).sum();
        if data.terminator().op != Op::Return || data.insts.len() > MOST_REPEATED || operands > 2 * MOST_REPEATED {
            continue;
        }
        // An edge that leaves takes the place of the last, which has been seen.
        for index in (0..data.preds.len()).rev() {
            let pred = function.blocks[exit].preds[index].block;
            if function.blocks[pred].terminator().op == Op::Jump {
                function.blocks[pred].insts.pop();
                function.remove_successors(pred);
                duplicator.append(function, exit, pred, |_, _| true);
                changed_edges += 1;
            }
        }
    }
    Ok(Outcome::contracted(changed_edges))
}

//! Jump threading: an edge to a block that only jumps goes straight on, and a fork whose edges all meet becomes a jump.
//!
//! Needs nothing. Changes edges. In SSA it leaves alone the blocks through which a phi gets an argument.

use super::{Context, Outcome};
use crate::ir::{Block, Function, Op};
use crate::job::Error;

pub(super) fn run(function: &mut Function, _: &Context) -> Result<Outcome, Error> {
    let mut changed_edges = 0;
    // Going backwards, a block's successors are already threaded, so no edge moves along a chain step by step.
    for block in function.blocks.ids().rev() {
        let data = &function.blocks[block];
        let is_fork = matches!(data.terminator().op, Op::Branch { .. } | Op::Switch(_));
        if is_fork && data.succs.iter().all(|edge| edge.block == data.succs[0].block) {
            function.keep_only_successor(block, 0);
            changed_edges += 1;
        }
        if let Some(target) = forwards_to(function, block) {
            while let Some(&edge) = function.blocks[block].preds.last() {
                function.redirect_edge(edge, target);
                changed_edges += 1;
            }
        }
    }
    Ok(Outcome::contracted(changed_edges))
}

fn forwards_to(function: &Function, block: Block) -> Option<Block> {
    let data = &function.blocks[block];
    let is_empty = data.insts.len() == 1 && data.insts[0].op == Op::Jump && !data.is_landing;
    let has_phis = |block: Block| function.blocks[block].live_phis().next().is_some();
    is_empty.then(|| data.succs[0].block).filter(|&target| target != block && !has_phis(block) && !has_phis(target))
}

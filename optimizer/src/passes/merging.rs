//! Block merging: a block that jumps to a block with no other predecessor takes that block in.
//!
//! Needs nothing. Changes edges.

use super::{Context, Outcome};
use crate::ir::{Block, Function, Op};
use crate::job::Error;

pub(super) fn run(function: &mut Function, _: &Context) -> Result<Outcome, Error> {
    let mut changed_edges = 0;
    for block in function.blocks.ids() {
        while let Some(next) = sole_continuation(function, block) {
            merge(function, block, next);
            changed_edges += 1;
        }
    }
    Ok(Outcome::contracted(changed_edges))
}

fn sole_continuation(function: &Function, block: Block) -> Option<Block> {
    let data = &function.blocks[block];
    let jumps = data.insts.last()?.op == Op::Jump;
    jumps.then(|| data.succs[0].block).filter(|&next| function.blocks[next].preds.len() == 1)
}

/// Leaves `next` with no instruction and no edge.
fn merge(function: &mut Function, block: Block, next: Block) {
    let jump = function.blocks[block].insts.pop().expect("the block ends in a jump");
    // With one predecessor, no phi reads another, so they need not take effect at once.
    while let Some(phi) = function.blocks[next].phis.pop() {
        if !phi.args.is_empty() {
            let copy = function.inst(Op::Copy, Some(phi.dest), &phi.args, jump.position);
            function.blocks[block].insts.push(copy);
        }
    }
    let mut insts = function.take_insts(next);
    function.blocks[block].insts.append(&mut insts);
    function.blocks[next].preds.clear();
    function.move_successors(next, block);
}

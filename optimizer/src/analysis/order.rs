//! Puts a function's blocks in reverse postorder.

use crate::ir::{Block, Function};

/// Removes the blocks that cannot be reached and numbers the rest in reverse postorder, so that a block comes after its
/// dominators, and an edge goes back only to close a cycle. Successors are searched from the highest rank down, which
/// keeps the order of the source where it can.
pub fn order(function: &mut Function) {
    enum Step {
        Enter(Block),
        Leave(Block),
    }
    let mut seen = function.block_table(false);
    let mut postorder = Vec::with_capacity(function.blocks.len());
    let mut steps = Vec::with_capacity(2 * function.blocks.len());
    steps.push(Step::Enter(Block::ENTRY));
    while let Some(step) = steps.pop() {
        match step {
            Step::Leave(block) => postorder.push(block),
            Step::Enter(block) if std::mem::replace(&mut seen[block], true) => {}
            Step::Enter(block) => {
                steps.push(Step::Leave(block));
                let first = steps.len();
                let succs = function.blocks[block].succs.iter();
                steps.extend(succs.filter(|edge| !seen[edge.block]).map(|edge| Step::Enter(edge.block)));
                let key = |&(Step::Enter(next) | Step::Leave(next)): &Step| (function.blocks[next].rank, next);
                match &mut steps[first..] {
                    [one, other] if key(one) > key(other) => std::mem::swap(one, other),
                    [] | [_] | [_, _] => {}
                    many => many.sort_unstable_by_key(key),
                }
            }
        }
    }
    postorder.reverse();
    function.renumber(&postorder);
}

//! Dominance frontiers, as lists.

use super::{Dominators, Lists};
use crate::ir::{Block, Function};
use crate::job::Budget;

/// For each block, the joins where its dominance ends: it dominates a predecessor of each, but not strictly the join.
pub type Frontiers = Lists<Block, Block>;

/// Finds the frontiers, by climbing the dominator tree from each predecessor of a join. The work is the size of the
/// answer, which deeply nested loops make quadratic, and there is none if that is beyond an allowance.
pub fn frontiers(function: &Function, dominators: &Dominators, budget: &Budget) -> Option<Frontiers> {
    let mut allowance = budget.allowance(function, "frontiers");
    let mut pairs = Vec::with_capacity(2 * function.blocks.len());
    let mut last_join = function.block_table(None);
    for (join, data) in function.blocks.entries().filter(|(_, data)| data.preds.len() > 1) {
        let (before, top) = (pairs.len(), dominators.parent(join));
        for edge in &data.preds {
            let mut climber = Some(edge.block);
            while let Some(block) = climber.filter(|&block| climber != top && last_join[block] != Some(join)) {
                last_join[block] = Some(join);
                pairs.push((block, join));
                climber = dominators.parent(block);
            }
        }
        if !allowance.take(8 * (pairs.len() - before)) {
            return None;
        }
    }
    Some(Lists::new(function.blocks.len(), &pairs))
}

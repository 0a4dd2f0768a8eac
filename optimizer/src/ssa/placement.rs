//! Pruned phis: one at each join in the iterated frontier of a variable's assignments, if the variable is live there.

use bumpalo::collections::Vec as ArenaVec;

use crate::analysis::{Batch, Frontiers, Liveness, Masks, members};
use crate::ir::{Function, Phi, Value};
use crate::{Budget, Error};

/// Adds the phis, each with the variable itself as its destination and as every argument.
pub(super) fn place_phis(function: &mut Function, frontiers: &Frontiers, budget: &Budget) -> Result<(), Error> {
    if function.blocks.iter().all(|block| block.preds.len() < 2) {
        return Ok(());
    }
    let liveness = Liveness::new(function, |value| function.values.is_variable(value));
    // A single assignment dominates every use, since nothing is read before it is assigned.
    let may_need_phi = |&value: &Value| liveness.crosses_blocks(value) && liveness.definitions(value).len() > 1;
    let variables: Vec<Value> = function.values.ids().filter(may_need_phi).collect();
    let (mut batch, mut phis, mut pending) = (Batch::new(function), Masks::new(function), Vec::new());
    for variables in variables.chunks(Batch::SIZE) {
        batch.solve(function, &liveness, variables, budget)?;
        pending.extend(batch.defined.blocks().iter().map(|&block| (block, batch.defined[block])));
        while let Some((block, assigned)) = pending.pop() {
            budget.spend(frontiers[block].len())?;
            for &join in &frontiers[block] {
                let new = assigned & batch.live_in[join] & !phis[join];
                if phis.add(join, new) {
                    pending.push((join, new & !batch.defined[join]));
                }
            }
        }
        for &join in phis.blocks() {
            let (data, count) = (&mut function.blocks[join], phis[join].count_ones() as usize);
            budget.spend(count * (32 + 4 * data.preds.len()))?;
            data.phis.reserve(count);
            for dest in members(phis[join]).map(|position| variables[position]) {
                let args = ArenaVec::from_iter_in(std::iter::repeat_n(dest, data.preds.len()), function.arena);
                data.phis.push(Phi { dest, args });
            }
        }
        phis.clear();
    }
    Ok(())
}

//! Leaving SSA.

use bumpalo::collections::Vec as ArenaVec;

use crate::ir::{Block, Function, Op, Phi};

/// Removes every phi. Fixed versions become their variable, which needs no copy. A free phi becomes copies, which is
/// for native code that will be brought into SSA again.
pub fn leave(function: &mut Function) {
    for block in function.blocks.ids() {
        if function.blocks[block].phis.is_empty() {
            continue;
        }
        let mut phis = std::mem::replace(&mut function.blocks[block].phis, ArenaVec::new_in(function.arena));
        phis.retain(|phi| function.values[phi.dest].variable.is_none());
        if !phis.is_empty() {
            replace_by_copies(function, block, &phis);
        }
    }
    function.rename_values(|values, value| values[value].variable.unwrap_or(value));
}

/// Each phi gets a variable that nothing else reads, so it can be set before a fork, and no edge has to be split.
fn replace_by_copies(function: &mut Function, block: Block, phis: &[Phi]) {
    let mut reads = Vec::with_capacity(phis.len());
    for phi in phis {
        let data = function.values[phi.dest];
        let variable = function.values.variable(data.ty, data.slot);
        for (index, &arg) in phi.args.iter().enumerate() {
            let pred = function.blocks[block].preds[index].block;
            let copy = function.inst(Op::Copy, Some(variable), &[arg], function.blocks[pred].terminator().position);
            function.blocks[pred].append(copy);
        }
        reads.push(function.inst(Op::Copy, Some(phi.dest), &[variable], function.blocks[block].insts[0].position));
    }
    function.blocks[block].insts.splice(0..0, reads);
}

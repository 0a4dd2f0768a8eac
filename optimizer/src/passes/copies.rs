//! Copy propagation: a use of a copy reads the original instead, or the constant, wherever that still holds.
//!
//! Part of every walk. Keeps the edges, and leaves the copies to dead code removal.

use super::walk::Walk;
use crate::ir::{Inst, Op};

#[inline(always)]
pub(super) fn propagate_to_inst(walk: &Walk, inst: &mut Inst) {
    // A copy from one version of a fixed variable to the next vanishes when SSA is left, so it is best as it is.
    if matches!(inst.op, Op::Copy) && inst.dest.and_then(|dest| walk.previous_version(dest)) == Some(inst.args[0]) {
        return;
    }
    inst.args.iter_mut().for_each(|arg| *arg = walk.original(*arg));
}

/// Looks at the arguments that leave the current block, which has been walked to its end.
#[inline]
pub(super) fn propagate_to_phis(walk: &mut Walk) {
    for index in 0..walk.function.blocks[walk.block()].succs.len() {
        let edge = walk.function.blocks[walk.block()].succs[index];
        for position in 0..walk.function.blocks[edge.block].phis.len() {
            let phi = &walk.function.blocks[edge.block].phis[position];
            // Where one phi is fixed, all are.
            if walk.function.values[phi.dest].variable.is_some() {
                break;
            }
            let source = walk.original(phi.args[edge.index as usize]);
            if !walk.function.values.is_variable(source) {
                walk.function.blocks[edge.block].phis[position].args[edge.index as usize] = source;
            }
        }
    }
}

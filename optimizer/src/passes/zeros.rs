//! Known zeros, for bytecode. Where `if (x) x = …` leaves `x` at zero, compilers pass on the constant:
//!
//! ```text
//! y = 0;  if (x) y = …;  x = y
//! ```
//!
//! If that zero is read only on the edge where the condition is zero too, it becomes a copy of the condition. That is
//! no dearer, and coalescing can then remove both copies.
//!
//! Needs SSA. Keeps the edges and the live limits: the condition is live from its definition to the branch.

use std::cell::LazyCell;

use super::{Context, Outcome};
use crate::ir::{Block, Function, Op, Value};
use crate::job::Error;
use crate::wasm::Type;

/// A zero is looked for among this many instructions before a branch.
const MOST_SEARCHED: usize = 16;

pub(super) fn run(function: &mut Function, _: &Context) -> Result<Outcome, Error> {
    for (block, index, condition) in find(function) {
        function.blocks[block].insts[index].args[0] = condition;
    }
    Ok(Outcome::SAME_EDGES)
}

fn find(function: &Function) -> Vec<(Block, usize, Value)> {
    let (values, reads, mut found) = (&function.values, LazyCell::new(|| function.count_reads()), Vec::new());
    for (block, data) in function.blocks.entries() {
        let (Op::Branch { .. }, &[condition]) = (data.terminator().op, &*data.terminator().args) else { continue };
        let when_zero = data.succs[1];
        let target = &function.blocks[when_zero.block];
        if target.phis.is_empty() || values.is_variable(condition) {
            continue;
        }
        let recent = data.insts.iter().enumerate().rev().take(MOST_SEARCHED);
        // A condition that is computed here is likely to be part of the branch, which a second reader would undo.
        if values[condition].variable.is_none() && recent.clone().any(|(_, inst)| inst.dest == Some(condition)) {
            continue;
        }
        for (index, inst) in recent.take_while(|(_, inst)| inst.dest != Some(condition)) {
            if let (Op::Copy, Some(dest)) = (inst.op, inst.dest)
                && (values[dest].ty, values.bits(inst.args[0])) == (Type::I32, Some(0))
                && target.live_phis().any(|phi| phi.args[when_zero.index as usize] == dest)
                && reads[dest] == 1
            {
                found.push((block, index, condition));
            }
        }
    }
    found
}

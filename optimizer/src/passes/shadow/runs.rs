//! Stores that follow each other closely, through what seems to be one pointer.
//!
//! If the first one's guard hits, the whole run is done as it was written, and the slots are loaded after it. So the later guards are only
//! reached by a miss, and value numbering decides them if the pointer is indeed the same. Nothing relies on the guess.

use hashbrown::HashMap;

use super::plan::Edit;
use crate::ir::{Block, Function, IdVec, Op, Value};

/// The most instructions from one store of a run to the next.
const LONGEST_GAP: usize = 12;

/// The indices of its first and its last store.
#[derive(Clone, Copy)]
pub struct Run {
    pub first: usize,
    pub last: usize,
}

/// The values that can become variables, as what a run assigns on both its ways must.
pub fn free_values(function: &Function, base: Value) -> IdVec<Value, bool> {
    let mut is_free =
        function.values.table_with(|value, data| data.flags.is_empty() && data.variable.is_none() && value != base);
    let phis = function.blocks.iter().flat_map(|block| &block.phis);
    phis.flat_map(|phi| &phi.args).for_each(|&arg| is_free[arg] = false);
    is_free
}

pub fn find(
    function: &Function,
    base: Value,
    is_free: &IdVec<Value, bool>,
    block: Block,
    edits: &[(usize, Edit)],
) -> Vec<Run> {
    let (insts, mut runs) = (&function.blocks[block].insts, Vec::<Run>::new());
    let guarded: Vec<usize> =
        edits.iter().filter(|(_, edit)| matches!(edit, Edit::Guard(_))).map(|&(index, _)| index).collect();
    if guarded.len() < 2 {
        return runs;
    }
    // The offset of the last slot that each value came from or went to.
    let in_frame = insts.iter().filter_map(|inst| match inst.op {
        Op::Load(_, offset) | Op::Store(_, offset) if inst.args[0] == base => {
            Some((inst.dest.or(inst.args.last().copied())?, offset))
        }
        _ => None,
    });
    let slots: HashMap<Value, u32> = in_frame.collect();
    for &[first, last] in guarded.array_windows() {
        let [one, other] = [first, last].map(|index| insts[index].args[0]);
        let is_same = one == other || slots.get(&one).is_some_and(|slot| slots.get(&other) == Some(slot));
        if is_same
            && last - first <= LONGEST_GAP
            && insts[first..last].iter().filter_map(|inst| inst.dest).all(|dest| is_free[dest])
        {
            match runs.last_mut().filter(|run| run.last == first) {
                Some(run) => run.last = last,
                None => runs.push(Run { first, last }),
            }
        }
    }
    runs
}

//! Removes the phis that choose nothing: a trivial phi, or a whole cycle of them, that only ever passes on one value,
//! and a redundant phi, which has the arguments of another in its block.
//!
//! Each phi is assumed to be trivial until its arguments disagree, in sweeps over the blocks until nothing changes.
//!
//! Needs SSA. Keeps the edges and the live limits: what replaces a fixed phi is the version that was in its slot.

use super::{Context, Outcome};
use crate::ir::{Function, IdVec, Phi, Value};
use crate::job::Error;

/// A sweep for each level of loops is enough, and a deeper nest than this keeps its phis.
const MOST_SWEEPS: usize = 24;

pub(super) fn run(function: &mut Function, _: &Context) -> Result<Outcome, Error> {
    let mut phis = Vec::with_capacity(function.blocks.iter().map(|block| block.phis.len()).sum());
    function.blocks.iter().for_each(|block| phis.extend(block.live_phis()));
    if phis.is_empty() {
        return Ok(Outcome::SAME_EDGES);
    }
    // The value that each value is equal to; `None` for a phi that has not been seen yet.
    let mut equals: IdVec<Value, Option<Value>> = function.values.table_with(|value, _| Some(value));
    phis.iter().for_each(|phi| equals[phi.dest] = None);
    if !(0..MOST_SWEEPS).any(|_| !sweep(&phis, &mut equals)) {
        phis.iter().for_each(|phi| equals[phi.dest] = Some(phi.dest));
    }
    find_twins(function, &mut equals);
    if phis.iter().any(|phi| equals[phi.dest] != Some(phi.dest)) {
        function.blocks.iter_mut().for_each(|block| block.phis.retain(|phi| equals[phi.dest] == Some(phi.dest)));
        function.rename_values(|_, value| representative(&equals, value));
    }
    Ok(Outcome::SAME_EDGES)
}

/// Tells whether anything changed.
fn sweep(phis: &[&Phi], equals: &mut IdVec<Value, Option<Value>>) -> bool {
    let mut has_changed = false;
    for phi in phis {
        let others = phi.args.iter().filter(|&&arg| arg != phi.dest);
        let mut inputs = others.filter_map(|&arg| equals[arg]).filter(|&input| input != phi.dest);
        let only = inputs.next().filter(|&first| inputs.all(|input| input == first)).unwrap_or(phi.dest);
        has_changed |= equals[phi.dest].replace(only) != Some(only);
    }
    has_changed
}

fn find_twins(function: &Function, equals: &mut IdVec<Value, Option<Value>>) {
    let mut remaining: Vec<&Phi> = Vec::new();
    for block in function.blocks.iter().filter(|block| block.phis.len() > 1) {
        let is_candidate =
            |phi: &&Phi| equals[phi.dest] == Some(phi.dest) && function.values[phi.dest].variable.is_none();
        remaining.clear();
        remaining.extend(block.live_phis().filter(is_candidate));
        remaining.sort_unstable_by_key(|phi| (&phi.args[..], phi.dest));
        for twins in remaining.chunk_by(|first, second| first.args == second.args) {
            twins[1..].iter().for_each(|twin| equals[twin.dest] = Some(twins[0].dest));
        }
    }
}

/// A trivial phi may be equal to one that then turned out to be a twin.
fn representative(equals: &IdVec<Value, Option<Value>>, value: Value) -> Value {
    equals[value].and_then(|value| equals[value]).unwrap_or(value)
}

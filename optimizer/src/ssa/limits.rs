//! Live limits: how far each version of a fixed variable may be used.
//!
//! The versions share one slot, so a version lasts until the next assignment of its variable. A walk down the dominator
//! tree meets every such assignment but those on one arm of a fork, and after a fork a phi stands for them. Pruning
//! dropped the phis that nothing read, so *dead phis* take their places:
//!
//! ```text
//! c = x1;  if (…) x2 = 1;  x3 = dead_phi;  use(c)
//! ```
//!
//! Without `x3`, the version `x1` would seem to be current at `use(c)`, and could replace `c`.

use bumpalo::collections::Vec as ArenaVec;

use crate::analysis::{Chains, Dominators, Frontiers, Scoped};
use crate::ir::{Block, Function, IdVec, Phi, Value, ValueData, ValueFlags, Values};
use crate::job::Budget;

/// The version that each fixed variable holds, as a walk goes down the dominator tree.
pub struct Versions(Scoped<Value, Option<Value>>);

impl Versions {
    /// No variable holds anything yet.
    pub fn new(values: &Values) -> Self {
        Self(Scoped::new(values.table(None)))
    }

    /// For a function that has no fixed variable.
    pub fn none() -> Self {
        Self(Scoped::new(IdVec::default()))
    }

    /// Goes on to the next block of the preorder, which is at this depth and has these phis, the dead ones included.
    #[inline]
    pub fn enter(&mut self, depth: u32, phis: &[Phi], values: &Values) {
        self.0.enter(depth);
        for phi in phis {
            if let Some(variable) = values[phi.dest].variable {
                self.0.set(variable, (!phi.args.is_empty()).then_some(phi.dest));
            }
        }
    }

    /// Passes the definition of any value.
    #[inline]
    pub fn define(&mut self, value: Value, values: &Values) {
        if let Some(variable) = values[value].variable {
            self.0.set(variable, Some(value));
        }
    }

    /// The one version of a fixed variable that may be used here.
    #[inline]
    pub fn current(&self, variable: Value) -> Option<Value> {
        self.0[variable]
    }
}

/// Replaces the dead phis by those that the function needs now, and counts them. Only a join that some version
/// dominates needs one, so they must be placed again when an edge or a phi is gone. If they are too many for an
/// allowance it gives `None`, and the function has no live limits.
pub fn place_dead_phis(
    function: &mut Function,
    dominators: &Dominators,
    frontiers: &Frontiers,
    budget: &Budget,
) -> Option<u32> {
    let mut allowance = budget.allowance(function, "dead phis");
    function.blocks.iter_mut().for_each(|block| block.phis.truncate(block.live_phis().count()));
    let definitions = definitions(function, dominators);
    let (mut has_phi, mut visited) = (function.block_table(None), function.block_table(None));
    let (mut outermost, mut pending) =
        (Vec::with_capacity(function.blocks.len()), Vec::with_capacity(function.blocks.len()));
    let mut count = 0;
    for variable in definitions.keys() {
        outermost.clear();
        for Definition { block, is_phi } in definitions.of(variable) {
            if is_phi {
                has_phi[block] = Some(variable);
            }
            if visited[block].replace(variable) != Some(variable) {
                pending.push(block);
            }
            if outermost.last().is_none_or(|&last| !dominators.dominates(last, block)) {
                outermost.push(block);
            }
        }
        // If no version dominates a join, none dominates its frontier either.
        let is_dominated = |join: Block| {
            let before = outermost.partition_point(|&block| dominators.place(block) < dominators.place(join));
            before > 0 && dominators.dominates(outermost[before - 1], join)
        };
        while let Some(block) = pending.pop() {
            let before = count;
            for &join in &frontiers[block] {
                if has_phi[join].replace(variable) == Some(variable) || !is_dominated(join) {
                    continue;
                }
                add_dead_phi(function, join, variable);
                count += 1;
                if visited[join].replace(variable) != Some(variable) {
                    pending.push(join);
                }
            }
            if !allowance.take(frontiers[block].len() + 16 * (count - before) as usize) {
                return None;
            }
        }
    }
    Some(count)
}

#[derive(Clone, Copy)]
struct Definition {
    block: Block,
    is_phi: bool,
}

/// The definitions of each fixed variable, in preorder.
fn definitions(function: &Function, dominators: &Dominators) -> Chains<Value, Definition> {
    let mut definitions = Chains::new(function.values.count(), 2 * function.blocks.len());
    for &block in dominators.preorder().iter().rev() {
        let mut add = |value: Value, is_phi| {
            if let Some(variable) = function.values[value].variable {
                definitions.add(variable, Definition { block, is_phi });
            }
        };
        function.blocks[block].phis.iter().for_each(|phi| add(phi.dest, true));
        function.blocks[block].insts.iter().filter_map(|inst| inst.dest).for_each(|dest| add(dest, false));
    }
    definitions
}

fn add_dead_phi(function: &mut Function, block: Block, variable: Value) {
    let data = function.values[variable];
    let flags = (data.flags - ValueFlags::NO_SSA) | ValueFlags::FIXED;
    let dest = function.values.add(ValueData { flags, variable: Some(variable), ..data });
    function.blocks[block].phis.push(Phi { dest, args: ArenaVec::new_in(function.arena) });
}

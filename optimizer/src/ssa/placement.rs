//! Pruned phis: one at each join in the iterated frontier of a variable's assignments, if the variable is live there.
//!
//! Where the frontiers were too large to find, every join is taken to be in each. If the phis are too many for an
//! allowance, the variables that are used most get theirs, and the others stay variables.

use crate::analysis::{Batch, Frequencies, Frontiers, Liveness, Loops, Masks, members};
use crate::ir::{Block, Function, Phi, Value};
use crate::job::{Allowance, Budget};

/// The steps for a phi and for each of its arguments, which every later stage has to visit.
const PHI: usize = 32;
const ARGUMENT: usize = 6;

/// Adds the phis, each with the variable itself as its destination and as every argument. Gives the variables that it
/// could not afford.
pub(super) fn place_phis(function: &mut Function, frontiers: Option<&Frontiers>, budget: &Budget) -> Vec<Value> {
    if !function.has_joins() {
        return Vec::new();
    }
    let liveness = Liveness::new(function, |value| function.values.is_variable(value));
    // A single assignment dominates every use, since nothing is read before it is assigned.
    let mut variables = liveness.crossing();
    variables.retain(|&value| liveness.mentions(value).filter(|mention| mention.is_assigned).nth(1).is_some());
    if variables.is_empty() {
        return variables;
    }
    let mut search = Search { liveness, frontiers, batch: Batch::new(function), phis: Masks::new(function) };
    let mut found = search.run(function, &variables, budget);
    if found.served < variables.len() {
        Frequencies::new(function, &Loops::new(function)).rank(function, &mut variables);
        found = search.run(function, &variables, budget);
    }
    for Group { join, first, mask } in found.groups {
        let data = &mut function.blocks[join];
        data.phis.reserve(mask.count_ones() as usize);
        for dest in members(mask).map(|position| variables[first as usize + position]) {
            let args = bumpalo::vec![in function.arena; dest; data.preds.len()];
            data.phis.push(Phi { dest, args });
        }
    }
    variables.split_off(found.served)
}

struct Search<'s> {
    liveness: Liveness,
    frontiers: Option<&'s Frontiers>,
    batch: Batch,
    phis: Masks,
}

/// The phis of the first `served` variables.
struct Found {
    groups: Vec<Group>,
    served: usize,
}

/// The phis in one block for the batch that starts with the variable at `first`.
struct Group {
    join: Block,
    first: u32,
    mask: u64,
}

impl Search<'_> {
    fn run(&mut self, function: &Function, variables: &[Value], budget: &Budget) -> Found {
        let mut allowance = budget.allowance(function, "phis");
        let mut found = Found { groups: Vec::with_capacity(function.blocks.len()), served: 0 };
        for variables in variables.chunks(Batch::SIZE) {
            if !self.batch.solve(function, &self.liveness, variables, &mut allowance) {
                break;
            }
            self.find_joins(function, &mut allowance);
            let first_few = |count: usize| u64::MAX.unbounded_shr((Batch::SIZE - count) as u32);
            let cost = |count: usize| -> usize {
                let phis = |join: Block| (self.phis[join] & first_few(count)).count_ones() as usize;
                self.phis
                    .blocks()
                    .iter()
                    .map(|&join| phis(join) * (PHI + ARGUMENT * function.blocks[join].preds.len()))
                    .sum()
            };
            let (whole, left) = (cost(variables.len()), allowance.left());
            let count = match allowance.take(whole) {
                true => variables.len(),
                false => Vec::from_iter(1..variables.len()).partition_point(|&count| cost(count) <= left),
            };
            let group =
                |&join: &Block| Group { join, first: found.served as u32, mask: self.phis[join] & first_few(count) };
            found.groups.extend(self.phis.blocks().iter().map(group));
            found.served += count;
            if count < variables.len() {
                break;
            }
        }
        found
    }

    fn find_joins(&mut self, function: &Function, allowance: &mut Allowance) {
        let Self { batch, phis, .. } = self;
        phis.clear();
        let Some(frontiers) = self.frontiers else {
            let joins = batch.live_in.blocks().iter().filter(|&&block| function.blocks[block].preds.len() > 1);
            return joins.for_each(|&join| _ = phis.add(join, batch.live_in[join]));
        };
        let mut pending: Vec<_> = batch.defined.blocks().iter().map(|&block| (block, batch.defined[block])).collect();
        let mut steps = 0;
        while let Some((block, assigned)) = pending.pop() {
            steps += frontiers[block].len();
            for &join in &frontiers[block] {
                let new = assigned & batch.live_in[join] & !phis[join];
                if phis.add(join, new) && new & !batch.defined[join] != 0 {
                    pending.push((join, new & !batch.defined[join]));
                }
            }
        }
        allowance.take(steps);
    }
}

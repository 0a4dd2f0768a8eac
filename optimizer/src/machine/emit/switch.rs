//! `br_table`: a search tree that is balanced by probability, and a table for its unlikely parts.

use super::{Assemble, Emit, Emitter, Label};
use crate::ir::Block;

use crate::machine::Piece;
use crate::processor::Reg;

/// Selectors from `first` to `last`, which all lead to one place.
#[derive(Clone, Copy)]
struct Run {
    first: u32,
    last: u32,
    target: Piece,
    probability: f32,
}

/// This many runs are never worth a table.
const FEW: usize = 4;

/// Runs that together are less likely than this, or that take more comparisons than the processor allows, are left to the table.
const RARE: f32 = 0.002;

/// If none of some runs has this share of their chance, a tree would be deep and each of its comparisons hard to foresee. The table then takes them.
const FLAT: f32 = 0.015;

/// A selector that has this share of the remaining chance is tested for by itself.
const DOMINANT: f32 = 0.4;

/// The share of the chance that is spread evenly over the runs. A profile is taken early, and an interpreter runs other
/// opcodes later.
const UNFORESEEN: f32 = 0.3;

/// How a selector compares with a number, as unsigned.
#[derive(Clone, Copy)]
pub enum Relation {
    Equal,
    Below,
    AtLeast,
}

struct Switch {
    block: Block,
    selector: Reg,
    /// The lookup in the table, once something needs it.
    table: Option<Label>,
    /// Whether no jump has been taken on the way to the comparison at hand.
    is_likeliest: bool,
}

impl<Op: Emit> Emitter<'_, Op> {
    pub(super) fn switch(&mut self, block: Block, table: u32, selector: Reg, scratch: Reg) {
        let arms = &self.input.function.switches[table as usize];
        let runs = self.runs(block, arms);
        Op::forget(self);
        let mut switch = Switch { block, selector, table: None, is_likeliest: true };
        self.decide(&mut switch, &runs, 0, !self.is_copying);
        let Some(lookup) = switch.table.filter(|_| !self.is_copying) else { return };

        let label = |&arm: &u32| self.labels[self.block_layout.successor(block, arm as usize)];
        let mut targets: Vec<Label> = arms.iter().map(label).collect();
        self.asm.bind(lookup);
        if !self.input.function.bounded_switches.contains(&table) {
            let default = targets.pop().expect("a switch has a default");
            Op::jump_if_selector(self, selector, Relation::AtLeast, targets.len() as u32, default);
        }
        Op::jump_by_table(self, selector, scratch, targets);
    }

    fn runs(&self, block: Block, arms: &[u32]) -> Vec<Run> {
        let function = self.input.function;
        let mut shares = vec![0.0; function.blocks[block].succs.len()];
        arms.iter().for_each(|&arm| shares[arm as usize] += 1.0);
        let mut runs: Vec<Run> = Vec::new();
        for (&arm, selector) in arms.iter().zip(0..) {
            let target = self.block_layout.successor(block, arm as usize);
            let probability = self.input.frequencies.probability(function, block, arm as usize) / shares[arm as usize];
            let last = if selector as usize + 1 == arms.len() { u32::MAX } else { selector };
            match runs.last_mut() {
                Some(run) if run.target == target => {
                    (run.last, run.probability) = (last, run.probability + probability)
                }
                _ => runs.push(Run { first: selector, last, target, probability }),
            }
        }

        let even = UNFORESEEN / runs.len() as f32;
        runs.iter_mut().for_each(|run| run.probability = (1.0 - UNFORESEEN) * run.probability + even);
        runs
    }

    /// Goes to the target of the one among `runs` that holds the selector. If this `is_last`, the table comes next.
    fn decide(&mut self, switch: &mut Switch, runs: &[Run], depth: u32, is_last: bool) {
        let total: f32 = runs.iter().map(|run| run.probability).sum();
        let is_flat = || runs.iter().all(|run| run.probability < FLAT * total);
        match runs {
            [run] if is_last && switch.table.is_none() => return self.go_to(run.target),
            [run] => return Op::jump(self, self.labels[run.target]),
            _ if runs.len() > FEW
                && (total < RARE || depth >= self.input.processor.switch_comparisons || is_flat()) =>
            {
                let table = *switch.table.get_or_insert_with(|| self.shared_label(switch.block, None));
                if !is_last {
                    Op::jump(self, table);
                }
                return;
            }
            _ => {}
        }
        // A run between two others takes two comparisons to single out, unless it is one selector.
        let is_dominant = |run: &Run| run.first == run.last && run.probability > DOMINANT * total;
        if let Some(index) = runs[1..runs.len() - 1].iter().position(is_dominant) {
            let (mut rest, run) = (runs.to_vec(), runs[index + 1]);
            rest.remove(index + 1);
            if rest[index].target == rest[index + 1].target {
                let above = rest.remove(index + 1);
                (rest[index].last, rest[index].probability) = (above.last, rest[index].probability + above.probability);
            }
            Op::jump_if_selector(self, switch.selector, Relation::Equal, run.first, self.labels[run.target]);
            return self.decide(switch, &rest, depth + 1, is_last);
        }
        let (below, above) = runs.split_at(balance(runs, total));

        let weight = |runs: &[Run]| runs.iter().map(|run| run.probability).sum::<f32>();
        let jumps_below = below.len() == 1 || above.len() > 1 && weight(below) < weight(above);
        let (taken, rest, relation) =
            if jumps_below { (below, above, Relation::Below) } else { (above, below, Relation::AtLeast) };
        if let [run] = taken {
            Op::jump_if_selector(self, switch.selector, relation, above[0].first, self.labels[run.target]);
            return self.decide(switch, rest, depth + 1, is_last);
        }
        let label = if switch.is_likeliest { self.shared_label(switch.block, Some(depth)) } else { self.asm.label() };
        Op::jump_if_selector(self, switch.selector, relation, above[0].first, label);
        self.decide(switch, rest, depth + 1, false);
        if !self.is_copying {
            switch.is_likeliest = false;
            self.asm.bind(label);
            self.decide(switch, taken, depth + 1, is_last);
        }
    }

    fn shared_label(&mut self, block: Block, depth: Option<u32>) -> Label {
        *self.shared.entry((block, depth)).or_insert_with(|| self.asm.label())
    }
}

/// Where to split at least two runs so that the two sides are about equally likely.
fn balance(runs: &[Run], total: f32) -> usize {
    let mut below = 0.0;
    let is_below = |run: &&Run| {
        below += run.probability;
        below - run.probability / 2.0 < total / 2.0
    };
    runs.iter().take_while(is_below).count().clamp(1, runs.len() - 1)
}

//! Coalescing: a phi and its arguments join one group unless their groups are ever live at once.
//!
//! The members of a group share a slot and prefer one register, so that the edges between them need no moves. The most
//! frequent edges are joined first. A value that could not join, or that is overwritten in place by a member, still
//! *follows* the group: it prefers its register.

use hashbrown::HashSet;

use super::liveness::{Liveness, Span};
use super::spans::Spans;
use super::{Input, Policy};
use crate::ir::{IdVec, Value};
use crate::job::Budget;
use crate::machine::Role;
use crate::processor::Reg;

/// Comparing up to this many spans costs no more than remembering the answer would, and is not charged.
const FEW_SPANS: usize = 8;

pub struct Groups {
    /// The member that stands for each value's group.
    pub leaders: IdVec<Value, Value>,
    /// The leader of the group whose register each value prefers.
    pub followed: IdVec<Value, Value>,
    /// Whether a value is a phi or an argument of one.
    pub is_joined: IdVec<Value, bool>,
    /// For a leader, a register in which some instruction wants one of its followers.
    pub fixed_hints: IdVec<Value, Option<Reg>>,
}

impl Groups {
    pub(super) fn new(input: Input, liveness: &Liveness, policy: Policy, budget: &Budget) -> Self {
        let _span = tracing::debug_span!("coalescing").entered();
        let values = &input.function.values;
        let mut this = Self {
            leaders: values.ids().collect(),
            followed: IdVec::default(),
            is_joined: values.table(false),
            fixed_hints: values.table(None),
        };
        if !policy.coalesces {
            this.followed = this.leaders.clone();
            return this;
        }
        let pairs = phi_pairs(input);
        for &(_, phi, arg) in &pairs {
            (this.is_joined[phi], this.is_joined[arg]) = (true, true);
        }
        let refused = if pairs.is_empty() { Vec::new() } else { this.join(input, liveness, &pairs, budget) };
        this.followed = this.leaders.clone();
        for &(phi, arg) in refused.iter().rev() {
            this.followed[arg] = this.leaders[phi];
        }
        this.follow_instructions(input, liveness);
        this
    }

    /// Joins what can be joined. The result has the pairs whose argument was left with no group at all.
    fn join(
        &mut self,
        input: Input,
        liveness: &Liveness,
        pairs: &[(f32, Value, Value)],
        budget: &Budget,
    ) -> Vec<(Value, Value)> {
        let lists = std::mem::take(&mut *self.spans(input, liveness));
        let mut spans: IdVec<Value, Spans> = lists.into_iter().map(Spans::List).collect();
        let mut allowance = budget.allowance(input.function, "groups");
        let mut has_company = input.function.values.table(false);
        let (mut conflicts, mut refused) = (HashSet::new(), Vec::new());
        for &(_, phi, arg) in pairs {
            let mut ends = [phi, arg].map(|value| self.find(value));
            ends.sort_by_key(|&end| (spans[end].len(), end));
            let [small, large] = ends;
            if small == large {
                continue;
            }
            let is_costly = spans[small].len() > FEW_SPANS;
            let is_skipped = is_costly && (conflicts.contains(&ends) || !allowance.take(spans[small].len()));
            if is_skipped || spans[large].overlaps(&spans[small]) {
                conflicts.extend(is_costly.then_some(ends));
                refused.push((phi, arg));
                continue;
            }
            let moved = std::mem::replace(&mut spans[small], Spans::NONE);
            spans[large].unite(&moved);
            self.leaders[small] = large;
            (has_company[phi], has_company[arg]) = (true, true);
        }
        for value in self.leaders.ids() {
            self.leaders[value] = self.find(value);
        }
        refused.retain(|&(_, arg)| !has_company[arg]);
        refused
    }

    fn find(&mut self, mut value: Value) -> Value {
        while self.leaders[value] != value {
            self.leaders[value] = self.leaders[self.leaders[value]];
            value = self.leaders[value];
        }
        value
    }

    /// When each joined value is live, in order.
    fn spans(&self, Input { function, code, .. }: Input, liveness: &Liveness) -> IdVec<Value, Vec<Span>> {
        let mut spans: IdVec<Value, Vec<Span>> = function.values.ids().map(|_| Vec::new()).collect();
        for block in function.blocks.ids() {
            let (start, end) = (2 * code.blocks[block].start, 2 * code.blocks[block].end);
            // Each span runs to the end of the block until its value is seen to die.
            for live in liveness.live_in(block).iter().filter(|live| self.is_joined[live.value]) {
                let end = if live.next_use.is_dead() { start + 1 } else { end };
                match spans[live.value].last_mut() {
                    Some(last) if last.end == start => last.end = end,
                    _ => spans[live.value].push(Span { start, end }),
                }
            }
            for index in code.range(block) {
                for position in code.insts[index].operands() {
                    let operand = code.operands[position];
                    if !self.is_joined[operand.value] {
                        continue;
                    }
                    let time = 2 * index as u32 + u32::from(!operand.role.is_use());
                    if !operand.role.is_use() {
                        spans[operand.value].push(Span { start: time, end });
                    }
                    if let (true, Some(last)) = (liveness.after[position].is_dead(), spans[operand.value].last_mut()) {
                        last.end = time + 1;
                    }
                }
            }
        }
        spans
    }

    /// Passes preferences backwards: from a fixed use to its value, and from a result to the operand that it overwrites.
    fn follow_instructions(&mut self, Input { function, code, frequencies, .. }: Input, liveness: &Liveness) {
        let mut weights = function.values.table(0.0);
        for block in function.blocks.ids().rev() {
            let frequency = frequencies.block(block);
            for inst in code.insts[code.range(block)].iter().rev() {
                let operands = code.operands(inst);
                if let [first, .., result] = operands
                    && result.role == Role::DefInPlace
                    && !self.is_joined[first.value]
                    && liveness.homes[first.value] == block
                    && liveness.after[inst.operands().start].is_dead()
                {
                    self.followed[first.value] = self.followed[result.value];
                }
                for operand in operands.iter().filter(|_| !inst.clobbers.is_empty()) {
                    let leader = self.followed[operand.value];
                    if let (Role::FixedUse(register), true) = (operand.role, frequency >= weights[leader]) {
                        (self.fixed_hints[leader], weights[leader]) = (Some(register), frequency);
                    }
                }
            }
        }
    }
}

/// Each phi with each argument that is another value, the most frequent first.
fn phi_pairs(Input { function, frequencies, .. }: Input) -> Vec<(f32, Value, Value)> {
    let mut pairs: Vec<(f32, Value, Value)> = Vec::new();
    for data in function.blocks.iter() {
        for phi in &data.phis {
            for (&arg, edge) in phi.args.iter().zip(&data.preds) {
                if arg == phi.dest || function.values.is_constant(arg) {
                    continue;
                }
                let weight = frequencies.edge(function, edge.block, edge.index as usize);
                match pairs.last_mut() {
                    Some(last) if (last.1, last.2) == (phi.dest, arg) => last.0 += weight,
                    _ => pairs.push((weight, phi.dest, arg)),
                }
            }
        }
    }
    pairs.sort_by_key(|&(weight, ..)| std::cmp::Reverse(weight.to_bits()));
    pairs
}

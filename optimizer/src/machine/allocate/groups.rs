//! Coalescing: a phi and its arguments join one group unless their groups are ever live at once.
//!
//! The members of a group share a slot and prefer one register, so that the edges between them need no moves. The most
//! frequent edges are joined first. A value that could not join, or that is overwritten in place by a member, still
//! *follows* the group: it prefers its register.

use hashbrown::HashSet;

use super::liveness::{Liveness, Span};
use super::spans::Spans;
use super::{Input, Policy};
use crate::ir::{IdVec, Value, id};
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
            leaders: values.table_with(|value, _| value),
            followed: IdVec::default(),
            is_joined: values.table(false),
            fixed_hints: values.table(None),
        };
        if !policy.coalesces {
            this.followed = this.leaders.clone();
            return this;
        }
        let pairs = phi_pairs(input);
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
        let members = &Members::new(input, pairs);
        members.values.iter().for_each(|&value| self.is_joined[value] = true);
        let mut spans = spans(input, liveness, members);
        let mut allowance = budget.allowance(input.function, "groups");
        let mut has_company = IdVec::filled(members.values.len(), false);
        let (mut conflicts, mut refused) = (HashSet::new(), Vec::new());
        for &(_, phi, arg) in pairs {
            let mut ends = [self.find(phi), self.find(arg)];
            if ends[0] == ends[1] {
                continue;
            }
            ends.sort_by_key(|&end| (spans[members.of(end)].len(), end));
            let [small, large] = ends.map(|end| members.of(end));
            let is_costly = spans[small].len() > FEW_SPANS;
            let is_skipped = is_costly && (conflicts.contains(&ends) || !allowance.take(spans[small].len()));
            if is_skipped || spans[large].overlaps(&spans[small]) {
                conflicts.extend(is_costly.then_some(ends));
                refused.push((phi, arg));
                continue;
            }
            let moved = std::mem::replace(&mut spans[small], Spans::NONE);
            spans[large].unite(&moved);
            self.leaders[ends[0]] = ends[1];
            (has_company[members.of(phi)], has_company[members.of(arg)]) = (true, true);
        }
        for &value in members.values.iter() {
            self.leaders[value] = self.find(value);
        }
        refused.retain(|&(_, arg)| !has_company[members.of(arg)]);
        refused
    }

    fn find(&mut self, mut value: Value) -> Value {
        while self.leaders[value] != value {
            self.leaders[value] = self.leaders[self.leaders[value]];
            value = self.leaders[value];
        }
        value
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
                if inst.clobbers.is_empty() {
                    continue;
                }
                for operand in operands {
                    if let Role::FixedUse(register) = operand.role
                        && let leader = self.followed[operand.value]
                        && frequency >= weights[leader]
                    {
                        (self.fixed_hints[leader], weights[leader]) = (Some(register), frequency);
                    }
                }
            }
        }
    }
}

id! {
    /// A value that is a phi or an argument of one.
    Member, "member"
}

/// Numbers those values, which are few among all.
struct Members {
    values: IdVec<Member, Value>,
    numbers: IdVec<Value, Option<Member>>,
}

impl Members {
    fn new(input: Input, pairs: &[(f32, Value, Value)]) -> Self {
        let (mut values, mut numbers) = (IdVec::with_capacity(2 * pairs.len()), input.function.values.table(None));
        for value in pairs.iter().flat_map(|&(_, phi, arg)| [phi, arg]) {
            numbers[value].get_or_insert_with(|| values.add(value));
        }
        Self { values, numbers }
    }

    fn of(&self, value: Value) -> Member {
        self.numbers[value].expect("only members are joined")
    }
}

/// When each member is live.
fn spans(Input { function, code, .. }: Input, liveness: &Liveness, members: &Members) -> IdVec<Member, Spans> {
    let mut spans: IdVec<Member, Vec<Span>> = IdVec::filled(members.values.len(), Vec::new());
    for block in function.blocks.ids() {
        let (start, end) = (2 * code.blocks[block].start, 2 * code.blocks[block].end);
        // Each span runs to the end of the block until its value is seen to die.
        for live in liveness.live_in(block) {
            let Some(member) = members.numbers[live.value] else { continue };
            let end = if live.next_use.is_dead() { start + 1 } else { end };
            match spans[member].last_mut() {
                Some(last) if last.end == start => last.end = end,
                _ => spans[member].push(Span { start, end }),
            }
        }
        for (index, inst) in code.blocks[block].clone().zip(&code.insts[code.range(block)]) {
            for (position, operand) in inst.operands().zip(code.operands(inst)) {
                let Some(member) = members.numbers[operand.value] else { continue };
                let time = 2 * index + u32::from(!operand.role.is_use());
                if !operand.role.is_use() {
                    spans[member].push(Span { start: time, end });
                }
                if let (true, Some(last)) = (liveness.after[position].is_dead(), spans[member].last_mut()) {
                    last.end = time + 1;
                }
            }
        }
    }
    spans.drain(..).map(Spans::List).collect()
}

/// Each phi with each argument that is another value, the most frequent first.
fn phi_pairs(Input { function, frequencies, .. }: Input) -> Vec<(f32, Value, Value)> {
    let count = function.blocks.iter().map(|data| data.phis.len()).sum::<usize>();
    let mut pairs: Vec<(f32, Value, Value)> = Vec::with_capacity(2 * count);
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

//! What the registers hold at the start of a block.
//!
//! After a single predecessor that is what they held there. Where paths meet, the edges vote, each with its frequency.
//! A value stays in a register if loading it on the edges that lack it costs less than it is likely to save, and gets
//! the register that most of them have it in. So a cold path pays for its own calls and its own pressure.

use super::Input;
use super::colour::{Colourer, State};
use super::liveness::{LiveIn, Worth};
use crate::analysis::Loop;
use crate::ir::{Block, Edge, IdVec, Value};
use crate::processor::{Processor, Reg, RegSet};

/// A value this likely to be used soon gets a register at a loop header, until the loop's body is known.
const HOT_IN_LOOP: f32 = 0.3;

/// The vote that a loop header has in the merges within its loop, beside a total of 1 for their edges. It loses to
/// a clear majority, and otherwise saves the move back to the header's register.
const HEADER_VOTE: f32 = 0.45;

/// A value is stored before a loop if the backward edges find it stored this many times as often as it would have to be
/// stored on the way in. Being wrong costs a store on each entry, so the case has to be clear.
const STORED_IN_LOOP: f32 = 2.0;

/// The share of a load that is counted as saved. Below 1, a value that only half of the edges have stays in its slot.
const LOAD_SAVED: f32 = 0.9;

/// The chance that a store of a value that is no phi is really saved: another path may evict it, and have it stored at its
/// definition anyway.
const STORE_SAVED: f32 = 0.5;

/// The least gain for which a value gets a callee-save at a loop header. It only keeps out values that no call follows.
const LEAST_GAIN: f32 = 0.05;

/// What such a value's priority rises by. That is more than any gain, so it gets its register before the others choose.
const FIRST_CHOICE: f32 = 100.0;

/// Weights are sums of rounded fractions. A store, or a gain, is not decided by less than these.
const STORE_TOLERANCE: f32 = 1e-4;
const GAIN_TOLERANCE: f32 = 1e-5;

/// Every edge weighs this much at least, so that a value in a register on any edge counts as present.
const LIGHTEST_EDGE: f32 = 1e-9;

/// Most blocks start with no more live values than this.
const USUAL_LIVE: usize = 24;

/// What the edges into a block say about one of its live values. Weights are fractions of all those edges.
#[derive(Clone, Copy, Default)]
struct Tally {
    /// The weight of the edges on which keeping it in a register needs no extra load.
    present: f32,
    /// The weight of the forward and of the backward edges that have it in a register only.
    unstored: [f32; 2],
    /// The register that has a majority, if any has, and its lead over the others.
    register: Option<Reg>,
    lead: f32,
    /// The register that leads among the forward edges.
    offered: Option<Reg>,
}

impl Tally {
    fn vote(&mut self, register: Reg, weight: f32) {
        if self.register == Some(register) {
            self.lead += weight;
        } else if weight >= self.lead {
            (self.register, self.lead) = (Some(register), weight - self.lead);
        } else {
            self.lead -= weight;
        }
    }
}

/// A live value that wants a register.
#[derive(Clone, Copy)]
struct Candidate {
    live: LiveIn,
    worth: Worth,
    register: Option<Reg>,
    /// How much it costs if it gets no register, or another one.
    priority: f32,
    is_stored: bool,
}

/// Room for counting, reused from block to block.
pub(super) struct Votes {
    tallies: Vec<Tally>,
    /// The position of each value among the block's live values. Those of other values are stale.
    positions: IdVec<Value, u32>,
    candidates: Vec<Candidate>,
    constraints: IdVec<Loop, Constraints>,
}

/// What makes one register better than another within a loop.
#[derive(Clone, Copy, Default)]
struct Constraints {
    has_calls: bool,
    /// The registers that its other instructions destroy.
    clobbers: RegSet,
}

impl Constraints {
    /// Whether a value that the loop leaves in `found` would do as well in `offered`.
    fn accept(self, callee_saves: RegSet, offered: Reg, found: Reg) -> bool {
        let is_alike = callee_saves.contains(offered) == callee_saves.contains(found);
        (is_alike || !self.has_calls) && !self.clobbers.contains(offered)
    }
}

impl Votes {
    pub fn new(Input { function, code, loops, .. }: Input) -> Self {
        let mut constraints = loops.table(Constraints::default());
        for (block, id) in function.blocks.ids().filter_map(|block| Some((block, loops.innermost(block)?))) {
            for inst in &code.insts[code.range(block)] {
                constraints[id].has_calls |= inst.is_call();
                if !inst.is_call() && code.operands(inst).iter().any(|operand| operand.role.is_use()) {
                    constraints[id].clobbers |= inst.clobbers;
                }
            }
        }
        for (id, parent) in loops.ids().filter_map(|id| Some((id, loops[id].parent?))) {
            let inner = constraints[id];
            constraints[parent].has_calls |= inner.has_calls;
            constraints[parent].clobbers |= inner.clobbers;
        }
        let (tallies, candidates) = (Vec::with_capacity(USUAL_LIVE), Vec::with_capacity(USUAL_LIVE));
        Self { tallies, positions: function.values.table(0), candidates, constraints }
    }
}

impl Colourer<'_> {
    /// Fills the registers, which are empty, for the start of a block.
    pub fn enter(&mut self, block: Block) {
        let Input { function, loops, .. } = self.input;
        let data = &function.blocks[block];
        let own = loops.headed_by(block);
        let around = own.map_or(loops.innermost(block), |own| loops[own].parent);
        self.follow_header(around.map(|around| loops[around].header));
        match data.preds[..] {
            _ if data.is_landing => {}
            [] => {}
            [edge] if data.phis.is_empty() => self.inherit(edge.block),
            _ => self.merge(block, own.is_some()),
        }
        self.result.entries[block] = self.state;
        if own.is_some() {
            self.follow_header(Some(block));
        }
    }

    fn follow_header(&mut self, header: Option<Block>) {
        if std::mem::replace(&mut self.header, header) == header {
            return;
        }
        self.header_registers = RegSet::EMPTY;
        if let Some(header) = header.filter(|_| self.policy.coalesces) {
            let state = &self.result.entries[header];
            self.header_registers = state.occupied;
            for (register, value) in state.within(state.occupied) {
                self.header_groups[register] = Some(self.groups.leaders[value]);
            }
        }
    }

    fn inherit(&mut self, pred: Block) {
        self.state = self.result.exits[pred];
        for (register, value) in self.state.within(self.state.occupied) {
            self.registers[value] = Some(register);
        }
        let mut dead = self.state.occupied;
        for live in self.liveness.live_in(self.block) {
            if let Some(register) = self.registers[live.value] {
                self.next_uses[register] = live.next_use;
                dead -= register;
            }
        }
        dead.for_each(|register| self.release(register));
    }

    fn merge(&mut self, block: Block, is_header: bool) {
        let backward = self.count_votes(block);
        let is_guess = is_header && !self.knows_loops;
        let phis = self.input.function.blocks[block].phis.len();
        let mut candidates = std::mem::take(&mut self.votes.candidates);
        for (index, &live) in self.liveness.live_in(block).iter().enumerate() {
            let mut tally = self.votes.tallies[index];
            if live.next_use.is_dead() || tally.present == 0.0 && !is_guess {
                continue;
            }
            let worth = self.worth(live.next_use);
            if is_guess && worth.soon + worth.later > HOT_IN_LOOP {
                tally.present = 1.0;
            }
            if !is_header && let Some(register) = self.expected_by_header(live.value, self.header_registers) {
                tally.vote(register, HEADER_VOTE);
            }
            let Some(gain) = self.gain(live.value, worth, &tally, index < phis) else { continue };
            // If the loop stores it more often than the loop is entered, it had better be stored on the way in.
            let is_stored = index >= phis
                && if is_header && self.knows_loops {
                    tally.unstored[0] == 0.0
                        || backward - tally.unstored[1] > STORED_IN_LOOP * tally.unstored[0] + STORE_TOLERANCE
                } else {
                    tally.unstored[0] == 0.0
                };
            candidates.push(Candidate { live, worth, register: tally.register, priority: gain, is_stored });
        }
        if is_guess {
            let Processor { integers, floats, callee_saves, .. } = *self.processor;
            for kind in [integers, floats].into_iter().filter(|&kind| !(kind & callee_saves).is_empty()) {
                self.assign_callee_saves(&mut candidates, kind);
            }
        }
        self.assign_registers(&mut candidates);
        candidates.clear();
        self.votes.candidates = candidates;
    }

    /// Fills the tallies from the edges whose state is known, and gives the weight of the backward ones.
    fn count_votes(&mut self, block: Block) -> f32 {
        let Input { processor, function, frequencies, loops, .. } = self.input;
        let (data, live_in) = (&function.blocks[block], self.liveness.live_in(block));
        let Votes { tallies, positions, constraints, .. } = &mut self.votes;
        let constraints = loops.headed_by(block).map(|id| constraints[id]).unwrap_or_default();
        tallies.clear();
        tallies.resize(live_in.len(), Tally::default());
        for (index, live) in live_in.iter().enumerate() {
            positions[live.value] = index as u32;
        }
        let edges = data.preds.iter().enumerate();
        let known = edges
            .clone()
            .filter(|(_, edge)| edge.block < block)
            .chain(edges.filter(|(_, edge)| self.knows_loops && edge.block >= block));
        let frequency = |edge: &Edge| frequencies.edge(function, edge.block, edge.index as usize);
        let total: f32 = known.clone().map(|(_, edge)| frequency(edge)).sum();
        let mut backward = 0.0;
        for (index, edge) in known {
            let (weight, is_backward) = ((frequency(edge) / total).max(LIGHTEST_EDGE), edge.block >= block);
            backward += if is_backward { weight } else { 0.0 };
            let exit: &State = &self.result.exits[edge.block];
            let count = |tally: &mut Tally, register: Reg| {
                tally.present += weight;
                tally.unstored[usize::from(is_backward)] += if exit.stored.contains(register) { 0.0 } else { weight };
                // The last walk chose its register for the header's sake, and would have done as well with the entry's.
                let offered = tally
                    .offered
                    .filter(|&offered| is_backward && constraints.accept(processor.callee_saves, offered, register));
                tally.vote(offered.unwrap_or(register), weight);
                tally.offered = if is_backward { tally.offered } else { tally.register };
            };
            for (register, value) in exit.within(exit.occupied) {
                let position = positions[value] as usize;
                if position >= data.phis.len() && live_in.get(position).is_some_and(|live| live.value == value) {
                    count(&mut tallies[position], register);
                }
            }
            if data.phis.is_empty() {
                continue;
            }
            exit.within(exit.occupied).for_each(|(register, value)| self.registers[value] = Some(register));
            for (phi, tally) in data.phis.iter().zip(tallies.iter_mut()) {
                let arg = phi.args[index];
                let shares_slot = self.groups.leaders[arg] == self.groups.leaders[phi.dest];
                match self.registers[arg] {
                    Some(register) => count(tally, register),
                    None if shares_slot => {}
                    None => tally.present += weight,
                }
            }
            exit.within(exit.occupied).for_each(|(_, value)| self.registers[value] = None);
        }
        backward
    }

    /// What it saves to have a value in a register here, unless it costs more on the edges.
    fn gain(&self, value: Value, worth: Worth, tally: &Tally, is_phi: bool) -> Option<f32> {
        if !self.policy.keeps_registers && !self.is_caller_value_of(value, tally.register) {
            return None;
        }
        let is_callee_saved = tally.register.is_some_and(|register| self.processor.callee_saves.contains(register));
        let (load, stays) = if is_callee_saved {
            ((worth.soon + worth.later).min(1.0), 1.0)
        } else {
            (worth.soon, 1.0 - worth.later.min(1.0))
        };
        let store = (tally.unstored[0] + tally.unstored[1])
            * if is_phi { stays } else { STORE_SAVED * stays * self.store_cost(value) };
        let gain = LOAD_SAVED * load + store - (1.0 - tally.present);
        (gain > -GAIN_TOLERANCE).then_some(gain.max(0.0))
    }

    /// Whether a value is what the caller left in this register.
    fn is_caller_value_of(&self, value: Value, register: Option<Reg>) -> bool {
        register.is_some_and(|register| self.input.code.caller_values[register] == Some(value))
    }

    /// At a loop header whose body is not known yet, gives the callee-saves of one kind to the values that gain most from them.
    fn assign_callee_saves(&self, candidates: &mut [Candidate], kind: RegSet) {
        let (values, callee_saves) = (&self.input.function.values, kind & self.processor.callee_saves);
        let gain = |candidate: &Candidate| {
            let Candidate { live: LiveIn { value, .. }, worth, register, is_stored, .. } = *candidate;
            if self.processor.holding(values[value].ty) != kind {
                0.0
            } else if self.is_caller_value_of(value, register) {
                self.saving_cost(is_stored)
            } else {
                self.callee_save_gain(value, worth, is_stored)
            }
        };
        candidates.sort_by_cached_key(|candidate| std::cmp::Reverse(gain(candidate).to_bits()));
        let is_winner = |candidate: &&Candidate| gain(candidate) > LEAST_GAIN;
        let count = candidates.iter().take(callee_saves.len()).take_while(is_winner).count();
        let (winners, others) = candidates.split_at_mut(count);
        let mut free = callee_saves - winners.iter().filter_map(|winner| winner.register).collect::<RegSet>();
        let mut taken = RegSet::EMPTY;
        let contested: RegSet = others.iter().filter_map(|other| other.register).collect();
        for winner in winners {
            if ((callee_saves - taken) & winner.register).is_empty() {
                winner.register = free.preferring(free - contested).first();
                free -= winner.register;
            }
            taken |= winner.register;
            winner.priority += FIRST_CHOICE;
        }
    }

    /// Gives out the registers: to as many candidates as fit, and first to those that get the one they ask for.
    fn assign_registers(&mut self, candidates: &mut Vec<Candidate>) {
        let values = &self.input.function.values;
        candidates
            .sort_unstable_by_key(|candidate| (std::cmp::Reverse(candidate.priority.to_bits()), candidate.live.value));
        let mut room = [self.processor.integers.len(), self.processor.floats.len()];
        let mut asked = RegSet::EMPTY;
        candidates.retain(|&Candidate { live, register, is_stored, .. }| {
            let room = &mut room[usize::from(values[live.value].ty.is_float())];
            let granted = register.filter(|&register| !asked.contains(register));
            asked |= register;
            if *room == 0 || granted.is_none() && self.is_caller_value(live.value) {
                return false;
            }
            *room -= 1;
            if let Some(register) = granted {
                self.occupy(register, live.value, live.next_use, is_stored);
                self.last_registers[self.groups.leaders[live.value]] = Some(register);
            }
            granted.is_none()
        });
        for &Candidate { live, worth, register, is_stored, .. } in candidates.iter() {
            let free = self.processor.holding(values[live.value].ty) - self.state.occupied;
            let wants_callee_save =
                register.map_or(worth.later > worth.soon, |asked| self.processor.callee_saves.contains(asked));
            let kind = if wants_callee_save { self.processor.callee_saves } else { self.processor.caller_saves() };
            let best = free.preferring(kind).preferring(self.expected_by_header(live.value, free));
            let register = best.preferring(free - self.header_registers).first().expect("there was room");
            self.occupy(register, live.value, live.next_use, is_stored);
            self.last_registers[self.groups.leaders[live.value]] = Some(register);
        }
    }

    /// Whether a value belongs to the caller, and so to one register.
    fn is_caller_value(&self, value: Value) -> bool {
        self.processor.callee_saves.into_iter().any(|register| self.is_caller_value_of(value, Some(register)))
    }
}

//! What the registers hold at the start of a block.
//!
//! After a single predecessor that is what they held there. Where paths meet, the edges vote, each with its frequency.
//! A value stays in a register if loading it on the edges that lack it costs less than it is likely to save, and gets
//! the register that most of them have it in. So a cold path pays for its own calls and its own pressure.

use super::Input;
use super::colour::{Colourer, State};
use super::liveness::{Heat, LiveIn};
use crate::analysis::Loop;
use crate::ir::{Block, Edge, IdVec, Value};
use crate::x64::register::{Reg, RegMap, RegSet};

/// A value this likely to be used soon gets a register at a loop header, until the loop's body is known.
const HOT_IN_LOOP: f32 = 0.3;

/// The vote that a loop header has in the merges within its loop, beside a total of 1 for their edges.
const HEADER_VOTE: f32 = 0.45;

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
    heat: Heat,
    register: Option<Reg>,
    /// How much it costs if it gets no register, or another one.
    priority: f32,
    is_stored: bool,
}

/// Room for counting, reused from block to block.
pub(super) struct Ballot {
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
    fn accept(self, offered: Reg, found: Reg) -> bool {
        let is_alike = RegSet::CALLEE_SAVES.contains(offered) == RegSet::CALLEE_SAVES.contains(found);
        (is_alike || !self.has_calls) && !self.clobbers.contains(offered)
    }
}

impl Ballot {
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
        Self { tallies: Vec::new(), positions: function.values.table(0), candidates: Vec::new(), constraints }
    }
}

impl Colourer<'_> {
    /// Fills the registers, which are empty, for the start of a block.
    pub fn enter(&mut self, block: Block) {
        let Input { function, loops, .. } = self.input;
        let data = &function.blocks[block];
        let own = loops.headed_by(block);
        let around = own.map_or(loops.innermost(block), |own| loops[own].parent);
        self.keep_promises_of(around.map(|around| loops[around].header));
        match data.preds[..] {
            _ if data.is_landing => {}
            [] => {}
            [edge] if data.phis.is_empty() => self.inherit(edge.block),
            _ => self.merge(block, own.is_some()),
        }
        self.result.entries[block] = self.state;
        if own.is_some() {
            self.keep_promises_of(Some(block));
        }
    }

    fn keep_promises_of(&mut self, header: Option<Block>) {
        if std::mem::replace(&mut self.header, header) == header {
            return;
        }
        self.promised_registers = RegSet::EMPTY;
        if let Some(header) = header.filter(|_| self.policy.coalesces) {
            let state = &self.result.entries[header];
            self.promised_registers = state.occupied;
            for (register, value) in state.within(state.occupied) {
                self.promised[register] = Some(self.groups.leaders[value]);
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
                self.futures[register] = live.future;
                dead -= register;
            }
        }
        dead.for_each(|register| self.release(register));
    }

    fn merge(&mut self, block: Block, is_header: bool) {
        let backward = self.count_votes(block);
        let is_guess = is_header && !self.knows_loops;
        let phis = self.input.function.blocks[block].phis.len();
        let mut candidates = std::mem::take(&mut self.ballot.candidates);
        for (index, &live) in self.liveness.live_in(block).iter().enumerate() {
            let mut tally = self.ballot.tallies[index];
            if live.future.is_dead() || tally.present == 0.0 && !is_guess {
                continue;
            }
            let heat = self.heat(live.future);
            if is_guess && heat.soon + heat.later > HOT_IN_LOOP {
                tally.present = 1.0;
            }
            if !is_header && let Some(register) = self.promised_to(live.value, self.promised_registers) {
                tally.vote(register, HEADER_VOTE);
            }
            let Some(gain) = self.gain(live.value, heat, &tally, index < phis) else { continue };
            // If the loop stores it more often than the loop is entered, it had better be stored on the way in.
            let is_stored = index >= phis
                && if is_header && self.knows_loops {
                    tally.unstored[0] == 0.0 || backward - tally.unstored[1] > 2.0 * tally.unstored[0] + 1e-4
                } else {
                    tally.unstored[0] == 0.0
                };
            candidates.push(Candidate { live, heat, register: tally.register, priority: gain, is_stored });
        }
        if is_guess {
            self.shelter_from_calls(&mut candidates);
        }
        self.seat(&mut candidates);
        candidates.clear();
        self.ballot.candidates = candidates;
    }

    /// Fills the tallies from the edges whose state is known, and gives the weight of the backward ones.
    fn count_votes(&mut self, block: Block) -> f32 {
        let Input { function, frequencies, loops, .. } = self.input;
        let (data, live_in) = (&function.blocks[block], self.liveness.live_in(block));
        let Ballot { tallies, positions, constraints, .. } = &mut self.ballot;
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
            let (weight, is_backward) = ((frequency(edge) / total).max(1e-9), edge.block >= block);
            backward += if is_backward { weight } else { 0.0 };
            let exit: &State = &self.result.exits[edge.block];
            let count = |tally: &mut Tally, register: Reg| {
                tally.present += weight;
                tally.unstored[usize::from(is_backward)] += if exit.stored.contains(register) { 0.0 } else { weight };
                // The last walk chose its register for the header's sake, and would have done as well with the entry's.
                let offered = tally.offered.filter(|&offered| is_backward && constraints.accept(offered, register));
                tally.vote(offered.unwrap_or(register), weight);
                tally.offered = if is_backward { tally.offered } else { tally.register };
            };
            for (register, value) in exit.within(exit.occupied) {
                self.registers[value] = Some(register);
                let position = positions[value] as usize;
                if position >= data.phis.len() && live_in.get(position).is_some_and(|live| live.value == value) {
                    count(&mut tallies[position], register);
                }
            }
            for (phi, tally) in data.phis.iter().zip(tallies.iter_mut()) {
                let arg = phi.args[index];
                let shares_slot = self.groups.leaders[arg] == self.groups.leaders[phi.dest];
                match self.registers[arg] {
                    Some(register) => count(tally, register),
                    None if shares_slot => {}
                    None => tally.present += weight,
                }
            }
            for (_, value) in exit.within(exit.occupied) {
                self.registers[value] = None;
            }
        }
        backward
    }

    /// What it saves to have a value in a register here, unless it costs more on the edges.
    fn gain(&self, value: Value, heat: Heat, tally: &Tally, is_phi: bool) -> Option<f32> {
        if !self.policy.keeps_registers && !self.is_callers(value, tally.register) {
            return None;
        }
        let is_sheltered = tally.register.is_some_and(|register| RegSet::CALLEE_SAVES.contains(register));
        let (load, stays) = if is_sheltered {
            ((heat.soon + heat.later).min(1.0), 1.0)
        } else {
            (heat.soon, 1.0 - heat.later.min(1.0))
        };
        // Where another path has evicted it, a value that is no phi may well be stored at its definition anyway.
        let store =
            (tally.unstored[0] + tally.unstored[1]) * if is_phi { stays } else { 0.5 * stays * self.store_cost(value) };
        let gain = 0.9 * load + store - (1.0 - tally.present);
        (gain > -1e-5).then_some(gain.max(0.0))
    }

    /// Whether a value is what the caller left in this register.
    fn is_callers(&self, value: Value, register: Option<Reg>) -> bool {
        register.is_some_and(|register| self.input.code.inherited[register] == Some(value))
    }

    /// At a loop header whose body is not known yet, gives the callee-saves to the values that gain most from them.
    fn shelter_from_calls(&self, candidates: &mut [Candidate]) {
        let values = &self.input.function.values;
        let gain = |candidate: &Candidate| {
            let Candidate { live: LiveIn { value, .. }, heat, register, is_stored, .. } = *candidate;
            if self.is_callers(value, register) {
                self.opening_cost(is_stored)
            } else if values[value].ty.is_float() {
                0.0
            } else {
                self.shelter_gain(value, heat, is_stored)
            }
        };
        candidates.sort_by_cached_key(|candidate| std::cmp::Reverse(gain(candidate).to_bits()));
        let is_winner = |candidate: &&Candidate| gain(candidate) > 0.05;
        let count = candidates.iter().take(RegSet::CALLEE_SAVES.len()).take_while(is_winner).count();
        let (winners, others) = candidates.split_at_mut(count);
        let mut free = RegSet::CALLEE_SAVES - winners.iter().filter_map(|winner| winner.register).collect::<RegSet>();
        let mut taken = RegSet::EMPTY;
        let contested: RegSet = others.iter().filter_map(|other| other.register).collect();
        for winner in winners {
            if ((RegSet::CALLEE_SAVES - taken) & winner.register).is_empty() {
                winner.register = free.preferring(free - contested).first();
                free -= winner.register;
            }
            taken |= winner.register;
            winner.priority += 100.0;
        }
    }

    /// Gives out the registers: to as many candidates as fit, and first to those that get the one they ask for.
    fn seat(&mut self, candidates: &mut Vec<Candidate>) {
        let values = &self.input.function.values;
        candidates
            .sort_unstable_by_key(|candidate| (std::cmp::Reverse(candidate.priority.to_bits()), candidate.live.value));
        let mut room = [RegSet::INTEGERS.len(), RegSet::FLOATS.len()];
        let mut asked: RegMap<bool> = RegMap::default();
        candidates.retain(|&Candidate { live, register, is_stored, .. }| {
            let room = &mut room[usize::from(values[live.value].ty.is_float())];
            let granted = register.filter(|&register| !std::mem::replace(&mut asked[register], true));
            if *room == 0 || granted.is_none() && self.is_inherited_value(live.value) {
                return false;
            }
            *room -= 1;
            if let Some(register) = granted {
                self.occupy(register, live.value, live.future, is_stored);
                self.habits[self.groups.leaders[live.value]] = Some(register);
            }
            granted.is_none()
        });
        for &Candidate { live, heat, register, is_stored, .. } in candidates.iter() {
            let free = RegSet::holding(values[live.value].ty) - self.state.occupied;
            let wants_shelter = register.map_or(heat.later > heat.soon, |asked| RegSet::CALLEE_SAVES.contains(asked));
            let kind = if wants_shelter { RegSet::CALLEE_SAVES } else { RegSet::CALLER_SAVES };
            let best = free.preferring(kind).preferring(self.promised_to(live.value, free));
            let register = best.preferring(free - self.promised_registers).first().expect("there was room");
            self.occupy(register, live.value, live.future, is_stored);
            self.habits[self.groups.leaders[live.value]] = Some(register);
        }
    }

    /// Whether a value belongs to the caller, and so to one register.
    fn is_inherited_value(&self, value: Value) -> bool {
        RegSet::CALLEE_SAVES.into_iter().any(|register| self.is_callers(value, Some(register)))
    }
}

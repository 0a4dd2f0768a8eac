//! Where the evicted values are stored, and in which slots.
//!
//! Colouring only says from where on a value must be in its slot. There are three ways to see to that, and the one whose
//! stores run least often is taken: store at each of those places; store once, at the definition; or, for a whole group,
//! store every member that an instruction defines, which leaves its phis in the slot for nothing. The last suits a
//! variable that is seldom assigned and often evicted.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use super::colour::{Colouring, Edit};
use super::groups::Groups;
use super::liveness::{Liveness, Span};
use super::{Input, Place, Slot};
use crate::ir::{Block, Id, IdVec, Value};
use crate::processor::Reg;

/// What a store costs by taking room in the code, as a fraction of one that runs as often as the definition.
const ROOM: f32 = 0.02;

/// When a value that has a slot is written to it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum When {
    /// Wherever it is evicted, if ever.
    Evicted,
    /// Directly after its definition.
    Defined,
    /// It is a phi, and its slot is written, if need be, on the edges that lead to it.
    Merged,
}

pub struct Stores {
    pub when: IdVec<Value, When>,
    pub slots: IdVec<Value, Option<Slot>>,
    pub slot_count: u32,
}

impl Stores {
    pub fn new(input: Input, liveness: &Liveness, groups: &Groups, colouring: &Colouring) -> Self {
        let _span = tracing::debug_span!("stores").entered();
        let Input { function, frequencies, .. } = input;
        let values = &function.values;
        let mut when = values.table(When::Evicted);
        let evictions = count_evictions(input, liveness, groups, colouring, &mut when);

        // For each group that needs a slot, what it costs to treat each member by itself, and to store all of them.
        let mut costs: IdVec<Value, Option<(f32, f32)>> = values.table(None);
        for value in values.ids().filter(|&value| evictions[value] > 0.0) {
            let definition = frequencies.block(liveness.homes[value]);
            let (apart, _) = costs[groups.leaders[value]].get_or_insert_default();
            if when[value] == When::Evicted {
                *apart += evictions[value].min(definition);
                when[value] = if evictions[value] < definition { When::Evicted } else { When::Defined };
            }
        }
        let mut is_phi = values.table(false);
        for data in function.blocks.iter() {
            for phi in &data.phis {
                is_phi[phi.dest] = true;
                let leader = groups.leaders[phi.dest];
                let Some((apart, together)) = &mut costs[leader] else { continue };
                let foreign = phi.args.iter().zip(&data.preds).filter(|&(&arg, _)| groups.leaders[arg] != leader);
                let cost: f32 =
                    foreign.map(|(_, edge)| frequencies.edge(function, edge.block, edge.index as usize)).sum();
                *together += cost;
                *apart += if when[phi.dest] == When::Merged { cost } else { 0.0 };
            }
        }
        for value in values.ids().filter(|&value| !is_phi[value]) {
            if let Some((_, together)) = &mut costs[groups.leaders[value]] {
                *together += frequencies.block(liveness.homes[value]);
            }
        }
        let mut extents: IdVec<Value, Option<Span>> = values.table(None);
        for value in values.ids() {
            let Some((apart, together)) = costs[groups.leaders[value]] else { continue };
            if together < apart {
                when[value] = if is_phi[value] { When::Merged } else { When::Defined };
            }
            let own = liveness.extents[value];
            let extent = extents[groups.leaders[value]].get_or_insert(own);
            *extent = Span { start: extent.start.min(own.start), end: extent.end.max(own.end) };
        }

        let mut this = Self { when, slots: values.table(None), slot_count: 0 };
        this.share_slots(&extents, &traffic(input, groups, colouring, &evictions));
        for value in values.ids() {
            this.slots[value] = this.slots[groups.leaders[value]];
        }
        this
    }

    /// Gives each leader with an extent a slot. Groups whose extents do not meet share one.
    fn share_slots(&mut self, extents: &IdVec<Value, Option<Span>>, traffic: &IdVec<Value, f32>) {
        let mut groups: Vec<_> = extents.entries().filter_map(|(leader, &extent)| Some((extent?, leader))).collect();
        groups.sort_unstable_by_key(|&(extent, leader)| (extent.start, leader));
        let mut in_use: BinaryHeap<Reverse<(u32, Slot)>> = BinaryHeap::new();
        let mut weights: IdVec<Slot, f32> = IdVec::default();
        for &(extent, leader) in &groups {
            let has_ended = in_use.peek().is_some_and(|Reverse((end, _))| *end <= extent.start);
            let slot = has_ended.then(|| in_use.pop()).flatten().map_or_else(|| weights.add(0.0), |ended| ended.0.1);
            in_use.push(Reverse((extent.end, slot)));
            weights[slot] += traffic[leader];
            self.slots[leader] = Some(slot);
        }

        // The slots nearest to the frame pointer may have shorter encodings.
        let mut ranking: Vec<Slot> = weights.ids().collect();
        ranking.sort_by_key(|&slot| Reverse(weights[slot].to_bits()));
        let mut ranks = IdVec::filled(ranking.len(), 0);
        ranking.iter().enumerate().for_each(|(rank, &slot)| ranks[slot] = rank);
        for &(_, leader) in &groups {
            self.slots[leader] = self.slots[leader].map(|slot| Slot::new(ranks[slot]));
        }
        self.slot_count = ranking.len() as u32;
    }

    /// Where a value is when it is in no register.
    #[inline]
    pub fn home(&self, value: Value) -> Place {
        self.slots[value].map_or(Place::Constant(value), Place::Slot)
    }

    /// Says where each live value is supposed to be when a block is entered.
    pub fn claims(
        &self,
        input: Input,
        liveness: &Liveness,
        colouring: &Colouring,
        block: Block,
        claims: &mut Vec<(Place, Value)>,
    ) {
        let (entry, phis) = (&colouring.entries[block], input.function.blocks[block].phis.len());
        for (index, live) in liveness.live_in(block).iter().enumerate().filter(|(_, live)| !live.next_use.is_dead()) {
            let register = entry.find(live.value);
            claims.extend(register.map(|register| (Place::Reg(register), live.value)));
            let is_stored = match self.when[live.value] {
                When::Evicted => register.is_none_or(|register| entry.stored.contains(register)),
                When::Defined => index >= phis,
                When::Merged => true,
            };
            if is_stored {
                claims.push((self.home(live.value), live.value));
            }
        }
    }
}

/// The values that have to be stored on an edge, from these registers, since its target expects them in their slots.
pub fn evicted_on_edge<'e>(
    input: Input<'e>,
    liveness: &'e Liveness,
    colouring: &'e Colouring,
    from: Block,
    to: Block,
) -> impl Iterator<Item = (Reg, Value)> {
    let (exit, entry) = (&colouring.exits[from], &colouring.entries[to]);
    exit.within(exit.occupied - exit.stored).filter(move |&(register, value)| {
        let kept = if entry.values[register] == Some(value) { Some(register) } else { entry.find(value) };
        kept.is_none_or(|kept| entry.stored.contains(kept)) && liveness.enters(input, to, value)
    })
}

/// How often each value would be stored if that were done at its evictions; above 0 for all that need a slot. Phis that
/// start in their slot are marked in `when`.
fn count_evictions(
    input: Input,
    liveness: &Liveness,
    groups: &Groups,
    colouring: &Colouring,
    when: &mut IdVec<Value, When>,
) -> IdVec<Value, f32> {
    let Input { function, code, frequencies, .. } = input;
    let mut evictions = function.values.table(0.0);
    let mut count = |value: Value, frequency: f32| {
        evictions[value] += frequency + ROOM * frequencies.block(liveness.homes[value]);
    };
    let mut edits = colouring.edits.iter().peekable();
    for (block, data) in function.blocks.entries() {
        while let Some((_, edit)) = edits.next_if(|(position, _)| *position < code.blocks[block].end) {
            if let Edit::Store { value, .. } = *edit {
                count(value, frequencies.block(block));
            }
        }
        if data.preds.len() < 2 && data.phis.is_empty() {
            continue;
        }
        for edge in &data.preds {
            let frequency = frequencies.edge(function, edge.block, edge.index as usize);
            evicted_on_edge(input, liveness, colouring, edge.block, block)
                .for_each(|(_, value)| count(value, frequency));
        }
        for (phi, live) in data.phis.iter().zip(liveness.live_in(block)) {
            if live.next_use.is_dead() || colouring.entries[block].find(phi.dest).is_some() {
                continue;
            }
            when[phi.dest] = When::Merged;
            count(phi.dest, 0.0);
            for (&arg, edge) in phi.args.iter().zip(&data.preds) {
                let exit = &colouring.exits[edge.block];
                if groups.leaders[arg] == groups.leaders[phi.dest]
                    && exit.find(arg).is_some_and(|register| !exit.stored.contains(register))
                {
                    count(arg, frequencies.edge(function, edge.block, edge.index as usize));
                }
            }
        }
    }
    evictions
}

/// For each leader, roughly how often its group's slot is touched.
fn traffic(input: Input, groups: &Groups, colouring: &Colouring, evictions: &IdVec<Value, f32>) -> IdVec<Value, f32> {
    let mut traffic = input.function.values.table(0.0);
    evictions.entries().for_each(|(value, stores)| traffic[groups.leaders[value]] += stores);
    let mut edits = colouring.edits.iter().peekable();
    for (block, range) in input.code.blocks.entries() {
        while let Some((_, edit)) = edits.next_if(|(position, _)| *position < range.end) {
            if let Edit::Load { value, .. } = *edit {
                traffic[groups.leaders[value]] += input.frequencies.block(block);
            }
        }
    }
    traffic
}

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
use crate::ir::{Block, Id, IdVec, Value, id};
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

id! {
    /// A group that needs a slot.
    Need, "need"
}

#[derive(Clone, Copy)]
struct NeedData {
    leader: Value,
    /// What it costs to treat each member by itself, and to store all of them.
    apart: f32,
    together: f32,
    /// Roughly how often the slot is touched.
    traffic: f32,
    extent: Span,
}

impl Stores {
    pub fn new(input: Input, liveness: &Liveness, groups: &Groups, colouring: &Colouring) -> Self {
        let _span = tracing::debug_span!("stores").entered();
        let Input { function, frequencies, .. } = input;
        let values = &function.values;
        let mut when = values.table(When::Evicted);
        let evictions = count_evictions(input, liveness, groups, colouring, &mut when);

        let (mut numbers, mut needs) = (values.table(None), IdVec::<Need, _>::default());
        for (value, &stores) in evictions.entries().filter(|&(_, &stores)| stores > 0.0) {
            let (leader, definition) = (groups.leaders[value], frequencies.block(liveness.homes[value]));
            let new = NeedData { leader, apart: 0.0, together: 0.0, traffic: 0.0, extent: liveness.extents[value] };
            let number = *numbers[leader].get_or_insert_with(|| needs.add(new));
            needs[number].traffic += stores;
            if when[value] == When::Evicted {
                needs[number].apart += stores.min(definition);
                when[value] = if stores < definition { When::Evicted } else { When::Defined };
            }
        }
        let mut this = Self { when, slots: values.table(None), slot_count: 0 };
        if needs.is_empty() {
            return this;
        }
        let need_of = |value: Value| numbers[groups.leaders[value]];
        let mut is_phi = values.table(false);
        for data in function.blocks.iter() {
            for phi in &data.phis {
                is_phi[phi.dest] = true;
                let Some(need) = need_of(phi.dest).map(|number| &mut needs[number]) else { continue };
                let foreign = phi.args.iter().zip(&data.preds).filter(|&(&arg, _)| groups.leaders[arg] != need.leader);
                let cost: f32 =
                    foreign.map(|(_, edge)| frequencies.edge(function, edge.block, edge.index as usize)).sum();
                need.together += cost;
                need.apart += if this.when[phi.dest] == When::Merged { cost } else { 0.0 };
            }
        }
        let mut members = Vec::with_capacity(2 * needs.len());
        members.extend(groups.leaders.entries().filter_map(|(value, &leader)| Some((value, numbers[leader]?))));
        for &(value, number) in &members {
            let (NeedData { together, extent, .. }, own) = (&mut needs[number], liveness.extents[value]);
            *together += if is_phi[value] { 0.0 } else { frequencies.block(liveness.homes[value]) };
            *extent = Span { start: extent.start.min(own.start), end: extent.end.max(own.end) };
        }
        for (block, edit) in edits(input, colouring) {
            if let Edit::Load { value, .. } = edit
                && let Some(number) = need_of(value)
            {
                needs[number].traffic += frequencies.block(block);
            }
        }

        for &(value, _) in members.iter().filter(|&&(_, number)| needs[number].together < needs[number].apart) {
            this.when[value] = if is_phi[value] { When::Merged } else { When::Defined };
        }
        this.share_slots(&mut needs);
        members.iter().for_each(|&(value, _)| this.slots[value] = this.slots[groups.leaders[value]]);
        this
    }

    /// Gives the leader of each of these groups a slot. Groups whose extents do not meet share one.
    fn share_slots(&mut self, groups: &mut [NeedData]) {
        groups.sort_unstable_by_key(|group| (group.extent.start, group.leader));
        let mut in_use: BinaryHeap<Reverse<(u32, Slot)>> = BinaryHeap::with_capacity(groups.len());
        let mut weights: IdVec<Slot, f32> = IdVec::with_capacity(groups.len());
        for &NeedData { leader, extent, traffic, .. } in groups.iter() {
            let has_ended = in_use.peek().is_some_and(|Reverse((end, _))| *end <= extent.start);
            let slot = has_ended.then(|| in_use.pop()).flatten().map_or_else(|| weights.add(0.0), |ended| ended.0.1);
            in_use.push(Reverse((extent.end, slot)));
            weights[slot] += traffic;
            self.slots[leader] = Some(slot);
        }

        // The slots nearest to the frame pointer may have shorter encodings.
        let mut ranking: Vec<Slot> = weights.ids().collect();
        ranking.sort_by_key(|&slot| Reverse(weights[slot].to_bits()));
        let mut ranks = IdVec::filled(ranking.len(), 0);
        ranking.iter().enumerate().for_each(|(rank, &slot)| ranks[slot] = rank);
        for &NeedData { leader, .. } in groups.iter() {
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

/// Each edit, with its block.
fn edits<'e>(Input { code, .. }: Input<'e>, colouring: &'e Colouring) -> impl Iterator<Item = (Block, Edit)> {
    let mut block = Block::ENTRY;
    colouring.edits.iter().map(move |&(position, edit)| {
        while code.blocks[block].end <= position {
            block = Block::new(block.index() + 1);
        }
        (block, edit)
    })
}

//! Coalescing for bytecode: the two sides of a copy become one variable, unless one is assigned while the other is
//! live. So `t = op …; x = copy t` becomes `x = op …`, and the copy's dispatch is saved.
//!
//! Only values that are copied are looked at, in batches that keep together those that copies connect. If they need several batches,
//! those that live within one block are [merged first](local).
//!
//! Needs a function outside SSA. Keeps the edges.

mod local;

use super::{Context, Outcome};
use crate::analysis::{Batch, Liveness, members};
use crate::ir::{Block, Function, IdVec, Op, Value, ValueFlags};
use crate::job::Error;

pub(super) fn run(function: &mut Function, context: &Context) -> Result<Outcome, Error> {
    let mut candidates = candidates(function);
    if candidates.len() > Batch::SIZE && local::merge(function) {
        candidates = self::candidates(function);
    }
    if candidates.is_empty() {
        return Ok(Outcome::SAME_EDGES);
    }
    let mut numbers = function.values.table(None);
    for (number, &value) in candidates.iter().enumerate() {
        numbers[value] = Some(number as u32);
    }
    let liveness = Liveness::new(function, |value| numbers[value].is_some());
    let (mut batch, mut allowance) = (Batch::new(function), context.job.budget.allowance(function, "coalescing"));
    let mut names = function.values.table_with(|value, _| value);
    for (values, events) in candidates.chunks(Batch::SIZE).zip(events(function, &numbers, candidates.len())) {
        let successors = |events: &[Event]| function.blocks[events[0].block].succs.len();
        let edges = events.chunk_by(|first, second| first.block == second.block).map(successors).sum();
        if !(batch.solve(function, &liveness, values, &mut allowance) && allowance.take(edges)) {
            break;
        }
        let classes = merge(conflicts(function, &batch, &events), &events);
        for (&value, class) in values.iter().zip(classes).filter(|(_, class)| !class.is_power_of_two()) {
            names[value] = values[class.trailing_zeros() as usize];
            function.values[names[value]].flags |= ValueFlags::NO_SSA;
        }
    }
    function.rename_values(|_, value| names[value]);
    Ok(Outcome::SAME_EDGES)
}

/// The values on either side of a copy, in an order in which a batch seldom ends among connected ones.
fn candidates(function: &Function) -> Vec<Value> {
    fn leader(leaders: &mut IdVec<Value, Option<Value>>, mut value: Value) -> Value {
        while let Some(parent) = leaders[value].filter(|&parent| parent != value) {
            leaders[value] = leaders[parent];
            value = parent;
        }
        value
    }
    let (mut leaders, mut found) = (function.values.table(None), Vec::new());
    for inst in function.blocks.iter().flat_map(|block| &block.insts) {
        if let (Op::Copy, Some(dest), &[source]) = (inst.op, inst.dest, &*inst.args)
            && !function.values.is_constant(source)
        {
            let [first, second] = [dest, source].map(|value| {
                if leaders[value].is_none() {
                    leaders[value] = Some(value);
                    found.push(value);
                }
                leader(&mut leaders, value)
            });
            leaders[first.max(second)] = Some(first.min(second));
        }
    }
    if found.len() <= Batch::SIZE {
        return found;
    }
    let mut keyed: Vec<_> = found.iter().map(|&value| (leader(&mut leaders, value), value)).collect();
    keyed.sort_unstable();
    // A group that would straddle two batches waits at the end, where it costs the others nothing.
    let (mut packed, mut waiting) = (Vec::with_capacity(found.len()), Vec::new());
    for group in keyed.chunk_by(|first, second| first.0 == second.0) {
        let room = Batch::SIZE - packed.len() % Batch::SIZE;
        let fits = group.len() <= room || room == 1 || room == Batch::SIZE;
        if fits { &mut packed } else { &mut waiting }.extend(group.iter().map(|&(_, value)| value));
    }
    packed.append(&mut waiting);
    packed
}

/// Something that happens to the value at a position in its batch.
#[derive(Clone, Copy)]
struct Event {
    block: Block,
    position: u8,
    kind: Kind,
}

#[derive(Clone, Copy)]
enum Kind {
    Read,
    Write,
    Param,
    CopyOf(u8),
}

/// The events of each batch, in the order of the function.
fn events(function: &Function, numbers: &IdVec<Value, Option<u32>>, count: usize) -> Vec<Vec<Event>> {
    /// About how often a value that is copied is read or written.
    const USUAL_EVENTS: usize = 4;
    let room = || Vec::with_capacity(USUAL_EVENTS * count.min(Batch::SIZE));
    let mut events: Vec<_> = std::iter::repeat_with(room).take(count.div_ceil(Batch::SIZE)).collect();
    let place = |value: Value| numbers[value].map(|number| (number as usize / Batch::SIZE, number as u8 % 64));
    for (block, data) in function.blocks.entries() {
        for inst in &data.insts {
            for (batch, position) in inst.args.iter().filter_map(|&arg| place(arg)) {
                events[batch].push(Event { block, position, kind: Kind::Read });
            }
            let Some((batch, position)) = inst.dest.and_then(place) else { continue };
            let kind = match (inst.op, inst.args.first().and_then(|&arg| place(arg))) {
                (Op::Param(_), _) => Kind::Param,
                (Op::Copy, Some((other, source))) if other == batch => Kind::CopyOf(source),
                _ => Kind::Write,
            };
            events[batch].push(Event { block, position, kind });
        }
    }
    events
}

/// For each value, those that are live where it is assigned.
fn conflicts(function: &Function, batch: &Batch, events: &[Event]) -> [u64; Batch::SIZE] {
    let mut conflicts = [0; Batch::SIZE];
    // Each parameter has a slot of its own, live or not.
    let mut params = 0;
    for events in events.chunk_by(|first, second| first.block == second.block) {
        let mut live = batch.live_out(function, events[0].block);
        for &Event { position, kind, .. } in events.iter().rev() {
            let bit = 1 << position;
            conflicts[position as usize] |= match kind {
                Kind::Read => {
                    live |= bit;
                    continue;
                }
                Kind::Write => live,
                Kind::Param => {
                    params |= bit;
                    live | params
                }
                Kind::CopyOf(source) => live & !(1 << source),
            };
            live &= !bit;
        }
    }
    conflicts
}

/// For each value, all those that share its variable.
fn merge(mut conflicts: [u64; Batch::SIZE], events: &[Event]) -> [u64; Batch::SIZE] {
    let mut classes: [u64; Batch::SIZE] = std::array::from_fn(|position| 1 << position);
    for event in events.iter().rev() {
        let Kind::CopyOf(source) = event.kind else { continue };
        let (dest, source) = (event.position as usize, source as usize);
        if conflicts[dest] & classes[source] == 0 && conflicts[source] & classes[dest] == 0 {
            let merged = (classes[dest] | classes[source], conflicts[dest] | conflicts[source]);
            members(merged.0).for_each(|member| (classes[member], conflicts[member]) = merged);
        }
    }
    classes
}

//! The loop vectorizer, for native code.
//!
//! | step | does |
//! | --- | --- |
//! | [`body`] | reads an innermost loop as [`terms`]: counters, accumulators, exits and accesses |
//! | [`plan`] | rolls up what the producer unrolled, chooses the lanes, and finds the accesses that could meet |
//! | [`checks`] | counts the turns that are sure to run, and checks bounds and overlap for them |
//! | [`widen`], [`lanes`] | write the vector loops, by a [`recipe`] for each operation |
//! | [`unroll`] | takes a reduction for which there is no plan |
//!
//! The original loop is never changed. New loops come before it and take whole turns that cannot trap; it runs the rest,
//! and everything if a check fails. A `v128` is an element like any other, so a loop that has them gets two to a register.
//!
//! Needs SSA, and comes last, since no other pass knows [`crate::ir::Wide`]. Changes edges.

mod body;
mod builder;
mod checks;
mod lanes;
mod plan;
mod recipe;
mod terms;
mod unroll;
mod widen;

use hashbrown::HashMap;

use super::{Context, Outcome};
use crate::analysis::{Frequencies, Loop, Loops};
use crate::ir::{Block, Edge, Function, Id, IdVec, Op, Value, Verdict};
use crate::wasm::VectorOp;
use crate::{Budget, Error, Target};
use body::{Aliasing, Body};
use plan::Plan;
use terms::Terms;

/// Why a loop is not vectorized, to follow a colon.
type Reason = &'static str;

/// A loop is left alone if it goes round less often than this for each entry into the function.
const COLD: f32 = 0.25;

/// The checks pay from this many turns on, or from two vectors' worth of elements.
const FEWEST_TRIPS: f32 = 6.0;

/// The turns of a loop that no profile has seen.
const GUESSED_TRIPS: f32 = 32.0;

/// A loop that will be changed.
struct Work {
    id: Loop,
    body: Body,
    terms: Terms,
    /// `None` if it is only unrolled.
    plan: Option<Plan>,
    trips: f32,
}

pub(super) fn run(function: &mut Function, context: &Context) -> Result<Outcome, Error> {
    if context.job.target != Target::Native || !function.has_cycles() {
        return Ok(Outcome::SAME_EDGES);
    }
    let loops = Loops::new(function);
    let frequencies = Frequencies::new(function, &loops);
    let vectors = constant_vectors(function);
    let mut is_innermost = loops.table(true);
    loops.ids().filter_map(|id| loops[id].parent).for_each(|parent| is_innermost[parent] = false);
    let mut works = Vec::new();
    for id in loops.ids().rev().filter(|&id| is_innermost[id]) {
        let verdict = match judge(function, context, &loops, &frequencies, &vectors, id) {
            Ok((work, verdict)) => {
                context.job.spend(Budget::PART * work.body.size)?;
                works.push(work);
                verdict
            }
            Err(reason) => Verdict::Left(reason),
        };
        function.verdicts.push((function.blocks[loops[id].header].insts[0].position, verdict));
    }
    if works.is_empty() {
        return Ok(Outcome::SAME_EDGES);
    }

    let escaping = escaping_values(function, &loops);
    let (old_blocks, mut replacements) = (function.blocks.len(), HashMap::new());
    for Work { id, mut body, terms, plan, trips } in works.drain(..) {
        // The way in may be the way out of another loop, which has since been split.
        let preds = &function.blocks[body.blocks[0]].preds;
        body.entrance = *preds.iter().find(|edge| !body.blocks.contains(&edge.block)).expect("a loop is entered");
        expect_few_turns(function, &body);
        match plan {
            Some(plan) => {
                let replaced = widen::widen(function, (&body, &terms, &plan), trips, &escaping[id]);
                replacements.extend(replaced.into_iter().map(|(old, new)| (old, (new, id))));
            }
            None => unroll::unroll(function, &body, &terms, trips),
        }
    }
    for (block, data) in function.blocks.ids().zip(function.blocks.iter_mut()) {
        let replace = |value: &mut Value, user: Option<Value>| match replacements.get(value) {
            Some(&(new, id)) if user != Some(new) && !(block.index() < old_blocks && loops.contains(id, block)) => {
                *value = new
            }
            _ => {}
        };
        data.phis.iter_mut().for_each(|phi| phi.args.iter_mut().for_each(|arg| replace(arg, Some(phi.dest))));
        data.insts.iter_mut().flat_map(|inst| inst.args.iter_mut()).for_each(|arg| replace(arg, None));
    }
    Ok(Outcome::changed(function.decide_branches() + function.blocks.len() - old_blocks))
}

/// The original loop is left with the turns that make no round.
fn expect_few_turns(function: &mut Function, body: &Body) {
    const LEAVES: f32 = 0.3;
    let chance = |edge: &Edge| function.blocks[edge.block].succs[edge.index as usize].probability;
    let likeliest = body.exit_edges().max_by(|first, second| chance(first).total_cmp(&chance(second)));
    if let Some(Edge { block, index }) = likeliest {
        let succs = &mut function.blocks[block].succs;
        (succs[index as usize].probability, succs[1 - index as usize].probability) = (LEAVES, 1.0 - LEAVES);
    }
}

fn judge(
    function: &Function,
    context: &Context,
    loops: &Loops,
    frequencies: &Frequencies,
    vectors: &HashMap<Value, u128>,
    id: Loop,
) -> Result<(Work, Verdict), Reason> {
    let (mut body, mut terms) = body::read(function, loops, id, vectors, Aliasing::Checked)?;
    let frequency = frequencies.block(loops[id].header);
    if frequency < COLD {
        return Err("it hardly ever runs");
    }
    let is_measured = body.exit_edges().any(|edge| {
        let position = function.blocks[edge.block].terminator().position;
        context.profile(function, position).outcomes(position.offset).iter().any(|&count| count > 0)
    });
    let entries = frequencies.edge(function, body.entrance.block, body.entrance.index as usize);
    let trips = if is_measured { frequency / entries } else { GUESSED_TRIPS };
    let (plan, verdict) = match plan::make(&body, &mut terms) {
        Ok(plan) if trips >= FEWEST_TRIPS.min(2.0 * plan.lanes.count as f32 / plan.copies as f32).max(2.0) => {
            (Some(plan), Verdict::Vectorized)
        }
        Ok(_) => return Err("it goes round too few times"),
        Err(reason) if trips >= FEWEST_TRIPS && unroll::suits(function, &body) => {
            if body.has_stores {
                let unchecked = body::read(function, loops, id, vectors, Aliasing::Unchecked).ok();
                (body, terms) = unchecked.filter(|(body, _)| unroll::suits(function, body)).ok_or(reason)?;
            }
            (None, Verdict::Unrolled(reason))
        }
        Err(reason) => return Err(reason),
    };
    Ok((Work { id, body, terms, plan, trips }, verdict))
}

fn constant_vectors(function: &Function) -> HashMap<Value, u128> {
    let joins =
        function.blocks.iter().flat_map(|data| &data.insts).filter(|inst| inst.op == Op::Vector(VectorOp::V128Join, 0));
    let half = |value| function.values.bits(value).map(u128::from);
    joins.filter_map(|inst| Some((inst.dest?, half(inst.args[1])? << 64 | half(inst.args[0])?))).collect()
}

/// For each loop, the values that it defines itself and that are read outside it.
fn escaping_values(function: &Function, loops: &Loops) -> IdVec<Loop, Vec<Value>> {
    let mut homes = function.values.table(None);
    for (block, data) in function.blocks.entries() {
        let defined = data.phis.iter().map(|phi| phi.dest).chain(data.insts.iter().filter_map(|inst| inst.dest));
        defined.for_each(|value| homes[value] = loops.innermost(block));
    }
    let mut escaping = loops.table(Vec::new());
    let mut note = |value: Value, block: Block| {
        if let Some(home) = homes[value].take_if(|home| !loops.contains(*home, block)) {
            escaping[home].push(value);
        }
    };
    for (block, data) in function.blocks.entries() {
        let read =
            data.phis.iter().flat_map(|phi| &phi.args).chain(data.insts.iter().flat_map(|inst| inst.args.iter()));
        read.for_each(|&value| note(value, block));
    }
    escaping
}

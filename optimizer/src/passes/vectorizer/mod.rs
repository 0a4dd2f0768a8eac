//! The loop vectorizer, for native code.
//!
//! # The algorithm
//!
//! An innermost loop with no branch in its body is read as formulas in the number of the turn. If they describe elements
//! that lie side by side, new loops go before it that do several turns at once, behind checks of all that they assume.
//!
//! | step | does |
//! | --- | --- |
//! | [`body`] | reads an innermost loop as [`terms`]: counters, accumulators, exits and accesses |
//! | [`plan`] | rolls up what the producer unrolled, chooses the lanes, and finds the accesses that could meet |
//! | [`checks`] | counts the turns that are sure to run, and checks bounds and overlap for them |
//! | [`widen`], [`lanes`] | write the vector loops, by a [`recipe`] for each operation |
//! | [`search`] | counts the turns of a loop that ends at some byte, by looking ahead |
//! | [`unroll`] | takes a short loop for which there is no plan |
//! | [`strides`] | checks beforehand, for such a loop, an index whose step is not constant |
//!
//! A `v128` is an element like any other, so a loop that has them gets two to a register of 32 bytes.
//!
//! # Why it is right
//!
//! The original loop is never changed. It runs whatever the new loops leave, and everything if a check fails, so they only
//! have to be right for the turns that they take:
//!
//! - Those are whole turns that pass every exit and stay in bounds. None traps, so no trap can be lost or come early.
//! - They have the fuel for those turns, and take it beforehand. They look at the deadline between batches of whole turns.
//! - They do loads before stores that the original did after. The checks have shown that no such store touches such a load.
//! - They combine an accumulator's operands in another order. That is done only with integer operations for which order does
//!   not matter, and only if nothing else reads the running value.
//!
//! The unroller checks no overlap. It keeps every access in its order, and so relies only on the last of these.
//!
//! Another thread may write to a shared memory at any time, so there each load of the original must get its value from one read. A
//! search that also computes reads its bytes twice, and is refused. The unroller assumes nothing about what a load gives.
//!
//! # An example
//!
//! ```text
//! for (i = 0; i < n; i++)  c[i] = a[i] + 1;
//! ```
//!
//! The store is to `c + 4 t` in turn `t`, and its value is `load(a + 4 t) + 1`. If eight elements fill a register:
//!
//! ```text
//! done = n & ~7
//! if (done > 0 && a + 4 done <= length && c + 4 done <= length && c is not within a round after a)
//!     for (t = 0; t != done; t += 8)  c[t..t+8] = a[t..t+8] + splat(1);
//! the original loop, from i = done, or from 0 if a check failed
//! ```
//!
//! Needs SSA, and comes after every pass that merges or moves loads, none of which knows [`crate::ir::Wide`]. Changes edges.

mod body;
mod builder;
mod checks;
pub(super) mod lane_ops;
mod lanes;
mod plan;
mod recipe;
mod search;
mod strides;
mod terms;
mod unroll;
mod widen;

use std::cell::OnceCell;

use hashbrown::HashMap;

use super::{Context, Outcome};
use crate::analysis::{Frequencies, Loop, Loops};
use crate::ir::{Block, Edge, Function, Id, IdVec, Op, Value, Verdict};
use crate::job::{Budget, Error, Target};
use crate::wasm::VectorOp;
use body::{Aliasing, Body, Role};
use plan::Plan;
use terms::Terms;

/// Why a loop is not vectorized, to follow a colon.
type Reason = &'static str;

const TOO_FEW: Reason = "it goes round too few times";

/// A loop is left alone if it goes round less often than this for each entry into the function.
const COLD: f32 = 0.25;

/// The checks pay from this many turns on, or from that many vectors' worth of elements. With fewer turns than the latter,
/// it is hardly a loop.
const FEWEST_TRIPS: f32 = 6.0;
const FEWEST_VECTORS: f32 = 2.0;

/// A loop that does more than search has two vector loops to pay for.
const FEWEST_SEARCHED: f32 = 32.0;

/// The turns of a loop that no profile has seen.
const GUESSED_TRIPS: f32 = 32.0;

/// Registers of 16 bytes gain half as much for the same checks. With those, only so many such loops of a function are changed, the ones that
/// are likely to run most.
const MOST_GUESSED: usize = 2;

/// A loop that will be changed.
struct Work {
    id: Loop,
    body: Body,
    terms: Terms,
    change: Change,
    trips: f32,
    /// How often it is expected to go round, if no profile has seen it.
    guess: Option<f32>,
    /// Its place in [`Function::verdicts`].
    verdict: usize,
}

enum Change {
    Widen(Plan),
    /// It does nothing but search.
    Skip,
    Unroll,
}

pub(super) fn run(function: &mut Function, context: &Context) -> Result<Outcome, Error> {
    if context.job.target != Target::Native || context.processor.is_none() || !function.has_cycles() {
        return Ok(Outcome::SAME_EDGES);
    }
    let loops = Loops::new(function);
    let mut is_innermost = loops.table(true);
    loops.ids().filter_map(|id| loops[id].parent).for_each(|parent| is_innermost[parent] = false);
    let (frequencies, vectors) = (OnceCell::new(), constant_vectors(function));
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
    if context.processor.is_some_and(|processor| processor.vector_bytes < 32) {
        drop_unlikely(function, &mut works);
    }
    if works.is_empty() {
        return Ok(Outcome::SAME_EDGES);
    }

    let escaping = escaping_values(function, &loops);
    let (old_blocks, mut replacements) = (function.blocks.len(), HashMap::new());
    for Work { id, mut body, terms, change, trips, .. } in works.drain(..) {
        // The way in may be the way out of another loop, which has since been split.
        let preds = &function.blocks[body.blocks[0]].preds;
        body.entrance = *preds.iter().find(|edge| !body.blocks.contains(&edge.block)).expect("a loop is entered");
        expect_few_turns(function, &body);
        match change {
            Change::Widen(plan) => {
                let replaced = widen::widen(function, (&body, &terms, &plan), trips, &escaping[id]);
                replacements.extend(replaced.into_iter().map(|(old, new)| (old, (new, id))));
            }
            Change::Skip => search::skip(function, &body, &terms),
            Change::Unroll => unroll::unroll(function, &body, &terms, trips),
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

fn drop_unlikely(function: &mut Function, works: &mut Vec<Work>) {
    let mut guesses: Vec<(f32, usize)> = works.iter().filter_map(|work| Some((work.guess?, work.verdict))).collect();
    guesses.sort_by(|first, second| second.0.total_cmp(&first.0));
    for &(_, verdict) in guesses.iter().skip(MOST_GUESSED) {
        function.verdicts[verdict].1 = Verdict::Left("no profile has seen it, and other loops are likelier to run");
    }
    works.retain(|work| !matches!(function.verdicts[work.verdict].1, Verdict::Left(_)));
}

/// The original loop is left with the turns that make no round.
fn expect_few_turns(function: &mut Function, body: &Body) {
    /// The chance that a turn is the last, if about three are left.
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
    frequencies: &OnceCell<Frequencies>,
    vectors: &HashMap<Value, u128>,
    id: Loop,
) -> Result<(Work, Verdict), Reason> {
    let (mut body, mut terms) = body::read(function, loops, id, vectors, Aliasing::Checked)?;
    let frequencies = frequencies.get_or_init(|| Frequencies::new(function, loops));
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
    let work = |body, terms, change| Work {
        id,
        body,
        terms,
        change,
        trips,
        guess: (!is_measured).then_some(frequency),
        verdict: function.verdicts.len(),
    };
    let is_shared = context.job.program.module().is_shared(0);
    if body.is_searching() {
        // A search passes over the test that may be all that makes a read safe.
        let reads_objects =
            |&block: &Block| function.blocks[block].insts.iter().any(|inst| matches!(inst.op, Op::Read(_)));
        let only_searches = !body.has_stores && body.phis.iter().all(|phi| matches!(phi.role, Role::Counter));
        match body.obstacle {
            _ if body.blocks.iter().any(reads_objects) => return Err("it searches memory, and reads an object"),
            Some(reason) => return Err(reason),
            None if trips < if only_searches { FEWEST_TRIPS } else { FEWEST_SEARCHED } => return Err(TOO_FEW),
            None if only_searches => {
                return Ok((work(body, terms, Change::Skip), Verdict::Vectorized));
            }
            None if is_shared => return Err("it would read twice what it searches, in a memory that is shared"),
            None => {}
        }
    }
    let register = context.processor.expect("only native code is vectorized").vector_bytes;
    let (change, verdict) = match plan::make(&body, &mut terms, register) {
        Ok(plan)
            if trips
                >= FEWEST_TRIPS
                    .min(FEWEST_VECTORS * plan.lanes.count as f32 / plan.copies as f32)
                    .max(FEWEST_VECTORS) =>
        {
            (Change::Widen(plan), Verdict::Vectorized)
        }
        Ok(_) => return Err(TOO_FEW),
        Err(reason) if trips >= FEWEST_TRIPS && unroll::suits(function, &body, is_measured.then_some(trips)) => {
            if body.has_stores || is_shared {
                let unchecked = body::read(function, loops, id, vectors, Aliasing::Unchecked).ok();
                (body, terms) = unchecked
                    .filter(|(body, _)| unroll::suits(function, body, is_measured.then_some(trips)))
                    .ok_or(reason)?;
            }
            (Change::Unroll, Verdict::Unrolled(reason))
        }
        Err(reason) => return Err(reason),
    };
    Ok((work(body, terms, change), verdict))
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

//! Puts the vector loops before a loop: the checks, a loop of long rounds, one of short rounds, and the way on.

use super::body::{Body, Role};
use super::builder::Builder;
use super::checks::Stream;
use super::lanes::Vectors;
use super::plan::Plan;
use super::terms::Terms;
use crate::ir::{Edge, Function, Op, Position, Value, Wide};
use crate::wasm::BinaryOp::*;
use crate::wasm::Type;

/// The guesses at a vector loop's frequency, by which its registers are allocated. The loop of short rounds takes what is
/// left of a long round, which is about two of its own. A loop is likely to be entered if a round of it is expected.
const SHORT_ROUNDS: f32 = 2.0;
const ENTERED_IF_EXPECTED: f32 = 0.8;
const ENTERED_OTHERWISE: f32 = 0.3;

/// Nothing says whether the rounds will leave any turn over.
const TURNS_ARE_LEFT: f32 = 0.5;

/// The most accumulators that all the reductions of a loop share. Four hide the latency of an addition or a product.
const MOST_ACCUMULATORS: usize = 4;

/// The deadline is looked at once for so many rounds, which take a millisecond at the very most.
const ROUNDS_IN_A_BATCH: u32 = 512;

/// The chance that another batch follows.
const ANOTHER_BATCH: f32 = 0.1;

/// `trips` is how many turns the loop is expected to make, and `escaping` the values of it that are read after it.
/// Gives what takes the place of each of those from now on.
pub fn widen(
    function: &mut Function,
    (body, terms, plan): (&Body, &Terms, &Plan),
    trips: f32,
    escaping: &[Value],
) -> Vec<(Value, Value)> {
    let mut code = Builder::new(function, terms, body);
    let last_exit = last_exit(&code, escaping);
    let (turns, mut streams) = code.prepare(last_exit.is_some());
    let fixed = streams.len();
    let done = code.require_rounds(turns, plan.turns(plan.rounds[plan.rounds.len() - 1]));
    code.check_bounds(done, &mut streams);
    plan.hazards.iter().for_each(|hazard| code.check_hazard(hazard, done, &streams));
    code.check_fuel(done);

    let mut values = run_rounds(&mut code, plan, &streams[fixed..], done, trips);
    code.perform(Op::Wide(Wide::End), None, &[]);
    for (value, phi) in values.iter_mut().zip(&body.phis) {
        *value = match phi.role {
            Role::Accumulator(operator, _) => code.apply(operator, code.ty(phi.dest), &[phi.first, *value]),
            _ => code.at_turn(&terms.linear(body.values[&phi.dest]).expect("it is a counter"), done),
        };
    }
    let replaced = last_exit.map_or(Vec::new(), |exit| finish(&mut code, exit, done, &values, escaping));
    code.resume(&values);
    replaced
}

/// The loop's one edge out, if the vector loops may take the last turn too: it is a whole one, and what it leaves behind can be computed.
fn last_exit(code: &Builder, escaping: &[Value]) -> Option<Edge> {
    let Builder { body, terms, .. } = code;
    let is_known =
        |value: &Value| terms.linear(body.values[value]).is_some() || body.phis.iter().any(|phi| phi.next == *value);
    let first = body.exit_edges().next();
    first
        .filter(|edge| !body.is_searching() && body.blocks.last() == Some(&edge.block) && escaping.iter().all(is_known))
}

/// Leaves the loop if the turn before `done` was its last.
fn finish(code: &mut Builder, exit: Edge, done: Value, values: &[Value], escaping: &[Value]) -> Vec<(Value, Value)> {
    let (body, terms) = (code.body, code.terms);
    let last = code.with_constant(I32Add, done, -1);
    let finals: Vec<Value> = (escaping.iter())
        .map(|value| match body.phis.iter().position(|phi| phi.next == *value) {
            Some(phi) => values[phi],
            None => code.at_turn(&terms.linear(body.values[value]).expect("it is known"), last),
        })
        .collect();
    let stays = code.stays(&body.exits[body.exits.len() - 1].stay, last);
    let (rest, after) = (code.add_block(), code.function.split_edge(exit));
    code.branch(stays, rest, after, TURNS_ARE_LEFT);
    code.block = rest;
    escaping.iter().zip(finals).map(|(&value, last)| (value, code.phi(after, &[value, last]))).collect()
}

/// Runs the turns before `done`. Gives, in the place of each accumulator among the phis, what they contribute to it.
fn run_rounds(code: &mut Builder, plan: &Plan, streams: &[Stream], done: Value, trips: f32) -> Vec<Value> {
    let body = code.body;
    let mut vectors = Vectors::new(code, plan, streams);
    let types: Vec<Type> = plan.reductions.iter().map(|it| vectors.code.ty(body.phis[it.phi].dest)).collect();
    let neutral: Vec<Value> = (plan.reductions.iter().zip(&types))
        .map(|(reduction, &ty)| match reduction.operator.identity() {
            Some(bits) => vectors.repeated(ty, bits),
            None => vectors.splat(body.phis[reduction.phi].first),
        })
        .collect();

    let (mut sums, mut from) = (neutral.clone(), vectors.code.constant(Type::I64, 0));
    for (index, &steps) in plan.rounds.iter().enumerate() {
        let to = if index + 1 == plan.rounds.len() { done } else { vectors.code.round_down(done, plan.turns(steps)) };
        let expected = if index == 0 { trips / plan.turns(steps) as f32 } else { SHORT_ROUNDS };
        let rounds = Rounds { plan, streams, types: &types, neutral: &neutral, steps, from, to, expected };
        let write = |vectors: &mut Vectors, sums: &[Value]| match body.deadline.filter(|_| index == 0) {
            Some(position) => rounds.write_in_batches(vectors, sums, position),
            None => rounds.write(vectors, sums),
        };
        let has_rounds = vectors.code.binary(I64Ne, from, to);
        match vectors.code.function.values.bits(has_rounds) {
            Some(0) => {}
            None if plan.rounds.len() > 1 => {
                let (start, after) = (vectors.code.add_block(), vectors.code.add_block());
                vectors.code.branch(
                    has_rounds,
                    start,
                    after,
                    if expected >= 1.0 { ENTERED_IF_EXPECTED } else { ENTERED_OTHERWISE },
                );
                vectors.code.block = start;
                let later = write(&mut vectors, &sums);
                vectors.code.function.end_with_jump(vectors.code.block, after, Default::default());
                sums = sums.iter().zip(later).map(|(&old, new)| vectors.code.phi(after, &[old, new])).collect();
                vectors.code.block = after;
            }
            _ => sums = write(&mut vectors, &sums),
        }
        from = to;
    }
    let mut values: Vec<Value> = body.phis.iter().map(|phi| phi.first).collect();
    for ((reduction, &ty), sum) in plan.reductions.iter().zip(&types).zip(sums) {
        values[reduction.phi] = vectors.fold(reduction.operator, ty, sum);
    }
    values
}

/// One vector loop, which runs at least once.
#[derive(Clone, Copy)]
struct Rounds<'r> {
    plan: &'r Plan,
    streams: &'r [Stream],
    /// For each reduction, the type of its elements and a vector that adds nothing to it.
    types: &'r [Type],
    neutral: &'r [Value],
    steps: u32,
    from: Value,
    to: Value,
    expected: f32,
}

impl Rounds<'_> {
    /// As [`Rounds::write`], in an outer loop that looks at the deadline.
    fn write_in_batches(&self, vectors: &mut Vectors, sums: &[Value], position: Position) -> Vec<Value> {
        let carried = vectors.code.enter(&[&[self.from], sums].concat());
        let (header, from) = (vectors.code.block, carried[0]);
        vectors.code.perform_at(Op::CheckDeadline, None, &[], position);
        let full = vectors.code.with_constant(I32Add, from, (ROUNDS_IN_A_BATCH * self.plan.turns(self.steps)).into());
        let to = vectors.code.least(full, self.to);
        let sums = Self { from, to, ..*self }.write(vectors, &carried[1..]);

        let (goes_on, after) = (vectors.code.binary(I64Ne, to, self.to), vectors.code.add_block());
        vectors.code.branch(goes_on, header, after, ANOTHER_BATCH);
        vectors.code.pass(header, &[&[to], &sums[..]].concat());
        vectors.code.block = after;
        sums
    }

    /// Takes a vector for each reduction, and gives what has become of it.
    fn write(&self, vectors: &mut Vectors, sums: &[Value]) -> Vec<Value> {
        let Self { plan, streams, types, .. } = *self;
        if vectors.code.body.fuel > 0 {
            let turns = vectors.code.binary(I64Sub, self.to, self.from);
            let units = vectors.code.with_constant(I32Mul, turns, vectors.code.body.fuel as i64);
            vectors.code.perform(Op::Charge, None, &[units]);
        }
        // Steps take turns among several accumulators, so that none waits for the one before.
        let ways = (MOST_ACCUMULATORS / sums.len().max(1)).clamp(1, self.steps as usize);
        let mut carried = vec![self.from];
        for stream in streams {
            let moved = vectors.code.with_constant(I32Mul, self.from, stream.stride);
            carried.push(vectors.code.binary(I64Add, stream.start, moved));
        }
        carried.extend(sums.iter().chain(self.neutral.iter().cycle()).take(ways * sums.len()));
        let mut carried = vectors.code.enter(&carried);

        let (counters, accumulators) = carried.split_at_mut(1 + streams.len());
        vectors.begin_round(counters[0], &counters[1..]);
        for step in 0..self.steps {
            vectors.begin_step(step);
            let own = &mut accumulators[step as usize % ways * sums.len()..];
            for ((reduction, &ty), sum) in plan.reductions.iter().zip(types).zip(own) {
                for &(term, is_subtracted) in &reduction.operands {
                    let difference = reduction.operator.sum_and_difference().filter(|_| is_subtracted);
                    let operand = vectors.vector(term);
                    *sum = vectors.combine(difference.map_or(reduction.operator, |(_, sub)| sub), ty, *sum, operand);
                }
            }
            let stores: Vec<_> = plan.stores.iter().map(|&(place, term)| vectors.prepare_store(place, term)).collect();
            stores.into_iter().for_each(|(op, args)| vectors.code.perform(op, None, &args));
        }
        let strides = std::iter::once(1).chain(streams.iter().map(|stream| stream.stride));
        for (counter, stride) in counters.iter_mut().zip(strides) {
            *counter = vectors.code.with_constant(I32Add, *counter, stride * i64::from(plan.turns(self.steps)));
        }
        let goes_on = vectors.code.binary(I64Ne, carried[0], self.to);
        vectors.code.repeat_while(goes_on, &carried, self.expected);

        let accumulators = &carried[1 + streams.len()..];
        let total = |index: usize| {
            let parts = accumulators[index..].iter().copied().step_by(sums.len());
            parts.reduce(|sum, part| vectors.combine(plan.reductions[index].operator, types[index], sum, part))
        };
        (0..sums.len()).filter_map(total).collect()
    }
}

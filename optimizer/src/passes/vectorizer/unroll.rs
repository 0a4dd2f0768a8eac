//! Unrolls a short loop that vectors do not fit. The copies keep every access and trap in its order, share one test, and
//! take turns among several accumulators. A sum that grows evenly is computed in the first copy, and the others add a constant to that.
//!
//! Nothing is checked about where the stores go, so a loop that has any, or whose memory is shared, must have been read as
//! [`Aliasing::Unchecked`](super::body::Aliasing).

use hashbrown::{HashMap, HashSet};

use super::body::{Body, Carrier, Condition, Role, Way};
use super::builder::Builder;
use super::terms::Terms;
use crate::ir::{Function, Inst, Op, Value};
use crate::wasm::BinaryOp::*;
use crate::wasm::Type;

const COPIES: u32 = 4;

/// In a longer body, the test and the wait for the accumulator hardly count.
const MOST_INSTRUCTIONS: usize = 32;

/// The same for a loop with no accumulator, where only the test is saved. The turns that make no round must be few beside the rest.
const MOST_WITHOUT_ACCUMULATOR: usize = 14;
const FEWEST_WITHOUT_ACCUMULATOR: f32 = 24.0;

/// Whether a loop is a short reduction of integers, or is very short and has been seen to make many `trips`.
pub fn suits(function: &Function, body: &Body, trips: Option<f32>) -> bool {
    let is_reduction =
        |phi: &Carrier| matches!(phi.role, Role::Accumulator(..)) && function.values[phi.dest].ty != Type::V128;
    let is_worthwhile = body.size <= MOST_INSTRUCTIONS && body.phis.iter().any(is_reduction)
        || body.size <= MOST_WITHOUT_ACCUMULATOR && trips.is_some_and(|trips| trips >= FEWEST_WITHOUT_ACCUMULATOR);
    is_worthwhile && !body.is_searching()
}

pub fn unroll(function: &mut Function, body: &Body, terms: &Terms, trips: f32) {
    let mut code = Builder::new(function, terms, body);
    let (turns, _) = code.prepare(false);
    let turns = code.require_rounds(turns, COPIES);
    code.check_strides(turns);

    // After the phis come a second accumulator for each reduction, and the turns that are left.
    let mut carried: Vec<Value> = body.phis.iter().map(|phi| phi.first).collect();
    let mut reductions = Vec::new();
    for (index, phi) in body.phis.iter().enumerate() {
        if let Role::Accumulator(operator, _) = phi.role {
            reductions.push((operator, index, carried.len()));
            carried.push(operator.identity().map_or(phi.first, |bits| code.constant_of(code.ty(phi.dest), bits)));
        }
    }
    carried.push(turns);
    let mut carried = code.enter(&carried);
    body.deadline.into_iter().for_each(|position| code.perform_at(Op::CheckDeadline, None, &[], position));
    let (mut firsts, mut latest) = (HashMap::new(), HashMap::new());
    for turn in 0..COPIES {
        latest = copy_turn(&mut code, &mut carried, turn, &firsts, &latest);
        if turn == 0 {
            firsts.clone_from(&latest);
        }
        reductions.iter().for_each(|&(_, first, second)| carried.swap(first, second));
    }
    drop_unused(&mut code, &carried);
    let left = carried.last_mut().expect("the turns are carried");
    *left = code.with_constant(I32Add, *left, -i64::from(COPIES));
    let goes_on = code.with_constant(I32Ne, *left, 0);
    code.repeat_while(goes_on, &carried, trips / COPIES as f32);

    for (operator, first, second) in reductions {
        carried[first] = code.apply(operator, code.ty(carried[first]), &[carried[first], carried[second]]);
    }
    code.resume(&carried[..body.phis.len()]);
}

/// Removes from the copies what only their exits needed.
fn drop_unused(code: &mut Builder, carried: &[Value]) {
    let (mut needed, function): (HashSet<Value>, _) = (carried.iter().copied().collect(), &mut *code.function);
    let is_kept = |inst: &Inst| {
        let is_kept = function.effects(inst).are_observable() || inst.dest.is_some_and(|dest| needed.contains(&dest));
        needed.extend(inst.args.iter().filter(|_| is_kept));
        is_kept
    };
    let mut kept: Vec<bool> = function.blocks[code.block].insts.iter().rev().map(is_kept).collect();
    function.blocks[code.block].retain_insts(|_| kept.pop() == Some(true));
}

/// Writes a turn without its exits and its look at the deadline, and replaces the values of the phis by their next ones. Gives the
/// name of each value in it, as `firsts` has those of the first turn and `latest` those of the one before.
fn copy_turn(
    code: &mut Builder,
    phis: &mut [Value],
    turn: u32,
    firsts: &HashMap<Value, Value>,
    latest: &HashMap<Value, Value>,
) -> HashMap<Value, Value> {
    let body = code.body;
    let mut names: HashMap<Value, Value> = body.phis.iter().map(|phi| phi.dest).zip(phis.iter().copied()).collect();
    for &block in &body.blocks {
        for index in 0..code.function.blocks[block].insts.len() - 1 {
            let inst = &code.function.blocks[block].insts[index];
            let is_exit = || body.exits.iter().any(|exit| exit.way == Way::Trap(inst.args[0]));
            if inst.op == Op::CheckDeadline || matches!(inst.op, Op::TrapIf(_)) && is_exit() {
                continue;
            }
            let sum = inst.dest.filter(|_| code.function.effects(inst).is_empty()).and_then(|dest| {
                let step = code.terms.linear(body.values[&dest])?.step;
                // A counter is stepped once, from what it was at the start of the round.
                match body.phis.iter().find(|phi| phi.next == dest && matches!(phi.role, Role::Counter)) {
                    Some(phi) => Some((dest, *firsts.get(&phi.dest)?, step.wrapping_mul((turn + 1).into()))),
                    None => Some((dest, *firsts.get(&dest)?, step.wrapping_mul(turn.into()))),
                }
            });
            if let Some((dest, first, distance)) = sum {
                names.insert(dest, code.with_constant(I32Add, first, distance));
                continue;
            }
            let is_strided = |dest: &Value| {
                body.exits
                    .iter()
                    .any(|exit| matches!(exit.stay, Condition::Strided(index, _) if index == body.values[dest]))
            };
            if let Some((&dest, &before)) = inst.dest.filter(is_strided).and_then(|dest| latest.get_key_value(&dest)) {
                let step = code.start(&code.terms.stride(body.values[&dest]).expect("the index has a stride"));
                names.insert(dest, code.integer(I32Add, before, step));
                continue;
            }
            let mut copy = code.function.inst(inst.op, inst.dest, inst.args, inst.position);
            copy.args.iter_mut().for_each(|arg| *arg = names.get(arg).copied().unwrap_or(*arg));
            if let Some(dest) = &mut copy.dest {
                let name = code.function.values.temporary(code.ty(*dest));
                names.insert(std::mem::replace(dest, name), name);
            }
            code.function.blocks[code.block].insts.push(copy);
        }
    }
    body.phis.iter().zip(phis).for_each(|(phi, value)| *value = names.get(&phi.next).copied().unwrap_or(phi.next));
    names
}

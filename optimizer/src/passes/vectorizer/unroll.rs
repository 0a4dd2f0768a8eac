//! Unrolls a reduction that vectors do not fit. The copies keep every access and trap in its order, share one test, and
//! take turns among several accumulators.
//!
//! Nothing is checked about where the stores go, so a loop that has any must have been read as
//! [`Aliasing::Unchecked`](super::body::Aliasing).

use hashbrown::HashMap;

use super::body::{Body, Carrier, Role, Way};
use super::builder::Builder;
use super::terms::Terms;
use crate::ir::{Function, Op, Value};
use crate::wasm::BinaryOp::*;
use crate::wasm::Type;

const COPIES: u32 = 4;

/// In a longer body, the test and the wait for the accumulator hardly count.
const MOST_INSTRUCTIONS: usize = 32;

/// Whether a loop is a short reduction of integers.
pub fn suits(function: &Function, body: &Body) -> bool {
    let is_reduction =
        |phi: &Carrier| matches!(phi.role, Role::Accumulator(..)) && function.values[phi.dest].ty != Type::V128;
    body.size <= MOST_INSTRUCTIONS && body.phis.iter().any(is_reduction)
}

pub fn unroll(function: &mut Function, body: &Body, terms: &Terms, trips: f32) {
    let mut code = Builder::new(function, terms, body);
    let (turns, _) = code.prepare(false);
    let turns = code.require_rounds(turns, COPIES);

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
    for _ in 0..COPIES {
        copy_turn(&mut code, &mut carried);
        reductions.iter().for_each(|&(_, first, second)| carried.swap(first, second));
    }
    let left = carried.last_mut().expect("the turns are carried");
    *left = code.with_constant(I32Add, *left, -i64::from(COPIES));
    let goes_on = code.with_constant(I32Ne, *left, 0);
    code.repeat_while(goes_on, &carried, trips / COPIES as f32);

    for (operator, first, second) in reductions {
        carried[first] = code.apply(operator, code.ty(carried[first]), &[carried[first], carried[second]]);
    }
    code.resume(&carried[..body.phis.len()]);
}

/// Writes a turn without its exits and its look at the deadline, and replaces the values of the phis by their next ones.
fn copy_turn(code: &mut Builder, phis: &mut [Value]) {
    let body = code.body;
    let mut names: HashMap<Value, Value> = body.phis.iter().map(|phi| phi.dest).zip(phis.iter().copied()).collect();
    for &block in &body.blocks {
        for index in 0..code.function.blocks[block].insts.len() - 1 {
            let inst = &code.function.blocks[block].insts[index];
            let is_exit = || body.exits.iter().any(|exit| exit.way == Way::Trap(inst.args[0]));
            if inst.op == Op::CheckDeadline || matches!(inst.op, Op::TrapIf(_)) && is_exit() {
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
}

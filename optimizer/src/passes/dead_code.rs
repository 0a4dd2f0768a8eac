//! Dead code removal, by marking what an observable instruction needs and sweeping the rest. That takes unused phis,
//! cycles of them, parameters, results, and the zeroing of locals that are assigned before they are read.
//!
//! A read of a variable needs the assignment before it in its block. If there is none, it needs the last assignment
//! in every block.
//!
//! Needs nothing. Keeps the edges, and invalidates live limits.

use super::{Context, Outcome};
use crate::analysis::Chains;
use crate::ir::{Function, Id, IdVec, Op, Value, id};
use crate::job::Error;

pub(super) fn run(function: &mut Function, context: &Context) -> Result<Outcome, Error> {
    let is_needed = mark(function);
    let mut assignments = (function.values.count()..).map(Node::new);
    for block in function.blocks.iter_mut() {
        if !block.phis.is_empty() {
            block.phis.retain(|phi| !phi.args.is_empty() && is_needed[Node::of(phi.dest)]);
        }
        block.retain_insts(|inst| {
            let Some(dest) = inst.dest else { return inst.effects(&function.values).are_observable() };
            let assignment = function.values.is_variable(dest).then(|| assignments.next()).flatten();
            if is_needed[assignment.unwrap_or(Node::of(dest))] {
                return true;
            }
            if matches!(inst.op, Op::Call(_) | Op::Builtin(_)) {
                inst.dest = None;
            }
            inst.effects(&function.values).are_observable()
        });
    }
    context.invalidate_live_limits();
    Ok(Outcome::SAME_EDGES)
}

id! {
    /// Something that may be needed: each value, and after those each assignment of a variable, in the order of the
    /// function. A variable's own node stands for what it holds on entry to any block.
    Node, "node"
}

impl Node {
    fn of(value: Value) -> Self {
        Self::new(value.index())
    }
}

/// Which nodes are needed.
fn mark(function: &Function) -> IdVec<Node, bool> {
    let (values, size) = (&function.values, function.size());
    let nodes = values.count() + size;
    // For each node: whether an observable instruction reads it, and what it needs should it be needed itself.
    let (mut is_needed, mut inputs) = (IdVec::filled(nodes, false), Chains::new(nodes, size));
    let mut assignments = (values.count()..).map(Node::new);
    // The latest assignment of each variable in the block at hand, and the variables that have one.
    let (mut latest, mut assigned) = (values.table(None), Vec::new());
    for block in function.blocks.iter() {
        for phi in block.live_phis() {
            phi.args.iter().for_each(|&arg| inputs.add(Node::of(phi.dest), Node::of(arg)));
        }
        for inst in &block.insts {
            let variable = inst.dest.filter(|&dest| values.is_variable(dest));
            let assignment = variable.and_then(|_| assignments.next());
            let read = inst.args.iter().map(|&arg| latest[arg].unwrap_or(Node::of(arg)));
            if inst.effects(values).are_observable() {
                read.for_each(|input| is_needed[input] = true);
            } else if let Some(result) = assignment.or(inst.dest.map(Node::of)) {
                read.for_each(|input| inputs.add(result, input));
            }
            if let Some(variable) = variable {
                latest[variable] = assignment;
                assigned.push(variable);
            }
        }
        while let Some(variable) = assigned.pop() {
            latest[variable].take().into_iter().for_each(|last| inputs.add(Node::of(variable), last));
        }
    }
    spread(&mut is_needed, &inputs);
    is_needed
}

/// Marks the inputs of all that is needed. It sweeps backwards, and only the inputs behind the sweep have to wait. A search
/// along the phis would instead miss the cache at every step.
fn spread(is_needed: &mut IdVec<Node, bool>, inputs: &Chains<Node, Node>) {
    let mut waiting = Vec::new();
    for swept in inputs.keys().rev() {
        let mut next = is_needed[swept].then_some(swept);
        while let Some(node) = next {
            for input in inputs.of(node) {
                if !std::mem::replace(&mut is_needed[input], true) && input > swept {
                    waiting.push(input);
                }
            }
            next = waiting.pop();
        }
    }
}

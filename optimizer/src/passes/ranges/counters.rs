//! Counters: the phis of loop headers that only ever move one way, because a test keeps each step from wrapping.

use hashbrown::HashMap;

use crate::analysis::Dominators;
use crate::ir::{Block, Function, IdVec, Inst, Op, Phi, Value};
use crate::wasm::{BinaryOp, Type, UnaryOp};

/// The search for a counter's steps, or for the test before one, looks at no more values or blocks than this.
const MOST_SEARCHED: usize = 24;

/// As a signed number, a counter is never below the value that it entered its loop with, or never above.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Direction {
    Up,
    Down,
}

pub(super) fn find(function: &Function, dominators: &Dominators) -> HashMap<Value, Direction> {
    if !function.has_cycles() {
        return HashMap::new();
    }
    let mut definitions = function.values.table(None);
    for (block, data) in function.blocks.entries() {
        data.live_phis().for_each(|phi| definitions[phi.dest] = Some(Definition::Phi(phi)));
        for inst in &data.insts {
            let dest = inst.dest.filter(|&dest| !function.values.is_variable(dest));
            dest.into_iter().for_each(|dest| definitions[dest] = Some(Definition::Inst(block, inst)));
        }
    }
    let search = Search { function, dominators, definitions };
    let headers = function.blocks.ids().filter(|&block| function.is_header(block));
    let phis = headers.flat_map(|header| function.blocks[header].live_phis().map(move |phi| (header, phi)));
    phis.filter_map(|(header, phi)| Some((phi.dest, search.direction(header, phi)?))).collect()
}

#[derive(Clone, Copy)]
enum Definition<'f> {
    Phi(&'f Phi<'f>),
    Inst(Block, &'f Inst<'f>),
}

struct Search<'f> {
    function: &'f Function<'f>,
    dominators: &'f Dominators,
    definitions: IdVec<Value, Option<Definition<'f>>>,
}

impl Search<'_> {
    /// Whatever comes round the loop must be the counter itself, or the counter and one step.
    fn direction(&self, header: Block, counter: &Phi) -> Option<Direction> {
        let edges = self.function.blocks[header].preds.iter().zip(&counter.args);
        let mut sources: Vec<Value> = edges.filter(|(edge, _)| edge.block >= header).map(|(_, &arg)| arg).collect();
        let (mut direction, mut next) = (None, 0);
        while let Some(source) = sources.get(next).map(|&source| self.original(source)) {
            next += 1;
            match self.definitions[source]? {
                _ if sources.len() > MOST_SEARCHED => return None,
                _ if source == counter.dest => {}
                Definition::Phi(phi) if phi.args.len() > MOST_SEARCHED => return None,
                Definition::Phi(phi) => {
                    let new: Vec<_> = phi.args.iter().filter(|arg| !sources.contains(arg)).copied().collect();
                    sources.extend(new);
                }
                Definition::Inst(block, inst) => {
                    let step = self.step(inst, counter.dest).filter(|&step| self.is_safe(block, counter.dest, step))?;
                    let own = if step > 0 { Direction::Up } else { Direction::Down };
                    if *direction.get_or_insert(own) != own {
                        return None;
                    }
                }
            }
        }
        direction
    }

    fn original(&self, mut value: Value) -> Value {
        for _ in 0..MOST_SEARCHED {
            match self.definitions[value] {
                Some(Definition::Inst(_, inst)) if inst.op == Op::Copy => value = inst.args[0],
                _ => break,
            }
        }
        value
    }

    fn signed(&self, value: Value) -> Option<i128> {
        let bits = self.function.values.bits(self.original(value))?;
        Some(if self.function.values[value].ty == Type::I32 { (bits as i32).into() } else { (bits as i64).into() })
    }

    /// The constant that an instruction adds to the counter.
    fn step(&self, inst: &Inst, counter: Value) -> Option<i128> {
        let sign = match inst.op {
            Op::Binary(BinaryOp::I32Add | BinaryOp::I64Add) => 1,
            Op::Binary(BinaryOp::I32Sub | BinaryOp::I64Sub) => -1,
            _ => return None,
        };
        self.signed(inst.args[1]).filter(|_| self.original(inst.args[0]) == counter).map(|step| sign * step)
    }

    /// Whether a branch on the way to `block` leaves room for the step.
    fn is_safe(&self, block: Block, counter: Value, step: i128) -> bool {
        use BinaryOp::*;
        let highest =
            if self.function.values[counter].ty == Type::I32 { i32::MAX.into() } else { i128::from(i64::MAX) };
        let above = std::iter::successors(Some(block), |&block| self.dominators.parent(block)).take(MOST_SEARCHED);
        above.filter_map(|block| self.passed_test(block, counter)).any(|(test, limit)| match test {
            I32LtS | I64LtS => step > 0 && limit.unwrap_or(highest) - 1 + step <= highest,
            I32LeS | I64LeS => step > 0 && limit.unwrap_or(highest) + step <= highest,
            I32GtS | I64GtS => step < 0 && limit.unwrap_or(!highest) + 1 + step >= !highest,
            I32GeS | I64GeS => step < 0 && limit.unwrap_or(!highest) + step >= !highest,
            _ => false,
        })
    }

    /// A test that is true of `counter` on the only edge into a block, and its other operand if that is a constant.
    fn passed_test(&self, block: Block, counter: Value) -> Option<(BinaryOp, Option<i128>)> {
        let [edge] = self.function.blocks[block].preds[..] else { return None };
        let mut inst =
            Some(self.function.blocks[edge.block].terminator()).filter(|it| matches!(it.op, Op::Branch { .. }))?;
        let mut is_true = edge.index == 0;
        for _ in 0..MOST_SEARCHED {
            let Definition::Inst(_, source) = self.definitions[self.original(inst.args[0])]? else { return None };
            inst = source;
            match (inst.op, &*inst.args) {
                (Op::Unary(UnaryOp::I32Eqz), _) => is_true = !is_true,
                (Op::Binary(test), &[left, right]) if test.is_test() => {
                    let test = if is_true { test } else { test.negated()? };
                    return match [left, right].map(|arg| self.original(arg) == counter) {
                        [true, _] => Some((test, self.signed(right))),
                        [_, true] => Some((test.swapped()?, self.signed(left))),
                        _ => None,
                    };
                }
                _ => return None,
            }
        }
        None
    }
}

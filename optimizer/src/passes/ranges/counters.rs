//! Counters: the phis of loop headers that move toward a limit. If ranges show that no step can wrap, a counter is never
//! behind the value that it entered its loop with, as a signed number.

use hashbrown::HashMap;

use super::Ranges;
use super::range::Range;
use crate::analysis::Dominators;
use crate::ir::{Block, Function, IdVec, Inst, Op, Phi, Value};
use crate::passes::walk::Walk;
use crate::wasm::{BinaryOp, Type, UnaryOp};

/// The search for a counter's steps, or for the test before one, looks at no more values or blocks than this.
const MOST_SEARCHED: usize = 24;

/// A phi that has only ever been given steps, of one direction, since its loop was entered.
pub(super) struct Counter {
    pub goes_up: bool,
    pub steps: Vec<Step>,
}

/// An amount that is added to a counter or taken from it, after a test that it is short of a limit.
pub(super) struct Step {
    pub amount: Value,
    /// Whether the counter moves by the negation of `amount`.
    pub is_subtracted: bool,
    pub limit: Value,
    /// Whether the counter cannot be equal to the limit.
    pub is_strict: bool,
}

impl Ranges<'_> {
    /// A counter that starts at zero or above stays there if it goes up, and stays below its start if it goes down.
    pub(super) fn start_counters(&mut self, walk: &Walk, header: Block) {
        let data = &walk.function.blocks[header];
        for phi in data.live_phis() {
            let ty = walk.function.values[phi.dest].ty;
            let Some(Counter { goes_up, steps }) = self.counters.remove(&phi.dest) else { continue };
            if !steps.iter().all(|step| self.cannot_wrap(walk, step, goes_up, ty)) {
                continue;
            }
            let starts = data.preds.iter().zip(&phi.args).filter(|(edge, _)| edge.block < header).map(|(_, &arg)| arg);
            let range = starts.clone().map(|start| self.range(walk, start)).reduce(Range::union);
            match (range, &starts.take(2).collect::<Vec<_>>()[..]) {
                (Some(range), _) if goes_up && range.is_nonnegative(ty) => {
                    self.narrow(walk, phi.dest, |any| any.within(range.min, any.max >> 1));
                }
                (_, &[start]) if !goes_up => {
                    let test = if ty == Type::I32 { BinaryOp::I32LeS } else { BinaryOp::I64LeS };
                    self.relate(walk, test, [phi.dest, start]);
                }
                _ => {}
            }
        }
    }

    /// Nothing is known yet of what the loop itself computes, so any range here holds in every turn.
    fn cannot_wrap(&self, walk: &Walk, step: &Step, goes_up: bool, ty: Type) -> bool {
        let [amount, limit] = [step.amount, step.limit].map(|value| self.range(walk, value).signed_bounds(ty));
        let [least, most] = if step.is_subtracted { [-amount[1], -amount[0]] } else { amount };
        let ([lowest, highest], gap) = (Range::any(ty).signed_bounds(ty), i128::from(step.is_strict));
        if goes_up {
            least >= 0 && limit[1] - gap + most <= highest
        } else {
            most <= 0 && limit[0] + gap + least >= lowest
        }
    }
}

pub(super) fn find(function: &Function, dominators: &Dominators) -> HashMap<Value, Counter> {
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
    phis.filter_map(|(header, phi)| Some((phi.dest, search.counter(header, phi)?))).collect()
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
    fn counter(&self, header: Block, counter: &Phi) -> Option<Counter> {
        let edges = self.function.blocks[header].preds.iter().zip(&counter.args);
        let mut sources: Vec<Value> = edges.filter(|(edge, _)| edge.block >= header).map(|(_, &arg)| arg).collect();
        let (mut direction, mut steps, mut next) = (None, Vec::new(), 0);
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
                    let (goes_up, step) = self.step(block, inst, counter.dest)?;
                    steps.push(Some(step).filter(|_| *direction.get_or_insert(goes_up) == goes_up)?);
                }
            }
        }
        Some(Counter { goes_up: direction?, steps })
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

    /// The step that an instruction makes, with the nearest test on the way to it, and whether it goes up.
    fn step(&self, block: Block, inst: &Inst, counter: Value) -> Option<(bool, Step)> {
        use BinaryOp::*;
        let Op::Binary(op @ (I32Add | I64Add | I32Sub | I64Sub)) = inst.op else { return None };
        let amount = Some(self.original(inst.args[1])).filter(|_| self.original(inst.args[0]) == counter)?;
        let is_subtracted = matches!(op, I32Sub | I64Sub);
        let sign = if matches!(op, I32Add | I32Sub) { 31 } else { 63 };
        let goes_up = is_subtracted == self.function.values.bits(amount).is_some_and(|bits| bits >> sign == 1);
        let above = std::iter::successors(Some(block), |&block| self.dominators.parent(block)).take(MOST_SEARCHED);
        above.filter_map(|block| self.passed_test(block, counter)).find_map(|(test, limit)| {
            let is_strict = match (test, goes_up) {
                (I32LtS | I64LtS, true) | (I32GtS | I64GtS, false) => true,
                (I32LeS | I64LeS, true) | (I32GeS | I64GeS, false) => false,
                _ => return None,
            };
            Some((goes_up, Step { amount, is_subtracted, limit, is_strict }))
        })
    }

    /// A test that is true of `counter` on the only edge into a block, and its other operand.
    fn passed_test(&self, block: Block, counter: Value) -> Option<(BinaryOp, Value)> {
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
                        [true, _] => Some((test, self.original(right))),
                        [_, true] => Some((test.swapped()?, self.original(left))),
                        _ => None,
                    };
                }
                _ => return None,
            }
        }
        None
    }
}

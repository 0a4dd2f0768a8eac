//! Forks that one value decides, and the way past such a fork for an edge on which that value is known.

use super::duplicate::Duplicator;
use crate::ir::{Block, Edge, Function, Op, Value};
use crate::wasm::UnaryOp;

/// The search for a constant gives up after this many instructions.
const MOST_SEARCHED: usize = 48;

/// A short block whose branch or switch depends on one value from outside it, and otherwise only on constants.
pub(super) struct Fork {
    block: Block,
    input: Value,
    /// A bit for each instruction that takes part in getting from `input` to the terminator's argument.
    steps: u32,
}

/// What an edge says of a value.
#[derive(Clone, Copy)]
enum Known {
    Exactly(u64),
    NotZero,
}

impl Fork {
    pub fn find(function: &Function, block: Block) -> Option<Self> {
        let data = &function.blocks[block];
        let is_fork = matches!(data.terminator().op, Op::Branch { .. } | Op::Switch(_));
        if !is_fork || data.is_landing || data.preds.len() < 2 || data.insts.len() > u32::BITS as usize {
            return None;
        }
        let (mut input, mut steps) = (data.terminator().args[0], 0);
        for (index, inst) in data.insts.iter().enumerate().rev() {
            if inst.dest == Some(input) {
                let mut varying = inst.args.iter().filter(|&&arg| !function.values.is_constant(arg));
                let is_step =
                    matches!(inst.op, Op::Copy | Op::Unary(_) | Op::Binary(_)) && inst.op.effects().is_empty();
                input = *varying.next().filter(|_| is_step && varying.next().is_none())?;
                steps |= 1 << index;
            }
        }
        Some(Self { block, input, steps })
    }

    /// How many instructions a way past it has to repeat. Copies do not count, and nor do the checks of fuel and deadlines, which
    /// have to be made on either way.
    pub fn cost(&self, function: &Function) -> usize {
        let insts = function.blocks[self.block].insts.iter().enumerate();
        let counts = |op| !matches!(op, Op::Copy | Op::Charge | Op::CheckDeadline);
        insts.filter(|(index, inst)| self.steps >> index & 1 == 0 && counts(inst.op)).count() - 1
    }

    /// The steps of an allowance that a way past it takes. A patchpoint may have any number of operands.
    pub fn price(&self, function: &Function) -> usize {
        function.blocks[self.block].insts.iter().map(|inst| 8 + 4 * inst.args.len()).sum()
    }

    /// Where the fork goes when it is entered by `edge`, if that is known.
    pub fn target(&self, function: &Function, edge: Edge) -> Option<Block> {
        let data = &function.blocks[self.block];
        let mut known = known_on(function, edge, self.input)?;
        for (_, inst) in data.insts.iter().enumerate().filter(|(index, _)| self.steps >> index & 1 == 1) {
            let Some(expression) = inst.expression() else { continue };
            known = Known::Exactly(match known {
                Known::Exactly(bits) => {
                    let [first, second] = expression.args.map(|arg| function.values.bits(arg).unwrap_or(bits));
                    expression.operation.evaluate(first, second).ok()?
                }
                Known::NotZero if inst.op == Op::Unary(UnaryOp::I32Eqz) => 0,
                Known::NotZero => return None,
            });
        }
        let taken = match (known, data.terminator().op) {
            (Known::Exactly(bits), op) => function.successor_for(op, bits)?,
            (Known::NotZero, Op::Branch { .. }) => 0,
            (Known::NotZero, _) => return None,
        };
        Some(data.succs[taken].block).filter(|&target| target != self.block)
    }

    /// Leads `edge` to `target`, through a copy of whatever else the fork's block does.
    pub fn bypass(
        &self,
        function: &mut Function,
        duplicator: &mut Duplicator,
        edge: Edge,
        target: Block,
        counts: bool,
    ) {
        let insts = &function.blocks[self.block].insts;
        let mut omitted = 1 << (insts.len() - 1);
        for index in (0..insts.len()).rev().filter(|index| self.steps >> index & 1 == 1) {
            if !insts[index].dest.is_some_and(|dest| duplicator.is_read_once(function, dest)) {
                break;
            }
            omitted |= 1 << index;
        }
        let is_wanted =
            |index: usize, op: Op| omitted >> index & 1 == 0u32 && (counts || !matches!(op, Op::Patchpoint(_)));
        if !insts.iter().enumerate().any(|(index, inst)| is_wanted(index, inst.op)) {
            return function.redirect_edge(edge, target);
        }
        let position = function.blocks[self.block].terminator().position;
        let copy = function.add_block(function.blocks[edge.block].rank);
        duplicator.append(function, self.block, copy, is_wanted);
        function.end_with_jump(copy, target, position);
        function.redirect_edge(edge, copy);
    }
}

/// Searches backwards from an edge, for as long as there is only one way back.
fn known_on(function: &Function, mut edge: Edge, mut value: Value) -> Option<Known> {
    let mut searched = 0;
    loop {
        let data = &function.blocks[edge.block];
        if let (Op::Branch { .. }, true) = (data.terminator().op, *data.terminator().args == [value]) {
            return Some(if edge.index == 0 { Known::NotZero } else { Known::Exactly(0) });
        }
        for inst in data.insts.iter().rev() {
            searched += 1;
            if searched > MOST_SEARCHED {
                return None;
            }
            if inst.dest == Some(value) {
                value = *inst.args.first().filter(|_| inst.op == Op::Copy)?;
                if let Some(bits) = function.values.bits(value) {
                    return Some(Known::Exactly(bits));
                }
            }
        }
        let [only] = data.preds[..] else { return None };
        edge = only;
    }
}

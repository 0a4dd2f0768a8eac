//! Sparse conditional constant propagation.
//!
//! A block is evaluated once, when the first edge that can be taken reaches it, so a phi is a constant until an edge
//! disagrees. Whatever was concluded from a constant is listed with it, and looked at again if it turns out to vary.
//! Most values vary from the start, and cost nothing more.
//!
//! Needs SSA. Changes edges.

use super::{ALGEBRA, Context, Outcome};
use crate::analysis::Chains;
use crate::ir::{Block, Function, Id, IdVec, Inst, Op, Successor, Value, ValueFlags};
use crate::job::Error;

pub(super) fn run(function: &mut Function, context: &Context) -> Result<Outcome, Error> {
    // Without a phi, the walk finds as much.
    if context.propagates_copies
        && ALGEBRA.is_on(context.job.options)
        && function.blocks.iter().all(|block| block.phis.is_empty())
    {
        return Ok(Outcome::SAME_EDGES);
    }
    let mut solver = Solver {
        function,
        bits: function.values.table_with(|_, data| data.flags.contains(ValueFlags::CONSTANT).then_some(data.bits)),
        conclusions: Chains::new(function.values.count(), function.blocks.len()),
        reached: function.block_table(false),
        new_blocks: Vec::with_capacity(function.blocks.len()),
        refuted: Vec::new(),
        found: Vec::with_capacity(function.blocks.len()),
    };
    solver.solve();
    let mut found = Vec::with_capacity(solver.found.len());
    found.extend(solver.found.iter().filter_map(|&value| Some((value, solver.bits[value]?))));
    if !found.is_empty() {
        replace(function, &found);
    }
    Ok(Outcome::changed(function.decide_branches()))
}

/// Something that is known only because a value is a constant.
#[derive(Clone, Copy)]
enum Conclusion {
    Phi(Value),
    Inst(Block, u32),
}

struct Solver<'f, 'a> {
    function: &'f Function<'a>,
    /// The bits of each value that has been constant so far.
    bits: IdVec<Value, Option<u64>>,
    conclusions: Chains<Value, Conclusion>,
    reached: IdVec<Block, bool>,
    new_blocks: Vec<Block>,
    /// The values that turned out to vary, whose conclusions are still to be looked at.
    refuted: Vec<Value>,
    /// The values that were at first constant.
    found: Vec<Value>,
}

impl Solver<'_, '_> {
    fn solve(&mut self) {
        self.new_blocks.push(Block::ENTRY);
        while let Some(block) = self.new_blocks.pop() {
            self.evaluate_block(block);
            while let Some(value) = self.refuted.pop() {
                while let Some(conclusion) = self.conclusions.pop(value) {
                    self.reconsider(conclusion);
                }
            }
        }
    }

    fn evaluate_block(&mut self, block: Block) {
        let data = &self.function.blocks[block];
        for (index, inst) in data.insts.iter().enumerate() {
            if let (Some(dest), Some(bits)) = (inst.dest, self.evaluate(inst))
                && !self.function.values.is_variable(dest)
            {
                self.bits[dest] = Some(bits);
                self.found.push(dest);
                inst.args.iter().for_each(|&arg| self.conclude(arg, Conclusion::Inst(block, index as u32)));
            }
        }
        let terminator = data.terminator();
        let selector = terminator.args.first().and_then(|&arg| self.bits[arg]);
        match selector.and_then(|bits| self.function.successor_for(terminator.op, bits)) {
            Some(taken) => {
                self.conclude(terminator.args[0], Conclusion::Inst(block, data.insts.len() as u32 - 1));
                self.follow(data.succs[taken]);
            }
            None => data.succs.iter().for_each(|&edge| self.follow(edge)),
        }
    }

    #[inline]
    fn evaluate(&self, inst: &Inst) -> Option<u64> {
        let arg = |index: usize| self.bits[inst.args[index]];
        match inst.op {
            Op::Copy => arg(0),
            Op::Unary(op) => op.evaluate(arg(0)?).ok(),
            Op::Binary(op) => op.evaluate(arg(0)?, arg(1)?).ok(),
            Op::Select => match arg(2) {
                Some(condition) => arg(usize::from(condition == 0)),
                None => arg(0).filter(|_| arg(0) == arg(1)),
            },
            _ => None,
        }
    }

    fn follow(&mut self, edge: Successor) {
        let is_first = !std::mem::replace(&mut self.reached[edge.block], true);
        if is_first {
            self.new_blocks.push(edge.block);
        }
        for phi in self.function.blocks[edge.block].live_phis() {
            let arg = phi.args[edge.index as usize];
            if is_first && self.bits[arg].is_some() {
                self.bits[phi.dest] = self.bits[arg];
                self.found.push(phi.dest);
            }
            if self.bits[phi.dest] == self.bits[arg] {
                self.conclude(arg, Conclusion::Phi(phi.dest));
            } else {
                self.refute(phi.dest);
            }
        }
    }

    fn conclude(&mut self, premise: Value, conclusion: Conclusion) {
        if self.bits[premise].is_some() && !self.function.values.is_constant(premise) {
            self.conclusions.add(premise, conclusion);
        }
    }

    fn reconsider(&mut self, conclusion: Conclusion) {
        match conclusion {
            Conclusion::Phi(dest) => self.refute(dest),
            Conclusion::Inst(block, index) => {
                let data = &self.function.blocks[block];
                let inst = &data.insts[index as usize];
                match inst.dest {
                    Some(dest) if self.evaluate(inst).is_none() => self.refute(dest),
                    Some(_) => {}
                    None => data.succs.iter().for_each(|&edge| self.follow(edge)),
                }
            }
        }
    }

    fn refute(&mut self, value: Value) {
        if self.bits[value].take().is_some() {
            self.refuted.push(value);
        }
    }
}

/// Makes every use of these values read the constant, and every instruction that computes one copy it.
fn replace(function: &mut Function, found: &[(Value, u64)]) {
    let mut constants = function.values.table(None);
    for &(value, bits) in found {
        constants[value] = Some(function.values.constant(function.values[value].ty, bits));
    }
    let constant = |value: Value| constants.get(value.index()).copied().flatten();
    for block in function.blocks.iter_mut() {
        let free_phis = block.phis.iter_mut().filter(|phi| function.values[phi.dest].variable.is_none());
        free_phis.flat_map(|phi| phi.args.iter_mut()).for_each(|arg| *arg = constant(*arg).unwrap_or(*arg));
        for inst in block.insts.iter_mut() {
            match inst.dest.and_then(constant) {
                Some(result) => inst.rewrite(Op::Copy, &[result], function.arena),
                None => inst.args.iter_mut().for_each(|arg| *arg = constant(*arg).unwrap_or(*arg)),
            }
        }
    }
}

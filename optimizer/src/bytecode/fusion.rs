//! Finds the instructions that can be folded into their only user: an addition into an address, and a test into a
//! branch or a check.

use crate::ir::{Block, Function, IdVec, Op, Value};
use crate::wasm::BinaryOp;

/// How the values of a function are used, and which are folded away.
pub(super) struct Fusion {
    counts: IdVec<Value, Counts>,
    /// The operation and the operands of each value that its user computes.
    folded: IdVec<Value, Option<(BinaryOp, [Value; 2])>>,
}

#[derive(Clone, Copy, Default)]
struct Counts {
    reads: u32,
    writes: u32,
}

impl Fusion {
    pub fn new(function: &Function, is_on: bool) -> Self {
        let mut counts = function.values.table(Counts::default());
        for inst in function.blocks.iter().flat_map(|block| &block.insts) {
            inst.args.iter().for_each(|&arg| counts[arg].reads += 1);
            inst.dest.into_iter().for_each(|dest| counts[dest].writes += 1);
        }
        let mut fusion = Self { counts, folded: function.values.table(None) };
        if is_on {
            let mut written = function.values.table(None);
            function.blocks.ids().for_each(|block| fusion.fold_in(function, block, &mut written));
        }
        fusion
    }

    /// `written` has the place of each value's latest assignment.
    fn fold_in(&mut self, function: &Function, block: Block, written: &mut IdVec<Value, Option<(Block, u32)>>) {
        let insts = &function.blocks[block].insts;
        for (index, inst) in (0..).zip(insts) {
            let here = |value: Value| written[value].filter(|&(place, _)| place == block).map(|(_, index)| index);
            let takes = |op: BinaryOp| match inst.op {
                Op::Branch { .. } => op.is_test() || op == BinaryOp::I32And,
                Op::TrapIf(_) => op.negated().is_some(),
                _ => op == BinaryOp::I32Add,
            };
            if let Op::Load(..)
            | Op::Store(..)
            | Op::VectorLoad(_)
            | Op::VectorStore(_)
            | Op::Branch { .. }
            | Op::TrapIf(_) = inst.op
                && self.is_single_use(inst.args[0])
                && let Some(at) = here(inst.args[0])
                && let (Op::Binary(op), &[left, right]) = (insts[at as usize].op, &*insts[at as usize].args)
                && takes(op)
                && [left, right].iter().all(|&operand| here(operand).is_none_or(|assigned| assigned < at))
            {
                self.folded[inst.args[0]] = Some((op, [left, right]));
            }
            if let Some(dest) = inst.dest {
                written[dest] = Some((block, index));
            }
        }
    }

    /// Whether one instruction assigns it and one operand reads it.
    pub fn is_single_use(&self, value: Value) -> bool {
        self.counts.get(crate::ir::Id::index(value)).is_some_and(|counts| counts.reads == 1 && counts.writes == 1)
    }

    /// What the user of `value` has to compute in its place.
    pub fn folded(&self, value: Value) -> Option<(BinaryOp, [Value; 2])> {
        self.folded[value]
    }
}

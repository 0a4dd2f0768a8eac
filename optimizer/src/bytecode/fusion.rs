//! Finds the instructions that can be folded into their only user: an addition into an address, and a test into a
//! branch or a check.

use crate::ir::{Block, Function, Id, IdVec, Op, Value};
use crate::wasm::BinaryOp;

/// How the values of a function are used, and which are folded away.
pub(super) struct Fusion(IdVec<Value, Usage>);

#[derive(Clone, Copy, Default)]
struct Usage {
    reads: u32,
    writes: u32,
    /// The place of its latest assignment so far.
    written: Option<(Block, u32)>,
    /// Its operation and operands, if a user could compute it.
    foldable: Option<(BinaryOp, [Value; 2])>,
}

impl Usage {
    fn is_single(&self) -> bool {
        self.reads == 1 && self.writes == 1
    }
}

impl Fusion {
    pub fn new(function: &Function, is_on: bool) -> Self {
        let mut fusion = Self(function.values.table(Usage::default()));
        function.blocks.ids().for_each(|block| fusion.read(function, block, is_on));
        fusion
    }

    fn read(&mut self, function: &Function, block: Block, is_on: bool) {
        let insts = &function.blocks[block].insts;
        for (index, inst) in (0..).zip(insts) {
            let here =
                |value: Value| self.0[value].written.filter(|&(place, _)| place == block).map(|(_, index)| index);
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
                && is_on
                && let Some(at) = here(inst.args[0])
                && let (Op::Binary(op), &[left, right]) = (insts[at as usize].op, &*insts[at as usize].args)
                && takes(op)
                && [left, right].iter().all(|&operand| here(operand).is_none_or(|assigned| assigned < at))
            {
                self.0[inst.args[0]].foldable = Some((op, [left, right]));
            }
            inst.args.iter().for_each(|&arg| self.0[arg].reads += 1);
            if let Some(dest) = inst.dest {
                let usage = &mut self.0[dest];
                (usage.writes, usage.written) = (usage.writes + 1, Some((block, index)));
            }
        }
    }

    /// Whether one instruction assigns it and one operand reads it.
    pub fn is_single_use(&self, value: Value) -> bool {
        self.0.get(value.index()).is_some_and(Usage::is_single)
    }

    /// What the user of `value` has to compute in its place.
    pub fn folded(&self, value: Value) -> Option<(BinaryOp, [Value; 2])> {
        self.0[value].foldable.filter(|_| self.0[value].is_single())
    }
}

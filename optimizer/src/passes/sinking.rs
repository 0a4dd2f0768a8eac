//! Sinking, for bytecode. An access takes in the sum that is its address, and a branch its test, at no cost, but only if
//! it is their one reader. So a sum or a test that only such instructions read is repeated at each, and its dispatch goes.
//!
//! Needs live limits, and no dead code. Keeps the edges.

use super::walk::{Visitor, Walk, walk};
use super::{Context, FUSION, Outcome};
use crate::ir::{Block, Expression, Function, Id, IdVec, Inst, Op, Operation, Value};
use crate::job::Error;
use crate::wasm::BinaryOp;

/// Each reader grows by an operand, so more of them would make the code larger.
const MOST_READERS: u32 = 5;

pub(super) fn run(function: &mut Function, context: &Context) -> Result<Outcome, Error> {
    if !FUSION.is_on(context.job.options) {
        return Ok(Outcome::SAME_EDGES);
    }
    let Some(unserved) = candidates(function).filter(|_| context.restore_live_limits(function).is_some()) else {
        return Ok(Outcome::SAME_EDGES);
    };
    let mut readers = Readers { unserved, found: Vec::new() };
    walk(function, context, &mut readers);

    let is_sunk = |value: Value| readers.unserved.get(value.index()) == Some(&Some(0));
    readers.found.retain(|reader| is_sunk(reader.value));
    for found in readers.found.chunk_by(|first, second| first.block == second.block) {
        let (block, mut found) = (found[0].block, found.iter().peekable());
        let insts = function.take_insts(block);
        function.blocks[block].insts.reserve(insts.len() + found.len());
        for (index, inst) in insts.into_iter().enumerate() {
            if let Some(&Reader { expression, .. }) = found.next_if(|reader| reader.index == index) {
                inst.args[0] = function.values.temporary(expression.operation.result());
                let repeated =
                    function.inst(expression.operation.into(), Some(inst.args[0]), &expression.args, inst.position);
                function.blocks[block].insts.push(repeated);
            }
            function.blocks[block].insts.push(inst);
        }
    }
    for block in function.blocks.iter_mut() {
        block.retain_insts(|inst| !(is_source(inst.op) && inst.dest.is_some_and(is_sunk)));
    }
    Ok(Outcome::SAME_EDGES)
}

fn is_source(op: Op) -> bool {
    matches!(op, Op::Binary(op) if op.is_test() || matches!(op, BinaryOp::I32Add | BinaryOp::I32And))
}

/// Whether `reader` can compute its first argument by `op`.
fn takes_in(reader: Op, op: BinaryOp) -> bool {
    match reader {
        Op::Load(..) | Op::Store(..) => op == BinaryOp::I32Add,
        Op::Branch { .. } => op.is_test() || op == BinaryOp::I32And,
        _ => false,
    }
}

/// How many readers each value has, if sinking it might gain; `None` if there is no such value.
fn candidates(function: &Function) -> Option<IdVec<Value, Option<u32>>> {
    #[derive(Clone, Copy, Default)]
    struct Uses {
        home: Option<Block>,
        readers: u32,
        is_read_elsewhere: bool,
        is_needed: bool,
    }
    let (mut uses, mut sources) =
        (function.values.table(Uses::default()), Vec::with_capacity(2 * function.blocks.len()));
    for (block, data) in function.blocks.entries() {
        data.live_phis().flat_map(|phi| &phi.args).for_each(|&arg| uses[arg].is_needed = true);
        for inst in &data.insts {
            let takes_first = matches!(inst.op, Op::Load(..) | Op::Store(..) | Op::Branch { .. });
            for (position, &arg) in inst.args.iter().enumerate() {
                let uses = &mut uses[arg];
                uses.readers += 1;
                uses.is_read_elsewhere |= uses.home != Some(block);
                uses.is_needed |= position > 0 || !takes_first;
            }
            if let (Some(dest), true) = (inst.dest, is_source(inst.op)) {
                uses[dest].home = Some(block);
                sources.push(dest);
            }
        }
    }
    let may_gain = |uses: Uses| !uses.is_needed && (uses.readers > 1 || uses.is_read_elsewhere);
    sources.retain(|&source| may_gain(uses[source]) && uses[source].readers <= MOST_READERS);
    sources.first()?;
    let mut readers = function.values.table(None);
    sources.iter().for_each(|&source| readers[source] = Some(uses[source].readers));
    Some(readers)
}

struct Readers {
    /// For each candidate, how many of its readers have not been found able to compute it.
    unserved: IdVec<Value, Option<u32>>,
    found: Vec<Reader>,
}

struct Reader {
    block: Block,
    index: usize,
    value: Value,
    expression: Expression,
}

impl Visitor for Readers {
    const PROPAGATES: bool = false;

    #[inline]
    fn visit<'a>(&mut self, walk: &mut Walk<'_, 'a>, inst: &mut Inst<'a>) {
        if let Some(&value) = inst.args.first()
            && let Some(unserved) = &mut self.unserved[value]
            && let Some((expression, read)) = walk.expression(value)
            && matches!(expression.operation, Operation::Binary(op) if takes_in(inst.op, op))
            && expression.args.iter().all(|&arg| walk.holds(arg, read))
        {
            *unserved -= 1;
            self.found.push(Reader { block: walk.block(), index: walk.index(), value, expression });
        }
    }
}

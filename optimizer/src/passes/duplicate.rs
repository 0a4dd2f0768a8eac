//! Copies a short block, outside SSA.

use std::cell::OnceCell;

use crate::ir::{Block, Function, Id, IdVec, Op, Value, ValueFlags};

/// Knows which temporaries are read only in their own block. Those get new names in a copy, and any other becomes a
/// variable, since it now has two definitions.
#[derive(Default)]
pub(super) struct Duplicator {
    /// How often each value is read, counted when that is first asked.
    reads: OnceCell<IdVec<Value, u32>>,
    renamed: Vec<(Value, Value)>,
}

impl Duplicator {
    /// Whether a value is a temporary that one instruction reads.
    pub fn is_read_once(&self, function: &Function, value: Value) -> bool {
        function.values[value].flags.is_empty() && self.reads(function)[value] == 1
    }

    /// Appends to `to` those instructions of `from` whose index and operation `is_wanted`.
    pub fn append(&mut self, function: &mut Function, from: Block, to: Block, is_wanted: impl Fn(usize, Op) -> bool) {
        // What a block without successors makes is read nowhere else, so nothing has to be counted for it.
        if !function.blocks[from].succs.is_empty() {
            self.reads(function);
        }
        let mut reads = self.reads.get_mut();
        self.renamed.clear();
        for index in 0..function.blocks[from].insts.len() {
            let (inst, later) = function.blocks[from].insts[index..].split_first().expect("the index is in the block");
            if !is_wanted(index, inst.op) {
                continue;
            }
            let mut copy = function.inst(inst.op, inst.dest, inst.args, inst.position);
            for arg in copy.args.iter_mut() {
                *arg = self.renamed.iter().find(|(old, _)| old == arg).map_or(*arg, |&(_, new)| new);
                reads.iter_mut().for_each(|reads| reads[*arg] += 1);
            }
            if let Some(dest) = copy.dest.as_mut().filter(|dest| function.values[**dest].flags.is_empty()) {
                let local_reads = later.iter().flat_map(|inst| inst.args.iter()).filter(|&arg| arg == dest).count();
                if reads.as_ref().is_none_or(|reads| local_reads == reads[*dest] as usize) {
                    let new = function.values.temporary(function.values[*dest].ty);
                    self.renamed.push((std::mem::replace(dest, new), new));
                    reads.iter_mut().for_each(|reads| reads.resize(new.index() + 1, 0));
                } else {
                    function.values[*dest].flags |= ValueFlags::NO_SSA;
                }
            }
            copy.op = function.duplicate_table(copy.op);
            function.blocks[to].insts.push(copy);
        }
    }

    fn reads(&self, function: &Function) -> &IdVec<Value, u32> {
        self.reads.get_or_init(|| {
            let mut reads = function.values.table(0);
            let insts = function.blocks.iter().flat_map(|block| &block.insts);
            insts.flat_map(|inst| inst.args.iter()).for_each(|&arg| reads[arg] += 1);
            reads
        })
    }
}

//! In `*p++`, the access reads the pointer's old value, which has to be kept in a copy. Bytecode adds a constant to an address for nothing,
//! so the access takes the new value less the step instead. Both sums wrap, so that is exact.
//!
//! ```text
//! t = copy p;  p = add p, 4;  load t        p = add p, 4;  load (add p, -4)
//! ```
//!
//! For bytecode. Needs a function outside SSA. Keeps the edges.

use super::{Context, Outcome};
use crate::ir::{Function, IdVec, Inst, Op, Value, Values};
use crate::job::Error;
use crate::wasm::{BinaryOp, Type};

/// The last use of a copy is looked for among this many instructions.
const WINDOW: usize = 8;

pub(super) fn run(function: &mut Function, _: &Context) -> Result<Outcome, Error> {
    // How often each value is read or assigned.
    let mut mentions: IdVec<Value, u32> = function.values.table(0);
    for inst in function.blocks.iter().flat_map(|block| &block.insts) {
        inst.args.iter().chain(&inst.dest).for_each(|&value| mentions[value] += 1);
    }
    for block in function.blocks.ids() {
        for index in 0..function.blocks[block].insts.len() {
            let insts = &function.blocks[block].insts[index..];
            let (Op::Copy, Some(old)) = (insts[0].op, insts[0].dest) else { continue };
            let Some(Found { new, step, access }) = find(&function.values, insts, mentions[old] - 1) else { continue };
            let pointer = insts[0].args[0];
            let (address, back) =
                (function.values.temporary(Type::I32), function.values.constant(Type::I32, step.wrapping_neg().into()));
            let sum = function.inst(Op::Binary(BinaryOp::I32Add), Some(address), &[new, back], insts[access].position);
            // The sum takes the copy's place, and then moves down to the access.
            let insts = &mut function.blocks[block].insts[index..=index + access];
            insts[access].args[0] = address;
            insts
                .iter_mut()
                .flat_map(|inst| inst.args.iter_mut())
                .filter(|arg| **arg == old)
                .for_each(|arg| *arg = pointer);
            insts[0] = sum;
            insts[..access].rotate_left(1);
            mentions.resize(function.values.count(), 0);
            mentions[new] += 1;
            mentions[pointer] += mentions[old];
        }
    }
    Ok(Outcome::SAME_EDGES)
}

struct Found {
    new: Value,
    step: u32,
    access: usize,
}

/// `insts` start with a copy, whose result is mentioned so many more times. All but the last must be reads before its source changes.
fn find(values: &Values, insts: &[Inst], mut left: u32) -> Option<Found> {
    let (old, pointer) = (insts[0].dest?, insts[0].args[0]);
    let (mut stepped, mut has_changed) = (None, false);
    for (index, inst) in insts.iter().enumerate().skip(1).take(WINDOW) {
        let reads = inst.args.iter().filter(|&&arg| arg == old).count() as u32;
        if has_changed && reads > 0 {
            let (new, step) = stepped?;
            let is_address = matches!(inst.op, Op::Load(..) | Op::Store(..)) && inst.args[0] == old;
            return (is_address && reads == 1 && left == 1).then_some(Found { new, step, access: index });
        }
        left -= reads;
        stepped = stepped.filter(|&(new, _)| inst.dest != Some(new));
        if let (Op::Binary(BinaryOp::I32Add), Some(new), &[from, step], false) =
            (inst.op, inst.dest, &*inst.args, has_changed)
            && (from == old || from == pointer)
        {
            stepped = values.bits(step).map(|step| (new, step as u32)).or(stepped);
        }
        has_changed |= inst.dest == Some(pointer);
    }
    None
}

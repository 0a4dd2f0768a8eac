//! Rematerialization repeats a cheap instruction where its result is used, in place of keeping that result alive.
//!
//! That pays for uses that are rare, such as those of the invariants that a producer hoists out of an interpreter's loop,
//! and for an address that is passed to a call, whose argument has to be put in a register in any case.

use bumpalo::collections::Vec as ArenaVec;

use super::Preparation;
use super::scheduling::{COLDER, cheap};
use crate::analysis::Frequencies;
use crate::ir::{Block, Function, IdVec, Op, Value};
use crate::wasm::BinaryOp;

/// An instruction is not repeated for rare uses in more blocks than this.
const MOST_COPIES: u32 = 12;

/// How a value is defined and used.
#[derive(Clone, Copy)]
struct Usage {
    /// Its block, operation and operands, if it is cheap.
    recipe: Option<(Block, Op, [Value; 2], u8)>,
    /// The last block that reads it.
    last: Block,
    /// How many other blocks than its own read it, and how often they run.
    blocks: u32,
    frequency: f32,
    is_used_at_home: bool,
}

pub fn run(function: &mut Function, Preparation { processor, frequencies, .. }: &Preparation) {
    let (usages, readers) = find_usages(function, frequencies);
    if readers.is_empty() {
        return;
    }
    let mut latest: IdVec<Value, Option<(Block, Value)>> = function.values.table(None);
    let mut copies = Vec::new();
    for readers in readers.chunk_by(|first, second| first.0 == second.0) {
        let block = readers[0].0;
        for index in readers.iter().map(|&(_, index)| index as usize) {
            for position in 0..function.blocks[block].insts[index].args.len() {
                let inst = &function.blocks[block].insts[index];
                let (value, at) = (inst.args[position], inst.position);
                let usage = &usages[value];
                let Some((home, op, args, count)) = usage.recipe.filter(|&(home, ..)| home != block) else { continue };
                let has_input = usages[args[0]].last >= block;
                let is_rare = usage.blocks <= MOST_COPIES && usage.frequency < COLDER * frequencies.block(home);
                let is_free = processor.adds_while_moving
                    && op == Op::Binary(BinaryOp::I32Add)
                    && matches!(inst.op, Op::Call(_) | Op::Invoke(_));
                if !(is_free && has_input || is_rare && (has_input || !usage.is_used_at_home)) {
                    continue;
                }
                let copy = match latest[value] {
                    Some((known, copy)) if known == block && !is_free => copy,
                    _ => {
                        let copy = function.values.temporary(function.values[value].ty);
                        copies.push((index, function.inst(op, Some(copy), &args[..count.into()], at)));
                        latest[value] = (!is_free).then_some((block, copy));
                        copy
                    }
                };
                function.blocks[block].insts[index].args[position] = copy;
            }
        }
        if copies.is_empty() {
            continue;
        }
        let insts = &mut function.blocks[block].insts;
        let old = std::mem::replace(insts, ArenaVec::with_capacity_in(insts.len() + copies.len(), function.arena));
        let mut copies = copies.drain(..).peekable();
        for (index, inst) in old.into_iter().enumerate() {
            insts.extend(std::iter::from_fn(|| copies.next_if(|(before, _)| *before == index)).map(|(_, copy)| copy));
            insts.push(inst);
        }
    }
}

/// Also gives the places of the instructions that read a cheap value from another block, in order.
fn find_usages(function: &Function, frequencies: &Frequencies) -> (IdVec<Value, Usage>, Vec<(Block, u32)>) {
    let mut readers = Vec::with_capacity(function.blocks.len());
    let unused = Usage { recipe: None, last: Block::ENTRY, blocks: 0, frequency: 0.0, is_used_at_home: false };
    let mut usages = function.values.table(unused);
    for (block, data) in function.blocks.entries() {
        for (index, inst) in (0..).zip(&data.insts) {
            let mut is_reader = false;
            for &arg in inst.args.iter() {
                let usage = &mut usages[arg];
                let is_new = std::mem::replace(&mut usage.last, block) != block;
                let Some((home, ..)) = usage.recipe else { continue };
                is_reader |= home != block;
                if home == block {
                    usage.is_used_at_home = true;
                } else if is_new {
                    usage.blocks += 1;
                    usage.frequency += frequencies.block(block);
                }
            }
            if is_reader {
                readers.push((block, index));
            }
            if let Some((dest, source)) = cheap(&function.values, inst) {
                usages[dest].recipe =
                    Some((block, inst.op, [source, inst.args[inst.args.len() - 1]], inst.args.len() as u8));
            }
        }
    }
    // A value that lives on in a phi has to be kept anyway.
    for &arg in function.blocks.iter().flat_map(|data| &data.phis).flat_map(|phi| &phi.args) {
        usages[arg].recipe = None;
    }
    (usages, readers)
}

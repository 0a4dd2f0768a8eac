//! Loop peeling: the first turn of a loop over the same objects gets a copy of its own. Its null checks, and its reads of
//! lengths and of fields that the loop does not write, then dominate the loop, and the walk drops those that repeat them.
//! Unlike hoisting, that moves no trap. It is for the small innermost loops of native code, the hottest first.
//!
//! Needs a function outside SSA. Changes edges.

use super::duplicate::Duplicator;
use super::{Context, Outcome};
use crate::analysis::{Frequencies, Lists, Loop, Loops};
use crate::ir::{Block, Function, Id, Op};
use crate::job::{Error, Target};
use crate::wasm::{TrapCode, Type};

/// The most instructions in a loop that is peeled, and in all of a small function's.
const LARGEST: usize = 250;
const LEAST_ROOM: usize = 500;

/// A loop that turns less often than this would spend its time in the copy.
const FEWEST_TURNS: f32 = 2.0;

pub(super) fn run(function: &mut Function, context: &Context) -> Result<Outcome, Error> {
    if context.job.target != Target::Native || !context.job.program.module().has_objects || !function.has_cycles() {
        return Ok(Outcome::SAME_EDGES);
    }
    let loops = Loops::new(function);
    let frequencies = Frequencies::new(function, &loops);
    let members: Vec<_> = function.blocks.ids().filter_map(|block| Some((loops.innermost(block)?, block))).collect();
    let members: Lists<Loop, Block> = Lists::new(loops.ids().len(), &members);
    let turns_enough = |header: Block| {
        let entrances = function.blocks[header].preds.iter().filter(|edge| edge.block < header);
        let chance = |block: Block, index: u32| function.blocks[block].succs[index as usize].probability;
        let entries: f32 = entrances.map(|edge| frequencies.block(edge.block) * chance(edge.block, edge.index)).sum();
        frequencies.block(header) >= FEWEST_TURNS * entries
    };
    let is_simple = |&id: &Loop| loops[id].is_reducible && loops[id].size as usize == members[id].len();
    let mut chosen: Vec<_> = loops.ids().filter(is_simple).filter(|&id| turns_enough(loops[id].header)).collect();
    chosen.sort_by(|&a, &b| frequencies.block(loops[b].header).total_cmp(&frequencies.block(loops[a].header)));

    let (mut room, mut peeled, mut duplicator) = (LEAST_ROOM + function.size() / 4, 0, Duplicator::default());
    for blocks in chosen.into_iter().map(|id| &members[id]) {
        let size: usize = blocks.iter().map(|&block| function.blocks[block].insts.len()).sum();
        if size <= LARGEST.min(room) && gains(function, blocks) {
            peel(function, blocks, &mut duplicator);
            (room, peeled) = (room - size, peeled + 1);
        }
    }
    Ok(Outcome::changed(peeled))
}

/// Whether a loop checks for null, has a reference that it does not change, and makes no call.
fn gains(function: &Function, blocks: &[Block]) -> bool {
    let insts = || blocks.iter().flat_map(|&block| &function.blocks[block].insts);
    let is_reference = |value| function.values[value].ty == Type::Ref && !function.values.is_constant(value);
    let mut references = insts().flat_map(|inst| inst.args.iter().copied()).filter(|&arg| is_reference(arg));
    insts().any(|inst| inst.op == Op::TrapIf(TrapCode::NullReference))
        && !insts().any(|inst| matches!(inst.op, Op::Call(_) | Op::Invoke(_)))
        && references.any(|value| insts().all(|inst| inst.dest != Some(value) || matches!(inst.op, Op::GlobalGet(_))))
}

/// `blocks` are in order, so the header is the first.
fn peel(function: &mut Function, blocks: &[Block], duplicator: &mut Duplicator) {
    let (header, first) = (blocks[0], function.blocks.len());
    let entrances = function.blocks[header].preds.iter().filter(|edge| blocks.binary_search(&edge.block).is_err());
    let entrances: Vec<_> = entrances.copied().collect();
    for &block in blocks {
        let copy = function.add_block(function.blocks[header].rank.saturating_sub(1));
        duplicator.append(function, block, copy, |_, _| true);
    }
    for (position, &block) in blocks.iter().enumerate() {
        for index in 0..function.blocks[block].succs.len() {
            let successor = function.blocks[block].succs[index];
            let inner = blocks.binary_search(&successor.block).ok().filter(|&position| position > 0);
            let target = inner.map_or(successor.block, |position| Block::new(first + position));
            function.add_edge(Block::new(first + position), target, successor.probability);
        }
    }
    entrances.into_iter().for_each(|edge| function.redirect_edge(edge, Block::new(first)));
}

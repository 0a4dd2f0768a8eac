//! Loop-invariant code motion: what a loop computes from values made outside it moves to the block that dominates
//! its header, if that runs less often. A load may trap, so it moves only if it is the first thing that the loop does, or lies
//! within the size that the memory starts with. The loop may have stores, if their [ranges](Addresses) keep them apart from it.
//!
//! That block need not be next to the loop: it may be a fork whose arms meet at the header, or end in a call. So a read moves
//! only if nothing can write between the two, besides nothing in the loop.
//!
//! A fixed version that is made outside a loop and read inside is live on the way in, so it may be read there too.
//!
//! Needs SSA. Keeps the edges and the live limits.

use std::cell::LazyCell;

use super::numbering::is_free;
use super::{Context, Outcome};
use crate::analysis::{Addresses, Frequencies, Loop, Loops};
use crate::ir::{Block, Effects, Function, IdVec, Inst, Location, Op};
use crate::job::{Error, Target};
use crate::wasm::BuiltinKind;

/// A larger loop is likely to be an interpreter's, in which each value would be held for one rare arm.
const MOST_BLOCKS: u32 = 48;

/// Native code holds each value that leaves a loop in a register.
const MOST_HELD: u32 = 6;

/// An instruction moves only to a block that runs this many times less often. A smaller gain is not worth holding its value.
const LEAST_GAIN: f32 = 1.5;

/// A load is compared with at most this many stores.
const MOST_STORES: usize = 16;

pub(super) fn run(function: &mut Function, context: &Context) -> Result<Outcome, Error> {
    if !function.has_cycles() {
        return Ok(Outcome::SAME_EDGES);
    }
    let moves = choose(function, context);
    let mut hoisted = Vec::new();
    for moves in moves.chunk_by(|first, second| first.from == second.from) {
        let (from, mut moves) = (moves[0].from, moves.iter().peekable());
        for (index, inst) in function.take_insts(from).into_iter().enumerate() {
            match moves.next_if(|next| next.index == index) {
                Some(next) => hoisted.push((next.to, inst)),
                None => function.blocks[from].insts.push(inst),
            }
        }
    }
    hoisted.into_iter().for_each(|(to, inst)| function.blocks[to].append(inst));
    Ok(Outcome::SAME_EDGES)
}

struct Move {
    from: Block,
    index: usize,
    to: Block,
}

/// The moves, in the order of the function.
fn choose(function: &Function, context: &Context) -> Vec<Move> {
    let loops = Loops::new(function);
    let frequencies = LazyCell::new(|| Frequencies::new(function, &loops));
    let is_small = |&id: &Loop| loops[id].is_reducible && loops[id].size <= MOST_BLOCKS;
    let is_native = context.job.target == Target::Native;
    let (effects, stores) = loop_effects(function, &loops, is_small);
    let (values, memory) = (&function.values, context.job.program.module().memories.first());
    let addresses = LazyCell::new(|| Addresses::new(function));
    // A call would make native code save what it holds.
    let mut room: IdVec<Loop, u32> = effects
        .iter()
        .map(|effects| if is_native { MOST_HELD * u32::from(*effects != Effects::WRITES) } else { u32::MAX })
        .collect();
    // Where each value is made, or the entry if that is in no loop.
    let mut homes = function.values.table(Block::ENTRY);
    let mut moves = Vec::new();
    for (from, data) in function.blocks.entries() {
        if loops.innermost(from).is_none() {
            continue;
        }
        data.live_phis().for_each(|phi| homes[phi.dest] = from);
        let mut is_first = true;
        for (index, inst) in data.insts.iter().enumerate() {
            let (own, mut to) = (function.effects(inst), from);
            let innermost = loops.innermost(from).filter(|_| is_movable(function, inst, is_native));
            for id in std::iter::successors(innermost, |&id| loops[id].parent).take_while(is_small) {
                if inst.args.iter().any(|&arg| loops.contains(id, homes[arg])) {
                    break;
                }
                let Some(before) = context.dominators(function).parent(loops[id].header) else { break };
                let is_sure =
                    is_first && loops[id].header == from && function.blocks[before].terminator().op == Op::Jump;
                let writes = effects[id] | writes_on_the_way(function, before, loops[id].header);
                let read = inst.location(values).filter(|_| own.contains(Effects::READS_MEMORY));
                let is_within =
                    |read| memory.is_some_and(|memory| addresses.is_below(read, memory.least_bytes, values));
                let is_apart = |read| stores[id].iter().all(|&store| addresses.are_apart(store, read, values));
                let may_move = (own - Effects::TRAPS).commute(writes)
                    && (is_sure || !own.contains(Effects::TRAPS) || read.is_some_and(is_within))
                    && read.is_none_or(is_apart);
                let has_room = room[id] > 0 || is_function_reference(inst);
                if !may_move || !has_room || frequencies.block(before) * LEAST_GAIN > frequencies.block(to) {
                    break;
                }
                room[id] = room[id].saturating_sub(1);
                to = before;
            }
            if to != from {
                moves.push(Move { from, index, to });
            }
            is_first &= to != from || !own.are_observable();
            inst.dest.into_iter().for_each(|dest| homes[dest] = to);
        }
    }
    moves
}

/// What may be written from just before the terminator of a header's dominator until its loop is entered.
fn writes_on_the_way(function: &Function, dominator: Block, header: Block) -> Effects {
    /// The edges of a header with more are not looked at, since this is asked for each instruction.
    const MOST_EDGES: usize = 8;
    let preds = &function.blocks[header].preds;
    let is_direct =
        preds.len() <= MOST_EDGES && preds.iter().all(|edge| edge.block == dominator || edge.block >= header);
    match function.blocks[dominator].terminator().op {
        Op::Jump => Effects::empty(),
        op if is_direct => op.effects() & Effects::WRITES,
        _ => Effects::WRITES,
    }
}

fn is_movable(function: &Function, inst: &Inst, is_native: bool) -> bool {
    let values = &function.values;
    (is_function_reference(inst)
        || matches!(inst.op, Op::Unary(_) | Op::Binary(_) | Op::Vector(..) | Op::Load(..) | Op::GlobalGet(_)))
        && inst.dest.is_some_and(|dest| values[dest].flags.is_empty())
        && !inst.args.iter().any(|&arg| values.is_variable(arg))
        && !inst.expression().is_some_and(|expression| is_free(expression, values, is_native))
}

/// It never changes, and even from the frame it comes sooner than from the runtime.
fn is_function_reference(inst: &Inst) -> bool {
    matches!(inst.op, Op::Builtin(builtin) if builtin.kind == BuiltinKind::RefFunc)
}

/// What each small loop writes, besides its first few stores; and those.
fn loop_effects(
    function: &Function,
    loops: &Loops,
    is_small: impl Fn(&Loop) -> bool,
) -> (IdVec<Loop, Effects>, IdVec<Loop, Vec<Location>>) {
    let (mut effects, mut stores) = (loops.table(Effects::empty()), loops.table(Vec::new()));
    for (block, data) in function.blocks.entries() {
        let Some(id) = loops.innermost(block).filter(&is_small) else { continue };
        for inst in &data.insts {
            match inst.op {
                Op::Store(..) if stores[id].len() < MOST_STORES => stores[id].extend(inst.location(&function.values)),
                op => effects[id] |= op.effects() & Effects::WRITES,
            }
        }
    }
    for id in loops.ids() {
        if let Some(parent) = loops[id].parent {
            let (inner, own) = (if is_small(&id) { effects[id] } else { Effects::WRITES }, stores[id].clone());
            effects[parent] |= inner;
            match stores[parent].len() + own.len() {
                ..=MOST_STORES => stores[parent].extend(own),
                _ => effects[parent] |= Effects::WRITES_MEMORY,
            }
        }
    }
    (effects, stores)
}

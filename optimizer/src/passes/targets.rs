//! Indirect calls whose profile has a favourite target get a test for it and a direct call, which can then be inlined.
//! Any other function takes the indirect call as before.
//!
//! A step of [`super::inlining`], for native code. Needs a function outside SSA. Changes edges.

use std::cell::LazyCell;

use super::Context;
use crate::analysis::{Frequencies, Loops};
use crate::ir::{Block, Callee, Edge, Function, Inst, Op, Position, Value, ValueFlags};
use crate::wasm::{BinaryOp, Type};

/// A target is tested for if it had this share of a site's calls, and they were at least this many.
const FAVOURITE: f32 = 0.25;
const FEWEST_CALLS: u32 = 16;

/// A site that runs less often than this for each entry into the function is left alone.
const COLD: f32 = 0.1;

/// The calls that any other target is taken to have had, and the least chance that it gets. Its path must not seem dead.
const UNSEEN_CALLS: f32 = 0.1;
const LEAST_CHANCE: f32 = 1e-5;

/// Guards the calls whose [`Position::inlined`] is at least `first_new`, and counts them. A site's only target is
/// predicted anyway, so it is worth a test only if its body has at most `most_bytes`.
pub(super) fn guard(function: &mut Function, context: &Context, first_new: u32, most_bytes: usize) -> usize {
    let (program, mut sites) = (context.job.program, Vec::new());
    let frequencies = LazyCell::new(|| Frequencies::new(function, &Loops::new(function)));
    for (block, data) in function.blocks.entries() {
        for (index, inst) in data.insts.iter().enumerate().filter(|(_, inst)| inst.position.inlined >= first_new) {
            let (Op::Call(callee) | Op::Invoke(callee)) = inst.op else { continue };
            let (ty, lookup) = match (callee, inst.args.last().map(|&last| function.values[last].ty)) {
                (Callee::Indirect { ty, table }, Some(Type::I32)) => (ty, Op::TableTarget(table)),
                (Callee::Reference { ty }, _) => (ty, Op::ReferenceTarget),
                _ => continue,
            };
            let (module, profile) = (program.module(), context.profile(function, inst.position));
            let targets = profile.targets(inst.position.offset);
            let total = targets.iter().fold(0u32, |total, &(_, count)| total.saturating_add(count));
            let is_worthwhile = |&(target, count): &(u32, u32)| {
                // A table's entry has its type checked, whereas a reference is known to fit.
                let has_type = module.functions.get(target as usize).is_some_and(|&own| match lookup {
                    Op::ReferenceTarget => module.signature(own) == module.signature(ty),
                    _ => module.canonical[own as usize] == ty,
                });
                let is_small = |bytes: usize| bytes <= most_bytes || count < total;
                has_type
                    && count as f32 >= FAVOURITE * total as f32
                    && program.body(target).is_some_and(|body| is_small(body.bytes.len()))
            };
            let mut favourites: Vec<(u32, u32)> = targets.iter().copied().filter(is_worthwhile).collect();
            favourites.sort_by_key(|&(_, count)| std::cmp::Reverse(count));
            let is_plain = module.signature(ty).results.len() <= 1;
            if total >= FEWEST_CALLS && is_plain && !favourites.is_empty() && frequencies.block(block) >= COLD {
                sites.push(Site { block, index, lookup, favourites, total });
            }
        }
    }
    // From the last site to the first, so that splitting a block leaves the earlier sites where they are.
    sites.iter().rev().for_each(|site| split(function, site));
    sites.len()
}

struct Site {
    block: Block,
    index: usize,
    /// What finds the index of its callee.
    lookup: Op,
    /// Functions and their counts, the likeliest first.
    favourites: Vec<(u32, u32)>,
    total: u32,
}

fn split(function: &mut Function, site: &Site) {
    let rank = function.blocks[site.block].rank;
    let rest = function.blocks[site.block].insts.split_off(site.index + 1);
    let mut call = function.blocks[site.block].insts.pop().expect("the site is a call");
    let (after, landing) = match function.blocks[site.block].succs[..] {
        [after, landing] if rest.is_empty() => {
            // The result is taken on each way back instead.
            if function.blocks[after.block].insts[0].op == Op::Result(0) {
                call.dest = function.blocks[after.block].insts.remove(0).dest;
            }
            function.remove_successors(site.block);
            (after.block, Some((landing.block, landing.probability)))
        }
        _ => {
            let after = function.add_block(rank);
            function.blocks[after].insts = rest;
            function.move_successors(site.block, after);
            (after, None)
        }
    };
    call.dest.into_iter().for_each(|dest| function.values[dest].flags |= ValueFlags::NO_SSA);

    let (&entry, args) = call.args.split_last().expect("an indirect call has an index");
    let target = function.values.temporary(Type::I32);
    let lookup = function.inst(site.lookup, Some(target), &[entry], call.position);
    function.blocks[site.block].insts.push(lookup);
    let (mut block, mut left) = (site.block, site.total as f32 + UNSEEN_CALLS);
    for &(callee, count) in &site.favourites {
        let (direct, next) = (function.add_block(rank), function.add_block(rank));
        let (wanted, matches) =
            (function.values.constant(Type::I32, callee.into()), function.values.temporary(Type::I32));
        let test = function.inst(Op::Binary(BinaryOp::I32Eq), Some(matches), &[target, wanted], call.position);
        let branch = function.inst(Op::Branch { flipped: false }, None, &[matches], Position::default());
        function.blocks[block].insts.extend([test, branch]);
        let probability = (count as f32 / left).min(1.0 - LEAST_CHANCE);
        function.add_edge(block, direct, probability);
        function.add_edge(block, next, 1.0 - probability);
        let op = if landing.is_some() { Op::Invoke } else { Op::Call }(Callee::Function(callee));
        end_with_call(function, direct, (op, args), &call, after, landing);
        (block, left) = (next, (left - count as f32).max(UNSEEN_CALLS));
    }
    end_with_call(function, block, (call.op, call.args), &call, after, landing);
}

/// Ends a block with a call that has the place and the destination of `original`.
fn end_with_call(
    function: &mut Function,
    block: Block,
    (op, args): (Op, &[Value]),
    original: &Inst,
    after: Block,
    landing: Option<(Block, f32)>,
) {
    let call = function.inst(op, original.dest.filter(|_| landing.is_none()), args, original.position);
    function.blocks[block].insts.push(call);
    let Some((landing, throws)) = landing else { return function.end_with_jump(block, after, original.position) };
    function.add_edge(block, after, 1.0 - throws);
    function.add_edge(block, landing, throws);
    let back = function.split_edge(Edge { block, index: 0 });
    if original.dest.is_some() {
        let result = function.inst(Op::Result(0), original.dest, &[], original.position);
        function.blocks[back].append(result);
    }
}

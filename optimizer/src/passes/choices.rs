//! A conditional move or a branch, for native code, by how well the profile says that its condition can be foreseen.
//!
//! A branch that goes both ways often is likely to be mispredicted, so short arms with no effects both run, and selects
//! take the place of their phis. A select that nearly always picks one side becomes a branch if its condition waits for
//! memory, which its users then need not do.
//!
//! Needs SSA. Changes edges.

use bumpalo::collections::Vec as ArenaVec;

use super::{Context, Outcome};
use crate::ir::{Block, Edge, Function, Inst, Op, Phi, Position, Value};
use crate::job::{Error, Target};
use crate::wasm::Type;

/// A condition is unpredictable if its rarer outcome has this share, and predictable below that one.
const UNPREDICTABLE: f32 = 0.3;
const PREDICTABLE: f32 = 0.005;

/// The counts that it takes to say either.
const FEWEST_SAMPLES: [f32; 2] = [20.0, 200.0];

/// The most instructions and selects that may take the place of a branch.
const MOST_WORK: usize = 8;

pub(super) fn run(function: &mut Function, context: &Context) -> Result<Outcome, Error> {
    if context.job.target != Target::Native {
        return Ok(Outcome::SAME_EDGES);
    }
    let mut changed_edges = 0;
    // From the last block back, so that an inner fork is gone by the time that the one around it is looked at.
    for block in function.blocks.ids().rev() {
        changed_edges += branch_for_selects(function, context, block);
        if let Some(fork) = short_fork(function, block)
            && let Some((share, samples)) = measure(function, context, function.blocks[block].terminator().position)
            && samples >= FEWEST_SAMPLES[0]
            && share.min(1.0 - share) >= UNPREDICTABLE
        {
            flatten(function, block, fork);
            changed_edges += 1;
        }
    }
    Ok(Outcome::changed(changed_edges))
}

/// How often the condition at a position was true, as a share of how often it was counted.
fn measure(function: &Function, context: &Context, position: Position) -> Option<(f32, f32)> {
    let &[yes, no] = context.profile(function, position).outcomes(position.offset) else { return None };
    let samples = yes as f32 + no as f32;
    Some((yes as f32 / samples, samples))
}

/// A branch whose ways meet again at once.
struct Fork {
    /// The block on each way, if it has one.
    arms: [Option<Block>; 2],
    join: Block,
    /// The position of each way among the predecessors of `join`.
    arrivals: [usize; 2],
}

fn short_fork(function: &Function, block: Block) -> Option<Fork> {
    let data = &function.blocks[block];
    let (Op::Branch { .. }, &[first, second]) = (data.terminator().op, &data.succs[..]) else { return None };
    let ways = [first, second].map(|edge| {
        let arm = &function.blocks[edge.block];
        let is_arm = arm.preds.len() == 1 && arm.phis.is_empty() && arm.terminator().op == Op::Jump;
        if is_arm { (Some(edge.block), arm.succs[0]) } else { (None, edge) }
    });
    let (arms, arrivals) = (ways.map(|(arm, _)| arm), ways.map(|(_, edge)| edge.index as usize));
    let join = Some(ways[0].1.block).filter(|&join| join == ways[1].1.block && join > block)?;

    let insts = || arms.into_iter().flatten().flat_map(|arm| function.blocks[arm].insts.iter().rev().skip(1));
    let chosen = || function.blocks[join].live_phis().filter(|phi| phi.args[arrivals[0]] != phi.args[arrivals[1]]);
    let is_integer = |value: &Value| !function.values[*value].ty.is_float() && !function.values.is_variable(*value);
    let is_harmless = |inst: &Inst| {
        matches!(inst.op, Op::Copy | Op::Unary(_) | Op::Binary(_) | Op::Select)
            && inst.op.effects().is_empty()
            && inst.args.iter().chain(&inst.dest).all(is_integer)
    };
    let is_short = insts().take(MOST_WORK + 1).count() + chosen().count() <= MOST_WORK;
    (is_short && insts().all(is_harmless) && chosen().all(|phi| is_integer(&phi.dest))).then_some(Fork {
        arms,
        join,
        arrivals,
    })
}

fn flatten(function: &mut Function, block: Block, Fork { arms, join, arrivals }: Fork) {
    let (condition, position) = (function.blocks[block].terminator().args[0], Position::default());
    for arm in arms.into_iter().flatten() {
        let jump = function.blocks[arm].insts.pop().expect("an arm ends in a jump");
        let insts = function.take_insts(arm);
        function.blocks[arm].insts.push(jump);
        insts.into_iter().for_each(|inst| function.blocks[block].append(inst));
    }
    let mut passed = Vec::new();
    for index in 0..function.blocks[join].live_phis().count() {
        let [then, otherwise] = arrivals.map(|arrival| function.blocks[join].phis[index].args[arrival]);
        let chosen = if then == otherwise { then } else { function.values.temporary(function.values[then].ty) };
        if then != otherwise {
            let select = function.inst(Op::Select, Some(chosen), &[then, otherwise, condition], position);
            function.blocks[block].append(select);
        }
        passed.push(chosen);
    }
    arms.into_iter().flatten().for_each(|arm| function.remove_successors(arm));
    function.remove_successors(block);
    function.blocks[block].insts.pop();
    function.end_with_jump(block, join, position);
    function.blocks[join].phis.iter_mut().zip(passed).for_each(|(phi, value)| phi.args.push(value));
}

/// Turns a block's last predictable select that waits for a load into a branch, and counts the edges that this adds.
fn branch_for_selects(function: &mut Function, context: &Context, block: Block) -> usize {
    let insts = &function.blocks[block].insts;
    // Straight code in a loop of one block is what the vectorizer wants.
    let is_whole_loop = function.blocks[block].succs.iter().any(|edge| edge.block == block);
    let found = insts.iter().enumerate().rev().filter(|_| !is_whole_loop).find_map(|(index, inst)| {
        let is_free = |value: &Value| !function.values.is_variable(*value) && function.values[*value].ty != Type::V128;
        let is_candidate = inst.op == Op::Select
            && inst.args.iter().chain(&inst.dest).all(is_free)
            && waits_for_memory(&insts[..index], inst.args[2]);
        let (share, samples) = is_candidate.then(|| measure(function, context, inst.position))??;
        (samples >= FEWEST_SAMPLES[1] && share.min(1.0 - share) < PREDICTABLE).then_some((index, share))
    });
    let Some((index, share)) = found else { return 0 };

    let after = function.add_block(function.blocks[block].rank);
    function.blocks[after].insts = function.blocks[block].insts.split_off(index + 1);
    function.move_successors(block, after);
    let select = function.blocks[block].terminator_mut();
    let (dest, sides, condition) = (select.dest.take(), [select.args[0], select.args[1]], select.args[2]);
    select.rewrite(Op::Branch { flipped: false }, &[condition], function.arena);
    let probability = share.clamp(PREDICTABLE, 1.0 - PREDICTABLE);
    function.add_edge(block, after, probability);
    function.add_edge(block, after, 1.0 - probability);
    function.split_edge(Edge { block, index: u32::from(share > 0.5) });
    let args = ArenaVec::from_iter_in(sides, function.arena);
    function.blocks[after].phis.extend(dest.map(|dest| Phi { dest, args }));
    2
}

/// Whether a load among the last few of these instructions goes into a value.
fn waits_for_memory(insts: &[Inst], value: Value) -> bool {
    const SEARCHED: usize = 8;
    let mut inputs = vec![value];
    insts.iter().rev().take(SEARCHED).any(|inst| {
        let is_input = inst.dest.is_some_and(|dest| inputs.contains(&dest));
        inputs.extend(inst.args.iter().filter(|_| is_input));
        is_input && matches!(inst.op, Op::Load(..))
    })
}

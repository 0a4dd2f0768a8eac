//! Scheduling moves cheap instructions down to where their results are needed.
//!
//! Only those that read one value move, so no more is ever live than before. That takes work off paths that do not need
//! it, puts an address or a test in the block that can fold it, and lets `i + 1` overwrite `i` after the last use of
//! that, so that a loop needs no move between the two.

use bumpalo::collections::Vec as ArenaVec;

use super::Preparation;
use crate::ir::{Block, Function, Inst, Op, Value, Values};

/// A block is colder than another if it runs less than this much as often.
pub(super) const COLDER: f32 = 0.6;

/// A block is no hotter than another below this ratio, which leaves room for the rounding of frequencies.
const NO_HOTTER: f32 = 1.01;

pub fn run(function: &mut Function, Preparation { loops, frequencies, .. }: &Preparation) {
    let mut usages = function.values.table(Usage { is_phi: false, feeds_phi: false, users: Users::None });
    for data in function.blocks.iter() {
        for phi in &data.phis {
            usages[phi.dest].is_phi = true;
            for (&arg, edge) in phi.args.iter().zip(&data.preds) {
                usages[arg].feeds_phi = true;
                usages[arg].users.add(edge.block);
            }
        }
    }

    let mut sunk: Vec<(Block, Inst)> = Vec::new();
    let mut has_step = function.block_table(false);
    for block in function.blocks.ids().rev() {
        let data = &mut function.blocks[block];
        let mut is_changed = false;
        for inst in data.insts.iter_mut().rev() {
            let Some((dest, source)) = cheap(&function.values, inst) else {
                inst.args.iter().for_each(|&arg| usages[arg].users.add(block));
                continue;
            };
            let (Usage { feeds_phi, users, .. }, reads_phi) = (usages[dest], usages[source].is_phi);
            let gains = |user: Block| {
                let ratio = frequencies.block(user) / frequencies.block(block);
                // A phi that lived longer might still be live when its next value is made.
                let is_harmless = ratio < NO_HOTTER && (feeds_phi || !reads_phi);
                let stays_out = loops.innermost(user).is_none_or(|around| loops.contains(around, block));
                ratio < COLDER || is_harmless && stays_out
            };
            let target = match users {
                // What was recomputed at all its uses must not hold back its own input.
                Users::None => {
                    (inst.op, inst.dest, is_changed) = (Op::Copy, None, true);
                    continue;
                }
                Users::One(user) if user != block && gains(user) => Some(user),
                _ => None,
            };
            usages[source].users.add(target.unwrap_or(block));
            has_step[block] |= target.is_none() && feeds_phi && reads_phi;
            if let Some(target) = target {
                sunk.push((target, Inst { dest: inst.dest.take(), args: std::mem::take(&mut inst.args), ..*inst }));
                (inst.op, is_changed) = (Op::Copy, true);
            }
        }
        if is_changed {
            data.retain_insts(|inst| inst.op != Op::Copy || inst.dest.is_some());
        }
    }
    sunk.reverse();
    sunk.sort_by_key(|&(block, _)| block);
    let mut sunk = sunk.into_iter().peekable();
    let mut waiting = Vec::new();
    for block in function.blocks.ids() {
        waiting.extend(std::iter::from_fn(|| sunk.next_if(|(target, _)| *target == block)).map(|(_, inst)| inst));
        let is_step = |inst: &Inst| {
            cheap(&function.values, inst).is_some_and(|(dest, source)| usages[dest].feeds_phi && usages[source].is_phi)
        };
        let insts = &mut function.blocks[block].insts;
        if !waiting.is_empty() || has_step[block] {
            let old = std::mem::replace(insts, ArenaVec::with_capacity_in(insts.len() + waiting.len(), function.arena));
            let tested =
                old.last().and_then(|last| last.args.first().copied().filter(|_| matches!(last.op, Op::Branch { .. })));
            let before_last = old.len().wrapping_sub(2);
            for (index, inst) in old.into_iter().enumerate() {
                // The step that a branch tests comes last, so that its flags may serve.
                if index == before_last && inst.dest == tested {
                    let is_apart =
                        |other: &&Inst| !other.args.iter().chain(&other.dest).any(|value| inst.args.contains(value));
                    let others: Vec<Value> = waiting.iter().filter(is_apart).filter_map(|other| other.dest).collect();
                    others.into_iter().for_each(|other| release(other, &mut waiting, insts));
                }
                place(inst, is_step, &mut waiting, insts);
            }
        }
    }
}

/// Appends an instruction, or lets it wait with the others for the first that needs its result.
fn place<'a>(
    inst: Inst<'a>,
    may_wait: impl Fn(&Inst) -> bool,
    waiting: &mut Vec<Inst<'a>>,
    placed: &mut ArenaVec<Inst<'a>>,
) {
    /// More than this do not wait at once, which keeps the search among them short.
    const MOST_WAITING: usize = 16;
    let is_leading = matches!(inst.op, Op::Param(_) | Op::Result(_));
    if inst.op.is_terminator() || waiting.len() > MOST_WAITING && !is_leading {
        placed.extend(waiting.drain(..));
    }
    if may_wait(&inst) {
        return waiting.push(inst);
    }
    for &arg in inst.args.iter() {
        release(arg, waiting, placed);
    }
    placed.push(inst);
}

fn release<'a>(value: Value, waiting: &mut Vec<Inst<'a>>, placed: &mut ArenaVec<Inst<'a>>) {
    if let Some(index) = waiting.iter().position(|inst| inst.dest == Some(value)) {
        let inst = waiting.remove(index);
        inst.args.iter().for_each(|&arg| release(arg, waiting, placed));
        placed.push(inst);
    }
}

#[derive(Clone, Copy)]
struct Usage {
    is_phi: bool,
    feeds_phi: bool,
    users: Users,
}

/// The blocks that read a value.
#[derive(Clone, Copy)]
enum Users {
    None,
    One(Block),
    Many,
}

impl Users {
    fn add(&mut self, block: Block) {
        *self = match *self {
            Self::None => Self::One(block),
            Self::One(only) if only == block => return,
            _ => Self::Many,
        };
    }
}

/// The result and the one input of an instruction that has no effect, and no other input but a constant.
#[inline]
pub(super) fn cheap(values: &Values, inst: &Inst) -> Option<(Value, Value)> {
    match (inst.op, &*inst.args) {
        (Op::Unary(op), &[source]) if !op.can_trap() => Some((inst.dest?, source)),
        (Op::Binary(op), &[source, constant]) if !op.can_trap() && values.is_constant(constant) => {
            Some((inst.dest?, source))
        }
        _ => None,
    }
}

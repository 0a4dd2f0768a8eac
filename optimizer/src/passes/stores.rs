//! Dead store removal: a store or a `global.set` goes if the same location is written again before anything can see it.
//! A trap lets the host see everything, and any other access to memory may trap, so the two are always close.
//!
//! Needs nothing. Keeps the edges.

use super::{Context, Outcome};
use crate::ir::{Block, Effects, Function, Location, Op};
use crate::job::Error;

/// At most this many writes wait to be overwritten.
const MOST_UNSEEN: usize = 8;

pub(super) fn run(function: &mut Function, _: &Context) -> Result<Outcome, Error> {
    let (mut unseen, mut dead) = (Vec::new(), Vec::new());
    for block in function.blocks.ids() {
        find_dead(function, block, &mut unseen, &mut dead);
        if !dead.is_empty() {
            dead.sort_unstable();
            let (mut dead, mut indices) = (dead.drain(..).peekable(), 0..);
            function.blocks[block].retain_insts(|_| {
                let index = indices.next();
                dead.next_if(|&next| Some(next) == index).is_none()
            });
        }
    }
    Ok(Outcome::SAME_EDGES)
}

/// `unseen` holds the writes that nothing has seen yet, with their indices. The terminator sees them all.
fn find_dead(function: &mut Function, block: Block, unseen: &mut Vec<(Location, usize)>, dead: &mut Vec<usize>) {
    let insts = &mut function.blocks[block].insts[..];
    for index in 0..insts.len() {
        let inst = &insts[index];
        let is_write = matches!(inst.op, Op::Store(..) | Op::GlobalSet(_));
        if !is_write && unseen.is_empty() {
            continue;
        }
        let Some(location) = inst.location(&function.values).filter(|_| is_write) else {
            let sees = inst.effects(&function.values).intersects(Effects::READS | Effects::WRITES | Effects::TRAPS);
            unseen.retain(|(location, _)| !sees && (inst.dest.is_none() || location.base() != inst.dest));
            continue;
        };
        let is_store = matches!(location, Location::Memory { .. });
        // A store may trap, so no other write may get ahead of it or fall behind it.
        if let Some(&(_, earlier)) = unseen.iter().find(|(other, _)| *other == location) {
            dead.push(earlier);
            insts[index].position = insts[earlier].position;
        }
        unseen.retain(|&(other, _)| !is_store && matches!(other, Location::Global(_)) && other != location);
        if unseen.len() < MOST_UNSEEN {
            unseen.push((location, index));
        }
    }
}

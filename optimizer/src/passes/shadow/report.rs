//! Says what a plan does for each slot, and why a load stays.

use super::frame::{Frame, Step};
use super::plan::{Edit, Plan};
use crate::analysis::Frequencies;
use crate::ir::{Block, FrameSlot, Function, Hindrance, Op};

/// A reason is looked for through at most this many blocks.
const FARTHEST: usize = 64;

pub fn describe(function: &Function, frame: &Frame, frequencies: &Frequencies, plan: Option<&Plan>) -> Vec<FrameSlot> {
    let new = |slot: &super::frame::Slot| FrameSlot {
        offset: slot.offset,
        load: slot.load,
        loads: 0,
        replaced: 0,
        hindrance: None,
    };
    let (mut slots, mut hottest): (Vec<_>, _) = (frame.slots.iter().map(new).collect(), vec![None; frame.slots.len()]);
    for (block, steps) in frame.steps.entries() {
        for (position, &(index, step)) in steps.iter().enumerate() {
            let Step::Load { slot, .. } = step else { continue };
            let edit = plan.and_then(|plan| {
                let edits = &plan.edits[block];
                edits.binary_search_by_key(&index, |&(at, _)| at).ok().map(|found| edits[found].1)
            });
            slots[slot].loads += 1;
            if matches!(edit, Some(Edit::Replace(_))) {
                slots[slot].replaced += 1;
            } else if hottest[slot].is_none_or(|(other, _)| frequencies.block(other) < frequencies.block(block)) {
                hottest[slot] = Some((block, position));
            }
        }
    }
    for (slot, (described, hottest)) in slots.iter_mut().zip(hottest).enumerate() {
        described.hindrance =
            hottest.map(|(block, position)| match hindrance(function, frame, slot, block, position) {
                Hindrance::Join if plan.is_none() => Hindrance::SmallGain,
                found => found,
            });
    }
    slots
}

/// Goes back from a step, on all ways, to the nearest thing that ends a slot's being held.
fn hindrance(function: &Function, frame: &Frame, slot: usize, block: Block, position: usize) -> Hindrance {
    let (mut ways, mut next, mut is_ever_held) = (vec![(block, position)], 0, false);
    while let Some(&(block, end)) = ways.get(next).filter(|_| next < FARTHEST) {
        next += 1;
        let last = frame.steps[block][..end].iter().rev().find_map(|&(index, step)| match step {
            Step::Load { slot: own, .. } | Step::Store { slot: Some(own), .. } if own == slot => Some(None),
            Step::Store { changes, .. } if changes.contains(slot) => Some(Some(Hindrance::Overlap)),
            Step::Start { .. } => Some(Some(Hindrance::First)),
            Step::Forget => Some(Some(match function.blocks[block].insts[index].op {
                Op::Store(..) | Op::VectorStore(_) => Hindrance::Unguarded,
                _ => Hindrance::Call,
            })),
            _ => None,
        });
        match last {
            Some(Some(Hindrance::First)) => {}
            Some(Some(found)) => return found,
            Some(None) => is_ever_held = true,
            None => {
                let preds = function.blocks[block]
                    .preds
                    .iter()
                    .take(FARTHEST)
                    .map(|edge| (edge.block, frame.steps[edge.block].len()));
                let new: Vec<_> = preds.filter(|way| !ways.contains(way)).collect();
                ways.extend(new);
            }
        }
    }
    if is_ever_held || next == FARTHEST { Hindrance::Join } else { Hindrance::First }
}

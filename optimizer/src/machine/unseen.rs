//! The edges that a profile never saw taken. Code that can be compiled again counts them, to learn that it should be.

use crate::ir::{Block, Function, Op};
use crate::job::Profile;

/// A fork that ran less often than this has not been seen well enough to tell what it never does.
const FEWEST_SAMPLES: u64 = 2;

/// Each edge as its block and its position there, in order.
pub struct UnseenEdges(Vec<(Block, usize)>);

impl UnseenEdges {
    /// Inlined code has none: its counts are those of its own function, which profiling this one would not change.
    pub fn new(function: &Function, profile: &Profile) -> Self {
        let (mut edges, mut counts) = (Vec::new(), Vec::new());
        for (block, data) in function.blocks.entries().filter(|_| profile.is_provisional) {
            let fork = data.terminator();
            if data.succs.len() < 2 || fork.position.inlined > 0 {
                continue;
            }
            let outcomes = profile.outcomes(fork.position.offset);
            counts.clear();
            counts.resize(data.succs.len(), 0);
            match (fork.op, outcomes) {
                (Op::Branch { flipped }, &[yes, no]) => {
                    (counts[usize::from(flipped)], counts[usize::from(!flipped)]) = (yes.into(), no.into());
                }
                (Op::Switch(table), _) => {
                    let arms = function.switches[table as usize].iter().zip(outcomes);
                    arms.for_each(|(&arm, &count)| counts[arm as usize] += u64::from(count));
                }
                _ => {}
            }
            let leaves = |index: usize| {
                matches!(function.blocks[data.succs[index].block].terminator().op, Op::Trap(_) | Op::Exit(_))
            };
            if counts.iter().sum::<u64>() >= FEWEST_SAMPLES {
                let unseen = (0..counts.len()).filter(|&index| counts[index] == 0 && !leaves(index));
                edges.extend(unseen.map(|index| (block, index)));
            }
        }
        Self(edges)
    }

    pub fn contains(&self, block: Block, index: usize) -> bool {
        self.0.binary_search(&(block, index)).is_ok()
    }
}

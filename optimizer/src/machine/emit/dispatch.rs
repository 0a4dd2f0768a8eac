//! An interpreter's hot arms each get a copy of its dispatch, in place of a jump back to it.
//!
//! Registers are settled by now, so a copy is just the same instructions again. It has the likeliest path through the
//! `br_table`'s comparisons, and shares the others with the original.

use super::{Emit, Emitter};
use crate::ir;
use crate::machine::{Input, Piece, PieceKind};

/// A dispatch runs at least this often for each entry into the function, and has at least this many arms.
const HOT: f32 = 2.0;
const FEWEST_ARMS: usize = 4;

/// An arm gets a copy if it has this share of the dispatches, so there are never more than its inverse.
const HOT_ARM: f32 = 0.02;

/// The most instructions and moves on the way to the `br_table`.
const LONGEST: usize = 20;

/// A branch on that way has to go along it this surely.
const SURE: f32 = 0.9;

impl<Op: Emit> Emitter<'_, Op> {
    /// Goes on with a copy of the code from `piece` to a `br_table`, if that is short and this is one of its hot arms.
    pub(super) fn copy_dispatch(&mut self, piece: Piece) -> bool {
        let Some(way) = self.way_to_switch(piece) else { return false };
        let next = self.next;
        self.is_copying = true;
        for (index, &piece) in way.iter().enumerate() {
            self.next = way.get(index + 1).copied();
            self.contents(piece);
        }
        (self.next, self.is_copying) = (next, false);
        true
    }

    fn way_to_switch(&self, mut piece: Piece) -> Option<Vec<Piece>> {
        let Input { function, code, frequencies, .. } = self.input;
        if self.is_copying || function.switches.is_empty() || self.frequency < HOT_ARM * HOT {
            return None;
        }
        let (mut way, mut length) = (Vec::new(), 0);
        while length <= LONGEST {
            way.push(piece);
            piece = match self.block_layout.pieces[piece].kind {
                PieceKind::Edge(block, index) => {
                    length += 1 + self.allocation.on_edge(block, index as usize).len();
                    self.block_layout.start_of(function.blocks[block].succs[index as usize].block)
                }
                PieceKind::Block(block) => {
                    let positions = code.range(block).take(LONGEST + 1);
                    length += positions.map(|position| 1 + self.allocation.before(position).len()).sum::<usize>();
                    let is_sure = |&index: &usize| frequencies.probability(function, block, index) >= SURE;
                    match function.blocks[block].terminator().op {
                        ir::Op::Switch(_) => {
                            let frequency = frequencies.block(block);
                            let is_dispatch = frequency >= HOT && function.blocks[block].succs.len() >= FEWEST_ARMS;
                            let is_hot_arm = (HOT_ARM * frequency..SURE * frequency).contains(&self.frequency);
                            return (length <= LONGEST && is_dispatch && is_hot_arm).then_some(way);
                        }
                        ir::Op::Jump => {
                            length += self.allocation.on_edge(block, 0).len();
                            self.block_layout.successor(block, 0)
                        }
                        ir::Op::Branch { .. } => self.block_layout.successor(block, (0..2).find(is_sure)?),
                        _ => return None,
                    }
                }
            };
        }
        None
    }
}

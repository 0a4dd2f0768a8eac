//! Pieces, and the ways from one to another.

use super::{Assemble, Emit, Emitter};
use crate::ir::{Block, EnteredAt};
use crate::machine::operation::GenericOp;
use crate::machine::{Piece, PieceKind};

impl<Op: Emit> Emitter<'_, Op> {
    pub(super) fn piece(&mut self, piece: Piece) {
        let data = self.block_layout.pieces[piece];
        if data.alignment > 0 {
            self.asm.align(data.alignment);
        }
        self.asm.bind(self.labels[piece]);
        self.frequency = data.frequency;
        Op::enter(self, piece);
        self.contents(piece);
    }

    pub(super) fn contents(&mut self, piece: Piece) {
        let data = self.block_layout.pieces[piece];
        match data.kind {
            PieceKind::Block(block) => self.block(block),
            PieceKind::Edge(block, index) => {
                // New code is of no use to a call that is running, and any later one has code of its own.
                if data.is_unseen && self.input.function.entry == EnteredAt::Call {
                    Op::count_down(self, self.layout.stubs.report_unseen_edges);
                }
                Op::moves(self, self.allocation.on_edge(block, index as usize));
                self.go_to(self.block_layout.start_of(self.input.function.blocks[block].succs[index as usize].block));
            }
        }
    }

    fn block(&mut self, block: Block) {
        let range = self.input.code.range(block);
        if self.input.function.blocks[block].is_landing {
            Op::land(self);
        }
        for position in range.start..range.end - 1 {
            let op = self.begin(position);
            Op::inst(self, op);
        }
        let (layout, op) = (self.block_layout, self.begin(range.end - 1));
        let successor = |index| layout.successor(block, index);
        match op.as_generic() {
            Some(GenericOp::Jump) => {
                Op::moves(self, self.allocation.on_edge(block, 0));
                self.go_to(successor(0));
            }
            Some(GenericOp::Switch { table, selector, scratch }) => {
                self.switch(block, table, self.reg(selector), self.reg(scratch));
            }
            Some(GenericOp::Invoke(target)) => {
                Op::call(self, target, Some(self.labels[successor(1)]));
                self.go_to(successor(0));
            }
            Some(_) => Op::inst(self, op),
            None => {
                // If neither side is next, the likelier one gets the jump that is taken first.
                let is_likely = self.input.frequencies.probability(self.input.function, block, 0) >= 0.5;
                let jumps_if_true = self.next == Some(successor(1)) || self.next != Some(successor(0)) && is_likely;
                Op::branch(self, op, jumps_if_true, self.labels[successor(usize::from(!jumps_if_true))]);
                self.go_to(successor(usize::from(jumps_if_true)));
            }
        }
    }

    /// Ends a piece by going on in another.
    pub(super) fn go_to(&mut self, piece: Piece) {
        match self.block_layout.pieces[piece].kind {
            _ if self.next == Some(piece) && self.is_copying => {}
            _ if self.next == Some(piece) => Op::fall(self, self.labels[piece]),
            PieceKind::Block(block) if self.block_layout.pieces[piece].is_copied => self.block(block),
            _ if self.copy_dispatch(piece) => {}
            _ => Op::jump(self, self.labels[piece]),
        }
    }
}

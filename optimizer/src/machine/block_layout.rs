//! The order of the code.
//!
//! The pieces are the blocks, and those edges out of a branch that have moves or a count. Taking the most frequent transitions
//! first, pieces are joined into chains that fall through. A loop's cycle is thereby cut where a jump costs least, which
//! also rotates it. Chains keep the order of the source, but the cold ones go last.

use super::unseen::UnseenEdges;
use super::{Allocation, Input};
use crate::ir::{Block, Id, IdVec, Op, id};
use crate::job::Profile;

id! {
    /// Code that is placed as a whole. The first pieces are the blocks, with the same numbers.
    pub Piece, "piece"
}

/// Code is cold if it runs less often than this, relative to the entry or to its loop's header.
const COLD: f32 = 0.004;

/// A loop is aligned if it goes round at least this often for each entry into the function.
const HOT: f32 = 8.0;

/// The most instructions and moves that a returning block may have, to be copied in place of a jump to it.
const LONGEST_COPIED: usize = 8;

/// What it gains to fall through, beside 1 for a branch that is then not taken. A jump goes altogether, which saves an
/// instruction too. One to a block that is copied would have gone anyway, and only the copy's bytes are saved.
const JUMP_GAIN: f32 = 1.3;
const COPY_GAIN: f32 = 0.1;

/// A cold piece stays out of a warm chain unless the transition has this share of the more frequent of the two.
const MIXING_SHARE: f32 = 0.1;

/// The padding before a loop runs each time that the loop is fallen into. So a loop must go round this many times as often
/// for the processor's smaller alignment, and that many for its larger.
const TURNS_FOR_ALIGNMENT: [f32; 2] = [4.0, 16.0];

/// What a piece holds.
#[derive(Clone, Copy)]
pub enum PieceKind {
    /// The instructions of a block.
    Block(Block),
    /// The moves on the way to the successor at this position.
    Edge(Block, u32),
}

/// A piece, and how it is to be emitted.
#[derive(Clone, Copy)]
pub struct PieceData {
    /// What it holds.
    pub kind: PieceKind,
    /// What its address is to be a multiple of, or 0.
    pub alignment: u8,
    /// Whether a jump to it is replaced by a copy of it.
    pub is_copied: bool,
    /// Whether it is an edge that the profile never saw taken.
    pub is_unseen: bool,
    /// How often it runs.
    pub frequency: f32,
    is_cold: bool,
}

/// The pieces of a function, and their order.
pub struct BlockLayout {
    /// All the pieces.
    pub pieces: IdVec<Piece, PieceData>,
    /// The pieces that are emitted.
    pub order: Vec<Piece>,
    /// For each block, the first piece that does anything from there on.
    starts: IdVec<Block, Piece>,
    /// The piece that each edge leads to, block after block.
    successors: Vec<Piece>,
    first_successors: IdVec<Block, u32>,
}

/// A way from one piece to another, which could fall through.
struct Transition {
    from: Piece,
    to: Piece,
    frequency: f32,
    /// Whether it needs an instruction of its own unless it falls through.
    is_jump: bool,
}

impl BlockLayout {
    /// Lays out a function, whose own profile this is.
    pub fn new(input: Input, allocation: &Allocation, profile: &Profile) -> Self {
        let _span = tracing::debug_span!("layout").entered();
        let blocks = input.function.blocks.len();
        let mut this = Self {
            pieces: IdVec::with_capacity(blocks + blocks / 2),
            order: Vec::new(),
            starts: skip_empty_blocks(input, allocation),
            successors: Vec::with_capacity(2 * blocks),
            first_successors: IdVec::with_capacity(blocks),
        };
        let transitions = this.make_pieces(input, allocation, &UnseenEdges::new(input.function, profile));
        this.chain(&transitions);
        if input.loops.ids().len() > 0 {
            this.align(&transitions, input.processor.loop_alignments);
        }
        this
    }

    /// The piece that a jump to a block goes to.
    #[inline]
    pub fn start_of(&self, block: Block) -> Piece {
        self.starts[block]
    }

    /// Where a block's terminator goes for its successor at `index`.
    #[inline]
    pub fn successor(&self, block: Block, index: usize) -> Piece {
        self.successors[self.first_successors[block] as usize + index]
    }

    fn make_pieces(&mut self, input: Input, allocation: &Allocation, unseen: &UnseenEdges) -> Vec<Transition> {
        let Input { function, code, loops, frequencies, .. } = input;
        let piece = |kind, frequency: f32, block: Block| {
            let header = loops.innermost(block).map_or(1.0, |around| frequencies.block(loops[around].header));
            let is_cold = frequency < COLD * header.max(1.0);
            PieceData { kind, alignment: 0, is_copied: false, is_unseen: false, frequency, is_cold }
        };
        for (block, data) in function.blocks.entries() {
            let length = |position| 1 + allocation.before(position).len();
            let is_copied = data.terminator().op == Op::Return
                && !data.is_landing
                && code.range(block).map(length).sum::<usize>() <= LONGEST_COPIED;
            self.pieces
                .push(PieceData { is_copied, ..piece(PieceKind::Block(block), frequencies.block(block), block) });
        }
        let mut transitions = Vec::with_capacity(2 * function.blocks.len());
        for (block, data) in function.blocks.entries() {
            self.first_successors.push(self.successors.len() as u32);
            let (from, op) = (Piece::new(block.index()), data.terminator().op);
            for (index, edge) in data.succs.iter().enumerate() {
                let (mut to, frequency) = (self.starts[edge.block], frequencies.edge(function, block, index));
                let is_unseen = unseen.contains(block, index);
                if is_unseen || !matches!(op, Op::Jump) && !allocation.on_edge(block, index).is_empty() {
                    let data = piece(PieceKind::Edge(block, index as u32), frequency, edge.block);
                    let from = self.pieces.add(PieceData { is_unseen, ..data });
                    transitions.push(Transition { from, to, frequency, is_jump: true });
                    to = from;
                }
                self.successors.push(to);
                let is_jump = matches!(op, Op::Jump | Op::Invoke(_));
                let can_fall = !matches!(op, Op::Switch(_)) && !function.blocks[edge.block].is_landing;
                if can_fall && self.starts[block] == from {
                    transitions.push(Transition { from, to, frequency, is_jump });
                }
            }
        }
        transitions
    }

    fn chain(&mut self, transitions: &[Transition]) {
        let pieces = &self.pieces;
        let gain = |transition: &Transition| match transition {
            Transition { is_jump: true, to, .. } if pieces[*to].is_copied => COPY_GAIN * transition.frequency,
            Transition { is_jump: true, .. } => JUMP_GAIN * transition.frequency,
            _ => transition.frequency,
        };
        // One number sorts much faster than a pair: the highest gain first, and equal gains in their order.
        let key = |(index, transition)| u64::from(!gain(transition).to_bits()) << u32::BITS | index as u64;
        let mut keys: Vec<u64> = transitions.iter().enumerate().map(key).collect();
        keys.sort_unstable();
        let mut next: IdVec<Piece, Option<Piece>> = IdVec::filled(pieces.len(), None);
        let mut is_head: IdVec<Piece, bool> = IdVec::filled(pieces.len(), true);
        // For a piece at either end of a chain, the piece at the other end.
        let mut ends: IdVec<Piece, Piece> = pieces.ids().collect();
        for &Transition { from, to, frequency, .. } in keys.iter().map(|&key| &transitions[key as u32 as usize]) {
            let is_unlike = pieces[from].is_cold != pieces[to].is_cold
                && frequency < MIXING_SHARE * pieces[from].frequency.max(pieces[to].frequency);
            if next[from].is_none() && is_head[to] && ends[from] != to && !is_unlike {
                (next[from], is_head[to]) = (Some(to), false);
                let (head, tail) = (ends[from], ends[to]);
                (ends[head], ends[tail]) = (tail, head);
            }
        }

        let chain = |head| std::iter::successors(Some(head), |&piece| next[piece]);
        let is_emitted = |piece: Piece| match pieces[piece].kind {
            PieceKind::Block(block) => self.starts[block] == piece,
            PieceKind::Edge(..) => true,
        };
        let mut heads = Vec::with_capacity(pieces.len());
        heads.extend(pieces.ids().filter(|&piece| is_head[piece] && is_emitted(piece)).map(|head| {
            let (PieceKind::Block(block) | PieceKind::Edge(block, _)) = pieces[head].kind;
            (chain(head).all(|piece| pieces[piece].is_cold), block, head)
        }));
        heads.sort_unstable();
        self.order.reserve(pieces.len());
        heads.into_iter().for_each(|(.., head)| self.order.extend(chain(head)));
    }

    /// Aligns the targets of frequent backward jumps, unless the padding would run nearly as often.
    fn align(&mut self, transitions: &[Transition], [smaller, larger]: [u8; 2]) {
        let mut ranks: IdVec<Piece, usize> = IdVec::filled(self.pieces.len(), 0);
        self.order.iter().enumerate().for_each(|(rank, &piece)| ranks[piece] = rank);
        let mut arrivals: IdVec<Piece, (f32, f32)> = IdVec::filled(self.pieces.len(), (0.0, 0.0));
        for &Transition { from, to, frequency, .. } in transitions {
            let (falling, backward) = &mut arrivals[to];
            *falling += if ranks[from] + 1 == ranks[to] { frequency } else { 0.0 };
            *backward += if ranks[from] >= ranks[to] { frequency } else { 0.0 };
        }
        for (piece, &(falling, backward)) in self.pieces.iter_mut().zip(arrivals.iter()) {
            if backward >= HOT && backward > TURNS_FOR_ALIGNMENT[0] * falling {
                piece.alignment = if backward > TURNS_FOR_ALIGNMENT[1] * falling { larger } else { smaller };
            }
        }
    }
}

/// For each block, its own piece, or where it leads if it does nothing but jump.
fn skip_empty_blocks(Input { function, code, .. }: Input, allocation: &Allocation) -> IdVec<Block, Piece> {
    let is_empty = |block: Block| {
        let range = code.range(block);
        range.len() == 1
            && function.blocks[block].terminator().op == Op::Jump
            && allocation.before(range.start).is_empty()
            && allocation.on_edge(block, 0).is_empty()
            && !function.blocks[block].is_landing
    };
    let mut starts: IdVec<Block, Piece> = (0..function.blocks.len()).map(Piece::new).collect();
    for block in function.blocks.ids().rev().filter(|&block| is_empty(block)) {
        // Every cycle has a backward edge, and one to an empty block is never followed.
        let target = function.blocks[block].succs[0].block;
        if target > block || !is_empty(target) {
            starts[block] = starts[target];
        }
    }
    starts
}

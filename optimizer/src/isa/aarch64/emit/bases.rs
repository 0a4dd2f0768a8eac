//! Remembers the sums that recent accesses were based on.
//!
//! An access adds two registers, or a register and a number, and Wasm's usually has three terms: the memory, an address and an offset.
//! So the first two are added in one of a few scratch registers, and later accesses from the same address use that again:
//!
//! ```text
//! add x14, x27, x1
//! ldr w2, [x14, #8]
//! ldr w3, [x14, #24]
//! ```
//!
//! # Why it is right
//!
//! A sum is forgotten when one of its registers is written, and all are at a call. A piece starts with the sums that all jumps to it had,
//! if those all come before it, and otherwise with none. Only a copy of a dispatch can jump there later, and it computes them first.

use super::Emitter;
use crate::ir::{Id, IdVec};
use crate::isa::aarch64::assembler::{Arithmetic, Label, Opcode, Shift, Transfer, Width};
use crate::isa::aarch64::register::BASES;
use crate::machine::{Piece, PieceKind, Place};
use crate::processor::Reg;

/// `base + (index << scale) + offset`.
#[derive(Clone, Copy, PartialEq)]
pub(super) struct Sum {
    pub base: Reg,
    pub index: Option<Reg>,
    pub scale: u8,
    pub offset: i64,
}

/// What each of [`BASES`] holds.
type Sums = [Option<Sum>; BASES.len()];

#[derive(Clone, Copy)]
enum Arrival {
    /// No jump to the piece has been emitted yet.
    Awaited,
    /// Those so far all had these sums.
    Agreed(Sums),
    /// The piece starts with these.
    Settled(Sums),
}

#[derive(Default)]
pub struct Bases {
    sums: Sums,

    /// When each was last used, by a count of accesses.
    times: [u32; BASES.len()],
    now: u32,
    arrivals: IdVec<Piece, Arrival>,
}

impl Bases {
    pub(super) fn forget(&mut self) {
        self.sums = Sums::default();
    }

    /// Comes after a place is written.
    #[inline]
    pub(super) fn overwrite(&mut self, place: Place) {
        let Place::Reg(written) = place else { return };
        for (sum, own) in self.sums.iter_mut().zip(BASES) {
            sum.take_if(|sum| sum.base == written || sum.index == Some(written) || own == written);
        }
    }

    /// The position of a sum from which an access reaches this address.
    pub(super) fn find(&self, transfer: Transfer, address: Sum) -> Option<usize> {
        let serves =
            |sum: Sum| sum == Sum { offset: sum.offset, ..address } && transfer.reaches(address.offset - sum.offset);
        self.sums.iter().position(|sum| sum.is_some_and(serves))
    }
}

impl Emitter<'_> {
    /// Settles that the pieces which are jumped to from a later one start with no sum.
    pub(super) fn plan_bases(&mut self) {
        let (function, layout) = (self.input.function, self.block_layout);
        let mut arrivals = IdVec::filled(layout.pieces.len(), Arrival::Awaited);
        let mut is_passed: IdVec<Piece, bool> = IdVec::filled(layout.pieces.len(), false);
        for &piece in &layout.order {
            is_passed[piece] = true;
            let mut note = |target: Piece| {
                if is_passed[target] {
                    arrivals[target] = Arrival::Settled(Sums::default());
                }
            };
            match layout.pieces[piece].kind {
                PieceKind::Block(block) => {
                    (0..function.blocks[block].succs.len()).for_each(|index| note(layout.successor(block, index)))
                }
                PieceKind::Edge(block, index) => {
                    note(layout.start_of(function.blocks[block].succs[index as usize].block))
                }
            }
        }
        self.known.arrivals = arrivals;
    }

    /// Comes before each jump.
    pub(super) fn arrive(&mut self, target: Label) {
        let own = self.known.sums;
        let Some(arrival) = self.known.arrivals.get_mut(target.index()) else { return };
        match *arrival {
            Arrival::Awaited => *arrival = Arrival::Agreed(own),
            Arrival::Agreed(others) => {
                *arrival = Arrival::Agreed(std::array::from_fn(|position| {
                    own[position].filter(|_| own[position] == others[position])
                }));
            }
            Arrival::Settled(wanted) => {
                for position in (0..BASES.len()).filter(|&position| wanted[position] != own[position]) {
                    wanted[position].into_iter().for_each(|sum| self.compute(position, sum));
                }
            }
        }
    }

    pub(super) fn enter(&mut self, piece: Piece) {
        let sums = match self.known.arrivals[piece] {
            Arrival::Awaited => Sums::default(),
            Arrival::Agreed(sums) | Arrival::Settled(sums) => sums,
        };
        (self.known.arrivals[piece], self.known.sums) = (Arrival::Settled(sums), sums);
    }

    /// An access by way of a sum, which is made if there is none.
    pub(super) fn access_from_base(&mut self, transfer: Transfer, register: Reg, address: Sum, may_trap: bool) {
        let position = self.known.find(transfer, address).unwrap_or_else(|| {
            let Bases { sums, times, .. } = self.known;
            let position = (0..BASES.len())
                .min_by_key(|&position| sums[position].map(|_| times[position]))
                .expect("there are some");
            let offsets = [0, address.offset & !0xfff, address.offset];
            let offset = offsets
                .into_iter()
                .find(|offset| transfer.reaches(address.offset - offset))
                .expect("the last leaves nothing");
            self.compute(position, Sum { offset, ..address });
            position
        });
        let known = &mut self.known;
        (known.times[position], known.now) = (known.now, known.now + 1);
        let offset = address.offset - known.sums[position].expect("it was found or made").offset;
        self.asm.access_at(transfer, register, BASES[position], offset, may_trap);
    }

    /// It keeps the flags.
    fn compute(&mut self, position: usize, sum: Sum) {
        let (dest, mut source) = (BASES[position], sum.base);
        if let Some(index) = sum.index {
            self.asm.op(
                Opcode::arithmetic(Arithmetic::Add, Width::X, Shift::Left, sum.scale.into()),
                dest,
                &[source, index],
            );
            source = dest;
        }
        if sum.offset != 0 || source != dest {
            self.asm.add_number(Width::X, dest, source, sum.offset);
        }
        self.known.sums[position] = Some(sum);
    }
}

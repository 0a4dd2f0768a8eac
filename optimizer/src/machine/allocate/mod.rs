//! Register allocation: greedy colouring of SSA in dominance order, with spills placed by frequency.
//!
//! # The algorithm
//!
//! One walk goes through the blocks in reverse postorder, and keeps track of what each register holds. An instruction first
//! gets its inputs into registers, then frees those of the values that die, then takes one for each result. If none is
//! free, the value that is worth least there is *evicted*: it lives on in its slot, and is loaded into any free register when
//! it is next needed. Where paths meet, their edges vote on what the registers should hold, and those that lose get moves.
//! The walk only notes that a value must be in its slot from some point on. Where it is stored is decided afterwards.
//!
//! | step | decides |
//! | --- | --- |
//! | [`liveness`] | where each value is live, and how soon and how surely it is needed there |
//! | [`groups`] | which values that meet in phis can share a register and a slot |
//! | [`colour`], [`merge`], [`choice`] | which values are in which registers, at each instruction and where paths meet |
//! | [`stores`] | where each evicted value is stored, and in which slot |
//! | [`moves`] | the moves between instructions and on edges |
//! | [`roots`] | where the references are at each safepoint |
//! | [`check`] | nothing: it proves that the others are right |
//!
//! # Why it is right
//!
//! A live value is in at most one register, and if it is in none it is in its slot. Every instruction keeps that true, and
//! the moves on an edge turn what holds at its source into what its target assumes. A value in SSA never changes, so once
//! stored it stays stored, and it may be stored anywhere between its definition and its eviction. Two values share a slot
//! only if they are never live at once. No weight takes part in any of this, so a bad guess only costs time.
//!
//! A definition comes before all its uses in the walk, so the registers that are taken are exactly those of live values.
//! Nothing is evicted for want of a register unless more values are live than there are registers.
//!
//! # An example
//!
//! With two registers, `a` is evicted to make room for `c`, since `b` is needed sooner:
//!
//! ```text
//! a = load p        r0 = load p
//!                   slot0 = r0      stored here or at its eviction, whichever runs less often
//! b = load q        r1 = load q
//! c = load r        r0 = load r     a is evicted
//! d = b + c         r0 = r1 + r0    b and c die
//!                   r1 = slot0      a comes back, to another register
//! e = d * a         r0 = r0 * r1
//! ```
//!
//! Nothing here knows an opcode, and the registers are those of a [`crate::processor::Processor`].

mod check;
mod choice;
mod colour;
mod groups;
mod liveness;
mod merge;
mod moves;
mod roots;
mod spans;
mod stores;
#[cfg(test)]
mod tests;

use std::ops::Range;

use super::Input;
use crate::ir::{Block, IdVec, Value, id};
use crate::job::{Error, Job};
use crate::processor::Reg;
use crate::wasm::Type;
pub use roots::{Holder, Roots};

id! {
    /// A place in the frame. The most used come first.
    pub Slot, "slot"
}

/// Gives every operand a place, and adds the moves that this takes.
pub fn allocate(input: Input, job: &Job) -> Result<Allocation, Error> {
    let Job { options, budget, .. } = job;
    let next_step = || job.spend(input.code.operands.len());
    let policy = Policy { keeps_registers: options.runs("register-allocation"), coalesces: options.runs("coalescing") };
    let needs_roots = job.program.needs_stack_maps();
    next_step()?;
    let liveness = liveness::Liveness::new(input, budget)?;
    next_step()?;
    let groups = groups::Groups::new(input, &liveness, policy, budget);
    next_step()?;
    let colouring = colour::colour(input, &liveness, &groups, policy, needs_roots);
    next_step()?;
    let stores = stores::Stores::new(input, &liveness, &groups, &colouring);
    let roots = needs_roots.then(|| Roots::new(input, &liveness, &colouring, &stores, budget)).flatten();
    let allocation =
        Allocation { roots: roots.unwrap_or_default(), ..moves::write(input, &liveness, &colouring, &stores) };
    if options.verify {
        check::check(input, &allocation, |block, claims| stores.claims(input, &liveness, &colouring, block, claims))
            .map_err(|fault| Error::Broken(format!("after register allocation, {fault}")))?;
    }
    Ok(allocation)
}

/// The parts of the allocator that can be switched off.
#[derive(Clone, Copy)]
struct Policy {
    /// Whether a value may stay in a register from one instruction to the next.
    keeps_registers: bool,
    coalesces: bool,
}

/// Where a value can be read.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Place {
    /// In a register.
    Reg(Reg),
    /// In the frame.
    Slot(Slot),
    /// Nowhere: it is this constant.
    Constant(Value),
}

/// A step that the allocator adds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Move {
    /// Copies a value.
    Copy {
        /// A register or a slot.
        to: Place,
        /// Any place.
        from: Place,
        /// The type of the value.
        ty: Type,
    },
    /// Exchanges two integer registers, if the processor can.
    Swap(Reg, Reg),
}

/// The allocator's result.
pub struct Allocation {
    /// The place of each of [`super::Code::operands`].
    pub places: Vec<Place>,
    /// How many slots there are.
    pub slots: u32,
    /// How many values have a slot.
    pub spills: u32,
    /// What the collector has to be told, if anything.
    pub roots: Roots,
    moves: Vec<Move>,
    /// Where the moves before each instruction start, then those of each edge, then where they all end.
    starts: Vec<u32>,
    /// The position in `starts` of each block's first edge.
    first_edges: IdVec<Block, u32>,
}

impl Allocation {
    /// The moves before the instruction at this position.
    #[inline]
    pub fn before(&self, inst: usize) -> &[Move] {
        &self.moves[self.range(inst)]
    }

    /// The moves on the way from a block to its successor at `index`.
    #[inline]
    pub fn on_edge(&self, block: Block, index: usize) -> &[Move] {
        &self.moves[self.range(self.first_edges[block] as usize + index)]
    }

    /// The type of each value that is moved to a slot.
    pub fn spilled_types(&self) -> impl Iterator<Item = Type> {
        self.moves.iter().filter_map(|step| match *step {
            Move::Copy { to: Place::Slot(_), ty, .. } => Some(ty),
            _ => None,
        })
    }

    #[inline]
    fn range(&self, index: usize) -> Range<usize> {
        self.starts[index] as usize..self.starts[index + 1] as usize
    }
}

//! Register allocation: greedy colouring of SSA in dominance order, with spills placed by frequency.
//!
//! | step | decides |
//! | --- | --- |
//! | [`liveness`] | where each value is live, and how soon and how surely it is needed there |
//! | [`groups`] | which values that meet in phis can share a register and a slot |
//! | [`colour`], [`merge`] | which values are in which registers, at each instruction and where paths meet |
//! | [`stores`] | where each evicted value is stored, and in which slot |
//! | [`moves`] | the moves between instructions and on edges |
//! | [`roots`] | where the references are at each safepoint |
//! | [`check`] | nothing: it proves that the others are right |
//!
//! A live value is in at most one register, and if it is in none it is in its slot. Being in SSA, it never changes, so
//! once stored it stays stored. Nothing here knows an opcode.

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

use super::machine::Code;
use super::register::Reg;
use crate::analysis::{Frequencies, Loops};
use crate::ir::{Block, Function, IdVec, Value, id};
use crate::wasm::Type;
use crate::{Error, Job};
pub use roots::Holder;

id! {
    /// A place in the frame. The most used come first.
    pub Slot, "slot"
}

/// What the allocator works on.
#[derive(Clone, Copy)]
pub struct Input<'i> {
    pub function: &'i Function<'i>,
    pub code: &'i Code,
    pub loops: &'i Loops,
    pub frequencies: &'i Frequencies,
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
    let roots = needs_roots.then(|| roots::Roots::new(input, &liveness, &colouring, &stores, budget)).flatten();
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
pub struct Policy {
    /// Whether a value may stay in a register from one instruction to the next.
    keeps_registers: bool,
    coalesces: bool,
}

/// Where a value can be read.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Place {
    Reg(Reg),
    Slot(Slot),
    Constant(Value),
}

/// A step that the allocator adds. It may change the flags.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Move {
    Copy {
        to: Place,
        from: Place,
        ty: Type,
    },
    /// Exchanges two general registers.
    Swap(Reg, Reg),
}

/// The allocator's result.
pub struct Allocation {
    /// The place of each of [`Code::operands`].
    pub places: Vec<Place>,
    pub slots: u32,
    /// How many values have a slot.
    pub spills: u32,
    pub roots: roots::Roots,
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

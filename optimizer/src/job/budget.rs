//! What keeps a compilation linear in its function.
//!
//! A few things can grow with the square of a function: liveness, frontiers, phis and the states of patchpoints. Each
//! step that makes one has an [`Allowance`], which is linear, and past it goes on in a cheaper way that gives slower code.
//! The [`Budget`] bounds the sum of all steps, the size of the IR included, and past that there is no code.

use std::cell::Cell;

use super::Error;
use crate::ir::Function;

/// The work that a compilation may still do, in steps of a few nanoseconds and about a byte.
pub struct Budget {
    limit: u64,
    spent: Cell<u64>,
    /// An allowance has this many steps, and that many more for each instruction and edge.
    allowance: (usize, usize),
}

impl Budget {
    /// The steps for an instruction or a block that is added to a function, with all that every later stage keeps for it.
    pub const PART: usize = 600;

    /// What an allowance has for each instruction and edge, beside a sum that is enough for nearly any real function.
    pub const ALLOWED_PER_PART: usize = 12;
    const ALLOWED_ANYWAY: usize = 2_000_000;

    /// A budget of this many steps.
    pub fn new(steps: u64) -> Self {
        Self { limit: steps, spent: Cell::new(0), allowance: (Self::ALLOWED_ANYWAY, Self::ALLOWED_PER_PART) }
    }

    /// The budget for a body of this size, which is linear in it.
    pub fn for_body(bytes: usize) -> Self {
        Self::new((50_000_000 + 2000 * bytes as u64).min(2_000_000_000))
    }

    /// The same with other allowances, by which a test makes a small function go the ways of a huge one.
    pub fn with_allowances(self, anyway: usize, per_part: usize) -> Self {
        Self { allowance: (anyway, per_part), ..self }
    }

    /// Takes `steps` from the budget.
    #[inline]
    pub fn spend(&self, steps: usize) -> Result<(), Error> {
        self.spent.set(self.spent.get() + steps as u64);
        if self.spent.get() <= self.limit { Ok(()) } else { Err(Error::OverBudget) }
    }

    /// The steps that were taken so far.
    pub fn spent(&self) -> u64 {
        self.spent.get()
    }

    /// An allowance for one step of this function's compilation, which the log knows by `purpose`.
    pub fn allowance(&self, function: &Function, purpose: &'static str) -> Allowance<'_> {
        let parts: usize = function.blocks.iter().map(|block| block.insts.len() + block.succs.len()).sum();
        let left = self.allowance.0 + self.allowance.1 * parts;
        Allowance { budget: self, left, purpose, has_run_out: false }
    }
}

/// The work that one step may do in its best way. It is part of the budget.
pub struct Allowance<'b> {
    budget: &'b Budget,
    left: usize,
    purpose: &'static str,
    has_run_out: bool,
}

impl Allowance<'_> {
    /// Takes `steps` if there are that many. Otherwise it takes all that is left.
    #[inline]
    pub fn take(&mut self, steps: usize) -> bool {
        let (taken, is_enough) = (steps.min(self.left), steps <= self.left);
        self.left -= taken;
        self.budget.spent.set(self.budget.spent.get() + taken as u64);
        if !is_enough {
            self.run_out();
        }
        is_enough
    }

    /// The steps that it still has.
    pub fn left(&self) -> usize {
        self.left
    }

    #[cold]
    fn run_out(&mut self) {
        if !std::mem::replace(&mut self.has_run_out, true) {
            tracing::debug!("the allowance for {} has run out", self.purpose);
        }
    }
}

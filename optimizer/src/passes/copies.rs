//! Copy propagation: a use of a copy reads the original instead, or the constant, wherever that still holds.
//!
//! Needs live limits. Keeps the edges, and leaves the copies to dead code removal.

use super::walk::{Visitor, Walk, walk};
use super::{Context, Outcome};
use crate::Error;
use crate::ir::{Function, Inst};

pub(super) fn run(function: &mut Function, context: &Context) -> Result<Outcome, Error> {
    walk(function, context, &mut Copies)?;
    Ok(Outcome::SAME_EDGES)
}

/// Every walk propagates copies, so this one has nothing to add.
struct Copies;

impl Visitor for Copies {
    fn visit(&mut self, _: &mut Walk, _: &mut Inst) {}
}

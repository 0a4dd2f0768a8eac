//! Runs the passes that rewrite one instruction at a time in a single walk. That costs one traversal for them all, and
//! each finds what the others have just made.

use super::algebra::Algebra;
use super::loads::Loads;
use super::numbering::Numbering;
use super::ranges::Ranges;
use super::walk::{Visitor, Walk, walk};
use super::{ALGEBRA, COPIES, Context, LOADS, NUMBERING, Outcome, Pass, RANGES};
use crate::ir::{Block, Function, Inst};
use crate::job::Error;

/// Needs the live limits.
pub(super) fn run(function: &mut Function, context: &Context, passes: &[&Pass]) -> Result<Outcome, Error> {
    let has = |wanted: &Pass| passes.iter().any(|pass| pass.name == wanted.name);
    let mut visitors = Visitors {
        ranges: has(RANGES).then(|| Ranges::new(function, context)),
        loads: has(LOADS).then(|| Loads::new(function, context)),
        algebra: has(ALGEBRA).then(|| Algebra::new(context)),
        numbering: has(NUMBERING).then(|| Numbering::new(function, context)),
    };
    walk(function, context, &mut visitors);
    let decides = passes.iter().any(|pass| pass.name != COPIES.name);
    Ok(Outcome::changed(if decides { function.decide_branches() } else { 0 }))
}

/// In the order in which they see an instruction.
struct Visitors<'c> {
    ranges: Option<Ranges<'c>>,
    loads: Option<Loads<'c>>,
    algebra: Option<Algebra>,
    numbering: Option<Numbering>,
}

impl Visitor for Visitors<'_> {
    fn enter(&mut self, walk: &mut Walk, block: Block) {
        self.ranges.enter(walk, block);
        self.loads.enter(walk, block);
        self.algebra.enter(walk, block);
        self.numbering.enter(walk, block);
    }

    #[inline(always)]
    fn visit<'a>(&mut self, walk: &mut Walk<'_, 'a>, inst: &mut Inst<'a>) {
        self.ranges.visit(walk, inst);
        self.loads.visit(walk, inst);
        self.algebra.visit(walk, inst);
        self.numbering.visit(walk, inst);
    }
}

impl<V: Visitor> Visitor for Option<V> {
    fn enter(&mut self, walk: &mut Walk, block: Block) {
        if let Some(visitor) = self {
            visitor.enter(walk, block);
        }
    }

    #[inline(always)]
    fn visit<'a>(&mut self, walk: &mut Walk<'_, 'a>, inst: &mut Inst<'a>) {
        if let Some(visitor) = self {
            visitor.visit(walk, inst);
        }
    }
}

//! Building SSA, and leaving it.
//!
//! # The algorithm
//!
//! 1. `placement` gives a variable a phi at each join in the iterated dominance frontier of its assignments, if it is live
//!    there.
//! 2. `renaming` walks down the dominator tree. Each assignment makes a new *version*, and each use reads the latest above it.
//! 3. `webs` unites the versions that phis join. Compilers reuse one local for unrelated values, so it is such a *web* and not
//!    the local that has a kind.
//! 4. `limits` marks where each version of a fixed web stops being readable.
//!
//! | kind | which webs | what a pass may do |
//! | --- | --- | --- |
//! | free | the rest | anything |
//! | fixed | in bytecode, those with a phi or with a value at the entry patchpoint | use a version only where it is current; never move a definition or replace a phi's argument |
//! | no-SSA | those with a phi in a landing block, on whose edges nothing can be moved; and those whose phis were too many to place | know it within a block |
//!
//! # Why it is right
//!
//! Two assignments can both reach a block only through a join in their iterated frontier. So with a phi at each such join
//! where the variable is still read, one version reaches every use, and it is the nearest one above it in the tree.
//!
//! No two versions of a web are then live at once, since they were one variable. The rules for a fixed web keep that so. It
//! can therefore become one variable again when SSA is left, and its phis cost no instruction.
//!
//! # An example
//!
//! ```text
//! x = param               x1 = param                  x1 is a web by itself: free
//! use(x)                  use(x1)
//! x = 10                  x2 = 10                     x2, x3 and x4 are another:
//! loop:                   loop: x3 = phi(x2, x4)      fixed in bytecode, free in native code
//!   x = x - 1               x4 = x3 - 1
//!   if (x) goto loop        if (x4) goto loop
//! ```

mod leaving;
mod limits;
mod placement;
mod renaming;
mod webs;

pub use leaving::leave;
pub use limits::{Versions, place_dead_phis};

use crate::analysis::{Dominators, Frontiers};
use crate::ir::Function;
use crate::job::{Error, Job, Statistics};

/// Replaces the variables of a function that has no phis by their versions, and counts the webs of each kind. Dead
/// phis are left to [`place_dead_phis`].
pub fn build(
    function: &mut Function,
    dominators: &Dominators,
    frontiers: Option<&Frontiers>,
    job: &Job,
) -> Result<Statistics, Error> {
    let left_out = placement::place_phis(function, frontiers, &job.budget);
    let first_version = function.values.count();
    renaming::rename(function, dominators, &left_out)?;
    let found = webs::classify(function, first_version, job.target);
    Ok(Statistics { no_ssa: found.no_ssa + left_out.len() as u32, ..found })
}

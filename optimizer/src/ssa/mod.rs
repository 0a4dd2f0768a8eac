//! Building SSA, and leaving it.
//!
//! Phis are placed where a variable is live, and each assignment becomes a version. Versions that phis join form a
//! *web*: compilers reuse one local for unrelated values, so it is the web and not the local that has a kind.
//!
//! | kind | which webs | what a pass may do |
//! | --- | --- | --- |
//! | free | the rest | anything |
//! | fixed | in bytecode, those with a phi or with a value at the entry patchpoint | use a version only where it is current; never move a definition or replace a phi's argument |
//! | no-SSA | those with a phi in a landing block, on whose edges nothing can be moved; and those whose phis were too many to place | know it within a block |
//!
//! A fixed web becomes one variable again when SSA is left, so its phis cost no instruction.

mod demotion;
mod leaving;
mod limits;
mod placement;
mod renaming;
mod webs;

pub use demotion::demote;
pub use leaving::leave;
pub use limits::{Versions, place_dead_phis};

use crate::analysis::{Dominators, Frontiers};
use crate::ir::Function;
use crate::{Error, Job, Statistics};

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

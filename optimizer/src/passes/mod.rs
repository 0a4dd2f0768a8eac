//! The pipeline.

use crate::ir::Function;
use crate::{Error, Job, Statistics};

/// A pass, as users see it.
pub struct Pass {
    /// The name by which it is switched off, timed and dumped.
    pub name: &'static str,
    /// The lowest level at which it runs.
    pub level: u8,
    /// What it does, in a line.
    pub summary: &'static str,
}

/// Every pass that can be switched off, in order.
pub fn all() -> impl Iterator<Item = &'static Pass> {
    [].iter()
}

/// Runs the pipeline. For bytecode the result is out of SSA: it has no phis and no fixed versions. For native code it is
/// in SSA, but for the variables that handlers read.
pub fn optimize(_function: &mut Function, _job: &Job) -> Result<Statistics, Error> {
    Ok(Statistics::default())
}

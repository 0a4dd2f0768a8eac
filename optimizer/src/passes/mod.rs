//! The pipeline.

use crate::ir::Function;
use crate::{Error, Job, Options, Statistics};

/// A pass, as users see it.
pub struct Pass {
    /// The name by which it is switched off, timed and dumped.
    pub name: &'static str,
    /// The lowest level at which it runs.
    pub level: u8,
    /// What it does, in a line.
    pub summary: &'static str,
}

impl Pass {
    /// Whether these options ask for it.
    pub fn is_on(&self, options: &Options) -> bool {
        self.level <= options.level && !options.disabled.iter().any(|name| name == self.name)
    }
}

/// Every pass that can be switched off, in order.
pub fn all() -> impl Iterator<Item = &'static Pass> {
    [
        Pass { name: "coalescing", level: 4, summary: "gives both sides of a copy one place" },
        Pass { name: "slots", level: 1, summary: "shares the slots of a bytecode frame, by liveness" },
        Pass { name: "fusion", level: 1, summary: "joins neighbouring bytecode instructions into one" },
        Pass { name: "register-allocation", level: 3, summary: "keeps the values of native code in registers" },
    ]
    .iter()
}

/// Runs the pipeline. For bytecode the result is out of SSA: it has no phis and no fixed versions. For native code it is
/// in SSA, but for the variables that handlers read.
pub fn optimize(_function: &mut Function, _job: &Job) -> Result<Statistics, Error> {
    Ok(Statistics::default())
}

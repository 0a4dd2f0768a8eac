//! The passes that prepare a function for instruction selection, on any processor.
//!
//! They need SSA with no fixed variable. None changes an edge, so they share their loops and frequencies with each other
//! and with the back end.

pub(super) mod barriers;
pub(super) mod counters;
pub(super) mod demotion;
pub(super) mod lowering;
pub(super) mod nearby;
pub(super) mod rematerialization;
pub(super) mod scheduling;

use crate::analysis::{Frequencies, Loops};
use crate::ir::Function;
use crate::job::Job;
use crate::processor::Processor;

/// What each of these passes is given.
pub(super) struct Preparation<'p> {
    pub job: &'p Job<'p>,
    pub processor: &'p Processor,
    pub loops: Loops,
    pub frequencies: Frequencies,
}

impl<'p> Preparation<'p> {
    pub fn new(function: &Function, job: &'p Job, processor: &'p Processor) -> Self {
        let loops = Loops::new(function);
        Self { job, processor, frequencies: Frequencies::new(function, &loops), loops }
    }
}

//! Measures each optimized function over one run.

use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use crate::code::Version;
use crate::tiering::Rerun;
use crate::{Config, Module, Result, Tier};

/// What [`measure`] finds out besides sizes and compile times. Counting takes time, so one run cannot do both.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Measure {
    /// [`Measurement::executed`]. Sizes and compile times are then those of code that counts.
    Instructions,
    /// [`Measurement::self_time`].
    Time,
}

/// The figures of one function. Whatever was inlined into it counts as its own.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Measurement {
    /// Its index in its module.
    pub index: u32,
    /// The tier that it was compiled for.
    pub tier: Tier,
    /// The size of its code.
    pub code_bytes: usize,
    /// The instructions in its code.
    pub instructions: usize,
    /// The time that compiling it took.
    pub compile_time: Duration,
    /// How many of its bytecode instructions ran, if they were counted.
    pub executed: Option<u64>,
    /// The time spent in its own code, if that was measured, which needs x86-64 Linux. It is found by sampling, every
    /// [`Measurement::SAMPLING_PERIOD`].
    pub self_time: Option<Duration>,
}

impl Measurement {
    /// The time between two samples.
    pub const SAMPLING_PERIOD: Duration = Duration::from_micros(250);
}

/// Compiles every function that left tier 0 in `earlier`, for the highest tier of `config`, then lets `run` use the
/// module that has this code, on this thread. No function of that module changes tier, so all runs of one program do the
/// same work in the same functions.
///
/// Measuring time takes the signal `SIGPROF` while it lasts.
pub fn measure(
    earlier: &Module,
    config: &Config,
    what: Measure,
    run: impl FnOnce(&Module) -> Result<()>,
) -> Result<Vec<Measurement>> {
    let module = super::again(earlier, config)?;
    let tiering = module.rerun(Rerun { training_run: earlier.used_tiering(), tally: what == Measure::Instructions });
    let compiled = super::rerun::compile_as_before(&tiering)?;
    let ranges = compiled.iter().map(|(_, version)| version.map()).map(|map| map.start..map.start + map.length);
    let times = match what {
        Measure::Time => crate::sys::sample(ranges, Measurement::SAMPLING_PERIOD, || run(&module))?,
        Measure::Instructions => run(&module).map(|()| None)?,
    };
    let measurement = |(position, (index, version)): (usize, &(u32, Version))| {
        let is_counted = what == Measure::Instructions && version.tier() == Tier::Bytecode;
        let state = tiering.code.functions[*index as usize].state();
        let (compile_time, executed) = (state.progress().compile_time, state.tally.load(Relaxed));
        Measurement {
            index: *index,
            tier: version.tier(),
            code_bytes: version.map().length,
            instructions: version.instructions(),
            compile_time,
            executed: is_counted.then_some(executed),
            self_time: times.as_ref().map(|times: &Vec<Duration>| times[position]),
        }
    };
    Ok(compiled.iter().enumerate().map(measurement).collect())
}

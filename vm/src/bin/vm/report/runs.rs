//! The runs that measure: each replays the host calls of the first, so all do the same work and none has effects.

use std::io::IsTerminal;

use patchpoint::inspect::{self, Measure, Measurement};
use patchpoint::wasi::WasiP1Ctx;
use patchpoint::{Config, Module, Tier};

use crate::failure::Failure;
use crate::program::{Program, ProgramOptions};
use crate::stats::Stats;

/// A program that has run once.
pub struct Replay<'a> {
    pub options: &'a ProgramOptions,
    pub module: &'a Module,
    pub recording: WasiP1Ctx,
    /// The exit status of that run.
    pub status: i32,
}

/// The measurements under one setting. Each list is in the order of the functions' indices.
#[derive(Default)]
pub struct Side {
    pub timed: Vec<Vec<Measurement>>,
    /// Empty for native code.
    pub counted: Vec<Measurement>,
}

impl Replay<'_> {
    /// The sides take turns, so that a change in the machine's speed hits both.
    pub fn measure(&self, configs: &[Config; 2], runs: u16) -> Result<[Side; 2], Failure> {
        let progress = Progress(std::io::stderr().is_terminal());
        let mut sides = [Side::default(), Side::default()];
        for run in 1..=runs {
            progress.show(&format!("timing both sides: run {run} of {runs}"));
            for (side, config) in sides.iter_mut().zip(configs) {
                side.timed.push(self.run(config, Measure::Time)?);
            }
        }
        for (side, config) in sides.iter_mut().zip(configs) {
            if side.timed[0].iter().any(|function| function.tier == Tier::Bytecode) {
                progress.show("counting instructions");
                side.counted = self.run(config, Measure::Instructions)?;
            }
        }
        Ok(sides)
    }

    fn run(&self, config: &Config, what: Measure) -> Result<Vec<Measurement>, Failure> {
        let mut ending = Ok(());
        let measurements = inspect::measure(self.module, config, what, |module| {
            let program = Program::with_context(self.options, module, self.recording.replay());
            ending = program.and_then(|mut program| program.run_silently(&mut Stats::ignored())).map(drop);
            Ok(())
        });
        let measurements = measurements.map_err(Failure::input)?;
        let ending = match ending {
            Err(failure) if failure.is_timeout() => {
                return Err(
                    failure.with_note("there is no report, since a run that measures was slower than the first")
                );
            }
            ending => ending,
        };
        if ending.as_ref().err().map_or(0, Failure::status) != self.status {
            ending.err().map(Failure::report);
            return Err(Failure::input("the program did not do the same when it ran again, so it cannot be compared"));
        }
        Ok(measurements)
    }
}

/// One line on standard error that is rewritten, if that is a terminal.
struct Progress(bool);

impl Progress {
    fn show(&self, text: &str) {
        if self.0 {
            let _ = std::io::Write::write_all(&mut std::io::stderr(), format!("\r\x1b[K{text}").as_bytes());
        }
    }
}

impl Drop for Progress {
    fn drop(&mut self) {
        self.show("");
    }
}

//! Runs a program again. It gets the answers that the host gave the first time, so it does the same work and has no effects.

use patchpoint::wasi::WasiP1Ctx;
use patchpoint::{Error, Module};

use crate::failure::Failure;
use crate::program::{Program, ProgramOptions};
use crate::stats::Stats;

/// A program that has run once.
pub struct Replay<'a> {
    options: &'a ProgramOptions,
    /// As that run left it.
    pub module: Module,
    recording: WasiP1Ctx,
    /// The exit status of that run.
    status: i32,
}

/// How the first run ended, and how to repeat it or why that cannot be done.
pub type FirstRun<'a> = (Result<(), Failure>, Result<Replay<'a>, String>);

impl<'a> Replay<'a> {
    /// Runs a program for real. It is an error here if that does not even start.
    pub fn record(
        options: &'a ProgramOptions,
        module: &Module,
        mut program: Program,
        stats: &mut Stats,
    ) -> Result<FirstRun<'a>, Failure> {
        program.context().record();
        let ending = match program.run(stats) {
            Err(failure) if !failure.is_the_programs() => return Err(failure),
            ending => ending,
        };
        let status = ending.as_ref().err().map_or(0, Failure::status);
        let replay = match program.context().check_recording() {
            _ if ending.as_ref().is_err_and(Failure::is_timeout) => {
                Err("a timeout cannot be repeated exactly; use -W fuel=N".into())
            }
            Err(error) => Err(error.to_string()),
            Ok(()) => Ok(Self { options, module: module.clone(), recording: program.context().replay(), status }),
        };
        Ok((ending, replay))
    }

    /// Runs it with other code for its module.
    pub fn run(&self, module: &Module) -> patchpoint::Result<()> {
        let ending = Program::with_context(self.options, module, self.recording.replay()).and_then(|mut program| {
            program.allow_library();
            program.run_silently(&mut Stats::ignored())
        });
        match ending.err() {
            Some(failure) if failure.is_timeout() => Err(patchpoint::Trap::Interrupt.into()),
            failure if failure.as_ref().map_or(0, Failure::status) == self.status => Ok(()),
            failure => {
                failure.map(Failure::report);
                Err(Error::msg("the program did not do the same when it ran again, so it cannot be measured"))
            }
        }
    }
}

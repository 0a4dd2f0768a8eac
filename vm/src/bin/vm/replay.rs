//! Runs a program again. It gets the answers that the host gave the first time, so it does the same work and has no effects.

use patchpoint::{Error, Module};

use crate::code::Code;
use crate::failure::Failure;
use crate::program::{Program, Recording};
use crate::program_options::ProgramOptions;
use crate::stats::Stats;

/// A program that has run once.
pub struct Replay<'a> {
    options: &'a ProgramOptions,
    code: Code,
    /// The module that is looked at, as that run left it, and its position in the code.
    pub module: Module,
    position: usize,
    recording: Recording,
    /// The exit status of that run.
    status: i32,
}

pub struct FirstRun<'a> {
    pub ending: Result<(), Failure>,
    /// Of the module that turned out to be the one to look at.
    pub position: usize,
    /// How to repeat it, or why that cannot be done.
    pub replay: Result<Replay<'a>, String>,
}

impl<'a> Replay<'a> {
    /// Runs a program for real, and chooses the busiest of some of its modules. It is an error here if that does not even start.
    pub fn record(
        options: &'a ProgramOptions,
        (code, positions): (&Code, Vec<usize>),
        mut program: Program,
        stats: &mut Stats,
    ) -> Result<FirstRun<'a>, Failure> {
        let (ending, recording) = match program.run_recorded(stats) {
            (Err(failure), _) if !failure.is_the_programs() => return Err(failure),
            run => run,
        };
        let (status, position) =
            (ending.as_ref().err().map_or(0, Failure::status), code.busiest(positions).unwrap_or(0));
        let replay = match recording {
            _ if ending.as_ref().is_err_and(Failure::is_timeout) => {
                Err("a timeout cannot be repeated exactly; use -W fuel=N".into())
            }
            Err(error) => Err(error.to_string()),
            Ok(recording) => Ok(Self {
                options,
                code: code.clone(),
                module: code.modules()[position].clone(),
                position,
                recording,
                status,
            }),
        };
        Ok(FirstRun { ending, position, replay })
    }

    /// The file, and in a component the module.
    pub fn subject(&self) -> String {
        let file = self.options.file();
        self.code.label(self.position).map_or(file.to_string(), |label| format!("{file} (module {label})"))
    }

    /// Runs it with other code for its module.
    pub fn run(&self, module: &Module) -> patchpoint::Result<()> {
        let program = Program::replaying(self.options, &self.code.with_module(self.position, module), &self.recording);
        match program.and_then(|mut program| program.run_silently(&mut Stats::ignored())).err() {
            Some(failure) if failure.is_timeout() => Err(patchpoint::Trap::Interrupt.into()),
            failure if failure.as_ref().map_or(0, Failure::status) == self.status => Ok(()),
            failure => {
                failure.map(Failure::report);
                Err(Error::msg("the program did not do the same when it ran again, so it cannot be measured"))
            }
        }
    }
}

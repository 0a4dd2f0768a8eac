//! The state of one program.

use std::ffi::OsString;
use std::fmt;
use std::os::unix::ffi::OsStrExt;
use std::sync::Arc;

use super::descriptors::Descriptors;
use super::journal::Journal;
use super::process::Strings;
use crate::wasi::WasiCtxBuilder;
use crate::wasi::host::{Deadline, Directory, Sources, Stream};
use crate::{Error, Result};

/// The WASI state of one program: its arguments, its variables and its open files. Made by [`WasiCtxBuilder`].
pub struct WasiP1Ctx {
    pub(super) arguments: Arc<Strings>,
    pub(super) environment: Arc<Strings>,
    pub(super) descriptors: Descriptors,
    pub(super) sources: Arc<Sources>,
    pub(super) journal: Journal,
    /// That of the call which is being made.
    pub(super) deadline: Deadline,
}

impl WasiP1Ctx {
    pub(in crate::wasi) fn new(
        arguments: &[OsString],
        environment: &[(OsString, OsString)],
        streams: [Stream; 3],
        directories: Vec<(Directory, OsString)>,
        sources: Sources,
    ) -> Self {
        Self {
            arguments: Strings::new(arguments.iter().map(|argument| [argument.as_bytes()])).into(),
            environment: Strings::new(
                environment.iter().map(|(name, value)| [name.as_bytes(), b"=", value.as_bytes()]),
            )
            .into(),
            descriptors: Descriptors::new(streams, directories),
            sources: sources.into(),
            journal: Journal::Off,
            deadline: Deadline::default(),
        }
    }

    /// A context for another [thread](crate::wasi::WasiThreads) of the same program. A descriptor that either opens, changes or
    /// closes is so for both. It gives up a [recording](WasiP1Ctx::record), since no replay would repeat the order of their calls.
    pub fn share(&mut self) -> Self {
        if let Journal::Recording(_) = self.journal {
            self.journal = Journal::GivenUp(std::io::Error::other("it has several threads"));
        }
        Self {
            arguments: self.arguments.clone(),
            environment: self.environment.clone(),
            descriptors: self.descriptors.share(),
            sources: self.sources.clone(),
            journal: Journal::Off,
            deadline: Deadline::default(),
        }
    }

    /// Keeps what each call does from now on, with all that it reads, for [`WasiP1Ctx::replay`].
    ///
    /// The last 4 MiB are in memory, and the rest in a temporary file. The recording is given up if that file would pass
    /// 4 GiB or cannot be written, and the program goes on.
    pub fn record(&mut self) {
        self.journal = Journal::Recording(Default::default());
    }

    /// Fails, with the reason, if the [recording](WasiP1Ctx::record) was given up.
    pub fn check_recording(&self) -> Result<()> {
        match &self.journal {
            Journal::GivenUp(reason) => {
                Err(Error::msg(format!("the program's WASI calls cannot be recorded: {reason}")))
            }
            _ => Ok(()),
        }
    }

    /// A context that answers each call as the recorded one was answered, and has no effects: the program sees the same
    /// files, input, clocks and random numbers. A call unlike the recorded one ends the program with an error.
    pub fn replay(&self) -> Self {
        Self { journal: self.journal.replay(), ..WasiCtxBuilder::new().build_p1() }
    }
}

impl fmt::Debug for WasiP1Ctx {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("WasiP1Ctx").finish_non_exhaustive()
    }
}

//! What one program is given.

use std::ffi::{OsStr, OsString};
use std::io::{Read, Write};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::sync::Mutex;
use std::{fmt, mem};

use cap_std::fs::Dir;
use rustix::fs::{Mode, OFlags};

use super::deadline::Deadline;
use super::descriptors::{Descriptor, Descriptors};
use super::journal::Journal;
use super::pipes::Stream;
use super::process::Strings;
use crate::{Error, Result};

/// The WASI state of one program: its arguments, its variables and its open files. Made by [`WasiCtxBuilder`].
pub struct WasiP1Ctx {
    pub(super) arguments: Strings,
    pub(super) environment: Strings,
    pub(super) descriptors: Descriptors,
    pub(super) journal: Journal,
    /// That of the call which is being made.
    pub(super) deadline: Deadline,
}

impl WasiP1Ctx {
    /// Keeps what each call does from now on, with all that it reads, for [`WasiP1Ctx::replay`].
    pub fn record(&mut self) {
        self.journal = Journal::Recording(Vec::new());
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

/// Collects what a program may see.
///
/// By default that is nothing: no arguments, variables or files, an empty standard input, and output that is discarded.
#[derive(Debug, Default)]
pub struct WasiCtxBuilder {
    arguments: Vec<OsString>,
    environment: Vec<(OsString, OsString)>,
    streams: [Stream; 3],
    directories: Vec<(Dir, OsString)>,
}

impl WasiCtxBuilder {
    /// A builder that gives the program nothing.
    pub fn new() -> Self {
        Self::default()
    }

    /// Appends an argument. By convention the first is the program's name.
    pub fn arg(&mut self, argument: impl AsRef<OsStr>) -> &mut Self {
        self.arguments.push(argument.as_ref().to_owned());
        self
    }

    /// Appends several arguments.
    pub fn args(&mut self, arguments: impl IntoIterator<Item = impl AsRef<OsStr>>) -> &mut Self {
        self.arguments.extend(arguments.into_iter().map(|argument| argument.as_ref().to_owned()));
        self
    }

    /// Sets an environment variable, replacing an earlier one of that name.
    pub fn env(&mut self, name: impl AsRef<OsStr>, value: impl AsRef<OsStr>) -> &mut Self {
        self.environment.retain(|(earlier, _)| earlier != name.as_ref());
        self.environment.push((name.as_ref().to_owned(), value.as_ref().to_owned()));
        self
    }

    /// Gives the program this process's standard input, output and error. They are not buffered, and the program
    /// closes only its own view of them.
    pub fn inherit_stdio(&mut self) -> &mut Self {
        self.streams = [(); 3].map(|()| Stream::Inherited);
        self
    }

    /// Gives the program this as its standard input, such as a [`MemoryInputPipe`](super::MemoryInputPipe).
    /// A deadline cannot end a read or a write that blocks in a stream which is supplied in this way.
    pub fn stdin(&mut self, input: impl Read + Send + 'static) -> &mut Self {
        self.streams[0] = Stream::Reader(Mutex::new(Box::new(input)));
        self
    }

    /// Sends the program's standard output here, such as to a [`MemoryOutputPipe`](super::MemoryOutputPipe).
    pub fn stdout(&mut self, output: impl Write + Send + 'static) -> &mut Self {
        self.streams[1] = Stream::Writer(Mutex::new(Box::new(output)));
        self
    }

    /// The same for its standard error.
    pub fn stderr(&mut self, output: impl Write + Send + 'static) -> &mut Self {
        self.streams[2] = Stream::Writer(Mutex::new(Box::new(output)));
        self
    }

    /// Lets the program read and change everything under the directory `host`, which it knows as `guest`.
    ///
    /// No path leads out of the directory, whether by `..` or by a symbolic link.
    ///
    /// # Errors
    ///
    /// Fails with a [`std::io::Error`] if `host` cannot be opened as a directory.
    pub fn preopened_dir(&mut self, host: impl AsRef<Path>, guest: impl AsRef<OsStr>) -> Result<&mut Self> {
        // `cap-std` would open it with `O_PATH`, and such a descriptor cannot be synced or given times.
        let flags = OFlags::RDONLY | OFlags::DIRECTORY | OFlags::CLOEXEC;
        let fd = rustix::fs::open(host.as_ref(), flags, Mode::empty());
        let fd = fd.map_err(|error| Error::new(std::io::Error::from(error)))?;
        self.directories.push((Dir::from(fd), guest.as_ref().to_owned()));
        Ok(self)
    }

    /// Makes the context, and leaves the builder as new.
    pub fn build_p1(&mut self) -> WasiP1Ctx {
        let Self { arguments, environment, streams, directories } = mem::take(self);
        let streams = Descriptor::standard_streams(streams);
        let directories = directories.into_iter().map(|(dir, name)| Descriptor::preopened(dir, name));
        WasiP1Ctx {
            arguments: Strings::new(arguments.iter().map(|argument| [argument.as_bytes()])),
            environment: Strings::new(
                environment.iter().map(|(name, value)| [name.as_bytes(), b"=", value.as_bytes()]),
            ),
            descriptors: Descriptors::new(streams.into_iter().chain(directories)),
            journal: Journal::Off,
            deadline: Deadline::default(),
        }
    }
}

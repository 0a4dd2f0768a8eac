//! What one program is given.

use std::ffi::{OsStr, OsString};
use std::io::{Read, Write};
use std::mem;
use std::path::Path;
use std::sync::Mutex;

use super::host::{Directory, Sources, Stream};
use super::{FsPerms, HostMonotonicClock, HostWallClock, WasiP1Ctx};
use crate::{Error, Result};

/// Collects what a program may see.
///
/// By default that is nothing: no arguments, variables or files, an empty standard input, and output that is discarded.
#[derive(Debug, Default)]
pub struct WasiCtxBuilder {
    arguments: Vec<OsString>,
    environment: Vec<(OsString, OsString)>,
    streams: [Stream; 3],
    directories: Vec<(Directory, OsString)>,
    sources: Sources,
    #[cfg(feature = "wasi-p2")]
    initial_directory: Option<String>,
    #[cfg(feature = "wasi-p2")]
    network: super::host::Network,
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

    /// Sets several.
    pub fn envs(&mut self, variables: &[(impl AsRef<OsStr>, impl AsRef<OsStr>)]) -> &mut Self {
        variables.iter().fold(self, |builder, (name, value)| builder.env(name, value))
    }

    /// Sets all of this process's variables.
    pub fn inherit_env(&mut self) -> &mut Self {
        std::env::vars_os().fold(self, |builder, (name, value)| builder.env(name, value))
    }

    /// Appends this process's arguments, its name first.
    pub fn inherit_args(&mut self) -> &mut Self {
        self.args(std::env::args_os())
    }

    /// Gives the program this clock in place of the system's. Its waits still take real time.
    pub fn wall_clock(&mut self, clock: impl HostWallClock + 'static) -> &mut Self {
        self.sources.wall = Some(Mutex::new(Box::new(clock)));
        self
    }

    /// The same for the monotonic clock, and for those of processor time.
    pub fn monotonic_clock(&mut self, clock: impl HostMonotonicClock + 'static) -> &mut Self {
        self.sources.monotonic = Some(Mutex::new(Box::new(clock)));
        self
    }

    /// Gives the program its random bytes from here, in place of the system's.
    pub fn secure_random(&mut self, random: impl rand_core::Rng + Send + 'static) -> &mut Self {
        self.sources.random = Some(Mutex::new(Box::new(random)));
        self
    }

    /// Gives the program this process's standard input.
    pub fn inherit_stdin(&mut self) -> &mut Self {
        self.streams[0] = Stream::Inherited;
        self
    }

    /// Gives the program this process's standard output.
    pub fn inherit_stdout(&mut self) -> &mut Self {
        self.streams[1] = Stream::Inherited;
        self
    }

    /// Gives the program this process's standard error.
    pub fn inherit_stderr(&mut self) -> &mut Self {
        self.streams[2] = Stream::Inherited;
        self
    }

    /// Gives the program this process's standard input, output and error. They are not buffered, and the program
    /// closes only its own view of them.
    pub fn inherit_stdio(&mut self) -> &mut Self {
        self.streams = [(); 3].map(|()| Stream::Inherited);
        self
    }

    /// Gives the program this as its standard input, such as a [`MemoryInputPipe`](super::MemoryInputPipe).
    ///
    /// A deadline cannot end a read or a write that blocks in a stream which is supplied in this way. One that fails
    /// with `Interrupted` is made again, `WouldBlock` gives the program `again`, and `BrokenPipe` in a write ends it
    /// as a closed pipe does.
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
        self.preopened_dir_with_perms(host, guest, FsPerms::ReadWrite)
    }

    /// The same, but with [`FsPerms::ReadOnly`] the program can change nothing through this grant.
    ///
    /// # Errors
    ///
    /// Fails with a [`std::io::Error`] if `host` cannot be opened as a directory.
    pub fn preopened_dir_with_perms(
        &mut self,
        host: impl AsRef<Path>,
        guest: impl AsRef<OsStr>,
        perms: FsPerms,
    ) -> Result<&mut Self> {
        let directory = Directory::grant(host.as_ref(), perms).map_err(Error::new)?;
        self.directories.push((directory, guest.as_ref().to_owned()));
        Ok(self)
    }

    /// Makes the context, and leaves the builder as new.
    pub fn build_p1(&mut self) -> WasiP1Ctx {
        let Self { arguments, environment, streams, directories, sources, .. } = mem::take(self);
        WasiP1Ctx::new(&arguments, &environment, streams, directories, sources)
    }
}

/// What only a component can use.
#[cfg(feature = "wasi-p2")]
impl WasiCtxBuilder {
    /// The directory that the program takes to be its current one, by the name that it knows.
    pub fn initial_cwd(&mut self, path: impl AsRef<str>) -> &mut Self {
        self.initial_directory = Some(path.as_ref().into());
        self
    }

    /// Lets it connect to every address and listen at every one, and make any HTTP request.
    pub fn inherit_network(&mut self) -> &mut Self {
        self.network.is_inherited = true;
        self
    }

    /// Lets it connect, send datagrams and make HTTP requests to one host. A name may be looked up, and stands for the addresses that it
    /// then has.
    pub fn allow_connect(&mut self, endpoint: super::Endpoint) -> &mut Self {
        self.network.remote.push(endpoint);
        self
    }

    /// Lets it listen at one address, and answer whoever comes there.
    pub fn allow_listen(&mut self, endpoint: super::Endpoint) -> &mut Self {
        self.network.local.push(endpoint);
        self
    }

    /// Whether it may open TCP sockets. By default it may, and they reach only what is granted.
    pub fn allow_tcp(&mut self, allow: bool) -> &mut Self {
        self.network.protocols[super::host::Protocol::Tcp as usize] = Some(allow);
        self
    }

    /// The same for UDP.
    pub fn allow_udp(&mut self, allow: bool) -> &mut Self {
        self.network.protocols[super::host::Protocol::Udp as usize] = Some(allow);
        self
    }

    /// Whether it may look up any name, and not only those that are granted.
    pub fn allow_ip_name_lookup(&mut self, allow: bool) -> &mut Self {
        self.network.looks_up_any_name = allow;
        self
    }

    /// Lets it make HTTP requests to any host, or to none. By default it may to those that it may connect to.
    pub fn allow_http(&mut self, allow: bool) -> &mut Self {
        self.network.http = Some(allow);
        self
    }

    /// Makes the context for WASI 0.2 and 0.3, and leaves the builder as new.
    pub fn build(&mut self) -> super::WasiCtx {
        use std::sync::Arc;
        let Self { arguments, environment, streams, directories, sources, initial_directory, network } =
            mem::take(self);
        let streams = super::host::Descriptor::standard_streams(streams).map(Arc::new);
        let directories = directories.into_iter().map(|(directory, name)| (Arc::new(directory.into()), name)).collect();
        super::WasiCtx {
            arguments,
            environment,
            initial_directory,
            streams,
            directories,
            sources,
            seed: None,
            network: Arc::new(network),
        }
    }
}

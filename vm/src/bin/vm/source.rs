//! Reading the files named on the command line, where `-` is standard input.

use std::fmt;
use std::io::{self, Read};
use std::path::PathBuf;

use patchpoint::{Engine, Module};

use crate::failure::Failure;

/// A FILE argument. It displays as messages should name it.
#[derive(Clone)]
pub struct Source(PathBuf);

impl Source {
    fn is_standard_input(&self) -> bool {
        self.0.as_os_str() == "-"
    }

    pub fn read(&self) -> io::Result<Vec<u8>> {
        if !self.is_standard_input() {
            return std::fs::read(&self.0);
        }
        let mut bytes = Vec::new();
        io::stdin().read_to_end(&mut bytes)?;
        Ok(bytes)
    }

    pub fn module(&self, engine: &Engine) -> Result<Module, Failure> {
        let module = if self.is_standard_input() {
            self.read().map_err(Into::into).and_then(|bytes| Module::new(engine, bytes))
        } else {
            Module::from_file(engine, &self.0)
        };
        module.map_err(|error| Failure::input(format!("{self}: {error}")))
    }
}

impl From<&std::ffi::OsStr> for Source {
    fn from(path: &std::ffi::OsStr) -> Self {
        Self(path.into())
    }
}

impl fmt::Display for Source {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.is_standard_input() { formatter.write_str("<stdin>") } else { self.0.display().fmt(formatter) }
    }
}

//! Reading the files named on the command line, where `-` is standard input.

use std::fmt;
use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use patchpoint::text::{self, Language};
use patchpoint::{Engine, bx};

use crate::code::Code;
use crate::failure::Failure;

/// No more than this is read, since a pipe or a device may have no end.
const TOO_LARGE: u64 = 4 << 30;

/// A FILE argument. It displays as messages should name it.
#[derive(Clone)]
pub struct InputFile(PathBuf);

impl InputFile {
    /// `None` for standard input.
    pub fn path(&self) -> Option<&Path> {
        Some(self.0.as_path()).filter(|path| path.as_os_str() != "-")
    }

    pub fn read(&self) -> io::Result<Vec<u8>> {
        let check = |length: u64| match length {
            ..TOO_LARGE => Ok(length as usize),
            _ => Err(io::Error::other("the file is larger than the limit of 4 GiB")),
        };
        let (mut bytes, file) = (Vec::new(), self.path().map(File::open).transpose()?);
        match file {
            Some(file) => {
                bytes.try_reserve_exact(check(file.metadata()?.len())?)?;
                file.take(TOO_LARGE).read_to_end(&mut bytes)?
            }
            None => io::stdin().take(TOO_LARGE).read_to_end(&mut bytes)?,
        };
        check(bytes.len() as u64).map(|_| bytes)
    }

    pub fn code(&self, engine: &Engine) -> Result<Code, Failure> {
        let code = match self.as_binary_file() {
            Some((path, start)) => Code::from_file(engine, path, &start),
            None => Code::from_binary(engine, &self.binary()?),
        };
        code.map_err(|error| self.failure(error))
    }

    /// # Safety
    /// If it is an image, it must be one that [`Code::deserialize`] may be given.
    pub unsafe fn code_or_image(&self, engine: &Engine) -> Result<Code, Failure> {
        let code = match self.as_binary_file() {
            Some((path, start)) => match Engine::detect_precompiled(&start) {
                // SAFETY: the caller's.
                Some(kind) => unsafe { Code::deserialize_file(engine, path, kind) },
                None => Code::from_file(engine, path, &start),
            },
            None => match self.binary()? {
                // SAFETY: the caller's.
                image if Engine::detect_precompiled(&image).is_some() => unsafe { Code::deserialize(engine, &image) },
                binary => Code::from_binary(engine, &binary),
            },
        };
        code.map_err(|error| self.failure(error))
    }

    /// Its path and its first bytes. The library reads such a file itself, which is faster. A pipe is not opened, since what is read from
    /// it would be lost.
    fn as_binary_file(&self) -> Option<(&Path, [u8; 8])> {
        let (path, mut start) = (self.path().filter(|path| path.is_file())?, [0; 8]);
        File::open(path).and_then(|mut file| file.read_exact(&mut start)).ok()?;
        (start[0] == 0).then_some((path, start))
    }

    /// The binary module that it is, or that it compiles to.
    pub fn binary(&self) -> Result<Vec<u8>, Failure> {
        let contents = self.read().map_err(|error| self.failure(error))?;
        match Language::of(&contents, &self.0) {
            Language::Bx => {
                let path = self.path().unwrap_or("<stdin>".as_ref());
                bx::compile_with_imports(path, &contents).map_err(|errors| Failure::of_compiler(&errors))
            }
            Language::Wat if !contents.is_empty() => text::assemble(&contents).map_err(|error| self.failure(error)),
            _ => Ok(contents),
        }
    }

    pub fn failure(&self, error: impl fmt::Display) -> Failure {
        Failure::input(format!("{self}: {error}"))
    }
}

impl From<&std::ffi::OsStr> for InputFile {
    fn from(path: &std::ffi::OsStr) -> Self {
        Self(path.into())
    }
}

impl fmt::Display for InputFile {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.path().is_none() { formatter.write_str("<stdin>") } else { self.0.display().fmt(formatter) }
    }
}

//! A file that an option asks for.

use std::fmt::Display;
use std::fs::File;
use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};

use clap::builder::{PathBufValueParser, TypedValueParser};

use crate::failure::Failure;

/// It is created at once, so that a wrong path does not come to light only after a long run.
pub struct Output<'a> {
    path: &'a Path,
    file: File,
}

impl<'a> Output<'a> {
    pub fn create(path: &'a Path) -> Result<Self, Failure> {
        Ok(Self { path, file: File::create(path).map_err(|error| cannot_write(path, error))? })
    }

    pub fn write(self, contents: impl Display) -> Result<(), Failure> {
        let mut writer = BufWriter::new(self.file);
        writeln!(writer, "{contents}").and_then(|()| writer.flush()).map_err(|error| cannot_write(self.path, error))
    }
}

pub fn cannot_write(path: &Path, error: io::Error) -> Failure {
    Failure::input(format!("cannot write {}: {error}", path.display()))
}

/// Reads the path of an output. Someone who takes its option for a switch would otherwise overwrite their program.
pub fn path() -> impl TypedValueParser<Value = PathBuf> {
    PathBufValueParser::new().try_map(|path: PathBuf| match path.extension() {
        Some(extension) if ["wasm", "wat", "wast", "bx"].iter().any(|known| extension.eq_ignore_ascii_case(known)) => {
            Err("this names the file to write, not the program")
        }
        _ => Ok(path),
    })
}

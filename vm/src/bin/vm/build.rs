//! `vm build`.

use std::io::Write;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use clap::Args;
use patchpoint::{Engine, Module};

use crate::failure::Failure;
use crate::source::Source;

#[derive(Args)]
pub struct Options {
    /// A BX script or a module in the text format; `-` is standard input
    file: Source,

    /// The module to write; `-` is standard output [default: FILE with the extension .wasm]
    #[arg(short, long, value_name = "OUT.wasm")]
    output: Option<PathBuf>,
}

/// Writes nothing unless the whole module is valid.
pub fn run(Options { file, output }: &Options) -> Result<(), Failure> {
    let output = output.clone().or_else(|| Some(file.path()?.with_extension("wasm")));
    let output = output.ok_or_else(|| Failure::usage("standard input has no name: give -o OUT.wasm"))?;
    let identity = |path: &Path| path.metadata().ok().map(|metadata| (metadata.dev(), metadata.ino()));
    if file.path().and_then(identity).is_some_and(|source| identity(&output) == Some(source)) {
        return Err(Failure::usage(format!("the module would overwrite {file}: give -o another name")));
    }
    let binary = file.binary()?;
    Module::validate(&Engine::default(), &binary).map_err(|error| file.failure(error))?;
    let written = if output.as_os_str() == "-" {
        std::io::stdout().write_all(&binary).and_then(|()| std::io::stdout().flush())
    } else {
        std::fs::write(&output, binary)
    };
    written.map_err(|error| crate::output::cannot_write(&output, error))
}

//! `vm build`.

use std::io::Write;
use std::path::PathBuf;

use clap::Args;
use patchpoint::Engine;

use crate::code::Code;
use crate::failure::Failure;
use crate::input_file::InputFile;
use crate::output::{Outputs, cannot_write};

#[derive(Args)]
pub struct BuildOptions {
    /// A BX script or a module or a component in the text format; `-` is standard input
    file: InputFile,

    /// The module to write; `-` is standard output [default: FILE with the extension .wasm]
    #[arg(short, long, value_name = "OUT.wasm")]
    output: Option<PathBuf>,
}

/// Writes nothing unless the whole module is valid.
pub fn run(BuildOptions { file, output }: &BuildOptions) -> Result<(), Failure> {
    let output = output.clone().or_else(|| Some(file.path()?.with_extension("wasm")));
    let output = output.ok_or_else(|| Failure::usage("standard input has no name: give -o OUT.wasm"))?;
    let target = (output.as_os_str() != "-").then(|| Outputs::beside([file.path()]).prepare(&output)).transpose()?;
    let binary = file.binary()?;
    Code::from_binary(&Engine::default(), &binary).map_err(|error| file.failure(error))?;
    let is_script = |path: PathBuf| path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("bx"));
    match target {
        // FILE may have imported it.
        Some(target) if target.would_overwrite() && output.canonicalize().is_ok_and(is_script) => {
            Err(Failure::usage(format!("writing {} would overwrite a script: give another name", output.display())))
        }
        Some(target) => target.write(&binary),
        None => {
            let written = std::io::stdout().write_all(&binary).and_then(|()| std::io::stdout().flush());
            written.map_err(|error| cannot_write(&output, error))
        }
    }
}

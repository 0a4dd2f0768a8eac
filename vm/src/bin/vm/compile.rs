//! `vm compile`.

use std::io::Write;
use std::path::PathBuf;

use clap::Args;

use crate::cache;
use crate::engine_options::EngineOptions;
use crate::failure::Failure;
use crate::input_file::InputFile;
use crate::output::{self, Outputs, cannot_write};
use crate::progress::ProgressLine;
use crate::settings::SettingOptions;

#[derive(Args)]
pub struct CompileOptions {
    /// A BX script, a module or a component as binary or text, or `-` for standard input
    file: InputFile,

    /// The image to write; `-` is standard output [default: FILE with the extension .cwasm]
    #[arg(short, long, value_name = "IMAGE", value_parser = output::path())]
    output: Option<PathBuf>,

    // The code has checks for fuel, a timeout or NaNs only if those are given here too, with any value.
    #[command(flatten)]
    settings: SettingOptions,

    #[command(flatten)]
    engine: EngineOptions,
}

/// Writes nothing unless the whole module is valid.
pub fn run(CompileOptions { file, output, settings, engine: options }: &CompileOptions) -> Result<(), Failure> {
    if options.stats.is_some() {
        return Err(Failure::usage("--stats tells of a run, and `vm compile` runs nothing"));
    }
    let output = output.clone().or_else(|| Some(file.path()?.with_extension("cwasm")));
    let output = output.ok_or_else(|| Failure::usage("standard input has no name: give -o IMAGE"))?;
    let target = (output.as_os_str() != "-")
        .then(|| Outputs::beside([file.path()].into_iter().chain(settings.file().map(Some))).prepare(&output))
        .transpose()?;

    let settings = settings.settings();
    let mut config = settings.config();
    config.cache_directory(cache::directory().filter(|_| !options.no_cache && !settings.no_cache));
    let code = file.code(&options.engine(config)?)?;
    let mut progress = ProgressLine::new(format!("compiling {file}"));
    let image = code.serialize(|done, total| progress.show(done, total));
    drop(progress);
    let image = image.map_err(|error| file.failure(error))?;
    match target {
        Some(target) => target.write(&image),
        None => {
            let written = std::io::stdout().write_all(&image).and_then(|()| std::io::stdout().flush());
            written.map_err(|error| cannot_write(&output, error))
        }
    }
}

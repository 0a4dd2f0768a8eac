//! `vm validate`.

use clap::Args;
use patchpoint::Engine;

use crate::failure::Failure;
use crate::input_file::InputFile;

#[derive(Args)]
pub struct ValidateOptions {
    /// BX scripts, or modules or components as binary or text; `-` is standard input
    #[arg(value_name = "FILE", required = true)]
    files: Vec<InputFile>,
}

/// Says nothing about a valid file, and goes on after an invalid one.
pub fn run(options: &ValidateOptions) -> Result<(), Failure> {
    let engine = Engine::default();
    let mut outcome = Ok(());
    for file in &options.files {
        if let Err(failure) = file.code(&engine) {
            failure.report();
            outcome = Err(Failure::REPORTED);
        }
    }
    outcome
}

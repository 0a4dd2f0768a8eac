//! `vm run`.

use clap::Args;

use crate::cache;
use crate::failure::Failure;
use crate::input_file::InputFile;
use crate::profile::Profiling;
use crate::program::Program;
use crate::program_options::ProgramOptions;

#[derive(Args)]
pub struct RunOptions {
    /// Accept images from `vm compile`. An image is native code that no sandbox holds, so run only those that you trust
    #[arg(long)]
    allow_precompiled: bool,

    #[command(flatten)]
    program: ProgramOptions,
}

impl RunOptions {
    pub fn file(&self) -> InputFile {
        self.program.file()
    }
}

pub fn run(RunOptions { allow_precompiled, mut program }: RunOptions) -> Result<(), Failure> {
    program.accepts_images = allow_precompiled;
    let options = &program;
    let (mut outputs, guest) = (options.outputs(), options.engine.profile.as_ref().and_then(Profiling::guest));
    let guest = guest.map(|guest| outputs.prepare(&guest.file).map(|output| (guest, output))).transpose()?;
    options.run_with_stats(outputs, |stats| {
        let mut config = options.config();
        config.cache_directory(cache::directory().filter(|_| !options.engine.no_cache && !options.settings().no_cache));
        let mut program = Program::new(options, &options.load(&config, stats)?)?;
        let outcome = match guest {
            Some((guest, output)) => guest.run(&options.file().to_string(), &mut program, stats, output),
            None => program.run(stats),
        };
        program.save_to_cache();
        // The process is about to end, which frees everything faster than dropping it would. But some of what is logged
        // is logged only then.
        if !tracing::enabled!(target: "patchpoint::executed", tracing::Level::TRACE) {
            std::mem::forget(program);
        }
        outcome
    })
}

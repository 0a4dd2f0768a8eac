//! `vm run`.

use crate::cache;
use crate::failure::Failure;
use crate::program::{Program, ProgramOptions};

pub fn run(options: &ProgramOptions) -> Result<(), Failure> {
    options.run_with_stats(options.outputs(), |stats| {
        let mut config = options.config();
        config.cache_directory(cache::directory().filter(|_| !options.engine.no_cache));
        let mut program = Program::new(options, &options.load(&config, stats)?)?;
        let outcome = program.run(stats);
        program.save_to_cache();
        // The process is about to end, which frees everything faster than dropping it would. But some of what is logged
        // is logged only then.
        if !tracing::enabled!(target: "patchpoint::executed", tracing::Level::TRACE) {
            std::mem::forget(program);
        }
        outcome
    })
}

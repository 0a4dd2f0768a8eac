//! `vm wast`: the script format in which the specification's tests are written.
//!
//! Every directive counts once, as passed, failed or skipped. One is skipped only if it needs a feature that the engine
//! refuses as unsupported, or depends on a module that did.

mod bindings;
mod components;
// A script is parsed whole, with its modules, and this is nothing that the library should promise.
#[path = "../../../text/folded_try.rs"]
mod folded_try;
mod script;
mod spectest;
mod values;

use std::collections::BTreeMap;
use std::fmt;

use clap::Args;
use patchpoint::{Config, Engine};
use wast::Wast;
use wast::lexer::Lexer;
use wast::parser::{self, ParseBuffer};

use self::script::Script;
use crate::engine_options::EngineOptions;
use crate::failure::Failure;
use crate::input_file::InputFile;
use crate::output::Outputs;
use crate::stats::Stats;
use crate::terminal;

#[derive(Args)]
pub struct WastOptions {
    /// Scripts; `-` is standard input
    #[arg(value_name = "FILE", required = true)]
    files: Vec<InputFile>,

    /// Compile each module to an image, and run it from that
    #[arg(long)]
    precompile: bool,

    #[command(flatten)]
    engine: EngineOptions,
}

/// Why a directive did not pass.
#[derive(Clone)]
enum Miss {
    Failed(String),
    Skipped(String),
}

#[derive(Default)]
struct Tally {
    passed: usize,
    failed: usize,
    skipped: usize,
}

impl Tally {
    fn fail(&mut self, place: impl fmt::Display, reason: impl fmt::Display) {
        self.failed += 1;
        terminal::complain(format!("{place}: failed: {reason}"));
    }
}

pub fn run(options: &WastOptions) -> Result<(), Failure> {
    let engine = options.engine.engine(Config::new().shared_memory(true).clone())?;
    let output = Outputs::beside(options.files.iter().map(InputFile::path)).optional(&options.engine.stats)?;
    Stats::collect(output, |stats| {
        let mut tally = Tally::default();
        for file in &options.files {
            if let Err((place, reason)) = run_file(&engine, file, options.precompile, stats, &mut tally) {
                tally.fail(place, reason);
            }
        }
        let Tally { passed, failed, skipped } = tally;
        terminal::print(format!("{passed} passed, {failed} failed, {skipped} skipped"))?;
        if failed == 0 { Ok(()) } else { Err(Failure::REPORTED) }
    })
}

/// Fails, with a place and a reason, only if the file cannot be run at all.
fn run_file(
    engine: &Engine,
    file: &InputFile,
    precompiles: bool,
    stats: &mut Stats,
    tally: &mut Tally,
) -> Result<(), (String, String)> {
    let in_file = |reason: &dyn fmt::Display| (file.to_string(), reason.to_string());
    let bytes = file.read().map_err(|error| in_file(&error))?;
    if Engine::detect_precompiled(&bytes).is_some() {
        return Err(in_file(
            &"this is a precompiled image, not a script: `vm run --allow-precompiled` runs one that you trust",
        ));
    }
    let text = str::from_utf8(&bytes).map_err(|error| in_file(&error))?;
    let text = text.strip_prefix('\u{feff}').unwrap_or(text);
    let unfolded = folded_try::Unfolded::new(text);

    let line_starts: Vec<_> = [0].into_iter().chain(text.match_indices('\n').map(|(at, _)| at + 1)).collect();
    let place = |offset: usize| {
        let offset = unfolded.original_offset(offset);
        let line = line_starts.partition_point(|&start| start <= offset);
        format!("{file}:{line}:{}", offset - line_starts[line - 1] + 1)
    };
    let syntax_error = |error: wast::Error| (place(error.span().offset()), error.message());

    let mut lexer = Lexer::new(&unfolded.text);
    // The specification tests that names may hold any character.
    lexer.allow_confusing_unicode(true);
    let buffer = ParseBuffer::new_with_lexer(lexer).map_err(syntax_error)?;
    let directives = parser::parse::<Wast>(&buffer).map_err(syntax_error)?.directives;

    let mut script = Script::new(engine, precompiles).map_err(|error| in_file(&error))?;
    let mut skips = BTreeMap::<String, usize>::new();
    for directive in directives {
        let offset = directive.span().offset();
        match script.run(directive) {
            Ok(()) => tally.passed += 1,
            Err(Miss::Failed(reason)) => tally.fail(place(offset), reason),
            Err(Miss::Skipped(reason)) => *skips.entry(reason).or_default() += 1,
        }
        if let Some(code) = script.take_new_code() {
            stats.watch(Some(&place(offset)), &code);
        }
    }
    for (reason, count) in skips {
        tally.skipped += count;
        terminal::complain(format!("{file}: {count} skipped: {reason}"));
    }
    Ok(())
}

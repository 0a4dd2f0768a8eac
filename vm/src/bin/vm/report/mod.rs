//! `vm report`: each hot function's size and speed under two settings.

mod figures;
mod json;
mod page;
mod runs;
mod table;

use std::path::PathBuf;

use clap::{Args, Parser, value_parser};
use patchpoint::{Config, Engine, Module, Tier};

use self::figures::{Metric, Row};
use crate::engine_options::EngineOptions;
use crate::failure::Failure;
use crate::output;
use crate::program::{self, Program};
use crate::stats::Stats;
use crate::terminal;

/// A function is reported once it has this many calls and loop turns, unless the options say otherwise.
const HOT: u32 = 1000;

/// The functions that the table shows by default.
const SHOWN: usize = 20;

#[derive(Args)]
#[group(skip)]
pub struct ReportOptions {
    /// Compare with these engine options, added to the others, in place of --no-ssa
    #[arg(long, value_name = "OPTIONS", allow_hyphen_values = true, value_parser = Against::parse)]
    against: Option<Against>,

    /// The figure by which functions are listed, the largest first
    #[arg(long, value_name = "FIGURE", default_value = "time")]
    sort: Metric,

    /// List only the first N functions [default: 20 in the table, and all in a file]
    #[arg(long, value_name = "N")]
    top: Option<usize>,

    /// Time each side this often
    #[arg(long, value_name = "N", default_value = "5", value_parser = value_parser!(u16).range(2..))]
    runs: u16,

    /// Write the figures as JSON
    #[arg(long, value_name = "FILE", value_parser = output::path())]
    json: Option<PathBuf>,

    /// Write a page with a chart, a sortable table and both codes of each function
    #[arg(long, value_name = "FILE", value_parser = output::path())]
    html: Option<PathBuf>,

    #[command(flatten)]
    program: program::ProgramOptions,
}

#[derive(Clone)]
struct Against {
    text: String,
    options: EngineOptions,
}

impl Against {
    fn parse(text: &str) -> Result<Self, String> {
        #[derive(Parser)]
        #[command(no_binary_name = true, disable_help_flag = true)]
        struct Line {
            #[command(flatten)]
            options: EngineOptions,
        }
        let first_line =
            |error: clap::Error| error.to_string().lines().next().unwrap_or_default().replace("error: ", "");
        Ok(Self {
            text: text.into(),
            options: Line::try_parse_from(text.split_whitespace()).map_err(first_line)?.options,
        })
    }
}

/// What was found.
struct Report {
    /// The module as its first run left it.
    module: Module,
    file: String,
    /// What tells the second side from the first.
    against: String,
    configs: [Config; 2],
    tier: Tier,
    runs: u16,
    /// How many functions were measured. `rows` may leave some out, but `total` does not.
    functions: usize,
    rows: Vec<Row>,
    total: Row,
}

pub fn run(options: &ReportOptions) -> Result<(), Failure> {
    let against = match &options.against {
        Some(against) => against.clone(),
        None if options.program.engine.no_ssa => {
            return Err(Failure::usage("the report compares with --no-ssa by itself; leave it out, or add --against"));
        }
        None => Against::parse("--no-ssa").map_err(Failure::usage)?,
    };
    if [&options.program.engine, &against.options].iter().any(|side| side.max_tier == Some(Tier::Stack)) {
        return Err(Failure::usage("tier 0 is not optimized, so there is nothing to report; use --max-tier 1 or 2"));
    }
    let mut config = options.program.config();
    if options.program.engine.tiers_by_itself() {
        config.tier_up_after(HOT);
    }
    let configs = [config.clone(), against.options.apply(config)];
    Engine::new(&configs[1]).map_err(Failure::usage)?;
    let mut outputs = options.program.outputs();
    let (json, html) = (outputs.optional(&options.json)?, outputs.optional(&options.html)?);

    options.program.run_with_stats(outputs, |stats| {
        let (report, ending) = run_and_measure(options, configs, against.text, stats)?;
        table::lines(&report, options.top.unwrap_or(SHOWN)).into_iter().try_for_each(terminal::print)?;
        json.map(|output| output.write_text(format_args!("{:#}", json::json(&report)))).transpose()?;
        html.map(|output| output.write_text(page::page(&report))).transpose()?;
        ending
    })
}

/// Runs the program once for real and then for measuring. It gives the report, and how the real run ended.
fn run_and_measure(
    options: &ReportOptions,
    configs: [Config; 2],
    against: String,
    stats: &mut Stats,
) -> Result<(Report, Result<(), Failure>), Failure> {
    let module = options.program.load(&configs[0], stats)?;
    let mut program = Program::new(&options.program, &module)?;
    program.context().record();
    let ending = match program.run(stats) {
        Err(failure) if !failure.is_the_programs() => return Err(failure),
        Err(failure) if failure.is_timeout() => {
            return Err(failure.with_note("there is no report, as a timeout cannot be repeated exactly; use -W fuel=N"));
        }
        ending => ending,
    };
    if let Err(error) = program.context().check_recording() {
        ending.err().map(Failure::report);
        return Err(Failure::input(error));
    }
    let recording = program.context().replay();
    drop(program);

    let status = ending.as_ref().err().map_or(0, Failure::status);
    let replay = runs::Replay { options: &options.program, module: &module, recording, status };
    let sides = replay.measure(&configs, options.runs)?;
    let tier = sides[0].timed[0].first().map_or(Tier::Bytecode, |function| function.tier);
    let (mut rows, total) = figures::rows(&module, &sides);
    figures::sort(&mut rows, options.sort);
    let functions = rows.len();
    rows.truncate(options.top.unwrap_or(usize::MAX));
    let file = options.program.file().to_string();
    Ok((Report { module, file, against, configs, tier, runs: options.runs, functions, rows, total }, ending))
}

impl Report {
    /// The figures that it has.
    fn metrics(&self) -> impl Iterator<Item = Metric> + Clone {
        Metric::ALL.into_iter().filter(|&metric| self.total.delta(metric).is_some())
    }

    /// The names of its sides.
    fn sides(&self) -> [&'static str; 2] {
        if self.against == "--no-ssa" { ["SSA", "no SSA"] } else { ["given", "against"] }
    }

    fn title(&self) -> String {
        let code = if self.tier == Tier::Native { "native code" } else { "bytecode" };
        match self.against.as_str() {
            "--no-ssa" => format!("{}: {code} with SSA and without", self.file),
            against => format!("{}: {code} as given, against {against}", self.file),
        }
    }

    fn notes(&self) -> [String; 2] {
        [
            format!(
                "Times are medians of {} runs, ± their spread. A delta in brackets is within that noise.",
                self.runs
            ),
            "Inlined code counts as part of the function that it was inlined into, on each side.".into(),
        ]
    }
}

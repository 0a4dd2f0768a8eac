//! `vm report`: each hot function's size and speed under two settings.

mod by_pass;
mod earlier;
mod estimate;
mod figures;
mod finding;
mod json;
mod page;
mod runs;
mod table;

use std::path::PathBuf;
use std::time::{Duration, Instant};

use clap::{Args, value_parser};
use patchpoint::{Config, Module, Tier, inspect};

use self::by_pass::ByPass;
use self::earlier::{Earlier, Threshold};
use self::figures::{Function, Metric, Table};
use self::runs::{Extent, Measured};
use crate::against::Against;
use crate::code::ModuleChoice;
use crate::failure::Failure;
use crate::program::Program;
use crate::program_options::ProgramOptions;
use crate::replay::{FirstRun, Replay};
use crate::settings::parse_time;
use crate::source::Sources;
use crate::terminal::{self, paragraph};
use crate::{output, view};

/// A function is reported once it has this many calls and loop turns, unless the options say otherwise.
const HOT: u32 = 1000;

/// The functions that the table shows by default.
const SHOWN: usize = 20;

/// Without `--by-pass`, trying the passes may take this part of the time.
const PART_FOR_PASSES: u32 = 5;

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

    /// Also list what each pass saves
    #[arg(long)]
    by_pass: bool,

    /// Stop measuring after this long, if the times have not settled before
    #[arg(long, value_name = "TIME", default_value = "45s", value_parser = parse_budget)]
    time: Duration,

    /// Time each side just this often
    #[arg(long, value_name = "N", conflicts_with = "time", value_parser = value_parser!(u16).range(2..))]
    runs: Option<u16>,

    /// Also compare with an earlier report's JSON
    #[arg(long, value_name = "FILE")]
    baseline: Option<PathBuf>,

    /// Fail if a total is further above the baseline's than this; the figure is `executed` unless named; repeatable
    #[arg(long, value_name = "[FIGURE=]PERCENT", requires = "baseline", allow_hyphen_values = true, value_parser = Threshold::parse)]
    fail_above: Vec<Threshold>,

    /// Write the figures as JSON
    #[arg(long, value_name = "FILE", value_parser = output::path())]
    json: Option<PathBuf>,

    /// Write a page with a chart, a sortable table and each function from its source to both codes
    #[arg(long, value_name = "FILE", value_parser = output::path())]
    html: Option<PathBuf>,

    #[command(flatten)]
    module: ModuleChoice,

    #[command(flatten)]
    program: ProgramOptions,
}

fn parse_budget(text: &str) -> Result<Duration, &'static str> {
    parse_time(text).ok_or("expected a time, such as 10, 1.5s or 2m")
}

/// What was found.
struct Report {
    /// The module as its first run left it.
    module: Module,
    file: String,
    against: Against,
    configs: [Config; 2],
    measured: Measured,
    functions: Vec<Function>,
    by_pass: Option<ByPass>,
    looks_optimized: bool,
    finding: String,
}

pub fn run(options: &ReportOptions) -> Result<(), Failure> {
    let (against, configs) = options.settings()?;
    let earlier = options.baseline.as_deref().map(Earlier::read).transpose()?;
    let mut outputs = options.program.outputs();
    options.baseline.iter().for_each(|path| outputs.spare(path));
    let (json, html) = (outputs.optional(&options.json)?, outputs.optional(&options.html)?);

    options.program.run_with_stats(outputs, |stats| {
        let code = options.program.load(&configs[0], stats)?;
        let (modules, program) = ((&code, options.module.among(&code)?), Program::new(&options.program, &code)?);
        let FirstRun { ending, replay, .. } = Replay::record(&options.program, modules, program, stats)?;
        let (replay, ending) = match (replay, ending) {
            (Ok(replay), ending) => (replay, ending),
            (Err(cause), Err(failure)) if failure.is_timeout() => {
                return Err(failure.with_note(&format!("there is no report, as {cause}")));
            }
            (Err(cause), ending) => return Err(Failure::input(cause).after(ending)),
        };
        let report = Report::measure(options, &replay, against, configs).map_err(Failure::of_measuring)?;
        let (shown, whole) = ((options.sort, options.top.unwrap_or(SHOWN)), (options.sort, usize::MAX));
        report.lines(&report.table(shown), options.by_pass).into_iter().try_for_each(terminal::print)?;
        let table = report.table(options.top.map_or(whole, |_| shown));
        json.map(|output| output.write_text(format_args!("{:#}", json::json(&report, &table)))).transpose()?;
        let mut sources = Sources::new(&options.program.file());
        html.map(|output| output.write_text(page::page(&report, &table, &mut sources))).transpose()?;

        let Some(earlier) = earlier else { return ending };
        let compared = earlier.compare(&report.table(whole), report.measured.tier, shown)?;
        let heading = [String::new(), format!("Against the baseline, {}:", earlier.file), String::new()];
        heading.into_iter().chain(table::lines(&compared)).try_for_each(terminal::print)?;
        ending.and_then(|()| options.fail_above.iter().try_for_each(|threshold| threshold.check(&compared)))
    })
}

impl ReportOptions {
    fn settings(&self) -> Result<(Against, [Config; 2]), Failure> {
        let engine = &self.program.engine;
        let against = match &self.against {
            Some(against) => against.clone(),
            None if engine.no_ssa => {
                return Err(Failure::usage(
                    "the report compares with --no-ssa by itself; leave it out, or add --against",
                ));
            }
            None => Against::parse("--no-ssa").map_err(Failure::usage)?,
        };
        if [engine, &against.options].iter().any(|side| side.max_tier == Some(Tier::Stack)) {
            return Err(Failure::usage(
                "tier 0 is not optimized, so there is nothing to report; use --max-tier 1 or 2",
            ));
        }
        engine.refuse_sampling()?;
        let mut config = self.program.config();
        if engine.tiers_by_itself() {
            config.tier_up_after(HOT);
        }
        let other = against.config(&config)?;
        Ok((against, [config, other]))
    }
}

impl Report {
    fn measure(
        options: &ReportOptions,
        replay: &Replay,
        against: Against,
        configs: [Config; 2],
    ) -> patchpoint::Result<Self> {
        let mut start = Instant::now();
        let mut measured = Measured::count(replay, &configs)?;
        let (module, counts) = (replay.module.clone(), measured.sides.each_ref().map(|side| &side.counts));
        let allowed = if options.by_pass { Duration::MAX } else { options.time / PART_FOR_PASSES };
        let by_pass = (options.by_pass || against.is_about_ssa() && !counts[0].work.is_empty())
            .then(|| ByPass::find(replay, &configs, counts, against.is_about_ssa(), allowed))
            .transpose()?;
        if options.by_pass {
            start = Instant::now();
        }
        measured.time(replay, &configs, options.runs.map_or(Extent::Until(start, options.time), Extent::Runs))?;
        let (functions, looks_optimized) = (measured.functions(&module), inspect::looks_optimized(&module));
        let (file, finding) = (replay.subject(), String::new());
        let report = Self { module, file, against, configs, measured, functions, by_pass, looks_optimized, finding };
        Ok(Self { finding: finding::finding(&report, &report.table((Metric::Time, usize::MAX))), ..report })
    }

    /// With so many functions, sorted by a metric.
    fn table(&self, order: (Metric, usize)) -> Table {
        Table::new(self.against.sides(), &self.functions, |positions| self.measured.figures(positions), order)
    }

    fn title(&self) -> String {
        format!("{}: {} {}", self.file, view::code_name(self.measured.tier), self.against.comparison())
    }

    fn lines(&self, table: &Table, has_passes: bool) -> Vec<String> {
        let mut parts = vec![paragraph(&self.finding)];
        if !self.functions.is_empty() {
            let notes = table::inlining(table).into_iter().chain(finding::notes(self, table));
            parts.extend([
                paragraph(&self.title()),
                table::lines(table),
                notes.flat_map(|note| paragraph(&note)).collect(),
            ]);
            let by_pass = self.by_pass.iter().filter(|_| has_passes);
            parts.extend(by_pass.flat_map(|by_pass| [table::passes(by_pass), paragraph(ByPass::NOTE)]));
        }
        parts.into_iter().flat_map(|part| [String::new()].into_iter().chain(part)).collect()
    }
}

//! `--profile`.

mod firefox;
mod flame_graph;

use std::path::PathBuf;
use std::time::{Duration, SystemTime};

use patchpoint::ProfilingStrategy;
use patchpoint::inspect::{Engaged, Profiler};

use crate::failure::Failure;
use crate::output::Output;
use crate::program::Program;
use crate::settings::parse_time;
use crate::stats::Stats;
use crate::terminal;

const DEFAULT_FILE: &str = "vm-guest-profile.json";
const DEFAULT_INTERVAL: Duration = Duration::from_millis(4);

/// With less, the program would hardly run between two samples.
const SHORTEST_INTERVAL: Duration = Duration::from_micros(100);

const ENGAGED: [(Engaged, &str); 5] = [
    (Engaged::StackCode, "tier 0"),
    (Engaged::Baseline, "tier 0 as baseline code"),
    (Engaged::Bytecode, "tier 1"),
    (Engaged::Native, "tier 2"),
    (Engaged::Outside, "outside Wasm"),
];

#[derive(Clone)]
pub enum Profiling {
    PerfMap,
    JitDump,
    Guest(Guest),
}

/// Our own sampling.
#[derive(Clone)]
pub struct Guest {
    pub file: PathBuf,
    interval: Duration,
}

impl Profiling {
    pub fn parse(text: &str) -> Result<Self, &'static str> {
        let guest = |file: &str, interval| Self::Guest(Guest { file: file.into(), interval });
        match text.split(',').collect::<Vec<_>>()[..] {
            ["perfmap"] => Ok(Self::PerfMap),
            ["jitdump"] => Ok(Self::JitDump),
            ["guest"] => Ok(guest(DEFAULT_FILE, DEFAULT_INTERVAL)),
            ["guest", "", ..] => Err("expected a file's name after the comma"),
            ["guest", file] => Ok(guest(file, DEFAULT_INTERVAL)),
            ["guest", file, interval] => parse_time(interval)
                .filter(|&interval| interval >= SHORTEST_INTERVAL)
                .map(|interval| guest(file, interval))
                .ok_or("expected an interval of 100us or more, such as 10ms"),
            _ => Err("expected perfmap, jitdump or guest[,FILE[,INTERVAL]]"),
        }
    }

    pub fn strategy(&self) -> ProfilingStrategy {
        match self {
            Self::PerfMap => ProfilingStrategy::PerfMap,
            Self::JitDump => ProfilingStrategy::JitDump,
            Self::Guest(_) => ProfilingStrategy::Guest,
        }
    }

    pub fn guest(&self) -> Option<&Guest> {
        if let Self::Guest(guest) = self { Some(guest) } else { None }
    }
}

impl Guest {
    /// Runs a program, and writes its profile however it ends. One that never started has none.
    pub fn run(&self, title: &str, program: &mut Program, stats: &mut Stats, output: Output) -> Result<(), Failure> {
        let start = SystemTime::now();
        // SAFETY: the program keeps its store, on this thread, and the profiler ends below.
        let profiler = unsafe { Profiler::start(program.store(), self.interval) };
        let profiler = profiler.map_err(|error| Failure::input(format!("cannot sample the program: {error}")))?;
        let outcome = program.run(stats);
        let profile = profiler.finish();
        if outcome.as_ref().is_err_and(|failure| !failure.is_the_programs()) {
            return outcome;
        }
        if profile.is_cut_short {
            terminal::complain("warning: the profile had no room for the end of the run; give it a longer interval");
        }
        let written = match self.file.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("svg")) {
            true => output.write_text(flame_graph::draw(title, &profile)),
            false => firefox::json(title, start, self.interval, &profile)
                .map_err(Failure::input)
                .and_then(|json| output.write_text(json)),
        };
        let Err(failure) = written else { return outcome };
        Err(failure.after(outcome))
    }
}

/// A position in [`ENGAGED`].
fn position(engaged: Engaged) -> usize {
    ENGAGED.iter().position(|&(own, _)| own == engaged).unwrap_or(ENGAGED.len() - 1)
}

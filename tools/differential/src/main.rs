//! Runs generated modules in tier 0, in other settings and in Wasmtime, and compares their results, traps, memories and
//! globals. `docs/testing.md` tells how to use it.

mod case;
mod compare;
mod diagnose;
mod isolate;
mod observe;
mod program;
mod setting;
mod shrink;
mod smith;
mod tiers;
mod wasmtime;

use std::ops::Range;
use std::path::PathBuf;
use std::process::ExitCode;
use std::time::{Duration, Instant};

use clap::Parser;

use crate::case::Case;
use crate::compare::{Coverage, rivals};
use crate::isolate::{allow_seconds, isolate};
use crate::wasmtime::Wasmtime;

/// How many seeds share a process.
const BATCH: u64 = 50;

/// Compares the tiers on generated modules. One that differs is made small and written to SEED.wat.
#[derive(Parser)]
struct Arguments {
    /// FIRST..END. A seed always gives the same module and settings, so a range can be split or resumed
    #[arg(value_parser = range)]
    seeds: Range<u64>,
    /// Compare with Wasmtime too, given its shared library
    #[arg(long, value_name = "LIBRARY")]
    wasmtime: Option<PathBuf>,
    /// Stop after about this long
    #[arg(long)]
    seconds: Option<u64>,
    /// Stop after this many differences
    #[arg(long, default_value_t = 5)]
    differences: usize,
    /// Leave the checkers off, so that only what a program can see counts
    #[arg(long)]
    unchecked: bool,
    /// Print the modules, and run nothing
    #[arg(long)]
    print: bool,
}

fn range(text: &str) -> Result<Range<u64>, &'static str> {
    let range = text.split_once("..").and_then(|(first, end)| Some(first.parse().ok()?..end.parse().ok()?));
    range.filter(|range| !range.is_empty()).ok_or("write a range such as 0..1000")
}

fn main() -> ExitCode {
    let Arguments { seeds, wasmtime, seconds, differences, unchecked, print } = Arguments::parse();
    if print {
        seeds.for_each(|seed| println!("{}", Case::new(seed, unchecked).text()));
        return ExitCode::SUCCESS;
    }
    let wasmtime = match wasmtime.as_deref().map(Wasmtime::load).transpose() {
        Ok(wasmtime) => wasmtime,
        Err(error) => {
            eprintln!("cannot load Wasmtime: {error}");
            return ExitCode::from(2);
        }
    };
    tracing::subscriber::set_global_default(tiers::PatchpointWatcher).expect("nothing else logs");

    let case = |seed| Case::new(seed, unchecked);
    let deadline = seconds.map(|seconds| Instant::now() + Duration::from_secs(seconds));
    let (mut tally, mut next, mut last_line) = (Tally::default(), seeds.start, Instant::now());
    while next < seeds.end && tally.differed < differences && deadline.is_none_or(|end| Instant::now() < end) {
        if last_line.elapsed().as_secs() >= 60 {
            println!("{}..{next}: {tally}", seeds.start);
            last_line = Instant::now();
        }
        for verdict in judge(next..seeds.end.min(next.saturating_add(BATCH)), &case, wasmtime.as_ref()) {
            tally.add(verdict);
            next += 1;
            if verdict.is_none() {
                diagnose::diagnose(next - 1, &case(next - 1), wasmtime.as_ref());
                break;
            }
        }
    }
    println!("{}..{next}: {tally}", seeds.start);
    if tally.differed == 0 { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}

/// For each seed, what it exercised, or `None` if it differed.
fn judge(seeds: Range<u64>, case: &impl Fn(u64) -> Case, wasmtime: Option<&Wasmtime>) -> Vec<Option<Coverage>> {
    let judge_one = |seed| {
        allow_seconds(20);
        let (case, mut coverage) = (case(seed), Coverage::default());
        let reference = tiers::run(&case.module, &case.reference).expect("the module is valid");
        let agrees = rivals(&case, wasmtime).all(|it| it.difference(&case.module, &reference, &mut coverage).is_none());
        let Coverage { native_code_in_mid_loop, vectorized, exit, baseline, stored_code, wasmtime } = coverage;
        [agrees, native_code_in_mid_loop, vectorized, exit, baseline, stored_code, wasmtime].map(u8::from)
    };
    let verdict = |flags: &[u8; 7]| {
        let [agrees, native_code_in_mid_loop, vectorized, exit, baseline, stored_code, wasmtime] =
            flags.map(|flag| flag == 1);
        agrees.then_some(Coverage { native_code_in_mid_loop, vectorized, exit, baseline, stored_code, wasmtime })
    };
    match isolate(|| seeds.clone().flat_map(judge_one).collect()) {
        Ok(flags) => flags.as_chunks().0.iter().map(verdict).collect(),
        Err(_) if seeds.end - seeds.start == 1 => vec![None],
        Err(death) => {
            let singly: Vec<_> = seeds.clone().flat_map(|seed| judge(seed..seed + 1, case, wasmtime)).collect();
            assert!(singly.iter().any(Option::is_none), "each of {seeds:?} agrees, but in one process {death}");
            singly
        }
    }
}

#[derive(Default)]
struct Tally {
    differed: usize,
    agreed: Vec<Coverage>,
}

impl Tally {
    fn add(&mut self, verdict: Option<Coverage>) {
        self.differed += usize::from(verdict.is_none());
        self.agreed.extend(verdict);
    }
}

impl std::fmt::Display for Tally {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let count = |has: fn(&Coverage) -> bool| self.agreed.iter().filter(|coverage| has(coverage)).count();
        write!(f, "{} differed and {} agreed; of those, ", self.differed, self.agreed.len())?;
        write!(f, "{} entered native code in mid-loop, ", count(|it| it.native_code_in_mid_loop))?;
        write!(f, "{} had baseline code, ", count(|it| it.baseline))?;
        write!(f, "{} took an exit, {} had stored code, ", count(|it| it.exit), count(|it| it.stored_code))?;
        write!(f, "{} were vectorized, {} ran in Wasmtime too", count(|it| it.vectorized), count(|it| it.wasmtime))
    }
}

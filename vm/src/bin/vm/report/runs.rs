//! The runs that measure, and when there have been enough.
//!
//! Time is measured in rounds. Each compiles both sides afresh and runs them in turns, so that neither a change in the machine's speed nor
//! the place of the code in memory favours one. The intervals come from how the rounds differ.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};
use std::time::{Duration, Instant};

use patchpoint::inspect::{self, Counts, Size, Trial, Work};
use patchpoint::{Config, Module, Result, Tier};

use super::estimate::{Delta, Figure, Series};
use super::figures::{Compared, Figures, Function, Metric};
use crate::progress::ProgressLine;
use crate::replay::Replay;

/// With fewer rounds, a narrow interval may be luck.
const FEWEST_ROUNDS: usize = 10;

/// A round runs the program for about so long, and for twice as long as it compiles. But no side runs more often than this in it.
const ROUND: Duration = Duration::from_millis(100);
const MOST_RUNS_IN_A_ROUND: usize = 200;

/// A program that has had so many runs on each side is too short to be timed any better.
const MOST_RUNS: usize = 10_000;

/// Times have settled with these margins: the total's, its delta's, and that of each of the hottest functions that is not known to differ.
const TOTAL_MARGIN: f64 = 0.015;
const DELTA_MARGIN: f64 = 0.01;
const FUNCTION_MARGIN: f64 = 0.025;
const HOTTEST: usize = 10;

/// A function with less of the time is not waited for.
const SMALLEST_SHARE: f64 = 0.01;

#[derive(Clone, Copy)]
pub enum Extent {
    /// So many rounds, of one run on each side.
    Runs(u16),
    /// Until the times settle, or this much has passed since then.
    Until(Instant, Duration),
}

/// What was measured under one setting.
pub struct Side {
    pub counts: Counts,
    sizes: BTreeMap<u32, Size>,
    executed: BTreeMap<u32, u64>,
    /// For each round, the seconds of a run and of compiling, by function.
    rounds: Vec<[BTreeMap<u32, f64>; 2]>,
    samples: BTreeMap<u32, u64>,
    /// Of all runs, in compiled code or not.
    all_samples: u64,
}

pub struct Measured {
    pub sides: [Side; 2],
    pub tier: Tier,
    /// Those that have code on either side.
    indices: Vec<u32>,
    /// On each side.
    pub runs: usize,
    pub ran_out_of_time: bool,
}

impl Measured {
    /// The sizes and the counts.
    pub fn count(replay: &Replay, configs: &[Config; 2]) -> Result<Self> {
        let side = |config| -> Result<(Tier, Side)> {
            let trial = Trial::new(&replay.module, config)?;
            let counts = inspect::count(&replay.module, config, |module| replay.run(module))?;
            let (mut executed, (rounds, samples, all_samples)) = (BTreeMap::new(), Default::default());
            counts.work.iter().for_each(|work| *executed.entry(work.function).or_default() += work.amount);
            Ok((trial.tier(), Side { counts, sizes: trial.sizes(), executed, rounds, samples, all_samples }))
        };
        let ((tier, first), (_, second)) = (side(&configs[0])?, side(&configs[1])?);
        let indices = first.sizes.keys().chain(second.sizes.keys()).copied().collect::<BTreeSet<_>>();
        Ok(Self {
            sides: [first, second],
            tier,
            indices: indices.into_iter().collect(),
            runs: 0,
            ran_out_of_time: false,
        })
    }

    pub fn time(&mut self, replay: &Replay, configs: &[Config; 2], extent: Extent) -> Result<()> {
        let (mut progress, mut runs) = (ProgressLine::new("timing both sides".into()), 1);
        for round in 1.. {
            let start = Instant::now();
            let compiling = self.round(replay, configs, runs)?;
            let took = start.elapsed();
            let is_done = match extent {
                Extent::Runs(wanted) => {
                    progress.show(round, wanted.into());
                    round >= wanted.into()
                }
                Extent::Until(since, allowed) => {
                    progress.show_time(since.elapsed(), allowed);
                    let wanted = ROUND.max(2 * compiling).div_duration_f64(took - compiling) * runs as f64;
                    let is_enough = round >= FEWEST_ROUNDS && (self.runs >= MOST_RUNS || self.has_settled());
                    runs = (wanted.round() as usize).clamp(1, MOST_RUNS_IN_A_ROUND);
                    self.ran_out_of_time = !is_enough && since.elapsed() + took > allowed;
                    is_enough || self.ran_out_of_time
                }
            };
            if round >= 2 && (is_done || self.indices.is_empty()) {
                break;
            }
        }
        Ok(())
    }

    /// Gives how long compiling took.
    fn round(&mut self, replay: &Replay, configs: &[Config; 2], runs: usize) -> Result<Duration> {
        let (start, first) = (Instant::now(), self.sides[0].rounds.len() % 2);
        let trial = |side: usize| Trial::new(&replay.module, &configs[side]);
        let mut trials = [trial(first)?, trial(1 - first)?];
        trials.rotate_left(first);
        let (compiling, mut times) = (start.elapsed(), [BTreeMap::new(), BTreeMap::new()]);
        for side in (first..first + runs).flat_map(|run| [run % 2, 1 - run % 2]) {
            let timing = trials[side].time(|module| replay.run(module))?;
            let own = &mut self.sides[side];
            own.all_samples += timing.samples;
            for Work { function, amount, .. } in timing.work {
                let share = amount as f64 / timing.samples as f64;
                *times[side].entry(function).or_default() += share * timing.time.as_secs_f64() / runs as f64;
                *own.samples.entry(function).or_default() += amount;
            }
        }
        for ((side, trial), times) in self.sides.iter_mut().zip(trials).zip(times) {
            let compiled =
                trial.sizes().into_iter().map(|(function, size)| (function, size.compile_time.as_secs_f64()));
            side.rounds.push([times, compiled.collect()]);
        }
        self.runs += runs;
        Ok(compiling)
    }

    fn has_settled(&self) -> bool {
        let total = self.timed(0, &self.indices);
        let is_within = |delta: Delta, wanted| delta.margin().is_some_and(|margin| margin <= wanted);
        let samples = |index: &u32| self.sides.iter().filter_map(|side| side.samples.get(index)).sum::<u64>();
        let (mut hottest, all) = (self.indices.clone(), self.indices.iter().map(samples).sum::<u64>());
        hottest.sort_by_key(|index| Reverse(samples(index)));
        let matter = hottest.iter().take(HOTTEST).filter(|index| samples(index) as f64 >= SMALLEST_SHARE * all as f64);
        let mut deltas = matter.map(|&index| self.timed(0, &[index]).delta);
        is_within(total.delta, DELTA_MARGIN)
            && total.sides.iter().all(|figure| figure.spread <= TOTAL_MARGIN * figure.value)
            && deltas.all(|delta| delta.is_different() || is_within(delta, FUNCTION_MARGIN))
    }

    /// The time of running (0) or compiling (1) some functions.
    fn timed(&self, which: usize, indices: &[u32]) -> Compared {
        let [first, second] = self.sides.each_ref().map(|side| Series {
            values: side.rounds.iter().map(|round| sum(&round[which], indices, |&seconds| seconds)).collect(),
            samples: (which == 0).then(|| sum(&side.samples, indices, |&samples| samples as f64) as u64),
        });
        Compared { sides: [first.figure(), second.figure()], delta: Delta::paired([&first, &second]) }
    }

    /// The sums for some of the [functions](Self::functions).
    pub fn figures(&self, positions: &[usize]) -> Figures {
        let indices: Vec<u32> = positions.iter().map(|&position| self.indices[position]).collect();
        let exact =
            |of: &dyn Fn(&Side) -> f64| Compared::unpaired(self.sides.each_ref().map(|side| Figure::exact(of(side))));
        Metric::ALL.map(|metric| {
            Some(match metric {
                Metric::Size => exact(&|side| sum(&side.sizes, &indices, |size| size.code_bytes as f64)),
                Metric::Instructions => exact(&|side| sum(&side.sizes, &indices, |size| size.instructions as f64)),
                Metric::Executed => exact(&|side| sum(&side.executed, &indices, |&count| count as f64)),
                Metric::Time => self.timed(0, &indices),
                Metric::Compile => self.timed(1, &indices),
            })
        })
    }

    pub fn functions(&self, module: &Module) -> Vec<Function> {
        let names: BTreeMap<_, _> = inspect::functions(module).collect();
        let hosts = |side: &Side, index: u32| {
            let is_inlined = |work: &&Work| work.function == index && work.within != index;
            let mut hosts: Vec<&Work> = side.counts.work.iter().filter(is_inlined).collect();
            hosts.sort_by_key(|work| Reverse(work.amount));
            hosts.into_iter().map(|work| (work.within, inspect::label(module, work.within))).collect()
        };
        let function = |(&index, source): (&u32, _)| Function {
            index,
            name: names[&index].map(String::from),
            label: inspect::label(module, index),
            source,
            inlined_into: self.sides.each_ref().map(|side| hosts(side, index)),
        };
        self.indices.iter().zip(inspect::sources(module, &self.indices)).map(function).collect()
    }

    /// The part of the first side's time that no row has.
    pub fn share_outside(&self) -> f64 {
        let side = &self.sides[0];
        (side.all_samples - side.samples.values().sum::<u64>()) as f64 / side.all_samples.max(1) as f64
    }
}

fn sum<T>(values: &BTreeMap<u32, T>, indices: &[u32], of: impl Fn(&T) -> f64) -> f64 {
    indices.iter().filter_map(|index| values.get(index)).map(of).fold(0.0, |sum, value| sum + value)
}

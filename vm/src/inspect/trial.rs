//! Measures the hot functions of a module: their sizes, the time that they take, and the instructions that they run.
//!
//! Each instruction belongs to the function that it came from, whether or not that was inlined.

use std::cell::Cell;
use std::collections::BTreeMap;
use std::io::ErrorKind;
use std::time::Duration;

use patchpoint_optimizer::ir::Position;

use super::rerun::{Compiled, again, compile_as_before};
use crate::code::Version;
use crate::sys::{Interrupted, Sampler, thread_time};
use crate::tiering::Counted;
use crate::{Config, Module, Result, Tier};

/// A module whose hot functions are compiled for the highest tier of some settings. None changes tier, so all runs of one program do the same
/// work in the same functions.
pub struct Trial {
    module: Module,
    tier: Tier,
    compiled: Compiled,
    /// In the order of their addresses.
    pieces: Vec<Piece>,
}

/// Neighbouring instructions that came from one function.
struct Piece {
    start: usize,
    end: usize,
    function: u32,
    within: u32,
    instructions: usize,
}

/// What a function takes, in its own code and wherever it was inlined.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Size {
    /// The bytes of code.
    pub code_bytes: usize,
    /// The instructions.
    pub instructions: usize,
    /// The thread's time for compiling its own code, with all that was inlined there.
    pub compile_time: Duration,
}

/// Some samples, or instructions that ran.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Work {
    /// The function that they came from.
    pub function: u32,
    /// The function whose code has them, which is another if they were inlined.
    pub within: u32,
    /// How many there are.
    pub amount: u64,
}

/// The time of one run.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Timing {
    /// For how long the thread had a processor.
    pub time: Duration,
    /// How often it was sampled, about every [`Timing::PERIOD`]. That needs Linux on x86-64 or AArch64.
    pub samples: u64,
    /// The samples that were in compiled code. The others were in the host, the runtime or tier 0.
    pub work: Vec<Work>,
}

impl Timing {
    /// The time between two samples.
    pub const PERIOD: Duration = Duration::from_micros(100);
}

/// The instructions that one run executed. They are the same in every run.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Counts {
    /// By where they came from.
    pub work: Vec<Work>,
    /// For the code of each function, how often each instruction ran, as [`Listing::set_counts`](super::Listing::set_counts) takes that.
    pub instructions: BTreeMap<u32, Vec<u64>>,
}

impl Trial {
    /// Compiles the functions that were hot in `earlier`, by its profile.
    pub fn new(earlier: &Module, config: &Config) -> Result<Self> {
        let (module, tiering) = again(earlier, config, Counted::None)?;
        let (compiled, mut pieces) = (compile_as_before(&tiering, None)?, Vec::<Piece>::new());
        for (&within, (version, _)) in &compiled {
            let (first, map) = (pieces.len(), version.map());
            for (offset, function) in owners(within, version) {
                let start = if pieces.len() == first { map.start } else { map.start + offset as usize };
                match pieces[first..].last_mut() {
                    Some(last) if last.function == function => last.instructions += 1,
                    last => {
                        last.into_iter().for_each(|last| last.end = start);
                        pieces.push(Piece { start, end: map.start + map.length, function, within, instructions: 1 });
                    }
                }
            }
        }
        pieces.sort_by_key(|piece| piece.start);
        Ok(Self { module, tier: tiering.policy.max_tier, compiled, pieces })
    }

    /// The tier of its code.
    pub fn tier(&self) -> Tier {
        self.tier
    }

    /// Of each function that has code anywhere, by its index.
    pub fn sizes(&self) -> BTreeMap<u32, Size> {
        let new = |(&function, &(_, compile_time)): (&u32, &(Version, Duration))| {
            (function, Size { compile_time, ..Size::default() })
        };
        let mut sizes: BTreeMap<u32, Size> = self.compiled.iter().map(new).collect();
        for piece in &self.pieces {
            let size = sizes.entry(piece.function).or_default();
            size.code_bytes += piece.end - piece.start;
            size.instructions += piece.instructions;
        }
        sizes
    }

    /// Lets `run` use the module that has this code, on this thread. It takes the signal `SIGPROF` while it lasts.
    pub fn time(&self, run: impl FnOnce(&Module) -> Result<()>) -> Result<Timing> {
        let (counts, samples) = (vec![Cell::new(0); self.pieces.len()], Cell::new(0));
        let find = |address: usize| {
            let position = self.pieces.partition_point(|piece| piece.start <= address).checked_sub(1)?;
            (address <= self.pieces[position].end).then(|| &counts[position])
        };
        let look = |thread: &Interrupted| {
            let count = match self.tier {
                Tier::Native => find(thread.pc),
                _ => thread.instruction_pointers.into_iter().find_map(find),
            };
            count.into_iter().chain([&samples]).for_each(|count| count.update(|count| count + 1));
        };
        // SAFETY: it only reads the pieces and adds to the counts, which nothing else touches until it is dropped.
        let sampler = match unsafe { Sampler::start(Timing::PERIOD, &look) } {
            Err(error) if error.kind() == ErrorKind::Unsupported => None,
            sampler => Some(sampler?),
        };
        let start = thread_time();
        run(&self.module)?;
        let time = thread_time() - start;
        drop(sampler);
        let work =
            sum(self.pieces.iter().zip(&counts).map(|(piece, count)| (piece.function, piece.within, count.get())));
        Ok(Timing { time, samples: samples.get(), work })
    }
}

/// Compiles as a [`Trial`] does, but code that counts, and lets `run` use the module that has it.
pub fn count(earlier: &Module, config: &Config, run: impl FnOnce(&Module) -> Result<()>) -> Result<Counts> {
    let (module, tiering) = again(earlier, config, Counted::All)?;
    let compiled = compile_as_before(&tiering, None)?;
    run(&module)?;
    let instructions: BTreeMap<u32, Vec<u64>> =
        compiled.iter().map(|(&function, (version, _))| (function, version.counts())).collect();
    let work = compiled.iter().flat_map(|(&within, (version, _))| {
        owners(within, version)
            .zip(&instructions[&within])
            .map(move |((_, function), &count)| (function, within, count))
    });
    Ok(Counts { work: sum(work), instructions })
}

/// The same for one function in one tier, hot or not. It is inlined nowhere, so its own code takes all its calls.
pub fn count_function(
    earlier: &Module,
    config: &Config,
    function: u32,
    tier: Tier,
    run: impl FnOnce(&Module) -> Result<()>,
) -> Result<Option<Vec<u64>>> {
    let (module, tiering) = again(earlier, config, Counted::Only(function))?;
    let is_possible =
        tiering.code.own_function(function).is_some() && tier > Tier::Stack && tier <= tiering.policy.max_tier;
    let compiled = if is_possible { compile_as_before(&tiering, Some((function, tier)))? } else { Compiled::new() };
    compiled.get(&function).map(|(version, _)| run(&module).map(|()| version.counts())).transpose()
}

/// A byte of each instruction in the code of a function, and the function that it came from.
fn owners(within: u32, version: &Version) -> impl Iterator<Item = (u32, u32)> {
    let mut last = within;
    version.origins().into_iter().map(move |(offset, position)| {
        if position != Position::default() {
            last = position.inlined.checked_sub(1).map_or(within, |call| version.map().inlined[call as usize].function);
        }
        (offset, last)
    })
}

fn sum(parts: impl Iterator<Item = (u32, u32, u64)>) -> Vec<Work> {
    let mut sums = BTreeMap::<_, u64>::new();
    parts
        .filter(|part| part.2 > 0)
        .for_each(|(function, within, amount)| *sums.entry((function, within)).or_default() += amount);
    sums.into_iter().map(|((function, within), amount)| Work { function, within, amount }).collect()
}

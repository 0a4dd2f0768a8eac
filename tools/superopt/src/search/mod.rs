//! The search for a cheaper program.
//!
//! Each of the three searches makes *attempts*: it looks for a cheaper replacement, of one length, for one window of the
//! best program so far. The whole program is a window too. Attempts go in rounds, each with longer replacements and more
//! time than the last, and start over whenever the best program changes. In cooperative mode each search has a thread.

mod enumerative;
mod problem;
mod space;
mod stochastic;
mod symbolic;

use std::ops::Range;
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, AtomicU32, Ordering::Relaxed};
use std::time::{Duration, Instant};

use fastrand::Rng;
use hashbrown::HashSet;

use self::problem::Problem;
use crate::Result;
use crate::effects::liveness;
use crate::equivalence::Input;
use crate::isa::{Inst, Isa, UNIT};
use crate::solver::{Limit, Solver};

/// The test inputs that there are before any counterexample.
const SAMPLES: usize = 200;

/// The longest replacement that a systematic search tries.
const LONGEST_SYSTEMATIC: usize = 6;

/// A way to search.
#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum Search {
    /// The solver fills in a sketch
    Symbolic,
    /// Random mutations, accepted by cost and wrong bits
    Stochastic,
    /// Forward and backward to meet in the middle, at 4 bits and then widened
    Enumerative,
    /// All three, on threads that share the best so far
    Cooperative,
}

/// How to search, and for how long.
#[derive(Clone, Copy)]
pub struct Options<'o> {
    /// Which search.
    pub search: Search,
    /// When to stop at the latest.
    pub time: Duration,
    /// For test inputs and mutations.
    pub seed: u64,
    /// Stop once there are no more instructions than this.
    pub target: Option<usize>,
    /// Try no replacement that is longer.
    pub longest: usize,
    /// Whether a systematic search replaces only the whole program, and no smaller window.
    pub is_whole: bool,
    /// Whether a replacement may use the opcode with this index.
    pub allows: &'o (dyn Fn(usize) -> bool + Sync),
    /// Is told of each better program, and of who found it.
    pub progress: &'o (dyn Fn(Search, &[Inst]) + Sync),
}

impl Options<'_> {
    /// Nothing but a search and its time.
    pub fn new(search: Search, time: Duration) -> Self {
        Self {
            search,
            time,
            seed: 0,
            target: None,
            longest: usize::MAX,
            is_whole: false,
            allows: &|_| true,
            progress: &|_, _| (),
        }
    }
}

/// The cheapest program that was found and proved to leave the `live_out` bits, memory and traps as `original` does.
pub fn optimize(
    isa: &impl Isa,
    original: &[Inst],
    live_out: &[u64],
    options: Options,
    solver: &mut Solver,
) -> Result<Vec<Inst>> {
    let shared = Shared {
        isa,
        original,
        live_out,
        options,
        deadline: Instant::now() + options.time,
        best: Mutex::new(original.to_vec()),
        cost: AtomicU32::new(isa.cost(original)),
        inputs: Mutex::new(Input::samples(isa, original, SAMPLES, &mut Rng::with_seed(options.seed))),
        exhausted: AtomicU32::new(0),
        is_over: AtomicBool::new(options.target.is_some_and(|target| original.len() <= target)),
    };
    if options.search == Search::Cooperative {
        std::thread::scope(|scope| {
            let shared = &shared;
            let others = [Search::Symbolic, Search::Stochastic]
                .map(|search| scope.spawn(move || shared.work(search, &mut Solver::default())));
            let own = shared.work(Search::Enumerative, solver);
            others.into_iter().try_for_each(|thread| thread.join().expect("a search does not panic")).and(own)
        })?;
    } else {
        shared.work(options.search, solver)?;
    }
    Ok(shared.best.into_inner().expect("a search does not panic"))
}

/// How an attempt ended.
enum Attempt {
    /// With a replacement that is cheaper, and proved.
    Found(Vec<Inst>),
    /// This search will never find one.
    Exhausted,
    /// It might with more time.
    Unfinished,
}

struct Shared<'s, I> {
    isa: &'s I,
    original: &'s [Inst],
    live_out: &'s [u64],
    options: Options<'s>,
    deadline: Instant,
    best: Mutex<Vec<Inst>>,
    /// Of the best program. It tells one from the next.
    cost: AtomicU32,
    /// The test inputs, which every counterexample joins.
    inputs: Mutex<Vec<Input>>,
    /// How many searches have nothing left to try.
    exhausted: AtomicU32,
    is_over: AtomicBool,
}

/// What one search keeps from attempt to attempt.
struct Worker<'w> {
    search: Search,
    solver: &'w mut Solver,
    random: Rng,
    /// Each length that was exhausted, with the window and its context unless that was the whole program.
    done: HashSet<(usize, Option<Context>)>,
}

/// A window with what is before it, where it starts, and what is live after it.
type Context = (Vec<Inst>, usize, Vec<u64>);

impl<I: Isa> Shared<'_, I> {
    fn is_over(&self) -> bool {
        self.is_over.load(Relaxed) || Instant::now() >= self.deadline
    }

    fn work(&self, search: Search, solver: &mut Solver) -> Result<()> {
        let mut worker = Worker { search, solver, random: Rng::with_seed(!self.options.seed), done: HashSet::new() };
        while !self.is_over() {
            let best = self.best.lock().unwrap().clone();
            let is_current = || self.cost.load(Relaxed) == self.isa.cost(&best) && !self.is_over();
            self.improve(&mut worker, &best, &is_current).inspect_err(|_| self.is_over.store(true, Relaxed))?;
            if is_current() {
                // The stochastic search is never done, but has little hope once both others are.
                if self.exhausted.fetch_add(1, Relaxed) == 1 || self.options.search != Search::Cooperative {
                    self.is_over.store(true, Relaxed);
                }
                while is_current() {
                    std::thread::sleep(Duration::from_millis(10));
                }
                self.exhausted.fetch_sub(1, Relaxed);
            }
        }
        Ok(())
    }

    /// Makes attempts while `best` is the best, and there are any to make.
    fn improve(&self, worker: &mut Worker, best: &[Inst], is_current: &dyn Fn() -> bool) -> Result<()> {
        let live = liveness(self.isa, best, self.live_out);
        for round in 0.. {
            let mut is_unfinished = round < LONGEST_SYSTEMATIC.min(self.options.longest) && !best.is_empty();
            for (window, length, time) in self.plan(worker, best, round) {
                if !is_current() {
                    return Ok(());
                }
                let is_whole = window.len() == best.len();
                let context =
                    (!is_whole).then(|| (best[..window.end].to_vec(), window.start, live[window.end].clone()));
                let key = (length, context);
                if worker.done.contains(&key) {
                    continue;
                }
                // What would replace the whole program is worth finding for as long as it would be the best.
                let is_worthwhile = || length as u32 * UNIT < self.cost.load(Relaxed) && !self.is_over();
                let is_lasting = is_whole && worker.search != Search::Stochastic;
                let is_cancelled = || !(is_current() || is_lasting && is_worthwhile());
                let limit = Limit { deadline: self.deadline, is_cancelled: &is_cancelled };
                let mut problem =
                    Problem::new(self, best, window.clone(), &live[window.end], worker.solver, limit, time);
                let attempt = match worker.search {
                    Search::Symbolic => symbolic::attempt(&mut problem, length, &mut worker.random)?,
                    Search::Stochastic => stochastic::attempt(&mut problem, length, &mut worker.random)?,
                    _ => enumerative::attempt(&mut problem, length, &mut worker.random)?,
                };
                match attempt {
                    Attempt::Found(found) => {
                        self.offer(worker.search, [&best[..window.start], &found, &best[window.end..]].concat());
                    }
                    Attempt::Exhausted => _ = worker.done.insert(key),
                    Attempt::Unfinished => is_unfinished = true,
                }
            }
            if !is_unfinished {
                break;
            }
        }
        Ok(())
    }

    /// The attempts of a round: each a window, the length of its replacement, and a time.
    fn plan(&self, worker: &mut Worker, best: &[Inst], round: usize) -> Vec<(Range<usize>, usize, Duration)> {
        let whole = best.len();
        let longest = |window: &Range<usize>| {
            let cost = self.isa.cost(&best[window.clone()]);
            // One instruction may be cheaper than a unit.
            (cost.saturating_sub(1) / UNIT).max(cost.min(1)).min(self.options.longest as u32) as usize
        };
        if worker.search == Search::Stochastic {
            let mut anywhere = |size: usize| {
                let start = worker.random.usize(..whole - size + 1);
                start..start + size
            };
            let windows = [2, 3, 2, 3, 4, 3, 4, 5, 6, whole].map(|size| anywhere(size.min(whole)));
            let time = |size: usize| Duration::from_millis((size.min(8).pow(2) * (2 + round.min(20) / 2)) as u64);
            let attempt = |window: Range<usize>| {
                (window.clone(), (longest(&window) + 1).min(self.options.longest), time(window.len()))
            };
            return windows.into_iter().filter(|window| !window.is_empty()).map(attempt).collect();
        }
        let time = Duration::from_millis(500 << round.min(20));
        let mut attempts = Vec::new();
        for length in 0..=round.min(LONGEST_SYSTEMATIC).min(self.options.longest) {
            let sizes = (length.max(1)..=length + 3).rev().filter(|&size| size < whole && !self.options.is_whole);
            let windows = sizes.flat_map(|size| (0..=whole - size).map(move |start| start..start + size));
            let windows = std::iter::once(0..whole).chain(windows).filter(|it| !it.is_empty() && length <= longest(it));
            attempts.extend(windows.map(|window| (window, length, time)));
        }
        attempts
    }

    fn offer(&self, finder: Search, program: Vec<Inst>) {
        let (mut best, cost) = (self.best.lock().unwrap(), self.isa.cost(&program));
        if cost < self.cost.load(Relaxed) {
            (self.options.progress)(finder, &program);
            self.is_over.fetch_or(self.options.target.is_some_and(|target| program.len() <= target), Relaxed);
            self.cost.store(cost, Relaxed);
            *best = program;
        }
    }
}

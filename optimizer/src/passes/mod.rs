//! The pipeline: one table of passes, the order in which they run, and the wrapper around each.
//!
//! Passes that copy blocks or add edges run outside SSA, where that needs no care for phis. The rest run in *rounds*,
//! which are the same with SSA and without.

mod algebra;
mod choices;
mod coalescing;
mod conditions;
mod constants;
mod context;
mod copies;
mod dead_code;
mod duplicate;
mod exits;
mod fork;
mod hoisting;
mod indirect;
mod inlining;
mod loads;
mod merging;
mod numbering;
mod peeling;
mod phis;
mod private;
mod ranges;
mod selectors;
mod simplification;
mod sinking;
mod stores;
mod targets;
mod threading;
mod vectorizer;
mod walk;
mod zeros;

#[cfg(feature = "x64")]
pub(crate) use algebra::index;
pub use algebra::rules;
use context::Context;

use crate::ir::Function;
use crate::{Error, Job, Options, Statistics, Target};

/// The passes of one round.
const ROUND: &[&Pass] = &[CONSTANTS, COPIES, RANGES, LOADS, ALGEBRA, NUMBERING, PHIS, HOISTING, STORES, DEAD_CODE];

/// A round that decided one branch for each so many blocks is followed by another.
const BLOCKS_PER_DECISION: usize = 12;

const MOST_ROUNDS: u32 = 3;

/// So many rounds may each turn cells into variables, and be followed by another for that.
const MOST_CELL_ROUNDS: u32 = 4;

/// A function with more instructions than this is first made smaller without SSA.
const HUGE: usize = 50_000;

/// Runs the pipeline. For bytecode the result is out of SSA: it has no phis and no fixed versions. For native code it is
/// in SSA, but for the variables that handlers read.
pub fn optimize(function: &mut Function, job: &Job) -> Result<Statistics, Error> {
    let mut context = Context::new(function, job)?;
    context.run(function, &[PRIVATE, INLINING, THREADING, MERGING, SELECTORS, EXITS, PEELING])?;
    if job.options.ssa && function.size() > HUGE {
        context.run(function, &[COPIES, ALGEBRA, DEAD_CODE, THREADING, MERGING])?;
    }
    for round in 1.. {
        context.run(function, &[CONDITIONS, SSA])?;
        let blocks = function.blocks.len();
        let decided = context.run(function, ROUND)?;
        if round <= MOST_CELL_ROUNDS {
            context.run(function, &[INDIRECT])?;
        }
        let has_decided = round < MOST_ROUNDS && decided >= 2 && decided * BLOCKS_PER_DECISION >= blocks;
        if !context.was_asked_for_ssa() && !has_decided {
            break;
        }
        context.leave_ssa(function)?;
        context.run(function, &[THREADING, MERGING])?;
    }
    if job.target == Target::Native {
        context.run(function, &[THREADING, MERGING])?;
        if context.run(function, &[CHOICES])? > 0 {
            context.run(function, &[MERGING])?;
        }
        context.run(function, &[VECTORIZER])?;
        context.build_ssa_for_allocation(function)?;
    } else {
        context.run(function, &[SINKING, ZEROS])?;
        context.leave_ssa(function)?;
        context.run(function, &[COALESCING, THREADING, MERGING])?;
    }
    Ok(context.statistics(function))
}

/// Runs just the passes with these names, in this order, on a function that may be in SSA already. `leave-ssa` is a
/// name too.
pub fn run(function: &mut Function, job: &Job, names: &[&str]) -> Result<Statistics, Error> {
    let mut context = Context::new(function, job)?;
    for &name in names {
        match all().find(|pass| pass.name == name) {
            Some(pass) => context.run(function, &[pass]).map(drop)?,
            None if name == context::LEAVE_SSA => context.leave_ssa(function)?,
            None => return Err(Error::Broken(format!("there is no pass named {name}"))),
        }
    }
    Ok(context.statistics(function))
}

/// A pass, as users see it.
pub struct Pass {
    /// The name by which it is switched off, timed and dumped.
    pub name: &'static str,
    /// The lowest level at which it runs.
    pub level: u8,
    /// What it does, in a line.
    pub summary: &'static str,
    work: Work,
}

impl Pass {
    /// Whether these options ask for it.
    pub fn is_on(&self, options: &Options) -> bool {
        self.level <= options.level && !options.disabled.iter().any(|name| name == self.name)
    }
}

/// When a pass can run, and its entry point.
#[derive(Clone, Copy)]
enum Work {
    Always(Run),
    InSsa(Run),
    OutsideSsa(Run),
    /// Neighbours of this kind share one walk.
    InWalk,
    BuildSsa,
    /// A back end, or another pass, asks whether it is on.
    BackEnd,
}

type Run = fn(&mut Function, &Context) -> Result<Outcome, Error>;

/// What a pass tells the wrapper. If edges changed, that puts the blocks in order again and forgets their dominators.
struct Outcome {
    changed_edges: usize,
    /// Whether the only change is that some blocks were passed over, and have no predecessor left.
    keeps_order: bool,
}

impl Outcome {
    const SAME_EDGES: Self = Self::changed(0);

    const fn changed(changed_edges: usize) -> Self {
        Self { changed_edges, keeps_order: false }
    }

    const fn contracted(changed_edges: usize) -> Self {
        Self { changed_edges, keeps_order: true }
    }
}

macro_rules! passes {
    ($($pass:ident: $name:literal, $level:literal, $work:expr, $summary:literal;)*) => {
        $(const $pass: &Pass = {
            use Work::*;
            &Pass { name: $name, level: $level, summary: $summary, work: $work }
        };)*

        /// Every pass that can be switched off, in order.
        pub fn all() -> impl Iterator<Item = &'static Pass> {
            [$($pass),*].into_iter()
        }
    };
}

passes! {
    PRIVATE: "private-cells", 6, OutsideSsa(private::run), "allocates again the cells that only a patchpoint's frame reaches";
    INLINING: "inlining", 6, OutsideSsa(inlining::run), "takes in small callees that are called often";
    THREADING: "jump-threading", 1, Always(threading::run), "sends edges past the blocks that only jump";
    MERGING: "block-merging", 1, Always(merging::run), "joins a block to its only predecessor";
    SELECTORS: "selector-jumps", 2, OutsideSsa(selectors::run), "sends edges past a switch whose selector they set";
    EXITS: "early-exits", 6, OutsideSsa(exits::run), "returns at once in place of a jump to a return";
    PEELING: "peeling", 6, OutsideSsa(peeling::run), "does the first turn of a loop over objects ahead, with its checks";
    CONDITIONS: "known-conditions", 2, OutsideSsa(conditions::run), "sends edges past a branch that they decide";
    SSA: "ssa", 2, BuildSsa, "builds pruned SSA, and gives each web of versions its kind";
    CONSTANTS: "constant-propagation", 5, InSsa(constants::run), "finds constants through phis, and edges never taken";
    COPIES: "copy-propagation", 4, InWalk, "reads an original, or a constant, in place of its copy";
    RANGES: "ranges", 6, InWalk, "drops masks, extensions, tests, checks and clamps by known bits and bounds";
    LOADS: "load-elimination", 6, InWalk, "reuses what was loaded from a place or stored there";
    ALGEBRA: "algebra", 5, InWalk, "folds constants and applies the algebraic rules";
    NUMBERING: "value-numbering", 6, InWalk, "reuses results, and tests that a branch has decided";
    PHIS: "trivial-phis", 2, InSsa(phis::run), "removes the phis that choose nothing, or that repeat another";
    HOISTING: "hoisting", 6, InSsa(hoisting::run), "moves invariant code out of loops";
    STORES: "dead-stores", 6, Always(stores::run), "removes stores that are overwritten before they can be seen";
    DEAD_CODE: "dead-code", 4, Always(dead_code::run), "removes what nothing needs, such as the zeroing of locals";
    INDIRECT: "indirect-variables", 6, InSsa(indirect::run), "turns a cell whose address is gone into variables";
    CHOICES: "choices", 6, InSsa(choices::run), "picks a conditional move or a branch, by predictability";
    VECTORIZER: "vectorization", 6, InSsa(vectorizer::run), "runs loops on AVX2 vectors, or unrolls their reductions";
    SINKING: "sinking", 6, Always(sinking::run), "repeats a sum or a test in each instruction that can take it in";
    ZEROS: "known-zeros", 6, InSsa(zeros::run), "passes on a condition that is zero in place of the constant";
    COALESCING: "coalescing", 4, OutsideSsa(coalescing::run), "gives both sides of a copy one place";
    FOUND_RULES: "found-rules", 5, BackEnd, "adds the rules that the superoptimizer found to algebra and selection";
    SLOTS: "slots", 1, BackEnd, "shares the slots of a bytecode frame, by liveness";
    FUSION: "fusion", 1, BackEnd, "joins neighbouring bytecode instructions into one";
    SEQUENCES: "superinstructions", 1, BackEnd, "runs common sequences of bytecode instructions in one handler";
    REGISTERS: "register-allocation", 3, BackEnd, "keeps the values of native code in registers";
}

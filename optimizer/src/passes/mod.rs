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
mod old_values;
mod packing;
mod peeling;
mod phis;
mod prepare;
mod private;
mod ranges;
mod selectors;
mod shadow;
mod simplification;
mod sinking;
mod stores;
mod targets;
mod threading;
mod vectorizer;
mod walk;
mod zeros;

#[cfg(feature = "native")]
pub(crate) use algebra::index;
pub use algebra::rules;
use context::Context;
use prepare::Preparation;

use crate::analysis::{Frequencies, Loops};
use crate::ir::Function;
use crate::job::{Error, Job, PassOptions, Statistics, Target};
use crate::processor::Processor;

/// The passes of one round.
const ROUND: &[&Pass] = &[CONSTANTS, COPIES, RANGES, LOADS, ALGEBRA, NUMBERING, PHIS, HOISTING, STORES, DEAD_CODE];

/// A round that decided one branch for each so many blocks is followed by another.
const BLOCKS_PER_DECISION: usize = 12;

const MOST_ROUNDS: u32 = 3;

/// So many rounds may each turn boxes into variables, and be followed by another for that.
const MOST_BOX_ROUNDS: u32 = 4;

/// A function with more instructions than this is first made smaller without SSA.
const HUGE: usize = 50_000;

/// Runs the pipeline. For bytecode the result is out of SSA: it has no phis and no fixed versions. For native code it is
/// in SSA, but for the variables that handlers read. Loops are vectorized only for a `processor`.
pub fn optimize(function: &mut Function, job: &Job, processor: Option<&Processor>) -> Result<Statistics, Error> {
    let mut context = Context::new(function, job, processor)?;
    context.run(function, &[PRIVATE, INLINING, THREADING, MERGING, SELECTORS, EXITS, PEELING])?;
    if job.options.ssa && function.size() > HUGE {
        context.run(function, &[COPIES, ALGEBRA, DEAD_CODE, THREADING, MERGING])?;
    }
    for round in 1.. {
        context.run(function, &[CONDITIONS, SSA])?;
        let blocks = function.blocks.len();
        let decided = context.run(function, ROUND)?;
        if round <= MOST_BOX_ROUNDS {
            context.run(function, &[INDIRECT])?;
        }
        if round == 1 {
            context.run(function, &[SHADOW])?;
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
        context.run(function, &[VECTORIZER, PACKING])?;
        context.build_ssa_for_allocation(function)?;
    } else {
        context.run(function, &[SINKING, ZEROS])?;
        context.leave_ssa(function)?;
        context.run(function, &[OLD_VALUES, COALESCING, THREADING, MERGING])?;
    }
    Ok(context.statistics(function))
}

/// The rest of the pipeline for native code, after which the function is lowered. Gives its loops and frequencies.
pub fn prepare(function: &mut Function, job: &Job, processor: &Processor) -> Result<(Loops, Frequencies), Error> {
    let (mut context, preparation) = (Context::in_free_ssa(job), Preparation::new(function, job, processor));
    for pass in [BARRIERS, DEMOTION, LOWERING, REMATERIALIZATION, SCHEDULING, COUNTERS, NEARBY] {
        context.prepare(function, pass, &preparation)?;
    }
    Ok((preparation.loops, preparation.frequencies))
}

/// Runs just the passes with these names, in this order, on a function that may be in SSA already. `leave-ssa` is a
/// name too.
pub fn run(function: &mut Function, job: &Job, processor: &Processor, names: &[&str]) -> Result<Statistics, Error> {
    let mut context = Context::new(function, job, Some(processor))?;
    for &name in names {
        match all().find(|pass| pass.name == name) {
            Some(pass @ Pass { work: Work::Preparing(_) | Work::Required(_), .. }) => {
                context.prepare(function, pass, &Preparation::new(function, job, processor))?;
            }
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
    /// Whether it builds SSA, needs it, or sees beyond one block by it.
    pub fn uses_ssa(&self) -> bool {
        matches!(self.work, Work::BuildSsa | Work::InSsa(_) | Work::InWalk)
    }

    /// Whether these options ask for it.
    pub fn is_on(&self, options: &PassOptions) -> bool {
        self.level <= options.level && !options.disabled.iter().any(|name| name == self.name)
    }
}

impl PassOptions {
    /// Whether the pass with this name, one of [`all`], is on.
    pub fn runs(&self, name: &str) -> bool {
        all().find(|pass| pass.name == name).expect("the pass is in the table").is_on(self)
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
    /// It prepares native code for instruction selection.
    Preparing(Prepare),
    /// The same, and selection needs it. It asks whether it is on, and if not does the least that it can.
    Required(Prepare),
    /// The decoder, a back end or another pass asks whether it is on.
    BackEnd,
}

type Run = fn(&mut Function, &Context) -> Result<Outcome, Error>;
type Prepare = fn(&mut Function, &Preparation);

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
        #[allow(dead_code, non_camel_case_types, clippy::upper_case_acronyms, reason = "it only numbers the passes")]
        enum Position { $($pass),* }

        $(const $pass: &Pass = {
            use Work::*;
            &Pass { name: $name, level: $level, summary: $summary, work: $work }
        };)*

        /// Every pass that can be switched off, in the order in which each first runs.
        pub fn all() -> impl Iterator<Item = &'static Pass> {
            [$($pass),*].into_iter()
        }
    };
}

passes! {
    UNREACHED: "exits", 1, BackEnd, "leaves out the code that has never run, with a way back to tier 0 in its place";
    PRIVATE: "private-cells", 6, OutsideSsa(private::run), "allocates again the boxes that only a patchpoint's frame reaches";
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
    INDIRECT: "indirect-variables", 6, InSsa(indirect::run), "turns a box whose address is gone into variables";
    SHADOW: "shadow-frames", 6, InSsa(shadow::run), "keeps the slots of a frame in linear memory in variables too";
    CHOICES: "choices", 6, InSsa(choices::run), "picks a conditional move or a branch, by predictability";
    VECTORIZER: "vectorization", 6, InSsa(vectorizer::run), "runs loops and searches on vectors, or unrolls them";
    PACKING: "packing", 6, InSsa(packing::run), "does the float operations for neighbouring places on one vector";
    SINKING: "sinking", 6, Always(sinking::run), "repeats a sum or a test in each instruction that can take it in";
    ZEROS: "known-zeros", 6, InSsa(zeros::run), "passes on a condition that is zero in place of the constant";
    OLD_VALUES: "old-values", 6, OutsideSsa(old_values::run), "reaches a pointer's old value from its new one, in place of a copy";
    COALESCING: "coalescing", 4, OutsideSsa(coalescing::run), "gives both sides of a copy one place";
    BARRIERS: "barriers", 0, Required(prepare::barriers::run), "leaves out the collector's write barrier for new objects";
    DEMOTION: "demotion", 0, Preparing(prepare::demotion::run), "keeps the least used values of a huge function in the frame";
    LOWERING: "lowering", 0, Required(prepare::lowering::run), "drops the conversions that change no bit of a register";
    REMATERIALIZATION: "rematerialization", 0, Preparing(prepare::rematerialization::run), "computes a cheap value again where it is seldom used";
    SCHEDULING: "scheduling", 0, Preparing(prepare::scheduling::run), "moves cheap instructions down to their uses";
    COUNTERS: "counter-steps", 0, Preparing(prepare::counters::run), "reads a counter's next value in place of the counter";
    NEARBY: "nearby-addresses", 0, Preparing(prepare::nearby::run), "folds a constant into an address that is close to one accessed before";
    FOUND_RULES: "found-rules", 5, BackEnd, "adds the rules that the superoptimizer found to algebra and selection";
    SLOTS: "slots", 1, BackEnd, "shares the slots of a bytecode frame, by liveness";
    FUSION: "fusion", 1, BackEnd, "joins neighbouring bytecode instructions into one";
    SEQUENCES: "superinstructions", 1, BackEnd, "runs common sequences of bytecode instructions in one handler";
    REGISTERS: "register-allocation", 3, BackEnd, "keeps the values of native code in registers";
}

/// Fails the build unless the table has each first pass before its second. A test holds the pipeline to the table.
macro_rules! order {
    ($($first:ident before $second:ident: $reason:literal;)*) => {
        $(const _: () = assert!((Position::$first as u8) < Position::$second as u8, $reason);)*
    };
}

order! {
    PRIVATE before INLINING: "the slots of a patchpoint are matched in the function as it was decoded";
    INLINING before PEELING: "a loop that still has a call is not peeled";
    MERGING before SELECTORS: "a switch and what computes its selector must be in one block";
    PEELING before SSA: "a copy of a block would need phis";
    CONDITIONS before SSA: "a new edge would need phis";
    SSA before CONSTANTS: "constants are followed through phis";
    RANGES before ALGEBRA: "a signed division is made unsigned before a rule expands it";
    ALGEBRA before NUMBERING: "equal expressions should have one spelling by then";
    NUMBERING before HOISTING: "an invariant should leave its loop only once";
    DEAD_CODE before INDIRECT: "a dead use of an address would keep its box on the heap";
    LOADS before SHADOW: "only the loads that are left show whether another round would pay";
    CHOICES before VECTORIZER: "a body with a branch is not vectorized, and one with a select is";
    HOISTING before VECTORIZER: "no pass that moves or merges loads knows the wide operations";
    VECTORIZER before PACKING: "a loop with both vectors and scalars is not vectorized";
    DEAD_CODE before SINKING: "a dead reader would count as one that needs the value";
    ZEROS before COALESCING: "the copies that it makes are there to be merged";
    VECTORIZER before BARRIERS: "the preparing passes share frequencies, so no edge may change after the first";
    BARRIERS before LOWERING: "an `i31` is told by the conversion that makes it";
    DEMOTION before LOWERING: "the variables that it makes need copies of their own";
    LOWERING before REMATERIALIZATION: "a read of a variable cannot be repeated later";
    REMATERIALIZATION before SCHEDULING: "what was repeated at all its uses is dropped there";
    SCHEDULING before COUNTERS: "a step should first sink below the reads of its counter";
    COUNTERS before NEARBY: "nothing may change which address is accessed first";
}

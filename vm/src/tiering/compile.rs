//! Runs the optimizer on one function, and publishes the result.

use std::cell::RefCell;
use std::panic::{self, AssertUnwindSafe};
use std::sync::Arc;
use std::time::Instant;

use patchpoint_optimizer::wasm::ModuleInfo;
use patchpoint_optimizer::{
    Body, Budget, EnteredAt, Error, Job, Observer, PassOptions, Profile, Program, Statistics, Target, bytecode,
};

use super::function::{Attempt, Progress, Stage};
use super::{Code, Function, Version};
use crate::Tier;
#[cfg(native)]
use crate::cache::Compiled;
use crate::interpreter::{EntryPoint, LinkedBytecode};
use crate::sys::{fork, in_standard_float_mode};

/// Compiling a larger body is likely to be when the process needs most memory.
const LARGE_BODY: usize = 8 << 10;

/// Tells a compilation whether anybody still has a use for its result.
pub(crate) type IsWanted<'a> = &'a dyn Fn() -> bool;

/// Why a compilation gave no code.
pub(crate) enum Setback {
    /// Something that the function needs cannot be had.
    Refused(String),
    /// The optimizer is wrong.
    Fault(String),
    /// It was no longer wanted, and may be asked for again.
    Abandoned,
}

impl Code {
    /// Does a compilation that is queued, unless another thread has taken it. If it fails, the function stays as it is.
    pub(super) fn compile(&self, function: &Function, tier: Tier, entry: EnteredAt, is_wanted: IsWanted) {
        let (state, _delay) = (function.state(), fork::delay());
        if !state.progress().take(tier, entry) {
            return;
        }
        let index = self.index(function);
        let _span = tracing::debug_span!("compile", function = index, tier = tier as u8, ?entry).entered();
        let start = Instant::now();
        if state.body().bytes.len() > LARGE_BODY {
            self.module.source.release_pages();
        }
        let outcome =
            contain(|| self.build(function, tier, entry, is_wanted)).unwrap_or_else(|fault| Err(fault.into()));
        let mut progress = state.progress();
        progress.compile_time += start.elapsed();
        match outcome {
            Ok((version, statistics)) => {
                progress.statistics = statistics;
                // Native callers of the code that this replaces never come by the interpreter's entry.
                #[cfg(native)]
                if let (Version::Native(native), EnteredAt::Call, 1..) = (&version, entry, progress.recompilations) {
                    self.native.install(function, native);
                }
                progress.attempt(tier, entry).expect("an attempt is never forgotten").stage = Stage::Done(version);
                if entry == EnteredAt::Call {
                    function.set_entry(EntryPoint::resolve());
                }
            }
            Err(Setback::Abandoned) => {
                progress.attempts.retain(|attempt| (attempt.tier, attempt.entry) != (tier, entry))
            }
            Err(Setback::Refused(reason)) => progress.hold_back(index, tier, tier, &reason),
            Err(Setback::Fault(reason)) => {
                // The tiers share their passes, so either would be likely to meet the same fault.
                progress.hold_back(index, tier, Tier::Bytecode, &reason);
                if self.engine.config().optimizer.verify {
                    progress.fault = Some(format!("function {index} has no code for tier {}: {reason}", tier as u8));
                    function.set_entry(EntryPoint::resolve());
                }
            }
        }
    }

    fn build(
        &self,
        function: &Function,
        tier: Tier,
        entry: EnteredAt,
        is_wanted: IsWanted,
    ) -> Result<(Version, Statistics), Setback> {
        let view = View::of(self, function, is_wanted);
        view.with_job(self, tier, entry, &self.options_for(function, tier), None, |job| {
            #[cfg(native)]
            let (start, key) = (Instant::now(), (job.function, entry));
            #[cfg(native)]
            if tier == Tier::Native {
                let (code, statistics) =
                    patchpoint_optimizer::isa::x64::compile(job, &crate::native::layout(&self.module))?;
                self.remember(
                    key,
                    || Some(Compiled::Native(code.clone())),
                    statistics,
                    view.seen.take(),
                    start.elapsed(),
                );
                let native = self.native.add(self, job.function, entry, code);
                let native = native.map_err(|error| Setback::Refused(format!("no memory for its code: {error}")))?;
                return Ok((Version::Native(native), statistics));
            }
            let tally = self.rerun.as_ref().map_or_else(LinkedBytecode::is_watched, |rerun| rerun.tally);
            let (code, statistics) = bytecode::compile(job, tally)?;
            let linked = LinkedBytecode::new(code, job.options.runs("superinstructions"));
            #[cfg(native)]
            self.remember(
                key,
                || linked.to_portable().map(Compiled::Bytecode),
                statistics,
                view.seen.take(),
                start.elapsed(),
            );
            Ok((Version::Bytecode(Arc::new(linked)), statistics))
        })
    }

    /// Describes the compilation of a validated function to the optimizer.
    #[cfg(feature = "inspect")]
    pub fn with_job<R>(
        &self,
        function: &Function,
        tier: Tier,
        entry: EnteredAt,
        observer: Option<Observer>,
        work: impl FnOnce(&Job) -> Result<R, Error>,
    ) -> Result<R, Error> {
        let options = &self.engine.config().optimizer;
        contain(|| View::of(self, function, &|| true).with_job(self, tier, entry, options, observer, work))?
    }
}

/// Runs the optimizer, which folds floats as the thread's mode says. A panic becomes a fault like any other, since the
/// optimizer changes nothing that outlives a compilation.
fn contain<R>(work: impl FnOnce() -> R) -> Result<R, Error> {
    panic::catch_unwind(AssertUnwindSafe(|| in_standard_float_mode(work))).map_err(|panic| {
        let message = panic.downcast_ref::<String>().map(String::as_str).or(panic.downcast_ref::<&str>().copied());
        Error::Broken(format!("it panicked: {}", message.unwrap_or("no message")))
    })
}

impl Progress {
    /// Takes a compilation from the queue, and tells whether it is to be done.
    fn take(&mut self, tier: Tier, entry: EnteredAt) -> bool {
        let is_queued = |attempt: &&mut Attempt| matches!(attempt.stage, Stage::Queued(_));
        let taken = self.attempt(tier, entry).filter(is_queued).map(|attempt| attempt.stage = Stage::Taken);
        taken.is_some() && self.given_up.is_none_or(|lowest| tier < lowest)
    }

    /// Reports that there is no code for `tier`. From `lowest` up none is tried again, whatever its entry.
    fn hold_back(&mut self, function: u32, tier: Tier, lowest: Tier, reason: &str) {
        let reason = format!("no code for tier {}: {reason}", tier as u8);
        tracing::warn!(function, "{reason}");
        self.held_back = Some(reason);
        self.given_up = Some(self.given_up.map_or(lowest, |earlier| earlier.min(lowest)));
    }
}

impl From<Error> for Setback {
    fn from(error: Error) -> Self {
        match error {
            Error::OverBudget => Self::Refused(error.to_string()),
            Error::Abandoned => Self::Abandoned,
            Error::Broken(_) => Self::Fault(error.to_string()),
        }
    }
}

/// The module as the compilation of one function sees it.
struct View<'a> {
    code: &'a Code,
    compiled: u32,
    /// The functions whose bodies it was shown.
    seen: RefCell<Vec<u32>>,
    is_wanted: IsWanted<'a>,
}

impl<'a> View<'a> {
    fn of(owner: &'a Code, function: &Function, is_wanted: IsWanted<'a>) -> Self {
        Self { code: owner.teacher(), compiled: owner.index(function), seen: RefCell::default(), is_wanted }
    }

    fn with_job<R>(
        &self,
        owner: &Code,
        tier: Tier,
        entry: EnteredAt,
        options: &PassOptions,
        observer: Option<Observer>,
        work: impl FnOnce(&Job) -> R,
    ) -> R {
        let function = &owner.functions[self.compiled as usize];
        let profiling = owner.ceiling(function) == Tier::Native;
        work(&Job {
            program: self,
            function: self.compiled,
            entry,
            target: if tier == Tier::Native { Target::Native } else { Target::Bytecode { profiling } },
            options,
            budget: Budget::for_body(function.state().body().bytes.len()),
            observer,
        })
    }
}

impl Program for View<'_> {
    fn module(&self) -> &ModuleInfo {
        &self.code.module.info
    }

    fn body(&self, index: u32) -> Option<Body<'_>> {
        let function = &self.code.functions[index as usize];
        let is_callee = index != self.compiled;
        if is_callee && (index < self.module().imported_functions || self.code.ceiling(function) == Tier::Stack) {
            return None;
        }
        // An eager compilation comes before its callees have run. If one is invalid, its own call will say so.
        let state = if self.code.engine.config().eager || !is_callee {
            self.code.validated(function).ok()
        } else {
            function.try_state()
        };
        self.seen.borrow_mut().extend(state.map(|_| index));
        state.map(|state| state.body())
    }

    /// What a function's own bytecode counted, and what the compiled function's did where it had inlined it.
    fn profile(&self, index: u32) -> Profile {
        let mut profile = Profile::default();
        let function = &self.code.functions[index as usize];
        let Some(Body { bytes, offset }) = function.try_state().map(|state| state.body()) else { return profile };
        #[cfg(native)]
        {
            profile.is_provisional = self.code.may_revise(function);
        }
        let caller = (index != self.compiled).then(|| &self.code.functions[self.compiled as usize]);
        for source in [Some(function), caller].into_iter().flatten().filter_map(Function::try_state) {
            let versions: Vec<_> = source.progress().versions().filter_map(Version::bytecode).cloned().collect();
            versions.iter().for_each(|version| version.add_counts(offset..offset + bytes.len() as u32, &mut profile));
        }
        profile
    }

    fn calls(&self, index: u32) -> u32 {
        self.code.functions[index as usize].calls()
    }

    fn needs_stack_maps(&self) -> bool {
        self.code.module.may_hold_objects()
    }

    fn is_wanted(&self) -> bool {
        (self.is_wanted)()
    }
}

//! Runs the optimizer on one function, and publishes the result.

use std::cell::RefCell;
use std::panic::{self, AssertUnwindSafe};
use std::sync::Arc;
use std::time::Instant;

use patchpoint_optimizer::wasm::ModuleInfo;
use patchpoint_optimizer::{Body, Budget, Entry, Error, Job, Observer, Profile, Program, Statistics, Target, bytecode};

use super::function::Stage;
use super::{Code, Function, Version};
use crate::Tier;
#[cfg(native)]
use crate::cache::Compiled;
use crate::interpreter::{EntryPoint, LinkedBytecode};

/// Compiling a larger body is likely to be when the process needs most memory.
const LARGE_BODY: usize = 8 << 10;

/// Why a compilation gave no code.
pub(crate) enum Setback {
    /// Something that the function needs cannot be had.
    Refused(String),
    /// The optimizer is wrong.
    Fault(String),
}

impl Code {
    /// Does a compilation that is queued, unless another thread has taken it. If it fails, the function stays as it is.
    pub(super) fn compile(&self, function: &Function, tier: Tier, entry: Entry) {
        let state = function.state();
        match state.progress().attempt(tier, entry) {
            Some(attempt) if matches!(attempt.stage, Stage::Queued(_)) => attempt.stage = Stage::Taken,
            _ => return,
        }
        let index = self.index(function);
        let _span = tracing::debug_span!("compile", function = index, tier = tier as u8, ?entry).entered();
        let start = Instant::now();
        if state.body().bytes.len() > LARGE_BODY {
            self.module.source.rest();
        }
        let outcome = panic::catch_unwind(AssertUnwindSafe(|| self.build(function, tier, entry)));
        let outcome = outcome.unwrap_or_else(|_| Err(Setback::Fault("the optimizer panicked".into())));

        let mut progress = state.progress();
        progress.compile_time += start.elapsed();
        match outcome {
            Ok((version, statistics)) => {
                progress.statistics = statistics;
                // Native callers of the code that this replaces never come by the interpreter's entry.
                #[cfg(native)]
                if let (Version::Native(native), Entry::Call, 1..) = (&version, entry, progress.recompilations) {
                    self.native.install(function, native);
                }
                progress.attempt(tier, entry).expect("an attempt is never forgotten").stage = Stage::Done(version);
                if entry == Entry::Call {
                    function.set_entry(EntryPoint::resolve());
                }
            }
            Err(setback) => {
                let (Setback::Refused(reason) | Setback::Fault(reason)) = &setback;
                let reason = format!("no code for tier {}: {reason}", tier as u8);
                tracing::warn!(function = index, "{reason}");
                if matches!(setback, Setback::Fault(_)) && self.engine.config().optimizer.verify {
                    progress.fault = Some(format!("function {index} has {reason}"));
                }
                progress.held_back = Some(reason);
            }
        }
    }

    fn build(&self, function: &Function, tier: Tier, entry: Entry) -> Result<(Version, Statistics), Setback> {
        let view = View::of(self, function);
        view.with_job(self, tier, entry, None, |job| {
            #[cfg(native)]
            let (start, key) = (Instant::now(), (job.function, entry));
            #[cfg(native)]
            if tier == Tier::Native {
                let (code, statistics) = patchpoint_optimizer::x64::compile(job, &crate::native::layout(&self.module))?;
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
        entry: Entry,
        observer: Option<Observer>,
        work: impl FnOnce(&Job) -> R,
    ) -> R {
        View::of(self, function).with_job(self, tier, entry, observer, work)
    }
}

impl From<Error> for Setback {
    fn from(error: Error) -> Self {
        match error {
            Error::OverBudget => Self::Refused(error.to_string()),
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
}

impl<'a> View<'a> {
    fn of(owner: &'a Code, function: &Function) -> Self {
        Self { code: owner.teacher(), compiled: owner.index(function), seen: RefCell::default() }
    }

    fn with_job<R>(
        &self,
        owner: &Code,
        tier: Tier,
        entry: Entry,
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
            options: &owner.engine.config().optimizer,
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
}

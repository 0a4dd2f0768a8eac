//! Runs the optimizer on one function, and publishes the result.

use std::cell::RefCell;
use std::panic::{self, AssertUnwindSafe};
use std::sync::Arc;
use std::time::Instant;

use patchpoint_optimizer::machine::NativeCode;
use patchpoint_optimizer::{
    Budget, EnteredAt, Error, Job, Observer, PassOptions, Statistics, Target, Tracing, bytecode,
};

use super::Counted;
use super::policy::{Policy, enqueue};
use super::view::View;
use crate::cache::CacheClient;
use crate::code::{Attempt, Compilation, Function, IsWanted, LinkedBytecode, Progress, Stage, Version};
use crate::execute::{link, unresolved_entry};
use crate::module::Decoded;
use crate::sys::{fork, in_standard_float_mode};
use crate::{ProfilingStrategy, Tier};

/// Compiling a larger body is likely to be when the process needs most memory.
const LARGE_BODY: usize = 8 << 10;

/// Compiles the functions of its policy's code.
pub(crate) struct Compiler<'t> {
    pub(super) policy: &'t Policy,
    /// The run whose counts and profiles the optimizer goes by.
    pub(super) training_run: &'t Policy,
    pub(super) cache: Option<&'t CacheClient>,
    /// In a rerun, what counts its instructions. Otherwise that is left to the log.
    pub(super) counted: Option<Counted>,
}

/// Why a compilation gave no code.
enum Setback {
    /// Something that the function needs cannot be had.
    Refused(String),
    /// The optimizer is wrong.
    Fault(String),
    /// It was no longer wanted, and may be asked for again.
    Abandoned,
}

impl Compiler<'_> {
    /// Compiles on this thread, unless that was tried before. A long compilation is abandoned when time is up.
    pub fn compile_now(&self, function: &Function, tier: Tier, entry: EnteredAt, has_time: IsWanted) {
        let _delay = fork::delay();
        if enqueue(&mut function.state().progress(), tier, entry, 0) {
            self.compile(function, tier, entry, has_time);
        }
    }

    /// Does a compilation that is queued, unless another thread has taken it. If it fails, the function stays as it is.
    pub(super) fn compile(&self, function: &Function, tier: Tier, entry: EnteredAt, is_wanted: IsWanted) {
        let (code, state) = (&self.policy.code, function.state());
        if !take(&mut state.progress(), tier, entry) {
            return;
        }
        let index = code.index(function);
        let _span = tracing::debug_span!("compile", function = index, tier = tier as u8, ?entry).entered();
        let start = Instant::now();
        if state.body().bytes.len() > LARGE_BODY {
            code.module.source.release_pages();
        }
        let outcome =
            contain(|| self.build(function, tier, entry, is_wanted)).unwrap_or_else(|fault| Err(fault.into()));
        let mut progress = state.progress();
        progress.compile_time += start.elapsed();
        match outcome {
            Ok((version, statistics)) => {
                progress.statistics = statistics;
                // Native callers of the code that this replaces never come by the interpreter's entry.
                if let (Version::Native(native), EnteredAt::Call, 1..) = (&version, entry, progress.withdrawals(tier)) {
                    code.native.install(function, native);
                }
                progress.attempt(tier, entry).expect("an attempt is never forgotten").stage = state.done(version);
                if entry == EnteredAt::Call {
                    function.set_entry(unresolved_entry());
                }
            }
            Err(Setback::Abandoned) => {
                progress.attempts.retain(|attempt| (attempt.tier, attempt.entry) != (tier, entry))
            }
            Err(Setback::Refused(reason)) => hold_back(&mut progress, index, tier, tier, &reason),
            Err(Setback::Fault(reason)) => {
                // The tiers share their passes, so either would be likely to meet the same fault.
                hold_back(&mut progress, index, tier, Tier::Bytecode, &reason);
                if self.policy.config().optimizer.verify {
                    progress.fault = Some(format!("function {index} has no code for tier {}: {reason}", tier as u8));
                    function.set_entry(unresolved_entry());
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
        let (code, view, start) = (&self.policy.code, self.view(function, is_wanted), Instant::now());
        let trace = self.tracing(view.compiled);
        let options = PassOptions { trace, ..self.policy.options_for(function, tier, entry) };
        let job = self.job(&view, tier, entry, &options, None);
        let record = |statistics| Compilation {
            function: job.function,
            entry,
            statistics,
            bodies: view.seen.take(),
            time: start.elapsed(),
        };
        if tier == Tier::Native {
            let (native, statistics) = compile_native(&job, &code.module)?;
            self.cache.into_iter().for_each(|cache| cache.add_native(code, record(statistics), &native));
            // SAFETY: the back end has just made it for this function, and was shown only valid bodies.
            let native = unsafe { code.add_native(job.function, entry, native) };
            let native = native.map_err(|error| Setback::Refused(format!("no memory for its code: {error}")))?;
            return Ok((Version::Native(native), statistics));
        }
        let (bytecode, statistics) = bytecode::compile(
            &job,
            trace == Tracing::Counts || self.counted.is_none() && LinkedBytecode::is_watched(),
        )?;
        // SAFETY: as above.
        let linked = unsafe { link(bytecode, options.runs("superinstructions")) };
        self.cache.into_iter().for_each(|cache| cache.add_bytecode(code, record(statistics), &linked));
        Ok((Version::Bytecode(Arc::new(linked)), statistics))
    }

    /// Describes the compilation of a validated function to `work`, which publishes nothing.
    #[cfg(feature = "inspect")]
    pub fn with_job<R>(
        &self,
        function: &Function,
        tier: Tier,
        entry: EnteredAt,
        observer: Option<Observer>,
        work: impl FnOnce(&Job) -> Result<R, Error>,
    ) -> Result<R, Error> {
        let view = self.view(function, &|| true);
        let options = &PassOptions { trace: Tracing::Origins, ..self.policy.options_for(function, tier, entry) };
        contain(|| work(&self.job(&view, tier, entry, options, observer)))?
    }

    fn tracing(&self, function: u32) -> Tracing {
        match self.counted {
            Some(counted) if counted == Counted::All || counted == Counted::Only(function) => Tracing::Counts,
            None if self.policy.config().profiler != ProfilingStrategy::Guest => Tracing::Off,
            _ => Tracing::Origins,
        }
    }

    fn view<'v>(&'v self, function: &Function, is_wanted: IsWanted<'v>) -> View<'v> {
        let apart = if let Some(Counted::Only(function)) = self.counted { Some(function) } else { None };
        View {
            run: self.training_run,
            compiled: self.policy.code.index(function),
            apart,
            seen: RefCell::default(),
            is_wanted,
        }
    }

    fn job<'j>(
        &self,
        view: &'j View,
        tier: Tier,
        entry: EnteredAt,
        options: &'j PassOptions,
        observer: Option<Observer<'j>>,
    ) -> Job<'j> {
        let function = &self.policy.code.functions[view.compiled as usize];
        let profiling = self.policy.ceiling(function) == Tier::Native;
        let target = if tier == Tier::Native { Target::Native } else { Target::Bytecode { profiling } };
        let budget = Budget::for_body(function.body().bytes.len());
        Job { program: view, function: view.compiled, entry, target, options, budget, observer }
    }
}

/// Runs this processor's back end.
pub(crate) fn compile_native(_job: &Job, _module: &Decoded) -> Result<(NativeCode, Statistics), Error> {
    #[cfg(all(native, target_arch = "x86_64"))]
    return patchpoint_optimizer::isa::x64::compile(_job, &crate::runtime::native_layout(_module));
    #[cfg(all(native, target_arch = "aarch64"))]
    {
        use patchpoint_optimizer::isa::aarch64::{Extensions, compile};
        compile(_job, &crate::runtime::native_layout(_module), Extensions { lse: crate::sys::has_lse() })
    }
    #[cfg(not(native))]
    unreachable!("this build has no tier 2")
}

/// Runs the optimizer, which folds floats as the thread's mode says. A panic becomes a fault like any other, since the
/// optimizer changes nothing that outlives a compilation.
pub(super) fn contain<R>(work: impl FnOnce() -> R) -> Result<R, Error> {
    panic::catch_unwind(AssertUnwindSafe(|| in_standard_float_mode(work))).map_err(|panic| {
        let message = panic.downcast_ref::<String>().map(String::as_str).or(panic.downcast_ref::<&str>().copied());
        Error::Broken(format!("it panicked: {}", message.unwrap_or("no message")))
    })
}

/// Takes a compilation from the queue, and tells whether it is to be done.
fn take(progress: &mut Progress, tier: Tier, entry: EnteredAt) -> bool {
    let is_queued = |attempt: &&mut Attempt| matches!(attempt.stage, Stage::Queued(_));
    let taken = progress.attempt(tier, entry).filter(is_queued).map(|attempt| attempt.stage = Stage::Taken);
    taken.is_some() && progress.given_up.is_none_or(|lowest| tier < lowest)
}

/// Reports that there is no code for `tier`. From `lowest` up none is tried again, whatever its entry.
fn hold_back(progress: &mut Progress, function: u32, tier: Tier, lowest: Tier, reason: &str) {
    let reason = format!("no code for tier {}: {reason}", tier as u8);
    tracing::warn!(function, "{reason}");
    progress.held_back = Some(reason);
    progress.given_up = Some(progress.given_up.map_or(lowest, |earlier| earlier.min(lowest)));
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

//! What the instruments need of a module's code: to compile it again as an earlier run taught, and to tell its story.

use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use patchpoint_optimizer::{Body, EnteredAt};

use super::function::{Attempt, Progress, Stage};
use super::policy::threshold;
use super::{Code, Function, Version};
use crate::error::bail;
use crate::{Result, Tier};

impl Code {
    pub fn max_tier(&self) -> Tier {
        self.max_tier
    }

    /// A function's body, validated.
    pub fn body(&self, function: u32) -> Result<Body<'_>> {
        Ok(self.validated(&self.functions[function as usize])?.body())
    }

    /// Compiles each function that left tier 0 in the earlier run, and gives those that got code.
    pub fn compile_as_before(&self) -> Result<Vec<(u32, Version)>> {
        let mut compiled = Vec::new();
        for ((index, function), before) in (0..).zip(&self.functions).zip(&self.teacher().functions) {
            let was_hot = before.try_state().is_some_and(|state| state.progress().tier > Some(Tier::Stack));
            if was_hot && self.ceiling(function) > Tier::Stack {
                let state = self.validated(function)?;
                self.compile_now(function, self.max_tier, EnteredAt::Call, &|| true);
                let mut progress = state.progress();
                progress.report_fault()?;
                compiled.extend(progress.best(EnteredAt::Call).map(|version| (index, version.clone())));
            }
        }
        Ok(compiled)
    }

    pub fn compile_all(&self) -> Result<usize> {
        let defined = &self.functions[self.module.info.imported_functions as usize..];
        for function in defined {
            let state = self.validated(function)?;
            if self.ceiling(function) == Tier::Native {
                self.compile_now(function, Tier::Native, EnteredAt::Call, &|| true);
            }
            let progress = state.progress();
            if progress.best(EnteredAt::Call).is_none_or(|version| version.tier() < Tier::Native) {
                let reason = progress.held_back.as_deref().unwrap_or("the settings or the machine allow none");
                bail!("function {} has no native code: {reason}", self.index(function));
            }
        }
        Ok(defined.len())
    }

    /// The time that compiling a function took, and how many of its instructions were tallied.
    pub fn costs(function: &Function) -> (Duration, u64) {
        (function.state().progress().compile_time, function.state().tally.load(Relaxed))
    }

    /// A function's own entry in each optimized tier, and each patchpoint that it was compiled for.
    pub fn entries(&self, function: u32) -> Vec<(Tier, EnteredAt)> {
        let mut entries = vec![(Tier::Bytecode, EnteredAt::Call), (Tier::Native, EnteredAt::Call)];
        if let Some(state) = self.functions[function as usize].try_state() {
            entries.extend(state.progress().attempts.iter().map(|attempt| (attempt.tier, attempt.entry)));
        }
        entries.sort();
        entries.dedup();
        entries
    }

    /// Why a function did or did not move up a tier.
    pub fn history(&self, index: u32) -> Vec<String> {
        let function = &self.functions[index as usize];
        let state = function.try_state().map(|state| (state.body().bytes.len(), state.progress()));
        let Some((bytes, progress, tier)) =
            state.and_then(|(bytes, progress)| progress.tier.map(|tier| (bytes, progress, tier)))
        else {
            return vec!["It was never called.".into()];
        };
        let calls = function.calls();
        let mut history = vec![format!("It reached tier {}. Calls counted on the way: {calls}.", tier as u8)];
        history.extend(progress.attempts.iter().map(describe));
        if progress.recompilations > 0 {
            let count = progress.recompilations;
            history.push(format!("Times that its profile proved wrong, so that it went back to tier 1: {count}."));
        }
        if progress.patchpoint_entries > 0 {
            history.push(format!("Running calls that moved up at a patchpoint: {}.", progress.patchpoint_entries));
        }
        history.extend(self.why_no_higher(function, tier, bytes, &progress));
        history
    }

    fn why_no_higher(&self, function: &Function, tier: Tier, bytes: usize, progress: &Progress) -> Option<String> {
        let config = self.engine.config();
        let next = tier.next()?;
        let reason = if let Some(reason) = &progress.held_back {
            reason.clone()
        } else if next > config.max_tier {
            "the settings allow no higher tier".into()
        } else if next > self.max_tier {
            "native code needs the JIT, x86-64 Linux with AVX2 and BMI2, and 8 GiB of address space for a memory".into()
        } else if next > self.ceiling(function) {
            "it is not among the functions that may be optimized".into()
        } else if progress.attempts.iter().any(|attempt| attempt.tier == next) {
            "no call used its better code before the run ended".into()
        } else if let Some(count) = config.tier_up_after {
            format!("it had fewer than {count} calls and loop turns in tier {}", tier as u8)
        } else {
            let (heat, needed) = (progress.heat[tier as usize], threshold(next, bytes));
            let counted = format!("{heat} calls and loop turns were sampled in tier {}", tier as u8);
            match heat < needed {
                true => format!("{counted}, and a body of {bytes} bytes needs {needed}"),
                false => format!("{counted}, but in a single call, and no one loop had the {needed} that it needs"),
            }
        };
        Some(format!("It did not reach tier {}: {reason}.", next as u8))
    }
}

fn describe(attempt: &Attempt) -> String {
    let entry = match attempt.entry {
        EnteredAt::Call => "for its calls".into(),
        EnteredAt::Patchpoint(offset) => format!("for the patchpoint at {offset:#x}"),
    };
    let fate = match attempt.stage {
        Stage::Queued(_) => "was still waiting to be compiled",
        Stage::Taken => "was not finished",
        Stage::Done(_) => "was compiled",
    };
    format!("Tier {} {entry} {fate}.", attempt.tier as u8)
}

impl Version {
    /// How many instructions it has.
    pub fn instructions(&self) -> usize {
        match self {
            Self::Bytecode(bytecode) => bytecode.map.sites.len(),
            #[cfg(native)]
            Self::Native(native) => native.instructions as usize,
        }
    }
}

//! Tells what happened to a function in a run.

use patchpoint_optimizer::EnteredAt;

use super::symbols::Symbols;
use crate::Tier;
use crate::code::{Attempt, Function, Progress, Stage};
use crate::tiering::{Policy, threshold};

/// A function's own entry in each optimized tier, and each patchpoint that it was compiled for.
pub(super) fn entries(run: &Policy, function: u32) -> Vec<(Tier, EnteredAt)> {
    let mut entries = vec![(Tier::Bytecode, EnteredAt::Call), (Tier::Native, EnteredAt::Call)];
    if let Some(state) = run.code.functions[function as usize].try_state() {
        entries.extend(state.progress().attempts.iter().map(|attempt| (attempt.tier, attempt.entry)));
    }
    entries.sort();
    entries.dedup();
    entries
}

/// Why a function did or did not move up a tier.
pub(super) fn history(run: &Policy, index: u32, symbols: &Symbols) -> Vec<String> {
    let function = &run.code.functions[index as usize];
    let state = function.try_state().map(|state| (state.body().bytes.len(), state.progress()));
    let Some((bytes, progress, tier)) =
        state.and_then(|(bytes, progress)| progress.tier.map(|tier| (bytes, progress, tier)))
    else {
        return vec!["It was never called.".into()];
    };
    let calls = function.calls();
    let mut history = vec![format!("It reached tier {}. Calls counted on the way: {calls}.", tier as u8)];
    history.extend(progress.withdrawn.iter().map(|(entry, version)| {
        format!(
            "Tier {} {} was compiled, and later gave way to a newer profile.",
            version.tier() as u8,
            entered(*entry, symbols)
        )
    }));
    history.extend(progress.attempts.iter().map(|attempt| describe(attempt, symbols)));
    if progress.recompilations > 0 {
        let count = progress.recompilations;
        history.push(format!("Times that its profile proved wrong, so that it went back to tier 1: {count}."));
    }
    if progress.patchpoint_entries > 0 {
        history.push(format!("Running calls that moved up at a patchpoint: {}.", progress.patchpoint_entries));
    }
    history.extend(why_no_higher(run, function, tier, bytes, &progress));
    history
}

fn why_no_higher(run: &Policy, function: &Function, tier: Tier, bytes: usize, progress: &Progress) -> Option<String> {
    let config = run.config();
    // Baseline code counts as tier 1 does, and leads to the same.
    let below = if tier == Tier::Stack && function.state().baseline().is_some() { Tier::Bytecode } else { tier };
    let next = below.next()?;
    let reason = if let Some(reason) = &progress.held_back {
        reason.clone()
    } else if next > config.max_tier {
        "the settings allow no higher tier".into()
    } else if next > run.max_tier {
        "native code needs the JIT, Linux on AArch64 or on x86-64 with AVX2 and BMI2, and 8 GiB of address space for a memory".into()
    } else if next > run.ceiling(function) {
        "it is not among the functions that may be optimized".into()
    } else if progress.attempts.iter().any(|attempt| attempt.tier == next) {
        "no call used its better code before the run ended".into()
    } else if let Some(count) = config.tier_up_after {
        format!("it had fewer than {count} calls and loop turns in tier {}", tier as u8)
    } else {
        let (heat, needed) = (progress.heat[below as usize], threshold(function, next));
        let counted = format!("{heat} calls and loop turns were sampled in tier {}", tier as u8);
        match heat < needed {
            true => format!("{counted}, and a body of {bytes} bytes needs {needed}"),
            false => format!("{counted}, but in a single call, and no one loop had the {needed} that it needs"),
        }
    };
    Some(format!("It did not reach tier {}: {reason}.", next as u8))
}

fn entered(entry: EnteredAt, symbols: &Symbols) -> String {
    match entry {
        EnteredAt::Call => "for its calls".into(),
        EnteredAt::Patchpoint(offset) => format!("for the patchpoint at {}", symbols.place(offset)),
    }
}

fn describe(attempt: &Attempt, symbols: &Symbols) -> String {
    let fate = match attempt.stage {
        Stage::Queued(_) => "was still waiting to be compiled",
        Stage::Taken => "was not finished",
        Stage::Done(_) => "was compiled",
    };
    format!("Tier {} {} {fate}.", attempt.tier as u8, entered(attempt.entry, symbols))
}

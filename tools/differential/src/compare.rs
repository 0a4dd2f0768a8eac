//! Compares tier 0 with another setting, or with Wasmtime.

use std::fmt;

use patchpoint::Trap;

use crate::case::Case;
use crate::observe::{Ending, Event};
use crate::setting::Setting;
use crate::tiers::{self, Run};
use crate::wasmtime::Wasmtime;

#[derive(Clone)]
pub enum Rival<'w> {
    Setting(Setting),
    Wasmtime(&'w Wasmtime),
}

/// What a comparison has exercised.
#[derive(Clone, Copy, Default)]
pub struct Coverage {
    pub native_code_in_mid_loop: bool,
    pub vectorized: bool,
    pub exit: bool,
    pub baseline: bool,
    pub stored_code: bool,
    pub wasmtime: bool,
}

pub fn rivals<'w>(case: &Case, wasmtime: Option<&'w Wasmtime>) -> impl Iterator<Item = Rival<'w>> + use<'w> {
    let wasmtime = wasmtime.filter(|_| !case.features.beyond_wasmtime && !case.features.shared_memories);
    case.settings.clone().map(Rival::Setting).into_iter().chain(wasmtime.map(Rival::Wasmtime))
}

impl Rival<'_> {
    /// The first thing in which it differs from `reference`, a run of the same module.
    pub fn difference(&self, module: &[u8], reference: &Run, coverage: &mut Coverage) -> Option<String> {
        let describe = |(expected, found): (&Event, &Event)| {
            format!("{}\n  tier 0: {:x?}\n  here:   {:x?}", expected.cause, expected.outcome, found.outcome)
        };
        match self {
            Self::Setting(setting) => {
                let run = tiers::run(module, setting).expect("tier 0 has run it");
                coverage.native_code_in_mid_loop |= run.entered_native_code_in_mid_loop;
                coverage.vectorized |= run.vectorized;
                coverage.exit |= run.took_exit;
                coverage.baseline |= run.had_baseline_code;
                coverage.stored_code |= run.had_stored_code;
                let mut pairs = reference.events.iter().zip(&run.events);
                pairs.find(|(expected, found)| expected.outcome != found.outcome).map(describe).or(run.held_back)
            }
            // It has no fuel to end an endless loop.
            Self::Wasmtime(_) if is_cut_short(reference) => None,
            Self::Wasmtime(wasmtime) => {
                coverage.wasmtime = true;
                let events = wasmtime.run(module, &reference.module, reference.events.len());
                let mut pairs = reference.events.iter().zip(&events);
                pairs.find(|(expected, found)| expected.outcome.ending != found.outcome.ending).map(describe)
            }
        }
    }
}

pub fn is_cut_short(run: &Run) -> bool {
    run.events.iter().any(|event| event.outcome.ending == Ending::Trap(Trap::OutOfFuel))
}

impl fmt::Display for Rival<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Setting(setting) => write!(f, "`{setting}`"),
            Self::Wasmtime(_) => write!(f, "Wasmtime"),
        }
    }
}

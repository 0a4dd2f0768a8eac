//! Compiles a module's functions ahead of a run.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use patchpoint_optimizer::EnteredAt;

use crate::code::Version;
use crate::error::bail;
use crate::execute::validated;
use crate::sys::thread_time;
use crate::tiering::{Counted, Rerun, Tiering, report_fault};
use crate::{Config, Engine, Module, Result, Tier};

/// The code of each function that got any, and how long compiling it took.
pub(super) type Compiled = BTreeMap<u32, (Version, Duration)>;

/// `earlier` again, with no code yet, in an engine of its own.
pub(super) fn again(earlier: &Module, config: &Config, counted: Counted) -> Result<(Module, Arc<Tiering>)> {
    let module = earlier.in_engine(&Engine::new(config)?);
    let tiering = module.rerun(Rerun { training_run: earlier.used_tiering(), counted });
    Ok((module, tiering))
}

/// Compiles each function that left tier 0 in the training run, and each that was inlined there or is here: it may have stayed behind only
/// for that. All get the highest tier, but for one that is `chosen`.
pub(super) fn compile_as_before(tiering: &Tiering, chosen: Option<(u32, Tier)>) -> Result<Compiled> {
    let (Tiering { code, policy, .. }, mut compiled) = (tiering, Compiled::new());
    let inlined = |version: &Version| version.map().inlined.iter().map(|call| call.function).collect::<Vec<_>>();
    let mut wanted: Vec<u32> = chosen.map(|(function, _)| function).into_iter().collect();
    for (index, before) in (0..).zip(&tiering.training_run().code.functions) {
        let Some(state) = before.try_state() else { continue };
        let progress = state.progress();
        wanted.extend((progress.tier > Some(Tier::Stack)).then_some(index));
        wanted.extend(progress.versions().flat_map(inlined));
    }
    wanted.reverse();
    while let Some(index) = wanted.pop() {
        let function = &code.functions[index as usize];
        if !compiled.contains_key(&index) && policy.ceiling(function) > Tier::Stack {
            let tier = chosen.filter(|&(chosen, _)| chosen == index).map_or(policy.max_tier, |(_, tier)| tier);
            let (state, start) = (validated(code, function)?, thread_time());
            tiering.compiler().compile_now(function, tier, EnteredAt::Call, &|| true);
            let (time, mut progress) = (thread_time() - start, state.progress());
            report_fault(&mut progress)?;
            if let Some(version) = progress.best(EnteredAt::Call) {
                wanted.extend(inlined(version));
                compiled.insert(index, (version.clone(), time));
            }
        }
    }
    Ok(compiled)
}

/// Compiles every function to native code, and counts them.
pub(super) fn compile_all(tiering: &Tiering) -> Result<usize> {
    let Tiering { code, policy, .. } = tiering;
    let defined = &code.functions[code.module.info.imported_functions as usize..];
    for function in defined {
        let state = validated(code, function)?;
        if policy.ceiling(function) == Tier::Native {
            tiering.compiler().compile_now(function, Tier::Native, EnteredAt::Call, &|| true);
        }
        let progress = state.progress();
        if progress.best(EnteredAt::Call).is_none_or(|version| version.tier() < Tier::Native) {
            let reason = progress.held_back.as_deref().unwrap_or("the settings or the machine allow none");
            bail!("function {} has no native code: {reason}", code.index(function));
        }
    }
    Ok(defined.len())
}

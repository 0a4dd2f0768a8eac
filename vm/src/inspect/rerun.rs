//! Compiles a module's functions ahead of a run.

use patchpoint_optimizer::EnteredAt;

use crate::code::Version;
use crate::error::bail;
use crate::execute::validated;
use crate::tiering::{Tiering, report_fault};
use crate::{Result, Tier};

/// Compiles each function that left tier 0 in the training run, and gives those that got code.
pub(super) fn compile_as_before(tiering: &Tiering) -> Result<Vec<(u32, Version)>> {
    let (Tiering { code, policy, .. }, mut compiled) = (tiering, Vec::new());
    for ((index, function), before) in (0..).zip(&code.functions).zip(&tiering.training_run().code.functions) {
        let was_hot = before.try_state().is_some_and(|state| state.progress().tier > Some(Tier::Stack));
        if was_hot && policy.ceiling(function) > Tier::Stack {
            let state = validated(code, function)?;
            tiering.compiler().compile_now(function, policy.max_tier, EnteredAt::Call, &|| true);
            let mut progress = state.progress();
            report_fault(&mut progress)?;
            compiled.extend(progress.best(EnteredAt::Call).map(|version| (index, version.clone())));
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

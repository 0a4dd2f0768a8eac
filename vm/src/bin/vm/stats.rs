//! `--stats`.

use patchpoint::{FunctionStats, Module};
use serde_json::{Value, json};

use crate::code::Code;
use crate::failure::Failure;
use crate::output::Output;

/// The modules to report on. It keeps none unless a report was asked for.
pub struct Stats {
    modules: Option<Vec<(Option<String>, Module)>>,
}

impl Stats {
    pub fn ignored() -> Self {
        Self { modules: None }
    }

    /// Runs `work`, then writes the report however that ended. But the empty report on a program that never started
    /// overwrites nothing.
    pub fn collect(output: Option<Output>, work: impl FnOnce(&mut Self) -> Result<(), Failure>) -> Result<(), Failure> {
        let Some(output) = output else { return work(&mut Self::ignored()) };
        let mut stats = Self { modules: Some(Vec::new()) };
        let outcome = work(&mut stats);
        let has_started = |failure: &Failure| {
            stats.modules.iter().flatten().any(|(_, module)| failure.is_the_programs() || !module.stats().is_empty())
        };
        if output.would_overwrite() && outcome.as_ref().is_err_and(|failure| !has_started(failure)) {
            return outcome;
        }
        match output.write_text(format_args!("{:#}", stats.json())) {
            Ok(()) => outcome,
            Err(failure) => Err(failure.after(outcome)),
        }
    }

    /// Adds a module, or those of a component. A `label` tells their functions from those of the main module, which has none.
    pub fn watch(&mut self, label: Option<&str>, code: &Code) {
        let Some(modules) = &mut self.modules else { return };
        for (position, module) in code.modules().iter().enumerate() {
            let labels = label.map(String::from).into_iter().chain(code.label(position));
            modules.push((labels.reduce(|outer, own| format!("{outer} {own}")), module.clone()));
        }
    }

    fn json(&self) -> Value {
        let mut functions = Vec::new();
        for (label, module) in self.modules.iter().flatten() {
            functions.extend(module.stats().iter().map(|function| entry(label.as_deref(), function)));
        }
        json!({ "functions": functions })
    }
}

fn entry(label: Option<&str>, function: &FunctionStats) -> Value {
    let vars = &function.vars;
    let mut entry = json!({
        "index": function.index,
        "name": function.name,
        "wasm_bytes": function.wasm_bytes,
        "tier": function.tier as u8,
        "patchpoint_entries": function.patchpoint_entries,
        "exits": function.exits,
        "baseline_bytes": function.baseline_bytes,
        "bytecode_bytes": function.bytecode_bytes,
        "native_bytes": function.native_bytes,
        "compile_seconds": function.compile_time.as_secs_f64(),
        "vars": {
            "free": vars.free,
            "fixed": vars.fixed,
            "no_ssa": vars.no_ssa,
            "indirect": vars.indirect,
            "phis": vars.phis,
            "dead_phis": vars.dead_phis,
        },
        "ssa_rounds": function.ssa_rounds,
        "spills": function.spills,
        "vectorized_loops": function.vectorized_loops,
        "recompilations": function.recompilations,
        "cached": function.cached,
        "held_back": function.held_back,
    });
    if let Some(label) = label {
        entry["module"] = label.into();
    }
    entry
}

//! Instruments: what the optimizer makes of a function, and what that is worth.
//!
//! Each starts from a module that has run, and compiles again under some [`Config`] with what that run counted. So two
//! settings can be compared on the same functions with the same profile.

mod disassembly;
mod explanation;
mod history;
mod measurement;
mod rerun;
mod symbols;

pub use explanation::{BasicBlock, Compilation, Explanation, Stage, Variable, explain, listing};
pub use measurement::{Measure, Measurement, measure};

use crate::module::symbols::Lines;
use crate::{Config, Module, Result};

/// The index of each function that a module defines, with its name if it has one.
pub fn functions(module: &Module) -> impl Iterator<Item = (u32, Option<&str>)> {
    let module = module.decoded();
    (module.info.imported_functions..module.info.functions.len() as u32)
        .map(|index| (index, module.function_name(index)))
}

/// Where each of some functions starts in its source, as `file:line:column`, if the module's DWARF says so.
pub fn sources(module: &Module, functions: &[u32]) -> Vec<Option<String>> {
    let module = module.decoded();
    let (lines, defined) = (Lines::new(module), module.info.imported_functions..module.info.functions.len() as u32);
    let source = |function| lines.as_ref().filter(|_| defined.contains(function))?.find(module.body(*function).1);
    functions.iter().map(source).collect()
}

/// Compiles every function of a module to native code on this thread, and counts them. It fails if one gets no code.
pub fn compile_all(module: &Module) -> Result<usize> {
    rerun::compile_all(&module.used_tiering())
}

/// `earlier` again, with no code yet, in an engine of its own.
fn again(earlier: &Module, config: &Config) -> Result<Module> {
    Ok(earlier.in_engine(&crate::Engine::new(config)?))
}

//! Instruments: what the optimizer makes of a function, what that is worth, and where a program spends its time.
//!
//! All but the [`Profiler`] start from a module that has run, and compile again under some [`Config`](crate::Config) with what that run counted. So two
//! settings can be compared on the same functions with the same profile.

mod disassembly;
mod explanation;
mod history;
mod listing;
mod profiler;
mod rerun;
mod symbols;
mod trial;
mod variables;

pub use explanation::{BasicBlock, Compilation, Explanation, Scope, Stage, explain, listing};
pub use listing::{Heat, Line, LineKind, Listing, Origin};
pub use profiler::{Engaged, Profile, ProfiledFrame, Profiler, Sample};
pub use trial::{Counts, Size, Timing, Trial, Work, count, count_function};
pub use variables::Variable;

use patchpoint_optimizer::wasm::{Instruction, Reader};

use crate::module::Decoded;
use crate::module::symbols::{Lines, demangle};
use crate::{Module, Result};

/// The index of each function that a module defines, with its name if it has one.
pub fn functions(module: &Module) -> impl Iterator<Item = (u32, Option<&str>)> {
    let module = module.decoded();
    (module.info.imported_functions..module.info.functions.len() as u32)
        .map(|index| (index, module.function_name(index)))
}

/// What people call a function: its name as its source has it, or else `function N`.
pub fn label(module: &Module, function: u32) -> String {
    label_in(module.decoded(), function)
}

fn label_in(module: &Decoded, function: u32) -> String {
    let name = module.function_name(function);
    name.map_or(format!("function {function}"), |name| demangle(name).unwrap_or(name.into()))
}

/// Where each of some functions starts in its source, as `file:line:column`, if the module's DWARF says so.
pub fn sources(module: &Module, functions: &[u32]) -> Vec<Option<String>> {
    let module = module.decoded();
    let (lines, defined) = (Lines::new(module), module.info.imported_functions..module.info.functions.len() as u32);
    let source = |function| lines.as_ref().filter(|_| defined.contains(function))?.find(module.body(*function).1);
    functions.iter().map(source).collect()
}

/// Whether the functions that have run seem to come from an optimizing compiler. Such a one keeps values on the operand stack, by
/// `local.tee`, whereas a debug build has none of those. A few functions are too little to tell by.
pub fn looks_optimized(module: &Module) -> bool {
    const FEWEST_ASSIGNMENTS: usize = 500;
    let (tiering, mut sets, mut tees) = (module.used_tiering(), 0, 0);
    for state in tiering.code.functions.iter().filter_map(|function| function.try_state()) {
        let Ok(mut reader) = Reader::new(state.body(), &mut Vec::new()) else { continue };
        while let Ok(Some((_, instruction))) = reader.read() {
            sets += usize::from(matches!(instruction, Instruction::LocalSet(_)));
            tees += usize::from(matches!(instruction, Instruction::LocalTee(_)));
        }
    }
    sets + tees >= FEWEST_ASSIGNMENTS && 2 * tees > sets
}

/// Compiles every function of a module to native code on this thread, and counts them. It fails if one gets no code.
pub fn compile_all(module: &Module) -> Result<usize> {
    rerun::compile_all(&module.used_tiering())
}

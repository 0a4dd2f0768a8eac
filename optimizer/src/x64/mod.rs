//! The x86-64 back end: `select` turns SSA into `machine` instructions, `allocate` gives their values registers
//! and slots, and `emit` lays them out and has the `assembler` encode them. Block frequencies guide all three.

mod allocate;
mod assembler;
mod emit;
mod machine;
mod register;
mod select;
mod surprises;

use bumpalo::Bump;

use crate::analysis::{Frequencies, Loops};
use crate::ir::{InlinedCall, Position, Verdict};
use crate::layout::Layout;
use crate::stack_maps::StackMaps;
use crate::wasm::TrapCode;
use crate::{Error, Job, Statistics, decode, passes, ssa};

/// Compiles the job's function to machine code that follows the conventions of [`crate::layout`].
pub fn compile(job: &Job, layout: &Layout) -> Result<(NativeCode, Statistics), Error> {
    let arena = Bump::new();
    let mut function = decode::decode(&arena, job)?;
    let statistics = passes::optimize(&mut function, job)?;
    let loops = Loops::new(&function);
    let frequencies = Frequencies::new(&function, &loops);
    ssa::demote(&mut function, &frequencies, &job.budget);
    job.spend_on(&function)?;
    let uses_rules = job.options.runs("found-rules");
    let code = tracing::debug_span!("selection")
        .in_scope(|| select::select(&mut function, job.program.module(), layout, &loops, &frequencies, uses_rules));
    let input = allocate::Input { function: &function, code: &code, loops: &loops, frequencies: &frequencies };
    let allocation = allocate::allocate(input, job)?;
    job.spend(code.insts.len())?;
    let surprises = surprises::Surprises::new(&function, &job.program.profile(job.function));
    let native = emit::emit(input, &allocation, &surprises, layout);
    let vectorized_loops =
        function.verdicts.iter().filter(|(_, verdict)| *verdict == Verdict::Vectorized).count() as u32;
    let spills = allocation.spills + code.variables.len() as u32;
    Ok((NativeCode { inlined: function.inlined, spills, vectorized_loops, ..native }, statistics))
}

/// A compiled function, and what the runtime has to know about it. Every offset is into `bytes`.
#[derive(Clone, Debug, Default)]
pub struct NativeCode {
    /// The instructions, entered at 0, then their constants and jump tables. They run at any multiple of 64.
    pub bytes: Vec<u8>,
    /// How many of the bytes are instructions.
    pub instruction_bytes: u32,
    /// How many instructions there are.
    pub instructions: u32,
    /// The instructions that may fault, in order.
    pub traps: Vec<TrapSite>,
    /// Every call of a function or a stub, in order.
    pub calls: Vec<CallSite>,
    /// The calls and jumps that the runtime has to bind.
    pub relocations: Vec<Relocation>,
    /// The calls that positions refer to.
    pub inlined: Vec<InlinedCall>,
    /// What is live at each call, by its [`CallSite::return_pc`]. There are none unless the program asked for them.
    pub stack_maps: StackMaps,
    /// How far the stack pointer is below the frame pointer while the function runs.
    pub frame_bytes: u32,
    /// How many values have a place in the frame.
    pub spills: u32,
    /// How many loops are vectorized.
    pub vectorized_loops: u32,
}

/// An instruction whose fault is a trap.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct TrapSite {
    /// Where the instruction starts.
    pub pc: u32,
    /// Which trap it is.
    pub code: TrapCode,
    /// The Wasm instruction that traps.
    pub position: Position,
}

/// A call, as the stack walker finds it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct CallSite {
    /// Where it returns to.
    pub return_pc: u32,
    /// The Wasm instruction that calls.
    pub position: Position,
    /// Where an exception from it lands.
    pub landing: Option<u32>,
}

/// A call or a jump to a function of the same module.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Relocation {
    /// Where its 32-bit displacement is.
    pub at: u32,
    /// The function's index.
    pub function: u32,
}

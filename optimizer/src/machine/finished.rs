//! The record of a compiled function, which is the same for every processor. The code cache stores it.

use super::{Allocation, Input, Trace};
use crate::ir::{InlinedCall, Position, Verdict};
use crate::stack_maps::StackMaps;
use crate::wasm::TrapCode;

/// A compiled function, and what the runtime has to know about it. Every offset is into `bytes`.
#[derive(Clone, Debug, Default)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub struct NativeCode {
    /// The instructions, entered at 0, then their constants and jump tables. They run at any multiple of 64.
    #[cfg_attr(feature = "serde", serde(with = "serde_bytes"))]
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
    /// It is there only if the job asked for it, and is never stored.
    #[cfg_attr(feature = "serde", serde(skip))]
    pub trace: Option<Box<Trace>>,
}

impl NativeCode {
    /// Adds what does not depend on how the instructions were encoded.
    pub fn with_summary(self, Input { function, code, .. }: Input, allocation: &Allocation) -> Self {
        let vectorized = function.verdicts.iter().filter(|(_, verdict)| *verdict == Verdict::Vectorized);
        Self {
            inlined: function.inlined.clone(),
            spills: allocation.spills + code.variables.len() as u32,
            vectorized_loops: vectorized.count() as u32,
            ..self
        }
    }
}

/// An instruction whose fault is a trap.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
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
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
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
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub struct Relocation {
    /// Where the field is that holds the distance to its target, in the form that the processor gives it.
    pub at: u32,
    /// The function's index.
    pub function: u32,
}

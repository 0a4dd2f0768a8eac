//! The back end of tier 1: register bytecode.
//!
//! `select` chooses the instructions, which `instructions.rs` declares; `slots` gives each value its place in the frame;
//! and `encode` writes the code, or `listing` its text.
//!
//! Code is a list of 32-bit *code units*. The first is the size of the frame in bytes. Each instruction is then
//! [`HANDLER_UNITS`] left empty for the runtime to put its handler in, followed by its operands.
//!
//! A frame is its slots, then an outgoing area: room for a callee's header, and the arguments where that callee's own
//! slots begin. The arguments of a call, or the state of a patchpoint, are found where tier 0 keeps them.
//!
//! Three accumulators, for integers, `f32` and `f64`, carry a result to a later instruction without a trip through the
//! frame. A vector takes two neighbouring slots, and is never in an accumulator.

mod encode;
pub mod form;
mod fusion;
mod instructions;
mod listing;
mod opcode;
mod operands;
mod roots;
mod select;
mod selection;
mod slots;

use bumpalo::Bump;

pub use listing::Listing;
pub use opcode::{Joins, Opcode};

use crate::ir::{Function, InlinedCall, Position, RemovedBox};
use crate::job::{Error, Job, Statistics};
use crate::stack_maps::StackMaps;
use crate::wasm::Type;
use crate::{decode, passes};

/// The code units before an instruction's operands.
pub const HANDLER_UNITS: usize = 2;

/// The slots below a frame's own, in which the interpreter keeps the way back to its caller.
pub const HEADER_SLOTS: u32 = 4;

/// Stands for the type of an operand that is only moved, and so goes through the integer accumulator.
pub const UNTYPED: Type = Type::I64;

/// How many targets a counted indirect call tells apart. A call that reaches more seldom has a favourite that is worth
/// a test, and each further target lengthens the search at every call.
pub const COUNTED_TARGETS: usize = 3;

/// Compiles the job's function to bytecode. With `tally`, each instruction follows an [`Opcode::Tally`].
pub fn compile(job: &Job, tally: bool) -> Result<(Bytecode, Statistics), Error> {
    lower(job, |function, selection, slots| {
        let roots = job.program.needs_stack_maps().then(|| roots::find(function, selection, slots, &job.budget));
        encode::encode(function, selection, slots, roots.flatten().unwrap_or_default(), tally)
    })
}

/// The bytecode of the job's function, as text.
pub fn list(job: &Job) -> Result<Listing, Error> {
    lower(job, |function, selection, slots| Ok(listing::list(function, selection, slots))).map(|(text, _)| text)
}

fn lower<T>(
    job: &Job,
    write: impl FnOnce(&Function, &selection::Selection, &slots::Slots) -> Result<T, Error>,
) -> Result<(T, Statistics), Error> {
    let arena = Bump::new();
    let mut function = decode::decode(&arena, job)?;
    let statistics = passes::optimize(&mut function, job, None)?;
    let _span = tracing::debug_span!("bytecode").entered();
    job.spend_on(&function)?;
    let selection = select::select(&mut function, job);
    job.spend(selection.operands.len())?;
    let slots = slots::assign(&function, &selection, job);
    job.spend(selection.operands.len())?;
    Ok((write(&function, &selection, &slots)?, statistics))
}

/// A compiled function. Every place in it is the index of a code unit.
#[derive(Clone, Debug, Default)]
pub struct Bytecode {
    /// The code.
    pub units: Vec<u32>,
    /// Where each instruction starts, what it is and where it came from, in order.
    pub instructions: Vec<(u32, Opcode, Position)>,
    /// For each call inside a `try`, in order: where it returns to, and where an exception from it lands.
    pub landings: Vec<(u32, u32)>,
    /// The counts that the code keeps among its operands, in the order of their offsets.
    pub counters: Vec<Counters>,
    /// For each [`Opcode::Patchpoint`], each tier-0 slot that is live there and where this code has its value.
    pub patchpoints: Vec<Vec<(u32, Location)>>,
    /// For each [`Opcode::Patchpoint`], the boxes that tier 0 has there and this code does not.
    pub boxes: Vec<Boxes>,
    /// The live references at each call, allocation and builtin, if the program needs them. These offsets are in bytes.
    pub stack_maps: StackMaps,
    /// The calls that positions refer to.
    pub inlined: Vec<InlinedCall>,
}

/// The boxes that must be allocated to leave at a patchpoint.
#[derive(Clone, Debug)]
pub struct Boxes {
    /// What they are.
    pub removed: Vec<RemovedBox>,
    /// Where this code has each of their fields, in order. A vector has two locations.
    pub fields: Vec<Location>,
}

/// The counts of one instruction.
#[derive(Clone, Copy, Debug)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub struct Counters {
    /// The offset of the Wasm instruction that they describe.
    pub offset: u32,
    /// Where the first is.
    pub at: u32,
    /// What they are.
    pub kind: Counted,
}

/// What an instruction counts.
#[derive(Clone, Copy, Debug)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub enum Counted {
    /// How often it jumped, then how often it did not.
    Branch {
        /// Whether it jumps when the Wasm instruction's condition is true.
        jumps_when: bool,
    },
    /// How often it ran, then how often its condition had one value.
    Share {
        /// That value.
        of: bool,
    },
    /// How often it took each of this many arms.
    Switch(u32),
    /// [`COUNTED_TARGETS`] pairs of a function and its count, then the count of all others.
    Targets,
}

impl Counted {
    /// How many code units the counts take.
    #[inline]
    pub const fn units(self) -> usize {
        match self {
            Self::Branch { .. } | Self::Share { .. } => 2,
            Self::Switch(arms) => arms as usize,
            Self::Targets => 2 * COUNTED_TARGETS + 1,
        }
    }
}

/// Where a value is.
#[derive(Clone, Copy, Debug)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub enum Location {
    /// In this slot.
    Slot(u32),
    /// Nowhere: it has these bits.
    Constant(u64),
}

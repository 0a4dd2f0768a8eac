//! The intermediate representation that both optimized tiers share.
//!
//! A function is always in SSA form but for the values flagged [`ValueFlags::NO_SSA`], which are ordinary variables.
//! Decoding flags every local so; building SSA replaces them by versions, and leaving it brings variables back. So one
//! pass serves with SSA and without: it knows an unflagged value everywhere, and a flagged one within a block.

mod exit;
mod expression;
mod frame_slot;
mod function;
mod id;
mod instruction;
mod location;
mod parse;
mod print;
mod value;
mod wide;

pub(crate) use exit::write_number;
pub use exit::{Continuation, ExitFrame, ExitReader, MOST_EXIT_VALUES, MOST_INLINED_DEPTH};
pub use expression::{Expression, Operation};
pub use frame_slot::{FrameSlot, Hindrance};
pub use function::{
    Block, BlockData, Edge, EnteredAt, Function, InlinedCall, Patchpoint, Phi, RemovedBox, ShadowFrame, Successor,
    arena,
};
pub(crate) use id::id;
pub use id::{Id, IdVec};
pub use instruction::{Callee, Inst, Op, Position};
pub use location::Location;
pub use parse::{ParseError, parse};
pub use value::{Value, ValueData, ValueFlags, Values};
pub use wide::{Verdict, Wide};

pub use crate::wasm::Effects;

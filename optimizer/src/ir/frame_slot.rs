//! What became of the slots of a shadow frame, for people to read.

use std::fmt;

use crate::wasm::LoadOp;

/// Some bytes of a shadow frame that a function loads.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct FrameSlot {
    /// Their distance from the frame's base.
    pub offset: u32,
    /// How they are loaded.
    pub load: LoadOp,
    /// How many instructions load them, and how many of those now read a variable instead.
    pub loads: u32,
    #[allow(missing_docs)]
    pub replaced: u32,
    /// Why the most frequent of the others still reads memory.
    pub hindrance: Option<Hindrance>,
}

/// Why a load of a slot stays.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Hindrance {
    /// Nothing before it has loaded the slot, or stored just that.
    First,
    /// A call or a bulk operation comes before it.
    Call,
    /// A store through another pointer comes before it, where there can be no guard.
    Unguarded,
    /// A store of another size or type comes before it.
    Overlap,
    /// Only some of the ways to it have the value.
    Join,
    /// The function would gain too little from all its slots.
    SmallGain,
}

impl fmt::Display for Hindrance {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::First => "nothing before has its value",
            Self::Call => "a call or a bulk operation may write it",
            Self::Unguarded => "a store through another pointer may hit it, and a guard there would cost more",
            Self::Overlap => "a store of another size or type overlaps it",
            Self::Join => "only some of the ways to the load have its value",
            Self::SmallGain => "the function would gain too little for another round of SSA",
        })
    }
}

//! What a load, a store or an access to a global touches.

use super::{Inst, Op, Value, Values};
use crate::wasm::ModuleInfo;

/// Some bytes of memory, or a global.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Location {
    /// Bytes of memory.
    Memory {
        /// The address that `offset` is added to; `None` for zero.
        base: Option<Value>,
        /// Where the bytes start.
        offset: u32,
        /// How many there are.
        width: u8,
    },
    /// The global with this index.
    Global(u32),
}

impl Inst<'_> {
    /// The one location that it reads or writes, if it is that simple.
    #[inline]
    pub fn location(&self, values: &Values) -> Option<Location> {
        let (offset, width) = match self.op {
            Op::Load(op, offset) => (offset, op.width() as u8),
            Op::Store(op, offset) => (offset, op.width() as u8),
            Op::GlobalGet(global) | Op::GlobalSet(global) => return Some(Location::Global(global)),
            _ => return None,
        };
        Some(match values.bits(self.args[0]).and_then(|address| offset.checked_add(address as u32)) {
            Some(offset) => Location::Memory { base: None, offset, width },
            None => Location::Memory { base: Some(self.args[0]), offset, width },
        })
    }
}

impl Location {
    /// The value that its address depends on.
    pub fn base(self) -> Option<Value> {
        match self {
            Self::Memory { base, .. } => base,
            Self::Global(_) => None,
        }
    }

    /// Whether writing one might change the other, given that a base which they share is the same at both.
    pub fn may_overlap(self, other: Self, module: &ModuleInfo) -> bool {
        match (self, other) {
            (Self::Memory { base, offset, width }, Self::Memory { base: other, offset: start, width: length }) => {
                base != other || offset.abs_diff(start) < u32::from(if offset < start { width } else { length })
            }
            // One global can be imported twice.
            (Self::Global(first), Self::Global(second)) => {
                first == second || [first, second].iter().all(|&global| module.globals[global as usize].imported)
            }
            _ => false,
        }
    }
}

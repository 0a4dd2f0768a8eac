//! The forms that a function's code has in each tier.

use std::sync::Arc;

use super::{LinkedBytecode, NativeFunction, SourceMap};
use crate::Tier;

/// Where a function's interpreted code begins: the size of its frame, then its first instruction.
#[derive(Clone, Copy, PartialEq)]
pub(crate) struct EntryPoint(*const u32);

impl EntryPoint {
    /// # Safety
    /// `code` must be as the interpreters expect, and live as long as the result is used.
    pub unsafe fn new(code: *const u32) -> Self {
        Self(code)
    }

    #[inline(always)]
    pub fn pointer(self) -> *mut u32 {
        self.0.cast_mut()
    }
}

/// Optimized code for a function.
#[derive(Clone)]
pub(crate) enum Version {
    Bytecode(Arc<LinkedBytecode>),
    Native(Arc<NativeFunction>),
}

impl Version {
    pub fn tier(&self) -> Tier {
        if self.bytecode().is_some() { Tier::Bytecode } else { Tier::Native }
    }

    pub fn bytecode(&self) -> Option<&Arc<LinkedBytecode>> {
        match self {
            Self::Bytecode(bytecode) => Some(bytecode),
            Self::Native(_) => None,
        }
    }

    /// A byte of each instruction, and its source. Native code has them only if it was traced.
    #[cfg(feature = "inspect")]
    pub fn origins(&self) -> Vec<(u32, patchpoint_optimizer::ir::Position)> {
        match self {
            Self::Bytecode(bytecode) => bytecode.origins(),
            Self::Native(native) => native.traced.as_ref().map_or(Vec::new(), |traced| traced.trace.origins.clone()),
        }
    }

    /// How often each has run; nothing unless it counts that.
    #[cfg(feature = "inspect")]
    pub fn counts(&self) -> Vec<u64> {
        match self {
            Self::Bytecode(bytecode) => bytecode.counts(),
            Self::Native(native) => native.traced.as_ref().map_or(Vec::new(), |traced| traced.counts()),
        }
    }

    pub fn map(&self) -> &SourceMap {
        match self {
            Self::Bytecode(bytecode) => &bytecode.map,
            Self::Native(native) => &native.map,
        }
    }
}

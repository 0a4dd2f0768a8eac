//! Tier 0: unoptimized stack code, made in the one pass that validates a function.
//!
//! That pass drops `block` and `end`, decodes immediates and resolves branches, and joins [`prefixes`]. Locals are the
//! first slots of the frame, and the operand at depth `d` is in the slot `d` after them. Depths count cells,
//! of which a vector takes two.

mod control;
mod emitter;
mod exceptions;
mod prefixes;
mod references;
mod vectors;
mod visitor;

use patchpoint_optimizer::Body;

use super::machine::EntryPoint;
use crate::Result;
use crate::decode::{Decoded, past_limit};
use crate::sys::Once;
use crate::tiering::SourceMap;

/// A function in tier 0.
pub(crate) struct StackCode {
    words: Box<[u32]>,
    /// Its sites are left out.
    pub map: SourceMap,
    /// Few functions are ever in a backtrace, so their sites are found by translating them again.
    full_map: Once<SourceMap>,
}

impl StackCode {
    /// Validates and translates a copy of a function's body.
    pub fn new(module: &Decoded, function: u32, body: Body) -> Result<Self> {
        let translation = visitor::translate(module, function, body, false);
        let (words, mut map) = translation
            .map_err(|error| module.explain_body(function, error))?
            .map_err(|limit| past_limit(function, limit))?;
        map.start = words.as_ptr().addr();
        Ok(Self { words, map, full_map: Once::new() })
    }

    pub fn entry(&self) -> EntryPoint {
        // SAFETY: the translator made these words, and a function keeps them as long as it lives.
        unsafe { EntryPoint::new(self.words.as_ptr()) }
    }

    /// The map with its sites. The arguments are those that the code was made from.
    pub fn full_map(&self, module: &Decoded, function: u32, body: Body) -> &SourceMap {
        self.full_map.get_or_init(|| {
            let (_, map) = visitor::translate(module, function, body, true)
                .ok()
                .and_then(Result::ok)
                .expect("it was translated before");
            SourceMap { start: self.map.start, ..map }
        })
    }
}

//! A module's code in all tiers, and the moves between them.
//!
//! Code, counts and profiles belong to the module, so every instance on every thread warms the same functions. Nothing
//! that was compiled is freed before the module is, since some call may still be running it.

#[cfg(native)]
mod cached;
mod compile;
mod function;
mod pace;
mod policy;
mod queue;
#[cfg(feature = "inspect")]
mod rerun;
#[cfg(native)]
mod revision;
mod source_map;
mod stats;

use std::sync::Arc;

use patchpoint_optimizer::wasm::Signature;

pub(crate) use function::{Function, Version};
pub(crate) use queue::Queue;
pub(crate) use source_map::{Place, SourceMap};
pub use stats::{FunctionStats, VariableCounts};

use crate::decode::Decoded;
use crate::{Engine, Tier};

pub(crate) struct Code {
    pub engine: Engine,
    pub module: Arc<Decoded>,
    /// By index. The entries of imported functions are never used.
    pub functions: Box<[Function]>,
    /// The highest tier that the settings, the build, the CPU and the instances' memories allow.
    max_tier: Tier,
    #[cfg_attr(not(feature = "inspect"), allow(dead_code))]
    pub is_guarded: bool,
    rerun: Option<Rerun>,
    #[cfg(native)]
    pub native: crate::native::CodeSpace,
    #[cfg(native)]
    cache: Option<crate::cache::Cache>,
}

/// Makes code fit for measuring: it is compiled from what an earlier run counted, and never changes tier by itself.
pub(crate) struct Rerun {
    pub earlier: Arc<Code>,
    /// Whether bytecode counts its instructions.
    pub tally: bool,
}

impl Code {
    /// The code of a module that has not run yet, for instances whose memory is `guarded` or is not.
    pub fn new(engine: &Engine, module: &Arc<Decoded>, guarded: bool, rerun: Option<Rerun>) -> Arc<Self> {
        let has_native = crate::sys::runs_native_code();
        let max_tier = engine.config().max_tier.min(if guarded && has_native { Tier::Native } else { Tier::Bytecode });
        let code = Arc::new(Self {
            #[cfg(native)]
            cache: (max_tier == Tier::Native && rerun.is_none())
                .then(|| cached::open(engine.config(), module))
                .flatten(),
            engine: engine.clone(),
            module: module.clone(),
            functions: module.info.functions.iter().map(|_| Function::new()).collect(),
            max_tier,
            is_guarded: guarded,
            rerun,
            #[cfg(native)]
            native: crate::native::CodeSpace::default(),
        });
        #[cfg(native)]
        code.ask_to_prepare();
        code
    }

    /// Writes its code to the cache if that pays, and tells whether it did.
    pub fn save_to_cache(&self) -> std::io::Result<bool> {
        #[cfg(native)]
        if let Some(cache) = &self.cache {
            return cache.save();
        }
        Ok(false)
    }

    /// The code whose counts and profiles the optimizer goes by.
    fn teacher(&self) -> &Self {
        self.rerun.as_ref().map_or(self, |rerun| &rerun.earlier)
    }

    /// The index of one of its functions.
    #[inline]
    pub fn index(&self, function: &Function) -> u32 {
        ((std::ptr::from_ref(function).addr() - self.functions.as_ptr().addr()) / size_of::<Function>()) as u32
    }

    #[inline]
    #[cfg_attr(not(native), allow(dead_code))]
    pub fn signature(&self, function: &Function) -> &Signature {
        self.module.info.function_signature(self.index(function))
    }
}

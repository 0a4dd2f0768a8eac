//! A module's code in all tiers: each function's versions, entries, counts and source maps. It is data, with no policy.
//!
//! All of it belongs to the module, so every instance on every thread warms the same functions. Nothing that was compiled is
//! freed before the module is, since some call may still be running it.

mod baseline;
mod branches;
mod bytecode;
mod code_space;
mod counts;
mod directory;
mod function;
mod hook;
mod linked;
mod native_function;
mod packed;
mod perf;
mod progress;
mod source_map;
mod stack_code;
mod stored_profile;
mod stripes;
mod version;

use std::sync::Arc;

use patchpoint_optimizer::wasm::Signature;

pub(crate) use baseline::Baseline;
pub(crate) use branches::{PADDING, aim};
pub(crate) use bytecode::LinkedBytecode;
pub(crate) use code_space::{CodeSpace, FUNCTION_ALIGNMENT, NativeLinkage, THUNK};
pub(crate) use directory::Directory;
pub(crate) use function::{Function, State};
pub(crate) use hook::{IsWanted, TieringHook};
pub(crate) use linked::{LinkedFunction, LinkedIndex, LinkedTables};
pub(crate) use native_function::NativeFunction;
pub(crate) use packed::{Lineage, PackedCode, decode, encode};
pub(crate) use progress::{Attempt, BaselineStage, Compilation, Progress, Stage};
pub(crate) use source_map::{Place, SourceMap};
pub(crate) use stack_code::StackCode;
pub(crate) use stored_profile::{ProfiledFunction, StoredProfile};
pub(crate) use stripes::Stripes;
pub(crate) use version::{EntryPoint, Version};

use crate::module::Decoded;

pub(crate) struct Code {
    pub module: Arc<Decoded>,
    /// By index. The entries of imported functions are never used.
    pub functions: Box<[Function]>,
    pub native: CodeSpace,
    /// What earlier runs counted, from an image or the cache.
    pub stored_profile: StoredProfile,
    /// `None` unless the module has a shared memory.
    pub stripes: Option<Stripes>,
}

impl Code {
    /// The code of a module that has not run yet. The interpreters enter each function at `unresolved`.
    pub fn new(module: &Arc<Decoded>, unresolved: EntryPoint, native: CodeSpace) -> Self {
        let function = |_| Function::new(unresolved, native.linkage.interpreter_stub);
        let functions = module.info.functions.iter().map(function).collect();
        let stripes = module.info.has_shared_memory().then(Stripes::new);
        Self { module: module.clone(), functions, native, stored_profile: StoredProfile::default(), stripes }
    }

    /// The index of one of its functions.
    #[inline]
    pub fn index(&self, function: &Function) -> u32 {
        ((std::ptr::from_ref(function).addr() - self.functions.as_ptr().addr()) / size_of::<Function>()) as u32
    }

    /// The function with this index, unless that is imported or there is none.
    pub fn own_function(&self, index: u32) -> Option<&Function> {
        self.functions.get(index as usize).filter(|_| index >= self.module.info.imported_functions)
    }

    #[inline]
    pub fn signature(&self, function: &Function) -> &Signature {
        self.module.info.function_signature(self.index(function))
    }
}

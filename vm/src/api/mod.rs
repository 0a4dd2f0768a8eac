//! The public interface: safe types over the runtime, which check the store and the types of all that crosses them.

mod asynchronous;
mod commands;
mod exceptions;
mod externals;
mod func;
mod images;
mod instance;
mod limits;
mod linker;
mod module;
mod objects;
mod references;
mod resumable;
mod rooting;
mod shared_memory;
mod stats;
mod store;
mod stored;
mod thread_group;
mod typed;
mod values;

pub use exceptions::{ExnRef, ExnRefPre};
pub use externals::{Extern, Global, Memory, Table, Tag};
pub use func::{Caller, Func};
pub use images::Precompiled;
pub use instance::{Export, Instance};
pub use limits::{StoreLimits, StoreLimitsBuilder};
pub use linker::{InstancePre, Linker};
pub use module::{ExportType, ImportType, Module, clear_cache};
pub use objects::{ArrayRef, ArrayRefPre, StructRef, StructRefPre};
pub use references::{AnyRef, EqRef, ExternRef, I31, Ref};
pub use resumable::{
    ResumableCall, ResumableCallHostTrap, ResumableCallOutOfFuel, TypedResumableCall, TypedResumableCallHostTrap,
    TypedResumableCallOutOfFuel,
};
pub use rooting::{GcRef, OwnedRooted, RootScope, Rooted};
pub use shared_memory::SharedMemory;
pub use stats::{FunctionStats, VariableCounts};
pub use store::{AsContext, AsContextMut, Store, StoreContext, StoreContextMut};
pub use thread_group::ThreadGroup;
pub use typed::{IntoFunc, TypedFunc, WasmParams, WasmResults, WasmRet, WasmTy};
pub use values::{V128, Val};
#[cfg(feature = "component")]
pub(crate) use {asynchronous::Call, store::runtime_mut, stored::Stored};

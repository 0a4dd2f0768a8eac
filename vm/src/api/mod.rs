//! The public interface: safe types over the runtime, which check the store and the types of all that crosses them.

mod externals;
mod func;
mod images;
mod instance;
mod limits;
mod linker;
mod module;
mod references;
mod stats;
mod store;
mod stored;
mod typed;
mod values;

pub use externals::{Extern, Global, Memory, Table, Tag};
pub use func::{Caller, Func};
pub use images::Precompiled;
pub use instance::Instance;
pub use limits::{StoreLimits, StoreLimitsBuilder};
pub use linker::Linker;
pub use module::{ExportType, ImportType, Module, clear_cache};
pub use references::{AnyRef, ExnRef, ExternRef, Ref, RootScope};
pub use stats::{FunctionStats, VariableCounts};
pub use store::{AsContext, AsContextMut, Store, StoreContext, StoreContextMut};
pub use typed::{IntoFunc, TypedFunc, WasmParams, WasmResults, WasmRet, WasmTy};
pub use values::{V128, Val};

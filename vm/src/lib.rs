//! A WebAssembly virtual machine in three tiers.
//!
//! Code starts at once in a stack interpreter. Hot functions go through an SSA optimizer and come back as register
//! bytecode, even in mid-loop, and the hottest become machine code. The interface has the shape and the names of Wasmtime's.
//!
//! ```
//! use patchpoint::{Caller, Engine, Linker, Module, Store};
//!
//! # #[cfg(feature = "wat")] {
//! let engine = Engine::default();
//! let module = Module::new(&engine, r#"(module
//!     (import "host" "note" (func $note (param i32)))
//!     (func (export "double") (param i32) (result i32)
//!         (call $note (local.get 0))
//!         (i32.add (local.get 0) (local.get 0))))"#)?;
//!
//! let mut linker = Linker::new(&engine);
//! linker.func_wrap("host", "note", |mut caller: Caller<'_, Vec<i32>>, n: i32| caller.data_mut().push(n))?;
//!
//! let mut store = Store::new(&engine, Vec::new());
//! let instance = linker.instantiate(&mut store, &module)?;
//! let double = instance.get_typed_func::<i32, i32>(&mut store, "double")?;
//! assert_eq!(double.call(&mut store, 21)?, 42);
//! assert_eq!(store.data(), &[21]);
//! # }
//! # Ok::<(), patchpoint::Error>(())
//! ```

// A build without native code swaps a few modules for empty twins, which leaves parts of the others without a user.
#![cfg_attr(not(native), allow(dead_code, unused_imports))]

// The macros for components name the crate so.
#[cfg(feature = "component")]
extern crate self as patchpoint;

// Each of these imports only from those before it, as `docs/architecture.md` shows and `tests/layers.rs` checks.
mod sys;

pub mod error;

mod config;

mod engine;

mod types;

#[cfg(any(feature = "wat", feature = "bx"))]
pub mod text;

mod module;

mod code;

mod runtime;

mod execute;

mod image;

#[cfg_attr(not(native), path = "cache/none.rs")]
mod cache;

mod tiering;

mod api;

#[cfg(feature = "component")]
pub mod component;

#[cfg(feature = "inspect")]
pub mod inspect;

// These two use only what is public.
#[cfg(feature = "bx")]
pub mod bx;
#[cfg(all(feature = "wasi", unix))]
pub mod wasi;

pub use api::{
    AnyRef, ArrayRef, ArrayRefPre, AsContext, AsContextMut, Caller, EqRef, ExnRef, ExnRefPre, Export, ExportType,
    Extern, ExternRef, Func, FunctionStats, GcRef, Global, I31, ImportType, Instance, InstancePre, IntoFunc, Linker,
    Memory, Module, OwnedRooted, Precompiled, Ref, ResumableCall, ResumableCallHostTrap, ResumableCallOutOfFuel,
    RootScope, Rooted, Store, StoreContext, StoreContextMut, StoreLimits, StoreLimitsBuilder, StructRef, StructRefPre,
    Table, Tag, TypedFunc, TypedResumableCall, TypedResumableCallHostTrap, TypedResumableCallOutOfFuel, V128, Val,
    VariableCounts, WasmParams, WasmResults, WasmRet, WasmTy, clear_cache,
};
pub use api::{SharedMemory, ThreadGroup};
pub use config::{
    BaselineUse, Cache, CacheConfig, Config, InstanceAllocationStrategy, OptLevel, PassInfo, PoolingAllocationConfig,
    ProfilingStrategy, Strategy, Tier, WasmBacktraceDetails, passes,
};
pub use engine::Engine;
pub use error::{
    Error, GcHeapOutOfMemory, InvalidModule, Result, ThrownException, ToWasmtimeResult, Trap, UnknownImportError,
    Unsupported,
};
pub use execute::{FrameInfo, WasmBacktrace};
pub use runtime::{ResourceLimiter, UpdateDeadline, WaitResult};
pub use types::{
    ArrayType, DefinedType, ExnType, ExternType, FieldType, Finality, FuncType, GlobalType, HeapType, MemoryType,
    MemoryTypeBuilder, Mutability, RefType, StorageType, StructType, TableType, TagType, ValType,
};

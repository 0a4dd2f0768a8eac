//! Components: modules with typed interfaces, which pass strings, lists, records and resources. The names are Wasmtime's.
//!
//! ```
//! use patchpoint::component::{Component, Linker};
//! use patchpoint::{Engine, Store};
//!
//! # #[cfg(feature = "wat")] {
//! let engine = Engine::default();
//! let component = Component::new(&engine, r#"(component
//!     (import "log" (func $log (param "text" string)))
//!     (core module $data (memory (export "memory") 1) (data (i32.const 0) "hello"))
//!     (core instance $data (instantiate $data))
//!     (core func $log (canon lower (func $log) (memory (core memory $data "memory"))))
//!     (core module $code
//!         (import "" "log" (func $log (param i32 i32)))
//!         (func (export "greet") (call $log (i32.const 0) (i32.const 5))))
//!     (core instance $code (instantiate $code (with "" (instance (export "log" (func $log))))))
//!     (func (export "greet") (canon lift (core func $code "greet"))))"#)?;
//!
//! let mut linker = Linker::<String>::new(&engine);
//! linker.root().func_wrap("log", |mut store, (text,): (String,)| Ok(store.data_mut().push_str(&text)))?;
//! let mut store = Store::new(&engine, String::new());
//! let instance = linker.instantiate(&mut store, &component)?;
//! instance.get_typed_func::<(), ()>(&store, "greet")?.call(&mut store, ())?;
//! assert_eq!(store.data(), "hello");
//! # }
//! # Ok::<(), patchpoint::Error>(())
//! ```

// From a binary to a plan, once for each component.
mod definitions;
mod images;
mod loading;
mod plan;
mod planner;
mod translation;
pub mod types;

// The canonical ABI: how a value lies in a component, and how it crosses to another or to the host.
mod arguments;
mod calls;
mod concurrent;
mod copying;
mod guest;
mod handles;
mod journal;
mod layout;
mod strings;
mod traps;

// What the host uses.
mod func;
mod instance;
mod linker;
mod names;
mod resource_table;
mod resources;
mod text;
mod typed;
mod values;

pub use concurrent::{
    Access, Accessor, AccessorTask, AsAccessor, Destination, DirectDestination, DirectSource, FutureAny,
    FutureConsumer, FutureProducer, FutureReader, JoinHandle, ReadBuffer, Source, StreamAny, StreamConsumer,
    StreamProducer, StreamReader, StreamResult, VecBuffer, WriteBuffer,
};
pub use func::{Func, TypedFunc};
pub use instance::Instance;
pub use journal::{record, replay};
pub use linker::{InstancePre, Linker, LinkerInstance, MissingImport};
pub use loading::{Component, ComponentExportIndex, ExportLookup};
pub use patchpoint_macros::{ComponentType, Lift, Lower, bindgen, flags};
pub use resource_table::{ResourceTable, ResourceTableError};
pub use resources::{Resource, ResourceAny, ResourceType};
pub use traps::CanonicalTrap;
pub use typed::{ComponentNamedList, ComponentType, HasData, HasSelf, Lift, Lower};
pub use types::Type;
pub use values::Val;

/// What the macros' code uses.
#[doc(hidden)]
pub mod generated {
    pub use bitflags::bitflags;

    pub use super::guest::Guest;
    pub use super::layout::Slot;
    pub use super::typed::{Matcher, TypeCheck};
}

//! Runs a module in Wasmtime, through the C interface of its shared library, version 51.
//!
//! Building Wasmtime as a crate would take longer than all our tests.

use std::borrow::Cow;
use std::cell::LazyCell;
use std::ffi::c_void;
use std::path::Path;
use std::ptr::{null, null_mut};

use libloading::Library;
use patchpoint::{FuncType, Module, Trap, ValType};

use crate::case::NEIGHBOUR;
use crate::observe::{Ending, Event, Outcome, Subject, observe};

type Pointer = *mut c_void;

/// `wasmtime_val_t` and `wasmtime_extern_t`: a kind, and a union of at most 24 bytes.
#[repr(C)]
#[derive(Default)]
struct Tagged {
    kind: u8,
    of: Handle,
}

/// Room for a function, a global, a table, a memory, an instance or a reference. Each starts with its store's id.
type Handle = [u64; 3];

/// `wasm_byte_vec_t`.
#[repr(C)]
struct Bytes(usize, *const u8);

macro_rules! interface {
    ($(fn $name:ident($($parameter:ty),*) $(-> $result:ty)?;)*) => {
        struct Interface {
            $($name: unsafe extern "C" fn($($parameter),*) $(-> $result)?,)*
        }

        impl Interface {
            fn load(path: &Path) -> Result<Self, libloading::Error> {
                // SAFETY: the user vouches that this is Wasmtime, whose functions have these types. It is never unloaded.
                unsafe {
                    let library = Box::leak(Box::new(Library::new(path)?));
                    Ok(Self { $($name: *library.get(stringify!($name))?,)* })
                }
            }
        }
    };
}

interface! {
    fn wasm_config_new() -> Pointer;
    fn wasmtime_config_parallel_compilation_set(Pointer, bool);
    fn wasmtime_config_cranelift_opt_level_set(Pointer, u8);
    fn wasmtime_config_wasm_gc_set(Pointer, bool);
    fn wasmtime_config_wasm_function_references_set(Pointer, bool);
    fn wasmtime_config_wasm_exceptions_set(Pointer, bool);
    fn wasmtime_config_wasm_wide_arithmetic_set(Pointer, bool);
    fn wasmtime_config_wasm_custom_page_sizes_set(Pointer, bool);
    fn wasmtime_config_native_unwind_info_set(Pointer, bool);
    fn wasmtime_config_memory_init_cow_set(Pointer, bool);
    fn wasm_engine_new_with_config(Pointer) -> Pointer;
    fn wasmtime_module_new(Pointer, *const u8, usize, &mut Pointer) -> Pointer;
    fn wasmtime_module_delete(Pointer);
    fn wasmtime_store_new(Pointer, Pointer, Pointer) -> Pointer;
    fn wasmtime_store_limiter(Pointer, i64, i64, i64, i64, i64);
    fn wasmtime_store_context(Pointer) -> Pointer;
    fn wasmtime_store_delete(Pointer);
    fn wasmtime_instance_new(Pointer, Pointer, *const Tagged, usize, &mut Handle, &mut Pointer) -> Pointer;
    fn wasmtime_instance_export_get(Pointer, &Handle, *const u8, usize, &mut Tagged) -> bool;
    fn wasmtime_func_call_unchecked(Pointer, &Handle, *mut u128, usize, &mut Pointer) -> Pointer;
    fn wasmtime_global_get(Pointer, &Handle, &mut Tagged);
    fn wasmtime_val_unroot(&mut Tagged);
    fn wasmtime_table_size(Pointer, &Handle) -> u64;
    fn wasmtime_memory_data(Pointer, &Handle) -> *const u8;
    fn wasmtime_memory_data_size(Pointer, &Handle) -> usize;
    fn wasmtime_context_take_exception(Pointer, &mut Handle) -> bool;
    fn wasmtime_exnref_unroot(&mut Handle);
    fn wasmtime_trap_code(Pointer, &mut u8) -> bool;
    fn wasm_trap_message(Pointer, &mut Bytes);
    fn wasm_trap_delete(Pointer);
    fn wasmtime_error_message(Pointer, &mut Bytes);
    fn wasmtime_error_delete(Pointer);
    fn wasm_byte_vec_delete(&mut Bytes);
}

/// By `wasmtime_trap_code_t`.
const TRAPS: [(u8, Trap); 15] = [
    (0, Trap::StackOverflow),
    (1, Trap::MemoryOutOfBounds),
    (2, Trap::HeapMisaligned),
    (3, Trap::TableOutOfBounds),
    (4, Trap::IndirectCallToNull),
    (5, Trap::BadSignature),
    (6, Trap::IntegerOverflow),
    (7, Trap::IntegerDivisionByZero),
    (8, Trap::BadConversionToInteger),
    (9, Trap::UnreachableCodeReached),
    (12, Trap::AtomicWaitNonSharedMemory),
    (13, Trap::NullReference),
    (14, Trap::ArrayOutOfBounds),
    (15, Trap::AllocationTooLarge),
    (16, Trap::CastFailure),
];

pub struct Wasmtime {
    c: Interface,
    engine: Pointer,
}

impl Wasmtime {
    pub fn load(path: &Path) -> Result<Self, libloading::Error> {
        let c = Interface::load(path)?;
        // SAFETY: the settings are live until the engine takes them.
        let engine = unsafe {
            let config = (c.wasm_config_new)();
            // A thread would not survive a fork. The rest only saves time.
            (c.wasmtime_config_parallel_compilation_set)(config, false);
            (c.wasmtime_config_cranelift_opt_level_set)(config, 0);
            (c.wasmtime_config_native_unwind_info_set)(config, false);
            (c.wasmtime_config_memory_init_cow_set)(config, false);
            (c.wasmtime_config_wasm_function_references_set)(config, true);
            (c.wasmtime_config_wasm_gc_set)(config, true);
            (c.wasmtime_config_wasm_exceptions_set)(config, true);
            (c.wasmtime_config_wasm_wide_arithmetic_set)(config, true);
            (c.wasmtime_config_wasm_custom_page_sizes_set)(config, true);
            (c.wasm_engine_new_with_config)(config)
        };
        Ok(Self { c, engine })
    }

    /// `ours` is the same module, which tells its imports and the types of its exports.
    pub fn run(&self, bytes: &[u8], ours: &Module, most_events: usize) -> Vec<Event> {
        let c = &self.c;
        // SAFETY: the store is live until the end.
        let (store, context) = unsafe {
            let store = (c.wasmtime_store_new)(self.engine, null_mut(), null_mut());
            // Its heap counts as a memory. The other limits stay as they are.
            (c.wasmtime_store_limiter)(store, 32 << 20, -1, -1, -1, -1);
            (store, (c.wasmtime_store_context)(store))
        };
        let neighbour = LazyCell::new(|| self.instantiate(context, &NEIGHBOUR, &[]).expect("it is valid"));
        let imports: Vec<_> = ours.imports().map(|import| neighbour.item(import.name())).collect();
        let events = match self.instantiate(context, bytes, &imports) {
            Ok(mut subject) => observe(ours, Ok(&mut subject), most_events),
            Err(ending) => observe(ours, Err(ending), 1),
        };
        // SAFETY: nothing of it is used again.
        unsafe { (c.wasmtime_store_delete)(store) };
        events
    }

    fn instantiate(&self, context: Pointer, bytes: &[u8], imports: &[Tagged]) -> Result<Theirs<'_>, Ending> {
        let (c, mut module, mut trap) = (&self.c, null_mut(), null_mut());
        let mut theirs = Theirs { c, context, instance: Handle::default() };
        // SAFETY: the module is used only if it was made, and an instance keeps its own share of it.
        let failure = unsafe {
            let mut error = (c.wasmtime_module_new)(self.engine, bytes.as_ptr(), bytes.len(), &mut module);
            if error.is_null() {
                let instance = &mut theirs.instance;
                error =
                    (c.wasmtime_instance_new)(context, module, imports.as_ptr(), imports.len(), instance, &mut trap);
                (c.wasmtime_module_delete)(module);
            }
            theirs.failure(error, trap)
        };
        failure.map_or(Ok(theirs), Err)
    }
}

/// An instance in a live store.
struct Theirs<'c> {
    c: &'c Interface,
    context: Pointer,
    instance: Handle,
}

impl Theirs<'_> {
    fn export(&self, name: &str) -> Handle {
        self.item(name).of
    }

    fn item(&self, name: &str) -> Tagged {
        let mut item = Tagged::default();
        // SAFETY: the instance is of this store.
        let found = unsafe {
            (self.c.wasmtime_instance_export_get)(self.context, &self.instance, name.as_ptr(), name.len(), &mut item)
        };
        assert!(found, "Wasmtime lacks the export {name:?}");
        item
    }

    /// # Safety
    ///
    /// It takes an error and a trap, of which at least one is null.
    unsafe fn failure(&self, error: Pointer, trap: Pointer) -> Option<Ending> {
        let (c, mut message, mut code, mut exception) = (self.c, Bytes(0, null()), u8::MAX, Handle::default());
        // SAFETY: each is read before it is deleted.
        let text = unsafe {
            if !trap.is_null() {
                (c.wasmtime_trap_code)(trap, &mut code);
                (c.wasm_trap_message)(trap, &mut message);
                (c.wasm_trap_delete)(trap);
            } else if !error.is_null() {
                (c.wasmtime_error_message)(error, &mut message);
                (c.wasmtime_error_delete)(error);
            } else {
                return None;
            }
            let text = String::from_utf8_lossy(std::slice::from_raw_parts(message.1, message.0)).into_owned();
            (c.wasm_byte_vec_delete)(&mut message);
            if (c.wasmtime_context_take_exception)(self.context, &mut exception) {
                (c.wasmtime_exnref_unroot)(&mut exception);
                return Some(Ending::Exception);
            }
            text
        };
        Some(match TRAPS.iter().find(|(own, _)| *own == code) {
            Some(&(_, trap)) => Ending::Trap(trap),
            None if text.contains("GC heap out of memory") => Ending::Trap(Trap::AllocationTooLarge),
            None => Ending::Error(text),
        })
    }
}

impl Subject for Theirs<'_> {
    fn call(&mut self, name: &str, ty: &FuncType, arguments: &[u128]) -> Outcome {
        let (mut cells, mut trap) = (arguments.to_vec(), null_mut());
        cells.resize(arguments.len().max(ty.results().len()), 0);
        // SAFETY: the cells are `wasmtime_val_raw_t`s that fit the function's type, with room for its results.
        let failure = unsafe {
            let call = self.c.wasmtime_func_call_unchecked;
            let error = call(self.context, &self.export(name), cells.as_mut_ptr(), cells.len(), &mut trap);
            self.failure(error, trap)
        };
        // A reference to an object has 32 bits, and no function lies at a multiple of 4 GiB.
        let results = ty.results().zip(cells).map(|(ty, cell)| value(&ty, cell, cell as u32 != 0));
        failure.unwrap_or_else(|| Ending::Values(results.collect())).into()
    }

    fn global(&mut self, name: &str, ty: &ValType) -> Outcome {
        let mut found = Tagged::default();
        // SAFETY: the export is a global, and its value is not used as a reference.
        let [low, high, _] = unsafe {
            (self.c.wasmtime_global_get)(self.context, &self.export(name), &mut found);
            let words = found.of;
            (self.c.wasmtime_val_unroot)(&mut found);
            words
        };
        Ending::Values(vec![value(ty, u128::from(high) << 64 | u128::from(low), low != 0)]).into()
    }

    fn table_size(&mut self, name: &str) -> u64 {
        // SAFETY: the export is a table.
        unsafe { (self.c.wasmtime_table_size)(self.context, &self.export(name)) }
    }

    fn memory(&mut self, name: &str) -> Cow<'_, [u8]> {
        let (c, memory) = (self.c, self.export(name));
        // SAFETY: the export is a memory, and nothing runs while it is borrowed.
        unsafe {
            match (c.wasmtime_memory_data_size)(self.context, &memory) {
                0 => Cow::default(),
                size => std::slice::from_raw_parts((c.wasmtime_memory_data)(self.context, &memory), size).into(),
            }
        }
    }
}

/// The part of a union that its type fills.
fn value(ty: &ValType, bits: u128, is_not_null: bool) -> u128 {
    match ty {
        ValType::I32 | ValType::F32 => (bits as u32).into(),
        ValType::I64 | ValType::F64 => (bits as u64).into(),
        ValType::V128 => bits,
        _ => is_not_null.into(),
    }
}

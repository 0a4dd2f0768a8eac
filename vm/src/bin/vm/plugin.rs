//! `--plugin`: host functions from a shared library. The types are those of `include/patchpoint_plugin.h`.
//!
//! A plug-in is native code that the user chose to run, so it is trusted to follow that header. The program is not.

use std::ffi::{CStr, c_char};
use std::ops::Range;
use std::path::Path;
use std::slice;

use libloading::Library;
use patchpoint::{Caller, Error, Extern, FuncType, Linker, Result, SharedMemory, Trap, Val, ValType};

use crate::failure::Failure;

const VERSION: u32 = 1;

#[derive(Clone, Copy)]
#[repr(C)]
union Value {
    i32: i32,
    i64: i64,
    f32: u32,
    f64: u64,
}

/// A plug-in sees only the first three fields.
#[repr(C)]
struct Call<'m> {
    read: unsafe extern "C" fn(&mut Call, u64, *mut u8, usize) -> bool,
    write: unsafe extern "C" fn(&mut Call, u64, *const u8, usize) -> bool,
    trap: unsafe extern "C" fn(&mut Call, *const c_char),
    memory: &'m mut [u8],
    /// In place of that, if the program's memory is shared.
    shared: Option<SharedMemory>,
    error: Option<Error>,
}

type Body = unsafe extern "C" fn(*mut Call, *const Value, *mut Value);

#[repr(C)]
struct Function {
    module: *const c_char,
    name: *const c_char,
    signature: *const c_char,
    body: Option<Body>,
}

#[repr(C)]
struct Plugin {
    version: u32,
    function_count: u32,
    functions: *const Function,
}

/// Defines the functions of the plug-in at `path`, which stays loaded.
pub fn load<T: 'static>(linker: &mut Linker<T>, path: &Path) -> Result<(), Failure> {
    let failure = |reason| Failure::input(format!("cannot load the plug-in {}: {reason}", path.display()));
    describe(path).and_then(|all| all.iter().try_for_each(|function| define(linker, function))).map_err(failure)
}

fn describe(path: &Path) -> Result<&'static [Function], String> {
    // A bare name would be looked for among the system's libraries.
    let path = path.canonicalize().map_err(|error| error.to_string())?;
    let reason = |error: libloading::Error| {
        let detail = std::error::Error::source(&error).map_or(error.to_string(), ToString::to_string);
        format!("it is not a shared library that this system can load ({detail})")
    };
    // SAFETY: the plug-in is trusted. Only its version is read until that is known, and it is never unloaded.
    unsafe {
        let library = Box::leak(Box::new(Library::new(path).map_err(reason)?));
        let describe = library.get::<unsafe extern "C" fn() -> *const Plugin>(c"patchpoint_describe");
        let plugin = describe.map_err(|_| "it does not export `patchpoint_describe`; see patchpoint_plugin.h")?();
        match *plugin.cast::<u32>().as_ref().ok_or("its `patchpoint_describe` gave NULL")? {
            VERSION if (*plugin).function_count == 0 => Ok(&[]),
            VERSION if (*plugin).functions.is_null() => Err("its list of functions is NULL".into()),
            VERSION => Ok(slice::from_raw_parts((*plugin).functions, (*plugin).function_count as usize)),
            other => Err(format!("it is for version {other} of the plug-in interface, and this is version {VERSION}")),
        }
    }
}

fn define<T: 'static>(linker: &mut Linker<T>, function: &Function) -> Result<(), String> {
    let text = |text: *const c_char, what: &str| {
        // SAFETY: a pointer that is not null leads to a string.
        let text = (!text.is_null()).then(|| unsafe { CStr::from_ptr(text) }.to_str().ok()).flatten();
        text.ok_or(format!("a function's {what} is NULL, or is not UTF-8"))
    };
    let (module, name) = (text(function.module, "module")?, text(function.name, "name")?);
    let (signature, body) = (text(function.signature, "signature")?, function.body);
    let (params, results) = parse_signature(signature).ok_or_else(|| {
        format!("{module}.{name} has the signature `{signature}`; it should look like `i32 f64 -> i64`")
    })?;
    let body = body.ok_or_else(|| format!("{module}.{name} has no body"))?;
    let ty = FuncType::new(linker.engine(), params, results);
    let defined = linker.func_new(module, name, ty, move |caller, params, results| call(body, caller, params, results));
    defined.map(drop).map_err(|error| error.to_string())
}

fn parse_signature(text: &str) -> Option<(Vec<ValType>, Vec<ValType>)> {
    const MOST_VALUES: usize = 1000;
    let list = |words: &str| {
        let known = [ValType::I32, ValType::I64, ValType::F32, ValType::F64];
        let types = words.split_whitespace().map(|word| known.iter().find(|ty| ty.to_string() == word).cloned());
        types.collect::<Option<Vec<_>>>().filter(|types| types.len() <= MOST_VALUES)
    };
    let (params, results) = text.split_once("->")?;
    list(params).zip(list(results))
}

/// `results` come as zeros of their types.
fn call<T: 'static>(body: Body, mut caller: Caller<'_, T>, params: &[Val], results: &mut [Val]) -> Result<()> {
    let export = caller.get_export("memory");
    let (memory, shared) = (export.clone().and_then(Extern::into_memory), export.and_then(Extern::into_shared_memory));
    let memory = memory.map(|memory| memory.data_mut(&mut caller)).unwrap_or_default();
    let mut call = Call { read, write, trap, memory, shared, error: None };
    let argument = |value: &Val| match *value {
        Val::I32(i32) => Value { i32 },
        Val::I64(i64) => Value { i64 },
        Val::F32(f32) => Value { f32 },
        Val::F64(f64) => Value { f64 },
        _ => unreachable!("a signature has only numbers"),
    };
    let arguments: Vec<Value> = params.iter().map(argument).collect();
    let mut answers = vec![Value { i64: 0 }; results.len()];
    // SAFETY: the plug-in is trusted, and gets as many values as its signature says. Any bits are a number.
    unsafe {
        body(&raw mut call, arguments.as_ptr(), answers.as_mut_ptr());
        for (result, answer) in results.iter_mut().zip(answers) {
            *result = match result {
                Val::I32(_) => Val::I32(answer.i32),
                Val::I64(_) => Val::I64(answer.i64),
                Val::F32(_) => Val::F32(answer.f32),
                _ => Val::F64(answer.f64),
            };
        }
    }
    call.error.map_or(Ok(()), Err)
}

impl Call<'_> {
    /// The range of so many bytes at an address. It notes a trap if they are not all there.
    fn range(&mut self, address: u64, length: usize) -> Option<Range<usize>> {
        let size = self.shared.as_ref().map_or(self.memory.len(), SharedMemory::data_size);
        let range = usize::try_from(address).ok().and_then(|start| Some(start..start.checked_add(length)?));
        let range = range.filter(|range| range.end <= size);
        if range.is_none() {
            self.error.get_or_insert(Trap::MemoryOutOfBounds.into());
        }
        range
    }
}

unsafe extern "C" fn read(call: &mut Call, address: u64, buffer: *mut u8, length: usize) -> bool {
    let Some(range) = call.range(address, length) else { return false };
    // SAFETY: the plug-in's buffer has this length, and is not the program's memory. It need not have been written yet.
    unsafe {
        match &call.shared {
            _ if length == 0 => {}
            Some(shared) => {
                buffer.write_bytes(0, length);
                return shared.read(range.start, slice::from_raw_parts_mut(buffer, length)).is_ok();
            }
            None => call.memory[range].as_ptr().copy_to_nonoverlapping(buffer, length),
        }
    }
    true
}

unsafe extern "C" fn write(call: &mut Call, address: u64, buffer: *const u8, length: usize) -> bool {
    let Some(range) = call.range(address, length) else { return false };
    // SAFETY: the plug-in's buffer has this length, and is not the program's memory.
    let bytes = if length == 0 { &[] } else { unsafe { slice::from_raw_parts(buffer, length) } };
    match &call.shared {
        Some(shared) => return shared.write(range.start, bytes).is_ok(),
        None => call.memory[range].copy_from_slice(bytes),
    }
    true
}

unsafe extern "C" fn trap(call: &mut Call, message: *const c_char) {
    // SAFETY: a pointer that is not null leads to a string.
    let message = if message.is_null() { c"a plug-in stopped the program" } else { unsafe { CStr::from_ptr(message) } };
    call.error.get_or_insert_with(|| Error::msg(message.to_string_lossy().into_owned()));
}

//! A plug-in in Rust, for `greeting.wat`. The types are those of `patchpoint_plugin.h`.

use std::ffi::{CStr, c_char};

#[repr(C)]
union Value {
    i32: i32,
    i64: i64,
    f32: f32,
    f64: f64,
}

#[repr(C)]
struct Call {
    read: unsafe extern "C" fn(*mut Call, u64, *mut u8, usize) -> bool,
    write: unsafe extern "C" fn(*mut Call, u64, *const u8, usize) -> bool,
    trap: unsafe extern "C" fn(*mut Call, *const c_char),
}

type Body = unsafe extern "C" fn(*mut Call, *const Value, *mut Value);

#[repr(C)]
struct Function {
    module: *const c_char,
    name: *const c_char,
    signature: *const c_char,
    body: Body,
}

#[repr(C)]
struct Plugin {
    version: u32,
    function_count: u32,
    functions: *const Function,
}

/// Turns the text at an address, of some length, into capitals.
unsafe extern "C" fn shout(call: *mut Call, arguments: *const Value, _: *mut Value) {
    // SAFETY: `vm` passes a call, and the arguments of the signature below.
    unsafe {
        let [address, length] = [0, 1].map(|index| (*arguments.add(index)).i32 as u32);
        let mut buffer = [0; 256];
        let Some(text) = buffer.get_mut(..length as usize) else {
            return ((*call).trap)(call, c"the text is too long to shout".as_ptr());
        };
        if ((*call).read)(call, address.into(), text.as_mut_ptr(), text.len()) {
            text.make_ascii_uppercase();
            ((*call).write)(call, address.into(), text.as_ptr(), text.len());
        }
    }
}

unsafe extern "C" fn mean(_: *mut Call, arguments: *const Value, results: *mut Value) {
    // SAFETY: `vm` passes the arguments of the signature below, and room for its result.
    unsafe { (*results).f64 = ((*arguments).i64 as f64 + f64::from((*arguments.add(1)).f32)) / 2.0 };
}

#[unsafe(no_mangle)]
extern "C" fn patchpoint_describe() -> &'static Plugin {
    const fn function(name: &'static CStr, signature: &'static CStr, body: Body) -> Function {
        Function { module: c"host".as_ptr(), name: name.as_ptr(), signature: signature.as_ptr(), body }
    }
    const FUNCTIONS: &[Function] = &[function(c"shout", c"i32 i32 ->", shout), function(c"mean", c"i64 f32 -> f64", mean)];
    &const { Plugin { version: 1, function_count: FUNCTIONS.len() as u32, functions: FUNCTIONS.as_ptr() } }
}

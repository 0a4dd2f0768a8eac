//! Code that stops a script, and keeps the cause for the host to fetch.

use wasm_encoder::{BlockType, InstructionSink, ValType};

use super::body::{Body, Scratch};
use super::helpers::Helper;
use crate::bx::fault::Cause;

/// The first globals. Each starts as 0, which is also [`Cause::Index`].
pub const GLOBALS: [(&str, ValType); 4] =
    [("bx.cause", ValType::I32), ("bx.value", ValType::I64), ("bx.limit", ValType::I64), ("bx.handled", ValType::I32)];

/// Why `unreachable` ran, with the value that was wrong and its limit.
pub const CAUSE: u32 = 0;
pub const VALUE: u32 = 1;
pub const LIMIT: u32 = 2;

/// The bit of each built-in exception that has a handler, in any call that is under way. One that has none is not thrown:
/// the script stops where it is raised, with all its calls still there to be shown.
pub const HANDLED: u32 = 3;

/// Past this many bytes of a function, an index is checked by a call. That keeps a huge procedure within Wasm's limit.
const LONG_BODY: usize = 1 << 20;

pub fn fault(code: &mut InstructionSink, cause: Cause) {
    if cause != Cause::Index {
        code.i32_const(cause as i32).global_set(CAUSE);
    }
    code.unreachable();
}

impl Body<'_, '_, '_> {
    /// Faults unless the index in the scratch local is below the `i64` that `length` leaves. Leaves the index.
    pub fn check_index(&mut self, cause: Cause, length: impl Fn(&mut InstructionSink)) {
        let (index, is_long) = (self.scratch(ValType::I64, Scratch::Index), self.bytes.len() > LONG_BODY);
        let mut code = self.code();
        length(code.local_get(index));
        if is_long {
            return self.call_helper(Helper::CheckIndex(cause));
        }
        length(code.i64_ge_u().if_(BlockType::Empty).local_get(index).global_set(VALUE));
        fault(code.global_set(LIMIT), cause);
        code.end().local_get(index);
    }

    /// Writes the output that is still buffered, if the script has any.
    pub fn flush(&mut self) {
        if self.module.program.library.contains_key("flush") {
            self.call_library("flush");
        }
    }

    pub fn after_trap(&mut self) {
        self.code().global_get(CAUSE).global_get(VALUE).global_get(LIMIT);
        self.flush();
    }
}

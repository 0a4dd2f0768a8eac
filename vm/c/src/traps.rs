//! Traps, and their frames.

use std::fmt;
use std::sync::Arc;

use patchpoint::{Error, FrameInfo, WasmBacktrace};

use crate::declare::{Borrowed, Items, Out};
use crate::references::{Item, Reference, kinds};
use crate::store::Store;
use crate::vectors::{Bytes, Vector, listed, owned, vector};

pub type Trap = Reference<kinds::Trap>;

#[derive(Clone)]
pub struct Frame(FrameInfo);

impl Trap {
    pub fn of(store: &Store, error: Error) -> Box<Self> {
        Self::new(store, Item::Trap(Arc::new(error)))
    }

    pub fn error(&self) -> &Arc<Error> {
        let Item::Trap(error) = &self.item else { unreachable!("it is a trap") };
        error
    }

    /// What a host function returns, as the error of its call.
    pub fn into_error(self: Box<Self>) -> Error {
        let error = self.error().clone();
        drop(self);
        Arc::try_unwrap(error).unwrap_or_else(|shared| Error::msg(shared.to_string()))
    }

    fn frames(&self) -> impl Iterator<Item = Box<Frame>> {
        let frames = self.error().downcast_ref().into_iter().flat_map(WasmBacktrace::frames);
        frames.cloned().map(Frame).map(Box::new)
    }
}

/// A message as the standard has it, with a zero at its end.
pub fn message(text: impl fmt::Display) -> Bytes {
    Bytes::of(format!("{text}\0").as_bytes())
}

listed!("frame", Frame);

functions! {
    fn ["wasm_trap_new"](store: Borrowed<Store>, message: &Bytes) -> Box<Trap> {
        let text = String::from_utf8_lossy(message.bytes());
        Trap::of(&store, Error::msg(text.trim_end_matches('\0').to_owned()))
    }

    fn ["wasm_trap_message"](trap: &Trap, out: Out<Bytes>) {
        out.write(message(format_args!("{:#}", trap.error())));
    }

    fn ["wasm_trap_origin"](trap: &Trap) -> Option<Box<Frame>> {
        trap.frames().next()
    }

    fn ["wasm_trap_trace"](trap: &Trap, out: Out<Vector<Option<Box<Frame>>>>) {
        out.write(trap.frames().map(Some).collect());
    }

    /// Always null: a backtrace knows a call's module, and not its instance.
    fn ["wasm_frame_instance"](_frame: &Frame) -> *mut Reference<kinds::Instance> {
        std::ptr::null_mut()
    }

    fn ["wasm_frame_func_index"](frame: &Frame) -> u32 {
        frame.0.func_index()
    }

    fn ["wasm_frame_func_offset"](frame: &Frame) -> usize {
        frame.0.func_offset().unwrap_or(usize::MAX)
    }

    fn ["wasm_frame_module_offset"](frame: &Frame) -> usize {
        frame.0.module_offset().unwrap_or(usize::MAX)
    }
}

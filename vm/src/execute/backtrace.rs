//! The Wasm calls that an error passed through.

use std::fmt;
use std::sync::{Arc, OnceLock};

use super::interpreter::calls_at;
use crate::Error;
use crate::code::{Code, Place};
use crate::error::Printable;
use crate::module::Decoded;
#[cfg(feature = "symbols")]
use crate::module::symbols;
use crate::runtime::{MOST_TRACED, Runtime, Unwind};

/// The innermost Wasm calls that were running when an error arose, the same in every tier.
pub struct WasmBacktrace {
    /// Most errors are never printed, so places become frames only when asked for.
    places: Vec<(Arc<Code>, Place)>,
    frames: OnceLock<Vec<FrameInfo>>,
}

/// Ends the unwinding in the host, with an error that has the frames in its backtrace.
#[cold]
pub(super) fn take_error(runtime: &Runtime, unwind: Unwind) -> Error {
    let (mut error, trace) = runtime.take_error(unwind);
    if !trace.is_empty() {
        error.backtrace_mut(WasmBacktrace::empty).extend(trace.into_iter());
    }
    error
}

/// One call in a [`WasmBacktrace`].
#[derive(Clone)]
pub struct FrameInfo {
    module: Arc<Decoded>,
    function: u32,
    offset: u32,
}

impl WasmBacktrace {
    /// The most calls that a backtrace shows. Two more are traced, to tell whether any was left out.
    const MOST_FRAMES: usize = MOST_TRACED - 2;

    fn empty() -> Self {
        Self { places: Vec::new(), frames: OnceLock::new() }
    }

    /// Adds calls further out.
    fn extend(&mut self, places: impl Iterator<Item = (Arc<Code>, Place)>) {
        self.places.extend(places.take(MOST_TRACED - self.places.len()));
        self.frames.take();
    }

    /// The calls, innermost first: at most 100.
    pub fn frames(&self) -> &[FrameInfo] {
        let frames = self.all_frames();
        &frames[..frames.len().min(Self::MOST_FRAMES)]
    }

    /// Whether there were more calls than it has.
    pub fn is_truncated(&self) -> bool {
        self.all_frames().len() > Self::MOST_FRAMES
    }

    /// `file:line:column` for each frame whose module's DWARF has that.
    #[cfg(feature = "symbols")]
    pub fn sources(&self) -> impl Iterator<Item = Option<String>> {
        let mut lines = hashbrown::HashMap::new();
        self.frames().iter().map(move |frame| {
            let lines = lines.entry(Arc::as_ptr(&frame.module)).or_insert_with(|| symbols::Lines::new(&frame.module));
            lines.as_ref()?.find(frame.offset)
        })
    }

    fn all_frames(&self) -> &[FrameInfo] {
        self.frames.get_or_init(|| {
            let mut frames = Vec::new();
            for (code, place) in &self.places {
                frames.extend(calls_at(code, *place).into_iter().map(|(function, offset)| FrameInfo {
                    function,
                    module: code.module.clone(),
                    offset,
                }));
            }
            frames
        })
    }
}

impl FrameInfo {
    /// The function's index in its module.
    pub fn func_index(&self) -> u32 {
        self.function
    }

    /// The function's name, from the module's name section or else from an export.
    pub fn func_name(&self) -> Option<&str> {
        self.module.function_name(self.function)
    }

    /// The offset of the instruction that was running from the start of its function's body.
    pub fn func_offset(&self) -> Option<usize> {
        Some((self.offset - self.module.body(self.function).1) as usize)
    }

    /// The offset in the binary module of the instruction that was running.
    pub fn module_offset(&self) -> Option<usize> {
        Some(self.offset as usize)
    }
}

/// With the `symbols` feature, names are demangled, and a module's DWARF gives files and lines.
impl fmt::Display for WasmBacktrace {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("wasm backtrace:")?;
        #[cfg(feature = "symbols")]
        let mut sources = self.sources();
        for (depth, frame) in self.frames().iter().enumerate() {
            write!(f, "\n{depth:5}: {:#8x} - ", frame.offset)?;
            let name = frame.func_name().map(String::from);
            #[cfg(feature = "symbols")]
            let name = name.map(|name| symbols::demangle(&name).unwrap_or(name));
            match name {
                Some(name) => write!(f, "{}", Printable(&name))?,
                None => write!(f, "<function {}>", frame.function)?,
            }
            #[cfg(feature = "symbols")]
            if let Some(place) = sources.next().flatten() {
                write!(f, "\n{:18}at {}", "", Printable(&place))?;
            }
        }
        if self.is_truncated() {
            f.write_str("\n       (the calls further out are left out)")?;
        }
        Ok(())
    }
}

impl fmt::Debug for WasmBacktrace {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_list().entries(self.frames()).finish()
    }
}

impl fmt::Debug for FrameInfo {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut fields = f.debug_struct("FrameInfo");
        fields.field("function", &self.function).field("name", &self.func_name()).field("offset", &self.offset).finish()
    }
}

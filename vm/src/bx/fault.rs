//! A script that stopped: its last output, and the cause in the script's terms.

use std::fmt;

use super::diagnostics::counted;
use crate::text::Printable;
use crate::{AsContextMut, Error, Instance, Trap, WasmBacktrace};

/// The export that writes the output that is still buffered, and gives the [`Cause`] with its value and its limit.
pub(super) const AFTER_TRAP: &str = "bx_after_trap";

/// A text that a fault is about is in the first bytes of the memory, up to so many.
pub(super) const LONGEST_SUBJECT: usize = 200;

macro_rules! causes {
    ($($(#[$comment:meta])* $cause:ident = $number:literal,)*) => {
        /// Why a script ran `unreachable`. Built modules hold these numbers, so they never change. Unless it says
        /// otherwise, each comes with the value that was wrong and its limit.
        #[derive(Clone, Copy, PartialEq, Eq, Hash)]
        pub(super) enum Cause {
            $($(#[$comment])* $cause = $number,)*
        }

        impl Cause {
            /// With the names that they have in the library.
            pub const ALL: &[(&str, Self)] = &[$((stringify!($cause), Self::$cause)),*];
        }
    };
}

causes! {
    Index = 0,
    Count = 1,
    EndOfInput = 2,
    NotAnInteger = 3,
    IntegerTooLarge = 4,
    /// The stream's descriptor.
    Output = 5,
    StringIndex = 6,
    /// The start or the end of a slice, or the start of a search.
    OutsideString = 7,
    /// The start and the end.
    BackwardSlice = 8,
    NotAByte = 9,
    StringTooLong = 10,
    /// The float's bits.
    FloatTooLarge = 11,
    NoLine = 12,
    NoArgument = 13,
    Status = 14,
    NoMemory = 15,
    /// WASI's error.
    Input = 16,
    /// These two have WASI's error, or -1 if no grant has the path, and the length of the path, which is the subject.
    CannotRead = 17,
    CannotWrite = 18,
    /// These three have 0, and the length of the subject.
    TextIsNoInteger = 19,
    TextIsTooLarge = 20,
    TextIsNoFloat = 21,
    RaisedIOError = 22,
    RaisedFormatError = 23,
}

/// Why a script stopped, and where. It displays as the cause, and then a line for each call, the innermost first.
#[derive(Clone, Debug)]
pub struct Fault {
    cause: String,
    /// Each procedure, with `file:line:column`.
    calls: Vec<(String, String)>,
    is_truncated: bool,
}

/// Writes the output that a script had buffered when its `_start` failed with `error`, and says why it stopped. That runs
/// a little of its code, so the store must have fuel and time left. `None` if the instance is not a script's.
pub fn after_trap(mut store: impl AsContextMut, instance: Instance, error: &Error) -> Option<Fault> {
    let export = instance.get_typed_func::<(), (i32, i64, i64)>(&mut store, AFTER_TRAP).ok()?;
    let backtrace = error.downcast_ref::<WasmBacktrace>()?;
    let noted = export.call(&mut store, ()).ok();
    let memory = instance.get_memory(&mut store, "memory")?.data(&store);
    let cause = match error.downcast_ref::<Trap>() {
        Some(Trap::UnreachableCodeReached) => noted.and_then(|noted| describe(noted, memory)),
        Some(Trap::IntegerDivisionByZero) => Some("division by zero".into()),
        Some(Trap::IntegerOverflow) => Some("overflow: the lowest integer was divided by -1".into()),
        Some(Trap::StackOverflow) => {
            Some("stack overflow: the recursion is endless, or too deep (max-wasm-stack)".into())
        }
        Some(Trap::NullReference) => Some("null pointer".into()),
        _ => None,
    };
    // What the compiler added to the script has no lines.
    let frames = backtrace.frames().iter().zip(backtrace.sources());
    let calls = frames.filter_map(|(frame, source)| Some((frame.func_name()?.into(), source?))).collect();
    Some(Fault { cause: cause.unwrap_or_else(|| error.to_string()), calls, is_truncated: backtrace.is_truncated() })
}

fn describe((cause, value, limit): (i32, i64, i64), memory: &[u8]) -> Option<String> {
    use Cause::*;
    let subject = || {
        let text = String::from_utf8_lossy(memory.get(..LONGEST_SUBJECT.min(limit as usize))?);
        Some(format!("{text:?}{}", if limit as usize > LONGEST_SUBJECT { "…" } else { "" }))
    };
    let string = || format!("a string of {}", counted(limit as usize, "byte"));
    Some(match Cause::ALL.iter().find(|&&(_, known)| known as i32 == cause)?.1 {
        Index => format!("index out of bounds: {value} is outside an array of {}", counted(limit as usize, "element")),
        Count if value < 1 => format!("the count of `alloc` is {value}, which is below 1"),
        Count => format!("the count of `alloc` is {value}, which is above the limit of {limit}"),
        EndOfInput => "`readint` found no integer: the input has ended".into(),
        NotAnInteger => "`readint` found no integer: the next word of the input is something else".into(),
        IntegerTooLarge => "`readint` found an integer that does not fit in 64 bits".into(),
        Output => format!("cannot write to standard {}", if value == 2 { "error" } else { "output" }),
        StringIndex => format!("index out of bounds: {value} is outside {}", string()),
        OutsideString => format!("position out of bounds: {value} is outside {}", string()),
        BackwardSlice => format!("`slice` cannot start at {value}, after its end at {limit}"),
        NotAByte => format!("`chr` takes a byte, from 0 to 255, not {value}"),
        StringTooLong => format!("a string of {value} bytes is longer than the limit of {limit}"),
        FloatTooLarge => format!("`toint` has no integer for {:?}", f64::from_bits(value as u64)),
        NoLine => "`readline` found no line: the input has ended".into(),
        NoArgument => format!("there is no argument {value}: `argc()` is {limit}"),
        Status => format!("`exit` takes a status from 0 to {limit}, not {value}"),
        NoMemory => "out of memory for the input".into(),
        Input => format!("cannot read standard input: {}", reason(value)),
        CannotRead => format!("uncaught IOError: cannot read {}: {}", subject()?, reason(value)),
        CannotWrite => format!("uncaught IOError: cannot write {}: {}", subject()?, reason(value)),
        TextIsNoInteger => format!("uncaught FormatError: {} is not an integer", subject()?),
        TextIsTooLarge => format!("uncaught FormatError: {} does not fit in 64 bits", subject()?),
        TextIsNoFloat => format!("uncaught FormatError: {} is not a number", subject()?),
        RaisedIOError => "uncaught IOError".into(),
        RaisedFormatError => "uncaught FormatError".into(),
    })
}

/// What an `errno` of WASI preview 1 means for a file.
fn reason(errno: i64) -> String {
    let words = match errno {
        -1 => "it is in no directory that was granted (--dir)",
        2 => "permission denied",
        19 | 51 => "no space is left",
        22 => "the file is too large",
        25 | 28 => "that is not a valid path",
        29 => "the device failed",
        // Reading from an open directory gives the first.
        8 | 31 => "it is a directory",
        32 => "too many links lead to it",
        37 => "the path is too long",
        44 => "there is no such file or directory",
        54 => "a part of the path is not a directory",
        63 | 76 => "the grant of its directory does not allow that (--dir)",
        69 => "the file system is read-only",
        _ => return format!("WASI's error {errno}"),
    };
    words.into()
}

impl fmt::Display for Fault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.cause)?;
        for run in self.calls.chunk_by(PartialEq::eq) {
            let (procedure, source) = &run[0];
            write!(f, "\n  in {} at {}", Printable(procedure), Printable(source))?;
            if run.len() > 1 {
                write!(f, " ({} times)", run.len())?;
            }
        }
        if self.is_truncated {
            f.write_str("\n  (the calls further out are left out)")?;
        }
        Ok(())
    }
}

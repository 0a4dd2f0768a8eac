//! A script that stopped: its last output, and the cause in the script's terms.

use std::fmt;

use super::diagnostics::counted;
use crate::text::Printable;
use crate::{AsContextMut, Error, Instance, Trap, WasmBacktrace};

/// The export that writes the output that is still buffered, and gives the [`Cause`] with its value and its limit.
pub(super) const AFTER_TRAP: &str = "bx_after_trap";

/// Why a script ran `unreachable`. Built modules hold these numbers, so they never change.
#[derive(Clone, Copy)]
pub(super) enum Cause {
    Index = 0,
    Count = 1,
    EndOfInput = 2,
    NotAnInteger = 3,
    IntegerTooLarge = 4,
    Output = 5,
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
    let cause = match error.downcast_ref::<Trap>() {
        Some(Trap::UnreachableCodeReached) => noted.and_then(describe),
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

fn describe((cause, value, limit): (i32, i64, i64)) -> Option<String> {
    use Cause::*;
    let causes = [Index, Count, EndOfInput, NotAnInteger, IntegerTooLarge, Output];
    Some(match causes.into_iter().find(|&known| known as i32 == cause)? {
        Index => format!("index out of bounds: {value} is outside an array of {}", counted(limit as usize, "element")),
        Count if value < 1 => format!("the count of `alloc` is {value}, which is below 1"),
        Count => format!("the count of `alloc` is {value}, which is above the limit of {limit}"),
        EndOfInput => "`readint` found no integer: the input has ended".into(),
        NotAnInteger => "`readint` found no integer: the next word of the input is something else".into(),
        IntegerTooLarge => "`readint` found an integer that does not fit in 64 bits".into(),
        Output => "cannot write to standard output".into(),
    })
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

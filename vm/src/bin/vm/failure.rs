//! How a command ends when it does not succeed: what is printed, and the exit status.

use std::fmt::Display;

use patchpoint::bx::{Fault, InvalidScript};
use patchpoint::component::{CanonicalTrap, MissingImport};
use patchpoint::wasi::I32Exit;
use patchpoint::{Error, InvalidModule, ThrownException, Trap, UnknownImportError, Unsupported, WasmBacktrace};

use crate::terminal;

const BAD_INPUT: i32 = 1;
const BAD_USAGE: i32 = 2;
/// What a shell reports for a native program that aborted.
const ABORTED: i32 = 134;

/// An exit status, and the lines that explain it.
pub struct Failure {
    status: i32,
    lines: Vec<String>,
    is_timeout: bool,
}

impl Failure {
    /// Status 1, for a command that has already said what was wrong.
    pub const REPORTED: Self = Self::silent(BAD_INPUT);

    /// What a shell reports for a native program that wrote to a closed pipe.
    pub const CLOSED_PIPE: Self = Self::silent(141);

    const fn silent(status: i32) -> Self {
        Self { status, lines: Vec::new(), is_timeout: false }
    }

    fn new(status: i32, message: impl Display) -> Self {
        Self { lines: vec![format!("error: {message}")], ..Self::silent(status) }
    }

    /// A file that cannot be read, written, compiled or linked.
    pub fn input(message: impl Display) -> Self {
        Self::new(BAD_INPUT, message)
    }

    /// A script that does not compile.
    pub fn of_compiler(errors: &InvalidScript) -> Self {
        Self { lines: errors.to_string().lines().map(String::from).collect(), ..Self::silent(BAD_INPUT) }
    }

    /// A script that stopped.
    pub fn of_script(fault: &Fault, error: &Error) -> Self {
        let lines = format!("error: {fault}").lines().map(String::from).collect();
        Self { status: ABORTED, lines, is_timeout: is_timeout(error) }
    }

    /// A wrong command line.
    pub fn usage(message: impl Display) -> Self {
        Self::new(BAD_USAGE, message)
    }

    /// An error from instantiating or calling the module in `file`. Either can run code, so it is the error that tells
    /// a program's own end from a fault in its file.
    pub fn of_program(file: impl Display, error: &Error) -> Self {
        let backtrace = error.downcast_ref::<WasmBacktrace>();
        if let Some(&I32Exit(status)) = error.downcast_ref() {
            Self::silent(status)
        } else if error.is::<InvalidModule>() || error.is::<Unsupported>() {
            Self::input(format!("{file}: {error}"))
        } else if error.is::<Trap>()
            || error.is::<CanonicalTrap>()
            || error.is::<ThrownException>()
            || backtrace.is_some()
        {
            Self::of_trap("", error)
        } else if let Some(import) = error.downcast_ref::<UnknownImportError>() {
            Self::input(format!("{file}: {error}: {}", remedy(import)))
        } else if let Some(import) = error.downcast_ref::<MissingImport>() {
            let remedy = match import.name().starts_with("wasi:") {
                true => "vm has WASI 0.2's stable interfaces, unless -S has switched them off",
                false => "compose it with a component that exports that",
            };
            Self::input(format!("{file}: {error}: {remedy}; -W unknown-imports-trap runs without it"))
        } else {
            Self::input(format!("{file}: {error}"))
        }
    }

    /// An error with its backtrace, after some words on what was being done.
    pub fn of_trap(lead: &str, error: &Error) -> Self {
        let mut failure = Self::new(ABORTED, format!("{lead}{error}{}", exceeded_limit(error)));
        let backtrace = error.downcast_ref::<WasmBacktrace>().map(ToString::to_string);
        failure.lines.extend(backtrace.unwrap_or_default().lines().map(String::from));
        Self { is_timeout: is_timeout(error), ..failure }
    }

    pub fn message(&self) -> String {
        self.lines.join(" ").trim_start_matches("error: ").into()
    }

    /// An error from a run that measures.
    pub fn of_measuring(error: Error) -> Self {
        match is_timeout(&error) {
            true => Self::of_program("", &error)
                .with_note("there is no report, since a run that measures was slower than the first"),
            false => Self::input(error),
        }
    }

    pub fn status(&self) -> i32 {
        self.status
    }

    /// Whether the program ran and ended by itself, rather than failing to load or link.
    pub fn is_the_programs(&self) -> bool {
        self.lines.is_empty() || self.status == ABORTED
    }

    pub fn is_timeout(&self) -> bool {
        self.is_timeout
    }

    /// Adds a last line.
    pub fn with_note(mut self, note: &str) -> Self {
        self.lines.push(format!("note: {note}"));
        self
    }

    /// Takes the place of an `outcome`, which is reported first if it is a failure too.
    pub fn after(self, outcome: Result<(), Self>) -> Self {
        outcome.err().map(Self::report);
        self
    }

    /// Prints the explanation and returns the status.
    pub fn report(self) -> i32 {
        let _together = std::io::stderr().lock();
        self.lines.iter().for_each(terminal::complain);
        self.status
    }
}

fn is_timeout(error: &Error) -> bool {
    error.downcast_ref() == Some(&Trap::Interrupt)
}

/// The key of `-W` for the limit that a trap ran into, where the trap's own words do not give it.
fn exceeded_limit(error: &Error) -> &'static str {
    match error.downcast_ref() {
        Some(Trap::StackOverflow) => " (max-wasm-stack)",
        Some(Trap::Interrupt) => " (timeout)",
        _ => "",
    }
}

fn remedy(import: &UnknownImportError) -> String {
    match import.module() {
        "wasi_snapshot_preview1" | "wasi_unstable" => {
            "WASI has no such call, or -S has switched it off; -W unknown-imports-trap runs without it".into()
        }
        "wasi" if import.name() == "thread-spawn" => {
            "-S has switched threads off, or the module is preloaded; -W unknown-imports-trap runs without it".into()
        }
        module => {
            format!("give it with --preload {module}=FILE or --plugin, or run without it with -W unknown-imports-trap")
        }
    }
}

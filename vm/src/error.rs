//! Errors, and the causes that the virtual machine itself gives them.

use std::any::Any;
use std::fmt::{self, Debug, Display};

use patchpoint_optimizer::wasm::TrapCode;

/// A result whose error is an [`Error`].
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Any failure. It holds a cause, which [`Error::downcast_ref`] gives back intact, and a [`WasmBacktrace`](crate::WasmBacktrace) if it passed
/// through Wasm code. It displays as its cause alone.
pub struct Error(Box<Parts>);

struct Parts {
    cause: Box<dyn Cause>,
    backtrace: Option<Box<dyn Cause>>,
}

trait Cause: Any + Display + Send + Sync {}

impl<T: Any + Display + Send + Sync> Cause for T {}

impl Error {
    /// An error with this cause.
    pub fn new(cause: impl std::error::Error + Send + Sync + 'static) -> Self {
        Self::msg(cause)
    }

    /// An error that is only a message.
    pub fn msg(message: impl Display + Send + Sync + 'static) -> Self {
        Self(Box::new(Parts { cause: Box::new(message), backtrace: None }))
    }

    /// The cause if it is an `E`, or the backtrace if `E` is [`WasmBacktrace`](crate::WasmBacktrace).
    pub fn downcast_ref<E: Any>(&self) -> Option<&E> {
        let cause: &dyn Any = &*self.0.cause;
        cause.downcast_ref().or_else(|| (self.0.backtrace.as_deref()? as &dyn Any).downcast_ref())
    }

    /// Whether [`Error::downcast_ref`] finds an `E`.
    pub fn is<E: Any>(&self) -> bool {
        self.downcast_ref::<E>().is_some()
    }

    /// Its backtrace, which is made by `new` at first. The type is a higher layer's, and always the same.
    pub(crate) fn backtrace_mut<B: Any + Display + Send + Sync>(&mut self, new: fn() -> B) -> &mut B {
        let backtrace: &mut dyn Any = &mut **self.0.backtrace.get_or_insert_with(|| Box::new(new()));
        backtrace.downcast_mut().expect("there is one type of backtrace")
    }
}

impl<E: std::error::Error + Send + Sync + 'static> From<E> for Error {
    fn from(cause: E) -> Self {
        Self::new(cause)
    }
}

impl From<Error> for Box<dyn std::error::Error + Send + Sync> {
    fn from(error: Error) -> Self {
        Box::new(Standard(error))
    }
}

impl From<Error> for Box<dyn std::error::Error> {
    fn from(error: Error) -> Self {
        Box::new(Standard(error))
    }
}

/// [`Error`] cannot itself be a standard error, since every standard error converts to it.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
struct Standard(Error);

impl Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.cause.fmt(f)
    }
}

impl Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{self}")?;
        self.0.backtrace.iter().try_for_each(|backtrace| write!(f, "\n{backtrace}"))
    }
}

/// Returns an error with a formatted message.
macro_rules! bail {
    ($($message:tt)*) => {
        return Err($crate::Error::msg(format!($($message)*)))
    };
}
pub(crate) use bail;

/// Why Wasm code stopped. Each displays in the words of the specification.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, thiserror::Error)]
#[non_exhaustive]
pub enum Trap {
    /// Calls were nested too deeply.
    #[error("call stack exhausted")]
    StackOverflow,
    /// An access was outside memory.
    #[error("out of bounds memory access")]
    MemoryOutOfBounds,
    /// An access or an indirect call was outside its table.
    #[error("undefined element: out of bounds table access")]
    TableOutOfBounds,
    /// An indirect call found a null reference.
    #[error("uninitialized element")]
    IndirectCallToNull,
    /// An indirect call found a function of another type.
    #[error("indirect call type mismatch")]
    BadSignature,
    /// A quotient or a converted float does not fit its type.
    #[error("integer overflow")]
    IntegerOverflow,
    /// An integer was divided by zero.
    #[error("integer divide by zero")]
    IntegerDivisionByZero,
    /// A NaN was converted to an integer.
    #[error("invalid conversion to integer")]
    BadConversionToInteger,
    /// An `unreachable` instruction ran.
    #[error("unreachable instruction executed")]
    UnreachableCodeReached,
    /// An instruction was given a null reference.
    #[error("null reference")]
    NullReference,
    /// The store's [fuel](crate::Store::set_fuel) ran out.
    #[error("all fuel consumed")]
    OutOfFuel,
    /// The store's [deadline](crate::Store::set_epoch_deadline) passed.
    #[error("interrupt: the deadline has passed")]
    Interrupt,
    /// An access was outside its array.
    #[error("out of bounds array access")]
    ArrayOutOfBounds,
    /// A reference did not have the type that it was cast to.
    #[error("cast failure")]
    CastFailure,
    /// An object did not fit in the [heap](crate::Config::max_heap_size), or in the system's memory.
    #[error("out of memory: an allocation does not fit in the heap (max-heap-size)")]
    AllocationTooLarge,
    /// The address of an atomic access was not a multiple of its width.
    #[error("unaligned atomic")]
    HeapMisaligned,
    /// `memory.atomic.wait32` or `wait64` ran on a memory that is not shared, where nothing could end the wait.
    #[error("expected shared memory: atomic wait on non-shared memory")]
    AtomicWaitNonSharedMemory,
}

impl Trap {
    #[inline(always)]
    pub(crate) const fn from_code(code: TrapCode) -> Self {
        match code {
            TrapCode::Unreachable => Self::UnreachableCodeReached,
            TrapCode::MemoryOutOfBounds => Self::MemoryOutOfBounds,
            TrapCode::TableOutOfBounds => Self::TableOutOfBounds,
            TrapCode::DivisionByZero => Self::IntegerDivisionByZero,
            TrapCode::IntegerOverflow => Self::IntegerOverflow,
            TrapCode::BadConversion => Self::BadConversionToInteger,
            TrapCode::StackOverflow => Self::StackOverflow,
            TrapCode::OutOfFuel => Self::OutOfFuel,
            TrapCode::Interrupt => Self::Interrupt,
            TrapCode::NullReference => Self::NullReference,
            TrapCode::ArrayOutOfBounds => Self::ArrayOutOfBounds,
            TrapCode::CastFailure => Self::CastFailure,
            TrapCode::UnalignedAtomic => Self::HeapMisaligned,
            TrapCode::WaitOnUnshared => Self::AtomicWaitNonSharedMemory,
        }
    }
}

/// Wasm code threw an exception that it did not catch. A host function that returns this error from a call that it made
/// lets the exception go on to its own caller.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("uncaught exception")]
#[non_exhaustive]
pub struct ThrownException;

/// A module is malformed or does not validate. The message says where.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{0}")]
pub struct InvalidModule(pub(crate) String);

/// A valid module needs a feature that Patchpoint does not have. The message names it.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{0}")]
pub struct Unsupported(pub(crate) String);

impl Unsupported {
    pub(crate) fn component() -> Self {
        Self("this is a component, and only core modules run: build for WASI preview 1 (wasm32-wasip1)".into())
    }
}

/// A module imports something that its linker does not define.
#[derive(Clone, Debug, thiserror::Error)]
#[error("unknown import {}.{} (at offset {offset:#x})", Printable(module), Printable(name))]
pub struct UnknownImportError {
    pub(crate) module: String,
    pub(crate) name: String,
    pub(crate) offset: u64,
}

impl UnknownImportError {
    /// The module that it is imported from.
    pub fn module(&self) -> &str {
        &self.module
    }

    /// Its name in that module.
    pub fn name(&self) -> &str {
        &self.name
    }
}

/// Text from a module, displayed with escapes for whatever a terminal would act on.
#[derive(Clone, Copy, Debug)]
pub struct Printable<'a>(pub &'a str);

impl Display for Printable<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.chars().try_for_each(|c| match c {
            '"' | '\'' | '\\' => write!(f, "{c}"),
            _ => write!(f, "{}", c.escape_debug()),
        })
    }
}

//! The causes that the virtual machine itself gives its errors.

use std::fmt::{self, Display};

use patchpoint_optimizer::wasm::TrapCode;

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

/// An object that the host asked for does not fit in the [heap](crate::Config::max_heap_size), even after a collection.
///
/// It gives back the `T` that was to go in the object.
#[derive(thiserror::Error)]
#[error("{}", Trap::AllocationTooLarge)]
pub struct GcHeapOutOfMemory<T>(pub(crate) T);

impl<T> GcHeapOutOfMemory<T> {
    /// That value.
    pub fn into_inner(self) -> T {
        self.0
    }

    /// That value, and the error without it.
    pub fn take_inner(self) -> (T, GcHeapOutOfMemory<()>) {
        (self.0, GcHeapOutOfMemory(()))
    }
}

impl<T> fmt::Debug for GcHeapOutOfMemory<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        Display::fmt(self, f)
    }
}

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
        Self(
            "this is a component, where only a core module will do; in the library, `component::Component` loads it"
                .into(),
        )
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

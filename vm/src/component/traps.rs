//! The rules of the canonical ABI that a component can break.

/// Why a component was stopped at its boundary. Like after any trap, its instance cannot be entered again.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum CanonicalTrap {
    /// A string, a list or the place of some values does not lie in the memory.
    #[error("a pointer or a length is out of bounds of the component's memory")]
    OutOfBounds,
    /// It is not aligned for its type.
    #[error("unaligned pointer")]
    Unaligned,
    /// A string or a list takes 256 MiB or more.
    #[error("a string or a list is out of bounds of the limit on its size, 256 MiB")]
    TooLong,
    /// What was passed to the host takes more than [`Store::set_hostcall_fuel`](crate::Store::set_hostcall_fuel) allows.
    #[error("the values of one call take more of the host's memory than its limit (hostcall-fuel)")]
    TooMuchForHost,
    /// A string is not valid in its encoding.
    #[error("a string is not valid in its encoding")]
    InvalidString,
    /// A `char` is a surrogate, or too large.
    #[error("invalid `char` bit pattern")]
    InvalidChar,
    /// A variant, an enum, an option or a result has no such case.
    #[error("invalid variant discriminant")]
    InvalidCase,
    /// The instance has no handle with this index.
    #[error("unknown handle index {0}")]
    UnknownHandle(u32),
    /// The handle is one for another type of resource.
    #[error("handle index {0} used with the wrong type")]
    WrongHandleType(u32),
    /// A handle was given away or dropped while a call borrows it.
    #[error("cannot remove owned resource while borrowed")]
    StillLent,
    /// A borrowed handle was passed as an owned one.
    #[error("a borrowed resource cannot be given away")]
    NotOwned,
    /// A call returned without dropping what it had borrowed.
    #[error("borrowed handles remain at the end of the call")]
    BorrowsRemain,
    /// An instance has 2²⁸ handles.
    #[error("the instance has too many handles")]
    TooManyHandles,
    /// The instance is in the middle of another call, or has trapped.
    #[error("cannot enter component instance: it is already running, or has trapped")]
    CannotEnter,
    /// A `realloc` or a `post-return` function called an import.
    #[error("cannot leave component instance")]
    CannotLeave,
    /// An exception reached the boundary.
    #[error("uncaught exception at the boundary of a component")]
    Exception,
}

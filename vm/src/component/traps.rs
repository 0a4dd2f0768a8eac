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
    /// Every task waits, and the host has nothing in progress that could wake one.
    #[error("deadlock detected: every task waits for another")]
    Deadlock,
    /// A function whose type is not `async` waited.
    #[error("cannot block a synchronous task: only an async function may wait")]
    CannotBlock,
    /// A callback returned a number that means nothing.
    #[error("unsupported callback code")]
    CallbackCode,
    /// A task ended without `task.return` or `task.cancel`.
    #[error("an async function ended without returning its result")]
    NoResult,
    /// `task.return` was called twice, with another type or other options than the function has, or by one that is not lifted as `async`.
    #[error("`task.return` does not fit the function that is running, or that has returned already")]
    WrongReturn,
    /// `task.cancel` was called by a task that had not been told to cancel, or had returned.
    #[error("`task.cancel` by a task that was not asked to cancel")]
    WrongCancel,
    /// A subtask, a read or a write was cancelled twice, or after its end was reported.
    #[error("there is nothing in progress to cancel")]
    NothingToCancel,
    /// The count of back-pressure went below 0 or reached 2¹⁶.
    #[error("the count of back-pressure is out of range")]
    Backpressure,
    /// A subtask was dropped before its end was reported.
    #[error("cannot drop a subtask: it has not ended")]
    SubtaskUnresolved,
    /// A waitable set was dropped while it had members or a task waited for it.
    #[error("cannot drop waitable set: it has members or waiters")]
    SetInUse,
    /// A waitable was in a set when it was passed on or waited for by itself, or the reverse.
    #[error("what is in a waitable set cannot be passed on, or waited for by itself")]
    InWaitableSet,
    /// An end was used, passed on or dropped in the middle of a read or a write.
    #[error("the stream or the future is busy with a read or a write")]
    Busy,
    /// An end was used or passed on after its last read or write.
    #[error("the stream or the future has ended")]
    Finished,
    /// The writable end of a future was dropped without a value.
    #[error("cannot drop future write end: it has no value yet")]
    NeverWritten,
    /// One instance read and wrote a stream or a future of other values than numbers.
    #[error("only numbers can pass through a stream or a future within one instance")]
    SameInstance,
}

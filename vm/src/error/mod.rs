//! Errors: a cause with any contexts around it, as in `anyhow`, to and from which they convert.

mod causes;

use std::any::Any;
use std::error::Error as StandardError;
use std::fmt::{self, Debug, Display};
use std::ops::Deref;

pub use causes::{GcHeapOutOfMemory, InvalidModule, Printable, ThrownException, Trap, UnknownImportError, Unsupported};

pub use crate::{bail, ensure, format_err};

/// A result whose error is an [`Error`].
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Any failure. It holds a cause and any contexts, which [`Error::downcast_ref`] gives back intact, and a
/// [`WasmBacktrace`](crate::WasmBacktrace) if it passed through Wasm code.
///
/// It displays as its outermost context, or else its cause. With `{:#}` the rest follow, and with `{:?}` the backtrace too.
pub struct Error(Box<Parts>);

struct Parts {
    chain: anyhow::Error,
    backtrace: Option<Box<dyn Backtrace>>,
}

trait Backtrace: Any + Display + Send + Sync {
    fn attach_to(self: Box<Self>, error: anyhow::Error) -> anyhow::Error;
}

impl<T: Any + Display + Send + Sync> Backtrace for T {
    fn attach_to(self: Box<Self>, error: anyhow::Error) -> anyhow::Error {
        error.context(*self)
    }
}

impl Error {
    /// An error with this cause.
    pub fn new(cause: impl StandardError + Send + Sync + 'static) -> Self {
        Self::from_anyhow(cause.into())
    }

    /// An error that is only a message.
    pub fn msg(message: impl Display + Debug + Send + Sync + 'static) -> Self {
        Self::from_anyhow(anyhow::Error::msg(message))
    }

    /// An error with this cause.
    pub fn from_boxed(cause: Box<dyn StandardError + Send + Sync>) -> Self {
        Self::from_anyhow(anyhow::Error::from_boxed(cause))
    }

    /// The same error as ours. Rust does not allow `From` for this; see also [`ToWasmtimeResult`].
    pub fn from_anyhow(chain: anyhow::Error) -> Self {
        Self(Box::new(Parts { chain, backtrace: None }))
    }

    /// Adds what was being done.
    pub fn context(mut self, context: impl Display + Send + Sync + 'static) -> Self {
        self.0.chain = self.0.chain.context(context);
        self
    }

    /// Its contexts from the outermost in, its cause, and that one's sources.
    pub fn chain(&self) -> anyhow::Chain<'_> {
        self.0.chain.chain()
    }

    /// The last of those.
    pub fn root_cause(&self) -> &(dyn StandardError + 'static) {
        self.0.chain.root_cause()
    }

    /// The cause, the context or the backtrace that is an `E`.
    pub fn downcast_ref<E: Display + Debug + Send + Sync + 'static>(&self) -> Option<&E> {
        self.0.chain.downcast_ref().or_else(|| (self.0.backtrace.as_deref()? as &dyn Any).downcast_ref())
    }

    /// The same, to change it.
    pub fn downcast_mut<E: Display + Debug + Send + Sync + 'static>(&mut self) -> Option<&mut E> {
        let Parts { chain, backtrace } = &mut *self.0;
        chain.downcast_mut().or_else(|| (backtrace.as_deref_mut()? as &mut dyn Any).downcast_mut())
    }

    /// The same, without the rest; or the error as it was.
    pub fn downcast<E: Display + Debug + Send + Sync + 'static>(self) -> Result<E> {
        if self.is::<E>() { anyhow::Error::from(self).downcast().map_err(Self::from_anyhow) } else { Err(self) }
    }

    /// Whether [`Error::downcast_ref`] finds an `E`.
    pub fn is<E: Display + Debug + Send + Sync + 'static>(&self) -> bool {
        self.downcast_ref::<E>().is_some()
    }

    /// A standard error with the same message and sources.
    pub fn into_boxed_dyn_error(self) -> Box<dyn StandardError + Send + Sync> {
        Box::new(Standard(self))
    }

    /// Another error with the same backtrace.
    #[cfg(feature = "component")]
    pub(crate) fn with_cause(mut self, cause: impl StandardError + Send + Sync + 'static) -> Self {
        self.0.chain = cause.into();
        self
    }

    /// Its backtrace, which is made by `new` at first. The type is a higher layer's, and always the same.
    pub(crate) fn backtrace_mut<B: Any + Display + Send + Sync>(&mut self, new: fn() -> B) -> &mut B {
        let backtrace: &mut dyn Any = &mut **self.0.backtrace.get_or_insert_with(|| Box::new(new()));
        backtrace.downcast_mut().expect("there is one type of backtrace")
    }
}

impl<E: StandardError + Send + Sync + 'static> From<E> for Error {
    fn from(cause: E) -> Self {
        Self::new(cause)
    }
}

/// The backtrace becomes the outermost context.
impl From<Error> for anyhow::Error {
    fn from(error: Error) -> Self {
        let Parts { chain, backtrace } = *error.0;
        backtrace.into_iter().fold(chain, |chain, backtrace| backtrace.attach_to(chain))
    }
}

impl From<Error> for Box<dyn StandardError + Send + Sync> {
    fn from(error: Error) -> Self {
        error.into_boxed_dyn_error()
    }
}

impl From<Error> for Box<dyn StandardError> {
    fn from(error: Error) -> Self {
        error.into_boxed_dyn_error()
    }
}

/// This gives it `source()`.
impl Deref for Error {
    type Target = dyn StandardError + Send + Sync;
    fn deref(&self) -> &Self::Target {
        &*self.0.chain
    }
}

impl AsRef<dyn StandardError + Send + Sync> for Error {
    fn as_ref(&self) -> &(dyn StandardError + Send + Sync + 'static) {
        &**self
    }
}

/// [`Error`] cannot itself be a standard error, since every standard error converts to it.
#[derive(Debug, thiserror::Error)]
#[error(transparent)]
struct Standard(Error);

impl Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        Display::fmt(&self.0.chain, f)
    }
}

impl Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{self:#}")?;
        self.0.backtrace.iter().try_for_each(|backtrace| write!(f, "\n{backtrace}"))
    }
}

/// Adds a context to the error in a `Result`, or makes one of it for an `Option` that is empty.
pub trait Context<T, E>: Sized {
    /// With this context.
    fn context<C: Display + Send + Sync + 'static>(self, context: C) -> Result<T> {
        self.with_context(|| context)
    }

    /// With one that is made only if it is needed.
    fn with_context<C: Display + Send + Sync + 'static>(self, context: impl FnOnce() -> C) -> Result<T>;
}

impl<T, E: Into<Error>> Context<T, E> for Result<T, E> {
    fn with_context<C: Display + Send + Sync + 'static>(self, context: impl FnOnce() -> C) -> Result<T> {
        self.map_err(|error| error.into().context(context()))
    }
}

impl<T> Context<T, std::convert::Infallible> for Option<T> {
    fn with_context<C: Display + Send + Sync + 'static>(self, context: impl FnOnce() -> C) -> Result<T> {
        anyhow::Context::with_context(self, context).map_err(Error::from_anyhow)
    }
}

/// Makes one of our results of an `anyhow::Result`. It has the name that hosts know.
pub trait ToWasmtimeResult<T> {
    /// The same result.
    fn to_wasmtime_result(self) -> Result<T>;
}

impl<T> ToWasmtimeResult<T> for anyhow::Result<T> {
    fn to_wasmtime_result(self) -> Result<T> {
        self.map_err(Error::from_anyhow)
    }
}

/// An [`Error`] of a format string and its arguments, or of any error or message.
#[macro_export]
macro_rules! format_err {
    ($text:literal $($arguments:tt)*) => {
        $crate::Error::msg(::std::format!($text $($arguments)*))
    };
    ($cause:expr $(,)?) => {
        match $cause {
            cause => {
                #[allow(unused_imports)]
                use $crate::error::by_kind::{IsError as _, IsOther as _};
                (&cause).kind_of_error().convert(cause)
            }
        }
    };
}

/// Returns the error that [`format_err!`] makes.
#[macro_export]
macro_rules! bail {
    ($($arguments:tt)*) => {
        return ::std::result::Result::Err($crate::format_err!($($arguments)*).into())
    };
}

/// The same unless a condition holds.
#[macro_export]
macro_rules! ensure {
    ($condition:expr $(,)?) => {
        $crate::ensure!($condition, "Condition failed: `{}`", ::std::stringify!($condition))
    };
    ($condition:expr, $($arguments:tt)*) => {
        if !$condition {
            $crate::bail!($($arguments)*);
        }
    };
}

/// Lets [`format_err!`] keep an error whole, and take anything else as a message. A method on a value is found before one on a
/// reference to it.
#[doc(hidden)]
pub mod by_kind {
    use super::{Debug, Display, Error};

    pub struct Whole;
    pub struct Message;

    pub trait IsError {
        fn kind_of_error(&self) -> Whole {
            Whole
        }
    }

    pub trait IsOther {
        fn kind_of_error(&self) -> Message {
            Message
        }
    }

    impl<E: Into<Error>> IsError for E {}
    impl<M: Display> IsOther for &M {}

    impl Whole {
        pub fn convert(self, error: impl Into<Error>) -> Error {
            error.into()
        }
    }

    impl Message {
        pub fn convert(self, message: impl Display + Debug + Send + Sync + 'static) -> Error {
            Error::msg(message)
        }
    }
}

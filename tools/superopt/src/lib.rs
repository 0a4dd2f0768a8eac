//! A superoptimizer: it searches for the cheapest equivalent of a short instruction sequence, and proves it with `z3`.
//!
//! An [`isa`] describes an instruction set, with semantics that are written once, over a [`domain`] that is concrete or
//! symbolic. [`equivalence`] and [`search`] know nothing else of it. [`rules`] is the loop back to the virtual machine.
//! `docs/superoptimizer.md` is the manual.

#![forbid(unsafe_code)]

pub mod domain;
pub mod effects;
pub mod equivalence;
pub mod isa;
pub mod machine;
pub mod random;
pub mod rules;
pub mod search;
pub mod solver;

use std::fmt;

/// Why something could not be done, for people.
#[derive(Debug, PartialEq, Eq)]
pub struct Error(String);

/// By default with an [`Error`].
pub type Result<T, E = Error> = std::result::Result<T, E>;

impl Error {
    /// With this message.
    pub fn new(message: impl Into<String>) -> Self {
        Self(message.into())
    }
}

impl fmt::Display for Error {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.0)
    }
}

impl std::error::Error for Error {}

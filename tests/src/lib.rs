//! What the suites share: the `vm` binary, and the modes in which the engine is tested.
//!
//! | suite | what it checks |
//! | --- | --- |
//! | `spec` | the specification's scripts, in each main mode |
//! | `behaviour` | our own scripts about optimization and changing tier, in every mode |
//! | `operators` | every numeric operator with every form of operand, and that no opcode leaks native stack |
//! | `generated` | random programs, against tier 0 |
//! | `bx` | BX scripts: results, errors, faults, random scripts, and what the optimizer makes of them |
//! | `api` | the library's public API, the edges of the sandbox, and damaged input for each parser |
//! | `wasi` | WASI, call by call and through small programs |
//! | `components` | the component model, WASI 0.2 and `vm serve`; a package of its own |
//! | `layers` | that the imports of both crates point one way |
//! | `cli` | the command line, and the manual's commands |

mod binary;
mod fuzz;
mod mode;
mod script;

pub use binary::{Finished, Vm, build};
pub use fuzz::{fuzz, seeds};
pub use mode::Mode;
pub use script::ScriptReport;

#[cfg(doctest)]
#[doc = include_str!("../../docs/embedding.md")]
struct Manual;

#[cfg(doctest)]
#[doc = include_str!("../../docs/components.md")]
struct Components;

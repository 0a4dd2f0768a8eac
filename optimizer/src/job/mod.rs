//! What one compilation is asked to do, what it may spend, and how it can end.

mod budget;
mod profile;

use std::fmt;

pub use budget::{Allowance, Budget};
pub use profile::Profile;

use crate::ir::{EnteredAt, Function};
use crate::wasm::{Body, ModuleInfo};

/// A body of this many bytes is about as large as the call to it.
pub(crate) const TINY_BYTES: usize = 24;

/// The largest bodies that bytecode and native code take in.
const MOST_INLINED_BYTES: [usize; 2] = [120, 600];

/// One compilation.
pub struct Job<'j> {
    /// The module that holds the function.
    pub program: &'j dyn Program,
    /// The function's index in its module.
    pub function: u32,
    /// Where the code is entered.
    pub entry: EnteredAt,
    /// The back end that will take the result.
    pub target: Target,
    /// Which passes run.
    pub options: &'j PassOptions,
    /// The work that it may still do.
    pub budget: Budget,
    /// Who is shown the function after each pass.
    pub observer: Option<Observer<'j>>,
}

impl Job<'_> {
    /// Takes `steps` from the budget, at a point where the compilation can also be abandoned.
    pub fn spend(&self, steps: usize) -> Result<(), Error> {
        /// A compilation is not worth abandoning before it has taken this many steps, which is about a millisecond.
        const SHORT: u64 = 1_000_000;
        self.budget.spend(steps)?;
        if self.budget.spent() < SHORT || self.program.is_wanted() { Ok(()) } else { Err(Error::Abandoned) }
    }

    /// The largest body that it may inline.
    pub fn most_inlined_bytes(&self) -> usize {
        match self.target {
            _ if self.options.defers_inlining => TINY_BYTES,
            Target::Bytecode { .. } => MOST_INLINED_BYTES[0],
            Target::Native => MOST_INLINED_BYTES[1],
        }
    }

    /// [`Job::spend`] for a stage that visits each part of the function a few times.
    pub fn spend_on(&self, function: &Function) -> Result<(), Error> {
        self.spend(function.values.count() + function.blocks.len())
    }
}

/// Receives the name of a pass that has just run, and the function as that pass left it.
pub type Observer<'j> = &'j dyn Fn(&str, &Function);

/// The optimizer's view of a running module.
pub trait Program {
    /// The module's types, functions, globals and tags.
    fn module(&self) -> &ModuleInfo;
    /// A function's validated body; `None` for an import, and for a body that was not validated or is not valid.
    fn body(&self, function: u32) -> Option<Body<'_>>;
    /// What has been counted in a function so far.
    fn profile(&self, function: u32) -> Profile;
    /// How often a function was called while calls were counted.
    fn calls(&self, function: u32) -> u32;

    /// Whether the module's code can hold references to objects, so that the collector wants its [`crate::StackMaps`].
    fn needs_stack_maps(&self) -> bool {
        true
    }

    /// Whether the compilation should go on. A long one asks between any two stages, and within the decoder.
    fn is_wanted(&self) -> bool {
        true
    }
}

/// The back end that a compilation feeds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Target {
    /// Register bytecode.
    Bytecode {
        /// A higher tier may follow, so the code records a profile and can be left at its patchpoints.
        profiling: bool,
    },
    /// Machine code.
    Native,
}

/// The user's choice of passes.
#[derive(Clone, Debug)]
pub struct PassOptions {
    /// Whether facts may cross blocks.
    pub ssa: bool,
    /// The optimization level, from 0 to [`PassOptions::MAX_LEVEL`].
    pub level: u8,
    /// The names of the passes that are switched off.
    pub disabled: Vec<String>,
    /// Whether the checkers run after every pass.
    pub verify: bool,
    /// Which edges lead back to tier 0.
    pub exits: Exits,
    /// Whether only tiny callees are inlined. Native code then counts its calls, to tell when a compilation with the rest would pay.
    pub defers_inlining: bool,
    /// What native code comes with for those who study it.
    pub trace: Tracing,
}

/// How much of a [`crate::machine::Trace`] is made.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Tracing {
    /// None.
    Off,
    /// Where each instruction came from. The code is the same.
    Origins,
    /// That, and the code counts how often each runs.
    Counts,
}

/// Which edges of branches are compiled as ways back to tier 0.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Exits {
    /// None: the whole function is compiled.
    Never,
    /// Those that lead to code which the profile never saw.
    Unreached,
    /// Those that this seed chooses, as a test.
    Random(u64),
}

impl PassOptions {
    /// The level at which every pass runs.
    pub const MAX_LEVEL: u8 = 6;
}

impl Default for PassOptions {
    fn default() -> Self {
        Self {
            ssa: true,
            level: Self::MAX_LEVEL,
            disabled: Vec::new(),
            verify: cfg!(debug_assertions),
            exits: Exits::Never,
            defers_inlining: false,
            trace: Tracing::Off,
        }
    }
}

/// What a compilation found.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub struct Statistics {
    /// Variables (webs) that passes may treat as they like.
    pub free: u32,
    /// Variables whose versions share one slot.
    pub fixed: u32,
    /// Variables that stay out of SSA.
    pub no_ssa: u32,
    /// Variables whose address is taken.
    pub indirect: u32,
    /// Phis placed.
    pub phis: u32,
    /// Dead phis placed.
    pub dead_phis: u32,
    /// How often SSA was built.
    pub ssa_rounds: u32,
}

/// Why a compilation gave no code.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Error {
    /// It needed more work than its [`Budget`] allows.
    OverBudget,
    /// Its [`Program`] no longer wanted it.
    Abandoned,
    /// A checker found a broken invariant: a fault in the optimizer.
    Broken(String),
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::OverBudget => f.write_str("compiling it would exceed its work budget"),
            Self::Abandoned => f.write_str("compiling it was abandoned"),
            Self::Broken(fault) => write!(f, "fault in the optimizer: {fault}"),
        }
    }
}

impl std::error::Error for Error {}

impl From<wasmparser::Error> for Error {
    fn from(error: wasmparser::Error) -> Self {
        Self::Broken(format!("a validated body does not decode: {error}"))
    }
}

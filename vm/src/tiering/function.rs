//! What the module keeps for each function.

use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicI32, AtomicPtr, AtomicU32, AtomicU64};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use patchpoint_optimizer::{Body, EnteredAt, Statistics};

use super::{Code, SourceMap};
use crate::interpreter::{EntryPoint, LinkedBytecode, StackCode};
use crate::sys::{Guard, Once, lock};
use crate::{Result, Tier};

/// The part that calls read. It is small, since most functions of a large module never run.
#[repr(C)]
pub(crate) struct Function {
    /// Where native code calls it: its own native code, or the stub that enters the interpreter.
    #[cfg(native)]
    pub native: std::sync::atomic::AtomicUsize,
    /// Where the interpreter calls it.
    entry: AtomicPtr<u32>,
    /// The calls and loop turns left before its tier is looked at again. Threads may lose each other's counts.
    countdown: AtomicI32,
    calls: AtomicU32,
    state: Once<Box<State>>,
}

/// The part that exists once its body is validated.
pub(super) struct State {
    /// A copy of its body, so that the pages of a mapped module need not stay in memory.
    bytes: Box<[u8]>,
    offset: u32,
    pub stack_code: StackCode,
    /// The instructions run by code that was compiled to count them.
    pub tally: AtomicU64,
    /// What the cache knows its body by.
    #[cfg(native)]
    pub fingerprint: Once<blake3::Hash>,
    progress: Mutex<Progress>,
}

#[derive(Default)]
pub(super) struct Progress {
    /// The highest tier in which it has run.
    pub tier: Option<Tier>,
    /// Its calls and loop turns in tier 0 and in tier 1.
    pub heat: [u64; 2],
    /// The turns that were seen at each patchpoint, by tier and offset.
    pub loops: hashbrown::HashMap<(Tier, u32), u64>,
    pub attempts: Vec<Attempt>,
    /// Native code whose profile proved wrong. Calls that were running it go on there.
    pub withdrawn: Vec<(EnteredAt, Version)>,
    /// How often that happened, and the edges that its native code has since taken against its profile.
    pub recompilations: u32,
    #[cfg(native)]
    pub surprises: u64,
    /// Whether it got code from the cache.
    pub is_cached: bool,
    pub patchpoint_entries: u64,
    pub compile_time: Duration,
    pub statistics: Statistics,
    pub held_back: Option<String>,
    /// The lowest tier for which it is not compiled any more.
    pub given_up: Option<Tier>,
    /// A fault of the optimizer's that the running program has yet to be told of.
    pub fault: Option<String>,
}

/// One compilation that was asked for.
pub(super) struct Attempt {
    pub tier: Tier,
    pub entry: EnteredAt,
    pub stage: Stage,
}

pub(super) enum Stage {
    /// Waiting, since the function had this heat.
    Queued(u64),
    /// Being compiled, or given up.
    Taken,
    Done(Version),
}

/// Optimized code for a function.
#[derive(Clone)]
pub(crate) enum Version {
    Bytecode(Arc<LinkedBytecode>),
    #[cfg(native)]
    Native(Arc<crate::native::NativeFunction>),
}

impl Function {
    pub(super) fn new() -> Self {
        Self {
            #[cfg(native)]
            native: crate::native::interpreter_stub().into(),
            entry: AtomicPtr::new(EntryPoint::resolve().pointer()),
            countdown: AtomicI32::new(0),
            calls: AtomicU32::new(0),
            state: Once::new(),
        }
    }

    #[inline(always)]
    pub fn entry(&self) -> EntryPoint {
        // SAFETY: only entry points are stored here, of code that the function keeps.
        unsafe { EntryPoint::new(self.entry.load(Acquire)) }
    }

    pub(super) fn set_entry(&self, entry: EntryPoint) {
        self.entry.store(entry.pointer(), Release);
    }

    /// Counts a call or a loop turn, and says whether any are left.
    #[inline(always)]
    pub fn count_down(&self) -> bool {
        let left = self.countdown.load(Relaxed).wrapping_sub(1);
        self.countdown.store(left, Relaxed);
        left > 0
    }

    pub(super) fn set_countdown(&self, count: u32) {
        self.countdown.store(count.try_into().unwrap_or(i32::MAX), Relaxed);
    }

    #[inline(always)]
    pub fn count_call(&self) {
        self.calls.store(self.calls().wrapping_add(1), Relaxed);
    }

    #[inline]
    pub fn tally(&self) {
        let tally = &self.state().tally;
        tally.store(tally.load(Relaxed) + 1, Relaxed);
    }

    /// How often it was called in code that counts.
    #[inline(always)]
    pub(super) fn calls(&self) -> u32 {
        self.calls.load(Relaxed)
    }

    /// Its state, if its body has been validated.
    pub(super) fn try_state(&self) -> Option<&State> {
        self.state.get().map(|state| &**state)
    }

    /// The state of a function that has been called.
    pub(super) fn state(&self) -> &State {
        self.try_state().expect("a function is validated before it runs")
    }

    pub fn body(&self) -> Body<'_> {
        self.state().body()
    }

    pub fn stack_code(&self) -> &StackCode {
        &self.state().stack_code
    }

    /// The optimized version that holds `pc`; `None` if that is in tier 0.
    pub(super) fn version_at(&self, pc: usize) -> Option<Version> {
        let state = self.state();
        if state.stack_code.map.contains(pc) {
            return None;
        }
        state.progress().versions().find(|version| version.map().contains(pc)).cloned()
    }

    pub fn bytecode_at(&self, pc: usize) -> Option<Arc<LinkedBytecode>> {
        self.version_at(pc)?.bytecode().cloned()
    }

    /// Where an exception lands that comes from the call which returns to `pc`.
    pub fn landing(&self, pc: usize) -> Option<usize> {
        match self.version_at(pc) {
            Some(version) => version.map().landing(pc),
            None => self.state().stack_code.map.landing(pc),
        }
    }
}

impl Code {
    /// A function's state, for which its body is copied, validated and translated the first time.
    pub(super) fn validated<'f>(&self, function: &'f Function) -> Result<&'f State> {
        if let Some(state) = function.try_state() {
            return Ok(state);
        }
        let index = self.index(function);
        let (bytes, offset) = self.module.body(index);
        let bytes: Box<[u8]> = bytes.into();
        let stack_code = StackCode::new(&self.module, index, Body { bytes: &bytes, offset })?;
        Ok(function.state.get_or_init(|| {
            Box::new(State {
                bytes,
                offset,
                stack_code,
                tally: AtomicU64::new(0),
                #[cfg(native)]
                fingerprint: Once::new(),
                progress: Mutex::default(),
            })
        }))
    }
}

impl State {
    pub fn body(&self) -> Body<'_> {
        Body { bytes: &self.bytes, offset: self.offset }
    }

    pub fn progress(&self) -> Guard<'_, Progress> {
        lock(&self.progress)
    }
}

impl Progress {
    pub fn versions(&self) -> impl Iterator<Item = &Version> {
        self.withdrawn.iter().map(|(_, version)| version).chain(self.attempts.iter().filter_map(Attempt::version))
    }

    /// The version of the highest tier for an entry. Once a new profile is full, what was withdrawn serves again until
    /// it is replaced.
    pub fn best(&self, entry: EnteredAt) -> Option<&Version> {
        let attempts = self.attempts.iter().filter(|attempt| attempt.entry == entry);
        let is_profiled = || self.attempts.iter().any(|attempt| attempt.tier == Tier::Native);
        let withdrawn =
            self.withdrawn.iter().filter(|(own, _)| *own == entry && is_profiled()).map(|(_, version)| version);
        withdrawn.chain(attempts.filter_map(Attempt::version)).max_by_key(|version| version.tier())
    }

    pub fn attempt(&mut self, tier: Tier, entry: EnteredAt) -> Option<&mut Attempt> {
        self.attempts.iter_mut().find(|attempt| (attempt.tier, attempt.entry) == (tier, entry))
    }
}

impl Attempt {
    pub fn version(&self) -> Option<&Version> {
        if let Stage::Done(version) = &self.stage { Some(version) } else { None }
    }
}

impl Version {
    pub fn tier(&self) -> Tier {
        if self.bytecode().is_some() { Tier::Bytecode } else { Tier::Native }
    }

    pub(super) fn bytecode(&self) -> Option<&Arc<LinkedBytecode>> {
        match self {
            Self::Bytecode(bytecode) => Some(bytecode),
            #[cfg(native)]
            Self::Native(_) => None,
        }
    }

    pub fn map(&self) -> &SourceMap {
        match self {
            Self::Bytecode(bytecode) => &bytecode.map,
            #[cfg(native)]
            Self::Native(native) => &native.map,
        }
    }
}

//! What the module keeps for each function.

use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicI32, AtomicPtr, AtomicU32, AtomicUsize};
use std::sync::{Arc, Mutex};

use patchpoint_optimizer::{Body, EnteredAt};

use super::{Baseline, EntryPoint, LinkedBytecode, Progress, StackCode, Stage, Version};
use crate::sys::{Guard, Once, lock};

/// The part that calls read. It is small, since most functions of a large module never run.
#[repr(C)]
pub(crate) struct Function {
    /// Where native code calls it: its own native code, or the stub that enters the interpreter.
    pub native: AtomicUsize,
    /// Where the interpreter calls it.
    entry: AtomicPtr<u32>,
    /// The calls and loop turns left before its tier is looked at again. Threads may lose each other's counts.
    countdown: AtomicI32,
    calls: AtomicU32,
    state: Once<Box<State>>,
}

/// The part that exists once its body is validated.
pub(crate) struct State {
    /// A copy of its body, so that the pages of a mapped module need not stay in memory.
    bytes: Box<[u8]>,
    offset: u32,
    pub stack_code: StackCode,
    /// `None` if it was refused.
    pub baseline: Once<Option<Box<Baseline>>>,
    /// All the bytecode that it has had, in a list that unwinding reads without a lock.
    bytecodes: Once<Box<Listed>>,
    progress: Mutex<Progress>,
}

struct Listed {
    bytecode: Arc<LinkedBytecode>,
    next: Once<Box<Listed>>,
}

impl Function {
    pub(super) fn new(entry: EntryPoint, native: usize) -> Self {
        Self {
            native: native.into(),
            entry: AtomicPtr::new(entry.pointer()),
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

    pub fn set_entry(&self, entry: EntryPoint) {
        self.entry.store(entry.pointer(), Release);
    }

    /// Counts a call or a loop turn, and says whether any are left.
    #[inline(always)]
    pub fn count_down(&self) -> bool {
        let left = self.countdown.load(Relaxed).wrapping_sub(1);
        self.countdown.store(left, Relaxed);
        left > 0
    }

    pub fn set_countdown(&self, count: u32) {
        self.countdown.store(count.try_into().unwrap_or(i32::MAX), Relaxed);
    }

    /// Where interpreted code counts its calls.
    #[inline(always)]
    pub fn call_count(&self) -> &AtomicU32 {
        &self.calls
    }

    /// How often it was called in code that counts.
    pub fn calls(&self) -> u32 {
        let in_baseline = self.try_state().and_then(State::baseline).map_or(0, Baseline::calls);
        self.calls.load(Relaxed).saturating_add(in_baseline)
    }

    /// Its state, if its body has been validated.
    pub fn try_state(&self) -> Option<&State> {
        self.state.get().map(|state| &**state)
    }

    /// The state of a function that has been called.
    pub fn state(&self) -> &State {
        self.try_state().expect("a function is validated before it runs")
    }

    /// Gives it a state, unless another thread has just done so.
    pub fn init_state(&self, body: Body, stack_code: StackCode, progress: Progress) -> &State {
        self.state.get_or_init(|| {
            let (bytes, offset) = (body.bytes.into(), body.offset);
            let (baseline, bytecodes) = (Once::new(), Once::new());
            Box::new(State { bytes, offset, stack_code, baseline, bytecodes, progress: Mutex::new(progress) })
        })
    }

    /// The code for a call that was on its way to native code when another thread withdrew that.
    #[cold]
    pub fn withdrawn_entry(&self) -> usize {
        let progress = self.state().progress();
        let for_calls = progress
            .withdrawn
            .iter()
            .rfind(|(entry, version)| *entry == EnteredAt::Call && version.bytecode().is_none());
        for_calls.expect("the function had native code").1.map().start
    }

    pub fn body(&self) -> Body<'_> {
        self.state().body()
    }

    pub fn stack_code(&self) -> &StackCode {
        &self.state().stack_code
    }

    /// Its bytecode that holds `pc`, if any does.
    pub fn bytecode_at(&self, pc: usize) -> Option<&LinkedBytecode> {
        let listed = std::iter::successors(self.state().bytecodes.get(), |listed| listed.next.get());
        listed.map(|listed| &*listed.bytecode).find(|bytecode| bytecode.map.contains(pc))
    }

    /// Where an exception lands that comes from the interpreted call which returns to `pc`.
    pub fn landing(&self, pc: usize) -> Option<usize> {
        self.bytecode_at(pc).map_or(&self.stack_code().map, |bytecode| &bytecode.map).landing(pc)
    }
}

impl State {
    pub fn body(&self) -> Body<'_> {
        Body { bytes: &self.bytes, offset: self.offset }
    }

    pub fn baseline(&self) -> Option<&Baseline> {
        self.baseline.get()?.as_deref()
    }

    pub fn refuses_baseline(&self) -> bool {
        self.baseline.get().is_some_and(Option::is_none)
    }

    /// The stage of a compilation that has given this version. It is asked for under the lock of the progress.
    pub fn done(&self, version: Version) -> Stage {
        if let Some(bytecode) = version.bytecode() {
            let mut end = &self.bytecodes;
            while let Some(listed) = end.get() {
                end = &listed.next;
            }
            end.get_or_init(|| Box::new(Listed { bytecode: bytecode.clone(), next: Once::new() }));
        }
        Stage::Done(version)
    }

    pub fn progress(&self) -> Guard<'_, Progress> {
        lock(&self.progress)
    }
}

//! Validates and translates functions on spare threads, ahead of their first calls.
//!
//! A large program calls thousands of functions once or twice as it starts, and spends up to a third of its time translating
//! them. Of the functions that a called one names, more than half are called too, but often within microseconds. So the
//! threads take the callees of the function that was first called last, and begin with its last callee, which the program needs
//! latest. With none left, they go one level deeper.
//!
//! A guess changes nothing that the program can see. The function's entry stays as it is, so its first call still comes to the
//! hook, which finds the work done. The error of an invalid body is dropped, and its call finds it again.

use std::collections::VecDeque;
use std::sync::Mutex;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed};
use std::sync::atomic::{AtomicU8, AtomicUsize};

use wasmparser::BinaryReader;

use super::Tiering;
use crate::Config;
use crate::code::{Code, Function, State};
use crate::engine::has_one_core;
use crate::execute::validated;
use crate::sys::lock;

/// A smaller module is translated in a few milliseconds, and a wrong guess would be a large part of its memory.
const LARGE_MODULE: usize = 4 << 20;

/// What was translated and is not called yet may take one part in this many of the module's size.
const MEMORY_SHARE: usize = 2;

/// About how many times the size of a body its state takes.
const EXPANSION: usize = 6;

/// Any compilation goes first.
const PRIORITY: u64 = 0;

/// The most guesses that wait at each level. What an older one names has mostly been called by now, or never will be.
const MOST_GUESSES: usize = 1024;

/// The most threads that work on one module, and the waiting guesses for each beyond which another is asked for.
const MOST_WORKERS: usize = 3;
const GUESSES_FOR_A_WORKER: usize = 16;

/// A function's mark, which only rises: no thread has begun on it, one has, it is translated and counted, it was called.
const UNTOUCHED: u8 = 0;
const TAKEN: u8 = 1;
const READY: u8 = 2;
const CALLED: u8 = 3;

/// Each method takes the code that it was made for.
pub(super) struct Ahead {
    marks: Box<[AtomicU8]>,
    /// The memory of the functions that are [`READY`].
    unused_bytes: AtomicUsize,
    guesses: Mutex<Guesses>,
}

#[derive(Default)]
struct Guesses {
    /// The steps for the functions that were called and for their callees, then those for the level below. The last goes first.
    levels: [VecDeque<Step>; 2],
    /// How many threads are working on them, or have been asked to.
    workers: usize,
}

#[derive(Clone, Copy)]
enum Step {
    FindCallees(u32),
    Translate(u32),
}

impl Tiering {
    /// Comes before a function is validated for a call, so that the threads start on its callees meanwhile.
    pub(super) fn look_ahead_of(&self, function: &Function) {
        if self.ahead.as_ref().is_some_and(|ahead| ahead.note_call(&self.code, self.code.index(function))) {
            self.in_background(PRIORITY, 0, |this, is_wanted| {
                let may_go_on = || is_wanted() && !this.policy.engine.queue().has_any_above(PRIORITY);
                this.ahead.iter().for_each(|ahead| ahead.work(&this.code, may_go_on));
            });
        }
    }
}

impl Ahead {
    /// `None` where it would not pay, or where a run is to repeat exactly.
    pub fn new(code: &Code, config: &Config) -> Option<Self> {
        let is_exact = config.eager || config.tier_up_after.is_some();
        (code.module.source.len() >= LARGE_MODULE && !is_exact && !has_one_core()).then(|| Self {
            marks: code.functions.iter().map(|_| AtomicU8::new(UNTOUCHED)).collect(),
            unused_bytes: AtomicUsize::new(0),
            guesses: Mutex::default(),
        })
    }

    /// Notes that a function is about to be called, and tells whether another thread must now be asked to [`Ahead::work`].
    fn note_call(&self, code: &Code, index: u32) -> bool {
        match self.marks[index as usize].swap(CALLED, AcqRel) {
            CALLED => return false,
            READY => _ = self.unused_bytes.fetch_sub(bytes_of(code.functions[index as usize].state()), Relaxed),
            _ => {}
        }
        let mut guesses = lock(&self.guesses);
        guesses.add(0, Step::FindCallees(index));
        let wants_worker =
            guesses.workers < MOST_WORKERS && guesses.levels[0].len() > guesses.workers * GUESSES_FOR_A_WORKER;
        guesses.workers += usize::from(wants_worker);
        wants_worker
    }

    /// Follows the guesses until none is left, or until it may not go on. The next first call then asks again.
    fn work(&self, code: &Code, may_go_on: impl Fn() -> bool) {
        let _span = tracing::debug_span!("ahead").entered();
        let (mut found, mut level) = (Vec::new(), 0);
        loop {
            let goes_on = may_go_on();
            let mut guesses = lock(&self.guesses);
            found.drain(..).for_each(|step| guesses.add(level, step));
            let Some((from, step)) = goes_on.then(|| guesses.take()).flatten() else {
                guesses.workers -= 1;
                return;
            };
            drop(guesses);
            match step {
                Step::FindCallees(index) => {
                    let is_new = |&callee: &u32| self.marks[callee as usize].load(Relaxed) == UNTOUCHED;
                    found.extend(likely_callees(code, index).filter(is_new).take(MOST_GUESSES).map(Step::Translate));
                    level = from;
                }
                Step::Translate(index) => {
                    found.extend((self.translate(code, index) && from == 0).then_some(Step::FindCallees(index)));
                    level = 1;
                }
            }
        }
    }

    /// Tells whether the function is now ready for its first call.
    fn translate(&self, code: &Code, index: u32) -> bool {
        let raise = |from, to| self.marks[index as usize].compare_exchange(from, to, AcqRel, Acquire).is_ok();
        let needed = self.unused_bytes.load(Relaxed) + code.module.body(index).0.len() * EXPANSION;
        if needed > code.module.source.len() / MEMORY_SHARE || !raise(UNTOUCHED, TAKEN) {
            return false;
        }
        let Ok(state) = validated(code, &code.functions[index as usize]) else { return false };
        // The bytes are added first, since a call takes them off as soon as it sees the mark.
        self.unused_bytes.fetch_add(bytes_of(state), Relaxed);
        let is_ready = raise(TAKEN, READY);
        if is_ready {
            tracing::trace!(function = index, "translated ahead");
        } else {
            self.unused_bytes.fetch_sub(bytes_of(state), Relaxed);
        }
        is_ready
    }
}

impl Guesses {
    fn add(&mut self, level: usize, step: Step) {
        let steps = &mut self.levels[level];
        if steps.len() == MOST_GUESSES {
            steps.pop_front();
        }
        steps.push_back(step);
    }

    fn take(&mut self) -> Option<(usize, Step)> {
        self.levels.iter_mut().enumerate().find_map(|(level, steps)| Some((level, steps.pop_back()?)))
    }
}

fn bytes_of(state: &State) -> usize {
    size_of::<State>() + state.body().bytes.len() + state.stack_code.map.length
}

/// The functions that a body calls directly, and a few more. Decoding it would cost a third as much as translating it, so this
/// only looks for bytes with the value of `call`. Where such a byte is an operand, the number after it is a wrong guess.
fn likely_callees(code: &Code, index: u32) -> impl Iterator<Item = u32> {
    const CALL: u8 = 0x10;
    let (bytes, _) = code.module.body(index);
    let calls = bytes.iter().enumerate().filter(|&(_, &byte)| byte == CALL);
    let numbers = calls.filter_map(|(at, _)| BinaryReader::new(&bytes[at + 1..], 0).read_var_u32().ok());
    numbers.filter(|&callee| code.own_function(callee).is_some())
}

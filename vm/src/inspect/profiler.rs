//! A sampling profiler for the code of one store, in every tier.

use std::cell::{Cell, RefCell};
use std::sync::Arc;
use std::time::{Duration, Instant};

use hashbrown::HashMap;

use crate::code::{Code, Function, Place};
use crate::execute::{Sighting, calls_at, walk_interrupted};
use crate::module::symbols::Lines;
use crate::runtime::Runtime;
use crate::sys::{Interrupted, Sampler, thread_time};
use crate::{AsContext, Result};

/// A sample has at most so many of the innermost calls.
const DEEPEST: usize = 256;

/// There is room for so many calls in all samples. It takes memory only as it fills.
const MOST_SIGHTINGS: usize = 16 << 20;

/// Samples the thread that started it, and has the signal `SIGPROF` meanwhile. It needs Linux on x86-64 or AArch64.
pub struct Profiler {
    /// It borrows the next, and so comes first.
    sampler: Sampler<'static>,
    look: Box<dyn Fn(&Interrupted)>,
    log: Box<Log>,
    runtime: *const Runtime,
}

struct Log {
    start: Instant,
    /// The thread's time at the last sample.
    used: Cell<Duration>,
    /// Neither grows, since a signal's handler cannot allocate. Each sample has its times, and where its sightings end.
    samples: RefCell<Vec<(Duration, Duration, usize)>>,
    sightings: RefCell<Vec<Sighting>>,
    is_full: Cell<bool>,
}

/// What a [`Profiler`] saw.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Profile {
    /// Each frame that some sample has.
    pub frames: Vec<ProfiledFrame>,
    /// In order.
    pub samples: Vec<Sample>,
    /// Whether it ran out of room, and took no more samples from then on.
    pub is_cut_short: bool,
}

/// A function, as it ran.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct ProfiledFrame {
    /// Its [label](super::label).
    pub name: String,
    /// Where it starts, as `file:line:column`, if the module's DWARF says so.
    pub source: Option<String>,
    /// What ran it.
    pub engaged: Engaged,
    /// Whether it was part of its caller's code.
    pub is_inlined: bool,
}

/// What was running.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
#[non_exhaustive]
pub enum Engaged {
    /// Tier 0, in the interpreter.
    StackCode,
    /// Tier 0, as machine code.
    Baseline,
    /// Tier 1.
    Bytecode,
    /// Tier 2.
    Native,
    /// No Wasm code, but the host or the runtime.
    Outside,
}

/// The calls that were running at one moment.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Sample {
    /// Since the start.
    pub time: Duration,
    /// For how long the thread has had a processor since the sample before.
    pub processor_time: Duration,
    /// Positions in [`Profile::frames`], the outermost first.
    pub stack: Vec<usize>,
}

impl Profiler {
    /// Takes a sample of a store's code every `period`. All that is inlined shows only with [`ProfilingStrategy::Guest`](crate::ProfilingStrategy).
    ///
    /// # Safety
    /// The store must stay on this thread, and live for as long as the profiler does. That must not be leaked.
    pub unsafe fn start(store: impl AsContext, period: Duration) -> Result<Self> {
        let runtime = std::ptr::from_ref(store.as_context().runtime());
        let (mut samples, mut sightings) = (Vec::new(), Vec::new());
        samples
            .try_reserve_exact(MOST_SIGHTINGS / 8)
            .and_then(|()| sightings.try_reserve_exact(MOST_SIGHTINGS))
            .map_err(crate::Error::new)?;
        let (samples, sightings) = (RefCell::new(samples), RefCell::new(sightings));
        let log = Box::new(Log {
            start: Instant::now(),
            used: thread_time().into(),
            samples,
            sightings,
            is_full: false.into(),
        });
        let address = std::ptr::from_ref(&*log);
        // SAFETY: the profiler keeps the log and the closure where they are until the sampler is gone, and nothing else touches the log
        // meanwhile. The closure neither allocates nor locks.
        unsafe {
            let look: Box<dyn Fn(&Interrupted)> = Box::new(move |thread| (*address).add(&*runtime, thread));
            Ok(Self { sampler: Sampler::start(period, &*std::ptr::from_ref(&*look))?, look, log, runtime })
        }
    }

    /// Stops, and looks up what it saw.
    pub fn finish(self) -> Profile {
        let Self { sampler, look, log, runtime } = self;
        drop((sampler, look));
        let mut codes = Vec::<Arc<Code>>::new();
        // SAFETY: the store is still there.
        unsafe { &*runtime }.roots.each_instance(|instance| {
            codes.extend(codes.iter().all(|code| !Arc::ptr_eq(code, &instance.code)).then(|| instance.code.clone()));
        });
        let lines = codes.iter().map(|code| Lines::new(&code.module)).collect();
        let mut finder =
            Finder { codes: &codes, lines, frames: Vec::new(), positions: HashMap::new(), places: HashMap::new() };
        let (sightings, mut start) = (log.sightings.take(), 0);
        let sample = |(time, processor_time, end)| Sample {
            time,
            processor_time,
            stack: finder.stack(&sightings[std::mem::replace(&mut start, end)..end]),
        };
        let samples = log.samples.take().into_iter().map(sample).collect();
        Profile { frames: finder.frames, samples, is_cut_short: log.is_full.get() }
    }
}

impl Log {
    fn add(&self, runtime: &Runtime, thread: &Interrupted) {
        let (mut samples, mut sightings) = (self.samples.borrow_mut(), self.sightings.borrow_mut());
        let end = sightings.len() + DEEPEST;
        if end > sightings.capacity() || samples.len() == samples.capacity() {
            return self.is_full.set(true);
        }
        walk_interrupted(&runtime.task, thread, &mut |sighting| {
            sightings.push(sighting);
            sightings.len() < end
        });
        let used = thread_time();
        samples.push((self.start.elapsed(), used - self.used.replace(used), sightings.len()));
    }
}

/// The position of a frame's code and its function's index, what ran it, and whether it was inlined.
type FrameKey = (Option<(usize, u32)>, Engaged, bool);

/// Turns addresses into frames. One that leads nowhere was misread, and is left out.
struct Finder<'c> {
    codes: &'c [Arc<Code>],
    lines: Vec<Option<Lines<'c>>>,
    frames: Vec<ProfiledFrame>,
    positions: HashMap<FrameKey, usize>,
    /// The frames at each place that was looked up, the innermost first.
    places: HashMap<(usize, usize), Vec<usize>>,
}

impl Finder<'_> {
    fn stack(&mut self, sightings: &[Sighting]) -> Vec<usize> {
        let (mut stack, mut guesses) = (Vec::new(), Vec::new());
        for &sighting in sightings {
            match sighting {
                Sighting::Guess(address) => guesses.push(address),
                Sighting::Outside => stack.push(self.frame(None, Engaged::Outside, false)),
                Sighting::Native(pc) => stack.extend(self.at(0, pc)),
                Sighting::Interpreted(function, 0) => {
                    // With no address of its code at hand, it has called the runtime.
                    let found = guesses
                        .iter()
                        .map(|&address| self.at(function, address.wrapping_add(1)))
                        .find(|frames| !frames.is_empty());
                    stack.extend(found.unwrap_or_else(|| {
                        [self.frame(None, Engaged::Outside, false)]
                            .into_iter()
                            .chain(self.somewhere_in(function))
                            .collect()
                    }));
                }
                Sighting::Interpreted(function, ip) => stack.extend(self.at(function, ip)),
            }
        }
        if stack.is_empty() {
            stack.push(self.frame(None, Engaged::Outside, false));
        }
        stack.reverse();
        stack
    }

    /// The frames at a place in an interpreted function, or in native code if that is 0.
    fn at(&mut self, function: usize, pc: usize) -> Vec<usize> {
        if let Some(frames) = self.places.get(&(function, pc)) {
            return frames.clone();
        }
        let found = if function == 0 { self.native(pc) } else { self.interpreted(function, pc) };
        let Some((code, function_index, engaged)) = found else { return Vec::new() };
        let mut functions: Vec<u32> = calls_at(&self.codes[code], Place { function: function_index, pc })
            .into_iter()
            .map(|call| call.0)
            .collect();
        functions.pop();
        let calls = functions.into_iter().map(|inlined| (inlined, true)).chain([(function_index, false)]);
        let frames: Vec<usize> =
            calls.map(|(index, is_inlined)| self.frame(Some((code, index)), engaged, is_inlined)).collect();
        self.places.entry((function, pc)).or_insert(frames).clone()
    }

    fn native(&self, pc: usize) -> Option<(usize, u32, Engaged)> {
        let (position, native) =
            self.codes.iter().enumerate().find_map(|(position, code)| Some((position, code.native.find(pc)?)))?;
        let baseline =
            self.codes[position].functions[native.index as usize].try_state().and_then(|state| state.baseline());
        let is_baseline = baseline.is_some_and(|baseline| std::ptr::eq(&*baseline.native, native));
        Some((position, native.index, if is_baseline { Engaged::Baseline } else { Engaged::Native }))
    }

    fn interpreted(&self, address: usize, pc: usize) -> Option<(usize, u32, Engaged)> {
        let (code, index, function) = self.function(address)?;
        let is_stack_code = function.stack_code().map.contains(pc);
        (is_stack_code || function.bytecode_at(pc).is_some()).then_some((
            code,
            index,
            if is_stack_code { Engaged::StackCode } else { Engaged::Bytecode },
        ))
    }

    /// The frame of an interpreted function whose place is not known, in the tier that it has reached.
    fn somewhere_in(&mut self, address: usize) -> Option<usize> {
        let (code, index, function) = self.function(address)?;
        let has_bytecode = function.state().progress().versions().any(|version| version.bytecode().is_some());
        Some(self.frame(Some((code, index)), if has_bytecode { Engaged::Bytecode } else { Engaged::StackCode }, false))
    }

    /// The function at an address, if there is one that has run.
    fn function(&self, address: usize) -> Option<(usize, u32, &Function)> {
        self.codes.iter().enumerate().find_map(|(position, code)| {
            let distance = address
                .checked_sub(code.functions.as_ptr().addr())
                .filter(|it| it.is_multiple_of(size_of::<Function>()))?;
            let function = code
                .functions
                .get(distance / size_of::<Function>())
                .filter(|function| function.try_state().is_some())?;
            Some((position, code.index(function), function))
        })
    }

    fn frame(&mut self, function: Option<(usize, u32)>, engaged: Engaged, is_inlined: bool) -> usize {
        *self.positions.entry((function, engaged, is_inlined)).or_insert_with(|| {
            let name = function
                .map_or("host and runtime".into(), |(code, index)| super::label_in(&self.codes[code].module, index));
            let source = function
                .and_then(|(code, index)| self.lines[code].as_ref()?.find(self.codes[code].module.body(index).1));
            self.frames.push(ProfiledFrame { name, source, engaged, is_inlined });
            self.frames.len() - 1
        })
    }
}

//! The steps that call and return.

use std::marker::PhantomData;
use std::sync::atomic::Ordering::Relaxed;

use patchpoint_optimizer::bytecode::{COUNTED_TARGETS, Counted};
use patchpoint_optimizer::wasm::Type;

use super::compute::steps;
use super::machine::{Flow, Machine, Step, Stop};
use super::operands::{Argument, Source, UNTYPED};
use crate::Trap;
use crate::code::Function;
use crate::execute::{Called, Entrance};
use crate::runtime::{FunctionReference, Handle};

/// How a call finds its function.
pub(super) trait Callee: 'static {
    fn find(m: &mut Machine) -> Result<Found, Trap>;
}

pub(super) enum Found {
    /// A function of the running instance.
    Own(Handle<Function>),
    Foreign(Handle<FunctionReference>),
}

pub(super) struct Own;
pub(super) struct Import;
pub(super) struct Indirect<const COUNTED: bool>;
pub(super) struct Reference<const COUNTED: bool>;

impl Callee for Own {
    #[inline(always)]
    fn find(m: &mut Machine) -> Result<Found, Trap> {
        Ok(Found::Own(m.context().function(m.word())))
    }
}

impl Callee for Import {
    #[inline(always)]
    fn find(m: &mut Machine) -> Result<Found, Trap> {
        Ok(Found::Foreign(m.context().imported_function(m.word())))
    }
}

impl<const COUNTED: bool> Callee for Indirect<COUNTED> {
    #[inline(always)]
    fn find(m: &mut Machine) -> Result<Found, Trap> {
        let context = m.context();
        let index = Argument::read(m, Type::I32);
        let reference = context.table(m.word()).function(index)?;
        if !reference.matches(context.descriptor(m.word())) {
            return Err(Trap::BadSignature);
        }
        Ok(follow::<COUNTED>(m, reference))
    }
}

impl<const COUNTED: bool> Callee for Reference<COUNTED> {
    #[inline(always)]
    fn find(m: &mut Machine) -> Result<Found, Trap> {
        // SAFETY: validation found a reference to a function here.
        match unsafe { Handle::from_bits(Argument::read(m, UNTYPED)) } {
            Some(reference) => Ok(follow::<COUNTED>(m, reference)),
            None => Err(Trap::NullReference),
        }
    }
}

#[inline(always)]
fn follow<const COUNTED: bool>(m: &mut Machine, reference: Handle<FunctionReference>) -> Found {
    let own = reference.function_in(m.context());
    if COUNTED {
        count_target(m, own.map(|_| reference.index));
        m.skip(Counted::Targets.words());
    }
    own.map_or(Found::Foreign(reference), Found::Own)
}

/// The first few functions that a call reaches each get a count.
#[inline(always)]
fn count_target(m: &Machine, function: Option<u32>) {
    if let Some(function) = function {
        for pair in 0..COUNTED_TARGETS {
            if m.counter(2 * pair).load(Relaxed) == function || m.counter(2 * pair + 1).load(Relaxed) == 0 {
                m.counter(2 * pair).store(function, Relaxed);
                return m.count(2 * pair + 1);
            }
        }
    }
    m.count(2 * COUNTED_TARGETS);
}

/// How a call or a return gathers its values.
pub(super) trait Values: 'static {
    /// Copies them to the slots from `to`, and gives their number.
    fn gather(m: &mut Machine, to: u32) -> u32;
}

/// This many arguments.
pub(super) struct Fixed<const COUNT: u32>;

/// Their number, then that many arguments.
pub(super) struct Many;

/// Tier 0: the first slot, and their number.
pub(super) struct Consecutive;

#[inline(always)]
fn gather_arguments(m: &mut Machine, to: u32, count: u32) -> u32 {
    for index in 0..count {
        let bits = Argument::read(m, UNTYPED);
        m.set(to + index * size_of::<u64>() as u32, bits);
    }
    count
}

impl<const COUNT: u32> Values for Fixed<COUNT> {
    #[inline(always)]
    fn gather(m: &mut Machine, to: u32) -> u32 {
        gather_arguments(m, to, COUNT)
    }
}

impl Values for Many {
    #[inline(always)]
    fn gather(m: &mut Machine, to: u32) -> u32 {
        let count = m.word();
        gather_arguments(m, to, count)
    }
}

impl Values for Consecutive {
    #[inline(always)]
    fn gather(m: &mut Machine, to: u32) -> u32 {
        let (from, count) = (m.word(), m.word());
        m.copy_slots(from, to, count);
        count
    }
}

steps! {
    Call<Target: Callee, Arguments: Values>(m) {
        let (callee, frame) = (Target::find(m)?, m.word());
        Arguments::gather(m, frame);
        m.skip(1);
        begin(m, callee, |m| m.push_frame(frame))
    }

    TailCall<Target: Callee, Arguments: Values>(m) {
        let (callee, gathered) = (Target::find(m)?, m.word());
        let count = Arguments::gather(m, gathered);
        begin(m, callee, |m| m.copy_slots(gathered, 0, count))
    }

    Return(m) {
        m.pop_frame();
        Ok(Flow::Jumped)
    }

    ReturnOne<From: Source>(m) {
        let bits = From::read(m, UNTYPED);
        m.pop_frame();
        m.push(bits);
        m.accumulate(UNTYPED, bits);
        Ok(Flow::Jumped)
    }

    ReturnMany<Results: Values>(m) {
        let gathered = m.word();
        let count = Results::gather(m, gathered);
        m.return_slots(gathered, count);
        Ok(Flow::Jumped)
    }
}

steps! {
    /// The whole of a function that has native code and [fits in place](Entrance::fits_in_place). Such calls are many
    /// while a large program warms up, so they do not stop the handlers.
    CallNative[RESULTS: u32](m) {
        if m.is_first_frame() {
            return Err(Stop::Native);
        }
        // SAFETY: only a function that fits has this entry.
        match unsafe { Entrance::call_in_place(m.context(), m.function(), m.cells()) } {
            Called::Returned => {}
            Called::NoRoom => return Err(Stop::NoRoom),
            Called::Unwound => {
                m.pop_frame();
                return Err(Stop::Unwind);
            }
        }
        m.return_slots(0, RESULTS);
        Ok(Flow::Jumped)
    }
}

/// Starts `callee` in the frame that `prepare` makes the running one.
#[inline(always)]
fn begin(m: &mut Machine, callee: Found, prepare: impl FnOnce(&mut Machine)) -> Result<Flow, Stop> {
    match callee {
        Found::Own(function) => {
            let entry = function.entry();
            prepare(m);
            let flow = m.enter(&function, entry);
            if m.has_room(entry, m.context().runtime.task.limit.get()) { Ok(flow) } else { Err(Stop::NoRoom) }
        }
        Found::Foreign(reference) => {
            prepare(m);
            m.accumulate(Type::Ref, reference.bits());
            Err(Stop::Foreign)
        }
    }
}

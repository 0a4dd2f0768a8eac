//! The operands of branches and calls.

use std::marker::PhantomData;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use patchpoint_optimizer::bytecode::{COUNTED_TARGETS, Counted, form};
use patchpoint_optimizer::layout::WORD;
use patchpoint_optimizer::wasm::Type;

use super::{Argument, BinaryOp, Decode, Form, Input, Machine, Number, Pair, decoders, forms};
use crate::Trap;
use crate::code::Function;
use crate::execute::interpreter::machine::Flow;
use crate::runtime::{Context, Counting, FunctionReference, part_at};

/// The condition of a branch or a check.
pub trait Test: Decode {
    fn holds(self) -> Result<bool, Trap>;
}

pub struct NotZero<From>(From);

pub struct Compare<Op, Left, Right>((Left, Right), PhantomData<Op>);

impl<From: Input> Test for NotZero<From> {
    #[inline(always)]
    fn holds(self) -> Result<bool, Trap> {
        Ok(self.0.bits() as u32 != 0)
    }
}

impl<Op: BinaryOp, Left: Input, Right: Input> Test for Compare<Op, Left, Right> {
    #[inline(always)]
    fn holds(self) -> Result<bool, Trap> {
        let (left, right) = self.0.bits();
        Ok(Op::evaluate(left, right).map_err(Trap::from_code)? != 0)
    }
}

/// The distance to an instruction, from the unit that holds it.
pub struct Target(Number);

impl Target {
    #[inline(always)]
    pub fn jump(self, m: &mut Machine) -> Flow {
        m.jump(self.0.address().wrapping_byte_offset(self.0.get() as i32 as isize))
    }
}

/// Counts among an instruction's operands. Threads that share the code may lose each other's updates.
#[derive(Clone, Copy)]
pub struct Counters(&'static [AtomicU32], &'static Counting);

impl Counters {
    #[inline(always)]
    pub fn add(self, index: usize) {
        self.1.add(&self.0[index]);
    }

    /// Counts a call of one of the instance's own functions, or of any other. The first few that a call reaches each get
    /// a count.
    #[inline(always)]
    fn add_target(self, function: Option<u32>) {
        if let Some(function) = function {
            for pair in 0..COUNTED_TARGETS {
                if self.0[2 * pair].load(Relaxed) == function {
                    return self.add(2 * pair + 1);
                } else if self.0[2 * pair + 1].load(Relaxed) == 0 {
                    self.0[2 * pair].store(function, Relaxed);
                    return self.add(2 * pair + 1);
                }
            }
        }
        self.add(2 * COUNTED_TARGETS);
    }
}

/// One count of 64 bits, the low half first.
pub struct Count(Counters);

impl Count {
    #[inline(always)]
    pub fn add_one(self) {
        let [low, high] = [&self.0.0[0], &self.0.0[1]];
        low.store(low.load(Relaxed).wrapping_add(1), Relaxed);
        high.store(high.load(Relaxed) + u32::from(low.load(Relaxed) == 0), Relaxed);
    }
}

/// Whether an instruction takes a profile. As an operand by itself, it is a count for each of two outcomes.
pub trait Counts: Decode {
    const IS_ON: bool;
    fn add(self, outcome: usize);
}

pub struct On(Counters);

pub struct Off;

impl Counts for On {
    const IS_ON: bool = true;

    #[inline(always)]
    fn add(self, outcome: usize) {
        self.0.add(outcome);
    }
}

impl Counts for Off {
    const IS_ON: bool = false;

    #[inline(always)]
    fn add(self, _: usize) {}
}

/// The arms of a switch.
pub trait Arms: Decode {
    fn last(&self) -> u32;

    /// # Safety
    /// The arm must not be beyond the last.
    unsafe fn jump(self, m: &mut Machine, arm: u32) -> Flow;
}

pub struct Targets<Profile> {
    last: u32,
    first: *const u32,
    counters: Counters,
    profile: PhantomData<Profile>,
}

impl<Profile: Counts> Arms for Targets<Profile> {
    #[inline(always)]
    fn last(&self) -> u32 {
        self.last
    }

    #[inline(always)]
    unsafe fn jump(self, m: &mut Machine, arm: u32) -> Flow {
        debug_assert!(arm <= self.last);
        if Profile::IS_ON {
            self.counters.add(arm as usize);
        }
        m.jump(self.first.wrapping_add(arm as usize));
        // SAFETY: each arm has a target, and the machine is now at this one's.
        unsafe { Target::decode(m, ()) }.jump(m)
    }
}

/// What a call calls.
pub trait Callee: Decode {
    fn found(self) -> Result<Found, Trap>;
}

pub enum Found {
    /// A function of the running instance.
    Own(&'static Function),
    /// One of the host's, or of another instance.
    Foreign(&'static FunctionReference),
}

pub struct Own(&'static Function);

pub struct Import(&'static FunctionReference);

pub struct Indirect<Profile>(Result<Found, Trap>, PhantomData<Profile>);

pub struct Reference<Profile>(Result<Found, Trap>, PhantomData<Profile>);

macro_rules! callees {
    ($(impl[$($generics:tt)*] $ty:ty = |$this:ident| $found:expr;)*) => {$(
        impl<$($generics)*> Callee for $ty {
            #[inline(always)]
            fn found($this) -> Result<Found, Trap> {
                $found
            }
        }
    )*};
}

callees! {
    impl[] Own = |self| Ok(Found::Own(self.0));
    impl[] Import = |self| Ok(Found::Foreign(self.0));
    impl[Profile: Counts] Indirect<Profile> = |self| self.0;
    impl[Profile: Counts] Reference<Profile> = |self| self.0;
}

/// How many units the counts of a call's targets take.
const fn target_counts<Profile: Counts>() -> usize {
    if Profile::IS_ON { Counted::Targets.units() } else { 0 }
}

#[inline(always)]
fn follow<Profile: Counts>(
    reference: &'static FunctionReference,
    context: &'static Context,
    counters: Counters,
) -> Found {
    let own = reference.function_in(context);
    if Profile::IS_ON {
        counters.add_target(own.map(|_| reference.index));
    }
    own.map_or(Found::Foreign(reference), Found::Own)
}

/// The values that a call or a return passes on.
pub trait Arguments: Decode {
    /// Copies them to the slots from `to` on, and gives their number.
    ///
    /// # Safety
    /// The machine must be the one that they were decoded from, and those slots be the instruction's to overwrite.
    unsafe fn gather(self, m: &mut Machine, to: u32) -> u32;
}

/// Their number, then that many arguments.
pub struct Many {
    first: *const u32,
    count: u32,
}

/// This many arguments.
pub struct Fixed<const COUNT: u8>(Many);

/// Tier 0: the first slot, and their number.
pub struct Consecutive(Number, Number);

impl Arguments for Many {
    #[inline(always)]
    unsafe fn gather(self, m: &mut Machine, to: u32) -> u32 {
        for index in 0..self.count {
            // SAFETY: it was decoded as this many arguments, and the caller answers for the slots.
            unsafe { m.set(to + index * WORD, Argument::of(m, self.first.add(index as usize).read()).bits()) };
        }
        self.count
    }
}

impl<const COUNT: u8> Arguments for Fixed<COUNT> {
    #[inline(always)]
    unsafe fn gather(self, m: &mut Machine, to: u32) -> u32 {
        // SAFETY: the caller's.
        unsafe { self.0.gather(m, to) }
    }
}

impl Arguments for Consecutive {
    #[inline(always)]
    unsafe fn gather(self, m: &mut Machine, to: u32) -> u32 {
        let (from, count) = (self.0.get(), self.1.get());
        // SAFETY: it was decoded as slots of the frame, and the caller answers for the others.
        unsafe { m.copy_slots(from, to, count) };
        count
    }
}

/// The description of an exit's frames, which only the activation reads.
pub struct Frames {
    pub units: u32,
}

decoders! {
    unsafe impl[] Frames = |m, _: ()| {
        let units = Number::decode(m, ()).get();
        m.skip(units as usize);
        Self { units }
    };
    unsafe impl[From: Input] NotZero<From> = |m, _: ()| Self(From::decode(m, Type::I32));
    unsafe impl[Op: BinaryOp, Left: Input, Right: Input] Compare<Op, Left, Right> = |m, _: ()| {
        Self(Decode::decode(m, const { Op::OP.operand() }), PhantomData)
    };
    unsafe impl[] Target = |m, _: ()| Self(Number::decode(m, ()));

    // Code that counts is made of atomics.
    unsafe impl[] Counters = |m, count: usize| {
        Self(std::slice::from_raw_parts(m.skip(count).cast(), count), &m.context().counting)
    };
    unsafe impl[] Count = |m, _: ()| Self(Counters::decode(m, 2));
    unsafe impl[] On = |m, _: ()| Self(Counters::decode(m, 2));
    unsafe impl[] Off = |_, _: ()| Self;
    unsafe impl[Profile: Counts] Targets<Profile> = |m, _: ()| {
        let last = Number::decode(m, ()).get();
        let arms = last as usize + 1;
        let (first, counters) = (m.skip(arms), Counters::decode(m, if Profile::IS_ON { arms } else { 0 }));
        Self { last, first, counters, profile: PhantomData }
    };

    unsafe impl[] Own = |m, _: ()| Self(m.context().function_unchecked(Number::decode(m, ()).get()));
    unsafe impl[] Import = |m, _: ()| Self(m.context().imported_function(Number::decode(m, ()).get()));
    unsafe impl[Profile: Counts] Indirect<Profile> = |m, _: ()| {
        let (index, table, ty) = (Argument::decode(m, ()), Number::decode(m, ()), Number::decode(m, ()));
        let (context, counters) = (m.context(), Counters::decode(m, const { target_counts::<Profile>() }));
        let found = match context.table_unchecked(table.get()).function(index.bits()) {
            Ok(reference) if reference.matches(context.descriptor_unchecked(ty.get())) => {
                Ok(follow::<Profile>(reference, context, counters))
            }
            Ok(_) => Err(Trap::BadSignature),
            Err(trap) => Err(trap),
        };
        Self(found, PhantomData)
    };
    unsafe impl[Profile: Counts] Reference<Profile> = |m, _: ()| {
        let (bits, counters) = (Argument::decode(m, ()).bits(), Counters::decode(m, const { target_counts::<Profile>() }));
        let found = match part_at(bits) {
            Some(reference) => Ok(follow::<Profile>(reference, m.context(), counters)),
            None => Err(Trap::NullReference),
        };
        Self(found, PhantomData)
    };

    unsafe impl[] Many = |m, _: ()| {
        let count = Number::decode(m, ()).get();
        Self { first: m.skip(count as usize), count }
    };
    unsafe impl[const COUNT: u8] Fixed<COUNT> = |m, _: ()| Self(Many { first: m.skip(COUNT.into()), count: COUNT.into() });
    unsafe impl[] Consecutive = |m, _: ()| Self(Number::decode(m, ()), Number::decode(m, ()));
}

forms! {
    impl[From: Form<form::Input>] NotZero<From>: form::Test = form::Test::NotZero(From::FORM);
    impl[Op: BinaryOp, Left: Form<form::Input>, Right: Form<form::Input>] Compare<Op, Left, Right>: form::Test =
        form::Test::Compare(Op::OP, Left::FORM, Right::FORM);
    impl[] On: form::Counts = form::Counts::On;
    impl[] Off: form::Counts = form::Counts::Off;
    impl[Profile: Form<form::Counts>] Targets<Profile>: form::Arms = form::Arms::Targets(Profile::FORM);
    impl[] Own: form::Callee = form::Callee::Own;
    impl[] Import: form::Callee = form::Callee::Import;
    impl[Profile: Form<form::Counts>] Indirect<Profile>: form::Callee = form::Callee::Indirect(Profile::FORM);
    impl[Profile: Form<form::Counts>] Reference<Profile>: form::Callee = form::Callee::Reference(Profile::FORM);
    impl[] Many: form::Arguments = form::Arguments::Many;
    impl[const COUNT: u8] Fixed<COUNT>: form::Arguments = form::Arguments::Fixed(COUNT);
}

//! The Rust side of the stubs: moves arguments and results between registers and words.
//!
//! Only its stub may call each `unsafe` adapter, for native code that is running and with the operands of its instruction.

use patchpoint_optimizer::wasm::{BuiltinKind, Signature, Type};

use super::isa::{ALWAYS_PUSHED, FLOAT_ARGUMENTS, INTEGER_ARGUMENTS};
use super::stubs;
use crate::Trap;
use crate::code::Function;
use crate::execute::interpreter::{self, Outcome};
use crate::execute::{Called, Entrance};
use crate::runtime::{Context, NativeFrames, Unwind, Words, address_of, copy_elements, run_builtin};

/// The argument registers. The first of each kind also carries the first result.
#[derive(Default)]
#[repr(C)]
pub(super) struct Registers {
    pub integers: [u64; INTEGER_ARGUMENTS],
    pub floats: [u64; FLOAT_ARGUMENTS],
    /// For [`Verdict::Jump`], the instance whose `jump_target` is next.
    pub next_context: u64,
}

/// What a stub does when its adapter is done.
#[repr(u8)]
pub(super) enum Verdict {
    Return = 0,
    Jump = 1,
    Unwind = 2,
}

impl From<Result<(), Unwind>> for Verdict {
    fn from(outcome: Result<(), Unwind>) -> Self {
        outcome.map_or(Self::Unwind, |()| Self::Return)
    }
}

impl Entrance<'_> {
    /// Whether a function has only integers, and each has a register. Its words can then stand for the registers.
    pub fn fits_in_place(Signature { params, results }: &Signature) -> bool {
        let are_integers = params.iter().chain(results).all(|ty| !ty.is_float());
        are_integers && params.len() <= INTEGER_ARGUMENTS && results.len() <= 1
    }

    /// Runs it, and leaves the results in its words.
    ///
    /// # Safety
    /// The function must have native code for this entry, and the words hold what that expects. The native stack must have
    /// room for [`Entrance::STACK_BYTES`].
    #[inline]
    pub unsafe fn call(&self) -> Result<(), Unwind> {
        let Self { context, words, .. } = *self;
        self.begin();
        let mut registers = Registers::default();
        let code = self.prepare(&mut registers);
        // SAFETY: `prepare` has put the arguments of that code in place.
        unsafe { self.enter(&mut registers, code)? };
        let results = &context.code.signature(self.function).results;
        registers.take(results, Passing::Results, context.runtime.task.buffer(), words);
        Ok(())
    }

    /// [`Entrance::call`] without a look at the signature, which would cost more than all the rest.
    ///
    /// # Safety
    /// The function must [fit](Entrance::fits_in_place).
    #[inline(never)]
    pub unsafe fn call_in_place(context: &Context, function: &Function, words: Words) -> Called {
        if !context.runtime.task.has_native_room(Self::STACK_BYTES) {
            return Called::NoRoom;
        }
        let entrance = Entrance { context, function, words, patchpoint: None };
        entrance.begin();
        // SAFETY: the arguments are the first words, and all from there on are free for this call. Each word is some
        // bits, like each field, and a register beyond the arguments may hold any.
        let outcome = unsafe { entrance.enter(words.pointer().cast(), entrance.own_entry()) };
        outcome.map_or(Called::Unwound, |()| Called::Returned)
    }

    /// Gives the instance what native code expects of the task.
    #[inline(always)]
    fn begin(&self) {
        let Context { native, runtime, .. } = self.context;
        native.stack_limit.set(runtime.task.native_limit());
        runtime.settle_tables();
        native.buffer.set(runtime.task.buffer().pointer());
    }

    /// # Safety
    /// `code` must be the function's, and its arguments in place.
    #[inline(always)]
    unsafe fn enter(&self, registers: *mut Registers, code: usize) -> Result<(), Unwind> {
        let task = &self.context.runtime.task;
        // SAFETY: the code has read the words by the time that it calls anything which could reuse them.
        let enter = || unsafe { stubs::enter(registers, std::ptr::from_ref(self.context).cast(), code) };
        if task.with_top(self.words, || task.with_native_frames(enter)) { Ok(()) } else { Err(Unwind) }
    }

    /// Puts the arguments in place, and gives the address of the code.
    #[inline(always)]
    fn prepare(&self, registers: &mut Registers) -> usize {
        if let Some(code) = self.patchpoint {
            registers.integers[0] = self.words.pointer().expose_provenance() as u64;
            return code;
        }
        let params = &self.context.code.signature(self.function).params;
        registers.give(params, Passing::Arguments, self.context.runtime.task.buffer(), self.words);
        self.own_entry()
    }

    #[inline(always)]
    fn own_entry(&self) -> usize {
        match self.function.native.load(std::sync::atomic::Ordering::Acquire) {
            code if code == super::address(stubs::to_interpreter) => self.function.withdrawn_entry(),
            code => code,
        }
    }
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Passing {
    Arguments,
    Results,
}

/// Tells the collector where the frames of native code end: at the stub whose frame pointer is `exit`.
///
/// # Safety
/// Native code must have called that stub, which is still running.
#[inline]
pub(super) unsafe fn note_exit(context: &Context, exit: *const usize) -> &NativeFrames {
    // SAFETY: native code runs only while its frames are listed.
    let frames = unsafe { &*context.runtime.task.native_frames() };
    frames.exit.set(exit);
    frames
}

impl Registers {
    /// [`note_exit`], for the registers that a stub has saved.
    ///
    /// # Safety
    /// They must be where the stub put them.
    #[inline]
    pub unsafe fn leave(&self, context: &Context) {
        let pushed = std::ptr::from_ref(self).wrapping_add(1).expose_provenance();
        // SAFETY: the stub has put them just below what it always pushes.
        unsafe { note_exit(context, std::ptr::with_exposed_provenance::<usize>(pushed).wrapping_add(ALWAYS_PUSHED)) };
    }

    /// Readies them for what follows an interpreted call of `function`.
    #[inline(always)]
    pub fn conclude(&mut self, context: &Context, function: &Function, outcome: Result<Outcome, Unwind>) -> Verdict {
        match outcome {
            Ok(Outcome::Returned(words)) => {
                let results = &context.code.signature(function).results;
                self.give(results, Passing::Results, context.runtime.task.buffer(), words);
                Verdict::Return
            }
            Ok(Outcome::Jumped(entrance)) => {
                entrance.context.native.jump_target.set(entrance.prepare(self));
                self.next_context = address_of(entrance.context);
                Verdict::Jump
            }
            Err(Unwind) => Verdict::Unwind,
        }
    }

    /// Calls `visit` with the position of each value, and its register unless it is in the buffer.
    #[inline(always)]
    fn assign(&mut self, types: &[Type], passing: Passing, mut visit: impl FnMut(usize, Option<&mut u64>)) {
        let (mut integers, mut floats) = (self.integers.iter_mut(), self.floats.iter_mut());
        for (index, ty) in types.iter().enumerate() {
            let register = if ty.is_float() { floats.next() } else { integers.next() };
            visit(index, register.filter(|_| passing == Passing::Arguments || index == 0));
        }
    }

    /// Moves values from words to where native code expects them.
    #[inline(always)]
    pub fn give(&mut self, types: &[Type], passing: Passing, buffer: Words, words: Words) {
        self.assign(types, passing, |index, register| match register {
            Some(register) => *register = words.get(index),
            None => buffer.set(index, words.get(index)),
        });
    }

    /// Moves values from where native code left them to words. It leaves rubbish above an `f32`.
    #[inline(always)]
    pub fn take(&mut self, types: &[Type], passing: Passing, buffer: Words, words: Words) {
        self.assign(types, passing, |index, register| {
            let bits = register.map_or_else(|| buffer.get(index), |register| *register);
            words.set(index, if types[index].is_wide() { bits } else { u64::from(bits as u32) });
        });
    }
}

/// Calls a function in the best interpreted code that it has, or `IN_TIER_0`.
pub(super) unsafe extern "C" fn call_interpreter<const IN_TIER_0: bool>(
    registers: &mut Registers,
    context: &Context,
    function: &Function,
) -> Verdict {
    // SAFETY: they are the stub's.
    unsafe { registers.leave(context) };
    let (signature, buffer) = (context.code.signature(function), context.runtime.task.buffer());
    let write = |words| registers.take(&signature.params, Passing::Arguments, buffer, words);
    // SAFETY: native code has passed the function's arguments.
    let outcome = unsafe { interpreter::call_from_native(context, function, IN_TIER_0, write) };
    registers.conclude(context, function, outcome)
}

pub(super) unsafe extern "C" fn builtin(registers: &mut Registers, context: &Context, kind: usize) -> Verdict {
    if kind != BuiltinKind::ArrayCopy as usize {
        // SAFETY: the caller's.
        return unsafe { any_builtin(registers, context, kind) };
    }
    let [to, to_start, from, from_start, count, _] = registers.integers;
    // SAFETY: the operands are those of a validated instruction.
    verdict(context, unsafe { copy_elements(context, [to, to_start, from, from_start, count]) })
}

#[inline(never)]
unsafe fn any_builtin(registers: &mut Registers, context: &Context, kind: usize) -> Verdict {
    // SAFETY: they are the stub's.
    unsafe { registers.leave(context) };
    let [operands @ .., immediates] = registers.integers;
    let builtin = patchpoint_optimizer::wasm::Builtin::decode(kind as u32, immediates);
    // SAFETY: the operands are those of a validated instruction.
    verdict(context, unsafe { run_builtin(context, builtin, operands) }.map(|result| registers.integers[0] = result))
}

/// The stub, whose frame pointer is `exit`, has saved every general register.
pub(super) unsafe extern "C" fn refill(context: &Context, exit: *const usize) -> Verdict {
    // SAFETY: only that stub calls this.
    let frames = unsafe { note_exit(context, exit) };
    frames.has_all_registers.set(true);
    let refilled = context.runtime.refill(context.native.wanted.get());
    frames.has_all_registers.set(false);
    verdict(context, refilled)
}

pub(super) extern "C" fn throw(registers: &mut Registers, context: &Context) -> Verdict {
    Err(context.runtime.throw(registers.integers[0])).into()
}

pub(super) extern "C" fn memory_copy(to: u32, from: u32, length: u32, context: &Context) -> Verdict {
    verdict(context, context.copy_memory(to, from, length))
}

pub(super) extern "C" fn memory_fill(to: u32, byte: u32, length: u32, context: &Context) -> Verdict {
    verdict(context, context.fill_memory(to, byte as u8, length))
}

/// The code that returns to `pc` took the last of a period's unseen edges.
pub(super) extern "C" fn report_unseen_edges(context: &Context, pc: usize) {
    let native = context.code.native.find(pc).expect("only native code counts its edges");
    context.native.unseen_edge_countdown.set(context.tiering.report_unseen_edges(native) - 1);
}

/// The code that returns to `pc` has just had the last of a period's calls.
pub(super) extern "C" fn report_calls(context: &Context, pc: usize) {
    let native = context.code.native.find(pc).expect("only native code counts its calls so");
    context.native.unseen_edge_countdown.set(context.tiering.report_calls(native) - 1);
}

/// These two say whether the code may go on.
pub(super) extern "C" fn out_of_fuel(context: &Context) -> bool {
    context.runtime.refuel().is_ok()
}

pub(super) extern "C" fn past_deadline(context: &Context) -> bool {
    context.runtime.pass_deadline().is_ok()
}

/// An indirect call found this reference, which is null or has another type.
pub(super) extern "C" fn wrong_reference(context: &Context, reference: u64) {
    context.runtime.fail(if reference == 0 { Trap::IndirectCallToNull } else { Trap::BadSignature });
}

#[inline]
fn verdict(context: &Context, outcome: Result<(), Trap>) -> Verdict {
    outcome.map_err(|trap| context.runtime.fail(trap)).into()
}

//! Handlers, and the way from one to the next.
//!
//! In an optimized build a handler takes the registers as its arguments and ends by calling the next, which the compiler
//! makes a jump. Rust does not promise that, so any other build has a loop call each handler in turn.

use patchpoint_optimizer::bytecode::HANDLER_UNITS;

use super::Machine;
use crate::Trap;

/// What a handler does: one instruction, or a few in a row.
///
/// A handler can end in a jump only if it never lends out the address of a local. So a step passes the machine, or any
/// array, only to functions that are `#[inline(always)]`, which the standard library's adapters are not.
///
/// # Safety
/// `run` must end by following its outcome, with the machine as [`Continuation::follow`] needs it.
pub unsafe trait Step: 'static {
    /// # Safety
    /// The machine must be as [`Machine::run`] needs it, but just past a handler's address, at this step's operands. What
    /// follows them must be what `Then` expects.
    unsafe fn run<Then: Continuation>(m: &mut Machine) -> Then::Output;
}

/// What comes after a step. A step calls it, and does not return its outcome, so that the outcomes of a sequence's steps
/// never meet in one value: the compiler does not always take those apart again.
pub trait Continuation {
    type Output;

    /// # Safety
    /// Unless the outcome is a stop, the machine must be as [`Machine::run`] needs it.
    unsafe fn follow(m: &mut Machine, outcome: Result<Flow, Stop>) -> Self::Output;
}

/// Where a step has left the machine.
pub enum Flow {
    Next,
    Jumped,
}

/// Why handlers gave control back.
#[derive(Clone, Copy)]
pub enum Stop {
    Trap(Trap),
    /// The activation's first frame has returned.
    Finished,
    /// The frame is for a function that must first be asked where its code is.
    Resolve,
    /// The frame is for a function whose best code does not fit below the limit.
    NoRoom,
    /// The frame is for a function that has native code.
    Native,
    /// A call of native code did not return, and its frame is gone.
    Unwind,
    /// The frame is for the reference in the accumulator, which is the host's or another instance's.
    Foreign,
    /// The exception in the accumulator is thrown.
    Throw,
    /// Bytecode takes an exit. Its values are on the stack, and the machine is just past its description. The accumulator has how many
    /// of the first there are, and above that how many units the second has.
    Exit,
    /// The function's count ran out at its start, in stack code or in bytecode.
    StackCall,
    BytecodeCall,
    /// The same at a patchpoint. The machine is just past its operands.
    StackTurn,
    BytecodeTurn,
}

impl From<Trap> for Stop {
    #[inline(always)]
    fn from(trap: Trap) -> Self {
        Self::Trap(trap)
    }
}

pub use threading::{Handler, handler};

const _: () = assert!(size_of::<Handler>() <= HANDLER_UNITS * size_of::<u32>());

/// The code units that stand for a handler.
pub fn handler_units(handler: Handler) -> [u32; HANDLER_UNITS] {
    let mut bytes = [0; 8];
    bytes[..size_of::<usize>()].copy_from_slice(&(handler as usize).to_ne_bytes());
    let [a, b, c, d, e, f, g, h] = bytes;
    [u32::from_ne_bytes([a, b, c, d]), u32::from_ne_bytes([e, f, g, h])]
}

impl Machine {
    /// Runs handlers until one stops. The float accumulators are lost.
    ///
    /// # Safety
    /// The machine must be at an instruction of [well-formed](super) code of its instance. Its frame must have room for
    /// that code, and with the accumulators and the top of the stack hold what the code expects there.
    #[inline]
    pub unsafe fn run(&mut self) -> Stop {
        self.reload_memory();
        // SAFETY: the caller's.
        unsafe { threading::run(self) }
    }
}

#[cfg(tail_calls)]
mod threading {
    use super::*;
    use crate::runtime::{Context, SavedRegisters};

    pub type Handler = unsafe fn(*const u32, *mut u64, *mut u8, &'static Context, u64, *mut u64, f32, f64) -> Stop;

    pub const fn handler<S: Step>() -> Handler {
        step_and_jump::<S>
    }

    /// # Safety
    /// The arguments must be the registers of a machine that can [run](Machine::run), at an instruction for `S`.
    #[allow(clippy::too_many_arguments, reason = "they are what keeps the registers in those of the CPU")]
    unsafe fn step_and_jump<S: Step>(
        ip: *const u32,
        fp: *mut u64,
        memory: *mut u8,
        context: &'static Context,
        integer: u64,
        sp: *mut u64,
        single: f32,
        double: f64,
    ) -> Stop {
        let mut m = Machine { ip: ip.wrapping_add(HANDLER_UNITS), fp, memory, context, integer, sp, single, double };
        // SAFETY: the caller's.
        unsafe { S::run::<ToNextHandler>(&mut m) }
    }

    struct ToNextHandler;

    impl Continuation for ToNextHandler {
        type Output = Stop;

        #[inline(always)]
        unsafe fn follow(m: &mut Machine, outcome: Result<Flow, Stop>) -> Stop {
            match outcome {
                // SAFETY: the caller's.
                Ok(Flow::Next) => unsafe { next(m) },
                // SAFETY: the caller's. The assembly is empty: it keeps a branch from becoming a conditional move, which
                // would hide its outcome from the CPU's predictor.
                Ok(Flow::Jumped) => unsafe {
                    std::arch::asm!("", options(nomem, nostack, preserves_flags));
                    next(m)
                },
                Err(stop) => save(m.ip, m.fp, stop, m.context, m.integer, m.sp),
            }
        }
    }

    /// # Safety
    /// As for [`Machine::run`].
    #[inline(always)]
    unsafe fn next(m: &Machine) -> Stop {
        // SAFETY: an instruction starts with the handler for its operands.
        unsafe {
            m.ip.cast::<Handler>().read_unaligned()(
                m.ip, m.fp, m.memory, m.context, m.integer, m.sp, m.single, m.double,
            )
        }
    }

    #[cold]
    #[inline(never)]
    fn save(ip: *const u32, fp: *mut u64, stop: Stop, context: &'static Context, integer: u64, sp: *mut u64) -> Stop {
        context.runtime.task.stopped.set(Some(SavedRegisters { ip, fp, context, integer, sp }));
        // If the compiler knew the result, handlers would call this and not jump to it, and each would need a frame.
        std::hint::black_box(stop)
    }

    /// # Safety
    /// As for [`Machine::run`].
    #[inline]
    pub unsafe fn run(m: &mut Machine) -> Stop {
        // SAFETY: the caller's.
        let stop = unsafe { next(m) };
        let saved = m.context.runtime.task.stopped.get().expect("a handler that stops saves the registers");
        // SAFETY: it was the machine's instance when it stopped.
        let context = unsafe { &*saved.context };
        (m.ip, m.fp, m.context, m.integer, m.sp) = (saved.ip, saved.fp, context, saved.integer, saved.sp);
        stop
    }
}

#[cfg(not(tail_calls))]
mod threading {
    use super::*;

    pub type Handler = unsafe fn(&mut Machine) -> Result<Flow, Stop>;

    pub const fn handler<S: Step>() -> Handler {
        S::run::<ToLoop>
    }

    struct ToLoop;

    impl Continuation for ToLoop {
        type Output = Result<Flow, Stop>;

        #[inline(always)]
        unsafe fn follow(_: &mut Machine, outcome: Self::Output) -> Self::Output {
            outcome
        }
    }

    /// # Safety
    /// As for [`Machine::run`].
    pub unsafe fn run(m: &mut Machine) -> Stop {
        loop {
            // SAFETY: an instruction starts with the handler for its operands, and a step that does not stop leaves a
            // machine that can run.
            if let Err(stop) = unsafe { m.skip(HANDLER_UNITS).cast::<Handler>().read_unaligned()(m) } {
                return stop;
            }
        }
    }
}

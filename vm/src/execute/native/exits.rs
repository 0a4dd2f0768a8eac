//! Taking an exit from native code, in the two steps that its stub makes.
//!
//! While the function's frame is still there, [`capture`] reads the values from it and from the registers. The stub then drops the
//! frame and restores the callee-saves, as a tail call would, and [`resume`] does the rest of the call in the interpreter.

use patchpoint_optimizer::ir::{ExitReader, MOST_EXIT_VALUES};
use patchpoint_optimizer::machine::ExitPlace;

use super::adapters::{Registers, Verdict};
use super::isa::{REGISTERS, exit_description, processor};
use crate::execute::interpreter;
use crate::runtime::Context;

/// The low word of each register, by its index.
pub(super) type Saved = [u64; REGISTERS];

/// Puts the exit's values in the buffer, and what the caller had in each callee-save among the saved registers.
///
/// # Safety
/// Native code whose frame pointer is `frame` must have called the stub, which would return to `pc`.
pub(super) unsafe extern "C" fn capture(saved: &mut Saved, context: &Context, pc: *const u8, frame: *const u64) {
    // SAFETY: the caller's.
    let mut description = unsafe { description(pc) };
    let (count, registers) = (description.number() as usize, *saved);
    let mut values = (0..count).map(|_| {
        let (place, mask) = ExitPlace::decode(&mut description);
        mask & match place {
            ExitPlace::Register(index) => registers[index as usize],
            // SAFETY: the description names words of the frame, which the stub has left alone.
            ExitPlace::Frame(depth) => unsafe { frame.sub(depth as usize).read() },
            ExitPlace::Constant(bits) => bits,
        }
    });
    let callee_saves = processor(&context.code.module.info).callee_saves;
    callee_saves.into_iter().zip(&mut values).for_each(|(register, bits)| saved[register.index()] = bits);
    let buffer = context.runtime.task.buffer();
    values.enumerate().for_each(|(index, bits)| buffer.set(index, bits));
}

/// # Safety
/// Only the stub may call it, just after [`capture`] with this `pc`.
pub(super) unsafe extern "C" fn resume(registers: &mut Registers, context: &Context, pc: *const u8) -> Verdict {
    // SAFETY: the caller's.
    let mut description = unsafe {
        registers.leave(context);
        description(pc)
    };
    let places = description.number() as usize;
    (0..places).for_each(|_| _ = ExitPlace::decode(&mut description));
    let (buffer, mut values) = (context.runtime.task.buffer(), [0; MOST_EXIT_VALUES]);
    let values = &mut values[..places - processor(&context.code.module.info).callee_saves.len()];
    values.iter_mut().enumerate().for_each(|(index, value)| *value = buffer.get(index));

    let mut head = description.clone();
    let (_, [index, ..]) = (head.number(), head.frame());
    let function = &context.code.functions[index as usize];
    context.tiering.report_exit(function, pc.addr());
    // SAFETY: the code has just taken this exit.
    let outcome = unsafe { interpreter::exit_from_native(context, description, values) };
    registers.conclude(context, function, outcome)
}

/// # Safety
/// `pc` must be just past an exit's call, in code that outlives the result.
unsafe fn description<'c>(pc: *const u8) -> ExitReader<'c> {
    // SAFETY: the back end has put a length there, and so many bytes.
    unsafe {
        let length = exit_description(pc).cast::<u16>();
        ExitReader::new(std::slice::from_raw_parts(length.add(1).cast(), length.read_unaligned().into()))
    }
}

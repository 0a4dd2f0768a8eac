//! Repeats an access whose address should have wrapped at 4 GiB.
//!
//! Native code adds a small constant to an address in 64 bits, and marks the instruction with [`NEARBY_PREFIX`]. If the sum leaves the
//! 32 bits, the access faults. Mostly that is a trap. But a memory of nearly 4 GiB may have the bytes that were meant, at its other
//! end. Then the memory's register is moved by 4 GiB, and the processor is told to stop after one instruction, to move it back.

use libc::{REG_EFL, REG_R14, REG_RIP, ucontext_t};
use patchpoint_optimizer::layout::NEARBY_PREFIX;

/// The flag that raises `SIGTRAP` after each instruction.
const SINGLE_STEP: i64 = 1 << 8;

/// Makes the thread repeat an access that faulted at `address`, if its memory has the bytes that were meant.
///
/// # Safety
/// The thread must have stopped at an instruction of native code, whose memory is this.
pub(in crate::sys::jit) unsafe fn start_step(
    thread: &mut ucontext_t,
    address: usize,
    base: usize,
    length: usize,
) -> bool {
    let registers = &mut thread.uc_mcontext.gregs;
    let (reached, pc) = (address.wrapping_sub(base) as i64, registers[REG_RIP as usize] as *const u8);
    let meant = i64::from(reached as u32);
    // SAFETY: code can be read.
    let wraps = meant != reached && meant < length as i64 && unsafe { pc.read() } == NEARBY_PREFIX;
    if wraps {
        registers[REG_R14 as usize] += meant - reached;
        registers[REG_EFL as usize] |= SINGLE_STEP;
        // SAFETY: it is a set of signals. The kernel ends a thread that raises one which it blocks.
        unsafe { libc::sigdelset(&mut thread.uc_sigmask, libc::SIGTRAP) };
    }
    wraps
}

/// Undoes that, and tells whether there was such a step.
pub(in crate::sys::jit) fn end_step(thread: &mut ucontext_t, base: usize) -> bool {
    let registers = &mut thread.uc_mcontext.gregs;
    let is_moved = registers[REG_R14 as usize].abs_diff(base as i64) == 1 << 32;
    let is_stepping = is_moved && registers[REG_EFL as usize] & SINGLE_STEP != 0;
    if is_stepping {
        registers[REG_R14 as usize] = base as i64;
        registers[REG_EFL as usize] &= !SINGLE_STEP;
    }
    is_stepping
}

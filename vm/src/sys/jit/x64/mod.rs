//! What is x86-64's own: its extensions, a thread's registers, and the rules for changing code.

mod wrapping;

use std::ops::Range;

use libc::{REG_R10, REG_R15, REG_RIP, ucontext_t};
pub(super) use wrapping::{end_step, start_step};

/// The instruction set of native code, and the extensions that [`runs_native_code`] asks for.
pub(crate) fn processor_features() -> Vec<&'static str> {
    vec!["x86-64", "avx2", "bmi1", "bmi2", "lzcnt", "popcnt"]
}

/// Whether this processor has every instruction that the back end emits.
pub(crate) fn runs_native_code() -> bool {
    use std::arch::is_x86_feature_detected as has;
    has!("avx2") && has!("bmi1") && has!("bmi2") && has!("lzcnt") && has!("popcnt")
}

/// The processor's family, model and stepping.
pub(crate) fn processor_signature() -> u32 {
    std::arch::x86_64::__cpuid(1).eax
}

pub(super) fn pc(thread: &ucontext_t) -> usize {
    thread.uc_mcontext.gregs[REG_RIP as usize] as usize
}

/// The register in which native code has its context.
pub(super) fn context(thread: &ucontext_t) -> usize {
    thread.uc_mcontext.gregs[REG_R15 as usize] as usize
}

/// Makes the thread go on at a [stub](crate::sys::TrapRoute::stub).
pub(super) fn divert(thread: &mut ucontext_t, stub: usize) {
    let registers = &mut thread.uc_mcontext.gregs;
    (registers[REG_R10 as usize], registers[REG_RIP as usize]) = (registers[REG_RIP as usize], stub as i64);
}

/// Instruction fetch sees every write here, so these two have nothing to do.
pub(super) unsafe fn flush(_: Range<usize>) {}

pub(super) fn synchronize_threads() {}

/// Replaces four bytes of code, unless the processor might fetch them in two parts.
///
/// # Safety
/// They must be writable, and nothing else may write them meanwhile.
pub(super) unsafe fn patch(place: *mut u8, change: impl FnOnce(u32) -> u32) {
    const FETCHED_TOGETHER: usize = 16;
    if place.addr() / FETCHED_TOGETHER == (place.addr() + 3) / FETCHED_TOGETHER {
        // SAFETY: the caller's. `xchg` writes them at once, however they are aligned.
        unsafe {
            let value = change(place.cast::<u32>().read_unaligned());
            std::arch::asm!("xchg [{}], {:e}", in(reg) place, inout(reg) value => _, options(nostack));
        }
    }
}

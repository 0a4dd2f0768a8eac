//! The thread's floating-point mode: its rounding, whether it flushes subnormals, and which exceptions it signals.
//!
//! WebAssembly and Rust both assume the standard mode, but a host can be in any. Loading a library that was linked with
//! `-ffast-math` is enough. So whatever runs or folds Wasm's operations sets the mode first.

/// The contents of the control register.
#[derive(Clone, Copy, Default)]
pub(crate) struct FloatMode(u32);

impl FloatMode {
    /// This thread's. It takes about 5 ns on AMD's processors, where setting a mode that is already there takes under 1.
    #[inline(always)]
    pub fn current() -> Self {
        Self(register::read())
    }

    /// The standard mode, with this one's record of past exceptions.
    #[inline(always)]
    pub fn standard(self) -> Self {
        Self(self.0 & register::STICKY_FLAGS | register::STANDARD)
    }

    /// A branch on this lets the processor run ahead of a slow [`FloatMode::current`], which setting a mode from it does not.
    #[inline(always)]
    pub fn is_standard(self) -> bool {
        self.0 == self.standard().0
    }

    #[inline(always)]
    pub fn set(self) {
        register::write(self.0);
    }

    /// Sets the mode when the result is dropped.
    #[inline(always)]
    pub fn set_on_drop(self) -> impl Drop {
        struct Restore(FloatMode);
        impl Drop for Restore {
            #[inline(always)]
            fn drop(&mut self) {
                self.0.set();
            }
        }
        Restore(self)
    }
}

/// Runs `work` in the standard mode.
pub(crate) fn in_standard_float_mode<R>(work: impl FnOnce() -> R) -> R {
    let host = FloatMode::current();
    let _restore = host.set_on_drop();
    host.standard().set();
    // The compiler may move arithmetic past a change of mode, but not out of a call that it cannot see into.
    std::hint::black_box(Box::new(work) as Box<dyn FnOnce() -> R>)()
}

/// MXCSR.
#[cfg(target_arch = "x86_64")]
mod register {
    use std::arch::asm;

    pub const STICKY_FLAGS: u32 = 0x3f;
    /// Every exception masked, rounding to nearest, subnormals kept.
    pub const STANDARD: u32 = 0x1f80;

    #[inline(always)]
    pub fn read() -> u32 {
        let mut bits = 0;
        // SAFETY: it writes only `bits`.
        unsafe { asm!("stmxcsr [{}]", in(reg) &mut bits, options(nostack, preserves_flags)) };
        bits
    }

    #[inline(always)]
    pub fn write(bits: u32) {
        // SAFETY: no reserved bit is set, and the mode is the standard one or one that the host had chosen.
        unsafe { asm!("ldmxcsr [{}]", in(reg) &bits, options(nostack)) };
    }
}

/// FPCR. The flags have a register of their own.
#[cfg(target_arch = "aarch64")]
mod register {
    use std::arch::asm;

    pub const STICKY_FLAGS: u32 = 0;
    pub const STANDARD: u32 = 0;

    #[inline(always)]
    pub fn read() -> u32 {
        let bits: u64;
        // SAFETY: it only reads a register.
        unsafe { asm!("mrs {}, fpcr", out(reg) bits, options(nostack, preserves_flags)) };
        bits as u32
    }

    #[inline(always)]
    pub fn write(bits: u32) {
        if bits != read() {
            // SAFETY: the mode is the standard one or one that the host had chosen.
            unsafe { asm!("msr fpcr, {}", in(reg) u64::from(bits), options(nostack)) };
        }
    }
}

#[cfg(not(any(target_arch = "x86_64", target_arch = "aarch64")))]
mod register {
    pub const STICKY_FLAGS: u32 = 0;
    pub const STANDARD: u32 = 0;

    pub fn read() -> u32 {
        0
    }

    pub fn write(_: u32) {}
}

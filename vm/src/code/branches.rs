//! How a call or a jump between functions names its target. Each has four bytes for that, at its [relocation](patchpoint_optimizer::machine::Relocation).

pub(crate) use processor::*;

#[cfg(not(target_arch = "aarch64"))]
mod processor {
    /// The most bytes of code in which each call reaches every function.
    pub const MOST_CODE: usize = 1 << 30;

    /// What fills the gaps between functions: `int3`.
    pub const PADDING: u8 = 0xcc;

    /// Where the jump that starts a thunk has those bytes. Its next instruction follows them.
    pub const THUNK_JUMP: usize = 1;

    /// What the bytes at `at` become to lead to `target`: the distance from their end.
    pub fn aimed(_: u32, at: usize, target: usize) -> u32 {
        target.wrapping_sub(at + 4) as u32
    }
}

#[cfg(target_arch = "aarch64")]
mod processor {
    pub const MOST_CODE: usize = 1 << 27;

    /// `udf`.
    pub const PADDING: u8 = 0;

    pub const THUNK_JUMP: usize = 0;

    /// The bytes are the whole `b` or `bl`, whose low bits count instructions.
    pub fn aimed(old: u32, at: usize, target: usize) -> u32 {
        const DISTANCE: u32 = (1 << 26) - 1;
        old & !DISTANCE | (target.wrapping_sub(at) / 4) as u32 & DISTANCE
    }
}

/// Makes a call in code that is not running yet lead to `target`. Its bytes start `code`, and will be at `at`.
pub(crate) fn aim(code: &mut [u8], at: usize, target: usize) {
    let bytes = code.first_chunk_mut().expect("a relocation is within its code");
    *bytes = aimed(u32::from_le_bytes(*bytes), at, target).to_le_bytes();
}

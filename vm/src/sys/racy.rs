//! Accesses to bytes that other threads may be writing.
//!
//! In Rust a race between plain accesses is undefined, and so is one between atomics of different sizes. In WebAssembly both only
//! give some value that was written. So on x86-64 each access is one instruction of inline assembly, which means what the processor
//! does with it. Elsewhere they are volatile accesses and Rust's atomics, which LLVM neither repeats nor assumes anything of.
//!
//! A width is 1, 2, 4 or 8, and a value is little-endian with zeros above it.
//!
//! # Safety
//! The bytes must be there, and no reference to them may be in use but to an `UnsafeCell`. An atomic must be aligned.
#![allow(clippy::missing_safety_doc, reason = "it is the same for all")]

pub(crate) use access::{
    compare_exchange, load, load_atomic, load_float, load_vector, store, store_float, store_vector,
};

const VECTOR: usize = 16;

/// As `memmove`, but each byte is read once and written once.
#[inline(never)]
pub(crate) unsafe fn copy(from: *const u8, to: *mut u8, length: usize) {
    let whole = length / VECTOR * VECTOR;
    // SAFETY: the caller's. These are asked only for pieces of the two ranges.
    let vector = |index: usize| unsafe { store_vector(to, index * VECTOR, load_vector(from, index * VECTOR)) };
    // The rest has a piece for each bit of its length, the widest first.
    let piece = |width: u32| {
        if length & width as usize != 0 {
            let at = length & !(2 * width as usize - 1);
            // SAFETY: as above.
            unsafe { store(to, at, width, load(from, at, width)) };
        }
    };
    if to.addr().wrapping_sub(from.addr()) >= length {
        (0..whole / VECTOR).for_each(vector);
        [8, 4, 2, 1].into_iter().for_each(piece);
    } else {
        [1, 2, 4, 8].into_iter().for_each(piece);
        (0..whole / VECTOR).rev().for_each(vector);
    }
}

/// As `memset`.
#[inline(never)]
pub(crate) unsafe fn fill(to: *mut u8, byte: u8, length: usize) {
    // SAFETY: the caller's. These are pieces of the range, as in `copy`.
    unsafe {
        (0..length / VECTOR).for_each(|index| store_vector(to, index * VECTOR, [byte; VECTOR]));
        for width in [8, 4, 2, 1].into_iter().filter(|width| length & width != 0) {
            store(to, length & !(2 * width - 1), width as u32, u64::from_le_bytes([byte; 8]));
        }
    }
}

#[cfg(all(target_arch = "x86_64", not(miri)))]
mod access {
    use std::arch::asm;
    use std::arch::x86_64::__m128i;
    use std::mem::transmute;

    /// Reads at `base + offset` into a register of some class and type.
    macro_rules! read {
        ($text:literal, $base:ident, $offset:ident, $class:ident: $ty:ty) => {{
            let value: $ty;
            asm!($text, value = lateout($class) value, base = in(reg) $base, offset = in(reg) $offset,
                options(nostack, preserves_flags, readonly));
            value
        }};
    }

    macro_rules! write {
        ($text:literal, $base:ident, $offset:ident, $class:ident: $value:expr) => {
            asm!($text, value = in($class) $value, base = in(reg) $base, offset = in(reg) $offset,
                options(nostack, preserves_flags))
        };
    }

    #[inline(always)]
    pub unsafe fn load(base: *const u8, offset: usize, width: u32) -> u64 {
        // SAFETY: the caller's. Each instruction clears all that is above the bytes that it reads.
        unsafe {
            let bits = match width {
                1 => read!("movzx {value:e}, byte ptr [{base} + {offset}]", base, offset, reg: u64),
                2 => read!("movzx {value:e}, word ptr [{base} + {offset}]", base, offset, reg: u64),
                4 => read!("mov {value:e}, [{base} + {offset}]", base, offset, reg: u64),
                _ => read!("mov {value}, [{base} + {offset}]", base, offset, reg: u64),
            };
            std::hint::assert_unchecked(bits <= u64::MAX >> (64 - 8 * width));
            bits
        }
    }

    #[inline(always)]
    pub unsafe fn store(base: *mut u8, offset: usize, width: u32, bits: u64) {
        // SAFETY: the caller's.
        unsafe {
            match width {
                1 => write!("mov [{base} + {offset}], {value:l}", base, offset, reg: bits as u32),
                2 => write!("mov [{base} + {offset}], {value:x}", base, offset, reg: bits as u32),
                4 => write!("mov [{base} + {offset}], {value:e}", base, offset, reg: bits as u32),
                _ => write!("mov [{base} + {offset}], {value}", base, offset, reg: bits),
            }
        }
    }

    /// The same two for bits that are used as a float, and so had better not pass through an integer register.
    #[inline(always)]
    pub unsafe fn load_float(base: *const u8, offset: usize, width: u32) -> u64 {
        // SAFETY: the caller's.
        unsafe {
            match width {
                4 => read!("movss {value}, [{base} + {offset}]", base, offset, xmm_reg: f32).to_bits().into(),
                _ => read!("movsd {value}, [{base} + {offset}]", base, offset, xmm_reg: f64).to_bits(),
            }
        }
    }

    #[inline(always)]
    pub unsafe fn store_float(base: *mut u8, offset: usize, width: u32, bits: u64) {
        // SAFETY: the caller's.
        unsafe {
            match width {
                4 => write!("movss [{base} + {offset}], {value}", base, offset, xmm_reg: f32::from_bits(bits as u32)),
                _ => write!("movsd [{base} + {offset}], {value}", base, offset, xmm_reg: f64::from_bits(bits)),
            }
        }
    }

    #[inline(always)]
    pub unsafe fn load_vector(base: *const u8, offset: usize) -> [u8; 16] {
        // SAFETY: the caller's. Both types are 16 bytes of any value.
        unsafe { transmute(read!("movups {value}, [{base} + {offset}]", base, offset, xmm_reg: __m128i)) }
    }

    #[inline(always)]
    pub unsafe fn store_vector(base: *mut u8, offset: usize, bytes: [u8; 16]) {
        // SAFETY: as above.
        unsafe {
            write!("movups [{base} + {offset}], {value}", base, offset, xmm_reg: transmute::<[u8; 16], __m128i>(bytes))
        }
    }

    /// A plain load will do, since every atomic write is locked.
    #[inline]
    pub unsafe fn load_atomic(place: *mut u8, width: u32) -> u64 {
        // SAFETY: the caller's.
        let bits = unsafe { load(place, 0, width) };
        std::sync::atomic::compiler_fence(std::sync::atomic::Ordering::SeqCst);
        bits
    }

    /// Writes `new` if the place holds `old`, and gives what it held.
    #[inline]
    pub unsafe fn compare_exchange(place: *mut u8, width: u32, mut old: u64, new: u64) -> u64 {
        macro_rules! exchange {
            ($text:literal) => {
                asm!($text, place = in(reg) place, new = in(reg) new, inout("rax") old, options(nostack))
            };
        }
        // SAFETY: the caller's.
        unsafe {
            match width {
                1 => exchange!("lock cmpxchg [{place}], {new:l}"),
                2 => exchange!("lock cmpxchg [{place}], {new:x}"),
                4 => exchange!("lock cmpxchg [{place}], {new:e}"),
                _ => exchange!("lock cmpxchg [{place}], {new}"),
            }
        }
        old
    }
}

#[cfg(not(all(target_arch = "x86_64", not(miri))))]
mod access {
    use std::sync::atomic::{AtomicU8, AtomicU16, AtomicU32, AtomicU64, Ordering::SeqCst};

    pub use {load as load_float, store as store_float};

    /// A volatile access to an array would be one for each byte.
    #[derive(Clone, Copy)]
    #[repr(C, packed)]
    struct Unaligned<T>(T);

    /// Runs `$work` with the integer and the atomic of a width.
    macro_rules! by_width {
        ($width:ident, |$integer:ident, $atomic:ident| $work:expr) => {
            by_width!($width, $integer, $atomic, $work; 1 u8 AtomicU8, 2 u16 AtomicU16, 4 u32 AtomicU32, _ u64 AtomicU64)
        };
        ($width:ident, $integer:ident, $atomic:ident, $work:expr; $($bytes:tt $own:ident $own_atomic:ident),*) => {
            match $width {
                $($bytes => {
                    type $integer = $own;
                    #[allow(dead_code)]
                    type $atomic = $own_atomic;
                    $work
                })*
            }
        };
    }

    #[inline(always)]
    pub unsafe fn load(base: *const u8, offset: usize, width: u32) -> u64 {
        let place = base.wrapping_add(offset);
        // SAFETY: the caller's.
        unsafe { by_width!(width, |Int, Atomic| Int::from_le(place.cast::<Unaligned<Int>>().read_volatile().0).into()) }
    }

    #[inline(always)]
    pub unsafe fn store(base: *mut u8, offset: usize, width: u32, bits: u64) {
        let place = base.wrapping_add(offset);
        // SAFETY: the caller's.
        unsafe {
            by_width!(width, |Int, Atomic| place
                .cast::<Unaligned<Int>>()
                .write_volatile(Unaligned((bits as Int).to_le())))
        }
    }

    #[inline(always)]
    pub unsafe fn load_vector(base: *const u8, offset: usize) -> [u8; 16] {
        // SAFETY: the caller's.
        unsafe { base.wrapping_add(offset).cast::<Unaligned<u128>>().read_volatile().0 }.to_ne_bytes()
    }

    #[inline(always)]
    pub unsafe fn store_vector(base: *mut u8, offset: usize, bytes: [u8; 16]) {
        let place = base.wrapping_add(offset).cast::<Unaligned<u128>>();
        // SAFETY: the caller's.
        unsafe { place.write_volatile(Unaligned(u128::from_ne_bytes(bytes))) }
    }

    #[inline]
    pub unsafe fn load_atomic(place: *mut u8, width: u32) -> u64 {
        // SAFETY: the caller's.
        unsafe { by_width!(width, |Int, Atomic| Int::from_le(Atomic::from_ptr(place.cast()).load(SeqCst)).into()) }
    }

    /// Writes `new` if the place holds `old`, and gives what it held.
    #[inline]
    pub unsafe fn compare_exchange(place: *mut u8, width: u32, old: u64, new: u64) -> u64 {
        by_width!(width, |Int, Atomic| {
            // SAFETY: the caller's.
            let (atomic, [old, new]) =
                (unsafe { Atomic::from_ptr(place.cast()) }, [old, new].map(|it| (it as Int).to_le()));
            let (Ok(held) | Err(held)) = atomic.compare_exchange(old, new, SeqCst, SeqCst);
            Int::from_le(held).into()
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn copies_and_fills_agree_with_those_of_slices() {
        let numbered: Vec<u8> = (0..120).collect();
        for (length, from, to) in (0..50).flat_map(|length| (0..70).map(move |to| (length, 33, to))) {
            let (mut ours, mut expected) = (numbered.clone(), numbered.clone());
            let start = ours.as_mut_ptr();
            // SAFETY: both ranges are in the vector.
            unsafe {
                copy(start.add(from), start.add(to), length);
                fill(start.add(to / 2), 0xab, length / 2);
            }
            expected.copy_within(from..from + length, to);
            expected[to / 2..][..length / 2].fill(0xab);
            assert_eq!(ours, expected, "{length} bytes to {to}");
        }
    }
}

//! The meanings of the instructions on vectors. They have one form, with operands in slots, which tier 0 uses too since it
//! knows its stack's height.

use patchpoint_optimizer::wasm::{Type, VectorBytes, VectorOp};

use super::instructions::{self, meanings};
use super::machine::{Flow, Handler, Machine, Stop};
use super::operands::{self, Output};

pub(super) use x86::faster_handler;

meanings! {
    // SAFETY: each writes its result, which the operation's own definition gives or which it only moves, and goes on.
    unsafe impl Execute {
        Vector<Op: VectorOp>(m, inputs, dest) {
            let result = Op::evaluate(inputs.values, inputs.lane);
            match const { Op::OP.result() } {
                Type::V128 => dest.write_vector(x86::whole(result)),
                _ => dest.write(m, u128::from_le_bytes(result) as u64),
            }
            Ok(Flow::Next)
        }

        CopyVector(_, input, dest) {
            dest.write_vector(x86::whole(input.0));
            Ok(Flow::Next)
        }

        VectorConstant(_, bits, dest) {
            dest.write_vector(x86::whole(bits.0));
            Ok(Flow::Next)
        }

        VectorLoad<At: Address>(m, address, dest) {
            address.load_vector(m, dest)?;
            Ok(Flow::Next)
        }

        VectorStore<At: Address>(m, value, address) {
            address.store_vector(m, value.0)?;
            Ok(Flow::Next)
        }
    }
}

#[cfg(not(target_arch = "x86_64"))]
mod x86 {
    use super::*;

    pub fn whole(vector: VectorBytes) -> VectorBytes {
        vector
    }

    pub fn faster_handler(_: VectorOp) -> Option<Handler> {
        None
    }
}

/// Where the compiler, which may assume only SSE2, is several times slower than the processor.
#[cfg(target_arch = "x86_64")]
mod x86 {
    use std::arch::asm;
    use std::arch::x86_64::{__m128i, _mm_adds_epu8, _mm_or_si128, _mm_set1_epi8, _mm_xor_si128};
    use std::marker::PhantomData;
    use std::mem::transmute;

    use patchpoint_optimizer::wasm::op;

    use super::*;
    use crate::execute::interpreter::machine::{Continuation, Step, handler};
    use crate::execute::interpreter::operands::Decode;

    /// Keeps a vector from being stored in pieces, which the processor could not forward to the next read of the whole.
    #[inline(always)]
    pub fn whole(vector: VectorBytes) -> VectorBytes {
        // SAFETY: both types are 16 bytes of any value, and the assembly is only a comment.
        unsafe {
            let mut register = transmute::<VectorBytes, __m128i>(vector);
            asm!("/* {} */", inout(xmm_reg) register, options(pure, nomem, nostack, preserves_flags));
            transmute::<__m128i, VectorBytes>(register)
        }
    }

    /// A handler for an operation that is faster than its portable one, if this processor allows any.
    pub fn faster_handler(op: VectorOp) -> Option<Handler> {
        let handler = match op {
            VectorOp::I8x16Swizzle => handler::<Pick<op::I8x16Swizzle>>(),
            VectorOp::I8x16Shuffle => handler::<Pick<op::I8x16Shuffle>>(),
            _ => return None,
        };
        std::arch::is_x86_feature_detected!("ssse3").then_some(handler)
    }

    /// A swizzle or a shuffle, on a processor that has SSSE3.
    struct Pick<Op>(PhantomData<Op>);

    // SAFETY: it writes the result of the instruction that it stands for, and goes on.
    unsafe impl<Op: operands::VectorOp> Step for Pick<Op> {
        #[inline(always)]
        unsafe fn run<Then: Continuation>(m: &mut Machine) -> Then::Output {
            // SAFETY: the machine is at that instruction's operands. Both types are 16 bytes of any value, and this step
            // gets a handler only where there is SSSE3.
            unsafe {
                let instructions::Vector { inputs, dest, .. } = instructions::Vector::<Op>::decode(m, ());
                let [first, second, indices] = transmute::<[VectorBytes; 3], [__m128i; 3]>(inputs.values);
                let result = match const { Op::OP } {
                    VectorOp::I8x16Swizzle => swizzle(first, second),
                    _ => _mm_or_si128(
                        swizzle(first, indices),
                        swizzle(second, _mm_xor_si128(indices, _mm_set1_epi8(16))),
                    ),
                };
                dest.write_vector(whole(transmute::<__m128i, VectorBytes>(result)));
                Then::follow(m, Ok(Flow::Next))
            }
        }
    }

    /// # Safety
    /// The processor must have SSSE3.
    #[inline(always)]
    unsafe fn swizzle(mut bytes: __m128i, indices: __m128i) -> __m128i {
        // SAFETY: the caller's. An index from 16 on gets its top bit set, for which `pshufb` gives zero.
        unsafe {
            let indices = _mm_adds_epu8(indices, _mm_set1_epi8(0x70));
            asm!("pshufb {}, {}", inout(xmm_reg) bytes, in(xmm_reg) indices, options(pure, nomem, nostack, preserves_flags));
        }
        bytes
    }
}

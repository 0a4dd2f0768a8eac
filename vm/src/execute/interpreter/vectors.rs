//! The steps on vectors. They have one form, with operands in slots, which tier 0 uses too since it knows its stack's
//! height.

use std::marker::PhantomData;

use patchpoint_optimizer::wasm::{self, Type, VectorBytes, VectorOp};

use super::compute::steps;
use super::machine::{Flow, Handler, Machine, Step, Stop, handler};
use super::operands::{Argument, OnlySlot, Sink, Source};

steps! {
    Operation<Op: wasm::Vector>(m) {
        let params = const { Op::OP.params() };
        let operands = [read(m, params.first()), read(m, params.get(1)), read(m, params.get(2))];
        let lane = if const { Op::OP.has_lane() } { m.word() } else { 0 };
        let result = Op::evaluate(operands, lane as usize);
        match const { Op::OP.result() } {
            Type::V128 => write(m, result),
            ty => OnlySlot::write(m, ty, u128::from_le_bytes(result) as u64),
        }
        Ok(Flow::Next)
    }

    Copy(m) {
        let vector = read(m, Some(&Type::V128));
        write(m, vector);
        Ok(Flow::Next)
    }

    Constant(m) {
        let bits = u128::from(m.double_word()) | u128::from(m.double_word()) << 64;
        write(m, bits.to_le_bytes());
        Ok(Flow::Next)
    }

    Load<Address: Source>(m) {
        let (address, offset) = (Address::read(m, Type::I32) as u32, m.word());
        let slot = m.word();
        m.load_vector(address, offset, slot)?;
        Ok(Flow::Next)
    }

    Store<Address: Source>(m) {
        let vector = read(m, Some(&Type::V128));
        let (address, offset) = (Address::read(m, Type::I32) as u32, m.word());
        m.store(address, offset, vector)?;
        Ok(Flow::Next)
    }
}

#[inline(always)]
fn read(m: &mut Machine, ty: Option<&Type>) -> VectorBytes {
    match ty {
        None => [0; 16],
        Some(Type::V128) => {
            let slot = m.word();
            m.get_vector(slot)
        }
        Some(&ty) => u128::from(Argument::read(m, ty)).to_le_bytes(),
    }
}

#[inline(always)]
fn write(m: &mut Machine, vector: VectorBytes) {
    let slot = m.word();
    m.set_vector(slot, x86::whole(vector));
}

/// The handler of an operation.
pub(super) fn handler_of(op: VectorOp) -> Handler {
    struct Find;
    impl wasm::VectorVisitor for Find {
        type Output = Handler;
        fn visit<O: wasm::Vector>(self) -> Handler {
            handler::<Operation<O>>()
        }
    }
    x86::handler_of(op).unwrap_or_else(|| op.visit(Find))
}

#[cfg(not(target_arch = "x86_64"))]
mod x86 {
    use super::*;

    pub fn whole(vector: VectorBytes) -> VectorBytes {
        vector
    }

    pub(super) fn handler_of(_: VectorOp) -> Option<Handler> {
        None
    }
}

/// Where the compiler, which may assume only SSE2, is several times slower than the processor.
#[cfg(target_arch = "x86_64")]
mod x86 {
    use std::arch::asm;
    use std::arch::x86_64::{__m128i, _mm_adds_epu8, _mm_or_si128, _mm_set1_epi8, _mm_xor_si128};
    use std::mem::transmute;

    use super::*;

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

    pub(super) fn handler_of(op: VectorOp) -> Option<Handler> {
        let handler = match op {
            VectorOp::I8x16Swizzle => handler::<Pick<false>>(),
            VectorOp::I8x16Shuffle => handler::<Pick<true>>(),
            _ => return None,
        };
        std::arch::is_x86_feature_detected!("ssse3").then_some(handler)
    }

    steps! {
        Pick[FROM_TWO: bool](m) {
            // SAFETY: both types are 16 bytes of any value, and this step is used only where there is SSSE3.
            let result = unsafe {
                let first = transmute::<VectorBytes, __m128i>(read(m, Some(&Type::V128)));
                let second = transmute::<VectorBytes, __m128i>(read(m, Some(&Type::V128)));
                transmute::<__m128i, VectorBytes>(if FROM_TWO {
                    let indices = transmute::<VectorBytes, __m128i>(read(m, Some(&Type::V128)));
                    _mm_or_si128(swizzle(first, indices), swizzle(second, _mm_xor_si128(indices, _mm_set1_epi8(16))))
                } else {
                    swizzle(first, second)
                })
            };
            write(m, result);
            Ok(Flow::Next)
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

//! The places where operands can be, each a type so that a handler is made for each.

use std::marker::PhantomData;

use patchpoint_optimizer::wasm::Type;

use super::machine::Machine;

/// Stands for the type of an operand that is only moved.
pub(super) const UNTYPED: Type = Type::I64;

pub(super) trait Source: 'static {
    fn read(m: &mut Machine, ty: Type) -> u64;
}

pub(super) trait Sink: 'static {
    fn write(m: &mut Machine, ty: Type, bits: u64);
}

/// Tier 0's operand stack.
pub(super) struct Stack;

/// A slot. As a sink, the accumulator too.
pub(super) struct Slot;

/// A slot, leaving the accumulators as they are.
pub(super) struct OnlySlot;

pub(super) struct Accumulator;

pub(super) struct Immediate;

/// An immediate of one word, whatever its type.
pub(super) struct Narrow;

/// A slot, or twice a constant plus 1.
pub(super) struct Argument;

/// The top of the stack, which stays there.
pub(super) struct Top;

/// The sum of two `i32`s.
pub(super) struct Sum<Left, Right>(PhantomData<(Left, Right)>);

macro_rules! sources {
    ($($place:ty: |$m:ident, $ty:pat_param| $read:expr;)*) => {$(
        impl Source for $place {
            #[inline(always)]
            fn read($m: &mut Machine, $ty: Type) -> u64 {
                $read
            }
        }
    )*};
}

sources! {
    Stack: |m, _| m.pop();
    Accumulator: |m, ty| m.accumulator(ty);
    Immediate: |m, ty| if ty.is_wide() { m.double_word() } else { m.word().into() };
    Narrow: |m, _| m.word().into();
    Slot: |m, _| {
        let slot = m.word();
        m.get(slot)
    };
    Argument: |m, _| {
        let word = m.word();
        if word & 1 == 0 { m.get(word) } else { (word >> 1).into() }
    };
    Top: |m, _| {
        let bits = m.pop();
        m.push(bits);
        bits
    };
}

impl<Left: Source, Right: Source> Source for Sum<Left, Right> {
    #[inline(always)]
    fn read(m: &mut Machine, _: Type) -> u64 {
        let right = Right::read(m, Type::I32) as u32;
        (Left::read(m, Type::I32) as u32).wrapping_add(right).into()
    }
}

impl Sink for Stack {
    #[inline(always)]
    fn write(m: &mut Machine, _: Type, bits: u64) {
        m.push(bits);
    }
}

impl Sink for Accumulator {
    #[inline(always)]
    fn write(m: &mut Machine, ty: Type, bits: u64) {
        m.accumulate(ty, bits);
    }
}

impl Sink for OnlySlot {
    #[inline(always)]
    fn write(m: &mut Machine, _: Type, bits: u64) {
        let slot = m.word();
        m.set(slot, bits);
    }
}

impl Sink for Slot {
    #[inline(always)]
    fn write(m: &mut Machine, ty: Type, bits: u64) {
        OnlySlot::write(m, ty, bits);
        m.accumulate(ty, bits);
    }
}

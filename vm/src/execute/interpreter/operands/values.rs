//! Numbers in the code, and the places where values come from and go to.

use patchpoint_optimizer::bytecode::form;
use patchpoint_optimizer::wasm::{self, Type, VectorBytes};

use super::{Decode, Form, Machine, decoders, forms};
use crate::Trap;

/// One code unit.
#[derive(Clone, Copy)]
pub struct Number(*const u32);

// A slot of the outgoing area is its byte offset in the frame.
pub use {Number as ModuleOffset, Number as Outgoing};

/// Two code units, the low first.
#[derive(Clone, Copy)]
pub struct LongNumber(Number, Number);

pub struct TrapCode(Number);

pub struct AtomicOp(Number);

/// What [`wasm::Builtin::decode`] takes.
pub struct Builtin {
    pub number: Number,
    pub immediates: LongNumber,
}

/// An operand that is in a table beside the code.
pub struct Elsewhere;
pub use {Elsewhere as Landing, Elsewhere as State};

impl Number {
    #[inline(always)]
    pub fn get(self) -> u32 {
        // SAFETY: it was decoded from the running code, and only counts ever change there.
        unsafe { self.0.read() }
    }

    #[inline(always)]
    pub(super) fn address(self) -> *const u32 {
        self.0
    }
}

impl LongNumber {
    #[inline(always)]
    pub fn get(self) -> u64 {
        u64::from(self.0.get()) | u64::from(self.1.get()) << 32
    }
}

impl TrapCode {
    #[inline(always)]
    pub fn trap(self) -> Trap {
        Trap::from_code(wasm::TrapCode::ALL[self.0.get() as usize])
    }
}

impl AtomicOp {
    #[inline(always)]
    pub fn get(self) -> wasm::AtomicOp {
        wasm::AtomicOp::ALL[self.0.get() as usize]
    }
}

decoders! {
    unsafe impl[] Number = |m, _: ()| Self(m.skip(1));
    unsafe impl[] LongNumber = |m, _: ()| Self(Number::decode(m, ()), Number::decode(m, ()));
    unsafe impl[] TrapCode = |m, _: ()| Self(Number::decode(m, ()));
    unsafe impl[] AtomicOp = |m, _: ()| Self(Number::decode(m, ()));
    unsafe impl[] Builtin = |m, _: ()| Self { number: Number::decode(m, ()), immediates: LongNumber::decode(m, ()) };
    unsafe impl[] Elsewhere = |_, _: ()| Self;
}

/// Where a value comes from.
pub trait Input: Decode<Type> {
    fn bits(self) -> u64;
}
pub use Input as Variable;

macro_rules! inputs {
    ($($(#[$doc:meta])* $name:ident;)*) => {$(
        $(#[$doc])*
        pub struct $name(u64);

        impl Input for $name {
            #[inline(always)]
            fn bits(self) -> u64 {
                self.0
            }
        }
    )*};
}

inputs! {
    Slot;
    Accumulator;
    Immediate;
    /// An immediate of one unit, whatever its type.
    Narrow;
    /// The top of tier 0's operand stack, which is popped.
    Stack;
    /// The same, left where it is.
    Top;
}

/// A slot, or twice a constant plus 1.
pub struct Argument(u64);

impl Argument {
    /// # Safety
    /// `unit` must be an argument of the running instruction.
    #[inline(always)]
    pub(super) unsafe fn of(m: &Machine, unit: u32) -> Self {
        // SAFETY: an even argument is a slot of the frame.
        Self(if unit & 1 == 0 { unsafe { m.get(unit) } } else { (unit >> 1).into() })
    }

    #[inline(always)]
    pub fn bits(self) -> u64 {
        self.0
    }
}

/// A left and a right input.
pub trait Pair: Decode<Type> {
    fn bits(self) -> (u64, u64);
}

impl<Left: Input, Right: Input> Pair for (Left, Right) {
    #[inline(always)]
    fn bits(self) -> (u64, u64) {
        (self.0.bits(), self.1.bits())
    }
}

decoders! {
    unsafe impl[] Slot = |m, _: Type| {
        let slot = Number::decode(m, ()).get();
        Self(m.get(slot))
    };
    unsafe impl[] Accumulator = |m, ty: Type| Self(m.accumulator(ty));
    unsafe impl[] Immediate = |m, ty: Type| {
        Self(if ty.is_wide() { LongNumber::decode(m, ()).get() } else { Number::decode(m, ()).get().into() })
    };
    unsafe impl[] Narrow = |m, _: Type| Self(Number::decode(m, ()).get().into());
    unsafe impl[] Stack = |m, _: Type| Self(m.pop().read());
    unsafe impl[] Top = |m, _: Type| {
        m.pop();
        Self(m.push().read())
    };
    unsafe impl[] Argument = |m, _: ()| {
        let unit = Number::decode(m, ()).get();
        Self::of(m, unit)
    };
    unsafe impl[Left: Input, Right: Input] (Left, Right) = |m, ty: Type| {
        let right = Right::decode(m, ty);
        (Left::decode(m, ty), right)
    };
}

/// Where a result goes.
pub trait Output: Decode<Type> {
    fn write(self, m: &mut Machine, bits: u64);
}

/// A slot, or two for a vector. It leaves the accumulators as they are.
pub struct ResultSlot {
    frame: *mut u64,
    slot: Number,
    ty: Type,
}

/// A slot and the accumulator.
pub struct ToSlot(ResultSlot);

pub struct ToAccumulator(Type);

/// The top of tier 0's operand stack, which is pushed.
pub struct ToStack(());

impl ResultSlot {
    #[inline(always)]
    pub fn write_vector(self, vector: VectorBytes) {
        assert!(matches!(self.ty, Type::V128));
        // SAFETY: it was decoded as a vector's, so both slots are in the running frame.
        unsafe { self.frame.byte_add(self.slot.get() as usize).cast::<VectorBytes>().write(little_endian(vector)) }
    }
}

impl Output for ResultSlot {
    #[inline(always)]
    fn write(self, _: &mut Machine, bits: u64) {
        // SAFETY: it was decoded as a slot of the running frame.
        unsafe { self.frame.byte_add(self.slot.get() as usize).write(bits) }
    }
}

impl Output for ToSlot {
    #[inline(always)]
    fn write(self, m: &mut Machine, bits: u64) {
        let ty = self.0.ty;
        self.0.write(m, bits);
        m.accumulate(ty, bits);
    }
}

impl Output for ToAccumulator {
    #[inline(always)]
    fn write(self, m: &mut Machine, bits: u64) {
        m.accumulate(self.0, bits);
    }
}

impl Output for ToStack {
    #[inline(always)]
    fn write(self, m: &mut Machine, bits: u64) {
        // SAFETY: the running instruction was decoded as one that pushes, and a frame has room for the highest that its
        // operand stack gets.
        unsafe { m.push().write(bits) }
    }
}

/// A vector from two slots.
pub struct VectorSlot(pub VectorBytes);

/// A vector from four code units.
pub struct VectorBits(pub VectorBytes);

/// What [`wasm::Vector::evaluate`] takes.
pub struct VectorInputs {
    pub values: [VectorBytes; 3],
    pub lane: usize,
}

decoders! {
    unsafe impl[] ResultSlot = |m, ty: Type| Self { frame: m.slot(0), slot: Number::decode(m, ()), ty };
    unsafe impl[] ToSlot = |m, ty: Type| Self(ResultSlot::decode(m, ty));
    unsafe impl[] ToAccumulator = |_, ty: Type| Self(ty);
    unsafe impl[] ToStack = |_, _: Type| Self(());

    unsafe impl[] VectorSlot = |m, _: ()| {
        let slot = Number::decode(m, ()).get();
        Self(little_endian(m.slot(slot).cast::<VectorBytes>().read()))
    };
    unsafe impl[] VectorBits = |m, _: ()| {
        let (low, high) = (LongNumber::decode(m, ()).get(), LongNumber::decode(m, ()).get());
        Self((u128::from(high) << 64 | u128::from(low)).to_le_bytes())
    };
    // An input of an operation on vectors, if it has one of this type.
    unsafe impl[] VectorBytes = |m, ty: Option<&Type>| match ty {
        None => [0; 16],
        Some(Type::V128) => VectorSlot::decode(m, ()).0,
        Some(_) => u128::from(Argument::decode(m, ()).0).to_le_bytes(),
    };
    unsafe impl[] VectorInputs = |m, (params, has_lane): (&[Type], bool)| Self {
        values: [Decode::decode(m, params.first()), Decode::decode(m, params.get(1)), Decode::decode(m, params.get(2))],
        lane: if has_lane { Number::decode(m, ()).get() as usize } else { 0 },
    };
}

forms! {
    impl[] Slot: form::Input = form::Input::Slot;
    impl[] Accumulator: form::Input = form::Input::Accumulator;
    impl[] Immediate: form::Input = form::Input::Immediate;
    impl[Left: Form<form::Input>, Right: Form<form::Input>] (Left, Right): form::Pair = (Left::FORM, Right::FORM);
    impl[] ToSlot: form::Output = form::Output::Slot;
    impl[] ToAccumulator: form::Output = form::Output::Accumulator;
}

/// Between two words in the host's byte order and a vector's bytes, in either direction.
#[inline(always)]
fn little_endian(mut bytes: VectorBytes) -> VectorBytes {
    if cfg!(target_endian = "big") {
        bytes.chunks_mut(size_of::<u64>()).for_each(<[u8]>::reverse);
    }
    bytes
}

//! Decoding operands. Each kind of operand that an instruction can be declared with has its name here: a type if it has
//! one form, and otherwise a trait with a type for each form.
//!
//! Decoding is `unsafe`, since it trusts the code. What it gives has private fields and safe methods, so the meanings of
//! most instructions need no `unsafe` of their own. A number is only located when it is decoded, and is read when it is
//! asked for: a handler has few registers to spare.

mod control;
mod places;
mod values;

use patchpoint_optimizer::bytecode::form;
use patchpoint_optimizer::wasm;
pub use patchpoint_optimizer::wasm::{
    Binary as BinaryOp, Load as LoadOp, Store as StoreOp, Unary as UnaryOp, Vector as VectorOp,
};

pub use self::control::*;
pub use self::places::*;
pub use self::values::*;
use super::machine::Machine;

/// An operand, or a whole instruction. `Hint` is what its declaration has in square brackets.
pub trait Decode<Hint = ()>: Sized + 'static {
    /// Moves the machine past it.
    ///
    /// # Safety
    /// The machine must be running well-formed code, and be at such an operand. The result may be used only for that
    /// instruction, with that machine, and until it changes its frame.
    unsafe fn decode(m: &mut Machine, hint: Hint) -> Self;
}

/// A type that stands for one of the forms in an opcode, or for a whole opcode.
pub trait Form<Kind> {
    const FORM: Kind;
}

/// Implements [`Decode`]. Each body is in an `unsafe` block, and may rely on what `decode` asks of its caller.
macro_rules! decoders {
    ($(unsafe impl[$($generics:tt)*] $ty:ty = |$m:pat_param, $hint:tt: $hint_type:ty| $body:expr;)*) => {$(
        impl<$($generics)*> Decode<$hint_type> for $ty {
            #[inline(always)]
            #[allow(unused_unsafe)]
            unsafe fn decode($m: &mut Machine, $hint: $hint_type) -> Self {
                // SAFETY: the machine is at such an operand of well-formed code. So its units are there, a slot is in the
                // frame, an operand is on the stack, an index names something, and each value has its declared type.
                unsafe { $body }
            }
        }
    )*};
}
use decoders;

/// Implements [`Form`].
macro_rules! forms {
    ($(impl[$($generics:tt)*] $ty:ty: $kind:ty = $form:expr;)*) => {$(
        impl<$($generics)*> Form<$kind> for $ty {
            const FORM: $kind = $form;
        }
    )*};
}
use forms;

/// A form that is true or false.
pub trait Flag: 'static {
    const IS_SET: bool;
}
pub use {Flag as Clamps, Flag as When};

pub struct Bool<const IS_SET: bool>;

impl<const IS_SET: bool> Flag for Bool<IS_SET> {
    const IS_SET: bool = IS_SET;
}

/// What a read or a write moves, unless that is a vector.
pub trait Storage: 'static {
    const STORAGE: wasm::Storage;
}

macro_rules! storages {
    ($($name:ident)*) => {$(
        pub struct $name;

        impl Storage for $name {
            const STORAGE: wasm::Storage = wasm::Storage::$name;
        }
    )*};
}
storages!(I8 I16 I32 I64 F32 F64 Ref Half);

forms! {
    impl[Op: UnaryOp] Op: form::UnaryOp = Op::OP;
    impl[Op: BinaryOp] Op: form::BinaryOp = Op::OP;
    impl[Op: LoadOp] Op: form::LoadOp = Op::OP;
    impl[Op: StoreOp] Op: form::StoreOp = Op::OP;
    impl[Op: VectorOp] Op: form::VectorOp = Op::OP;
    impl[Kind: Storage] Kind: form::Storage = Kind::STORAGE;
    impl[const IS_SET: bool] Bool<IS_SET>: bool = IS_SET;
}

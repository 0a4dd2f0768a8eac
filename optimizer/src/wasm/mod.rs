//! WebAssembly as all tiers see it: its types, its operations with their one definition, and a reader for bodies.

mod access;
mod atomic;
mod builtin;
mod effects;
mod instruction;
mod int128;
mod listing;
mod module;
mod nans;
mod numeric;
mod object;
mod outline;
mod reader;
mod reference_instruction;
mod vector;
mod vector_instruction;

pub use access::{Access, Load, LoadOp, LoadVisitor, Store, StoreOp, StoreVisitor};
pub use atomic::{AtomicKind, AtomicOp};
pub use builtin::{Builtin, BuiltinKind};
pub use effects::Effects;
pub use instruction::{Body, Classify, Instruction};
pub use int128::Int128Op;
pub use listing::{list, spelling};
pub use module::{GlobalInfo, MemoryInfo, ModuleInfo, Signature, Type};
pub use nans::NanFilter;
pub use numeric::{Binary, BinaryOp, BinaryVisitor, Unary, UnaryOp, UnaryVisitor};
pub use object::{Field, HEADER, LARGEST_INLINE, LISTED_ANCESTORS, MOST_ANCESTORS, Part, Shape, Storage};
pub use outline::{Outline, Stretch};
pub use reader::Reader;
pub use reference_instruction::{Cast, CastKind, ReferenceInstruction};
pub use vector::{Vector, VectorBytes, VectorOp, VectorVisitor};
pub use vector_instruction::VectorInstruction;

/// Each operation as a type, by its name.
pub mod op {
    pub use super::access::*;
    pub use super::numeric::*;
    pub use super::vector::*;
}

operations! {
    /// A trap that compiled code raises by itself. `TableOutOfBounds` is for the index of an indirect call, and
    /// `BadConversion` for a NaN that is converted to an integer.
    #[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
    TrapCode {
        Unreachable MemoryOutOfBounds TableOutOfBounds DivisionByZero IntegerOverflow BadConversion StackOverflow
        OutOfFuel Interrupt NullReference ArrayOutOfBounds CastFailure UnalignedAtomic WaitOnUnshared
    }
}

/// Declares an enum whose variants can be listed and found by name. Wasm's operations have `wasmparser`'s names.
macro_rules! operations {
    ($(#[$doc:meta])* $name:ident { $($op:ident)* }) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        #[allow(missing_docs)]
        pub enum $name { $($op),* }

        impl $name {
            /// Every operation, in the order of declaration.
            pub const ALL: &[Self] = &[$(Self::$op),*];

            /// The operation's name, such as `I32Add`.
            pub const fn name(self) -> &'static str {
                match self { $(Self::$op => stringify!($op)),* }
            }

            /// The operation with this [name](Self::name), in any case.
            pub const fn from_name(name: &str) -> Option<Self> {
                let mut index = 0;
                while index < Self::ALL.len() {
                    if Self::ALL[index].name().eq_ignore_ascii_case(name) {
                        return Some(Self::ALL[index]);
                    }
                    index += 1;
                }
                None
            }
        }
    };
}
pub(crate) use operations;

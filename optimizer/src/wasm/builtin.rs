//! Operations that every tier leaves to the runtime.

use super::{Type, operations};
use crate::ir::Effects;

/// An operation of the runtime, with its immediates. It has at most three operands and one result, none a float.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Builtin {
    /// Which operation.
    pub kind: BuiltinKind,
    /// Its first immediate, or 0.
    pub first: u32,
    /// Its second immediate, or 0.
    pub second: u32,
}

macro_rules! builtins {
    ($($kind:ident($($param:ident)*) $(-> $result:ident)?: $($effect:ident)|*;)*) => {
        operations! {
            /// The operations of the runtime.
            BuiltinKind { $($kind)* }
        }

        impl BuiltinKind {
            /// The types of its operands.
            pub const fn params(self) -> &'static [Type] {
                match self { $(Self::$kind => &[$(Type::$param),*]),* }
            }

            /// The type of its result.
            pub fn result(self) -> Option<Type> {
                match self { $(Self::$kind => None$(.or(Some(Type::$result)))?),* }
            }

            /// What it reads and writes, and whether it can trap.
            pub const fn effects(self) -> Effects {
                match self { $(Self::$kind => Effects::empty()$(.union(Effects::$effect))*),* }
            }
        }
    };
}

// The immediates of Wasm's own instructions are in the order of the binary format. Exceptions are built and taken
// apart in steps: `New` and `Is` name a tag, and `Set` and `Get` a position in the payload, whose values travel as bits.
// `Caught` gives a landing block its exception, and `Release` frees it unless `Keep` let the program hold it.
builtins! {
    MemorySize() -> I32: READS_STORE;
    MemoryGrow(I32) -> I32: READS_STORE | WRITES_STORE | WRITES_MEMORY;
    MemoryCopy(I32 I32 I32): READS_MEMORY | WRITES_MEMORY | TRAPS;
    MemoryFill(I32 I32 I32): WRITES_MEMORY | TRAPS;
    MemoryInit(I32 I32 I32): READS_STORE | WRITES_MEMORY | TRAPS;
    DataDrop(): WRITES_STORE;
    TableGet(I32) -> Ref: READS_STORE | TRAPS;
    TableSet(I32 Ref): WRITES_STORE | TRAPS;
    TableSize() -> I32: READS_STORE;
    TableGrow(Ref I32) -> I32: READS_STORE | WRITES_STORE;
    TableFill(I32 Ref I32): WRITES_STORE | TRAPS;
    TableCopy(I32 I32 I32): READS_STORE | WRITES_STORE | TRAPS;
    TableInit(I32 I32 I32): READS_STORE | WRITES_STORE | TRAPS;
    ElemDrop(): WRITES_STORE;
    RefFunc() -> Ref: ;
    ExceptionNew() -> Ref: WRITES_STORE;
    ExceptionSet(Ref I64): WRITES_STORE;
    ExceptionSetRef(Ref Ref): WRITES_STORE;
    ExceptionSetHalf(Ref Half): WRITES_STORE;
    ExceptionCaught() -> Ref: READS_STORE | WRITES_STORE;
    ExceptionIs(Ref) -> I32: READS_STORE;
    ExceptionGet(Ref) -> I64: READS_STORE;
    ExceptionGetRef(Ref) -> Ref: READS_STORE;
    ExceptionGetHalf(Ref) -> Half: READS_STORE;
    ExceptionKeep(Ref): WRITES_STORE;
    ExceptionRelease(Ref): WRITES_STORE;
}

impl BuiltinKind {
    /// The builtin of this kind with these immediates.
    pub const fn with(self, first: u32, second: u32) -> Builtin {
        Builtin { kind: self, first, second }
    }
}

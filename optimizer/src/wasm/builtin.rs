//! Operations of the runtime. Optimized code does the simplest cases of some by itself.

use super::{Effects, ModuleInfo, Type, operations};

/// An operation of the runtime, with its immediates. It has at most [`Builtin::MOST_OPERANDS`] operands and one
/// result, none a float.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Builtin {
    /// Which operation.
    pub kind: BuiltinKind,
    /// Its first immediate, or 0.
    pub first: u32,
    /// Its second immediate, or 0.
    pub second: u32,
    /// Whether it is a [bulk operation](BuiltinKind::is_bulk) for whose length the runtime is to take fuel.
    pub is_metered: bool,
}

/// The bit of a [`Builtin::number`] that is set if it is metered.
const METERED: u32 = 1 << 8;

macro_rules! builtins {
    ($($kind:ident($($param:ident)*) $(-> $result:ident)?: $($effect:ident)|*;)*) => {
        operations! {
            /// The operations of the runtime.
            BuiltinKind { $($kind)* }
        }

        impl BuiltinKind {
            /// The types of its operands. `I64` stands for any word but a float, since the runtime sees only bits.
            pub const fn params(self) -> &'static [Type] {
                match self { $(Self::$kind => &[$(Type::$param),*]),* }
            }

            /// The type of its result. `I64` stands for the type of an address: see [`Builtin::result`].
            pub fn result(self) -> Option<Type> {
                match self { $(Self::$kind => None$(.or(Some(Type::$result)))?),* }
            }

            /// What it reads and writes, and whether it can trap.
            const fn effects(self) -> Effects {
                match self { $(Self::$kind => Effects::empty()$(.union(Effects::$effect))*),* }
            }
        }
    };
}

// The immediates of Wasm's own instructions are in the order of the binary format. `New` makes a zeroed struct, or an
// array of some length. `ArrayFill` takes an array, a start, a count and the two words of a value. `ExceptionNew` and
// `ExceptionIs` name a tag, and `ExceptionCaught` gives a landing block its exception.
//
// To see that a shared memory has grown is to see all that the growing thread wrote before, so `SharedMemorySize` counts as a write.
// `SharedAtomic` names a memory and an atomic instruction, and takes an address, an offset and that one's other operands.
builtins! {
    MemorySize() -> I64: READS_STORE;
    MemoryGrow(I64) -> I64: READS_STORE | WRITES_STORE | WRITES_MEMORY;
    MemoryCopy(I32 I32 I32): READS_MEMORY | WRITES_MEMORY | TRAPS;
    MemoryFill(I32 I32 I32): WRITES_MEMORY | TRAPS;
    MemoryFarCopy(I64 I64 I64): READS_MEMORY | WRITES_MEMORY | TRAPS;
    MemoryFarFill(I64 I32 I64): WRITES_MEMORY | TRAPS;
    MemoryInit(I64 I32 I32): READS_STORE | WRITES_MEMORY | TRAPS;
    DataDrop(): WRITES_STORE;
    TableGet(I64) -> Ref: READS_STORE | TRAPS;
    TableSet(I64 Ref): WRITES_STORE | TRAPS;
    TableSize() -> I64: READS_STORE;
    TableGrow(Ref I64) -> I64: READS_STORE | WRITES_STORE;
    TableFill(I64 Ref I64): WRITES_STORE | TRAPS;
    TableCopy(I64 I64 I64): READS_STORE | WRITES_STORE | TRAPS;
    TableInit(I64 I32 I32): READS_STORE | WRITES_STORE | TRAPS;
    ElemDrop(): WRITES_STORE;
    RefFunc() -> Ref: ;
    RefTest(Ref) -> I32: ;
    New(I32) -> Ref: READS_HEAP | TRAPS;
    ArrayNewData(I32 I32) -> Ref: READS_STORE | READS_HEAP | TRAPS;
    ArrayNewElem(I32 I32) -> Ref: READS_STORE | READS_HEAP | TRAPS;
    ArrayFill(Ref I32 I32 I64 I64): WRITES_HEAP | TRAPS;
    ArrayCopy(Ref I32 Ref I32 I32): READS_HEAP | WRITES_HEAP | TRAPS;
    ArrayInitData(Ref I32 I32 I32): READS_STORE | WRITES_HEAP | TRAPS;
    ArrayInitElem(Ref I32 I32 I32): READS_STORE | WRITES_HEAP | TRAPS;
    ExceptionNew() -> Ref: READS_HEAP | TRAPS;
    ExceptionCaught() -> Ref: READS_STORE | WRITES_STORE;
    ExceptionIs(Ref) -> I32: READS_STORE;
    SharedMemorySize() -> I64: READS_STORE | READS_MEMORY | WRITES_MEMORY;
    SharedAtomic(I64 I64 I64 I64) -> I32: READS | WRITES | TRAPS;
}

impl Builtin {
    /// The most operands that any has.
    pub const MOST_OPERANDS: usize = 5;

    /// Its kind and whether it is metered, as code hands them to the runtime.
    pub const fn number(self) -> u32 {
        self.kind as u32 | if self.is_metered { METERED } else { 0 }
    }

    /// The builtin with this [number](Self::number) and these immediates, the first in the low half.
    #[inline]
    pub const fn decode(number: u32, immediates: u64) -> Self {
        let kind = BuiltinKind::ALL[(number & !METERED) as usize];
        Self { kind, first: immediates as u32, second: (immediates >> 32) as u32, is_metered: number & METERED != 0 }
    }

    /// What it reads and writes, and whether it can trap.
    pub const fn effects(self) -> Effects {
        if self.is_metered { self.kind.effects().union(Effects::TRAPS) } else { self.kind.effects() }
    }

    /// The builtin that does this one's work in a module, whose memories may be far or shared, and whose code may use fuel.
    #[inline]
    pub fn in_module(self, module: &ModuleInfo) -> Self {
        let kind = match self.kind {
            BuiltinKind::MemorySize if module.is_shared(self.first) => BuiltinKind::SharedMemorySize,
            _ if module.is_near(self.first) && module.is_near(self.second) => self.kind,
            BuiltinKind::MemoryCopy => BuiltinKind::MemoryFarCopy,
            BuiltinKind::MemoryFill => BuiltinKind::MemoryFarFill,
            kind => kind,
        };
        Self { kind, is_metered: module.counts_fuel && kind.is_bulk(), ..self }
    }

    /// The type of its result in a module.
    pub fn result(self, module: &ModuleInfo) -> Option<Type> {
        match self.kind {
            BuiltinKind::MemorySize | BuiltinKind::SharedMemorySize | BuiltinKind::MemoryGrow => {
                Some(module.memory_address(self.first))
            }
            BuiltinKind::TableSize | BuiltinKind::TableGrow => Some(module.table_index(self.first)),
            kind => kind.result(),
        }
    }
}

impl BuiltinKind {
    /// The builtin of this kind with these immediates.
    pub const fn with(self, first: u32, second: u32) -> Builtin {
        Builtin { kind: self, first, second, is_metered: false }
    }

    /// Whether its work grows with an operand: a number of bytes, pages or elements, each of which costs a unit of fuel.
    pub const fn is_bulk(self) -> bool {
        use BuiltinKind::*;
        matches!(self, MemoryGrow | MemoryCopy | MemoryFill | MemoryFarCopy | MemoryFarFill | MemoryInit)
            || matches!(self, TableGrow | TableFill | TableCopy | TableInit)
            || matches!(self, New | ArrayNewData | ArrayNewElem | ArrayFill | ArrayCopy | ArrayInitData | ArrayInitElem)
    }
}

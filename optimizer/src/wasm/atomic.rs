//! The atomic instructions.
//!
//! Each but the fence takes an address, traps unless that is a multiple of its width, and then traps unless it is in
//! bounds. To the passes an atomic reads and writes everything, so no access moves across one and no value is remembered
//! across one.

use super::{TrapCode, Type, operations};

/// What an atomic instruction does with the bytes at its address.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs)]
pub enum AtomicKind {
    /// Orders the accesses around it. It has no address, and names no memory.
    Fence,
    Notify,
    Wait,
    Load,
    Store,
    Add,
    Sub,
    And,
    Or,
    Xor,
    Exchange,
    CompareExchange,
}

macro_rules! atomics {
    ($($kind:ident: $($op:ident($ty:ident $width:literal))*;)*) => {
        operations! {
            /// An atomic instruction.
            AtomicOp { $($($op)*)* }
        }

        impl AtomicOp {
            /// What it does.
            #[inline(always)]
            pub const fn kind(self) -> AtomicKind {
                match self { $($(Self::$op)|* => AtomicKind::$kind),* }
            }

            /// How many bytes of memory it touches.
            #[inline(always)]
            pub const fn width(self) -> u32 {
                match self { $($(Self::$op => $width),*),* }
            }

            /// The type that those bytes have on the stack, with zeros above them.
            const fn ty(self) -> Type {
                match self { $($(Self::$op => Type::$ty),*),* }
            }
        }
    };
}

// Each instruction has its type and its width. The fence has no use for either.
atomics! {
    Fence: AtomicFence(I32 1);
    Notify: MemoryAtomicNotify(I32 4);
    Wait: MemoryAtomicWait32(I32 4) MemoryAtomicWait64(I64 8);
    Load:
        I32AtomicLoad(I32 4) I32AtomicLoad8U(I32 1) I32AtomicLoad16U(I32 2)
        I64AtomicLoad(I64 8) I64AtomicLoad8U(I64 1) I64AtomicLoad16U(I64 2) I64AtomicLoad32U(I64 4);
    Store:
        I32AtomicStore(I32 4) I32AtomicStore8(I32 1) I32AtomicStore16(I32 2)
        I64AtomicStore(I64 8) I64AtomicStore8(I64 1) I64AtomicStore16(I64 2) I64AtomicStore32(I64 4);
    Add:
        I32AtomicRmwAdd(I32 4) I32AtomicRmw8AddU(I32 1) I32AtomicRmw16AddU(I32 2)
        I64AtomicRmwAdd(I64 8) I64AtomicRmw8AddU(I64 1) I64AtomicRmw16AddU(I64 2) I64AtomicRmw32AddU(I64 4);
    Sub:
        I32AtomicRmwSub(I32 4) I32AtomicRmw8SubU(I32 1) I32AtomicRmw16SubU(I32 2)
        I64AtomicRmwSub(I64 8) I64AtomicRmw8SubU(I64 1) I64AtomicRmw16SubU(I64 2) I64AtomicRmw32SubU(I64 4);
    And:
        I32AtomicRmwAnd(I32 4) I32AtomicRmw8AndU(I32 1) I32AtomicRmw16AndU(I32 2)
        I64AtomicRmwAnd(I64 8) I64AtomicRmw8AndU(I64 1) I64AtomicRmw16AndU(I64 2) I64AtomicRmw32AndU(I64 4);
    Or:
        I32AtomicRmwOr(I32 4) I32AtomicRmw8OrU(I32 1) I32AtomicRmw16OrU(I32 2)
        I64AtomicRmwOr(I64 8) I64AtomicRmw8OrU(I64 1) I64AtomicRmw16OrU(I64 2) I64AtomicRmw32OrU(I64 4);
    Xor:
        I32AtomicRmwXor(I32 4) I32AtomicRmw8XorU(I32 1) I32AtomicRmw16XorU(I32 2)
        I64AtomicRmwXor(I64 8) I64AtomicRmw8XorU(I64 1) I64AtomicRmw16XorU(I64 2) I64AtomicRmw32XorU(I64 4);
    Exchange:
        I32AtomicRmwXchg(I32 4) I32AtomicRmw8XchgU(I32 1) I32AtomicRmw16XchgU(I32 2)
        I64AtomicRmwXchg(I64 8) I64AtomicRmw8XchgU(I64 1) I64AtomicRmw16XchgU(I64 2) I64AtomicRmw32XchgU(I64 4);
    CompareExchange:
        I32AtomicRmwCmpxchg(I32 4) I32AtomicRmw8CmpxchgU(I32 1) I32AtomicRmw16CmpxchgU(I32 2)
        I64AtomicRmwCmpxchg(I64 8) I64AtomicRmw8CmpxchgU(I64 1)
        I64AtomicRmw16CmpxchgU(I64 2) I64AtomicRmw32CmpxchgU(I64 4);
}

impl AtomicOp {
    /// The most operands that any has, its address included.
    pub const MOST_OPERANDS: usize = 3;

    /// The types of the operands that follow its address.
    pub const fn operands(self) -> &'static [Type] {
        use Type::{I32, I64};
        match (self.kind(), self.ty()) {
            (AtomicKind::Fence | AtomicKind::Load, _) => &[],
            (AtomicKind::Wait, I32) => &[I32, I64],
            (AtomicKind::CompareExchange, I32) => &[I32, I32],
            (AtomicKind::Wait | AtomicKind::CompareExchange, _) => &[I64, I64],
            (_, I32) => &[I32],
            _ => &[I64],
        }
    }

    /// The type of its result.
    pub const fn result(self) -> Option<Type> {
        match self.kind() {
            AtomicKind::Fence | AtomicKind::Store => None,
            AtomicKind::Wait => Some(Type::I32),
            _ => Some(self.ty()),
        }
    }

    /// Its meaning where memory holds `old`: its result, and the value whose low bytes it writes, if any. For a wait and a
    /// notify that is the meaning on a memory that is not shared, where no thread waits and none could end a wait.
    #[inline(always)]
    pub fn evaluate(self, old: u64, operand: u64, replacement: u64) -> Result<(u64, Option<u64>), TrapCode> {
        let new = match self.kind() {
            AtomicKind::Fence | AtomicKind::Notify => return Ok((0, None)),
            AtomicKind::Wait => return Err(TrapCode::WaitOnUnshared),
            AtomicKind::Load => None,
            AtomicKind::Store | AtomicKind::Exchange => Some(operand),
            AtomicKind::Add => Some(old.wrapping_add(operand)),
            AtomicKind::Sub => Some(old.wrapping_sub(operand)),
            AtomicKind::And => Some(old & operand),
            AtomicKind::Or => Some(old | operand),
            AtomicKind::Xor => Some(old ^ operand),
            AtomicKind::CompareExchange => {
                (old == operand & u64::MAX >> (64 - 8 * self.width())).then_some(replacement)
            }
        };
        Ok((old, new))
    }
}

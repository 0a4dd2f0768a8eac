//! Instructions and their effects.

use bumpalo::Bump;

use super::{Effects, Value, Wide};
use crate::wasm::{AtomicOp, BinaryOp, Builtin, Field, LoadOp, Part, StoreOp, TrapCode, Type, UnaryOp, VectorOp};

/// An instruction. It reads all its arguments before it writes its destination.
#[derive(Debug)]
pub struct Inst<'a> {
    /// What it does.
    pub op: Op,
    /// Where its result goes. A call or a builtin whose result is unused may have none.
    pub dest: Option<Value>,
    /// Its operands.
    pub args: &'a mut [Value],
    /// The Wasm instruction that it came from.
    pub position: Position,
}

impl<'a> Inst<'a> {
    /// Makes it do something else, with the same destination and position.
    pub fn rewrite(&mut self, op: Op, args: &[Value], arena: &'a Bump) {
        self.op = op;
        match std::mem::take(&mut self.args).get_mut(..args.len()) {
            Some(room) => {
                room.copy_from_slice(args);
                self.args = room;
            }
            None => self.args = arena.alloc_slice_copy(args),
        }
    }
}

/// A place in the source, for backtraces and profiles.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize), serde(from = "u64", into = "u64"))]
pub struct Position {
    /// The offset of a Wasm instruction in its module.
    pub offset: u32,
    /// 0 in the compiled function itself; otherwise 1 more than an index into [`super::Function::inlined`].
    pub inlined: u32,
}

/// A position is serialized as one number. Most of what is stored with code is positions, and two fields are much slower
/// to read.
impl From<Position> for u64 {
    fn from(Position { offset, inlined }: Position) -> Self {
        Self::from(inlined) << 32 | Self::from(offset)
    }
}

impl From<u64> for Position {
    #[inline]
    fn from(number: u64) -> Self {
        Self { offset: number as u32, inlined: (number >> 32) as u32 }
    }
}

/// What an instruction does.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Op {
    /// What a tier-0 slot holds on entry: an argument, or part of a patchpoint's state. These lead the entry block.
    Param(u32),
    /// Its argument.
    Copy,
    /// An operation on one value.
    Unary(UnaryOp),
    /// An operation on two values.
    Binary(BinaryOp),
    /// The first argument if the third is not zero, else the second.
    Select,
    /// Reads memory at its argument plus an offset.
    Load(LoadOp, u32),
    /// Writes its second argument to memory at its first plus an offset.
    Store(StoreOp, u32),
    /// Its argument plus a distance below [`crate::layout::NEARBY`], as the address of an access with no offset. The argument has been
    /// accessed. So the sum wraps, and is in bounds, only in a memory of nearly 4 GiB, and native code leaves that case to the handler
    /// of faults. Only native code has it.
    Nearby(i32),
    /// An atomic instruction on this memory. Its arguments are an address, a constant offset and the other operands; the
    /// fence has none.
    Atomic(AtomicOp, u32),
    /// A vector operation, with its lane or 0.
    Vector(VectorOp, u8),
    /// Reads a vector from memory at its argument plus an offset.
    VectorLoad(u32),
    /// Writes its second argument, a vector, to memory at its first plus an offset.
    VectorStore(u32),
    /// An operation of a vectorized loop. Only native code has it.
    Wide(Wide),
    /// The index of the function at its argument in this table if that is one of the instance's own, else -1. That may
    /// also be the answer for an entry that the table has gained by growing. Beyond the table it may trap as a call would. Only native
    /// code has it.
    TableTarget(u32),
    /// The same for the function that its argument refers to.
    ReferenceTarget,
    /// The bare address of its first argument in this far memory. It traps unless as many bytes follow there as its second
    /// says, which is 0 only if that is known. The address is good until the memory may have grown.
    Locate(u32),
    /// A new object, of which only the header is set. All its fields are written before anything else is allocated.
    Allocate {
        /// Its type.
        ty: u32,
        /// Its size, at most [`crate::wasm::LARGEST_INLINE`].
        size: u32,
    },
    /// Reads a field at its first argument, or the element there that its second selects. It checks nothing, so it
    /// must stay behind the checks that come before it.
    Read(Field),
    /// Writes its last argument where [`Op::Read`] would read.
    Write(Field),
    /// Tells the collector that a reference was written where [`Op::Read`] would read. Only native code has it: a write in
    /// bytecode does that too.
    Barrier(Field),
    /// The address of the descriptor of its argument, a reference. Null and the `i31`s share one that fits no cast.
    Header,
    /// The address of this type's descriptor.
    Descriptor(u32),
    /// Traps unless its `i32` argument is zero.
    TrapIf(TrapCode),
    /// Takes as much fuel as its `i64` argument says, and traps if there was less. In bytecode that is a constant below 2³².
    Charge,
    /// Traps if the deadline has passed.
    CheckDeadline,
    /// Reads a global.
    GlobalGet(u32),
    /// Writes a global.
    GlobalSet(u32),
    /// An operation of the runtime.
    Builtin(Builtin),
    /// A call outside any `try`. A single result is its destination; several are taken by [`Op::Result`].
    Call(Callee),
    /// A result of the call just made. These directly follow their `Call`, or lead their `Invoke`'s first successor.
    Result(u32),
    /// Counts a loop turn, and may leave for a higher tier with its arguments as the state. Only profiling bytecode has
    /// it. The number is an index into [`super::Function::patchpoints`].
    Patchpoint(u32),

    /// Goes to the only successor.
    Jump,
    /// Goes to the first successor if its `i32` argument is not zero, else to the second.
    Branch {
        /// The successors are the other way round from the Wasm instruction's, which a profile has to know.
        flipped: bool,
    },
    /// Goes where its argument selects in this entry of [`super::Function::switches`].
    Switch(u32),
    /// A call inside a `try`. It returns to its first successor, and throws to its second, a landing block.
    Invoke(Callee),
    /// Returns its arguments.
    Return,
    /// A call that takes this one's place.
    TailCall(Callee),
    /// Goes on in tier 0, in the frames of this entry of [`super::Function::exits`]. Its arguments fill their slots.
    Exit(u32),
    /// Traps.
    Trap(TrapCode),
}

/// What a call calls.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Callee {
    /// The function with this index, which may be an import.
    Function(u32),
    /// The function in a table at the call's last argument.
    Indirect {
        /// The type that it must have, a canonical one.
        ty: u32,
        /// The table.
        table: u32,
    },
    /// The function that the call's last argument refers to, which is not null.
    Reference {
        /// Its type or a supertype, a canonical one.
        ty: u32,
    },
    /// Throws its one argument, an exception, and never returns.
    Throw,
}

impl Op {
    /// What it reads and writes, and whether it can trap.
    #[inline]
    pub const fn effects(self) -> Effects {
        match self {
            Self::Unary(op) if op.can_trap() => Effects::TRAPS,
            Self::Binary(op) if op.can_trap() => Effects::TRAPS,
            Self::Copy | Self::Unary(_) | Self::Binary(_) | Self::Select | Self::Vector(..) => Effects::empty(),
            Self::Param(_) | Self::Result(_) => Effects::PINNED,
            Self::Load(..) | Self::VectorLoad(_) => Effects::READS_MEMORY.union(Effects::TRAPS),
            Self::Store(..) | Self::VectorStore(_) => Effects::WRITES_MEMORY.union(Effects::TRAPS),
            Self::Wide(wide) => wide.effects(),
            Self::TableTarget(_) => Effects::READS_STORE.union(Effects::TRAPS),
            Self::Locate(_) => Effects::READS_STORE.union(Effects::TRAPS).union(Effects::PINNED),
            Self::Read(Field { part: Part::Memory, .. }) => Effects::READS_MEMORY.union(Effects::PINNED),
            Self::Write(Field { part: Part::Memory, .. }) => Effects::WRITES_MEMORY.union(Effects::PINNED),
            Self::Allocate { .. } | Self::Read(_) => Effects::READS_HEAP.union(Effects::PINNED),
            Self::Write(_) | Self::Barrier(_) => Effects::WRITES_HEAP.union(Effects::PINNED),
            Self::Header | Self::Descriptor(_) | Self::ReferenceTarget | Self::Nearby(_) => Effects::empty(),
            Self::TrapIf(_) | Self::Charge | Self::CheckDeadline => Effects::TRAPS,
            Self::GlobalGet(_) => Effects::READS_GLOBALS,
            Self::GlobalSet(_) => Effects::WRITES_GLOBALS,
            Self::Builtin(builtin) => builtin.effects(),
            Self::Atomic(..) | Self::Call(_) | Self::Invoke(_) | Self::TailCall(_) => Effects::all(),
            Self::Patchpoint(_)
            | Self::Jump
            | Self::Branch { .. }
            | Self::Switch(_)
            | Self::Return
            | Self::Exit(_)
            | Self::Trap(_) => Effects::READS.union(Effects::TRAPS).union(Effects::PINNED),
        }
    }

    /// The type of its result, where the operation alone settles that.
    pub fn result(self) -> Option<Type> {
        match self {
            Self::Unary(op) => Some(op.result()),
            Self::Binary(op) => Some(op.result()),
            Self::Load(op, _) => Some(op.ty()),
            Self::Atomic(op, _) => op.result(),
            Self::Vector(op, _) => Some(op.result()),
            Self::Nearby(_) => Some(Type::I32),
            Self::VectorLoad(_) => Some(Type::V128),
            Self::Locate(_) | Self::Header | Self::Descriptor(_) => Some(Type::I64),
            Self::Allocate { .. } => Some(Type::Ref),
            Self::Read(field) => Some(field.storage.ty()),
            Self::Builtin(builtin) => builtin.kind.result().filter(|&ty| ty != Type::I64),
            _ => None,
        }
    }

    /// Whether it ends a block.
    pub const fn is_terminator(self) -> bool {
        use Op::*;
        matches!(self, Jump | Branch { .. } | Switch(_) | Invoke(_) | Return | TailCall(_) | Exit(_) | Trap(_))
    }
}

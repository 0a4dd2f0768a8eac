//! The instruction set of tier 1.
//!
//! Each variant lists its operands in the order of their words. A *slot* is a byte offset into the frame, and a *target*
//! a signed byte offset from the word that holds it. An *argument* is a slot, or twice a constant plus 1.
//!
//! Three accumulators, for integers, `f32` and `f64`, carry a result to a later instruction without a trip through the
//! frame. An instruction that does not care about types uses the first.

use crate::wasm::{BinaryOp, LoadOp, Storage, StoreOp, UnaryOp, VectorOp};

/// What an instruction does, and where its operands are.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Opcode {
    /// Source, slot. It changes no accumulator.
    Copy(Source),
    /// One word, slot: a constant below 2³².
    CopyNarrow,
    /// Source, sink.
    Unary(UnaryOp, Source, Sink),
    /// The right source, the left source, sink. In the opcode the left is first.
    Binary(BinaryOp, Source, Source, Sink),
    /// The condition, the value if it is false, the value if it is true, sink. In the opcode they are in Wasm's order.
    Select(Source, Source, Source, Sink),
    /// Source, two counts: counts the condition of the select that follows.
    CountChoice(Source),
    /// Address, offset, sink.
    Load(LoadOp, Address, Sink),
    /// Source, address, offset.
    Store(StoreOp, Address, Source),
    /// The number of an [`crate::wasm::AtomicOp`], the memory, the offset in two words, three arguments, slot. The
    /// arguments are its address and its operands, then zeros.
    Atomic,
    /// Two slots, the source first: a copy of a vector.
    CopyVector,
    /// Four words, the lowest first, and a slot.
    VectorConstant,
    /// A slot for each vector operand and an argument for each other, in order; its lane if it has one; a slot.
    Vector(VectorOp),
    /// Address, offset, slot.
    VectorLoad(Address),
    /// Slot, address, offset.
    VectorStore(Address),
    /// The address as an argument, the memory, the reach in two words, sink.
    Locate(Sink),
    /// The type, the size, the first slot that is not in use, slot. It leaves nothing in the accumulators.
    Allocate,
    /// Pointer, sink. A vector goes to a slot.
    Read(Storage, Pointer, Sink),
    /// Source, pointer. A vector comes from a slot.
    Write(Storage, Pointer, Source),
    /// The reference as an argument, sink.
    Header(Sink),
    /// The type, sink.
    Descriptor(Sink),
    /// The test's sources, and the number of a [`crate::wasm::TrapCode`].
    TrapIf(Test),
    /// The global's index, sink.
    GlobalGet {
        /// Whether the global is imported.
        imported: bool,
        /// Where its value goes.
        sink: Sink,
    },
    /// Source, the global's index.
    GlobalSet {
        /// Whether the global is imported.
        imported: bool,
        /// Its new value.
        source: Source,
    },
    /// The index of an imported global that another thread may change, slot.
    GlobalPoll,
    /// Three arguments.
    MemoryCopy,
    /// Three arguments.
    MemoryFill,
    /// The first slot that is not in use, where its operands are gathered; those as [`Arguments::Many`]; the builtin's
    /// kind and two immediates; the slot for its result.
    Builtin,

    /// Target.
    Jump,
    /// The test's sources, target, and two counts if it is counted.
    Branch {
        /// What it tests.
        test: Test,
        /// The outcome on which it jumps.
        when: bool,
        /// Whether it counts its outcomes.
        counted: bool,
    },
    /// Source, the index of the last arm, a target for each arm, and a count for each if it is counted.
    Switch {
        /// The selector.
        source: Source,
        /// Whether the selector may be beyond the last arm, and then stands for that one.
        clamps: bool,
        /// Whether it counts its outcomes.
        counted: bool,
    },
    /// The callee's operands, the slot where its frame begins, the arguments, and the slot where its results go. A
    /// single result is also left in the integer accumulator.
    Call(Callee, Arguments),
    /// As a call, but for the last slot. The arguments are gathered in the outgoing area, then moved down.
    TailCall(Callee),
    /// Returns nothing.
    Return,
    /// Source.
    ReturnOne(Source),
    /// The slot where the results are gathered, then the results as [`Arguments::Many`].
    ReturnMany,
    /// The exception as an argument.
    Throw,
    /// The number of a [`crate::wasm::TrapCode`].
    Trap,

    /// Counts a call.
    CountCall,
    /// The offset of a `loop`, and an index into [`super::Bytecode::patchpoints`]. It counts a turn.
    Patchpoint,
    /// A count, of the instruction that follows.
    Tally,
}

/// Where an operand comes from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Source {
    /// One word: a slot.
    Slot,
    /// No word: the accumulator for its type.
    Accumulator,
    /// The bits: one word for a type of 32 bits, else two, the low first.
    Immediate,
}

/// Where a result goes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Sink {
    /// One word: a slot. The accumulator gets it too.
    Slot,
    /// No word: only the accumulator.
    Accumulator,
}

/// The address of a load or a store, before its offset.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Address {
    /// One source.
    Plain(Source),
    /// The sum of two, which wraps: the right's words, then the left's.
    Sum(Source, Source),
}

/// The place of a read or a write.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Pointer {
    /// The base, an offset.
    Field(Source),
    /// The index, the base, an offset. In the opcode the base is first.
    Element(Source, Source),
}

/// The condition of a branch.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Test {
    /// That an `i32` is not zero.
    Value(Source),
    /// That the result of a comparison or of `I32And` is not zero: the right source's words, then the left's.
    Binary(BinaryOp, Source, Source),
}

/// What a call calls.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Callee {
    /// The index of a function of this module.
    Own,
    /// The index of an imported function.
    Import,
    /// The index as an argument, the table, the type, and the counts if it is counted.
    Indirect {
        /// Whether it counts its targets.
        counted: bool,
    },
    /// The reference as an argument, and the counts if it is counted.
    Reference {
        /// Whether it counts its targets.
        counted: bool,
    },
}

/// A list of arguments.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Arguments {
    /// This many, at most [`Arguments::MOST_FIXED`].
    Fixed(u8),
    /// Their number, then that many.
    Many,
}

impl Arguments {
    /// The most arguments for which a call has a handler of its own.
    pub const MOST_FIXED: u8 = 5;
}

impl Opcode {
    /// The same instruction with its result only in the accumulator, if it has such a form.
    pub(super) fn without_slot(mut self) -> Option<Self> {
        use Opcode::*;
        let sink = match &mut self {
            Unary(.., sink) | Binary(.., sink) | Select(.., sink) | Load(.., sink) | GlobalGet { sink, .. } => sink,
            Locate(sink) | Read(.., sink) | Header(sink) | Descriptor(sink) => sink,
            _ => return None,
        };
        *sink = Sink::Accumulator;
        Some(self)
    }
}

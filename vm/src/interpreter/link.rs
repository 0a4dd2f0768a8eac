//! Makes bytecode runnable, by giving each instruction its handler.

use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use patchpoint_optimizer::Profile;
use patchpoint_optimizer::StackMaps;
use patchpoint_optimizer::bytecode::{
    Address, Arguments, Bytecode, COUNTED_TARGETS, Callee, Cells, Counted, Counters, HANDLER_WORDS, Location, Opcode,
    Pointer, Sink, Source, Test,
};
use patchpoint_optimizer::wasm::{self, BinaryOp};

use super::machine::{EntryPoint, Handler, handler, handler_words};
use super::operands::{Accumulator, Immediate, Narrow, OnlySlot, Slot, Sum};
use super::{calls, compute, control, objects, sequences, vectors};
use crate::tiering::SourceMap;

/// A function in tier 1.
pub(crate) struct LinkedBytecode {
    /// Atomic, since the counts among them change while other threads run the code.
    words: Box<[AtomicU32]>,
    pub map: SourceMap,
    pub stack_maps: StackMaps,
    counters: Vec<Counters>,
    patchpoints: Vec<Vec<(u32, Location)>>,
    cells: Vec<Cells>,
    /// In code that counts its instructions, where each count is.
    tallies: Vec<(usize, Opcode)>,
}

/// Linked bytecode whose handlers are distances from [`handler_base`].
#[cfg(native)]
pub(crate) struct PortableBytecode {
    pub words: Vec<u32>,
    pub sites: Vec<(u32, patchpoint_optimizer::ir::Position)>,
    pub landings: Vec<(u32, u32)>,
    pub inlined: Vec<patchpoint_optimizer::ir::InlinedCall>,
    pub stack_maps: StackMaps,
    pub counters: Vec<Counters>,
    pub patchpoints: Vec<Vec<(u32, Location)>>,
}

/// An address that moves with the handlers from one process to the next.
#[cfg(native)]
fn handler_base() -> u64 {
    crate::native::interpreter_stub() as u64
}

#[cfg(native)]
fn move_handlers(words: &mut [u32], sites: &[(u32, patchpoint_optimizer::ir::Position)], distance: u64) {
    for &(at, _) in sites {
        let [low, high] = words[at as usize / size_of::<u32>()..].first_chunk_mut().expect("a site is an instruction");
        let moved = (u64::from(*high) << 32 | u64::from(*low)).wrapping_add(distance);
        (*low, *high) = (moved as u32, (moved >> 32) as u32);
    }
}

impl Drop for LinkedBytecode {
    fn drop(&mut self) {
        let counts = self.tallies.iter().map(|&(at, opcode)| format!("{} {opcode:?};", self.words[at].load(Relaxed)));
        tracing::trace!(target: "patchpoint::executed", instructions = %counts.collect::<String>());
    }
}

impl LinkedBytecode {
    pub fn new(code: Bytecode, joins_sequences: bool) -> Self {
        let Bytecode { mut words, instructions, landings, counters, patchpoints, cells, stack_maps, inlined } = code;
        let opcodes: Vec<Opcode> = instructions.iter().map(|&(_, opcode, _)| opcode).collect();
        let mut joined = sequences::choose(if joins_sequences { &opcodes } else { &[] });
        for &(at, opcode, _) in &instructions {
            let handler = joined.next().flatten().unwrap_or_else(|| handler_of(opcode));
            words[at as usize..][..HANDLER_WORDS].copy_from_slice(&handler_words(handler));
        }
        let tallies = instructions.array_windows().filter(|[(_, opcode, _), _]| *opcode == Opcode::Tally);
        let tallies = tallies.map(|[(at, ..), (_, opcode, _)]| (*at as usize + HANDLER_WORDS, *opcode)).collect();
        let words: Box<[AtomicU32]> = words.into_iter().map(AtomicU32::new).collect();
        let bytes = |word: u32| word * size_of::<u32>() as u32;
        let map = SourceMap {
            start: words.as_ptr().addr(),
            length: size_of_val(&*words),
            sites: instructions.iter().map(|&(at, _, position)| (bytes(at), position)).collect(),
            landings: landings.iter().map(|&(call, landing)| (bytes(call), bytes(landing))).collect(),
            inlined,
        };
        Self { words, map, stack_maps, counters, patchpoints, cells, tallies }
    }

    /// The code, before it has run, in a form that another process of this build can use. Code that allocates as it leaves
    /// has none.
    #[cfg(native)]
    pub fn to_portable(&self) -> Option<PortableBytecode> {
        let mut words: Vec<u32> = self.words.iter().map(|word| word.load(Relaxed)).collect();
        move_handlers(&mut words, &self.map.sites, handler_base().wrapping_neg());
        let is_plain = self.tallies.is_empty() && self.cells.iter().all(|cells| cells.removed.is_empty());
        is_plain.then(|| PortableBytecode {
            words,
            sites: self.map.sites.clone(),
            landings: self.map.landings.clone(),
            inlined: self.map.inlined.clone(),
            stack_maps: self.stack_maps.clone(),
            counters: self.counters.clone(),
            patchpoints: self.patchpoints.clone(),
        })
    }

    /// # Safety
    /// [`LinkedBytecode::to_portable`] must have given `code`, in this build and for this function.
    #[cfg(native)]
    pub unsafe fn from_portable(code: PortableBytecode) -> Self {
        let PortableBytecode { mut words, sites, landings, inlined, stack_maps, counters, patchpoints } = code;
        move_handlers(&mut words, &sites, handler_base());
        let words: Box<[AtomicU32]> = words.into_iter().map(AtomicU32::new).collect();
        let map = SourceMap { start: words.as_ptr().addr(), length: size_of_val(&*words), sites, landings, inlined };
        let cells = vec![Cells { removed: Vec::new(), fields: Vec::new() }; patchpoints.len()];
        Self { words, map, stack_maps, counters, patchpoints, cells, tallies: Vec::new() }
    }

    /// Whether the log wants to know how often each instruction ran, which code tells as it is dropped.
    pub fn is_watched() -> bool {
        tracing::enabled!(target: "patchpoint::executed", tracing::Level::TRACE)
    }

    pub fn entry(&self) -> EntryPoint {
        // SAFETY: the back end made these words, and a function keeps every version of its code as long as it lives.
        unsafe { EntryPoint::new(self.words.as_ptr().cast()) }
    }

    /// The state at one of its patchpoints.
    pub fn state(&self, patchpoint: u32) -> (&[(u32, Location)], &Cells) {
        (&self.patchpoints[patchpoint as usize], &self.cells[patchpoint as usize])
    }

    /// Adds what it has counted for the instructions at these offsets.
    pub fn add_counts(&self, offsets: std::ops::Range<u32>, profile: &mut Profile) {
        let first = self.counters.partition_point(|counters| counters.offset < offsets.start);
        for &Counters { offset, at, kind } in self.counters[first..].iter().take_while(|c| c.offset < offsets.end) {
            let words = &self.words[at as usize..][..kind.words()];
            let counts = words.iter().map(|word| word.load(Relaxed));
            match kind {
                Counted::Branch { jumps_when: false } => profile.add_outcomes(offset, counts.rev()),
                Counted::Branch { .. } | Counted::Switch(_) => profile.add_outcomes(offset, counts),
                Counted::Targets => {
                    let pairs = words.chunks_exact(2).map(|pair| (pair[0].load(Relaxed), pair[1].load(Relaxed)));
                    let others = (Profile::OTHER, words[2 * COUNTED_TARGETS].load(Relaxed));
                    for (function, count) in pairs.chain([others]).filter(|&(_, count)| count > 0) {
                        profile.add_target(offset, function, count);
                    }
                }
            }
        }
    }
}

/// Turns values into types, one after another, so that a handler is made for each choice of them.
/// `choose!([a => A: Source(Slot Immediate), b => B: flag] ...)` evaluates `...` with `A` and `B` named for `a` and `b`.
macro_rules! choose {
    ([] $result:expr) => { $result };
    ([$value:expr => $name:ident: flag $(, $($rest:tt)*)?] $result:expr) => {
        if $value {
            const $name: bool = true;
            choose!([$($($rest)*)?] $result)
        } else {
            const $name: bool = false;
            choose!([$($($rest)*)?] $result)
        }
    };
    ([$value:expr => $name:ident: $kind:ident($($place:ident)*) $(, $($rest:tt)*)?] $result:expr) => {
        choose!(@cases $value, $name, { $($kind::$place => $place),* } [$($($rest)*)?] $result)
    };
    ([$value:expr => $name:ident: $cases:tt $(, $($rest:tt)*)?] $result:expr) => {
        choose!(@cases $value, $name, $cases [$($($rest)*)?] $result)
    };
    (@cases $value:expr, $name:ident, { $($case:pat => $ty:ty),* $(,)? } $rest:tt $result:expr) => {
        match $value {
            $($case => {
                type $name = $ty;
                choose!($rest $result)
            })*
            #[allow(unreachable_patterns)]
            _ => unreachable!("the back end selects no such operand"),
        }
    };
}

/// Chooses the type for an address.
macro_rules! choose_address {
    ($address:expr => $name:ident, $($rest:tt)*) => {
        choose!(@cases $address, $name, {
            Address::Plain(Source::Slot) => Slot,
            Address::Plain(Source::Accumulator) => Accumulator,
            Address::Plain(Source::Immediate) => Immediate,
            Address::Sum(Source::Slot, Source::Slot) => Sum<Slot, Slot>,
            Address::Sum(Source::Slot, Source::Immediate) => Sum<Slot, Immediate>,
            Address::Sum(Source::Accumulator, Source::Slot) => Sum<Accumulator, Slot>,
            Address::Sum(Source::Accumulator, Source::Immediate) => Sum<Accumulator, Immediate>,
        } $($rest)*)
    };
}

/// Chooses the type for the place of a read or a write.
macro_rules! choose_pointer {
    ($pointer:expr => $name:ident, $($rest:tt)*) => {
        choose!(@cases $pointer, $name, {
            Pointer::Field(Source::Slot) => objects::Offset<Slot>,
            Pointer::Field(Source::Accumulator) => objects::Offset<Accumulator>,
            Pointer::Element(Source::Slot, Source::Slot) => objects::Indexed<Slot, Slot>,
            Pointer::Element(Source::Slot, Source::Accumulator) => objects::Indexed<Slot, Accumulator>,
            Pointer::Element(Source::Accumulator, Source::Slot) => objects::Indexed<Accumulator, Slot>,
        } $($rest)*)
    };
}

/// Chooses the type for a callee.
macro_rules! choose_callee {
    ($callee:expr => $name:ident, $($rest:tt)*) => {
        choose!(@cases $callee, $name, {
            Callee::Own => calls::Own,
            Callee::Import => calls::Import,
            Callee::Indirect { counted: false } => calls::Indirect<false>,
            Callee::Indirect { counted: true } => calls::Indirect<true>,
            Callee::Reference { counted: false } => calls::Reference<false>,
            Callee::Reference { counted: true } => calls::Reference<true>,
        } $($rest)*)
    };
}

fn handler_of(opcode: Opcode) -> Handler {
    match opcode {
        Opcode::Copy(source) => {
            choose!([source => S: Source(Slot Accumulator Immediate)] handler::<compute::Copy<S, OnlySlot>>())
        }
        Opcode::CopyNarrow => handler::<compute::Copy<Narrow, OnlySlot>>(),
        Opcode::Unary(op, source, sink) => op.visit(Form((source, sink))),
        Opcode::Binary(op, left, right, sink) => op.visit(Form((left, right, sink))),
        Opcode::Select(then, otherwise, condition, sink) => choose!([
            then => T: Source(Slot Accumulator Immediate),
            otherwise => O: Source(Slot Accumulator Immediate),
            condition => C: Source(Slot Accumulator),
            sink => D: Sink(Slot Accumulator)
        ] handler::<compute::Select<T, O, C, D>>()),
        Opcode::CountChoice(source) => {
            choose!([source => S: Source(Slot Accumulator)] handler::<control::CountChoice<S>>())
        }
        Opcode::Load(op, address, sink) => op.visit(Form((address, sink))),
        Opcode::Store(op, address, source) => op.visit(Form((address, source))),
        Opcode::Atomic => handler::<objects::Atomic>(),
        Opcode::CopyVector => handler::<vectors::Copy>(),
        Opcode::VectorConstant => handler::<vectors::Constant>(),
        Opcode::Vector(op) => vectors::handler_of(op),
        Opcode::VectorLoad(address) => choose_address!(address => A, [] handler::<vectors::Load<A>>()),
        Opcode::VectorStore(address) => choose_address!(address => A, [] handler::<vectors::Store<A>>()),
        Opcode::Locate(sink) => choose!([sink => D: Sink(Slot Accumulator)] handler::<objects::Locate<D>>()),
        Opcode::Allocate => handler::<objects::Allocate>(),
        Opcode::Read(storage, pointer, sink) => {
            choose_pointer!(pointer => P, [sink => D: Sink(Slot Accumulator)] objects::reader::<P, D>(storage))
        }
        Opcode::Write(storage, pointer, source) => choose_pointer!(pointer => P, [
            source => S: Source(Slot Accumulator Immediate)
        ] objects::writer::<P, S>(storage)),
        Opcode::Header(sink) => choose!([sink => D: Sink(Slot Accumulator)] handler::<objects::Header<D>>()),
        Opcode::Descriptor(sink) => choose!([sink => D: Sink(Slot Accumulator)] handler::<objects::Descriptor<D>>()),
        Opcode::TrapIf(Test::Value(source)) => {
            choose!([source => S: Source(Slot Accumulator)] handler::<control::TrapIf<control::NotZero<S>>>())
        }
        Opcode::TrapIf(Test::Binary(op, left, right)) => op.visit(Form((left, right))),
        Opcode::GlobalGet { imported, sink } => {
            choose!([imported => I: flag, sink => D: Sink(Slot Accumulator)] handler::<compute::GlobalGet<D, I>>())
        }
        Opcode::GlobalSet { imported, source } => choose!([
            imported => I: flag, source => S: Source(Slot Accumulator Immediate)
        ] handler::<compute::GlobalSet<S, I>>()),
        Opcode::GlobalPoll => handler::<compute::GlobalPoll>(),
        Opcode::MemoryCopy => handler::<compute::MemoryCopy>(),
        Opcode::MemoryFill => handler::<compute::MemoryFill>(),
        Opcode::Builtin => handler::<compute::Builtin>(),

        Opcode::Jump => handler::<control::Jump>(),
        Opcode::Branch { test: Test::Value(source), when, counted } => choose!([
            source => S: Source(Slot Accumulator), when => W: flag, counted => C: flag
        ] handler::<control::Branch<control::NotZero<S>, W, C>>()),
        Opcode::Branch { test: Test::Binary(op, left, right), when, counted } => {
            op.visit(Form((left, right, when, counted)))
        }
        Opcode::Switch { source, clamps, counted } => choose!([
            source => S: Source(Slot Accumulator), clamps => L: flag, counted => C: flag
        ] handler::<control::Switch<S, L, C>>()),
        Opcode::Call(callee, arguments) => choose_callee!(callee => C, [arguments => A: {
            Arguments::Fixed(0) => calls::Fixed<0>,
            Arguments::Fixed(1) => calls::Fixed<1>,
            Arguments::Fixed(2) => calls::Fixed<2>,
            Arguments::Fixed(3) => calls::Fixed<3>,
            Arguments::Fixed(4) => calls::Fixed<4>,
            Arguments::Fixed(5) => calls::Fixed<5>,
            Arguments::Many => calls::Many,
        }] handler::<calls::Call<C, A>>()),
        Opcode::TailCall(callee) => choose_callee!(callee => C, [] handler::<calls::TailCall<C, calls::Many>>()),
        Opcode::Return => handler::<calls::Return>(),
        Opcode::ReturnOne(source) => {
            choose!([source => S: Source(Slot Accumulator Immediate)] handler::<calls::ReturnOne<S>>())
        }
        Opcode::ReturnMany => handler::<calls::ReturnMany<calls::Many>>(),
        Opcode::Throw => handler::<control::Throw>(),
        Opcode::Trap => handler::<control::Raise>(),

        Opcode::Tally => handler::<control::Tally>(),
        Opcode::CountCall => handler::<control::CountCall<true>>(),
        Opcode::Patchpoint => handler::<control::Patchpoint<true>>(),
    }
}

/// The places of an operation's operands. It visits the operation to find its handler.
struct Form<Places>(Places);

impl wasm::UnaryVisitor for Form<(Source, Sink)> {
    type Output = Handler;
    fn visit<O: wasm::Unary>(self) -> Handler {
        let (source, sink) = self.0;
        choose!([
            source => S: Source(Slot Accumulator), sink => D: Sink(Slot Accumulator)
        ] handler::<compute::Unary<O, S, D>>())
    }
}

impl wasm::BinaryVisitor for Form<(Source, Source, Sink)> {
    type Output = Handler;
    fn visit<O: wasm::Binary>(self) -> Handler {
        let (left, right, sink) = self.0;
        if const { O::OP.swapped().is_none() } {
            if left == Source::Immediate {
                return choose!([
                    right => R: Source(Slot Accumulator), sink => D: Sink(Slot Accumulator)
                ] handler::<compute::Binary<O, Immediate, R, D>>());
            }
            if right == Source::Accumulator {
                return choose!([
                    left => L: Source(Slot), sink => D: Sink(Slot Accumulator)
                ] handler::<compute::Binary<O, L, Accumulator, D>>());
            }
        }
        choose!([
            left => L: Source(Slot Accumulator), right => R: Source(Slot Immediate), sink => D: Sink(Slot Accumulator)
        ] handler::<compute::Binary<O, L, R, D>>())
    }
}

impl wasm::BinaryVisitor for Form<(Source, Source, bool, bool)> {
    type Output = Handler;
    fn visit<O: wasm::Binary>(self) -> Handler {
        let (left, right, when, counted) = self.0;
        if const { O::OP.negated().is_some() } {
            assert!(when, "the back end negates the tests that it can");
            choose!([
                left => L: Source(Slot Accumulator), right => R: Source(Slot Immediate), counted => C: flag
            ] handler::<control::Branch<control::Compare<O, L, R>, true, C>>())
        } else if const { O::OP.is_test() || matches!(O::OP, BinaryOp::I32And) } {
            choose!([
                left => L: Source(Slot Accumulator), right => R: Source(Slot Immediate), when => W: flag, counted => C: flag
            ] handler::<control::Branch<control::Compare<O, L, R>, W, C>>())
        } else {
            unreachable!("the back end fuses no other operation into a branch")
        }
    }
}

impl wasm::BinaryVisitor for Form<(Source, Source)> {
    type Output = Handler;
    fn visit<O: wasm::Binary>(self) -> Handler {
        let (left, right) = self.0;
        if const { O::OP.negated().is_some() } {
            choose!([
                left => L: Source(Slot Accumulator), right => R: Source(Slot Immediate)
            ] handler::<control::TrapIf<control::Compare<O, L, R>>>())
        } else {
            unreachable!("the back end fuses no other operation into a check")
        }
    }
}

impl wasm::LoadVisitor for Form<(Address, Sink)> {
    type Output = Handler;
    fn visit<O: wasm::Load>(self) -> Handler {
        let (address, sink) = self.0;
        choose_address!(address => A, [sink => D: Sink(Slot Accumulator)] handler::<compute::Load<O, A, D>>())
    }
}

impl wasm::StoreVisitor for Form<(Address, Source)> {
    type Output = Handler;
    fn visit<O: wasm::Store>(self) -> Handler {
        let (address, source) = self.0;
        choose_address!(address => A, [source => S: Source(Slot Accumulator Immediate)] handler::<compute::Store<O, A, S>>())
    }
}

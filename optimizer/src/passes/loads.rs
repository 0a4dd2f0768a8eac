//! Load elimination: a load, a read or a `global.get` takes the value that an earlier one read, or that a store left there.
//!
//! The writes on the way to an instruction form a chain, and an earlier value is still good if every write since is
//! known to lie elsewhere. Two addresses are compared by their base, and in SSA by their [ranges](Addresses). A join takes over the writes of
//! all its arms, and a loop's header counts as a write to all that the loop may write. The earlier access did not trap, and memory never
//! shrinks, so neither can this. Two fields may be one if they are alike in kind, storage and offset.
//!
//! Part of the walk. Keeps the edges.

use hashbrown::HashMap;

use super::Context;
use super::walk::{Time, Visitor, Walk};
use crate::analysis::{Addresses, Loops};
use crate::ir::{Block, Effects, Function, IdVec, Inst, Location, Op, Value, id};
use crate::wasm::{BinaryOp, BuiltinKind, Field, LoadOp, ModuleInfo, Storage, Type, UnaryOp};

/// A load looks past at most this many writes.
const MOST_WRITES: usize = 16;

id! {
    /// A link in a chain of writes.
    Write, "write"
}

/// The writes that have a chain of their own.
const SPACES: [Effects; 3] = [Effects::WRITES_MEMORY, Effects::WRITES_GLOBALS, Effects::WRITES_HEAP];

/// The last write in each of [`SPACES`].
type Latest = [Write; SPACES.len()];

pub(super) struct Loads<'m> {
    module: &'m ModuleInfo,
    contents: HashMap<Location, Content>,
    addresses: Addresses,
    /// What each write changed and the write before it; `None` if it may have changed anything.
    writes: IdVec<Write, Option<(Location, Write)>>,
    latest: Latest,
    latest_at_end: IdVec<Block, Latest>,
    loop_writes: HashMap<Block, LoopWrites>,
}

/// What a loop writes in each of [`SPACES`]; `None` if that may be anything.
type LoopWrites = [Option<Vec<Location>>; SPACES.len()];

/// What a location was last seen to hold.
#[derive(Clone, Copy)]
struct Content {
    value: Value,
    /// The load that gave `value`; `None` if the location holds its low bytes.
    loaded_by: Option<LoadOp>,
    latest: Write,
    block: Block,
    /// When the address was read, and when the value was there.
    read: Time,
    written: Time,
}

impl Visitor for Loads<'_> {
    fn enter(&mut self, walk: &mut Walk, block: Block) {
        let preds = &walk.function.blocks[block].preds;
        if let [only] = preds[..] {
            self.latest = self.latest_at_end[only.block];
            return;
        }
        for space in 0..SPACES.len() {
            let mut incoming =
                preds.iter().map(|edge| (edge.block < block).then(|| self.latest_at_end[edge.block][space]));
            let agreed = incoming.next().flatten().filter(|&first| incoming.all(|other| other == Some(first)));
            self.latest[space] = agreed
                .or_else(|| self.join(walk, space))
                .or_else(|| self.turn(walk, space))
                .unwrap_or_else(|| self.writes.add(None));
        }
    }

    #[inline]
    fn visit<'a>(&mut self, walk: &mut Walk<'_, 'a>, inst: &mut Inst<'a>) {
        self.note_length(walk, inst);
        self.addresses.note(inst, &walk.function.values);
        if let Some(location) = inst.location(&walk.function.values) {
            return self.access(walk, inst, location);
        }
        let effects = inst.op.effects();
        if effects.intersects(Effects::WRITES) {
            let unknown = self.writes.add(None);
            let changed = self.latest.iter_mut().zip(SPACES).filter(|&(_, writes)| effects.contains(writes));
            changed.for_each(|(latest, _)| *latest = unknown);
        }
        if inst.op.is_terminator() {
            self.latest_at_end[walk.block()] = self.latest;
        }
    }
}

impl<'m> Loads<'m> {
    pub fn new(function: &Function, context: &Context<'m>) -> Self {
        let mut writes = IdVec::with_capacity(function.values.count() / 2);
        let start = writes.add(None);
        Self {
            module: context.job.program.module(),
            contents: HashMap::with_capacity(function.values.count() / 4),
            addresses: Addresses::default(),
            writes,
            latest: [start; _],
            loop_writes: loop_writes(function, context),
            latest_at_end: function.block_table([start; _]),
        }
    }

    /// An array that the runtime makes, or that is in a constant global, has a length that need not be read.
    #[inline]
    fn note_length(&mut self, walk: &mut Walk, inst: &Inst) {
        let value = match inst.op {
            Op::Builtin(new) if new.kind == BuiltinKind::New && self.module.shape(new.first).is_array() => inst.args[0],
            Op::GlobalGet(word) => {
                let Some(Some(length)) = self.module.object_global(word) else { return };
                walk.function.values.constant(Type::I32, length.into())
            }
            _ => return,
        };
        let Some(base) = inst.dest else { return };
        let (latest, block, read, written) = (self.latest[2], walk.block(), walk.next(), walk.now());
        let content = Content { value, loaded_by: None, latest, block, read, written };
        self.contents.insert(Location::Heap { base, index: None, field: Field::LENGTH }, content);
    }

    /// A chain with the writes in the loop that a block heads, if those are few and all known.
    fn turn(&mut self, walk: &Walk, space: usize) -> Option<Write> {
        let header = walk.block();
        let written = self.loop_writes.get(&header)?[space].as_ref()?;
        let mut entrances = walk.function.blocks[header].preds.iter().filter(|edge| edge.block < header);
        let entrance = entrances.next().filter(|edge| entrances.all(|other| other.block == edge.block))?;
        let before = self.latest_at_end[entrance.block][space];
        Some(written.iter().fold(before, |earlier, &location| self.writes.add(Some((location, earlier)))))
    }

    /// A chain with the writes on every way from the dominator of a join, if those are few and all known.
    fn join(&mut self, walk: &Walk, space: usize) -> Option<Write> {
        let (block, fork) = (walk.block(), self.latest_at_end[walk.dominator()?][space]);
        let (mut joined, mut room) = (fork, MOST_WRITES);
        for edge in &walk.function.blocks[block].preds {
            let mut write = (edge.block < block).then(|| self.latest_at_end[edge.block][space])?;
            while write != fork {
                let (location, earlier) = self.writes[write]?;
                (joined, write, room) = (self.writes.add(Some((location, joined))), earlier, room.checked_sub(1)?);
            }
        }
        Some(joined)
    }

    fn access<'a>(&mut self, walk: &mut Walk<'_, 'a>, inst: &mut Inst<'a>, location: Location) {
        let space = match location {
            Location::Memory { .. } => 0,
            Location::Global(_) => 1,
            Location::Heap { .. } => 2,
        };
        let loaded_by = match inst.op {
            Op::Load(op, _) => Some(op),
            Op::Read(field) if field.storage == Storage::I8 => Some(LoadOp::I32Load8U),
            Op::Read(field) if field.storage == Storage::I16 => Some(LoadOp::I32Load16U),
            _ => None,
        };
        let (value, written) = match inst.dest {
            Some(dest) => {
                let known = self.contents.get(&location).filter(|known| self.is_good(walk, location, known, space));
                if known.is_some_and(|known| forward(walk, inst, known, loaded_by)) {
                    return;
                }
                (dest, walk.next())
            }
            None => {
                if !location.is_fixed() {
                    self.latest[space] = self.writes.add(Some((location, self.latest[space])));
                }
                (inst.args[inst.args.len() - 1], walk.now())
            }
        };
        let (latest, block) = (self.latest[space], walk.block());
        self.contents.insert(location, Content { value, loaded_by, latest, block, read: walk.now(), written });
    }

    fn is_good(&self, walk: &Walk, location: Location, known: &Content, space: usize) -> bool {
        let earlier = |&write: &Write| {
            let (written, earlier) = self.writes[write]?;
            let is_apart = || self.addresses.are_apart(written, location, &walk.function.values);
            (!written.may_overlap(location, self.module) || is_apart()).then_some(earlier)
        };
        let mut writes = std::iter::successors(Some(self.latest[space]), earlier).take(MOST_WRITES);
        walk.sees(known.block)
            && walk.holds(known.value, known.written)
            && location.base().into_iter().chain(location.index()).all(|value| walk.is_unchanged(value, known.read))
            && (location.is_fixed() || writes.any(|write| write == known.latest))
    }
}

/// What each innermost loop writes, by its header. A place that was seen before the loop has an address that is the same in
/// every turn, and so has a write that shares its base or its root.
fn loop_writes(function: &Function, context: &Context) -> HashMap<Block, LoopWrites> {
    let mut found = HashMap::new();
    if !(context.in_ssa && function.has_cycles()) {
        return found;
    }
    let loops = Loops::new(function);
    for (block, data) in function.blocks.entries() {
        let Some(id) = loops.innermost(block).filter(|&id| loops[id].is_reducible) else { continue };
        let writes: &mut LoopWrites = found.entry(loops[id].header).or_insert([const { Some(Vec::new()) }; _]);
        for inst in &data.insts {
            for (space, _) in writes.iter_mut().zip(SPACES).filter(|&(_, flag)| inst.op.effects().contains(flag)) {
                match (space.as_mut(), inst.location(&function.values)) {
                    (Some(list), Some(location)) if list.len() < MOST_WRITES / 2 => list.push(location),
                    _ => *space = None,
                }
            }
        }
    }
    loops.ids().filter_map(|id| loops[id].parent).for_each(|outer| _ = found.remove(&loops[outer].header));
    found
}

/// Makes a read compute its result from what is known, if one instruction can. Tells whether it did.
fn forward<'a>(walk: &mut Walk<'_, 'a>, inst: &mut Inst<'a>, known: &Content, load: Option<LoadOp>) -> bool {
    use {Type::*, UnaryOp::*};
    let (values, arena) = (&mut walk.function.values, walk.function.arena);
    let Some(load) = load.filter(|&load| known.loaded_by != Some(load)) else {
        inst.rewrite(Op::Copy, &[known.value], arena);
        return true;
    };
    let op = match (values[known.value].ty, load.ty(), load.width(), load.is_signed()) {
        (I32, I32, 4, _) | (I64, I64, 8, _) | (F32, F32, ..) | (F64, F64, ..) => Op::Copy,
        (I32, I32, _, false) => Op::Binary(BinaryOp::I32And),
        (I64, I64, _, false) => Op::Binary(BinaryOp::I64And),
        (I32, I32, 1, true) => Op::Unary(I32Extend8S),
        (I32, I32, 2, true) => Op::Unary(I32Extend16S),
        (I64, I64, 1, true) => Op::Unary(I64Extend8S),
        (I64, I64, 2, true) => Op::Unary(I64Extend16S),
        (I64, I64, 4, true) => Op::Unary(I64Extend32S),
        (I32, I64, 4, true) => Op::Unary(I64ExtendI32S),
        (I32, I64, 4, false) => Op::Unary(I64ExtendI32U),
        (I64, I32, 4, _) => Op::Unary(I32WrapI64),
        (F32, I32, ..) => Op::Unary(I32ReinterpretF32),
        (F64, I64, ..) => Op::Unary(I64ReinterpretF64),
        (I32, F32, ..) => Op::Unary(F32ReinterpretI32),
        (I64, F64, ..) => Op::Unary(F64ReinterpretI64),
        _ => return false,
    };
    match op {
        Op::Binary(_) => {
            inst.rewrite(op, &[known.value, values.constant(load.ty(), (1 << (8 * load.width())) - 1)], arena)
        }
        _ => inst.rewrite(op, &[known.value], arena),
    }
    true
}

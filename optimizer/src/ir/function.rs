//! Functions, blocks and the edges between them.

use std::collections::BTreeSet;

use bumpalo::Bump;
use bumpalo::collections::Vec as ArenaVec;

use hashbrown::HashMap;

use super::{Continuation, Effects, ExitFrame, FrameSlot, Id, IdVec, Inst, Op, Position, Value, Values, Verdict, id};

id! {
    /// A basic block.
    pub Block, "b"
}

impl Block {
    /// The block where a function starts. No edge leads to it.
    pub const ENTRY: Self = Self(std::num::NonZeroU32::MIN);
}

/// A new block has room for this many edges each way, which is all that most need.
const USUAL_EDGES: usize = 2;

/// An arena starts with room for a function of ordinary size, which spares it several rounds of doubling.
const FIRST_ARENA_BYTES: usize = 16_000;

/// An arena for one compilation.
pub fn arena() -> Bump {
    Bump::with_capacity(FIRST_ARENA_BYTES)
}

/// A function being compiled. Its instructions live in the arena of that compilation.
pub struct Function<'a> {
    /// The arena.
    pub arena: &'a Bump,
    /// Its index in its module.
    pub index: u32,
    /// Where it is entered.
    pub entry: EnteredAt,
    /// How many tier-0 slots its locals take, parameters included. The slots after them hold operands.
    pub locals: u32,
    /// Its values.
    pub values: Values,
    /// Its blocks. Between passes all are reachable and numbered in reverse postorder: see [`crate::analysis::order`].
    pub blocks: IdVec<Block, BlockData<'a>>,
    /// For each [`Op::Switch`], the position among its block's successors of each `br_table` arm, the default last.
    pub switches: Vec<Vec<u32>>,
    /// The entries of `switches` whose argument is never beyond the last arm, and so needs no clamp.
    pub bounded_switches: BTreeSet<u32>,
    /// What each [`Op::Patchpoint`] stands for.
    pub patchpoints: Vec<Patchpoint>,
    /// The frames of each [`Op::Exit`], the outermost first.
    pub exits: Vec<&'a [ExitFrame<'a>]>,
    /// Those of the calls where a callee with exits can be inlined. They hold only until inlining is done.
    pub continuations: HashMap<Position, Continuation<'a>>,
    /// The calls that were inlined.
    pub inlined: Vec<InlinedCall>,
    /// If it is entered at a patchpoint, the frame in linear memory that the call has made by then.
    pub shadow_frame: Option<ShadowFrame>,
    /// What the vectorizer did with each innermost loop, by the first instruction of that.
    pub verdicts: Vec<(Position, Verdict)>,
    /// What became of each slot of its shadow frame, if somebody is watching.
    pub frame_slots: Vec<FrameSlot>,
    /// Whether it is in the looser form that instruction selection takes: see [`crate::analysis::check`].
    pub is_lowered: bool,
}

/// Where compiled code is entered.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum EnteredAt {
    /// By a call, with the function's arguments.
    Call,
    /// At the patchpoint of the `loop` at this offset, with the locals and operands in their tier-0 slots.
    Patchpoint(u32),
}

/// A frame in linear memory whose base is in a local.
#[derive(Clone, Copy, Debug)]
pub struct ShadowFrame {
    /// The local's tier-0 slot.
    pub slot: u32,
    /// How many bytes from the base on are known to be in bounds.
    pub reached: u32,
}

/// A basic block.
pub struct BlockData<'a> {
    /// Its phis, which all take effect at once.
    pub phis: ArenaVec<'a, Phi<'a>>,
    /// Its instructions. The last, and no other, is a terminator.
    pub insts: ArenaVec<'a, Inst<'a>>,
    /// The edges that come in. Two of them may come from one block.
    pub preds: ArenaVec<'a, Edge>,
    /// The edges that go out, in the order that the terminator gives meaning to.
    pub succs: ArenaVec<'a, Successor>,
    /// Where it belongs among the other blocks: ordering keeps lower ranks first where it has the choice.
    pub rank: u32,
    /// Whether exceptions land here. Then every edge that comes in is the second of an [`Op::Invoke`], and no phi has
    /// arguments.
    pub is_landing: bool,
}

/// An edge, seen from the block that it leads to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Edge {
    /// Where it comes from.
    pub block: Block,
    /// Its position among that block's successors.
    pub index: u32,
}

/// An edge, seen from the block that it leaves.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Successor {
    /// Where it leads.
    pub block: Block,
    /// Its position among that block's predecessors, and so among the arguments of that block's phis.
    pub index: u32,
    /// How likely it is to be taken, measured or guessed. A block's successors add up to about 1.
    pub probability: f32,
}

/// A value that depends on the edge by which its block was entered.
#[derive(Clone)]
pub struct Phi<'a> {
    /// The value.
    pub dest: Value,
    /// One argument for each predecessor; none in a dead phi, which only says that here its variable's slot stops
    /// holding any one version.
    pub args: ArenaVec<'a, Value>,
}

/// A loop header at which profiling bytecode can be left.
#[derive(Clone, Debug)]
pub struct Patchpoint {
    /// The offset of the `loop`, or [`Patchpoint::ONLY_COUNTS`].
    pub offset: u32,
    /// The tier-0 slot of each of the first arguments of the [`Op::Patchpoint`].
    pub slots: Vec<u32>,
    /// The boxes that tier 0 has there and this code does not. Their `fields` are the other arguments, in order.
    pub boxes: Vec<RemovedBox>,
}

/// A struct or an array that became variables, and that must be allocated when the code is left.
#[derive(Clone, Debug)]
pub struct RemovedBox {
    /// Its type.
    pub ty: u32,
    /// Its length if it is an array; otherwise 0.
    pub length: u32,
    /// The tier-0 slots that refer to it.
    pub slots: Vec<u32>,
    /// The fields that refer to it, each by the position of an earlier box and an offset.
    pub holders: Vec<[u32; 2]>,
    /// The offsets of its fields or elements, but for those that refer to removed boxes.
    pub fields: Vec<u32>,
}

impl Patchpoint {
    /// The offset of one that has no state, and so cannot be left. No `loop` has it.
    pub const ONLY_COUNTS: u32 = 0;

    /// How many arguments its instruction has.
    pub fn arity(&self) -> usize {
        self.slots.len() + self.boxes.iter().map(|boxed| boxed.fields.len()).sum::<usize>()
    }
}

/// A call whose callee became part of the function.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub struct InlinedCall {
    /// The callee.
    pub function: u32,
    /// Where it was called.
    pub call: Position,
}

impl Inst<'_> {
    /// Its effects. Unlike [`Op::effects`], it knows the constants that cannot make it trap.
    #[inline(always)]
    pub fn effects(&self, values: &Values) -> Effects {
        match self.op {
            Op::Binary(op) if op.can_trap() => {
                let lowest = if op.operand().is_wide() { 1 << 63 } else { 1 << 31 };
                let is_safe = values.bits(self.args[1]).is_some_and(|bits| op.evaluate(lowest, bits).is_ok());
                if is_safe { Effects::empty() } else { Effects::TRAPS }
            }
            Op::TrapIf(_) if values.bits(self.args[0]) == Some(0) => Effects::empty(),
            op => op.effects(),
        }
    }
}

impl<'a> BlockData<'a> {
    /// Its phis that have arguments, which come before the dead ones.
    #[inline]
    pub fn live_phis(&self) -> impl Iterator<Item = &Phi<'a>> {
        self.phis.iter().take_while(|phi| !phi.args.is_empty())
    }

    /// Shows `keep` each instruction in turn, and removes those that it refuses.
    #[inline]
    pub fn retain_insts(&mut self, mut keep: impl FnMut(&mut Inst<'a>) -> bool) {
        let (insts, mut kept) = (&mut self.insts[..], 0);
        for index in 0..insts.len() {
            if keep(&mut insts[index]) {
                if kept < index {
                    insts.swap(kept, index);
                }
                kept += 1;
            }
        }
        self.insts.truncate(kept);
    }

    /// Adds an instruction just before the terminator.
    pub fn append(&mut self, inst: Inst<'a>) {
        self.insts.insert(self.insts.len() - 1, inst);
    }

    /// Its last instruction.
    pub fn terminator(&self) -> &Inst<'a> {
        self.insts.last().expect("a block ends in a terminator")
    }

    /// Its last instruction.
    pub fn terminator_mut(&mut self) -> &mut Inst<'a> {
        self.insts.last_mut().expect("a block ends in a terminator")
    }
}

impl<'a> Function<'a> {
    /// A function that has only an empty entry block.
    pub fn new(arena: &'a Bump, index: u32, entry: EnteredAt) -> Self {
        let mut function = Self {
            arena,
            index,
            entry,
            locals: 0,
            values: Values::default(),
            blocks: IdVec::default(),
            switches: Vec::new(),
            bounded_switches: BTreeSet::new(),
            patchpoints: Vec::new(),
            exits: Vec::new(),
            continuations: HashMap::new(),
            inlined: Vec::new(),
            shadow_frame: None,
            verdicts: Vec::new(),
            frame_slots: Vec::new(),
            is_lowered: false,
        };
        function.add_block(0);
        function
    }

    /// A new block with nothing in it.
    pub fn add_block(&mut self, rank: u32) -> Block {
        self.blocks.add(BlockData {
            phis: ArenaVec::new_in(self.arena),
            insts: ArenaVec::new_in(self.arena),
            preds: ArenaVec::with_capacity_in(USUAL_EDGES, self.arena),
            succs: ArenaVec::with_capacity_in(USUAL_EDGES, self.arena),
            rank,
            is_landing: false,
        })
    }

    /// A new instruction, not yet in any block.
    #[inline(always)]
    pub fn inst(&self, op: Op, dest: Option<Value>, args: &[Value], position: Position) -> Inst<'a> {
        // The usual lengths need no call of `memcpy`.
        let args = match *args {
            [] => &mut [][..],
            [only] => self.arena.alloc([only]),
            [first, second] => self.arena.alloc([first, second]),
            _ => self.arena.alloc_slice_copy(args),
        };
        Inst { op, dest, args, position }
    }

    /// A table with `item` for each block.
    #[inline]
    pub fn block_table<T: Clone>(&self, item: T) -> IdVec<Block, T> {
        IdVec::filled(self.blocks.len(), item)
    }

    /// How many instructions it has.
    pub fn size(&self) -> usize {
        self.blocks.iter().map(|block| block.insts.len()).sum()
    }

    /// How often instructions and phis read each value.
    pub fn count_reads(&self) -> IdVec<Value, u32> {
        let mut reads = self.values.table(0);
        for block in self.blocks.iter() {
            block.insts.iter().flat_map(|inst| inst.args.iter()).for_each(|&arg| reads[arg] += 1);
            block.phis.iter().flat_map(|phi| &phi.args).for_each(|&arg| reads[arg] += 1);
        }
        reads
    }

    /// Whether a backward edge leads to a block.
    #[inline]
    pub fn is_header(&self, block: Block) -> bool {
        self.blocks[block].preds.iter().any(|edge| edge.block >= block)
    }

    /// Whether any block has several predecessors.
    pub fn has_joins(&self) -> bool {
        self.blocks.iter().any(|block| block.preds.len() > 1)
    }

    /// Whether it has a loop.
    pub fn has_cycles(&self) -> bool {
        self.blocks.entries().any(|(block, data)| data.preds.iter().any(|edge| edge.block >= block))
    }

    /// The operation for a second instruction like one that has `op`, with a table entry of its own if it needs one.
    pub fn duplicate_table(&mut self, op: Op) -> Op {
        fn duplicate<T: Clone>(table: &mut Vec<T>, index: u32) -> u32 {
            table.push(table[index as usize].clone());
            table.len() as u32 - 1
        }
        match op {
            Op::Switch(table) => Op::Switch(duplicate(&mut self.switches, table)),
            Op::Patchpoint(patchpoint) => Op::Patchpoint(duplicate(&mut self.patchpoints, patchpoint)),
            _ => op,
        }
    }

    /// Ends `block`, which has no terminator and no successor, with a jump.
    pub fn end_with_jump(&mut self, block: Block, target: Block, position: Position) {
        let jump = self.inst(Op::Jump, None, &[], position);
        self.blocks[block].insts.push(jump);
        self.add_edge(block, target, 1.0);
    }

    /// Takes all the instructions out of a block.
    #[inline]
    pub fn take_insts(&mut self, block: Block) -> ArenaVec<'a, Inst<'a>> {
        std::mem::replace(&mut self.blocks[block].insts, ArenaVec::new_in(self.arena))
    }

    /// The [effects](Inst::effects) of one of its instructions.
    #[inline]
    pub fn effects(&self, inst: &Inst) -> Effects {
        inst.effects(&self.values)
    }

    /// Gives every operand and destination the name that `rename` finds for it, and drops the copies of a value to
    /// itself.
    pub fn rename_values(&mut self, rename: impl Fn(&Values, Value) -> Value) {
        let rename = |value: &mut Value| *value = rename(&self.values, *value);
        for block in self.blocks.iter_mut() {
            for phi in block.phis.iter_mut() {
                phi.args.iter_mut().for_each(rename);
                rename(&mut phi.dest);
            }
            block.retain_insts(|inst| {
                inst.args.iter_mut().for_each(rename);
                inst.dest.iter_mut().for_each(rename);
                !(matches!(inst.op, Op::Copy) && inst.dest == Some(inst.args[0]))
            });
        }
    }

    /// The position of the successor that a branch or a switch takes when its argument has these bits.
    #[inline]
    pub fn successor_for(&self, terminator: Op, bits: u64) -> Option<usize> {
        match terminator {
            Op::Branch { .. } => Some(usize::from(bits == 0)),
            Op::Switch(table) => {
                let arms = &self.switches[table as usize];
                Some(arms[(bits as usize).min(arms.len() - 1)] as usize)
            }
            _ => None,
        }
    }

    /// Turns each branch or switch on a constant into a jump, and counts them.
    pub fn decide_branches(&mut self) -> usize {
        let mut count = 0;
        for block in self.blocks.ids() {
            let terminator = self.blocks[block].terminator();
            let selector = terminator.args.first().and_then(|&arg| self.values.bits(arg));
            if let Some(taken) = selector.and_then(|bits| self.successor_for(terminator.op, bits)) {
                self.keep_only_successor(block, taken);
                count += 1;
            }
        }
        count
    }

    /// Gives `from` a last successor. The caller adds an argument to each live phi of `to`.
    pub fn add_edge(&mut self, from: Block, to: Block, probability: f32) {
        let edge = Edge { block: from, index: self.blocks[from].succs.len() as u32 };
        let index = self.attach(edge, to);
        self.blocks[from].succs.push(Successor { block: to, index, probability });
    }

    /// Makes `edge` lead to `to` instead. The caller adds an argument to each live phi of `to`.
    pub fn redirect_edge(&mut self, edge: Edge, to: Block) {
        self.detach(edge);
        let index = self.attach(edge, to);
        let successor = &mut self.blocks[edge.block].succs[edge.index as usize];
        (successor.block, successor.index) = (to, index);
    }

    /// Puts a block that only jumps on an edge, and gives that block. The phis of the target keep their arguments.
    pub fn split_edge(&mut self, edge: Edge) -> Block {
        let middle = self.add_block(self.blocks[edge.block].rank);
        let jump = self.inst(Op::Jump, None, &[], Position::default());
        let successor = &mut self.blocks[edge.block].succs[edge.index as usize];
        let onward = Successor { probability: 1.0, ..*successor };
        (successor.block, successor.index) = (middle, 0);
        self.blocks[onward.block].preds[onward.index as usize] = Edge { block: middle, index: 0 };
        let data = &mut self.blocks[middle];
        data.preds.push(edge);
        data.succs.push(onward);
        data.insts.push(jump);
        middle
    }

    /// Removes all the edges that leave `block`, with their phi arguments.
    pub fn remove_successors(&mut self, block: Block) {
        while let Some(last) = self.blocks[block].succs.len().checked_sub(1) {
            self.detach(Edge { block, index: last as u32 });
            self.blocks[block].succs.pop();
        }
    }

    /// Replaces the terminator of `block` by a jump along one of its edges, and removes the others.
    pub fn keep_only_successor(&mut self, block: Block, kept: usize) {
        for index in (0..self.blocks[block].succs.len()).filter(|&index| index != kept) {
            self.detach(Edge { block, index: index as u32 });
        }
        let data = &mut self.blocks[block];
        let successor = Successor { probability: 1.0, ..data.succs[kept] };
        data.succs.clear();
        data.succs.push(successor);
        let terminator = data.terminator_mut();
        (terminator.op, terminator.args) = (Op::Jump, &mut []);
        self.blocks[successor.block].preds[successor.index as usize].index = 0;
    }

    /// Exchanges the two successors of `block`. The caller changes its terminator to match.
    pub fn exchange_successors(&mut self, block: Block) {
        self.blocks[block].succs.swap(0, 1);
        for index in 0..2 {
            let successor = self.blocks[block].succs[index];
            self.blocks[successor.block].preds[successor.index as usize].index = index as u32;
        }
    }

    /// Moves all the edges that leave `from` to `to`, which has none.
    pub fn move_successors(&mut self, from: Block, to: Block) {
        let succs = std::mem::replace(&mut self.blocks[from].succs, ArenaVec::new_in(self.arena));
        for successor in &succs {
            self.blocks[successor.block].preds[successor.index as usize].block = to;
        }
        self.blocks[to].succs = succs;
    }

    fn attach(&mut self, edge: Edge, to: Block) -> u32 {
        let preds = &mut self.blocks[to].preds;
        preds.push(edge);
        preds.len() as u32 - 1
    }

    /// Takes `edge` out of its target's predecessors and phis, in time that does not depend on how many edges it has.
    fn detach(&mut self, edge: Edge) {
        let Successor { block, index, .. } = self.blocks[edge.block].succs[edge.index as usize];
        let target = &mut self.blocks[block];
        target.preds.swap_remove(index as usize);
        for phi in target.phis.iter_mut().take_while(|phi| !phi.args.is_empty()) {
            phi.args.swap_remove(index as usize);
        }
        if let Some(&moved) = target.preds.get(index as usize) {
            self.blocks[moved.block].succs[moved.index as usize].index = index;
        }
    }

    /// Keeps only the blocks of `order`, and numbers them by their place in it. No kept block may lead to a dropped one.
    pub fn renumber(&mut self, order: &[Block]) {
        let mut numbers = self.block_table(None);
        for (place, &block) in order.iter().enumerate() {
            numbers[block] = Some(Block::new(place));
        }
        self.assign_numbers(&numbers);
        // Each exchange puts one block in its place.
        for place in 0..self.blocks.len() {
            // A slice's own `swap` calls `memcpy` three times for items of this size.
            while let rank = self.blocks[Block::new(place)].rank as usize
                && rank != place
                && let Ok([here, there]) = self.blocks.get_disjoint_mut([place, rank])
            {
                std::mem::swap(here, there);
            }
        }
    }

    /// Drops the blocks to which no edge leads, and keeps the others in their order.
    pub fn drop_bypassed_blocks(&mut self) {
        let mut unused = self.blocks.ids();
        let number = |(block, data): (Block, &BlockData)| {
            if block == Block::ENTRY || !data.preds.is_empty() { unused.next() } else { None }
        };
        self.assign_numbers(&self.blocks.entries().map(number).collect());
    }

    /// Drops the blocks that have no new number. The others take theirs as their rank and in their edges, but keep their order.
    fn assign_numbers(&mut self, numbers: &IdVec<Block, Option<Block>>) {
        numbers.entries().filter(|(_, number)| number.is_none()).for_each(|(block, _)| self.remove_successors(block));
        let renumber = |end: &mut Block| *end = numbers[*end].expect("kept blocks have edges only among themselves");
        let mut own = numbers.iter();
        self.blocks.retain_mut(|data| {
            let Some(&Some(number)) = own.next() else { return false };
            data.preds.iter_mut().for_each(|edge| renumber(&mut edge.block));
            data.succs.iter_mut().for_each(|edge| renumber(&mut edge.block));
            data.rank = number.index() as u32;
            true
        });
    }
}

impl Clone for Function<'_> {
    fn clone(&self) -> Self {
        let blocks = self.blocks.iter().map(|block| {
            let insts = block.insts.iter().map(|inst| self.inst(inst.op, inst.dest, inst.args, inst.position));
            BlockData {
                phis: block.phis.clone(),
                insts: ArenaVec::from_iter_in(insts, self.arena),
                preds: block.preds.clone(),
                succs: block.succs.clone(),
                ..*block
            }
        });
        Self {
            values: self.values.clone(),
            blocks: blocks.collect(),
            switches: self.switches.clone(),
            bounded_switches: self.bounded_switches.clone(),
            patchpoints: self.patchpoints.clone(),
            exits: self.exits.clone(),
            continuations: self.continuations.clone(),
            inlined: self.inlined.clone(),
            verdicts: self.verdicts.clone(),
            frame_slots: self.frame_slots.clone(),
            ..*self
        }
    }
}

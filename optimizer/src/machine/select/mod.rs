//! Instruction selection, as far as it is the same for every processor: the walk, calls, and the runtime's structures.
//!
//! The function is walked backwards, so an instruction is reached after all its users. A user may look through its
//! operands' definitions and do their work itself; a definition that no machine instruction asked for is then skipped.
//! A load is taken into its user only if nothing observable lies between them, which keeps traps in their order.

mod bound;
mod call;
mod division;
mod objects;
mod store;
mod words;

use hashbrown::HashSet;
pub use words::Word;

use super::operation::{Arg, Convention, GenericOp, Selection};
use super::{Code, Inst, Kind, Operand, Role};
use crate::ir::{self, Block, BlockData, Effects, Function, Id, IdVec, Position, Value, Values};
use crate::job::Job;
use crate::layout::Layout;
use crate::processor::{Processor, RegSet};
use crate::wasm::{BinaryOp, Builtin, ModuleInfo, TrapCode, Type, UnaryOp};

/// A processor's machine instructions, and how they are chosen.
pub trait Select: From<GenericOp> + Sized {
    const CONVENTION: &'static Convention;

    /// What the allocator has to know of it.
    fn kind(&self) -> Kind;

    /// Selects an operation that [`Selector::select_inst`] does not.
    fn select<'f>(selector: &mut Selector<'f, Self>, inst: &'f ir::Inst<'f>);

    /// Selects a builtin that is a few accesses to linear memory, if this is one.
    fn bulk(selector: &mut Selector<Self>, builtin: Builtin, args: &[Value]) -> bool;

    /// Reads the first `bytes` of a word, with zeros above them.
    fn read(selector: &mut Selector<Self>, dest: Value, word: Word, bytes: u32);

    /// Writes the low `bytes` of a value there.
    fn write(selector: &mut Selector<Self>, word: Word, bytes: u32, value: Value);

    /// One of the conversions that extend or keep 32 bits.
    fn unary(selector: &mut Selector<Self>, op: UnaryOp, dest: Value, source: Value);

    /// An addition, a subtraction, a product or its high half, an `and`, or a shift to the right by a constant.
    fn binary(selector: &mut Selector<Self>, op: BinaryOp, dest: Value, left: Value, right: Value);

    /// `from - first * second`, as a type of integer.
    fn subtract_product(selector: &mut Selector<Self>, ty: Type, dest: Value, from: Value, factors: [Value; 2]);

    /// Traps if a comparison of `i64`s holds.
    fn trap_if(selector: &mut Selector<Self>, left: Value, test: BinaryOp, right: Compared, code: TrapCode);

    /// Adds an address to the start of its memory, which is the first if none is given.
    fn bare_address(selector: &mut Selector<Self>, dest: Value, start: Option<Value>, address: Value);
}

/// The right side of a comparison.
#[derive(Clone, Copy)]
pub enum Compared {
    Zero,
    Value(Value),
    Word(Word),
}

/// The machine instructions for a lowered function, to which this adds temporaries.
pub fn select<Op: Select>(function: &mut Function, job: &Job, layout: &Layout, processor: &Processor) -> Selection<Op> {
    let size = function.size();
    // Each call adds one that takes its result.
    let room = size + size / 8 + 8;
    let mut selector = Selector {
        processor,
        in_bounds: if processor.tears_stores { bound::accesses_in_bounds(function) } else { HashSet::new() },
        is_in_bounds: false,
        facts: gather_facts(&function.blocks, &function.values),
        blocks: &function.blocks,
        values: &mut function.values,
        module: job.program.module(),
        layout,
        code: Code { insts: Vec::with_capacity(room), operands: Vec::with_capacity(3 * size), ..Code::default() },
        ops: Vec::with_capacity(room),
        vector_constants: Vec::new(),
        block: Block::ENTRY,
        movable: None,
        unwritten: &[],
        current: None,
        position: Position::default(),
        first_operand: 0,
        clobbers: RegSet::EMPTY,
        frame: None,
        uses_rules: job.options.runs("found-rules"),
        vectors: Type::V128,
    };
    selector.code.add_caller_values(processor, selector.values);
    let mut ends = function.blocks.iter().map(|_| 0).collect::<IdVec<Block, usize>>();
    for block in function.blocks.ids().rev() {
        ends[block] = selector.code.insts.len();
        selector.select_block(block, function.index, function.entry);
    }

    let Selector { mut code, mut ops, vector_constants, .. } = selector;
    code.insts.reverse();
    ops.reverse();
    let mut start = 0;
    code.blocks.reserve(ends.len());
    for &from_end in ends.iter() {
        let end = (code.insts.len() - from_end) as u32;
        code.blocks.push(std::mem::replace(&mut start, end)..end);
    }
    Selection {
        code,
        ops,
        vectors: vector_constants,
        counts_calls: job.options.defers_inlining,
        is_memory_shared: job.program.module().is_shared(0),
    }
}

/// What selection knows of a value of the IR.
#[derive(Clone, Copy, Default)]
pub struct Facts<'f> {
    pub definition: Option<(Block, &'f ir::Inst<'f>)>,
    pub uses: u32,
    /// Whether a phi or a machine instruction reads it.
    pub is_needed: bool,
    /// Whether it is a load that became part of its user, or a low half that is computed with its high half.
    pub is_absorbed: bool,
    /// For a variable, the number of its slot.
    pub variable: Option<u32>,
}

fn gather_facts<'f>(blocks: &'f IdVec<Block, BlockData<'f>>, values: &Values) -> IdVec<Value, Facts<'f>> {
    let mut facts = values.table(Facts::default());
    for (block, data) in blocks.entries() {
        for &arg in data.phis.iter().flat_map(|phi| &phi.args) {
            facts[arg].uses += 1;
            facts[arg].is_needed = true;
        }
        for inst in &data.insts {
            inst.args.iter().for_each(|&arg| facts[arg].uses += 1);
            if let Some(dest) = inst.dest {
                facts[dest].definition = Some((block, inst));
            }
        }
    }
    facts
}

pub struct Selector<'f, Op> {
    pub processor: &'f Processor,
    pub blocks: &'f IdVec<Block, BlockData<'f>>,
    pub values: &'f mut Values,
    pub module: &'f ModuleInfo,
    pub layout: &'f Layout,
    pub facts: IdVec<Value, Facts<'f>>,
    /// The instructions so far, the last first.
    pub code: Code,
    ops: Vec<Op>,
    pub vector_constants: Vec<u128>,
    pub block: Block,
    /// The result of the last observable instruction before the one being selected: the only load that it may absorb.
    pub movable: Option<Value>,
    /// The instructions since the last one that writes, among which are the reads that it may absorb.
    pub unwritten: &'f [ir::Inst<'f>],
    /// The instruction being selected.
    pub current: Option<&'f ir::Inst<'f>>,
    /// The accesses that are known not to trap, and whether it is one.
    in_bounds: HashSet<(Block, usize)>,
    pub is_in_bounds: bool,
    /// These three belong to the machine instruction being built.
    pub position: Position,
    first_operand: usize,
    pub clobbers: RegSet,
    /// The address of the tier-0 slots, in code that is entered at a patchpoint.
    frame: Option<Value>,
    /// Whether the rules that the superoptimizer found are on.
    pub uses_rules: bool,
    /// The type of the vectors in the expression being selected.
    pub vectors: Type,
}

impl<'f, Op: Select> Selector<'f, Op> {
    fn select_block(&mut self, block: Block, function: u32, entry: crate::ir::EnteredAt) {
        self.block = block;
        let insts = &self.blocks[block].insts;
        let (mut observable, mut after_write) = (insts.len(), insts.len());
        for (index, inst) in insts.iter().enumerate().rev() {
            let is_wanted = match inst.dest {
                Some(dest) if self.facts[dest].is_absorbed => false,
                Some(dest) if self.facts[dest].is_needed || self.values.is_variable(dest) => true,
                _ => inst.op.effects().are_observable(),
            };
            if !is_wanted {
                continue;
            }
            if observable >= index {
                observable = insts[..index].iter().rposition(|inst| inst.op.effects().are_observable()).unwrap_or(0);
            }
            self.movable = insts[observable].dest.filter(|_| observable < index);
            if after_write > index {
                let writes = |inst: &ir::Inst| inst.op.effects().intersects(Effects::WRITES);
                after_write = insts[..index].iter().rposition(writes).map_or(0, |write| write + 1);
            }
            self.unwritten = &insts[after_write..index];
            (self.current, self.position) = (Some(inst), inst.position);
            self.is_in_bounds = !self.in_bounds.is_empty() && self.in_bounds.contains(&(block, index));
            let start = self.code.insts.len();
            match inst.op {
                ir::Op::Param(index) => self.parameter(inst, index, function, entry),
                _ => self.select_inst(inst),
            }
            if self.ops.len() > start + 1 {
                self.code.insts[start..].reverse();
                self.ops[start..].reverse();
            }
        }
        if block == Block::ENTRY {
            self.receive_arguments(function, entry);
        }
    }

    fn select_inst(&mut self, inst: &'f ir::Inst<'f>) {
        let args = &*inst.args;
        match inst.op {
            ir::Op::Param(_) | ir::Op::Patchpoint(_) => {}
            ir::Op::Copy => self.copy_variable(inst),
            ir::Op::TableTarget(_) | ir::Op::ReferenceTarget => {
                let dest = self.dest(inst, Type::I32);
                self.target(inst.op, dest, args[0]);
            }
            ir::Op::Locate(memory) => {
                let dest = self.dest(inst, Type::I64);
                self.locate(dest, memory, args[0], args[1]);
            }
            ir::Op::Allocate { ty, size } => {
                let dest = self.dest(inst, Type::Ref);
                self.allocate(dest, ty, size);
            }
            ir::Op::Header => {
                let dest = self.dest(inst, Type::I64);
                self.header(dest, args[0]);
            }
            ir::Op::Descriptor(ty) => {
                let dest = self.dest(inst, Type::I64);
                self.descriptor(dest, ty);
            }
            ir::Op::CheckDeadline => self.check_deadline(),
            ir::Op::GlobalGet(global) => self.get_global(global, inst),
            ir::Op::GlobalSet(global) => self.set_global(global, args[0]),
            ir::Op::Builtin(builtin) => self.builtin(builtin, inst),
            ir::Op::Call(callee) => {
                self.call(callee, args, GenericOp::Call);
                self.receive_result(inst.dest);
            }
            ir::Op::Result(index) => self.result(index, inst),
            ir::Op::Jump => self.push(GenericOp::Jump),
            ir::Op::Switch(table) => {
                let (selector, scratch) = (self.operand(args[0], Role::Use), self.scratch(Type::I64));
                self.push(GenericOp::Switch { table, selector, scratch });
            }
            ir::Op::Invoke(callee) => self.call(callee, args, GenericOp::Invoke),
            ir::Op::Return => self.give_back(args),
            ir::Op::TailCall(callee) => self.tail_call(callee, args),
            ir::Op::Exit(index) => self.exit(index, args),
            ir::Op::Trap(code) => self.push(GenericOp::Trap(code)),
            _ => Op::select(self, inst),
        }
    }

    /// Where an instruction's result goes, even if the IR has no use for it.
    pub fn dest(&mut self, inst: &ir::Inst, ty: Type) -> Value {
        inst.dest.unwrap_or_else(|| self.values.temporary(ty))
    }

    pub fn temporary(&mut self) -> Value {
        self.values.temporary(Type::I64)
    }

    pub fn constant(&mut self, bits: u64) -> Value {
        self.values.constant(Type::I64, bits)
    }

    /// Adds an operand to the instruction being built.
    pub fn operand(&mut self, value: Value, role: Role) -> Arg {
        if let Some(facts) = self.facts.get_mut(value.index()) {
            let is_load = || facts.definition.is_some_and(|(_, inst)| matches!(inst.op, ir::Op::Load(..)));
            assert!(!(facts.is_absorbed && is_load()), "{value:?} is needed, but its load became part of another user");
            facts.is_needed |= role.is_use();
        }
        self.clobbers |= role.fixed();
        self.code.operands.push(Operand { value, role });
        Arg((self.code.operands.len() - 1 - self.first_operand) as u8)
    }

    pub fn scratch(&mut self, ty: Type) -> Arg {
        let value = self.values.temporary(ty);
        self.operand(value, Role::Scratch)
    }

    /// Finishes the instruction being built.
    #[inline(always)]
    pub fn push(&mut self, op: impl Into<Op>) {
        let op = op.into();
        let first = std::mem::replace(&mut self.first_operand, self.code.operands.len());
        self.code.insts.push(Inst {
            kind: op.kind(),
            position: self.position,
            clobbers: std::mem::take(&mut self.clobbers),
            first_operand: first as u32,
            operand_count: (self.first_operand - first) as u8,
        });
        self.ops.push(op);
    }

    pub fn definition(&self, value: Value) -> Option<&'f ir::Inst<'f>> {
        Some(self.facts.get(value.index())?.definition?.1)
    }

    /// The definition of a value, if doing its work in its user adds no work: it has no other, and is in this block. A test
    /// may be repeated in many places, so a value that only it reads can be needed all the same. Its definition then stays, and
    /// must keep the load that it reads.
    pub fn foldable(&self, value: Value) -> Option<&'f ir::Inst<'f>> {
        match *self.facts.get(value.index())? {
            Facts { definition: Some((block, inst)), uses: 1, is_needed: false, .. } if block == self.block => {
                Some(inst)
            }
            _ => None,
        }
    }

    pub fn foldable_binary(&self, value: Value) -> Option<(BinaryOp, Value, Value)> {
        self.foldable(value).and_then(as_binary)
    }

    /// The definition of a value that is a test, unless repeating it here would keep two values alive in place of one.
    pub fn repeatable_test(&self, value: Value) -> Option<&'f ir::Inst<'f>> {
        let (block, inst) = self.facts[value].definition?;
        match inst.op {
            ir::Op::Unary(op) if op.is_test() => Some(inst),
            ir::Op::Binary(op) if op.is_test() => {
                (block == self.block || self.values.is_constant(inst.args[1])).then_some(inst)
            }
            _ => None,
        }
    }

    /// A temporary with the result of an operation.
    pub fn combined(&mut self, op: BinaryOp, left: Value, right: Value) -> Value {
        let dest = self.temporary();
        Op::binary(self, op, dest, left, right);
        dest
    }
}

pub fn as_binary(inst: &ir::Inst) -> Option<(BinaryOp, Value, Value)> {
    match inst.op {
        ir::Op::Binary(op) => Some((op, inst.args[0], inst.args[1])),
        _ => None,
    }
}

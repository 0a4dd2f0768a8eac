//! Instruction selection.
//!
//! The function is walked backwards, so an instruction is reached after all its users. A user may look through its
//! operands' definitions and do their work itself; a definition that no machine instruction asked for is then skipped.
//! A load is taken into its user only if nothing observable lies between them, which keeps traps in their order.

mod atomic;
mod call;
mod condition;
mod division;
mod float;
mod int128;
mod integer;
mod limits;
mod memory;
mod objects;
mod rules;
mod shuffles;
mod store;
mod vector;
mod wide;

use super::assembler::{Extension, Size};
use super::instruction::{Arg, Op, Selection, SourceOperand};
use super::register::processor;
use crate::ir::{self, Block, BlockData, Effects, Function, Id, IdVec, Position, Value, Values};
use crate::job::Job;
use crate::layout::Layout;
use crate::machine::{Code, Inst, Operand, Role};
use crate::processor::RegSet;
use crate::wasm::{BinaryOp, ModuleInfo, Type, UnaryOp};

/// The machine instructions for a lowered function, to which this adds temporaries.
pub fn select(function: &mut Function, job: &Job, layout: &Layout) -> Selection {
    let size = function.size();
    // Each call adds one that takes its result.
    let room = size + size / 8 + 8;
    let mut selector = Selector {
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
    selector.code.add_caller_values(processor(selector.module), selector.values);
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
    Selection { code, ops, vectors: vector_constants, counts_calls: job.options.defers_inlining }
}

/// What selection knows of a value of the IR.
#[derive(Clone, Copy, Default)]
struct Facts<'f> {
    definition: Option<(Block, &'f ir::Inst<'f>)>,
    uses: u32,
    /// Whether a phi or a machine instruction reads it.
    is_needed: bool,
    /// Whether it is a load that became part of its user, or a low half that is computed with its high half.
    is_absorbed: bool,
    /// For a variable, the number of its slot.
    variable: Option<u32>,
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

struct Selector<'f> {
    blocks: &'f IdVec<Block, BlockData<'f>>,
    values: &'f mut Values,
    module: &'f ModuleInfo,
    layout: &'f Layout,
    facts: IdVec<Value, Facts<'f>>,
    /// The instructions so far, the last first.
    code: Code,
    ops: Vec<Op>,
    vector_constants: Vec<u128>,
    block: Block,
    /// The result of the last observable instruction before the one being selected: the only load that it may absorb.
    movable: Option<Value>,
    /// The instructions since the last one that writes, among which are the reads that it may absorb.
    unwritten: &'f [ir::Inst<'f>],
    /// The instruction being selected.
    current: Option<&'f ir::Inst<'f>>,
    /// These three belong to the machine instruction being built.
    position: Position,
    first_operand: usize,
    clobbers: RegSet,
    /// The address of the tier-0 slots, in code that is entered at a patchpoint.
    frame: Option<Value>,
    uses_rules: bool,
    /// The type of the vectors in the expression being selected.
    vectors: Type,
}

impl<'f> Selector<'f> {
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
            ir::Op::Unary(op) => {
                let dest = self.dest(inst, op.result());
                match op {
                    _ if op.is_test() => self.set(dest),
                    _ if op.operand().is_float() || op.result().is_float() => self.float_unary(op, dest, args[0]),
                    _ => self.integer_unary(op, dest, args[0]),
                }
            }
            ir::Op::Binary(op) => {
                let dest = self.dest(inst, op.result());
                match op {
                    _ if op.is_test() => self.set(dest),
                    _ if op.operand().is_float() => self.float_binary(op, dest, args[0], args[1]),
                    _ if self.int128(op, dest, args[0], args[1]) => {}
                    _ if self.by_rule(op, dest, args[0], args[1]) => {}
                    _ if op.can_trap() => self.divide(op, dest, args[0], args[1]),
                    _ => self.integer_binary(op, Size::of(op.operand()), dest, args[0], args[1]),
                }
            }
            ir::Op::Select => {
                let dest = self.dest(inst, self.values[args[0]].ty);
                self.choose(dest, args[0], args[1], args[2]);
            }
            ir::Op::Load(op, offset) => {
                let dest = self.dest(inst, op.ty());
                self.load(op, dest, args[0], offset);
            }
            ir::Op::Store(op, offset) => self.store(op, args[0], offset, args[1]),
            ir::Op::Atomic(op, memory) => self.atomic(op, memory, inst),
            ir::Op::Vector(op, lane) => {
                let dest = self.dest(inst, op.result());
                self.vector(op, lane, dest, args);
            }
            ir::Op::VectorLoad(offset) => {
                let dest = self.dest(inst, Type::V128);
                self.load_extended(Extension::Zero(Size::Vector), dest, args[0], offset);
            }
            ir::Op::VectorStore(offset) => self.store_low(Size::Vector, args[0], offset, args[1]),
            ir::Op::Wide(wide) => self.wide(wide, inst),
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
            ir::Op::Read(field) => {
                let (dest, place) = (self.dest(inst, field.storage.ty()), self.scalable(field, args));
                self.read_field(dest, field, &place);
            }
            ir::Op::Write(field) => {
                let args = self.scalable(field, args);
                self.write_field(field, &args);
            }
            ir::Op::Nearby(distance) => {
                let (dest, distance) = (self.dest(inst, Type::I32), self.constant(distance.cast_unsigned().into()));
                self.integer_binary(BinaryOp::I32Add, Size::Dword, dest, args[0], distance);
            }
            ir::Op::Barrier(field) => self.barrier(field, args),
            ir::Op::Header => {
                let dest = self.dest(inst, Type::I64);
                self.header(dest, args[0]);
            }
            ir::Op::Descriptor(ty) => {
                let dest = self.dest(inst, Type::I64);
                self.descriptor(dest, ty);
            }
            ir::Op::TrapIf(code) => {
                // The check and a load that it took in would trap at different places.
                self.movable = None;
                let test = self.test(args[0]);
                self.push(Op::TrapIf { test, code });
            }
            ir::Op::Charge => self.charge(args[0]),
            ir::Op::CheckDeadline => self.check_deadline(),
            ir::Op::GlobalGet(global) => self.get_global(global, inst),
            ir::Op::GlobalSet(global) => self.set_global(global, args[0]),
            ir::Op::Builtin(builtin) => self.builtin(builtin, inst),
            ir::Op::Call(callee) => {
                self.call(callee, args, Op::Call);
                self.receive_result(inst.dest);
            }
            ir::Op::Result(index) => self.result(index, inst),
            ir::Op::Jump => self.push(Op::Jump),
            ir::Op::Branch { .. } => {
                let test = self.test(args[0]);
                self.push(Op::Branch(test));
            }
            ir::Op::Switch(table) => {
                let (selector, scratch) = (self.operand(args[0], Role::Use), self.scratch(Type::I64));
                self.push(Op::Switch { table, selector, scratch });
            }
            ir::Op::Invoke(callee) => self.call(callee, args, Op::Invoke),
            ir::Op::Return => self.give_back(args),
            ir::Op::TailCall(callee) => self.tail_call(callee, args),
            ir::Op::Exit(index) => self.exit(index, args),
            ir::Op::Trap(code) => self.push(Op::Trap(code)),
        }
    }

    /// Where an instruction's result goes, even if the IR has no use for it.
    fn dest(&mut self, inst: &ir::Inst, ty: Type) -> Value {
        inst.dest.unwrap_or_else(|| self.values.temporary(ty))
    }

    fn temporary(&mut self) -> Value {
        self.values.temporary(Type::I64)
    }

    fn constant(&mut self, bits: u64) -> Value {
        self.values.constant(Type::I64, bits)
    }

    /// Adds an operand to the instruction being built.
    fn operand(&mut self, value: Value, role: Role) -> Arg {
        if let Some(facts) = self.facts.get_mut(value.index()) {
            let is_load = || facts.definition.is_some_and(|(_, inst)| matches!(inst.op, ir::Op::Load(..)));
            assert!(!(facts.is_absorbed && is_load()), "{value:?} is needed, but its load became part of another user");
            facts.is_needed |= role.is_use();
        }
        self.clobbers |= role.fixed();
        self.code.operands.push(Operand { value, role });
        Arg((self.code.operands.len() - 1 - self.first_operand) as u8)
    }

    fn scratch(&mut self, ty: Type) -> Arg {
        let value = self.values.temporary(ty);
        self.operand(value, Role::Scratch)
    }

    /// Finishes the instruction being built.
    #[inline(always)]
    fn push(&mut self, op: Op) {
        let first = std::mem::replace(&mut self.first_operand, self.code.operands.len());
        self.ops.push(op);
        self.code.insts.push(Inst {
            kind: op.kind(),
            position: self.position,
            clobbers: std::mem::take(&mut self.clobbers),
            first_operand: first as u32,
            operand_count: (self.first_operand - first) as u8,
        });
    }

    /// The low `size` bytes of a constant, as an immediate that extends to them.
    fn immediate(&self, value: Value, size: Size) -> Option<i32> {
        let bits = self.values.bits(value)?;
        let unused = 64 - size.bits();
        i32::try_from((bits << unused) as i64 >> unused).ok()
    }

    /// The low `size` bytes of a value as an immediate, as memory, or in the given role.
    fn source(&mut self, value: Value, size: Size, role: Role) -> SourceOperand {
        match self.immediate(value, size) {
            Some(immediate) => SourceOperand::Immediate(immediate),
            None => self.memory_or_operand(value, size, role),
        }
    }

    fn definition(&self, value: Value) -> Option<&'f ir::Inst<'f>> {
        Some(self.facts.get(value.index())?.definition?.1)
    }

    /// The definition of a value, if doing its work in its user adds no work: it has no other, and is in this block. A test
    /// may be repeated in many places, so a value that only it reads can be needed all the same. Its definition then stays, and
    /// must keep the load that it reads.
    fn foldable(&self, value: Value) -> Option<&'f ir::Inst<'f>> {
        match *self.facts.get(value.index())? {
            Facts { definition: Some((block, inst)), uses: 1, is_needed: false, .. } if block == self.block => {
                Some(inst)
            }
            _ => None,
        }
    }

    fn foldable_binary(&self, value: Value) -> Option<(BinaryOp, Value, Value)> {
        self.foldable(value).and_then(as_binary)
    }

    /// A value with the same low `size` bytes, which may need less work.
    fn narrowed(&self, value: Value, size: Size) -> Value {
        match self.foldable(value) {
            Some(inst) if size <= Size::Dword && inst.op == ir::Op::Unary(UnaryOp::I32WrapI64) => inst.args[0],
            _ => value,
        }
    }
}

fn as_binary(inst: &ir::Inst) -> Option<(BinaryOp, Value, Value)> {
    match inst.op {
        ir::Op::Binary(op) => Some((op, inst.args[0], inst.args[1])),
        _ => None,
    }
}

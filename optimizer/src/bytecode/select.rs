//! Chooses an opcode for each instruction, in the order of the blocks.
//!
//! It follows which value each accumulator holds. An operand found there is read from there, and if that was the only
//! use of the value, the instruction that made it is changed not to store it.

use std::collections::BTreeSet;
use std::ops::Range;

use super::fusion::Fusion;
use super::{Address, Arguments, COUNTED_TARGETS, Callee, Counted, HEADER_CELLS, Opcode, Pointer, Sink, Source, Test};
use crate::ir::{self, Block, EnteredAt, Function, Id, IdVec, Inst, Op, Position, Value};
use crate::job::{Job, Target};
use crate::wasm::{AtomicOp, BinaryOp, Builtin, BuiltinKind, Field, ModuleInfo, Storage, Type, VectorOp};

/// A function's instructions, whose operands are still values and blocks.
#[derive(Default)]
pub(super) struct Selection {
    pub instructions: Vec<Instruction>,
    pub operands: Vec<Operand>,
    /// The instructions of each block.
    pub blocks: IdVec<Block, Range<u32>>,
    /// The values that arrive in a slot.
    pub params: Vec<(Value, u32)>,
    /// The size of the outgoing area, in cells.
    pub outgoing: u32,
}

pub(super) struct Instruction {
    pub opcode: Opcode,
    pub operands: Range<u32>,
    pub position: Position,
}

#[derive(Clone, Copy)]
pub(super) enum Operand {
    Read(Value),
    Write(Value),
    Word(u32),
    Target(Block),
    /// A cell of the outgoing area.
    Outgoing(u32),
    /// Counts, which start at zero.
    Counts(Counted),
    /// No word: the value at this patchpoint of a tier-0 slot, or else of the next field of a removed cell.
    State(Option<u32>, Value),
    /// No word: where an exception from this call lands.
    Landing(Block),
    /// No word: a result that needs no slot after all.
    Omitted,
}

impl Selection {
    pub fn operands(&self, instruction: &Instruction) -> &[Operand] {
        &self.operands[instruction.operands.start as usize..instruction.operands.end as usize]
    }
}

/// For each accumulator, the value that it holds and the index of the instruction that made it.
type Held = [Option<(Value, u32)>; 3];

/// Stands for the type of an operand that is only moved.
const UNTYPED: Type = Type::I64;

struct Selector<'s, 'a> {
    values: &'s mut ir::Values,
    blocks: &'s IdVec<Block, ir::BlockData<'a>>,
    switches: &'s [Vec<u32>],
    bounded_switches: &'s BTreeSet<u32>,
    patchpoints: &'s [ir::Patchpoint],
    module: &'s ModuleInfo,
    fusion: Fusion,
    uses_accumulators: bool,
    counted: bool,
    out: Selection,
    held: Held,
    position: Position,
}

pub(super) fn select(function: &mut Function, job: &Job) -> Selection {
    let fuses = job.options.runs("fusion");
    let size = function.size();
    let mut selector = Selector {
        fusion: Fusion::new(function, fuses),
        values: &mut function.values,
        blocks: &function.blocks,
        switches: &function.switches,
        bounded_switches: &function.bounded_switches,
        patchpoints: &function.patchpoints,
        module: job.program.module(),
        uses_accumulators: fuses,
        counted: job.target == Target::Bytecode { profiling: true },
        out: Selection {
            instructions: Vec::with_capacity(size),
            operands: Vec::with_capacity(3 * size),
            ..Selection::default()
        },
        held: Held::default(),
        position: Position::default(),
    };
    let mut held_at_end: IdVec<Block, Held> = IdVec::default();
    for (block, data) in function.blocks.entries() {
        let start = selector.out.instructions.len() as u32;
        selector.held = match *data.preds {
            [only] if !data.is_landing => held_at_end[only.block],
            _ => Held::default(),
        };
        if block == Block::ENTRY && selector.counted && function.entry == EnteredAt::Call {
            selector.finish(Opcode::CountCall);
        }
        for inst in &data.insts {
            selector.position = inst.position;
            selector.select(block, inst);
        }
        held_at_end.add(selector.held);
        selector.out.blocks.add(start..selector.out.instructions.len() as u32);
    }
    selector.out
}

impl Selector<'_, '_> {
    fn select(&mut self, block: Block, inst: &Inst) {
        let args = &*inst.args;
        match inst.op {
            _ if inst.dest.is_some_and(|dest| self.fusion.folded(dest).is_some()) => {}
            Op::Param(slot) => self.out.params.extend(inst.dest.map(|dest| (dest, slot))),
            Op::Copy => self.copy(inst.dest.expect("a copy has a destination"), args[0]),
            Op::Unary(op) => {
                let value = self.variable(args[0]);
                let source = self.source(value, op.operand());
                self.produce(Opcode::Unary(op, source, Sink::Slot), inst.dest, op.result());
            }
            Op::Binary(op) => {
                let (op, operands) = self.arrange(op, [args[0], args[1]]);
                let [left, right] = self.pair(operands, op.operand());
                self.produce(Opcode::Binary(op, left, right, Sink::Slot), inst.dest, op.result());
            }
            Op::Select => {
                let condition = self.variable(args[2]);
                if self.counted {
                    // The select reads it again, so it stays where it is.
                    let is_held = self.holder(condition, Type::I32).is_some();
                    let source = if is_held { Source::Accumulator } else { self.slot(condition) };
                    self.push(Operand::Counts(Counted::Branch { jumps_when: true }));
                    self.finish(Opcode::CountChoice(source));
                }
                let condition = self.source(condition, Type::I32);
                let (otherwise, then) = (self.source(args[1], UNTYPED), self.source(args[0], UNTYPED));
                self.produce(Opcode::Select(then, otherwise, condition, Sink::Slot), inst.dest, UNTYPED);
            }
            Op::Load(op, offset) => {
                let address = self.address(args[0], None);
                self.push(Operand::Word(offset));
                self.produce(Opcode::Load(op, address.0, Sink::Slot), inst.dest, op.ty());
            }
            Op::Store(op, offset) => {
                let (address, source) = self.address(args[0], Some((args[1], op.ty())));
                self.push(Operand::Word(offset));
                self.finish(Opcode::Store(op, address, source.expect("a store has a value")));
            }
            // One thread sees its own accesses in their order.
            Op::Atomic(AtomicOp::AtomicFence, _) => {}
            Op::Atomic(op, memory) => self.atomic(op, memory, args, inst.dest),
            Op::Vector(op, lane) => self.vector(op, lane, args, inst.dest),
            Op::VectorLoad(offset) => {
                let (address, _) = self.address(args[0], None);
                self.push(Operand::Word(offset));
                self.write(inst.dest);
                self.finish(Opcode::VectorLoad(address));
            }
            Op::VectorStore(offset) => {
                let (address, _) = self.address(args[0], Some((args[1], Type::V128)));
                self.push(Operand::Word(offset));
                self.finish(Opcode::VectorStore(address));
            }
            Op::Wide(_) | Op::TableTarget(_) | Op::ReferenceTarget => {
                unreachable!("only native code has {:?}", inst.op)
            }
            Op::Locate(memory) => {
                let (address, reach) = (self.argument(args[0]), self.values[args[1]].bits);
                self.push(address);
                self.out.operands.extend([memory, reach as u32, (reach >> 32) as u32].map(Operand::Word));
                self.produce(Opcode::Locate(Sink::Slot), inst.dest, UNTYPED);
            }
            Op::Allocate { ty, size } => {
                self.out.operands.extend([Operand::Word(ty), Operand::Word(size), Operand::Outgoing(0)]);
                self.held = Held::default();
                self.produce(Opcode::Allocate, inst.dest, UNTYPED);
            }
            Op::Read(field) => self.read(field, args, inst.dest),
            Op::Write(field) => {
                let (pointer, source) = self.pointer(field, args, args.last().copied());
                self.finish(Opcode::Write(field.storage, pointer, source.expect("a write has a value")));
            }
            Op::Header => {
                let reference = self.argument(args[0]);
                self.push(reference);
                self.produce(Opcode::Header(Sink::Slot), inst.dest, UNTYPED);
            }
            Op::Descriptor(ty) => {
                self.push(Operand::Word(ty));
                self.produce(Opcode::Descriptor(Sink::Slot), inst.dest, UNTYPED);
            }
            Op::TrapIf(code) => {
                let test = self.test(args[0], |op| op);
                self.push(Operand::Word(code as u32));
                self.finish(Opcode::TrapIf(test));
            }
            Op::GlobalGet(index) => {
                self.push(Operand::Word(index));
                let imported = self.module.globals[index as usize].imported;
                self.produce(Opcode::GlobalGet { imported, sink: Sink::Slot }, inst.dest, UNTYPED);
            }
            Op::GlobalPoll(index) => {
                self.push(Operand::Word(index));
                self.write(inst.dest);
                self.finish(Opcode::GlobalPoll);
            }
            Op::GlobalSet(index) => {
                let source = self.source(args[0], UNTYPED);
                self.push(Operand::Word(index));
                self.finish(Opcode::GlobalSet { imported: self.module.globals[index as usize].imported, source });
            }
            Op::Builtin(builtin) => self.builtin(builtin, args, inst.dest),
            Op::Call(callee) => self.call(callee, args, inst.dest, None),
            Op::Result(_) if self.sole_result(block).is_some() && std::ptr::eq(inst, &self.blocks[block].insts[0]) => {}
            Op::Result(index) => {
                self.push(Operand::Outgoing(index));
                self.write(inst.dest);
                self.finish(Opcode::Copy(Source::Slot));
            }
            Op::Patchpoint(index) => {
                let patchpoint = &self.patchpoints[index as usize];
                self.out.operands.extend([Operand::Word(patchpoint.offset), Operand::Word(index)]);
                let slots = patchpoint.slots.iter().copied().map(Some).chain(std::iter::repeat(None));
                self.out.operands.extend(slots.zip(args).map(|(slot, &arg)| Operand::State(slot, arg)));
                self.finish(Opcode::Patchpoint);
                self.held = Held::default();
            }

            Op::Jump => self.jump(block, 0),
            Op::Branch { flipped } => self.branch(block, args[0], flipped),
            Op::Switch(table) => self.switch(block, args[0], table),
            Op::Invoke(callee) => {
                let succs = &self.blocks[block].succs;
                self.call(callee, args, self.sole_result(succs[0].block), Some(succs[1].block));
                self.jump(block, 0);
            }
            Op::Return => self.return_values(args),
            Op::TailCall(callee) => {
                let (callee, _) = self.call_operands(callee, args, true);
                self.finish(Opcode::TailCall(callee));
            }
            Op::Trap(code) => {
                self.push(Operand::Word(code as u32));
                self.finish(Opcode::Trap);
            }
        }
    }

    fn copy(&mut self, dest: Value, value: Value) {
        let opcode = match self.values.bits(value).map(u32::try_from) {
            Some(Ok(narrow)) => {
                self.push(Operand::Word(narrow));
                Opcode::CopyNarrow
            }
            _ if self.values[value].ty == Type::V128 => {
                self.slot(value);
                Opcode::CopyVector
            }
            _ => Opcode::Copy(self.source(value, UNTYPED)),
        };
        self.write(Some(dest));
        self.finish(opcode);
    }

    fn atomic(&mut self, op: AtomicOp, memory: u32, args: &[Value], dest: Option<Value>) {
        let (offset, zero) = (self.values[args[1]].bits, self.values.constant(UNTYPED, 0));
        let operand = |position| args.get(position).copied().unwrap_or(zero);
        let arguments: [_; AtomicOp::MOST_OPERANDS] = [0, 2, 3].map(|position| self.argument(operand(position)));
        self.out.operands.extend([op as u32, memory, offset as u32, (offset >> 32) as u32].map(Operand::Word));
        self.out.operands.extend(arguments);
        self.write(dest);
        self.finish(Opcode::Atomic);
    }

    fn vector(&mut self, op: VectorOp, lane: u8, args: &[Value], dest: Option<Value>) {
        let is_constant = op == VectorOp::V128Join && args.iter().all(|&arg| self.values.is_constant(arg));
        if is_constant {
            args.iter().for_each(|&half| _ = self.source(half, Type::Half));
        } else {
            let operands: Vec<Operand> = args.iter().map(|&arg| self.argument(arg)).collect();
            self.out.operands.extend(operands.into_iter().chain(op.has_lane().then_some(Operand::Word(lane.into()))));
        }
        self.write(dest);
        self.finish(if is_constant { Opcode::VectorConstant } else { Opcode::Vector(op) });
    }

    /// Puts the operands of `op` in the order for which there are handlers: at most one constant, and if they can be
    /// exchanged, a constant on the right and the accumulator on the left.
    fn arrange(&mut self, op: BinaryOp, [left, right]: [Value; 2]) -> (BinaryOp, [Value; 2]) {
        let left = if self.values.is_constant(right) { self.variable(left) } else { left };
        match op.swapped() {
            Some(swapped) if self.values.is_constant(left) || self.holder(right, op.operand()).is_some() => {
                (swapped, [right, left])
            }
            _ => (op, [left, right]),
        }
    }

    fn pair(&mut self, [left, right]: [Value; 2], ty: Type) -> [Source; 2] {
        let right = if left == right { self.slot(right) } else { self.source(right, ty) };
        [self.source(left, ty), right]
    }

    /// Adds the operands of an access: the value that it stores, if any, then its address.
    fn address(&mut self, address: Value, stored: Option<(Value, Type)>) -> (Address, Option<Source>) {
        let sum = self.fusion.folded(address).map(|(op, operands)| self.arrange(op, operands).1);
        let source = stored.map(|(value, ty)| self.source(value, ty));
        let address = match sum.map(|operands| self.pair(operands, Type::I32)) {
            Some([left, right]) => Address::Sum(left, right),
            None => Address::Plain(self.source(address, Type::I32)),
        };
        (address, source)
    }

    fn read(&mut self, field: Field, place: &[Value], dest: Option<Value>) {
        let opcode = Opcode::Read(field.storage, self.pointer(field, place, None).0, Sink::Slot);
        if field.storage != Storage::V128 {
            return self.produce(opcode, dest, field.storage.ty());
        }
        self.write(dest);
        self.finish(opcode);
    }

    /// Adds the operands of a read or a write: the value that it writes, if any, then its place.
    fn pointer(&mut self, field: Field, place: &[Value], written: Option<Value>) -> (Pointer, Option<Source>) {
        let index = field.is_element().then(|| place[1]);
        let known = index.and_then(|index| field.offset_at(self.values.bits(index)?));
        let (base, index) = (self.variable(place[0]), index.filter(|_| known.is_none()).map(|it| self.variable(it)));
        let source = written.map(|value| self.source(value, field.storage.ty()));
        let index = index.map(|index| self.source(index, Type::I32));
        let base = self.source(base, UNTYPED);
        self.push(Operand::Word(known.unwrap_or(field.offset)));
        (index.map_or(Pointer::Field(base), |index| Pointer::Element(base, index)), source)
    }

    fn builtin(&mut self, builtin: Builtin, args: &[Value], dest: Option<Value>) {
        let operands: Vec<Operand> = args.iter().map(|&arg| self.argument(arg)).collect();
        let opcode = match builtin.kind {
            _ if builtin.is_metered => Opcode::Builtin,
            BuiltinKind::MemoryCopy => Opcode::MemoryCopy,
            BuiltinKind::MemoryFill => Opcode::MemoryFill,
            _ => Opcode::Builtin,
        };
        if opcode == Opcode::Builtin {
            self.reserve(Builtin::MOST_OPERANDS as u32);
            self.out.operands.extend([Operand::Outgoing(0), Operand::Word(args.len() as u32)]);
            self.out.operands.extend(operands);
            self.out.operands.extend([builtin.number(), builtin.first, builtin.second].map(Operand::Word));
            self.write(dest);
        } else {
            self.out.operands.extend(operands);
        }
        self.finish(opcode);
        self.held = Held::default();
    }

    fn call(&mut self, callee: ir::Callee, args: &[Value], dest: Option<Value>, landing: Option<Block>) {
        let opcode = if callee == ir::Callee::Throw {
            let exception = self.argument(args[0]);
            self.push(exception);
            Opcode::Throw
        } else {
            let (callee, arguments) = self.call_operands(callee, args, false);
            self.write(dest);
            Opcode::Call(callee, arguments)
        };
        self.out.operands.extend(landing.map(Operand::Landing));
        self.held = [dest.map(|dest| (dest, self.out.instructions.len() as u32)), None, None];
        self.finish(opcode);
    }

    fn call_operands(&mut self, callee: ir::Callee, args: &[Value], is_tail: bool) -> (Callee, Arguments) {
        let mut list: Vec<Operand> = args.iter().map(|&arg| self.argument(arg)).collect();
        let (callee, signature) = match callee {
            ir::Callee::Function(index) => {
                self.push(Operand::Word(index));
                let callee = if index < self.module.imported_functions { Callee::Import } else { Callee::Own };
                (callee, self.module.function_signature(index))
            }
            ir::Callee::Indirect { ty, table } => {
                self.out.operands.extend(list.pop().into_iter().chain([table, ty].map(Operand::Word)));
                self.out.operands.extend(self.counted.then_some(Operand::Counts(Counted::Targets)));
                (Callee::Indirect { counted: self.counted }, self.module.signature(ty))
            }
            ir::Callee::Reference { ty } => {
                self.out.operands.extend(list.pop());
                self.out.operands.extend(self.counted.then_some(Operand::Counts(Counted::Targets)));
                (Callee::Reference { counted: self.counted }, self.module.signature(ty))
            }
            ir::Callee::Throw => unreachable!("a throw is not a tail call"),
        };
        self.reserve(HEADER_CELLS + list.len().max(signature.results.len()) as u32);
        self.push(Operand::Outgoing(HEADER_CELLS));
        let arguments = match u8::try_from(list.len()) {
            Ok(count) if count <= Arguments::MOST_FIXED && !is_tail => Arguments::Fixed(count),
            _ => {
                self.push(Operand::Word(list.len() as u32));
                Arguments::Many
            }
        };
        self.out.operands.extend(list);
        (callee, arguments)
    }

    /// If `block` follows an `Invoke` whose callee has one result, the value that takes it.
    fn sole_result(&self, block: Block) -> Option<Value> {
        let data = &self.blocks[block];
        let signature = match self.blocks[data.preds.first()?.block].terminator().op {
            Op::Invoke(ir::Callee::Function(index)) => self.module.function_signature(index),
            Op::Invoke(ir::Callee::Indirect { ty, .. } | ir::Callee::Reference { ty }) => self.module.signature(ty),
            _ => return None,
        };
        data.insts[0].dest.filter(|_| data.insts[0].op == Op::Result(0) && signature.results.len() == 1)
    }

    fn return_values(&mut self, values: &[Value]) {
        let opcode = match *values {
            [] => Opcode::Return,
            [value] => Opcode::ReturnOne(self.source(value, UNTYPED)),
            _ => {
                let list: Vec<Operand> = values.iter().map(|&value| self.argument(value)).collect();
                self.reserve(list.len() as u32);
                self.out.operands.extend([Operand::Outgoing(0), Operand::Word(list.len() as u32)]);
                self.out.operands.extend(list);
                Opcode::ReturnMany
            }
        };
        self.finish(opcode);
    }

    fn jump(&mut self, block: Block, successor: usize) {
        let target = self.blocks[block].succs[successor].block;
        if target.index() != block.index() + 1 {
            self.push(Operand::Target(target));
            self.finish(Opcode::Jump);
        }
    }

    fn branch(&mut self, block: Block, condition: Value, flipped: bool) {
        // It jumps to the likelier successor, unless it can fall into that one.
        let succs = &self.blocks[block].succs;
        let taken = match succs.iter().position(|edge| edge.block.index() == block.index() + 1) {
            Some(next) => 1 - next,
            None => usize::from(succs[1].probability > succs[0].probability),
        };
        let mut when = taken == 0;
        let test = self.test(condition, |op| {
            let negated = op.negated().filter(|_| !when);
            when |= negated.is_some();
            negated.unwrap_or(op)
        });
        self.push(Operand::Target(succs[taken].block));
        let counts = Counted::Branch { jumps_when: (taken == 0) != flipped };
        self.out.operands.extend(self.counted.then_some(Operand::Counts(counts)));
        self.finish(Opcode::Branch { test, when, counted: self.counted });
        self.jump(block, 1 - taken);
    }

    /// Adds the operands of a test of `condition`. If it takes in a comparison, it makes the one that `choose` gives.
    fn test(&mut self, condition: Value, choose: impl FnOnce(BinaryOp) -> BinaryOp) -> Test {
        let Some((op, operands)) = self.fusion.folded(condition) else {
            let condition = self.variable(condition);
            return Test::Value(self.source(condition, Type::I32));
        };
        let (op, operands) = self.arrange(choose(op), operands);
        let [left, right] = self.pair(operands, op.operand());
        Test::Binary(op, left, right)
    }

    fn switch(&mut self, block: Block, selector: Value, table: u32) {
        let selector = self.variable(selector);
        let source = self.source(selector, Type::I32);
        let (arms, succs) = (&self.switches[table as usize], &self.blocks[block].succs);
        self.push(Operand::Word(arms.len() as u32 - 1));
        self.out.operands.extend(arms.iter().map(|&arm| Operand::Target(succs[arm as usize].block)));
        self.out.operands.extend(self.counted.then_some(Operand::Counts(Counted::Switch(arms.len() as u32))));
        self.finish(Opcode::Switch { source, clamps: !self.bounded_switches.contains(&table), counted: self.counted });
    }

    /// `value`, or a copy of it if it is a constant. This may add an instruction, so it comes before any operand.
    fn variable(&mut self, value: Value) -> Value {
        if !self.values.is_constant(value) {
            return value;
        }
        let copy = self.values.temporary(self.values[value].ty);
        self.copy(copy, value);
        copy
    }

    /// The operand for `value` as an argument. Like [`Self::variable`], this may add an instruction.
    fn argument(&mut self, value: Value) -> Operand {
        match self.values.bits(value) {
            Some(bits) if bits < 1 << 31 => Operand::Word(2 * bits as u32 + 1),
            _ => Operand::Read(self.variable(value)),
        }
    }

    /// Adds the operand that reads `value` as a `ty`.
    fn source(&mut self, value: Value, ty: Type) -> Source {
        if let Some(bits) = self.values.bits(value) {
            self.push(Operand::Word(bits as u32));
            self.out.operands.extend(ty.is_wide().then_some(Operand::Word((bits >> 32) as u32)));
            return Source::Immediate;
        }
        let Some(maker) = self.holder(value, ty) else { return self.slot(value) };
        let maker = &mut self.out.instructions[maker as usize];
        if let (true, Some(opcode)) = (self.fusion.is_single_use(value), maker.opcode.without_slot()) {
            maker.opcode = opcode;
            self.out.operands[maker.operands.end as usize - 1] = Operand::Omitted;
        }
        Source::Accumulator
    }

    fn slot(&mut self, value: Value) -> Source {
        self.push(Operand::Read(value));
        Source::Slot
    }

    /// The instruction that made `value`, if it is still in the accumulator for `ty`.
    fn holder(&self, value: Value, ty: Type) -> Option<u32> {
        self.held[accumulator(ty)].filter(|&(held, _)| held == value && self.uses_accumulators).map(|(_, maker)| maker)
    }

    /// Ends an instruction whose result is a `ty`.
    fn produce(&mut self, opcode: Opcode, dest: Option<Value>, ty: Type) {
        self.write(dest);
        self.held[accumulator(ty)] = dest.map(|dest| (dest, self.out.instructions.len() as u32));
        self.finish(opcode);
    }

    /// Adds the slot of a result. One that nothing takes goes to the outgoing area.
    fn write(&mut self, dest: Option<Value>) {
        for held in &mut self.held {
            held.take_if(|(value, _)| Some(*value) == dest);
        }
        self.reserve(if dest.is_none() { Type::V128.words().len() as u32 } else { 0 });
        self.push(dest.map_or(Operand::Outgoing(0), Operand::Write));
    }

    fn reserve(&mut self, cells: u32) {
        self.out.outgoing = self.out.outgoing.max(cells);
    }

    fn push(&mut self, operand: Operand) {
        self.out.operands.push(operand);
    }

    /// Makes an instruction of the operands that were added since the last.
    fn finish(&mut self, opcode: Opcode) {
        let start = self.out.instructions.last().map_or(0, |last| last.operands.end);
        let operands = start..self.out.operands.len() as u32;
        self.out.instructions.push(Instruction { opcode, operands, position: self.position });
    }
}

fn accumulator(ty: Type) -> usize {
    match ty {
        Type::F32 => 1,
        Type::F64 => 2,
        _ => 0,
    }
}

impl Counted {
    /// How many words the counts take.
    pub fn words(self) -> usize {
        match self {
            Self::Branch { .. } => 2,
            Self::Switch(arms) => arms as usize,
            Self::Targets => 2 * COUNTED_TARGETS + 1,
        }
    }
}

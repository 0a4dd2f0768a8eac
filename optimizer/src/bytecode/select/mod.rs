//! Chooses the bytecode for each instruction of the IR, in the order of the blocks.
//!
//! This file has the instructions that go on to the next, and `control` the others. `places` decides where each operand is.

mod control;
mod places;

use std::collections::BTreeSet;

use super::fusion::Fusion;
use super::opcode::{Encode, instruction as i};
use super::operands::{self, Argument, Arguments, Counts, Input, LongNumber, Number, Outgoing, Output, VectorSlot};
use super::selection::{Instruction, Operand, Selection};
use super::{Counted, UNTYPED, form};
use crate::ir::{self, Block, EnteredAt, Function, IdVec, Inst, Op, Position, Value};
use crate::job::{Job, Target};
use crate::wasm::{AtomicOp, Builtin, BuiltinKind, Field, ModuleInfo, Storage, Type, VectorOp};
use places::Held;

struct Selector<'s, 'a> {
    values: &'s mut ir::Values,
    blocks: &'s IdVec<Block, ir::BlockData<'a>>,
    switches: &'s [Vec<u32>],
    bounded_switches: &'s BTreeSet<u32>,
    patchpoints: &'s [ir::Patchpoint],
    exits: &'s [&'a [ir::ExitFrame<'a>]],
    module: &'s ModuleInfo,
    fusion: Fusion,
    uses_accumulators: bool,
    takes_profile: bool,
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
        exits: &function.exits,
        module: job.program.module(),
        uses_accumulators: fuses,
        takes_profile: job.target == Target::Bytecode { profiling: true },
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
        if block == Block::ENTRY && selector.takes_profile && function.entry == EnteredAt::Call {
            selector.emit(i::CountCall {});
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
        let (args, dest) = (&*inst.args, inst.dest);
        match inst.op {
            _ if dest.is_some_and(|dest| self.fusion.folded(dest).is_some()) => {}
            Op::Param(slot) => self.out.params.extend(dest.map(|dest| (dest, slot))),
            Op::Copy => self.copy(dest.expect("a copy has a destination"), args[0]),
            Op::Unary(op) => {
                let input = self.variable_input(args[0], op.operand());
                self.produce(dest, op.result(), |dest| i::Unary { op, input, dest });
            }
            Op::Binary(op) => {
                let (op, operands) = self.arrange(op, [args[0], args[1]]);
                let inputs = self.pair(operands, op.operand());
                self.produce(dest, op.result(), |dest| i::Binary { op, inputs, dest });
            }
            Op::Select => self.choose([args[0], args[1]], args[2], dest),
            Op::Load(op, offset) => {
                let address = self.address(args[0], offset);
                self.produce(dest, op.ty(), |dest| i::Load { op, address, dest });
            }
            Op::Store(op, offset) => {
                let (address, value) = (self.address(args[0], offset), self.input(args[1], op.ty()));
                self.emit(i::Store { op, value, address });
            }
            Op::Atomic(AtomicOp::AtomicFence, _) => self.emit(i::Fence {}),
            Op::Atomic(op, memory) => self.atomic(op, memory, args, dest),
            Op::Vector(op, lane) => self.vector(op, lane, args, dest),
            Op::VectorLoad(offset) => {
                let (address, dest) = (self.address(args[0], offset), self.result(dest));
                self.emit(i::VectorLoad { address, dest });
            }
            Op::VectorStore(offset) => {
                let address = self.address(args[0], offset);
                self.emit(i::VectorStore { value: VectorSlot(args[1]), address });
            }
            Op::Wide(_) | Op::TableTarget(_) | Op::ReferenceTarget | Op::Barrier(_) | Op::Nearby(_) => {
                unreachable!("only native code has {:?}", inst.op)
            }
            Op::Locate(memory) => {
                let (address, reach) = (self.argument(args[0]), LongNumber(self.values[args[1]].bits));
                self.produce(dest, UNTYPED, |dest| i::Locate { address, memory: Number(memory), reach, dest });
            }
            Op::Allocate { ty, size } => {
                self.held = Held::default();
                let (ty, size) = (Number(ty), Number(size));
                self.produce(dest, UNTYPED, |Output(dest)| i::Allocate { ty, size, top: Outgoing(0), dest });
            }
            Op::Read(field) => self.read(field, args, dest),
            Op::Write(field) => self.write(field, args),
            Op::Header => {
                let reference = self.argument(args[0]);
                self.produce(dest, UNTYPED, |dest| i::Header { reference, dest });
            }
            Op::Descriptor(ty) => self.produce(dest, UNTYPED, |dest| i::Descriptor { ty: Number(ty), dest }),
            Op::TrapIf(code) => {
                let test = self.test(args[0], |op| op);
                self.emit(i::TrapIf { test, code: operands::TrapCode(code) });
            }
            Op::Charge => self.emit(i::Charge { fuel: Number(self.values[args[0]].bits as u32) }),
            Op::CheckDeadline => self.emit(i::CheckDeadline {}),
            Op::GlobalGet(index) => {
                let global = self.global(index);
                self.produce(dest, UNTYPED, |dest| i::GlobalGet { global, dest });
            }
            Op::GlobalSet(index) => {
                let value = self.input(args[0], UNTYPED);
                self.emit(i::GlobalSet { value, global: self.global(index) });
            }
            Op::Builtin(builtin) => self.builtin(builtin, args, dest),
            Op::Call(callee) => self.call(callee, args, dest, None),
            Op::Result(_) if self.sole_result(block).is_some() && std::ptr::eq(inst, &self.blocks[block].insts[0]) => {}
            Op::Result(index) => {
                let dest = self.result(dest);
                self.emit(i::Copy { input: Input::Slot(Operand::Outgoing(index)), dest });
            }
            Op::Patchpoint(index) => self.patchpoint(index, args),

            Op::Jump => self.jump(block, 0),
            Op::Branch { flipped } => self.branch(block, args[0], flipped),
            Op::Switch(table) => self.switch(block, args[0], table),
            Op::Invoke(callee) => self.invoke(block, callee, args),
            Op::Return => self.return_values(args),
            Op::TailCall(callee) => self.tail_call(callee, args),
            Op::Exit(index) => self.exit(index, args),
            Op::Trap(code) => self.emit(i::Trap { code: operands::TrapCode(code) }),
        }
    }

    fn copy(&mut self, dest: Value, value: Value) {
        if let Some(Ok(bits)) = self.values.bits(value).map(u32::try_from) {
            let dest = self.result(Some(dest));
            self.emit(i::CopyNarrow { bits: operands::Narrow(bits), dest });
        } else if self.values[value].ty == Type::V128 {
            let dest = self.result(Some(dest));
            self.emit(i::CopyVector { input: VectorSlot(value), dest });
        } else {
            let (input, dest) = (self.input(value, UNTYPED), self.result(Some(dest)));
            self.emit(i::Copy { input, dest });
        }
    }

    fn choose(&mut self, [then, otherwise]: [Value; 2], condition: Value, dest: Option<Value>) {
        let condition = self.variable(condition);
        if self.takes_profile {
            let counts = self.counts(Counted::Branch { jumps_when: true });
            self.emit(i::CountChoice { condition: self.peek(condition, Type::I32), counts });
        }
        let condition = self.input(condition, Type::I32);
        let choices = operands::Pair(self.input(then, UNTYPED), self.input(otherwise, UNTYPED));
        self.produce(dest, UNTYPED, |dest| i::Select { condition, choices, dest });
    }

    fn atomic(&mut self, op: AtomicOp, memory: u32, args: &[Value], dest: Option<Value>) {
        let (offset, zero) = (LongNumber(self.values[args[1]].bits), self.values.constant(UNTYPED, 0));
        let [address, operand, replacement] = [0, 2, 3].map(|at| self.argument(args.get(at).copied().unwrap_or(zero)));
        let (op, dest) = (operands::AtomicOp(op), self.result(dest));
        self.emit(i::Atomic { op, memory: Number(memory), offset, address, operand, replacement, dest });
    }

    fn vector(&mut self, op: VectorOp, lane: u8, args: &[Value], dest: Option<Value>) {
        if op == VectorOp::V128Join
            && let (Some(low), Some(high)) = (self.values.bits(args[0]), self.values.bits(args[1]))
        {
            let (bits, dest) = (operands::VectorBits(u128::from(high) << 64 | u128::from(low)), self.result(dest));
            return self.emit(i::VectorConstant { bits, dest });
        }
        let (inputs, dest) =
            (operands::VectorInputs(self.arguments(args), op.has_lane().then_some(lane)), self.result(dest));
        self.emit(i::Vector { op, inputs, dest });
    }

    fn read(&mut self, field: Field, place: &[Value], dest: Option<Value>) {
        let (pointer, storage) = (self.pointer(field, place), field.storage);
        if storage != Storage::V128 {
            return self.produce(dest, storage.ty(), |dest| i::Read { storage, pointer, dest });
        }
        let dest = self.result(dest);
        self.emit(i::ReadVector { pointer, dest });
    }

    fn write(&mut self, field: Field, args: &[Value]) {
        let (pointer, storage, value) = (self.pointer(field, args), field.storage, args[args.len() - 1]);
        if storage == Storage::V128 {
            return self.emit(i::WriteVector { value: VectorSlot(value), pointer });
        }
        let value = self.input(value, storage.ty());
        self.emit(i::Write { storage, value, pointer });
    }

    fn global(&self, index: u32) -> operands::Global {
        let is_imported = self.module.globals[index as usize].imported;
        operands::Global(if is_imported { form::Global::Imported } else { form::Global::Defined }, index)
    }

    fn builtin(&mut self, builtin: Builtin, args: &[Value], dest: Option<Value>) {
        match (builtin.kind, args) {
            (BuiltinKind::MemoryCopy, &[to, from, length]) if !builtin.is_metered => {
                let [to, from, length] = [to, from, length].map(|arg| self.argument(arg));
                self.emit(i::MemoryCopy { to, from, length });
            }
            (BuiltinKind::MemoryFill, &[to, byte, length]) if !builtin.is_metered => {
                let [to, byte, length] = [to, byte, length].map(|arg| self.argument(arg));
                self.emit(i::MemoryFill { to, byte, length });
            }
            _ => {
                self.reserve(Builtin::MOST_OPERANDS as u32);
                let (arguments, dest) = (Arguments::Many(self.arguments(args)), self.result(dest));
                self.emit(i::Builtin { top: Outgoing(0), arguments, builtin: operands::Builtin(builtin), dest });
            }
        }
        self.held = Held::default();
    }

    fn patchpoint(&mut self, index: u32, state: &[Value]) {
        let patchpoint = &self.patchpoints[index as usize];
        let slots = patchpoint.slots.iter().copied().map(Some).chain(std::iter::repeat(None));
        let state = operands::State(slots.zip(state.iter().copied()).collect());
        self.emit(i::Patchpoint { offset: operands::ModuleOffset(patchpoint.offset), index: Number(index), state });
        self.held = Held::default();
    }

    fn arguments(&mut self, values: &[Value]) -> Vec<Argument> {
        values.iter().map(|&value| self.argument(value)).collect()
    }

    fn counts(&self, counted: Counted) -> Counts {
        Counts(self.takes_profile.then_some(counted))
    }

    /// Makes the outgoing area at least this many slots.
    fn reserve(&mut self, slots: u32) {
        self.out.outgoing = self.out.outgoing.max(slots);
    }

    #[inline]
    fn emit(&mut self, instruction: impl Encode) {
        let start = self.out.operands.len() as u32;
        let opcode = instruction.encode(&mut self.out.operands);
        debug_assert!(opcode.is_selected(), "the interpreter has no handler for {opcode:?}");
        let operands = start..self.out.operands.len() as u32;
        self.out.instructions.push(Instruction { opcode, operands, position: self.position });
    }
}

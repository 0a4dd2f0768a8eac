//! Emission: encodes each instruction, in the order of the layout and with the places that allocation gave its operands.
//!
//! Below `rbp`, the frame has the allocator's slots and then the variables. A slot is always written whole, so an `i32`
//! can be read from it as an `i64`.

mod control;
mod dispatch;
mod exit;
mod float;
mod integer;
mod memory;
mod objects;
mod switch;
mod tables;
mod vector;

use hashbrown::HashMap;

use super::assembler::{AluOp, Assembler, BitwiseOp, Condition, Exchange, Label, Memory, Rm, Size};
use super::instruction::{Address, Arg, Base, Op, Selection, SourceOperand};
use super::register::{CONTEXT, Encoded, FUEL, MEMORY, RBP, SLOT_SCRATCH};
use crate::ir::{Block, Id, IdVec, Position};
use crate::job::Tracing;
use crate::layout::{Layout, WORD};
use crate::machine::{Allocation, BlockLayout, Holder, Input, Move, NativeCode, Piece, Place};
use crate::processor::Reg;
use crate::stack_maps::Root;
use crate::wasm::{TrapCode, Type};

pub fn emit(
    input: Input,
    selection: &Selection,
    allocation: &Allocation,
    block_layout: &BlockLayout,
    layout: &Layout,
    trace: Tracing,
) -> NativeCode {
    let _span = tracing::debug_span!("emission").entered();
    let calls = input.code.insts.iter().filter(|inst| inst.is_safepoint()).count();
    let mut asm = Assembler::with_capacity(input.code.insts.len(), calls, block_layout.pieces.len() * 5 / 4 + 2);
    asm.trace(trace);
    let labels = block_layout.pieces.ids().map(|_| asm.label()).collect();
    let values = &input.function.values;
    let has_vector_variable = !input.code.variables.is_empty()
        && values.ids().any(|value| values.is_variable(value) && values[value].ty == Type::V128);
    let slot_size = allocation.spilled_types().map(|ty| Size::of(ty).bytes()).max().unwrap_or(0);
    let mut emitter = Emitter {
        input,
        selection,
        allocation,
        layout,
        block_layout,
        asm,
        labels,
        current: 0,
        places: &[],
        frame: 0,
        slot_size: slot_size.max(if has_vector_variable { 2 * WORD } else { WORD }),
        next: None,
        frequency: 0.0,
        is_copying: false,
        shared: HashMap::new(),
        flags: None,
        traps: Vec::new(),
        out_of_line: Vec::new(),
        safepoints: Vec::with_capacity(calls),
    };
    emitter.prologue();
    for (index, &piece) in block_layout.order.iter().enumerate() {
        emitter.next = block_layout.order.get(index + 1).copied();
        emitter.piece(piece);
    }
    emitter.finish()
}

/// Code for a rare case, which goes after all the blocks.
type OutOfLine<'e> = Box<dyn FnOnce(&mut Emitter<'e>) + 'e>;

struct Emitter<'e> {
    input: Input<'e>,
    selection: &'e Selection,
    allocation: &'e Allocation,
    layout: &'e Layout,
    block_layout: &'e BlockLayout,
    asm: Assembler,
    labels: IdVec<Piece, Label>,
    /// The position of the instruction at hand, and the places of its operands.
    current: usize,
    places: &'e [Place],
    /// How far `rsp` is below `rbp`.
    frame: u32,
    /// Any slot can hold the widest value that has one.
    slot_size: u32,
    /// The piece that is laid out after this one.
    next: Option<Piece>,
    /// How often the piece at hand runs.
    frequency: f32,
    /// Whether this is a copy of a dispatch.
    is_copying: bool,
    /// The parts of each `br_table` that its copies jump to: what leaves its likeliest path at a depth, or its table.
    shared: HashMap<(Block, Option<u32>), Label>,
    /// After this many instructions, the zero flag told of these bytes of this register.
    flags: Option<(u32, Size, Reg)>,
    traps: Vec<(Label, TrapCode, Position)>,
    out_of_line: Vec<(Label, Position, OutOfLine<'e>)>,
    /// The number of each call site at which a collection can start, and the position of its instruction.
    safepoints: Vec<(usize, usize)>,
}

impl<'e> Emitter<'e> {
    fn finish(mut self) -> NativeCode {
        while let Some((label, position, code)) = self.out_of_line.pop() {
            self.asm.bind(label);
            self.asm.position = position;
            code(&mut self);
        }
        for (label, code, position) in std::mem::take(&mut self.traps) {
            self.asm.bind(label);
            self.asm.position = position;
            self.asm.trap(code);
        }
        let mut code = NativeCode { frame_bytes: self.frame, ..std::mem::take(&mut self.asm).finish() };
        for &(call, position) in &self.safepoints {
            if let Some(holders) = self.allocation.roots.at(position) {
                code.stack_maps.add(code.calls[call].return_pc, holders.iter().map(|&holder| self.root(holder)));
            }
        }
        code
    }

    /// Says that a collection can start in the call just made, which belongs to the instruction at `position`.
    fn end_safepoint(&mut self, position: usize) {
        self.safepoints.push((self.asm.calls() - 1, position));
    }

    fn root(&self, holder: Holder) -> Root {
        match holder {
            Holder::Variable(number) => Root::Frame(self.depth_of(self.allocation.slots + number)),
            Holder::Value(place, _) | Holder::Lost(place) => match place {
                Place::Reg(register) => Root::Register(register.number()),
                Place::Slot(slot) => Root::Frame(self.depth_of(slot.index() as u32)),
                Place::Constant(_) => unreachable!("a constant is no root"),
            },
        }
    }

    /// Readies the instruction at this position, after the moves that come before it.
    #[inline]
    fn begin(&mut self, position: usize) -> &'e Op {
        let inst = &self.input.code.insts[position];
        if let moves @ [_, ..] = self.allocation.before(position) {
            self.moves(moves);
        }
        (self.current, self.places) = (position, &self.allocation.places[inst.operands()]);
        self.asm.position = inst.position;
        &self.selection.ops[position]
    }

    fn inst(&mut self, op: &Op) {
        match *op {
            Op::Receive => {}
            Op::Move { extension, dest, source } => self.extend(extension, self.reg(dest), source),
            Op::Store { size, address, value } => self.store(size, address, value),
            Op::Update { op, size, address, value } => self.update(op, size, address, value),
            Op::LockedUpdate { op, size, address, value } => {
                self.asm.locked_alu(op, size, self.address(address), self.reg(value))
            }
            Op::FetchAndUpdate { op, size, address, value, scratch } => {
                self.fetch_and_update(op, size, self.address(address), self.reg(value), self.reg(scratch))
            }
            Op::Exchange { kind, size, address, value, dest } => {
                self.fetch(size.max(Size::Dword), self.reg(dest), value);
                self.asm.locked_exchange(kind, size, self.address(address), self.reg(dest));
            }
            Op::CompareExchange { size, address, value } => {
                self.asm.locked_exchange(Exchange::Comparing, size, self.address(address), self.reg(value))
            }
            Op::Fence => self.asm.fence(),
            Op::CopyBytes { to, from, length, size, scratch } => {
                self.copy_bytes(self.reg(to), self.reg(from), length, size, scratch)
            }
            Op::FillBytes { to, byte, length } => self.fill_bytes(self.reg(to), byte, length),
            Op::Allocate { dest, runs, scratch, size } => {
                self.allocate(self.reg(dest), self.reg(runs), self.reg(scratch), size)
            }
            Op::Barrier { address, scratch } => self.barrier(self.address(address), self.reg(scratch)),
            Op::Header { dest, reference } => self.header(self.reg(dest), self.reg(reference)),

            Op::Alu { op, size, dest, left, right } => self.alu(op, size, self.reg(dest), left, right),
            Op::Alu128 { op, dest, left, right } => self.alu128(op, dest.map(|half| self.reg(half)), left, right),
            Op::Lea { size, dest, address } => self.asm.lea(size, self.reg(dest), self.address(address)),
            Op::Negate { size, dest, source } => {
                self.fetch(size, self.reg(dest), source);
                self.asm.negate(size, self.reg(dest));
            }
            Op::Multiply { size, dest, left, right } => self.multiply(size, self.reg(dest), left, right),
            Op::MultiplyHigh { signed, right } => {
                let right = self.rm(right);
                self.asm.multiply_wide(signed, right);
            }
            Op::Divide { size, signed, remainder, divisor } => self.divide(size, signed, remainder, divisor),
            Op::Shift { op, size, dest, source, count } => self.shift(op, size, self.reg(dest), source, count),
            Op::AndNot { size, dest, inverted, other } => {
                let other = self.source(other);
                self.asm.and_not(size, self.reg(dest), self.reg(inverted), other);
            }
            Op::Bits { op, size, dest, source, place } => {
                let (source, place) = (self.rm(source), place.map(|place| self.reg(place)));
                self.asm.bits(op, size, self.reg(dest), source, place);
            }
            Op::Count { op, size, dest, source } => {
                let source = self.rm(source);
                self.asm.count(op, size, self.reg(dest), source);
            }
            Op::Set { test, dest } => self.set(test, self.reg(dest)),
            Op::Select { test, size, dest, then, otherwise } => {
                self.select(test, size, self.reg(dest), then, otherwise)
            }

            Op::Float { op, precision, dest, left, right } => {
                let right = self.source(right);
                self.asm.float(op, precision, self.reg(dest), self.reg(left), right);
            }
            Op::Extreme { op, precision, dest, left, right } => {
                self.extreme(op, precision, self.reg(dest), self.reg(left), self.reg(right));
            }
            Op::Round { rounding, precision, dest, source } => {
                self.asm.round(rounding, precision, self.reg(dest), self.reg(source));
            }
            Op::Absolute { precision, dest, source } => self.clear_sign(precision, self.reg(dest), self.reg(source)),
            Op::Opposite { precision, dest, source } => self.flip_sign(precision, self.reg(dest), self.reg(source)),
            Op::CopySign { precision, dest, magnitude, sign } => {
                self.copy_sign(precision, self.reg(dest), self.reg(magnitude), self.reg(sign));
            }
            Op::ToFloat { conversion, dest, source, scratch } => {
                self.convert(conversion, self.reg(dest), source, scratch)
            }
            Op::ToInteger { conversion, saturates, dest, source } => {
                self.truncate(conversion, saturates, self.reg(dest), self.reg(source));
            }

            Op::Packed { packed, operands, immediate } => self.packed(packed, operands, immediate),
            Op::ClearUpperHalves => self.asm.clear_upper_halves(),

            Op::OwnIndex { dest, entry } => self.own_index(self.reg(dest), self.reg(entry)),
            Op::FlatIndex { dest, index } => self.flat_index(self.reg(dest), self.reg(index)),
            Op::WriteFlat { table, index, entry, scratch } => {
                self.write_flat(self.reg(table), self.reg(index), self.reg(entry), scratch.map(|it| self.reg(it)))
            }
            Op::TrapIf { test, code } => {
                self.test(test);
                match code {
                    TrapCode::Interrupt => self.pause_if(test.condition, code),
                    _ => self.trap_if(test.condition, code),
                }
            }
            Op::Charge(units) => self.charge(units),
            Op::ReadFuel(dest) => self.asm.mov(Size::Qword, self.reg(dest), FUEL),
            Op::Call(target) => self.call(target, None),
            Op::Jump
            | Op::Branch(_)
            | Op::Switch { .. }
            | Op::Invoke(_)
            | Op::Return
            | Op::TailCall(_)
            | Op::Exit(_)
            | Op::Trap(_) => {
                unreachable!("a terminator is last in its block")
            }
        }
    }

    fn moves(&mut self, moves: &[Move]) {
        for &step in moves {
            match step {
                Move::Swap(first, second) => self.asm.exchange(first, second),
                Move::Copy { to: Place::Reg(to), from, ty } => self.fill(Size::of(ty), to, from, true),
                Move::Copy { to, from, ty } => self.spill(to, from, ty),
            }
        }
    }

    fn spill(&mut self, to: Place, from: Place, ty: Type) {
        let (to, size) = (self.place(to), Size::of(ty).max(Size::Qword));
        let immediate = |value| i32::try_from(self.input.function.values[value].bits as i64).ok();
        match from {
            Place::Reg(from) => self.asm.store(size, to, from),
            Place::Constant(value) if let Some(immediate) = immediate(value) => {
                self.asm.store_immediate(Size::Qword, to, immediate);
            }
            _ => {
                self.fill(Size::of(ty), SLOT_SCRATCH, from, true);
                self.asm.store(size, to, SLOT_SCRATCH);
            }
        }
    }

    /// Copies the low `size` bytes of a place to a register, with zeros above them unless it is that register.
    fn fill(&mut self, size: Size, dest: Reg, from: Place, may_change_flags: bool) {
        match from {
            Place::Reg(from) if from == dest => {}
            Place::Constant(value) => match self.input.function.values[value].bits & size.mask() {
                0 if dest.is_xmm() => self.asm.bitwise(BitwiseOp::Xor, dest, dest, dest),
                0 if may_change_flags => self.asm.alu(AluOp::Xor, Size::Dword, dest, dest),
                bits if !dest.is_xmm() => self.asm.mov_immediate(dest, bits),
                bits => {
                    let constant = self.asm.constant(bits.into());
                    self.asm.mov(size, dest, constant);
                }
            },
            _ => {
                let from = self.place(from);
                self.asm.mov(size, dest, from);
            }
        }
    }

    /// Brings an operand to the register that is about to be overwritten in place.
    fn fetch(&mut self, size: Size, dest: Reg, operand: Arg) {
        self.fill(size, dest, self.operand(operand), true);
    }

    #[inline]
    fn operand(&self, operand: Arg) -> Place {
        self.places[usize::from(operand.0)]
    }

    #[inline]
    fn reg(&self, operand: Arg) -> Reg {
        match self.operand(operand) {
            Place::Reg(register) => register,
            _ => unreachable!("the operand's role asked for a register"),
        }
    }

    #[inline]
    fn rm(&mut self, operand: Arg) -> Rm {
        self.place(self.operand(operand))
    }

    #[inline]
    fn place(&mut self, place: Place) -> Rm {
        match place {
            Place::Reg(register) => Rm::Reg(register),
            Place::Slot(slot) => self.in_frame(slot.index() as u32),
            Place::Constant(value) => self.asm.constant(self.input.function.values[value].bits.into()),
        }
    }

    #[inline]
    fn source(&mut self, source: SourceOperand) -> Rm {
        match source {
            SourceOperand::Operand(operand) => self.rm(operand),
            SourceOperand::Memory(address) => self.address(address),
            SourceOperand::Immediate(value) => self.asm.constant((i64::from(value) as u64).into()),
        }
    }

    #[inline]
    fn address(&self, Address { base, index, scale, displacement }: Address) -> Rm {
        let is_nearby = base == Base::Nearby;
        let base = match base {
            Base::Zero => None,
            Base::Memory | Base::Nearby => Some(MEMORY),
            Base::Context => Some(CONTEXT),
            Base::Variables => return self.in_frame(self.allocation.slots + displacement as u32),
            Base::Operand(base) => Some(self.reg(base)),
        };
        Rm::Memory(Memory { base, index: index.map(|index| self.reg(index)), scale, displacement, is_nearby })
    }

    fn trap_if(&mut self, condition: Condition, code: TrapCode) {
        let label = self.asm.label();
        self.traps.push((label, code, self.asm.position));
        self.asm.jump_if(condition, label);
    }

    /// A label for code that is emitted later, out of the way.
    fn out_of_line(&mut self, code: impl FnOnce(&mut Self) + 'e) -> Label {
        let label = self.asm.label();
        self.out_of_line.push((label, self.asm.position, Box::new(code)));
        label
    }

    fn in_frame(&self, slot: u32) -> Rm {
        Rm::at(RBP, -(self.depth_of(slot) as i32))
    }

    /// How many bytes below `rbp` a slot starts.
    fn depth_of(&self, slot: u32) -> u32 {
        self.slot_size * (slot + 1)
    }
}

//! Calls, returns and entries, by the convention of [`crate::layout`].

use super::Selector;
use super::memory::Cell;
use crate::Entry;
use crate::ir::{self, Block, Callee, Value};
use crate::layout::CELL;
use crate::wasm::{Builtin, BuiltinKind, TrapCode};
use crate::x64::assembler::{Condition, Size};
use crate::x64::machine::{Address, Base, Op, Role, Source, Target, Test, TestKind};
use crate::x64::register::{Reg, RegSet};

impl Selector<'_> {
    /// The function's first instruction, which defines all that arrives in registers.
    pub(super) fn receive_arguments(&mut self, function: u32, entry: Entry) {
        for inst in &self.blocks[Block::ENTRY].insts {
            if let (ir::Op::Param(index), Some(dest), Entry::Call) = (inst.op, inst.dest, entry)
                && let Some(register) = self.parameter_register(function, index)
            {
                self.operand(dest, Role::FixedDef(register));
            }
        }
        if let Some(frame) = self.frame {
            self.operand(frame, Role::FixedDef(Reg::RDI));
        }
        self.callee_saves(Role::FixedDef);
        self.push(Op::Receive);
    }

    /// Reads a parameter that does not arrive in a register.
    pub(super) fn parameter(&mut self, inst: &ir::Inst, index: u32, function: u32, entry: Entry) {
        let Some(dest) = inst.dest else { return };
        if entry != Entry::Call {
            let frame = self.frame.unwrap_or_else(|| self.temporary());
            self.frame = Some(frame);
            self.read_cell(dest, Cell::At(frame, CELL * index));
        } else if self.parameter_register(function, index).is_none() {
            self.read_buffer(dest, index);
        }
    }

    fn parameter_register(&self, function: u32, index: u32) -> Option<Reg> {
        Reg::arguments(self.module.function_signature(function).params.iter().copied()).nth(index as usize).flatten()
    }

    pub(super) fn call(&mut self, callee: Callee, args: &[Value], op: fn(Target) -> Op) {
        let target = self.pass_to(callee, args);
        self.clobbers = RegSet::CALLER_SAVES;
        self.push(op(target));
    }

    pub(super) fn tail_call(&mut self, callee: Callee, args: &[Value]) {
        let target = self.pass_to(callee, args);
        self.callee_saves(Role::FixedUse);
        self.push(Op::TailCall(target));
    }

    pub(super) fn builtin(&mut self, builtin: Builtin, inst: &ir::Inst) {
        if !builtin.is_metered && self.bulk(builtin.kind, inst.args) {
            return;
        }
        self.pass(inst.args);
        let stub = match builtin.kind {
            BuiltinKind::MemoryCopy if !builtin.is_metered => self.layout.stubs.memory_copy,
            BuiltinKind::MemoryFill if !builtin.is_metered => self.layout.stubs.memory_fill,
            _ => {
                let immediates = u64::from(builtin.second) << 32 | u64::from(builtin.first);
                for (register, number) in [(Reg::RAX, builtin.number().into()), (Reg::R9, immediates)] {
                    let number = self.constant(number);
                    self.operand(number, Role::FixedUse(register));
                }
                self.layout.stubs.builtin
            }
        };
        self.clobbers = RegSet::CALLER_SAVES;
        self.push(Op::Call(Target::Stub(stub)));
        self.receive_result(inst.dest);
    }

    /// Starts a call with the operands that its callee needs.
    fn pass_to(&mut self, callee: Callee, args: &[Value]) -> Target {
        let (target, reference, args) = match callee {
            Callee::Throw => (Target::Stub(self.layout.stubs.throw), None, args),
            Callee::Function(index) if index >= self.module.imported_functions => (Target::Function(index), None, args),
            Callee::Function(index) => {
                let reference = self.pointer(Cell::InContext(self.layout.imports + CELL * index));
                (Target::Stub(self.layout.stubs.call_reference), Some(reference), args)
            }
            Callee::Reference { ty } => {
                let (&reference, args) = args.split_last().expect("the call has a reference");
                (Target::Entry(ty), Some(reference), args)
            }
            Callee::Indirect { ty, table } => {
                let (&index, args) = args.split_last().expect("an indirect call has an index");
                (Target::Entry(ty), Some(self.table_entry(table, index)), args)
            }
        };
        self.pass(args);
        if let Some(reference) = reference {
            self.operand(reference, Role::FixedUse(Reg::RAX));
        }
        target
    }

    pub(super) fn target(&mut self, op: ir::Op, dest: Value, callee: Value) {
        let entry = if let ir::Op::TableTarget(table) = op { self.table_entry(table, callee) } else { callee };
        let (entry, dest) = (self.operand(entry, Role::Use), self.operand(dest, Role::Def));
        self.push(Op::OwnIndex { dest, entry });
    }

    fn table_entry(&mut self, table: u32, index: Value) -> Value {
        let table = self.pointer(Cell::InContext(self.layout.tables + CELL * table));
        let left = Source::Operand(self.operand(index, Role::Use));
        let right = Source::Memory(self.cell_address(Cell::At(table, self.layout.table_length)));
        let test = Test { kind: TestKind::Compare(Size::Qword), left, right, condition: Condition::AboveOrEqual };
        self.push(Op::TrapIf { test, code: TrapCode::TableOutOfBounds });

        let (entries, entry) = (self.pointer(Cell::At(table, self.layout.table_entries)), self.temporary());
        let (base, index) = (Base::Operand(self.operand(entries, Role::Use)), Some(self.operand(index, Role::Use)));
        self.read(entry, Address { base, index, scale: CELL.ilog2() as u8, displacement: 0 });
        entry
    }

    /// Writes the arguments that find no register to the buffer, and makes operands of the others.
    fn pass(&mut self, args: &[Value]) {
        let values = &*self.values;
        let mut in_registers = [None; 32];
        let mut in_buffer = Vec::new();
        for (index, register) in Reg::arguments(args.iter().map(|&arg| values[arg].ty)).enumerate() {
            match register {
                Some(register) => in_registers[register.index()] = Some(args[index]),
                None => in_buffer.push(index),
            }
        }
        self.write_buffer(args, in_buffer.into_iter());
        for register in RegSet::CALLER_SAVES {
            if let Some(arg) = in_registers[register.index()] {
                self.operand(arg, Role::FixedUse(register));
            }
        }
    }

    pub(super) fn result(&mut self, index: u32, inst: &ir::Inst) {
        match inst.dest {
            Some(dest) if index > 0 => self.read_buffer(dest, index),
            dest => self.receive_result(dest),
        }
    }

    /// Nothing comes between a call and this: the allocator has no reason to fill a register there.
    pub(super) fn receive_result(&mut self, dest: Option<Value>) {
        if let Some(dest) = dest {
            self.operand(dest, Role::FixedDef(Reg::result(self.values[dest].ty)));
            self.push(Op::Receive);
        }
    }

    pub(super) fn give_back(&mut self, results: &[Value]) {
        self.write_buffer(results, 1..results.len());
        if let Some(&first) = results.first() {
            self.operand(first, Role::FixedUse(Reg::result(self.values[first].ty)));
        }
        self.callee_saves(Role::FixedUse);
        self.push(Op::Return);
    }

    fn callee_saves(&mut self, role: fn(Reg) -> Role) {
        for register in RegSet::CALLEE_SAVES {
            self.operand(self.code.inherited[register].expect("each callee-save has its value"), role(register));
        }
    }

    fn read_buffer(&mut self, dest: Value, index: u32) {
        let buffer = self.pointer(Cell::InContext(self.layout.buffer));
        self.read_cell(dest, Cell::At(buffer, CELL * index));
    }

    fn write_buffer(&mut self, values: &[Value], indices: impl Iterator<Item = usize>) {
        let mut buffer = None;
        for index in indices {
            let buffer = *buffer.get_or_insert_with(|| self.pointer(Cell::InContext(self.layout.buffer)));
            self.write_cell(Cell::At(buffer, CELL * index as u32), values[index]);
        }
    }
}

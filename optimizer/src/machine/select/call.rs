//! Calls, returns and entries, by the processor's [convention](Select::CONVENTION).

use super::{Select, Selector, Word};
use crate::ir::{self, Block, Callee, EnteredAt, Value};
use crate::layout::WORD;
use crate::machine::Role;
use crate::machine::operation::{CallTarget, GenericOp};
use crate::processor::Reg;
use crate::wasm::{Builtin, BuiltinKind};

impl<Op: Select> Selector<'_, Op> {
    /// The function's first instruction, which defines all that arrives in registers.
    pub fn receive_arguments(&mut self, function: u32, entry: EnteredAt) {
        for inst in &self.blocks[Block::ENTRY].insts {
            if let (ir::Op::Param(index), Some(dest), EnteredAt::Call) = (inst.op, inst.dest, entry)
                && let Some(register) = self.parameter_register(function, index)
            {
                self.operand(dest, Role::FixedDef(register));
            }
        }
        if let Some(frame) = self.frame {
            self.operand(frame, Role::FixedDef(Op::CONVENTION.integer_arguments[0]));
        }
        self.callee_saves(Role::FixedDef);
        self.push(GenericOp::Receive);
    }

    /// Reads a parameter that does not arrive in a register.
    pub fn parameter(&mut self, inst: &ir::Inst, index: u32, function: u32, entry: EnteredAt) {
        let Some(dest) = inst.dest else { return };
        if entry != EnteredAt::Call {
            let frame = self.frame.unwrap_or_else(|| self.temporary());
            self.frame = Some(frame);
            self.read_word(dest, Word::At(frame, WORD * index));
        } else if self.parameter_register(function, index).is_none() {
            self.read_buffer(dest, index);
        }
    }

    fn parameter_register(&self, function: u32, index: u32) -> Option<Reg> {
        Op::CONVENTION
            .arguments(self.module.function_signature(function).params.iter().copied())
            .nth(index as usize)
            .flatten()
    }

    pub fn call(&mut self, callee: Callee, args: &[Value], op: fn(CallTarget) -> GenericOp) {
        let target = self.pass_to(callee, args);
        self.clobbers = self.processor.caller_saves();
        self.push(op(target));
    }

    pub fn tail_call(&mut self, callee: Callee, args: &[Value]) {
        let target = self.pass_to(callee, args);
        self.callee_saves(Role::FixedUse);
        self.push(GenericOp::TailCall(target));
    }

    pub fn builtin(&mut self, builtin: Builtin, inst: &ir::Inst) {
        if !builtin.is_metered && Op::bulk(self, builtin, inst.args) || self.access_store(builtin, inst) {
            return;
        }
        self.call_builtin(builtin, inst.args, inst.dest);
    }

    pub fn call_builtin(&mut self, builtin: Builtin, args: &[Value], dest: Option<Value>) {
        self.pass(args);
        let stub = match builtin.kind {
            BuiltinKind::MemoryCopy if !builtin.is_metered => self.layout.stubs.memory_copy,
            BuiltinKind::MemoryFill if !builtin.is_metered => self.layout.stubs.memory_fill,
            _ => {
                let immediates = u64::from(builtin.second) << 32 | u64::from(builtin.first);
                for (register, number) in [
                    (Op::CONVENTION.stub_operand, builtin.number().into()),
                    (Op::CONVENTION.integer_arguments[5], immediates),
                ] {
                    let number = self.constant(number);
                    self.operand(number, Role::FixedUse(register));
                }
                self.layout.stubs.builtin
            }
        };
        self.clobbers = self.processor.caller_saves();
        self.push(GenericOp::Call(CallTarget::Stub(stub)));
        self.receive_result(dest);
    }

    /// Starts a call with the operands that its callee needs.
    fn pass_to(&mut self, callee: Callee, args: &[Value]) -> CallTarget {
        let (target, reference, args) = match callee {
            Callee::Throw => (CallTarget::Stub(self.layout.stubs.throw), None, args),
            Callee::Function(index) if index >= self.module.imported_functions => {
                (CallTarget::Function(index), None, args)
            }
            Callee::Function(index) => {
                let reference = self.pointer(Word::InContext(self.layout.imports + WORD * index));
                (CallTarget::Stub(self.layout.stubs.call_reference), Some(reference), args)
            }
            Callee::Reference { ty } => {
                let (&reference, args) = args.split_last().expect("the call has a reference");
                (CallTarget::Reference(ty), Some(reference), args)
            }
            Callee::Indirect { ty, table } => {
                let (&index, args) = args.split_last().expect("an indirect call has an index");
                match self.is_flat(table) {
                    true => (CallTarget::Flat(ty), Some(index), args),
                    false => (CallTarget::Reference(ty), Some(self.table_entry(table, index)), args),
                }
            }
        };
        self.pass(args);
        if let Some(reference) = reference {
            self.operand(reference, Role::FixedUse(Op::CONVENTION.stub_operand));
        }
        target
    }

    fn is_flat(&self, table: u32) -> bool {
        table == 0 && self.layout.flat_length > 0
    }

    pub fn target(&mut self, op: ir::Op, dest: Value, callee: Value) {
        if matches!(op, ir::Op::TableTarget(table) if self.is_flat(table)) {
            let (index, dest) = (self.operand(callee, Role::Use), self.operand(dest, Role::Def));
            return self.push(GenericOp::FlatIndex { dest, index });
        }
        let entry = if let ir::Op::TableTarget(table) = op { self.table_entry(table, callee) } else { callee };
        let (entry, dest) = (self.operand(entry, Role::Use), self.operand(dest, Role::Def));
        self.push(GenericOp::OwnIndex { dest, entry });
    }

    /// Writes the arguments that find no register to the buffer, and makes operands of the others.
    fn pass(&mut self, args: &[Value]) {
        let values = &*self.values;
        let mut in_registers = [None; Reg::COUNT];
        let mut in_buffer = Vec::new();
        for (index, register) in Op::CONVENTION.arguments(args.iter().map(|&arg| values[arg].ty)).enumerate() {
            match register {
                Some(register) => in_registers[register.index()] = Some(args[index]),
                None => in_buffer.push(index),
            }
        }
        self.write_buffer(args, in_buffer.into_iter());
        for register in self.processor.caller_saves() {
            if let Some(arg) = in_registers[register.index()] {
                self.operand(arg, Role::FixedUse(register));
            }
        }
    }

    pub fn result(&mut self, index: u32, inst: &ir::Inst) {
        match inst.dest {
            Some(dest) if index > 0 => self.read_buffer(dest, index),
            dest => self.receive_result(dest),
        }
    }

    /// Nothing comes between a call and this: the allocator has no reason to fill a register there.
    pub fn receive_result(&mut self, dest: Option<Value>) {
        if let Some(dest) = dest {
            self.operand(dest, Role::FixedDef(Op::CONVENTION.result(self.values[dest].ty)));
            self.push(GenericOp::Receive);
        }
    }

    pub fn give_back(&mut self, results: &[Value]) {
        self.write_buffer(results, 1..results.len());
        if let Some(&first) = results.first() {
            self.operand(first, Role::FixedUse(Op::CONVENTION.result(self.values[first].ty)));
        }
        self.callee_saves(Role::FixedUse);
        self.push(GenericOp::Return);
    }

    /// Its operands stay wherever they are, so that it costs the other paths no register.
    pub fn exit(&mut self, index: u32, values: &[Value]) {
        self.callee_saves(|_| Role::UseOrSlot);
        values.iter().for_each(|&value| _ = self.operand(value, Role::UseOrSlot));
        self.push(GenericOp::Exit(index));
    }

    fn callee_saves(&mut self, role: fn(Reg) -> Role) {
        for register in self.processor.callee_saves {
            self.operand(self.code.caller_values[register].expect("each callee-save has its value"), role(register));
        }
    }

    fn read_buffer(&mut self, dest: Value, index: u32) {
        let buffer = self.pointer(Word::InContext(self.layout.buffer));
        self.read_word(dest, Word::At(buffer, WORD * index));
    }

    fn write_buffer(&mut self, values: &[Value], indices: impl Iterator<Item = usize>) {
        let mut buffer = None;
        for index in indices {
            let buffer = *buffer.get_or_insert_with(|| self.pointer(Word::InContext(self.layout.buffer)));
            self.write_word(Word::At(buffer, WORD * index as u32), values[index]);
        }
    }
}

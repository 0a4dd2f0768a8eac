//! The size of a memory, data segments, and the size and the elements of a table.
//!
//! Every entry of a table is filled in before native code runs, and each collection reads all tables, so these are plain accesses.

use super::Selector;
use super::memory::Word;
use crate::ir::{self, Value};
use crate::isa::x64::assembler::{AluOp, Condition, Extension, ShiftOp, Size};
use crate::isa::x64::instruction::{Address, Base, Op, SourceOperand, Test, TestKind};
use crate::layout::WORD;
use crate::machine::Role;
use crate::wasm::{Builtin, BuiltinKind, TrapCode, Type};

/// The logarithm of the size of an ordinary page.
const PAGE_BITS: u32 = 16;

/// Where the word of a data segment has its length.
const SPAN_LENGTH: u32 = 4;

impl Selector<'_> {
    /// Selects a builtin that needs no call, if this is one.
    pub(super) fn access_store(&mut self, builtin: Builtin, inst: &ir::Inst) -> bool {
        let (index, result) = (builtin.first, builtin.result(self.module));
        match (builtin.kind, result) {
            (BuiltinKind::MemorySize | BuiltinKind::SharedMemorySize, Some(ty)) => {
                let other = self.other_memory(index);
                let (dest, length) = (self.dest(inst, ty), self.memory_length(index, other));
                let bits = if self.module.memories[index as usize].has_byte_pages { 0 } else { PAGE_BITS };
                self.shift_by(ShiftOp::Shr, Size::Qword, dest, length, bits);
            }
            (BuiltinKind::TableSize, Some(ty)) => {
                let (dest, table) = (self.dest(inst, ty), self.table(index));
                self.read_word(dest, Word::At(table, self.layout.table_length));
            }
            (BuiltinKind::TableGet, Some(ty)) => {
                let (dest, place) = (self.dest(inst, ty), self.table_place(index, inst.args[0]));
                self.read(dest, place);
            }
            (BuiltinKind::TableSet, _) => {
                let address = self.table_place(index, inst.args[0]);
                let value = self.stored(inst.args[1], Size::Qword);
                self.push(Op::Store { size: Size::Qword, address, value });
                let table = self.table(index);
                let [table, index, entry] =
                    [table, inst.args[0], inst.args[1]].map(|it| self.operand(it, Role::LateUse));
                let scratch = [(); 2].map(|()| self.scratch(Type::I64));
                self.push(Op::WriteFlat { table, index, entry, scratch });
            }
            (BuiltinKind::DataDrop, _) => {
                let (spans, zero) = (self.pointer(Word::InContext(self.layout.data_spans)), self.constant(0));
                let address = self.word_address(Word::At(spans, WORD * index + SPAN_LENGTH));
                let value = self.stored(zero, Size::Dword);
                self.push(Op::Store { size: Size::Dword, address, value });
            }
            _ => return false,
        }
        true
    }

    /// The address of a memory, unless it is the first, of which the context has a copy.
    pub(super) fn other_memory(&mut self, memory: u32) -> Option<Value> {
        (memory > 0).then(|| self.pointer(Word::InContext(self.layout.memories + WORD * memory)))
    }

    /// The bytes of that memory.
    pub(super) fn memory_length(&mut self, memory: u32, other: Option<Value>) -> Value {
        let length = self.length_word(memory, other);
        self.pointer(length)
    }

    /// Where that number is. A shared memory has one for all threads.
    pub(super) fn length_word(&mut self, memory: u32, other: Option<Value>) -> Word {
        let word = |first, far| other.map_or(Word::InContext(first), |other| Word::At(other, far));
        match self.module.is_shared(memory) {
            true => Word::At(self.pointer(word(self.layout.shared_length, self.layout.far_shared_length)), 0),
            false => word(self.layout.memory_length, self.layout.far_length),
        }
    }

    /// Checks that a data segment has `length` bytes at `from`, and gives how far those are from the start of the memory. All sums have 64
    /// bits, so the one that is checked does not wrap.
    pub(super) fn checked_data(&mut self, segment: u32, from: Value, length: u8) -> Value {
        self.movable = None;
        let (offset, length) = (self.temporary(), self.constant(length.into()));
        self.extend(Extension::Zero(Size::Dword), offset, from);
        let spans = self.pointer(Word::InContext(self.layout.data_spans));
        let [start, limit] = [0, SPAN_LENGTH].map(|field| {
            let (half, address) = (self.temporary(), self.word_address(Word::At(spans, WORD * segment + field)));
            let dest = self.operand(half, Role::Def);
            self.push(Op::Move {
                extension: Extension::Zero(Size::Dword),
                dest,
                source: SourceOperand::Memory(address),
            });
            half
        });
        let end = self.combined(AluOp::Add, offset, length);
        let [left, right] = [end, limit].map(|value| SourceOperand::Operand(self.operand(value, Role::Use)));
        let test = Test { kind: TestKind::Compare(Size::Qword), left, right, condition: Condition::Above };
        self.push(Op::TrapIf { test, code: TrapCode::MemoryOutOfBounds });

        let [bytes, memory] =
            [self.layout.module_bytes, self.layout.memory_base].map(|at| self.pointer(Word::InContext(at)));
        let terms = [(AluOp::Add, start), (AluOp::Add, offset), (AluOp::Sub, memory)];
        terms.into_iter().fold(bytes, |sum, (op, term)| self.combined(op, sum, term))
    }

    fn combined(&mut self, op: AluOp, left: Value, right: Value) -> Value {
        let dest = self.temporary();
        self.alu(op, Size::Qword, dest, left, right);
        dest
    }

    pub(super) fn table_entry(&mut self, table: u32, index: Value) -> Value {
        let (place, entry) = (self.table_place(table, index), self.temporary());
        self.read(entry, place);
        entry
    }

    fn table(&mut self, table: u32) -> Value {
        self.pointer(Word::InContext(self.layout.tables + WORD * table))
    }

    /// Checks an index, and starts the instruction that accesses its entry.
    fn table_place(&mut self, table: u32, index: Value) -> Address {
        let table = self.table(table);
        let left = SourceOperand::Operand(self.operand(index, Role::Use));
        let right = SourceOperand::Memory(self.word_address(Word::At(table, self.layout.table_length)));
        let test = Test { kind: TestKind::Compare(Size::Qword), left, right, condition: Condition::AboveOrEqual };
        self.push(Op::TrapIf { test, code: TrapCode::TableOutOfBounds });

        let entries = self.pointer(Word::At(table, self.layout.table_entries));
        let (base, index) = (Base::Operand(self.operand(entries, Role::Use)), Some(self.operand(index, Role::Use)));
        Address { base, index, scale: WORD.ilog2() as u8, displacement: 0 }
    }
}

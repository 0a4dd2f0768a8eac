//! The size and the bounds of a memory, data segments, the size and the elements of a table, and the deadline.
//!
//! Every entry of a table is filled in before native code runs, and each collection reads all tables, so these are plain accesses.

use super::{Compared, Select, Selector, Word};
use crate::ir::{self, Value};
use crate::layout::WORD;
use crate::machine::Role;
use crate::machine::operation::GenericOp;
use crate::wasm::BinaryOp::*;
use crate::wasm::{Builtin, BuiltinKind, TrapCode, Type, UnaryOp};

/// The logarithm of the size of an ordinary page.
const PAGE_BITS: u32 = 16;

/// Where the word of a data segment has its length.
const SPAN_LENGTH: u32 = 4;

impl<Op: Select> Selector<'_, Op> {
    /// Selects a builtin that needs no call, if this is one.
    pub fn access_store(&mut self, builtin: Builtin, inst: &ir::Inst) -> bool {
        let (index, result) = (builtin.first, builtin.result(self.module));
        match (builtin.kind, result) {
            (BuiltinKind::MemorySize | BuiltinKind::SharedMemorySize, Some(ty)) => {
                let other = self.other_memory(index);
                let (dest, length) = (self.dest(inst, ty), self.memory_length(index, other));
                let bits = if self.module.memories[index as usize].has_byte_pages { 0 } else { PAGE_BITS };
                let bits = self.constant(bits.into());
                Op::binary(self, I64ShrU, dest, length, bits);
            }
            (BuiltinKind::TableSize, Some(ty)) => {
                let (dest, table) = (self.dest(inst, ty), self.table(index));
                self.read_word(dest, Word::At(table, self.layout.table_length));
            }
            (BuiltinKind::TableGet, Some(ty)) => {
                let (dest, place) = (self.dest(inst, ty), self.table_place(index, inst.args[0]));
                self.read_word(dest, place);
            }
            (BuiltinKind::TableSet, _) => {
                let place = self.table_place(index, inst.args[0]);
                self.write_word(place, inst.args[1]);
                let table = self.table(index);
                let [table, index, entry] =
                    [table, inst.args[0], inst.args[1]].map(|it| self.operand(it, Role::LateUse));
                let scratch = [(); 2].map(|()| self.scratch(Type::I64));
                self.push(GenericOp::WriteFlat { table, index, entry, scratch });
            }
            (BuiltinKind::DataDrop, _) => {
                let (spans, zero) = (self.pointer(Word::InContext(self.layout.data_spans)), self.constant(0));
                Op::write(self, Word::At(spans, WORD * index + SPAN_LENGTH), WORD / 2, zero);
            }
            _ => return false,
        }
        true
    }

    /// The address of a memory, unless it is the first, of which the context has a copy.
    pub fn other_memory(&mut self, memory: u32) -> Option<Value> {
        (memory > 0).then(|| self.pointer(Word::InContext(self.layout.memories + WORD * memory)))
    }

    /// The bytes of that memory.
    fn memory_length(&mut self, memory: u32, other: Option<Value>) -> Value {
        let length = self.length_word(memory, other);
        self.pointer(length)
    }

    /// Where that number is. A shared memory has one for all threads.
    pub fn length_word(&mut self, memory: u32, other: Option<Value>) -> Word {
        let word = |first, far| other.map_or(Word::InContext(first), |other| Word::At(other, far));
        match self.module.is_shared(memory) {
            true => Word::Shared(self.pointer(word(self.layout.shared_length, self.layout.far_shared_length))),
            false => word(self.layout.memory_length, self.layout.far_length),
        }
    }

    /// Checks that a data segment has `length` bytes at `from`, and gives how far those are from the start of the memory. All sums have 64
    /// bits, so the one that is checked does not wrap.
    pub fn checked_data(&mut self, segment: u32, from: Value, length: u8) -> Value {
        self.movable = None;
        let (offset, length) = (self.temporary(), self.constant(length.into()));
        Op::unary(self, UnaryOp::I32WrapI64, offset, from);
        let spans = self.pointer(Word::InContext(self.layout.data_spans));
        let [start, limit] = [0, SPAN_LENGTH].map(|field| {
            let half = self.temporary();
            Op::read(self, half, Word::At(spans, WORD * segment + field), WORD / 2);
            half
        });
        let end = self.combined(I64Add, offset, length);
        Op::trap_if(self, end, I64GtU, Compared::Value(limit), TrapCode::MemoryOutOfBounds);

        let [bytes, memory] =
            [self.layout.module_bytes, self.layout.memory_base].map(|at| self.pointer(Word::InContext(at)));
        let terms = [(I64Add, start), (I64Add, offset), (I64Sub, memory)];
        terms.into_iter().fold(bytes, |sum, (op, term)| self.combined(op, sum, term))
    }

    pub fn table_entry(&mut self, table: u32, index: Value) -> Value {
        let (place, entry) = (self.table_place(table, index), self.temporary());
        self.read_word(entry, place);
        entry
    }

    fn table(&mut self, table: u32) -> Value {
        self.pointer(Word::InContext(self.layout.tables + WORD * table))
    }

    /// Checks an index, and gives the place of its entry.
    fn table_place(&mut self, table: u32, index: Value) -> Word {
        let table = self.table(table);
        let length = Compared::Word(Word::At(table, self.layout.table_length));
        Op::trap_if(self, index, I64GeU, length, TrapCode::TableOutOfBounds);
        Word::Entry(self.pointer(Word::At(table, self.layout.table_entries)), index)
    }

    /// The bare address of a place in a far memory. Neither comparison can overflow, since lengths and reaches are far below 2⁶³.
    pub fn locate(&mut self, dest: Value, memory: u32, address: Value, reach: Value) {
        self.movable = None;
        let (other, known) = (self.other_memory(memory), self.values.bits(reach));
        if known != Some(0) {
            let length = self.memory_length(memory, other);
            let last = self.combined(I64Sub, length, reach);
            if known.is_none_or(|reach| reach > self.module.memories[memory as usize].least_bytes) {
                Op::trap_if(self, last, I64LtS, Compared::Zero, TrapCode::MemoryOutOfBounds);
            }
            Op::trap_if(self, address, I64GtU, Compared::Value(last), TrapCode::MemoryOutOfBounds);
        }
        let start = other.map(|other| self.pointer(Word::At(other, self.layout.far_base)));
        Op::bare_address(self, dest, start, address);
    }

    pub fn check_deadline(&mut self) {
        let address = self.pointer(Word::InContext(self.layout.epoch));
        let epoch = self.pointer(Word::At(address, 0));
        Op::trap_if(self, epoch, I64GeU, Compared::Word(Word::InContext(self.layout.deadline)), TrapCode::Interrupt);
    }
}

//! The size of a memory, and the size and the elements of a table.
//!
//! Every entry of a table is filled in before native code runs, and the collector needs no barrier, so these are plain accesses.

use super::Selector;
use super::memory::Word;
use crate::ir::{self, Value};
use crate::isa::x64::assembler::{Condition, ShiftOp, Size};
use crate::isa::x64::instruction::{Address, Base, Op, SourceOperand, Test, TestKind};
use crate::layout::WORD;
use crate::machine::Role;
use crate::wasm::{Builtin, BuiltinKind, TrapCode};

/// The logarithm of the size of an ordinary page.
const PAGE_BITS: u32 = 16;

impl Selector<'_> {
    /// Selects a builtin that needs no call, if this is one.
    pub(super) fn access_store(&mut self, builtin: Builtin, inst: &ir::Inst) -> bool {
        let (index, result) = (builtin.first, builtin.result(self.module));
        match (builtin.kind, result) {
            (BuiltinKind::MemorySize, Some(ty)) => {
                let (dest, (length, _)) = (self.dest(inst, ty), self.memory_length(index));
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
            }
            _ => return false,
        }
        true
    }

    /// The bytes of a memory, and its address unless it is the first, of which the context has a copy.
    pub(super) fn memory_length(&mut self, memory: u32) -> (Value, Option<Value>) {
        let other = (memory > 0).then(|| self.pointer(Word::InContext(self.layout.memories + WORD * memory)));
        let length =
            other.map_or(Word::InContext(self.layout.memory_length), |it| Word::At(it, self.layout.far_length));
        (self.pointer(length), other)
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

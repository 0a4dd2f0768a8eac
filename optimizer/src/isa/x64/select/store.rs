//! The size of a memory, and the size and the elements of a table.
//!
//! Every entry of a table is filled in before native code runs, and each collection reads all tables, so these are plain accesses.

use super::Selector;
use super::memory::Word;
use crate::ir::{self, Value};
use crate::isa::x64::assembler::{Condition, ShiftOp, Size};
use crate::isa::x64::instruction::{Address, Base, Op, SourceOperand, Test, TestKind};
use crate::layout::WORD;
use crate::machine::Role;
use crate::wasm::{Builtin, BuiltinKind, TrapCode, Type};

/// The logarithm of the size of an ordinary page.
const PAGE_BITS: u32 = 16;

impl Selector<'_> {
    /// Selects a builtin that needs no call, if this is one.
    pub(super) fn access_store(&mut self, builtin: Builtin, inst: &ir::Inst) -> bool {
        let (index, result) = (builtin.first, builtin.result(self.module));
        match (builtin.kind, result) {
            (BuiltinKind::MemorySize, Some(ty)) => {
                let other = self.other_memory(index);
                let (dest, length) = (self.dest(inst, ty), self.memory_length(other));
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
            _ => return false,
        }
        true
    }

    /// The address of a memory, unless it is the first, of which the context has a copy.
    pub(super) fn other_memory(&mut self, memory: u32) -> Option<Value> {
        (memory > 0).then(|| self.pointer(Word::InContext(self.layout.memories + WORD * memory)))
    }

    /// The bytes of that memory.
    pub(super) fn memory_length(&mut self, other: Option<Value>) -> Value {
        self.pointer(
            other.map_or(Word::InContext(self.layout.memory_length), |it| Word::At(it, self.layout.far_length)),
        )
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

//! New objects, and the descriptors of their types.

use super::{Select, Selector, Word};
use crate::ir::Value;
use crate::layout::WORD;
use crate::machine::Role;
use crate::machine::operation::GenericOp;

impl<Op: Select> Selector<'_, Op> {
    pub fn allocate(&mut self, dest: Value, ty: u32, size: u32) {
        let runs = self.pointer(Word::InContext(self.layout.runs));
        let (runs, scratch) = (self.operand(runs, Role::LateUse), self.scratch(self.values[dest].ty));
        let object = self.operand(dest, Role::Def);
        self.push(GenericOp::Allocate { dest: object, runs, scratch, size });
        let descriptor = self.temporary();
        self.descriptor(descriptor, ty);
        self.write_word(Word::At(dest, 0), descriptor);
    }

    pub fn descriptor(&mut self, dest: Value, ty: u32) {
        let all = self.pointer(Word::InContext(self.layout.descriptors));
        self.read_word(dest, Word::At(all, WORD * ty));
    }

    pub fn header(&mut self, dest: Value, reference: Value) {
        let (reference, dest) = (self.operand(reference, Role::Use), self.operand(dest, Role::Def));
        self.push(GenericOp::Header { dest, reference });
    }
}

//! The words of the runtime's structures, globals and variables.

use super::{Select, Selector};
use crate::ir::{self, Value};
use crate::layout::WORD;
use crate::wasm::{Type, UnaryOp};

/// A place outside linear memory and the heap's objects.
#[derive(Clone, Copy)]
pub enum Word {
    InContext(u32),
    At(Value, u32),
    /// At this address. Other threads write it, and to read it is to see all that they did before.
    Shared(Value),
    /// In the list of words at the first value, the one whose index is the second.
    Entry(Value, Value),
    /// The slot of the variable with this number.
    Variable(u32),
}

impl<Op: Select> Selector<'_, Op> {
    pub fn get_global(&mut self, global: u32, inst: &ir::Inst) {
        let dest = self.dest(inst, self.module.globals[global as usize].ty);
        let word = self.global(global);
        self.read_word(dest, word);
    }

    pub fn set_global(&mut self, global: u32, value: Value) {
        let word = self.global(global);
        self.write_word(word, value);
    }

    fn global(&mut self, global: u32) -> Word {
        let word = Word::InContext(self.layout.globals + WORD * global);
        if self.module.globals[global as usize].imported { Word::At(self.pointer(word), 0) } else { word }
    }

    /// A temporary that holds what a word holds.
    pub fn pointer(&mut self, word: Word) -> Value {
        let pointer = self.temporary();
        self.read_word(pointer, word);
        pointer
    }

    pub fn read_word(&mut self, dest: Value, word: Word) {
        Op::read(self, dest, word, bytes_of(self.values[dest].ty));
    }

    pub fn write_word(&mut self, word: Word, mut value: Value) {
        // Above an `f32`, its register may hold anything.
        if self.values[value].ty == Type::F32 {
            let bits = self.temporary();
            self.movable = None;
            Op::unary(self, UnaryOp::I32ReinterpretF32, bits, value);
            value = bits;
        }
        Op::write(self, word, WORD, value);
    }

    pub fn copy_variable(&mut self, inst: &ir::Inst) {
        let (dest, source) = (inst.dest.expect("a copy has a destination"), inst.args[0]);
        let variable = if self.values.is_variable(dest) { dest } else { source };
        let number = *self.facts[variable].variable.get_or_insert_with(|| {
            self.code.variables.push(variable);
            self.code.variables.len() as u32 - 1
        });
        if variable == source {
            return self.read_word(dest, Word::Variable(number));
        }
        Op::write(self, Word::Variable(number), bytes_of(self.values[variable].ty), source);
    }
}

fn bytes_of(ty: Type) -> u32 {
    if ty.is_wide() { WORD * ty.words().len() as u32 } else { WORD / 2 }
}

//! The integer instructions of x86-64 that the back end emits, and a few of their kin, without jumps and the stack.
//!
//! A memory operand is four operands: base, index, scale and displacement. A condition is the last operand.

mod forms;
mod semantics;
mod text;

use std::sync::LazyLock;

pub use self::forms::{Form, Mnemonic, Shape};
use super::{Cell, Inst, Isa, Opcode, Role};
use crate::Result;
use crate::domain::{Domain, mask};
use crate::machine::Machine;

/// The registers are the first cells, numbered as in the encoding.
pub const REGISTERS: usize = 16;
#[allow(missing_docs)]
pub const RAX: usize = 0;
const RCX: usize = 1;
const RDX: usize = 2;
#[allow(missing_docs)]
pub const RSP: usize = 4;
const RBP: usize = 5;

/// The flags follow. No instruction here reads the auxiliary carry.
const FLAGS: [&str; 5] = ["cf", "zf", "sf", "of", "pf"];
const CF: usize = REGISTERS;
const ZF: usize = CF + 1;
const SF: usize = CF + 2;
const OF: usize = CF + 3;
const PF: usize = CF + 4;

/// The cell that stands for no base, or no index.
pub const ABSENT: usize = PF + 1;

/// The classes of operand.
const GENERAL: u8 = 1;
const BASE: u8 = 2;
const INDEX: u8 = 4;

/// The instruction set.
#[derive(Clone, Copy)]
pub struct X64(&'static Tables);

struct Tables {
    cells: Vec<Cell>,
    forms: Vec<Form>,
    opcodes: Vec<Opcode>,
}

impl Default for X64 {
    fn default() -> Self {
        static TABLES: LazyLock<Tables> = LazyLock::new(|| {
            let registers = (0..REGISTERS).map(|number| Cell {
                name: text::register_name(number, 64),
                bits: 64,
                classes: if number == RSP { GENERAL | BASE } else { GENERAL | BASE | INDEX },
                role: if matches!(number, RSP | RBP) { Role::Reserved } else { Role::Scratch },
            });
            let flags = FLAGS.map(|name| Cell { name: name.into(), bits: 2, classes: 0, role: Role::Flag });
            let absent = Cell { name: String::new(), bits: 0, classes: BASE | INDEX, role: Role::Reserved };
            let forms = forms::all();
            let opcodes = forms.iter().map(Form::opcode).collect();
            Tables { cells: registers.chain(flags).chain([absent]).collect(), forms, opcodes }
        });
        Self(&TABLES)
    }
}

impl X64 {
    /// What each opcode is.
    pub fn forms(&self) -> &'static [Form] {
        &self.0.forms
    }
}

impl Isa for X64 {
    fn word_bits(&self) -> u32 {
        32
    }

    fn cells(&self) -> &[Cell] {
        &self.0.cells
    }

    fn opcodes(&self) -> &[Opcode] {
        &self.0.opcodes
    }

    #[inline]
    fn execute<D: Domain>(&self, opcode: usize, machine: &mut Machine<D>) {
        semantics::execute(&self.0.forms[opcode], machine);
    }

    fn parse(&mut self, source: &str) -> Result<Vec<Inst>> {
        text::parse(self, source)
    }

    fn print(&self, program: &[Inst], _: &[u64]) -> String {
        program.iter().map(|inst| text::print(&self.0.forms[inst.opcode], inst) + "\n").collect()
    }

    fn place(&self, name: &str) -> Option<(usize, u64)> {
        let name = name.to_ascii_lowercase();
        let flag = FLAGS.iter().position(|&flag| flag == name).map(|flag| (CF + flag, 2));
        flag.or_else(|| text::register(&name)).map(|(cell, bits)| (cell, mask(bits)))
    }
}

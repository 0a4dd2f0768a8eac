//! The description of an instruction set, which is all that the proofs and the searches know of it.

pub mod ir;
pub mod x64;

use crate::domain::{Domain, mask, signed};
use crate::machine::Machine;
use crate::{Error, Result};

/// The cost of a plain instruction. A search does not count on any being much cheaper.
pub const UNIT: u32 = 10;

/// The most operands that an instruction has.
pub const MOST_OPERANDS: usize = 6;

/// The most instructions in a program.
pub const LONGEST: usize = 256;

/// An instruction set.
pub trait Isa: Sync {
    /// The width that becomes 4 bits in the enumerative search. It is a power of two.
    fn word_bits(&self) -> u32;

    /// The machine's state, apart from memory.
    fn cells(&self) -> &[Cell];

    /// Every form of every instruction.
    fn opcodes(&self) -> &[Opcode];

    /// What the opcode with this index does.
    fn execute<D: Domain>(&self, opcode: usize, machine: &mut Machine<D>);

    /// Reads a program. It may add cells.
    fn parse(&mut self, text: &str) -> Result<Vec<Inst>>;

    /// Writes a program as [`Isa::parse`] reads it, given the bits of each cell that matter after it.
    fn print(&self, program: &[Inst], live_out: &[u64]) -> String;

    /// The cell and the bits that a name stands for.
    fn place(&self, name: &str) -> Option<(usize, u64)> {
        let cell = self.cells().iter().position(|cell| cell.name == name)?;
        Some((cell, mask(self.cells()[cell].bits)))
    }

    /// The bits of each cell that some names stand for.
    fn live_out<'n>(&self, names: impl IntoIterator<Item = &'n str>) -> Result<Vec<u64>> {
        let mut live = vec![0; self.cells().len()];
        for name in names {
            let unknown = || Error::new(format!("`{}` names no register or value", name.escape_debug()));
            let (cell, bits) = self.place(name.trim()).ok_or_else(unknown)?;
            live[cell] |= bits;
        }
        Ok(live)
    }

    /// The sum of the costs of some instructions.
    fn cost(&self, program: &[Inst]) -> u32 {
        program.iter().map(|inst| self.opcodes()[inst.opcode].cost).sum()
    }
}

/// A register, a flag or a variable.
#[derive(Clone, Debug)]
pub struct Cell {
    /// What people call it.
    pub name: String,
    /// Its width. A cell of none is always zero, and stands for an operand that is left out.
    pub bits: u32,
    /// A bit for each class of operand that it can be.
    pub classes: u8,
    /// What a search may do with it.
    pub role: Role,
}

/// What a search may do with a cell.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    /// Anything, while it is dead.
    Scratch,
    /// Use it if the program does.
    Reserved,
    /// It is no operand, but opcodes read and write it. It holds 0, 1 or [`crate::machine::UNDEFINED`], at any width.
    Flag,
}

/// One form of an instruction.
#[derive(Clone, Debug)]
pub struct Opcode {
    /// What the text form calls it.
    pub name: String,
    /// What each operand can be.
    pub operands: Vec<Kind>,
    /// What the searches minimize. See [`UNIT`].
    pub cost: u32,
    /// A bit for each thing that is special about it, such as its width. A search tries it only if the opcodes of the
    /// program have all of these between them. `None` if it is not worth trying unless the program has this very one.
    pub features: Option<u32>,
}

/// What an operand can be.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Kind {
    /// The index of a cell of this class.
    Cell(u8),
    /// A word.
    Immediate {
        /// Its width.
        bits: u32,
        /// How many of those bits are free. The rest repeat their sign.
        encoded: u32,
    },
    /// The count of a shift of this width.
    Count(u32),
    /// A number that means the same at any width. A search tries these.
    OneOf(&'static [u64]),
}

impl Kind {
    /// The operand that stands for a number, if there is one. A number may be signed or not.
    pub fn encode(self, number: i128) -> Option<u64> {
        match self {
            Self::Immediate { bits, encoded } => {
                let word = number as u64 & mask(bits);
                let fits = (-(1 << (bits - 1))..1 << bits).contains(&number);
                (fits && signed(encoded, word) == signed(bits, word)).then_some(word)
            }
            Self::Count(_) => (-128..256).contains(&number).then_some(number as u64 & 0xff),
            Self::Cell(_) | Self::OneOf(_) => None,
        }
    }
}

/// An instruction.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Inst {
    /// An index into [`Isa::opcodes`].
    pub opcode: usize,
    /// As many as the opcode has, and then zeros.
    pub operands: [u64; MOST_OPERANDS],
}

impl Inst {
    /// An instruction with these operands.
    pub fn new(opcode: usize, given: &[u64]) -> Self {
        let mut operands = [0; MOST_OPERANDS];
        operands[..given.len()].copy_from_slice(given);
        Self { opcode, operands }
    }

    /// Each operand with its kind.
    pub fn operands<'i>(&'i self, isa: &'i impl Isa) -> impl Iterator<Item = (Kind, u64)> + 'i {
        isa.opcodes()[self.opcode].operands.iter().copied().zip(self.operands)
    }
}

/// Gives `read` each line that has more than a comment, and collects its instructions. An error gets the line's number.
pub fn parse_lines(
    text: &str,
    comments: &[&str],
    mut read: impl FnMut(&str) -> Result<Option<Inst>, String>,
) -> Result<Vec<Inst>> {
    let mut program = Vec::new();
    for (number, line) in (1..).zip(text.trim_start_matches('\u{feff}').lines()) {
        let line = line[..comments.iter().filter_map(|mark| line.find(mark)).min().unwrap_or(line.len())].trim();
        let at = |fault: String| Error::new(format!("line {number}: {}", fault.replace(char::is_control, " ")));
        if !line.is_empty() {
            program.extend(read(line).map_err(at)?);
        }
        if program.len() > LONGEST {
            return Err(at(format!("a program has at most {LONGEST} instructions")));
        }
    }
    Ok(program)
}

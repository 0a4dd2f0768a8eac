//! The integer part of the optimizer's IR: arithmetic, `copy`, `select`, loads and stores, within one block.
//!
//! Each value is a cell. An instruction's operands are its result, its arguments, and then the offset of an access.

mod semantics;
mod text;

use std::sync::LazyLock;

use patchpoint_optimizer::ir::{Op, Operation};
use patchpoint_optimizer::wasm::{BinaryOp, LoadOp, StoreOp, Type, UnaryOp};

pub use self::semantics::{Meaning, width};
use super::{Cell, Inst, Isa, Kind, Opcode, Role, UNIT};
use crate::Result;
use crate::domain::Domain;
use crate::machine::Machine;

/// How many values of each type a search may add.
const TEMPORARIES: usize = 2;

/// The instruction set, with the values of the programs that it has read.
#[derive(Clone)]
pub struct Ir {
    cells: Vec<Cell>,
    tables: &'static Tables,
}

struct Tables {
    forms: Vec<Form>,
    opcodes: Vec<Opcode>,
}

/// One opcode.
#[derive(Clone, Debug)]
pub struct Form {
    /// What it does. An access has no offset here.
    pub op: Op,
    /// What that means, if it is arithmetic.
    meaning: Option<Meaning>,
    /// The width of its result, if it has one.
    pub result: Option<u32>,
    /// The width of each argument, and whether it is a constant.
    pub args: Vec<(u32, bool)>,
}

impl Default for Ir {
    fn default() -> Self {
        static TABLES: LazyLock<Tables> = LazyLock::new(|| {
            let forms = forms();
            Tables { opcodes: forms.iter().map(Form::opcode).collect(), forms }
        });
        let temporary = |bits| Cell { name: String::new(), bits, classes: class(bits), role: Role::Scratch };
        Self { cells: [32, 64].repeat(TEMPORARIES).into_iter().map(temporary).collect(), tables: &TABLES }
    }
}

impl Ir {
    /// What each opcode is.
    pub fn forms(&self) -> &'static [Form] {
        &self.tables.forms
    }

    /// The cell of the value with this name and width, which is added if it is new.
    pub fn value(&mut self, name: &str, bits: u32) -> usize {
        self.cells.iter().position(|cell| cell.name == name && cell.bits == bits).unwrap_or_else(|| {
            self.cells.push(Cell { name: name.into(), bits, classes: class(bits), role: Role::Reserved });
            self.cells.len() - 1
        })
    }
}

impl Isa for Ir {
    fn word_bits(&self) -> u32 {
        32
    }

    fn cells(&self) -> &[Cell] {
        &self.cells
    }

    fn opcodes(&self) -> &[Opcode] {
        &self.tables.opcodes
    }

    #[inline]
    fn execute<D: Domain>(&self, opcode: usize, machine: &mut Machine<D>) {
        semantics::execute(&self.tables.forms[opcode], machine);
    }

    fn parse(&mut self, source: &str) -> Result<Vec<Inst>> {
        text::parse(self, source)
    }

    fn print(&self, program: &[Inst], live_out: &[u64]) -> String {
        text::print(self, program, live_out)
    }

    fn place(&self, name: &str) -> Option<(usize, u64)> {
        let cell = self.cells.iter().position(|cell| cell.name == name && !name.is_empty())?;
        Some((cell, crate::domain::mask(self.cells[cell].bits)))
    }
}

fn class(bits: u32) -> u8 {
    bits as u8
}

/// Every numeric operation on integers alone.
pub fn operations() -> impl Iterator<Item = Operation> {
    let all = UnaryOp::ALL.iter().map(|&op| Operation::Unary(op));
    all.chain(BinaryOp::ALL.iter().map(|&op| Operation::Binary(op))).filter(|&it| Meaning::of(it).is_some())
}

/// What the text form calls an operation: `I32LtS` is `i32.lt_s`.
pub fn name(op: Op) -> String {
    let camel = match op {
        Op::Unary(op) => op.name(),
        Op::Binary(op) => op.name(),
        Op::Load(op, _) => op.name(),
        Op::Store(op, _) => op.name(),
        Op::Select => return "select".into(),
        _ => return "copy".into(),
    };
    let words =
        camel[3..].chars().flat_map(|letter| letter.is_ascii_uppercase().then_some('_').into_iter().chain([letter]));
    format!("{}.{}", &camel[..3], String::from_iter(words.skip(1))).to_lowercase()
}

fn forms() -> Vec<Form> {
    let mut signatures = Vec::new();
    for bits in [32, 64] {
        signatures.extend([(Op::Copy, Some(bits), vec![bits]), (Op::Select, Some(bits), vec![bits, bits, 32])]);
    }
    signatures
        .extend(operations().map(|it| (it.into(), Some(width(it.result())), vec![width(it.operand()); it.arity()])));
    let is_integer = |ty| matches!(ty, Type::I32 | Type::I64);
    let loads = LoadOp::ALL.iter().filter(|op| is_integer(op.ty()));
    signatures.extend(loads.map(|&op| (Op::Load(op, 0), Some(width(op.ty())), vec![32])));
    let stores = StoreOp::ALL.iter().filter(|op| is_integer(op.ty()));
    signatures.extend(stores.map(|&op| (Op::Store(op, 0), None, vec![32, width(op.ty())])));

    let mut forms = Vec::new();
    for (op, result, widths) in signatures {
        let meaning = operation(op).and_then(Meaning::of);
        for constants in 0..1 << widths.len() {
            let args = widths.iter().enumerate().map(|(place, &bits)| (bits, constants >> place & 1 == 1)).collect();
            forms.push(Form { op, meaning, result, args });
        }
    }
    forms
}

/// The numeric operation that an instruction is, if any.
pub fn operation(op: Op) -> Option<Operation> {
    match op {
        Op::Unary(op) => Some(Operation::Unary(op)),
        Op::Binary(op) => Some(Operation::Binary(op)),
        _ => None,
    }
}

impl Form {
    fn is_access(&self) -> bool {
        matches!(self.op, Op::Load(..) | Op::Store(..))
    }

    fn opcode(&self) -> Opcode {
        const MEMORY: u32 = 1;
        let is_shift = self.meaning.is_some_and(Meaning::is_shift);
        let args = self.args.iter().enumerate().map(|(place, &(bits, is_constant))| match is_constant {
            true if is_shift && place == 1 => Kind::Count(bits),
            true => Kind::Immediate { bits, encoded: bits },
            false => Kind::Cell(class(bits)),
        });
        let offset = self.is_access().then_some(Kind::Immediate { bits: 32, encoded: 32 });
        let operands = self.result.map(|bits| Kind::Cell(class(bits))).into_iter().chain(args).chain(offset).collect();
        let cost = match self.op {
            Op::Copy => UNIT - 1,
            Op::Binary(op) if op.can_trap() => 7 * UNIT,
            Op::Binary(BinaryOp::I32Mul | BinaryOp::I64Mul) | Op::Load(..) | Op::Store(..) => UNIT + 2,
            Op::Select => UNIT + 1,
            _ => UNIT,
        };
        let is_redundant = match (self.op, &self.args[..]) {
            (Op::Unary(_), [(_, true)]) | (Op::Binary(_), [(_, true), (_, true)]) | (Op::Select, [.., (_, true)]) => {
                true
            }
            (Op::Binary(op), [(_, is_constant), _]) => op.can_trap() || *is_constant && op.swapped().is_some(),
            _ => false,
        };
        // A width is its own bit.
        let widths = self.args.iter().map(|&(bits, _)| bits).chain(self.result).fold(0, |all, bits| all | bits);
        let features = widths | if self.is_access() { MEMORY } else { 0 };
        Opcode { name: name(self.op), operands, cost, features: (!is_redundant).then_some(features) }
    }
}

//! The table of instructions: each mnemonic with its sizes, its operands and its cost.

use super::{BASE, GENERAL, INDEX};
use crate::isa::{Kind, Opcode, UNIT};

/// The conditions that a search tries: all but those on overflow and parity. They are numbered as in the encoding.
pub(super) const CONDITIONS: &[u64] = &[2, 3, 4, 5, 6, 7, 8, 9, 12, 13, 14, 15];

macro_rules! instructions {
    ($($mnemonic:ident)|+ : $sizes:expr, $patterns:literal; $($rest:tt)*) => {
        instructions!(@ [$(($mnemonic, $sizes, $patterns))+] $($rest)*);
    };
    (@ [$($done:tt)*] $($mnemonic:ident)|+ : $sizes:expr, $patterns:literal; $($rest:tt)*) => {
        instructions!(@ [$($done)* $(($mnemonic, $sizes, $patterns))+] $($rest)*);
    };
    (@ [$(($mnemonic:ident, $sizes:expr, $patterns:literal))*]) => {
        /// An instruction's name, without its condition.
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        #[allow(missing_docs)]
        pub enum Mnemonic { $($mnemonic),* }

        const TABLE: &[(Mnemonic, &[u32], &str)] = &[$((Mnemonic::$mnemonic, $sizes, $patterns)),*];
    };
}

const ALL: &[u32] = &[8, 16, 32, 64];
const WIDE: &[u32] = &[32, 64];

// A pattern has a letter for each operand: `r` a register, `m` memory, `x` either, `a` an address, `i` an immediate,
// `I` one of full width, `n` a count, `c` the register `cl`, and `?` a condition. `b`, `w` and `d` are like `x`, with
// 8, 16 and 32 bits.
instructions! {
    Mov: ALL, "rx mr rI mi";
    Movzx | Movsx: WIDE, "rb rw";
    Movsxd: &[64], "rd";
    Lea: WIDE, "ra";
    Xchg: WIDE, "rr";
    Add | Sub | And | Or | Xor | Adc | Sbb | Cmp | Test: ALL, "rx mr xi";
    Neg | Not | Inc | Dec: ALL, "x";
    Shl | Shr | Sar | Rol | Ror: WIDE, "xn xc";
    Shlx | Shrx | Sarx | Bzhi: WIDE, "rxr";
    Rorx: WIDE, "rxn";
    Andn: WIDE, "rrx";
    Blsr | Blsi | Blsmsk | Popcnt | Lzcnt | Tzcnt: WIDE, "rx";
    Bt | Bts | Btr | Btc: WIDE, "rr rn";
    Imul: WIDE, "rx rxi x";
    Mul | Div | Idiv: WIDE, "x";
    Cdq: &[32], "";
    Cqo: &[64], "";
    Set: &[8], "x?";
    Cmov: WIDE, "rx?";
}

/// An operand as the text has it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Shape {
    /// So many bits of a register.
    Register(u32),
    /// So many bits of memory.
    Memory(u32),
    /// What `lea` computes.
    Address,
    /// A number, of which so many bits are encoded.
    Immediate(u32),
    /// The count of a shift.
    Count,
    /// The register `cl`, which is none of [`crate::isa::Inst::operands`].
    Cl,
    /// The end of the mnemonic.
    Condition,
}

/// One opcode.
#[derive(Clone, Debug)]
pub struct Form {
    /// What it does.
    pub mnemonic: Mnemonic,
    /// To how many bits.
    pub bits: u32,
    /// Each operand, and where it starts in [`crate::isa::Inst::operands`].
    pub shapes: Vec<(Shape, usize)>,
}

pub(super) fn all() -> Vec<Form> {
    let mut forms = Vec::new();
    for &(mnemonic, sizes, patterns) in TABLE {
        for (&bits, pattern) in sizes.iter().flat_map(|bits| patterns.split(' ').map(move |pattern| (bits, pattern))) {
            let has_choice = pattern.contains(['x', 'b', 'w', 'd']);
            for either in [Shape::Register, Shape::Memory].into_iter().take(1 + usize::from(has_choice)) {
                let mut form = Form { mnemonic, bits, shapes: Vec::new() };
                for letter in pattern.chars() {
                    let start = form.kinds().len();
                    form.shapes.push((shape(letter, bits, either), start));
                }
                forms.push(form);
            }
        }
    }
    forms
}

fn shape(letter: char, bits: u32, either: fn(u32) -> Shape) -> Shape {
    match letter {
        'r' => Shape::Register(bits),
        'm' => Shape::Memory(bits),
        'x' => either(bits),
        'b' => either(8),
        'w' => either(16),
        'd' => either(32),
        'a' => Shape::Address,
        'i' => Shape::Immediate(bits.min(32)),
        'I' => Shape::Immediate(bits),
        'n' => Shape::Count,
        'c' => Shape::Cl,
        '?' => Shape::Condition,
        _ => unreachable!("no operand is written `{letter}`"),
    }
}

impl Form {
    /// The mnemonic in lower case.
    pub fn name(&self) -> String {
        format!("{:?}", self.mnemonic).to_lowercase()
    }

    /// Whether it loads or stores.
    pub fn touches_memory(&self) -> bool {
        self.shapes.iter().any(|(shape, _)| matches!(shape, Shape::Memory(_)))
    }

    pub(super) fn opcode(&self) -> Opcode {
        Opcode { name: self.name(), operands: self.kinds(), cost: self.cost(), features: self.features() }
    }

    fn kinds(&self) -> Vec<Kind> {
        let address = |bits| {
            vec![Kind::Cell(BASE), Kind::Cell(INDEX), Kind::OneOf(&[0, 1, 2, 3]), Kind::Immediate { bits, encoded: 32 }]
        };
        let kinds = |&(shape, _): &(Shape, usize)| match shape {
            Shape::Register(_) => vec![Kind::Cell(GENERAL)],
            Shape::Memory(_) => address(64),
            Shape::Address => address(self.bits),
            Shape::Immediate(encoded) => vec![Kind::Immediate { bits: self.bits, encoded }],
            Shape::Count => vec![Kind::Count(self.bits)],
            Shape::Cl => vec![],
            Shape::Condition => vec![Kind::OneOf(CONDITIONS)],
        };
        self.shapes.iter().flat_map(kinds).collect()
    }

    /// Fewer instructions win, but for a division. Latency and memory break ties.
    fn cost(&self) -> u32 {
        use Mnemonic::*;
        let extra = match self.mnemonic {
            Div | Idiv => 6 * UNIT,
            Imul | Mul => 2,
            Popcnt | Lzcnt | Tzcnt | Xchg => 1,
            _ => 0,
        };
        UNIT + extra + 2 * u32::from(self.touches_memory())
    }

    /// A width is its own bit. Programs of any width may make and extend bytes, and use 32 bits.
    fn features(&self) -> Option<u32> {
        use Mnemonic::*;
        const MEMORY: u32 = 1;
        const DOUBLE: u32 = 2;
        let special = match (self.mnemonic, &self.shapes[..]) {
            (Xchg | Div | Idiv, _) | (_, [_, (Shape::Cl, _)]) => return None,
            (Mul | Imul, [_]) => DOUBLE,
            _ => 0,
        };
        let width = if self.mnemonic == Set || self.bits == 32 { 0 } else { self.bits };
        Some(special | width | if self.touches_memory() { MEMORY } else { 0 })
    }
}

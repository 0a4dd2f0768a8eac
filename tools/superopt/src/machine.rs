//! Runs programs, in any domain and at any width.
//!
//! Memory is bytes, any of which may be unmapped. The first trap stands, and after one nothing but its kind can be seen.

use crate::domain::{Domain, Int, Term, Terms, UNMAPPED, mask, signed};
use crate::isa::{Cell, Inst, Isa, Kind, MOST_OPERANDS, Role};

/// What a flag holds if the manual does not say what it holds.
pub const UNDEFINED: u64 = 2;

/// Why a program did not reach its end.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Trap {
    /// By zero. On a machine that has one trap for both, also an overflow.
    Division = 1,
    /// A quotient is too large.
    Overflow,
    /// A byte is unmapped.
    Memory,
    /// It read an undefined flag. Such a program is equivalent to none, not even to itself.
    Undefined,
}

impl Trap {
    /// What a state with this [`State::trap`] did.
    pub fn describe(code: u64) -> &'static str {
        ["ends normally", "traps in a division", "traps on an overflow", "faults on memory", "reads an undefined flag"]
            [code as usize]
    }
}

/// All that a program can change.
#[derive(Clone, Debug, PartialEq)]
pub struct State<W> {
    /// One word for each of [`Isa::cells`].
    pub cells: Vec<W>,
    /// In the order in which they were made.
    pub stores: Vec<Store<W>>,
    /// A [`Trap`], or zero.
    pub trap: W,
}

/// The store of one byte.
#[derive(Clone, Copy, Debug, PartialEq)]
#[allow(missing_docs)]
pub struct Store<W> {
    /// Whether it happens, which only a sketch leaves open.
    pub happens: W,
    pub address: W,
    pub byte: W,
}

impl<W: Copy + PartialEq> State<W> {
    /// A state before any store or trap.
    pub fn new(domain: &impl Domain<Word = W>, cells: impl IntoIterator<Item = W>) -> Self {
        Self { cells: cells.into_iter().collect(), stores: Vec::new(), trap: domain.constant(0) }
    }

    /// Becomes a copy of a state of the same machine, without allocating.
    #[inline]
    pub fn reset(&mut self, to: &Self) {
        self.cells.copy_from_slice(&to.cells);
        self.stores.clone_from(&to.stores);
        self.trap = to.trap;
    }

    /// The byte at an address.
    pub fn byte(&self, domain: &impl Domain<Word = W>, address: W) -> W {
        self.stores.iter().fold(domain.int(8).low(domain.memory(address)), |before, store| {
            let is_here = domain.logic().and(store.happens, domain.int(64).equal(store.address, address));
            domain.choose(is_here, store.byte, before)
        })
    }

    /// 1 if two states can be told apart by their traps, their memory or the `live` bits of their cells.
    pub fn differs(&self, other: &Self, domain: &impl Domain<Word = W>, live: &[u64]) -> W {
        let (logic, byte) = (domain.logic(), domain.int(8));
        let cells = live.iter().enumerate().filter(|&(_, &bits)| bits != 0).map(|(cell, &bits)| {
            let int = domain.int(64 - bits.leading_zeros());
            int.differ(int.and(self.cells[cell], int.number(bits)), int.and(other.cells[cell], int.number(bits)))
        });
        let bytes = self.stores.iter().chain(&other.stores);
        let bytes = bytes.map(|store| byte.differ(self.byte(domain, store.address), other.byte(domain, store.address)));
        let results = cells.chain(bytes).fold(logic.number(0), |any, differs| logic.or(any, differs));
        let is_undefined = byte.equal(self.trap, byte.number(Trap::Undefined as u64));
        logic.or(byte.differ(self.trap, other.trap), domain.choose(self.trap, is_undefined, results))
    }
}

impl State<Term> {
    /// A state with a variable for every cell.
    pub fn unknown(terms: &Terms, cells: &[Cell]) -> Self {
        Self::new(terms, cells.iter().map(|cell| terms.variable(cell.bits)))
    }
}

/// By how much every width is divided, as a logarithm.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Scale(u32);

impl Scale {
    /// The real machine.
    pub const FULL: Self = Self(0);

    /// The machine whose words have 4 bits.
    pub fn narrow(isa: &impl Isa) -> Self {
        Self(isa.word_bits().ilog2().saturating_sub(2))
    }

    /// What becomes of a width.
    #[inline(always)]
    pub fn bits(self, bits: u32) -> u32 {
        (bits + (1 << self.0) - 1) >> self.0
    }

    /// What becomes of some bits of a cell: one for each group that has any.
    pub fn mask(self, cell: &Cell, bits: u64) -> u64 {
        let has_any = |&group: &u32| bits >> (group << self.0) & mask(1 << self.0) != 0;
        if cell.role == Role::Flag { bits } else { (0..64 >> self.0).filter(has_any).map(|group| 1 << group).sum() }
    }

    /// The instruction that is likeliest to play the same part at this scale.
    pub fn inst(self, isa: &impl Isa, inst: &Inst) -> Inst {
        let mut scaled = *inst;
        for (place, (kind, operand)) in scaled.operands.iter_mut().zip(inst.operands(isa)) {
            *place = match kind {
                _ if self == Self::FULL => operand,
                Kind::Count(bits) => self.count(bits, operand % u64::from(bits)),
                Kind::Immediate { bits, .. } => self.immediate(bits, operand),
                Kind::Cell(_) | Kind::OneOf(_) => operand,
            };
        }
        scaled
    }

    /// The same for each of some instructions.
    pub fn program(self, isa: &impl Isa, program: &[Inst]) -> Vec<Inst> {
        program.iter().map(|inst| self.inst(isa, inst)).collect()
    }

    fn count(self, bits: u32, count: u64) -> u64 {
        if count < 1 << self.0 { count.min(u64::from(self.bits(bits) / 2)) } else { count >> self.0 }
    }

    fn immediate(self, bits: u32, word: u64) -> u64 {
        let top_of = |group: u32| (word >> (((group + 1) << self.0) - 1) & 1) << group;
        let scaled = match signed(bits, word) {
            small @ -8..=8 => small as u64,
            count @ 9..=64 => count as u64 >> self.0,
            _ => (0..self.bits(bits)).map(top_of).sum(),
        };
        scaled & mask(self.bits(bits))
    }
}

/// What the semantics of one instruction work on.
pub struct Machine<'m, D: Domain> {
    /// Where the words are from.
    pub domain: &'m D,
    /// The state, which the instruction changes.
    pub state: &'m mut State<D::Word>,
    /// The instruction's operands.
    pub operands: &'m [D::Word; MOST_OPERANDS],
    /// Applies to every width that [`Machine::int`] is given.
    pub scale: Scale,
    /// The cells that an operand can be if it is not known.
    pub choices: &'m [usize],
}

impl<'m, D: Domain> Machine<'m, D> {
    /// Arithmetic of what is this width on the real machine.
    #[inline(always)]
    pub fn int(&self, bits: u32) -> Int<'m, D> {
        self.domain.int(self.scale.bits(bits))
    }

    /// What is in the cell that an operand names.
    #[inline(always)]
    pub fn read(&self, operand: usize) -> D::Word {
        let cells = self.choices.iter().map(|&cell| cell as u64);
        self.switch(self.operands[operand], cells, |cell| self.state.cells[cell as usize])
    }

    /// Replaces all of the cell that an operand names.
    #[inline(always)]
    pub fn write(&mut self, operand: usize, word: D::Word) {
        let (domain, index) = (self.domain, self.operands[operand]);
        if let Some(cell) = domain.known(index) {
            return self.state.cells[cell as usize] = word;
        }
        for &cell in self.choices {
            let is_meant = domain.int(16).equal(index, domain.constant(cell as u64));
            self.state.cells[cell] = domain.choose(is_meant, word, self.state.cells[cell]);
        }
    }

    /// What `case` gives for the value of `index`, which is among `values` if it is not known.
    #[inline(always)]
    pub fn switch(&self, index: D::Word, values: impl Iterator<Item = u64>, case: impl Fn(u64) -> D::Word) -> D::Word {
        let domain = self.domain;
        match domain.known(index) {
            Some(value) => case(value),
            None => values.fold(domain.constant(0), |rest, value| {
                domain.choose(domain.int(16).equal(index, domain.constant(value)), case(value), rest)
            }),
        }
    }

    /// Traps if the condition is not zero.
    #[inline(always)]
    pub fn trap_if(&mut self, condition: D::Word, trap: Trap) {
        let (domain, earlier) = (self.domain, self.state.trap);
        let own = domain.choose(condition, domain.constant(trap as u64), domain.constant(0));
        self.state.trap = domain.choose(earlier, earlier, own);
    }

    /// Reads memory, the lowest byte first.
    pub fn load(&mut self, address: D::Word, bytes: u32) -> D::Word {
        let int = self.domain.int(8 * bytes);
        (0..bytes.into()).fold(int.number(0), |word, offset| {
            let address = self.touch(address, offset);
            int.or(word, int.shl(self.state.byte(self.domain, address), int.number(8 * offset)))
        })
    }

    /// Writes memory, the lowest byte first.
    pub fn store(&mut self, address: D::Word, bytes: u32, word: D::Word) {
        let (domain, int) = (self.domain, self.domain.int(8 * bytes));
        for offset in 0..bytes.into() {
            let (address, byte) =
                (self.touch(address, offset), domain.int(8).low(int.shr(word, int.number(8 * offset))));
            self.state.stores.push(Store { happens: domain.constant(1), address, byte });
        }
    }

    fn touch(&mut self, address: D::Word, offset: u64) -> D::Word {
        let domain = self.domain;
        let address = domain.int(64).add(address, domain.constant(offset));
        self.trap_if(domain.int(9).and(domain.memory(address), domain.constant(UNMAPPED)), Trap::Memory);
        address
    }
}

/// Runs a program whose operands are already of this scale.
#[inline]
pub fn run<D: Domain>(isa: &impl Isa, domain: &D, scale: Scale, program: &[Inst], state: &mut State<D::Word>) {
    for inst in program {
        let operands = &inst.operands.map(|operand| domain.constant(operand));
        isa.execute(inst.opcode, &mut Machine { domain, state, operands, scale, choices: &[] });
    }
}

/// The state after a program, on the real machine.
pub fn after<D: Domain>(isa: &impl Isa, domain: &D, program: &[Inst], before: &State<D::Word>) -> State<D::Word> {
    let mut state = before.clone();
    run(isa, domain, Scale::FULL, program, &mut state);
    state
}

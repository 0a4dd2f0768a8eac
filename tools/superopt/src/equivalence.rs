//! Whether two programs do the same: first on test inputs, and then by a proof at full width.

use std::fmt::Write;

use fastrand::Rng;

use crate::Result;
use crate::domain::{Concrete, Domain, Memory, Terms, UNMAPPED, mask};
use crate::effects::liveness;
use crate::isa::{Inst, Isa, Kind, Role};
use crate::machine::{State, Trap, UNDEFINED, after};
use crate::random::Choices;
use crate::solver::{Answer, Limit, Solver};

/// What a program starts from.
#[derive(Clone, Debug)]
pub struct Input {
    /// The cells.
    pub state: State<u64>,
    /// The memory.
    pub memory: Memory,
}

impl Input {
    /// Inputs that are apt to tell a program from others: edge values, its own constants, and cells that are alike.
    pub fn samples(isa: &impl Isa, program: &[Inst], count: usize, random: &mut Rng) -> Vec<Self> {
        let operands = program.iter().flat_map(|inst| inst.operands(isa));
        let constants = operands.filter(|(kind, _)| matches!(kind, Kind::Immediate { .. })).map(|(_, word)| word);
        let constants: Vec<_> = constants.chain([0]).collect();
        let mut sample = || {
            let (common, likeness) = (random.integer(isa.word_bits()), random.usize(..8));
            let cells = isa.cells().iter().map(|cell| {
                let near = random.pick(&[0, 0, 1, u64::MAX]);
                let word = match random.usize(..8) {
                    _ if cell.role == Role::Flag => random.u64(..) & 1,
                    _ if likeness == 0 => common.wrapping_add(near),
                    0 => random.pick(&constants).wrapping_add(near),
                    1..=3 => random.integer(isa.word_bits()) | random.u64(..).unbounded_shl(isa.word_bits()),
                    _ => random.integer(cell.bits),
                };
                word & mask(cell.bits)
            });
            let state = State::new(&Concrete::PURE, cells);
            Self { state, memory: Memory { seed: random.u64(..), ..Memory::default() } }
        };
        (0..count).map(|_| sample()).collect()
    }

    /// The state after a program.
    pub fn run(&self, isa: &impl Isa, program: &[Inst]) -> State<u64> {
        after(isa, &Concrete(&self.memory), program, &self.state)
    }
}

/// Whether two programs are equivalent.
#[derive(Debug)]
pub enum Verdict {
    /// It is proved.
    Equivalent,
    /// They differ on this input.
    Different(Input),
    /// It is not proved.
    Unknown,
}

/// Two programs that might replace each other.
pub struct Pair<'p, I> {
    /// Their instruction set.
    pub isa: &'p I,
    /// What runs before either.
    pub prefix: &'p [Inst],
    /// The two.
    pub programs: [&'p [Inst]; 2],
    /// The bits of each cell that matter afterwards. Memory and traps always do.
    pub live_out: &'p [u64],
}

impl<I: Isa> Pair<'_, I> {
    /// Tries test inputs, and then the solver.
    pub fn check(&self, solver: &mut Solver, limit: Limit) -> Result<Verdict> {
        let samples = Input::samples(self.isa, &self.programs.concat(), 500, &mut Rng::with_seed(0));
        let tells = |input: &Input| self.differs(&Concrete(&input.memory), &input.state) != 0;
        match samples.into_iter().take_while(|_| !limit.is_reached()).find(tells) {
            Some(input) => Ok(Verdict::Different(input)),
            None => self.prove(solver, limit),
        }
    }

    /// Asks the solver alone.
    pub fn prove(&self, solver: &mut Solver, limit: Limit) -> Result<Verdict> {
        let terms = Terms::default();
        let widths = self.isa.cells().iter().map(|cell| if cell.role == Role::Flag { 1 } else { cell.bits });
        let start = State::new(&terms, widths.map(|bits| terms.variable(bits)));
        Ok(match solver.refute(&terms, self.differs(&terms, &start), limit)? {
            Answer::Never => Verdict::Equivalent,
            Answer::Unknown => Verdict::Unknown,
            Answer::When(model) => Verdict::Different(Input {
                state: State::new(&Concrete::PURE, start.cells.iter().map(|&cell| model.value(cell))),
                memory: terms.memory_in(&model),
            }),
        })
    }

    fn ends<D: Domain>(&self, domain: &D, start: &State<D::Word>) -> [State<D::Word>; 2] {
        let before = after(self.isa, domain, self.prefix, start);
        self.programs.map(|program| after(self.isa, domain, program, &before))
    }

    fn differs<D: Domain>(&self, domain: &D, start: &State<D::Word>) -> D::Word {
        let [first, second] = self.ends(domain, start);
        first.differs(&second, domain, self.live_out)
    }

    /// A counterexample, for people: the inputs that matter, and what each program makes of them.
    pub fn explain(&self, input: &Input, names: [&str; 2]) -> String {
        let (cells, mut text) = (self.isa.cells(), String::new());
        let read = self.programs.map(|program| liveness(self.isa, &[self.prefix, program].concat(), self.live_out));
        for (index, cell) in cells.iter().enumerate().filter(|&(cell, _)| read[0][0][cell] | read[1][0][cell] != 0) {
            let _ = writeln!(text, "  {} = {:#x}", cell.name, input.state.cells[index]);
        }
        let terms = Terms::default();
        terms.give_memory(&input.memory);
        self.ends(&terms, &State::new(&terms, input.state.cells.iter().map(|&word| terms.constant(word))));
        for address in terms.addresses().into_iter().filter_map(|address| terms.known(address)) {
            let _ = match input.memory.byte(address) {
                byte if byte & UNMAPPED == 0 => writeln!(text, "  byte at {address:#x} = {byte:#x}"),
                _ => writeln!(text, "  byte at {address:#x} is unmapped"),
            };
        }

        let domain = Concrete(&input.memory);
        let ends = self.ends(&domain, &input.state);
        let mut contrast = |what: &str, [first, second]: [String; 2]| {
            if first != second {
                let _ = writeln!(text, "{what} is {first} after {}, and {second} after {}", names[0], names[1]);
            }
        };
        if ends.iter().any(|end| end.trap != 0) {
            let [first, second] = ends.map(|end| Trap::describe(end.trap));
            return format!("{text}{} {first}, and {} {second}\n", names[0], names[1]);
        }
        for (index, (cell, bits)) in cells.iter().zip(self.live_out).enumerate() {
            let show = |end: &State<u64>| match end.cells[index] & bits {
                UNDEFINED if cell.role == Role::Flag => "undefined".into(),
                word => format!("{word:#x}"),
            };
            contrast(&cell.name, ends.each_ref().map(show));
        }
        let written = ends.iter().flat_map(|end| &end.stores).map(|store| store.address);
        for address in written.collect::<std::collections::BTreeSet<_>>() {
            let bytes = ends.each_ref().map(|end| format!("{:#x}", end.byte(&domain, address)));
            contrast(&format!("the byte at {address:#x}"), bytes);
        }
        text
    }
}

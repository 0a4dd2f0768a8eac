//! What an instruction reads and writes, which is seen by running it on variables.

use crate::domain::{Term, Terms};
use crate::isa::{Inst, Isa};
use crate::machine::{State, after};

/// The effects of one instruction.
pub struct Effects {
    terms: Terms,
    before: State<Term>,
    after: State<Term>,
}

impl Effects {
    /// Finds them.
    pub fn of(isa: &impl Isa, inst: &Inst) -> Self {
        let terms = Terms::default();
        let before = State::unknown(&terms, isa.cells());
        Self { after: after(isa, &terms, &[*inst], &before), terms, before }
    }

    /// Whether it may change a cell.
    pub fn writes(&self, cell: usize) -> bool {
        self.before.cells[cell] != self.after.cells[cell]
    }

    /// Whether it loads or stores.
    pub fn touches_memory(&self) -> bool {
        !self.terms.addresses().is_empty()
    }

    /// The bits of each cell that matter before it, given those that matter after it.
    pub fn live_before(&self, live: &[u64]) -> Vec<u64> {
        let stored = self.after.stores.iter().map(|store| store.byte);
        let seen = self.terms.addresses().into_iter().chain(stored).chain([self.after.trap]);
        let roots = self.after.cells.iter().copied().zip(live.iter().copied()).chain(seen.map(|term| (term, u64::MAX)));
        let demanded = self.terms.demanded(roots);
        // A cell without bits is the constant 0, and never live.
        let is_variable = |cell: Term| cell != self.before.trap;
        self.before.cells.iter().map(|&cell| if is_variable(cell) { demanded.value(cell) } else { 0 }).collect()
    }

    /// The bits of each cell from which it computes anything.
    pub fn reads(&self) -> Vec<u64> {
        let written = (0..self.before.cells.len()).map(|cell| if self.writes(cell) { u64::MAX } else { 0 });
        self.live_before(&written.collect::<Vec<_>>())
    }
}

/// The bits of each cell that matter before each instruction, and last those that matter at the end.
pub fn liveness(isa: &impl Isa, program: &[Inst], live_out: &[u64]) -> Vec<Vec<u64>> {
    let mut live = vec![live_out.to_vec()];
    for inst in program.iter().rev() {
        live.push(Effects::of(isa, inst).live_before(&live[live.len() - 1]));
    }
    live.reverse();
    live
}

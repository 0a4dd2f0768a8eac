//! Numbers the states that an enumeration meets, and remembers what each letter makes of each.

use std::hash::BuildHasher;

use hashbrown::{DefaultHashBuilder, HashTable};

use super::alphabet::Alphabet;
use crate::domain::{Concrete, mask};
use crate::isa::Isa;
use crate::machine::{State, run};
use crate::search::problem::Problem;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct StateId(pub u32);

const UNTRIED: StateId = StateId(u32::MAX);
const TRAPPED: StateId = StateId(u32::MAX - 1);

/// What stands for the bits of a cell that the window does not read. Were they random, there would be far more states.
const FILLER: u64 = 0xaaaa_aaaa_aaaa_aaaa;

pub(super) struct States {
    /// The cells that some letter reads or that matter, each with its bits that do at the start, and at any time.
    cells: Vec<(usize, u64, u64)>,
    /// The words of those cells, state after state.
    words: Vec<u64>,
    ids: HashTable<StateId>,
    hasher: DefaultHashBuilder,
    /// For each state, what each letter makes of it; empty until one is tried.
    steps: Vec<Vec<StateId>>,
    step_count: usize,
    /// The state last loaded.
    pub scratch: State<u64>,
}

impl States {
    pub fn new<I: Isa>(problem: &Problem<I>, alphabet: &Alphabet) -> Self {
        let all = problem.isa.cells();
        let read = alphabet.letters.iter().fold(alphabet.results | alphabet.inputs, |read, letter| read | letter.reads);
        let used = |cell: usize| problem.space.inputs[cell] | problem.live[cell];
        let widest = alphabet.cells.iter().fold(mask(problem.isa.word_bits()), |widest, &cell| widest | used(cell));
        let cells = alphabet.cells.iter().enumerate().filter(|&(place, _)| read >> place & 1 == 1).map(|(_, &cell)| {
            let width = mask(all[cell].bits) & mask(64 - widest.leading_zeros());
            (cell, alphabet.scale.mask(&all[cell], used(cell)), alphabet.scale.mask(&all[cell], width))
        });
        let scratch = State::new(&Concrete::PURE, vec![0; all.len()]);
        let (words, ids, hasher, steps) = Default::default();
        Self { cells: cells.collect(), words, ids, hasher, steps, step_count: 0, scratch }
    }

    /// The state in which a test starts.
    pub fn start(&mut self, state: &State<u64>) -> StateId {
        for &(cell, known, _) in &self.cells {
            self.scratch.cells[cell] = state.cells[cell] & known | FILLER & !known;
        }
        self.intern()
    }

    /// Puts a state in [`States::scratch`].
    #[inline]
    pub fn load(&mut self, id: StateId) {
        let words = &self.words[id.0 as usize * self.cells.len()..];
        self.cells.iter().zip(words).for_each(|(&(cell, ..), &word)| self.scratch.cells[cell] = word);
        self.scratch.trap = 0;
    }

    /// `None` if it traps.
    #[inline]
    pub fn step(&mut self, isa: &impl Isa, alphabet: &Alphabet, id: StateId, letter: usize) -> Option<StateId> {
        let next = match self.steps[id.0 as usize].get(letter) {
            None | Some(&UNTRIED) => self.try_step(isa, alphabet, id, letter),
            Some(&next) => next,
        };
        (next != TRAPPED).then_some(next)
    }

    fn try_step(&mut self, isa: &impl Isa, alphabet: &Alphabet, id: StateId, letter: usize) -> StateId {
        self.load(id);
        run(isa, &Concrete::PURE, alphabet.scale, &[alphabet.letters[letter].inst], &mut self.scratch);
        let next = if self.scratch.trap == 0 { self.intern() } else { TRAPPED };
        let row = &mut self.steps[id.0 as usize];
        self.step_count += alphabet.letters.len() - row.len();
        row.resize(alphabet.letters.len(), UNTRIED);
        row[letter] = next;
        next
    }

    fn intern(&mut self) -> StateId {
        let (size, new) = (self.cells.len(), StateId(self.steps.len() as u32));
        self.words.extend(self.cells.iter().map(|&(cell, _, bits)| self.scratch.cells[cell] & bits));
        let words = |id: StateId| &self.words[id.0 as usize * size..][..size];
        let hash = |id: &StateId| self.hasher.hash_one(words(*id));
        let id = *self.ids.entry(hash(&new), |&id| words(id) == words(new), hash).or_insert(new).get();
        if id == new {
            self.steps.push(Vec::new());
        }
        self.words.truncate(self.steps.len() * size);
        id
    }

    pub fn bytes(&self) -> usize {
        8 * self.words.len() + 32 * self.steps.len() + 4 * self.step_count
    }
}

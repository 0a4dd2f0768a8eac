//! The endings of programs, and for each test which of them take a state to the test's result.
//!
//! The set for two letters comes from those for one: a first letter leads to a state, whose set says which last letters
//! may follow. Endings that behave alike are one member of a set.

use fastrand::Rng;
use hashbrown::{DefaultHashBuilder, HashMap};

use super::alphabet::Alphabet;
use super::states::{StateId, States};
use super::{MOST_WAYS, TESTS};
use crate::domain::Concrete;
use crate::isa::Isa;
use crate::machine::{State, run};

/// On how many random states two endings must agree to be taken as alike.
const PROBES: usize = 24;

pub(super) struct Endings {
    /// One or two.
    pub length: usize,
    /// What each test should end in.
    results: Vec<State<u64>>,
    /// The letters that write something that matters.
    lasts: Vec<usize>,
    last_sets: Sets,
    /// The ways to write each ending of two: a letter, and a place in `lasts`. They are in the order of their first.
    pairs: Vec<Vec<(usize, usize)>>,
    /// The first way of each.
    leading: Vec<(u32, u32)>,
    pair_sets: Sets,
    survivors: Vec<u64>,
}

/// Sets of endings, as bits, by test and state.
#[derive(Default)]
struct Sets {
    /// One more than where each starts in `bits`, or 0.
    starts: [Vec<u32>; TESTS],
    bits: Vec<u64>,
}

impl Sets {
    #[inline]
    fn find(&self, test: usize, state: StateId) -> Option<usize> {
        (*self.starts[test].get(state.0 as usize)? as usize).checked_sub(1)
    }

    /// Adds an empty one, and gives where it starts.
    fn add(&mut self, test: usize, state: StateId, members: usize) -> usize {
        let (start, starts) = (self.bits.len(), &mut self.starts[test]);
        starts.resize(starts.len().max(state.0 as usize + 1), 0);
        starts[state.0 as usize] = start as u32 + 1;
        self.bits.resize(start + members.div_ceil(64), 0);
        start
    }
}

impl Endings {
    pub fn new(isa: &impl Isa, alphabet: &Alphabet, length: usize, results: Vec<State<u64>>, random: &mut Rng) -> Self {
        let letters = &alphabet.letters;
        let lasts: Vec<usize> =
            (0..letters.len()).filter(|&last| letters[last].writes & alphabet.results != 0).collect();
        let mut pairs: Vec<Vec<(usize, usize)>> = Vec::new();
        let (probes, hasher, mut known) =
            (alphabet.probes(isa, PROBES, random), DefaultHashBuilder::default(), HashMap::new());
        for (first, letter) in letters.iter().enumerate().filter(|_| length == 2) {
            let mut middle = probes.clone();
            middle.iter_mut().for_each(|state| run(isa, &Concrete::PURE, alphabet.scale, &[letter.inst], state));
            for (place, last) in lasts.iter().map(|&last| &letters[last]).enumerate() {
                if letter.writes & (last.reads | alphabet.results & !last.writes) != 0 {
                    let behaviour = alphabet.behaviour(isa, &[last.inst], &middle, &alphabet.goal, &hasher);
                    let pair = *known.entry(behaviour).or_insert(pairs.len());
                    pairs.resize(pairs.len().max(pair + 1), Vec::new());
                    if pairs[pair].len() < MOST_WAYS {
                        pairs[pair].push((first, place));
                    }
                }
            }
        }
        let leading = pairs.iter().map(|ways| (ways[0].0 as u32, ways[0].1 as u32)).collect();
        let (last_sets, pair_sets, survivors) = Default::default();
        Self { length, results, lasts, last_sets, pairs, leading, pair_sets, survivors }
    }

    /// The endings, as letters, that take each of these states to its test's result.
    pub fn meet(
        &mut self,
        isa: &impl Isa,
        alphabet: &Alphabet,
        states: &mut States,
        ids: &[StateId; TESTS],
    ) -> Vec<Vec<usize>> {
        let count = if self.length == 1 { self.lasts.len() } else { self.pairs.len() };
        self.survivors.clear();
        self.survivors.resize(count.div_ceil(64), u64::MAX);
        let mut tested = 0;
        // A few survivors are quicker to run than another set is to make.
        while tested < TESTS
            && (tested == 0 || self.survivors.iter().filter(|&&word| word != 0).count() > 4 + count / 2000)
        {
            let set = if self.length == 1 {
                let start = self.last_set(isa, alphabet, states, tested, ids[tested]);
                &self.last_sets.bits[start..]
            } else {
                let start = self.pair_set(isa, alphabet, states, tested, ids[tested]);
                &self.pair_sets.bits[start..]
            };
            self.survivors.iter_mut().zip(set).for_each(|(survivors, set)| *survivors &= set);
            tested += 1;
        }

        let mut met = Vec::new();
        for (word, &(mut bits)) in self.survivors.iter().enumerate() {
            while bits != 0 {
                let member = 64 * word + bits.trailing_zeros() as usize;
                bits &= bits - 1;
                let (first, last) = match self.length {
                    1 => (None, member),
                    _ => (Some(self.leading[member].0 as usize), self.leading[member].1 as usize),
                };
                let passes = |test: usize| {
                    states.load(ids[test]);
                    for letter in first.into_iter().chain([self.lasts[last]]) {
                        run(
                            isa,
                            &Concrete::PURE,
                            alphabet.scale,
                            &[alphabet.letters[letter].inst],
                            &mut states.scratch,
                        );
                    }
                    alphabet.agree(&states.scratch, &self.results[test])
                };
                match ((tested..TESTS).all(passes), first) {
                    (false, _) => {}
                    (true, None) => met.push(vec![self.lasts[last]]),
                    (true, Some(_)) => {
                        met.extend(self.pairs[member].iter().map(|&(first, last)| vec![first, self.lasts[last]]))
                    }
                }
            }
        }
        met
    }

    #[inline]
    fn last_set(
        &mut self,
        isa: &impl Isa,
        alphabet: &Alphabet,
        states: &mut States,
        test: usize,
        id: StateId,
    ) -> usize {
        self.last_sets.find(test, id).unwrap_or_else(|| {
            let start = self.last_sets.add(test, id, self.lasts.len());
            for (place, &last) in self.lasts.iter().enumerate() {
                states.load(id);
                run(isa, &Concrete::PURE, alphabet.scale, &[alphabet.letters[last].inst], &mut states.scratch);
                let passes = alphabet.agree(&states.scratch, &self.results[test]);
                self.last_sets.bits[start + place / 64] |= u64::from(passes) << (place % 64);
            }
            start
        })
    }

    fn pair_set(
        &mut self,
        isa: &impl Isa,
        alphabet: &Alphabet,
        states: &mut States,
        test: usize,
        id: StateId,
    ) -> usize {
        self.pair_sets.find(test, id).unwrap_or_else(|| {
            let mut after =
                |first| states.step(isa, alphabet, id, first).map(|id| self.last_set(isa, alphabet, states, test, id));
            let last_starts: Vec<Option<usize>> = (0..alphabet.letters.len()).map(&mut after).collect();
            let start = self.pair_sets.add(test, id, self.pairs.len());
            for (word, pairs) in self.pair_sets.bits[start..].iter_mut().zip(self.leading.chunks(64)) {
                *word = pairs.iter().rev().fold(0, |word, &(first, last)| {
                    let bits =
                        last_starts[first as usize].map_or(0, |start| self.last_sets.bits[start + last as usize / 64]);
                    word << 1 | bits >> (last % 64) & 1
                });
            }
            start
        })
    }

    pub fn bytes(&self) -> usize {
        8 * (self.last_sets.bits.len() + self.pair_sets.bits.len())
    }
}

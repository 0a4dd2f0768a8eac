//! The enumerative search, after LENS (Phothilimthana and others, "Scaling up Superoptimization", 2016).
//!
//! A program is a *beginning* and an *ending*. Beginnings grow forward from the test inputs, and those that leave the
//! same states on all tests are one node. Endings grow backward from the results: for each test and state, a set says
//! which endings take that state to the test's result. A beginning meets the endings that are in the sets of all its
//! states.
//!
//! At 4 bits there are few states, so nearly every step and set is found in a table. Whatever meets there is *widened*:
//! each of its instructions stands for several real ones, which are tried on the real tests and then proved. A large
//! constant has no likeness at 4 bits, so programs of one or two instructions are enumerated at full width instead.
//!
//! It leaves memory alone.

mod alphabet;
mod backward;
mod states;

use fastrand::Rng;
use hashbrown::HashMap;

use self::alphabet::Alphabet;
use self::backward::Endings;
use self::states::{StateId, States};
use super::Attempt;
use super::problem::{Judgement, Problem, Test};
use crate::Result;
use crate::domain::Concrete;
use crate::isa::{Inst, Isa};
use crate::machine::{Scale, run};

/// How many tests tell beginnings apart. A program must pass all others too before it is widened.
const TESTS: usize = 16;

/// Beginnings of up to this length are stored. Longer ones are made from those as they are needed.
const LONGEST_STORED: usize = 2;

/// How many ways to reach a node are kept.
const MOST_WAYS: usize = 8;

/// How many real programs are tried for each narrow one.
const MOST_WIDENINGS: usize = 2000;

/// When the tables are this large, the attempt is given up.
const MOST_BYTES: usize = 1 << 29;

/// Looks for a replacement of `length` instructions.
pub(super) fn attempt<I: Isa>(problem: &mut Problem<I>, length: usize, random: &mut Rng) -> Result<Attempt> {
    let (scale, constants) = match length {
        0 if matches!(problem.judge(&[])?, Judgement::Proved) => return Ok(Attempt::Found(Vec::new())),
        0 => return Ok(Attempt::Exhausted),
        _ if problem.space.touches_memory => return Ok(Attempt::Exhausted),
        1 => (Scale::FULL, 64),
        2 => (Scale::FULL, 9),
        3 => (Scale::narrow(problem.isa), 6),
        _ => (Scale::narrow(problem.isa), 4),
    };
    if let Some(Err(stop)) = Enumeration::new(problem, scale, constants, length, random).map(Enumeration::run) {
        return stop;
    }
    Ok(if problem.is_in_doubt { Attempt::Unfinished } else { Attempt::Exhausted })
}

/// `Err` ends the attempt at once, with what it holds.
type Flow = Result<(), Result<Attempt>>;

/// Beginnings that behave alike.
struct Node {
    states: [StateId; TESTS],
    /// The cells that hold something of use, as [`Alphabet`] numbers them.
    defined: u64,
    /// Each an earlier node and a letter.
    ways: Vec<(usize, usize)>,
}

struct Enumeration<'e, 'p, I> {
    problem: &'e mut Problem<'p, I>,
    length: usize,
    alphabet: Alphabet,
    states: States,
    endings: Endings,
    /// The first is the empty beginning.
    nodes: Vec<Node>,
    further: Vec<Test>,
    meetings: u32,
}

impl<'e, 'p, I: Isa> Enumeration<'e, 'p, I> {
    /// `None` if the window hardly ever ends normally, or has too many cells.
    fn new(
        problem: &'e mut Problem<'p, I>,
        scale: Scale,
        constants: usize,
        length: usize,
        random: &mut Rng,
    ) -> Option<Self> {
        let alphabet = Alphabet::new(problem, scale, constants, length, random)?;
        let further = problem.scaled_tests(scale, random);
        let mut states = States::new(problem, &alphabet);
        let tests: &[Test; TESTS] = further.first_chunk()?;
        let root = Node {
            states: tests.each_ref().map(|test| states.start(&test.before)),
            defined: alphabet.inputs,
            ways: Vec::new(),
        };
        let results = tests.iter().map(|test| test.after.clone()).collect();
        let endings = Endings::new(problem.isa, &alphabet, (length / 2).clamp(1, 2), results, random);
        Some(Self { problem, length, alphabet, states, endings, nodes: vec![root], further, meetings: 0 })
    }

    fn run(mut self) -> Flow {
        let forward = self.length - self.endings.length;
        let mut level = 0..1;
        let mut known: HashMap<_, _> = HashMap::from([(self.nodes[0].states, 0)]);
        for _ in 0..forward.min(LONGEST_STORED) {
            for parent in level.clone() {
                self.check_limits()?;
                for letter in 0..self.alphabet.letters.len() {
                    let Some((states, defined)) =
                        self.step(self.nodes[parent].states, self.nodes[parent].defined, letter)
                    else {
                        continue;
                    };
                    let node = *known.entry(states).or_insert(self.nodes.len());
                    if node == self.nodes.len() {
                        self.nodes.push(Node { states, defined, ways: Vec::new() });
                    }
                    // What a shorter beginning does too would have been found by a shorter attempt.
                    if node >= level.end && self.nodes[node].ways.len() < MOST_WAYS {
                        self.nodes[node].ways.push((parent, letter));
                    }
                }
            }
            level = level.end..self.nodes.len();
        }
        let unstored = forward.saturating_sub(LONGEST_STORED);
        { level }.try_for_each(|node| {
            self.extend(node, self.nodes[node].states, self.nodes[node].defined, &mut Vec::new(), unstored)
        })
    }

    /// `None` if the letter reads what is of no use, traps or does nothing.
    #[inline]
    fn step(&mut self, states: [StateId; TESTS], defined: u64, letter: usize) -> Option<([StateId; TESTS], u64)> {
        let own = &self.alphabet.letters[letter];
        if own.needs & !defined != 0 {
            return None;
        }
        let mut next = states;
        for state in &mut next {
            *state = self.states.step(self.problem.isa, &self.alphabet, *state, letter)?;
        }
        (next != states).then_some((next, defined | own.writes))
    }

    /// Adds `missing` letters to those in `middle`, which follow a node, and then meets the endings.
    fn extend(
        &mut self,
        node: usize,
        states: [StateId; TESTS],
        defined: u64,
        middle: &mut Vec<usize>,
        missing: usize,
    ) -> Flow {
        if missing > 0 {
            for letter in 0..self.alphabet.letters.len() {
                if let Some((states, defined)) = self.step(states, defined, letter) {
                    middle.push(letter);
                    self.extend(node, states, defined, middle, missing - 1)?;
                    middle.pop();
                }
            }
            return Ok(());
        }
        self.meetings += 1;
        if self.meetings.is_multiple_of(64) {
            self.check_limits()?;
        }
        for ending in self.endings.meet(self.problem.isa, &self.alphabet, &mut self.states, &states) {
            self.check_limits()?;
            self.trace(node, &[middle, &ending[..]].concat())?;
        }
        Ok(())
    }

    /// Tries every way to reach a node, followed by some letters.
    fn trace(&mut self, node: usize, rest: &[usize]) -> Flow {
        if node == 0 {
            return if self.passes_further_tests(rest) { self.widen(rest) } else { Ok(()) };
        }
        self.nodes[node]
            .ways
            .clone()
            .into_iter()
            .try_for_each(|(parent, letter)| self.trace(parent, &[&[letter], rest].concat()))
    }

    fn passes_further_tests(&mut self, letters: &[usize]) -> bool {
        let program: Vec<Inst> = letters.iter().map(|&letter| self.alphabet.letters[letter].inst).collect();
        let mut state = self.further[0].before.clone();
        let failure = self.further.iter().position(|test| {
            state.reset(&test.before);
            run(self.problem.isa, &Concrete::PURE, self.alphabet.scale, &program, &mut state);
            !self.alphabet.agree(&state, &test.after)
        });
        failure.inspect(|&test| self.further.swap(test, test / 2)).is_none()
    }

    fn widen(&mut self, letters: &[usize]) -> Flow {
        let choices: Vec<&[Inst]> = letters.iter().map(|&letter| &self.alphabet.letters[letter].members[..]).collect();
        let count = choices.iter().fold(1usize, |count, members| count.saturating_mul(members.len()));
        for mut number in 0..count.min(MOST_WIDENINGS) {
            let pick = |members: &&[Inst]| {
                let member = members[number % members.len()];
                number /= members.len();
                member
            };
            let candidate: Vec<Inst> = choices.iter().map(pick).collect();
            if let Judgement::Proved = self.problem.judge(&candidate).map_err(Err)? {
                return Err(Ok(Attempt::Found(candidate)));
            }
        }
        Ok(())
    }

    fn check_limits(&self) -> Flow {
        let bytes = self.states.bytes() + self.endings.bytes() + self.nodes.len() * 3 * size_of::<Node>();
        match () {
            _ if bytes > MOST_BYTES => Err(Ok(Attempt::Exhausted)),
            _ if self.problem.limit.is_reached() => Err(Ok(Attempt::Unfinished)),
            _ => Ok(()),
        }
    }
}

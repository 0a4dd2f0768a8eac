//! The stochastic search: a random walk over programs, scored by their wrong bits on a few tests and by their cost.
//!
//! A mutation that makes the score worse by `d` is kept with probability `exp(-d / temperature)`. The dice are thrown
//! first, so most mutations are dropped after a test or two. A walk starts from the window, or from nothing.

use fastrand::Rng;
use hashbrown::HashSet;

use super::Attempt;
use super::problem::{Judgement, Problem, Test};
use crate::Result;
use crate::domain::Concrete;
use crate::isa::{Inst, Isa, Kind, Role};
use crate::machine::State;
use crate::random::Choices;

/// The tests that a walk starts with. Each that later shows a candidate to be wrong joins them.
const FIRST_TESTS: usize = 12;

const MUTATIONS_PER_WALK: usize = 30_000;

/// What a trap, or a byte of memory, that is not as it should be counts, in wrong bits.
const WRONG_TRAP: u32 = 32;

/// What it counts that the right bits are in the wrong cell.
const MISPLACED: u32 = 2;

/// Each walk draws one.
const TEMPERATURES: [f64; 4] = [3.0, 6.0, 12.0, 24.0];

/// Looks for a replacement of at most `length` instructions.
pub(super) fn attempt<I: Isa>(problem: &mut Problem<I>, length: usize, random: &mut Rng) -> Result<Attempt> {
    if problem.space.opcodes.is_empty() {
        return Ok(Attempt::Exhausted);
    }
    let (mutator, mut undecided) = (Mutator::new(problem), HashSet::new());
    let mut state = problem.tests[0].before.clone();
    while !problem.limit.is_reached() {
        let mut tests: Vec<usize> = (0..FIRST_TESTS).map(|_| random.usize(..problem.tests.len())).collect();
        let keeps_window = problem.window.len() <= length && (random.usize(..2) == 0 || length > 8);
        let mut current = if keeps_window { problem.window.to_vec() } else { Vec::new() };
        let (temperature, mut score, mut candidate) = (random.pick(&TEMPERATURES), u32::MAX, current.clone());
        for step in 0..MUTATIONS_PER_WALK {
            if step % 1024 == 0 && problem.limit.is_reached() {
                break;
            }
            let cost = problem.isa.cost(&candidate);
            let most = score.saturating_add((-temperature * (1.0 - random.f64()).ln()) as u32);
            let own = tests.iter().try_fold(cost / 2, |sum, &test| {
                problem.tests[test].run(problem.isa, &candidate, &mut state);
                Some(sum + wrong_bits(problem, &problem.tests[test], &state)).filter(|&sum| sum <= most)
            });
            if let Some(own) = own {
                score = own;
                current.clone_from(&candidate);
                if own == cost / 2 && cost < problem.cost && !undecided.contains(&current) {
                    match problem.judge(&current)? {
                        Judgement::Proved => return Ok(Attempt::Found(current)),
                        Judgement::Wrong(test) if !tests.contains(&test) => {
                            tests.insert(0, test);
                            score = u32::MAX;
                            continue;
                        }
                        _ => _ = undecided.insert(current.clone()),
                    }
                }
            }
            candidate.clone_from(&current);
            mutator.mutate(&mut candidate, length + usize::from(keeps_window && length < 8), random);
        }
    }
    Ok(Attempt::Unfinished)
}

fn wrong_bits<I: Isa>(problem: &Problem<I>, test: &Test, state: &State<u64>) -> u32 {
    if state.trap != 0 || test.after.trap != 0 {
        return if state.trap == test.after.trap { 0 } else { WRONG_TRAP };
    }
    let mut wrong = 0;
    for &(cell, live) in &problem.space.goal {
        let distance = |from: usize| ((state.cells[from] ^ test.after.cells[cell]) & live).count_ones();
        let own = distance(cell);
        // One bit is all that a flag or a test has to be wrong in, so being wrong at all counts too.
        wrong += match own {
            0 => 0,
            _ if problem.isa.cells()[cell].role == Role::Flag => 2 * MISPLACED,
            _ => problem.space.cells.iter().map(|&other| distance(other) + MISPLACED).fold(own, u32::min) + MISPLACED,
        };
    }
    let domain = Concrete(&test.memory);
    for store in state.stores.iter().chain(&test.after.stores) {
        wrong += (state.byte(&domain, store.address) ^ test.after.byte(&domain, store.address)).count_ones();
    }
    wrong
}

struct Mutator {
    /// By opcode, for those that may be used or are in the window.
    entries: Vec<Variations>,
    /// The opcodes that may be used, some several times.
    opcodes: Vec<usize>,
}

#[derive(Default)]
struct Variations {
    /// For each operand: what it may be, the likelier more often.
    choices: Vec<Vec<u64>>,
    /// The opcodes with the same kinds of operand.
    kin: Vec<usize>,
}

impl Mutator {
    fn new<I: Isa>(problem: &Problem<I>) -> Self {
        let (all, space) = (problem.isa.opcodes(), &problem.space);
        let usable: Vec<usize> = space.opcodes.iter().map(|&(opcode, _)| opcode).collect();
        let mut entries: Vec<Variations> = all.iter().map(|_| Variations::default()).collect();
        for opcode in usable.iter().copied().chain(problem.window.iter().map(|inst| inst.opcode)) {
            let choices = |&kind: &Kind| match kind {
                Kind::Cell(_) | Kind::OneOf(_) => space.choices(kind, &space.cells, 0),
                _ => [3, 3, 3, 3, 3, 3, 6, 6, 6, 16].map(|most| space.choices(kind, &[], most)).concat(),
            };
            let kin = usable.iter().copied().filter(|&other| all[other].operands == all[opcode].operands).collect();
            entries[opcode] = Variations { choices: all[opcode].operands.iter().map(choices).collect(), kin };
        }
        // An opcode with a scale or a condition stands for several.
        let weight =
            |opcode: usize| if all[opcode].operands.iter().any(|kind| matches!(kind, Kind::OneOf(_))) { 4 } else { 1 };
        Self { entries, opcodes: usable.iter().flat_map(|&opcode| vec![opcode; weight(opcode)]).collect() }
    }

    fn mutate(&self, program: &mut Vec<Inst>, longest: usize, random: &mut Rng) {
        let [place, other] = [(); 2].map(|()| random.usize(..program.len().max(1)));
        match random.usize(..16) {
            choice if program.is_empty() || choice < 3 && program.len() < longest => {
                program.insert(random.usize(..program.len() + 1), self.instruction(random));
            }
            0..7 => program[place] = self.instruction(random),
            7 => _ = program.remove(place),
            8 => {
                let moved = program.remove(place);
                program.insert(other, moved);
            }
            9..11 => match &self.entries[program[place].opcode].kin[..] {
                [] => {}
                kin => program[place].opcode = random.pick(kin),
            },
            11 => self.rename(&mut program[place.min(other)..], random),
            _ => {
                let choices = &self.entries[program[place].opcode].choices;
                let operand = random.usize(..choices.len().max(1));
                if let Some(choices) = choices.get(operand).filter(|choices| !choices.is_empty()) {
                    program[place].operands[operand] = random.pick(choices);
                }
            }
        }
    }

    /// Gives an operand of the first instruction another value, and likewise wherever it is the same later.
    fn rename(&self, program: &mut [Inst], random: &mut Rng) {
        let choices = &self.entries[program[0].opcode].choices;
        let operand = random.usize(..choices.len().max(1));
        let Some(choices) = choices.get(operand).filter(|choices| !choices.is_empty()) else { return };
        let (old, new) = (program[0].operands[operand], random.pick(choices));
        for inst in program {
            for (operand, own) in inst.operands.iter_mut().zip(&self.entries[inst.opcode].choices) {
                *operand = if *operand == old && own == choices { new } else { *operand };
            }
        }
    }

    fn instruction(&self, random: &mut Rng) -> Inst {
        let mut inst = Inst::new(random.pick(&self.opcodes), &[]);
        for (operand, choices) in inst.operands.iter_mut().zip(&self.entries[inst.opcode].choices) {
            *operand = random.pick(choices);
        }
        inst
    }
}

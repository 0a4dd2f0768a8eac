//! Turns a rewrite with particular constants into a rule for as many as possible.
//!
//! The pattern's constants become names. Each constant of the result becomes a small term over them that has the right
//! value in the case at hand. Tests then sort sampled constants into those for which the rule is right and the others,
//! and the condition is whatever admits most of the former and none of the latter. A counterexample joins the samples.

use std::time::Duration;

use fastrand::Rng;
use hashbrown::HashSet;
use patchpoint_optimizer::ir::Operation;
use patchpoint_optimizer::isa::x64::rules::MACHINE_OPS;
use patchpoint_optimizer::passes::rules::{MOST_NAMES, Rule, Term};
use patchpoint_optimizer::wasm::{BinaryOp, Type, UnaryOp};

use super::expression::{Printer, evaluate, map_leaves, parts, pattern};
use super::prove::{Outcome, Standing, prove, prove_line};
use crate::Result;
use crate::domain::{Concrete, mask};
use crate::isa::ir::{self, width};
use crate::random::Choices;
use crate::solver::{Limit, Solver};

/// A rule that takes longer to prove is not worth its time in every test run.
const PROOF_TIME: Duration = Duration::from_secs(2);

/// A rule that is worth no more than this is better left with its particular constants.
const INSTANCE_WORTH: f64 = 4.0;

const SAMPLES: usize = 300;
const TERMS_PER_CONSTANT: usize = 48;
const MOST_RESULTS: usize = 150;
const MOST_COUNTEREXAMPLES: usize = 8;

/// The line of the most general rule that is proved, if any is.
pub fn generalize(instance: &Rule, solver: &mut Solver) -> Result<Option<String>> {
    let (whole, mut literals) = (pattern(instance), Vec::new());
    for part in parts(&whole).into_iter().filter(|part| matches!(part, Term::Literal(..))) {
        literals.extend((!literals.contains(&part)).then_some(part));
    }
    let mut subsets: Vec<Vec<&Term>> = (0..1usize << literals.len())
        .map(|set| (0..literals.len()).filter(|place| set >> place & 1 == 1).map(|place| literals[place]).collect())
        .collect();
    subsets.retain(|subset| instance.names.len() + subset.len() <= MOST_NAMES);
    let mut rules = vec![(INSTANCE_WORTH, instance.clone())];
    for subset in subsets.iter().filter(|subset| !subset.is_empty()) {
        rules.extend(Trial::new(instance, subset).run(solver)?);
    }
    rules.sort_by(|a, b| b.0.total_cmp(&a.0));
    for (_, rule) in rules {
        for int in [Some(rule.operation.operand()), Some(Type::I64), None] {
            let line = Printer::new(int).rule(&rule);
            let is_readable = patchpoint_optimizer::passes::rules::parse(&line, &MACHINE_OPS).is_ok();
            if is_readable && prove_line(&line, None, solver, PROOF_TIME)? == Standing::Proved {
                return Ok(Some(line));
            }
        }
    }
    Ok(None)
}

/// A term over the constants, with its value in each sample.
#[derive(Clone)]
struct Known {
    term: Term,
    ty: Type,
    depth: usize,
    values: Vec<u64>,
}

/// A condition, with the samples that it admits as bits.
struct Admission {
    term: Term,
    admits: Vec<u64>,
}

/// The attempt to make names of certain constants.
struct Trial {
    /// With those names in its pattern, and the result as it was.
    rule: Rule,
    variables: usize,
    /// Values of all names. The first has the constants of the instance.
    samples: Vec<Vec<u64>>,
    random: Rng,
}

impl Trial {
    fn new(instance: &Rule, literals: &[&Term]) -> Self {
        let (mut rule, variables) = (instance.clone(), instance.names.len());
        let mut named = |leaf: &Term| match literals.iter().position(|&literal| literal == leaf) {
            Some(place) => Term::Name { index: variables + place, is_constant: true },
            None => leaf.clone(),
        };
        rule.operands = instance.operands.iter().map(|operand| map_leaves(operand, &mut named)).collect();
        let mut first = vec![0; variables];
        for literal in literals {
            if let Term::Literal(ty, bits) = **literal {
                rule.names.push(ty);
                first.push(bits);
            }
        }
        let mut trial = Self { rule, variables, samples: vec![first], random: Rng::with_seed(0) };
        // Where one constant follows from others in the instance, it may have to in general.
        let (first, constants) = (trial.samples[0].clone(), variables..trial.rule.names.len());
        let mut relations = Vec::new();
        for (index, a) in constants.clone().flat_map(|index| constants.clone().map(move |a| (index, a))) {
            for b in constants.clone().filter(|&b| a != index && b != index) {
                let values = kin(first[a], first[b], width(trial.rule.names[index])).into_iter().enumerate();
                relations
                    .extend(values.filter(|&(_, value)| value == first[index]).map(|(which, _)| (index, a, b, which)));
            }
        }
        for _ in 0..SAMPLES {
            let mut sample = first.clone();
            for _ in 0..=trial.random.usize(..2 * literals.len()) {
                let index = variables + trial.random.usize(..literals.len());
                sample[index] = trial.related(&sample, index);
            }
            if !relations.is_empty() && trial.random.usize(..2) == 0 {
                let (index, a, b, which) = trial.random.pick(&relations);
                sample[index] = kin(sample[a], sample[b], width(trial.rule.names[index]))[which];
            }
            trial.samples.extend((!trial.samples.contains(&sample)).then_some(sample));
        }
        trial
    }

    /// A value for a name, which often has something to do with the constants.
    fn related(&mut self, sample: &[u64], index: usize) -> u64 {
        let (random, bits) = (&mut self.random, width(self.rule.names[index]));
        let [a, b] = [(); 2].map(|()| random.pick(&sample[self.variables..]));
        let (place, noise) = (random.u32(..bits), random.u64(..));
        let word = match random.usize(..8) {
            0..2 => random.integer(bits),
            2..4 => random.pick(&[place.into(), (place % 4).into(), mask(place), !mask(place), 1 << place]),
            4 => random.pick(&[a & noise, a | noise, !a & noise]),
            _ => random.pick(&kin(a, b, bits)),
        };
        word & mask(bits)
    }

    fn run(mut self, solver: &mut Solver) -> Result<Option<(f64, Rule)>> {
        for _ in 0..MOST_COUNTEREXAMPLES {
            let Some((worth, rule)) = self.propose().filter(|&(worth, _)| worth > INSTANCE_WORTH) else { break };
            match prove(&rule, solver, Limit::after(PROOF_TIME))? {
                Outcome::Proved => return Ok(Some((worth, rule))),
                Outcome::Refuted(names) => self.samples.push(names),
                _ => break,
            }
        }
        Ok(None)
    }

    /// The rule that is worth the most of those that are right for all samples, with its worth.
    fn propose(&mut self) -> Option<(f64, Rule)> {
        let bank = self.bank();
        let (tests, before) = (self.tests(), pattern(&self.rule));
        let expected: Vec<Vec<_>> = tests
            .iter()
            .map(|tests| tests.iter().map(|names| evaluate(&Concrete::PURE, &before, names)).collect())
            .collect();
        let mut scored: Vec<(Term, Vec<u64>)> = Vec::new();
        for result in self.results(&bank) {
            let is_right = |sample: usize| {
                tests[sample]
                    .iter()
                    .zip(&expected[sample])
                    .all(|(names, &wanted)| evaluate(&Concrete::PURE, &result, names) == wanted)
            };
            let right = bits((0..tests.len()).map(is_right));
            scored.push((result, right));
        }
        scored.sort_by_key(|(_, right)| std::cmp::Reverse(count(right)));
        let atoms = self.atoms(&bank);
        let rules = scored.into_iter().take(4).filter_map(|(result, right)| {
            let (admitted, condition) = match count(&right) {
                all if all == tests.len() => (all, None),
                _ => condition(&atoms, &right).map(|(admitted, term)| (admitted, Some(term)))?,
            };
            let growth = condition.as_ref().map_or(0, |term| parts(term).len()) + parts(&result).len()
                - parts(&self.rule.result).len();
            let names = (self.rule.names.len() - self.variables) as f64;
            Some((names * worth(admitted, growth), Rule { condition, result, ..self.rule.clone() }))
        });
        rules.min_by(|a, b| b.0.total_cmp(&a.0))
    }

    /// For each sample: itself, and the same constants with other variables.
    fn tests(&mut self) -> Vec<Vec<Vec<u64>>> {
        let vary = |trial: &mut Self, sample: &Vec<u64>| {
            let mut names = sample.clone();
            (0..trial.variables).for_each(|index| names[index] = trial.related(sample, index));
            names
        };
        let samples = self.samples.clone();
        samples.iter().map(|sample| (0..80).map(|_| vary(self, sample)).chain([sample.clone()]).collect()).collect()
    }

    /// The terms of up to two operations that differ in their values, the smallest first.
    fn bank(&self) -> Vec<Known> {
        use {BinaryOp::*, UnaryOp::*};
        let operations: Vec<Operation> = ir::operations()
            .filter(|operation| match *operation {
                Operation::Unary(op) => {
                    matches!(op, I32Ctz | I64Ctz | I32Popcnt | I64Popcnt | I32WrapI64 | I64ExtendI32U | I64ExtendI32S)
                }
                Operation::Binary(op) => {
                    !op.is_test() && !op.can_trap() && !matches!(op, I32Rotl | I32Rotr | I64Rotl | I64Rotr)
                }
            })
            .collect();
        let whole = pattern(&self.rule);
        let operand = |part: &Term| if let Term::Apply(operation, _) = part { Some(operation.operand()) } else { None };
        let types: Vec<Type> = [&whole, &self.rule.result].into_iter().flat_map(parts).filter_map(operand).collect();
        let mut leaves: Vec<_> = (self.variables..self.rule.names.len())
            .map(|index| (Term::Name { index, is_constant: true }, self.rule.names[index]))
            .collect();
        for &ty in &types {
            let low_half = (ty.is_wide() && types.contains(&Type::I32)).then_some(mask(32));
            leaves.extend(
                [0, 1, mask(width(ty)), width(ty).into()]
                    .into_iter()
                    .chain(low_half)
                    .map(|bits| (Term::Literal(ty, bits), ty)),
            );
        }
        let (mut bank, mut seen) = (Vec::new(), HashSet::new());
        let mut add = |bank: &mut Vec<Known>, known: Known| {
            bank.extend(seen.insert((known.ty, known.values.clone())).then_some(known))
        };
        for (term, ty) in leaves {
            let values = self.samples.iter().filter_map(|names| term.evaluate(&|index| Some(names[index]))).collect();
            add(&mut bank, Known { term, ty, depth: 0, values });
        }
        let leaves = bank.clone();
        for depth in 1..=2 {
            for inner in bank.clone().iter().filter(|known| known.depth == depth - 1) {
                let fitting = operations.iter().filter(|it| it.operand() == inner.ty && types.contains(&it.result()));
                for (&operation, leaf) in fitting.flat_map(|operation| leaves.iter().map(move |leaf| (operation, leaf)))
                {
                    let orders = [[inner, leaf], [leaf, inner]];
                    for operands in orders.iter().filter(|_| leaf.ty == inner.ty).take(operation.arity()) {
                        let pairs = operands[0].values.iter().zip(&operands[1].values);
                        let values: Vec<u64> = pairs.filter_map(|(&a, &b)| operation.evaluate(a, b).ok()).collect();
                        if values.iter().any(|&value| value != values[0]) {
                            let term = Term::Apply(
                                operation,
                                operands[..operation.arity()].iter().map(|it| it.term.clone()).collect(),
                            );
                            add(&mut bank, Known { term, ty: operation.result(), depth, values });
                        }
                    }
                }
            }
        }
        bank
    }

    /// The result, with its constants as they are or as terms that have their value in the instance.
    fn results(&self, bank: &[Known]) -> Vec<Term> {
        let literals = parts(&self.rule.result).into_iter().filter(|part| matches!(part, Term::Literal(..)));
        let mut choices: Vec<(usize, Vec<&Term>)> = vec![(0, Vec::new())];
        for literal in literals {
            // A zero is often why the result is cheaper: it makes a negation, or leaves out part of a `lea`.
            let is_alike =
                |known: &&Known| *literal == Term::Literal(known.ty, known.values[0]) && known.values[0] != 0;
            let alike = bank.iter().filter(is_alike).map(|known| &known.term).filter(|&term| term != literal);
            let terms: Vec<_> = std::iter::once(literal).chain(alike).take(TERMS_PER_CONSTANT).collect();
            let longer = choices.iter().flat_map(|(size, earlier)| {
                terms.iter().map(move |&term| (size + parts(term).len(), [&earlier[..], &[term]].concat()))
            });
            choices = longer.collect();
            choices.sort_by_key(|&(size, _)| size);
            choices.truncate(MOST_RESULTS);
        }
        let filled = |(_, terms): (usize, Vec<&Term>)| {
            let mut terms = terms.into_iter();
            map_leaves(&self.rule.result, &mut |leaf| {
                matches!(leaf, Term::Literal(..)).then(|| terms.next()).flatten().unwrap_or(leaf).clone()
            })
        };
        choices.into_iter().map(filled).collect()
    }

    /// The comparisons that hold in the instance, the smallest first.
    fn atoms(&self, bank: &[Known]) -> Vec<Admission> {
        use BinaryOp::*;
        let (mut atoms, mut seen) = (Vec::new(), HashSet::new());
        for left in bank {
            let tests = if left.ty.is_wide() {
                [I64Eq, I64Ne, I64LtU, I64LeU, I64GeU, I64GeS]
            } else {
                [I32Eq, I32Ne, I32LtU, I32LeU, I32GeU, I32GeS]
            };
            for right in bank.iter().take_while(|known| known.depth == 0).filter(|known| known.ty == left.ty) {
                let tests = tests.into_iter().take(if left.depth == 2 { 1 } else { tests.len() });
                for test in tests.filter(|test| test.evaluate(left.values[0], right.values[0]) == Ok(1)) {
                    let admits =
                        bits(left.values.iter().zip(&right.values).map(|(&a, &b)| test.evaluate(a, b) == Ok(1)));
                    if seen.insert(admits.clone()) {
                        let term = Term::Apply(Operation::Binary(test), vec![left.term.clone(), right.term.clone()]);
                        atoms.push(Admission { term, admits });
                    }
                }
            }
        }
        atoms
    }
}

/// Words of this width that follow from one or two others.
fn kin(a: u64, b: u64, bits: u32) -> Vec<u64> {
    let count = (a % u64::from(bits)) as u32;
    let sums =
        [a, a.wrapping_add(1), a.wrapping_sub(1), a.wrapping_neg(), !a, a.wrapping_sub(b), a.wrapping_add(b), a ^ b];
    let shifts = [b << count, b >> count, u64::MAX << count, mask(bits) >> count, mask(count), (bits - count).into()];
    sums.into_iter().chain(shifts).map(|word| word & mask(bits)).collect()
}

/// What it is worth to apply to so many samples, at the price of so many more terms to read and to evaluate.
fn worth(admitted: usize, terms: usize) -> f64 {
    admitted as f64 * 0.88f64.powi(terms as i32)
}

/// One comparison or two that admit only right samples, with how many. A smaller condition may admit somewhat fewer.
fn condition(atoms: &[Admission], right: &[u64]) -> Option<(usize, Term)> {
    const MOST_PAIRED: usize = 150;
    let admitted = |first: &Admission, second: &Admission| {
        let words = first.admits.iter().zip(&second.admits).zip(right);
        words
            .map(|((a, b), right)| (a & b & !right == 0).then_some((a & b).count_ones() as usize))
            .sum::<Option<usize>>()
    };
    let singles = atoms.iter().filter_map(|atom| Some((admitted(atom, atom)?, atom.term.clone())));
    let mut broad: Vec<&Admission> = atoms.iter().collect();
    broad.sort_by_key(|atom| {
        std::cmp::Reverse(atom.admits.iter().zip(right).map(|(a, b)| (a & b).count_ones()).sum::<u32>())
    });
    broad.truncate(MOST_PAIRED);
    let pairs =
        broad.iter().enumerate().flat_map(|(place, first)| broad[..place].iter().map(move |second| (first, second)));
    let pairs = pairs.filter_map(|(first, second)| {
        let both = || Term::Apply(Operation::Binary(BinaryOp::I32And), vec![second.term.clone(), first.term.clone()]);
        admitted(first, second).map(|admitted| (admitted, both()))
    });
    let worth = |(admitted, term): &(usize, Term)| worth(*admitted, parts(term).len());
    singles.chain(pairs).min_by(|a, b| worth(b).total_cmp(&worth(a)))
}

fn bits(flags: impl Iterator<Item = bool>) -> Vec<u64> {
    let mut words = Vec::new();
    for (place, flag) in flags.enumerate() {
        words.resize(place / 64 + 1, 0);
        words[place / 64] |= u64::from(flag) << (place % 64);
    }
    words
}

fn count(words: &[u64]) -> usize {
    words.iter().map(|word| word.count_ones() as usize).sum()
}

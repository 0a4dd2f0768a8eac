//! Proves rules: wherever the condition holds, the result has the pattern's value and its traps.

use std::collections::BTreeSet;
use std::fmt;
use std::time::Duration;

use fastrand::Rng;
use patchpoint_optimizer::isa::x64::rules::MACHINE_OPS;
use patchpoint_optimizer::passes::rules::{self, Rule, Term};

pub use super::code::{Rewrite, rewrites};
use super::expression::{Lowered, evaluate, is_integer, is_selectable, map_leaves, parts, pattern};
use super::{code, division, native};
use crate::domain::{Concrete, Domain, Term as Word, Terms};
use crate::isa::ir::{Meaning, width};
use crate::machine::Trap;
use crate::random::Choices;
use crate::solver::{Answer, Limit, Solver};
use crate::{Error, Result};

/// How long the solver gets for a shipped rule. The hardest needs a few seconds.
pub const PROOF_TIME: Duration = Duration::from_secs(120);

/// A rule that multiplies, and applies to no more constants than this, is proved for each of them.
const MOST_CASES: usize = 130;

/// What is known of a rule.
#[derive(Debug, PartialEq, Eq)]
pub enum Standing {
    /// The solver has proved it.
    Proved,
    /// It is beyond the solver. Its arithmetic side condition holds for each of this many constants.
    SideCondition(usize),
    /// It was not looked at, for this reason.
    Skipped(&'static str),
    /// It is wrong, with this counterexample.
    Wrong(String),
    /// It is not proved, for this reason.
    Unproved(String),
}

impl Standing {
    /// Whether a rule like this must not be shipped.
    pub fn is_failure(&self) -> bool {
        matches!(self, Self::Wrong(_) | Self::Unproved(_))
    }
}

impl fmt::Display for Standing {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Proved => write!(formatter, "proved"),
            Self::SideCondition(count) => {
                write!(formatter, "beyond the solver; side condition checked for {count} constants")
            }
            Self::Skipped(reason) => write!(formatter, "not proved here: {reason}"),
            Self::Wrong(counterexample) => write!(formatter, "WRONG; counterexample: {counterexample}"),
            Self::Unproved(reason) => write!(formatter, "NOT PROVED: {reason}"),
        }
    }
}

/// The standing of a line of a rule file, at all its widths. Only a file that `selects` may hold machine instructions.
pub fn prove_line(line: &str, selects: Option<bool>, solver: &mut Solver, time: Duration) -> Result<Standing> {
    let mut standing = Standing::Proved;
    for rule in rules::parse(line, &MACHINE_OPS).map_err(Error::new)? {
        let terms = [Some(pattern(&rule)), rule.condition.clone(), Some(rule.result.clone())];
        if !terms.iter().flatten().all(is_integer) {
            return Ok(Standing::Skipped("it is on floats"));
        }
        let has_machine = |term: &Term| parts(term).iter().any(|part| matches!(part, Term::Machine(..)));
        match selects {
            Some(true) if !(is_selectable(&pattern(&rule)) && is_selectable(&rule.result)) => {
                return Err(Error::new("selection takes only binary operations that neither test nor trap"));
            }
            Some(false) if has_machine(&rule.result) => {
                return Err(Error::new("only selection has machine instructions"));
            }
            _ => {}
        }
        standing = match prove(&rule, solver, Limit::after(time))? {
            Outcome::Proved => standing,
            Outcome::SideCondition(count) => Standing::SideCondition(count),
            Outcome::Refuted(names) => return Ok(Standing::Wrong(counterexample(line, &rule, &names))),
            Outcome::Open(reason) => return Ok(Standing::Unproved(reason)),
        };
        // Selection has code of its own for each machine instruction, which has to be right too.
        for instance in instances(&rule).iter().filter(|_| selects == Some(true) && native::is_available()) {
            match code::prove_compiled(&Lowered::new(instance), solver)? {
                Standing::Proved => {}
                failure => return Ok(failure),
            }
        }
    }
    Ok(standing)
}

/// A rule's pattern with a few choices of constants to which it applies.
fn instances(rule: &Rule) -> Vec<Rule> {
    let mut random = Rng::with_seed(0);
    let samples = (0..3000).map(|_| {
        rule.names.iter().map(|&ty| random.integer(width(ty)) >> random.pick(&[0, 0, 28, 60])).collect::<Vec<_>>()
    });
    let mut instances: Vec<Rule> = Vec::new();
    for names in samples.filter(|names| holds(&Concrete::PURE, rule, names) != 0).take(2) {
        let mut fill = |leaf: &Term| match *leaf {
            Term::Name { index, is_constant: true } => Term::Literal(rule.names[index], names[index]),
            _ => leaf.clone(),
        };
        instances.push(Rule {
            operands: rule.operands.iter().map(|term| map_leaves(term, &mut fill)).collect(),
            ..rule.clone()
        });
    }
    instances.dedup_by(|a, b| a.operands == b.operands);
    instances
}

/// What came of the proof of one rule.
pub(super) enum Outcome {
    Proved,
    SideCondition(usize),
    /// By these values of its names.
    Refuted(Vec<u64>),
    Open(String),
}

/// 1 if a rule applies to these values of its names.
pub(super) fn holds<D: Domain>(domain: &D, rule: &Rule, names: &[D::Word]) -> D::Word {
    rule.condition.as_ref().map_or(domain.constant(1), |condition| {
        let (value, trap) = evaluate(domain, condition, names);
        domain.choose(trap, domain.constant(0), domain.int(32).differ(value, domain.constant(0)))
    })
}

/// 1 if two values with their traps can be told apart.
pub(super) fn differ<D: Domain>(domain: &D, first: (D::Word, D::Word), second: (D::Word, D::Word)) -> D::Word {
    let int = domain.int(64);
    domain
        .logic()
        .or(int.differ(first.1, second.1), domain.choose(first.1, int.number(0), int.differ(first.0, second.0)))
}

/// 1 if a rule applies to these values, and is wrong for them.
pub(super) fn fails<D: Domain>(domain: &D, rule: &Rule, names: &[D::Word]) -> D::Word {
    let [before, after] = [&pattern(rule), &rule.result].map(|term| evaluate(domain, term, names));
    domain.logic().and(holds(domain, rule, names), differ(domain, before, after))
}

pub(super) fn prove(rule: &Rule, solver: &mut Solver, limit: Limit) -> Result<Outcome> {
    let mut random = Rng::with_seed(0);
    let mut sample = || rule.names.iter().map(|&ty| random.integer(width(ty))).collect::<Vec<_>>();
    if let Some(names) = (0..300).map(|_| sample()).find(|names| fails(&Concrete::PURE, rule, names) != 0) {
        return Ok(Outcome::Refuted(names));
    }
    if let Some(outcome) = division::check_rule(rule) {
        return Ok(outcome);
    }

    let terms = Terms::default();
    let names: Vec<_> = rule.names.iter().map(|&ty| terms.variable(width(ty))).collect();
    for names in cases(rule, &terms, &names, solver, limit)? {
        match solver.refute(&terms, fails(&terms, rule, &names), limit)? {
            Answer::Never => {}
            Answer::When(model) => return Ok(Outcome::Refuted(names.iter().map(|&name| model.value(name)).collect())),
            Answer::Unknown => return Ok(Outcome::Open("the solver does not know".into())),
        }
    }
    Ok(Outcome::Proved)
}

/// Values of the names that together cover all for which a rule applies. A product with a constant that has few values
/// is hard for the solver, and easy for each of them. So are two shifts, and each count of the first.
fn cases(rule: &Rule, terms: &Terms, names: &[Word], solver: &mut Solver, limit: Limit) -> Result<Vec<Vec<Word>>> {
    let with = |index: usize, word: Word| [&names[..index], &[word], &names[index + 1..]].concat();
    if let Some((index, constants)) =
        terms.is_nonlinear(fails(terms, rule, names)).then(|| few_constants(rule)).flatten()
    {
        let constants: Vec<_> = constants.into_iter().map(|bits| terms.constant(bits)).collect();
        let others = constants.iter().map(|&constant| terms.int(64).differ(names[index], constant));
        let is_missed = others.fold(holds(terms, rule, names), |all, other| terms.logic().and(all, other));
        if let Answer::Never = solver.solve(terms, is_missed, limit)? {
            return Ok(constants.into_iter().map(|constant| with(index, constant)).collect());
        }
    }
    let shifted = |term: &Term| match term {
        Term::Apply(operation, operands) if Meaning::of(*operation)?.is_shift() => match operands[1] {
            Term::Name { index, is_constant: true } => Some(index),
            _ => None,
        },
        _ => None,
    };
    let counts: BTreeSet<usize> = parts(&pattern(rule)).into_iter().filter_map(shifted).collect();
    let Some(&index) = counts.first().filter(|_| counts.len() > 1) else { return Ok(vec![names.to_vec()]) };
    let int = terms.int(width(rule.names[index]));
    let upper = int.and(names[index], int.neg(int.number(int.bits.into())));
    Ok((0..int.bits.into()).map(|count| with(index, int.or(upper, int.number(count)))).collect())
}

/// The one name in a rule's condition, and the values for which that seems to hold, if they are few.
fn few_constants(rule: &Rule) -> Option<(usize, BTreeSet<u64>)> {
    let names = parts(rule.condition.as_ref()?).into_iter().filter_map(|part| match part {
        Term::Name { index, .. } => Some(*index),
        _ => None,
    });
    let [index] = Vec::from_iter(BTreeSet::from_iter(names))[..] else { return None };
    let (bits, mut random) = (width(rule.names[index]), Rng::with_seed(0));
    let samples = (0..bits).map(|place| 1 << place).chain((0..5000).map(|_| random.integer(bits)));
    let cases: BTreeSet<u64> =
        samples.filter(|&word| holds(&Concrete::PURE, rule, &[word; rules::MOST_NAMES]) != 0).collect();
    (cases.len() <= MOST_CASES).then_some((index, cases))
}

fn counterexample(line: &str, rule: &Rule, values: &[u64]) -> String {
    let is_name = |word: &&str| {
        word.starts_with(char::is_alphabetic) && !word.contains('.') && !["native", "BITS"].contains(word)
    };
    let mut names = Vec::new();
    for name in line.split(['(', ')', ' ']).filter(is_name) {
        names.extend((!names.contains(&name)).then_some(name));
    }
    let inputs =
        names.iter().zip(values).zip(&rule.names).map(|((name, value), ty)| format!("{name}: {ty} = {value:#x}, "));
    let [before, after] = [&pattern(rule), &rule.result].map(|term| describe(evaluate(&Concrete::PURE, term, values)));
    format!("with {}the pattern {before} and the result {after}", String::from_iter(inputs))
}

/// What a value with its trap is, for people.
pub(super) fn describe((value, trap): (u64, u64)) -> String {
    if trap == 0 { format!("gives {value:#x}") } else { Trap::describe(trap).into() }
}

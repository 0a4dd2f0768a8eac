//! Searches what was harvested, and makes rules of the gains.
//!
//! An expression is searched in the IR first, for a rule of simplification. Failing that, the code that the virtual
//! machine makes of it is searched, for a rule of selection. A native sequence is searched as it is; what is gained there
//! is mostly the register allocator's, and is only reported.

use std::time::{Duration, Instant};

use hashbrown::HashMap;
use patchpoint_optimizer::isa::x64::rules::MACHINE_OPS;
use patchpoint_optimizer::passes::rules::{self, Rule, Term};

use super::expression::{self, Lowered, Printer, applies, is_selectable, map_leaves, parts, pattern, size};
use super::generalize::generalize;
use super::harvest::{Harvest, Tally, by_heat};
use super::native;
use crate::domain::mask;
use crate::isa::x64::{Mnemonic, RAX, Shape, X64};
use crate::isa::{Inst, Isa};
use crate::search::{Options, Search, optimize};
use crate::solver::Solver;
use crate::{Error, Result};

/// How many expressions are tried that differ only in their constants.
const TRIES_PER_SHAPE: usize = 3;

/// For one expression or sequence.
const SEARCH_TIME: Duration = Duration::from_secs(1);

/// What is searched for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum Aim {
    /// Rules of simplification
    Simplification,
    /// Rules of instruction selection
    Selection,
    /// Shorter native sequences, which make no rules
    Sequences,
}

/// Learns from one harvest.
pub struct Learner<'l> {
    /// The rules so far, shipped or new, of simplification and of selection.
    known: [Vec<Rule>; 2],
    solver: Solver,
    /// Is given each gain, as a line, and how often it was seen.
    report: &'l mut dyn FnMut(&str, Tally) -> Result<()>,
}

impl<'l> Learner<'l> {
    /// `files` hold the rules of simplification and of selection that were found before.
    pub fn new(files: [&str; 2], report: &'l mut dyn FnMut(&str, Tally) -> Result<()>) -> Result<Self> {
        let mut known = [Vec::new(), Vec::new()];
        for (known, text) in known.iter_mut().zip(files) {
            for (number, line) in rules::lines(text) {
                known.extend(
                    rules::parse(line, &MACHINE_OPS)
                        .map_err(|fault| Error::new(format!("line {number} of a rule file: {fault}")))?,
                );
            }
        }
        Ok(Self { known, solver: Solver::default(), report })
    }

    /// Goes through the items from the `first`, the most promising first, and tells where time ran out if it did.
    pub fn learn(&mut self, harvest: &Harvest, aim: Aim, first: usize, time: Duration) -> Result<Option<usize>> {
        let deadline = Instant::now() + time;
        let items = if aim == Aim::Sequences { by_heat(&harvest.sequences) } else { promising(harvest, aim)? };
        if aim == Aim::Selection && !native::is_available() {
            return Err(Error::new("this build or this machine has no native code"));
        }
        for (place, &(text, tally)) in items.iter().enumerate().skip(first) {
            if Instant::now() >= deadline {
                return Ok(Some(place));
            }
            let gain = if aim == Aim::Sequences { self.shorten(text) } else { self.find_rule(text, tally, aim) };
            if let Some(line) = gain.map_err(|error| Error::new(format!("{}: {error}", text.escape_debug())))? {
                (self.report)(&line, tally)?;
            }
        }
        Ok(None)
    }

    fn find_rule(&mut self, text: &str, tally: Tally, aim: Aim) -> Result<Option<String>> {
        let (instance, file) = (expression::parse(text).map_err(Error::new)?, usize::from(aim == Aim::Selection));
        let whole = pattern(&instance);
        if self.known[..=file].iter().flatten().any(|rule| parts(&whole).into_iter().any(|part| applies(rule, part))) {
            return Ok(None);
        }
        let result = if aim == Aim::Selection { self.select(&instance)? } else { self.simplify(&instance, tally)? };
        let Some(result) = result else { return Ok(None) };
        let line = generalize(&Rule { result, ..instance }, &mut self.solver)?;
        if let Some(line) = &line {
            self.known[file].extend(rules::parse(line, &MACHINE_OPS).map_err(Error::new)?);
        }
        Ok(line)
    }

    /// Simplification does not know whether an inner value has other users. So a result has one operation, unless the
    /// inner values nearly always go.
    fn simplify(&mut self, instance: &Rule, tally: Tally) -> Result<Option<Term>> {
        let (lowered, operations) = (Lowered::new(instance), size(&pattern(instance)));
        let isa = &lowered.isa;
        let mut live_out = vec![0; isa.cells().len()];
        live_out[lowered.result] = mask(isa.cells()[lowered.result].bits);
        // What is slow, or hides a value from selection and from ranges, is no gain unless the pattern has it too.
        let is_fancy =
            |name: &str| ["select", "mul", "clz", "ctz", "popcnt", "rotl", "rotr"].iter().any(|it| name.ends_with(it));
        let name = |opcode: usize| isa.opcodes()[opcode].name.as_str();
        let allows =
            |opcode| !is_fancy(name(opcode)) || lowered.program.iter().any(|inst| name(inst.opcode) == name(opcode));
        let longest = if operations > 2 && tally.alone as f64 >= 0.9 * tally.sites as f64 { 2 } else { 1 };
        let options =
            Options { longest, allows: &allows, is_whole: true, ..Options::new(Search::Enumerative, SEARCH_TIME) };
        let best = optimize(isa, &lowered.program, &live_out, options, &mut self.solver)?;
        let is_gain = |result: &Term| size(result) == 0 || size(result) < operations && tally.alone > 0;
        let Some(result) = lowered.lift(&best).filter(is_gain) else { return Ok(None) };
        // Selection does some operations for nothing, so fewer of them may still be more code.
        let improved =
            Lowered { program: best, isa: isa.clone(), inputs: lowered.inputs.clone(), result: lowered.result };
        let is_worse = native::is_available() && work(&native::compile(&improved)?) > work(&native::compile(&lowered)?);
        Ok((!is_worse).then_some(result))
    }

    fn select(&mut self, instance: &Rule) -> Result<Option<Term>> {
        let (isa, ty) = (X64::default(), instance.operation.result());
        let code = native::compile(&Lowered::new(instance))?;
        if work(&code) < 2 {
            return Ok(None);
        }
        let multiplies = |opcode: usize| isa.forms()[opcode].mnemonic == Mnemonic::Imul;
        let may_multiply = code.iter().any(|inst| multiplies(inst.opcode));
        let allows = |opcode| expression::can_lift(opcode) && (may_multiply || !multiplies(opcode));
        let live_out = isa.live_out([if ty.is_wide() { "rax" } else { "eax" }])?;
        let options =
            Options { longest: 2, allows: &allows, is_whole: true, ..Options::new(Search::Enumerative, SEARCH_TIME) };
        let best = optimize(&isa, &code, &live_out, options, &mut self.solver)?;
        let result = expression::lift_native(&best, &native::ARGUMENTS[..instance.names.len()], RAX, ty);
        Ok(result.filter(|result| work(&best) < work(&code) && size(result) <= work(&best) && is_selectable(result)))
    }

    fn shorten(&mut self, text: &str) -> Result<Option<String>> {
        let mut isa = X64::default();
        let (names, code) = text.split_once(": ").unwrap_or(("", text));
        let (program, live_out) = (isa.parse(&code.replace(';', "\n"))?, isa.live_out(names.split_terminator(','))?);
        let options = Options { longest: 2, ..Options::new(Search::Enumerative, SEARCH_TIME) };
        let best = optimize(&isa, &program, &live_out, options, &mut self.solver)?;
        Ok((best != program)
            .then(|| format!("{text} => {}", isa.print(&best, &live_out).trim_end().replace('\n', "; "))))
    }
}

/// The instructions of a native program, but for moves, which depend on where the values happen to be.
fn work(program: &[Inst]) -> usize {
    let forms = program.iter().map(|inst| &X64::default().forms()[inst.opcode]);
    forms.filter(|form| form.mnemonic != Mnemonic::Mov || !matches!(form.shapes[1].0, Shape::Register(_))).count()
}

/// The expressions to try: the smaller first, since their rules simplify larger ones, and then by heat and number.
fn promising(harvest: &Harvest, aim: Aim) -> Result<Vec<(&str, Tally)>> {
    let worth = |tally: &Tally| tally.sites as f64 + 100.0 * tally.heat;
    let mut items = by_heat(&harvest.expressions);
    items.sort_by(|(_, a), (_, b)| worth(b).total_cmp(&worth(a)));
    let (mut tries, mut chosen) = (HashMap::new(), Vec::new());
    for (text, tally) in items {
        let faulty = |fault: String| Error::new(format!("{}: {}", text.escape_debug(), fault.escape_debug()));
        let whole = pattern(&expression::parse(text).map_err(faulty)?);
        let has_named_constant = parts(&whole).iter().any(|part| matches!(part, Term::Name { is_constant: true, .. }));
        if !expression::is_integer(&whole) || has_named_constant || parts(&whole).len() > 16 {
            return Err(faulty("this is no small expression on integers".into()));
        }
        // The commonest constants make a shape of their own.
        let shape = Printer::new(None).term(&map_leaves(&whole, &mut |leaf| match *leaf {
            Term::Literal(ty, bits) if bits > 1 && bits != mask(crate::isa::ir::width(ty)) => Term::Literal(ty, 2),
            _ => leaf.clone(),
        }));
        let count = tries.entry(shape).or_insert(0);
        if *count < TRIES_PER_SHAPE && (aim == Aim::Simplification || tally.alone > 0 && is_selectable(&whole)) {
            *count += 1;
            chosen.push((size(&whole), text, tally));
        }
    }
    chosen.sort_by_key(|&(size, ..)| size);
    Ok(chosen.into_iter().map(|(_, text, tally)| (text, tally)).collect())
}

//! The symbolic search: the solver fills in a sketch, in which every opcode and operand is a variable, so that it passes
//! a few tests. A test that the result fails is added, and it tries again.
//!
//! Choosing opcodes at full width is slow, so where the window's constants allow it the sketch is first filled in at 4
//! bits. What comes of that is a second sketch, for full width, in which only the constants are open.
//!
//! It is slow beyond two instructions, but alone in finding any constant that it needs.

use fastrand::Rng;

use super::Attempt;
use super::problem::{Judgement, Problem, Test};
use crate::Result;
use crate::domain::{Concrete, Domain, Model, Term, Terms, signed};
use crate::isa::{Inst, Isa, Kind, MOST_OPERANDS, UNIT};
use crate::machine::{Machine, Scale, State, Store, run};
use crate::solver::Answer;

/// With fewer tests, the first answers are not worth the solver's start.
const FIRST_TESTS: usize = 3;

/// Looks for a replacement of `length` instructions.
pub(super) fn attempt<I: Isa>(problem: &mut Problem<I>, length: usize, random: &mut Rng) -> Result<Attempt> {
    // A product of unknowns is too much for the solver, unless it is all there is or the window has it too.
    let dearest = problem.window.iter().map(|inst| problem.isa.cost(&[*inst])).max().unwrap_or(0).max(UNIT);
    let opcodes = problem.space.opcodes.iter().map(|&(opcode, _)| opcode);
    let is_affordable = |cost| (length == 1 || cost <= dearest) && cost < problem.cost;
    let opcodes: Vec<_> = opcodes.filter(|&opcode| is_affordable(problem.isa.opcodes()[opcode].cost)).collect();

    let is_large = |(kind, word)| matches!(kind, Kind::Immediate { bits, .. } if signed(bits, word).unsigned_abs() > 1);
    let has_large = problem.window.iter().any(|inst| inst.operands(problem.isa).any(is_large));
    if has_large || problem.space.touches_memory {
        return Sketch::new(problem, Scale::FULL, &vec![&opcodes[..]; length]).fill(problem);
    }
    let scale = Scale::narrow(problem.isa);
    let (mut sketch, tests) =
        (Sketch::new(problem, scale, &vec![&opcodes[..]; length]), problem.scaled_tests(scale, random));
    tests.iter().take(FIRST_TESTS).for_each(|test| sketch.require(problem, test));
    while !problem.limit.is_reached() {
        let candidate = match sketch.solve(problem)? {
            Ok(candidate) => candidate,
            Err(end) => return Ok(end),
        };
        let fails = |test: &&Test| {
            let mut state = test.before.clone();
            run(problem.isa, &Concrete::PURE, scale, &candidate, &mut state);
            state.differs(&test.after, &Concrete::PURE, &sketch.live) != 0
        };
        if let Some(test) = tests.iter().find(fails) {
            sketch.require(problem, test);
            continue;
        }
        let opcodes: Vec<_> = candidate.iter().map(|inst| std::slice::from_ref(&inst.opcode)).collect();
        let mut wide = Sketch::new(problem, Scale::FULL, &opcodes);
        wide.wanted = wide.terms.logic().and(wide.wanted, wide.is_like(problem.isa, &candidate));
        match wide.fill(problem)? {
            Attempt::Exhausted => {
                let logic = sketch.terms.logic();
                sketch.wanted = logic.and(sketch.wanted, logic.not(sketch.is_like(problem.isa, &candidate)));
            }
            end => return Ok(end),
        }
    }
    Ok(Attempt::Unfinished)
}

struct Sketch {
    terms: Terms,
    scale: Scale,
    /// The bits that matter, at that scale.
    live: Vec<u64>,
    holes: Vec<Hole>,
    /// 1 if the holes are filled as they should be.
    wanted: Term,
}

impl Sketch {
    /// With these opcodes to choose from for each instruction.
    fn new<I: Isa>(problem: &Problem<I>, scale: Scale, opcodes: &[&[usize]]) -> Self {
        let terms = Terms::default();
        let (logic, costs) = (terms.logic(), terms.int(16));
        let holes: Vec<Hole> = opcodes.iter().map(|opcodes| Hole::new(problem, &terms, scale, opcodes)).collect();
        let cost = holes.iter().fold(costs.number(0), |sum, hole| costs.add(sum, hole.cost));
        let is_cheaper = costs.below(cost, costs.number(problem.cost.into()));
        let wanted = holes.iter().fold(is_cheaper, |all, hole| logic.and(all, hole.is_valid));
        let live = problem.isa.cells().iter().zip(problem.live).map(|(cell, &bits)| scale.mask(cell, bits)).collect();
        Self { terms, scale, live, holes, wanted }
    }

    /// At full width: goes on until what the solver finds is proved.
    fn fill<I: Isa>(&mut self, problem: &mut Problem<I>) -> Result<Attempt> {
        let mut next = 0;
        while !problem.limit.is_reached() {
            self.require(problem, &problem.tests[next]);
            let candidate = match self.solve(problem)? {
                Ok(candidate) => candidate,
                Err(end) => return Ok(end),
            };
            match problem.judge(&candidate)? {
                Judgement::Proved => return Ok(Attempt::Found(candidate)),
                Judgement::Wrong(test) => next = test,
                Judgement::Useless => break,
            }
        }
        Ok(Attempt::Unfinished)
    }

    /// A program that passes the tests so far, or why there is none.
    fn solve<I: Isa>(&self, problem: &mut Problem<I>) -> Result<Result<Vec<Inst>, Attempt>> {
        Ok(match problem.solver.solve(&self.terms, self.wanted, problem.limit)? {
            Answer::Never => Err(Attempt::Exhausted),
            Answer::Unknown => Err(Attempt::Unfinished),
            Answer::When(model) => Ok(self.holes.iter().map(|hole| hole.filled(&model)).collect()),
        })
    }

    /// From now on it must pass this test.
    fn require<I: Isa>(&mut self, problem: &Problem<I>, test: &Test) {
        let terms = &self.terms;
        terms.give_memory(&test.memory);
        let constant = |word| terms.constant(word);
        let store =
            |it: &Store<u64>| Store { happens: constant(1), address: constant(it.address), byte: constant(it.byte) };
        let before = State {
            cells: test.before.cells.iter().copied().map(constant).collect(),
            stores: test.before.stores.iter().map(store).collect(),
            trap: constant(test.before.trap),
        };
        // Running the window again shows the terms which addresses are mapped.
        let mut expected = before.clone();
        run(problem.isa, terms, self.scale, &self.scale.program(problem.isa, problem.window), &mut expected);
        let state = self.holes.iter().fold(before, |state, hole| hole.run(problem, terms, self.scale, &state));
        self.wanted = terms.logic().and(self.wanted, terms.logic().not(state.differs(&expected, terms, &self.live)));
    }

    /// 1 if it is this program, but for its constants.
    fn is_like(&self, isa: &impl Isa, program: &[Inst]) -> Term {
        let (logic, index) = (self.terms.logic(), self.terms.int(16));
        self.holes.iter().zip(program).fold(logic.number(1), |all, (hole, inst)| {
            let option =
                hole.options.iter().find(|option| option.opcode == inst.opcode).expect("the opcode is an option");
            let fixed = inst
                .operands(isa)
                .zip(option.operands)
                .filter(|((kind, _), _)| matches!(kind, Kind::Cell(_) | Kind::OneOf(_)));
            fixed.fold(logic.and(all, option.is_chosen), |all, ((_, value), term)| {
                logic.and(all, index.equal(term, index.number(value)))
            })
        })
    }
}

/// An unknown instruction.
struct Hole {
    options: Vec<Choice>,
    is_valid: Term,
    cost: Term,
}

/// One opcode that a hole may have.
struct Choice {
    opcode: usize,
    is_chosen: Term,
    operands: [Term; MOST_OPERANDS],
}

impl Hole {
    fn new<I: Isa>(problem: &Problem<I>, terms: &Terms, scale: Scale, opcodes: &[usize]) -> Self {
        let (logic, index) = (terms.logic(), terms.int(16));
        // All opcodes share the variables for their first cell, their second, and so on, and so share what they read.
        let selector = terms.variable(opcodes.len().max(1).ilog2() + 1);
        let cell_bits = problem.live.len().ilog2() + 1;
        let variables = [cell_bits, 64, 8].map(|bits| [(); MOST_OPERANDS].map(|()| terms.variable(bits)));
        let mut hole = Self { options: Vec::new(), is_valid: logic.number(0), cost: logic.number(0) };
        for (place, &opcode) in opcodes.iter().enumerate() {
            let is_chosen = index.equal(selector, index.number(place as u64));
            let (mut operands, mut taken, mut is_valid) = ([logic.number(0); MOST_OPERANDS], [0; 3], is_chosen);
            for (operand, &kind) in operands.iter_mut().zip(&problem.isa.opcodes()[opcode].operands) {
                let sort = match kind {
                    Kind::Cell(_) => 0,
                    Kind::Immediate { .. } => 1,
                    Kind::Count(_) | Kind::OneOf(_) => 2,
                };
                let variable = variables[sort][taken[sort]];
                taken[sort] += 1;
                *operand = match kind {
                    Kind::Immediate { bits, encoded } => {
                        terms.int(scale.bits(bits)).sign_extend(scale.bits(encoded), variable)
                    }
                    Kind::Count(bits) => terms.int(scale.bits(bits)).count(variable),
                    Kind::Cell(_) | Kind::OneOf(_) => {
                        let choices = problem.space.choices(kind, &problem.space.cells, 0).into_iter();
                        let is_one = choices
                            .fold(logic.number(0), |any, it| logic.or(any, index.equal(variable, index.number(it))));
                        is_valid = logic.and(is_valid, is_one);
                        variable
                    }
                };
            }
            hole.is_valid = logic.or(hole.is_valid, is_valid);
            hole.cost = terms.choose(is_chosen, terms.constant(problem.isa.opcodes()[opcode].cost.into()), hole.cost);
            hole.options.push(Choice { opcode, is_chosen, operands });
        }
        hole
    }

    fn run<I: Isa>(&self, problem: &Problem<I>, terms: &Terms, scale: Scale, before: &State<Term>) -> State<Term> {
        let mut merged = before.clone();
        for Choice { opcode, is_chosen, operands } in &self.options {
            let (state, choices) = (&mut before.clone(), &problem.space.cells[..]);
            problem.isa.execute(*opcode, &mut Machine { domain: terms, state, operands, scale, choices });
            let words = merged.cells.iter_mut().zip(state.cells.iter().zip(&before.cells));
            for (merged, (own, earlier)) in words.chain([(&mut merged.trap, (&state.trap, &before.trap))]) {
                if own != earlier {
                    *merged = terms.choose(*is_chosen, *own, *merged);
                }
            }
            merged.stores.extend(
                state.stores[before.stores.len()..].iter().map(|&store| Store { happens: *is_chosen, ..store }),
            );
        }
        merged
    }

    fn filled(&self, model: &Model) -> Inst {
        let chosen = self.options.iter().find(|option| model.value(option.is_chosen) != 0).expect("the hole is valid");
        Inst { opcode: chosen.opcode, operands: chosen.operands.map(|operand| model.value(operand)) }
    }
}

//! A window in its context: what runs before it says which states it can meet, and what runs after it which bits matter.

use std::ops::Range;
use std::sync::Mutex;
use std::time::Duration;

use fastrand::Rng;
use hashbrown::HashMap;

use super::Shared;
use super::space::Space;
use crate::Result;
use crate::domain::{Concrete, Memory, mask};
use crate::equivalence::{Input, Pair, Verdict};
use crate::isa::{Inst, Isa, Role};
use crate::machine::{Scale, State, after, run};
use crate::solver::{Limit, Solver};

const NARROW_TESTS: usize = 256;

/// What a window does on one input.
#[derive(Clone)]
pub(super) struct Test {
    pub memory: Memory,
    pub before: State<u64>,
    pub after: State<u64>,
}

impl Test {
    /// Leaves in `state` what a candidate makes of this input.
    #[inline]
    pub fn run(&self, isa: &impl Isa, candidate: &[Inst], state: &mut State<u64>) {
        state.reset(&self.before);
        run(isa, &Concrete(&self.memory), Scale::FULL, candidate, state);
    }
}

/// What became of a candidate.
pub(super) enum Judgement {
    Proved,
    /// The test with this index shows it.
    Wrong(usize),
    /// It is no cheaper, or the solver could not tell.
    Useless,
}

pub(super) struct Problem<'p, I> {
    pub isa: &'p I,
    pub prefix: &'p [Inst],
    pub window: &'p [Inst],
    /// The bits of each cell that matter after the window.
    pub live: &'p [u64],
    /// A replacement must cost less.
    pub cost: u32,
    pub space: Space,
    pub tests: Vec<Test>,
    pub solver: &'p mut Solver,
    /// For looking.
    pub limit: Limit<'p>,
    /// For proving what was found, which may take longer.
    proof_limit: (Limit<'p>, Duration),
    /// Whether the solver left some candidate open.
    pub is_in_doubt: bool,
    inputs: &'p Mutex<Vec<Input>>,
    scratch: State<u64>,
}

impl<'p, I: Isa> Problem<'p, I> {
    pub fn new(
        shared: &'p Shared<I>,
        program: &'p [Inst],
        range: Range<usize>,
        live: &'p [u64],
        solver: &'p mut Solver,
        limit: Limit<'p>,
        time: Duration,
    ) -> Self {
        let (isa, prefix, window) = (shared.isa, &program[..range.start], &program[range]);
        let examples = if window.len() == program.len() { [window, shared.original].concat() } else { window.to_vec() };
        let mut problem = Self {
            isa,
            prefix,
            window,
            live,
            cost: isa.cost(window),
            space: Space::new(isa, window, &examples, live, shared.options.allows),
            tests: Vec::new(),
            solver,
            limit: limit.at_most(time),
            proof_limit: (limit, time.max(Duration::from_secs(2))),
            is_in_doubt: false,
            inputs: &shared.inputs,
            scratch: State::new(&Concrete::PURE, vec![0; live.len()]),
        };
        let inputs = shared.inputs.lock().unwrap().clone();
        inputs.into_iter().for_each(|input| problem.add_test(input));
        problem
    }

    fn add_test(&mut self, input: Input) {
        let before = input.run(self.isa, self.prefix);
        let after = after(self.isa, &Concrete(&input.memory), self.window, &before);
        self.tests.push(Test { memory: input.memory, before, after });
    }

    /// Tests at some scale, on which the window ends normally. The first have results that differ as far as possible.
    pub fn scaled_tests(&self, scale: Scale, random: &mut Rng) -> Vec<Test> {
        let (isa, goal) = (self.isa, &self.space.goal);
        let [prefix, window] = [self.prefix, self.window].map(|program| scale.program(isa, program));
        let mut narrow = || {
            let cells = isa
                .cells()
                .iter()
                .map(|cell| if cell.role == Role::Flag { 1 } else { scale.mask(cell, mask(cell.bits)) });
            let mut before = State::new(&Concrete::PURE, cells.map(|bits| random.u64(..) & bits));
            run(isa, &Concrete::PURE, scale, &prefix, &mut before);
            before.stores.clear();
            let mut after = before.clone();
            run(isa, &Concrete::PURE, scale, &window, &mut after);
            Test { memory: Memory::default(), before, after }
        };
        let mut all =
            if scale == Scale::FULL { self.tests.clone() } else { (0..NARROW_TESTS).map(|_| narrow()).collect() };
        all.retain(|test| test.after.trap == 0);
        let mut seen = HashMap::new();
        all.sort_by_cached_key(|test| {
            let results =
                goal.iter().map(|&(cell, bits)| test.after.cells[cell] & scale.mask(&isa.cells()[cell], bits));
            let results: Vec<u64> = results.collect();
            // A result that most programs give tells little.
            let is_common = results.iter().all(|&word| word <= 1);
            (*seen.entry(results).and_modify(|count| *count += 1).or_insert(0), is_common)
        });
        all
    }

    /// The index of a test that a candidate fails.
    fn failure(&mut self, candidate: &[Inst]) -> Option<usize> {
        // The latest counterexample is the likeliest.
        self.tests.iter().rposition(|test| {
            test.run(self.isa, candidate, &mut self.scratch);
            self.scratch.differs(&test.after, &Concrete(&test.memory), self.live) != 0
        })
    }

    /// Tests a candidate, and then tries to prove it. A counterexample joins the tests of all searches.
    pub fn judge(&mut self, candidate: &[Inst]) -> Result<Judgement> {
        if self.isa.cost(candidate) >= self.cost {
            return Ok(Judgement::Useless);
        }
        if let Some(test) = self.failure(candidate) {
            return Ok(Judgement::Wrong(test));
        }
        // Most replacements are right in any context, which is less to prove.
        let pair = Pair { isa: self.isa, prefix: &[], programs: [self.window, candidate], live_out: self.live };
        let limit = self.proof_limit.0.at_most(self.proof_limit.1);
        let verdict = match pair.prove(self.solver, limit)? {
            Verdict::Different(_) if !self.prefix.is_empty() => {
                Pair { prefix: self.prefix, ..pair }.prove(self.solver, limit)?
            }
            verdict => verdict,
        };
        Ok(match verdict {
            Verdict::Equivalent => Judgement::Proved,
            Verdict::Different(input) => {
                self.inputs.lock().unwrap().push(input.clone());
                self.add_test(input);
                Judgement::Wrong(self.tests.len() - 1)
            }
            Verdict::Unknown => {
                self.is_in_doubt = true;
                Judgement::Useless
            }
        })
    }
}
